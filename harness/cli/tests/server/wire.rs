//! Snapshots of the tools' contracts, and of one exchange in each era on each transport.

use std::fmt::Write;
use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::ChildStdout;

use crate::common::{LEGACY, MODERN, repository};
use crate::support::{Server, initialize, last_message, request, serve, text};

const VOLATILE: [(&str, &str); 3] = [
    (r"\bp_[0-9a-f]{16}", "p_ID"),
    (r"(mcp-session-id: )\S+", "${1}ID"),
    (r#"(reference server","version":")[^"]+"#, "${1}VERSION"),
];

fn assert_snapshot(name: &str, content: &str) {
    let path = repository().join("fixtures/server");
    insta::with_settings!(
        { snapshot_path => path, prepend_module_to_snapshot => false, omit_expression => true, filters => VOLATILE },
        { insta::assert_snapshot!(name, content) }
    );
}

pub fn lines(stdout: ChildStdout) -> Lines<BufReader<ChildStdout>> {
    BufReader::new(stdout).lines()
}

/// An opening, a write, a refusal, a resource and a protocol error.
fn conversation(revision: &str) -> Vec<Value> {
    let place = |part| {
        let arguments =
            json!({ "moves": [{ "ref": part, "xMm": 15, "yMm": 6 }], "action_id": format!("move-{part}") });
        json!({ "name": "pcb_place_footprints", "arguments": arguments })
    };
    let mut messages = match revision {
        MODERN => vec![request(MODERN, 0, "server/discover", json!({}))],
        _ => vec![initialize(), json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })],
    };
    messages.extend([
        request(revision, 1, "tools/call", place("R1")),
        request(revision, 2, "tools/call", place("R9")),
        request(revision, 3, "resources/read", json!({ "uri": "mcprove://designs/sample/bom" })),
        request(revision, 4, "resources/read", json!({ "uri": "mcprove://designs/none/bom" })),
    ]);
    messages
}

#[tokio::test]
async fn exchanges_on_stdio() {
    for revision in [LEGACY, MODERN] {
        let folder = tempfile::tempdir().unwrap();
        let mut process =
            serve(folder.path(), &[]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut stdin = process.stdin.take().unwrap();
        let mut stdout = lines(process.stdout.take().unwrap());
        let mut record = String::new();
        for message in conversation(revision) {
            stdin.write_all(format!("{message}\n").as_bytes()).await.unwrap();
            writeln!(record, "> {message}").unwrap();
            if message.get("id").is_some() {
                writeln!(record, "< {}\n", stdout.next_line().await.unwrap().unwrap()).unwrap();
            }
        }
        assert_snapshot(&format!("stdio-{revision}"), &record);
    }
}

#[tokio::test]
async fn exchanges_on_http() {
    let modes = [("sse", &[][..]), ("json", &["--plain-json"])];
    for (revision, (mode, arguments)) in
        [LEGACY, MODERN].into_iter().flat_map(|one| modes.map(|mode| (one, mode)))
    {
        let folder = tempfile::tempdir().unwrap();
        let server = Server::start(folder.path(), arguments).await;
        let mut record = String::new();
        let mut carried = reqwest::header::HeaderMap::new();
        for message in conversation(revision) {
            let response = server.api.post(&message).headers(carried.clone()).send().await.unwrap();
            writeln!(record, "> {message}\n< {}", response.status()).unwrap();
            for name in ["content-type", "mcp-session-id"] {
                if let Some(value) = response.headers().get(name) {
                    writeln!(record, "{name}: {}", value.to_str().unwrap()).unwrap();
                }
            }
            carried.insert("mcp-protocol-version", revision.parse().unwrap());
            carried.extend(
                response
                    .headers()
                    .get("mcp-session-id")
                    .map(|id| ("mcp-session-id".parse::<reqwest::header::HeaderName>().unwrap(), id.clone())),
            );
            writeln!(record, "{}\n", response.text().await.unwrap().trim_end()).unwrap();
        }
        assert_snapshot(&format!("http-{mode}-{revision}"), &record);
    }
}

#[tokio::test]
async fn tool_contracts() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(folder.path(), &["--scratch", "."]).await;
    let listing = server.api.post(&request(MODERN, 1, "tools/list", json!({}))).send().await.unwrap();
    let listing = last_message(&listing.text().await.unwrap());
    let tools = listing["result"]["tools"].as_array().unwrap();
    let mut record = format!("outputSchema of every tool: {}\n", tools[0]["outputSchema"]);
    for tool in tools {
        assert_eq!(tool["outputSchema"], tools[0]["outputSchema"]);
        let mut schema = tool["inputSchema"].clone();
        let properties = schema.as_object_mut().unwrap().shift_remove("properties").unwrap();
        let [name, title, description] = ["name", "title", "description"].map(|key| text(&tool[key]));
        writeln!(record, "\n{name}: {title}\n  {description}\n  {}\n  {schema}", tool["annotations"])
            .unwrap();
        for (name, property) in properties.as_object().unwrap() {
            writeln!(record, "    {name}: {property}").unwrap();
        }
    }
    assert_snapshot("tool-contracts", &record);
}
