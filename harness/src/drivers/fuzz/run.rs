//! What all units of the fuzzer share: their budget, their figures, and the way from a fault to a finding.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use mcprove_core::catalogue::{Family, RuleId};
use mcprove_core::ledger::{Finding, Ledger};
use mcprove_core::report::{Report, Stats, Table};
use mcprove_core::script::Step;
use mcprove_core::violation::Violation;
use mcprove_net::outage::Outage;
use mcprove_net::transport::Reply;
use serde_json::Value;
use tokio::time::Instant;

use super::oracle::Suspicion;
use super::subject::Subject;
use crate::engine::{Engine, RuleSet};
use crate::learning::is_success;
use crate::triage::{Triaged, UnconfirmedFinding, triage};

/// One unit's part of the campaign.
#[derive(Clone, Copy)]
pub struct Budget {
    pub seed: u64,
    pub cases: u64,
    /// On the clock of [`Totals::sending_time`].
    pub end: Option<Duration>,
}

#[derive(Default)]
pub struct Counts {
    pub calls: u64,
    pub distinct: u64,
    pub accepted: u64,
    pub refused: u64,
}

impl Counts {
    pub fn add_reply(&mut self, reply: &Reply) {
        if is_success(reply) {
            self.accepted += 1;
        } else {
            self.refused += 1;
        }
    }
}

/// What learning has found for one tool.
pub struct LearnedSeed {
    /// Those of its successful call, or else of its last one.
    pub arguments: Value,
    /// Whether it succeeded with values that others, made from the schema alone, could not replace.
    pub has_essentials: bool,
}

/// What all revisions share: their figures, and what has been learned.
pub struct Totals {
    /// It moves forward by the time spent on findings, which comes on top of the time for sending.
    start: Cell<Instant>,
    stats: Cell<Stats>,
    /// While cases are sent, the sending time at which that began.
    counted_since: Cell<Option<Duration>>,
    rows: RefCell<Vec<Vec<String>>>,
    /// By the tool's name.
    pub seeds: RefCell<HashMap<String, LearnedSeed>>,
}

impl Default for Totals {
    fn default() -> Self {
        Self {
            start: Instant::now().into(),
            stats: Cell::default(),
            counted_since: Cell::default(),
            rows: RefCell::default(),
            seeds: RefCell::default(),
        }
    }
}

impl Totals {
    /// A clock that stands still while findings are confirmed and shrunk.
    pub fn sending_time(&self) -> Duration {
        self.start.get().elapsed()
    }

    pub fn leave_out_time_since(&self, since: Instant) {
        self.start.set(self.start.get() + since.elapsed());
    }

    pub fn start_counting_seconds(&self) {
        self.counted_since.set(Some(self.sending_time()));
    }

    pub fn stop_counting_seconds(&self) {
        let Some(since) = self.counted_since.take() else { return };
        let time = self.sending_time().saturating_sub(since);
        self.stats.update(|stats| Stats { seconds: stats.seconds + time.as_secs_f64(), ..stats });
    }

    pub fn add_to(self, report: &mut Report) {
        self.stop_counting_seconds();
        let columns = ["subject", "on", "calls", "distinct", "accepted", "refused", "findings"]
            .map(String::from)
            .into();
        let mut rows = self.rows.into_inner();
        rows.sort();
        report.tables.push(Table { columns, rows });
        report.stats = Some(self.stats.get());
    }
}

/// The fuzzer in one revision.
#[derive(Clone, Copy)]
pub struct FuzzRun<'a> {
    pub engine: &'a Engine,
    /// That of the whole revision, even where `engine` is a part.
    ledger: &'a Ledger,
    pub totals: &'a Totals,
}

impl<'a> FuzzRun<'a> {
    pub fn new(engine: &'a Engine, totals: &'a Totals) -> Self {
        Self { engine, ledger: &engine.ledger, totals }
    }

