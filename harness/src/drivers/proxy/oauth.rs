//! Carrying a login through the proxy.
//!
//! A client demands that the `resource` is the URL it uses, and the server that its tokens are for its own. So the proxy
//! presents itself as the issuer too, and puts the one name for the other on each way.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use http::{HeaderMap, Request, StatusCode, header};
use mcprove_core::error::Error;
use mcprove_core::sync::Locked;
use mcprove_core::wire::message::items;
use mcprove_net::oauth::discovery::{
    ISSUER_METADATA, OPENID_METADATA, RESOURCE_METADATA, canonical, endpoint, issuer_document,
    resource_document,
};
use mcprove_net::oauth::{BearerChallenge, WebClient, is_loopback};
use mcprove_net::serving::{ClientRequest, ServerResponse};
use serde_json::{Value, json};
use url::Url;

/// The proxy's path for each endpoint of the issuer's that it stands in for.
const AUTHORIZE: &str = "/mcprove/authorize";
const ENDPOINTS: [(&str, &str); 3] = [
    ("authorization_endpoint", AUTHORIZE),
    ("token_endpoint", "/mcprove/token"),
    ("registration_endpoint", "/mcprove/register"),
];
const MAX_PENDING: usize = 1_000;

pub struct OAuthRelay {
    web: WebClient,
    /// The server's latest.
    challenge: Mutex<BearerChallenge>,
    /// For each login that is under way, by its `state`: the client's own redirect URI, and the issuer that it expects.
    pending: Mutex<HashMap<String, (Url, String)>>,
}

/// The proxy as the client knows it.
pub fn own_origin(asked: &ClientRequest) -> String {
    format!("http://{}", asked.header("host").unwrap_or("127.0.0.1"))
}

/// Where the issuer is to send the user, so that the response passes the proxy. On loopback only the port differs,
/// which a client that is registered already may choose.
fn relayed(redirect_uri: &str, origin: &str) -> Option<Url> {
    let own = Url::parse(origin).ok()?;
    let mut uri = Url::parse(redirect_uri).ok()?;
    if uri.scheme() == "http" && is_loopback(&uri) {
        uri.set_port(own.port()).ok()?;
        return Some(uri);
    }
    own.join("/mcprove/callback").ok()
}

fn with_query(mut url: Url, parameters: &BTreeMap<String, String>) -> Url {
    url.query_pairs_mut().extend_pairs(parameters);
    url
}

impl OAuthRelay {
    pub fn new(web: WebClient) -> Self {
        Self { web, challenge: Mutex::default(), pending: Mutex::default() }
    }

    /// Makes a challenge lead to the proxy's metadata.
    pub fn rewrite_challenge(&self, headers: &mut HeaderMap, origin: &str) {
        let challenge = BearerChallenge::of(headers);
        let Some(named) = challenge.resource_metadata.clone() else { return };
        *self.challenge.locked() = challenge;
        for (_, value) in headers.iter_mut().filter(|(name, _)| *name == header::WWW_AUTHENTICATE) {
            let rewritten = String::from_utf8_lossy(value.as_bytes())
                .replace(&named, &format!("{origin}{RESOURCE_METADATA}"));
            if let Ok(rewritten) = rewritten.parse() {
                *value = rewritten;
            }
        }
    }

    /// `None` for a request that is no part of a login.
    pub async fn answer(&self, asked: &ClientRequest, mcp_path: &str) -> Option<ServerResponse> {
        let answered = match asked.path() {
            path if path.starts_with(RESOURCE_METADATA) => {
                self.resource_metadata(&own_origin(asked), mcp_path).await
            }
            ISSUER_METADATA | OPENID_METADATA => self.issuer_metadata(&own_origin(asked)).await,
            path => match ENDPOINTS.iter().find(|(_, own)| *own == path) {
                Some((name, _)) => self.pass_to_issuer(name, asked).await,
                None => return self.callback(asked),
            },
        };
        Some(answered.unwrap_or_else(|error| {
            ServerResponse::json(StatusCode::BAD_GATEWAY, &json!({ "error": error.to_string() }))
        }))
    }

    async fn real_resource_metadata(&self) -> Result<Option<Value>, Error> {
        let challenge = self.challenge.locked().clone();
        resource_document(&self.web, &challenge).await
    }

