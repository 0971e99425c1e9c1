//! Turns the calls that are known to succeed into the scenarios that put each `state.` rule to the test.

mod overlaps;
mod refusals;
mod sequences;
mod steps;

pub use overlaps::{overlaps, random_overlap};
pub use refusals::refusals;
pub use sequences::{release_comparisons, sequences};
use serde_json::Value;
pub use steps::{Conditions, Reader, reads_for};

pub use super::fault::subject_of;
use crate::arguments::claims::{dry_run_argument, idempotency_argument};
use crate::arguments::{LearnedCall, Recipe};
use crate::catalogue::RuleId;

/// A way to call a writing tool, and what an experiment has shown it to do.
#[derive(Clone, Debug)]
pub struct Operation {
    pub recipe: Recipe,
    /// The tool's definition.
    pub tool: Value,
    /// The reads that show what it or its set-up does.
    pub seen_by: Vec<Reader>,
    pub effect: Effect,
    /// How often it succeeds before it is refused, if there is such a limit.
    pub limit: Option<u32>,
    /// Whether it only works on a server that has just been reset.
    pub needs_reset: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// A marker of its own shows.
    Creates,
    /// A marker of its own shows, and an earlier one is gone.
    Replaces,
    Deletes,
    /// Something other than a marker changes.
    Changes,
    #[default]
    Unseen,
}

impl Effect {
    pub fn as_str(self) -> &'static str {
        ["creates", "replaces", "deletes", "changes", "no read shows it"][self as usize]
    }
}

/// One step of an experiment.
#[derive(Clone, Debug)]
pub enum ExperimentStep {
    Call(LearnedCall),
    Together(Vec<LearnedCall>),
    Restart,
    Relaunch,
}

#[derive(Clone, Debug)]
pub struct Experiment {
    pub rule: RuleId,
    /// The tools that it is about.
    pub subject: String,
    pub parts: Vec<ExperimentStep>,
    pub readers: Vec<Reader>,
    /// Whether fresh markers are not enough to tell its effects from those of earlier runs.
    pub needs_reset: bool,
}

impl Operation {
    pub fn call(&self) -> &LearnedCall {
        &self.recipe.call
    }

    pub fn is_dry_run(&self) -> bool {
        dry_run_argument(&self.tool).is_some_and(|name| self.call().with[name] == true)
    }

    /// The argument that takes an idempotency key, if the tool has one.
    pub fn key_argument(&self) -> Option<String> {
        idempotency_argument(&self.tool)
    }

    /// The idempotency key, if the call gives one.
    fn key(&self) -> Option<&str> {
        self.call().with[self.key_argument()?].as_str()
    }

    fn shows_marker(&self) -> bool {
        self.effect <= Effect::Replaces
    }
}

fn in_turn(calls: impl IntoIterator<Item = LearnedCall>) -> Vec<ExperimentStep> {
    calls.into_iter().map(ExperimentStep::Call).collect()
}

impl Experiment {
    /// One about the first of `operations`, which the reads of all of them watch.
    pub fn new(rule: RuleId, operations: &[&Operation], parts: Vec<ExperimentStep>) -> Self {
        let readers = Reader::distinct(operations.iter().flat_map(|operation| &operation.seen_by));
        let subject = subject_of(operations.first().map(|operation| operation.call().tool.as_str()));
        let mut experiment = Self { rule, subject, parts, readers, needs_reset: false };
        let has_markers = experiment.calls().any(|call| !call.own_labels.is_empty());
        experiment.needs_reset = !has_markers || operations.iter().any(|operation| operation.needs_reset);
        experiment
    }

    /// The calls of a recipe in turn, under every read, to see what they do.
    pub fn survey(calls: impl IntoIterator<Item = LearnedCall>, readers: &[Reader]) -> Self {
        Self { readers: readers.to_vec(), ..Self::new(RuleId::StateAnnotations, &[], in_turn(calls)) }
    }

    pub fn calls(&self) -> impl Iterator<Item = &LearnedCall> + Clone {
        self.parts.iter().flat_map(|part| match part {
            ExperimentStep::Call(call) => std::slice::from_ref(call),
            ExperimentStep::Together(calls) => calls,
            ExperimentStep::Restart | ExperimentStep::Relaunch => &[],
        })
    }
}
