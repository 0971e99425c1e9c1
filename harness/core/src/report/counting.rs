//! Counting a report's coverage, and holding it to a minimum.

use std::collections::BTreeMap;

use super::coverage::{Coverage, MinTools, MissReason, MissedTool};
use super::model::Report;
use super::verdict::{Command, VerdictBuilder};
use crate::catalogue::RuleId;
use crate::ledger::{RuleKey, ToolReach};
use crate::secrets::Secrets;
use crate::text::count;
use crate::violation::Violation;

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
        if !self.shard.is_whole() {
            return;
        }
        let mut newest = BTreeMap::new();
        for reach in self.reach.iter().filter(|reach| reach.spoken) {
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
