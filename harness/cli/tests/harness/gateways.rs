//! `mcprove gateway`: every rule against a correct gateway and a faulty one, and verdicts on published ones.

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream};
use mcprove_core::catalogue::{Family, all_rules};

use crate::common::{LEGACY, MCPROVE, peer, repository};
use crate::support::{Folder, Run, words};
use crate::toy_gateway;

/// For each rule, a quirk of the toy gateway that breaks it, and what the finding then says.
pub const QUIRKS: [(&str, &str, &str); 25] = [
    ("gateway.call.passed", "keeps its prefix", "The server has no `toy_write_note`"),
    ("gateway.tools.listed", "drops /result/nextCursor", "only toy_write_note"),
    ("gateway.tools.whole", "drops /result/tools/0/annotations", "annotations` is null"),
    ("gateway.arguments.whole", "drops /params/arguments/note/null", "`arguments.note.null` is missing"),
    ("gateway.result.whole", "drops /result/structuredContent/zero", "`structuredContent.zero` is missing"),
    ("gateway.result.large", "clips", "0131070"),
    ("gateway.numbers.exact", "rounds", "9007199254740992 at the server"),
    ("gateway.meta.whole", "drops /result/_meta", "`result._meta` is null"),
    ("gateway.error.tool", "drops /result/isError", "The shelf is full"),
    ("gateway.error.protocol", "hides errors", "the result"),
    ("gateway.ids.kept", "tests the truth of ids", "with the id 0"),
    ("gateway.text.split", "damages", "\u{fffd}"),
    ("gateway.resources.whole", "drops /result/contents/1/blob", "`contents[1].blob` is missing"),
    (
        "gateway.prompts.whole",
        "drops /result/messages/1/content/data",
        "`messages[1].content.data` is missing",
    ),
    ("gateway.progress.passed", "swallows notifications/progress", "none came"),
    ("gateway.cancel.passed", "swallows notifications/cancelled", "the server's went on"),
    ("gateway.input.passed", "drops /result/model", "`answer.model` is missing"),
    ("gateway.changes.passed", "swallows notifications/tools/list_changed", "none came"),
    ("gateway.calls.concurrent", "queues", "only after the first was answered"),
    ("gateway.sessions.apart", "broadcasts", "one got the other's"),
    ("gateway.sessions.independent", "ends all sessions", "status 404"),
    ("gateway.sessions.released", "never lets go", "4 clients came and left"),
    ("gateway.write.once", "retries", "it came again"),
    ("gateway.server.failure", "waits for ever", "no response within"),
    ("gateway.session.renewed", "keeps a dead session", "every call gets"),
];

fn gateway_rules() -> BTreeSet<&'static str> {
    all_rules().iter().filter(|rule| rule.family == Family::Gateway).map(|rule| rule.name).collect()
}

#[tokio::test]
async fn a_correct_gateway_that_renames_tools_passes_every_rule() {
    let run = Folder::new().judge("gateway --timeout 60", &toy_gateway::start("").await).await;
    // The wire rules watch too, and the toy sends a server's questions on the GET stream.
    assert_eq!(run.expect(0, "passed").failed("must should note"), ["http.get.unrelated"].into());
    assert_eq!(gateway_rules().into_iter().filter(|rule| !run.has_passed(rule)).collect::<Vec<_>>(), [""; 0]);
}

#[tokio::test]
async fn every_rule_fails_on_a_faulty_gateway() {
    assert_eq!(BTreeSet::from(QUIRKS.map(|(rule, ..)| rule)), gateway_rules());
    let runs = stream::iter(QUIRKS).map(async |(rule, quirk, found)| {
        let timeout = if ["queues", "never lets go", "waits for ever"].contains(&quirk) { 5 } else { 60 };
        let line = format!("gateway --case {rule} --revision {LEGACY} --timeout {timeout}");
        let run = Folder::new().judge(&line, &toy_gateway::start(quirk).await).await;
        let says_it = |result: &serde_json::Value| {
            result["id"] == rule && result["actual"].as_str().unwrap().contains(found)
        };
        assert!(run.failures().any(says_it), "{rule}:\n{}", run.text);
    });
    runs.buffer_unordered(4).count().await;
}

#[tokio::test]
async fn a_failure_shows_both_sides_and_how_to_see_it_again() {
    let run = Folder::new()
        .run("gateway --case gateway.error", &toy_gateway::start("drops /result/isError").await)
        .await;
    run.expect(1, "behind the gateway: < ");
    run.expect(1, &format!("mcprove gateway --case gateway.error.tool --revision {LEGACY} -- sh -c"));
}

#[tokio::test]
async fn a_command_that_is_no_gateway_gets_no_verdict() {
    let folder = Folder::new();
    folder.run("gateway -- cat", &[]).await.expect(2, "needs one of {url}, {sse} and {stdio}");
    folder
        .run("gateway --case gateway.ids.kpt -- cat {url}", &[])
        .await
        .expect(2, "did you mean `gateway.ids.kept`?");
    let line = format!("gateway --timeout 1 --env UNUSED={{url}} -- {MCPROVE} client --listen stdio");
    folder
        .run(&line, &[])
        .await
        .expect(2, "does not list the tool `write_note` of its server: it lists [first_tool]");
}

