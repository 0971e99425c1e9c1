//! Faults that people have reported in public, rebuilt as small programs. Each must show with no script and no hint.

use futures_util::{StreamExt, stream};

use crate::common::{LEGACY, repository};
use crate::peers::free_port;
use crate::support::{Folder, Run, words};

/// Each report, its switch in `reported/server.py`, the transport, and the rule that it breaks.
pub const SERVERS: [(&str, &str, &str, &str); 16] = [
    ("kaeawc/auto-mobile 1942", "second-get", "http", "survives.second-stream"),
    ("weaviate/weaviate 12789", "stream-kept", "http", "http.get.reopened"),
    ("hangwin/mcp-chrome 345", "second-mutes-first", "http", "survives.next-session"),
    ("barryyip0625/mcp-discord 41", "second-500", "http", "survives.next-session"),
    ("cablate/mcp-google-map 27", "second-crash", "http", "survives.next-session"),
    ("OpaqueGlass/syplugin-anMCPServer 30", "one-at-a-time", "http", "survives.next-session"),
    ("DAWNCR0W/affine-mcp-server 301", "unknown-400", "http", "http.session.unknown-refused"),
    ("punkpeye/mcp-proxy 108", "unknown-401", "http", "http.session.ended-404"),
    ("markmhendrickson/neotoma 1923", "unknown-503", "http", "http.session.ended-404"),
    ("upstash/context7 3093", "null-origin", "http", "http.origin.rejected"),
    ("metatool-ai/metamcp 162", "worker-per-session", "http", "http.session.processes-freed"),
    ("modelcontextprotocol/typescript-sdk 2283", "cancel-zero", "http", "cancel.any-id"),
    ("metatool-ai/metamcp 128", "child-left", "stdio", "stdio.shutdown.children"),
    ("codefuturist/email-mcp 60", "timer-keeps-alive", "stdio", "stdio.shutdown.no-orphan"),
    ("MarkusPfundstein/mcp-gsuite 21", "cancel-crash", "stdio", "survives.cancellation"),
    ("calebl/ynab-mcp-server 31", "error-block", "stdio", "jsonrpc.schema-valid"),
];

/// The same for `reported/client.py`.
const CLIENTS: [(&str, &str, &str); 6] = [
    ("anthropics/claude-code 62008", "no-new-session", "http.session.reinitialize"),
    ("anthropics/claude-code 62198", "get-404-is-expiry", "client.get.refused"),
    ("anthropics/claude-code 39976", "first-error-block", "client.content.error-blocks"),
    ("diegosouzapw/OmniRoute 5957", "stale-id-in-handshake", "http.session.reinitialize"),
    ("langchain-ai/langchain 40186", "blob-needs-type", "client.content.blob"),
    ("augmentcode/auggie 162", "never-deletes", "http.session.delete"),
];

/// The rows of `../shared/cases/field`: the case, the command, the transport, the rule, and its level.
const FIELD: [(&str, &str, &str, &str, &str); 23] = [
    ("orphan", "check", "stdio", "stdio.shutdown.no-orphan", "should"),
    ("blocking-tool", "check", "http", "tools.call.not-blocking", "should"),
    ("resume-mixes", "check", "http", "http.resume.same-stream", "must"),
    ("progress-lost", "check", "http", "progress.sent", "note"),
    ("elicit-lost", "run SCRIPTS/elicit-lost.yaml --timeout 3", "http", "scenario.steps", "must"),
    ("elicit-lost", "check", "http", "http.get.unrelated", "should"),
    ("bare-401", "check", "http", "auth.challenge.present", "must"),
    ("metadata-resource", "check", "http", "auth.metadata.resource", "must"),
    ("session-owner", "verify SCRIPTS/session-owner.contract.yaml", "http", "isolation.session", "must"),
    ("redirect", "check", "http", "http.url.direct", "note"),
    ("dies-after-session", "check", "http", "survives.next-session", "must"),
    ("session-memory", "fuzz --cases 20", "http", "fuzz.session-memory", "note"),
    ("template-encoded", "check", "stdio", "resources.template.decoded", "note"),
    ("task-revived", "check", "stdio", "tasks.status.transitions", "must"),
    ("gateway-prefix", "check", "http", "tools.listed.callable", "must"),
    ("draft-07", "check", "stdio", "host.schema.output-dialect", "note"),
    ("modern-fields", "check", "stdio", "host.result.later-fields", "note"),
    ("progress-ignored", "client", "{url}", "client.progress.asked", "note"),
    ("stderr-unread", "client --timeout 3", "{stdio}", "client.stdio.stderr-flood", "must"),
    ("noise-fatal", "client", "{stdio}", "client.stdio.noise", "should"),
    ("error-repeats", "client", "{url}", "client.write.not-repeated-after-refusal", "must"),
    ("no-new-session", "client", "{url}", "http.session.reinitialize", "must"),
    ("text-dropped", "client", "{url}", "client.content.text-beside-structured", "should"),
];

