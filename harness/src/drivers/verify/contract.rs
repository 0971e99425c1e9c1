//! `mcprove verify CONTRACT`: controls, then seeded workloads, for each rule of a contract's promises.

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use mcprove_core::catalogue::RuleId;
use mcprove_core::error::Error;
use mcprove_core::ledger::{Ledger, Replay};
use mcprove_core::promises;
use mcprove_core::promises::PromiseRule;
use mcprove_core::promises::controls::{Control, SURVIVES_RECONNECT};
use mcprove_core::promises::history::History;
use mcprove_core::promises::plan::Plan;
use mcprove_core::report::{Command, Report, Stats};
use mcprove_core::script::{Action, Contract, PromiseName, Scenario, Step};
use mcprove_core::shard::stable_hash;
use mcprove_core::violation::{CheckResult, NOTHING_SEEN, NotPassed, Symptom, Violation, inconclusive, skip};
use mcprove_core::wire::Transport;
use mcprove_net::settings::Settings;
use mcprove_net::target::Target;
use tokio::time::Instant;

use super::obstacle::obstacle;
use crate::driver::{Revisions, RunPlan, run_driver};
use crate::engine::{Engine, FIXED_COMMAND, Task};
use crate::interpreter::{RunOptions, run_scenario};
use crate::load;
use crate::triage::minimise::Effort;
use crate::triage::{
    FindingKey, Triaged, UnconfirmedFinding, can_race, in_turn, planned, replay_known, triage,
};

/// How hard to look.
#[derive(Clone, Copy, Debug)]
pub struct Search {
    pub seed: u64,
    /// Workloads for each rule that can race, in each revision.
    pub rounds: u64,
    /// Goes on with further rounds until this much time is used.
    pub time: Option<Duration>,
}

impl Search {
    pub fn seeded(seed: u64) -> Self {
        Self { seed, rounds: promises::ROUNDS, time: None }
    }
}

pub fn verify<'a>(
    contract: &'a Arc<Contract>,
    search: Search,
    target: &'a Target,
    settings: &'a Settings,
) -> Task<'a, Report> {
    Box::pin(async move {
        load::require_variables(&contract.unbound, &contract.variables().collect(), target)?;
        let start = Instant::now();
        let calls = Cell::new(0);
        let mut plan =
            RunPlan::new(Command::Verify, Revisions::Sharded(format!("verify {:?}", contract.name)));
        plan.stand_in_headers =
            contract.actors.values().next().map(|actor| actor.headers.clone()).unwrap_or_default();
        let drive = async |engine: &Engine| verify_revision(engine, contract, search, &calls).await;
        let mut report = run_driver(plan, target, settings, drive).await?;
        report.seed = Some(search.seed);
        report.stats = Some(Stats { calls: calls.get(), seconds: start.elapsed().as_secs_f64() });
        Ok(report)
    })
}

/// A scenario's `verify` step.
pub fn verify_step(engine: &Engine, file: PathBuf) -> Task<'_, ()> {
    Box::pin(async move {
        verify_revision(engine, &Contract::read(&file)?.into(), Search::seeded(0), &Cell::new(0)).await
    })
}

fn verify_revision<'a>(
    whole: &'a Engine,
    contract: &'a Arc<Contract>,
    search: Search,
    calls: &'a Cell<u64>,
) -> Task<'a, ()> {
    Box::pin(async move {
        let engine = whole.part_with(&contract.server).await?;
        let engine =
            engine.ok_or_else(|| Error::Usage(format!("the contract cannot run: {FIXED_COMMAND}")))?;
        let mut run = ContractRun::new(&engine, contract, search, calls);
        let ending = run.try_all_rules().await;
        engine.close().await;
        ending
    })
}