#[tokio::test]
async fn our_proxy_changes_nothing_on_any_transport_in_either_era() {
    let shapes = [("-- {stdio}", 20), ("--port {port} --url {url}", 24), ("--port {port} --url {sse}", 23)];
    for (shape, least) in shapes {
        let start = format!("{MCPROVE} proxy --record ${{scratch}}/r.jsonl {shape}");
        let target = if shape.contains("{sse}") {
            words(["--url", "http://127.0.0.1:{port}/sse", "--start", &start])
        } else {
            words(["--", "sh", "-c", &format!("exec {start}")])
        };
        let run = Folder::new().judge("gateway --timeout 60", &target).await;
        assert_eq!(run.expect(0, "passed").failed("must should"), BTreeSet::new(), "{}", run.text);
        assert!(
            gateway_rules().iter().filter(|rule| run.has_passed(rule)).count() >= least,
            "{}",
            run.report
        );
        assert!(shape.contains("{sse}") || run.results().any(|result| result["revision"] == "2026-07-28"));
    }
}

async fn bridge(flags: &str, defect: &str) -> Run {
    let file = "${scratch}/port.json";
    let script = format!(
        r#"echo '{{"format":1,"url":"{{url}}"}}' > {file}; exec {MCPROVE} bridge --port-file {file} {defect}"#
    );
    Folder::new().judge(&format!("gateway {flags}"), &words(["--", "sh", "-c", &script])).await
}

#[tokio::test]
async fn our_bridge_passes_across_a_change_of_era_and_its_defect_is_caught() {
    let run = bridge("--timeout 60", "").await;
    assert_eq!(
        run.expect(0, "passed").failed("must should"),
        ["gateway.input.passed", "gateway.meta.whole"].into()
    );
    assert!(run.has_passed("gateway.cancel.passed") && run.has_passed("gateway.write.once"));
    let faulty = bridge("--timeout 60 --case gateway.write", "--defect bridge-resends-write").await;
    assert!(faulty.failed("must should note").contains("gateway.write.once"), "{}", faulty.text);
}

/// `command` starts with the name of a peer.
async fn published(flags: &str, command: &str) -> Run {
    let table = repository().join("harness/cli/tests/server/peers/peers.toml");
    let folder = Folder::new().with_variable(&format!("PEER_TABLES={}", table.display()));
    let line = format!("gateway --start-timeout 600 --env MCP_REMOTE_CONFIG_DIR=${{scratch}} {flags}");
    let command = format!("{} gateway-{command}", peer());
    if flags.contains("--url") {
        return folder.judge(&line, &words(["--start", &command])).await;
    }
    folder.judge(&format!("{line} -- {command}"), &[]).await
}

#[tokio::test]
#[ignore = "outside: needs the peers"]
async fn published_bugs_of_gateways_are_told_from_their_fixes() {
    let bugs = [
        ("split-utf8", "--host 127.0.0.1 --port {port} -- {stdio}", "gateway.text.split"),
        ("session-gone", "{url}", "gateway.session.renewed"),
    ];
    let runs = bugs.map(async |(bug, arguments, rule)| {
        let flags = format!("--case {rule} --revision {LEGACY}");
        let buggy = published(&flags, &format!("{bug}.buggy {arguments}")).await;
        assert!(buggy.expect(1, rule).failed("must").contains(rule));
        let fixed = published(&flags, &format!("{bug}.fixed {arguments}")).await;
        assert!(fixed.expect(0, "passed").has_passed(rule));
    });
    futures_util::future::join_all(runs).await;
}

#[tokio::test]
#[ignore = "takes minutes, and needs the peers"]
async fn trial_published_gateways_fail_only_what_is_true() {
    const SSE: &str = "--url http://127.0.0.1:{port}/sse";
    let verdicts = [
        ("", "mcp-remote {url}", "", ""),
        (
            "",
            "supergateway --stdio {stdio} --outputTransport streamableHttp --stateful --port {port}",
            "",
            "",
        ),
        (
            "",
            "supergateway --stdio {stdio} --outputTransport streamableHttp --port {port}",
            "",
            "cancel.passed input.passed",
        ),
        (SSE, "supergateway --stdio {stdio} --port {port}", "sessions.apart", ""),
        (
            "",
            "supergateway --streamableHttp {url}",
            "server.failure session.renewed",
            "cancel.passed changes.passed error.protocol input.passed progress.passed",
        ),
        ("", "mcp-proxy-npm --host 127.0.0.1 --port {port} -- {stdio}", "", "input.passed"),
        (
            "",
            "mcp-proxy-pypi --port {port} {stdio}",
            "",
            "cancel.passed error.protocol input.passed progress.passed",
        ),
        (
            "",
            "mcp-proxy-pypi --transport streamablehttp {url}",
            "server.failure session.renewed",
            "cancel.passed error.protocol input.passed",
        ),
        ("", "fastmcp {url}", "", "error.protocol"),
    ];
    for (flags, command, errors, warnings) in verdicts {
        let run = published(flags, command).await;
        let failed = |level| {
            Vec::from_iter(run.failed(level).iter().filter_map(|id| id.strip_prefix("gateway."))).join(" ")
        };
        assert_eq!([failed("must"), failed("should")], [errors, warnings], "{command}:\n{}", run.text);
        assert_eq!(run.report["incomplete"], serde_json::Value::Null, "{command}");
    }
}