    /// Does work that sends malformed input, under the wire rules that hold whatever was sent.
    pub async fn with_malformed_input<T>(self, work: impl AsyncFnOnce(FuzzRun<'_>) -> T) -> T {
        // Some servers cannot run twice at once.
        self.engine.sessions.close_all().await;
        let part = self.engine.part(RuleSet::Unconditional);
        let done = work(FuzzRun { engine: &part, ..self }).await;
        part.close().await;
        done
    }

    pub fn is_time_up(&self, budget: Budget) -> bool {
        budget.end.is_some_and(|end| self.totals.sending_time() >= end)
    }

    pub fn show_progress(&self, subject: &str, counts: &Counts) {
        self.engine
            .show_progress(&format!("{subject}, {} calls", self.totals.stats.get().calls + counts.calls));
    }

    pub fn is_known(&self, rule: RuleId, subject: &str) -> bool {
        self.ledger.has_finding(rule, subject)
    }

    /// Those that have not crashed the server, hung it or timed out.
    pub fn sound_tools<'t>(&self, tools: &'t [Subject]) -> Vec<&'t Subject> {
        let setbacks = [RuleId::FuzzCrash, RuleId::FuzzHang, RuleId::ToolsCallInTime];
        tools.iter().filter(|tool| setbacks.iter().all(|rule| !self.is_known(*rule, &tool.name))).collect()
    }

    /// The new faults that wire rules have seen since `position`, which moves on. One that is not about a tool is put down to `subject`.
    pub fn wire_faults(&self, position: &mut u64, subject: &str) -> Vec<Suspicion> {
        let since = std::mem::replace(position, self.ledger.position());
        let mut faults = Vec::new();
        for (key, violation) in self.ledger.violations_since(since) {
            if !self.ledger.is_explained(key, &violation) {
                let tool =
                    if key.rule.family() == Family::Tools { violation.subject.as_deref() } else { None };
                faults.push(Suspicion {
                    rule: key.rule,
                    subject: tool.unwrap_or(subject).to_owned(),
                    violation,
                });
            }
        }
        faults
    }

    pub fn ledger_position(&self) -> u64 {
        self.ledger.position()
    }

    /// Triage, off the clock.
    pub async fn triage(&self, finding: UnconfirmedFinding<'_>) -> Triaged {
        let start = Instant::now();
        let triaged = triage(self.engine, finding).await;
        self.totals.leave_out_time_since(start);
        triaged
    }

    /// Triages the crash or hang that one call of a tool has caused, unless it is known.
    pub async fn triage_outage(&self, outage: &Outage, tool: &str, step: impl FnOnce() -> Step) {
        if let Some(crash) = Suspicion::of_outage(outage, tool)
            && !self.is_known(crash.rule, tool)
        {
            self.triage(crash.with_suspects(vec![vec![step().into()]])).await;
        }
    }

    /// A finding that no scenario could show.
    pub fn note(&self, rule: RuleId, subject: &str, violation: Violation) {
        self.ledger.add_finding(Finding {
            is_intermittent: true,
            ..Finding::new(self.engine.key(rule), violation.about(subject))
        });
    }

    /// Passes a rule that was tried on a subject, unless it failed.
    pub fn pass(&self, rule: RuleId, subject: &str) {
        if !self.is_known(rule, subject) {
            self.ledger.conclude(self.engine.key(rule), Some(subject), Ok(()));
        }
    }

    pub fn tabulate(&self, subject: &str, counts: &Counts) {
        let mut rules = BTreeSet::new();
        for finding in self.ledger.contents().findings {
            if finding.subject.as_deref() == Some(subject) && finding.key.rule != RuleId::FuzzExercised {
                rules.insert(finding.key.rule);
            }
        }
        let mut row = vec![
            self.engine.sanitize(subject),
            format!("{} {}", self.engine.transport(), self.engine.revision),
        ];
        for figure in [counts.calls, counts.distinct, counts.accepted, counts.refused, rules.len() as u64] {
            row.push(if figure == 0 { "-".into() } else { figure.to_string() });
        }
        self.totals.rows.borrow_mut().push(row);
        self.totals.stats.update(|stats| Stats { calls: stats.calls + counts.calls, ..stats });
    }
}
