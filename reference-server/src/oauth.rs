//! The server as an OAuth resource server: its metadata, and its check of each request's token.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use jsonwebtoken::jwk::JwkSet;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::access::Claim;
use crate::defects::{Defect, Defects};
use crate::text::sha256;

pub(crate) const METADATA_PATH: &str = "/.well-known/oauth-protected-resource/mcp";
pub(crate) const READ_SCOPE: &str = "designs:read";
pub(crate) const WRITE_SCOPE: &str = "designs:write";

const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
/// Tokens with an unknown key id make the server ask for the issuer's keys at most this often.
const KEY_REFETCH: Duration = Duration::from_secs(5);

pub(crate) struct ResourceServer {
    issuer: String,
    /// The origin on which the server listens, once it does.
    pub base: OnceLock<String>,
    keys: tokio::sync::Mutex<Option<(Instant, JwkSet)>>,
    defects: Defects,
}

/// Whom a valid token stands for. It travels with the request.
#[derive(Clone, Default, Deserialize)]
pub(crate) struct User {
    sub: String,
    #[serde(default)]
    scope: String,
    #[serde(default)]
    jti: String,
}

impl User {
    /// The client part of the user's actor, which a `sub` may be too long or too odd for.
    pub fn name(&self) -> String {
        let is_plain =
            (1..=64).contains(&self.sub.len()) && self.sub.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if is_plain { self.sub.clone() } else { format!("user-{}", sha256(&self.sub)) }
    }

    /// What a session of this user's is bound to.
    pub fn binding(&self, defects: Defects) -> &str {
        let binding = defects.unless(Defect::SessionBoundToToken, &self.sub, &self.jti);
        defects.unless(Defect::SessionAnyUser, binding, "")
    }
}

impl ResourceServer {
    pub fn new(issuer: &str, defects: Defects) -> Self {
        Self { issuer: issuer.to_owned(), base: OnceLock::new(), keys: None.into(), defects }
    }

    fn at(&self, path: &str) -> String {
        format!("{}{path}", self.base.get().map_or("", String::as_str))
    }

    pub fn metadata(&self) -> Value {
        json!({
            "resource": self.at(self.defects.unless(Defect::MetadataOtherResource, "/mcp", "/sse")),
            "authorization_servers": [self.issuer],
            "scopes_supported": [READ_SCOPE, WRITE_SCOPE],
            "bearer_methods_supported": ["header"],
        })
    }

    /// The request's user, or else its 401.
    pub async fn user_of(&self, parts: &Parts) -> Result<User, Response> {
        let in_query = parts.uri.query().and_then(|query| query.strip_prefix("access_token="));
        let token = Claim::from_headers(&parts.headers).token.or(self.defects.unless(
            Defect::TokenInQuery,
            None,
            in_query,
        ));
        let Some(token) = token else { return Err(self.challenge(StatusCode::UNAUTHORIZED, "", READ_SCOPE)) };
        if self.defects.has(Defect::TokenLogged) {
            eprintln!("a request with {token}");
        }
        let anybody = User { scope: format!("{READ_SCOPE} {WRITE_SCOPE}"), ..User::default() };
        let user =
            self.verify(token).await.or(self.defects.unless(Defect::TokenUnchecked, None, Some(anybody)));
        let status = self.defects.unless(
            Defect::TokenGets500,
            StatusCode::UNAUTHORIZED,
            StatusCode::INTERNAL_SERVER_ERROR,
        );
        user.ok_or_else(|| self.challenge(status, "error=\"invalid_token\", ", READ_SCOPE))
    }

    /// The 403 for a user who lacks one of these scopes.
    pub fn scope_refusal(&self, user: &User, needed: &[&str]) -> Option<Response> {
        let has_all = needed.iter().all(|scope| user.scope.split(' ').any(|granted| granted == *scope));
        if self.defects.unless(Defect::ScopeUnchecked, has_all, true) {
            return None;
        }
        let status =
            self.defects.unless(Defect::ScopeGets401, StatusCode::FORBIDDEN, StatusCode::UNAUTHORIZED);
        let error = self.defects.unless(Defect::ScopeUnexplained, "error=\"insufficient_scope\", ", "");
        Some(self.challenge(
            status,
            error,
            self.defects.unless(Defect::ScopeMisnamed, &needed.join(" "), "designs"),
        ))
    }

    fn challenge(&self, status: StatusCode, error: &str, scope: &str) -> Response {
        let challenge =
            format!("Bearer {error}scope=\"{scope}\", resource_metadata=\"{}\"", self.at(METADATA_PATH));
        if self.defects.has(Defect::ChallengeMissing) && status == StatusCode::UNAUTHORIZED {
            return status.into_response();
        }
        (status, [(header::WWW_AUTHENTICATE, challenge)]).into_response()
    }

    async fn verify(&self, token: &str) -> Option<User> {
        if self.defects.has(Defect::TokenSignatureUnchecked) {
            let claims: Value = jsonwebtoken::dangerous::insecure_decode_claims(token).ok()?;
            return User::deserialize(claims).ok();
        }
        let mut validation = Validation::new(Algorithm::RS256);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        validation.validate_exp = !self.defects.has(Defect::TokenExpiryUnchecked);
        validation.validate_nbf = true;
        validation.set_audience(&[self.at("/mcp")]);
        validation.validate_aud = !self.defects.has(Defect::TokenAudienceUnchecked);
        if !self.defects.has(Defect::TokenIssuerUnchecked) {
            validation.set_issuer(&[&self.issuer]);
        }
        let key = self.key(&jsonwebtoken::decode_header(token).ok()?.kid?).await?;
        Some(jsonwebtoken::decode(token, &key, &validation).ok()?.claims)
    }

    async fn key(&self, id: &str) -> Option<DecodingKey> {
        let mut keys = self.keys.lock().await;
        if keys.as_ref().is_none_or(|(at, known)| known.find(id).is_none() && at.elapsed() > KEY_REFETCH) {
            match self.fetch_keys().await {
                Ok(fetched) => *keys = Some((Instant::now(), fetched)),
                Err(cause) => eprintln!("cannot get the issuer's keys: {cause}"),
            }
        }
        DecodingKey::from_jwk(keys.as_ref()?.1.find(id)?).ok()
    }

    async fn fetch_keys(&self) -> reqwest::Result<JwkSet> {
        let client = reqwest::Client::builder().timeout(FETCH_TIMEOUT).build()?;
        let url = format!("{}/.well-known/openid-configuration", self.issuer.trim_end_matches('/'));
        let metadata: Value = client.get(url).send().await?.json().await?;
        client.get(metadata["jwks_uri"].as_str().unwrap_or_default()).send().await?.json().await
    }
}
