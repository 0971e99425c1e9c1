//! HTTP+SSE in the scripted server and in replay, clients with no session id, and replayed requests beside the protocol.

use serde_json::{Value, json};

use crate::common::{LEGACY, MCPROVE};
use crate::support::{Folder, interrupt, words};

#[tokio::test]
async fn a_script_is_served_recorded_replayed_and_shrunk_over_sse() {
    let folder = Folder::new();
    let script = "scenario: 1\nsteps: [{ serve: { on: tools/call, result: { content: [{ type: text, text: é€ }] }, cut_at: [€] } }]";
    folder.write("script.yaml", script);
    let (_server, url) = folder.listener("client --listen --sse --script script.yaml").await;
    let (proxy, url) = folder.listener(&format!("proxy --record sse.jsonl --url {url}")).await;
    folder.run(&format!("call first_tool --url {url}"), &[]).await.expect(0, "é€");
    assert!(interrupt(proxy).await.1.contains("passed: 0 errors"));
    assert!(folder.read("sse.jsonl").contains(r#""transport":"sse""#));

    let (_replay, url) = folder.listener("replay sse.jsonl").await;
    assert!(url.ends_with("/sse"));
    folder.run(&format!("call first_tool --url {url}"), &[]).await.expect(0, "é€");

    let client = words(["--", MCPROVE, "call", "first_tool", "--url", "{sse}"]);
    folder.run("replay sse.jsonl --fails-with é€ --time 5", &client).await.expect(1, "shrunk from");
    folder.run("replay sse.min.jsonl --fails-with é€ --no-shrink", &client).await.expect(1, "failed: ");
}

#[tokio::test]
async fn a_client_is_judged_over_sse() {
    let client = words(["--", MCPROVE, "call", "first_tool", "--url", "{sse}"]);
    let run = Folder::new().judge(&format!("client --case client.text --revision {LEGACY}"), &client).await;
    assert!(run.has_passed("client.text.long"), "{}", run.text);
    assert!(run.results().any(|result| result["id"] == "client.text.long" && result["transport"] == "sse"));
}

async fn post(client: &reqwest::Client, url: &str, id: Option<u64>, method: &str, params: Value) {
    let mut message = json!({ "jsonrpc": "2.0", "method": method, "params": params });
    if let Some(id) = id {
        message["id"] = id.into();
    }
    let request = client.post(url).header("accept", "application/json, text/event-stream");
    let response = request.header("mcp-protocol-version", LEGACY).json(&message).send().await.unwrap();
    response.error_for_status().unwrap().bytes().await.unwrap();
}

#[tokio::test]
async fn the_proxy_keeps_clients_with_no_session_id_apart_and_still_sees_a_reused_id() {
    let folder = Folder::new();
    folder.write(
        "script.yaml",
        "scenario: 1\nsteps: [{ serve: { on: initialize, headers: { mcp-session-id: null } } }]",
    );
    let (_server, server) = folder.listener("client --listen --script script.yaml").await;
    for (ids, is_reused) in [([1, 2], false), ([1, 1], true)] {
        let (proxy, url) = folder.listener(&format!("proxy --record r.jsonl --url {server}")).await;
        let clients = [(); 2].map(|()| reqwest::Client::builder().no_proxy().build().unwrap());
        let hello = json!({ "protocolVersion": LEGACY, "capabilities": {}, "clientInfo": { "name": "same", "version": "1" } });
        let steps = [(Some(0), "initialize", hello), (None, "notifications/initialized", json!({}))];
        for (id, method, params) in steps.into_iter().chain(ids.map(|id| (Some(id), "tools/list", json!({}))))
        {
            for client in &clients {
                post(client, &url, id, method, params.clone()).await;
            }
        }
        let report = interrupt(proxy).await.1;
        assert_eq!(report.contains("jsonrpc.id.unique-in-session"), is_reused, "{report}");
        assert!(is_reused || report.contains("passed: 0 errors"), "{report}");
    }
}

#[tokio::test]
async fn requests_beside_the_protocol_are_replayed_by_method_and_path() {
    let folder = Folder::new();
    let mut lines = vec![json!({ "transcript": 1 })];
    lines.push(
        json!({ "ms": 0, "link": 1, "opened": { "actor": "client", "transport": "http", "revision": null } }),
    );
    let exchanges =
        [("/register", r#"{"client_name":"a"}"#, "registered"), ("/token", "grant_type=a", "granted")];
    for (exchange, (target, body, answer)) in exchanges.into_iter().enumerate() {
        for (kind, event) in [
            ("request", json!({ "method": "POST", "target": target, "headers": [] })),
            ("frame", json!({ "from": "client", "data": body })),
            ("response", json!({ "status": 200, "headers": [] })),
            ("frame", json!({ "from": "server", "data": answer })),
            ("ended", json!("complete")),
        ] {
            lines.push(json!({ "ms": 0, "link": 1, "exchange": exchange, kind: event }));
        }
    }
    folder.write("login.jsonl", &lines.iter().map(|line| format!("{line}\n")).collect::<String>());
    let (_replay, url) = folder.listener("replay login.jsonl").await;
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    for (target, body, answer) in exchanges.into_iter().rev() {
        let response = client.post(url.replace("/mcp", target)).body(body).send().await.unwrap();
        assert_eq!(response.text().await.unwrap(), answer);
    }
}