fn program(path: &str) -> String {
    repository().join(path).canonicalize().expect(path).display().to_string()
}

/// `server` is a command line, to which a port is appended for HTTP.
async fn judge_server(command: &str, server: &str, transport: &str) -> Run {
    let port = free_port();
    let target = match transport {
        "stdio" => format!("-- {server}").split(' ').map(Into::into).collect(),
        _ => {
            words(["--url", &format!("http://127.0.0.1:{port}/mcp"), "--start", &format!("{server} {port}")])
        }
    };
    Folder::new().judge(&format!("{command} --revision {LEGACY}"), &target).await
}

fn has_failed(run: &Run, rule: &str) -> bool {
    run.failures().any(|result| result["id"] == rule)
}

#[tokio::test]
#[ignore = "outside: needs Python"]
async fn each_reported_server_fault_shows_and_the_sound_server_passes() {
    let server = program("harness/cli/tests/harness/reported/server.py");
    let faulty = stream::iter(SERVERS).for_each_concurrent(4, async |(report, fault, transport, rule)| {
        let run = judge_server("check --timeout 4", &format!("python3 {server} {fault}"), transport).await;
        assert!(has_failed(&run, rule), "{report}\n{}", run.text);
    });
    faulty.await;
    for transport in ["http", "stdio"] {
        let run = judge_server("check --strict", &format!("python3 {server} none"), transport).await;
        run.expect(0, "passed");
        for (.., rule) in SERVERS.iter().filter(|row| row.2 == transport) {
            assert!(run.has_passed(rule), "{rule}\n{}", run.text);
        }
    }
}

#[tokio::test]
#[ignore = "outside: needs Python"]
async fn each_reported_client_fault_shows_and_the_sound_client_passes() {
    let client = program("harness/cli/tests/harness/reported/client.py");
    for (report, fault, rule) in CLIENTS {
        let judge = async |fault| {
            Folder::new().judge(&format!("client --case {rule} -- python3 {client} {fault}"), &[]).await
        };
        let (faulty, sound) = tokio::join!(judge(fault), judge("none"));
        assert!(
            has_failed(&faulty, rule) && sound.has_passed(rule),
            "{report}\n{}\n{}",
            faulty.text,
            sound.text
        );
    }
}

#[tokio::test]
#[ignore = "outside: needs Python and the field cases"]
async fn each_field_case_fails_at_its_level_and_its_fix_passes() {
    let cases = program("../shared/cases/field");
    let modern = ("state-only", "client", "{url}", "mrtr.client.state-only", "must");
    let rows = stream::iter(FIELD.into_iter().chain([modern]));
    let each = rows.for_each_concurrent(4, async |(case, command, transport, rule, level)| {
        let command = command.replace("SCRIPTS", &format!("{cases}/scripts"));
        let judge = async |mode: &str| {
            if command.starts_with("client") {
                let line =
                    format!("{command} --case {rule} -- python3 {cases}/client.py {case} {mode} {transport}");
                Folder::new().judge(&line, &[]).await
            } else {
                judge_server(&command, &format!("python3 {cases}/server.py {case} {mode}"), transport).await
            }
        };
        let buggy = judge("buggy").await;
        assert!(buggy.failed(level).contains(rule), "{case}\n{}", buggy.text);
        let fixed = judge("fixed").await;
        assert!(!has_failed(&fixed, rule) && fixed.failed("must").is_empty(), "{case}\n{}", fixed.text);
    });
    each.await;
}

#[tokio::test]
#[ignore = "outside: needs Python and the field cases"]
async fn a_server_with_few_sessions_is_fuzzed_and_left_with_none() {
    let cases = program("../shared/cases/field");
    judge_server("fuzz --time 2", &format!("python3 {cases}/server.py session-cap fixed"), "http")
        .await
        .expect(0, "passed");
    let wanted = [
        ("fuzz-sessions", "'open': 0", 2),
        ("oauth", "in the recording: []", 1),
        ("overwrite", "is kept: True", 2),
    ];
    for (case, line, times) in wanted {
        let mut script = tokio::process::Command::new("python3");
        // It ends its servers with SIGINT, which they would ignore if the tests run in a shell's background.
        let with_interrupts = "import runpy, signal, sys; signal.signal(2, signal.default_int_handler); sys.argv.pop(0); runpy.run_path(sys.argv[0])";
        script
            .args(["-c", with_interrupts, &format!("{cases}/proxy_cases.py"), case])
            .env("MCPROVE", crate::common::MCPROVE);
        let printed = String::from_utf8(script.output().await.unwrap().stdout).unwrap();
        assert_eq!(printed.matches(line).count(), times, "{printed}");
    }
}
