//! From a fault that was seen once to a finding with a scenario.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use mcprove_core::catalogue::RuleId;
use mcprove_core::ledger::{Finding, Ledger, Replay};
use mcprove_core::script::{Action, Contract, FindingLabel, Scenario, Step};
use mcprove_core::violation::{Cause, NotPassed, Symptom, Violation};
use serde_json::Value;

use super::minimise::{Effort, Experiment, Minimal, minimise, repeat_until};
use super::steps::{PlannedStep, by_one_actor, can_race, grouped, one_at_a_time, planned, with_all_replies};
use crate::engine::Engine;
use crate::interpreter::{RunOptions, run_scenario};

/// The timeout while a hang is shrunk.
const QUICK_TIMEOUT: Duration = Duration::from_millis(250);
/// How often a control must leave the fault unshown.
const CONTROL_RUNS: u32 = 6;

/// A finding's identity, which holds while it shrinks.
#[derive(Clone, Debug)]
pub struct FindingKey {
    pub rule: RuleId,
    /// What it is reported under.
    pub subject: Option<String>,
    /// Its cause and its place count.
    pub symptom: Symptom,
}

impl FindingKey {
    fn has_symptom_of(&self, violation: &Violation) -> bool {
        let Symptom { cause, place, .. } = &self.symptom;
        violation.symptom.cause == *cause
            && (place.is_none() || violation.symptoms().any(|symptom| symptom.place == *place))
    }

    /// A wire rule names no subject for some faults, and for others a narrower one than the finding's, such as one URI.
    fn fits(&self, rule: RuleId, violation: &Violation) -> bool {
        let is_other_tool =
            violation.symptom.method.as_deref() == Some("tools/call") && violation.subject != self.subject;
        rule == self.rule
            && !is_other_tool
            && (self.symptom.cause.is_none() && self.symptom.place.is_none()
                || self.has_symptom_of(violation))
    }
}

/// Something that was seen once.
pub struct UnconfirmedFinding<'a> {
    pub key: FindingKey,
    pub violation: Violation,
    /// Steps that may show it again, the likeliest first. The last are all that was sent.
    pub suspects: Vec<Vec<PlannedStep<'a>>>,
    pub contract: Option<Arc<Contract>>,
    /// The same steps without what is thought to cause the fault. If they show it too, it is no finding.
    pub control: Vec<Step>,
    /// Whether it is a finding only if it shows again.
    pub is_only_suspected: bool,
    /// Whether each run needs a server that has had no call.
    pub needs_fresh_server: bool,
    /// The tag of a chance find, which a later run may miss though it is not fixed.
    pub chance_tag: Option<&'static str>,
    pub effort: Effort,
}

impl<'a> UnconfirmedFinding<'a> {
    pub fn new(
        rule: RuleId,
        subject: Option<&str>,
        violation: Violation,
        steps: Vec<PlannedStep<'a>>,
    ) -> Self {
        Self {
            key: FindingKey { rule, subject: subject.map(str::to_owned), symptom: violation.symptom.clone() },
            violation,
            suspects: vec![steps],
            contract: None,
            control: Vec::new(),
            is_only_suspected: false,
            needs_fresh_server: false,
            chance_tag: None,
            effort: Effort::THOROUGH,
        }
    }

    fn scenario_of(&self, engine: &Engine, steps: Vec<Step>) -> Scenario {
        let has_own_setup =
            self.contract.is_some() || steps.iter().any(|step| matches!(step.action, Action::Judge(_)));
        let steps = if has_own_setup { steps } else { engine.context.learned.self_contained(steps) };
        Scenario::of_steps(steps, self.contract.as_ref()).without_idle_reads()
    }

    /// Saves it with these steps.
    pub(super) fn save(self, engine: &Engine, steps: Vec<Step>, repeat: Option<u32>) {
        let mut scenario = Scenario { repeat, ..self.scenario_of(engine, steps) };
        let FindingKey { rule, subject, symptom } = self.key;
        scenario.tags.extend(self.chance_tag.map(str::to_owned));
        let gives_own_verdict =
            scenario.steps.iter().any(|step| matches!(step.action, Action::Check(_) | Action::Judge(_)));
        if !gives_own_verdict && (self.chance_tag.is_some() || repeat.is_some() || symptom.cause.is_some()) {
            scenario.finding = Some(FindingLabel { id: rule, subject: subject.clone() });
        }
        engine.context.reproductions.borrow_mut().insert((rule, subject.clone()), scenario.clone());
        engine.ledger.add_finding(Finding {
            subject,
            replay: Some(Replay::Scenario(scenario.into())),
            is_intermittent: self.chance_tag.is_some() || repeat.is_some(),
            ..Finding::new(engine.key(rule), self.violation)
        });
    }
}

pub enum Triaged {
    /// With the smallest input, if one step shows it.
    Saved {
        input: Option<Value>,
    },
    /// It was only suspected, and did not show again.
    NotShown,
    ControlFailed,
}

