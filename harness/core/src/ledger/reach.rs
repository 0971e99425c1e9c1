//! How far a run got with each tool, so that a later run that reaches less is noticed.

use serde::{Deserialize, Serialize};

/// The best that the calls to one tool achieved. The better sorts last.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ToolReach {
    /// It is listed, and was not called.
    Listed,
    /// Every call was refused or went unanswered. With the first reply.
    Failed(String),
    /// A call met a rate limit, a demand for credentials or a gateway's error, so the tool may work. With that status.
    TurnedAway(u16),
    Succeeded,
}

impl ToolReach {
    pub fn absorb(&mut self, other: Self) {
        let has_words =
            matches!((&*self, &other), (Self::Failed(words), Self::Failed(_)) if !words.is_empty());
        if other > *self && !has_words {
            *self = other;
        }
    }
}

/// Where the search for a tool's arguments ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ToolSuspect {
    /// The argument that the last refusal seemed to be about.
    pub argument: Option<String>,
    pub last_words: String,
    /// Whether the search was kept from the user's data.
    pub was_confined: bool,
}
