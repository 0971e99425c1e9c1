//! A gateway between two ends of legacy Streamable HTTP. It renames tools, and is correct but for one quirk.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use http::{HeaderName, Method, StatusCode};
use mcprove_core::sync::unique_number;
use mcprove_core::wire::{Kind, Revision, Transport, headers, message};
use mcprove_net::actor::Actor;
use mcprove_net::recorder::Recorder;
use mcprove_net::serving::{ClientRequest, Cut, Host, Responder, ServerResponse};
use mcprove_net::session::Session;
use mcprove_net::settings::Settings;
use mcprove_net::supervisor::Supervisor;
use mcprove_net::target::Target;
use mcprove_net::transport::Outgoing;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::broadcast;

use crate::common::MCPROVE;
use crate::support::words;

const PREFIX: &str = "toy_";
const LONG: Duration = Duration::from_secs(600);

struct ToyGateway {
    quirk: &'static str,
    server: Arc<Supervisor>,
    sessions: Mutex<HashMap<String, Session>>,
    /// What the server sends unprompted, with the session that it is for.
    unprompted: broadcast::Sender<(String, Value)>,
    turn: tokio::sync::Mutex<()>,
}

/// The target's words. Each process of the command tells this one where to listen, and the gateway lives as long as it.
pub async fn start(quirk: &'static str) -> Vec<String> {
    let control = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = control.local_addr().unwrap().port();
    tokio::spawn(async move {
        loop {
            let mut lines = BufReader::new(control.accept().await.unwrap().0).lines();
            tokio::spawn(async move {
                let line = lines.next_line().await.unwrap().unwrap();
                let (port, url) = line.split_once(' ').unwrap();
                let gateway = ToyGateway {
                    quirk,
                    server: Supervisor::start(&Target::url(url), &Settings::default()).await.unwrap(),
                    sessions: Mutex::default(),
                    unprompted: broadcast::channel(64).0,
                    turn: Default::default(),
                };
                let host = Host::new(Arc::new(gateway), Recorder::unjudged());
                let _listening = host.listen(port.parse().unwrap(), Transport::Http).await.unwrap();
                lines.next_line().await.ok();
            });
        }
    });
    words(["--", "sh", "-c", &format!("(echo {{port}} {{url}}; cat) | {MCPROVE} relay {port}")])
}

fn remove(value: &mut Value, pointer: &str) {
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    if let Some(object) = value.pointer_mut(parent).and_then(Value::as_object_mut) {
        object.remove(key);
    }
}

impl ToyGateway {
    /// A quirk is to drop a member, to swallow a method, or one of those that are named below.
    fn spoil(&self, mut message: Value) -> Option<Value> {
        if let Some(pointer) = self.quirk.strip_prefix("drops ") {
            remove(&mut message, pointer);
        }
        match self.quirk {
            "rounds" => serde_json::from_str(&message.to_string().replace("740993", "740992")).ok(),
            "damages" => serde_json::from_str(&message.to_string().replace('語', "\u{fffd}")).ok(),
            "clips" => serde_json::from_str(&message.to_string().replace("0131071 ", "")).ok(),
            "hides errors" if message.get("error").is_some() => {
                Some(message::success(&message["id"], json!({ "content": [] })))
            }
            "tests the truth of ids" if message["id"] == 0 => None,
            _ if message["method"]
                .as_str()
                .is_some_and(|method| self.quirk == format!("swallows {method}")) =>
            {
                None
            }
            _ => Some(message),
        }
    }

    async fn open(self: &Arc<Self>) -> String {
        // A link of the modern revision leaves the server's requests to us.
        let session =
            Session::connect(&self.server, &Recorder::unjudged(), Revision::MODERN, Actor::default())
                .await
                .unwrap();
        let id = format!("toy-{}-{:x}", unique_number(), mcprove_core::shard::new_seed());
        self.sessions.lock().unwrap().insert(id.clone(), session.clone());
        let gateway = self.clone();
        let own = id.clone();
        tokio::spawn(async move {
            let mut after = 0;
            while let Some(entry) = session.link().inbox.wait_for(after, LONG, |_| true).await {
                after = entry.sequence;
                for message in
                    entry.frame().unwrap().messages.iter().filter_map(|sent| gateway.spoil(sent.json.clone()))
                {
                    gateway.unprompted.send((own.clone(), message)).ok();
                }
            }
        });
        id
    }

