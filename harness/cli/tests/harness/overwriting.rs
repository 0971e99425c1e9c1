//! No command costs the user a file, and no stored text turns into something else.

use std::process::Stdio;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use mcprove_core::wire::Transport;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::common::LEGACY;
use crate::support::Folder;
use crate::toy::{Toy, fine, tool};

const VARIABLE: &str = "${env.TEST_TOKEN}";

/// Its one tool breaks its output schema, and is full of text that looks like a variable.
async fn toy() -> Toy {
    let mut search = tool(&format!("search{VARIABLE}"), json!({ VARIABLE: { "const": VARIABLE } }));
    search["outputSchema"] = json!({ "type": "object" });
    Toy::start(Transport::Stdio, vec![search], |_, _, _| fine()).await
}

/// A proxy that has passed on one call, and still runs.
async fn proxy_after_a_call(folder: &Folder, toy: &Toy) -> tokio::process::Child {
    let mut command = folder.command("proxy --record r.jsonl", &toy.target());
    let mut proxy =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let params = json!({ "name": format!("search{VARIABLE}"), "arguments": { VARIABLE: VARIABLE } });
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    proxy.stdin.as_mut().unwrap().write_all(format!("{call}\n").as_bytes()).await.unwrap();
    BufReader::new(proxy.stdout.as_mut().unwrap()).read_line(&mut String::new()).await.unwrap();
    proxy
}

#[tokio::test]
async fn a_proxy_that_is_started_twice_or_again_keeps_every_recording() {
    let folder = Folder::new();
    let toy = toy().await;
    let both = [proxy_after_a_call(&folder, &toy).await, proxy_after_a_call(&folder, &toy).await];
    for mut proxy in both {
        proxy.wait().await.unwrap();
    }
    proxy_after_a_call(&folder, &toy).await.wait().await.unwrap();
    for name in ["r.jsonl", "r.2.jsonl", "r.3.jsonl"] {
        assert_eq!(folder.read(name).matches("tools/call").count(), 1, "{name}");
        assert_eq!(folder.mode(name), "0600");
    }
}

#[tokio::test]
async fn an_output_that_is_an_input_or_another_kind_of_file_is_refused() {
    let folder = Folder::new();
    let toy = toy().await;
    proxy_after_a_call(&folder, &toy).await.wait().await.unwrap();
    folder.write("own.yaml", "scenario: 1\nsteps: [{ pause: 1 }]");
    let before = [folder.read("r.jsonl"), folder.read("own.yaml")];
    let lines = [
        "replay r.jsonl --scenario r.jsonl",
        "replay r.jsonl --html r.jsonl",
        "replay r.jsonl --judge --transcript r.jsonl",
        "replay r.jsonl --out ./r.jsonl -- false",
        "check --transcript r.jsonl -- /no/such/program",
        "snapshot r.jsonl -- true",
        "check --baseline r.jsonl --update-baseline -- true",
        "check --json r.jsonl -- true",
        "run own.yaml --junit ../work/own.yaml -- true",
    ];
    for line in lines {
        folder.run(line, &[]).await.expect(2, "error");
        assert_eq!([folder.read("r.jsonl"), folder.read("own.yaml")], before, "{line}");
    }
}

#[tokio::test]
async fn an_edited_finding_is_kept() {
    let folder = Folder::new();
    let toy = toy().await;
    let check = async || {
        let run = folder.judge(&format!("check --revision {LEGACY}"), &toy.target()).await;
        let found = run.failures().find(|result| result["id"] == "tools.output.conforms").unwrap();
        found["replay"].as_str().unwrap().to_owned()
    };
    let first = check().await;
    assert_eq!(check().await, first);
    folder.write(&first, &(folder.read(&first) + "# my notes\n"));
    assert_ne!(check().await, first);
    assert!(folder.read(&first).ends_with("# my notes\n"));
}

#[tokio::test]
async fn text_from_a_peer_or_a_recording_is_never_expanded() {
    let folder = Folder::new();
    let toy = toy().await;
    proxy_after_a_call(&folder, &toy).await.wait().await.unwrap();
    folder.run("replay r.jsonl --scenario made.yaml", &[]).await.expect(0, "");
    for line in ["check", "fuzz --cases 40 --seed 1", "fuzz --cases 1", "run made.yaml", "run findings"] {
        toy.take_calls();
        folder.run(line, &toy.target()).await.expect(1, "tools.output.conforms");
        let calls = json!(toy.take_calls()).to_string();
        assert!(calls.contains(VARIABLE) && !calls.contains("hunter2"), "{line}: {calls}");
    }
}

#[tokio::test]
async fn a_number_with_a_leading_zero_is_sent_as_text() {
    let toy = Toy::start(Transport::Stdio, vec![tool("t", json!({}))], |_, _, _| fine()).await;
    let folder = Folder::new();
    folder.write(
        "own.yaml",
        "scenario: 1\nsteps: [{ call: { tool: t, with: { zip: 01234, mode: 0755, n: 0, x: 0.5 } } }]",
    );
    folder.run("run own.yaml", &toy.target()).await.expect(0, "passed");
    assert_eq!(toy.take_calls(), [json!(["t", { "zip": "01234", "mode": "0755", "n": 0, "x": 0.5 }])]);
}

#[tokio::test]
async fn a_saved_finding_calls_no_tool_that_is_left_alone() {
    let mut erase = tool("erase", json!({}));
    erase["annotations"] = json!({});
    let toy = Toy::start(Transport::Stdio, vec![tool("get", json!({})), erase], |_, _, _| fine()).await;
    let call = json!({ "jsonrpc": "2.0", "id": "a", "method": "tools/call", "params": { "name": "erase", "arguments": {} } });
    let steps = [
        json!({ "call": { "tool": "erase" } }),
        json!({ "request": { "method": "tools/call", "params": call["params"] } }),
        json!({ "raw": { "text": call.to_string().replace("erase", "er\\u0061se") } }),
        json!({ "raw": { "base64": BASE64_STANDARD.encode(call.to_string()) } }),
        json!({ "parallel": [{ "call": { "tool": "erase" } }] }),
    ];
    let folder = Folder::new();
    for (at, step) in steps.iter().enumerate() {
        let finding = json!({ "scenario": 1, "tags": ["fuzz"], "revisions": [LEGACY], "transports": ["stdio"],
            "finding": { "id": "fuzz.crash", "subject": "x" }, "steps": [step] });
        folder.write(&format!("findings/{at}.yaml"), &finding.to_string());
    }
    let erasures = || toy.take_calls().iter().filter(|call| call[0] == "erase").count();
    folder.run("fuzz --cases 5", &toy.target()).await.expect(0, "left alone: 1 tool");
    assert_eq!(erasures(), 0);
    folder.run("run findings", &toy.target()).await.expect(0, "passed");
    assert_eq!(erasures(), steps.len());
}

#[tokio::test]
async fn a_run_that_cannot_start_leaves_no_older_report() {
    let folder = Folder::new();
    let reports = ["old.html", "old.json", "old.xml", "old.sarif"];
    for name in reports {
        folder.write(name, "all is well");
    }
    folder
        .run("check --html old.html --json old.json --junit old.xml --sarif old.sarif -- false", &[])
        .await
        .expect(2, "");
    assert!(reports.iter().all(|name| !folder.read(name).contains("all is well")));
    assert!(folder.read("old.html").contains("no verdict"));
    folder.run("merge old.json", &[]).await.expect(2, "no verdict");
}
