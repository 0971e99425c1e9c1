//! Faults in how a server reads its bytes, which no server script can have.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mcprove_core::wire::{Revision, Transport};
use mcprove_harness::drivers::client;
use mcprove_harness::{Outcome, Target};
use mcprove_net::settings::Settings;
use mcprove_net::task::spawn_owned;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::common::MCPROVE;
use crate::probes::{run_check, script, worst};

pub const RULES: [&str; 4] =
    ["framing.split-request", "framing.shared-write", "http.header.name-case", "cancel.race-tolerated"];

/// What the server makes of one read.
type Reading = fn(&str) -> String;

async fn pass_on(mut client: TcpStream, port: u16, reading: Reading) {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    let (mut from_client, mut to_client) = client.split();
    let (mut from_server, mut to_server) = server.split();
    let inward = async {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(read @ 1..) = from_client.read(&mut buffer).await {
            to_server.write_all(reading(&String::from_utf8_lossy(&buffer[..read])).as_bytes()).await.ok();
        }
    };
    tokio::select! { () = inward => {}, _ = tokio::io::copy(&mut from_server, &mut to_client) => {} }
}

async fn outcome(id: &str, transport: Transport, reading: Reading) -> Outcome {
    let settings = Settings {
        revisions: vec![Revision::MODERN],
        timeout: Duration::from_secs(2),
        ..Settings::default()
    };
    let needs_header =
        serde_json::json!({ "where": { "$.headers['mcp-method']": { "exists": false } }, "status": 400 });
    let serves = if transport == Transport::Http { vec![needs_header] } else { Vec::new() };
    let server = client::host_for(&script(serves), &settings).listen(0, transport).await.unwrap();
    let front = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = front.local_addr().unwrap().port();
    let _accepting = spawn_owned(async move {
        let server = server;
        while let Ok((client, _)) = front.accept().await {
            tokio::spawn(pass_on(client, server.port, reading));
        }
    });
    let target = match transport {
        Transport::Stdio => Target::stdio([MCPROVE, "relay", &port.to_string()]),
        _ => Target::url(format!("http://127.0.0.1:{port}/mcp")),
    };
    worst(&run_check(id, &target, &settings).await, id).unwrap().0
}

#[tokio::test]
async fn a_server_that_takes_each_read_for_a_message_fails() {
    // A busy machine can join the pieces, so the stimulus gets several tries.
    for _ in 0..20 {
        if outcome(RULES[0], Transport::Stdio, |read| format!("{}\n", read.trim_end())).await == Outcome::Fail
        {
            return;
        }
    }
    panic!("the split request never showed");
}

#[tokio::test]
async fn a_server_that_takes_only_the_first_message_of_a_read_fails() {
    let first_line: Reading = |read| {
        let repeats = read.matches("server/discover").count() > 1;
        read.split_inclusive('\n').take(if repeats { 1 } else { usize::MAX }).collect()
    };
    assert_eq!(outcome(RULES[1], Transport::Stdio, first_line).await, Outcome::Fail);
}

#[tokio::test]
async fn a_server_that_knows_only_lower_case_names_fails() {
    assert_eq!(outcome(RULES[2], Transport::Http, |read| read.replace("Mcp-", "Not-")).await, Outcome::Fail);
    assert_eq!(outcome(RULES[2], Transport::Http, str::to_owned).await, Outcome::Pass);
}

#[tokio::test]
async fn a_server_that_a_late_cancellation_confuses_fails() {
    static IS_CONFUSED: AtomicBool = AtomicBool::new(false);
    let confused: Reading = |read| {
        IS_CONFUSED.fetch_or(read.contains("notifications/cancelled"), Ordering::Relaxed);
        read.replace("discover", if IS_CONFUSED.load(Ordering::Relaxed) { "unknown" } else { "discover" })
    };
    assert_eq!(outcome(RULES[3], Transport::Stdio, confused).await, Outcome::Fail);
}
