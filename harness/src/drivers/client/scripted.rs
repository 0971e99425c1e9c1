//! The scripted server: a plain one with one tool, and a script's departures from it.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use http::{HeaderMap, StatusCode};
use mcprove_core::script::{Serve, ServerScript, Then, expect};
use mcprove_core::sync::Locked;
use mcprove_core::template;
use mcprove_core::wire::headers::header_values;
use mcprove_core::wire::{Kind, Revision, headers, keys, message};
use mcprove_net::serving::{ClientRequest, Cut, Pieces, Responder, ServerResponse, cut, wait_for};
use mcprove_net::transport::Chunking;
use mcprove_net::variables::insert_header;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::Instant;

use super::browser;
use super::guard::{Destination, OAuthGuard};
use crate::drivers::plain_replies::{
    completed, discover_result, error_response, initialize_result, method_not_found, text_result,
    unsupported_version,
};

const PLAIN_EVENT: &str = "event: message\ndata: ${message}\n\n";
/// How long the server waits for the answer to a request of its own.
const ANSWER_PATIENCE: Duration = Duration::from_secs(3);
const MAX_LOGGED: usize = 1_000;

pub struct ScriptedServer {
    script: ServerScript,
    /// `None` for whichever revision the client asks for.
    revision: Option<Revision>,
    pub marker: String,
    /// For a script with an `oauth` step, once the ports are known.
    pub guard: OnceLock<OAuthGuard>,
    state: Mutex<ScriptState>,
    /// How many responses the client has sent.
    responses: watch::Sender<usize>,
}

#[derive(Default)]
struct ScriptState {
    uses: Vec<u32>,
    requests: Vec<Value>,
    sessions: u32,
    expired: HashSet<String>,
    /// The latest response, for a stream that is resumed.
    resumable: Option<Value>,
    last_call: Option<Instant>,
    input_closed: bool,
    is_down: bool,
    /// How many tool calls have been answered with a result.
    served: u32,
    /// The URLs that the client has given its browser.
    opened: Vec<String>,
}

fn tool() -> Value {
    json!({ "name": "first_tool", "description": "Returns a marker.", "inputSchema": { "type": "object", "properties": {} } })
}

impl ScriptedServer {
    pub fn new(script: &ServerScript, revision: Option<Revision>) -> Arc<Self> {
        let state = ScriptState { uses: vec![0; script.serves().count()], ..ScriptState::default() }.into();
        let marker = format!("mcprove{:08x}", fastrand::u32(..));
        Arc::new(Self {
            script: script.clone(),
            revision,
            marker,
            guard: OnceLock::new(),
            state,
            responses: watch::Sender::new(0),
        })
    }

    /// What the client has sent, for a script's assertions.
    pub fn log(&self) -> Value {
        let state = self.state.locked();
        let calls = state.requests.iter().filter(|request| request["method"] == "tools/call").count();
        json!({
            "calls": calls,
            "served": state.served,
            "requests": state.requests,
            "input_closed": state.input_closed,
            "opened": state.opened,
            "oauth": self.guard.get().map(OAuthGuard::counts),
        })
    }

    /// What a stdio server is to print when it starts.
    pub fn stderr(&self) -> Option<String> {
        let text = self.script.serves().find_map(|serve| serve.stderr.as_deref())?;
        Some(template::plain(&self.expand(&ClientRequest::default(), &text.into(), &Value::Null)))
    }

