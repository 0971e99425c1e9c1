//! `mcprove verify` on servers that know nothing of it.

use serde_json::json;

use crate::common::{LEGACY, MODERN, peer, repository};
use crate::judging::{Judged, judge};

/// The first YAML block of the guide to contracts.
fn worked_example() -> String {
    let guide = std::fs::read_to_string(repository().join("docs/contracts.md")).unwrap();
    guide.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap().to_owned()
}

fn on_memory(command: &str, file: &std::path::Path) -> Judged {
    let peer = peer();
    let target = ["--env", "MEMORY_FILE_PATH=${scratch}/memory.jsonl", "--", &peer, "memory"];
    let command = format!("{command} --revision {LEGACY} --start-timeout 600");
    judge(&command, &[&[file.to_str().unwrap()], &target[..]].concat())
}

#[test]
#[ignore = "outside: needs the official memory server"]
fn the_worked_example_finds_the_memory_servers_lost_write() {
    const RULE: &str = "no-lost-writes.acknowledged";
    let folder = tempfile::tempdir().unwrap();
    let contract = worked_example();
    assert!(contract.lines().count() < 10);
    std::fs::write(folder.path().join("memory.yaml"), contract).unwrap();
    let found = on_memory("verify", &folder.path().join("memory.yaml"));
    let finding = found.finding(RULE);
    let steps = std::fs::read_to_string(&finding).unwrap();
    let counts = ["role: write", "role: observe", "play:"].map(|part| steps.matches(part).count());
    assert_eq!(json!(counts), json!([2, 1, 3]), "{steps}");
    on_memory("run", &finding).finding(RULE);
}

fn on_kitchen(revision: &str, fault: &str) -> Judged {
    let contract = "harness/cli/tests/server/peers/kitchen.yaml";
    judge(
        &format!("verify {contract} --revision {revision} --start-timeout 600 -- {} kitchen {fault}", peer()),
        &[],
    )
}

#[test]
#[ignore = "outside: needs the Python SDK"]
fn a_server_on_another_sdk_is_verified_from_its_contract_alone() {
    for revision in [LEGACY, MODERN] {
        let verified = on_kitchen(revision, "");
        verified.assert_clean();
        let promises = ["no-lost-writes.", "idempotency.", "isolation.", "stale-proposals."];
        let passed = verified.all("id", "pass");
        assert_eq!(
            promises.map(|name| passed.iter().filter(|id| id.starts_with(name)).count()),
            [1, 5, 4, 5]
        );
    }
    let faults = [
        ("slow-stamp", "idempotency.concurrent-retry"),
        ("one-rail", "isolation.leak"),
        ("blind-sweep", "stale-proposals.applied"),
    ];
    for (fault, rule) in faults {
        on_kitchen(MODERN, fault).finding(rule);
    }
}
