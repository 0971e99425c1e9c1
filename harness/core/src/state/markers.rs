//! The rules that follow markers through a run: what is written shows, what is removed stays away, the rest stays put.

use std::collections::BTreeSet;

use serde_json::Value;

use super::answer::{Answer, Difference};
use super::fault::{StateFault, StateResult, describe};
use super::features::{FeatureValue, Label};
use super::trace::{Happening, Moment, Trace, TracedCall};
use crate::arguments::names::{has_any, stems};
use crate::wire::message::members;

/// The words of tools that are meant to bring back or take away more than they name.
pub const SWEEPING_WORDS: &str = "undo redo restore revert recover rollback reset checkout switch clear all purge prune truncate compact import load merge sync";
/// The words of flags that only one thing has at a time, or that belong to a session.
pub(super) const SELECTION_WORDS: &str =
    "current active selected default pinned focus focused next top first latest head loaded";

fn is_sweeping(call: &TracedCall) -> bool {
    has_any(&stems(call.tool()), SWEEPING_WORDS)
}

fn shows(moment: &Moment, call: &TracedCall) -> bool {
    !moment.markers().is_disjoint(&call.own)
}

fn read_that_shows(snapshot: &[Answer], labels: &BTreeSet<Label>) -> Option<usize> {
    snapshot.iter().position(|read| read.markers().any(|label| labels.contains(&label)))
}

fn is_settled(moment: &Moment) -> bool {
    moment.snapshot.iter().all(Answer::is_informative)
}

/// `unwatched` is the same run with no reads before the last ones.
pub fn writes_are_readable(trace: &Trace, unwatched: &Trace) -> StateResult {
    let faults = [missing_between_others(trace), ignored_update(trace), stale_read(trace, unwatched)];
    let has_shown = trace.moments.iter().any(|moment| moment.call().is_some_and(|call| shows(moment, call)));
    faults.into_iter().flatten().next().map(Err).or(has_shown.then_some(Ok(())))
}

/// A write before it and one after it both show, so no list has been cut short.
fn missing_between_others(trace: &Trace) -> Option<Box<StateFault>> {
    let last = trace.moments.last().filter(|last| is_settled(last))?;
    let writes: Vec<(&Moment, &TracedCall)> = trace
        .moments
        .iter()
        .filter_map(|moment| Some((moment, moment.call().filter(|call| call.answer.is_done())?)))
        .collect();
    for (at, (moment, lost)) in writes.iter().enumerate() {
        let is_shown_twin =
            |(_, other): &&(&Moment, &TracedCall)| other.tool() == lost.tool() && shows(last, other);
        if !lost.own.is_empty()
            && !shows(moment, lost)
            && !shows(last, lost)
            && let Some((_, earlier)) = writes[..at].iter().find(is_shown_twin)
            && writes[at + 1..].iter().any(|later| is_shown_twin(&later))
        {
            let read = read_that_shows(&last.snapshot, &earlier.own)?;
            let marker = trace.marker(*lost.own.first()?);
            let actual = format!(
                "`{}` took {marker}, and `{}` shows the writes before and after it, but not that one",
                lost.tool(),
                last.snapshot[read].source
            );
            return Some(StateFault::new(
                "each write that succeeds to show, as the others do",
                actual,
                [*lost],
                Some(read),
                &[&last.snapshot],
            ));
        }
    }
    None
}

/// An update succeeds, and the argument that it sets still shows as it was created.
fn ignored_update(trace: &Trace) -> Option<Box<StateFault>> {
    let (_, call, after) =
        trace.last_call().filter(|(_, call, after)| call.answer.is_done() && is_settled(after))?;
    let is_plain_update = has_any(&stems(call.tool()), "update edit rename modify change")
        && members(&call.arguments).all(|(_, value)| *value != Value::Bool(true))
        && !has_any(
            &stems(&call.answer.words),
            "pending queued scheduled proposal proposed approval draft preview would",
        );
    if !is_plain_update || shows(after, call) {
        return None;
    }
    let creator = trace.calls().rfind(|other| !other.own.is_disjoint(&call.uses))?;
    let field = |name: &str| stems(name).into_iter().filter(|word| word != "new").collect::<Vec<_>>();
    for (name, new) in call.own_arguments() {
        let replaced = creator.own_arguments().into_iter().filter(|(other, _)| field(other) == field(&name));
        if let Some(read) = read_that_shows(&after.snapshot, &replaced.map(|(_, old)| old).collect()) {
            let actual = format!(
                "`{}` took {} as `{name}`, and `{}` still shows the old value",
                call.tool(),
                trace.marker(new),
                after.snapshot[read].source
            );
            return Some(StateFault::new(
                "an update that succeeds to show",
                actual,
                [call],
                Some(read),
                &[&after.snapshot],
            ));
        }
    }
    None
}

