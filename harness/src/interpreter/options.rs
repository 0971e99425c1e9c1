//! What a run of a scenario is given, and what it gives.

use std::path::PathBuf;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use mcprove_core::ledger::Ledger;
use mcprove_core::promises::history::History;
use mcprove_core::script::Scenario;
use mcprove_core::state::Trace;
use mcprove_core::violation::NotPassed;
use mcprove_core::yaml::Span;
use serde_json::{Map, Value};

use super::snapshots::Snapshots;
use super::tracer::Tracing;
use crate::engine::{Engine, Task};

/// Runs the contract in a file, for a `verify` step.
pub type VerifyStep<'a> = &'a dyn for<'e> Fn(&'e Engine, PathBuf) -> Task<'e, ()>;

#[derive(Clone, Copy)]
pub struct RunOptions<'a> {
    /// Gets what `check` and `judge` steps find.
    pub ledger: &'a Ledger,
    /// Replaces the timeout of the settings.
    pub timeout: Option<Duration>,
    pub snapshots: Option<&'a Snapshots>,
    pub verify: Option<VerifyStep<'a>>,
    /// Only traces a scenario that ends in a `state.` rule, and does not judge it.
    pub tracing: Option<Tracing>,
    /// The variables that the run starts with.
    pub variables: Option<&'a Map<String, Value>>,
}

impl<'a> RunOptions<'a> {
    pub fn new(ledger: &'a Ledger) -> Self {
        Self { ledger, timeout: None, snapshots: None, verify: None, tracing: None, variables: None }
    }
}

/// Why a run ended early, and where in the file.
#[derive(Debug)]
pub struct StepFailure {
    pub not_passed: NotPassed,
    pub span: Span,
}

pub struct RunOutcome {
    pub failure: Option<StepFailure>,
    /// What the `play` steps did.
    pub history: History,
    /// What the calls and reads did, if the scenario ends in a `state.` rule.
    pub trace: Trace,
    /// The read that shows that rule to be broken.
    pub telling_read: Option<usize>,
    /// The variables that belong to no one actor.
    pub variables: Map<String, Value>,
}

/// Plays a scenario. The state rules are given this, since they play variants of the one that is being judged.
pub type PlayScenario =
    for<'a> fn(&'a Engine, &'a Scenario, RunOptions<'a>) -> LocalBoxFuture<'a, RunOutcome>;
