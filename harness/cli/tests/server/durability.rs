//! Stored data, through crashes, a full disk and a damaged file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::{Value, json};
use tokio::process::Command;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::common::{MCPROVE, repository};
use crate::support::{Api, Server, refusal, text};

const STORED: [&str; 4] = ["--data", "data", "--writes", "on"];
const ROUNDS: usize = 100;
const WRITERS: usize = 4;

/// A rename to a name that is used once, so that the history shows how often it landed.
#[derive(Clone)]
struct Write {
    actor: String,
    design: String,
    marker: String,
}

impl Write {
    async fn send(&self, api: &Api) -> Option<Value> {
        let arguments = json!({ "designId": self.design, "name": self.marker, "action_id": self.marker });
        api.try_call(&self.actor, "designer_rename_design", arguments).await
    }
}

async fn create(api: &Api) -> String {
    text(&api.call("owner", "designer_create_design", json!({ "name": "start" })).await["data"]["designId"])
        .to_owned()
}

/// How often each name was given to these designs.
async fn landed(api: &Api, designs: &[String]) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for design in designs {
        let mut from = json!(1_000_000);
        while !from.is_null() {
            let page = json!({ "designId": design, "fromRevision": from, "limit": 1_000 });
            let mut history = api.call("reader", "designer_get_history", page).await;
            let changes = history["data"]["changes"].as_array().unwrap().iter();
            for change in changes.filter(|change| change["tool"] == "designer_rename_design") {
                *counts.entry(text(&change["summary"]).split('"').nth(1).unwrap().to_owned()).or_default() +=
                    1;
            }
            from = history["data"]["nextRevision"].take();
        }
    }
    counts
}

/// Kills the server while every writer is busy. Returns each write, and its reply if one came.
async fn write_until_killed(
    mut server: Server,
    designs: &[String],
    round: usize,
) -> Vec<(Write, Option<Value>)> {
    let (acknowledge, mut acknowledged) = mpsc::unbounded_channel();
    let mut writers = JoinSet::new();
    for (writer, design) in designs.iter().cycle().take(WRITERS).cloned().enumerate() {
        let api = server.api.clone();
        let acknowledge = acknowledge.clone();
        writers.spawn(async move {
            let mut sent = Vec::new();
            while sent.last().is_none_or(|(_, reply): &(_, Option<_>)| reply.is_some()) {
                let marker = format!("{round}.{writer}.{}", sent.len());
                let write = Write { actor: format!("writer{writer}"), design: design.clone(), marker };
                let reply = write.send(&api).await;
                sent.push((write, reply));
                acknowledge.send(()).unwrap();
            }
            sent
        });
    }
    for _ in 0..=round % 7 {
        acknowledged.recv().await;
    }
    server.process.kill().await.unwrap();
    writers.join_all().await.concat()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hundred_kills_during_concurrent_writes_lose_none_and_double_none() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = Server::start(folder.path(), &STORED).await;
    let designs = [create(&server.api).await, create(&server.api).await];
    let mut expected = BTreeMap::new();
    for round in 0..ROUNDS {
        let sent = write_until_killed(server, &designs, round).await;
        server = Server::start(folder.path(), &STORED).await;
        // Only unanswered writes are sent again, since a repeat would repair a lost one.
        for (write, reply) in sent {
            let reply = if reply.is_some() { reply } else { write.send(&server.api).await };
            assert_eq!(reply.unwrap()["status"], "applied");
            expected.insert(write.marker, 1);
        }
    }
    assert!(expected.len() > ROUNDS * WRITERS);
    assert_eq!(landed(&server.api, &designs).await, expected);
    let trail = server.api.operator_read("audit?limit=10000").await["data"]["entries"].take();
    let audited: BTreeSet<_> = trail
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|entry| entry["arguments"]["action_id"].as_str())
        .collect();
    assert!(audited.into_iter().eq(expected.keys()), "a write has no audit entry");
}

#[tokio::test]
async fn a_full_disk_refuses_writes_clearly_and_loses_nothing() {
    let folder = tempfile::tempdir().unwrap();
    // A limit on file size fails writes as a full disk does, and needs no privilege.
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"trap '' XFSZ; ulimit -f 1000; exec "$@""#, "sh", MCPROVE, "serve"]).args(STORED);
    limited.current_dir(folder.path()).kill_on_drop(true);
    let mut server = Server::launch(limited, folder.path()).await;
    let designs = [create(&server.api).await];
    let mut expected = BTreeMap::new();
    let refused = loop {
        let write =
            Write { actor: "writer".into(), design: designs[0].clone(), marker: expected.len().to_string() };
        let reply = write.send(&server.api).await.unwrap();
        if reply["ok"] == false {
            assert_eq!(reply["error"]["code"], "storage");
            assert!(text(&reply["summary"]).starts_with("The disk is full"), "{reply}");
            break write;
        }
        expected.insert(write.marker, 1);
        assert!(expected.len() < 1_000, "the disk never filled");
    };
    assert!(!expected.is_empty());
    assert_eq!(landed(&server.api, &designs).await, expected);

    server.process.kill().await.unwrap();
    let server = Server::start(folder.path(), &STORED).await;
    assert_eq!(landed(&server.api, &designs).await, expected);
    assert_eq!(refused.send(&server.api).await.unwrap()["status"], "applied", "its action_id is not spent");
}

