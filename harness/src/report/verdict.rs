//! One result.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::text;
use crate::{
    Error, catalogue,
    monitor::{Halt, Key, Symptom},
    transcript::Secrets,
    transport::Transport,
    wire::Revision,
};

/// How much a rule weighs. Only a failed `Must` fails a run, unless it is strict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Must,
    Should,
    Note,
}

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

impl Level {
    pub(crate) fn as_str(self) -> &'static str {
        ["must", "should", "note"][self as usize]
    }
}

/// A line of one of the user's files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: u64,
    pub text: String,
}

impl Location {
    pub(crate) fn new(file: &str, line: u64, text: &str) -> Self {
        // The line may be one of a file that has not been understood, so its secrets are not known yet.
        let secrets = Secrets::default();
        secrets.add_all(crate::secrets::credentials::in_text(text));
        let words: Vec<String> = text
            .split(['"', '\'', ',', '[', ']', ' '])
            .filter(|word| !word.is_empty())
            .map(str::to_owned)
            .collect();
        secrets.add_command(&words);
        Self { file: file.to_owned(), line, text: text::shown(&text.replace('\t', " "), &secrets) }
    }

    /// The line under its file and number, with carets that `paint` may colour.
    pub(crate) fn excerpt(&self, paint: impl Fn(&str) -> String) -> String {
        let (Self { file, line, .. }, text) = (self, self.text.trim_end());
        let (gutter, indent) = (line.to_string().len(), text.len() - text.trim_start().len());
        let carets = paint(&"^".repeat(text.trim_start().chars().count()));
        format!("  --> {file}:{line}\n  {line} | {text}\n  {:gutter$} | {:indent$}{carets}", "", "")
    }

    /// An error that shows the line.
    pub(crate) fn refusal(&self, why: &str) -> Error {
        Error::new(format!("{why}\n{}", self.excerpt(str::to_owned)))
    }
}

/// What was found about one rule, for one revision, transport and subject.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The rule, such as `http.origin.rejected`.
    pub id: String,
    pub revision: Revision,
    pub level: Level,
    pub outcome: Outcome,
    pub(crate) target: String,
    pub(crate) transport: Transport,
    /// The tool, resource or scenario concerned.
    pub subject: Option<String>,
    pub message: String,
    pub(crate) replay: Option<String>,
    #[serde(default)]
    pub(crate) command: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) expected: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) actual: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) frames: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) notes: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) location: Option<Location>,
    /// The ways in which the subject broke the rule.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) symptoms: BTreeSet<Symptom>,
    /// A race or a chance find, which is not fixed just because it did not show.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) intermittent: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) baselined: bool,
    /// The scenario that shows the failure again, until it is saved.
    #[serde(skip)]
    pub(crate) script: Option<Value>,
}

impl Verdict {
    /// Of two results for the same thing, the worse sorts first.
    pub(crate) fn order(&self) -> impl Ord {
        (&self.target, &self.command, self.transport, self.revision, &self.id, &self.subject, self.outcome)
    }

    pub(crate) fn title(&self) -> String {
        text::title(&self.id, self.subject.as_deref())
    }

    pub(crate) fn replayed_by(self, steps: Vec<Value>) -> Self {
        self.replayed_by_script(json!({ "steps": steps }))
    }

    /// `rest` is a scenario without its heading.
    pub(crate) fn replayed_by_script(mut self, rest: Value) -> Self {
        let mut script = json!({ "scenario": 1, "name": self.title(), "revisions": [self.revision], "transports": [self.transport] });
        crate::wire::message::members(&rest).for_each(|(key, value)| script[key] = value.clone());
        self.script = Some(script).filter(|script| script["steps"] != json!([]));
        self
    }

    pub(crate) fn replay_command(&self) -> Option<String> {
        let file = shell_words::quote(self.replay.as_ref()?);
        Some(match self.command.as_str() {
            "client" => format!("mcprove client --script {file} -- COMMAND"),
            _ => format!("mcprove run {file} TARGET"),
        })
    }

