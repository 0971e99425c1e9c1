//! One run of an experiment.

use std::time::Duration;

use mcprove_core::ledger::Ledger;
use mcprove_core::script::Scenario;
use mcprove_core::state::experiments::{Conditions, Experiment};
use mcprove_core::state::{StateFault, Trace};
use mcprove_core::violation::{NotPassed, Violation};

use crate::engine::Engine;
use crate::interpreter::{RunOptions, Tracing, run_scenario};

/// A tool that takes longer would use up the time of all the others.
const LONGEST_CALL: Duration = Duration::from_secs(3);

pub enum Played {
    Passed,
    /// With the reason, if there is one beside the calls' not going as planned.
    Untested(Option<String>),
    Broken(Box<StateFault>),
    Crashed(Box<Violation>),
}

pub fn call_timeout(engine: &Engine) -> Duration {
    engine.settings().timeout.min(LONGEST_CALL)
}

/// Also gives the number of calls that were judged.
pub async fn play(engine: &Engine, experiment: &Experiment, conditions: &Conditions) -> (Played, usize) {
    let scenario = Scenario::of_steps(experiment.steps(conditions), None);
    let judged = Ledger::default();
    let outcome = run_scenario(engine, &scenario, RunOptions::new(&judged)).await;
    let record = judged.contents().records.remove(&engine.key(experiment.rule)).unwrap_or_default();
    let played =
        match (record.violations.into_iter().next(), outcome.failure.map(|failure| failure.not_passed)) {
            (Some(found), _) => {
                Played::Broken(Box::new(StateFault { violation: found.first, read: outcome.telling_read }))
            }
            (_, Some(NotPassed::Fail(crash))) => Played::Crashed(crash.into()),
            (_, None) if record.passed => Played::Passed,
            _ => Played::Untested(record.skipped),
        };
    let reads: usize = outcome.trace.moments.iter().map(|moment| moment.snapshot.len()).sum();
    (played, outcome.trace.calls().count() + reads)
}

/// Plays it with no judge. `None` if the run did not reach its end.
pub async fn record(
    engine: &Engine,
    experiment: &Experiment,
    conditions: &Conditions,
    tracing: Tracing,
) -> Option<Trace> {
    let scenario = Scenario::of_steps(experiment.steps(conditions), None);
    let unused = Ledger::default();
    let outcome =
        run_scenario(engine, &scenario, RunOptions { tracing: Some(tracing), ..RunOptions::new(&unused) })
            .await;
    outcome.failure.is_none().then_some(outcome.trace)
}
