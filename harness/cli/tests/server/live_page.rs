//! The proxy's live page.

use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::browser::Browser;
use crate::common::{LEGACY, MCPROVE};
use crate::support::{eventually, initialize, request, text};

const SCRIPT: &str = "scenario: 1
steps:
  - serve: { on: tools/call, where: { $.params.name: slow }, mute: true, then: hang }
  - serve: { on: tools/call, where: { $.params.name: shapeless }, result: { content: 7 } }
  - serve: { on: tools/call, result: { content: [{ type: text, text: '<img src=x onerror=alert(1)> ${arguments}' }] } }
";
const SECRET: &str = "hunter2hunter2";

/// A host on stdio, whose server is behind the proxy.
struct Proxied {
    process: Child,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    link: String,
}

impl Proxied {
    async fn start(folder: &Path) -> Self {
        std::fs::write(folder.join("script.yaml"), SCRIPT).unwrap();
        let mut command = Command::new(MCPROVE);
        command.args(["proxy", "--page", "--record", "r.jsonl", "--", MCPROVE]);
        command.args(["client", "--listen", "stdio", "--script", "script.yaml"]).env("TEST_TOKEN", SECRET);
        command.current_dir(folder).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = command.kill_on_drop(true).spawn().unwrap();
        let mut said = BufReader::new(process.stderr.take().unwrap()).lines();
        let link = loop {
            if let Some((_, link)) =
                said.next_line().await.unwrap().unwrap().split_once("the live page is at ")
            {
                break link.to_owned();
            }
        };
        tokio::spawn(async move { while let Ok(Some(_)) = said.next_line().await {} });
        let input = process.stdin.take().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut proxied = Self { process, input, output, link };
        proxied.ask(initialize()).await;
        proxied.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).await;
        proxied
    }

    async fn send(&mut self, message: Value) {
        self.input.write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    async fn ask(&mut self, message: Value) {
        self.send(message).await;
        self.output.next_line().await.unwrap().unwrap();
    }
}

fn call(id: u64, tool: &str, note: &str) -> Value {
    request(LEGACY, id, "tools/call", json!({ "name": tool, "arguments": { "note": note } }))
}

#[tokio::test]
async fn traffic_needs_the_token_and_shows_no_secret() {
    let folder = tempfile::tempdir().unwrap();
    let mut proxied = Proxied::start(folder.path()).await;
    proxied.ask(call(10, "first_tool", SECRET)).await;
    let (page, token) = proxied.link.split_once('#').unwrap();
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let rows = || http.get(format!("{page}rows"));
    let refused = [
        rows(),
        rows().bearer_auth(token.replace(|c: char| c.is_alphabetic(), "a")),
        http.post(format!("{page}stretch?from=0&to=99999999999")),
        rows().bearer_auth(token).header("host", "rebound.invalid"),
    ];
    for (request, status) in refused.into_iter().zip([401, 401, 401, 403]) {
        assert_eq!(request.send().await.unwrap().status(), status);
    }
    let row = eventually("the call's reply", async || {
        let changes: Value = rows().bearer_auth(token).send().await.unwrap().json().await.unwrap();
        Some(changes["rows"][2].clone()).filter(|row| row["state"] == "ok")
    })
    .await;
    assert_eq!(row["title"], "tools/call first_tool");
    assert!(text(&row["reply"]).contains("${env.TEST_TOKEN}") && !row.to_string().contains(SECRET), "{row}");
}

#[tokio::test]
#[ignore = "outside: needs Chromium"]
async fn calls_appear_with_replies_and_broken_rules_and_a_stretch_is_saved() {
    let folder = tempfile::tempdir().unwrap();
    let mut proxied = Proxied::start(folder.path()).await;
    let mut browser = Browser::open(&folder.path().join("browser"), &proxied.link).await;
    browser.shows("#rows", "initialize").await;

    proxied.ask(call(10, "first_tool", "before")).await;
    proxied.ask(call(11, "first_tool", "inside")).await;
    proxied.ask(call(12, "shapeless", "inside")).await;
    proxied.send(call(13, "slow", "after")).await;
    let row = |number: u32| format!("#rows tr:nth-child({number})");
    browser.shows(&row(6), "waiting").await;
    browser.shows(&row(4), " ms").await;
    browser.shows(&row(5), "jsonrpc.schema-valid").await;
    proxied
        .send(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 13 } }))
        .await;
    browser.shows(&row(6), "cancelled").await;

    browser.click(&row(4)).await;
    browser.shows("#sent", "\"note\": \"inside\"").await;
    browser.shows("#reply", "<img src=x onerror=alert(1)>").await;
    browser.until("document.images.length === 0").await;
    let at = browser.middle_of(&row(5)).await;
    for kind in ["mousePressed", "mouseReleased"] {
        let with_shift = json!({ "type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1, "modifiers": 8 });
        browser.send("Input.dispatchMouseEvent", with_shift).await;
    }
    browser.shows("#broken", "the server breaks jsonrpc.schema-valid").await;
    browser.shows("#save", "Save 2 rows").await;
    browser.click("#save").await;
    browser.shows("#saved", "Saved 4 exchanges").await;
    browser.screenshot("live-page").await;
    let saved = std::fs::read_to_string(folder.path().join("r.stretch.jsonl")).unwrap();
    assert_eq!(
        ["clientInfo", "inside", "before", "after"].map(|word| saved.contains(word)),
        [true, true, false, false]
    );
    let mut judge = Command::new(MCPROVE);
    let judged =
        judge.args(["replay", "r.stretch.jsonl", "--judge"]).current_dir(&folder).output().await.unwrap();
    assert!(String::from_utf8(judged.stdout).unwrap().contains("jsonrpc.schema-valid"));

    browser.click("#filter").await;
    browser.type_text("INSIDE first_tool").await;
    browser.shows("#counts", "1 of 7 rows").await;
    browser.until("document.querySelectorAll('#rows tr:not([hidden])').length === 1").await;

    browser.run("location.hash = 'wrong'").await;
    browser.shows("#connection", "with its token").await;
    browser.send("Page.navigate", json!({ "url": proxied.link })).await;
    browser.shows("#counts", "of 7 rows").await;
    proxied.process.kill().await.unwrap();
    browser.shows("#connection", "The proxy has stopped").await;
    browser.close().await;
}
