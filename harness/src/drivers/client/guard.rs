//! The scripted server's OAuth: its metadata, its issuers, and its check of each request's token.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Mutex;
use std::time::Duration;

use http::{StatusCode, header};
use mcprove_core::script::{GivenCredentials, OAuthScript};
use mcprove_core::sync::Locked;
use mcprove_core::template;
use mcprove_core::wire::message::members;
use mcprove_net::issuer::{
    Endpoint, Issuer, IssuerReply, basic_client, is_signed_by_own_key, private_key_pem,
};
use mcprove_net::oauth::discovery::{ISSUER_METADATA, RESOURCE_METADATA};
use mcprove_net::oauth::jwt::{Jwt, random_text};
use mcprove_net::serving::{ClientRequest, ServerResponse};
use serde::Serialize;
use serde_json::{Map, Value, json};

const GIVEN_CLIENT: &str = "mcprove-given-client";
const GIVEN_SECRET: &str = "mcprove-given-secret";

/// The three origins on which one scripted server listens.
#[derive(Clone, Debug, Default)]
pub struct Origins {
    pub server: String,
    pub issuer: String,
    pub other: String,
}

/// What a request is for.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Destination {
    Mcp,
    ResourceMetadata,
    Unknown,
    #[serde(untagged)]
    Issuer(Endpoint),
}

pub struct OAuthGuard {
    script: OAuthScript,
    pub origins: Origins,
    first: Issuer,
    /// On the third origin: where the server may move to, and an enterprise's identity provider.
    second: Issuer,
    state: Mutex<GuardState>,
}

#[derive(Default)]
struct GuardState {
    /// The access tokens that have not expired.
    live: HashSet<String>,
    /// For each expired one, how many requests have come with it.
    stale_requests: HashMap<String, u32>,
    tokens_issued: u32,
    methods_seen: HashSet<String>,
    has_moved: bool,
    refresh_tokens_seen: HashSet<String>,
    refresh_reuses: u32,
    /// The client ids, secrets and refresh tokens that the first issuer has given.
    first_credentials: HashSet<String>,
    credentials_leaked: u32,
    assertions_verified: u32,
}

impl OAuthGuard {
    pub fn new(script: &OAuthScript, origins: Origins) -> Self {
        let issuer = |url: String| {
            let mut issuer = Issuer::new(url);
            issuer.requires_pkce = false;
            issuer.rotates_refresh_tokens = !script.no_rotation;
            issuer
        };
        let home = if script.embedded { &origins.server } else { &origins.issuer };
        Self {
            first: issuer(format!("{home}{}", script.issuer_path)),
            second: issuer(origins.other.clone()),
            script: script.clone(),
            origins,
            state: Mutex::default(),
        }
    }

    /// The variables of the official suite, by which the SDKs' own test clients know what to do.
    pub fn environment(&self) -> BTreeMap<String, String> {
        let name = self.script.scenario.as_deref().unwrap_or("auth/metadata-default");
        let mut environment = BTreeMap::from([("MCP_CONFORMANCE_SCENARIO".to_owned(), name.to_owned())]);
        let Some(credentials) = self.script.credentials else { return environment };
        let mut context = json!({ "name": name, "client_id": GIVEN_CLIENT });
        if credentials == GivenCredentials::Key {
            context["private_key_pem"] = private_key_pem().into();
            context["signing_algorithm"] = "RS256".into();
        } else {
            context["client_secret"] = GIVEN_SECRET.into();
        }
        if credentials == GivenCredentials::Enterprise {
            let claims = json!({ "iss": self.second.url, "sub": "ana", "aud": GIVEN_CLIENT });
            context["idp_id_token"] =
                Jwt { header: json!({ "alg": "RS256" }), claims, signature: random_text().into() }
                    .encode()
                    .into();
            context["idp_client_id"] = GIVEN_CLIENT.into();
            context["idp_issuer"] = self.second.url.as_str().into();
            context["idp_token_endpoint"] = format!("{}/token", self.second.url).into();
        }
        environment.insert("MCP_CONFORMANCE_CONTEXT".into(), context.to_string());
        environment
    }

    /// Fills in `${server}`, `${issuer}` and `${other}`.
    pub fn expand(&self, text: &str) -> String {
        let Origins { server, other, .. } = &self.origins;
        text.replace("${server}", server).replace("${issuer}", &self.first.url).replace("${other}", other)
    }

