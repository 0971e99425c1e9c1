//! Getting an authorization code: by following redirects where consent is automatic, and else in the user's browser.

use std::collections::{BTreeMap, HashMap};
use std::io::IsTerminal;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::{Request, StatusCode, header};
use mcprove_core::error::Error;
use mcprove_core::wire::Transport;
use oauth2::basic::BasicClient;
use oauth2::{AuthUrl, ClientId, CsrfToken, PkceCodeChallenge, RedirectUrl, Scope};
use tokio::sync::mpsc;
use url::Url;

use super::discovery::{Discovery, IssuerMetadata, endpoint, lists};
use super::registration::OAuthClient;
use super::web::{WebClient, location_of};
use crate::platform;
use crate::recorder::Recorder;
use crate::serving::{ClientRequest, Cut, Host, Listening, Responder, ServerResponse};
use crate::settings::Settings;

const MAX_REDIRECTS: usize = 20;
/// How long a person at a terminal has to log in. Elsewhere it is `--start-timeout`.
const PERSON_PATIENCE: Duration = Duration::from_secs(300);

pub struct AuthorizationRequest {
    pub url: Url,
    pub redirect_uri: Url,
    pub verifier: String,
    state: String,
}

/// Where an authorization URL leads with nobody to click.
pub enum Consent {
    /// To the redirect URI, with this query.
    Redirected(BTreeMap<String, String>),
    /// To a page, with its status and text.
    Page(StatusCode, String),
    /// To another origin, where it was not to go.
    Elsewhere(Url),
}

impl AuthorizationRequest {
    pub fn new(
        discovery: &Discovery,
        client: &OAuthClient,
        redirect_uri: Url,
        scopes: &[String],
        user: Option<&str>,
    ) -> Result<Self, Error> {
        if !lists(&discovery.issuer.code_challenge_methods_supported, "S256") {
            return Err(Error::Unavailable(
                "the authorization server does not advertise PKCE with S256".into(),
            ));
        }
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let client = BasicClient::new(ClientId::new(client.id.clone()))
            .set_auth_uri(AuthUrl::from_url(endpoint(
                &discovery.issuer.authorization_endpoint,
                "authorization_endpoint",
            )?))
            .set_redirect_uri(RedirectUrl::from_url(redirect_uri.clone()));
        let mut request = client
            .authorize_url(CsrfToken::new_random)
            .set_pkce_challenge(challenge)
            .add_scopes(scopes.iter().cloned().map(Scope::new))
            .add_extra_param("resource", &discovery.resource);
        if let Some(user) = user {
            request = request.add_extra_param("login_hint", user);
        }
        let (url, state) = request.url();
        Ok(Self { url, redirect_uri, verifier: verifier.into_secret(), state: state.into_secret() })
    }

    /// The same request with a parameter replaced, or left out.
    pub fn with(mut self, name: &str, value: Option<&str>) -> Self {
        let others: Vec<_> = self.url.query_pairs().into_owned().filter(|(key, _)| key != name).collect();
        self.url
            .query_pairs_mut()
            .clear()
            .extend_pairs(others)
            .extend_pairs(value.map(|value| (name, value)));
        self
    }

    /// Follows redirects as a browser would, with each origin's cookies. The redirect URI itself is never contacted.
    pub async fn follow(&self, web: &WebClient, may_leave_origin: bool) -> Result<Consent, Error> {
        let mut cookies: HashMap<url::Origin, BTreeMap<String, String>> = HashMap::new();
        let mut url = self.url.clone();
        for _ in 0..MAX_REDIRECTS {
            let jar = cookies.entry(url.origin()).or_default();
            let mut request = Request::new(Vec::new());
            request.headers_mut().insert(header::ACCEPT, header::HeaderValue::from_static("text/html, */*"));
            let pairs: Vec<String> = jar.iter().map(|(name, value)| format!("{name}={value}")).collect();
            if !pairs.is_empty()
                && let Ok(value) = pairs.join("; ").parse()
            {
                request.headers_mut().insert(header::COOKIE, value);
            }
            let response = web.send(&url, request).await?;
            for cookie in response.headers().get_all(header::SET_COOKIE) {
                let pair = cookie.to_str().ok().and_then(|text| text.split(';').next()?.split_once('='));
                jar.extend(pair.map(|(name, value)| (name.to_owned(), value.to_owned())));
            }
            jar.retain(|_, value| !value.is_empty());
            let Some(next) = location_of(&response, &url) else {
                return Ok(Consent::Page(
                    response.status(),
                    String::from_utf8_lossy(response.body()).into_owned(),
                ));
            };
            if next[..url::Position::AfterPath] == self.redirect_uri[..url::Position::AfterPath] {
                return Ok(Consent::Redirected(next.query_pairs().into_owned().collect()));
            } else if next.origin() != self.url.origin() && !may_leave_origin {
                return Ok(Consent::Elsewhere(next));
            }
            url = next;
        }
        Err(Error::Unavailable(format!("the login was redirected more than {MAX_REDIRECTS} times")))
    }

