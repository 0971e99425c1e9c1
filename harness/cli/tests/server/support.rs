//! A running server, and the plainest client for it.

use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use crate::common::{LEGACY, MCPROVE, MODERN};

/// Polls until there is a value. The deadline only keeps a broken test from hanging.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let found = tokio::time::timeout(Duration::from_secs(120), async {
        loop {
            if let Some(value) = probe().await {
                return value;
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    });
    found.await.unwrap_or_else(|_| panic!("waited in vain for {what}"))
}

/// `mcprove serve`, with `folder` as its working directory.
pub fn serve(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(MCPROVE);
    command.current_dir(folder).arg("serve").args(arguments).kill_on_drop(true);
    command.env_remove("MCPROVE_SUPPLIER_KEY");
    command
}

/// The message of a server that must refuse to start.
pub async fn refusal(folder: &Path, arguments: &[&str]) -> String {
    let output = serve(folder, arguments).stdin(Stdio::null()).output().await.unwrap();
    assert_eq!(output.status.code(), Some(2), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

pub fn request(revision: &str, id: u64, method: &str, mut params: Value) -> Value {
    if revision == MODERN {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = MODERN.into();
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    }
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

pub fn initialize() -> Value {
    let client = json!({ "name": "test", "version": "1" });
    request(
        LEGACY,
        0,
        "initialize",
        json!({ "protocolVersion": LEGACY, "capabilities": {}, "clientInfo": client }),
    )
}

/// The last message of a JSON or SSE body.
pub fn last_message(body: &str) -> Value {
    let data = body.lines().filter_map(|line| line.strip_prefix("data:")).next_back();
    serde_json::from_str(data.unwrap_or(body)).unwrap_or_else(|_| panic!("no message in {body:?}"))
}

pub struct Server {
    pub process: Child,
    pub api: Api,
}

impl Server {
    pub async fn start(folder: &Path, arguments: &[&str]) -> Self {
        Self::launch(serve(folder, arguments), folder).await
    }

    /// Starts a command that becomes `mcprove serve`. Its stderr goes to `server.log`.
    pub async fn launch(mut command: Command, folder: &Path) -> Self {
        let log = folder.join("server.log");
        command
            .args(["--port", "0", "--port-file", "port.json"])
            .stderr(std::fs::File::create(&log).unwrap());
        let mut process = command.spawn().unwrap();
        let facts = eventually("the port file", async || {
            assert!(process.try_wait().unwrap().is_none(), "{}", std::fs::read_to_string(&log).unwrap());
            let facts: Value =
                serde_json::from_slice(&std::fs::read(folder.join("port.json")).ok()?).unwrap();
            (facts["pid"] == process.id().unwrap()).then_some(facts)
        });
        let facts = facts.await;
        Self { process, api: Api { facts, http: Client::builder().no_proxy().build().unwrap() } }
    }

    pub async fn terminate(&mut self) -> ExitStatus {
        let pid = self.process.id().unwrap().to_string();
        assert!(Command::new("sh").args(["-c", "kill -TERM $0", &pid]).status().await.unwrap().success());
        self.process.wait().await.unwrap()
    }
}

#[derive(Clone)]
pub struct Api {
    pub facts: Value,
    pub http: Client,
}

impl Api {
    pub fn fact(&self, name: &str) -> &str {
        self.facts[name].as_str().unwrap()
    }

    /// A POST of a message, with the headers of its era.
    pub fn post(&self, message: &Value) -> RequestBuilder {
        let mut post =
            self.http.post(self.fact("url")).header("accept", "application/json, text/event-stream");
        let params = &message["params"];
        if params["_meta"].get("io.modelcontextprotocol/protocolVersion").is_some() {
            post = post
                .header("mcp-protocol-version", MODERN)
                .header("mcp-method", message["method"].as_str().unwrap());
            if let Some(name) = params["name"].as_str().or(params["uri"].as_str()) {
                post = post.header("mcp-name", name);
            }
        }
        post.json(message)
    }

    pub fn tool(&self, actor: &str, tool: &str, arguments: Value) -> RequestBuilder {
        let message = request(MODERN, 1, "tools/call", json!({ "name": tool, "arguments": arguments }));
        self.post(&message).header("mcprove-client", actor)
    }

    /// The call's envelope, unless the reply was lost.
    pub async fn try_call(&self, actor: &str, tool: &str, arguments: Value) -> Option<Value> {
        let body = self.tool(actor, tool, arguments).send().await.ok()?.text().await.ok()?;
        Some(last_message(&body)["result"]["structuredContent"].take())
    }

    /// The envelope of a call that must succeed.
    pub async fn call(&self, actor: &str, tool: &str, arguments: Value) -> Value {
        let envelope = self.try_call(actor, tool, arguments).await.expect("a reply");
        assert_eq!(envelope["ok"], true, "{tool}: {envelope}");
        envelope
    }

    pub fn operator_get(&self, path: &str) -> RequestBuilder {
        self.http.get(format!("{}/{path}", self.fact("operator"))).bearer_auth(self.fact("operator_token"))
    }

    pub async fn operator_read(&self, path: &str) -> Value {
        self.operator_get(path).send().await.unwrap().json().await.unwrap()
    }

    pub async fn operator_post(&self, path: &str, body: Value) -> Value {
        let post = self.http.post(format!("{}/{path}", self.fact("operator"))).json(&body);
        post.bearer_auth(self.fact("operator_token")).send().await.unwrap().json().await.unwrap()
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}
