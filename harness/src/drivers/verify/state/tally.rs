//! What was tried for each rule, so that a pass says what it rests on.

use std::collections::{BTreeMap, BTreeSet};

use mcprove_core::catalogue::{Family, RuleId, all_rules};
use mcprove_core::ledger::Finding;
use mcprove_core::report::{Report, Stats, Table};
use mcprove_core::state::experiments::{Effect, Experiment, Reader};
use mcprove_core::text::{count, some_of};
use mcprove_core::violation::{CheckResult, Violation, inconclusive, skip};

use super::playing::Played;
use super::survey::Survey;
use crate::engine::Engine;
use crate::interpreter::compares_releases;

/// Past this many for one rule, they are all one cause.
const MAX_FINDINGS: usize = 6;
const NO_RESET: &str = "it needs a reset; run the server on ${scratch}, started by mcprove";

#[derive(Default)]
struct RuleTally {
    passed_runs: usize,
    passed_subjects: BTreeSet<String>,
    found: Vec<String>,
    /// Why some of its experiments were not run, or said nothing.
    obstacle: Option<String>,
}

#[derive(Default)]
pub struct Tally {
    rules: BTreeMap<RuleId, RuleTally>,
    notes: BTreeMap<(RuleId, String), Violation>,
    runs: usize,
    calls: usize,
}

impl Tally {
    pub fn runs(&self) -> usize {
        self.runs
    }

    fn of(&mut self, rule: RuleId) -> &mut RuleTally {
        self.rules.entry(rule).or_default()
    }

    pub fn note_run(&mut self, experiment: &Experiment, played: &Played, calls: usize) {
        self.runs += 1;
        self.calls += calls;
        let tally = self.of(experiment.rule);
        match played {
            Played::Passed => {
                tally.passed_runs += 1;
                tally.passed_subjects.insert(experiment.subject.clone());
            }
            Played::Untested(Some(reason)) => tally.obstacle = Some(reason.clone()),
            _ => {}
        }
    }

    pub fn note_lack_of_time(&mut self, rule: RuleId) {
        self.of(rule).obstacle.get_or_insert("the time ran out; see --time".into());
    }

    pub fn note_lack_of_reset(&mut self, rule: RuleId) {
        self.of(rule).obstacle = Some(NO_RESET.into());
    }

    pub fn add_finding(&mut self, rule: RuleId, subject: String) {
        self.of(rule).found.push(subject);
    }

    pub fn add_note(&mut self, rule: RuleId, subject: String, violation: Violation) {
        self.notes.entry((rule, subject)).or_insert(violation);
    }

    /// Whether the rule has a finding about one of the subject's tools, which would only be found again.
    pub fn has_found_for(&self, rule: RuleId, subject: &str) -> bool {
        let found = self.rules.get(&rule).map_or(&[][..], |tally| &tally.found);
        let is_known = |tool: &str| found.iter().any(|known| known.split(" + ").any(|known| known == tool));
        found.len() >= MAX_FINDINGS || subject.split(" + ").any(is_known)
    }

    pub fn has_failed(&self, rule: RuleId) -> bool {
        self.rules.get(&rule).is_some_and(|tally| !tally.found.is_empty())
    }

    pub fn has_found(&self, experiment: &Experiment) -> bool {
        self.has_found_for(experiment.rule, &experiment.subject)
    }

    /// Gives each rule its result, and returns the tables for the report.
    pub fn conclude(mut self, engine: &Engine, survey: &Survey, is_comparison: bool) -> Report {
        for ((rule, subject), violation) in std::mem::take(&mut self.notes) {
            if !self.has_found_for(rule, &subject) {
                engine.ledger.add_finding(Finding::new(engine.key(rule), violation.about(&subject)));
                self.of(rule).passed_runs += 1;
            }
        }
        let mut rows = Vec::new();
        let is_tried =
            |rule: &RuleId| rule.family() == Family::State && compares_releases(*rule) == is_comparison;
        for rule in all_rules().iter().map(|rule| rule.id).filter(is_tried) {
            let tally = self.rules.remove(&rule).unwrap_or_default();
            let result = tally.result(rule, survey, engine.settings().shard.is_whole());
            let seen = match (&result, &tally.found[..]) {
                (_, [_, ..]) => format!("failed: {}", some_of(tally.found.iter().map(String::as_str))),
                (Ok(()), _) => format!(
                    "held in {}: {}",
                    count(tally.passed_runs, "run"),
                    some_of(tally.passed_subjects.iter().map(String::as_str))
                ),
                (Err(why), _) => format!("not tried: {why}"),
            };
            rows.push(vec![rule.to_string(), engine.sanitize(&seen)]);
            if tally.found.is_empty() {
                engine.ledger.conclude(engine.key(rule), None, result);
            }
        }
        let mut report = Report::default();
        report.tables = vec![
            effects_table(engine, survey),
            Table { columns: vec!["rule".into(), "result".into()], rows },
        ];
        report.tables.retain(|table| !table.rows.is_empty());
        report.stats = Some(Stats { calls: self.calls as u64, seconds: 0.0 });
        report
    }
}

impl RuleTally {
    fn result(&self, rule: RuleId, survey: &Survey, is_whole_run: bool) -> CheckResult {
        let sees_writes = survey.operations.iter().any(|operation| operation.effect != Effect::Unseen);
        let reason = match (rule, &self.obstacle) {
            (RuleId::StateSameAsOld, _) if self.passed_runs > 0 => return Ok(()),
            _ if survey.operations.is_empty() => "no call to a writing tool succeeded",
            _ if !sees_writes => "no read shows what the writing tools do",
            _ if self.passed_runs > 0 => return Ok(()),
            (_, Some(obstacle)) => obstacle,
            (RuleId::StateRestartKeeps | RuleId::StateOldDataOpens, _) if !survey.can_kill() => {
                "it kills the server, so that must run on ${scratch}, started by mcprove"
            }
            (RuleId::StateRefusalNoEffect, _) => "no call was refused",
            (RuleId::StateDeletedStays, _) => "no call was seen to remove anything",
            (RuleId::StateOthersUntouched, _) => "no tool was seen to change one thing of several",
            (RuleId::StateAnnotations, _) => "no annotation could be put to the test",
            (RuleId::StateDryRunNoEffect, _) => "no write that shows has a `dry_run`",
            (RuleId::StateRepeatNoEffect, _) => "no write that shows has an idempotency key",
            _ => "no run could be judged",
        };
        // Without the main rule the run has shown nothing.
        let is_main = matches!(rule, RuleId::StateSerializable | RuleId::StateSameAsOld);
        if is_main && (is_whole_run || !sees_writes) { Err(inconclusive(reason)) } else { skip(reason) }
    }
}

/// For each writing tool, its plainest effect and the reads that show it.
fn effects_table(engine: &Engine, survey: &Survey) -> Table {
    let mut by_tool = BTreeMap::new();
    for operation in &survey.operations {
        let known = by_tool.entry(&operation.call().tool).or_insert(operation);
        if operation.effect < known.effect {
            *known = operation;
        }
    }
    let mut rows = Vec::new();
    for (tool, operation) in by_tool {
        let mut readers = BTreeSet::new();
        if operation.effect != Effect::Unseen {
            readers.extend(operation.seen_by.iter().map(Reader::name));
        }
        rows.push(
            [tool, operation.effect.as_str(), &some_of(readers)].map(|cell| engine.sanitize(cell)).into(),
        );
    }
    Table { columns: ["tool", "effect", "seen by"].map(String::from).into(), rows }
}
