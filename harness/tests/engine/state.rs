//! `verify` with no contract: quiet on correct servers with awkward habits, and right about each fault.

use std::sync::Arc;

use mcprove_core::report::{Report, findings};
use mcprove_core::script::Contract;
use mcprove_core::yaml;
use mcprove_harness::drivers::run::run_scenarios;
use mcprove_harness::drivers::verify::{Search, StateSearch, draft, verify, verify_state};
use mcprove_harness::{Level, Outcome, load};
use mcprove_net::settings::Settings;

use crate::notes::target;

fn settings() -> Settings {
    let mut settings = crate::server::settings();
    settings.permissions.writes = true;
    settings
}

async fn verified(words: &str, against: Option<&str>) -> Report {
    // Resets and random overlaps come in the second round, where awkward habits matter most.
    let rounds = if words.contains("busy") { 2 } else { 1 };
    fastrand::seed(1);
    let search = StateSearch {
        seed: 1,
        time: None,
        rounds: Some(rounds),
        against: against.map(|old| format!("notes {old}")),
    };
    verify_state(&search, &target(words), &settings()).await.unwrap()
}

/// The `state.` rules with that outcome.
fn rules(report: &Report, outcome: Outcome) -> Vec<&str> {
    let own =
        report.results().iter().filter(|result| result.outcome == outcome && result.level < Level::Note);
    let mut ids: Vec<&str> = own.filter_map(|result| result.id.strip_prefix("state.")).collect();
    ids.dedup();
    ids
}

#[tokio::test(start_paused = true)]
async fn every_rule_passes_on_a_plain_server() {
    let report = verified("${scratch}", None).await;
    let all = "annotations deleted-stays dry-run-no-effect others-untouched refusal-no-effect repeat-no-effect restart-keeps serializable write-readable";
    assert_eq!(rules(&report, Outcome::Pass).join(" "), all, "{report}");
    assert!(report.passed() && report.to_string().contains("delete_note  deletes"), "{report}");
}

#[tokio::test(start_paused = true)]
async fn awkward_habits_raise_no_alarm() {
    let habits = [
        "prose",
        "random-ids shuffled",
        "prose random-ids shuffled",
        "journal",
        "busy journal",
        "late",
        "forgetful",
        "first-page",
        "unique versions",
    ];
    for habit in habits {
        let report = verified(&format!("${{scratch}} {habit}"), None).await;
        assert!(report.passed() && rules(&report, Outcome::Fail).is_empty(), "{habit}:\n{report}");
        assert!(rules(&report, Outcome::Pass).contains(&"serializable"), "{habit}:\n{report}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_is_not_on_scratch_is_not_killed() {
    let report = verified("racy", None).await;
    assert!(rules(&report, Outcome::Fail).contains(&"serializable"), "{report}");
    assert!(
        rules(&report, Outcome::Skip).contains(&"restart-keeps")
            && report.to_string().contains("must run on ${scratch}"),
        "{report}"
    );
}

/// Whether the saved finding of the rule fails on the server.
async fn replays(report: &mut Report, rule: &str, servers: [&str; 2]) -> [bool; 2] {
    let folder = tempfile::tempdir().unwrap();
    findings::save(report, folder.path(), &settings().secrets).unwrap();
    let mut scenarios = load::all(&[folder.path().to_owned()]).unwrap();
    scenarios.retain(|scenario| scenario.name.contains(rule));
    assert!(scenarios.iter().all(|scenario| scenario.steps.len() <= 6), "{scenarios:?}");
    let mut fails = [false; 2];
    for (words, fails) in servers.iter().zip(&mut fails) {
        let replayed =
            run_scenarios(&scenarios, &Default::default(), &target(words), &settings()).await.unwrap();
        assert!(replayed.exit_status() < 2, "{replayed}");
        *fails = rules(&replayed, Outcome::Fail).contains(&rule);
    }
    fails
}

#[tokio::test(start_paused = true)]
async fn each_fault_leaves_a_finding_that_tells_the_servers_apart() {
    let faults = [
        ("", "racy", "serializable"),
        ("prose random-ids shuffled", "racy", "serializable"),
        ("late", "racy", "serializable"),
        ("", "no-rollback", "refusal-no-effect"),
        ("", "drops-accents", "write-readable"),
        ("", "ignores-updates", "write-readable"),
        ("prose", "stale-list", "write-readable"),
        ("", "deleted-returns", "deleted-stays"),
        ("", "unsaved-updates", "restart-keeps"),
        ("", "reuses-ids", "others-untouched"),
        ("", "reading-writes", "annotations"),
        ("", "ignores-dry-run", "dry-run-no-effect"),
        ("", "ignores-keys", "repeat-no-effect"),
    ];
    for (habit, fault, rule) in faults {
        let correct = format!("${{scratch}} {habit}");
        let faulty = format!("{correct} {fault}");
        let mut report = verified(&faulty, None).await;
        assert!(
            report.exit_status() == 1 && rules(&report, Outcome::Fail).contains(&rule),
            "{faulty}:\n{report}"
        );
        assert_eq!(
            replays(&mut report, rule, [&faulty, &correct]).await,
            [true, false],
            "{faulty}:\n{report}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_release_is_compared_with_the_one_before() {
    let old = "${scratch} random-ids shuffled";
    let same = verified(old, Some(old)).await;
    assert_eq!(rules(&same, Outcome::Pass), ["old-data-opens", "same-as-old"], "{same}");
    let grown = verified(&format!("{old} more-fields"), Some(old)).await;
    assert!(grown.passed() && grown.to_string().contains("note[state.same-as-old]"), "{grown}");
    for (fault, rule) in [("renamed-field", "same-as-old"), ("other-file", "old-data-opens")] {
        let new = format!("{old} {fault}");
        let mut report = verified(&new, Some(old)).await;
        assert_eq!(rules(&report, Outcome::Fail), [rule], "{report}");
        assert_eq!(replays(&mut report, rule, [&new, old]).await, [true, false], "{report}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_draft_holds_what_the_server_is_seen_to_keep() {
    let text = draft(&target("${scratch} unique versions"), &settings()).await.unwrap();
    let (value, span) = yaml::parse("draft.yaml", &text).unwrap();
    let contract = Arc::new(Contract::of(&value, &span).unwrap());
    assert!(
        contract.promises.uniqueness.is_some()
            && contract.promises.versions.is_some()
            && contract.storage.persistent,
        "{text}"
    );
    let run = async |words| verify(&contract, Search::seeded(1), &target(words), &settings()).await.unwrap();
    let correct = run("${scratch} unique versions").await;
    assert!(correct.passed(), "{text}\n{correct}");
    let racy = run("${scratch} unique versions racy").await.to_string();
    assert!(racy.contains("error[versions.race]") && racy.contains("error[uniqueness.race]"), "{racy}");
}
