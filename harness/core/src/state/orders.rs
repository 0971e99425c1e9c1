//! `state.serializable`: overlapping calls give what some serial order of them gives.

use std::collections::{BTreeMap, BTreeSet};

use super::answer::{Answer, CallEnding, Difference, Mask, differences, mask_between};
use super::fault::{StateFault, describe};
use super::features::{FeatureValue, Label};
use super::trace::{Trace, TracedCall};

/// More would take too many orders.
pub const MAX_CALLS: usize = 4;
/// How often each order must have given the same, before a marker or a refusal that differs counts.
const RUNS_FOR_A_MARKER: u32 = 3;
/// The same for a word or a number, which may be drawn from a few.
const RUNS_FOR_A_WORD: u32 = 6;

/// Places among the overlapping calls.
pub type Order = Vec<usize>;

/// What the serial orders of one group of calls have given.
#[derive(Debug, Default)]
pub struct SerialOutcomes {
    /// For each order its latest outcome, and how often it has been run.
    known: BTreeMap<Order, (Vec<Answer>, u32)>,
    mask: Mask,
}

pub enum OrderComparison {
    /// `is_informative` says whether the reads had anything left to compare.
    Serial {
        is_informative: bool,
    },
    /// This order has to be run before more can be said.
    Needs(Order),
    NotSerial(Box<StateFault>),
}

fn permutations(of: &[usize]) -> Vec<Order> {
    if of.is_empty() {
        return vec![Vec::new()];
    }
    let mut all = Vec::new();
    for (at, first) in of.iter().enumerate() {
        let rest = [&of[..at], &of[at + 1..]].concat();
        all.extend(permutations(&rest).into_iter().map(|order| [vec![*first], order].concat()));
    }
    all
}

/// A call that was refused may have been turned away for the overlap, so it may be left out.
fn orders_of(calls: &[TracedCall]) -> Vec<Order> {
    let all = Vec::from_iter(0..calls.len());
    let done: Vec<usize> = all.iter().copied().filter(|at| calls[*at].answer.is_done()).collect();
    let mut orders = permutations(&done);
    if done.len() < all.len() {
        orders.extend(permutations(&all));
    }
    orders
}

/// The overlapping calls of a run, if its set-up worked and each of them got a reply.
pub fn overlapping_calls(trace: &Trace) -> Option<&[TracedCall]> {
    let (last, earlier) = trace.moments.split_last()?;
    let is_set_up = earlier.iter().flat_map(|moment| moment.calls()).all(|call| call.answer.is_done());
    let has_reply =
        |call: &TracedCall| !matches!(call.answer.ending, CallEnding::Unknown | CallEnding::NotMade);
    let calls = last.calls();
    (is_set_up && calls.len() > 1 && calls.iter().all(has_reply)).then_some(calls)
}

impl SerialOutcomes {
    /// Adds the run of an order of `count` calls. False if the server was too busy to give an outcome.
    pub fn add(&mut self, order: &Order, count: usize, run: &Trace) -> bool {
        let calls: Vec<&TracedCall> = run.calls().collect();
        let (setup, ordered) = calls.split_at(calls.len().saturating_sub(order.len()));
        if !setup.iter().all(|call| call.answer.is_done())
            || !ordered.iter().all(|call| call.answer.is_informative())
        {
            return false;
        }
        let mut outcome = vec![Answer::without_reply("", CallEnding::Busy); count];
        for (at, call) in order.iter().zip(ordered) {
            outcome[*at] = Answer { evidence: Vec::new(), ..call.answer.clone() };
        }
        outcome
            .extend(run.last_snapshot().iter().map(|read| Answer { evidence: Vec::new(), ..read.clone() }));
        let (latest, runs) = self.known.entry(order.clone()).or_insert((outcome.clone(), 0));
        self.mask.extend(mask_between(latest, &outcome));
        *latest = outcome;
        *runs += 1;
        true
    }

