//! The rules for a resource server, on the reference server with mcprove's own issuer.

use futures_util::{StreamExt, stream};

use crate::common::defect_rules::CHECKED_DEFECTS;
use crate::common::{LEGACY, MCPROVE};
use crate::peers::free_port;
use crate::support::{Folder, Run, words};

/// As a user would start a server of their own: `${issuer}` is all that asks for a login.
async fn judge(folder: &Folder, command: &str, defect: &str, is_modern: bool) -> Run {
    let port = free_port();
    let (flags, profile) = if is_modern {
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
    for is_modern in [false, true] {
        let run = judge(&Folder::new(), "check --strict", "", is_modern).await;
        run.expect(0, "passed");
        for (_, rule, _) in CHECKED_DEFECTS.iter().filter(|row| row.2 == is_modern) {
            // With no upstream service to watch, a token that stays put is no proof.
            assert!(run.has_passed(rule) || *rule == "auth.token.no-passthrough", "{rule}\n{}", run.text);
        }
        assert!(!run.report.to_string().contains("eyJ"), "a token is in the report");
    }
}

#[tokio::test]
async fn each_defect_breaks_its_rule() {
    let each = stream::iter(CHECKED_DEFECTS).for_each_concurrent(2, async |(defect, rule, is_modern)| {
        let folder = Folder::new();
        folder.write("rule.yaml", &format!("scenario: 1\nsteps: [{{ check: {rule} }}]"));
        let run = judge(&folder, "run rule.yaml --strict", &format!("--defect {defect}"), is_modern).await;
        assert!(
            run.status == 1 && run.failures().any(|result| result["id"] == rule),
            "{defect}\n{}",
            run.text
        );
        assert!(!(run.text + &run.report.to_string()).contains("eyJ"), "{defect} shows a token");
    });
    each.await;
}

#[tokio::test]
async fn a_token_fault_fails_a_check_and_its_finding_tells_the_servers_apart() {
    const DEFECT: &str = "--defect token-audience-unchecked";
    let folder = Folder::new();
    let found = judge(&folder, "check", DEFECT, false).await;
    assert_eq!(found.expect(1, "is for another service").failed("must"), ["auth.token.audience"].into());
    assert!(!folder.read("findings/auth.token.audience.yaml").contains("eyJ"));
    judge(&folder, "run findings/auth.token.audience.yaml", DEFECT, false)
        .await
        .expect(1, "is for another service");
    judge(&folder, "run findings/auth.token.audience.yaml", "", false).await.expect(0, "passed");
}