async fn stored_database(folder: &Path) -> Vec<u8> {
    let mut server = Server::start(folder, &STORED).await;
    create(&server.api).await;
    assert!(server.terminate().await.success());
    std::fs::read(folder.join("data/mcprove.db")).unwrap()
}

#[tokio::test]
async fn a_database_that_cannot_be_used_is_named_and_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let good = stored_database(folder.path()).await;
    let overwritten = |at: usize, bytes: &[u8]| [&good[..at], bytes, &good[at + bytes.len()..]].concat();
    let cases = [
        (b"not a database, but long enough to be taken for one".repeat(100), "is damaged"),
        (good[..good.len() / 2].to_vec(), "is damaged"),
        (overwritten(4_096, &[0xff; 8_192]), "is damaged"),
        // SQLite's header keeps the user's version at 60, and the application's id at 68.
        (overwritten(60, &99_u32.to_be_bytes()), "has format 99"),
        (overwritten(68, b"ELSE"), "belongs to another program"),
    ];
    let path = folder.path().join("data/mcprove.db");
    for (bytes, cause) in cases {
        std::fs::write(&path, &bytes).unwrap();
        let message = refusal(folder.path(), &STORED).await;
        assert!(message.contains("mcprove.db") && message.contains(cause), "{cause}: {message}");
        assert!(std::fs::read(&path).unwrap() == bytes, "{cause}: the file was changed");
    }
}

#[tokio::test]
async fn a_damaged_design_fails_alone() {
    let folder = tempfile::tempdir().unwrap();
    let mut bytes = stored_database(folder.path()).await;
    let delta = bytes.windows(9).position(|start| start == br#"{"board":"#).unwrap();
    bytes[delta] = b'?';
    std::fs::write(folder.path().join("data/mcprove.db"), bytes).unwrap();
    let Server { api, process: _process } = Server::start(folder.path(), &STORED).await;
    let summary = api.try_call("owner", "designer_get_design_summary", json!({})).await.unwrap();
    assert!(text(&summary["summary"]).starts_with("The database is damaged"), "{summary}");
    create(&api).await;
}

#[tokio::test]
async fn a_second_server_cannot_share_the_database() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(folder.path(), &STORED).await;
    assert!(refusal(folder.path(), &STORED).await.contains("Another server is using the database"));
    create(&server.api).await;
}

/// `format-1.db` was written by the first release.
#[tokio::test]
async fn a_database_of_format_1_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("data")).unwrap();
    let path = folder.path().join("data/mcprove.db");
    std::fs::copy(repository().join("fixtures/server/format-1.db"), &path).unwrap();
    let mut server = Server::start(folder.path(), &STORED).await;
    let api = &server.api;
    assert_eq!(api.operator_read("audit").await["summary"], "The last 7 calls.");
    let summary = api.call("ana", "designer_get_design_summary", json!({})).await["data"].take();
    let facts = ["name", "revision", "parts", "traces", "vias", "zones"].map(|key| summary[key].clone());
    assert_eq!(json!(facts), json!(["Sampler", 3, 3, 6, 2, 1]));
    let threads = api.call("ana", "review_comments", json!({})).await;
    assert_eq!(threads["data"]["threads"][0]["messages"][1]["text"], "It is shorter.");
    let repeat = json!({ "moves": [{ "ref": "R1", "xMm": 24, "yMm": 8 }], "action_id": "move" });
    assert_eq!(api.call("ana", "pcb_place_footprints", repeat).await["data"]["revision"], 2);
    assert_eq!(
        api.operator_read("allowances").await["data"]["allowances"][0]["tool"],
        "pcb_set_design_rules"
    );
    let card = api.operator_read("proposals").await["data"]["pending"][0].take();
    assert_eq!(card["reason"], "long ".repeat(40) + "end");
    let approved = api.operator_post(&format!("proposals/{}/approve", text(&card["id"])), json!({})).await;
    assert_eq!(approved["status"], "applied");
    for _ in 0..3 {
        api.call("ana", "designer_undo", json!({})).await;
    }
    let export = api.operator_get(&format!("designs/{}/board.kicad_pcb", text(&summary["designId"])));
    assert_eq!(export.send().await.unwrap().text().await.unwrap().matches("(segment").count(), 6);
    assert!(server.terminate().await.success());
    assert_eq!(std::fs::read(path).unwrap()[60..64], 2_u32.to_be_bytes());
}

#[tokio::test]
async fn an_empty_token_file_is_replaced_and_config_files_follow_the_port() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = Server::start(folder.path(), &STORED).await;
    let grant = server.api.operator_post("actors", json!({ "client": "ana" })).await["data"].take();
    server.terminate().await;
    std::fs::write(folder.path().join("data/operator.token"), "").unwrap();
    let Server { api, process: _process } = Server::start(folder.path(), &STORED).await;
    assert_eq!(api.operator_read("state").await["ok"], true);
    let config: Value = serde_json::from_slice(&std::fs::read(text(&grant["configFile"])).unwrap()).unwrap();
    assert_eq!(config["mcpServers"]["mcprove"]["url"], api.fact("url"));
}
