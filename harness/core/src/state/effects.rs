//! The rules about a call that must change nothing: a refused one, a dry run, a repeat, or one that is annotated so.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::answer::{CallEnding, Difference};
use super::fault::{StateFault, StateResult, describe};
use super::features::FeatureValue;
use super::trace::{Trace, TracedCall};
use crate::arguments::claims::{dry_run_argument, idempotency_argument};
use crate::arguments::names::{Verb, is_marked_read_only, verb_of};
use crate::catalogue::Level;
use crate::json;
use crate::pattern::constant;
use crate::wire::List;

const VERSION_WORDS: &str = "version revision rev generation sequence seq";

fn definition<'a>(tools: &'a [Value], call: &TracedCall) -> Option<&'a Value> {
    tools.iter().find(|tool| List::Tools.name_of(tool) == call.tool())
}

/// A number that belongs to no marked thing may count the calls, so it is state only on a server with no markers.
fn is_state(trace: &Trace, change: &Difference) -> bool {
    change.feature.owner.is_some()
        || !matches!(change.feature.content, FeatureValue::Number(_))
        || !trace.has_markers()
}

/// The lists to which the moment of that number has added a marker.
fn grown_lists(trace: &Trace, number: usize) -> BTreeSet<(String, String)> {
    let mut lists = BTreeSet::new();
    for change in trace.changes_at(number) {
        let read = &trace.moments[number - 1].snapshot[change.at];
        if matches!(change.feature.content, FeatureValue::Marker(_)) && change.is_growth() && read.is_done() {
            lists.insert((
                read.source.clone(),
                change.feature.place.split("[]").next().unwrap_or_default().to_owned(),
            ));
        }
    }
    lists
}

/// Whether the last call has only been noted in some list, and is missing from others that a real call to its tool joins.
fn is_only_logged(trace: &Trace, call: &TracedCall) -> bool {
    let last = trace.moments.len() - 1;
    let own = grown_lists(trace, last);
    let is_real_call = |number: &usize| {
        trace.moments[*number]
            .call()
            .is_some_and(|other| other.tool() == call.tool() && other.answer.is_done())
    };
    let is_wider = |real: BTreeSet<(String, String)>| own.is_subset(&real) && own.len() < real.len();
    let only_grows = trace.last_changes().iter().all(Difference::is_growth);
    only_grows
        && !own.is_empty()
        && (1..last).filter(is_real_call).any(|number| is_wider(grown_lists(trace, number)))
}

/// Passes if the last call changed nothing that `counts`.
fn require_no_change(
    trace: &Trace,
    expected: &str,
    what_happened: &str,
    counts: impl Fn(&Difference) -> bool,
) -> StateResult {
    let (before, call, after) = trace.last_call()?;
    let mut changes = trace.last_changes();
    // A read that needs a value from the call's own reply has nothing to be compared with.
    changes.retain(|change| before.snapshot[change.at].ending != CallEnding::NotMade);
    let is_logged = is_only_logged(trace, call);
    changes.retain(|change| !is_logged && is_state(trace, change) && counts(change));
    let Some(first) = changes.first() else { return trace.has_visible_write().then_some(Ok(())) };
    let read = &after.snapshot[first.at];
    let actual = format!(
        "`{}` {what_happened}, and now `{}` {}",
        call.tool(),
        read.source,
        describe(trace, read, &changes)
    );
    Some(Err(StateFault::new(expected, actual, [call], Some(first.at), &[&before.snapshot, &after.snapshot])))
}

/// A batch may be done in part, if its reply says so.
fn reports_partial_success(call: &TracedCall) -> bool {
    static PARTIAL: LazyLock<Regex> = LazyLock::new(|| {
        constant(
            r"(?i-u)partial|\b(added|created|applied|succeeded|saved|stored|imported|processed|written|updated|deleted|removed|skipped)\b|\d+ (of|out of) \d+",
        )
    });
    let is_batch =
        json::texts_in(&call.arguments).iter().any(|(pointer, _)| pointer.split('/').any(|part| part == "1"));
    is_batch && (PARTIAL.is_match(&call.answer.words) || call.answer.lists_items)
}

