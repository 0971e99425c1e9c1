//! One result.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::catalogue::{Advice, Family, Level, RuleId, Severity, known_sdk_fault};
use crate::ledger::{Finding, Replay, RuleKey};
use crate::location::Location;
use crate::report::calls::{ShownCall, calls_in};
use crate::secrets::Secrets;
use crate::text;
use crate::violation::{CheckResult, NotPassed, Symptom};
use crate::wire::{Revision, Transport};

/// What became of a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Fail,
    /// It could not be decided.
    Inconclusive,
    Pass,
    /// It does not apply.
    Skip,
}

/// The command that made a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Command {
    Bench,
    #[default]
    Check,
    Client,
    Fuzz,
    Gate,
    Gateway,
    Proxy,
    Replay,
    Run,
    Snapshot,
    Verify,
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What was found about one rule, for one revision, transport and subject.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The rule, such as `http.origin.rejected`.
    pub id: String,
    pub revision: Revision,
    /// As the specification has it.
    pub level: Level,
    /// `None` in the report of a release that had no severities.
    #[serde(default)]
    severity: Option<Severity>,
    pub outcome: Outcome,
    pub(super) target: String,
    pub(super) transport: Transport,
    /// The tool, resource or scenario concerned.
    pub subject: Option<String>,
    pub message: String,
    pub(super) replay: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) replay_command: Option<String>,
    /// The text of the file that `replay` names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) replay_script: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) calls: Vec<ShownCall>,
    #[serde(default)]
    pub(super) command: Command,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) expected: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) actual: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) frames: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) notes: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) location: Option<Location>,
    /// The ways in which the subject broke the rule.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) symptoms: BTreeSet<Symptom>,
    /// A race or a chance find, which is not fixed just because it did not show.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) intermittent: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) baselined: bool,
    /// The script that shows the failure again, until it is saved.
    #[serde(skip)]
    pub(super) script: Option<Replay>,
}

impl Verdict {
    /// `None` in a report of a release that has more rules.
    #[doc(hidden)]
    pub fn rule(&self) -> Option<RuleId> {
        RuleId::named(&self.id)
    }

    /// What a failure means for a release.
    pub fn severity(&self) -> Severity {
        self.severity.unwrap_or(self.level.usual_severity())
    }

    pub(super) fn advice(&self) -> Option<&'static Advice> {
        self.rule()?.rule().advice.as_ref()
    }

    /// What went wrong, in one line.
    pub(super) fn headline(&self) -> String {
        match (self.advice(), &self.expected, &self.actual) {
            (Some(advice), ..) if self.outcome == Outcome::Fail => advice.fault.to_owned(),
            (_, Some(expected), Some(actual)) => {
                text::escape_and_clip(&format!("Expected {expected}; got {actual}"), 100)
            }
            _ => self.message.clone(),
        }
    }

    pub(super) fn identity(&self) -> impl Ord {
        (&self.target, self.command, self.transport, self.revision, &self.id, &self.subject)
    }

    /// Of two results for the same thing, the worse sorts first.
    pub(super) fn compare(&self, other: &Self) -> std::cmp::Ordering {
        self.identity().cmp(&other.identity()).then(self.outcome.cmp(&other.outcome))
    }

    pub(super) fn title(&self) -> String {
        text::title(&self.id, self.subject.as_deref())
    }

    pub(super) fn replay_command(&self) -> Option<String> {
        let unknown = if self.command == Command::Client { "-- COMMAND" } else { "TARGET" };
        self.replay_command.clone().or_else(|| self.replay_command_for(unknown))
    }

    pub(super) fn replay_command_for(&self, target: &str) -> Option<String> {
        if self.command == Command::Gateway && self.outcome == Outcome::Fail {
            // A wire rule watches every case.
            let is_case = self.rule().is_some_and(|rule| rule.family() == Family::Gateway);
            let case = if is_case {
                format!("--case {} --revision {} ", self.id, self.revision)
            } else {
                String::new()
            };
            return Some(format!("mcprove gateway {case}{target}"));
        }
        let file = shell_words::quote(self.replay.as_ref()?);
        let command = if self.command == Command::Client { "client --script" } else { "run" };
        Some(format!("mcprove {command} {file} {target}").trim_end().to_owned())
    }

    pub(super) fn rule_text(&self) -> Option<&'static str> {
        Some(self.rule()?.rule().says)
    }

    pub(super) fn link(&self) -> Option<String> {
        self.rule()?.rule().link(Some(self.revision))
    }

    /// All that is known about a failure, as plain lines.
    pub(super) fn details(&self) -> Vec<String> {
        let mut lines = vec![self.message.clone()];
        lines.extend(self.location.iter().map(|at| format!("{}:{}", at.file, at.line)));
        lines.extend(
            self.advice()
                .into_iter()
                .flat_map(|advice| [format!("why: {}", advice.why), format!("fix: {}", advice.fix)]),
        );
        lines.extend(self.rule_text().map(str::to_owned));
        lines.extend(self.link());
        lines.extend(self.frames.iter().chain(&self.notes).cloned());
        lines.extend(self.replay_command().map(|command| format!("replay: {command}")));
        lines
    }
}

