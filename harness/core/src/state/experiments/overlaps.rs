//! Which calls to overlap. Those that touch the same thing come first, since races need that.

use fastrand::Rng;

use super::{Effect, Experiment, ExperimentStep, Operation, Reader, in_turn, subject_of};
use crate::arguments::names::Meaning;
use crate::arguments::{LearnedCall, Recipe, fresh};
use crate::catalogue::RuleId;
use crate::json;

fn overlap(operations: &[&Operation], setup: Vec<LearnedCall>, calls: Vec<LearnedCall>) -> Experiment {
    let subject = subject_of(calls.iter().map(|call| call.tool.as_str()));
    // A call that names nothing of this run's works on what earlier runs have left.
    let has_unmarked_call = calls.iter().any(|call| call.labels().is_empty() && call.links.is_empty());
    let parts = [in_turn(setup), vec![ExperimentStep::Together(calls)]].concat();
    let experiment = Experiment::new(RuleId::StateSerializable, operations, parts);
    Experiment { subject, needs_reset: experiment.needs_reset || has_unmarked_call, ..experiment }
}

/// For a call that replaces a part of a text, as an editor does: two such calls, on two lines of one text.
fn on_two_lines(operation: &Operation) -> Option<Experiment> {
    let Recipe { setup, call, .. } = &operation.recipe;
    let thing = operation.recipe.thing()?;
    if operation.effect != Effect::Replaces {
        return None;
    }
    let is_replaced_text = |(pointer, text): &(String, &str)| {
        let is_content =
            Meaning::of(pointer.rsplit('/').next().unwrap_or_default(), "", "") == Meaning::Content;
        is_content && fresh::is_in(text) && json::texts_in(&call.with).iter().any(|(_, sent)| sent == text)
    };
    let (pointer, text) = json::texts_in(&thing.with).into_iter().find(is_replaced_text)?;
    let labels = [call.own_labels.clone(), fresh::labels_in(text, "${run}")].concat();
    let second_line = thing.renewed(&labels, 1).with.pointer(&pointer)?.as_str()?.to_owned();
    let longer = thing.with_value(&pointer, format!("{text}\n{second_line}").into());
    let setup =
        setup.iter().map(|own| if own.number == thing.number { &longer } else { own }).cloned().collect();
    Some(overlap(&[operation], setup, vec![call.clone(), call.renewed(&labels, 1)]))
}

/// Each way in which a call can meet another of the same tool, the likeliest to race first.
fn with_itself(operation: &Operation) -> [Option<Experiment>; 6] {
    let Recipe { setup, call, .. } = &operation.recipe;
    let pair = |other: LearnedCall| overlap(&[operation], setup.clone(), vec![call.clone(), other]);
    let own = &call.own_labels;
    let on_twin = operation.recipe.on_twin_thing(1).map(|twin| {
        overlap(&[operation], [setup.clone(), twin.setup].concat(), vec![call.clone(), twin.call])
    });
    let at_limit = operation.limit.map(|limit| {
        let mut calls: Vec<LearnedCall> = (0..=limit).map(|number| call.renewed(own, number)).collect();
        let last_two = calls.split_off(calls.len() - 2);
        overlap(&[operation], [setup.clone(), calls].concat(), last_two)
    });
    [
        on_two_lines(operation),
        (!own.is_empty()).then(|| pair(call.renewed(own, 1))),
        Some(pair(call.renewed(&[], 1))),
        at_limit.map(|experiment| Experiment { needs_reset: true, ..experiment }),
        on_twin,
        (own.len() > 1).then(|| pair(call.renewed(&own[1..], 1))),
    ]
}

/// The calls of several recipes at once, on the same things wherever they need the same kind.
fn together(operations: &[&Operation], recipes: &[&Recipe]) -> Experiment {
    let mut setup: Vec<LearnedCall> = Vec::new();
    let mut calls = Vec::new();
    for (recipe, offset) in recipes.iter().zip(0..) {
        let fitted = recipe.fitted_to(&setup, None, offset);
        setup.extend(fitted.setup);
        calls.push(fitted.call);
    }
    overlap(operations, setup, calls)
}

fn share_a_thing(one: &Recipe, other: &Recipe) -> bool {
    match (one.thing(), other.thing()) {
        (Some(one), Some(other)) => one.tool == other.tool,
        (one, other) => one.is_none() && other.is_none(),
    }
}

/// Whether the operation is worth overlapping in every way: it is the tool's first that shows, or has a key.
fn is_main(operation: &Operation, all: &[Operation]) -> bool {
    let of_tool = all.iter().filter(|other| other.call().tool == operation.call().tool);
    let first = of_tool.min_by_key(|other| other.effect);
    first.is_some_and(|first| std::ptr::eq(first, operation)) || operation.key().is_some()
}

pub fn overlaps(operations: &[Operation]) -> Vec<Experiment> {
    let mut writes: Vec<&Operation> = operations.iter().filter(|operation| !operation.is_dry_run()).collect();
    writes.sort_by_key(|operation| (operation.effect == Effect::Unseen, operation.effect));
    let mut ranked: Vec<(usize, Experiment)> = Vec::new();
    for (at, operation) in writes.iter().enumerate() {
        let is_first_choice = is_main(operation, operations) && operation.effect != Effect::Unseen;
        for (rank, experiment) in with_itself(operation).into_iter().enumerate() {
            if let Some(experiment) = experiment {
                ranked.push((rank + if is_first_choice { 0 } else { 8 }, experiment));
            }
        }
        for other in writes[at + 1..].iter().filter(|other| other.effect != Effect::Unseen) {
            let is_same_tool = other.call().tool == operation.call().tool;
            if is_same_tool || is_first_choice && is_main(other, operations) {
                let rank = if share_a_thing(&operation.recipe, &other.recipe) { 6 } else { 7 };
                ranked.push((rank, together(&[operation, other], &[&operation.recipe, &other.recipe])));
            }
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, experiment)| experiment).collect()
}

/// Three writes, or a write and a read, for the time that is left.
pub fn random_overlap(operations: &[Operation], random: &mut Rng) -> Option<Experiment> {
    let seen: Vec<&Operation> =
        operations.iter().filter(|operation| operation.effect != Effect::Unseen).collect();
    let first = *random.choice(&seen)?;
    if random.u8(..3) == 0
        && let Some(Reader::Tool(read)) = random.choice(&first.seen_by)
    {
        return Some(together(&[first], &[&first.recipe, read]));
    }
    let chosen = [first, random.choice(&seen)?, random.choice(&seen)?];
    Some(together(&chosen, &chosen.map(|operation| &operation.recipe)))
}
