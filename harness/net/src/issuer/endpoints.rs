//! What the issuer answers at each of its endpoints.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use base64::Engine as _;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use http::StatusCode;
use mcprove_core::sync::Locked;
use mcprove_core::template;
use mcprove_core::wire::message::{items, members};
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use super::key;
use crate::oauth::discovery::{ISSUER_METADATA, OPENID_METADATA};
use crate::oauth::is_loopback;
use crate::oauth::jwt::{Jwt, now, random_text};
use crate::serving::{ClientRequest, ServerResponse};

const LIFETIME: u64 = 3_600;
/// Past this many clients, codes or refresh tokens, those of that kind are forgotten.
const MAX_REMEMBERED: usize = 10_000;
const TOKEN_EXCHANGE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
const JWT_BEARER: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";

type Parameters = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Endpoint {
    IssuerMetadata,
    Jwks,
    Register,
    Authorize,
    Token,
    Introspect,
    Userinfo,
    Mint,
}

pub enum IssuerReply {
    Json(StatusCode, Value),
    /// To a redirect URI, with the members of an object as its query.
    Redirect(Url, Value),
}

/// What a code or a refresh token stands for.
#[derive(Clone, Default)]
struct Authorization {
    client: String,
    user: String,
    scope: String,
    resource: Option<String>,
    redirect_uri: String,
    code_challenge: Option<String>,
}

pub struct Issuer {
    pub url: String,
    /// False lets a client that lacks PKCE get far enough to be judged on everything else.
    pub requires_pkce: bool,
    pub rotates_refresh_tokens: bool,
    redirect_uris: Mutex<HashMap<String, Vec<Url>>>,
    codes: Mutex<HashMap<String, Authorization>>,
    refresh_tokens: Mutex<HashMap<String, Authorization>>,
}

fn refusal(error: &str, description: &str) -> IssuerReply {
    IssuerReply::Json(StatusCode::BAD_REQUEST, json!({ "error": error, "error_description": description }))
}

/// Keeps a value under a new name that nobody can guess.
fn remember<T>(table: &Mutex<HashMap<String, T>>, value: T) -> String {
    let mut table = table.locked();
    if table.len() >= MAX_REMEMBERED {
        table.clear();
    }
    let name = random_text();
    table.insert(name.clone(), value);
    name
}

/// RFC 8252 lets a program on loopback choose its port anew.
fn is_same_redirect(registered: &Url, given: &Url) -> bool {
    let mut moved = registered.clone();
    registered == given || is_loopback(given) && moved.set_port(given.port()).is_ok() && moved == *given
}

impl Issuer {
    pub fn new(url: String) -> Self {
        Self {
            url,
            requires_pkce: true,
            rotates_refresh_tokens: true,
            redirect_uris: Mutex::default(),
            codes: Mutex::default(),
            refresh_tokens: Mutex::default(),
        }
    }

    /// `path` is the one below the issuer's URL.
    pub fn endpoint_at(&self, path: &str) -> Option<Endpoint> {
        Some(match path.replace("//", "/").as_str() {
            ISSUER_METADATA | OPENID_METADATA => Endpoint::IssuerMetadata,
            "/jwks" | "/jwks.json" | "/.well-known/jwks.json" => Endpoint::Jwks,
            "/register" => Endpoint::Register,
            "/authorize" => Endpoint::Authorize,
            "/token" => Endpoint::Token,
            "/introspect" => Endpoint::Introspect,
            "/userinfo" => Endpoint::Userinfo,
            "/mint" => Endpoint::Mint,
            _ => return None,
        })
    }