    /// `fresh_runs` says how many orders have been run since `observed`. With no reset, older ones began from another state.
    pub fn compare(
        &self,
        observed: &Trace,
        calls: &[TracedCall],
        fresh_runs: usize,
        has_reset: bool,
    ) -> OrderComparison {
        let outcome: Vec<Answer> =
            calls.iter().map(|call| &call.answer).chain(observed.last_snapshot()).cloned().collect();
        // A refusal may be counted, or use up an id.
        let has_refusal = observed.has_markers() && calls.iter().any(|call| !call.answer.is_done());
        // A call that names nothing of this run's works on what earlier runs have left.
        let only_markers_count = has_refusal || !has_reset && calls.iter().any(|call| call.uses.is_empty());
        let orders = orders_of(calls);
        let mut closest: Option<Vec<Difference>> = None;
        for (serial, _) in orders.iter().filter_map(|order| self.known.get(order)) {
            let found = self.unexplained(serial, &outcome, only_markers_count);
            if found.is_empty() {
                let mut reads = serial.iter().enumerate().skip(calls.len());
                let is_informative = reads.any(|(at, read)| {
                    read.features.keys().any(|feature| !self.mask.contains(&(at, feature.kind())))
                });
                return OrderComparison::Serial { is_informative };
            }
            closest = Some(closest.filter(|known| weight(known) <= weight(&found)).unwrap_or(found));
        }
        let closest = closest.unwrap_or_default();
        let is_firm = closest.first().is_some_and(|difference| difference.feature.is_firm());
        let runs_of = |order: &Order| self.known.get(order).map_or(0, |(_, runs)| *runs);
        let least_run = orders.iter().min_by_key(|order| runs_of(order)).cloned().unwrap_or_default();
        let is_current = has_reset || fresh_runs >= orders.len();
        if !is_current || runs_of(&least_run) < if is_firm { RUNS_FOR_A_MARKER } else { RUNS_FOR_A_WORD } {
            return OrderComparison::Needs(least_run);
        }
        OrderComparison::NotSerial(fault(observed, calls, &outcome, closest))
    }

    fn unexplained(
        &self,
        serial: &[Answer],
        outcome: &[Answer],
        only_markers_count: bool,
    ) -> Vec<Difference> {
        let mut found = differences(serial, outcome);
        found.retain(|difference| {
            let is_comparable =
                !only_markers_count && serial[difference.at].has_kind(&difference.feature.kind());
            !self.mask.contains(&difference.kind()) && (difference.feature.is_firm() || is_comparable)
        });
        found
    }
}

fn weight(found: &[Difference]) -> (usize, usize) {
    (found.iter().filter(|difference| difference.feature.is_firm()).count(), found.len())
}

fn fault(
    trace: &Trace,
    calls: &[TracedCall],
    outcome: &[Answer],
    mut found: Vec<Difference>,
) -> Box<StateFault> {
    // What was left says more than what was answered.
    found.sort_by_key(|difference| {
        (
            !difference.feature.is_firm(),
            difference.feature.content != FeatureValue::Refusal || difference.at >= calls.len(),
            difference.at < calls.len(),
        )
    });
    let done = calls.iter().filter(|call| call.answer.is_done()).count();
    let start = match (done, calls.len()) {
        (2, 2) => "both calls succeeded".to_owned(),
        (done, all) => format!("{done} of {all} calls succeeded"),
    };
    let at = found.first().map_or(0, |difference| difference.at);
    let read = at.checked_sub(calls.len());
    let answer = &outcome[at];
    let is_wrong_success =
        read.is_none() && found.first().is_some_and(|first| first.feature.content == FeatureValue::Refusal);
    let actual = match read {
        None if is_wrong_success => {
            format!("{start}, though one after the other, in any order, one of them is refused")
        }
        None => format!(
            "{start}, and the reply of `{}` {}, unlike in any order",
            answer.source,
            describe(trace, answer, &found)
        ),
        Some(_) => format!(
            "{start}, and then `{}` {}, unlike after any order",
            answer.source,
            describe(trace, answer, &found)
        ),
    };
    // Where a reply shows the fault, a read still shows what it has done.
    let differing_read = found.iter().find_map(|difference| difference.at.checked_sub(calls.len()));
    let own: BTreeSet<Label> = calls.iter().flat_map(|call| &call.own).copied().collect();
    let shown_read = differing_read
        .or(trace.last_snapshot().iter().position(|read| read.markers().any(|label| own.contains(&label))));
    let mut fault = StateFault::new(
        "what the calls give one after the other, in some order",
        actual,
        calls,
        shown_read,
        &[trace.last_snapshot()],
    );
    if let (None, Some(number)) = (read, shown_read) {
        found.retain(|difference| difference.at == number + calls.len());
        let answer = &outcome[number + calls.len()];
        let left = if found.is_empty() {
            format!("gives: {}", answer.words)
        } else {
            describe(trace, answer, &found)
        };
        fault.violation.notes.push(format!("afterwards `{}` {left}", answer.source));
    }
    fault
}
