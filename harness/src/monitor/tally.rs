//! What has been found about each rule.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{Cause, Symptom, ToolReach};

use crate::{
    report::Level,
    transcript::{Entry, Origin},
    transport::Transport,
    wire::{Revision, Side},
};

/// How many tools or resources are named for one rule. More would say nothing new.
const MAX_SUBJECTS: usize = 200;
const MAX_SYMPTOMS: usize = 64;

/// A broken rule. Its texts are neither clipped nor redacted yet, so a peer's text goes last in them.
#[derive(Clone, Debug, Default)]
pub struct Violation {
    pub expected: String,
    pub actual: String,
    pub subject: Option<String>,
    /// A milder level than the rule's own, where the specification is of two minds.
    pub at_most: Option<Level>,
    /// The side that broke a wire rule.
    pub by: Option<Side>,
    pub evidence: Vec<Arc<Entry>>,
    /// Further lines for the reader, such as a diff.
    pub notes: Vec<String>,
    pub symptom: Symptom,
    /// The other ways in which the same subject broke the rule.
    pub further_symptoms: BTreeSet<Symptom>,
}

impl Violation {
    pub fn new(expected: impl Into<String>, actual: impl Into<String>) -> Self {
        Self { expected: expected.into(), actual: actual.into(), ..Self::default() }
    }

    pub fn about(self, subject: &str) -> Self {
        Self { subject: Some(subject.to_owned()), ..self }
    }

    pub fn caused_by(mut self, cause: Cause) -> Self {
        self.symptom.cause = Some(cause);
        self
    }

    /// Names the places in a value or schema where the rule is broken.
    pub fn at_places(mut self, places: impl IntoIterator<Item = String>) -> Self {
        let mut places = places.into_iter();
        self.symptom.place = places.next();
        self.further_symptoms
            .extend(places.map(|place| Symptom { place: Some(place), ..Symptom::default() }));
        self
    }

    pub fn at_most(self, level: Level) -> Self {
        Self { at_most: Some(level), ..self }
    }

    /// What caused the first entry of the evidence.
    pub fn origin(&self) -> Origin {
        self.evidence.first().map(|entry| entry.place.origin).unwrap_or_default()
    }
}

/// Why a check did not pass.
#[derive(Clone, Debug)]
pub enum Halt {
    Fail(Violation),
    Skip(String),
    Inconclusive(String),
}

impl From<Halt> for crate::Error {
    fn from(halt: Halt) -> Self {
        Self::new(match halt {
            Halt::Fail(violation) => violation.actual,
            Halt::Skip(why) | Halt::Inconclusive(why) => why,
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Record {
    pub passed: bool,
    /// The first for each subject.
    pub violations: Vec<Violation>,
    pub inconclusive: Option<String>,
    pub skipped: Option<String>,
}

pub type Key = (Revision, Transport, &'static str);

#[derive(Clone, Debug, Default)]
pub struct Tally(pub BTreeMap<Key, Record>, pub BTreeMap<(Revision, Transport, String), ToolReach>);

impl Record {
    fn add(&mut self, outcome: Result<(), Halt>) {
        match outcome {
            Ok(()) => self.passed = true,
            Err(Halt::Skip(reason)) => _ = self.skipped.get_or_insert(reason),
            Err(Halt::Inconclusive(reason)) => _ = self.inconclusive.get_or_insert(reason),
            Err(Halt::Fail(new)) => {
                let has_room = self.violations.len() < MAX_SUBJECTS;
                match self
                    .violations
                    .iter_mut()
                    .find(|known| (&known.subject, known.by) == (&new.subject, new.by))
                {
                    Some(milder) if milder.at_most > new.at_most => *milder = new,
                    Some(known) if known.further_symptoms.len() < MAX_SYMPTOMS => {
                        known.further_symptoms.insert(new.symptom);
                        known.further_symptoms.extend(new.further_symptoms);
                    }
                    None if has_room => self.violations.push(new),
                    _ => {}
                }
            }
        }
    }
}

impl Tally {
    pub fn add(&mut self, key: Key, outcome: Result<(), Halt>) {
        self.0.entry(key).or_default().add(outcome);
    }

    pub fn add_reach(&mut self, tool: (Revision, Transport, String), reach: ToolReach) {
        self.1.entry(tool).or_insert(ToolReach::Listed).absorb(reach);
    }

    pub fn absorb(&mut self, other: Self) {
        for (tool, reach) in other.1 {
            self.add_reach(tool, reach);
        }
        for (key, Record { passed, violations, inconclusive, skipped }) in other.0 {
            let halts = violations.into_iter().map(Halt::Fail);
            let halts = halts.chain(inconclusive.map(Halt::Inconclusive)).chain(skipped.map(Halt::Skip));
            halts.map(Err).chain(passed.then_some(Ok(()))).for_each(|outcome| self.add(key, outcome));
        }
    }

    pub fn violations(&self) -> impl Iterator<Item = (Key, &Violation)> {
        self.0.iter().flat_map(|(key, record)| record.violations.iter().map(|violation| (*key, violation)))
    }
}
