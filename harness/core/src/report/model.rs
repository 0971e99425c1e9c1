//! What a report holds, and the exit status that follows from it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::verdict::{Outcome, Verdict};
use crate::catalogue::{Level, Severity};
use crate::ledger::{ToolReach, ToolSuspect};
use crate::report::coverage::{Coverage, MinTools};
use crate::shard::Shard;
use crate::text::count;
use crate::wire::{Revision, Transport};

/// All that a run decided. It serializes as the `--json` report.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    format: Format,
    pub(super) results: Vec<Verdict>,
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stats: Option<Stats>,
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    #[serde(default, skip_serializing_if = "Shard::is_whole")]
    pub(super) shard: Shard,
    /// The tools that were not called, for want of permission.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub left_alone: BTreeSet<String>,
    /// Those of them that are marked read-only.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub open_world_reads: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) coverage: Vec<Coverage>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) suspects: BTreeMap<String, ToolSuspect>,
    /// For each target, how many tools must succeed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) minimums: BTreeMap<String, MinTools>,
    /// Why the run ended early.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incomplete: Option<String>,
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<Table>,
    #[doc(hidden)]
    #[serde(default)]
    pub policy: Policy,
    /// The revisions and tools that were reached.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) reach: Vec<Reach>,
    /// For the scenarios and each contract of a gate, whether they decided anything.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub parts: BTreeMap<String, bool>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Format(u64);

impl Default for Format {
    fn default() -> Self {
        Self(1)
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Stats {
    pub calls: u64,
    pub seconds: f64,
}

/// Figures beside the results, such as the fuzzer's for each tool.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

/// What one run reached in one revision of one target. A revision that was not asked for has none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reach {
    pub target: String,
    pub transport: Transport,
    pub revision: Revision,
    pub spoken: bool,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tools: BTreeMap<String, ToolReach>,
}

/// Which failures fail a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FailOn {
    /// Those that users can meet.
    #[default]
    Error,
    /// Every broken MUST.
    Must,
}

impl FailOn {
    fn of_old_reports() -> Self {
        Self::Must
    }
}

/// What makes a run fail. It travels with the report, so that merged shards are judged alike.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Policy {
    /// A report that does not say was made when every MUST failed.
    #[serde(default = "FailOn::of_old_reports")]
    pub fail_on: FailOn,
    /// The run chose its own arguments, so it is no pass unless some tool took them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tries_tools: bool,
    /// Every MUST and SHOULD fails the run.
    pub strict: bool,
    /// An inconclusive MUST means that the run could not be trusted.
    pub conclusive: bool,
    /// A gate must reach all that its baseline holds.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gate: bool,
}

impl Policy {
    fn counts(self, verdict: &Verdict) -> bool {
        match self.fail_on {
            _ if self.strict => verdict.level <= Level::Should,
            FailOn::Must => verdict.level == Level::Must,
            FailOn::Error => verdict.severity() == Severity::Error,
        }
    }

    pub fn is_failure(self, verdict: &Verdict) -> bool {
        verdict.outcome == Outcome::Fail && self.counts(verdict)
    }

    pub fn is_undecided(self, verdict: &Verdict) -> bool {
        self.conclusive
            && verdict.outcome == Outcome::Inconclusive
            && verdict.level == Level::Must
            && self.counts(verdict)
    }
}

impl Report {
    /// Every result, in a stable order.
    pub fn results(&self) -> &[Verdict] {
        &self.results
    }

    /// Whether nothing failed, and the run can be trusted.
    pub fn passed(&self) -> bool {
        self.exit_status() == 0
    }

    /// The exit status of the command: 0 if nothing failed, 1 if something did, 2 if the run cannot be trusted.
    pub fn exit_status(&self) -> u8 {
        if self.results.iter().any(|verdict| !verdict.baselined && self.policy.is_failure(verdict)) {
            1
        } else if self.no_verdict_reason().is_some() {
            2
        } else {
            0
        }
    }

    /// Why a run in which nothing failed is still no pass.
    pub(super) fn no_verdict_reason(&self) -> Option<String> {
        let is_decided =
            |verdict: &Verdict| matches!(verdict.outcome, Outcome::Pass | Outcome::Fail) || verdict.baselined;
        let undecided = self
            .results
            .iter()
            .filter(|verdict| !verdict.baselined && self.policy.is_undecided(verdict))
            .count();
        match &self.incomplete {
            Some(cause) => Some(format!("the run ended early: {cause}")),
            None if undecided > 0 => {
                Some(format!("{} could not be decided", count(undecided, "required result")))
            }
            None if self.shard.is_whole() && !self.results.iter().any(is_decided) => {
                Some("nothing was decided".into())
            }
            None if self.shard.is_whole() && self.policy.gate => {
                self.reach_problem().or_else(|| self.lack_of_success())
            }
            None if self.shard.is_whole() => self.lack_of_success(),
            None => None,
        }
    }

    fn lack_of_success(&self) -> Option<String> {
        let has_failed = |coverage: &&Coverage| {
            coverage.succeeded == 0 && coverage.missed.iter().any(|tool| tool.why.was_called())
        };
        let failed = self.coverage.iter().find(has_failed)?;
        self.policy.tries_tools.then(|| format!("tools were called, and {failed}"))
    }

    /// Why a gate cannot tell whether its server works, with or without a baseline.
    #[doc(hidden)]
    pub fn reach_problem(&self) -> Option<String> {
        if let Some((part, _)) = self.parts.iter().find(|(_, was_decided)| !**was_decided) {
            return Some(format!("nothing was decided by {part}"));
        }
        match self.reach.iter().flat_map(|reach| reach.tools.values()).max() {
            Some(ToolReach::TurnedAway(status)) => {
                Some(format!("no tool call succeeded, and some got status {status}"))
            }
            _ => None,
        }
    }
}
