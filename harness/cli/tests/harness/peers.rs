//! Verdicts on software that we did not write. Each `must` failure here has been read against the specification.

use std::collections::BTreeSet;

use tokio::process::Command;

use crate::common::{LEGACY, MCPROVE, peer, repository};
use crate::manual::{blocks, page};
use crate::support::{Folder, Run, interrupt, words};

pub fn free_port() -> u16 {
    mcprove_net::serving::port_for_a_program().unwrap()
}

/// `place` is `stdio`, or the path of the endpoint.
pub fn server(name: &str, place: &str) -> Vec<String> {
    let port = free_port();
    match place {
        "stdio" => words(["--env", "MEMORY_FILE_PATH=${scratch}/memory.jsonl", "--", &peer(), name]),
        _ => words([
            "--url",
            &format!("http://127.0.0.1:{port}{place}"),
            "--start",
            &format!("{} {name} {port}", peer()),
        ]),
    }
    .into_iter()
    .chain((name == "filesystem").then(|| "${scratch}".into()))
    .collect()
}

async fn client(name: &str, flags: &str) -> Run {
    Folder::new().judge(&format!("client {flags} -- {} {name}", peer()), &[]).await
}

#[tokio::test]
#[ignore = "outside: needs the peers"]
async fn current_servers_fail_only_what_is_true() {
    // 2025-03-26 demands batches, which most SDKs never took.
    const BATCH: &str = "jsonrpc.batch.received";
    const ORIGIN: [&str; 2] = ["http.origin.rejected", "http.origin.validated"];
    let verdicts: [(&str, &str, &[&str]); 13] = [
        ("everything", "stdio", &[BATCH]),
        ("everything", "/mcp", &[ORIGIN[0], ORIGIN[1], "http.session.ended-404"]),
        ("everything-sse", "/sse", &[BATCH, ORIGIN[1]]),
        ("memory", "stdio", &[BATCH, "tasks.undeclared.ignored"]),
        ("filesystem", "stdio", &[BATCH, "tasks.undeclared.ignored"]),
        ("python-1", "stdio", &[BATCH, "logging.capability"]),
        ("python-1", "/mcp", &[BATCH, "jsonrpc.error.id-echo", "logging.capability"]),
        ("python-2", "stdio", &[BATCH]),
        ("python-2", "/mcp", &[BATCH]),
        ("fastmcp", "stdio", &[BATCH]),
        ("fastmcp", "/mcp", &[BATCH]),
        ("typescript-2", "stdio", &[BATCH, "stateless.no-carried-context"]),
        ("typescript-2", "/mcp", &[]),
    ];
    for (name, place, wanted) in verdicts {
        let is_small = name.contains(['1', '2']) || name == "fastmcp";
        let run = Folder::new()
            .judge(if is_small { "check --allow-writes" } else { "check" }, &server(name, place))
            .await;
        assert_eq!(
            run.failed("must"),
            BTreeSet::from_iter(wanted.iter().copied()),
            "{name} {place}\n{}",
            run.text
        );
        assert!(
            run.results().all(|result| result["outcome"] != "inconclusive"),
            "{name} {place}\n{}",
            run.text
        );
    }
}

#[tokio::test]
#[ignore = "outside: needs the peers"]
async fn each_published_server_bug_shows_and_its_fix_passes() {
    let bugs = [
        ("unknown-method-crash", "stdio", "survives.unknown-method"),
        ("cancel-crash", "stdio", "survives.cancellation"),
        ("crossed-replies", "/mcp", "isolation.colliding-ids"),
        ("split-utf8", "/mcp", "framing.text-intact"),
        ("root-combinator", "stdio", "host.schema.root-combinator"),
    ];
    for (bug, place, id) in bugs {
        let folder = Folder::new();
        let flags = "--revision 2025-03-26 --allow-tool echo --timeout 5";
        let buggy = folder.judge(&format!("check {flags}"), &server(&format!("{bug}.buggy"), place)).await;
        let finding = buggy
            .failures()
            .find(|result| result["id"] == id)
            .unwrap_or_else(|| panic!("{bug}\n{}", buggy.text));
        for (release, fails) in [("buggy", true), ("fixed", false)] {
            let line = format!("run {} {flags}", finding["replay"].as_str().unwrap());
            let again = folder.judge(&line, &server(&format!("{bug}.{release}"), place)).await;
            assert_eq!(again.has_passed(id), !fails, "{bug}.{release}\n{}", again.text);
        }
    }
}

#[tokio::test]
#[ignore = "outside: needs the peers"]
async fn each_published_client_bug_shows_and_its_fix_passes() {
    let bugs = [
        ("sse-line-separator", "client.sse.line-separator"),
        ("stream-end-hang", "client.cut.stream-empty"),
        ("priming-event", "client.sse.empty-data"),
        ("second-page", "pagination.followed"),
        ("session-gone", "client.session.gone"),
        ("duplicate-write", "client.write.not-repeated"),
    ];
    let runs = bugs.map(async |(bug, id)| {
        for (release, fails) in [("buggy", true), ("fixed", false)] {
            // The release that fixed this one also took up a newer revision.
            let revision = if bug == "priming-event" { "--revision 2025-06-18" } else { "" };
            let run = client(&format!("{bug}.{release}"), &format!("--case {id} {revision}")).await;
            let has_failed = run.failures().any(|result| result["id"] == id);
            assert_eq!((has_failed, run.has_passed(id)), (fails, !fails), "{bug}.{release}\n{}", run.text);
        }
    });
    for run in runs {
        run.await;
    }
}

