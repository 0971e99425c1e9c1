//! What a broken rule means for users: how grave it is, why it matters and how to fix it.

use serde::{Deserialize, Serialize};

/// What a failure means for a release. By default only an error fails a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Users can meet it.
    Error,
    Warning,
    Note,
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        ["error", "warning", "note"][self as usize]
    }
}

/// A row of `data/advice.tsv`.
#[derive(Debug)]
pub struct Advice {
    pub severity: Severity,
    /// What went wrong, as a headline.
    pub fault: &'static str,
    pub why: &'static str,
    pub fix: &'static str,
}

/// What is known about a failure that an SDK causes, and not the server's own code. `actual` is what was found.
pub fn known_sdk_fault(rule: &str, actual: &str) -> Option<&'static str> {
    include_str!("../../data/sdk-faults.tsv").lines().skip(1).find_map(|row| {
        match *row.split('\t').collect::<Vec<_>>() {
            [id, sign, note] if id == rule && actual.contains(sign) => Some(note),
            _ => None,
        }
    })
}
