//! Finding a server's authorization server, in the ways of every revision.

use mcprove_core::error::Error;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::challenge::BearerChallenge;
use super::web::WebClient;

pub const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
pub const ISSUER_METADATA: &str = "/.well-known/oauth-authorization-server";
pub const OPENID_METADATA: &str = "/.well-known/openid-configuration";

/// RFC 9728.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ResourceMetadata {
    pub resource: Option<String>,
    pub authorization_servers: Option<Vec<String>>,
    pub scopes_supported: Option<Vec<String>>,
}

/// RFC 8414.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct IssuerMetadata {
    pub issuer: String,
    pub authorization_endpoint: Option<String>,
    pub token_endpoint: Option<String>,
    pub registration_endpoint: Option<String>,
    pub scopes_supported: Option<Vec<String>>,
    pub grant_types_supported: Option<Vec<String>>,
    pub code_challenge_methods_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub client_id_metadata_document_supported: Option<bool>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
    /// Where mcprove's own issuer signs any claims.
    pub mcprove_mint_endpoint: Option<String>,
}

/// All that a login needs to know.
#[derive(Clone, Debug)]
pub struct Discovery {
    /// The server's name at the authorization server.
    pub resource: String,
    /// What to ask for, unless the challenge says.
    pub scopes: Vec<String>,
    pub issuer: IssuerMetadata,
}

pub fn lists(list: &Option<Vec<String>>, wanted: &str) -> bool {
    list.iter().flatten().any(|item| item == wanted)
}

/// An endpoint that the metadata must name.
pub fn endpoint(named: &Option<String>, name: &str) -> Result<Url, Error> {
    let url = named.as_deref().and_then(|text| Url::parse(text).ok());
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| Error::Unavailable(format!("the authorization server's `{name}` is no http(s) URL")))
}

/// A URL as OAuth names a resource: with no credentials, query or fragment.
pub fn canonical(url: &Url) -> String {
    url.origin().ascii_serialization() + if url.path() == "/" { "" } else { url.path() }
}

/// Whether the path of `resource` is the endpoint's, or one above it.
pub fn covers_path(resource: &Url, endpoint: &Url) -> bool {
    let folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
    folder(endpoint).starts_with(&folder(resource))
}

/// The first that exists of the document that the challenge names and the two well-known ones.
pub async fn resource_document(web: &WebClient, challenge: &BearerChallenge) -> Result<Option<Value>, Error> {
    let path = web.server.path().trim_end_matches('/');
    let well_known = [format!("{RESOURCE_METADATA}{path}"), RESOURCE_METADATA.to_owned()];
    for target in challenge.resource_metadata.iter().chain(&well_known) {
        if let Ok(url) = web.server.join(target)
            && let Some(found) = web.document(&url).await?
            && found.get("resource").or(found.get("authorization_servers")).is_some()
        {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// The first that exists of RFC 8414's document and the two of OpenID Connect.
pub async fn issuer_document(web: &WebClient, issuer: &Url) -> Result<Option<Value>, Error> {
    let path = issuer.path().trim_end_matches('/');
    let mut targets = vec![
        format!("{ISSUER_METADATA}{path}"),
        format!("{OPENID_METADATA}{path}"),
        format!("{path}{OPENID_METADATA}"),
    ];
    targets.dedup();
    for target in targets {
        let mut url = issuer.clone();
        url.set_path(&target);
        if let Some(found) = web.document(&url).await?
            && found.get("issuer").or(found.get("token_endpoint")).is_some()
        {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

pub fn typed<T: serde::de::DeserializeOwned>(document: Value, name: &str) -> Result<T, Error> {
    serde_json::from_value(document)
        .map_err(|cause| Error::Unavailable(format!("the {name} is malformed: {cause}")))
}

/// `own_name` is the resource that the user has named, which the metadata then need not match.
pub async fn discover(
    web: &WebClient,
    challenge: &BearerChallenge,
    own_name: Option<&str>,
) -> Result<Discovery, Error> {
    let Some(document) = resource_document(web, challenge).await? else {
        let resource = own_name.map_or_else(|| canonical(&web.server), str::to_owned);
        return Ok(Discovery { resource, scopes: Vec::new(), issuer: issuer_at_origin(web).await? });
    };
    let metadata: ResourceMetadata = typed(document, "resource metadata")?;
    let named = metadata.resource.unwrap_or_else(|| canonical(&web.server));
    let is_this_server = Url::parse(&named)
        .is_ok_and(|url| url.origin() == web.server.origin() && covers_path(&url, &web.server));
    if own_name.is_none() && !is_this_server {
        return Err(Error::Unavailable(format!(
            "the metadata is for another resource than this URL; if that is right, name it with --oauth-resource: {named}"
        )));
    }
    let issuer = metadata.authorization_servers.unwrap_or_default().into_iter().next();
    let issuer = issuer
        .ok_or_else(|| Error::Unavailable("the resource metadata names no authorization server".into()))?;
    let document = issuer_document(web, &endpoint(&Some(issuer.clone()), "issuer")?).await?;
    let document = document
        .ok_or_else(|| Error::Unavailable(format!("there is no metadata for the issuer {issuer}")))?;
    let found: IssuerMetadata = typed(document, "authorization server's metadata")?;
    if found.issuer.trim_end_matches('/') != issuer.trim_end_matches('/') {
        return Err(Error::Unavailable(format!(
            "the metadata of {issuer} is that of another issuer, {}",
            found.issuer
        )));
    }
    let resource = own_name.map_or(named, str::to_owned);
    Ok(Discovery { resource, scopes: metadata.scopes_supported.unwrap_or_default(), issuer: found })
}

/// 2025-03-26 has no resource metadata: the server's origin has the issuer's, or else endpoints of fixed names.
async fn issuer_at_origin(web: &WebClient) -> Result<IssuerMetadata, Error> {
    let origin = web.server.origin().ascii_serialization();
    match issuer_document(web, &endpoint(&Some(origin.clone()), "issuer")?).await? {
        Some(document) => typed(document, "authorization server's metadata"),
        None => Ok(IssuerMetadata {
            authorization_endpoint: Some(format!("{origin}/authorize")),
            token_endpoint: Some(format!("{origin}/token")),
            registration_endpoint: Some(format!("{origin}/register")),
            code_challenge_methods_supported: Some(vec!["S256".into()]),
            issuer: origin,
            ..IssuerMetadata::default()
        }),
    }
}
