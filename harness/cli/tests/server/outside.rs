//! The server against software that we did not write: the official suite, both official clients, and KiCad.

use std::path::Path;

use serde_json::Value;
use tokio::process::Command;

use crate::common;
use crate::common::{LEGACY, MODERN, peer_table};
use crate::support::{Api, Server, text};

async fn stdout_of(command: &mut Command) -> String {
    let output = command.kill_on_drop(true).output().await.expect("the program is installed");
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{stdout}\n{stderr}");
    stdout
}

fn kicad_cli() -> Command {
    Command::new(common::kicad_cli())
}

fn peer(name: &str) -> Command {
    let mut command = Command::new(common::peer());
    command.env("PEER_TABLES", peer_table()).arg(name);
    command
}

#[tokio::test]
#[ignore = "outside: needs the official suite"]
async fn the_official_suite_passes_in_both_eras() {
    for (revision, scenarios) in [(LEGACY, 30), (MODERN, 37)] {
        let folder = tempfile::tempdir().unwrap();
        let server = Server::start(folder.path(), &["--profile", "conformance"]).await;
        let mut suite = peer("official-suite");
        suite
            .args(["server", "--url", server.api.fact("url"), "--requirements", revision, "-o"])
            .arg(folder.path());
        let report = stdout_of(&mut suite).await;
        // The scenarios that a revision does not require are listed a second time, indented.
        let count = |mark: &str| report.lines().filter(|line| line.starts_with(mark)).count();
        let required = |mark: &str| count(mark) - count(&format!("  {mark}"));
        assert_eq!((required("✓"), required("✗")), (scenarios, 0), "{report}");
        if revision == MODERN {
            assert_eq!((count("✓ tasks-"), count("✗ tasks-")), (10, 0), "{report}");
        }
    }
}

/// KiCad's errors on a design, which must have no open connection.
async fn kicad_faults(api: &Api, design: &str, folder: &Path) -> Vec<Value> {
    for file in ["board.kicad_pcb", "board.kicad_pro"] {
        let export = api.operator_get(&format!("designs/{design}/{file}")).send().await.unwrap();
        std::fs::write(folder.join(file), export.error_for_status().unwrap().bytes().await.unwrap()).unwrap();
    }
    let mut check = kicad_cli();
    check.current_dir(folder).args(["pcb", "drc", "--format", "json", "-o", "drc.json", "board.kicad_pcb"]);
    stdout_of(&mut check).await;
    let report: Value = serde_json::from_slice(&std::fs::read(folder.join("drc.json")).unwrap()).unwrap();
    assert_eq!(report["unconnected_items"], serde_json::json!([]));
    let found = report["violations"].as_array().unwrap().iter();
    found.filter(|one| one["severity"] == "error").cloned().collect()
}

/// Runs a client's script, approves all that it asks for, and has KiCad check the design that it names.
async fn client_job(client: &str, job: &str) {
    let folder = tempfile::tempdir().unwrap();
    let demos = stdout_of(kicad_cli().arg("--demos")).await;
    let Server { api, process: _process } = Server::start(folder.path(), &["--boards", demos.trim()]).await;
    let operator = async {
        loop {
            let pending = crate::support::eventually("a proposal", async || {
                api.operator_read("proposals").await["data"]["pending"].get(0).cloned()
            });
            let path = format!("proposals/{}/approve", text(&pending.await["id"]));
            assert_eq!(api.operator_post(&path, serde_json::json!({})).await["status"], "applied");
        }
    };
    let mut script = peer(client);
    stdout_of(peer("--install").arg(client)).await;
    let design = tokio::select! {
        printed = stdout_of(script.args([job, api.fact("url")])) => printed,
        never = operator => never,
    };
    assert_eq!(kicad_faults(&api, design.trim(), folder.path()).await, Vec::<Value>::new());
}

#[tokio::test]
#[ignore = "outside: needs the Python SDK and KiCad"]
async fn the_python_client_builds_a_board_and_reroutes_a_demo() {
    client_job("python-designer", "build").await;
    client_job("python-designer", "reroute").await;
}

#[tokio::test]
#[ignore = "outside: needs the TypeScript SDK and KiCad"]
async fn the_typescript_client_builds_a_board_and_reroutes_a_demo() {
    client_job("typescript-designer", "build").await;
    client_job("typescript-designer", "reroute").await;
}
