//! What a tool does, judged from one call with every read made before and after it.

use std::collections::BTreeSet;

use serde_json::json;

use super::answer::{CallEnding, Difference};
use super::experiments::{Effect, Reader};
use super::features::{Label, is_log_name};
use super::trace::Trace;
use crate::arguments::names::{Verb, has_any, stems, verb_of};

/// More would cost time and show nothing new.
const MAX_WATCHERS: usize = 5;

pub struct ToolRole {
    pub effect: Effect,
    /// The reads that show the call, the most telling first.
    pub reads: Vec<usize>,
    /// The reads that only grow, and keep what the others lose.
    pub logs: Vec<usize>,
}

/// The role of a run's last call.
pub fn role_of(trace: &Trace) -> ToolRole {
    let Some((before, call, after)) = trace.last_call() else {
        return ToolRole { effect: Effect::Unseen, reads: Vec::new(), logs: Vec::new() };
    };
    let all = trace.last_changes();
    let has_things = all.iter().any(|change| change.feature.is_about_thing());
    let mut reads = Vec::new();
    for change in all.iter().filter(|change| !has_things || change.feature.is_about_thing()) {
        if !reads.contains(&change.at) {
            reads.push(change.at);
        }
    }
    // Reads that show what no earlier one shows come first.
    let mut covered = BTreeSet::new();
    let is_new =
        |at: &usize| after.snapshot[*at].markers().filter(|label| covered.insert(*label)).count() > 0;
    let (telling, others): (Vec<usize>, Vec<usize>) = reads.into_iter().partition(is_new);
    let reads = [telling, others].concat();
    // A read that shows one thing at a time loses a marker when it turns to another, so that is no removal.
    let left = after.markers();
    let is_target = |label: Label| !left.contains(&label) || trace.is_of_target(label, call);
    let has_lost = |at: &usize| {
        before.snapshot[*at].markers().any(|label| is_target(label) && !after.snapshot[*at].shows(label))
    };
    let effect = match (!left.is_disjoint(&call.own), reads.iter().any(has_lost)) {
        (true, true) => Effect::Replaces,
        (true, false) => Effect::Creates,
        (false, true) => Effect::Deletes,
        (false, false) if reads.is_empty() => Effect::Unseen,
        (false, false) => Effect::Changes,
    };
    // A tool that creates may only have turned a read to the new thing, and then the list that keeps both is no log.
    let verb = verb_of(&json!({ "name": call.tool() }));
    let is_removal = effect == Effect::Replaces && verb != Verb::Create
        || effect == Effect::Deletes && verb == Verb::Remove;
    let only_grows = |at: &usize| all.iter().filter(|change| change.at == *at).all(Difference::is_growth);
    let keeps_all = |at: &usize| before.snapshot[*at].markers().any(is_target) && !has_lost(at);
    let logs = all
        .iter()
        .map(|change| change.at)
        .filter(|at| is_removal && keeps_all(at) && only_grows(at))
        .collect();
    ToolRole { effect, reads, logs }
}

/// The reads that watch a tool: those that are no logs, unless only logs show it.
pub fn watchers<'a>(showing: impl Iterator<Item = &'a Reader>, tool: &str) -> Vec<Reader> {
    let mut all = Reader::distinct(showing);
    let own_words = stems(tool);
    let is_log = |reader: &Reader| {
        stems(reader.name()).iter().any(|word| is_log_name(word) && !own_words.contains(word))
    };
    if !all.iter().all(is_log) {
        all.retain(|reader| !is_log(reader));
    }
    // Only a list shows what has become of the other things.
    if let Some(list) = all
        .iter()
        .position(|reader| has_any(&stems(reader.name()), "list all"))
        .filter(|at| *at >= MAX_WATCHERS)
    {
        all.swap(list, MAX_WATCHERS - 1);
    }
    all.truncate(MAX_WATCHERS);
    all
}

/// The reads that showed a marker only when they were repeated.
pub fn late_reads(trace: &Trace) -> Vec<usize> {
    let pairs = trace.last_snapshot().iter().zip(&trace.repeated).enumerate();
    let late = pairs.filter(|(_, (first, later))| {
        first.is_informative() && later.markers().any(|label| !first.shows(label))
    });
    late.map(|(at, _)| at).collect()
}

/// How many calls after the first `setup` succeeded, if all the rest were refused.
pub fn successes_before_limit(trace: &Trace, setup: usize) -> Option<u32> {
    let endings: Vec<CallEnding> = trace.calls().skip(setup).map(|call| call.answer.ending).collect();
    let count = endings.iter().position(|ending| *ending != CallEnding::Done)?;
    endings[count..]
        .iter()
        .all(|ending| matches!(ending, CallEnding::Refused | CallEnding::PerhapsRefused))
        .then_some(count as u32)
}
