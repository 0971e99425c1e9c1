//! The rules for a resource server, on the reference server with mcprove's own issuer.

use futures_util::{StreamExt, stream};

use crate::defect_rules::CHECKED_DEFECTS;
use crate::peers::free_port;
use crate::support::{Folder, LEGACY, MCPROVE, Run, words};

/// As a user would start a server of their own: `${issuer}` is all that asks for a login.
async fn judge(folder: &Folder, command: &str, defect: &str, needs_tasks: bool) -> Run {
    let port = free_port();
    let (flags, profile) = if needs_tasks {
        ("--revision 2026-07-28 --allow-tool slow_compute --allow-tool test_input_required_result_request_state".into(), "--profile conformance")
    } else {
        (format!("--revision {LEGACY}"), "")
    };
    let start = format!(
        "{MCPROVE} serve --scratch ${{scratch}} --port {port} --issuer ${{issuer}} {profile} {defect}"
    );
    folder
        .judge(&format!("{command} {flags} --url http://127.0.0.1:{port}/mcp"), &words(["--start", &start]))
        .await
}

#[tokio::test]
async fn the_correct_server_passes_each_rule_that_a_defect_breaks() {
    for needs_tasks in [false, true] {
        let run = judge(&Folder::new(), "check --strict", "", needs_tasks).await;
        run.expect(0, "passed");
        for (_, rule, _) in CHECKED_DEFECTS.iter().filter(|row| row.2 == needs_tasks) {
            // With no upstream service to watch, a token that stays put is no proof.
            assert!(run.has_passed(rule) || *rule == "auth.token.no-passthrough", "{rule}\n{}", run.text);
        }
        assert!(!run.report.to_string().contains("eyJ"), "a token is in the report");
    }
}

#[tokio::test]
async fn each_defect_breaks_its_rule_and_its_finding_shows_it_again() {
    let each = stream::iter(CHECKED_DEFECTS).for_each_concurrent(2, async |(defect, rule, needs_tasks)| {
        let folder = Folder::new();
        let switch = format!("--defect {defect}");
        let found = judge(&folder, "check --strict", &switch, needs_tasks).await;
        let failure = found.failures().find(|result| result["id"] == rule);
        let file = failure.unwrap_or_else(|| panic!("{defect}\n{}", found.text))["replay"].as_str().unwrap();
        assert!(
            found.status == 1 && !(found.text.clone() + &folder.read(file)).contains("eyJ"),
            "{}",
            found.text
        );
        let again = judge(&folder, &format!("run {file} --strict"), &switch, needs_tasks).await;
        assert!(again.failures().any(|result| result["id"] == rule), "{defect}\n{}", again.text);
    });
    each.await;
}
