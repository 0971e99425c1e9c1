//! What tells one failure of a rule from another, and stays the same from run to run.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A baseline excuses only the symptoms that it has seen, and shrinking keeps the cause.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Symptom {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// A scenario's step, by its action and not by its line, so that editing other steps changes nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    /// The tool behind a failure whose subject is the whole server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The place in a value or schema, or the path of an assertion.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
    /// The HTTP status of the reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The JSON-RPC error code of the reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<i64>,
    /// Whether the reply was a refusal.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub refused: bool,
}

/// How a call or a step went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Crash,
    Hang,
    NoReply,
    Refused,
    NotRefused,
    Assertion,
}

impl Symptom {
    /// The parts that may hold a peer's text.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        [&mut self.step, &mut self.method, &mut self.tool, &mut self.place].into_iter().flatten()
    }
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).unwrap_or_default())
    }
}