/// A read and a marker that it shows in `one` and not in `other`.
fn shown_only_in(one: &[Answer], other: &[Answer], counts: impl Fn(Label) -> bool) -> Option<(usize, Label)> {
    let mut pairs = one.iter().zip(other).enumerate().filter(|(_, (_, other))| other.is_informative());
    pairs.find_map(|(at, (one, other))| {
        Some((at, one.markers().find(|label| counts(*label) && !other.shows(*label))?))
    })
}

fn stale_read(trace: &Trace, unwatched: &Trace) -> Option<Box<StateFault>> {
    let snapshot = trace.last_snapshot();
    let is_written = |label: Label| trace.sender_of(label).is_some_and(|call| call.answer.is_done());
    let (read, label) = shown_only_in(unwatched.last_snapshot(), snapshot, is_written)?;
    let call = trace.sender_of(label)?;
    let actual = format!(
        "`{}` took {}, and `{}` shows it only if it has not been read before, as with a stale cache",
        call.tool(),
        trace.marker(label),
        snapshot[read].source
    );
    Some(StateFault::new(
        "a write to show, whatever was read before it",
        actual,
        [call],
        Some(read),
        &[snapshot],
    ))
}

pub fn removals_stay(trace: &Trace, unwatched: &Trace) -> StateResult {
    let mut result = None;
    for (at, pair) in trace.moments.windows(2).enumerate() {
        let Some(removal) = pair[1].call().filter(|call| call.answer.is_done() && is_settled(&pair[1]))
        else {
            continue;
        };
        // A read that shows one thing at a time loses a marker when it turns to another, so that is no removal.
        let gone = if shows(&pair[1], removal) || !removal.uses.is_empty() {
            &pair[0].markers() - &pair[1].markers()
        } else {
            BTreeSet::new()
        };
        let is_removed = |label: &Label| gone.contains(label) || trace.is_of_target(*label, removal);
        let lost_by = |(before, after): (&Answer, &Answer)| -> BTreeSet<Label> {
            before.markers().filter(|label| is_removed(label) && !after.shows(*label)).collect()
        };
        let lost: Vec<BTreeSet<Label>> =
            pair[0].snapshot.iter().zip(&pair[1].snapshot).map(lost_by).collect();
        let removed: BTreeSet<Label> = lost.iter().flatten().copied().collect();
        if removed.is_empty() {
            continue;
        }
        for later in &trace.moments[at + 2..] {
            if later.calls().iter().any(|call| is_sweeping(call) || call.sends_any(&removed)) {
                break;
            } else if let Some(read) = later
                .snapshot
                .iter()
                .zip(&lost)
                .position(|(read, lost)| read.markers().any(|label| lost.contains(&label)))
            {
                return Some(Err(return_of_removed(trace, removal, later, read, &removed)));
            }
            result = Some(Ok(()));
        }
    }
    stale_removal(trace, unwatched).map(Err).or(result)
}

fn return_of_removed(
    trace: &Trace,
    removal: &TracedCall,
    later: &Moment,
    read: usize,
    removed: &BTreeSet<Label>,
) -> Box<StateFault> {
    let cause = match (&later.happening, later.call()) {
        (Happening::Restart, _) => "a restart".to_owned(),
        (_, Some(call)) => format!("`{}`", call.tool()),
        _ => "further calls".to_owned(),
    };
    let answer = &later.snapshot[read];
    let marker = answer
        .markers()
        .find(|label| removed.contains(label))
        .map(|label| trace.marker(label))
        .unwrap_or_default();
    let actual = format!(
        "`{}` removed {marker}, and after {cause} `{}` shows it again",
        removal.tool(),
        answer.source
    );
    StateFault::new("what is removed to stay away", actual, [removal], Some(read), &[&later.snapshot])
}

