//! The proxy, and replay.

use std::process::Stdio;

use mcprove_core::shard;
use mcprove_core::wire::Transport;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::common::{LEGACY, MCPROVE};
use crate::support::{Folder, interrupt, words};
use crate::toy::{Act, Toy, fine, tool};

const SCENARIO: &str = "scenario: 1
steps:
  - call: { tool: open, with: { text: é } }
    save: { ticket: $.structuredContent.ticket }
  - call: { tool: close, with: { text: '${ticket}' } }
";

async fn toy(transport: Transport) -> Toy {
    let tools = ["open", "close", "noisy"].map(|name| tool(name, json!({ "text": { "type": "string" } })));
    let toy = Toy::start(transport, tools.into(), |name, given, state| match name {
        "open" => {
            state["ticket"] = format!("t-{}", shard::new_seed()).into();
            Act::Result(json!({ "content": [{ "type": "text", "text": "é" }], "structuredContent": state }))
        }
        "close" if given["text"] == state["ticket"] => fine(),
        "noisy" => Act::Noise,
        _ => Act::Error(-32602),
    });
    toy.await
}

fn call(id: u64, tool: &str, text: &str) -> String {
    json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": { "name": tool, "arguments": { "text": text } } }).to_string()
}

#[tokio::test]
async fn bytes_pass_unchanged_and_a_killed_recording_opens() {
    let folder = Folder::new();
    let mut proxy = folder.command("proxy --record cut.jsonl -- cat", &[]);
    let mut proxy =
        proxy.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let opening =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": { "protocolVersion": LEGACY } });
    let sent = [format!(" {opening} \r\n").as_bytes(), b"\xff hunter2hunter2\n"].concat();
    proxy.stdin.as_mut().unwrap().write_all(&sent).await.unwrap();
    let mut echoed = vec![0; sent.len()];
    tokio::io::AsyncReadExt::read_exact(proxy.stdout.as_mut().unwrap(), &mut echoed).await.unwrap();
    assert_eq!(echoed, sent);
    // Each side's fault is named, and only after the recording holds it.
    let mut said = BufReader::new(proxy.stderr.take().unwrap()).lines();
    while !said.next_line().await.unwrap().unwrap().contains("the server breaks stdio.stdout.clean") {}
    proxy.kill().await.unwrap();

    folder.write("cut.jsonl", &(folder.read("cut.jsonl") + "{\"ms\":9,\"li"));
    let judged = folder.judge("replay cut.jsonl --judge", &[]).await;
    let sides = |id: &str| {
        judged
            .failures()
            .filter(|result| result["id"] == id)
            .map(|result| &result["target"])
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (sides("stdio.stdin.clean"), sides("stdio.stdout.clean")),
        (vec![&json!("client")], vec![&json!("server")])
    );
    assert!(!judged.text.contains("hunter2") && judged.text.contains("${env.TEST_TOKEN}"));
}

#[tokio::test]
async fn a_recording_replays_and_becomes_a_scenario_on_both_transports() {
    let folder = Folder::new();
    let stdio = toy(Transport::Stdio).await;
    let http = toy(Transport::Http).await;
    folder.write("own.yaml", SCENARIO);
    let run = format!("run own.yaml --revision {LEGACY}");
    folder
        .run(&format!("{run} -- {MCPROVE} proxy --record stdio.jsonl"), &stdio.target())
        .await
        .expect(0, "passed");
    // The first start of the proxy only saw the revisions being detected.
    folder.run(&format!("{run} -- {MCPROVE} replay stdio.2.jsonl"), &[]).await.expect(0, "passed");

    let (proxy, url) = folder.listener(&format!("proxy --record http.jsonl --url {}", http.url())).await;
    folder.run(&format!("{run} --url {url}"), &[]).await.expect(0, "passed");
    assert!(interrupt(proxy).await.1.contains("passed: 0 errors"));
    let (_replay, url) = folder.listener("replay http.jsonl").await;
    folder.run(&format!("{run} --url {url}"), &[]).await.expect(0, "passed");

    folder.run("replay stdio.2.jsonl --scenario made.yaml", &[]).await.expect(0, "");
    assert!(folder.read("made.yaml").contains("text: \"${id2_1}\""), "{}", folder.read("made.yaml"));
    folder.run("run made.yaml", &stdio.target()).await.expect(0, "passed");
}

