//! Each rule against a model: correct, and with the fault that the rule is for.

mod model;

use serde_json::{Value, json};

use self::model::{BUDGET, Model, ModelFault};
use super::ROUNDS;
use super::history::Label;
use super::plan::Plan;
use crate::catalogue::{Family, RuleId};
use crate::promises;
use crate::promises::rule::PromiseRule;
use crate::script::RoleName::*;
use crate::script::{Action, Contract, KeyScope, RoleName, ServerAction};
use crate::yaml::Span;

const CAUGHT_BY: [(ModelFault, RuleId); 32] = [
    (ModelFault::OpensSessionsToAnyone, RuleId::IsolationSession),
    (ModelFault::IgnoresVersions, RuleId::VersionsStale),
    (ModelFault::IgnoresVersionsInRaces, RuleId::VersionsRace),
    (ModelFault::IgnoresNames, RuleId::UniquenessRepeat),
    (ModelFault::IgnoresNamesInRaces, RuleId::UniquenessRace),
    (ModelFault::ChangesForAnyone, RuleId::OwnershipUpdate),
    (ModelFault::ChangesForAnyone, RuleId::OwnershipDelete),
    (ModelFault::LosesRacingWrites, RuleId::NoLostWritesAcknowledged),
    (ModelFault::ForgetsAtRestart, RuleId::NoLostWritesAfterRestart),
    (ModelFault::IgnoresKeys, RuleId::IdempotencyRetry),
    (ModelFault::IgnoresKeysInRaces, RuleId::IdempotencyConcurrentRetry),
    (ModelFault::RefusesRepeats, RuleId::IdempotencySameOutcome),
    (ModelFault::AppliesNewPayload, RuleId::IdempotencyKeyConflict),
    (ModelFault::SharesKeys, RuleId::IdempotencyKeyScope),
    (ModelFault::ForgetsRefusedKeys, RuleId::IdempotencySpentKey),
    (ModelFault::ShowsAll, RuleId::IsolationLeak),
    (ModelFault::TellsAll, RuleId::IsolationLeak),
    (ModelFault::FetchesForAnyone, RuleId::IsolationFetch),
    (ModelFault::DecidesForAnyone, RuleId::IsolationApprove),
    (ModelFault::DecidesForAnyone, RuleId::IsolationReject),
    (ModelFault::SharesAllowances, RuleId::IsolationAllowance),
    (ModelFault::IgnoresRevisions, RuleId::StaleProposalsApplied),
    (ModelFault::AppliesWhatItRefuses, RuleId::StaleProposalsChanged),
    (ModelFault::IgnoresRejection, RuleId::StaleProposalsRejectedApplied),
    (ModelFault::AppliesAgain, RuleId::StaleProposalsAppliedTwice),
    (ModelFault::IgnoresRevisionsInRaces, RuleId::StaleProposalsRace),
    (ModelFault::UndoesForAnyone, RuleId::UndoOwnershipUndo),
    (ModelFault::UndoesForAnyone, RuleId::UndoOwnershipRedo),
    (ModelFault::OverspendsInRaces, RuleId::BudgetLimit),
    (ModelFault::ChargesFailures, RuleId::BudgetRefund),
    (ModelFault::StoresDryRuns, RuleId::DryRunNoEffect),
    (ModelFault::PassesDryRuns, RuleId::DryRunSameRefusals),
];

/// Every role and every promise. In a shared store only proposals are private.
fn contract(is_shared: bool) -> Contract {
    let roles = "write observe fetch update delete propose approve reject allow undo redo spend failing_spend dry_run bad_write bad_dry_run";
    let role = json!({ "call": "tool", "with": { "text": "${marker}", "key": "${key}", "version": "${version}" }, "handle": "$.id", "version": "$.version" });
    let source = json!({
        "contract": 1,
        "storage": { "persistent": true },
        "roles": roles.split(' ').map(|name| (name, role.clone())).collect::<Value>(),
        "promises": {
            "no-lost-writes": {}, "stale-proposals": {}, "undo-ownership": {}, "dry-run": {},
            "versions": {}, "uniqueness": {}, "ownership": {},
            "idempotency": { "spent": true },
            "isolation": { "private": if is_shared { json!(["propose"]) } else { json!(["write", "propose"]) } },
            "budget": { "limit": BUDGET },
        },
    });
    Contract::of(&source, &Span::default()).unwrap()
}

/// The rule's own workload, and whether the rule then holds. `None` if it was not put to the test.
fn holds(rule: &PromiseRule, contract: &Contract, model: Model, seed: u64) -> Option<bool> {
    let mut plan = Plan::new(contract, seed, true);
    (rule.workload)(&mut plan);
    (rule.check)(&model.for_rule(rule.id).play(&plan.steps, seed), &contract.promises)
        .map(|outcome| outcome.is_ok())
}

fn rule(id: RuleId) -> &'static PromiseRule {
    promises::all().find(|rule| rule.id == id).unwrap()
}

#[test]
fn each_rule_and_its_controls_pass_on_the_correct_model() {
    for is_shared in [false, true] {
        let contract = contract(is_shared);
        for rule in promises::all().filter(|rule| !is_shared || rule.id != RuleId::IsolationSession) {
            assert!((rule.is_promised)(&contract), "{}", rule.id);
            for seed in 0..30 {
                assert_eq!(
                    holds(rule, &contract, Model::new(is_shared, None), seed),
                    Some(true),
                    "{} {seed}",
                    rule.id
                );
            }
            for control in rule.controls {
                let mut plan = Plan::new(&contract, 0, false);
                (control.workload)(&mut plan);
                assert!(
                    (control.holds)(&Model::new(is_shared, None).play(&plan.steps, 0)),
                    "{}",
                    control.failure_hint
                );
            }
        }
    }
}

