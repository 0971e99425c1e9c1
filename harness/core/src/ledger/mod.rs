//! All that a run has found out. It can be added to and read, and nothing can be taken out.

mod reach;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

pub use reach::{ToolReach, ToolSuspect};

use crate::catalogue::RuleId;
use crate::location::Location;
use crate::script::{Scenario, ServerScript};
use crate::sync::Locked;
use crate::violation::{CheckResult, NotPassed, Violation};
use crate::wire::{Revision, Transport};

/// How many tools or resources are named for one rule. More would say nothing new.
const MAX_SUBJECTS: usize = 200;
const MAX_SYMPTOMS: usize = 64;

/// A rule in one revision, over one transport.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RuleKey {
    pub revision: Revision,
    pub transport: Transport,
    pub rule: RuleId,
}

/// How to see a failure again.
#[derive(Clone, Debug)]
pub enum Replay {
    /// A script that is yet to be saved.
    Scenario(Box<Scenario>),
    ServerScript(Box<ServerScript>),
    /// A file that the user has already.
    File(String),
}

/// A failure as it is reported, in place of the observed violations of its rule by its subject.
#[derive(Clone, Debug)]
pub struct Finding {
    pub key: RuleKey,
    /// The tool, resource or scenario that it is reported under.
    pub subject: Option<String>,
    pub violation: Violation,
    pub replay: Option<Replay>,
    pub location: Option<Location>,
    /// A race or a chance find, which is not fixed just because it did not show.
    pub is_intermittent: bool,
}

impl Finding {
    pub fn new(key: RuleKey, violation: Violation) -> Self {
        let subject = violation.subject.clone();
        Self { key, subject, violation, replay: None, location: None, is_intermittent: false }
    }

    /// One that is reported under a wider subject, such as a resource template, stands for all requests of its method.
    fn stands_for(&self, other: &Violation) -> bool {
        let own = &self.violation;
        let is_wider = own.subject.is_some() && own.subject != self.subject;
        own.subject == other.subject || is_wider && own.symptom.method == other.symptom.method
    }
}

/// A result of its own that is no failure, such as that of one scenario.
#[derive(Clone, Debug)]
pub struct Conclusion {
    pub key: RuleKey,
    pub subject: Option<String>,
    pub result: CheckResult,
}

/// What many observations say about one rule. A violation outweighs a pass, and a pass the rest.
#[derive(Clone, Debug, Default)]
pub struct RuleRecord {
    pub passed: bool,
    pub violations: Vec<SubjectViolations>,
    pub inconclusive: Option<String>,
    pub skipped: Option<String>,
}

/// The violations of one rule by one subject, in bounded memory.
#[derive(Clone, Debug)]
pub struct SubjectViolations {
    /// The first of the gravest, with the symptoms of all.
    pub first: Violation,
    latest: Violation,
    latest_position: u64,
}

#[derive(Clone, Debug, Default)]
pub struct LedgerContents {
    pub records: BTreeMap<RuleKey, RuleRecord>,
    pub conclusions: Vec<Conclusion>,
    pub findings: Vec<Finding>,
    pub reach: BTreeMap<(Revision, Transport), BTreeMap<String, ToolReach>>,
    /// For a tool that no arguments were found for, the argument that its refusals seemed to be about.
    pub suspects: BTreeMap<String, ToolSuspect>,
    /// How many violations have been observed.
    position: u64,
}

/// Clones share one ledger.
#[derive(Clone, Default)]
pub struct Ledger {
    contents: Arc<Mutex<LedgerContents>>,
    parent: Option<Arc<Ledger>>,
}

impl Ledger {
    /// A ledger for one part of the work. All that is added to it is added to this one too.
    pub fn child(&self) -> Self {
        Self { contents: Arc::default(), parent: Some(self.clone().into()) }
    }

    fn append(&self, add: impl Fn(&mut LedgerContents)) {
        for ledger in std::iter::successors(Some(self), |ledger| ledger.parent.as_deref()) {
            add(&mut ledger.contents.locked());
        }
    }

    /// Adds one of many observations about a rule.
    pub fn observe(&self, key: RuleKey, result: CheckResult) {
        self.append(|contents| {
            let record = contents.records.entry(key).or_default();
            match result.clone() {
                Ok(()) => record.passed = true,
                Err(NotPassed::Skip(reason)) => _ = record.skipped.get_or_insert(reason),
                Err(NotPassed::Inconclusive(reason)) => _ = record.inconclusive.get_or_insert(reason),
                Err(NotPassed::Fail(violation)) => {
                    contents.position += 1;
                    record.add_violation(violation, contents.position);
                }
            }
        });
    }