    fn replace_members(&self, document: &mut Value, changes: &Map<String, Value>) {
        let Some(all) = document.as_object_mut() else { return };
        for (name, value) in changes {
            all.insert(
                name.clone(),
                serde_json::from_str(&self.expand(&value.to_string())).unwrap_or_default(),
            );
        }
        all.retain(|_, value| !value.is_null());
    }

    /// `server`, `issuer` or `other`.
    pub fn origin_of(&self, asked: &ClientRequest) -> &'static str {
        let port = asked.header("host").and_then(|host| host.rsplit(':').next());
        let is_at = |origin: &str| origin.rsplit(':').next() == port;
        match (is_at(&self.origins.issuer), is_at(&self.origins.other)) {
            (true, _) => "issuer",
            (_, true) => "other",
            _ => "server",
        }
    }

    fn resource_metadata_path(&self) -> String {
        self.script.resource_metadata_at.clone().unwrap_or(format!("{RESOURCE_METADATA}/mcp"))
    }

    pub fn destination_of(&self, asked: &ClientRequest) -> Destination {
        let OAuthScript { issuer_path, issuer_metadata_at, embedded, .. } = &self.script;
        let path = asked.path();
        let origin = self.origin_of(asked);
        let endpoint = match origin {
            _ if path == "/mcp" => return Destination::Mcp,
            "server" if path == self.resource_metadata_path() => return Destination::ResourceMetadata,
            "other" => self.second.endpoint_at(path),
            _ if *embedded != (origin == "server") => None,
            _ if path == issuer_metadata_at.clone().unwrap_or(format!("{ISSUER_METADATA}{issuer_path}")) => {
                Some(Endpoint::IssuerMetadata)
            }
            _ => path
                .strip_prefix(issuer_path)
                .and_then(|below| self.first.endpoint_at(below))
                .filter(|found| *found != Endpoint::IssuerMetadata),
        };
        endpoint.map_or(Destination::Unknown, Destination::Issuer)
    }

    /// The answer to anything but an MCP request that may go on.
    pub async fn answer(&self, asked: &ClientRequest) -> Option<ServerResponse> {
        match self.destination_of(asked) {
            Destination::Mcp => self.refusal(asked),
            Destination::ResourceMetadata => {
                Some(ServerResponse::json(StatusCode::OK, &self.resource_metadata()))
            }
            Destination::Unknown => Some(ServerResponse::empty(StatusCode::NOT_FOUND)),
            Destination::Issuer(endpoint) => {
                let reply = self.issuer_reply(endpoint, asked);
                if let Some(seconds) = self.script.refresh_delay
                    && asked.parameters().contains_key("refresh_token")
                {
                    tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
                }
                Some(reply.into())
            }
        }
    }

    fn resource_metadata(&self) -> Value {
        let issuer = if self.state.locked().has_moved { &self.second } else { &self.first };
        let mut document = json!({ "resource": format!("{}/mcp", self.origins.server), "authorization_servers": [issuer.url] });
        self.replace_members(&mut document, &self.script.resource_metadata);
        document
    }

    fn issuer_reply(&self, endpoint: Endpoint, asked: &ClientRequest) -> IssuerReply {
        let is_first = self.origin_of(asked) != "other";
        let mut reply = if is_first { &self.first } else { &self.second }.answer(endpoint, asked);
        let state = &mut *self.state.locked();
        self.count_credentials(asked, is_first, state);
        match (&mut reply, endpoint) {
            (IssuerReply::Redirect(_, query), _) if is_first => {
                self.replace_members(query, &self.script.redirect)
            }
            (IssuerReply::Json(status, body), _) if status.is_success() => {
                match endpoint {
                    Endpoint::IssuerMetadata => {
                        body["mcprove_mint_endpoint"] = Value::Null;
                        self.replace_members(
                            body,
                            &if is_first { self.script.issuer_metadata.clone() } else { Map::new() },
                        );
                    }
                    Endpoint::Register => self.replace_members(body, &self.script.registration),
                    Endpoint::Token => self.note_tokens(body, &asked.parameters(), state),
                    _ => {}
                }
                if is_first {
                    let given = ["client_id", "client_secret", "refresh_token"]
                        .map(|name| body[name].as_str().map(str::to_owned));
                    state.first_credentials.extend(given.into_iter().flatten());
                }
            }
            _ => {}
        }
        reply
    }

    /// Counts what a request to an issuer presents: a spent refresh token, a valid assertion, or another issuer's credential.
    fn count_credentials(&self, asked: &ClientRequest, is_to_first: bool, state: &mut GuardState) {
        let parameters = asked.parameters();
        if !self.script.no_rotation
            && let Some(token) = parameters.get("refresh_token")
            && !state.refresh_tokens_seen.insert(token.clone())
        {
            state.refresh_reuses += 1;
        }
        let audiences = [self.first.url.clone(), format!("{}/token", self.first.url)];
        if let Some(text) = parameters.get("client_assertion")
            && is_signed_by_own_key(text, GIVEN_CLIENT)
            && let Some(assertion) = Jwt::parse(text)
            && assertion.audiences().iter().any(|named| audiences.iter().any(|own| own == named))
        {
            state.assertions_verified += 1;
        }
        let in_header = basic_client(asked);
        let mut presented = parameters.values().chain(&in_header);
        if !is_to_first && presented.any(|value| state.first_credentials.contains(value)) {
            state.credentials_leaked += 1;
        }
    }

    fn note_tokens(&self, reply: &mut Value, request: &BTreeMap<String, String>, state: &mut GuardState) {
        if let Some(kind) = request.get("requested_token_type") {
            reply["issued_token_type"] = kind.as_str().into();
            reply["token_type"] = "N_A".into();
            return;
        }
        state.tokens_issued += 1;
        state.live.insert(template::plain(&reply["access_token"]));
        if self.script.no_refresh || self.script.no_rotation && request.contains_key("refresh_token") {
            self.replace_members(reply, &Map::from_iter([("refresh_token".to_owned(), Value::Null)]));
        }
    }

    fn refusal(&self, asked: &ClientRequest) -> Option<ServerResponse> {
        let state = &mut *self.state.locked();
        let method = asked.method().to_owned();
        let token = asked.bearer_token().unwrap_or_default();
        if state.live.contains(token) && state.methods_seen.insert(method.clone()) {
            let moves = self.script.move_at.as_ref() == Some(&method);
            state.has_moved |= moves;
            if moves || self.script.expire_at.contains(&method) {
                state.stale_requests.extend(state.live.drain().map(|token| (token, 0)));
            }
        }
        let mut challenge = json!({ "resource_metadata": format!("{}{}", self.origins.server, self.resource_metadata_path()) });
        self.replace_members(&mut challenge, &self.script.challenge);
        let mut status = StatusCode::UNAUTHORIZED;
        if state.live.contains(token) {
            let needed = self.script.scopes.get(&method)?;
            let granted =
                Jwt::parse(token).map(|token| template::plain(&token.claims["scope"])).unwrap_or_default();
            if needed.split(' ').all(|scope| granted.split(' ').any(|has| has == scope)) {
                return None;
            }
            status = StatusCode::FORBIDDEN;
            challenge["error"] = "insufficient_scope".into();
            challenge["scope"] = needed.as_str().into();
        } else if let Some(count) = state.stale_requests.get_mut(token) {
            *count += 1;
            challenge["error"] = "invalid_token".into();
        }
        let parameters: Vec<String> =
            members(&challenge).map(|(name, value)| format!("{name}={value}")).collect();
        let body = json!({ "error": challenge.get("error").unwrap_or(&"unauthorized".into()) });
        Some(
            ServerResponse::json(status, &body)
                .with_header(header::WWW_AUTHENTICATE, format!("Bearer {}", parameters.join(", ")).trim()),
        )
    }

    pub fn tokens_issued(&self) -> u32 {
        self.state.locked().tokens_issued
    }

    /// What a script's assertions cannot count for themselves.
    pub fn counts(&self) -> Value {
        let state = self.state.locked();
        json!({
            "stale_requests": state.stale_requests.values().max().unwrap_or(&0),
            "refresh_reuses": state.refresh_reuses,
            "credentials_leaked": state.credentials_leaked,
            "assertions_verified": state.assertions_verified,
        })
    }
}