#[test]
fn each_rule_fails_on_its_fault() {
    for rule in promises::all() {
        assert!(CAUGHT_BY.iter().any(|(_, id)| *id == rule.id), "{} has no fault", rule.id);
    }
    for (fault, id) in CAUGHT_BY {
        let is_shared = fault == ModelFault::UndoesForAnyone;
        let contract = contract(is_shared);
        let fails =
            |seed| holds(rule(id), &contract, Model::new(is_shared, Some(fault)), seed) == Some(false);
        assert!((0..ROUNDS).any(fails), "{fault:?} gets past {id}");
    }
}

#[test]
fn a_global_key_scope_wants_the_opposite() {
    let mut contract = contract(true);
    contract.promises.idempotency.as_mut().unwrap().scope = KeyScope::Global;
    let outcome = |fault| holds(rule(RuleId::IdempotencyKeyScope), &contract, Model::new(true, fault), 0);
    assert_eq!([outcome(Some(ModelFault::SharesKeys)), outcome(None)], [Some(true), Some(false)]);
}

#[test]
fn an_empty_history_is_no_pass() {
    let (contract, history) = (contract(false), Default::default());
    assert!(promises::all().all(|rule| (rule.check)(&history, &contract.promises).is_none()));
}

/// Any role by any actor, on new or earlier labels. `made` holds the writes and proposals so far.
fn any_step<'a>(plan: &mut Plan<'a>, made: &mut Vec<(&'a str, RoleName, Label, Label)>, variety: usize) {
    let (actor, earlier) = (plan.anyone(), plan.random.choice(made.iter().rev().take(3)).copied());
    match (plan.random.usize(..variety), earlier) {
        (0..=2, _) => plan.observe(actor),
        (3 | 4, Some((actor, role, marker, key))) => plan.keyed(actor, role, marker, key),
        (5, Some((.., key))) => {
            let marker = plan.label();
            plan.keyed(actor, Write, marker, key);
            made.push((actor, Write, marker, key));
        }
        (6, Some((_, _, marker, _))) => plan.handling(actor, Fetch, marker),
        (7, _) => {
            let role = plan.random.choice([Spend, Spend, Spend, FailingSpend, DryRun, BadDryRun]).unwrap();
            plan.fresh(actor, role);
        }
        (12..=15, Some((_, _, marker, _))) => {
            let role = plan.random.choice([Approve, Approve, Approve, Reject, Allow]).unwrap();
            plan.handling(actor, role, marker);
        }
        (11, _) if plan.random.bool() => {
            let (proposal, decision) = (plan.fresh(actor, Propose), plan.random.choice([Approve, Allow]));
            plan.handling(actor, decision.unwrap(), proposal);
        }
        (18 | 19, Some((owner, Write, marker, _))) => {
            let actor = if plan.random.bool() { owner } else { actor };
            plan.update(actor, marker);
        }
        (20, Some((_, Write, marker, _))) => plan.handling(actor, Delete, marker),
        (21, Some((owner, Write, marker, first_key))) if marker == first_key => {
            let key = plan.label();
            plan.keyed(owner, Write, marker, key);
        }
        (16, _) => plan.plain(actor, Undo),
        (17, _) => plan.plain(actor, Redo),
        (number, _) => {
            let role = [(8, BadWrite), (11, Propose)]
                .into_iter()
                .find(|(at, _)| *at == number)
                .map_or(Write, |(_, role)| role);
            let marker = plan.fresh(actor, role);
            made.push((actor, role, marker, marker));
        }
    }
    if plan.random.u8(..8) == 0 {
        plan.lose_last_reply();
    }
}

#[test]
fn no_history_of_the_correct_model_breaks_a_rule() {
    let contracts = [contract(false), contract(true)];
    let mut tried = std::collections::BTreeSet::new();
    for seed in 0..2_000 {
        let (is_shared, variety) = (seed % 2 == 1, [11, 16, 18, 22][seed as usize / 2 % 4]);
        let contract = &contracts[usize::from(is_shared)];
        let (mut plan, mut made) = (Plan::new(contract, seed, true), Vec::new());
        if seed % 10 == 0 {
            // No random step borrows a session.
            (rule(RuleId::IsolationSession).workload)(&mut plan);
        }
        for _ in 0..plan.random.usize(5..30) {
            match plan.random.u8(..20) {
                0 => plan.step(Action::Server(ServerAction::Restart)),
                1..=3 => plan.together(|plan| (0..3).for_each(|_| any_step(plan, &mut made, variety))),
                4..=8 => {
                    let watcher = plan.anyone();
                    plan.observe(watcher);
                    any_step(&mut plan, &mut made, variety);
                    plan.observe(watcher);
                }
                _ => any_step(&mut plan, &mut made, variety),
            }
        }
        let history = Model::new(is_shared, None).play(&plan.steps, seed);
        let with_unique_names =
            Model::new(is_shared, None).for_rule(RuleId::UniquenessRace).play(&plan.steps, seed);
        for rule in promises::all() {
            let history = if rule.id.family() == Family::Uniqueness { &with_unique_names } else { &history };
            let Some(outcome) = (rule.check)(history, &contract.promises) else { continue };
            let story = || {
                history
                    .ops
                    .iter()
                    .map(|op| format!("{}..{} {op}: {:?} {:?}\n", op.start, op.end, op.completion, op.seen))
            };
            assert!(
                outcome.is_ok(),
                "seed {seed}, {}: {}\n{}",
                rule.id,
                outcome.unwrap_err().actual,
                String::from_iter(story())
            );
            tried.insert(rule.id);
        }
    }
    assert_eq!(promises::all().map(|rule| rule.id).find(|id| !tried.contains(id)), None);
}
