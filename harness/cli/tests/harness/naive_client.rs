//! A deliberately faulty client. It copes with the plain server's exact habits, and gives up in silence on anything else.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

/// `quirk` adds one more fault, for the cases that being naive does not fail.
pub struct Naive {
    pub port: u16,
    pub is_stdio: bool,
    pub is_modern: bool,
    pub quirk: &'static str,
    pub pipe: Option<TcpStream>,
    pub session: String,
}

impl Naive {
    async fn http(&self, method: &str, headers: &str, body: &str) -> Option<TcpStream> {
        let mut socket = TcpStream::connect(("127.0.0.1", self.port)).await.ok()?;
        let request = format!(
            "{method} /mcp HTTP/1.0\r\ncontent-length: {}\r\n{}{headers}\r\n{body}",
            body.len(),
            self.session
        );
        socket.write_all(request.as_bytes()).await.ok().map(|()| socket)
    }

    /// Takes the first read that brings a body for all of it.
    async fn read(socket: &mut TcpStream) -> Option<String> {
        let mut text = String::new();
        let mut buffer = vec![0; 8_192];
        while text.is_empty() || text.ends_with("\r\n\r\n") && text.matches("\r\n\r\n").count() == 1 {
            let read @ 1.. = socket.read(&mut buffer).await.ok()? else { break };
            text += &String::from_utf8_lossy(&buffer[..read]);
        }
        Some(text)
    }

    async fn exchange(&mut self, request: &str) -> Option<String> {
        if let Some(pipe) = &mut self.pipe {
            pipe.write_all(format!("{request}\n").as_bytes()).await.ok()?;
            return Self::read(pipe).await?.strip_suffix('\n').map(Into::into);
        }
        let mut socket = self.http("POST", "", request).await?;
        let text = Self::read(&mut socket).await?;
        let (head, body) = text.split_once("\r\n\r\n")?;
        if request.contains("\"initialize\"") {
            let id = head.lines().find(|line| line.starts_with("mcp-session-id: session-"))?;
            self.session = format!("{id}\r\n");
        } else if self.quirk == "resumes" && body.starts_with("id: first") {
            Self::read(&mut self.http("GET", "last-event-id: first\r\n", "").await?).await;
        }
        (head.contains(" 200 ")
            && head.contains("content-type: application/json\r\n")
            && head.contains("content-length"))
        .then(|| body.into())
    }

    async fn ask(&mut self, method: &str, mut params: Value) -> Option<Value> {
        if self.is_modern {
            params["_meta"] = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28" });
            if self.quirk == "declares tasks" {
                params["_meta"]["io.modelcontextprotocol/clientCapabilities"] =
                    json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
            }
        }
        let body = self
            .exchange(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string())
            .await?;
        let is_usual =
            body.starts_with('{') && body.ends_with('}') && (body.is_ascii() || method == "tools/list");
        let mut result =
            serde_json::from_str::<Value>(&body).ok().filter(|_| is_usual)?.get_mut("result")?.take();
        if self.is_modern {
            result.as_object_mut()?.remove("resultType").filter(|kind| kind == "complete")?;
            result.as_object_mut()?.remove("_meta");
        }
        Some(result)
    }

    async fn open(&mut self) -> Option<()> {
        if self.is_stdio {
            self.pipe = TcpStream::connect(("127.0.0.1", self.port)).await.ok();
        }
        let offer = json!({ "protocolVersion": "2025-11-25", "capabilities": { "elicitation": {} } });
        let introduction = match (self.is_modern, self.quirk) {
            (_, "skips the opening") => return Some(()),
            (true, _) => self.ask("server/discover", json!({})).await?,
            (false, "waits briefly for its probe") => {
                timeout(Duration::from_secs(2), self.ask("server/discover", json!({}))).await.ok()?;
                self.ask("initialize", offer).await?
            }
            (false, "knows one refusal of its probe") => {
                self.exchange(r#"{"jsonrpc":"2.0","id":0,"method":"server/discover"}"#)
                    .await
                    .filter(|refusal| refusal.contains("-32601"))?;
                self.ask("initialize", offer).await?
            }
            (false, _) => self.ask("initialize", offer).await?,
        };
        (introduction["capabilities"] == json!({ "tools": {} }) || self.quirk == "declares tasks")
            .then_some(())
    }

    async fn first_tool(&mut self) -> Option<Value> {
        let first = self.ask("tools/list", json!({})).await?;
        let mut page = first.clone();
        while let Some(cursor) = page["nextCursor"]
            .as_str()
            .map(str::trim)
            .filter(|cursor| self.quirk == "pages" && !cursor.is_empty())
        {
            page = Some(self.ask("tools/list", json!({ "cursor": cursor })).await?)
                .filter(|page| page["tools"] != json!([]))
                .unwrap_or_default();
        }
        let [tool] = first["tools"].as_array()?.as_slice() else { return None };
        tool.get("description").map(|_| tool["name"].clone())
    }

    /// The tool's text.
    pub async fn run(mut self) -> Option<String> {
        self.open().await?;
        for _ in 0..if self.quirk == "repeats itself" { 5 } else { 0 } {
            self.ask("server/discover", json!({})).await.and(self.first_tool().await)?;
        }
        if self.quirk == "waits for its GET" {
            timeout(Duration::from_secs(2), self.http("GET", "", "").await?.read_to_end(&mut Vec::new()))
                .await
                .ok()?
                .ok()?;
        }
        if self.quirk == "insists on its GET" {
            Self::read(&mut self.http("GET", "", "").await?)
                .await
                .filter(|reply| !reply.contains(" 404 "))?;
        }
        let call = json!({ "name": self.first_tool().await?, "arguments": {} });
        if self.quirk == "calls twice" && self.ask("tools/call", call.clone()).await.is_none() {
            self.open().await?;
        }
        let mut patience = Duration::from_millis(match self.quirk {
            "is impatient" => 1_500,
            "never gives up" => 3_000,
            _ => 60_000,
        });
        let result = loop {
            match (timeout(patience, self.ask("tools/call", call.clone())).await.ok().flatten(), self.quirk) {
                (None, "never gives up") => patience = Duration::from_millis(5),
                (None, "hangs") => std::future::pending().await,
                (result, _) => break result?,
            }
        };
        if self.quirk == "insists on DELETE" {
            Self::read(&mut self.http("DELETE", "", "").await?)
                .await
                .filter(|reply| reply.contains(" 200 "))?;
        }
        let text = result["content"][0]["text"].as_str()?;
        let is_usual = result == json!({ "content": [{ "type": "text", "text": text }] });
        (is_usual || self.quirk == "reads one block").then(|| text.into())
    }
}