    /// The server's own name, and its issuer's metadata if there is any.
    async fn real_names(&self) -> Result<(String, Option<Value>), Error> {
        let metadata = self.real_resource_metadata().await?.unwrap_or_default();
        let issuer = metadata["authorization_servers"][0]
            .as_str()
            .map_or_else(|| self.web.server.origin().ascii_serialization(), str::to_owned);
        let resource =
            metadata["resource"].as_str().map_or_else(|| canonical(&self.web.server), str::to_owned);
        Ok((resource, issuer_document(&self.web, &endpoint(&Some(issuer), "issuer")?).await?))
    }

    async fn resource_metadata(&self, origin: &str, mcp_path: &str) -> Result<ServerResponse, Error> {
        let Some(mut metadata) = self.real_resource_metadata().await? else {
            return Ok(ServerResponse::empty(StatusCode::NOT_FOUND));
        };
        metadata["resource"] = format!("{origin}{mcp_path}").into();
        metadata["authorization_servers"] = json!([origin]);
        Ok(ServerResponse::json(StatusCode::OK, &metadata))
    }

    async fn issuer_metadata(&self, origin: &str) -> Result<ServerResponse, Error> {
        let Some(mut metadata) = self.real_names().await?.1 else {
            return Ok(ServerResponse::empty(StatusCode::NOT_FOUND));
        };
        metadata["issuer"] = origin.into();
        if let Some(members) = metadata.as_object_mut() {
            members.shift_remove("mcprove_mint_endpoint");
        }
        for (name, path) in ENDPOINTS {
            if let Some(url) = metadata.get_mut(name) {
                *url = format!("{origin}{path}").into();
            }
        }
        Ok(ServerResponse::json(StatusCode::OK, &metadata))
    }

    async fn pass_to_issuer(&self, name: &str, asked: &ClientRequest) -> Result<ServerResponse, Error> {
        let origin = own_origin(asked);
        let (resource, metadata) = self.real_names().await?;
        let url = endpoint(&metadata.unwrap_or_default()[name].as_str().map(str::to_owned), name)?;
        let mut parameters = asked.parameters();
        if let Some(named) = parameters.get_mut("resource") {
            *named = resource;
        }
        let client_uri = parameters.get("redirect_uri").cloned().unwrap_or_default();
        if let Some(uri) = relayed(&client_uri, &origin) {
            parameters.insert("redirect_uri".to_owned(), uri.into());
        }
        if asked.path() == AUTHORIZE {
            // The response goes on only to a program on this machine, since the issuer no longer sees where it goes.
            let is_local = |uri: &Url| is_loopback(uri) || !matches!(uri.scheme(), "http" | "https");
            let uri = Url::parse(&client_uri).ok().filter(is_local);
            let uri = uri
                .ok_or_else(|| Error::Usage("the proxy takes only a redirect URI on this machine".into()))?;
            let mut pending = self.pending.locked();
            if pending.len() >= MAX_PENDING {
                pending.clear();
            }
            pending.insert(parameters.get("state").cloned().unwrap_or_default(), (uri, origin));
            return Ok(ServerResponse::redirect(&with_query(url, &parameters)));
        }
        let body = match asked.message().filter(|message| message.json.is_object()) {
            Some(registration) => {
                let mut json = registration.json.clone();
                let own = items(&json["redirect_uris"]).iter().filter_map(Value::as_str);
                let uris: Value = own
                    .flat_map(|uri| [Some(uri.to_owned()), relayed(uri, &origin).map(String::from)])
                    .flatten()
                    .collect();
                json["redirect_uris"] = uris;
                json.to_string()
            }
            None => url::form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish(),
        };
        let mut request = Request::new(body.into_bytes());
        *request.method_mut() = http::Method::POST;
        for name in [header::AUTHORIZATION, header::CONTENT_TYPE] {
            if let Some(value) = asked.head.as_ref().and_then(|head| head.headers.get(&name)) {
                request.headers_mut().insert(name, value.clone());
            }
        }
        let response = self.web.send(&url, request).await?;
        Ok(ServerResponse::whole(response.status(), mcprove_core::wire::headers::JSON, response.into_body()))
    }

    fn callback(&self, asked: &ClientRequest) -> Option<ServerResponse> {
        let mut response = asked.parameters();
        if asked.method() != "GET" || !response.contains_key("code") && !response.contains_key("error") {
            return None;
        }
        let (uri, expected_issuer) =
            self.pending.locked().remove(response.get("state").map_or("", String::as_str))?;
        if let Some(issuer) = response.get_mut("iss") {
            *issuer = expected_issuer;
        }
        Some(ServerResponse::redirect(&with_query(uri, &response)))
    }
}
