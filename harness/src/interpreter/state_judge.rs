//! A `judge` step with a `state.` rule. Some rules take further runs of the scenario, each changed in one way.

use mcprove_core::catalogue::RuleId;
use mcprove_core::ledger::Ledger;
use mcprove_core::script::{Action, Scenario, ServerAction, Step};
use mcprove_core::state::orders::{self, Order, OrderComparison};
use mcprove_core::state::{StateResult, Trace, effects, markers, releases, restarts};
use mcprove_core::violation::{NotPassed, inconclusive, skip};
use mcprove_core::wire::List;
use serde_json::{Map, Value, json};

use super::options::{PlayScenario, RunOptions, RunOutcome};
use super::tracer::Tracing;
use crate::engine::Engine;

/// Past this many, the outcomes of earlier scenarios are forgotten.
const MAX_REMEMBERED: usize = 2_000;

pub struct StateJudge<'a> {
    pub engine: &'a Engine,
    pub scenario: &'a Scenario,
    /// That of the run that has just ended.
    pub trace: &'a Trace,
    pub play: PlayScenario,
}

async fn run(
    play: PlayScenario,
    engine: &Engine,
    scenario: &Scenario,
    tracing: Tracing,
    variables: Option<&Map<String, Value>>,
) -> Result<RunOutcome, NotPassed> {
    let unused = Ledger::default();
    let options = RunOptions { tracing: Some(tracing), variables, ..RunOptions::new(&unused) };
    let mut outcome = play(engine, scenario, options).await;
    outcome.failure.take().map_or(Ok(outcome), |failure| Err(failure.not_passed))
}

