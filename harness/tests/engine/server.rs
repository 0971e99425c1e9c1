//! A 2025-11-25 server in memory, whose tools are named after what they do to it.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::{HeaderName, StatusCode, header};
use mcprove_core::wire::{Kind, Revision, Transport, headers, message};
use mcprove_harness::Target;
use mcprove_net::memory::MemoryConnector;
use mcprove_net::serving::{ClientRequest, Cut, Responder, ServerResponse};
use mcprove_net::settings::Settings;
use serde_json::{Value, json};
use tokio::time::Instant;

#[derive(Clone, Copy, Default, PartialEq)]
enum Health {
    #[default]
    Well,
    Frozen,
    /// It refuses every connection.
    Dead,
    /// A gateway answers in its place.
    DeadBehindGateway,
}

#[derive(Default)]
struct State {
    health: Health,
    session: u32,
    limited_until: Option<Instant>,
    token: Option<&'static str>,
}

struct Server {
    tools: &'static [&'static str],
    state: Mutex<State>,
    counts: Arc<Counts>,
}

#[derive(Default)]
pub struct Counts {
    pub starts: AtomicU32,
    /// The calls that a tool acted on.
    pub calls: AtomicU32,
}

pub fn settings() -> Settings {
    Settings { revisions: vec![Revision::NEWEST_LEGACY], ..Settings::default() }
}

pub fn target(transport: Transport, tools: &'static [&'static str]) -> (Target, Arc<Counts>) {
    let counts = Arc::<Counts>::default();
    let shared = counts.clone();
    let mut target = match transport {
        Transport::Stdio => Target::stdio(["server"]),
        _ => Target::url("http://127.0.0.1:1/mcp").started_by(["server"]),
    };
    target.connector = Some(MemoryConnector::new(move |_| {
        shared.starts.fetch_add(1, Ordering::Relaxed);
        Arc::new(Server { tools, state: Mutex::default(), counts: shared.clone() })
    }));
    (target, counts)
}

impl Server {
    /// What stands between a request and the server.
    fn obstacle(&self, asked: &ClientRequest) -> Option<ServerResponse> {
        let state = self.state.lock().unwrap();
        let is_stale = asked.header(headers::SESSION_ID).is_some_and(|id| id != state.session.to_string());
        if state.health == Health::DeadBehindGateway {
            Some(ServerResponse::empty(StatusCode::BAD_GATEWAY))
        } else if let Some(end) = state.limited_until.filter(|end| *end > Instant::now()) {
            let seconds = (end - Instant::now()).as_secs() + 1;
            let limited = ServerResponse::empty(StatusCode::TOO_MANY_REQUESTS);
            Some(limited.with_header(header::RETRY_AFTER, &seconds.to_string()))
        } else if state.token.is_some() && asked.header("authorization") != state.token {
            Some(ServerResponse::empty(StatusCode::UNAUTHORIZED))
        } else if is_stale {
            Some(ServerResponse::empty(StatusCode::NOT_FOUND))
        } else {
            None
        }
    }

    /// Returns how long the reply takes.
    fn call(&self, tool: &str) -> Result<Duration, Cut> {
        self.counts.calls.fetch_add(1, Ordering::Relaxed);
        let mut state = self.state.lock().unwrap();
        let limit = |seconds| Some(Instant::now() + Duration::from_secs(seconds));
        match tool {
            "slow" => return Ok(Duration::from_secs(3_600)),
            "lose_reply" => return Err(Cut),
            "freeze" => state.health = Health::Frozen,
            "crash" => state.health = Health::Dead,
            "crash_behind_gateway" => state.health = Health::DeadBehindGateway,
            "limit_briefly" => state.limited_until = limit(30),
            "limit_for_a_day" => state.limited_until = limit(86_400),
            "end_session" => state.session += 1,
            "rotate_token" => state.token = Some("Bearer second"),
            _ => {}
        }
        Ok(Duration::ZERO)
    }

    async fn answer(self: Arc<Self>, asked: ClientRequest) -> Result<ServerResponse, Cut> {
        if let Some(refusal) = self.obstacle(&asked) {
            return Ok(refusal);
        }
        let Some(request) = asked.message().filter(|sent| sent.kind == Kind::Request) else {
            return Ok(ServerResponse::empty(if asked.frame.is_some() {
                StatusCode::ACCEPTED
            } else {
                StatusCode::METHOD_NOT_ALLOWED
            }));
        };
        let tool = |name: &&str| {
            let input = json!({ "type": "object", "properties": { "text": { "type": "string" } }, "required": ["text"] });
            json!({ "name": name, "inputSchema": input, "annotations": { "readOnlyHint": true, "openWorldHint": false } })
        };
        let id = &request.json["id"];
        let info = json!({ "name": "memory", "version": "1" });
        let response = match request.method().unwrap_or_default() {
            "initialize" => message::success(
                id,
                json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} }, "serverInfo": info }),
            ),
            "ping" => message::success(id, json!({})),
            "tools/list" => {
                message::success(id, json!({ "tools": self.tools.iter().map(tool).collect::<Value>() }))
            }
            "tools/call" if request.params()["arguments"]["text"].is_string() => {
                tokio::time::sleep(self.call(request.subject().unwrap_or_default())?).await;
                message::success(id, json!({ "content": [] }))
            }
            "tools/call" => message::failure(id, -32602, "Invalid params"),
            _ => message::failure(id, -32601, "Method not found"),
        };
        let health = self.state.lock().unwrap().health;
        match health {
            Health::Frozen => std::future::pending().await,
            Health::Dead => Err(Cut),
            Health::DeadBehindGateway => Ok(ServerResponse::empty(StatusCode::BAD_GATEWAY)),
            Health::Well => {
                let session = self.state.lock().unwrap().session.to_string();
                let name = HeaderName::from_static(headers::SESSION_ID);
                Ok(ServerResponse::json(StatusCode::OK, &response).with_header(name, &session))
            }
        }
    }
}

impl Responder for Server {
    fn respond(self: Arc<Self>, asked: ClientRequest) -> BoxFuture<'static, Result<ServerResponse, Cut>> {
        self.answer(asked).boxed()
    }
}