#[tokio::test]
#[ignore = "outside: needs the peers"]
async fn the_typescript_client_opens_no_new_session_and_hangs_on_a_cut_stream() {
    let run = client("typescript-client", "").await;
    assert_eq!(run.failed("must"), ["http.session.reinitialize"].into());
    for hang in ["client.cut.after-comment", "client.cut.inside-event", "client.cut.stream-empty"] {
        assert!(run.failed("should").contains(hang), "{hang}");
    }
}

#[tokio::test]
#[ignore = "outside: needs the examples built, as `cargo test --workspace` does"]
async fn the_rmcp_client_fails_only_on_an_unknown_field() {
    let program = std::path::Path::new(MCPROVE).with_file_name("examples/rmcp_client");
    let run = Folder::new().judge(&format!("client -- {}", program.display()), &[]).await;
    assert_eq!(run.failed("must"), ["client.sse.unknown-field"].into(), "{}", run.text);
}

/// Python starts too slowly for every case, so these are the ones at its limits.
#[tokio::test]
#[ignore = "outside: needs the peers"]
async fn the_python_client_fails_on_a_byte_order_mark_and_not_for_its_size_limit() {
    let run = client("python-client", "--case client.sse.byte-order-mark --case client.sse.long-line").await;
    assert_eq!(run.failed("must"), ["client.sse.byte-order-mark"].into(), "{}", run.text);
    assert!(run.has_passed("client.sse.long-line"));
}

/// The steps of the manual's walk-through.
#[tokio::test]
#[ignore = "outside: needs the peers"]
async fn a_hang_goes_from_the_proxy_to_a_shrunk_replay() {
    let folder = Folder::new();
    let serve = page("docs/client-bugs.md");
    folder.write("separator.yaml", &blocks(&serve, "yaml")[0]);
    let (_server, url) = folder.listener("client --listen --script separator.yaml").await;
    let (proxy, url) = folder.listener(&format!("proxy --record hang.jsonl --url {url}")).await;
    let _client = Command::new(peer())
        .args(["sse-line-separator.buggy", &url])
        .kill_on_drop(true)
        .stderr(std::process::Stdio::null())
        .spawn();
    while !folder.read("hang.jsonl").contains('\u{2028}') {
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
    assert!(interrupt(proxy).await.1.contains("passed: 0 errors"));
    let replay = async |flags: &str, release: &str| {
        folder
            .run(&format!("replay {flags} --timeout 4 -- {} sse-line-separator.{release}", peer()), &[])
            .await
    };
    replay("hang.jsonl --time 10", "buggy")
        .await
        .expect(1, "failed: it was still waiting")
        .expect(1, "hang.min.jsonl");
    assert!(folder.read("hang.min.jsonl").len() < folder.read("hang.jsonl").len());
    replay("hang.min.jsonl --no-shrink", "buggy").await.expect(1, "failed: it was still waiting");
    replay("hang.min.jsonl", "fixed").await.expect(0, "the client did not fail");
}

#[tokio::test]
#[ignore = "outside: needs the peers"]
async fn a_new_gate_passes_on_three_servers() {
    for name in ["memory", "filesystem", "typescript-2"] {
        let folder = Folder::new();
        folder
            .run(&format!("init --revision {LEGACY}"), &server(name, "stdio"))
            .await
            .expect(0, "wrote mcprove.toml");
        folder.run("gate", &[]).await.expect(0, "passed");
    }
}

#[tokio::test]
#[ignore = "outside: needs Chromium"]
async fn the_page_shows_a_peers_text_as_text_and_filters_its_frames() {
    let folder = Folder::new();
    crate::mocks::write_reports(&folder).await;
    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--dump-dom",
    ]);
    let is_root = std::os::unix::fs::MetadataExt::uid(&folder.path("").metadata().unwrap()) == 0;
    chromium
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", folder.path("profile").display()));
    let output = chromium
        .arg(format!("file://{}?filter=ALERT", folder.path("page.html").display()))
        .output()
        .await
        .unwrap();
    let dom = String::from_utf8(output.stdout).unwrap();
    let visible: Vec<&str> =
        dom.split("<tr id=").skip(1).filter(|row| !row.contains("hidden=\"\"")).collect();
    assert!(!visible.is_empty() && visible.iter().all(|row| row.contains("&lt;script&gt;alert(1)")), "{dom}");
    assert!(dom.matches("hidden=\"\"").count() > 100 && dom.matches("<script>").count() == 1);
}

/// A client that is only a pipe into the bridge, which then has to cope with the scripted server.
#[tokio::test]
#[ignore = "outside: needs Node"]
async fn the_bridge_passes_the_cases_that_apply_to_it() {
    let host = repository().join("harness/cli/tests/harness/bridge_host.cjs").display().to_string();
    let run = Folder::new().judge(&format!("client -- node {host} {MCPROVE}"), &[]).await;
    assert_eq!(run.failed("must"), [].into(), "{}", run.text);
}
