//! Known failures: they pass the run, and one that has been fixed fails it until it is taken out.

use std::{collections::BTreeSet, path::Path};

use serde::{Deserialize, Serialize};

use super::{Level, Outcome, Report, Verdict};
use crate::{Error, files, transport::Transport, wire::Revision};

const FIXED: &str = "baseline.fixed";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    baseline: u64,
    known: Vec<Known>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Known {
    id: String,
    revision: Revision,
    target: String,
    transport: Transport,
    #[serde(default)]
    subject: Option<String>,
    /// Only the command that found a failure can tell that it is fixed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    command: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    intermittent: bool,
    /// An entry for a result that could not be decided excuses no failure.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    inconclusive: bool,
}

impl Known {
    fn of(verdict: &Verdict) -> Self {
        Self {
            id: verdict.id.clone(),
            revision: verdict.revision,
            target: verdict.target.clone(),
            transport: verdict.transport,
            subject: verdict.subject.clone(),
            command: Some(verdict.command.clone()),
            intermittent: verdict.intermittent,
            inconclusive: verdict.outcome == Outcome::Inconclusive,
        }
    }

    fn is_same_rule(&self, verdict: &Verdict) -> bool {
        (&self.id, self.revision, &self.target, self.transport)
            == (&verdict.id, verdict.revision, &verdict.target, verdict.transport)
    }

    fn excuses(&self, verdict: &Verdict) -> bool {
        let is_covered = verdict.outcome == Outcome::Inconclusive
            || verdict.outcome == Outcome::Fail && !self.inconclusive;
        is_covered && self.is_same_rule(verdict) && self.subject == verdict.subject
    }

    /// The result that shows the failure to be gone. A rule that was skipped or not run shows nothing.
    fn disproof<'a>(&self, report: &'a Report) -> Option<&'a Verdict> {
        // A shard does not know what the others found.
        report.shard.is_whole().then_some(())?;
        let own = |verdict: &&Verdict| {
            self.is_same_rule(verdict) && self.command.as_ref().is_none_or(|c| *c == verdict.command)
        };
        let mut results = report.results.iter().filter(own);
        if results
            .clone()
            .any(|verdict| verdict.subject == self.subject && verdict.outcome <= Outcome::Inconclusive)
        {
            return None;
        }
        results.find(|verdict| match verdict.outcome {
            Outcome::Pass => verdict.subject.is_none() || verdict.subject == self.subject,
            // `check` names every subject that fails, so one that is not named has passed.
            Outcome::Fail => verdict.command == "check",
            _ => false,
        })
    }
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self, Error> {
        files::read_json(path, "baseline")
    }

    /// Adds what fails the run and drops what is fixed. Entries that the run says nothing about stay.
    pub fn update(&mut self, report: &Report) {
        self.baseline = 1;
        self.known.retain(|known| known.intermittent || known.disproof(report).is_none());
        for verdict in report
            .results
            .iter()
            .filter(|v| v.id != FIXED && (report.policy.is_failure(v) || report.policy.is_doubt(v)))
        {
            if !self.known.iter().any(|known| known.excuses(verdict)) {
                self.known.push(Known::of(verdict));
            }
        }
        self.known.sort_by_key(|known| {
            (known.target.clone(), known.id.clone(), known.revision, known.transport, known.subject.clone())
        });
    }

    pub fn write(&self, path: &Path) -> Result<(), Error> {
        files::write(path, &files::pretty_json(self))
    }

    pub fn apply(&self, report: &mut Report) {
        let is_settled = |known: &&Known| !known.intermittent && !known.inconclusive;
        let fixed = self
            .known
            .iter()
            .filter(is_settled)
            .filter_map(|known| Some(fixed(known, known.disproof(report)?)));
        let fixed: Vec<Verdict> = fixed.collect();
        let targets: BTreeSet<String> = report.results.iter().map(|verdict| verdict.target.clone()).collect();
        let strays: Vec<&Known> =
            self.known.iter().filter(|known| !targets.contains(&known.target)).collect();
        for verdict in &mut report.results {
            verdict.baselined = self.known.iter().any(|known| known.excuses(verdict));
            let is_renamed = |known: &&&Known| {
                Known { target: verdict.target.clone(), ..(**known).clone() }.excuses(verdict)
            };
            if let Some(known) = strays.iter().find(is_renamed).filter(|_| !verdict.baselined) {
                let note =
                    format!("the baseline has this for {:?}, which is another target's name", known.target);
                verdict.notes.push(super::text::shown(&note, &Default::default()));
            }
        }
        report.results.extend(fixed);
        report.results.sort_by(|a, b| a.order().cmp(&b.order()));
    }
}

fn fixed(known: &Known, disproof: &Verdict) -> Verdict {
    let subject = super::text::title(&known.id, known.subject.as_deref());
    let subject = super::text::shown(&subject, &Default::default());
    let scope = super::Scope { target: &disproof.target, secrets: &Default::default() };
    let violation = crate::monitor::Violation::new(
        "the known failure",
        format!("{subject} passes; run with --update-baseline"),
    );
    let verdict = scope.verdict(
        (known.revision, known.transport, FIXED),
        Err(crate::monitor::Halt::Fail(violation.about(&subject))),
    );
    Verdict { level: Level::Must, command: disproof.command.clone(), ..verdict }
}
