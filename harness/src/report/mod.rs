//! One report for every command that judges, and the ways to show it.

pub mod baseline;
pub mod findings;
pub mod github;
pub mod html;
pub mod junit;
pub mod merge;
pub mod reach;
pub mod sarif;
pub mod terminal;
pub mod text;
mod verdict;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use verdict::{Level, Location, Outcome, Scope, Verdict};

use crate::{
    monitor::{Halt, Tally, Violation},
    shard::Shard,
    transcript::Secrets,
    wire::Side,
};

/// All that a run decided. It serializes as the `--json` report.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub(crate) format: Format,
    pub(crate) results: Vec<Verdict>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) stats: Option<Stats>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) seed: Option<u64>,
    #[serde(default, skip_serializing_if = "Shard::is_whole")]
    pub(crate) shard: Shard,
    /// The tools that were not called, for want of permission.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) left_alone: BTreeSet<String>,
    /// Why the run ended early.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) incomplete: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) tables: Vec<Table>,
    #[serde(default)]
    pub(crate) policy: Policy,
    /// The revisions and tools that were reached.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) reach: Vec<reach::Reach>,
    /// For the scenarios and each contract of a gate, whether they decided anything.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) parts: BTreeMap<String, bool>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Format(u64);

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

/// What makes a run fail. It travels with the report, so that merged shards are judged alike.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Policy {
    /// A SHOULD fails the run too.
    pub strict: bool,
    /// An inconclusive MUST means that the run could not be trusted.
    pub conclusive: bool,
    /// A gate must reach all that its baseline holds.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gate: bool,
}

impl Policy {
    pub fn counts(self, level: Level) -> bool {
        level == Level::Must || self.strict && level == Level::Should
    }

    pub fn is_failure(self, verdict: &Verdict) -> bool {
        verdict.outcome == Outcome::Fail && self.counts(verdict.level)
    }

    pub fn is_doubt(self, verdict: &Verdict) -> bool {
        self.conclusive && verdict.outcome == Outcome::Inconclusive && verdict.level == Level::Must
    }
}

impl Report {
    /// An empty report in which an undecided MUST is no pass.
    pub(crate) fn conclusive() -> Self {
        Self { policy: Policy { conclusive: true, ..Policy::default() }, ..Self::default() }
    }

    /// The report of a run that could not start.
    #[doc(hidden)]
    pub fn no_verdict(cause: &str, shard: Shard) -> Self {
        Self { incomplete: Some(text::shown(cause, &Secrets::default())), shard, ..Self::default() }
    }

