//! Daily use on small servers: coverage, help with arguments, faults in tools, and the scenario language's traps.

use futures_util::{StreamExt, stream};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::common::repository;
use crate::support::{Folder, Run, interrupt};
use crate::verdicts::meets;

/// In the notation of `verdicts.rs`. `T` stands for the small server, and `S` for the notes store.
const CASES: &str = r#"
check T broken => exit 2; says 0 of 1 tools succeeded; says --arg 'search.query=VALUE'
check --min-tools 1 T broken => exit 1; tools.coverage fail
fuzz --seed 1 --cases 500 T needs-path => exit 2; says --arg 'log.repo_path=VALUE'
fuzz --seed 1 --cases 500 --arg repo_path=/srv/repo T needs-path => exit 1; fuzz.crash must
fuzz --seed 1 --cases 1000 --only arguments T prose-examples => exit 0; fuzz.exercised pass
fuzz --seed 1 --cases 1000 --only arguments T internal => says code_style, excel_style, fastapi_style; fuzz.internal-error should
fuzz --seed 1 --cases 500 T error-as-success => tools.error.as-success should
check T error-as-success => tools.error.as-success should; says a tool that does not exist
run @/typo-refused.yaml T broken => exit 2; says did you mean `search`?
run @/expect-on-error.yaml T broken => exit 1; scenario.steps must
check T sdk-like => exit 0; says warning[jsonrpc.batch.received]
check --fail-on must T sdk-like => exit 1; jsonrpc.batch.received must
run @/one-revision.yaml T only-2024 => exit 0; says at 2024-11-05; not 2025-03-26
check -v T needs-path => says no tool took valid arguments
verify store.yaml S => exit 1; versions.race must; versions.stale pass; uniqueness.race must; uniqueness.repeat pass; ownership.delete must; ownership.update pass
verify store.yaml S fixed => exit 0; versions.race pass; uniqueness.race pass; ownership.delete pass
run one-wins.yaml S => exit 1; says 2 of 2 did
run one-wins.yaml S fixed => exit 0
run @/as-on-step.yaml S => exit 1; scenario.steps must
run @/as-on-step.yaml S fixed => exit 0
"#;

const CONTRACT: &str = r#"
contract: 1
actors: { ana: { meta: { user: ana } }, ben: { meta: { user: ben } } }
roles:
  write: { call: create_note, with: { name: "${marker}" }, handle: $.json.id, version: $.json.version }
  observe: { call: list_notes }
  update: { call: update_note, with: { id: "${handle}", version: "${version}", name: "${marker}" } }
  delete: { call: delete_note, with: { id: "${handle}" } }
promises: { versions: {}, uniqueness: {}, ownership: {} }
"#;

const ONE_WINS: &str = r#"
scenario: 1
repeat: 10
steps:
  - call: { tool: create_note, with: { name: "n${run}" } }
    save: { id: { path: $.text, matches: '"id": (\d+)', number: true } }
  - parallel:
      - call: { tool: update_note, with: { id: "${id}", version: 1, name: b } }
      - call: { tool: update_note, with: { id: "${id}", version: 1, name: c } }
    ok: 1
"#;

fn with_servers(command: &str) -> String {
    let cases = repository().join("../shared/cases/everyday").canonicalize().expect("../shared is there");
    let line = format!("{command} ")
        .replace(" T ", " -- python3 @/tiny.py ")
        .replace(" S ", " -- python3 @/store.py ");
    line.replace('@', &cases.display().to_string())
}

async fn run(folder: &Folder, command: &str) -> Run {
    folder.run(&with_servers(command), &[]).await
}

#[tokio::test]
#[ignore = "outside: needs Python and the shared cases"]
async fn each_case_gives_its_right_result() {
    let judge = async |case: &str| {
        let (command, demands) = case.split_once(" => ").unwrap();
        let folder = Folder::new();
        folder.write("store.yaml", CONTRACT);
        folder.write("one-wins.yaml", ONE_WINS);
        let run = folder.judge(&with_servers(command), &[]).await;
        let unmet = demands.split("; ").find(|demand| !meets(&run, demand));
        unmet.map(|demand| format!("\n===== {command}\nwanted: {demand}\n{}", run.text)).unwrap_or_default()
    };
    let wrong: String = stream::iter(CASES.trim().lines()).map(judge).buffer_unordered(4).collect().await;
    assert!(wrong.is_empty(), "{wrong}");
}

#[tokio::test]
#[ignore = "outside: needs Python and the shared cases"]
async fn commands_take_the_configured_server_and_a_replay_can_be_pasted() {
    let folder = Folder::new();
    run(&folder, "init T sdk-like").await.expect(0, "1 of 1 tools succeeded");
    run(&folder, "tools").await.expect(0, "search(query: string)");
    run(&folder, "call search query=5").await.expect(0, "fine");
    let checked = run(&folder, "check --config mcprove.toml --server tiny").await;
    let replay =
        checked.text.lines().find_map(|line| line.split_once("replay:   mcprove ")).expect(&checked.text).1;
    run(&folder, replay).await.expect(0, "warning[jsonrpc.batch.received]");
}

#[tokio::test]
#[ignore = "outside: needs Python and the shared cases"]
async fn a_check_starts_a_server_four_times_at_most() {
    for mode in ["broken", "sdk-like"] {
        let folder = Folder::new();
        run(&folder, &format!("check -- sh @/count-starts.sh starts python3 @/tiny.py {mode}")).await;
        assert!((1..=4).contains(&folder.read("starts").lines().count()), "{mode}");
    }
}

#[tokio::test]
#[ignore = "outside: needs Python and the shared cases"]
async fn a_long_run_shows_progress_and_an_interrupted_one_leaves_a_report() {
    let folder = Folder::new();
    let mut command = folder.command(&with_servers("fuzz --time 600 --json r.json T sdk-like"), &[]);
    let mut child =
        command.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    while !lines.next_line().await.unwrap().unwrap().contains(" calls") {}
    let (status, text) = interrupt(child).await;
    assert!(status == Some(130) && text.contains("it was interrupted"), "{text}");
    assert!(folder.read("r.json").contains("\"outcome\": \"pass\""));
}
