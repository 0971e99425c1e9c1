//! Headless Chromium, driven through its DevTools pipe.

use std::path::Path;
use std::process::Stdio;

use base64::Engine;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::support::{Api, eventually, text};

/// Chromium reads commands from descriptor 3 and answers on 4. No name resolves, so it calls nobody.
const LAUNCH: &str = "exec chromium --headless --no-sandbox --disable-gpu --remote-debugging-pipe \
    --disable-background-networking --no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' \
    --window-size=1440,1000 --user-data-dir=\"$0\" 3<&0 4>&1 </dev/null >/dev/null 2>&1";

pub struct Browser {
    process: Child,
    commands: ChildStdin,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    sent: u64,
    /// What the page's script threw.
    exceptions: Vec<Value>,
}

impl Browser {
    pub async fn open(profile: &Path, url: &str) -> Self {
        let mut launch = Command::new("sh");
        launch.args(["-c", LAUNCH]).arg(profile).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = launch.kill_on_drop(true).spawn().unwrap();
        let commands = process.stdin.take().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, commands, replies, session: None, sent: 0, exceptions: Vec::new() };
        let tab =
            browser.send("Target.createTarget", json!({ "url": "about:blank" })).await["targetId"].take();
        let mut attached =
            browser.send("Target.attachToTarget", json!({ "targetId": tab, "flatten": true })).await;
        browser.session = Some(attached["sessionId"].take());
        browser.send("Runtime.enable", json!({})).await;
        browser.send("Emulation.setFocusEmulationEnabled", json!({ "enabled": true })).await;
        browser.send("Page.navigate", json!({ "url": url })).await;
        browser
    }

    /// Opens the operator's page by its link, and waits until it is live.
    pub async fn as_operator(folder: &Path, api: &Api) -> Self {
        let link = format!("{}#{}", api.fact("operator"), api.fact("operator_token"));
        let mut browser = Self::open(&folder.join("browser"), &link).await;
        browser.shows("#verdict", "DRC").await;
        browser
    }

    pub async fn send(&mut self, method: &str, params: Value) -> Value {
        self.sent += 1;
        let mut command = json!({ "id": self.sent, "method": method, "params": params });
        if let Some(session) = &self.session {
            command["sessionId"] = session.clone();
        }
        self.commands.write_all(format!("{command}\0").as_bytes()).await.expect("chromium is installed");
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).await.unwrap();
            let mut message: Value =
                serde_json::from_slice(bytes.strip_suffix(&[0]).expect("chromium runs")).unwrap();
            if message["id"] == self.sent {
                return message["result"].take();
            } else if message["method"] == "Runtime.exceptionThrown" {
                self.exceptions.push(message);
            }
        }
    }

    /// Waits until an expression has a value other than null, false or an exception.
    pub async fn until(&mut self, expression: &str) -> Value {
        eventually(expression, async || {
            let mut reply = self
                .send("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true }))
                .await;
            let threw = reply.get("exceptionDetails").is_some();
            Some(reply["result"]["value"].take())
                .filter(|value| !threw && !value.is_null() && *value != false)
        })
        .await
    }

    pub async fn shows(&mut self, selector: &str, words: &str) {
        self.until(&format!(
            "document.querySelector({}).innerText.includes({})",
            json!(selector),
            json!(words)
        ))
        .await;
    }

    /// The middle of an element, once it is on the page and takes clicks.
    pub async fn middle_of(&mut self, selector: &str) -> Value {
        self.until(&format!(
            "(node => {{ node.scrollIntoView({{ block: 'nearest' }}); const box = node.getBoundingClientRect(); \
             return box.width > 0 && !node.ariaDisabled && [box.x + box.width / 2, box.y + box.height / 2]; }})\
             (document.querySelector({}))",
            json!(selector)
        ))
        .await
    }

    /// `kind` is `mouseMoved`, `mousePressed` or `mouseReleased`.
    pub async fn mouse(&mut self, kind: &str, at: &Value) {
        let button = if kind == "mouseMoved" { "none" } else { "left" };
        let event = json!({ "type": kind, "x": at[0], "y": at[1], "button": button, "clickCount": 1 });
        self.send("Input.dispatchMouseEvent", event).await;
    }

    pub async fn click_at(&mut self, at: &Value) {
        for kind in ["mouseMoved", "mousePressed", "mouseReleased"] {
            self.mouse(kind, at).await;
        }
    }

    /// Clicks with the mouse, so that a hidden or covered element fails as it would for a person.
    pub async fn click(&mut self, selector: &str) {
        let at = self.middle_of(selector).await;
        self.click_at(&at).await;
    }

    pub async fn type_text(&mut self, text: &str) {
        self.send("Input.insertText", json!({ "text": text })).await;
    }

    pub async fn press_enter(&mut self) {
        for kind in ["keyDown", "keyUp"] {
            let event = json!({ "type": kind, "key": "Enter", "windowsVirtualKeyCode": 13, "text": "\r" });
            self.send("Input.dispatchKeyEvent", event).await;
        }
    }

    /// Waits until a field holds exactly this.
    pub async fn holds(&mut self, selector: &str, value: &str) {
        self.until(&format!("document.querySelector({}).value === {}", json!(selector), json!(value))).await;
    }

    pub async fn run(&mut self, script: &str) {
        self.until(&format!("{{ {script}; }} true")).await;
    }

    /// Leaves a picture in Cargo's folder for tests, for a person to look at.
    pub async fn screenshot(&mut self, name: &str) {
        let picture = self.send("Page.captureScreenshot", json!({})).await;
        let png = base64::engine::general_purpose::STANDARD.decode(text(&picture["data"])).unwrap();
        std::fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.png")), png).unwrap();
    }

    /// Fails if the page's script threw. Chromium ends, with its helpers, when its pipe closes.
    pub async fn close(mut self) {
        assert_eq!(json!(self.exceptions), json!([]));
        drop(self.commands);
        self.process.wait().await.unwrap();
    }
}