    fn stream_for(&self, id: String) -> ServerResponse {
        let broadcasts = self.quirk == "broadcasts";
        let all =
            stream::unfold(self.unprompted.subscribe(), async |mut all| Some((all.recv().await.ok()?, all)));
        let own = all.filter(move |(session, _)| std::future::ready(broadcasts || *session == id));
        ServerResponse::event_stream(
            own.map(|(_, message)| Ok(format!("data: {message}\n\n").into())).boxed(),
        )
    }

    async fn end(&self, id: &str) {
        let is_ended =
            |own: &String| self.quirk != "never lets go" && (own == id || self.quirk == "ends all sessions");
        let ended: Vec<_> = self.sessions.lock().unwrap().extract_if(|own, _| is_ended(own)).collect();
        for (_, session) in ended {
            session.link().send(Outgoing::bodiless(Method::DELETE)).within(LONG).await.ok();
            session.link().sever();
        }
    }

    async fn call(&self, session: &Session, request: &Value) -> ServerResponse {
        let _turn = if self.quirk == "queues" { Some(self.turn.lock().await) } else { None };
        let send = async || session.link().send(Outgoing::json(request.clone())).within(LONG).await;
        let mut reply = send().await;
        if self.quirk == "retries" && !reply.as_ref().is_ok_and(|reply| reply.response().is_some()) {
            reply = send().await;
        }
        let mut response = match reply {
            Ok(reply) if reply.has_status(404) && self.quirk != "keeps a dead session" => {
                return ServerResponse::empty(StatusCode::NOT_FOUND);
            }
            Ok(reply) if reply.response().is_some() => {
                if let Some(id) = reply.header(headers::SESSION_ID) {
                    session.link().set_header(headers::SESSION_ID, id.as_bytes());
                    session.link().set_header(
                        headers::PROTOCOL_VERSION,
                        request["params"]["protocolVersion"].as_str().unwrap().as_bytes(),
                    );
                }
                reply.json().clone()
            }
            _ if self.quirk == "waits for ever" => std::future::pending().await,
            _ => message::failure(&request["id"], -32603, "The server has failed"),
        };
        for tool in response.pointer_mut("/result/tools").and_then(Value::as_array_mut).into_iter().flatten()
        {
            tool["name"] = format!("{PREFIX}{}", tool["name"].as_str().unwrap()).into();
        }
        ServerResponse::json(StatusCode::OK, &self.spoil(response).unwrap())
    }

    async fn answer(self: Arc<Self>, asked: ClientRequest) -> ServerResponse {
        let id = match asked.header(headers::SESSION_ID) {
            _ if asked.method() == "initialize" => self.open().await,
            Some(id) => id.to_owned(),
            None => return ServerResponse::empty(StatusCode::BAD_REQUEST),
        };
        let Some(session) = self.sessions.lock().unwrap().get(&id).cloned() else {
            return ServerResponse::empty(StatusCode::NOT_FOUND);
        };
        if asked.method() == "GET" {
            session
                .link()
                .send(Outgoing::bodiless(Method::GET))
                .until(LONG, |reply| reply.head.is_some())
                .await
                .ok();
            return self.stream_for(id);
        } else if asked.method() == "DELETE" {
            self.end(&id).await;
            return ServerResponse::empty(StatusCode::OK);
        }
        let posted = asked.message().unwrap();
        let Some(mut sent) = self.spoil(posted.json.clone()) else {
            return ServerResponse::empty(StatusCode::ACCEPTED);
        };
        if posted.kind != Kind::Request {
            session.link().send(Outgoing::json(sent)).within(LONG).await.ok();
            return ServerResponse::empty(StatusCode::ACCEPTED);
        } else if posted.is("tools/call") && self.quirk != "keeps its prefix" {
            sent["params"]["name"] = posted.subject().unwrap().strip_prefix(PREFIX).into();
        }
        self.call(&session, &sent).await.with_header(HeaderName::from_static(headers::SESSION_ID), &id)
    }
}

impl Responder for ToyGateway {
    fn respond(self: Arc<Self>, asked: ClientRequest) -> BoxFuture<'static, Result<ServerResponse, Cut>> {
        self.answer(asked).map(Ok).boxed()
    }
}