    /// Adds a result of its own, which no other observation of the rule outweighs.
    pub fn conclude(&self, key: RuleKey, subject: Option<&str>, result: CheckResult) {
        let subject = subject.map(str::to_owned);
        match result {
            Err(NotPassed::Fail(violation)) => {
                self.add_finding(Finding { subject, ..Finding::new(key, violation) })
            }
            result => self.append(|contents| {
                contents.conclusions.push(Conclusion {
                    key,
                    subject: subject.clone(),
                    result: result.clone(),
                });
            }),
        }
    }

    pub fn add_finding(&self, finding: Finding) {
        self.append(|contents| contents.findings.push(finding.clone()));
    }

    pub fn add_reach(&self, revision: Revision, transport: Transport, tool: &str, reach: &ToolReach) {
        self.append(|contents| {
            let tools = contents.reach.entry((revision, transport)).or_default();
            match tools.get_mut(tool) {
                Some(known) => known.absorb(reach.clone()),
                None => _ = tools.insert(tool.to_owned(), reach.clone()),
            }
        });
    }

    pub fn add_suspect(&self, tool: &str, suspect: &ToolSuspect) {
        self.append(|contents| _ = contents.suspects.insert(tool.to_owned(), suspect.clone()));
    }

    /// A mark for [`Self::violations_since`].
    pub fn position(&self) -> u64 {
        self.contents.locked().position
    }

    /// The latest violation of each rule by each subject, if it was observed after `position`.
    pub fn violations_since(&self, position: u64) -> Vec<(RuleKey, Violation)> {
        let contents = self.contents.locked();
        if contents.position == position {
            return Vec::new();
        }
        let recent = contents.violations().filter(|(_, violations)| violations.latest_position > position);
        recent.map(|(key, violations)| (key, violations.latest.clone())).collect()
    }

    /// The observed violations that no finding stands for yet.
    pub fn unexplained_violations(&self) -> Vec<(RuleKey, Violation)> {
        let contents = self.contents.locked();
        let unexplained = contents.violations().filter(|(key, all)| !contents.explains(*key, &all.first));
        unexplained.map(|(key, all)| (key, all.first.clone())).collect()
    }

    pub fn is_explained(&self, key: RuleKey, violation: &Violation) -> bool {
        self.contents.locked().explains(key, violation)
    }

    pub fn has_finding(&self, rule: RuleId, subject: &str) -> bool {
        let is_same =
            |finding: &Finding| finding.key.rule == rule && finding.subject.as_deref() == Some(subject);
        self.contents.locked().findings.iter().any(is_same)
    }

    /// A copy of all that has been added.
    pub fn contents(&self) -> LedgerContents {
        self.contents.locked().clone()
    }
}

impl LedgerContents {
    fn violations(&self) -> impl Iterator<Item = (RuleKey, &SubjectViolations)> {
        self.records
            .iter()
            .flat_map(|(key, record)| record.violations.iter().map(|violations| (*key, violations)))
    }

    fn explains(&self, key: RuleKey, violation: &Violation) -> bool {
        self.findings.iter().any(|finding| finding.key == key && finding.stands_for(violation))
    }
}

impl RuleRecord {
    fn add_violation(&mut self, new: Violation, position: u64) {
        let has_room = self.violations.len() < MAX_SUBJECTS;
        let is_same =
            |known: &&mut SubjectViolations| known.first.subject == new.subject && known.first.by == new.by;
        let Some(known) = self.violations.iter_mut().find(is_same) else {
            if has_room {
                self.violations.push(SubjectViolations {
                    first: new.clone(),
                    latest: new,
                    latest_position: position,
                });
            } else if let Some(last) = self.violations.last_mut() {
                last.latest = new;
                last.latest_position = position;
            }
            return;
        };
        if (known.first.at_most, known.first.is_only_warning) > (new.at_most, new.is_only_warning) {
            known.first = new.clone();
        } else if known.first.further_symptoms.len() < MAX_SYMPTOMS {
            known.first.further_symptoms.extend(new.symptoms().cloned());
        }
        known.latest = new;
        known.latest_position = position;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_takes_nothing_out_and_a_child_hides_nothing_from_its_parent() {
        let key = RuleKey {
            revision: Revision::MODERN,
            transport: Transport::Stdio,
            rule: RuleId::StdioStdoutClean,
        };
        let parent = Ledger::default();
        let child = parent.child();
        child.observe(key, Err(Violation::new("a message", "a banner").into()));
        let position = child.position();
        child.observe(key, Ok(()));
        assert!(child.violations_since(position).is_empty());
        child.observe(key, Err(Violation::new("a message", "a log line").into()));
        for _ in 0..2 {
            assert_eq!(child.violations_since(position)[0].1.actual, "a log line");
            assert_eq!(parent.unexplained_violations()[0].1.actual, "a banner");
        }
    }
}
