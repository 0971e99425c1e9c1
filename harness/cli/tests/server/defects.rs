//! Each defect is caught by what is meant for it.

use std::path::{Path, PathBuf};

use mcprove_reference::Defect::{self, *};

use crate::common::defect_rules::CHECKED_DEFECTS;
use crate::common::{LEGACY, MODERN, repository};
use crate::judging::judge;
use crate::support::text;

/// The scenario that fails, and the contract and rule that do. `check` stands for `mcprove check`.
type Catchers = (&'static str, Option<(&'static str, &'static str)>);

/// The rule of a defect that has no scenario, since `check` finds it. The harness's own tests try these.
fn checked_rule(defect: Defect) -> Option<&'static str> {
    CHECKED_DEFECTS.iter().find(|(name, ..)| *name == defect.to_string()).map(|(_, rule, _)| *rule)
}

fn with_scenarios() -> impl Iterator<Item = &'static Defect> {
    Defect::ALL.iter().filter(|defect| checked_rule(**defect).is_none())
}

fn catchers(defect: Defect) -> Catchers {
    let only = |scenario| (scenario, None);
    let board = |scenario, rule| (scenario, Some(("board", rule)));
    match defect {
        OriginUnchecked => ("endpoint/origin-and-host", Some(("check", "http.origin.rejected"))),
        InstancesMerged => board("endpoint/instances", "idempotency.key-scope"),
        TokenOutlivesActor => only("endpoint/minted-token"),
        WorkspacesShared => only("endpoint/workspaces"),
        SilentWritesSwitch => only("endpoint/writes-switch"),
        NamesOnlyHash => only("endpoint/state-probe"),
        EmptyWhileLoading => only("endpoint/loading"),
        SummaryOnlyText => only("results/envelope"),
        WriteMarkedReadOnly => only("results/annotations"),
        StaleApprovalApplies => board("proposals/stale-edit", "stale-proposals.applied"),
        StaleDeletionApplies => ("proposals/stale-deletion", Some(("deletion", "stale-proposals.applied"))),
        RepeatAppliesAgain => board("proposals/action-ids", "idempotency.retry"),
        ParallelRepeatsLandTwice => board("proposals/parallel-repeats", "idempotency.concurrent-retry"),
        ConflictAppliesPayload => board("proposals/action-ids", "idempotency.key-conflict"),
        ActionIdsShared => board("proposals/action-ids", "idempotency.key-scope"),
        SpentIdReusable => board("proposals/spent-ids", "idempotency.spent-key"),
        ProposalsShared => board("proposals/private", "isolation.fetch"),
        UndoAnyonesChange => board("proposals/undo", "undo-ownership.undo"),
        AllowanceShared => board("proposals/allowance", "isolation.allowance"),
        DryRunWrites => board("proposals/dry-run", "dry-run.no-effect"),
        AckBeforeCommit => ("proposals/crash", Some(("history", "no-lost-writes.after-restart"))),
        RefusedForkStays => only("state/refused-fork"),
        StaleDesignList | OldNameReturns | RenameHitsAll => only("state/rename"),
        OldDataIgnored => only("state/database-file"),
        RouteSkipsDrc => only("boards/route"),
        SuppressedCountsAsClean => only("boards/waivers"),
        ImportEscapesFolder => only("boards/import"),
        ReplyReopensThread => only("reviews/threads"),
        BudgetRace => board("reviews/fork-budget", "budget.limit"),
        DelegateFansOut => only("reviews/delegates"),
        ReservedPrefixCase => only("reviews/reserved-names"),
        NullClearsField => only("library/patches"),
        UsedComponentDeleted => only("library/references"),
        OrderRetried => only("supplier/retries"),
        StdoutNoise => ("supplier/stdout", Some(("check", "stdio.stdout.clean"))),
        BridgeHangs => only("bridge/server-down"),
        BridgeResendsWrite => only("bridge/lost-reply"),
        other => panic!("nothing is meant to catch {other}"),
    }
}

/// The rule that `verify` finds broken with no contract, and the writing tools that it takes.
fn state_rule(defect: Defect) -> Option<(&'static str, &'static str)> {
    const CREATE: &str = "designer_create_design";
    const FORK: &str = "designer_fork_design";
    const RENAME: &str = "designer_{create,rename}_design";
    Some(match defect {
        ParallelRepeatsLandTwice => ("state.serializable", CREATE),
        BudgetRace => ("state.serializable", FORK),
        RefusedForkStays => ("state.refusal-no-effect", FORK),
        StaleDesignList => ("state.write-readable", RENAME),
        OldNameReturns => {
            ("state.deleted-stays", "{designer_create_design,designer_rename_design,pcb_set_board_outline}")
        }
        AckBeforeCommit => ("state.restart-keeps", CREATE),
        RenameHitsAll => ("state.others-untouched", RENAME),
        WriteMarkedReadOnly => ("state.annotations", CREATE),
        DryRunWrites => ("state.dry-run-no-effect", CREATE),
        RepeatAppliesAgain | ConflictAppliesPayload => ("state.repeat-no-effect", CREATE),
        OldDataIgnored => ("state.old-data-opens", CREATE),
        _ => return None,
    })
}

