//! The side that faces the host: the legacy era, on stdio.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use rmcp::model::ErrorCode;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};

use super::upstream::{Upstream, UpstreamError};
use super::{BridgeConfig, own_info, watch};
use crate::config::Error;
use crate::defects::Defects;
use crate::lines::{self, Line};
use crate::mcp::precheck::{self, Kind, Rejection};
use crate::mcp::revision::Revision;
use crate::mcp::{FEATURE_METHODS, INSTRUCTIONS, tool_result};
use crate::outcome::Code;

/// How long calls may still take once the host has closed stdin.
const DRAIN: Duration = Duration::from_secs(3);

/// Runs a bridge until its stdin ends.
pub fn run(config: BridgeConfig) -> BoxFuture<'static, Result<(), Error>> {
    // Boxed, so that its code is compiled here and not again in each crate that awaits it.
    Box::pin(relay(config))
}

async fn relay(config: BridgeConfig) -> Result<(), Error> {
    let upstream = Upstream::new(&config)?;
    let (output, writer) = lines::write_stdout();
    let mut host = Host::new(upstream, output);
    let mut input = lines::read_stdin();
    while let Some(line) = input.recv().await {
        host.take(line).await;
    }
    host.finish().await;
    writer.await.map_err(Error::new)
}

struct Host {
    upstream: Arc<Upstream>,
    output: mpsc::Sender<String>,
    revision: Option<Revision>,
    tasks: JoinSet<()>,
    /// By the JSON text of their ids.
    running: HashMap<String, AbortHandle>,
    watcher: JoinSet<()>,
}

/// A response that is ready, or on its way. One that was cancelled never comes.
type Pending = tokio::sync::oneshot::Receiver<Value>;

impl Host {
    fn new(upstream: Upstream, output: mpsc::Sender<String>) -> Self {
        Self {
            upstream: Arc::new(upstream),
            output,
            revision: None,
            tasks: JoinSet::new(),
            running: HashMap::new(),
            watcher: JoinSet::new(),
        }
    }

    async fn finish(mut self) {
        // `join_all` would panic at a call that the host has cancelled.
        let ended = async { while self.tasks.join_next().await.is_some() {} };
        let _ = tokio::time::timeout(DRAIN, ended).await;
    }

    async fn take(&mut self, line: Line) {
        while self.tasks.try_join_next().is_some() {}
        self.running.retain(|_, task| !task.is_finished());
        let has_batches = self.revision == Some(Revision::V2025_03_26);
        let (messages, is_batch) =
            match precheck::parse_line(&line).and_then(|message| members(message, has_batches)) {
                Ok(members) => members,
                Err(rejection) => return drop(self.output.send(rejection.response().to_string()).await),
            };
        let mut pending = Vec::new();
        for message in messages {
            pending.extend(self.admit(message).await);
        }
        let output = self.output.clone();
        self.tasks.spawn(async move {
            let mut responses: Vec<_> =
                futures_util::future::join_all(pending).await.into_iter().flatten().collect();
            let reply =
                if is_batch && !responses.is_empty() { Some(responses.into()) } else { responses.pop() };
            if let Some(reply) = reply {
                let _ = output.send(reply.to_string()).await;
            }
        });
    }

    async fn admit(&mut self, message: Value) -> Option<Pending> {
        let (sender, pending) = tokio::sync::oneshot::channel();
        let id = &message["id"];
        let method = message["method"].as_str().unwrap_or_default();
        let answer = match (precheck::message(&message), method) {
            (Err(rejection), _) => Err(rejection),
            (Ok(Kind::Request), "initialize") => self.initialize(&message).await,
            (Ok(Kind::Request), "ping") => Ok(json!({})),
            (Ok(Kind::Request), _) if FEATURE_METHODS.contains(&method) => {
                let upstream = self.upstream.clone();
                let output = self.output.clone();
                let key = id.to_string();
                let revision = self.revision.unwrap_or(Revision::V2025_11_25);
                let work =
                    async move { drop(sender.send(forward(&upstream, &message, revision, &output).await)) };
                self.running.insert(key, self.tasks.spawn(work));
                return Some(pending);
            }
            // That includes `server/discover`, so that a newer host falls back to the handshake.
            (Ok(Kind::Request), _) => {
                Err(Rejection::new(id, ErrorCode::METHOD_NOT_FOUND, "the bridge has no such method"))
            }
            (Ok(_), _) => {
                self.on_notification(&message);
                return None;
            }
        };
        let _ =
            sender.send(answer.map_or_else(|rejection| rejection.response(), |result| response(id, result)));
        Some(pending)
    }

