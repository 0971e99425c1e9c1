//! The experiments whose calls come one after the other.

use super::{Effect, Experiment, ExperimentStep, Operation, Reader, in_turn};
use crate::arguments::names::{Meaning, Verb, has_any, stems};
use crate::arguments::{LearnedCall, Recipe, fresh};
use crate::catalogue::RuleId;
use crate::json;
use crate::state::markers::SWEEPING_WORDS;

/// How many writes follow each other, so that a server that drops every so many is caught.
const WRITES_IN_A_ROW: u32 = 7;
/// How many writes of each kind follow a removal.
const MAX_FOLLOWERS: usize = 2;

fn whole(operation: &Operation) -> Vec<LearnedCall> {
    operation.recipe.calls().cloned().collect()
}

/// Two more calls like that of an operation which creates, and none for any other.
fn further_creations(operation: &Operation) -> Vec<LearnedCall> {
    if operation.effect != Effect::Creates {
        return Vec::new();
    }
    let call = operation.call();
    (1..3).map(|number| call.renewed(&call.own_labels, number)).collect()
}

fn experiment(rule: RuleId, operation: &Operation, calls: Vec<LearnedCall>) -> Experiment {
    Experiment::new(rule, &[operation], in_turn(calls))
}

/// The call with more text after its last marker that is mere content.
fn with_longer_text(call: LearnedCall, more: &str) -> LearnedCall {
    let is_own_content = |(pointer, text): &(String, &str)| {
        let name = json::last_key(pointer);
        let is_text = Meaning::of(name, "", &call.tool) == Meaning::Content || name == "title";
        is_text && call.own_labels.iter().any(|label| *text == fresh::name("${run}", *label))
    };
    match json::texts_in(&call.with).into_iter().rfind(is_own_content) {
        Some((pointer, text)) => call.with_value(&pointer, format!("{text} {more}").into()),
        None => call,
    }
}

fn writes_in_a_row(operation: &Operation) -> Experiment {
    let call = operation.call();
    let write = |number: u32| match (number, call.renewed(&call.own_labels, number)) {
        (2, twin) => with_longer_text(twin, "é € 😀"),
        (3, twin) => with_longer_text(twin, "it's \"quoted\",\nin two lines"),
        (5, twin) => with_longer_text(twin, &"long ".repeat(400)),
        (_, twin) => twin,
    };
    let calls = operation.recipe.setup.iter().cloned().chain((0..WRITES_IN_A_ROW).map(write));
    experiment(RuleId::StateWriteReadable, operation, calls.collect())
}

/// The recipe, with a twin of its thing made before the last call.
fn beside_a_twin(operation: &Operation) -> Option<Vec<LearnedCall>> {
    let twin = operation.recipe.on_twin_thing(1)?;
    Some([operation.recipe.setup.clone(), twin.setup, vec![operation.call().clone()]].concat())
}

/// A removal, and then writes that may bring an old copy back.
fn removal_and_more(removal: &Operation, all: &[&Operation], can_kill: bool) -> Experiment {
    let mut calls = whole(removal);
    let is_follower =
        |other: &&&Operation| other.limit.is_none() && !has_any(&stems(&other.call().tool), SWEEPING_WORDS);
    let mut followers: Vec<&Operation> = Vec::new();
    for effect in [Effect::Creates, Effect::Replaces, Effect::Changes] {
        let is_other_tool = |other: &&&Operation| other.call().tool != removal.call().tool;
        followers.extend(
            all.iter()
                .filter(is_follower)
                .filter(is_other_tool)
                .filter(|other| other.effect == effect)
                .take(MAX_FOLLOWERS),
        );
    }
    // What has been replaced must not return with a later change to the same thing, but what was archived may.
    let shared = if removal.effect == Effect::Replaces { calls.clone() } else { Vec::new() };
    // What makes a new thing may turn the server's attention to it, so that comes last.
    for (follower, offset) in followers.iter().rev().zip(1..) {
        calls.extend(follower.recipe.fitted_to(&shared, None, offset).calls().cloned());
    }
    let mut parts = in_turn(calls);
    if can_kill {
        parts.push(ExperimentStep::Restart);
    }
    let needs_reset = removal.needs_reset;
    Experiment { needs_reset, ..Experiment::new(RuleId::StateDeletedStays, &[removal], parts) }
}

fn about_others(operation: &Operation) -> Vec<Experiment> {
    let (Some(calls), Some(thing)) = (beside_a_twin(operation), operation.recipe.thing()) else {
        return Vec::new();
    };
    let mut all = vec![experiment(RuleId::StateOthersUntouched, operation, calls.clone())];
    if operation.effect == Effect::Deletes {
        // A new thing may get the id of one that is still there.
        let calls = [calls, vec![thing.renewed(&thing.own_labels, 2)]].concat();
        all.push(Experiment {
            subject: thing.tool.clone(),
            ..experiment(RuleId::StateOthersUntouched, operation, calls)
        });
    }
    all
}

fn about_repeats(operation: &Operation) -> Vec<Experiment> {
    let call = operation.call();
    let twice =
        |rule, second: LearnedCall| experiment(rule, operation, [whole(operation), vec![second]].concat());
    let mut all = Vec::new();
    if let Some(key) = operation.key() {
        all.push(twice(RuleId::StateRepeatNoEffect, call.renewed(&[], 1)));
        let payload: Vec<u32> = call
            .own_labels
            .iter()
            .copied()
            .filter(|label| !fresh::labels_in(key, "${run}").contains(label))
            .collect();
        if !payload.is_empty() {
            all.push(twice(RuleId::StateRepeatNoEffect, call.renewed(&payload, 1)));
        }
    } else if operation.tool["annotations"]["idempotentHint"] == true {
        all.push(twice(RuleId::StateAnnotations, call.renewed(&[], 1)));
    }
    if operation.tool["annotations"]["destructiveHint"] == false && operation.recipe.thing().is_some() {
        all.push(experiment(RuleId::StateAnnotations, operation, whole(operation)));
    }
    all
}

