//! Known failures: they pass the run, and one that has been fixed fails it until it is taken out.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::model::Report;
use super::reach::Reached;
use super::verdict::{Command, Outcome, Verdict, VerdictBuilder};
use crate::catalogue::RuleId;
use crate::error::Error;
use crate::ledger::RuleKey;
use crate::secrets::{Secrets, may_stand_for};
use crate::violation::{Symptom, Violation};
use crate::wire::{Revision, Transport};
use crate::{files, text};

/// Version 1 had no `symptoms` and no `reached`.
const VERSION: u64 = 2;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    baseline: u64,
    known: Vec<Known>,
    /// What a gate has to reach again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    reached: Vec<Reached>,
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
    command: Option<Command>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    intermittent: bool,
    /// An entry for a result that could not be decided excuses no failure.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    inconclusive: bool,
    /// The ways of failing that it excuses. An entry of version 1 does not say, and excuses any until it is updated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    symptoms: Option<BTreeSet<Symptom>>,
}

impl Known {
    fn of(verdict: &Verdict) -> Self {
        Self {
            id: verdict.id.clone(),
            revision: verdict.revision,
            target: verdict.target.clone(),
            transport: verdict.transport,
            subject: verdict.subject.clone(),
            command: Some(verdict.command),
            intermittent: verdict.intermittent,
            inconclusive: verdict.outcome == Outcome::Inconclusive,
            symptoms: Some(verdict.symptoms.clone()),
        }
    }

    fn is_same_rule(&self, verdict: &Verdict) -> bool {
        (&self.id, self.revision, &self.target, self.transport)
            == (&verdict.id, verdict.revision, &verdict.target, verdict.transport)
    }

    fn is_same_subject(&self, verdict: &Verdict) -> bool {
        match (&self.subject, &verdict.subject) {
            (Some(known), Some(found)) => may_stand_for(known, found) || may_stand_for(found, known),
            (known, found) => known == found,
        }
    }

    /// Whether it is about the same rule and subject, whatever the symptoms.
    fn covers(&self, verdict: &Verdict) -> bool {
        let is_covered = verdict.outcome == Outcome::Inconclusive
            || verdict.outcome == Outcome::Fail && !self.inconclusive;
        is_covered && self.is_same_rule(verdict) && self.is_same_subject(verdict)
    }

    /// The result that shows the failure to be gone. A rule that was skipped or not run shows nothing.
    fn disproof<'a>(&self, report: &'a Report) -> Option<&'a Verdict> {
        // A shard does not know what the others found.
        if !report.shard.is_whole() {
            return None;
        }
        let own = |verdict: &&Verdict| {
            self.is_same_rule(verdict) && self.command.as_ref().is_none_or(|c| *c == verdict.command)
        };
        let mut results = report.results.iter().filter(own);
        if results
            .clone()
            .any(|verdict| self.is_same_subject(verdict) && verdict.outcome <= Outcome::Inconclusive)
        {
            return None;
        }
        results.find(|verdict| match verdict.outcome {
            Outcome::Pass => verdict.subject.is_none() || self.is_same_subject(verdict),
            // `check` names every subject that fails, so one that is not named has passed.
            Outcome::Fail => verdict.command == Command::Check,
            _ => false,
        })
    }
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self, Error> {
        files::read_json_up_to(path, "baseline", VERSION)
    }

    /// Adds what fails the run and drops what is fixed. Entries that the run says nothing about stay.
    pub fn update(&mut self, report: &Report) {
        self.baseline = VERSION;
        if report.policy.gate {
            Reached::update(&mut self.reached, report);
        }
        self.known.retain(|known| known.intermittent || known.disproof(report).is_none());
        for verdict in report.results.iter().filter(|v| {
            v.rule() != Some(RuleId::BaselineFixed)
                && (report.policy.is_failure(v) || report.policy.is_undecided(v))
        }) {
            let mut new = Known::of(verdict);
            let is_own = |known: &&mut Known| {
                known.covers(verdict)
                    && known.command.as_ref().is_none_or(|command| *command == verdict.command)
            };
            match self.known.iter_mut().find(is_own) {
                None => self.known.push(new),
                Some(_) if new.inconclusive => {}
                Some(known) => {
                    // A symptom that may merely not have shown this time stays known.
                    if known.intermittent || !report.shard.is_whole() {
                        new.symptoms
                            .get_or_insert_default()
                            .extend(known.symptoms.take().unwrap_or_default());
                    }
                    known.symptoms = new.symptoms;
                }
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
        let of_other_targets: Vec<&Known> =
            self.known.iter().filter(|known| !targets.contains(&known.target)).collect();
        for verdict in &mut report.results {
            let entries: Vec<&Known> = self.known.iter().filter(|known| known.covers(verdict)).collect();
            let is_known = |symptom: &&Symptom| {
                entries.iter().any(|known| known.symptoms.as_ref().is_none_or(|all| all.contains(symptom)))
            };
            let new_symptom = verdict.symptoms.iter().find(|symptom| !is_known(symptom));
            verdict.baselined = !entries.is_empty() && new_symptom.is_none();
            if !entries.is_empty()
                && let Some(symptom) = new_symptom
            {
                verdict
                    .notes
                    .push(format!("the baseline has another failure of this rule; new is {symptom}"));
            }
            let is_renamed = |known: &&&Known| {
                Known { target: verdict.target.clone(), ..(**known).clone() }.covers(verdict)
            };
            if !verdict.baselined
                && let Some(known) = of_other_targets.iter().find(is_renamed)
            {
                let note =
                    format!("the baseline has this for {:?}, which is another target's name", known.target);
                verdict.notes.push(text::sanitize(&note, &Default::default()));
            }
        }
        report.results.extend(fixed);
        if report.policy.gate && report.shard.is_whole() {
            let losses: Vec<Verdict> =
                self.reached.iter().flat_map(|reached| reached.losses(report)).collect();
            report.results.extend(losses);
        }
        report.results.sort_by(Verdict::compare);
    }
}

fn fixed(known: &Known, disproof: &Verdict) -> Verdict {
    let builder =
        VerdictBuilder { target: &disproof.target, command: disproof.command, secrets: &Secrets::default() };
    let subject = builder.sanitize(&text::title(&known.id, known.subject.as_deref()));
    let violation =
        Violation::new("the known failure", format!("{subject} passes; run with --update-baseline"));
    let key = RuleKey { revision: known.revision, transport: known.transport, rule: RuleId::BaselineFixed };
    builder.verdict(key, Some(&subject), Err(violation.into()))
}
