//! The limits that the manual states: each refuses clearly, and leaves the server working.

use std::process::Stdio;
use std::time::Duration;

use reqwest::{Response, StatusCode};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::task::JoinSet;

use crate::common::{LEGACY, MODERN};
use crate::support::{Api, Server, initialize, last_message, request, serve, text};

const MESSAGE_LIMIT: usize = 4 << 20;

fn padded_to(size: usize) -> Value {
    let with = |padding: usize| {
        request(MODERN, 7, "prompts/list", json!({ "_meta": { "pad": "x".repeat(padding) } }))
    };
    with(size - with(0).to_string().len())
}

/// Everything that a stdio server answers to these messages.
async fn over_stdio(messages: impl Iterator<Item = Value>) -> Vec<Value> {
    let folder = tempfile::tempdir().unwrap();
    let mut process = serve(folder.path(), &[]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdin = process.stdin.take().unwrap();
    let input = messages.map(|one| format!("{one}\n")).collect::<String>();
    tokio::spawn(async move { stdin.write_all(input.as_bytes()).await.unwrap() });
    let output = process.wait_with_output().await.unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap().lines().map(last_message).collect()
}

#[tokio::test]
async fn a_message_holds_four_mebibytes() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(folder.path(), &[]).await;
    for (size, status) in
        [(MESSAGE_LIMIT + 1, StatusCode::PAYLOAD_TOO_LARGE), (MESSAGE_LIMIT, StatusCode::OK)]
    {
        assert_eq!(server.api.post(&padded_to(size)).send().await.unwrap().status(), status);
    }
    let replies = over_stdio([MESSAGE_LIMIT + 1, MESSAGE_LIMIT].map(padded_to).into_iter()).await;
    assert_eq!(
        (&replies[0]["id"], text(&replies[0]["error"]["message"])),
        (&json!(7), "the message is larger than 4 MiB")
    );
    assert!(replies[1]["result"]["prompts"].is_array());
}

#[tokio::test]
async fn one_subscription_beyond_1024_is_ended_at_once() {
    let listen = |id| {
        request(MODERN, id, "subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } }))
    };
    let folder = tempfile::tempdir().unwrap();
    let mut process = serve(folder.path(), &[]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdin = process.stdin.take().unwrap();
    let input = (0..1_025).map(|id| format!("{}\n", listen(id))).collect::<String>();
    let _still_open = tokio::spawn(async move { stdin.write_all(input.as_bytes()).await.map(|()| stdin) });
    let mut lines = crate::wire::lines(process.stdout.take().unwrap());
    let first_response = loop {
        let message = last_message(&lines.next_line().await.unwrap().unwrap());
        if message.get("id").is_some() {
            break message;
        }
    };
    assert_eq!(first_response["error"]["message"], "the server already has 1,024 subscriptions");
}

async fn open_session(api: &Api) -> Option<String> {
    let response = api.post(&initialize()).send().await.unwrap();
    let id = response.headers().get("mcp-session-id").map(|id| id.to_str().unwrap().to_owned());
    assert_eq!(
        response.status(),
        if id.is_some() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
    );
    response.bytes().await.unwrap();
    id
}

async fn open_stream(api: &Api, session: &str) -> Response {
    let get = api.http.get(api.fact("url")).header("accept", "text/event-stream");
    get.header("mcp-session-id", session).send().await.unwrap().error_for_status().unwrap()
}

#[tokio::test]
async fn session_1025_takes_the_place_of_the_longest_idle_one() {
    let folder = tempfile::tempdir().unwrap();
    let Server { api, process: _process } = Server::start(folder.path(), &[]).await;
    let busy = open_session(&api).await.unwrap();
    let idle = open_session(&api).await.unwrap();
    let _stream = open_stream(&api, &busy).await;
    for _ in 2..1_025 {
        crate::support::eventually("room for a session", async || open_session(&api).await).await;
    }
    for (session, status) in [(busy, StatusCode::OK), (idle, StatusCode::NOT_FOUND)] {
        let ping = api.post(&request(LEGACY, 1, "ping", json!({}))).header("mcp-session-id", session);
        assert_eq!(ping.send().await.unwrap().status(), status);
    }
}

#[tokio::test]
async fn a_ninth_stream_in_a_session_ends_the_oldest() {
    let folder = tempfile::tempdir().unwrap();
    let Server { api, process: _process } = Server::start(folder.path(), &[]).await;
    let session = open_session(&api).await.unwrap();
    let mut streams = Vec::new();
    for _ in 0..9 {
        streams.push(open_stream(&api, &session).await);
    }
    let oldest = tokio::time::timeout(Duration::from_secs(60), streams.remove(0).bytes()).await;
    assert!(oldest.is_ok_and(|body| body.is_ok()), "the oldest stream did not end");
    // A notification goes to one stream, which shows that the others are still there.
    let initialized = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
    api.post(&initialized).header("mcp-session-id", &session).send().await.unwrap();
    api.operator_post("settings", json!({ "writes": false })).await;
    let heard = streams.into_iter().map(|mut stream| {
        Box::pin(async move {
            while let Some(chunk) = stream.chunk().await.unwrap() {
                if String::from_utf8_lossy(&chunk).contains("tools/list_changed") {
                    return true;
                }
            }
            false
        })
    });
    assert!(futures_util::future::select_all(heard).await.0, "another stream ended too");
}

#[tokio::test]
async fn an_actor_runs_256_calls_at_once_and_others_are_unaffected() {
    let folder = tempfile::tempdir().unwrap();
    let Server { api, process: _process } = Server::start(folder.path(), &[]).await;
    let id = api.call("eager", "designer_delete_design", json!({})).await["proposal"]["id"].take();
    let mut waiting = JoinSet::new();
    for _ in 0..257 {
        let api = api.clone();
        let arguments = json!({ "proposalId": id, "timeoutSeconds": 240 });
        waiting.spawn(
            async move { api.try_call("eager", "assistant_await_proposal", arguments).await.unwrap() },
        );
    }
    assert_eq!(waiting.join_next().await.unwrap().unwrap()["error"]["code"], "rate_limit");
    api.call("calm", "designer_list_designs", json!({})).await;
    api.operator_post(&format!("proposals/{}/reject", text(&id)), json!({})).await;
    assert!(waiting.join_all().await.iter().all(|reply| reply["status"] == "rejected"));
}

#[test]
fn actor_10001_is_refused() {
    let server = mcprove_reference::InProcess::open(&mcprove_reference::Config::default()).unwrap();
    let pin = |instance: usize| server.call("crowd", &instance.to_string(), "designer_use_design", json!({}));
    // The operator, who made the sample design, is the first.
    assert!((1..10_000).all(|instance| pin(instance)["ok"] == true));
    assert_eq!(pin(10_000)["error"]["code"], "limit_reached");
    assert_eq!(pin(1)["ok"], true);
}