impl StateJudge<'_> {
    pub async fn judge(&self, step: &Step, rule: RuleId) -> Result<StateResult, NotPassed> {
        let Self { engine, scenario, trace, .. } = *self;
        let tools = || engine.sessions.listed_tools();
        let unwatched =
            async || Ok::<_, NotPassed>(run(self.play, engine, scenario, Tracing::LAST, None).await?.trace);
        let against = step.against.as_deref().unwrap_or_default();
        Ok(match rule {
            RuleId::StateSerializable => self.compare_with_serial_orders().await?,
            RuleId::StateRefusalNoEffect => effects::refusal_has_no_effect(trace),
            RuleId::StateDryRunNoEffect => effects::dry_run_has_no_effect(trace, &tools()),
            RuleId::StateRepeatNoEffect => effects::repeat_has_no_effect(trace, &tools()),
            RuleId::StateAnnotations => effects::annotations_hold(trace, &tools()),
            RuleId::StateWriteReadable => markers::writes_are_readable(trace, &unwatched().await?),
            RuleId::StateDeletedStays => markers::removals_stay(trace, &unwatched().await?),
            RuleId::StateOthersUntouched => markers::others_are_untouched(trace),
            RuleId::StateRestartKeeps => self.compare_with_orderly_restart().await?,
            RuleId::StateSameAsOld => self.compare_with_old_release(against).await?,
            RuleId::StateOldDataOpens => self.open_old_data(against).await?,
            _ => None,
        })
    }

    fn with_steps(&self, steps: Vec<Step>) -> Scenario {
        let mut scenario = Scenario { steps, ..self.scenario.clone() };
        scenario.number_steps();
        scenario
    }

    fn starts_afresh(&self) -> bool {
        self.scenario.steps.first().is_some_and(|first| matches!(first.action, Action::Server(_)))
    }

    /// The scenario with these calls of its last `parallel` one after the other, each free to be refused.
    fn in_order(&self, order: &Order) -> Scenario {
        let mut steps = self.scenario.steps.clone();
        if let Some(at) = steps.iter().rposition(|step| !step.parallel_steps().is_empty()) {
            let calls: Vec<Step> = order
                .iter()
                .filter_map(|place| steps[at].parallel_steps().get(*place))
                .map(Step::with_any_outcome)
                .collect();
            steps.splice(at..=at, calls);
        }
        self.with_steps(steps)
    }

    async fn compare_with_serial_orders(&self) -> Result<StateResult, NotPassed> {
        let Some(calls) = orders::overlapping_calls(self.trace) else { return Ok(None) };
        if !self.starts_afresh() && calls.iter().any(|call| call.own.is_empty() && call.uses.is_empty()) {
            return Err(inconclusive("a call that sends no marker can only be judged after `server: reset`"));
        } else if calls.len() > orders::MAX_CALLS {
            return Err(inconclusive(format!(
                "more than {} overlapping calls have too many orders",
                orders::MAX_CALLS
            )));
        }
        let remembered = &self.engine.context.serial_outcomes;
        let key = json!([self.engine.revision, self.scenario.server, self.scenario.steps]).to_string();
        let mut outcomes = remembered.borrow_mut().remove(&key).unwrap_or_default();
        let mut fresh_runs = 0;
        let result = loop {
            match outcomes.compare(self.trace, calls, fresh_runs, self.starts_afresh()) {
                OrderComparison::Serial { is_informative } => break is_informative.then_some(Ok(())),
                OrderComparison::NotSerial(fault) => break Some(Err(fault)),
                OrderComparison::Needs(order) => {
                    let serial =
                        run(self.play, self.engine, &self.in_order(&order), Tracing::LAST, None).await?;
                    if !outcomes.add(&order, calls.len(), &serial.trace) {
                        break None;
                    }
                    fresh_runs += 1;
                }
            }
        };
        if remembered.borrow().len() >= MAX_REMEMBERED {
            remembered.take();
        }
        remembered.borrow_mut().insert(key, outcomes);
        Ok(result)
    }

    async fn compare_with_orderly_restart(&self) -> Result<StateResult, NotPassed> {
        let result = restarts::restart_keeps_state(self.trace, None);
        if matches!(result, Some(Err(_))) || !restarts::has_losses(self.trace) {
            return Ok(result);
        }
        let mut steps = Vec::new();
        for step in &self.scenario.steps {
            match step.action {
                // A server may save on a timer, or when it is told to end.
                Action::Server(ServerAction::Restart) => {
                    steps.extend([Action::Pause(0.3), Action::Server(ServerAction::Relaunch)].map(Step::from))
                }
                _ => steps.push(step.clone()),
            }
        }
        let orderly = run(self.play, self.engine, &self.with_steps(steps), Tracing::EACH, None).await?.trace;
        match restarts::restart_keeps_state(self.trace, Some(&orderly)) {
            None => skip("the server keeps its data in memory"),
            result => Ok(result),
        }
    }

    async fn compare_with_old_release(&self, against: &str) -> Result<StateResult, NotPassed> {
        let Self { engine, scenario, trace, .. } = *self;
        let mut old = Vec::new();
        let mut new = vec![trace.clone()];
        loop {
            let play_old = async |old: &Engine| {
                (run(self.play, old, scenario, Tracing::LAST, None).await, old.sessions.listed_tools())
            };
            let (outcome, old_tools) = engine.with_previous_release(against, play_old).await?;
            old.push(outcome.map_err(|why| inconclusive(format!("the old release: {why}")))?.trace);
            let lists =
                |tools: &[Value], name: &str| tools.iter().any(|tool| List::Tools.name_of(tool) == name);
            let is_new_tool =
                |name: &str| !lists(&old_tools, name) && lists(&engine.sessions.listed_tools(), name);
            let result = releases::same_as_old(&old, &new, self.starts_afresh(), is_new_tool);
            if !matches!(result, Some(Err(_))) || old.len() == releases::RUNS {
                return Ok(result);
            }
            new.push(run(self.play, engine, scenario, Tracing::LAST, None).await?.trace);
        }
    }

    /// The two releases share one `${scratch}`, so what the old one leaves there is what the new one starts on.
    async fn open_old_data(&self, against: &str) -> Result<StateResult, NotPassed> {
        let Self { engine, scenario, trace, .. } = *self;
        let old = engine
            .with_previous_release(against, async |old| {
                run(self.play, old, scenario, Tracing::LAST, None).await
            })
            .await;
        let old = old?.map_err(|why| inconclusive(format!("the old release: {why}")))?;
        let only_reads = self.with_steps(Vec::from_iter(scenario.steps.last().cloned()));
        let mut variables = old.variables;
        variables.insert("run".into(), old.trace.nonce.as_str().into());
        Ok(match run(self.play, engine, &only_reads, Tracing::LAST, Some(&variables)).await {
            Ok(upgraded) => releases::old_data_opens(&old.trace, trace, &upgraded.trace),
            Err(why) => Some(Err(releases::unreadable_old_data(
                &old.trace,
                format!("on data that the old release wrote, {why}"),
                None,
            ))),
        })
    }
}