/// A call that must change nothing, after a write that shows that the reads would tell.
fn after_a_write(rule: RuleId, write: &Operation, recipe: &Recipe, watchers: &[&Operation]) -> Experiment {
    let made = whole(write);
    let fitted = recipe.fitted_to(&made, None, 1);
    let parts = in_turn(made.into_iter().chain(fitted.calls().cloned()));
    let mut experiment = Experiment::new(rule, watchers, parts);
    experiment.readers.retain(|reader| reader.name() != recipe.call.tool);
    Experiment {
        subject: recipe.call.tool.clone(),
        needs_reset: write.needs_reset || write.call().own_labels.is_empty(),
        ..experiment
    }
}

fn about_reads(read_only: &[Reader], main: &[&Operation]) -> Vec<Experiment> {
    let mut all = Vec::new();
    let Some(write) = main.first() else { return all };
    for reader in read_only {
        let Reader::Tool(recipe) = reader else { continue };
        all.push(after_a_write(RuleId::StateAnnotations, write, recipe, main));
        // What a read sets may be set already, but not on a fresh server.
        let alone = Experiment {
            subject: reader.name().to_owned(),
            needs_reset: true,
            ..Experiment::new(RuleId::StateAnnotations, main, in_turn(recipe.calls().cloned()))
        };
        if recipe.setup.is_empty() {
            all.push(Experiment {
                readers: all.last().map(|last| last.readers.clone()).unwrap_or_default(),
                ..alone
            });
        }
    }
    all
}

/// Each tool's operation whose effect shows best, and one more if that names its thing.
fn main_operations(operations: &[Operation]) -> Vec<&Operation> {
    let mut sorted: Vec<&Operation> =
        operations.iter().filter(|operation| !operation.is_dry_run() && operation.key().is_none()).collect();
    sorted.sort_by_key(|operation| operation.effect);
    let mut main: Vec<&Operation> = Vec::new();
    for operation in sorted {
        let is_like = |other: &&Operation| {
            other.call().tool == operation.call().tool
                && (other.recipe.thing().is_some() || operation.recipe.thing().is_none())
        };
        if !main.iter().any(is_like) {
            main.push(operation);
        }
    }
    main
}

/// `read_only` are the tools that are marked so.
pub fn sequences(operations: &[Operation], read_only: &[Reader], can_kill: bool) -> Vec<Experiment> {
    let main = main_operations(operations);
    let seen: Vec<&Operation> =
        main.iter().copied().filter(|operation| operation.effect != Effect::Unseen).collect();
    let mut all = Vec::new();
    for operation in &seen {
        if operation.effect == Effect::Creates {
            all.push(writes_in_a_row(operation));
        }
        if matches!(operation.effect, Effect::Replaces | Effect::Deletes) {
            all.push(removal_and_more(operation, &seen, can_kill));
            all.push(experiment(RuleId::StateDeletedStays, operation, whole(operation)));
        }
        if can_kill {
            let mut parts = in_turn([whole(operation), further_creations(operation)].concat());
            parts.push(ExperimentStep::Restart);
            all.push(Experiment::new(RuleId::StateRestartKeeps, &[operation], parts));
        }
        all.extend(about_others(operation));
    }
    for operation in operations {
        let is_main = main.iter().any(|other| std::ptr::eq(*other, operation));
        if operation.is_dry_run() {
            let real = seen.iter().find(|real| real.call().tool == operation.call().tool);
            all.extend(
                real.map(|real| after_a_write(RuleId::StateDryRunNoEffect, real, &operation.recipe, &[real])),
            );
        } else if operation.effect != Effect::Unseen && (is_main || operation.key().is_some()) {
            all.extend(about_repeats(operation));
        }
        let is_update = operation.call().verb == Verb::Change && !operation.call().own_labels.is_empty();
        if !operation.is_dry_run() && (is_update || operation.shows_marker() && is_main) {
            all.push(experiment(RuleId::StateWriteReadable, operation, whole(operation)));
        }
    }
    all.extend(about_reads(read_only, &seen));
    all
}

/// The sequences that two releases must answer alike, and those whose data the new one must open.
pub fn release_comparisons(operations: &[Operation], readers: &[Reader], can_reset: bool) -> Vec<Experiment> {
    let mut all = Vec::new();
    for reader in readers {
        let calls = if let Reader::Tool(recipe) = reader { recipe.setup.clone() } else { Vec::new() };
        let alone = Experiment::survey(calls, std::slice::from_ref(reader));
        all.push(Experiment { rule: RuleId::StateSameAsOld, subject: reader.name().to_owned(), ..alone });
    }
    for operation in operations {
        let call = operation.call();
        let mut calls = beside_a_twin(operation).unwrap_or_else(|| whole(operation));
        calls.extend(further_creations(operation));
        all.push(experiment(
            RuleId::StateSameAsOld,
            operation,
            [calls.clone(), vec![call.renewed(&[], 3)]].concat(),
        ));
        if can_reset && operation.effect != Effect::Unseen {
            all.push(Experiment::new(
                RuleId::StateOldDataOpens,
                &[operation],
                [in_turn(calls), vec![ExperimentStep::Relaunch]].concat(),
            ));
        }
    }
    for experiment in &mut all {
        experiment.needs_reset = true;
    }
    all
}