/// Turns what judges found into results. All of a peer's text passes through it.
pub struct VerdictBuilder<'a> {
    pub target: &'a str,
    pub command: Command,
    pub secrets: &'a Secrets,
}

impl VerdictBuilder<'_> {
    pub fn sanitize(&self, text: &str) -> String {
        text::sanitize(text, self.secrets)
    }

    pub fn name(&self, name: &str) -> String {
        text::stable_name(name, self.secrets)
    }

    pub fn verdict(&self, key: RuleKey, subject: Option<&str>, result: CheckResult) -> Verdict {
        match result {
            Ok(()) => self.bare(key, subject, Outcome::Pass, key.rule.rule().says.to_owned()),
            Err(NotPassed::Skip(reason)) => self.bare(key, subject, Outcome::Skip, self.sanitize(&reason)),
            Err(NotPassed::Inconclusive(reason)) => {
                self.bare(key, subject, Outcome::Inconclusive, self.sanitize(&reason))
            }
            Err(NotPassed::Fail(violation)) => {
                self.failure(Finding { subject: subject.map(str::to_owned), ..Finding::new(key, violation) })
            }
        }
    }

    pub fn failure(&self, finding: Finding) -> Verdict {
        let violation = finding.violation;
        let expected = self.sanitize(&violation.expected);
        let actual = self.sanitize(&violation.actual);
        let message = format!("expected {expected}; found: {actual}");
        let mut verdict = self.bare(finding.key, finding.subject.as_deref(), Outcome::Fail, message);
        verdict.level = verdict.level.max(violation.at_most.unwrap_or(Level::Must));
        let mildest = violation.at_most.unwrap_or(Level::Must).usual_severity();
        let mildest = if violation.is_only_warning { mildest.max(Severity::Warning) } else { mildest };
        verdict.severity = Some(verdict.severity().max(mildest));
        verdict.calls = calls_in(&violation.evidence, self.secrets);
        verdict.expected = Some(expected);
        verdict.actual = Some(actual);
        for mut symptom in violation.symptoms().filter(|symptom| **symptom != Symptom::default()).cloned() {
            for text in symptom.texts_mut() {
                *text = self.name(text);
            }
            verdict.symptoms.insert(symptom);
        }
        let significant = violation.evidence.iter().filter(|entry| entry.is_significant());
        verdict.frames = significant.map(|entry| self.sanitize(&entry.to_string())).collect();
        verdict.frames.dedup();
        verdict.notes = violation.notes.iter().map(|note| self.sanitize(note)).collect();
        verdict.notes.extend(known_sdk_fault(&verdict.id, &violation.actual).map(str::to_owned));
        verdict.location = finding.location.map(|at| Location { text: self.sanitize(&at.text), ..at });
        verdict.intermittent = finding.is_intermittent;
        match finding.replay {
            Some(Replay::File(file)) => verdict.replay = Some(file),
            script => verdict.script = script,
        }
        verdict
    }

    fn bare(&self, key: RuleKey, subject: Option<&str>, outcome: Outcome, message: String) -> Verdict {
        Verdict {
            id: key.rule.to_string(),
            revision: key.revision,
            level: key.rule.rule().level,
            severity: Some(key.rule.rule().severity()),
            outcome,
            target: self.target.to_owned(),
            transport: key.transport,
            subject: subject.map(|subject| self.name(subject)),
            message,
            replay: None,
            replay_command: None,
            replay_script: None,
            calls: Vec::new(),
            command: self.command,
            expected: None,
            actual: None,
            frames: Vec::new(),
            notes: Vec::new(),
            location: None,
            symptoms: BTreeSet::new(),
            intermittent: false,
            baselined: false,
            script: None,
        }
    }
}