    pub fn answer(&self, endpoint: Endpoint, asked: &ClientRequest) -> IssuerReply {
        let parameters = asked.parameters();
        let body = asked.message().map_or(&Value::Null, |message| &message.json);
        let found = |document| IssuerReply::Json(StatusCode::OK, document);
        match endpoint {
            Endpoint::IssuerMetadata => found(self.metadata()),
            Endpoint::Jwks => found(key::key_set()),
            Endpoint::Register => self.register(body),
            Endpoint::Authorize => self.authorize(&parameters),
            Endpoint::Token => self.token(&parameters, &client_of(asked, &parameters)),
            Endpoint::Introspect => {
                found(self.introspect(parameters.get("token").map_or("", String::as_str)))
            }
            Endpoint::Userinfo => match asked.bearer_token().and_then(|token| self.claims_of(token)) {
                Some(claims) => found(json!({ "sub": claims["sub"] })),
                None => IssuerReply::Json(StatusCode::UNAUTHORIZED, json!({ "error": "invalid_token" })),
            },
            Endpoint::Mint => found(
                json!({ "access_token": key::sign(body["typ"].as_str().unwrap_or("JWT"), &body["claims"]) }),
            ),
        }
    }

    /// Those of a token of this issuer's that is valid now, for whichever audience.
    fn claims_of(&self, token: &str) -> Option<Value> {
        key::verified_claims(token, &self.url)
    }

    fn metadata(&self) -> Value {
        let at = |path: &str| format!("{}/{path}", self.url);
        json!({
            "issuer": self.url,
            "authorization_endpoint": at("authorize"),
            "token_endpoint": at("token"),
            "registration_endpoint": at("register"),
            "introspection_endpoint": at("introspect"),
            "userinfo_endpoint": at("userinfo"),
            "jwks_uri": at("jwks"),
            "mcprove_mint_endpoint": at("mint"),
            "response_types_supported": ["code"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["RS256"],
            "grant_types_supported": ["authorization_code", "refresh_token", "client_credentials", TOKEN_EXCHANGE, JWT_BEARER],
            "token_endpoint_auth_methods_supported": ["none", "client_secret_basic", "client_secret_post"],
            "code_challenge_methods_supported": ["S256"],
            "authorization_response_iss_parameter_supported": true,
        })
    }

    fn register(&self, request: &Value) -> IssuerReply {
        if !request.is_object() {
            return refusal("invalid_client_metadata", "the body is no JSON object");
        }
        let uris =
            items(&request["redirect_uris"]).iter().filter_map(|uri| uri.as_str()?.parse().ok()).collect();
        let mut client = request.clone();
        client["client_id"] = remember(&self.redirect_uris, uris).into();
        if request["token_endpoint_auth_method"] != "none" {
            client["client_secret"] = random_text().into();
        }
        IssuerReply::Json(StatusCode::CREATED, client)
    }

    /// A client that has not registered is taken at its word, if it is on this machine.
    fn authorize(&self, parameters: &Parameters) -> IssuerReply {
        let text = |name: &str| parameters.get(name).cloned();
        let client = text("client_id").unwrap_or_default();
        let is_allowed = |uri: &Url| match self.redirect_uris.locked().get(&client) {
            Some(registered) => registered.iter().any(|known| is_same_redirect(known, uri)),
            None => is_loopback(uri),
        };
        let redirect_uri = text("redirect_uri").unwrap_or_default();
        let Some(target) = redirect_uri.parse().ok().filter(is_allowed) else {
            return refusal("invalid_request", "the redirect_uri is not registered");
        };
        let mut response = json!({ "state": text("state"), "iss": self.url });
        let has_pkce =
            text("code_challenge").is_some() && text("code_challenge_method").as_deref() == Some("S256");
        if self.requires_pkce && !has_pkce {
            response["error"] = "invalid_request".into();
            response["error_description"] = "PKCE with S256 is required".into();
        } else {
            let authorization = Authorization {
                client,
                user: text("login_hint").unwrap_or("ana".into()),
                scope: text("scope").unwrap_or_default(),
                resource: text("resource"),
                redirect_uri,
                code_challenge: if has_pkce { text("code_challenge") } else { None },
            };
            response["code"] = remember(&self.codes, authorization).into();
        }
        IssuerReply::Redirect(target, response)
    }

    fn token(&self, parameters: &Parameters, client: &str) -> IssuerReply {
        let text = |name: &str| parameters.get(name).map_or("", String::as_str);
        let resource = parameters.get("resource").cloned();
        let for_client = |user: &str| Authorization {
            client: client.to_owned(),
            user: user.to_owned(),
            scope: text("scope").to_owned(),
            resource: resource.clone(),
            ..Authorization::default()
        };
        let granted = match text("grant_type") {
            "authorization_code" => self.codes.locked().remove(text("code")).filter(|granted| {
                let hashed = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(text("code_verifier")));
                granted.code_challenge.as_ref().is_none_or(|challenge| *challenge == hashed)
                    && ["", granted.redirect_uri.as_str()].contains(&text("redirect_uri"))
            }),
            "refresh_token" if self.rotates_refresh_tokens => {
                self.refresh_tokens.locked().remove(text("refresh_token"))
            }
            "refresh_token" => self.refresh_tokens.locked().get(text("refresh_token")).cloned(),
            "client_credentials" => return self.issue(for_client(client), false),
            JWT_BEARER | TOKEN_EXCHANGE => return self.issue(for_client("ana"), false),
            _ => return refusal("unsupported_grant_type", "the grant_type is unknown"),
        };
        match granted.filter(|granted| granted.client == client) {
            None => refusal(
                "invalid_grant",
                "the code or refresh token is unknown, used up, or not this client's",
            ),
            Some(granted)
                if granted.resource.is_some() && resource.is_some() && granted.resource != resource =>
            {
                refusal("invalid_target", "the resource is not the one that was authorized")
            }
            Some(granted) => {
                self.issue(Authorization { resource: granted.resource.clone().or(resource), ..granted }, true)
            }
        }
    }

