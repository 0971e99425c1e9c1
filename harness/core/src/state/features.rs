//! A reply as a set of small features, so that two replies can be compared whatever their order, ids and times.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::arguments::fresh;
use crate::arguments::names::{has_any, is_among, stems};
use crate::pattern::constant;
pub use crate::promises::history::Label;
use crate::wire::message::{items, members};

/// Past this many, only markers are taken from a reply.
const MAX_FEATURES: usize = 20_000;
/// The last words of keys whose values the server makes up.
const MADE_UP_KEYS: &str = "id uuid guid uid handle hash etag sha checksum token cursor pid time timestamp at on \
    created updated modified accessed mtime elapsed duration ms took latency uptime ttl expire age score";
/// The words of places that record what has happened, and not what is.
const LOG_WORDS: &str = "log audit history event activity journal trail trash bin deleted stat statistic metric \
    call hit miss view access accessed last recent attempt error failure failed refusal refused rejected rejection \
    problem warning peak concurrent flight waited waiting cache cached memory";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FeatureValue {
    /// The whole reply is a refusal, or the call could not be made.
    Refusal,
    Marker(Label),
    Number(String),
    Word(String),
    /// An id or a time, of which only the type counts.
    MadeUp(&'static str),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Feature {
    /// The keys that lead to it, with no positions. For a number in prose, the word before it too.
    pub place: String,
    /// The marker of the item or line that it belongs to.
    pub owner: Option<Label>,
    pub content: FeatureValue,
}

/// The features that are masked together, once one of them has differed between two equal runs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FeatureKind {
    place: String,
    is_owned: bool,
    content: u8,
}

impl Feature {
    pub fn kind(&self) -> FeatureKind {
        let content = match self.content {
            FeatureValue::Refusal => 0,
            FeatureValue::Marker(_) => 1,
            FeatureValue::Number(_) => 2,
            FeatureValue::Word(_) | FeatureValue::MadeUp(_) => 3,
        };
        FeatureKind { place: self.place.clone(), is_owned: self.owner.is_some(), content }
    }

    /// Whether it is a marker or a refusal, which chance hardly ever brings about.
    pub fn is_firm(&self) -> bool {
        matches!(self.content, FeatureValue::Refusal | FeatureValue::Marker(_))
    }

    /// Whether it is firm, or belongs to a marked thing, so that other data cannot have caused it.
    pub fn is_about_thing(&self) -> bool {
        self.is_firm() || self.owner.is_some()
    }

    /// Whether its place or its word is one of `list`.
    pub fn speaks_of(&self, list: &str) -> bool {
        has_any(&stems(&self.place), list)
            || matches!(&self.content, FeatureValue::Word(word) if is_among(word, list))
    }
}

/// Whether a name suggests a record of what has happened.
pub fn is_log_name(name: &str) -> bool {
    has_any(&stems(name), LOG_WORDS)
}

/// Takes the replies of one run apart.
#[derive(Clone, Debug, Default)]
pub struct FeatureReader {
    pub nonce: String,
    /// The tools that the run calls. What they are named after is state, even if it sounds like a log.
    pub tools: Vec<String>,
}

struct Collector<'a> {
    reader: &'a FeatureReader,
    state_words: Vec<String>,
    features: BTreeMap<Feature, u32>,
}

impl FeatureReader {
    /// How often each feature is in `parts`, which are what `source` answered: JSON, or text that may hold JSON.
    pub(super) fn features_of(&self, source: &str, parts: &[Value]) -> BTreeMap<Feature, u32> {
        let state_words = self.tools.iter().map(String::as_str).chain([source]).flat_map(stems).collect();
        let mut collector = Collector { reader: self, state_words, features: BTreeMap::new() };
        for part in parts {
            if parts.len() == 1 || !collector.is_foreign(&part.to_string()) {
                collector.add_value(part, "", "", None);
            }
        }
        collector.features
    }
}

/// Text without the ids and times in it.
fn steady_text(text: &str) -> String {
    static MADE_UP: LazyLock<Regex> = LazyLock::new(|| {
        constant(concat!(
            r"(?i-u)\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|(\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d(:\d\d)?([.,]\d+)?(Z|[+-]\d\d:?\d\d)?",
            r"|\b\d+(\.\d+)? ?(ms|s|sec|seconds?|minutes?)\b|\b\d{9,}(\.\d+)?\b|#\d+"
        ))
    });
    MADE_UP.replace_all(text, " ").into_owned()
}

fn is_made_up_word(word: &str) -> bool {
    word.len() > 5 && word.contains(|c: char| c.is_ascii_digit()) && word.parse::<f64>().is_err()
}

fn is_made_up_key(key: &str) -> bool {
    stems(key).last().is_some_and(|last| is_among(last, MADE_UP_KEYS))
}

