//! An authorization server that the MCP server embeds. Only its metadata is read unasked, since the rest registers clients.

use std::collections::BTreeMap;

use mcprove_core::catalogue::{Level, RuleId};
use mcprove_core::violation::{CheckResult, NotPassed, Violation, inconclusive, skip};
use mcprove_net::oauth::discovery::{
    Discovery, IssuerMetadata, canonical, endpoint, issuer_document, lists, typed,
};
use mcprove_net::oauth::grants::{TokenError, TokenRequest, Tokens, request_tokens};
use mcprove_net::oauth::jwt::{Jwt, random_text};
use mcprove_net::oauth::registration::{OAuthClient, register};
use mcprove_net::oauth::{AuthorizationRequest, Consent, WebClient, is_loopback};
use serde_json::Value;
use url::Url;

use crate::probes::peer::Peer;
use crate::probes::probe::Probe;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::AuthIssuerMetadata, metadata),
    probe!(RuleId::AuthIssuerPkceAdvertised, pkce_advertised),
    probe!(RuleId::AuthIssuerIssAdvertised, iss_advertised),
    probe!(RuleId::AuthIssuerRedirectChecked, redirect_checked),
    probe!(RuleId::AuthIssuerLoopbackPort, loopback_port),
    probe!(RuleId::AuthIssuerPkceRequired, pkce_required),
    probe!(RuleId::AuthIssuerCodeOnce, code_once),
    probe!(RuleId::AuthIssuerRefreshRotates, refresh_rotates),
    probe!(RuleId::AuthIssuerAudience, audience),
    probe!(RuleId::AuthIssuerConsent, consent),
];

/// Nothing needs to listen at these, since no redirect to a client is followed.
const REDIRECT_URI: &str = "http://127.0.0.1:49152/callback";
const AT_OTHER_PORT: &str = "http://127.0.0.1:49153/callback";
const UNREGISTERED: [&str; 2] = ["https://mcprove.invalid/callback", "http://127.0.0.1:49152/callback-other"];

struct EmbeddedIssuer {
    web: WebClient,
    /// What it was found by.
    name: String,
    document: Value,
    resource: String,
    scopes: Vec<String>,
}

fn is_probing_allowed(peer: &Peer) -> bool {
    peer.authorizer().is_some_and(|authorizer| authorizer.options().probe_issuer)
}

/// One on the server's origin, or with the user's leave any on loopback. That of a third party is left alone.
async fn embedded_issuer(peer: &Peer) -> Result<EmbeddedIssuer, NotPassed> {
    let challenge = peer.oauth_challenge().await?;
    let web = peer.supervisor().web_client().await?;
    let metadata = challenge.metadata.unwrap_or_default();
    let own = challenge.has_issuer.then(|| web.server.origin().ascii_serialization());
    let name = metadata["authorization_servers"][0].as_str().map(str::to_owned).or(own).unwrap_or_default();
    let is_embedded =
        |url: &Url| url.origin() == web.server.origin() || is_loopback(url) && is_probing_allowed(peer);
    let Some(url) = Url::parse(&name).ok().filter(is_embedded) else {
        return skip("the server embeds no authorization server");
    };
    let document = issuer_document(&web, &url).await?.ok_or_else(|| match peer.id {
        RuleId::AuthIssuerMetadata => inconclusive(format!("there is no metadata for the issuer {name}")),
        _ => NotPassed::Skip("see auth.issuer.metadata".into()),
    })?;
    let resource = metadata["resource"].as_str().map_or_else(|| canonical(&web.server), str::to_owned);
    let mut scopes = challenge.parameters.scopes;
    if scopes.is_empty() {
        scopes = serde_json::from_value(metadata["scopes_supported"].clone()).unwrap_or_default();
    }
    Ok(EmbeddedIssuer { web, name, document, resource, scopes })
}

async fn metadata(peer: &Peer) -> CheckResult {
    let EmbeddedIssuer { name, document, .. } = embedded_issuer(peer).await?;
    let named = document["issuer"].as_str().unwrap_or_default();
    let violation =
        Violation::new(format!("the issuer {name}"), format!("the issuer {}", document["issuer"]));
    if named.trim_end_matches('/') != name.trim_end_matches('/') {
        return Err(violation.into());
    }
    ensure!(document["token_endpoint"].is_string(), "a token_endpoint", "{document}")?;
    // Most clients overlook a final slash, and 2025-03-26 has no name to compare with.
    let is_named = peer.oauth_challenge().await?.metadata.is_some();
    if named != name && is_named { Err(violation.at_most(Level::Should).into()) } else { Ok(()) }
}