    /// Logs the request, and finds the step that answers it, if there is one.
    fn step_for(&self, asked: &ClientRequest) -> Option<Serve> {
        let state = &mut *self.state.locked();
        let method = asked.method();
        let json = asked.message().map_or(&Value::Null, |message| &message.json);
        let nth = state.requests.iter().filter(|earlier| earlier["method"] == method).count() + 1;
        let since_call = state.last_call.map(|call| call.elapsed().as_millis() as u64);
        let sent = asked.head.as_ref().map(|head| header_values(&head.headers));
        let guard = self.guard.get();
        let endpoint = json!(guard.map(|guard| guard.destination_of(asked)));
        let logged = json!({
            "method": method,
            "nth": nth,
            "message": json,
            "headers": sent,
            "ms_since_call": since_call,
            "path": asked.path(),
            "form": asked.parameters(),
            "endpoint": endpoint,
            "origin": guard.map(|guard| guard.origin_of(asked)),
            "tokens_issued": guard.map(OAuthGuard::tokens_issued),
        });
        if state.requests.len() < MAX_LOGGED {
            state.requests.push(logged);
        }
        if method == "tools/call" {
            state.last_call = Some(Instant::now());
        }

        let is_request = asked.message().is_some_and(|message| message.kind == Kind::Request);
        let mut subject = if json.is_object() { json.clone() } else { json!({}) };
        subject["text"] = json!(asked.frame.as_ref().map(|frame| frame.text()));
        subject["path"] = json!(asked.head.as_ref().map(|head| head.uri.path()));
        subject["headers"] = json!(sent);
        subject["form"] = json!(asked.parameters());
        subject["endpoint"] = endpoint;
        subject["origin"] = json!(guard.map(|guard| guard.origin_of(asked)));
        let fits = |(serve, uses): &(&Serve, &mut u32)| {
            serve.on.as_ref().map_or(is_request, |on| on == method || on == "*")
                && serve.times.is_none_or(|times| **uses < times)
                && expect::all_hold(&serve.filter.clone().into(), &subject)
        };
        let mut serve = Serve::default();
        let mut is_scripted = false;
        if let Some((step, uses)) = self.script.serves().zip(&mut state.uses).find(fits) {
            *uses += 1;
            serve = step.clone();
            is_scripted = true;
        }
        let session = asked.header(headers::SESSION_ID);
        state.is_down |= serve.down;
        if state.is_down {
            return Some(Serve { mute: true, ..Serve::default() });
        }
        let was_expired = session.is_some_and(|session| state.expired.contains(session));
        if serve.expire
            && let Some(session) = session
        {
            state.expired.insert(session.to_owned());
        }
        if was_expired || serve.expire && is_request {
            let error = json!({ "code": -32001, "message": "Session not found" });
            return Some(Serve { status: Some(404), error: Some(error), ..Serve::default() });
        }
        is_scripted.then_some(serve)
    }

    fn revision_for(&self, request: &message::Message) -> Revision {
        let asked = request.stated_revision().or(Revision::of(&request.params()["protocolVersion"]));
        self.revision.or(asked).unwrap_or(Revision::NEWEST_LEGACY)
    }

    /// The plain server's result, or its error with the status for it.
    fn plain(&self, request: &message::Message, serve: &Serve) -> Result<Value, (u16, Value)> {
        let revision = self.revision_for(request);
        let is_modern = revision.is_modern();
        if is_modern && serve.result.is_empty() && request.stated_revision() != Some(revision) {
            return Err((400, unsupported_version(request)));
        } else if !is_modern && request.meta().get(keys::PROTOCOL_VERSION).is_some() {
            return Err((400, method_not_found()));
        }
        let capabilities = json!({ "tools": {} });
        let result = match request.method().unwrap_or_default() {
            "initialize" => initialize_result(revision, &capabilities),
            "server/discover" if is_modern => discover_result(&capabilities),
            "tools/list" => json!({ "tools": [tool()] }),
            "tools/call" => text_result(&self.marker),
            "ping" if !is_modern => json!({}),
            _ if !serve.result.is_empty() => json!({}),
            _ => return Err((if is_modern { 404 } else { 200 }, method_not_found())),
        };
        Ok(completed(result, revision, !request.is("tools/call")))
    }