impl Collector<'_> {
    fn add(&mut self, place: &str, owner: Option<Label>, content: FeatureValue) {
        if self.features.len() < MAX_FEATURES || matches!(content, FeatureValue::Marker(_)) {
            *self.features.entry(Feature { place: place.to_owned(), owner, content }).or_default() += 1;
        }
    }

    fn labels_in(&self, text: &str) -> Vec<Label> {
        fresh::labels_in(text, &self.reader.nonce)
    }

    /// Whether it is about the things of other runs only.
    fn is_foreign(&self, text: &str) -> bool {
        fresh::is_in(text) && self.labels_in(text).is_empty()
    }

    /// Whether a line, or a value of an item, tells of a call and not of a thing.
    fn is_log_entry(&self, text: &str) -> bool {
        static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
            constant(r"(?i-u)\b(refus\w+|reject\w+|denied|fail\w*|error|invalid|busy|conflict)\b")
        });
        FAILURE.is_match(text)
            || self.reader.tools.iter().any(|tool| tool.contains(['_', '-']) && text.contains(tool))
    }

    fn is_log_place(&self, key: &str) -> bool {
        stems(key).iter().any(|word| is_among(word, LOG_WORDS) && !self.state_words.contains(word))
    }

    fn add_value(&mut self, value: &Value, place: &str, key: &str, owner: Option<Label>) {
        match value {
            Value::Object(_) => self.add_object(value, place, owner),
            Value::Array(all) => self.add_items(all, place, key, owner),
            Value::String(text) => match serde_json::from_str::<Value>(text) {
                Ok(inner) if inner.is_object() || inner.is_array() => {
                    self.add_value(&inner, place, key, owner)
                }
                _ if is_made_up_key(key) && !fresh::is_in(text) => {
                    self.add(place, owner, FeatureValue::MadeUp("text"))
                }
                _ => self.add_text(text, place, owner),
            },
            Value::Number(number) if is_made_up_key(key) || number.as_f64() > Some(1e9) => {
                self.add(place, owner, FeatureValue::MadeUp("number"));
            }
            Value::Number(number) => {
                self.add(place, owner, FeatureValue::Number(number.as_f64().unwrap_or(0.0).to_string()))
            }
            Value::Bool(_) | Value::Null => self.add(place, owner, FeatureValue::Word(value.to_string())),
        }
    }

    fn add_object(&mut self, object: &Value, place: &str, outer_owner: Option<Label>) {
        let texts = members(object).filter_map(|(_, member)| member.as_str());
        let owner = texts.flat_map(|text| self.labels_in(text)).min().or(outer_owner);
        for (key, member) in members(object) {
            let is_name_of_item =
                key.contains(|c: char| c.is_ascii_digit()) && (key.len() > 5 || key.parse::<u64>().is_ok());
            if !is_name_of_item {
                if !self.is_log_place(key) {
                    self.add_value(member, &format!("{place}.{key}"), key, owner);
                }
            } else if !self.is_foreign(&format!("{key} {member}")) {
                let place = format!("{place}.*");
                let labels = self.labels_in(key);
                for label in &labels {
                    self.add(&place, Some(*label), FeatureValue::Marker(*label));
                }
                self.add_value(member, &place, "", labels.first().copied().or(outer_owner));
            }
        }
    }

    fn add_items(&mut self, all: &[Value], place: &str, key: &str, owner: Option<Label>) {
        let place = format!("{place}[]");
        let mut ids = Vec::new();
        for item in all {
            let own_texts = members(item).map(|(_, member)| member).chain(items(item)).chain([item]);
            let is_log_entry =
                own_texts.filter_map(Value::as_str).any(|text| text.len() < 200 && self.is_log_entry(text));
            let text = item.to_string();
            if is_log_entry || item["ok"] == false || item["success"] == false || self.is_foreign(&text) {
                continue;
            }
            if let Some(id) = item.get("id")
                && fresh::is_in(&text)
            {
                ids.push(id.to_string());
            }
            self.add_value(item, &place, key, owner);
        }
        // Ids are masked, and two things with one id would go unseen.
        if !ids.is_empty() {
            let repeats = ids.len() - BTreeSet::from_iter(&ids).len();
            self.add(&format!("{place} repeated ids"), owner, FeatureValue::Number(repeats.to_string()));
        }
    }

    fn add_text(&mut self, text: &str, place: &str, outer_owner: Option<Label>) {
        static ITEM_END: LazyLock<Regex> = LazyLock::new(|| constant(r"\n|[})], |; "));
        for line in ITEM_END.split(text) {
            let is_whole = line.len() == text.len();
            if self.is_foreign(line) || !is_whole && self.is_log_entry(line) {
                continue;
            }
            let labels = self.labels_in(line);
            let is_prose = line.contains(' ') || outer_owner.is_none();
            let owner = if is_prose { labels.iter().copied().min().or(outer_owner) } else { outer_owner };
            for label in labels {
                self.add(place, owner, FeatureValue::Marker(label));
            }
            self.add_words(line, place, owner);
        }
    }

    fn add_words(&mut self, line: &str, place: &str, owner: Option<Label>) {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| constant(r"-?\d+(\.\d+)?\b|\w+"));
        let line = steady_text(&fresh::renamed(line, |_, _| " ".to_owned())).to_lowercase();
        let mut previous = "";
        for token in
            TOKEN.find_iter(&line).map(|token| token.as_str()).filter(|token| !is_made_up_word(token))
        {
            let is_hidden = is_made_up_key(previous) || self.is_log_place(previous);
            match token.parse::<f64>() {
                Ok(_) if is_hidden => {}
                Ok(number) => self.add(
                    format!("{place} {previous}").trim(),
                    owner,
                    FeatureValue::Number(number.to_string()),
                ),
                Err(_) => {
                    self.add(place, owner, FeatureValue::Word(token.to_owned()));
                    previous = token;
                }
            }
        }
    }
}
