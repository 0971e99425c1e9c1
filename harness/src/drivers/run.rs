//! `mcprove run`: each scenario in each revision that it applies to.

use futures_util::{StreamExt, stream};
use mcprove_core::catalogue::RuleId;
use mcprove_core::error::Error;
use mcprove_core::ledger::{Finding, Ledger, Replay, RuleKey};
use mcprove_core::report::{Command, Report};
use mcprove_core::script::{Action, Scenario, Step};
use mcprove_core::transcript::Origin;
use mcprove_core::violation::{CheckResult, NOTHING_SEEN, NotPassed, Symptom, Violation, inconclusive, skip};
use mcprove_net::settings::Settings;
use mcprove_net::target::Target;

use crate::driver::{Revisions, RunPlan, WithoutLogin, run_driver};
use crate::drivers::verify::verify_step;
use crate::engine::{Engine, FIXED_COMMAND, Task};
use crate::interpreter::{RunOptions, Snapshots, StepFailure, run_scenario};
use crate::load;
use crate::probes::needs_no_login;
use crate::triage::minimise::repeat_until;

/// Which scenarios to run, and how.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// If any are given, a scenario needs one of them.
    pub tags: Vec<String>,
    pub skipped_tags: Vec<String>,
    /// Text that its name or path must hold, in any letter case.
    pub filter: Option<String>,
    pub updates_snapshots: bool,
}

impl Selection {
    fn takes(&self, scenario: &Scenario) -> bool {
        let has_any = |tags: &[String]| {
            tags.iter().any(|tag| scenario.tags.iter().any(|own| own.eq_ignore_ascii_case(tag)))
        };
        let title = format!("{} {}", scenario.name, scenario.span.file().display()).to_lowercase();
        (self.tags.is_empty() || has_any(&self.tags))
            && !has_any(&self.skipped_tags)
            && self.filter.as_ref().is_none_or(|filter| title.contains(&filter.to_lowercase()))
    }
}

pub fn run_scenarios<'a>(
    scenarios: &'a [Scenario],
    selection: &'a Selection,
    target: &'a Target,
    settings: &'a Settings,
) -> Task<'a, Report> {
    Box::pin(async {
        let mut chosen = Vec::new();
        for scenario in scenarios.iter().filter(|scenario| selection.takes(scenario)) {
            load::require_variables(&scenario.unbound, &scenario.bound_variables(), target)?;
            chosen.push((scenario, Snapshots::of(scenario, selection.updates_snapshots)?));
        }
        if chosen.is_empty() {
            return Err(Error::Usage("there is no scenario to run".into()));
        }
        chosen.retain(|(scenario, _)| settings.shard.owns(&scenario.name));
        // Only a server that announces itself is known to keep its data in its own scratch folder.
        let jobs = settings.jobs.unwrap_or(if target.ready_file.is_some() { 4 } else { 1 });
        let drive = async |engine: &Engine| {
            let plays =
                stream::iter(&chosen).map(|(scenario, snapshots)| play(engine, scenario, snapshots.as_ref()));
            let endings: Vec<_> = plays.buffer_unordered(jobs).collect().await;
            endings.into_iter().collect()
        };
        let mut plan = RunPlan::new(Command::Run, Revisions::Each);
        let mut actors = chosen.iter().flat_map(|(scenario, _)| scenario.all_actors().into_values());
        plan.stand_in_headers = actors
            .find(|actor| !actor.headers.is_empty())
            .map(|actor| actor.headers.clone())
            .unwrap_or_default();
        let steps = chosen.iter().flat_map(|(scenario, _)| &scenario.steps);
        if let Some(rules) = steps.map(rule_that_needs_no_login).collect() {
            plan.without_login = WithoutLogin::Only(rules);
        }
        run_driver(plan, target, settings, drive).await
    })
}

fn rule_that_needs_no_login(step: &Step) -> Option<RuleId> {
    match step.action {
        Action::Check(rule) if needs_no_login(rule) => Some(rule),
        _ => None,
    }
}