    async fn initialize(&mut self, request: &Value) -> Result<Value, Rejection> {
        let id = &request["id"];
        let params = &request["params"];
        if self.revision.is_some() {
            return Err(Rejection::invalid(id, "this connection is already initialized"));
        }
        let offered = params["protocolVersion"].as_str();
        let offered = offered
            .ok_or_else(|| Rejection::new(id, ErrorCode::INVALID_PARAMS, "protocolVersion is missing"))?;
        let revision = *self.revision.insert(Revision::negotiate(offered));
        self.upstream.set_client_name(params["clientInfo"]["name"].as_str());
        // The watcher measures change from here, so that it misses none and invents none.
        self.upstream.probe().await;
        let mut result = json!({
            "protocolVersion": revision.date(),
            "capabilities": { "tools": { "listChanged": true }, "prompts": {}, "resources": {}, "completions": {} },
            "serverInfo": own_info(),
            "instructions": INSTRUCTIONS,
        });
        revision.fit(&mut result);
        Ok(result)
    }

    fn on_notification(&mut self, notification: &Value) {
        match notification["method"].as_str() {
            Some("notifications/initialized") if self.watcher.is_empty() => {
                self.watcher.spawn(watch::announce_changes(self.upstream.clone(), self.output.clone()));
            }
            // Dropping the request's connection is how the server learns of it.
            Some("notifications/cancelled") => {
                if let Some(task) = self.running.remove(&notification["params"]["requestId"].to_string()) {
                    task.abort();
                }
            }
            _ => {}
        }
    }
}

/// The messages in a line, and whether they came as a batch.
fn members(message: Value, has_batches: bool) -> Result<(Vec<Value>, bool), Rejection> {
    match message {
        Value::Array(messages) => precheck::batch(&messages, has_batches).map(|()| (messages, true)),
        single => Ok((vec![single], false)),
    }
}

fn response(id: &Value, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "result": result })
}

async fn forward(
    upstream: &Upstream,
    request: &Value,
    revision: Revision,
    output: &mpsc::Sender<String>,
) -> Value {
    let id = &request["id"];
    let method = request["method"].as_str().unwrap_or_default();
    let pass_on = |mut notification: Value| {
        if revision < Revision::V2025_03_26
            && let Some(params) = notification["params"].as_object_mut()
        {
            params.shift_remove("message");
        }
        // Progress is optional, so a host that reads slowly just sees less of it.
        let _ = output.try_send(notification.to_string());
    };
    let answer = upstream.request(request, &pass_on).await;
    let mut result = match (answer, method) {
        (Ok(mut reply), _) if reply.get("error").is_some() => {
            return as_legacy_error(id, method, reply["error"].take());
        }
        (Ok(mut reply), _) => as_legacy_result(reply["result"].take()),
        (Err(UpstreamError::Protocol(cause)), _) => {
            return Rejection::new(id, ErrorCode::INTERNAL_ERROR, cause).response();
        }
        (Err(_), "tools/list") => json!({ "tools": upstream.last_known_tools() }),
        (Err(failure), "tools/call") => {
            tool_result(&Code::NotReady.because(failure.to_string()).into(), Defects::default())
        }
        (Err(failure), _) => {
            return Rejection::new(id, ErrorCode::INTERNAL_ERROR, failure.to_string()).response();
        }
    };
    revision.fit(&mut result);
    response(id, result)
}

fn as_legacy_result(mut result: Value) -> Value {
    if let Some(result) = result.as_object_mut() {
        result.retain(|key, _| !["resultType", "ttlMs", "cacheScope", "_meta"].contains(&key.as_str()));
    }
    result
}

fn as_legacy_error(id: &Value, method: &str, mut error: Value) -> Value {
    if method == "resources/read" && error["data"].get("uri").is_some() {
        error["code"] = json!(ErrorCode::RESOURCE_NOT_FOUND);
    } else if error["code"] == json!(ErrorCode::HEADER_MISMATCH) {
        // The host knows nothing of headers: its params lacked what they are made from.
        error["code"] = json!(ErrorCode::INVALID_PARAMS);
    }
    json!({ "jsonrpc": "2.0", "id": id, "error": error })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_host_may_leave_right_after_cancelling_a_request() {
        let folder = tempfile::tempdir().unwrap();
        let upstream = Upstream::new(&BridgeConfig::new(folder.path().join("port.json"))).unwrap();
        let (output, mut replies) = mpsc::channel(8);
        let mut host = Host::new(upstream, output);
        for message in [
            json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" }),
            json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/list" }),
            json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } }),
        ] {
            host.take(Line::Whole(message.to_string().into_bytes())).await;
        }
        host.finish().await;
        let reply: Value = serde_json::from_str(&replies.recv().await.unwrap()).unwrap();
        assert_eq!(reply["id"], 2);
        assert_eq!(replies.recv().await, None);
    }
}