    /// The code in a response, if that is the answer of this issuer to this request.
    pub fn code_in(
        &self,
        query: &BTreeMap<String, String>,
        issuer: &IssuerMetadata,
    ) -> Result<String, Error> {
        let promises_name = issuer.authorization_response_iss_parameter_supported == Some(true);
        let problem = match (query.get("code"), query.get("iss")) {
            _ if query.get("state") != Some(&self.state) && query.contains_key("code") => {
                "has another `state`".to_owned()
            }
            (_, Some(named)) if *named != issuer.issuer => format!("names another issuer, {named}"),
            (Some(_), None) if promises_name => "lacks the `iss` that the metadata promises".to_owned(),
            (Some(code), _) => return Ok(code.clone()),
            (None, _) => {
                let words =
                    ["error", "error_description"].iter().filter_map(|name| query.get(*name).cloned());
                format!("is a refusal: {}", words.collect::<Vec<_>>().join(": "))
            }
        };
        Err(Error::Unavailable(format!("the authorization response {problem}")))
    }
}

/// The port on loopback to which the browser comes back.
pub(super) struct Callback {
    listening: Listening,
    queries: mpsc::Receiver<BTreeMap<String, String>>,
}

struct CallbackPage(mpsc::Sender<BTreeMap<String, String>>);

impl Responder for CallbackPage {
    fn respond(self: Arc<Self>, asked: ClientRequest) -> BoxFuture<'static, Result<ServerResponse, Cut>> {
        self.0.try_send(asked.parameters()).ok();
        let page = ServerResponse::whole(
            StatusCode::OK,
            "text/plain",
            "You can close this page, and go back to mcprove.\n",
        );
        Box::pin(async { Ok(page) })
    }
}

impl Callback {
    pub async fn listen(port: u16) -> Result<Self, Error> {
        let (sender, queries) = mpsc::channel(16);
        let host = Host::new(Arc::new(CallbackPage(sender)), Recorder::unjudged());
        Ok(Self { listening: host.listen(port, Transport::Http).await?, queries })
    }

    pub fn uri(&self) -> Result<Url, Error> {
        endpoint(&Some(format!("{}/callback", self.listening.origin())), "redirect_uri")
    }

    /// Sends the user to the URL, and waits for the response. Any page can reach this port, so only its `state` counts.
    pub async fn ask_user(
        mut self,
        request: &AuthorizationRequest,
        user: Option<&str>,
        settings: &Settings,
    ) -> Result<BTreeMap<String, String>, Error> {
        let as_user = user.map(|user| format!(" as {user}, in a private window")).unwrap_or_default();
        (settings.say)(&format!("To log in{as_user}, open {}", request.url));
        let has_person = std::io::stderr().is_terminal();
        // An open browser may hold another user's session.
        if has_person && user.is_none() || std::env::var_os("BROWSER").is_some() {
            platform::open_in_browser(&request.url);
        }
        let patience = if has_person { PERSON_PATIENCE } else { settings.start_timeout };
        let answered = async {
            loop {
                match self.queries.recv().await {
                    Some(query) if query.get("state") != Some(&request.state) => {}
                    query => return query,
                }
            }
        };
        tokio::time::timeout(patience, answered).await.ok().flatten().ok_or_else(|| {
            let seconds = patience.as_secs_f64();
            Error::Unavailable(format!(
                "nobody logged in within {seconds} s; in CI, use --oauth-grant client-credentials"
            ))
        })
    }
}
