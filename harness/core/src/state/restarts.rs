//! `state.restart-keeps`: what was acknowledged outlives a kill, unless the server keeps it in memory by design.

use std::collections::BTreeSet;

use super::answer::{Answer, CallEnding, Difference, differences, markers_in};
use super::fault::{StateFault, StateResult, describe};
use super::features::{FeatureValue, Label};
use super::markers::SELECTION_WORDS;
use super::trace::{Happening, Moment, Trace, TracedCall};

const EXPECTED: &str = "what was acknowledged to outlive the server's process";

/// The moments before and after the restart that a run ends with.
fn around_restart(trace: &Trace) -> Option<(&Moment, &Moment)> {
    let [.., before, after] = &trace.moments[..] else { return None };
    let is_settled = before.snapshot.iter().chain(&after.snapshot).all(Answer::is_informative);
    (matches!(after.happening, Happening::Restart) && is_settled).then_some((before, after))
}

/// What calls have changed and the restart has changed back, each with the last such call.
fn losses(trace: &Trace) -> Vec<(Difference, &TracedCall)> {
    let mut found = Vec::new();
    let by_calls: Vec<Vec<Difference>> =
        (0..trace.moments.len() - 1).map(|number| trace.changes_at(number)).collect();
    for loss in trace.last_changes().into_iter().filter(|loss| !loss.feature.speaks_of(SELECTION_WORDS)) {
        let is_undone = |change: &Difference| {
            change.at == loss.at && change.feature == loss.feature && change.after == loss.before
        };
        let number = by_calls.iter().rposition(|changes| changes.iter().any(is_undone));
        if let Some(call) = number.and_then(|number| trace.moments[number].call()) {
            found.push((loss, call));
        }
    }
    found
}

/// Whether the restart has lost anything, so that it is worth knowing what an orderly one loses.
pub fn has_losses(trace: &Trace) -> bool {
    around_restart(trace).is_some() && !losses(trace).is_empty()
}

/// Whether the run ends with a restart that has lost every marker, or with no markers every change.
pub fn has_lost_all(trace: &Trace) -> bool {
    has_losses(trace) && markers_in(trace.last_snapshot()).is_empty()
}

/// `orderly` is the same run, with a server that is given time to shut down.
pub fn restart_keeps_state(trace: &Trace, orderly: Option<&Trace>) -> StateResult {
    let (before, after) = around_restart(trace)?;
    let kept = after.markers();
    let losses = losses(trace);
    let all: Vec<Difference> = losses.iter().map(|(loss, _)| loss.clone()).collect();
    let lost_in_order = orderly
        .and_then(around_restart)
        .map(|(before, after)| (before, differences(&before.snapshot, &after.snapshot)));
    for (at, (loss, call)) in losses.iter().enumerate() {
        let is_comparable = loss.feature.is_about_thing() || !trace.has_markers();
        let is_kept_in_order = lost_in_order.as_ref().is_some_and(|(before, lost)| {
            let had_it =
                before.snapshot.get(loss.at).is_some_and(|read| read.count(&loss.feature) == loss.before);
            is_comparable && had_it && lost.iter().all(|other| other.kind() != loss.kind())
        });
        let contrast = if is_kept_in_order {
            "though an orderly shutdown keeps it"
        } else if is_part_of_what_is_kept(trace, loss, call, &kept) {
            "though it keeps other such data"
        } else {
            continue;
        };
        let read = &after.snapshot[loss.at];
        let actual = format!(
            "`{}` succeeded and the server was killed; now `{}` {}, {contrast}",
            call.tool(),
            read.source,
            describe(trace, read, &all[at..])
        );
        return Some(Err(StateFault::new(
            EXPECTED,
            actual,
            [*call],
            Some(loss.at),
            &[&before.snapshot, &after.snapshot],
        )));
    }
    if let Some(read) = broken_read(trace, after) {
        let answer = &after.snapshot[read];
        return Some(Err(unreadable_store(
            trace,
            &format!("`{}` fails: {}", answer.source, answer.words),
            Some(read),
        )));
    }
    (trace.has_visible_write() && !has_lost_all(trace)).then_some(Ok(()))
}

/// Whether it belongs to a thing that is kept, or the same tool has written the like of it for good.
fn is_part_of_what_is_kept(
    trace: &Trace,
    loss: &Difference,
    call: &TracedCall,
    kept: &BTreeSet<Label>,
) -> bool {
    let is_owner_kept =
        loss.feature.owner.is_some_and(|owner| kept.contains(&owner) && call.uses.contains(&owner));
    match loss.feature.content {
        FeatureValue::Marker(label) if loss.after > 0 => trace.is_of_target(label, call) && loss.before == 0,
        FeatureValue::Marker(label) if !kept.contains(&label) => {
            let is_kept_twin = |other: &TracedCall| {
                other.tool() == call.tool() && !other.own.is_disjoint(kept) && other.own != call.own
            };
            is_owner_kept || call.own.is_disjoint(kept) && trace.calls().any(is_kept_twin)
        }
        FeatureValue::Number(_) | FeatureValue::Word(_) => is_owner_kept,
        _ => false,
    }
}

/// A read that worked even before anything was written, and fails now.
fn broken_read(trace: &Trace, after: &Moment) -> Option<usize> {
    let has_always_worked = |at: usize| {
        trace.moments.iter().rev().skip(1).all(|moment| moment.snapshot.get(at).is_some_and(Answer::is_done))
    };
    (0..after.snapshot.len())
        .find(|at| after.snapshot[*at].ending == CallEnding::Refused && has_always_worked(*at))
}

/// The fault of a server that cannot read, or does not start on, what it wrote before it was killed.
pub fn unreadable_store(trace: &Trace, what_happens: &str, read: Option<usize>) -> Box<StateFault> {
    let actual = format!("after the server was killed, {what_happens}");
    StateFault::new(EXPECTED, actual, trace.calls().next_back(), read, &[trace.last_snapshot()])
}
