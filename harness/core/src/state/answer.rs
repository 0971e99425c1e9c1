//! What one call answered, and how two answers differ.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::Value;

use super::features::{Feature, FeatureKind, FeatureReader, FeatureValue, Label};
use crate::arguments::fresh;
use crate::complaint::{may_be_failure, message_in, reports_failure};
use crate::pattern::constant;
use crate::template;
use crate::transcript::Entry;
use crate::wire::message::{items, texts};

const MAX_CHARACTERS: usize = 300;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CallEnding {
    Done,
    Refused,
    /// It is not marked as a refusal, and reads like one.
    PerhapsRefused,
    /// A refusal that asks to try again, and so says nothing about the state.
    Busy,
    /// No reply came.
    Unknown,
    /// An earlier call did not give a value that it needs.
    #[default]
    NotMade,
}

#[derive(Clone, Debug, Default)]
pub struct Answer {
    /// The tool, resource or method.
    pub source: String,
    pub ending: CallEnding,
    /// The start of its text.
    pub words: String,
    /// Whether its text is JSON with a list, as a report on each item of a batch is.
    pub(super) lists_items: bool,
    pub evidence: Vec<Arc<Entry>>,
    pub(super) features: BTreeMap<Feature, u32>,
    /// Its markers, each where it comes first.
    pub(super) order: Vec<Label>,
    /// The markers in the request, which a reply may merely repeat.
    pub(super) sent: Vec<Label>,
}

/// A feature that two answers have a different number of times.
#[derive(Clone, Debug)]
pub struct Difference {
    /// The place of the answers in their lists.
    pub at: usize,
    pub feature: Feature,
    pub before: u32,
    pub after: u32,
}

/// The kinds of features that count for nothing, each with the place of its answer.
pub type Mask = BTreeSet<(usize, FeatureKind)>;

impl Difference {
    /// Whether a list that only ever gets longer could cause it.
    pub fn is_growth(&self) -> bool {
        self.after > self.before
            || matches!(self.feature.content, FeatureValue::Number(_)) && self.feature.owner.is_none()
    }

    pub fn kind(&self) -> (usize, FeatureKind) {
        (self.at, self.feature.kind())
    }
}

/// The parts of a result that hold its meaning.
fn parts_of(subject: &Value) -> Vec<Value> {
    let lists = ["resources", "contents"].into_iter().flat_map(|key| items(&subject[key]));
    let of_resources: Vec<Value> = lists.map(|item| item.get("text").unwrap_or(item).clone()).collect();
    match subject.get("structuredContent") {
        Some(structured) => vec![structured.clone()],
        None if of_resources.is_empty() => texts(subject).map(Value::from).collect(),
        None => of_resources,
    }
}

fn is_busy(words: &str) -> bool {
    static BUSY: LazyLock<Regex> = LazyLock::new(|| {
        constant(
            r"(?i-u)\b(busy|locked|(try|retry) (again|later)|rate[ _-]?limit\w*|too many requests|not ready|in progress|temporar\w+)\b",
        )
    });
    BUSY.is_match(words)
}

impl Answer {
    /// `subject` is the reply as a scenario's `$` has it, and `is_refusal` says whether it is marked as one.
    pub fn new(
        reader: &FeatureReader,
        source: &str,
        request: &Value,
        subject: &Value,
        is_refusal: bool,
    ) -> Self {
        let text = subject["error"]["message"].as_str().or(subject["text"].as_str()).unwrap_or_default();
        let is_refusal = is_refusal || reports_failure(subject);
        let words = message_in(text).chars().take(MAX_CHARACTERS).collect::<String>();
        let ending = match (is_refusal, may_be_failure(subject)) {
            (false, false) => CallEnding::Done,
            _ if is_busy(&words) => CallEnding::Busy,
            (true, _) => CallEnding::Refused,
            (false, true) => CallEnding::PerhapsRefused,
        };
        let parts = parts_of(subject);
        let lists_items = parts.iter().any(|part| template::plain(part).contains("[{"));
        let mut answer = Self { words, lists_items, ..Self::without_reply(source, ending) };
        if ending == CallEnding::Done {
            answer.features = reader.features_of(source, &parts);
            answer.sent = fresh::labels_in(&request.to_string(), &reader.nonce);
            for label in fresh::labels_in(&Value::from(parts).to_string(), &reader.nonce) {
                if !answer.order.contains(&label) {
                    answer.order.push(label);
                }
            }
        }
        answer
    }

    pub fn without_reply(source: &str, ending: CallEnding) -> Self {
        let refusal = Feature { place: String::new(), owner: None, content: FeatureValue::Refusal };
        Self { source: source.to_owned(), ending, features: [(refusal, 1)].into(), ..Self::default() }
    }

    pub fn is_done(&self) -> bool {
        self.ending == CallEnding::Done
    }

    /// Whether it says anything about the state.
    pub fn is_informative(&self) -> bool {
        !matches!(self.ending, CallEnding::Busy | CallEnding::Unknown)
    }

    /// The markers that it shows of its own accord.
    pub fn markers(&self) -> impl Iterator<Item = Label> {
        self.features.keys().filter_map(|feature| match feature.content {
            FeatureValue::Marker(label) if !self.sent.contains(&label) => Some(label),
            _ => None,
        })
    }

    pub(super) fn shows(&self, label: Label) -> bool {
        self.markers().any(|own| own == label)
    }

    pub(super) fn count(&self, feature: &Feature) -> u32 {
        self.features.get(feature).copied().unwrap_or(0)
    }

    pub(super) fn has_kind(&self, kind: &FeatureKind) -> bool {
        self.features.keys().any(|feature| feature.kind() == *kind)
    }
}

/// Where two lists of answers differ, the firm features first.
pub fn differences(before: &[Answer], after: &[Answer]) -> Vec<Difference> {
    let mut found = Vec::new();
    for (at, (before, after)) in before.iter().zip(after).enumerate() {
        if !before.is_informative() || !after.is_informative() {
            continue;
        }
        for feature in BTreeSet::from_iter(before.features.keys().chain(after.features.keys())) {
            let [before, after] = [before, after].map(|answer| answer.count(feature));
            if before != after {
                found.push(Difference { at, feature: feature.clone(), before, after });
            }
        }
    }
    found.sort_by_key(|difference| (!difference.feature.is_firm(), difference.feature.owner.is_none()));
    found
}

/// What differs between two lists that ought to be equal.
pub fn mask_between(one: &[Answer], other: &[Answer]) -> Mask {
    differences(one, other).iter().map(Difference::kind).collect()
}

pub fn markers_in(answers: &[Answer]) -> BTreeSet<Label> {
    answers.iter().flat_map(Answer::markers).collect()
}