    fn issue(&self, granted: Authorization, can_refresh: bool) -> IssuerReply {
        let claims = json!({
            "iss": self.url,
            "sub": granted.user,
            "aud": granted.resource.as_ref().unwrap_or(&granted.client),
            "client_id": granted.client,
            "scope": granted.scope,
            "iat": now(),
            "exp": now() + LIFETIME,
            "jti": random_text(),
        });
        let mut reply = json!({ "access_token": key::sign("at+jwt", &claims), "token_type": "Bearer", "expires_in": LIFETIME });
        if !granted.scope.is_empty() {
            reply["scope"] = granted.scope.clone().into();
        }
        if can_refresh {
            reply["refresh_token"] = remember(&self.refresh_tokens, granted).into();
        }
        IssuerReply::Json(StatusCode::OK, reply)
    }

    fn introspect(&self, token: &str) -> Value {
        let claims = self.claims_of(token);
        let is_active = claims.is_some();
        let mut reply = claims.unwrap_or(json!({}));
        reply["active"] = is_active.into();
        reply
    }
}

/// The client id in `Authorization: Basic`.
pub fn basic_client(asked: &ClientRequest) -> Option<String> {
    let pair = BASE64_STANDARD.decode(asked.header("authorization")?.split_once(' ')?.1).ok()?;
    let id = pair.split(|byte| *byte == b':').next()?;
    Some(percent_encoding::percent_decode(id).decode_utf8_lossy().into_owned())
}

/// The client that a token request names. Any secret will do, since no client here has anything to lose.
fn client_of(asked: &ClientRequest, parameters: &Parameters) -> String {
    let in_assertion =
        || Some(template::plain(&Jwt::parse(parameters.get("client_assertion")?)?.claims["sub"]));
    parameters
        .get("client_id")
        .cloned()
        .or_else(|| basic_client(asked))
        .or_else(in_assertion)
        .unwrap_or_default()
}

impl From<IssuerReply> for ServerResponse {
    fn from(reply: IssuerReply) -> Self {
        match reply {
            IssuerReply::Json(status, body) => Self::json(status, &body),
            IssuerReply::Redirect(mut target, query) => {
                for (name, value) in members(&query).filter(|(_, value)| !value.is_null()) {
                    target.query_pairs_mut().append_pair(name, &template::plain(value));
                }
                Self::redirect(&target)
            }
        }
    }
}
