//! What a gate reached, and whether that is less than its baseline holds.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::model::{Reach, Report};
use super::verdict::{Command, Verdict, VerdictBuilder};
use crate::catalogue::RuleId;
use crate::ledger::{RuleKey, ToolReach};
use crate::secrets::{Secrets, may_stand_for};
use crate::violation::{NotPassed, Violation};
use crate::wire::{Revision, Transport};

/// What a baseline keeps of a [`Reach`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reached {
    target: String,
    transport: Transport,
    revision: Revision,
    /// The tools that succeeded.
    tools: BTreeSet<String>,
}

impl Reached {
    /// Takes on what a run reached. What the run could not tell stays as it was.
    pub fn update(all: &mut Vec<Self>, report: &Report) {
        let is_whole = report.shard.is_whole() && report.incomplete.is_none();
        let old = all.clone();
        if is_whole {
            all.retain(|known| known.in_report(report).is_none() && known.other_transport(report).is_none());
        }
        for reach in report.reach.iter().filter(|reach| reach.spoken) {
            let Reach { target, transport, revision, .. } = reach.clone();
            let is_same = |known: &Self| {
                (&known.target, known.transport, known.revision) == (&target, transport, revision)
            };
            let mut tools: BTreeSet<String> =
                all.extract_if(.., |known| is_same(known)).flat_map(|known| known.tools).collect();
            for (tool, got) in &reach.tools {
                let had_worked = || old.iter().any(|known| is_same(known) && known.tools.contains(tool));
                if *got == ToolReach::Succeeded || matches!(got, ToolReach::TurnedAway(_)) && had_worked() {
                    tools.insert(tool.clone());
                }
            }
            all.push(Self { target, transport, revision, tools });
        }
        all.sort();
    }

    fn in_report<'a>(&self, report: &'a Report) -> Option<&'a Reach> {
        let is_same = |reach: &&Reach| {
            (&reach.target, reach.transport, reach.revision) == (&self.target, self.transport, self.revision)
        };
        report.reach.iter().find(is_same)
    }

    /// The transport on which the target was met instead, if this one was not met at all.
    fn other_transport(&self, report: &Report) -> Option<Transport> {
        let mut met =
            report.reach.iter().filter(|reach| reach.target == self.target).map(|reach| reach.transport);
        if met.clone().any(|transport| transport == self.transport) { None } else { met.next() }
    }

    /// A result for each thing that the run no longer reached.
    pub fn losses(&self, report: &Report) -> Vec<Verdict> {
        let builder =
            VerdictBuilder { target: &self.target, command: Command::Gate, secrets: &Secrets::default() };
        let verdict = |rule, tool: Option<&str>, not_passed| {
            builder.verdict(
                RuleKey { revision: self.revision, transport: self.transport, rule },
                tool,
                Err(not_passed),
            )
        };
        let fail = |expected: String, actual: String| NotPassed::Fail(Violation::new(expected, actual));
        let expected = format!("{} over {}, as in the baseline", self.revision, self.transport);
        if let Some(other) = self.other_transport(report) {
            // Between the two kinds of HTTP the server chooses; stdio or not is the configuration's choice.
            let not_passed = if [other, self.transport].contains(&Transport::Stdio) {
                NotPassed::Inconclusive(format!("it ran over {other} only; --update-baseline accepts that"))
            } else {
                fail(expected, format!("it speaks only {other}"))
            };
            return vec![verdict(RuleId::GateRevisionSpoken, None, not_passed)];
        }
        let Some(reach) = self.in_report(report) else { return Vec::new() };
        if !reach.spoken {
            return vec![verdict(
                RuleId::GateRevisionSpoken,
                None,
                fail(expected, "the server no longer speaks it".into()),
            )];
        }
        let has_snapshot = report
            .results
            .iter()
            .any(|result| result.target == self.target && result.command == Command::Snapshot);
        let mut losses = Vec::new();
        for tool in &self.tools {
            let by_stand_in = || {
                reach.tools.iter().find(|(name, _)| may_stand_for(tool, name) || may_stand_for(name, tool))
            };
            let not_passed = match reach.tools.get(tool).or_else(|| Some(by_stand_in()?.1)) {
                Some(ToolReach::Succeeded) => continue,
                // Whether a tool may go is the snapshot's to say.
                None if has_snapshot && !reach.tools.is_empty() => continue,
                _ if report.incomplete.is_some() => continue,
                None => fail("a tool that worked before".into(), "it is no longer listed".into()),
                Some(ToolReach::Failed(words)) => {
                    let last =
                        if words.is_empty() { String::new() } else { format!(", first with: {words}") };
                    fail("a call that succeeds, as before".into(), format!("every call failed{last}"))
                }
                Some(ToolReach::TurnedAway(status)) => {
                    NotPassed::Inconclusive(format!("its calls got status {status}"))
                }
                Some(ToolReach::Listed) => NotPassed::Inconclusive(
                    "it worked before, and was not called; --update-baseline accepts that".into(),
                ),
            };
            losses.push(verdict(RuleId::GateToolWorks, Some(tool), not_passed));
        }
        losses
    }
}
