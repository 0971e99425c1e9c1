//! How many of a server's tools succeeded, and what kept the others from it.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::model::Report;
use super::verdict::{Command, VerdictBuilder};
use crate::catalogue::RuleId;
use crate::error::Error;
use crate::ledger::{RuleKey, ToolReach};
use crate::secrets::Secrets;
use crate::text::count;
use crate::violation::Violation;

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

impl Report {
    pub(super) fn count_coverage(&self) -> Vec<Coverage> {
        let mut by_target: BTreeMap<&str, BTreeMap<&str, ToolReach>> = BTreeMap::new();
        for reach in &self.reach {
            for (tool, got) in &reach.tools {
                by_target
                    .entry(&reach.target)
                    .or_default()
                    .entry(tool)
                    .or_insert(ToolReach::Listed)
                    .absorb(got.clone());
            }
        }
        let of_target = |(target, tools): (&str, BTreeMap<&str, ToolReach>)| {
            let missed: Vec<MissedTool> =
                tools.iter().filter_map(|(tool, got)| self.missed(tool, got)).collect();
            Coverage {
                target: target.to_owned(),
                tools: tools.len(),
                succeeded: tools.len() - missed.len(),
                missed,
            }
        };
        by_target.into_iter().map(of_target).collect()
    }

    fn missed(&self, tool: &str, reach: &ToolReach) -> Option<MissedTool> {
        let suspect = self.suspects.get(tool);
        let argument = suspect.and_then(|suspect| suspect.argument.as_ref());
        let mut help =
            argument.map(|name| format!("--arg {}", shell_words::quote(&format!("{tool}.{name}=VALUE"))));
        if suspect.is_some_and(|suspect| suspect.was_confined) {
            help = Some(
                help.map(|flag| flag + ", or ").unwrap_or_default() + "running the server on ${scratch}",
            );
        }
        let (why, last_words) = match reach {
            ToolReach::Succeeded => return None,
            ToolReach::Listed if self.left_alone.contains(tool) => {
                help = Some(
                    if self.open_world_reads.contains(tool) { "--allow-reads" } else { "--allow-writes" }
                        .into(),
                );
                (MissReason::NotAllowed, None)
            }
            ToolReach::Listed => (MissReason::NotCalled, None),
            ToolReach::TurnedAway(status) => (MissReason::TurnedAway, Some(format!("status {status}"))),
            ToolReach::Failed(words) if words.is_empty() => (MissReason::Unanswered, None),
            ToolReach::Failed(first) => {
                let last = suspect.map(|suspect| &suspect.last_words).filter(|words| !words.is_empty());
                (MissReason::Refused, Some(last.unwrap_or(first).clone()))
            }
        };
        Some(MissedTool { tool: tool.to_owned(), why, last_words, help })
    }

    /// Demands a minimum of one target, or with an empty name of each.
    #[doc(hidden)]
    pub fn demand_tools(&mut self, target: &str, minimum: MinTools) {
        self.minimums.insert(target.to_owned(), minimum);
    }

    /// A shard does not know what the others reached, so only a whole report is held to its minimum.
    pub(super) fn judge_coverage(&mut self) {
        self.results.retain(|verdict| verdict.rule() != Some(RuleId::ToolsCoverage));
        let mut newest = BTreeMap::new();
        for reach in self.reach.iter().filter(|reach| reach.spoken && self.shard.is_whole()) {
            let key =
                RuleKey { revision: reach.revision, transport: reach.transport, rule: RuleId::ToolsCoverage };
            let known = newest.entry(&reach.target).or_insert(key);
            *known = key.max(*known);
        }
        for (target, key) in newest {
            let Some(minimum) = self.minimums.get(target).or(self.minimums.get("")) else { continue };
            let coverage = self.coverage.iter().find(|coverage| coverage.target == *target);
            let (tools, succeeded) = coverage.map_or((0, 0), |coverage| (coverage.tools, coverage.succeeded));
            let least = match *minimum {
                MinTools::Count(count) => count,
                MinTools::Percent(percent) => (tools * percent).div_ceil(100),
            };
            let violation = Violation::new(
                format!("at least {} to succeed", count(least, "tool")),
                format!("{succeeded} of {tools} did"),
            );
            let builder = VerdictBuilder { target, command: Command::Gate, secrets: &Secrets::default() };
            self.results.push(builder.verdict(
                key,
                None,
                if succeeded < least { Err(violation.into()) } else { Ok(()) },
            ));
        }
    }
}
