//! Each user's token, and what is done when a server refuses it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use http::{HeaderMap, StatusCode, header};
use mcprove_core::error::Error;
use mcprove_core::sync::Locked;
use serde_json::{Value, json};
use url::Url;

use super::authorization::{AuthorizationRequest, Callback, Consent};
use super::challenge::BearerChallenge;
use super::discovery::{self, Discovery, ResourceMetadata, canonical, discover, endpoint, lists};
use super::grants::{TokenError, TokenRequest, Tokens, request_tokens};
use super::jwt::{Jwt, now, random_text};
use super::options::{Grant, OAuthOptions};
use super::registration::{OAuthClient, given_client, register};
use super::store::{Login, LoginFile};
use super::web::WebClient;
use crate::credentials::{Credentials, Refusal};
use crate::settings::Settings;
use crate::transport::http_client::HttpClient;

/// How long a token lasts that mcprove makes for itself, in seconds.
const MINTED_LIFETIME: u64 = 3_600;

/// What all users of one target share.
struct LoginContext {
    options: OAuthOptions,
    settings: Settings,
    client: HttpClient,
    routing: HeaderMap,
    /// The URL behind `${issuer}`, whose tokens need no login.
    own_issuer: Option<String>,
    /// Where any claims can be signed, once the server is known to trust mcprove's issuer.
    mint_endpoint: Mutex<Option<String>>,
    failure: Mutex<Option<Error>>,
}

pub struct Authorizer {
    context: Arc<LoginContext>,
    users: Mutex<HashMap<Option<String>, Arc<UserCredentials>>>,
}

pub struct UserCredentials {
    context: Arc<LoginContext>,
    user: Option<String>,
    access_token: Mutex<Option<String>>,
    /// Held during a renewal, so that all the calls which met one refusal share one.
    state: tokio::sync::Mutex<LoginState>,
    /// Whether the server has ever taken a token of this user's.
    was_accepted: AtomicBool,
}

#[derive(Default)]
struct LoginState {
    login: Option<(Discovery, Login)>,
    source: TokenSource,
    /// All that challenges have asked for.
    demanded_scopes: Vec<String>,
    /// How many forms of minted token the server has refused.
    refused_forms: usize,
}

/// Where the present token came from.
#[derive(Clone, Copy, Default, PartialEq)]
enum TokenSource {
    #[default]
    Nowhere,
    Minted,
    Stored,
    Refreshed,
    LoggedIn,
}

impl Authorizer {
    /// `routing` are the user's headers that hold no credential.
    pub fn new(
        options: OAuthOptions,
        own_issuer: Option<String>,
        client: HttpClient,
        routing: HeaderMap,
        settings: &Settings,
    ) -> Self {
        settings.secrets.add_all(options.secret.clone());
        let mint_endpoint = own_issuer.as_ref().map(|issuer| format!("{issuer}/mint")).into();
        let context = LoginContext {
            options,
            settings: settings.clone(),
            client,
            routing,
            own_issuer,
            mint_endpoint,
            failure: Mutex::default(),
        };
        Self { context: context.into(), users: Mutex::default() }
    }

    pub fn options(&self) -> &OAuthOptions {
        &self.context.options
    }

    /// `None` for the user that the command logs in as.
    pub fn credentials(&self, user: Option<&str>) -> Arc<UserCredentials> {
        let user = user.map(str::to_owned).or_else(|| self.options().users.first().cloned());
        let new = || UserCredentials {
            context: self.context.clone(),
            user: user.clone(),
            access_token: Mutex::default(),
            state: Default::default(),
            was_accepted: false.into(),
        };
        self.users.locked().entry(user.clone()).or_insert_with(|| new().into()).clone()
    }

    /// Why the latest login did not work.
    pub fn failure(&self) -> Option<Error> {
        self.context.failure.locked().clone()
    }

    pub fn can_mint(&self) -> bool {
        self.context.mint_endpoint.locked().is_some()
    }

    /// Has mcprove's issuer sign the header and claims of `token`, whatever they say.
    pub async fn mint(&self, server: &Url, token: &Jwt) -> Result<String, Error> {
        self.context.mint(&self.context.web(server).await, &token.header["typ"], token.claims.clone()).await
    }
}

impl LoginContext {
    async fn web(&self, server: &Url) -> WebClient {
        WebClient::new(server.clone(), self.client.clone(), self.routing.clone(), self.settings.timeout).await
    }

