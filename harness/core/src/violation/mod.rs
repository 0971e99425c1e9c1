//! A broken rule, and the other ways in which a check can end without a pass.

mod symptom;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

pub use symptom::{Cause, Symptom};

use crate::catalogue::Level;
use crate::error::Error;
use crate::transcript::{Entry, Origin};
use crate::wire::Side;

/// A broken rule. Its texts are neither clipped nor redacted yet, so a peer's text goes last in them.
#[derive(Clone, Debug, Default)]
pub struct Violation {
    pub expected: String,
    pub actual: String,
    pub subject: Option<String>,
    /// A milder level than the rule's own, where the specification is of two minds.
    pub at_most: Option<Level>,
    /// Whether users do not meet it, as when it took malformed input that no correct peer sends.
    pub is_only_warning: bool,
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

    pub fn symptoms(&self) -> impl Iterator<Item = &Symptom> {
        self.further_symptoms.iter().chain([&self.symptom])
    }

    /// What caused the first entry of the evidence.
    pub fn origin(&self) -> Origin {
        self.evidence.first().map(|entry| entry.place.origin).unwrap_or_default()
    }
}

/// Each [`crate::report::Outcome`] but a pass, with its reason. As an error, it lets a check end early with `?`.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "few checks end in anything but a pass")]
pub enum NotPassed {
    Fail(Violation),
    Skip(String),
    Inconclusive(String),
}

pub type CheckResult = Result<(), NotPassed>;

/// The reason of the skip for a rule that had nothing to judge.
pub const NOTHING_SEEN: &str = "nothing was seen that the rule applies to";

pub fn skip<T>(reason: &str) -> Result<T, NotPassed> {
    Err(NotPassed::Skip(reason.to_owned()))
}

pub fn inconclusive(reason: impl fmt::Display) -> NotPassed {
    NotPassed::Inconclusive(reason.to_string())
}

impl From<Violation> for NotPassed {
    fn from(violation: Violation) -> Self {
        Self::Fail(violation)
    }
}

impl From<Error> for NotPassed {
    fn from(error: Error) -> Self {
        inconclusive(error)
    }
}

impl fmt::Display for NotPassed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fail(violation) => f.write_str(&violation.actual),
            Self::Skip(reason) | Self::Inconclusive(reason) => f.write_str(reason),
        }
    }
}
