//! Servers and clients with one quirk each, on which a harness easily gives a false alarm or a vacuous pass.

use futures_util::{StreamExt, stream};

use crate::common::repository;
use crate::peers::free_port;
use crate::support::{Folder, Run};

/// A command, then what must hold of its run: `exit N`, `RULE OUTCOME`, `RULE LEVEL`, `RULE not-LEVEL`, `says TEXT` or `not TEXT`.
/// `@` stands for the folder of the cases, `PORT` for a free port, and `HTTP(…)` and `SSE(…)` for a server that is started.
const CASES: &str = r#"
check LEGACY HTTP(legacy_http.py PORT none) => exit 0
check HTTP(modern.py none PORT) => exit 0
check LEGACY -- python3 @/legacy_stdio.py none => exit 0
check LEGACY HTTP(legacy_http.py PORT gateway) => exit 1; survives.deep-nesting must
check HTTP(modern.py gateway PORT) => exit 1; survives.broken-json must
fuzz --cases 300 --seed 1 HTTP(modern.py gateway PORT) => exit 1; fuzz.crash must
check LEGACY -- python3 @/legacy_stdio.py no-validation => tools.input.validated must
fuzz --cases 300 --seed 1 -- python3 @/legacy_stdio.py no-validation => tools.input.validated must
fuzz --cases 600 --seed 1 -- python3 @/legacy_stdio.py clamp => exit 0; fuzz.input-coerced note
check LEGACY -- python3 @/legacy_stdio.py soft-refusal => exit 0; tools.input.validated not-must
check LEGACY HTTP(legacy_http.py PORT limit-10) => exit 0; cancel.race-tolerated pass
check --revision 2025-03-26 HTTP(legacy_http.py PORT limit-7) => exit 0; jsonrpc.batch.received pass
check LEGACY HTTP(legacy_http.py PORT quota-60) => cancel.race-tolerated not-must
check HTTP(legacy_http.py PORT expire) => exit 0; says 0 warnings
check LEGACY -- python3 @/legacy_stdio.py none @/schemas/draft7-js-pattern.json => schema.valid pass
fuzz --cases 300 --seed 1 -- python3 @/legacy_stdio.py no-validation-control @/schemas/input-pattern.json => fuzz.input-coerced note
check LEGACY -- python3 @/legacy_stdio.py no-validation-control @/schemas/input-pattern.json => tools.call.in-time pass
check LEGACY -- python3 @/legacy_stdio.py schema @/schemas/output-pattern.json => tools.output.conforms must
check --allow-writes -- python3 @/modern.py notes . => resources.list.connection-independent pass
check -- python3 @/modern.py unlock . => tools.list.connection-independent must
check -H 'X-API-Key: good-key' HTTP(legacy_http.py PORT api-key) => auth.token.validated pass
check TOKEN -H 'X-Tenant: acme' HTTP(legacy_http.py PORT tenant) => auth.status-codes pass; auth.metadata.header pass
check TOKEN HTTP(legacy_http.py PORT meta-query) => auth.metadata.served pass
check TOKEN HTTP(legacy_http.py PORT meta-redirect) => auth.metadata.served pass
check LEGACY HTTP(legacy_http.py PORT any-origin) => http.origin.rejected must; http.origin.validated skip
check TOKEN --revision 2025-06-18 HTTP(legacy_http.py PORT no-ping-no-guards) => http.origin.validated must; http.host.validated fail; auth.token.validated must; cancel.race-tolerated not-must
check SSE(sse.py PORT get-unguarded) => http.origin.validated must
client --timeout 3 --case client.cut.stream-empty -- python3 @/client.py none => client.cut.stream-empty should
client --case client.sse.priming-event -- python3 @/client.py none => client.sse.priming-event not-must
client --case stdio.stderr.not-failure -- python3 @/stderr_client.py {stdio} => stdio.stderr.not-failure should
client --case client.session.delete-refused -- python3 @/client.py bare-get => http.session.id-echoed must; http.version-header.sent-legacy must
check -- python3 @/legacy_stdio.py slow-batch => jsonrpc.batch.received pass
run @/batch.yaml HTTP(legacy_http.py PORT slow) => jsonrpc.batch.received pass
check --config @/hosts/desktop/claude_desktop_config.json => exit 0
check VS_CODE dollar => says A=[ab$cd]
check VS_CODE space => says A=[two words]
check VS_CODE unset => says A=[]
check VS_CODE default => says A=[eu]
check VS_CODE path => says A=[]
check VS_CODE input => says MCPROVE_INPUT_PATH; not A is PATH
check VS_CODE tilde => says /s.py; not ~/s.py
check --config @/hosts/gemini/.gemini/settings.json => says in gemini; not HOME
check --config @/hosts/claude.json => not names no server
check HTTP(legacy_http.py PORT gzip) => exit 0
check HTTP(modern.py intermediary PORT) => exit 0; http.header.missing-rejected should
check HTTP(modern.py version-first PORT) => http.version-header.mismatch pass
check SSE(sse.py PORT post-307) => exit 0
check LEGACY -- python3 @/legacy_stdio.py strict => survives.broken-json must
check LEGACY -- python3 @/legacy_stdio.py task-refused => tasks.undeclared.ignored must
check LEGACY -- python3 @/legacy_stdio.py budget => tasks.undeclared.ignored inconclusive
check --revision 2025-03-26 -- python3 @/legacy_stdio.py link => jsonrpc.schema-valid should
check --url http://user:password@127.0.0.1:PORT/mcp --start 'python3 @/legacy_http.py PORT basic' => ping.answered pass
fuzz --strict LEGACY --seed 1 --cases 300 HTTP(dropping.py cut PORT) => exit 1; jsonrpc.request.answered fail
fuzz --strict LEGACY --seed 1 --cases 300 HTTP(dropping.py drop PORT) => exit 1; jsonrpc.request.answered fail
fuzz LEGACY --cases 300 -- python3 @/dropping.py banner => stdio.stdout.clean must
run refused.yaml LEGACY HTTP(dropping.py primed PORT) => exit 1; scenario.steps must
"#;