    async fn mint(&self, web: &WebClient, kind: &Value, mut claims: Value) -> Result<String, Error> {
        claims["jti"] = random_text().into();
        let url = endpoint(&self.mint_endpoint.locked().clone(), "mcprove_mint_endpoint")?;
        let (_, reply) = web.post_json(&url, &json!({ "typ": kind, "claims": claims })).await?;
        let token = reply["access_token"]
            .as_str()
            .ok_or_else(|| Error::Unavailable(format!("the issuer made no token: {reply}")))?;
        self.settings.secrets.learn(vec![token.to_owned()]);
        Ok(token.to_owned())
    }

    fn hide(&self, login: &Login) {
        let secret = login.registered.as_ref().and_then(|client| client.secret.clone());
        self.settings.secrets.add_all(
            [login.tokens.access.clone()].into_iter().chain(login.tokens.refresh.clone()).chain(secret),
        );
    }

    /// `None` where only a person could consent, and `may_ask` is false.
    async fn log_in(
        &self,
        web: &WebClient,
        discovery: &Discovery,
        scopes: Vec<String>,
        user: Option<&str>,
        may_ask: bool,
    ) -> Result<Option<Login>, Error> {
        let Discovery { issuer, resource, .. } = discovery;
        let mut login =
            Login { issuer: issuer.issuer.clone(), resource: resource.clone(), scopes, ..Login::default() };
        let given = given_client(&self.options, issuer);
        let has_only_machines = lists(&issuer.grant_types_supported, "client_credentials")
            && !lists(&issuer.grant_types_supported, "authorization_code");
        if self.options.grant.map_or(has_only_machines, |grant| grant == Grant::ClientCredentials) {
            let client = given.ok_or_else(|| {
                Error::Usage("client credentials take --oauth-client, with its secret or key".into())
            })?;
            login.tokens =
                request_tokens(web, discovery, &client, TokenRequest::ClientCredentials(&login.scopes))
                    .await?;
            self.hide(&login);
            return Ok(Some(login));
        }
        let mut scopes = login.scopes.clone();
        if !scopes.is_empty() && lists(&issuer.scopes_supported, "offline_access") {
            add_missing(&mut scopes, &["offline_access".into()]);
        }
        let callback = Callback::listen(self.options.port.unwrap_or(0)).await?;
        let redirect_uri = callback.uri()?;
        let client = match given {
            Some(client) => client,
            None => {
                login.registered.insert(register(web, issuer, redirect_uri.as_str(), &scopes).await?).clone()
            }
        };
        let request = AuthorizationRequest::new(discovery, &client, redirect_uri, &scopes, user)?;
        let query = match request.follow(web, true).await? {
            Consent::Redirected(query) => query,
            Consent::Page(status @ (StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND), text) => {
                return Err(Error::Unavailable(format!(
                    "the authorization request was answered with status {}: {text}",
                    status.as_u16()
                )));
            }
            _ if may_ask => callback.ask_user(&request, user, &self.settings).await?,
            _ => return Ok(None),
        };
        let code = request.code_in(&query, issuer)?;
        self.settings.secrets.add_all([code.clone(), request.verifier.clone()]);
        let exchange = TokenRequest::Code {
            code: &code,
            verifier: Some(&request.verifier),
            redirect_uri: &request.redirect_uri,
        };
        login.tokens = request_tokens(web, discovery, &client, exchange).await?;
        self.hide(&login);
        Ok(Some(login))
    }

    /// `None` if there is no refresh token, or the issuer no longer takes it.
    async fn refresh(
        &self,
        web: &WebClient,
        discovery: &Discovery,
        login: &Login,
    ) -> Result<Option<Login>, Error> {
        let client: Option<OAuthClient> =
            login.registered.clone().or_else(|| given_client(&self.options, &discovery.issuer));
        let (Some(token), Some(client)) = (&login.tokens.refresh, client) else { return Ok(None) };
        match request_tokens(web, discovery, &client, TokenRequest::Refresh(token)).await {
            Ok(Tokens { access, refresh }) => Ok(Some(Login {
                tokens: Tokens { access, refresh: refresh.or(Some(token.clone())) },
                ..login.clone()
            })),
            Err(TokenError::Refused(_)) => Ok(None),
            Err(TokenError::Failed(error)) => Err(error),
        }
    }
}

