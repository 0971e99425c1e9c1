//! Results grouped by their cause, as every report for people shows them.

use std::collections::BTreeSet;

use super::model::Report;
use super::verdict::{Command, Outcome, Verdict};
use crate::text::some_of;

/// The results that have one root cause: one rule across revisions and subjects, or rules that saw the same thing.
pub struct FindingGroup<'a>(Vec<&'a Verdict>);

impl<'a> FindingGroup<'a> {
    /// The gravest result, in the newest revision.
    pub fn lead(&self) -> &'a Verdict {
        self.0[0]
    }

    fn takes(&self, new: &Verdict) -> bool {
        let lead = self.lead();
        let is_same_rule = lead.id == new.id && lead.location == new.location;
        let saw_the_same = |known: &&Verdict| {
            known.actual.is_some()
                && known.actual == new.actual
                && known.subject == new.subject
                && known.location == new.location
                && known.id.split('.').take(2).eq(new.id.split('.').take(2))
        };
        // Each change to a snapshot has a diff of its own.
        lead.target == new.target
            && lead.outcome == new.outcome
            && (lead.subject == new.subject || lead.command != Command::Snapshot)
            && (is_same_rule || self.0.iter().any(saw_the_same))
    }

    fn distinct(&self, part: impl Fn(&'a Verdict) -> Option<&'a str>) -> BTreeSet<&'a str> {
        self.0.iter().filter_map(|verdict| part(verdict)).collect()
    }

    /// The severity of a failure, or "inconclusive".
    pub fn label(&self) -> &'static str {
        let lead = self.lead();
        if lead.outcome == Outcome::Fail { lead.severity().as_str() } else { "inconclusive" }
    }

    /// The rules beside that of the lead.
    pub fn other_rules(&self) -> String {
        some_of(self.distinct(|other| Some(other.id.as_str()).filter(|id| *id != self.lead().id)))
    }

    pub fn whereabouts(&self) -> String {
        let revisions = some_of(self.distinct(|verdict| Some(verdict.revision.as_str())));
        let transports = some_of(self.distinct(|verdict| Some(verdict.transport.as_str())));
        format!("{} over {transports} at {revisions}", self.lead().target)
    }

    pub fn subjects(&self) -> String {
        some_of(self.distinct(|verdict| verdict.subject.as_deref()))
    }
}

/// What failed or could not be decided and is not in the baseline, gravest first.
pub fn findings(report: &Report) -> Vec<FindingGroup<'_>> {
    let is_reported = |verdict: &&Verdict| !verdict.baselined && verdict.outcome <= Outcome::Inconclusive;
    let mut reported: Vec<&Verdict> = report.results.iter().filter(is_reported).collect();
    reported.sort_by_key(|verdict| {
        (verdict.outcome, verdict.severity(), std::cmp::Reverse(verdict.revision), &verdict.id)
    });
    let mut findings: Vec<FindingGroup<'_>> = Vec::new();
    for verdict in reported {
        match findings.iter_mut().find(|finding| finding.takes(verdict)) {
            Some(finding) => finding.0.push(verdict),
            None => findings.push(FindingGroup(vec![verdict])),
        }
    }
    findings
}

/// For each target, the transports and revisions in which something was decided.
pub fn what_was_judged(report: &Report) -> Vec<String> {
    let is_decided = |verdict: &&Verdict| verdict.outcome != Outcome::Skip;
    let targets: BTreeSet<&str> =
        report.results.iter().filter(is_decided).map(|verdict| verdict.target.as_str()).collect();
    let of_target = |target| {
        FindingGroup(
            report.results.iter().filter(is_decided).filter(|verdict| verdict.target == target).collect(),
        )
    };
    targets.into_iter().map(|target| of_target(target).whereabouts()).collect()
}