/// Only what a successful call has changed too counts, since a server may keep a record of its refusals.
pub fn refusal_has_no_effect(trace: &Trace) -> StateResult {
    let (_, call, _) = trace.last_call()?;
    if call.answer.ending != CallEnding::Refused || reports_partial_success(call) {
        return None;
    }
    let has_succeeded =
        |number: &usize| trace.moments[*number].calls().iter().any(|call| call.answer.is_done());
    let changes = (1..trace.moments.len()).filter(has_succeeded).flat_map(|number| trace.changes_at(number));
    let places: BTreeSet<String> = changes.map(|change| change.feature.place).collect();
    let what_happened = format!("was refused ({})", call.answer.words.chars().take(80).collect::<String>());
    require_no_change(trace, "no change from a call that is refused", &what_happened, |change| {
        places.contains(&change.feature.place)
    })
}

pub fn dry_run_has_no_effect(trace: &Trace, tools: &[Value]) -> StateResult {
    let (_, call, _) = trace.last_call()?;
    let argument = dry_run_argument(definition(tools, call)?)
        .filter(|name| call.arguments[name] == true && call.answer.is_done())?;
    // A real call shows where the tool's effects are.
    earlier_call(trace)?;
    require_no_change(trace, "no change from a dry run", &format!("was called with `{argument}`"), |_| true)
}

/// The latest earlier call to the same tool that succeeded.
fn earlier_call(trace: &Trace) -> Option<&TracedCall> {
    let (_, call, _) = trace.last_call()?;
    trace.calls().rev().skip(1).find(|earlier| {
        earlier.tool() == call.tool() && earlier.answer.is_done() && call.answer.is_informative()
    })
}

pub fn repeat_has_no_effect(trace: &Trace, tools: &[Value]) -> StateResult {
    let (_, call, _) = trace.last_call()?;
    let argument = idempotency_argument(definition(tools, call)?)?;
    earlier_call(trace).filter(|first| {
        first.arguments[&argument].is_string() && first.arguments[&argument] == call.arguments[&argument]
    })?;
    let what_happened = format!("was called again with the same `{argument}`");
    require_no_change(trace, "one effect for one key", &what_happened, |_| true)
}

pub fn annotations_hold(trace: &Trace, tools: &[Value]) -> StateResult {
    let (before, call, _) = trace.last_call()?;
    let tool = definition(tools, call)?;
    if !call.answer.is_done() {
        return None;
    }
    let hints = &tool["annotations"];
    if is_marked_read_only(tool) {
        require_no_change(trace, "no change from a tool that is marked read-only", "was called", |_| true)
    } else if hints["idempotentHint"] == true
        && before.call().is_some_and(|first| {
            first.tool() == call.tool() && first.arguments == call.arguments && first.answer.is_done()
        })
    {
        let counts = |change: &Difference| !change.feature.speaks_of(VERSION_WORDS);
        require_no_change(
            trace,
            "no change from the second of two equal calls to a tool that is marked idempotent",
            "was called again",
            counts,
        )
    } else if hints["destructiveHint"] == false {
        nothing_is_destroyed(trace, verb_of(tool))
    } else {
        None
    }
}

fn nothing_is_destroyed(trace: &Trace, verb: Verb) -> StateResult {
    let (_, call, after) = trace.last_call()?;
    let left = after.markers();
    let is_destroyed = |change: &Difference| {
        let FeatureValue::Marker(label) = change.feature.content else { return false };
        let is_of_target = trace.is_of_target(label, call);
        // A move or a rename gives another name for the one that it is told.
        let is_renamed = call.uses.contains(&label) && !call.own.is_empty();
        change.after == 0 && !left.contains(&label) && is_of_target && !is_renamed
    };
    let mut result = require_no_change(
        trace,
        "only additions from a tool that is marked as not destructive",
        "was called",
        is_destroyed,
    )?;
    // Many authors do not think of an update as destructive.
    if let Err(fault) = &mut result
        && verb != Verb::Remove
    {
        fault.violation.at_most = Some(Level::Should);
    }
    Some(result)
}
