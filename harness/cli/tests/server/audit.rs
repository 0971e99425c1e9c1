//! The audit trail has every call that was answered, whatever happens to the server next.

use mcprove_reference::{Config, InProcess};
use serde_json::{Value, json};

use crate::support::{Api, Server, text};

async fn trail(api: &Api, query: &str) -> Vec<Value> {
    serde_json::from_value(api.operator_read(&format!("audit?{query}")).await["data"]["entries"].take())
        .unwrap()
}

#[tokio::test]
async fn every_kind_of_call_is_there_once_and_in_order_after_a_kill() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = Server::start(folder.path(), &["--scratch", "."]).await;
    let api = &server.api;
    let before = trail(api, "").await.len();
    let asked = api.call("ana", "pcb_delete_routing", json!({ "nets": ["LED"] })).await;
    api.operator_post(&format!("proposals/{}/allow", text(&asked["proposal"]["id"])), json!({})).await;
    let allowance = api.operator_read("allowances").await["data"]["allowances"][0].take();
    api.operator_post("allowances/withdraw", allowance).await;
    api.call("ana", "designer_use_design", json!({})).await;
    let thread =
        api.operator_post("designs/sample/threads", json!({ "xMm": 1, "yMm": 1, "text": "a" })).await;
    for (action, body) in [("reply", json!({ "text": "b" })), ("resolve", json!({}))] {
        api.operator_post(&format!("threads/{}/{action}", text(&thread["data"]["threadId"])), body).await;
    }
    let token = api.operator_post("actors", json!({ "client": "ben" })).await["data"]["token"].take();
    api.operator_post("actors/end", json!({ "client": "ben" })).await;
    api.operator_post("settings", json!({ "budget": 1 })).await;
    api.try_call(
        "ana",
        "supplier_do",
        json!({ "action": "place_order", "params": { "mpn": "A", "quantity": 1 } }),
    )
    .await;
    api.try_call("ana", "designer_undo", json!({ "unknown": 1 })).await;
    api.call("ana", "designer_get_bom", json!({})).await;
    server.process.kill().await.unwrap();

    let server = Server::start(folder.path(), &["--scratch", "."]).await;
    let entries = trail(&server.api, "").await;
    let tools: Vec<&str> = entries.iter().rev().skip(before).map(|entry| text(&entry["tool"])).collect();
    let expected = "pcb_delete_routing allow withdraw designer_use_design comment reply resolve mint end_actor \
        settings supplier_do designer_undo designer_get_bom";
    assert_eq!(tools.join(" "), expected);
    assert!(!json!(entries).to_string().contains(text(&token)));
}

#[tokio::test]
async fn later_calls_push_out_the_entry_of_a_read_but_never_that_of_a_write() {
    let folder = tempfile::tempdir().unwrap();
    let mut config = Config::default();
    config.scratch = Some(folder.path().to_owned());
    let mut server = Server::start(folder.path(), &["--scratch", "."]).await;
    server.api.call("ana", "designer_rename_design", json!({ "name": "Early" })).await;
    server.api.call("ana", "designer_get_bom", json!({})).await;
    let read = trail(&server.api, "limit=1").await[0]["number"].as_u64().unwrap();
    server.terminate().await;
    let direct = InProcess::open(&config).unwrap();
    for _ in 0..10_000 {
        direct.call("ben", "1", "designer_use_design", json!({}));
    }
    drop(direct);

    let Server { api, process: _process } = Server::start(folder.path(), &["--scratch", "."]).await;
    api.call("ana", "designer_get_bom", json!({})).await;
    let page = trail(&api, &format!("before={}&limit=1", read + 1)).await;
    assert_eq!(page[0]["arguments"], json!({ "name": "Early" }));
}
