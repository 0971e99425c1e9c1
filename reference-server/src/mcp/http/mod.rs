//! Streamable HTTP: rmcp's service behind our guards.

mod sessions;
mod streams;

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Json, Router};
use bytes::Bytes;
use futures_util::future::join_all;
use rmcp::model::ErrorCode;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;

use super::handler::Handler;
use super::precheck::{self, Kind, Rejection};
use super::revision::Revision;
use crate::access::{Claim, header_text};
use crate::app::App;
use crate::defects::Defect;
use crate::lines::MESSAGE_LIMIT;
use crate::oauth::{METADATA_PATH, READ_SCOPE, User, WRITE_SCOPE};
use crate::service::MINTED_PREFIX;
use crate::sse::ReplyReader;
pub(crate) use sessions::Sessions;

const SESSION_ID: &str = "mcp-session-id";

struct Endpoint {
    app: Arc<App>,
    sessions: Arc<Sessions>,
    service: StreamableHttpService<Handler, Sessions>,
}

/// `/mcp` and the state probe at `/state`.
pub(crate) fn router(app: Arc<App>, sessions: Arc<Sessions>) -> Router {
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(!app.plain_json)
        .with_json_response(app.plain_json)
        .with_max_request_body_bytes(MESSAGE_LIMIT)
        // The sessions number and prime their own streams.
        .with_sse_retry(None);
    let for_handlers = app.clone();
    let new_handler = move || Ok(Handler::new(for_handlers.clone()));
    let service = StreamableHttpService::new(new_handler, sessions.clone(), config);
    Router::new()
        .route("/mcp", any(mcp))
        .route("/state", get(state))
        .route(METADATA_PATH, get(resource_metadata))
        .with_state(Arc::new(Endpoint { app, sessions, service }))
}

async fn resource_metadata(State(endpoint): State<Arc<Endpoint>>) -> Response {
    endpoint
        .app
        .oauth
        .as_ref()
        .map(|oauth| Json(oauth.metadata()))
        .ok_or(StatusCode::NOT_FOUND)
        .into_response()
}

async fn state(State(endpoint): State<Arc<Endpoint>>, mut parts: Parts) -> Response {
    endpoint.admit(&mut parts).await.map(|()| Json(super::calls::state(&endpoint.app))).into_response()
}

async fn mcp(State(endpoint): State<Arc<Endpoint>>, request: Request) -> Response {
    let (mut parts, body) = request.into_parts();
    if let Err(refusal) = endpoint.admit(&mut parts).await {
        return refusal;
    }
    if parts.method != Method::POST {
        return endpoint.forward(parts, Bytes::new()).await;
    }
    let Ok(bytes) = axum::body::to_bytes(body, MESSAGE_LIMIT).await else {
        let rejection = Rejection::too_long(&[]).response();
        return (StatusCode::PAYLOAD_TOO_LARGE, Json(rejection)).into_response();
    };
    let parsed = precheck::parse(&bytes);
    if let Some(refusal) = parsed.as_ref().ok().and_then(|body| endpoint.write_refusal(&parts, body)) {
        return refusal;
    }
    let response = match parsed {
        Ok(Value::Array(messages)) => endpoint.batch(parts, messages).await,
        Ok(message) => endpoint.single(parts, &message, bytes).await,
        Err(rejection) => Err(rejection),
    };
    response.into_response()
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        (StatusCode::BAD_REQUEST, Json(self.response())).into_response()
    }
}

impl Endpoint {
    /// Checks the request's token, and notes its user in the request.
    async fn admit(&self, parts: &mut Parts) -> Result<(), Response> {
        let is_minted =
            Claim::from_headers(&parts.headers).token.is_some_and(|token| token.starts_with(MINTED_PREFIX));
        let oauth = match &self.app.oauth {
            Some(oauth) if !is_minted => oauth,
            _ => return self.challenge(parts).map_or(Ok(()), Err),
        };
        let defects = self.app.defects;
        let owner = header_text(&parts.headers, SESSION_ID).and_then(|id| self.sessions.owner(id));
        let user = match (oauth.user_of(parts).await, &owner) {
            (Err(_), Some((_, owner))) if defects.has(Defect::SessionSkipsToken) => owner.clone(),
            (user, _) => user?,
        };
        if owner.is_some_and(|(binding, _)| binding != user.binding(defects)) {
            return Err((StatusCode::NOT_FOUND, "no such session").into_response());
        }
        if let Some(refusal) = oauth.scope_refusal(&user, &[READ_SCOPE]) {
            return Err(refusal);
        }
        parts.extensions.insert(user);
        Ok(())
    }

