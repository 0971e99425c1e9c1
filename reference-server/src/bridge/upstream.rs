//! The side that faces the server: the modern era, on HTTP, so that there is no session to lose.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parking_lot::Mutex;
use reqwest::{Client, Method, RequestBuilder, StatusCode, Url};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{BridgeConfig, own_info};
use crate::access::{CLIENT_HEADER, INSTANCE_HEADER};
use crate::config::Error;
use crate::defects::{Defect, Defects};
use crate::mcp::precheck::{CAPABILITIES_KEY, VERSION_KEY};
use crate::mcp::revision::Revision;
use crate::model::Actor;
use crate::sse::{ReplyReader, Unreadable};
use crate::text::{cut, new_id, sha256};
use crate::{files, port_file, tools};

const MAX_ROUNDS: usize = 8;
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// Long calls send a heartbeat each second; a server that is silent this long is asked if it lives.
const SILENCE: Duration = Duration::from_secs(5);
/// No call of the server takes this long.
const LONGEST_CALL: Duration = Duration::from_secs(600);

#[derive(Debug, thiserror::Error)]
pub(super) enum UpstreamError {
    /// The request has certainly not been carried out.
    #[error(
        "The design server is not running, or does not accept this bridge. Start the server with `mcprove serve --port 0 --port-file {0:?}` and try again."
    )]
    Unreached(PathBuf),
    #[error(
        "The design server's reply was lost, so the call may or may not have taken effect. Look at the design before you repeat it, and give writes an action_id."
    )]
    Lost,
    #[error("the design server broke the protocol: {0}")]
    Protocol(String),
}

impl From<Unreadable> for UpstreamError {
    fn from(cause: Unreadable) -> Self {
        Self::Protocol(cause.to_string())
    }
}

#[derive(Deserialize)]
struct Address {
    format: u32,
    url: String,
    token: Option<String>,
}

pub(super) struct Upstream {
    port_file: PathBuf,
    http: Client,
    client: OnceLock<String>,
    instance: String,
    defects: Defects,
    last_state: Mutex<Option<Value>>,
    last_tools: Mutex<Option<Value>>,
}

impl Upstream {
    pub fn new(config: &BridgeConfig) -> Result<Self, Error> {
        Actor::new(None, config.client.as_deref(), config.instance.as_deref())?;
        let session = std::env::var("CLAUDE_CODE_SESSION_ID").ok().filter(|id| !id.is_empty());
        let instance = config.instance.clone().or(session.map(|id| cut(&sha256(&id), 16).to_owned()));
        // A fresh connection for each request keeps "refused" apart from "may have arrived".
        let http = Client::builder().no_proxy().pool_max_idle_per_host(0).connect_timeout(PROBE_TIMEOUT);
        Ok(Self {
            port_file: config.port_file.clone(),
            http: http.redirect(reqwest::redirect::Policy::none()).build().map_err(Error::new)?,
            client: config.client.clone().map_or_else(OnceLock::new, OnceLock::from),
            instance: instance.unwrap_or_else(|| new_id("bridge")),
            defects: Defects::new(&config.defects),
            last_state: Mutex::default(),
            last_tools: Mutex::default(),
        })
    }

    pub fn set_client_name(&self, name: Option<&str>) {
        let usable = |c: char| c.is_ascii_graphic() && c != '/';
        if let Some(name) = name.filter(|name| !name.is_empty()) {
            self.client.get_or_init(|| cut(name, 100).replace(|c| !usable(c), "-"));
        }
    }