/// Adds those that the list lacks, and returns whether there were any.
fn add_missing(list: &mut Vec<String>, more: &[String]) -> bool {
    let before = list.len();
    for item in more {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
    list.len() > before
}

impl UserCredentials {
    pub fn access_token(&self) -> Option<String> {
        self.access_token.locked().clone()
    }

    /// What the latest login has found out, and the scopes that it asked for.
    pub async fn discovery(&self) -> Option<(Discovery, Vec<String>)> {
        self.state
            .lock()
            .await
            .login
            .as_ref()
            .map(|(discovery, login)| (discovery.clone(), login.scopes.clone()))
    }

    /// A further login of the same user for some resource, if it takes no person. It replaces nothing.
    pub async fn token_for(&self, server: &Url, resource: &str) -> Result<Option<String>, Error> {
        let Some((discovery, scopes)) = self.discovery().await else { return Ok(None) };
        let discovery = Discovery { resource: resource.to_owned(), ..discovery };
        let web = self.context.web(server).await;
        let login = self.context.log_in(&web, &discovery, scopes, self.user.as_deref(), false).await?;
        Ok(login.map(|login| login.tokens.access))
    }

    /// Whether there is a new token to try.
    async fn replace_token(&self, refusal: &Refusal<'_>) -> Result<bool, Error> {
        let challenge = BearerChallenge::of(refusal.challenge);
        let is_step_up = refusal.status == StatusCode::FORBIDDEN;
        if is_step_up && !challenge.asks_for_more_scope() {
            return Ok(false);
        }
        let state = &mut *self.state.lock().await;
        if *refusal.sent != self.headers() {
            return Ok(true);
        }
        let has_new_scope = add_missing(&mut state.demanded_scopes, &challenge.scopes);
        if is_step_up && !has_new_scope {
            return Ok(false);
        }
        let web = self.context.web(&refusal.url).await;
        let is_repeated = refusal.earlier_renewals > 0 && !is_step_up;
        let token = match self.minted_token(&web, &challenge, state, is_repeated).await? {
            Some(minted) => Some(minted),
            None => self.issued_token(&web, &challenge, state, is_repeated).await?,
        };
        let Some(token) = token else { return Ok(false) };
        *self.access_token.locked() = Some(token);
        Ok(true)
    }

    /// A token of the issuer behind `${issuer}`. Servers differ in the audience and the `typ` that they take.
    async fn minted_token(
        &self,
        web: &WebClient,
        challenge: &BearerChallenge,
        state: &mut LoginState,
        is_repeated: bool,
    ) -> Result<Option<String>, Error> {
        let LoginContext { options, own_issuer, .. } = &*self.context;
        let Some(issuer) = own_issuer else { return Ok(None) };
        if state.login.is_some() || is_repeated && self.was_accepted.load(Ordering::Relaxed) {
            return Ok(None);
        }
        state.refused_forms += usize::from(is_repeated);
        let document = discovery::resource_document(web, challenge).await.unwrap_or_default();
        let metadata: ResourceMetadata =
            discovery::typed(document.unwrap_or_default(), "").unwrap_or_default();
        let mut audiences = Vec::new();
        let origin = web.server.origin().ascii_serialization();
        for audience in
            [options.resource.clone(), metadata.resource, Some(canonical(&web.server)), Some(origin)]
        {
            add_missing(&mut audiences, audience.as_slice());
        }
        let mut forms = audiences.iter().flat_map(|audience| ["at+jwt", "JWT"].map(|kind| (audience, kind)));
        let Some((audience, kind)) = forms.nth(state.refused_forms) else {
            // The server may be an authorization server itself, which only logs its users in at ours.
            if metadata
                .authorization_servers
                .iter()
                .flatten()
                .any(|named| named.trim_end_matches('/') != issuer)
            {
                return Ok(None);
            }
            return Err(Error::Unavailable(format!(
                "the server takes no token of ${{issuer}} for {}; --oauth-resource names another audience, and --oauth-scope a scope",
                audiences.join(" or ")
            )));
        };
        let mut scopes = options.scopes.clone();
        add_missing(&mut scopes, &state.demanded_scopes);
        add_missing(&mut scopes, &metadata.scopes_supported.unwrap_or_default());
        let claims = json!({
            "iss": issuer,
            "sub": self.user.as_deref().unwrap_or("ana"),
            "aud": audience,
            "client_id": "mcprove",
            "azp": "mcprove",
            "scope": scopes.join(" "),
            "iat": now(),
            "exp": now() + MINTED_LIFETIME,
        });
        state.source = TokenSource::Minted;
        self.context.mint(web, &kind.into(), claims).await.map(Some)
    }

    /// The cheapest token that has not been tried: a stored one, a refreshed one, or that of a new login.
    async fn issued_token(
        &self,
        web: &WebClient,
        challenge: &BearerChallenge,
        state: &mut LoginState,
        is_repeated: bool,
    ) -> Result<Option<String>, Error> {
        let context = &self.context;
        if is_repeated && state.source == TokenSource::LoggedIn {
            return Err(Error::Unavailable(
                "the server refuses the token that its authorization server has just given".into(),
            ));
        } else if state.source == TokenSource::Minted && self.was_accepted.load(Ordering::Relaxed) {
            return Ok(None);
        }
        // Asked each time, since a server may move to another issuer, which must get nothing of the first one's.
        let discovery = discover(web, challenge, context.options.resource.as_deref()).await?;
        let issuer = &discovery.issuer.issuer;
        let earlier = state.login.as_ref().map(|(_, login)| login);
        if context.options.client.is_some() && earlier.is_some_and(|earlier| earlier.issuer != *issuer) {
            return Err(Error::Unavailable(format!(
                "the given client is not for the server's new issuer, {issuer}"
            )));
        }
        let earlier =
            earlier.filter(|earlier| earlier.issuer == *issuer && earlier.resource == discovery.resource);
        let mut scopes =
            earlier.map_or_else(|| context.options.scopes.clone(), |earlier| earlier.scopes.clone());
        if scopes.is_empty() || challenge.asks_for_more_scope() {
            add_missing(&mut scopes, &state.demanded_scopes);
        }
        if scopes.is_empty() {
            scopes.clone_from(&discovery.scopes);
        }
        let file = LoginFile::new(
            context.settings.state_folder.as_deref(),
            &web.server,
            &discovery,
            &context.options,
            self.user.as_deref(),
        );
        // Another run may have refreshed meanwhile, which has used up the refresh token in memory.
        let known = file
            .read()
            .or(earlier.cloned())
            .filter(|known| scopes.iter().all(|scope| known.scopes.contains(scope)));
        let mut next = None;
        if !challenge.asks_for_more_scope()
            && let Some(known) = known
        {
            context.hide(&known);
            if Some(&known.tokens.access) != self.access_token().as_ref() && !is_repeated {
                next = Some((known, TokenSource::Stored));
            } else if !is_repeated || state.source == TokenSource::Stored {
                next = context
                    .refresh(web, &discovery, &known)
                    .await?
                    .map(|login| (login, TokenSource::Refreshed));
            }
        }
        if next.is_none() {
            let login = context.log_in(web, &discovery, scopes, self.user.as_deref(), true).await?;
            next = login.map(|login| (login, TokenSource::LoggedIn));
        }
        let Some((login, source)) = next else { return Ok(None) };
        context.hide(&login);
        if let Err(error) = file.write(&login) {
            (context.settings.say)(&format!("warning: the login was not kept: {error}"));
        }
        context.mint_endpoint.locked().clone_from(&discovery.issuer.mcprove_mint_endpoint);
        let token = login.tokens.access.clone();
        state.source = source;
        state.login = Some((discovery, login));
        Ok(Some(token))
    }
}

impl Credentials for UserCredentials {
    fn headers(&self) -> HeaderMap {
        let value = self.access_token().and_then(|token| format!("Bearer {token}").parse().ok());
        value.map(|value| (header::AUTHORIZATION, value)).into_iter().collect()
    }

    fn renew<'a>(&'a self, refusal: &'a Refusal<'a>) -> BoxFuture<'a, bool> {
        Box::pin(async move {
            // A login that has never worked is not tried again for each request, which might open a browser each time.
            if !self.was_accepted.load(Ordering::Relaxed) && self.context.failure.locked().is_some() {
                return false;
            }
            self.replace_token(refusal).await.unwrap_or_else(|error| {
                *self.context.failure.locked() = Some(error);
                false
            })
        })
    }

    fn note_accepted(&self) {
        if self.access_token.locked().is_some() {
            self.was_accepted.store(true, Ordering::Relaxed);
        }
    }
}

impl std::fmt::Debug for UserCredentials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("UserCredentials")
    }
}
