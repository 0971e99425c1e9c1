//! The server behind a gateway, in either era and on any transport. It answers all but tool calls, which it hands to a case.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use http::{HeaderName, StatusCode};
use mcprove_core::sync::Locked;
use mcprove_core::transcript::LinkId;
use mcprove_core::wire::{Id, Kind, Message, Revision, Transport, code, headers, keys, message};
use mcprove_net::serving::{ClientRequest, Cut, Responder, ServerResponse};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::offer;
use super::open_request::{OpenRequest, Output, encoded};
use crate::drivers::plain_replies::{
    completed, discover_result, initialize_result, method_not_found, unsupported_version,
};

/// How many calls and other messages are kept. Only a gateway that goes round in circles sends more.
const MAX_KEPT: usize = 4_096;

struct BackendSession {
    revision: Revision,
    capabilities: Value,
}

#[derive(Default)]
struct BackendState {
    sessions: HashMap<LinkId, BackendSession>,
    calls: Vec<OpenRequest>,
    subscriptions: Vec<OpenRequest>,
    /// Where messages go that belong to no request: each GET, and each connection on stdio or HTTP+SSE.
    streams: Vec<(LinkId, mpsc::UnboundedSender<Output>)>,
    /// The gateway's notifications and responses.
    received: Vec<(LinkId, Message)>,
    /// The revision of the latest list of tools.
    listed_in: Option<Revision>,
    /// The session in which a call with this key arrives is over.
    ends_session_at: Option<String>,
    has_ended_session: bool,
    is_dead: bool,
}

pub struct Backend {
    pub transport: Transport,
    /// `None` for whichever the gateway asks for.
    revision: Option<Revision>,
    state: Mutex<BackendState>,
}

fn session_id_of(link: LinkId) -> String {
    format!("mcprove-session-{}-{link}", std::process::id())
}

impl Backend {
    pub fn new(transport: Transport, revision: Option<Revision>) -> Arc<Self> {
        Arc::new(Self { transport, revision, state: Mutex::default() })
    }

    /// The arrivals of the call whose arguments hold this key.
    pub fn calls_with(&self, key: &str) -> Vec<OpenRequest> {
        let state = self.state.locked();
        state.calls.iter().filter(|call| has_key(&call.request, key)).cloned().collect()
    }

    pub fn listed_in(&self) -> Option<Revision> {
        self.state.locked().listed_in
    }

    /// The gateway's response to a request that the server sent during `call`.
    pub fn response_to(&self, call: &OpenRequest, id: &Value) -> Option<Message> {
        let is_response =
            |message: &Message| message.kind == Kind::Response && message.id == Some(Id::of(id));
        let state = self.state.locked();
        let found = state.received.iter().find(|(link, message)| *link == call.link && is_response(message));
        found.map(|(_, message)| message.clone())
    }

    /// Whether the server has been told to stop, or has lost the whole session.
    pub fn is_cancelled(&self, call: &OpenRequest) -> bool {
        let names_call = |message: &Message| {
            message.is("notifications/cancelled")
                && Id::of(&message.params()["requestId"]) == Id::of(call.id())
        };
        let state = self.state.locked();
        match self.transport {
            Transport::Http if call.revision.is_modern() => call.output.is_closed(),
            _ if state.received.iter().any(|(link, message)| *link == call.link && names_call(message)) => {
                true
            }
            Transport::Http => !state.sessions.contains_key(&call.link),
            _ => !state.is_connected(call.link),
        }
    }

    /// How many processes, streams of HTTP+SSE or sessions the gateway holds.
    pub fn held(&self) -> usize {
        let state = self.state.locked();
        match self.transport {
            Transport::Http => state.sessions.len(),
            _ => state.streams.iter().filter(|(_, stream)| !stream.is_closed()).count(),
        }
    }

    /// False if the gateway listens nowhere.
    pub fn announce_change(&self) -> bool {
        let change =
            |params| Output::Message(message::notification("notifications/tools/list_changed", params));
        let state = self.state.locked();
        let mut is_heard = false;
        for (link, stream) in &state.streams {
            is_heard |= state.sessions.contains_key(link) && stream.send(change(Value::Null)).is_ok();
        }
        for subscription in &state.subscriptions {
            let params = json!({ "_meta": { keys::SUBSCRIPTION_ID: subscription.id() } });
            let is_wanted = subscription.request.params()["notifications"]["toolsListChanged"] == true;
            is_heard |= is_wanted && subscription.output.send(change(params)).is_ok();
        }
        is_heard
    }

    /// Ends every session when the call with this key arrives, as a restart does.
    pub fn end_sessions_at(&self, key: &str) {
        self.state.locked().ends_session_at = Some(key.to_owned());
    }

    pub fn has_ended_session(&self) -> bool {
        self.state.locked().has_ended_session
    }

