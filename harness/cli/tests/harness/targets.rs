//! Targets on stdio that never start, hang, flood or die.

use mcprove_core::wire::Transport;
use serde_json::json;
use tokio::io::AsyncReadExt;

use crate::common::MCPROVE;
use crate::support::{Folder, interrupt, words};
use crate::toy::{Act, Toy, fine, tool};

#[tokio::test]
async fn a_program_that_is_no_server_gets_its_cause() {
    let cases = [
        ("exec /no/such/program", "exited with status 127"),
        ("echo 'KEY is not set' >&2; exit 3", "the server's stderr:\n  KEY is not set"),
        ("sleep 60", "did not answer within 1 s"),
        ("yes", "did not answer within 1 s"),
        ("tr -d '\\n' </dev/zero", "limit of 16 MiB"),
    ];
    let runs = cases.map(async |(script, cause)| {
        let patience = if cause.contains("1 s") { 1 } else { 60 };
        Folder::new()
            .run(&format!("check --start-timeout {patience} -- sh -c"), &words([script]))
            .await
            .expect(2, cause);
    });
    futures_util::future::join_all(runs).await;
    Folder::new().run("check -- /no/such/program", &[]).await.expect(2, "cannot start `/no/such/program`");
}

#[tokio::test]
async fn a_crashed_server_is_restarted_and_only_safe_tools_are_called() {
    let mut erase = tool("erase", json!({}));
    erase["annotations"] = json!({ "openWorldHint": false });
    let tools = vec![erase, tool("boom", json!({}))];
    let toy = Toy::start(Transport::Stdio, tools, |_, _, _| Act::Crash).await;
    let run = Folder::new().judge("check", &toy.target()).await;
    assert_eq!(run.expect(1, "left alone: 1 tool").failed("must"), ["survives.tool-calls"].into());
    assert!(
        run.has_passed("survives.deep-nesting") && run.has_passed("survives.odd-opening"),
        "{}",
        run.report
    );
    assert!(toy.take_calls().iter().all(|call| call[0] == "boom"));
}

#[tokio::test]
async fn a_hosts_config_names_the_target() {
    let folder = Folder::new();
    let toy = Toy::start(Transport::Stdio, vec![tool("t", json!({}))], |_, _, _| fine()).await;
    let config = json!({ "mcpServers": { "mine": { "command": MCPROVE, "args": toy.target()[2..] }, "other": { "command": "false" } } });
    folder.write(".mcp.json", &config.to_string());
    folder
        .run("check --config .mcp.json --server mine --strict", &[])
        .await
        .expect(0, "judged: mine over stdio");
}

#[tokio::test]
async fn nothing_outlives_ctrl_c() {
    let folder = Folder::new();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    // The relay is a grandchild whose input never ends, so only a signal closes its socket.
    let script = format!("sleep 60 | '{MCPROVE}' relay {} & wait", listener.local_addr().unwrap().port());
    let check = folder.command("check -- sh -c", &[script]).spawn().unwrap();
    let (mut socket, _) = listener.accept().await.unwrap();
    assert_eq!(interrupt(check).await.0, Some(130));
    let closed =
        tokio::time::timeout(std::time::Duration::from_secs(30), socket.read_to_end(&mut Vec::new()))
            .await
            .map(drop);
    assert!(closed.is_ok());
}