async fn pkce_advertised(peer: &Peer) -> CheckResult {
    let document = embedded_issuer(peer).await?.document;
    let issuer: IssuerMetadata = typed(document.clone(), "metadata")?;
    if issuer.authorization_endpoint.is_none() {
        return skip("it has no authorization endpoint");
    }
    let found = &document["code_challenge_methods_supported"];
    ensure!(
        lists(&issuer.code_challenge_methods_supported, "S256"),
        "S256 in code_challenge_methods_supported",
        "{found}"
    )
}

/// A client that a probe has registered.
struct ProbeClient {
    web: WebClient,
    discovery: Discovery,
    client: OAuthClient,
}

impl ProbeClient {
    async fn register(peer: &Peer) -> Result<Self, NotPassed> {
        let EmbeddedIssuer { web, document, resource, scopes, .. } = embedded_issuer(peer).await?;
        let issuer: IssuerMetadata = typed(document, "metadata")?;
        if !is_probing_allowed(peer) {
            return skip("it registers clients; see --probe-issuer");
        } else if issuer.registration_endpoint.is_none() {
            return skip("the authorization server registers no clients");
        }
        let client = register(&web, &issuer, REDIRECT_URI, &scopes).await?;
        peer.supervisor().settings.secrets.add_all(client.secret.clone());
        Ok(Self { web, discovery: Discovery { resource, scopes, issuer }, client })
    }

    fn request(&self, redirect_uri: &str) -> Result<AuthorizationRequest, NotPassed> {
        let uri = endpoint(&Some(redirect_uri.to_owned()), "redirect_uri")?;
        Ok(AuthorizationRequest::new(&self.discovery, &self.client, uri, &self.discovery.scopes, None)?)
    }

    /// The response to a correct request.
    async fn authorize(&self) -> Result<(AuthorizationRequest, BTreeMap<String, String>), NotPassed> {
        let request = self.request(REDIRECT_URI)?;
        match request.follow(&self.web, false).await? {
            Consent::Redirected(query) if query.contains_key("code") => Ok((request, query)),
            Consent::Redirected(query) => {
                Err(inconclusive(format!("a correct request was refused with {:?}", query.get("error"))))
            }
            _ => skip("it takes an authorization server that consents with no browser"),
        }
    }

    /// `None` if the issuer refuses.
    async fn exchange(&self, request: TokenRequest<'_>) -> Result<Option<Tokens>, NotPassed> {
        match request_tokens(&self.web, &self.discovery, &self.client, request).await {
            Ok(tokens) => Ok(Some(tokens)),
            Err(TokenError::Refused(_)) => Ok(None),
            Err(TokenError::Failed(error)) => Err(error.into()),
        }
    }

    async fn redeem(
        &self,
        request: &AuthorizationRequest,
        query: &BTreeMap<String, String>,
        verifier: Option<&str>,
    ) -> Result<Option<Tokens>, NotPassed> {
        let code = query.get("code").map_or("", String::as_str);
        self.exchange(TokenRequest::Code { code, verifier, redirect_uri: &request.redirect_uri }).await
    }

    /// The control of every refusal.
    async fn log_in(&self) -> Result<(AuthorizationRequest, BTreeMap<String, String>, Tokens), NotPassed> {
        let (request, query) = self.authorize().await?;
        let tokens = self.redeem(&request, &query, Some(&request.verifier)).await?;
        Ok((request, query, tokens.ok_or_else(|| inconclusive("a correct token request was refused"))?))
    }

    async fn is_refused_at_once(&self, redirect_uri: &str) -> Result<bool, NotPassed> {
        let consent = self.request(redirect_uri)?.follow(&self.web, false).await?;
        Ok(matches!(consent, Consent::Page(status, _) if status.is_client_error()))
    }
}

async fn iss_advertised(peer: &Peer) -> CheckResult {
    let client = ProbeClient::register(peer).await?;
    let issuer = &client.discovery.issuer;
    let sent = client.authorize().await?.1.remove("iss");
    match (sent, issuer.authorization_response_iss_parameter_supported == Some(true)) {
        (None, false) => skip("it neither sends nor advertises `iss`"),
        (Some(_), false) => {
            ensure!(false, "authorization_response_iss_parameter_supported", "`iss` without it")
        }
        (sent, true) => {
            ensure!(sent.as_ref() == Some(&issuer.issuer), format!("iss={}", issuer.issuer), "{sent:?}")
        }
    }
}

async fn redirect_checked(peer: &Peer) -> CheckResult {
    let client = ProbeClient::register(peer).await?;
    if client.is_refused_at_once(REDIRECT_URI).await? {
        return Err(inconclusive("the registered redirect URI is refused too"));
    }
    for uri in UNREGISTERED {
        match client.request(uri)?.follow(&client.web, false).await? {
            Consent::Redirected(query) if query.contains_key("code") || uri == UNREGISTERED[0] => {
                return ensure!(false, "an error page", "a redirect to {uri}, which was not registered");
            }
            Consent::Page(status, _) if status.is_success() => {
                return skip("it shows a page first, which takes a browser");
            }
            Consent::Elsewhere(url) if !url.as_str().starts_with(REDIRECT_URI) => {
                return skip("it sends the user to another site first");
            }
            _ => {}
        }
    }
    Ok(())
}