    fn expand(&self, asked: &ClientRequest, value: &Value, message: &Value) -> Value {
        let request = asked.message().map_or(&Value::Null, |request| &request.json);
        let lookup = |name: &str| {
            Ok(match name {
                "marker" => self.marker.as_str().into(),
                "id" => request["id"].clone(),
                "arguments" => request["params"]["arguments"].to_string().into(),
                "token" => request["params"]["_meta"]["progressToken"].clone(),
                "revision" => json!(asked.message().map(|request| self.revision_for(request))),
                "message" => message.to_string().into(),
                "pretty" => format!("{message:#}").replace('\n', "\ndata: ").into(),
                "long" => "x".repeat(1 << 20).into(),
                "longish" => "x".repeat(256 << 10).into(),
                _ => tool(),
            })
        };
        template::expand(value, &lookup).unwrap_or_default()
    }

    /// The plain response as the step changes it, with its status.
    fn response_to(&self, asked: &ClientRequest, request: &message::Message, serve: &Serve) -> (u16, Value) {
        let id = &request.json["id"];
        let expand = |value: &Value| self.expand(asked, value, &Value::Null);
        if let Some(error) = &serve.error {
            return (200, error_response(id, &expand(error)));
        }
        let mut result = match self.plain(request, serve) {
            Ok(result) => result,
            Err((status, error)) => return (status, error_response(id, &error)),
        };
        for (key, value) in &serve.result {
            result[key] = expand(value);
        }
        if let Some(all) = result.as_object_mut() {
            all.retain(|_, value| !value.is_null());
        }
        if request.is("tools/call") && serve.status.is_none() {
            self.state.locked().served += 1;
        }
        (200, message::success(id, result))
    }

    /// The status, and the messages that make the body.
    fn messages(&self, asked: &ClientRequest, serve: &mut Serve) -> (u16, Vec<Value>) {
        let expand = |value: &Value| self.expand(asked, value, &Value::Null);
        let mut messages: Vec<Value> = serve.before.iter().map(expand).collect();
        let resumed = asked.header(headers::LAST_EVENT_ID).and(self.state.locked().resumable.clone());
        let status = match (asked.message().filter(|message| message.kind == Kind::Request), asked.method()) {
            (Some(request), _) => {
                let (status, response) = self.response_to(asked, request, serve);
                self.state.locked().resumable = Some(response.clone());
                messages.push(response);
                status
            }
            (_, "GET") if resumed.is_some() || serve.sse.is_some() => {
                serve.sse.get_or_insert_with(|| format!("id: resumed\n{PLAIN_EVENT}"));
                messages.extend(resumed);
                200
            }
            (_, "GET") => 405,
            (_, "DELETE") => 200,
            (_, "POST") if asked.path() != "/mcp" => {
                if serve.text.is_some() {
                    200
                } else {
                    404
                }
            }
            _ => 202,
        };
        if messages.is_empty() && serve.text.is_some() {
            messages.push(Value::Null);
        }
        (serve.status.unwrap_or(status), messages)
    }

    fn head(&self, asked: &ClientRequest, serve: &Serve, length: Option<usize>) -> HeaderMap {
        let kind = if serve.sse.is_some() { headers::EVENT_STREAM } else { headers::JSON };
        let mut all = vec![("content-type", (length != Some(0)).then(|| kind.to_owned()))];
        all.push(("content-length", length.map(|length| length.to_string())));
        if asked
            .message()
            .is_some_and(|request| request.is("initialize") && self.plain(request, serve).is_ok())
        {
            let sessions = &mut self.state.locked().sessions;
            *sessions += 1;
            all.push((headers::SESSION_ID, Some(format!("session-{sessions}-{:016x}", fastrand::u64(..)))));
        }
        let mut head = HeaderMap::new();
        for (name, value) in
            all.into_iter().chain(serve.headers.iter().map(|(name, value)| (name.as_str(), value.clone())))
        {
            head.remove(name);
            if let Some(value) = value {
                let value = self.guard.get().map_or_else(|| value.clone(), |guard| guard.expand(&value));
                insert_header(&mut head, name, &value).ok();
            }
        }
        head
    }