/// Confirms, shrinks, repeats and saves.
pub fn triage<'a>(
    engine: &'a Engine,
    mut unconfirmed: UnconfirmedFinding<'a>,
) -> LocalBoxFuture<'a, Triaged> {
    Box::pin(async move {
        let tools = engine.sessions.listed_tools();
        let with_inputs = |steps: Vec<PlannedStep<'a>>| {
            steps
                .into_iter()
                .map(|step| step.with_arguments_as_input(&tools, &engine.context.learned.guard))
                .collect()
        };
        let suspects: Vec<Vec<_>> =
            std::mem::take(&mut unconfirmed.suspects).into_iter().map(with_inputs).collect();
        let experiment = ScenarioExperiment { engine, finding: &unconfirmed, latest: RefCell::default() };
        let control = planned(&unconfirmed.control);
        let control_runs = if control.is_empty() {
            0
        } else if unconfirmed.is_only_suspected {
            CONTROL_RUNS
        } else {
            1
        };
        let minimal = minimise(&experiment, &suspects, unconfirmed.effort).await;
        let latest = experiment.latest.take();
        if unconfirmed.is_only_suspected && !minimal.has_shown {
            return Triaged::NotShown;
        } else if repeat_until(control_runs, None, async || experiment.shows(&control, false).await)
            .await
            .is_some()
        {
            return Triaged::ControlFailed;
        }
        let violation = &mut unconfirmed.violation;
        match latest {
            // The first sight says more than the assertion that stands for it.
            Some(latest)
                if minimal.has_shown
                    && matches!(latest.symptom.cause, Some(Cause::Assertion | Cause::NotRefused)) =>
            {
                violation.evidence = latest.evidence;
            }
            Some(latest) if minimal.has_shown => {
                violation.actual = latest.actual;
                violation.evidence = latest.evidence;
                violation.notes = latest.notes;
            }
            _ => violation.notes.push("it did not show again when it was sent alone".into()),
        }
        violation.notes.extend(shrinking_note(suspects.last().map_or(0, Vec::len), &minimal));
        let input = if let [only] = &minimal.parts[..] { only.input.clone() } else { None };
        unconfirmed.save(engine, grouped(&minimal.parts), minimal.repeat);
        Triaged::Saved { input }
    })
}

fn shrinking_note(sent: usize, minimal: &Minimal<PlannedStep<'_>>) -> Option<String> {
    let shrunk =
        (minimal.parts.len() < sent).then(|| format!("shrunk from {sent} steps to {}", minimal.parts.len()));
    match (shrunk, minimal.rate) {
        (Some(shrunk), Some((hits, runs))) => {
            Some(format!("{shrunk}, which showed it in {hits} of {runs} runs"))
        }
        (None, Some((hits, runs))) => Some(format!("it showed in {hits} of {runs} runs")),
        (shrunk, None) => shrunk,
    }
}

/// Plays the scenario of an earlier finding as often as it says. If the fault shows, it is a finding again.
pub async fn replay_known(engine: &Engine, key: &FindingKey, scenario: &Scenario, replay: Replay) -> bool {
    let mut seen = None;
    let shows = async || {
        seen = run_and_look_for(engine, key, scenario, None).await;
        seen.is_some()
    };
    repeat_until(scenario.repeat.unwrap_or(1), None, shows).await;
    let Some(violation) = seen else { return false };
    let is_intermittent = scenario.repeat.is_some() || !scenario.tags.is_empty();
    let finding = Finding::new(engine.key(key.rule), violation);
    engine.ledger.add_finding(Finding {
        subject: key.subject.clone(),
        replay: Some(replay),
        is_intermittent,
        ..finding
    });
    true
}

/// The violation, if one run of the scenario shows that finding: on the wire, in a `check` or `judge` step, or by failing.
async fn run_and_look_for(
    engine: &Engine,
    key: &FindingKey,
    scenario: &Scenario,
    timeout: Option<Duration>,
) -> Option<Violation> {
    let position = engine.ledger.position();
    let checked = Ledger::default();
    let outcome = run_scenario(engine, scenario, RunOptions { timeout, ..RunOptions::new(&checked) }).await;
    let mut found = engine.ledger.violations_since(position);
    found.extend(checked.violations_since(0));
    found.retain(|(broken, violation)| key.fits(broken.rule, violation));
    found.sort_by_key(|(_, violation)| violation.subject != key.subject);
    match (found.into_iter().next(), outcome.failure.map(|failure| failure.not_passed)) {
        (Some((_, violation)), _) => Some(violation),
        (_, Some(NotPassed::Fail(failure)))
            if key.symptom.cause.is_some() && failure.symptom.cause == key.symptom.cause =>
        {
            Some(failure)
        }
        _ => None,
    }
}

struct ScenarioExperiment<'a, 'b> {
    engine: &'a Engine,
    finding: &'b UnconfirmedFinding<'a>,
    /// What the last run that showed it found.
    latest: RefCell<Option<Violation>>,
}

impl<'a> Experiment for ScenarioExperiment<'a, '_> {
    type Part = PlannedStep<'a>;

    async fn shows(&self, parts: &[Self::Part], is_quick: bool) -> bool {
        let UnconfirmedFinding { key, needs_fresh_server, .. } = self.finding;
        if *needs_fresh_server && self.engine.sessions.reset_server().await.is_err() {
            return false;
        }
        let timeout = (is_quick && key.symptom.cause == Some(Cause::Hang)).then_some(QUICK_TIMEOUT);
        let scenario = self.finding.scenario_of(self.engine, grouped(parts));
        let Some(violation) = run_and_look_for(self.engine, key, &scenario, timeout).await else {
            return false;
        };
        *self.latest.borrow_mut() = Some(violation);
        true
    }

    fn simplified(&self, parts: &[Self::Part], number: usize) -> Option<Vec<Self::Part>> {
        let mut simpler = parts.to_vec();
        [by_one_actor, with_all_replies, one_at_a_time].get(number)?(&mut simpler);
        (grouped(&simpler) != grouped(parts)).then_some(simpler)
    }

    fn value_in(&self, part: &Self::Part) -> Option<Value> {
        part.input.clone()
    }

    fn with_value(&self, part: &Self::Part, value: &Value) -> Option<Self::Part> {
        part.rebuilt(value)
    }

    fn can_race(&self, parts: &[Self::Part]) -> bool {
        can_race(parts)
    }
}