    /// Takes back whatever was found.
    pub(crate) fn skip(&mut self, reason: String) {
        let scope = Scope { target: &self.target, secrets: &Secrets::default() };
        let id = catalogue::rule(&self.id).map_or("", |rule| rule.id);
        *self = scope.verdict((self.revision, self.transport, id), Err(Halt::Skip(reason)));
    }

    pub(crate) fn rule_text(&self) -> Option<&'static str> {
        catalogue::rule(&self.id).map(|rule| rule.says)
    }

    pub(crate) fn link(&self) -> Option<String> {
        catalogue::rule(&self.id)?.link(Some(self.revision))
    }

    /// All that is known about a failure, as plain lines.
    pub(crate) fn details(&self) -> Vec<String> {
        let place = self.location.iter().map(|at| format!("{}:{}", at.file, at.line));
        let replay = self.replay_command().map(|command| format!("replay: {command}"));
        let rule = self.rule_text().map(str::to_owned).into_iter().chain(self.link());
        [self.message.clone()]
            .into_iter()
            .chain(place)
            .chain(rule)
            .chain(self.frames.clone())
            .chain(self.notes.clone())
            .chain(replay)
            .collect()
    }
}

/// Turns what judges found into results, and is the one gate through which a peer's text passes.
pub struct Scope<'a> {
    pub target: &'a str,
    pub secrets: &'a Secrets,
}

impl Scope<'_> {
    pub fn shown(&self, text: &str) -> String {
        text::shown(text, self.secrets)
    }

    /// The name of a tool, resource or scenario, as a baseline finds it again.
    pub fn name(&self, name: &str) -> String {
        text::sanitize(&self.secrets.redact_name(name), text::MAX_CHARACTERS)
    }

    pub fn verdict(&self, (revision, transport, id): Key, outcome: Result<(), Halt>) -> Verdict {
        let rule = catalogue::rule(id);
        let mut verdict = Verdict {
            id: id.to_owned(),
            revision,
            level: rule.map_or(Level::Must, |rule| rule.level),
            outcome: Outcome::Pass,
            target: self.target.to_owned(),
            transport,
            subject: None,
            message: rule.map(|rule| rule.says.to_owned()).unwrap_or_default(),
            replay: None,
            command: String::new(),
            expected: None,
            actual: None,
            frames: Vec::new(),
            notes: Vec::new(),
            location: None,
            symptoms: BTreeSet::new(),
            intermittent: false,
            baselined: false,
            script: None,
        };
        match outcome {
            Ok(()) => {}
            Err(Halt::Skip(reason)) => {
                (verdict.outcome, verdict.message) = (Outcome::Skip, self.shown(&reason))
            }
            Err(Halt::Inconclusive(reason)) => {
                (verdict.outcome, verdict.message) = (Outcome::Inconclusive, self.shown(&reason))
            }
            Err(Halt::Fail(violation)) => {
                let (expected, actual) = (self.shown(&violation.expected), self.shown(&violation.actual));
                verdict.outcome = Outcome::Fail;
                verdict.level = verdict.level.max(violation.at_most.unwrap_or(Level::Must));
                verdict.subject = violation.subject.map(|subject| self.name(&subject));
                for mut symptom in violation.further_symptoms.into_iter().chain([violation.symptom]) {
                    for text in symptom.texts_mut() {
                        *text = self.name(text);
                    }
                    if symptom != Symptom::default() {
                        verdict.symptoms.insert(symptom);
                    }
                }
                verdict.message = format!("expected {expected}; found: {actual}");
                (verdict.expected, verdict.actual) = (Some(expected), Some(actual));
                let telling = violation.evidence.iter().filter(|entry| entry.is_telling());
                verdict.frames = telling.map(|entry| self.shown(&entry.to_string())).collect();
                verdict.frames.dedup();
                verdict.notes = violation.notes.iter().map(|note| self.shown(note)).collect();
            }
        }
        verdict
    }
}