/// Whether one workload of a rule passes. `None` if the contract's roles do not let the rule be decided.
pub(super) async fn try_once(engine: &Engine, contract: &Arc<Contract>, rule: RuleId) -> Option<bool> {
    let rule = promises::named(contract, PromiseName::Rule(rule)).next()?;
    let calls = Cell::new(0);
    let mut run = ContractRun::new(engine, contract, Search::seeded(0), &calls);
    for control in rule.controls {
        run.run_control(control).await.ok()?;
    }
    match run.play(&run.workload(rule, 0)).await {
        Ok(_) => Some(true),
        Err(WorkloadFailure::Broken(_)) => Some(false),
        Err(_) => None,
    }
}

/// Why a workload gave no pass.
enum WorkloadFailure {
    Broken(Violation),
    Crashed(Violation, Vec<Step>),
    Undecided(NotPassed),
}

/// The work in one revision.
struct ContractRun<'a> {
    engine: &'a Engine,
    contract: &'a Arc<Contract>,
    search: Search,
    calls: &'a Cell<u64>,
    /// Each control that has been run, with its result.
    controls: Vec<(&'static Control, CheckResult)>,
    may_reconnect: bool,
}

impl<'a> ContractRun<'a> {
    fn new(engine: &'a Engine, contract: &'a Arc<Contract>, search: Search, calls: &'a Cell<u64>) -> Self {
        Self { engine, contract, search, calls, controls: Vec::new(), may_reconnect: false }
    }

    /// The steps of one round, which end in judging the rule.
    fn workload(&self, rule: &PromiseRule, seed: u64) -> Vec<Step> {
        let mut plan = Plan::new(self.contract, seed, self.may_reconnect);
        (rule.workload)(&mut plan);
        plan.step(Action::Judge(PromiseName::Rule(rule.id)));
        plan.steps
    }

    async fn try_all_rules(&mut self) -> Result<(), Error> {
        let engine = self.engine;
        let rules: Vec<&PromiseRule> =
            promises::all().filter(|rule| (rule.is_promised)(self.contract)).collect();
        if engine.transport() != Transport::Stdio {
            self.may_reconnect = self.run_control(&SURVIVES_RECONNECT).await.is_ok();
        }
        let shares = engine.context.revision_count.max(1) * rules.len().max(1) as u32;
        let time = self.search.time.map(|time| time / shares);
        let mut has_crashed = false;
        for rule in rules {
            engine.show_progress(rule.id.as_str());
            let outcome = self.try_rule(rule, time).await;
            engine.sessions.require_spoken()?;
            let result = match outcome {
                Ok(()) => continue,
                Err(WorkloadFailure::Undecided(not_passed)) => not_passed,
                Err(WorkloadFailure::Broken(violation)) => inconclusive(violation.actual),
                Err(WorkloadFailure::Crashed(violation, steps)) => {
                    let survival = RuleId::SurvivesValidRequests;
                    if !std::mem::replace(&mut has_crashed, true) {
                        triage(
                            engine,
                            UnconfirmedFinding {
                                effort: Effort::BRIEF,
                                ..self.unconfirmed(survival, violation, &steps)
                            },
                        )
                        .await;
                    }
                    inconclusive(format!("the server did not survive; see {survival}"))
                }
            };
            self.conclude(rule, Err(result));
        }
        Ok(())
    }

    fn conclude(&self, rule: &PromiseRule, result: CheckResult) {
        self.engine.ledger.conclude(self.engine.key(rule.id), self.contract.name.as_deref(), result);
    }

