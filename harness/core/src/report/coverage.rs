//! How many of a server's tools succeeded, and what kept the others from it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::Error;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Coverage {
    pub target: String,
    pub tools: usize,
    pub succeeded: usize,
    pub missed: Vec<MissedTool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MissedTool {
    pub tool: String,
    pub why: MissReason,
    /// What the server said to the last call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_words: Option<String>,
    /// The flag that may help.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MissReason {
    NotAllowed,
    NotCalled,
    Refused,
    Unanswered,
    TurnedAway,
}

impl MissReason {
    pub fn was_called(self) -> bool {
        !matches!(self, Self::NotAllowed | Self::NotCalled)
    }
}

impl fmt::Display for MissReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotAllowed => "not marked readOnlyHint: true and openWorldHint: false",
            Self::NotCalled => "not called",
            Self::Refused => "every call failed",
            Self::Unanswered => "no call got a result",
            Self::TurnedAway => "its calls were turned away",
        })
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} tools succeeded", self.succeeded, self.tools)
    }
}

/// How many tools must succeed: `9`, or `80%`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value", into = "String")]
pub enum MinTools {
    Count(usize),
    Percent(usize),
}

impl FromStr for MinTools {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parsed = match text.strip_suffix('%') {
            Some(number) => number.parse().ok().filter(|percent| *percent <= 100).map(Self::Percent),
            None => text.parse().ok().map(Self::Count),
        };
        parsed.ok_or(Error::Usage("write a number of tools, such as 9, or a share, such as 80%".into()))
    }
}

impl TryFrom<serde_json::Value> for MinTools {
    type Error = Error;

    fn try_from(value: serde_json::Value) -> Result<Self, Error> {
        crate::template::plain(&value).parse()
    }
}

impl From<MinTools> for String {
    fn from(minimum: MinTools) -> Self {
        match minimum {
            MinTools::Count(count) => count.to_string(),
            MinTools::Percent(percent) => format!("{percent}%"),
        }
    }
}
