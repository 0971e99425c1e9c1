//! A small, correct 2025-11-25 server whose tools a test supplies. It runs in the test, behind `mcprove relay`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use http::StatusCode;
use mcprove_core::schema::Validator;
use mcprove_core::wire::{Form, Kind, Transport, message};
use mcprove_net::recorder::Recorder;
use mcprove_net::serving::{ClientRequest, Cut, Host, Listening, Responder, ServerResponse};
use serde_json::{Value, json};

use crate::common::{LEGACY, MCPROVE};
use crate::support::words;

pub enum Act {
    Text(String),
    Result(Value),
    Error(i64),
    Slowly(Duration),
    /// Prints a line that is no message, then answers.
    Noise,
    Crash,
    /// Answers nothing more.
    Freeze,
}

pub fn fine() -> Act {
    Act::Text("ok".into())
}

/// Gets the tool's name, its arguments, and a state that lasts as long as the process.
type Behaviour = Box<dyn Fn(&str, &Value, &mut Value) -> Act + Send + Sync>;

struct Server {
    tools: Mutex<Vec<Value>>,
    behaviour: Behaviour,
    state: Mutex<Value>,
    calls: Mutex<Vec<Value>>,
    validators: Mutex<HashMap<String, Validator>>,
}

pub struct Toy {
    server: Arc<Server>,
    listening: Listening,
}

/// A closed-world read whose properties are all required.
pub fn tool(name: &str, properties: Value) -> Value {
    let required: Vec<_> = message::members(&properties).map(|(name, _)| name).collect();
    let hints = json!({ "readOnlyHint": true, "openWorldHint": false });
    json!({ "name": name, "annotations": hints, "inputSchema": { "type": "object", "properties": properties, "required": required } })
}

impl Toy {
    pub async fn start(
        transport: Transport,
        tools: Vec<Value>,
        behaviour: impl Fn(&str, &Value, &mut Value) -> Act + Send + Sync + 'static,
    ) -> Self {
        let server = Arc::new(Server {
            tools: tools.into(),
            behaviour: Box::new(behaviour),
            state: Mutex::default(),
            calls: Mutex::default(),
            validators: Mutex::default(),
        });
        let listening = Host::new(server.clone(), Recorder::unjudged()).listen(0, transport).await.unwrap();
        Self { server, listening }
    }

    pub fn command_line(&self) -> String {
        format!("{MCPROVE} relay {}", self.listening.port)
    }

    /// As a TARGET on stdio.
    pub fn target(&self) -> Vec<String> {
        words(["--", MCPROVE, "relay", &self.listening.port.to_string()])
    }

    pub fn url(&self) -> String {
        self.listening.url()
    }

    pub fn change_tools(&self, change: impl FnOnce(&mut Vec<Value>)) {
        change(&mut self.server.tools.lock().unwrap());
    }

    /// The params of the calls since the last time.
    pub fn take_calls(&self) -> Vec<Value> {
        std::mem::take(&mut self.server.calls.lock().unwrap())
    }
}

impl Server {
    fn act(&self, request: &message::Message) -> Act {
        let params = request.params();
        let tools = self.tools.lock().unwrap();
        let state = &mut *self.state.lock().unwrap();
        match request.method().unwrap_or_default() {
            "initialize" => {
                *state = json!({});
                Act::Result(
                    json!({ "protocolVersion": LEGACY, "capabilities": { "tools": {} }, "serverInfo": { "name": "toy", "version": "1" } }),
                )
            }
            _ if state["frozen"] == true => Act::Freeze,
            "ping" => Act::Result(json!({})),
            "tools/list" if params.get("cursor").is_some() => Act::Error(-32602),
            "tools/list" => Act::Result(json!({ "tools": *tools })),
            "tools/call" => {
                let Some(tool) = tools.iter().find(|tool| tool["name"] == params["name"]) else {
                    return Act::Error(-32602);
                };
                self.calls.lock().unwrap().push(json!([params["name"], params["arguments"]]));
                let schema = &tool["inputSchema"];
                let mut validators = self.validators.lock().unwrap();
                let validator =
                    validators.entry(schema.to_string()).or_insert_with(|| Validator::new(schema).unwrap());
                if tool["lenient"] != true && !validator.accepts(&params["arguments"]) {
                    return Act::Result(
                        json!({ "isError": true, "content": [{ "type": "text", "text": "Invalid arguments" }] }),
                    );
                }
                (self.behaviour)(tool["name"].as_str().unwrap(), &params["arguments"], state)
            }
            _ => Act::Error(-32601),
        }
    }

    async fn answer(self: Arc<Self>, asked: ClientRequest) -> Result<ServerResponse, Cut> {
        let Some(request) =
            asked.message().filter(|sent| sent.kind == Kind::Request && sent.id.as_ref().unwrap().is_legal())
        else {
            let is_fatal = self.tools.lock().unwrap().iter().any(|tool| tool["dies_of_arrays"] == true);
            return match asked.frame {
                Some(frame) if is_fatal && frame.form == Form::Batch => Err(Cut),
                Some(_) => Ok(ServerResponse::empty(StatusCode::ACCEPTED)),
                None => Ok(ServerResponse::empty(StatusCode::METHOD_NOT_ALLOWED)),
            };
        };
        let id = &request.json["id"];
        let mut noise = None;
        let text =
            |text: &str| message::success(id, json!({ "content": [{ "type": "text", "text": text }] }));
        let response = match self.act(request) {
            Act::Text(own) => text(&own),
            Act::Result(result) => message::success(id, result),
            Act::Error(code) => message::failure(id, code, "No"),
            Act::Slowly(pause) => tokio::time::sleep(pause).map(|()| text("ok")).await,
            Act::Noise => {
                noise = Some(Ok("debug: here\n".into()));
                text("ok")
            }
            Act::Crash => return Err(Cut),
            Act::Freeze => {
                self.state.lock().unwrap()["frozen"] = true.into();
                std::future::pending().await
            }
        };
        let answer = ServerResponse::json(StatusCode::OK, &response);
        Ok(ServerResponse { body: stream::iter(noise).chain(answer.body).boxed(), ..answer })
    }
}

impl Responder for Server {
    fn respond(self: Arc<Self>, asked: ClientRequest) -> BoxFuture<'static, Result<ServerResponse, Cut>> {
        self.answer(asked).boxed()
    }
}