    /// The 403 for a body with a write that the user's token does not cover.
    fn write_refusal(&self, parts: &Parts, body: &Value) -> Option<Response> {
        let user = parts.extensions.get::<User>()?;
        let messages = body.as_array().map_or(std::slice::from_ref(body), Vec::as_slice);
        let needed: &[&str] =
            if messages.iter().any(super::calls::is_write) { &[READ_SCOPE, WRITE_SCOPE] } else { &[] };
        self.app.oauth.as_ref()?.scope_refusal(user, needed)
    }

    /// The 401 for a request whose token is missing, wrong or revoked.
    fn challenge(&self, parts: &Parts) -> Option<Response> {
        let refusal = self.app.authenticate(Claim::from_headers(&parts.headers).token).err()?;
        let challenge = [(header::WWW_AUTHENTICATE, "Bearer realm=\"mcprove\"")];
        Some((StatusCode::UNAUTHORIZED, challenge, refusal.message).into_response())
    }

    async fn forward(&self, parts: Parts, body: Bytes) -> Response {
        let user = parts.extensions.get::<User>().cloned();
        let response = self.service.handle(Request::from_parts(parts, Body::from(body))).await;
        if let (Some(user), Some(id)) = (user, header_text(response.headers(), SESSION_ID)) {
            self.sessions.bind(id, user.binding(self.app.defects), &user);
        }
        response.map(Body::new)
    }

    async fn single(&self, parts: Parts, message: &Value, bytes: Bytes) -> Result<Response, Rejection> {
        match precheck::message(message) {
            // Before 2026-07-28, only the body says that params are wrong.
            Err(rejection) if rejection.code == ErrorCode::INVALID_PARAMS && !is_modern(&parts, message) => {
                return Ok(Json(rejection.response()).into_response());
            }
            screened => screened?,
        };
        let opens_session = message["method"] == "initialize" && !self.app.plain_json;
        if opens_session && !self.sessions.make_room() {
            let retry = [(header::RETRY_AFTER, "5")];
            return Ok((StatusCode::SERVICE_UNAVAILABLE, retry, "too many sessions").into_response());
        }
        Ok(self.forward(parts, bytes).await)
    }

    /// Sends each member through on its own, and answers with one array.
    async fn batch(&self, parts: Parts, messages: Vec<Value>) -> Result<Response, Rejection> {
        let revision = match header_text(&parts.headers, SESSION_ID) {
            Some(id) if !self.app.plain_json => match self.sessions.revision(id) {
                None => return Ok((StatusCode::NOT_FOUND, "no such session").into_response()),
                known => known,
            },
            None if !self.app.plain_json => None,
            _ => header_text(&parts.headers, "mcp-protocol-version")
                .map_or(Some(Revision::V2025_03_26), Revision::parse),
        };
        precheck::batch(&messages, revision == Some(Revision::V2025_03_26))?;
        let members = messages.iter().map(|message| self.member(parts.clone(), message));
        let responses: Vec<Value> = join_all(members).await.into_iter().flatten().collect();
        if responses.is_empty() {
            return Ok(StatusCode::ACCEPTED.into_response());
        }
        Ok(Json(responses).into_response())
    }

    async fn member(&self, parts: Parts, message: &Value) -> Option<Value> {
        let kind = match precheck::message(message) {
            Ok(kind) => kind,
            Err(rejection) => return Some(rejection.response()),
        };
        let response = self.forward(parts, message.to_string().into()).await;
        if kind != Kind::Request {
            return None;
        }
        let status = response.status();
        let refused = || Rejection::invalid(&message["id"], format!("refused with {status}")).response();
        final_message(response).await.or_else(|| (!status.is_success()).then(refused))
    }
}

fn is_modern(parts: &Parts, message: &Value) -> bool {
    let in_body = message["params"]["_meta"][precheck::VERSION_KEY].as_str();
    let version = header_text(&parts.headers, "mcp-protocol-version").or(in_body);
    version.and_then(Revision::parse).is_some_and(Revision::is_modern)
}

/// The JSON-RPC response in an HTTP reply; a cancelled request has none.
async fn final_message(response: Response) -> Option<Value> {
    let mut reader = ReplyReader::new(response.headers());
    let body = axum::body::to_bytes(response.into_body(), usize::MAX).await.ok()?;
    let mut messages = reader.push(&body).ok()?;
    messages.extend(reader.finish().ok()?);
    messages.pop().filter(|last| last.get("method").is_none())
}
