//! What one call under the eyes of all reads shows about a tool.

use super::answer::{Difference, Ending};
use super::experiments::{Effect, Reader};
use super::features::{Content, is_log_name};
use super::trace::Trace;
use crate::arguments::names::stems;

/// More would cost time and show nothing new.
const MAX_WATCHERS: usize = 5;

pub struct Role {
    pub effect: Effect,
    /// The reads that show the call, the most telling first.
    pub reads: Vec<usize>,
    /// The reads that grow when something is deleted.
    pub logs: Vec<usize>,
}

/// The role of a run's last call.
pub fn role_of(trace: &Trace) -> Role {
    let own = trace.calls().next_back().map(|call| call.own.clone()).unwrap_or_default();
    let mut changes = trace.last_changes();
    let is_about_thing = |change: &Difference| change.feature.is_firm() || change.feature.owner.is_some();
    if changes.iter().any(is_about_thing) {
        changes.retain(is_about_thing);
    }
    let [.., before, after] = &trace.moments[..] else {
        return Role { effect: Effect::Unseen, reads: Vec::new(), logs: Vec::new() };
    };
    let has_lost = |at: &usize| {
        before.snapshot[*at].shown().any(|label| after.snapshot[*at].shown().all(|left| left != label))
    };
    let has_removed = changes.iter().any(|change| has_lost(&change.at));
    let effect = match (!after.shown().is_disjoint(&own), has_removed) {
        (true, true) if !before.shown().is_subset(&after.shown()) => Effect::Replaces,
        (true, _) => Effect::Creates,
        (false, true) => Effect::Deletes,
        (false, false) if changes.is_empty() => Effect::Unseen,
        (false, false) => Effect::Changes,
    };
    let mut reads = Vec::new();
    for change in &changes {
        if !reads.contains(&change.at) {
            reads.push(change.at);
        }
    }
    let is_growth = |change: &&Difference| {
        matches!(change.feature.content, Content::Marker(_)) && change.after > change.before
    };
    let logs = changes
        .iter()
        .filter(is_growth)
        .map(|change| change.at)
        .filter(|at| effect == Effect::Deletes && !has_lost(at))
        .collect();
    Role { effect, reads, logs }
}

/// The reads that watch a tool: those that are no logs, unless only logs show it.
pub fn watchers<'a>(showing: impl Iterator<Item = &'a Reader>, tool: &str) -> Vec<Reader> {
    let mut all: Vec<Reader> = Vec::new();
    for reader in showing {
        if all.iter().all(|known| !known.is_same(reader)) {
            all.push(reader.clone());
        }
    }
    let own_words = stems(tool);
    let is_log = |reader: &Reader| {
        stems(reader.name()).iter().any(|word| is_log_name(word) && !own_words.contains(word))
    };
    if !all.iter().all(is_log) {
        all.retain(|reader| !is_log(reader));
    }
    all.truncate(MAX_WATCHERS);
    all
}

/// The reads that showed a marker only when they were repeated.
pub fn late_reads(trace: &Trace) -> Vec<usize> {
    let pairs = trace.last_snapshot().iter().zip(&trace.repeated).enumerate();
    let late = pairs.filter(|(_, (first, later))| {
        first.is_telling() && later.shown().any(|label| first.shown().all(|known| known != label))
    });
    late.map(|(at, _)| at).collect()
}

/// How many calls after the first `setup` succeeded, if all the rest were refused.
pub fn successes_before_limit(trace: &Trace, setup: usize) -> Option<u32> {
    let endings: Vec<Ending> = trace.calls().skip(setup).map(|call| call.answer.ending).collect();
    let count = endings.iter().position(|ending| *ending != Ending::Done)?;
    endings[count..]
        .iter()
        .all(|ending| matches!(ending, Ending::Refused | Ending::PerhapsRefused))
        .then_some(count as u32)
}