    /// Drops every connection, and each later one.
    pub fn die(&self) {
        let state = &mut *self.state.locked();
        state.is_dead = true;
        let requests = state.calls.iter().chain(&state.subscriptions).map(|open| &open.output);
        for output in requests.chain(state.streams.iter().map(|(_, stream)| stream)) {
            output.send(Output::Cut).ok();
        }
    }

    /// Puts the answer into `output`, or keeps that for later.
    fn take(&self, asked: &ClientRequest, output: mpsc::UnboundedSender<Output>) {
        let state = &mut *self.state.locked();
        let put = |next| drop(output.send(next));
        if state.is_dead {
            return put(Output::Cut);
        } else if let Some(status) = state.http_refusal(asked) {
            return put(Output::Status(status));
        }
        match (asked.method(), asked.message()) {
            ("GET", _) => {
                put(Output::OpenStream);
                state.streams.push((asked.link, output));
            }
            ("DELETE", _) => {
                state.end(asked.link);
                put(Output::Status(StatusCode::OK));
            }
            (_, Some(request)) if request.kind == Kind::Request => {
                let session = state.sessions.get(&asked.link);
                let revision = request.stated_revision().or(session.map(|session| session.revision));
                let declared = request
                    .meta()
                    .get(keys::CLIENT_CAPABILITIES)
                    .or(session.map(|session| &session.capabilities));
                let open = OpenRequest {
                    link: asked.link,
                    request: request.clone(),
                    revision: revision.unwrap_or(Revision::NEWEST_LEGACY),
                    capabilities: declared.cloned().unwrap_or_default(),
                    output,
                };
                match self.revision_error(asked, request) {
                    Some(error) => open.refuse(&error),
                    None => self.serve(state, open),
                }
            }
            (_, message) => {
                if state.received.len() < MAX_KEPT
                    && let Some(message) = message
                {
                    state.received.push((asked.link, message.clone()));
                }
                put(Output::Status(StatusCode::ACCEPTED));
            }
        }
    }

    /// Why a request is not in a revision that the server speaks, or lacks the headers of its own.
    fn revision_error(&self, asked: &ClientRequest, request: &Message) -> Option<Value> {
        let stated = request.meta().get(keys::PROTOCOL_VERSION);
        let is_modern_only = self.revision.is_some_and(Revision::is_modern);
        let has_headers = asked.header(headers::METHOD) == request.method()
            && asked.header(headers::PROTOCOL_VERSION) == stated.and_then(Value::as_str);
        if stated.is_some() && self.revision.is_some() && !is_modern_only {
            Some(method_not_found())
        } else if (stated.is_some() || is_modern_only) && request.stated_revision() != Some(Revision::MODERN)
        {
            Some(unsupported_version(request))
        } else if stated.is_some() && asked.head.is_some() && !has_headers {
            Some(json!({ "code": code::HEADER_MISMATCH, "message": "The headers do not match the body" }))
        } else {
            None
        }
    }

    fn serve(&self, state: &mut BackendState, open: OpenRequest) {
        let params = open.request.params();
        let is_modern = open.revision.is_modern();
        let reply_cacheable = |result| open.reply(completed(result, open.revision, true));
        match open.request.method().unwrap_or_default() {
            "initialize" if !is_modern => {
                let offered = Revision::of(&params["protocolVersion"]).filter(|offered| !offered.is_modern());
                let revision = self.revision.or(offered).unwrap_or(Revision::NEWEST_LEGACY);
                state.sessions.insert(open.link, BackendSession { revision, capabilities: params["capabilities"].clone() });
                open.reply(initialize_result(revision, &offer::capabilities()));
            }
            "server/discover" if is_modern => {
                reply_cacheable(discover_result(&offer::capabilities()));
            }
            "ping" if !is_modern => open.reply(json!({})),
            "subscriptions/listen" if is_modern && state.subscriptions.len() < MAX_KEPT => {
                let is_wanted = params["notifications"]["toolsListChanged"] == true;
                let granted = if is_wanted { json!({ "toolsListChanged": true }) } else { json!({}) };
                let granted = json!({ "notifications": granted, "_meta": { keys::SUBSCRIPTION_ID: open.id() } });
                open.send(message::notification("notifications/subscriptions/acknowledged", granted));
                state.subscriptions.push(open);
            }
            "tools/call" if params["name"] == offer::TOOL && !params["arguments"]["key"].is_string() => {
                open.refuse(&json!({ "code": code::INVALID_PARAMS, "message": "The call has lost its argument `key`" }));
            }
            "tools/call" if params["name"] == offer::TOOL && state.calls.len() < MAX_KEPT => state.calls.push(open),
            method => match offer::result_for(&open.request, open.revision) {
                Some(result) if method == "prompts/get" => open.reply(result),
                Some(result) => {
                    if method == "tools/list" {
                        state.listed_in = Some(open.revision);
                    }
                    reply_cacheable(result);
                }
                None => open.refuse(&match open.request.subject() {
                    Some(subject) => json!({ "code": code::INVALID_PARAMS, "message": format!("The server has no `{subject}`") }),
                    None => method_not_found(),
                }),
            },
        }
    }

