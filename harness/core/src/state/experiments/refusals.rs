//! Calls that a tool may well refuse, but only once it has begun: one argument is wrong, and the others are sound.

use serde_json::Value;

use super::{Effect, Experiment, Operation, in_turn};
use crate::arguments::names::{Meaning, POSITION_WORDS, has_any, stems};
use crate::arguments::{LearnedCall, UNUSED_ID, fresh};
use crate::catalogue::RuleId;
use crate::json;
use crate::wire::message::members;

const MAX_LEAVES: usize = 8;
/// A label that no call has sent.
const UNKNOWN: u32 = 9_999;

/// Wrong values for one argument. Unless `is_scratch`, none could name something of the user's.
fn wrong_values(call: &LearnedCall, pointer: &str, value: &Value, is_scratch: bool) -> Vec<Value> {
    let name = json::last_key(pointer);
    let meaning = Meaning::of(name, "", &call.tool);
    let unknown = fresh::name("${run}", UNKNOWN);
    let is_linked = call.links.iter().any(|link| link.pointer == pointer);
    match value {
        Value::Number(_) if is_linked || meaning.identifies() => vec![UNUSED_ID.into()],
        Value::Number(_) if is_scratch || !has_any(&stems(name), POSITION_WORDS) => {
            vec![(-1).into(), 101.into(), 1_000_001.into()]
        }
        Value::String(_) if is_linked => vec![unknown.into()],
        Value::String(text)
            if fresh::labels_in(text, "${run}").iter().any(|label| !call.own_labels.contains(label)) =>
        {
            vec![fresh::renamed(text, |_, _| unknown.clone()).into()]
        }
        Value::String(_) if meaning.is_path() => Vec::new(),
        Value::String(text) if fresh::is_in(text) => {
            let empty = (is_scratch || meaning == Meaning::Content).then(|| "".into());
            let odd =
                [" /..\\<>|".to_owned(), " long".repeat(1_000)].map(|end| format!("{text}{end}").into());
            empty.into_iter().chain(odd).collect()
        }
        Value::String(_) => vec![unknown.into()],
        _ => Vec::new(),
    }
}

fn with_one_wrong_value(call: &LearnedCall, is_scratch: bool) -> Vec<(String, LearnedCall)> {
    let mut found = Vec::new();
    // A later argument is often checked after an earlier one has been applied.
    for (pointer, value) in json::leaves_of(&call.with).into_iter().rev().take(MAX_LEAVES) {
        for wrong in wrong_values(call, &pointer, value, is_scratch) {
            found.push((pointer.clone(), call.with_value(&pointer, wrong)));
        }
    }
    found
}

/// The call with a second item in its first list, which is that of `other`.
fn with_item_of(call: &LearnedCall, other: &LearnedCall) -> Option<(String, LearnedCall)> {
    let (name, _) =
        members(&call.with).find(|(_, value)| value.as_array().is_some_and(|all| all.len() == 1))?;
    let mut batch = call.clone();
    batch.with[name].as_array_mut()?.push(other.with[name].get(0)?.clone());
    let first = format!("/{name}/0");
    for link in &other.links {
        if let Some(rest) = link.pointer.strip_prefix(&first) {
            batch.links.push(link.at(format!("/{name}/1{rest}")));
        }
    }
    Some((first, batch))
}

fn of_operation(operation: &Operation, is_scratch: bool) -> Vec<Experiment> {
    let recipe = &operation.recipe;
    let call = &recipe.call;
    let own = &call.own_labels;
    let after = |before: &[LearnedCall], last: LearnedCall| {
        let calls = recipe.setup.iter().chain(before).cloned().chain([last]);
        Experiment::new(RuleId::StateRefusalNoEffect, &[operation], in_turn(calls))
    };
    // A call that succeeds comes first, to show where the tool's effects are.
    let done = [call.clone()];
    let mut all = Vec::new();
    if own.len() > 1 {
        all.push(after(&done, call.renewed(&own[1..], 1)));
    }
    all.push(after(&done, call.renewed(&[], 1)));
    if let Some(limit) = operation.limit {
        let calls: Vec<LearnedCall> = (0..limit).map(|number| call.renewed(own, number)).collect();
        all.push(Experiment { needs_reset: true, ..after(&calls, call.renewed(own, limit)) });
    }
    all.extend(with_item_of(&call.renewed(own, 1), call).map(|(_, batch)| after(&done, batch)));
    let done_on_twin: Vec<LearnedCall> = match recipe.on_twin_thing(1) {
        Some(twin) => twin.calls().cloned().collect(),
        None => vec![call.renewed(own, 1)],
    };
    for (pointer, wrong) in with_one_wrong_value(&call.renewed(own, 2), is_scratch) {
        let batch = with_item_of(call, &wrong).filter(|(item, _)| pointer.starts_with(item));
        all.push(after(&done_on_twin, batch.map_or(wrong, |(_, batch)| batch)));
    }
    all
}

/// For each tool, those of its operation with the most arguments.
pub fn refusals(operations: &[Operation], is_scratch: bool) -> Vec<Experiment> {
    let seen = || operations.iter().filter(|operation| operation.effect != Effect::Unseen);
    let mut ranked = Vec::new();
    for operation in seen() {
        let size = |other: &&Operation| json::leaves_of(&other.call().with).len();
        let of_tool =
            || seen().filter(|other| other.call().tool == operation.call().tool && other.key().is_none());
        let largest =
            of_tool().max_by_key(size).or(seen().find(|other| other.call().tool == operation.call().tool));
        if largest.is_some_and(|largest| std::ptr::eq(largest, operation)) {
            ranked.extend(of_operation(operation, is_scratch).into_iter().enumerate());
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, experiment)| experiment).collect()
}