    async fn answer(self: Arc<Self>, asked: ClientRequest) -> Result<ServerResponse, Cut> {
        if asked.path() == browser::OPENED
            && let Some(opened) = asked.parameters().remove("url")
        {
            if let Ok(url) = opened.parse() {
                tokio::spawn(browser::visit(url));
            }
            self.state.locked().opened.push(opened);
            return Ok(ServerResponse::empty(StatusCode::OK));
        }
        let serve = self.step_for(&asked);
        // A step comes before the issuer's own answer, and after the check of the token.
        if let Some(guard) = self.guard.get()
            && (serve.is_none() || guard.destination_of(&asked) == Destination::Mcp)
            && let Some(answer) = guard.answer(&asked).await
        {
            return Ok(answer);
        }
        let mut serve = serve.unwrap_or_default();
        if asked.message().is_some_and(|message| message.kind == Kind::Response) {
            self.responses.send_modify(|count| *count += 1);
        }
        tokio::time::sleep(Duration::from_secs_f64(serve.delay.unwrap_or(0.0))).await;
        match serve.then {
            Then::Hang if serve.mute => std::future::pending().await,
            _ if serve.mute => return Err(Cut),
            _ => {}
        }
        let (status, messages) = self.messages(&asked, &mut serve);
        let is_http = asked.head.is_some();
        if is_http && !serve.before.is_empty() {
            serve.sse.get_or_insert_with(|| PLAIN_EVENT.into());
        }
        let framing = Value::from(match (serve.sse.as_deref(), serve.text.as_deref()) {
            (Some(event), _) if is_http => event,
            (_, Some(text)) => text,
            _ if is_http => "${message}",
            _ => "${message}\n",
        });
        let mut body = Vec::<Pieces>::new();
        let mut length = 0;
        let responses = *self.responses.borrow();
        for message in &messages {
            let bytes = Bytes::from(template::plain(&self.expand(&asked, &framing, message)));
            length += bytes.len();
            body.push(chunking(&serve, &bytes).paced(bytes).map(Ok).boxed());
            if message.get("method").and(message.get("id")).is_some() {
                let mut count = self.responses.subscribe();
                let answered = async move {
                    drop(tokio::time::timeout(ANSWER_PATIENCE, count.wait_for(|now| *now > responses)).await)
                };
                body.push(wait_for(answered));
            }
        }
        match serve.then {
            Then::End => {}
            Then::Cut => body.push(cut()),
            Then::Hang => body.push(stream::pending().boxed()),
        }
        let headers =
            self.head(&asked, &serve, (serve.sse.is_none() && serve.then == Then::End).then_some(length));
        let status = StatusCode::from_u16(status).unwrap_or_default();
        Ok(ServerResponse { status, headers, body: stream::iter(body).flatten().boxed() })
    }
}

fn chunking(serve: &Serve, bytes: &[u8]) -> Chunking {
    let after = |part: &String| {
        let step = if part.chars().count() == 1 { 1 } else { part.len() };
        memchr::memmem::find_iter(bytes, part.as_bytes()).map(|at| at + step).collect::<Vec<_>>()
    };
    let regular = serve.chunk.into_iter().flat_map(|size| (0..bytes.len()).step_by(size.get()));
    let offsets: std::collections::BTreeSet<usize> =
        serve.cut_at.iter().flat_map(after).chain(regular).collect();
    let pause = if serve.chunk.is_some() { Duration::from_millis(1) } else { Chunking::PAUSE * 6 };
    Chunking { cuts: offsets.into_iter().map(|offset| (offset, pause)).collect() }
}

impl Responder for ScriptedServer {
    fn respond(self: Arc<Self>, asked: ClientRequest) -> BoxFuture<'static, Result<ServerResponse, Cut>> {
        self.answer(asked).boxed()
    }

    fn input_closed(&self) {
        self.state.locked().input_closed = true;
    }
}