#[test]
#[ignore = "a long trial, for a release build"]
fn trial_verify_finds_each_state_defect_with_no_contract() {
    for (&defect, (rule, tools)) in Defect::ALL.iter().filter_map(|one| Some((one, state_rule(*one)?))) {
        let correct = "--reference --transport stdio";
        let old = ["--against", "${mcprove} serve --scratch ${scratch}"];
        let command = format!("verify --seed 1 --rounds 1 --allow-tool {tools} {correct} --defect {defect}");
        let found = judge(&command, if defect == OldDataIgnored { &old } else { &[] });
        if defect == WriteMarkedReadOnly {
            assert_eq!(found.all("subject", "fail"), ["designer_render", "designer_use_design"].into());
        }
        let finding = found.finding(rule);
        judge(&format!("run {correct} --defect {defect}"), &[finding.to_str().unwrap()]).finding(rule);
        judge(&format!("run {correct}"), &[finding.to_str().unwrap()]).assert_clean();
    }
}

#[test]
fn each_fails_its_scenario() {
    for &defect in with_scenarios() {
        let scenario = catchers(defect).0;
        let transport = if defect == StdoutNoise { "stdio" } else { "http" };
        // These two show only when a wait runs out.
        let timeout = if [SilentWritesSwitch, BridgeHangs].contains(&defect) { 2 } else { 10 };
        let target = format!("--reference --defect {defect} --transport {transport} --revision {LEGACY}");
        let played = judge(&format!("run scenarios/{scenario}.yaml --timeout {timeout} {target}"), &[]);
        if defect == StdoutNoise {
            assert_eq!(played.failure("stdio.stdout.clean")["actual"], "mcprove is ready");
        } else {
            let line = text(&played.failure("scenario.steps")["location"]["text"]);
            assert!(line.ends_with(&format!("# catches {defect}")), "{defect}:\n{}", played.output);
        }
    }
}

/// A copy of a shipped contract with only the promise of this rule, whose workloads stay the same.
fn with_one_promise(contract: &str, rule: &str, folder: &Path) -> PathBuf {
    let whole =
        std::fs::read_to_string(repository().join(format!("scenarios/contracts/{contract}.yaml"))).unwrap();
    let (roles, promises) = whole.split_once("\npromises:\n").unwrap();
    let promise = promises.lines().find(|line| rule.starts_with(line.split(':').next().unwrap().trim()));
    let copy = folder.join("contract.yaml");
    std::fs::write(&copy, format!("{roles}\npromises:\n{}\n", promise.unwrap())).unwrap();
    copy
}

#[test]
fn each_breaks_its_rule_and_leaves_a_finding_that_tells_the_servers_apart() {
    let folder = tempfile::tempdir().unwrap();
    for (&defect, (contract, rule)) in with_scenarios().filter_map(|one| Some((one, catchers(*one).1?))) {
        let command = match contract {
            "check" => "check".to_owned(),
            _ => format!("verify {} --seed 1", with_one_promise(contract, rule, folder.path()).display()),
        };
        let transport = if defect == OriginUnchecked { "http" } else { "stdio" };
        let correct = format!("--reference --transport {transport} --revision {MODERN}");
        let defective = format!("{correct} --defect {defect}");
        let found = judge(&format!("{command} {defective}"), &[]);
        let finding = found.finding(rule);
        judge(&format!("run {defective}"), &[finding.to_str().unwrap()]).finding(rule);
        judge(&format!("run {correct}"), &[finding.to_str().unwrap()]).assert_clean();
    }
}

#[test]
fn the_docs_show_the_table() {
    let row = |&defect: &Defect| {
        if let Some(rule) = checked_rule(defect) {
            return format!("| `{defect}` | {} |  | check: `{rule}` |\n", defect.summary());
        }
        let (scenario, rule) = catchers(defect);
        let with_no_contract = state_rule(defect).map(|(rule, _)| ("verify", rule));
        let rules: Vec<String> =
            rule.into_iter().chain(with_no_contract).map(|(by, rule)| format!("{by}: `{rule}`")).collect();
        let rule = rules.join("; ");
        format!(
            "| `{defect}` | {} | [{scenario}](../scenarios/{scenario}.yaml) | {rule} |\n",
            defect.summary()
        )
    };
    let table: String = Defect::ALL.iter().map(row).collect();
    let page = std::fs::read_to_string(repository().join("docs/defects.md")).unwrap();
    assert!(page.contains(&table), "docs/defects.md should hold:\n{table}");
}