    async fn answer(self: Arc<Self>, asked: ClientRequest) -> Result<ServerResponse, Cut> {
        let (output, mut outputs) = mpsc::unbounded_channel();
        if asked.head.is_none() {
            let unprompted = self.state.locked().connect(asked.link);
            self.take(&asked, output);
            let streams =
                [outputs].into_iter().chain(unprompted).map(|outputs| encoded(None, outputs, "", "\n"));
            return Ok(ServerResponse {
                body: stream::select_all(streams).boxed(),
                ..ServerResponse::empty(StatusCode::OK)
            });
        }
        self.take(&asked, output);
        let first = outputs.recv().await.ok_or(Cut)?;
        let status = match &first {
            Output::Cut => return Err(Cut),
            Output::Status(status) => return Ok(ServerResponse::empty(*status)),
            Output::Message(whole) | Output::SplitMessage(whole) if whole.get("method").is_none() => {
                status_of(whole, &asked)
            }
            _ => {
                return Ok(ServerResponse::event_stream(encoded(
                    Some(first),
                    outputs,
                    "event: message\ndata: ",
                    "\n\n",
                )));
            }
        };
        let mut response = ServerResponse {
            status,
            headers: Default::default(),
            body: encoded(Some(first), outputs, "", ""),
        }
        .with_header(http::header::CONTENT_TYPE, headers::JSON);
        if asked.method() == "initialize" && self.state.locked().sessions.contains_key(&asked.link) {
            response = response
                .with_header(HeaderName::from_static(headers::SESSION_ID), &session_id_of(asked.link));
        }
        Ok(response)
    }
}

impl BackendState {
    fn is_connected(&self, link: LinkId) -> bool {
        self.streams.iter().any(|(own, stream)| *own == link && !stream.is_closed())
    }

    /// The unprompted messages for a connection on stdio or HTTP+SSE, if it is new.
    fn connect(&mut self, link: LinkId) -> Option<mpsc::UnboundedReceiver<Output>> {
        if self.streams.iter().any(|(own, _)| *own == link) {
            return None;
        }
        let (stream, outputs) = mpsc::unbounded_channel();
        self.streams.push((link, stream));
        Some(outputs)
    }

    fn end(&mut self, link: LinkId) {
        self.sessions.remove(&link);
        for (_, stream) in self.streams.iter().filter(|(own, _)| *own == link) {
            stream.send(Output::End).ok();
        }
    }

    /// The status for a request on Streamable HTTP that has the wrong path or no live session.
    fn http_refusal(&mut self, asked: &ClientRequest) -> Option<StatusCode> {
        asked.head.as_ref()?;
        let message = asked.message();
        if asked.path().trim_end_matches('/') != "/mcp" {
            return Some(StatusCode::NOT_FOUND);
        } else if message
            .is_some_and(|sent| sent.is("initialize") || sent.meta().get(keys::PROTOCOL_VERSION).is_some())
        {
            return None;
        }
        let Some(id) = asked.header(headers::SESSION_ID) else {
            return Some(if message.is_some() {
                StatusCode::BAD_REQUEST
            } else {
                StatusCode::METHOD_NOT_ALLOWED
            });
        };
        if self.ends_session_at.take_if(|key| message.is_some_and(|sent| has_key(sent, key))).is_some() {
            self.has_ended_session = true;
            self.sessions.clear();
        }
        let is_live = self.sessions.contains_key(&asked.link) && id == session_id_of(asked.link);
        (!is_live).then_some(StatusCode::NOT_FOUND)
    }
}

fn has_key(call: &Message, key: &str) -> bool {
    call.params()["arguments"]["key"] == key
}

/// The HTTP status of a response.
fn status_of(response: &Value, asked: &ClientRequest) -> StatusCode {
    let is_modern = asked.message().is_some_and(|request| request.stated_revision().is_some());
    match response["error"]["code"].as_i64() {
        Some(code::UNSUPPORTED_VERSION | code::HEADER_MISMATCH) => StatusCode::BAD_REQUEST,
        Some(code::METHOD_NOT_FOUND) if is_modern => StatusCode::NOT_FOUND,
        _ => StatusCode::OK,
    }
}

impl Responder for Backend {
    fn respond(self: Arc<Self>, asked: ClientRequest) -> BoxFuture<'static, Result<ServerResponse, Cut>> {
        self.answer(asked).boxed()
    }

    fn is_down(&self) -> bool {
        self.state.locked().is_dead
    }

    fn link_ended(&self, link: LinkId) {
        self.state.locked().end(link);
    }
}
