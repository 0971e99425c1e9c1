//! One actor on a connection of its own.

use anyhow::{Context, ensure};
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

pub const LEGACY: &str = "2025-11-25";
pub const MODERN: &str = "2026-07-28";

pub struct Actor {
    http: reqwest::Client,
    url: String,
    headers: HeaderMap,
    is_modern: bool,
    pub calls: usize,
}

impl Actor {
    pub async fn connect(url: &str, number: usize, revision: &str) -> anyhow::Result<Self> {
        let mut headers = HeaderMap::new();
        headers.insert("accept", "application/json, text/event-stream".parse()?);
        headers.insert("mcp-protocol-version", revision.parse()?);
        headers.insert("mcprove-instance", number.into());
        let http = reqwest::Client::builder().no_proxy().build()?;
        let mut actor = Self { http, url: url.to_owned(), headers, is_modern: revision == MODERN, calls: 0 };
        if !actor.is_modern {
            let client = json!({ "name": "bench", "version": "1" });
            let params = json!({ "protocolVersion": revision, "capabilities": {}, "clientInfo": client });
            let opened =
                actor.post(json!({ "id": "open", "method": "initialize", "params": params })).send().await?;
            let session = opened.headers().get("mcp-session-id").context("no session was opened")?;
            actor.headers.insert("mcp-session-id", session.clone());
            opened.bytes().await?;
            actor.post(json!({ "method": "notifications/initialized" })).send().await?.error_for_status()?;
        }
        Ok(actor)
    }

    fn post(&self, mut message: Value) -> reqwest::RequestBuilder {
        message["jsonrpc"] = "2.0".into();
        self.http.post(&self.url).headers(self.headers.clone()).json(&message)
    }

    /// Any answer but a successful result is an error.
    pub async fn call(&mut self, tool: &str, arguments: Value) -> anyhow::Result<()> {
        self.calls += 1;
        let mut params = json!({ "name": tool, "arguments": arguments });
        if self.is_modern {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = MODERN.into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
        }
        let post = self.post(json!({ "id": self.calls, "method": "tools/call", "params": params }));
        let body =
            post.header("mcp-method", "tools/call").header("mcp-name", tool).send().await?.text().await?;
        ensure!(body.contains(r#""isError":false"#), "{tool} failed: {body}");
        Ok(())
    }
}
