//! Every driver gives the same verdict on the same fault.

use mcprove_core::report::{Report, findings};
use mcprove_core::wire::Transport::{Http, Stdio};
use mcprove_harness::drivers::check::check;
use mcprove_harness::drivers::fuzz::{Campaign, Mode, fuzz};
use mcprove_harness::drivers::run::run_scenarios;
use mcprove_harness::{Level, Outcome, load};

use crate::call_each_tool::call_each_tool;
use crate::server::{settings, target};

fn results(report: &Report, id: &str, outcome: Outcome) -> Vec<String> {
    let own = report.results().iter().filter(|result| result.id == id && result.outcome == outcome);
    own.map(|result| result.subject.clone().unwrap_or_default()).collect()
}

fn campaign() -> Campaign {
    Campaign { seed: 1, cases: Some(40), modes: vec![Mode::Arguments], ..Campaign::default() }
}

#[tokio::test(start_paused = true)]
async fn the_example_driver_times_out_restarts_shrinks_and_saves() {
    let (target, _) = target(Stdio, &["crash", "freeze", "slow", "fine"]);
    let settings = settings();
    let mut report = call_each_tool(&target, &settings).await.unwrap();
    let with = |outcome| results(&report, "survives.tool-calls", outcome).join(" ");
    assert_eq!(
        [Outcome::Fail, Outcome::Inconclusive, Outcome::Pass].map(with),
        ["crash freeze", "slow", "fine"]
    );

    let folder = tempfile::tempdir().unwrap();
    findings::save(&mut report, folder.path(), &settings.secrets).unwrap();
    let file = folder.path().join("survives.tool-calls.crash.yaml");
    assert!(std::fs::read_to_string(&file).unwrap().contains("with: { text: \"\" }"));
    let replayed =
        run_scenarios(&load::all(&[file]).unwrap(), &Default::default(), &target, &settings).await.unwrap();
    assert_eq!(results(&replayed, "survives.tool-calls", Outcome::Fail), ["crash"]);
}

#[test]
fn the_contributors_guide_shows_the_example_driver() {
    let source = include_str!("call_each_tool.rs");
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../CONTRIBUTING.md")).unwrap();
    assert!(source.lines().count() < 60);
    assert!(page.contains(&source[source.find("pub async fn").unwrap()..]));
}

#[tokio::test(start_paused = true)]
async fn a_crash_behind_a_gateway_fails_check_and_fuzz() {
    let (target, _) = target(Http, &["crash_behind_gateway"]);
    let checked = check(&target, &settings()).await.unwrap();
    assert!(!results(&checked, "survives.tool-calls", Outcome::Fail).is_empty(), "{checked}");
    let fuzzed = fuzz(&campaign(), &target, &settings()).await.unwrap();
    assert_eq!(results(&fuzzed, "fuzz.crash", Outcome::Fail), ["crash_behind_gateway"], "{fuzzed}");
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_never_answered_is_no_pass() {
    let fuzzed = fuzz(&campaign(), &target(Http, &["lose_reply"]).0, &settings()).await.unwrap();
    assert!(!results(&fuzzed, "jsonrpc.request.answered", Outcome::Fail).is_empty(), "{fuzzed}");
}

#[tokio::test(start_paused = true)]
async fn limits_and_ended_sessions_add_no_failure() {
    let failures = async |tools| {
        let report = check(&target(Http, tools).0, &settings()).await.unwrap();
        let failed = report
            .results()
            .iter()
            .filter(|result| result.outcome == Outcome::Fail && result.level < Level::Note);
        failed.map(|result| result.id.clone()).collect::<Vec<_>>()
    };
    assert_eq!(failures(&["limit_briefly", "end_session"]).await, failures(&["fine"]).await);
}
