//! Making a report from a ledger, and joining reports. These serve the drivers, and may change in any release.

use std::collections::{BTreeMap, BTreeSet};

use super::model::{Reach, Report};
use super::verdict::{Command, Outcome, Verdict, VerdictBuilder};
use crate::ledger::{Conclusion, Finding, Ledger, ToolReach, ToolSuspect};
use crate::secrets::Secrets;
use crate::shard::Shard;
use crate::text::sanitize;
use crate::violation::NotPassed;
use crate::wire::{Revision, Side, Transport};

#[doc(hidden)]
impl Report {
    /// The report of a run that could not start.
    pub fn no_verdict(cause: &str, shard: Shard) -> Self {
        let mut report = Self::default().in_order(shard);
        report.incomplete = Some(sanitize(cause, &Secrets::default()));
        report
    }

    /// A result for each finding and conclusion, for each violated subject, and for each other rule that was observed.
    pub fn of_ledger(ledger: &Ledger, builder: &VerdictBuilder<'_>) -> Self {
        let contents = ledger.contents();
        let mut report = Self::default();
        let unexplained =
            ledger.unexplained_violations().into_iter().map(|(key, violation)| Finding::new(key, violation));
        for finding in contents.findings.into_iter().chain(unexplained) {
            report.results.push(builder.failure(finding));
        }
        for Conclusion { key, subject, result } in contents.conclusions {
            report.results.push(builder.verdict(key, subject.as_deref(), result));
        }
        for (key, record) in contents.records.into_iter().filter(|(_, record)| record.violations.is_empty()) {
            let result = match record
                .inconclusive
                .map(NotPassed::Inconclusive)
                .or(record.skipped.map(NotPassed::Skip))
            {
                Some(not_passed) if !record.passed => Err(not_passed),
                _ => Ok(()),
            };
            report.results.push(builder.verdict(key, None, result));
        }
        for (tool, suspect) in contents.suspects {
            let argument = suspect.argument.map(|name| builder.name(&name));
            let last_words = builder.sanitize(&suspect.last_words);
            report.suspects.insert(builder.name(&tool), ToolSuspect { argument, last_words, ..suspect });
        }
        // The tools that a client calls are those of our own scripted server.
        if builder.command == Command::Client {
            return report;
        }
        for ((revision, transport), tools) in contents.reach {
            let sanitized = |(tool, reach): (String, ToolReach)| match reach {
                ToolReach::Failed(words) => {
                    (builder.name(&tool), ToolReach::Failed(builder.sanitize(&words)))
                }
                reach => (builder.name(&tool), reach),
            };
            let tools = tools.into_iter().map(sanitized).collect();
            report.add_reach(Reach {
                target: builder.target.to_owned(),
                transport,
                revision,
                spoken: true,
                tools,
            });
        }
        report
    }

    /// A report whose targets are the two sides of a conversation.
    pub fn by_side(ledger: &Ledger, command: Command, secrets: &Secrets) -> Self {
        let builder = |side: Option<Side>| VerdictBuilder {
            target: side.map_or("both sides", Side::name),
            command,
            secrets,
        };
        let mut report = Self::default();
        for (key, record) in ledger.contents().records {
            if record.passed && record.violations.is_empty() {
                report.results.push(builder(key.rule.rule().binds).verdict(key, None, Ok(())));
            }
            for violations in record.violations {
                report
                    .results
                    .push(builder(violations.first.by).failure(Finding::new(key, violations.first)));
            }
        }
        report
    }

    /// The results in these revisions. A client's probe of an era that it does not speak is not judged.
    pub fn for_revisions(mut self, spoken: &[Revision]) -> Self {
        self.results.retain(|verdict| spoken.contains(&verdict.revision));
        self
    }

    /// With no account of which tools were reached, where they are mcprove's own.
    pub fn without_tools(mut self) -> Self {
        for reach in &mut self.reach {
            reach.tools.clear();
        }
        self
    }

    pub fn add_spoken(&mut self, target: &str, revision: Revision, transport: Transport, spoken: bool) {
        self.add_reach(Reach {
            target: target.to_owned(),
            transport,
            revision,
            spoken,
            tools: BTreeMap::new(),
        });
    }

    fn add_reach(&mut self, new: Reach) {
        let is_same = |known: &&mut Reach| {
            known.target == new.target && known.transport == new.transport && known.revision == new.revision
        };
        let Some(known) = self.reach.iter_mut().find(is_same) else { return self.reach.push(new) };
        known.spoken |= new.spoken;
        for (tool, reach) in new.tools {
            known.tools.entry(tool).or_insert(ToolReach::Listed).absorb(reach);
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.results.extend(other.results);
        self.left_alone.extend(other.left_alone);
        self.incomplete = self.incomplete.take().or(other.incomplete);
        self.seed = self.seed.or(other.seed);
        self.policy.conclusive |= other.policy.conclusive;
        self.policy.gate |= other.policy.gate;
        self.policy.tries_tools |= other.policy.tries_tools;
        self.open_world_reads.extend(other.open_world_reads);
        self.minimums.extend(other.minimums);
        for (tool, suspect) in other.suspects {
            self.suspects.entry(tool).or_insert(suspect);
        }
        for reach in other.reach {
            self.add_reach(reach);
        }
        for (part, was_decided) in other.parts {
            *self.parts.entry(part).or_default() |= was_decided;
        }
        if let Some(more) = other.stats {
            let stats = self.stats.get_or_insert_default();
            stats.calls += more.calls;
            stats.seconds += more.seconds;
        }
        for table in other.tables {
            match self.tables.iter_mut().find(|known| known.columns == table.columns) {
                Some(known) => known.rows.extend(table.rows),
                None => self.tables.push(table),
            }
        }
    }

    /// Puts the results in their stable order, and keeps the worst of those that say the same.
    pub fn in_order(mut self, shard: Shard) -> Self {
        self.shard = shard;
        // An older revision has no annotations, so it leaves alone what a newer one calls.
        for (tool, reach) in self.reach.iter().flat_map(|reach| &reach.tools) {
            if *reach != ToolReach::Listed {
                self.left_alone.remove(tool);
            }
        }
        self.coverage = self.count_coverage();
        self.judge_coverage();
        self.results.sort_by(Verdict::compare);
        self.results.dedup_by(|later, first| {
            let is_same = later.identity() == first.identity();
            if is_same {
                first.symptoms.append(&mut later.symptoms);
            }
            is_same
        });
        // A rule that failed for some subject has not passed as a whole, whichever scenario or shard saw what.
        let rule =
            |one: &Verdict| (one.target.clone(), one.command, one.transport, one.revision, one.id.clone());
        let failed: BTreeSet<_> =
            self.results.iter().filter(|one| one.outcome == Outcome::Fail).map(rule).collect();
        self.results.retain(|one| {
            one.outcome < Outcome::Pass || one.subject.is_some() || !failed.contains(&rule(one))
        });
        for table in &mut self.tables {
            table.rows.sort();
        }
        self
    }

    /// Makes each `replay:` line one that can be pasted. `words_for` gives the arguments that name a target.
    pub fn complete_replay_commands(&mut self, words_for: &dyn Fn(&str) -> String) {
        for verdict in &mut self.results {
            verdict.replay_command = verdict.replay_command_for(&words_for(&verdict.target));
        }
    }

    pub fn set_strict(&mut self, strict: bool) {
        self.policy.strict |= strict;
    }
}