#[tokio::test]
async fn each_fault_has_its_effect() {
    let faults = [
        ("chunk=2", 0, "passed"),
        ("crlf", 0, "passed"),
        ("delay=0.1", 0, "passed"),
        ("delay=30", 1, "no response within 3 s"),
        ("drop", 1, "no response within 3 s"),
        ("double", 1, "a second response"),
        ("truncate", 1, "error[scenario.steps]"),
        ("disconnect", 1, "error[scenario.steps]"),
        ("status=500", 1, "status 500"),
        ("expire", 1, "status 404"),
    ];
    let runs = faults.map(async |(fault, status, text)| {
        let folder = Folder::new();
        let stdio = toy(Transport::Stdio).await;
        let http = toy(Transport::Http).await;
        folder.write("own.yaml", SCENARIO);
        let timeout = if text.contains("3 s") { 3 } else { 20 };
        let run = format!("run own.yaml --timeout {timeout} --revision {LEGACY}");
        let proxy = format!("proxy --record r.jsonl --fault {fault},tool=open");
        let (_proxy, url) = folder.listener(&format!("{proxy} --url {}", http.url())).await;
        folder.run(&format!("{run} --url {url}"), &[]).await.expect(status, text);
        let (status, text) =
            if text.starts_with("status") { (2, "for a server at a URL") } else { (status, text) };
        folder.run(&format!("{run} -- {MCPROVE} {proxy}"), &stdio.target()).await.expect(status, text);
    });
    futures_util::StreamExt::count(futures_util::StreamExt::buffer_unordered(
        futures_util::stream::iter(runs),
        4,
    ))
    .await;
}

#[tokio::test]
async fn a_proxy_with_faults_passes_on_a_last_line_that_has_no_end() {
    let server = words(["--", "printf", "{}\\n{\"last\":1}"]);
    let run = Folder::new().run("proxy --fault drop,tool=open", &server).await;
    assert!(run.text.contains("{}\n{\"last\":1}"), "{}", run.text);
}

#[tokio::test]
async fn a_recording_shrinks_while_the_failure_stays_and_departures_are_named() {
    let folder = Folder::new();
    let toy = toy(Transport::Stdio).await;
    let requests = [call(1, "open", "a"), call(2, "noisy", "b")].join("\n");
    let proxied = format!("echo '{requests}' | {MCPROVE} proxy --record bug.jsonl -- {}", toy.command_line());
    tokio::process::Command::new("sh")
        .args(["-c", &proxied])
        .current_dir(folder.path(""))
        .output()
        .await
        .unwrap();

    let client = |request: String| {
        words(["--", "sh", "-c", &format!("echo '{request}' | {{stdio}} | grep -v '^{{' && exit 3; exit 0")])
    };
    folder.run("replay bug.jsonl", &client(call(9, "noisy", "b"))).await.expect(1, "shrunk from 2 exchanges");
    assert!(
        folder.read("bug.min.jsonl").contains("debug: here")
            && !folder.read("bug.min.jsonl").contains("open\\")
    );
    folder
        .run("replay bug.min.jsonl --no-shrink", &client(call(9, "noisy", "b")))
        .await
        .expect(1, "printed: debug: here");
    let departed = folder.run("replay bug.jsonl", &client(call(1, "close", "a"))).await;
    departed.expect(
        0,
        "departure: message 1: the client sent tools/call close where the recording has tools/call open",
    );
}
