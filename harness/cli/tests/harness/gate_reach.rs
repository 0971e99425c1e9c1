//! A green gate means that the server still works, and a baseline entry hides one failure.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU16};

use mcprove_core::wire::Transport;
use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::common::repository;
use crate::mocks::{is_echo_call, legal, mock, result_for, text};
use crate::support::Folder;
use crate::toy::{Act, Toy, fine, tool};

async fn init(folder: &Folder, url: &str) {
    folder.run(&format!("init --url {url}"), &[]).await.expect(0, "commit them");
    folder.write("mcprove.toml", &folder.read("mcprove.toml").replace("cases = 1000", "cases = 20"));
    folder.run("gate", &[]).await.expect(0, "passed");
}

#[tokio::test]
async fn a_tool_that_stops_working_is_no_pass() {
    let status = Arc::new(AtomicU16::new(0));
    let current = status.clone();
    let server = mock(move |request| match current.load(SeqCst) {
        0 => None,
        _ if !is_echo_call(request) => None,
        200 => Some(result_for(
            request,
            json!({ "isError": true, "content": [{ "type": "text", "text": "down" }] }),
        )),
        status => Some(ResponseTemplate::new(status)),
    })
    .await;
    let folder = Folder::new();
    init(&folder, &server.uri()).await;
    for (broken, exit) in [(401, 2), (503, 2), (500, 1), (200, 1)] {
        status.store(broken, SeqCst);
        folder.run("gate", &[]).await.expect(exit, "gate.tool-works");
    }
}

#[tokio::test]
async fn a_revision_that_is_gone_fails_the_gate() {
    let is_gone = Arc::new(AtomicBool::new(false));
    let current = is_gone.clone();
    let server = mock(move |request| {
        let body = text(request).replace("2025-03-26", "2025-11-25").into();
        current.load(SeqCst).then(|| legal(&wiremock::Request { body, ..request.clone() }))
    })
    .await;
    let folder = Folder::new();
    init(&folder, &server.uri()).await;
    is_gone.store(true, SeqCst);
    folder.run("gate", &[]).await.expect(1, "error[gate.revision-spoken]");
    folder.run("gate --update-baseline", &[]).await.expect(0, "passed");
}

#[tokio::test]
async fn scenarios_that_decide_nothing_give_no_verdict() {
    let toy = Toy::start(Transport::Stdio, vec![tool("a", json!({}))], |_, _, _| fine()).await;
    let folder = Folder::new();
    let entry = format!("command = {:?}\nscenarios = ['own']\nfindings = 'kept'", &toy.target()[1..]);
    folder.write("mcprove.toml", &format!("config = 1\n[servers.a]\n{entry}"));
    folder.write("kept/f.yaml", "scenario: 1\nsteps: [{ call: { tool: a } }]");
    folder.write("own/README.md", "");
    folder.run("gate", &[]).await.expect(2, "it holds no scenario");
    folder.write("own/a.yaml", "scenario: 1\nrevisions: ['2026-07-28']\nsteps: [{ call: { tool: none } }]");
    folder.run("gate", &[]).await.expect(2, "nothing was decided by the scenarios");
    folder.write("own/b.yaml", "scenario: 1\nsteps: [{ call: { tool: a } }]");
    folder.run("gate", &[]).await.expect(0, "passed");
}

#[tokio::test]
async fn another_step_or_symptom_is_a_new_failure() {
    let broken = Arc::new(std::sync::Mutex::new(""));
    let current = broken.clone();
    let tools = vec![tool("a", json!({})), tool("b", json!({}))];
    let toy = Toy::start(Transport::Stdio, tools, move |name, _, _| {
        if *current.lock().unwrap() == name { Act::Error(-32603) } else { fine() }
    })
    .await;
    let folder = Folder::new();
    let steps = "  - call: { tool: a }\n  - call: { tool: b }\n    expect: { $.text: nope }\n";
    folder.write("own.yaml", &format!("scenario: 1\nsteps:\n{steps}"));
    let line = "run own.yaml --baseline known.json";
    folder.run(&format!("{line} --update-baseline"), &toy.target()).await.expect(0, "in the baseline");
    folder.write("own.yaml", &format!("scenario: 1\nsteps:\n  - pause: 0.001\n{steps}"));
    folder.run(line, &toy.target()).await.expect(0, "in the baseline");
    for tool in ["a", "b"] {
        *broken.lock().unwrap() = tool;
        folder.run(line, &toy.target()).await.expect(1, "the baseline has another failure of this rule");
    }
}

#[tokio::test]
async fn a_baseline_of_version_1_becomes_version_2_and_keeps_its_entries() {
    let folder = Folder::new();
    let toy = crate::gating::toy().await;
    for file in repository().join("fixtures/formats/1").read_dir().unwrap().map(Result::unwrap) {
        let text = std::fs::read_to_string(file.path()).unwrap().replace("toy-server", &toy.command_line());
        folder.write(file.file_name().to_str().unwrap(), &text);
    }
    folder.run("gate --update-baseline", &[]).await.expect(0, "2 in the baseline");
    let stored = std::fs::read_to_string(repository().join("fixtures/formats/2/baseline.json")).unwrap();
    let json = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(json(&folder.read("baseline.json")), json(&stored), "{}", folder.read("baseline.json"));
    folder.run("gate", &[]).await.expect(0, "2 in the baseline");
}