/// The rule and the subject of a scenario's own result.
fn label_of(scenario: &Scenario) -> (RuleId, Option<&str>) {
    match &scenario.finding {
        Some(finding) => (finding.id, finding.subject.as_deref()),
        None => (RuleId::ScenarioSteps, Some(&scenario.name)),
    }
}

async fn play(whole: &Engine, scenario: &Scenario, snapshots: Option<&Snapshots>) -> Result<(), Error> {
    whole.sessions.require_spoken()?;
    let (rule, subject) = label_of(scenario);
    if !scenario.is_meant_for(whole.revision, whole.transport()) {
        whole.ledger.conclude(whole.key(rule), subject, skip("it is not for this revision and transport"));
        return Ok(());
    }
    let Some(engine) = whole.part_with(scenario.server_options()).await? else {
        whole.ledger.conclude(whole.key(rule), subject, skip(FIXED_COMMAND));
        return Ok(());
    };
    engine.show_progress(&scenario.name);
    let checked = engine.ledger.child();
    let options = RunOptions { snapshots, verify: Some(&verify_step), ..RunOptions::new(&checked) };
    let mut failure = None;
    let has_failed = async || {
        failure = run_scenario(&engine, scenario, options).await.failure;
        failure.is_some()
            || checked.position() > 0
            || engine.ledger.violations_since(0).iter().any(|(key, _)| key.rule == rule)
    };
    let failed_run = repeat_until(scenario.repeat.unwrap_or(1).max(1), None, has_failed).await;
    engine.close().await;
    engine.sessions.require_spoken()?;

    let note =
        failed_run.zip(scenario.repeat).map(|(run, most)| format!("it showed in run {run} of up to {most}"));
    for (key, mut violation) in engine.ledger.unexplained_violations() {
        if key.rule == rule || checked.contents().records.contains_key(&key) {
            violation.notes.extend(note.clone());
        }
        let location = step_behind(scenario, &violation).and_then(|step| step.span.location());
        engine.ledger.add_finding(Finding { location, ..finding_in(scenario, key, violation) });
    }
    match failure {
        Some(StepFailure { not_passed: NotPassed::Fail(mut violation), span }) => {
            violation.notes.extend(note);
            if scenario.finding.is_some() {
                // A saved finding is known by its rule and subject.
                violation.symptom = Symptom::default();
            }
            let finding = finding_in(scenario, engine.key(rule), violation);
            engine.ledger.add_finding(Finding {
                subject: subject.map(str::to_owned),
                location: span.location(),
                ..finding
            });
        }
        Some(failure) => engine.ledger.conclude(engine.key(rule), subject, Err(failure.not_passed)),
        None => {
            engine.ledger.conclude(engine.key(rule), subject, require_a_decision(scenario, &engine.ledger))
        }
    }
    Ok(())
}

fn finding_in(scenario: &Scenario, key: RuleKey, violation: Violation) -> Finding {
    let replay = Some(Replay::File(scenario.span.file().display().to_string()));
    Finding { replay, is_intermittent: scenario.repeat.is_some(), ..Finding::new(key, violation) }
}

fn step_behind<'a>(scenario: &'a Scenario, violation: &Violation) -> Option<&'a Step> {
    scenario.all_steps().find(|step| match violation.origin() {
        Origin::Step(number) => step.number == number,
        Origin::Check(_) => matches!(step.action, Action::Check(_)),
        _ => false,
    })
}

/// A scenario that only runs checks is no pass if they all had nothing to look at.
fn require_a_decision(scenario: &Scenario, ledger: &Ledger) -> CheckResult {
    let records = ledger.contents().records;
    let mut reason = None;
    for step in &scenario.steps {
        let Action::Check(rule) = step.action else { return Ok(()) };
        for (_, record) in records.iter().filter(|(key, _)| key.rule == rule) {
            if record.passed || !record.violations.is_empty() {
                return Ok(());
            } else if let Some(why) = &record.inconclusive {
                return Err(inconclusive(why));
            }
            reason = reason.or(record.skipped.as_deref());
        }
    }
    skip(reason.unwrap_or(NOTHING_SEEN))
}