    /// Reads the port file afresh, so that a restarted server is found.
    fn to_server(&self, method: Method, path: &str) -> Option<RequestBuilder> {
        let address: Address = serde_json::from_str(&files::read_text(&self.port_file).ok()?).ok()?;
        if address.format != port_file::FORMAT {
            return None;
        }
        let url = Url::parse(&address.url).and_then(|url| url.join(path)).ok()?;
        let request = self.http.request(method, url);
        let request = request.header(CLIENT_HEADER, self.client.get().map_or("bridge", String::as_str));
        let request = request.header(INSTANCE_HEADER, &self.instance);
        Some(match address.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        })
    }

    async fn state(&self) -> Option<Value> {
        let response = self.to_server(Method::GET, "state")?.timeout(PROBE_TIMEOUT).send().await.ok()?;
        response.error_for_status().ok()?.json().await.ok()
    }

    /// Whether the server has started, stopped, restarted or changed its tools since the last probe.
    pub async fn probe(&self) -> bool {
        let state = self.state().await;
        std::mem::replace(&mut *self.last_state.lock(), state.clone()) != state
    }

    /// Returns the server's JSON-RPC response. `on_progress` gets what comes before it.
    pub async fn request(
        &self,
        request: &Value,
        on_progress: &(impl Fn(Value) + Sync),
    ) -> Result<Value, UpstreamError> {
        let mut reply = self.deliver(request, on_progress).await?;
        // A server may put off its answer with nothing but a state to come back with.
        for _ in 0..MAX_ROUNDS {
            let result = &reply["result"];
            if result["resultType"] != "input_required"
                || result.get("inputRequests").is_some()
                || !request["params"].is_object()
            {
                break;
            }
            let mut retry = with_new_id(request);
            retry["params"]["requestState"] = result["requestState"].clone();
            reply = self.deliver(&retry, &drop).await?;
        }
        // The bridge declares no capability, so it has no use for any other type.
        if let Some(kind) = reply["result"].get("resultType").filter(|kind| *kind != "complete") {
            return Err(UpstreamError::Protocol(format!("a result of the type {kind}")));
        }
        if request["method"] == "tools/list" && reply["result"]["tools"].is_array() {
            self.remember_tools(&reply["result"]["tools"]);
        }
        Ok(reply)
    }

    async fn deliver(
        &self,
        request: &Value,
        on_progress: &(impl Fn(Value) + Sync),
    ) -> Result<Value, UpstreamError> {
        while self.defects.has(Defect::BridgeHangs) && self.state().await.is_none() {
            tokio::time::sleep(PROBE_TIMEOUT).await;
        }
        let may_repeat = self.defects.unless(Defect::BridgeResendsWrite, is_safe_to_repeat(request), true);
        match self.attempt(request, on_progress).await {
            Err(UpstreamError::Unreached(_)) => self.attempt(request, on_progress).await,
            // Progress must only rise, so the second attempt's is not passed on.
            Err(UpstreamError::Lost) if may_repeat => {
                match self.attempt(&with_new_id(request), &drop).await {
                    Err(UpstreamError::Unreached(_)) => Err(UpstreamError::Lost),
                    second => second,
                }
            }
            first => first,
        }
    }

    async fn attempt(
        &self,
        request: &Value,
        on_progress: &(impl Fn(Value) + Sync),
    ) -> Result<Value, UpstreamError> {
        let unreached = || UpstreamError::Unreached(self.port_file.clone());
        let post =
            as_modern(self.to_server(Method::POST, "").ok_or_else(unreached)?, request).timeout(LONGEST_CALL);
        let mut response = match self.while_alive(post.send()).await? {
            Ok(response) if response.status() == StatusCode::UNAUTHORIZED => return Err(unreached()),
            Ok(response) => response,
            Err(error) if error.is_connect() => return Err(unreached()),
            Err(error) if error.is_builder() => {
                return Err(UpstreamError::Protocol(error.without_url().to_string()));
            }
            Err(_) => return Err(UpstreamError::Lost),
        };
        let mut reader = ReplyReader::new(response.headers());
        while let Some(chunk) = self.while_alive(response.chunk()).await?.map_err(|_| UpstreamError::Lost)? {
            if let Some(reply) = take_response(reader.push(&chunk)?, on_progress) {
                return Ok(reply);
            }
        }
        take_response(reader.finish()?, on_progress).ok_or(UpstreamError::Lost)
    }

    /// Waits for a step, but not for a server that has stopped answering its state probe.
    async fn while_alive<T>(&self, step: impl Future<Output = T>) -> Result<T, UpstreamError> {
        let death = async {
            tokio::time::sleep(SILENCE).await;
            while self.state().await.is_some() {
                tokio::time::sleep(SILENCE).await;
            }
        };
        tokio::select! {
            value = step => Ok(value),
            () = death => Err(UpstreamError::Lost),
        }
    }

    fn tools_file(&self) -> PathBuf {
        self.port_file.with_added_extension("tools")
    }

    fn remember_tools(&self, tools: &Value) {
        if self.last_tools.lock().replace(tools.clone()).as_ref() != Some(tools) {
            // The file only helps the next bridge, so this one goes on without it.
            let _ =
                files::write_private(&self.tools_file(), &json!({ "format": 1, "tools": tools }).to_string());
        }
    }

    pub fn last_known_tools(&self) -> Value {
        let stored = || {
            let saved: Value = serde_json::from_str(&files::read_text(&self.tools_file()).ok()?).ok()?;
            saved.get("tools").filter(|tools| tools.is_array()).cloned()
        };
        self.last_tools.lock().clone().or_else(stored).unwrap_or(json!([]))
    }
}

/// The lost request may still be running, so its id is not free.
fn with_new_id(request: &Value) -> Value {
    let mut again = request.clone();
    again["id"] = new_id("again").into();
    again
}

fn is_safe_to_repeat(request: &Value) -> bool {
    let params = &request["params"];
    let tool = params["name"].as_str().and_then(tools::find);
    let has_action_id = params["arguments"]["action_id"].is_string();
    request["method"] != "tools/call"
        || tool.is_some_and(|tool| !tool.tier.writes() || (tool.is_proposed() && has_action_id))
}

/// Passes on progress, and returns the response if there is one.
fn take_response(messages: Vec<Value>, on_progress: &impl Fn(Value)) -> Option<Value> {
    for message in messages {
        if message["result"].is_object() || message["error"].is_object() {
            return Some(message);
        }
        if message["method"] == "notifications/progress" {
            on_progress(message);
        }
    }
    None
}

fn as_modern(post: RequestBuilder, request: &Value) -> RequestBuilder {
    let version = Revision::V2026_07_28.date();
    let info = own_info();
    let mut meta =
        json!({ VERSION_KEY: version, CAPABILITIES_KEY: {}, "io.modelcontextprotocol/clientInfo": info });
    if let Some(token) = request["params"]["_meta"].get("progressToken") {
        meta["progressToken"] = token.clone();
    }
    let mut body = request.clone();
    body["params"]["_meta"] = meta;
    let params = &request["params"];
    let name = params[if request["method"] == "resources/read" { "uri" } else { "name" }].as_str();
    let post = post
        .header("accept", "application/json, text/event-stream")
        .header("mcp-protocol-version", version)
        .header("mcp-method", request["method"].as_str().unwrap_or_default())
        .json(&body);
    match name {
        Some(name) => post.header("mcp-name", format!("=?base64?{}?=", STANDARD.encode(name))),
        None => post,
    }
}
