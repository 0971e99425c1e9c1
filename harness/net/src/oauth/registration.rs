//! The client that mcprove logs in as: a given one, one with a metadata document, or one that it registers.

use std::path::PathBuf;

use mcprove_core::error::Error;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::discovery::{IssuerMetadata, endpoint, lists};
use super::options::OAuthOptions;
use super::web::WebClient;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OAuthClient {
    pub id: String,
    pub secret: Option<String>,
    /// Whether the secret goes into the form, and not into `Authorization`.
    pub posts_secret: bool,
    pub key: Option<PathBuf>,
}

/// The client that needs no registration, if the user has named one that the issuer takes.
pub fn given_client(options: &OAuthOptions, issuer: &IssuerMetadata) -> Option<OAuthClient> {
    let methods = &issuer.token_endpoint_auth_methods_supported;
    let posts_secret = lists(methods, "client_secret_post") && !lists(methods, "client_secret_basic");
    match (&options.client, &options.client_metadata) {
        (Some(id), _) => Some(OAuthClient {
            id: id.clone(),
            secret: options.secret.clone(),
            posts_secret,
            key: options.key.clone(),
        }),
        (_, Some(url)) if issuer.client_id_metadata_document_supported == Some(true) => {
            Some(OAuthClient { id: url.clone(), ..OAuthClient::default() })
        }
        _ => None,
    }
}

/// Dynamic registration, as a public client where the issuer may have those.
pub async fn register(
    web: &WebClient,
    issuer: &IssuerMetadata,
    redirect_uri: &str,
    scopes: &[String],
) -> Result<OAuthClient, Error> {
    if issuer.registration_endpoint.is_none() {
        return Err(Error::Unavailable(
            "the authorization server registers no clients; name one with --oauth-client or --oauth-client-metadata".into(),
        ));
    }
    let offered = &issuer.token_endpoint_auth_methods_supported;
    let known = ["none", "client_secret_basic", "client_secret_post"];
    let method = known.into_iter().find(|method| lists(offered, method)).unwrap_or("none");
    let mut grants = vec!["authorization_code"];
    if issuer.grant_types_supported.is_none() || lists(&issuer.grant_types_supported, "refresh_token") {
        grants.push("refresh_token");
    }
    let mut request = json!({
        "client_name": "mcprove",
        "application_type": "native",
        "redirect_uris": [redirect_uri],
        "grant_types": grants,
        "response_types": ["code"],
        "token_endpoint_auth_method": method,
    });
    let url = endpoint(&issuer.registration_endpoint, "registration_endpoint")?;
    // Some issuers grant only the scopes that a client has registered, and others refuse a resource's scope here.
    let without_scopes = request.clone();
    if !scopes.is_empty() {
        request["scope"] = scopes.join(" ").into();
    }
    let mut answer = web.post_json(&url, &request).await?;
    if answer.0.is_client_error() && !scopes.is_empty() {
        answer = web.post_json(&url, &without_scopes).await?;
    }
    let (status, reply) = answer;
    let text = |member: &Value| member.as_str().map(str::to_owned);
    let Some(id) = text(&reply["client_id"]).filter(|_| status.is_success()) else {
        return Err(Error::Unavailable(format!(
            "the registration was answered with status {}: {reply}",
            status.as_u16()
        )));
    };
    let method = reply["token_endpoint_auth_method"].as_str().unwrap_or(method);
    let secret = if method == "none" { None } else { text(&reply["client_secret"]) };
    Ok(OAuthClient { id, secret, posts_secret: method == "client_secret_post", key: None })
}
