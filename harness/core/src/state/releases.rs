//! The rules that compare a release with the one before it.

use super::answer::{Answer, Difference, Mask, differences, markers_in, mask_between};
use super::fault::{StateFault, StateResult, describe};
use super::features::FeatureValue;
use super::trace::Trace;
use crate::catalogue::Level;

/// How often each release plays the steps before a difference counts.
pub const RUNS: usize = 4;

fn outcome_of(trace: &Trace) -> Vec<Answer> {
    trace.calls().map(|call| &call.answer).chain(trace.last_snapshot()).cloned().collect()
}

/// What differs between the runs of either release.
fn mask_of(releases: [&[Vec<Answer>]; 2]) -> Mask {
    releases
        .iter()
        .flat_map(|runs| runs.windows(2))
        .flat_map(|pair| mask_between(&pair[0], &pair[1]))
        .collect()
}

/// Whether every run of a release lists the markers of that answer in one order.
fn is_order_steady(runs: &[Vec<Answer>], at: usize) -> bool {
    runs.windows(2).all(|pair| pair[0][at].order == pair[1][at].order)
}

/// Compares runs of the same steps. With no reset the releases hold other data, so only that of the run counts.
/// `is_new_tool` says whether the old release lacks a tool.
pub fn same_as_old(
    old: &[Trace],
    new: &[Trace],
    has_reset: bool,
    is_new_tool: impl Fn(&str) -> bool,
) -> StateResult {
    let trace = new.first()?;
    let [olds, news] = [old, new].map(|runs| runs.iter().map(outcome_of).collect::<Vec<_>>());
    let before =
        olds.first().filter(|before| olds.iter().chain(&news).all(|other| other.len() == before.len()))?;
    let after = &news[0];
    let mask = mask_of([&olds, &news]);
    let mut found = differences(before, after);
    found.retain(|difference| {
        !mask.contains(&difference.kind()) && !is_new_tool(&after[difference.at].source)
    });
    found.retain(|difference| has_reset || difference.feature.is_about_thing());
    let is_addition = |difference: &Difference| match difference.feature.content {
        FeatureValue::Word(_) => difference.after > difference.before,
        FeatureValue::Refusal => false,
        _ => !before[difference.at].has_kind(&difference.feature.kind()),
    };
    found.sort_by_key(is_addition);
    let is_reordered = |at: &usize| {
        let [old, new] = [before, after].map(|outcome| &outcome[*at].order);
        // Two markers are in the same order by chance too often.
        old != new
            && old.len() == new.len()
            && old.len() > 2
            && is_order_steady(&olds, *at)
            && is_order_steady(&news, *at)
    };
    let reordered = (0..before.len()).find(is_reordered);
    let (at, what, is_note) = match (found.first(), reordered) {
        (Some(first), _) if !is_addition(first) => {
            (first.at, describe(trace, &after[first.at], &found), false)
        }
        (_, Some(at)) => (at, "lists the same things in another order".to_owned(), false),
        (Some(first), None) => (first.at, describe(trace, &after[first.at], &found), true),
        (None, None) => return before.iter().any(Answer::is_done).then_some(Ok(())),
    };
    let read = at.checked_sub(trace.calls().count());
    let actual = format!("`{}` now {what}", after[at].source);
    let mut fault = StateFault::new(
        "what the old release answers",
        actual,
        trace.calls().take(at + 1),
        read,
        &[trace.last_snapshot()],
    );
    fault.violation.subject = Some(after[at].source.clone());
    fault.violation.notes.push(format!("the old release answered: {}", before[at].words));
    fault.violation.at_most = is_note.then_some(Level::Note);
    Some(Err(fault))
}

/// `old` and `new` end with each release reading its own data after a restart, and `upgraded` with the new one reading the old one's.
pub fn old_data_opens(old: &Trace, new: &Trace, upgraded: &Trace) -> StateResult {
    let [before, own, after] = [old, new, upgraded].map(Trace::last_snapshot);
    // Where the two releases differ on their own data, that is another rule's matter.
    let mask = mask_between(before, own);
    let mut found = differences(before, after);
    found.retain(|difference| {
        let is_about_data = difference.feature.is_about_thing() || !old.has_markers();
        is_about_data
            && !mask.contains(&difference.kind())
            && (difference.feature.is_firm() || before[difference.at].has_kind(&difference.feature.kind()))
    });
    let Some(first) = found.first() else {
        return (!markers_in(before).is_empty() || !old.has_markers()).then_some(Ok(()));
    };
    let read = &after[first.at];
    let actual =
        format!("on data that the old release wrote, `{}` {}", read.source, describe(old, read, &found));
    Some(Err(unreadable_old_data(old, actual, Some((first.at, after)))))
}

/// `read` is the number of the read that shows it, with its snapshot.
pub fn unreadable_old_data(old: &Trace, actual: String, read: Option<(usize, &[Answer])>) -> Box<StateFault> {
    let snapshots = Vec::from_iter(read.map(|(_, snapshot)| snapshot));
    let mut fault =
        StateFault::new("the old release's data, whole", actual, None, read.map(|(at, _)| at), &snapshots);
    fault.violation.subject = old.calls().next_back().map(|call| call.tool().to_owned());
    fault
}