fn stale_removal(trace: &Trace, unwatched: &Trace) -> Option<Box<StateFault>> {
    let (_, removal, after) = trace.last_call().filter(|(_, call, _)| call.answer.is_done())?;
    let is_target = |label: Label| trace.is_of_target(label, removal);
    let (read, label) = shown_only_in(&after.snapshot, unwatched.last_snapshot(), is_target)?;
    let actual = format!(
        "`{}` removed {}, and `{}` still shows it if it has been read before, as with a stale cache",
        removal.tool(),
        trace.marker(label),
        after.snapshot[read].source
    );
    Some(StateFault::new("what is removed to stay away", actual, [removal], Some(read), &[&after.snapshot]))
}

/// The markers of the things that the last call has nothing to do with: twins of what it names, or of what it makes.
fn bystanders(trace: &Trace, call: &TracedCall) -> BTreeSet<Label> {
    let earlier = || trace.calls().rev().skip(1).filter(|other| other.answer.is_done());
    let target = earlier().find(|other| !other.own.is_disjoint(&call.uses));
    let shown_twins = |moment: &Moment| {
        earlier().filter(|other| other.tool() == call.tool() && shows(moment, other)).count()
    };
    // A store of a fixed size makes room for a new thing, so this one must have held more before.
    let has_room = trace.last_call().is_some_and(|(before, ..)| {
        trace.moments.iter().any(|moment| shown_twins(moment) > shown_twins(before))
    });
    let is_bystander = |other: &&TracedCall| {
        let is_twin_of_target =
            target.is_some_and(|target| other.tool() == target.tool() && other.uses.is_disjoint(&target.own));
        other.own.is_disjoint(&call.uses) && (is_twin_of_target || has_room && other.tool() == call.tool())
    };
    earlier().filter(is_bystander).flat_map(|other| other.own.iter().copied()).collect()
}

pub fn others_are_untouched(trace: &Trace) -> StateResult {
    let (before, call, after) = trace
        .last_call()
        .filter(|(_, call, after)| call.answer.is_done() && is_settled(after) && !is_sweeping(call))?;
    let others = &bystanders(trace, call) & &before.markers();
    let left = after.markers();
    let all = trace.last_changes();
    // A cache may still show the old value, where a list has the call's own in the places of two things.
    let is_overwritten = |lost: &Difference| {
        let has_spread = |change: &Difference| {
            matches!(change.feature.content, FeatureValue::Marker(label) if call.own.contains(&label))
                && (change.at, &change.feature.place) == (lost.at, &lost.feature.place)
                && change.after > lost.before
        };
        lost.after == 0 && lost.feature.place.contains("[]") && all.iter().any(has_spread)
    };
    let is_damage = |change: &Difference| {
        let is_of_other = change.feature.owner.is_some_and(|owner| others.contains(&owner));
        match change.feature.content {
            FeatureValue::Marker(label) if others.contains(&label) => {
                !left.contains(&label) || is_overwritten(change)
            }
            // A read that shows one thing at a time may merely have turned to another.
            FeatureValue::Word(_) => {
                is_of_other
                    && change.after > change.before
                    && is_field_of_shown_item(before, after, change)
                    && !change.feature.speaks_of(SELECTION_WORDS)
            }
            _ => false,
        }
    };
    // A marker that the call has stored somewhere was its value, and not the name of its target.
    let is_stored = |change: &Difference| matches!(change.feature.content, FeatureValue::Marker(label) if change.is_growth() && call.sends_any(&[label].into()));
    if call.own.is_empty() && all.iter().any(is_stored) {
        return None;
    }
    let Some(damage) = all.iter().find(|change| is_damage(change)) else {
        return (!others.is_empty() && !all.is_empty()).then_some(Ok(()));
    };
    let reported: Vec<Difference> = [damage]
        .into_iter()
        .chain(all.iter().filter(|other| other.feature != damage.feature))
        .cloned()
        .collect();
    let read = &after.snapshot[damage.at];
    let actual = format!(
        "`{}` was called for one thing, and now `{}` {}, which is another's",
        call.tool(),
        read.source,
        describe(trace, read, &reported)
    );
    Some(Err(StateFault::new(
        "no change to a thing that the call does not name",
        actual,
        [call],
        Some(damage.at),
        &[&before.snapshot, &after.snapshot],
    )))
}

/// Whether the changed word stands under a key of its own, in an item that the read shows both times.
fn is_field_of_shown_item(before: &Moment, after: &Moment, change: &Difference) -> bool {
    let shows_owner = |moment: &Moment| {
        moment.snapshot[change.at].markers().any(|label| Some(label) == change.feature.owner)
    };
    !change.feature.place.is_empty() && shows_owner(before) && shows_owner(after)
}
