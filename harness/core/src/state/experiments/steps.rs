//! An experiment as the steps of a scenario, with the reads that look at the things that it makes.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Experiment, ExperimentStep};
use crate::arguments::names::{Meaning, Verb};
use crate::arguments::{LearnedCall, Recipe};
use crate::catalogue::RuleId;
use crate::script::{Action, ExpectedOutcome, PromiseName, RpcMessage, ServerAction, Step};
use crate::template;
use crate::wire::message::members;

/// A way to look at the state.
#[derive(Clone, Debug)]
pub enum Reader {
    Tool(Box<Recipe>),
    /// By its URI.
    Resource(String),
    ResourceList,
}

impl Reader {
    pub fn name(&self) -> &str {
        match self {
            Self::Tool(recipe) => &recipe.call.tool,
            Self::Resource(uri) => uri,
            Self::ResourceList => "resources/list",
        }
    }

    /// Each once, in the order in which they first come.
    pub fn distinct<'a>(readers: impl Iterator<Item = &'a Self>) -> Vec<Self> {
        let mut distinct: Vec<Self> = Vec::new();
        for reader in readers {
            if distinct.iter().all(|known| !known.is_same(reader)) {
                distinct.push(reader.clone());
            }
        }
        distinct
    }

    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Tool(own), Self::Tool(other)) => own.call.number == other.call.number,
            _ => self.name() == other.name(),
        }
    }
}

/// How an experiment is played.
#[derive(Clone, Debug, Default)]
pub struct Conditions {
    /// What it starts with.
    pub reset: Option<ServerAction>,
    /// The seconds that reads wait for a write, on a server that indexes late.
    pub pause: f64,
    /// The previous release, for the rules that compare with it.
    pub against: Option<String>,
}

/// The calls with which a read looks at each thing that `made` has made, each with the reads that it needs before it.
fn instances(recipe: &Recipe, made: &[LearnedCall], offset: &mut u32) -> Vec<Vec<LearnedCall>> {
    let mut found = Vec::new();
    let things = made.iter().filter(|call| recipe.thing().is_some_and(|thing| thing.tool == call.tool));
    for thing in things.map(Some).chain(recipe.thing().is_none().then_some(None)) {
        *offset += 1;
        let fitted = recipe.fitted_to(made, thing, *offset);
        if fitted.setup.iter().all(|call| call.verb == Verb::Read) {
            found.push(fitted.calls().cloned().collect());
        }
    }
    if members(&recipe.call.with).next().is_none() {
        return found;
    }
    // A read that takes the same arguments as a write can look at what that write names.
    let takes_all = |call: &&LearnedCall| {
        members(&recipe.call.with).all(|(name, value)| {
            Meaning::of(name, "", &call.tool) == Meaning::of(name, "", &recipe.call.tool)
                && (call.with[name].is_string() && value.is_string()
                    || call.with[name].is_number() && value.is_number())
        })
    };
    for call in made.iter().filter(takes_all) {
        *offset += 1;
        found.push(vec![recipe.call.renewed(&[], *offset).with_arguments_of(call)]);
    }
    found
}

/// Each read with the reader that it comes from.
fn planned_reads<'a>(readers: &'a [Reader], made: &[LearnedCall]) -> Vec<(&'a Reader, Option<LearnedCall>)> {
    let mut reads: Vec<(&Reader, Option<LearnedCall>)> = Vec::new();
    let mut known: Vec<Vec<Action>> = Vec::new();
    let mut offset = 100;
    for reader in readers {
        let Reader::Tool(recipe) = reader else {
            reads.push((reader, None));
            continue;
        };
        for calls in instances(recipe, made, &mut offset) {
            let actions = calls.iter().map(|call| call.step([]).action).collect();
            if !known.contains(&actions) {
                known.push(actions);
                reads.extend(calls.into_iter().map(|call| (reader, Some(call))));
            }
        }
    }
    reads
}

/// The reader behind each of an experiment's reads.
pub fn reads_for(experiment: &Experiment) -> Vec<&Reader> {
    let made: Vec<LearnedCall> = experiment.calls().cloned().collect();
    planned_reads(&experiment.readers, &made).into_iter().map(|(reader, _)| reader).collect()
}

fn resource_step(reader: &Reader) -> Step {
    let (method, params) = match reader {
        Reader::Resource(uri) => ("resources/read", json!({ "uri": template::literal_text(uri) })),
        _ => ("resources/list", Value::Null),
    };
    Action::Request(RpcMessage { method: method.into(), params, ..RpcMessage::default() }).into()
}

impl Experiment {
    pub fn steps(&self, conditions: &Conditions) -> Vec<Step> {
        let made: Vec<LearnedCall> = self.calls().cloned().collect();
        let reads = planned_reads(&self.readers, &made);
        let all: Vec<&LearnedCall> = made.iter().chain(reads.iter().flat_map(|(_, call)| call)).collect();
        // Labels and variables are numbered from 1, for the reader of a finding.
        let mut labels = BTreeMap::new();
        let mut numbers = BTreeMap::new();
        for call in &all {
            for label in call.labels() {
                let next = labels.len() as u32 + 1;
                labels.entry(label).or_insert(next);
            }
            let next = numbers.len() + 1;
            numbers.entry(call.number).or_insert(next);
        }
        let users: Vec<LearnedCall> = all.iter().map(|call| call.renumbered(&labels, &numbers)).collect();
        let step_of = |call: &LearnedCall| call.renumbered(&labels, &numbers).step(&users);
        let mut steps = Vec::from_iter(conditions.reset.map(|reset| Action::Server(reset).into()));
        for part in &self.parts {
            steps.push(match part {
                ExperimentStep::Call(call) => step_of(call),
                ExperimentStep::Together(calls) => {
                    Action::Parallel(calls.iter().map(step_of).collect()).into()
                }
                ExperimentStep::Restart => Action::Server(ServerAction::Restart).into(),
                ExperimentStep::Relaunch => Action::Server(ServerAction::Relaunch).into(),
            });
            let is_overlap_set_up =
                matches!(part, ExperimentStep::Call(_)) && self.rule == RuleId::StateSerializable;
            if conditions.pause > 0.0 && !is_overlap_set_up {
                steps.push(Action::Pause(conditions.pause).into());
            }
        }
        let read_step = |(reader, call): &(&Reader, Option<LearnedCall>)| {
            let step = call.as_ref().map_or_else(|| resource_step(reader), step_of);
            Step { outcome: step.outcome.filter(|outcome| *outcome != ExpectedOutcome::Any), ..step }
        };
        let judge = Step::from(Action::Judge(PromiseName::Rule(self.rule)));
        steps.push(Step {
            reads: reads.iter().map(read_step).collect(),
            against: conditions.against.clone(),
            ..judge
        });
        steps
    }
}