fn cases_folder() -> String {
    repository()
        .join("../shared/cases/verdicts")
        .canonicalize()
        .expect("../shared is there")
        .display()
        .to_string()
}

fn arguments(command: &str) -> Vec<String> {
    let mut line = command
        .replace("HTTP(", "--url http://127.0.0.1:PORT/mcp --start 'python3 @/")
        .replace("SSE(", "--url http://127.0.0.1:PORT/sse --start 'python3 @/")
        .replace(')', "'")
        .replace("LEGACY", "--revision 2025-11-25")
        .replace("TOKEN", "-H 'Authorization: Bearer good-token'")
        .replace("VS_CODE", "--config @/hosts/vs/.vscode/mcp.json --server")
        .replace("PORT", &free_port().to_string());
    line = line.replace(" @/", &format!(" {}/", cases_folder()));
    shell_words::split(&line).unwrap()
}

/// Whether a run meets one demand in the notation of [`CASES`].
pub fn meets(run: &Run, demand: &str) -> bool {
    match demand.split_once(' ').unwrap() {
        ("exit", status) => run.status.to_string() == status,
        ("says", text) => run.text.contains(text),
        ("not", text) => !run.text.contains(text),
        (rule, "pass") => run.has_passed(rule),
        (rule, "not-must") => !run.failed("must").contains(rule),
        (rule, "must") => run.failed("must").contains(rule),
        (rule, level @ ("should" | "note")) => {
            run.failed(level).contains(rule) && !run.failed("must").contains(rule)
        }
        (rule, outcome) => run.results().any(|result| result["id"] == rule && result["outcome"] == outcome),
    }
}

#[tokio::test]
#[ignore = "outside: needs Python and the shared cases"]
async fn each_quirk_gets_its_right_verdict() {
    let judge = async |case: &str| {
        let (command, demands) = case.split_once(" => ").unwrap();
        let folder = Folder::new();
        folder.write(
            "refused.yaml",
            "scenario: 1\nsteps: [{call: {tool: get, with: {n: 1}}, outcome: refused}]\n",
        );
        let words = arguments(command);
        let run = folder.judge(&words[0], &words[1..]).await;
        match demands.split("; ").find(|demand| !meets(&run, demand)) {
            Some(demand) => format!("\n===== {command}\nwanted: {demand}\n{}", run.text),
            None => String::new(),
        }
    };
    let wrong: String = stream::iter(CASES.trim().lines()).map(judge).buffer_unordered(6).collect().await;
    assert!(wrong.is_empty(), "{wrong}");
}

#[tokio::test]
async fn a_survival_rule_is_explained_as_our_own() {
    Folder::new().run("explain survives.broken-json", &[]).await.expect(0, "mcprove's own rule");
}

#[tokio::test]
async fn sarif_leaves_out_what_the_baseline_knows() {
    let folder = Folder::new();
    let check =
        "check --reference --transport http --revision 2025-11-25 --defect origin-unchecked --sarif o.sarif";
    folder.run(check, &[]).await.expect(1, "http.origin.rejected");
    assert!(folder.read("o.sarif").contains("primaryLocationLineHash"));
    folder
        .run(&format!("{check} --baseline b.json --update-baseline"), &[])
        .await
        .expect(0, "in the baseline");
    assert!(!folder.read("o.sarif").contains("http.origin.rejected"));
}

#[tokio::test]
async fn only_tools_that_no_revision_called_are_left_alone() {
    let left_alone = async |flags: &str| {
        Folder::new().judge(&format!("check --reference --transport stdio {flags}"), &[]).await.report["left_alone"].clone()
    };
    let newest = left_alone("--revision 2025-11-25").await;
    assert!(newest.is_array());
    assert_eq!(left_alone("--revision 2025-11-25 --revision 2024-11-05").await, newest);
}
