//! A broken `state.` rule, in words.

use std::collections::BTreeSet;

use super::answer::{Answer, Difference};
use super::features::FeatureValue;
use super::trace::{Trace, TracedCall};
use crate::text::count;
use crate::violation::Violation;

#[derive(Debug)]
pub struct StateFault {
    pub violation: Violation,
    /// The read that shows it, unless a reply does.
    pub read: Option<usize>,
}

/// `None` where the run never put the rule to the test.
pub type StateResult = Option<Result<(), Box<StateFault>>>;

/// What a finding about these tools is reported under.
pub fn subject_of<'a>(tools: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(BTreeSet::from_iter(tools)).join(" + ")
}

impl StateFault {
    /// A fault of `calls`, which the read of that number shows in each of `snapshots`.
    pub(super) fn new<'a>(
        expected: impl Into<String>,
        actual: impl Into<String>,
        calls: impl IntoIterator<Item = &'a TracedCall> + Clone,
        read: Option<usize>,
        snapshots: &[&[Answer]],
    ) -> Box<Self> {
        let mut violation = Violation::new(expected, actual)
            .about(&subject_of(calls.clone().into_iter().map(TracedCall::tool)));
        for call in calls {
            violation.evidence.extend(call.answer.evidence.iter().cloned());
        }
        for answer in snapshots.iter().filter_map(|snapshot| snapshot.get(read?)) {
            violation.evidence.extend(answer.evidence.iter().cloned());
        }
        violation.evidence.sort_by_key(|entry| entry.sequence);
        violation.evidence.dedup_by_key(|entry| entry.sequence);
        Box::new(Self { violation, read })
    }
}

/// What `answer` has, told against what it should have or had: "lacks mp…", "shows 3 at .total, not 4".
/// `all` are the differences, and the first is the one that is told.
pub(super) fn describe(trace: &Trace, answer: &Answer, all: &[Difference]) -> String {
    let Some(Difference { feature, before, after, .. }) = all.first() else { return String::new() };
    let owner = feature.owner.map(|label| format!(" of {}", trace.marker(label))).unwrap_or_default();
    let text = match &feature.content {
        FeatureValue::Refusal if *after > 0 => return format!("fails: {}", answer.words),
        FeatureValue::Refusal => return "succeeds".into(),
        FeatureValue::Marker(label) if *after == 0 => return format!("lacks {}", trace.marker(*label)),
        FeatureValue::Marker(label) if *before == 0 => return format!("shows {}", trace.marker(*label)),
        FeatureValue::Marker(label) => {
            return format!(
                "shows {} {}, not {before}",
                trace.marker(*label),
                count(*after as usize, "time")
            );
        }
        FeatureValue::Number(_) | FeatureValue::Word(_) | FeatureValue::MadeUp(_) => {
            let neighbours = all.iter().filter(|other| {
                other.at == all[0].at
                    && other.feature.place == feature.place
                    && other.feature.owner == feature.owner
            });
            let (more, fewer): (Vec<_>, Vec<_>) = neighbours.partition(|other| other.after > other.before);
            match [more, fewer].map(|some| values_of(&some)) {
                [more, fewer] if fewer.is_empty() => format!("has {more} too"),
                [more, fewer] if more.is_empty() => format!("lacks {fewer}"),
                [more, fewer] => format!("has {more} instead of {fewer}"),
            }
        }
    };
    match feature.place.trim_start_matches('.') {
        "" => format!("{text}{}", owner.replace(" of ", " beside ")),
        place => format!("{text} at `{place}`{owner}"),
    }
}

fn values_of(differences: &[&Difference]) -> String {
    let value = |difference: &&Difference| match &difference.feature.content {
        FeatureValue::Number(number) => Some(number.clone()),
        FeatureValue::Word(word) => Some(format!("\"{word}\"")),
        FeatureValue::MadeUp(kind) => Some(format!("a {kind}")),
        FeatureValue::Refusal | FeatureValue::Marker(_) => None,
    };
    Vec::from_iter(differences.iter().filter_map(value).take(4)).join(", ")
}
