//! The requests to the token endpoint.

use http::header;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use mcprove_core::error::Error;
use mcprove_core::files;
use oauth2::basic::{BasicClient, BasicErrorResponse};
use oauth2::{
    AuthType, AuthorizationCode, ClientId, ClientSecret, HttpRequest, HttpResponse, PkceCodeVerifier,
    RefreshToken, RequestTokenError, Scope, TokenResponse, TokenUrl,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::discovery::{Discovery, endpoint};
use super::jwt::{now, random_text};
use super::registration::OAuthClient;
use super::web::WebClient;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    pub access: String,
    pub refresh: Option<String>,
}

/// What is given in exchange for tokens.
#[derive(Clone, Copy)]
pub enum TokenRequest<'a> {
    Code { code: &'a str, verifier: Option<&'a str>, redirect_uri: &'a Url },
    Refresh(&'a str),
    ClientCredentials(&'a [String]),
}

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    /// The issuer has said no.
    #[error("the token request was refused with {0}")]
    Refused(String),
    #[error(transparent)]
    Failed(#[from] Error),
}

impl From<TokenError> for Error {
    fn from(error: TokenError) -> Self {
        Self::Unavailable(error.to_string())
    }
}

pub async fn request_tokens(
    web: &WebClient,
    discovery: &Discovery,
    client: &OAuthClient,
    request: TokenRequest<'_>,
) -> Result<Tokens, TokenError> {
    let url = endpoint(&discovery.issuer.token_endpoint, "token_endpoint")?;
    let mut typed = BasicClient::new(ClientId::new(client.id.clone()))
        .set_token_uri(TokenUrl::from_url(url.clone()))
        .set_auth_type(if client.posts_secret { AuthType::RequestBody } else { AuthType::BasicAuth });
    if let Some(secret) = &client.secret {
        typed = typed.set_client_secret(ClientSecret::new(secret.clone()));
    }
    let mut added = url::form_urlencoded::Serializer::new(String::new())
        .append_pair("resource", &discovery.resource)
        .finish();
    if let Some(assertion) = client_assertion(client, &discovery.issuer.issuer)? {
        added += "&client_assertion_type=urn%3Aietf%3Aparams%3Aoauth%3Aclient-assertion-type%3Ajwt-bearer";
        added += &format!("&client_assertion={assertion}");
    }
    let web = web.clone();
    let send = move |request| send_with(web.clone(), url.clone(), added.clone(), request);
    let reply = match request {
        TokenRequest::Code { code, verifier, redirect_uri } => {
            let mut exchange = typed
                .exchange_code(AuthorizationCode::new(code.to_owned()))
                .add_extra_param("redirect_uri", redirect_uri.to_string());
            if let Some(verifier) = verifier {
                exchange = exchange.set_pkce_verifier(PkceCodeVerifier::new(verifier.to_owned()));
            }
            exchange.request_async(&send).await
        }
        TokenRequest::Refresh(token) => {
            typed.exchange_refresh_token(&RefreshToken::new(token.to_owned())).request_async(&send).await
        }
        TokenRequest::ClientCredentials(scopes) => {
            let scopes: Vec<Scope> = scopes.iter().cloned().map(Scope::new).collect();
            typed.exchange_client_credentials().add_scopes(scopes).request_async(&send).await
        }
    };
    let reply = reply.map_err(token_error)?;
    let refresh = reply.refresh_token().map(|token| token.secret().clone());
    Ok(Tokens { access: reply.access_token().secret().clone(), refresh })
}

/// `added` are the parameters that every grant has.
async fn send_with(
    web: WebClient,
    url: Url,
    added: String,
    mut request: HttpRequest,
) -> Result<HttpResponse, TokenError> {
    request.body_mut().extend(format!("&{added}").bytes());
    request.headers_mut().remove(header::CONTENT_LENGTH);
    let response = web.send(&url, request).await?;
    let answer =
        || format!("status {}: {}", response.status().as_u16(), String::from_utf8_lossy(response.body()));
    match response.status().as_u16() {
        200..=299 => Ok(response.map(Vec::from)),
        400..=428 => Err(TokenError::Refused(answer())),
        _ => Err(Error::Unavailable(format!("the token request was answered with {}", answer())).into()),
    }
}

fn token_error(error: RequestTokenError<TokenError, BasicErrorResponse>) -> TokenError {
    match error {
        RequestTokenError::Request(error) => error,
        // The body is left out, since it may hold a token.
        RequestTokenError::Parse(cause, _) => {
            Error::Unavailable(format!("the token reply is malformed at `{}`", cause.path())).into()
        }
        other => Error::Unavailable(format!("the token reply is malformed: {other}")).into(),
    }
}

/// RFC 7523's proof that the client holds its key.
fn client_assertion(client: &OAuthClient, issuer: &str) -> Result<Option<String>, Error> {
    let Some(path) = &client.key else { return Ok(None) };
    let pem = files::read(path)?;
    let (algorithm, key) = match EncodingKey::from_rsa_pem(pem.as_bytes()) {
        Ok(key) => (Algorithm::RS256, Ok(key)),
        Err(_) => (Algorithm::ES256, EncodingKey::from_ec_pem(pem.as_bytes())),
    };
    let claims = json!({ "iss": client.id, "sub": client.id, "aud": issuer, "iat": now(), "exp": now() + 300, "jti": random_text() });
    let signed = key.and_then(|key| jsonwebtoken::encode(&Header::new(algorithm), &claims, &key));
    signed.map(Some).map_err(|_| Error::file(path, &"this is no RSA or P-256 private key in PKCS #8 PEM"))
}