    /// A report whose targets are the two sides.
    pub(crate) fn by_side(tally: Tally, secrets: &Secrets) -> Self {
        let mut report = Self::default();
        for (key, record) in tally.0 {
            let bound = crate::catalogue::rule(key.2).and_then(|rule| rule.binds);
            let passed = (record.passed && record.violations.is_empty()).then_some((bound, Ok(())));
            let failed =
                record.violations.into_iter().map(|violation| (violation.by, Err(Halt::Fail(violation))));
            for (side, outcome) in failed.chain(passed) {
                report.results.push(
                    Scope { target: side.map_or("both sides", Side::name), secrets }.verdict(key, outcome),
                );
            }
        }
        report
    }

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
        let fresh = || self.results.iter().filter(|verdict| !verdict.baselined);
        if fresh().any(|verdict| self.policy.is_failure(verdict)) {
            1
        } else if self.doubt().is_some() {
            2
        } else {
            0
        }
    }

    /// Why a run in which nothing failed is still no pass.
    pub(crate) fn doubt(&self) -> Option<String> {
        let is_decided =
            |verdict: &Verdict| matches!(verdict.outcome, Outcome::Pass | Outcome::Fail) || verdict.baselined;
        let undecided =
            self.results.iter().filter(|verdict| !verdict.baselined && self.policy.is_doubt(verdict)).count();
        match &self.incomplete {
            Some(cause) => Some(format!("the run ended early: {cause}")),
            None if undecided > 0 => {
                Some(format!("{} could not be decided", text::count(undecided, "required result")))
            }
            None if self.shard.is_whole() && !self.results.iter().any(is_decided) => {
                Some("nothing was decided".into())
            }
            None if self.shard.is_whole() && self.policy.gate => self.doubt_about_reach(),
            None => None,
        }
    }

    #[doc(hidden)]
    pub fn absorb(&mut self, other: Self) {
        self.results.extend(other.results);
        self.left_alone.extend(other.left_alone);
        self.incomplete = self.incomplete.take().or(other.incomplete);
        self.seed = self.seed.or(other.seed);
        self.policy.conclusive |= other.policy.conclusive;
        self.policy.gate |= other.policy.gate;
        for reach in other.reach {
            self.add_reach(reach);
        }
        for (part, was_decided) in other.parts {
            *self.parts.entry(part).or_default() |= was_decided;
        }
        if let Some(more) = other.stats {
            let stats = self.stats.get_or_insert_default();
            (stats.calls, stats.seconds) = (stats.calls + more.calls, stats.seconds + more.seconds);
        }
        for table in other.tables {
            match self.tables.iter_mut().find(|known| known.columns == table.columns) {
                Some(known) => known.rows.extend(table.rows),
                None => self.tables.push(table),
            }
        }
    }

    /// Names the command that made the results.
    pub(crate) fn finished(mut self, command: &str, shard: Shard) -> Self {
        self.results
            .iter_mut()
            .filter(|verdict| verdict.command.is_empty())
            .for_each(|v| v.command = command.to_owned());
        self.in_order(shard)
    }

    /// Puts the results in their stable order, and keeps the worst of those that say the same.
    #[doc(hidden)]
    pub fn in_order(mut self, shard: Shard) -> Self {
        self.shard = shard;
        self.results.sort_by(|a, b| a.order().cmp(&b.order()));
        self.results.dedup_by(|later, first| {
            let is_same = later.order() == first.order();
            if is_same {
                first.symptoms.append(&mut later.symptoms);
            }
            is_same
        });
        // A rule that failed for some subject has not passed as a whole, whichever scenario or shard saw what.
        let rule = |one: &Verdict| {
            (one.target.clone(), one.command.clone(), one.transport, one.revision, one.id.clone())
        };
        let failed: BTreeSet<_> =
            self.results.iter().filter(|one| one.outcome == Outcome::Fail).map(rule).collect();
        self.results.retain(|one| {
            one.outcome < Outcome::Pass || one.subject.is_some() || !failed.contains(&rule(one))
        });
        self.tables.iter_mut().for_each(|table| table.rows.sort());
        self
    }

    #[doc(hidden)]
    pub fn set_strict(&mut self, strict: bool) {
        self.policy.strict |= strict;
    }

    /// One result for each violated subject, or else one for the rule. `steps` show a violation again.
    pub(crate) fn add_tally(
        &mut self,
        scope: &Scope<'_>,
        tally: Tally,
        steps: impl Fn(&'static str, &Violation) -> Vec<Value>,
    ) {
        for ((revision, transport, tool), mut reach) in tally.1 {
            if let crate::monitor::ToolReach::Failed(words) = &mut reach {
                *words = scope.shown(words);
            }
            let tools = [(scope.name(&tool), reach)].into();
            self.add_reach(reach::Reach {
                target: scope.target.to_owned(),
                transport,
                revision,
                spoken: true,
                tools,
            });
        }
        for (key, record) in tally.0 {
            for violation in &record.violations {
                let verdict = scope.verdict(key, Err(Halt::Fail(violation.clone())));
                self.results.push(verdict.replayed_by(steps(key.2, violation)));
            }
            let unproven = record.inconclusive.map(Halt::Inconclusive).or(record.skipped.map(Halt::Skip));
            let outcome = if record.passed { Some(Ok(())) } else { unproven.map(Err) };
            self.results.extend(
                outcome.filter(|_| record.violations.is_empty()).map(|outcome| scope.verdict(key, outcome)),
            );
        }
    }
}

/// The plain terminal report.
impl std::fmt::Display for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&terminal::render(self, terminal::Style::default()))
    }
}
