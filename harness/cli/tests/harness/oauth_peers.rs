//! OAuth against software that we did not write: real issuers, published faults, and the official suite.

use futures_util::{StreamExt, stream};
use tokio::process::Command;

use crate::common::{LEGACY, MCPROVE, peer, peer_table, repository};
use crate::peers::free_port;
use crate::support::{Folder, Run, words};

async fn folder_for(name: &str) -> Folder {
    let tables = peer_table();
    let mut install = Command::new(peer());
    assert!(install.env("PEER_TABLES", &tables).args(["--install", name]).status().await.unwrap().success());
    Folder::new().with_variable(&format!("PEER_TABLES={}", tables.display()))
}

async fn check(name: &str, issuer: &str, flags: &str) -> Run {
    let port = free_port();
    let target = words([
        "--url",
        &format!("http://127.0.0.1:{port}/mcp"),
        "--start",
        &format!("{} {name} {port} {issuer}", peer()),
    ]);
    folder_for(name).await.judge(&format!("check --revision {LEGACY} {flags}"), &target).await
}

async fn client(name: &str, case: &str) -> Run {
    let line = format!("client --case {case} -- {} {name}", peer());
    folder_for(name).await.judge(&line, &[]).await
}

#[tokio::test]
#[ignore = "outside: needs oidc-provider and FastMCP"]
async fn servers_behind_real_issuers_are_logged_in_to_and_pass() {
    for (name, issuer) in [("oidc-guarded", "oidc"), ("fastmcp-guarded", "")] {
        let run = check(name, issuer, "--oauth").await;
        assert!(run.expect(0, "1 of 1 tool").has_passed("auth.token.validated"), "{name}\n{}", run.text);
    }
}

#[tokio::test]
#[ignore = "outside: needs the SDKs"]
async fn each_published_server_fault_shows_and_its_fix_passes() {
    let faults = [
        ("session-owner", "${issuer}", "", "auth.session.owner"),
        ("audience", "${issuer}", "", "auth.token.audience"),
        ("loopback-port", "own", "--probe-issuer", "auth.issuer.loopback-port"),
    ];
    for (fault, issuer, flags, rule) in faults {
        let names = ["buggy", "fixed"].map(|release| format!("{fault}.{release}"));
        let (buggy, fixed) = tokio::join!(check(&names[0], issuer, flags), check(&names[1], issuer, flags));
        assert!(buggy.failures().any(|result| result["id"] == rule), "{fault}\n{}", buggy.text);
        assert!(fixed.has_passed(rule), "{fault}\n{}", fixed.text);
    }
}

#[tokio::test]
#[ignore = "outside: needs the SDKs"]
async fn each_published_client_fault_shows_and_its_fix_passes() {
    let faults = [
        ("credentials-moved", "auth.client.credentials-bound"),
        ("redirect-followed", "auth.client.redirect"),
        ("endless-401", "auth.client.refused-token"),
        ("no-step-up", "auth.client.step-up.earlier"),
        ("resource-unchecked", "auth.client.resource-checked"),
        ("discovery-order", "auth.client.discovery.order"),
    ];
    for (fault, case) in faults {
        let names = ["buggy", "fixed"].map(|release| format!("{fault}.{release}"));
        let (buggy, fixed) = tokio::join!(client(&names[0], case), client(&names[1], case));
        assert!(buggy.failures().any(|result| result["id"] == case), "{fault}\n{}", buggy.text);
        assert!(fixed.has_passed(case), "{fault}\n{}", fixed.text);
    }
}

#[tokio::test]
#[ignore = "outside: needs the TypeScript SDK"]
async fn the_current_typescript_client_spends_a_refresh_token_twice() {
    let run = client("typescript-login", "auth.client.refresh.once").await;
    assert!(run.failures().any(|result| result["id"] == "auth.client.refresh.once"), "{}", run.text);
}

#[tokio::test]
#[ignore = "outside: needs the official suite"]
async fn the_harness_passes_the_official_suites_logins() {
    const UNSUPPORTED: [&str; 3] = ["enterprise", "dpop", "wif"];
    let listing = Command::new(peer()).args(["official-suite", "list"]).output().await.unwrap();
    let listing = String::from_utf8(listing.stdout).unwrap();
    let mut scenarios: Vec<&str> =
        listing.split_whitespace().filter(|word| word.starts_with("auth/")).collect();
    scenarios.retain(|name| UNSUPPORTED.iter().all(|part| !name.contains(part)));
    assert_eq!(scenarios.len(), 29, "{listing}");
    let script = repository().join("harness/cli/tests/harness/suite_client.py");
    let command = format!("python3 {} {MCPROVE}", script.display());
    let each = stream::iter(scenarios).for_each_concurrent(2, async |scenario| {
        let folder = Folder::new();
        let mut suite = Command::new(peer());
        suite.args(["official-suite", "client", "--command", &command, "--scenario", scenario]);
        let output = suite.current_dir(folder.path("")).output().await.unwrap();
        assert!(output.status.success(), "{scenario}\n{}", String::from_utf8_lossy(&output.stderr));
    });
    each.await;
}