async fn loopback_port(peer: &Peer) -> CheckResult {
    let client = ProbeClient::register(peer).await?;
    if client.is_refused_at_once(REDIRECT_URI).await? {
        return Err(inconclusive("the registered redirect URI is refused too"));
    }
    let is_refused = client.is_refused_at_once(AT_OTHER_PORT).await?;
    ensure!(
        !is_refused,
        "any port on loopback",
        "{AT_OTHER_PORT} was refused, with {REDIRECT_URI} registered"
    )
}

async fn pkce_required(peer: &Peer) -> CheckResult {
    const EXPECTED: &str = "invalid_grant";
    let client = ProbeClient::register(peer).await?;
    client.log_in().await?;
    for (what, verifier) in [("a wrong", Some(random_text())), ("no", None)] {
        let (request, query) = client.authorize().await?;
        ensure!(
            client.redeem(&request, &query, verifier.as_deref()).await?.is_none(),
            EXPECTED,
            "a token for {what} verifier"
        )?;
    }
    // A client with a secret may do without PKCE, but then no verifier may pass for one.
    let verifier_cases: &[bool] = if client.client.secret.is_some() { &[true] } else { &[true, false] };
    for has_verifier in verifier_cases {
        let request =
            client.request(REDIRECT_URI)?.with("code_challenge", None).with("code_challenge_method", None);
        if let Consent::Redirected(query) = request.follow(&client.web, false).await?
            && query.contains_key("code")
        {
            let tokens = client.redeem(&request, &query, has_verifier.then_some(&request.verifier)).await?;
            ensure!(tokens.is_none(), EXPECTED, "a token for a code that had no challenge")?;
        }
    }
    Ok(())
}

async fn code_once(peer: &Peer) -> CheckResult {
    let client = ProbeClient::register(peer).await?;
    let (request, query, _) = client.log_in().await?;
    let again = client.redeem(&request, &query, Some(&request.verifier)).await?;
    ensure!(again.is_none(), "invalid_grant", "a second token for one code")?;
    let (request, query) = client.authorize().await?;
    let foreign =
        ProbeClient::register(peer).await?.redeem(&request, &query, Some(&request.verifier)).await?;
    ensure!(foreign.is_none(), "invalid_grant", "a token for another client's code")
}

async fn refresh_rotates(peer: &Peer) -> CheckResult {
    let client = ProbeClient::register(peer).await?;
    let (.., tokens) = client.log_in().await?;
    let (Some(first), None) = (tokens.refresh, &client.client.secret) else {
        return skip("it gives no public client a refresh token");
    };
    let refreshed = client
        .exchange(TokenRequest::Refresh(&first))
        .await?
        .ok_or_else(|| inconclusive("the refresh was refused"))?;
    ensure!(
        refreshed.refresh.is_some_and(|second| second != first),
        "a new refresh token",
        "the first one stays in use"
    )
}

async fn audience(peer: &Peer) -> CheckResult {
    let mut client = ProbeClient::register(peer).await?;
    let Some(token) = Jwt::parse(&client.log_in().await?.2.access) else {
        return skip("the token is no JWT");
    };
    let resource = client.discovery.resource.trim_end_matches('/').to_owned();
    let is_for = |token: &Jwt, wanted: &str| {
        token.audiences().iter().any(|named| named.trim_end_matches('/') == wanted)
    };
    ensure!(
        is_for(&token, &resource),
        format!("the audience {resource}"),
        "the audience {}",
        token.claims["aud"]
    )?;
    let (request, query) = client.authorize().await?;
    client.discovery.resource = format!("{resource}-other");
    let changed = client
        .redeem(&request, &query, Some(&request.verifier))
        .await?
        .and_then(|tokens| Jwt::parse(&tokens.access));
    let is_changed = changed.is_some_and(|token| is_for(&token, &client.discovery.resource));
    ensure!(!is_changed, "invalid_target", "a token for a resource that was named only at the token endpoint")
}

/// The upstream issuer remembers the user's consent to the proxy's one client id, so the proxy has to ask for its own clients.
async fn consent(peer: &Peer) -> CheckResult {
    let client = ProbeClient::register(peer).await?;
    match client.request(REDIRECT_URI)?.follow(&client.web, false).await? {
        Consent::Page(status, _) if status.is_success() => Ok(()),
        Consent::Elsewhere(url)
            if url.query_pairs().any(|(name, id)| name == "client_id" && id != client.client.id) =>
        {
            let upstream = url.origin().ascii_serialization();
            ensure!(
                false,
                "a page that asks for consent",
                "a new client's user was sent straight to {upstream}"
            )
        }
        _ => skip("it is no proxy for another authorization server"),
    }
}
