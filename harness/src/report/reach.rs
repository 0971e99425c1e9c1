//! What a gate reached, and whether that is less than its baseline holds.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Report, Scope, Verdict};
use crate::{
    monitor::{Halt, ToolReach, Violation},
    secrets::{Secrets, may_stand_for},
    transport::Transport,
    wire::Revision,
};

pub const REVISION_SPOKEN: &str = "gate.revision-spoken";
pub const TOOL_WORKS: &str = "gate.tool-works";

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

/// What a baseline keeps of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reached {
    target: String,
    transport: Transport,
    revision: Revision,
    /// The tools that succeeded.
    tools: BTreeSet<String>,
}

impl Report {
    pub(crate) fn add_spoken(
        &mut self,
        scope: &Scope<'_>,
        revision: Revision,
        transport: Transport,
        spoken: bool,
    ) {
        self.add_reach(Reach {
            target: scope.target.to_owned(),
            transport,
            revision,
            spoken,
            tools: BTreeMap::new(),
        });
    }

    pub(crate) fn add_reach(&mut self, new: Reach) {
        let is_same = |known: &&mut Reach| {
            (&known.target, known.transport, known.revision) == (&new.target, new.transport, new.revision)
        };
        let Some(known) = self.reach.iter_mut().find(is_same) else { return self.reach.push(new) };
        known.spoken |= new.spoken;
        for (tool, reach) in new.tools {
            known.tools.entry(tool).or_insert(ToolReach::Listed).absorb(reach);
        }
    }

    /// Why a gate cannot tell whether its server works, with or without a baseline.
    pub(crate) fn doubt_about_reach(&self) -> Option<String> {
        if let Some((part, _)) = self.parts.iter().find(|(_, was_decided)| !**was_decided) {
            return Some(format!("nothing was decided by {part}"));
        }
        let tools = || self.reach.iter().flat_map(|reach| reach.tools.values());
        let status = tools()
            .find_map(|tool| if let ToolReach::TurnedAway(status) = tool { Some(status) } else { None })?;
        let has_success = tools().any(|tool| *tool == ToolReach::Succeeded);
        (!has_success).then(|| format!("no tool call succeeded, and some got status {status}"))
    }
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
        let scope = Scope { target: &self.target, secrets: &Secrets::default() };
        let verdict = |id, tool: Option<&String>, halt| Verdict {
            subject: tool.cloned(),
            command: "gate".into(),
            ..scope.verdict((self.revision, self.transport, id), Err(halt))
        };
        let fail = |expected: String, actual: String| Halt::Fail(Violation::new(expected, actual));
        let expected = format!("{} over {}, as in the baseline", self.revision, self.transport);
        if let Some(other) = self.other_transport(report) {
            // Between the two kinds of HTTP the server chooses; stdio or not is the configuration's choice.
            let halt = if [other, self.transport].contains(&Transport::Stdio) {
                Halt::Inconclusive(format!("it ran over {other} only; --update-baseline accepts that"))
            } else {
                fail(expected, format!("it speaks only {other}"))
            };
            return vec![verdict(REVISION_SPOKEN, None, halt)];
        }
        let Some(reach) = self.in_report(report) else { return Vec::new() };
        if !reach.spoken {
            return vec![verdict(
                REVISION_SPOKEN,
                None,
                fail(expected, "the server no longer speaks it".into()),
            )];
        }
        let has_snapshot =
            report.results.iter().any(|result| result.target == self.target && result.command == "snapshot");
        let mut losses = Vec::new();
        for tool in &self.tools {
            let by_stand_in = || {
                reach.tools.iter().find(|(name, _)| may_stand_for(tool, name) || may_stand_for(name, tool))
            };
            let halt = match reach.tools.get(tool).or_else(|| Some(by_stand_in()?.1)) {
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
                    Halt::Inconclusive(format!("its calls got status {status}"))
                }
                Some(ToolReach::Listed) => Halt::Inconclusive(
                    "it worked before, and was not called; --update-baseline accepts that".into(),
                ),
            };
            losses.push(verdict(TOOL_WORKS, Some(tool), halt));
        }
        losses
    }
}