    fn unconfirmed(&self, rule: RuleId, violation: Violation, steps: &[Step]) -> UnconfirmedFinding<'static> {
        let finding = UnconfirmedFinding::new(rule, self.contract.name.as_deref(), violation, planned(steps));
        UnconfirmedFinding { contract: Some(self.contract.clone()), ..finding }
    }

    /// `Ok` once the ledger has a pass or a finding.
    async fn try_rule(
        &mut self,
        rule: &'static PromiseRule,
        time: Option<Duration>,
    ) -> Result<(), WorkloadFailure> {
        if let Some(why) = obstacle(self.engine, self.contract, rule.needs) {
            return skip(why).map_err(WorkloadFailure::Undecided);
        }
        for control in rule.controls {
            self.run_control(control).await?;
        }
        if self.shows_earlier_finding(rule).await {
            return Ok(());
        }
        let start = Instant::now();
        let mut result = skip(NOTHING_SEEN);
        for round in 0.. {
            let seed =
                stable_hash(&format!("{} {} {} {round}", self.search.seed, rule.id, self.engine.revision));
            let steps = self.workload(rule, seed);
            match self.play(&steps).await {
                Ok(_) => result = Ok(()),
                Err(WorkloadFailure::Broken(violation)) => {
                    return self.triage_violation(rule, violation, &steps).await;
                }
                Err(WorkloadFailure::Undecided(why @ NotPassed::Inconclusive(_))) => {
                    result = result.or(Err(why))
                }
                Err(failure) => return Err(failure),
            }
            let has_time = time.is_some_and(|time| start.elapsed() < time);
            if !has_time && (round + 1 >= self.search.rounds || !can_race(&planned(&steps))) {
                break;
            }
        }
        self.conclude(rule, result);
        Ok(())
    }

    /// What another revision has found is tried first, and not shrunk again.
    async fn shows_earlier_finding(&self, rule: &PromiseRule) -> bool {
        let key =
            FindingKey { rule: rule.id, subject: self.contract.name.clone(), symptom: Symptom::default() };
        let known = self.engine.context.reproductions.borrow().get(&(key.rule, key.subject.clone())).cloned();
        match known.filter(|known| known.contract.as_ref() == Some(self.contract)) {
            Some(known) => {
                replay_known(self.engine, &key, &known, Replay::Scenario(known.clone().into())).await
            }
            None => false,
        }
    }

    async fn triage_violation(
        &self,
        rule: &PromiseRule,
        violation: Violation,
        steps: &[Step],
    ) -> Result<(), WorkloadFailure> {
        let mut finding = self.unconfirmed(rule.id, violation, steps);
        if rule.id == RuleId::NoLostWritesAcknowledged {
            finding.control = in_turn(steps);
            finding.control.retain(|step| matches!(step.action, Action::Play(_) | Action::Judge(_)));
        }
        match triage(self.engine, finding).await {
            Triaged::ControlFailed => Err(WorkloadFailure::Undecided(inconclusive(
                "`observe` looks like one page of many, since even plain writes stop showing; give it `next`",
            ))),
            _ => Ok(()),
        }
    }

    async fn run_control(&mut self, control: &'static Control) -> Result<(), WorkloadFailure> {
        if let Some((_, result)) = self.controls.iter().find(|(known, _)| std::ptr::eq(*known, control)) {
            return result.clone().map_err(WorkloadFailure::Undecided);
        }
        let mut plan = Plan::new(self.contract, 0, false);
        (control.workload)(&mut plan);
        let history = self.play(&plan.steps).await?;
        let failure =
            || inconclusive(format!("{}{}", control.failure_hint, history.first_unexpected_reply()));
        let result = if (control.holds)(&history) { Ok(()) } else { Err(failure()) };
        self.controls.push((control, result.clone()));
        result.map_err(WorkloadFailure::Undecided)
    }

    async fn play(&self, steps: &[Step]) -> Result<History, WorkloadFailure> {
        let scenario = Scenario::of_steps(steps.to_vec(), Some(self.contract));
        let judged = Ledger::default();
        let outcome = run_scenario(self.engine, &scenario, RunOptions::new(&judged)).await;
        self.calls.set(self.calls.get() + outcome.history.ops.len() as u64);
        match (judged.violations_since(0).pop(), outcome.failure.map(|failure| failure.not_passed)) {
            (Some((_, violation)), _) => Err(WorkloadFailure::Broken(violation)),
            (_, Some(NotPassed::Fail(crash))) => Err(WorkloadFailure::Crashed(crash, steps.to_vec())),
            (_, Some(not_passed)) => Err(WorkloadFailure::Undecided(not_passed)),
            (_, None) => Ok(outcome.history),
        }
    }
}
