//! Keeps the server busy with one source's cases, and hands the suspects to triage when something breaks.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::Duration;

use mcprove_core::arguments::Recipe;
use mcprove_core::catalogue::RuleId;
use mcprove_core::error::Error;
use mcprove_core::schema::Flaw;
use mcprove_core::script::Step;
use mcprove_core::transcript::{Ending, Origin};
use mcprove_core::violation::{CheckResult, Violation};
use mcprove_core::wire::Transport;
use mcprove_net::outage::Outage;
use mcprove_net::session::{CallOutcome, Liveness, Session};
use mcprove_net::transport::{NoReply, Outgoing, PendingCall, Reply, Retry, Wait};
use serde_json::Value;
use tokio::time::Instant;

use super::oracle;
use super::oracle::Suspicion;
use super::run::{Budget, Counts, FuzzRun};
use crate::engine::Task;
use crate::learning::prepare;
use crate::triage::minimise::Effort;
use crate::triage::{PlannedStep, Triaged, UnconfirmedFinding};

/// The most cases that are under way at once, and so how far a source's learning lags behind.
pub const MAX_WINDOW: usize = 256;
const MAX_HTTP_WINDOW: usize = 8;
/// The window shrinks when a reply takes longer, so that a slow tool builds up no queue.
const TURNAROUND: Duration = Duration::from_millis(100);
/// How long to wait for a reply that is not owed.
const OPTIONAL_REPLY: Duration = Duration::from_millis(250);
/// A subject is given up after this many crashes or timeouts, which cost far more than a call.
const MAX_SETBACKS: u32 = 4;
/// So that a run that has used up its time still tries every subject.
const MIN_CASES: u64 = 8;
/// How many answered cases stay under suspicion, since an exit can trail its cause.
const RECENT: usize = 32;

pub struct Case {
    pub number: u64,
    pub input: Value,
    pub breach: Option<Flaw>,
}

pub trait CaseSource {
    fn name(&self) -> &str;

    /// `None` once it has nothing new.
    fn next(&mut self, session: &Session, number: u64) -> Option<Case>;

    /// The set-up that each case needs, with the place for the arguments that it gives.
    fn set_up_for_each_case(&self) -> Option<(&Recipe, &RefCell<Option<Value>>)> {
        None
    }

    /// The reply to the last of these is the case's.
    fn outgoing(&self, session: &Session, case: &Case) -> Vec<Outgoing>;

    fn step(&self, session: &Session, input: &Value) -> Step;

    /// Whether a simpler input is still a case of the same kind.
    fn admits(&self, case: &Case, simpler: &Value) -> bool;

    /// Is not called for a case that was turned away. `None` stands for no reply.
    fn judge(&mut self, case: &Case, reply: Option<&Reply>, counts: &mut Counts) -> Option<Suspicion>;

    /// Keeps away from a known crash, given its smallest input.
    fn avoid(&mut self, _input: &Value) {}

    /// Adds the passes and notes for the subject.
    fn conclude(&self, run: FuzzRun<'_>, counts: &mut Counts);
}

struct SentCase {
    case: Case,
    calls: Vec<PendingCall>,
    is_reply_owed: bool,
    sent: Instant,
}

struct Pipeline<'a> {
    run: FuzzRun<'a>,
    source: &'a mut dyn CaseSource,
    session: Session,
    under_way: VecDeque<SentCase>,
    recent: VecDeque<Case>,
    /// With the number of the case behind each.
    suspicions: Vec<(Suspicion, u64)>,
    counts: Counts,
    window: usize,
    setbacks: u32,
    /// How far the ledger has been read.
    position: u64,
}

pub fn send_cases<'a>(run: FuzzRun<'a>, source: &'a mut dyn CaseSource, budget: Budget) -> Task<'a, ()> {
    Box::pin(async move {
        let mut pipeline = Pipeline {
            run,
            source,
            session: run.engine.session().await?,
            under_way: VecDeque::new(),
            recent: VecDeque::new(),
            suspicions: Vec::new(),
            counts: Counts::default(),
            window: 1,
            setbacks: 0,
            position: run.ledger_position(),
        };
        let ending = pipeline.send_all(budget).await;
        if let Ok(survival) = &ending {
            match survival {
                Ok(()) => pipeline.source.conclude(run, &mut pipeline.counts),
                Err(undecided) => run.engine.ledger.conclude(
                    run.engine.key(RuleId::FuzzCrash),
                    Some(pipeline.source.name()),
                    Err(undecided.clone()),
                ),
            }
        }
        ending.map(drop)
    })
}

/// So that a run that is interrupted keeps its figures.
impl Drop for Pipeline<'_> {
    fn drop(&mut self) {
        self.run.tabulate(self.source.name(), &self.counts);
    }
}

impl Pipeline<'_> {
    /// The inner result is no pass if it cannot be told whether the server lived through the last case.
    async fn send_all(&mut self, budget: Budget) -> Result<CheckResult, Error> {
        let mut has_more = true;
        loop {
            has_more &= self.setbacks < MAX_SETBACKS
                && (self.counts.calls < MIN_CASES || !self.run.is_time_up(budget));
            if let Some((recipe, seed)) = self.source.set_up_for_each_case() {
                self.window = 1;
                if has_more
                    && self.under_way.is_empty()
                    && let Some(arguments) = prepare(
                        &self.session.on_behalf_of(Origin::Control),
                        recipe,
                        &self.run.engine.context.learned,
                    )
                    .await
                {
                    seed.replace(Some(arguments));
                }
            }
            // Refilling by quarters lets many requests share one write.
            if has_more && self.suspicions.is_empty() && self.under_way.len() <= self.window * 3 / 4 {
                while has_more && self.under_way.len() < self.window {
                    has_more = self.counts.calls < budget.cases && self.send_next();
                }
                // They go out now, so that the server works on them while we judge the rest.
                tokio::task::yield_now().await;
            }
            match self.under_way.pop_front() {
                Some(sent) => self.await_reply(sent).await?,
                None if self.suspicions.is_empty() => break,
                None => self.triage_suspicions().await?,
            }
        }
        match self.session.check_alive().await {
            Liveness::Down(outage) => self.triage_outage(None, &outage).await.map(Ok),
            liveness => Ok(liveness.require()),
        }
    }

    fn send_next(&mut self) -> bool {
        let Some(case) = self.source.next(&self.session, self.counts.calls) else { return false };
        let sent = self.send(case);
        self.under_way.push_back(sent);
        self.counts.calls += 1;
        if self.counts.calls % 500 == 1 {
            self.run.show_progress(self.source.name(), &self.counts);
        }
        true
    }

    fn send(&mut self, case: Case) -> SentCase {
        self.session.origin = Origin::Operation(case.number);
        let mut all = self.source.outgoing(&self.session, &case);
        let mut is_reply_owed = true;
        if let Some((last, earlier)) = all.split_last_mut() {
            for odd in earlier {
                odd.wait = Some(Wait::Head(OPTIONAL_REPLY));
                odd.retry = Retry::InSameSession;
            }
            if matches!(last.usual_wait(self.session.timeout), Wait::Optional(_)) {
                last.wait = Some(Wait::Optional(OPTIONAL_REPLY));
                is_reply_owed = false;
            }
        }
        let calls = all.into_iter().map(|outgoing| self.session.send(outgoing)).collect();
        SentCase { case, calls, is_reply_owed, sent: Instant::now() }
    }

    /// What came of the case's last call, unless an earlier one was turned away.
    async fn outcome_of(&self, sent: &mut SentCase) -> CallOutcome {
        let Some((call, earlier)) = sent.calls.split_last_mut() else { return CallOutcome::Unreadable };
        if self.session.transport() != Transport::Stdio {
            for odd in earlier {
                let outcome = self.session.wait(odd).await;
                if let Some(reply) = outcome.reply() {
                    self.session.close_opened_by(reply).await;
                }
                odd.hang_up();
                if matches!(outcome, CallOutcome::TurnedAway(_) | CallOutcome::Down(_)) {
                    return outcome;
                }
            }
        }
        self.session.wait(call).await
    }

    async fn await_reply(&mut self, mut sent: SentCase) -> Result<(), Error> {
        // Once a subject has been given up, what is still under way is not worth a timeout each.
        if self.setbacks >= MAX_SETBACKS
            && let Some(call) = sent.calls.last().filter(|call| !call.so_far().is_settled())
        {
            self.session.cancel(call).await;
            call.hang_up();
            return Ok(());
        }
        let waiting = Instant::now();
        let mut outcome = self.outcome_of(&mut sent).await;
        if matches!(outcome, CallOutcome::Dropped(NoReply::Ended(Ending::Undelivered(_)))) {
            // Only on a fresh connection does a break show that the request arrived.
            sent = self.send(sent.case);
            outcome = self.outcome_of(&mut sent).await;
        }
        let most = if self.session.transport() == Transport::Stdio { MAX_WINDOW } else { MAX_HTTP_WINDOW };
        self.window =
            if sent.sent.elapsed() < TURNAROUND { most.min(self.window + 1) } else { 1.max(self.window - 1) };
        if matches!(outcome, CallOutcome::Down(_) | CallOutcome::Slow(_)) {
            self.run.totals.leave_out_time_since(waiting);
        }
        match &outcome {
            CallOutcome::Down(outage) => return self.triage_outage(Some(sent.case), outage).await,
            CallOutcome::Slow(silence) if sent.is_reply_owed => self.note_slow(&sent.case, silence),
            CallOutcome::Dropped(_) => self.run.engine.recorder().judge_silences(),
            _ => {}
        }
        self.judge(sent.case, &outcome);
        Ok(())
    }

    fn judge(&mut self, case: Case, outcome: &CallOutcome) {
        let mut found = Vec::new();
        if !matches!(outcome, CallOutcome::TurnedAway(_)) {
            found.extend(
                self.source.judge(&case, outcome.reply(), &mut self.counts).map(|own| (own, case.number)),
            );
        }
        for fault in self.run.wire_faults(&mut self.position, self.source.name()) {
            // What no case has caused is triaged when the revision ends.
            if let Origin::Operation(number) = fault.violation.origin() {
                found.push((fault, number));
            }
        }
        for (new, number) in found {
            if !self.run.is_known(new.rule, &new.subject)
                && self.suspicions.iter().all(|(old, _)| old.rule != new.rule)
            {
                self.suspicions.push((new, number));
            }
        }
        self.recent.push_back(case);
        if self.recent.len() > RECENT && self.suspicions.is_empty() {
            self.recent.pop_front();
        }
    }

    fn note_slow(&mut self, case: &Case, silence: &NoReply) {
        self.setbacks += MAX_SETBACKS / 2;
        let slow = Violation::new("a reply in time (--timeout)", silence.to_string());
        let evidence = self.run.engine.recorder().evidence(Origin::Operation(case.number));
        self.run.note(RuleId::ToolsCallInTime, self.source.name(), Violation { evidence, ..slow });
    }

    /// The case as a step that fails where the rule is broken, and whose input can shrink.
    fn planned<'b>(&'b self, rule: RuleId, case: &'b Case) -> PlannedStep<'b> {
        let step = move |input: &Value| oracle::asserting(rule, self.source.step(&self.session, input));
        let rebuild = move |simpler: &Value| self.source.admits(case, simpler).then(|| step(simpler));
        PlannedStep::from(step(&case.input)).with_input(case.input.clone(), rebuild)
    }

    async fn triage_suspicions(&mut self) -> Result<(), Error> {
        for (suspicion, number) in std::mem::take(&mut self.suspicions) {
            let rule = suspicion.rule;
            let (own, others): (Vec<&Case>, Vec<&Case>) =
                self.recent.iter().partition(|case| case.number == number);
            // A line on stdout does not say which call caused it, so the others are tried too.
            let cases = own.iter().chain(&others).chain(own.first());
            let suspects = cases.map(|case| vec![self.planned(rule, case)]).collect();
            self.run.triage(suspicion.with_suspects(suspects)).await;
        }
        self.recent.clear();
        self.session = self.run.engine.session().await?;
        self.position = self.run.ledger_position();
        Ok(())
    }

    /// Tries each case that was under way alone, then the latest answered ones, then all.
    async fn triage_outage(&mut self, first: Option<Case>, outage: &Outage) -> Result<(), Error> {
        let under_way: Vec<Case> =
            first.into_iter().chain(self.under_way.drain(..).map(|sent| sent.case)).collect();
        if let Some(suspicion) = Suspicion::of_outage(outage, self.source.name()) {
            let rule = suspicion.rule;
            // A known crash is shrunk only to learn what to keep away from.
            let max_runs =
                if self.run.is_known(rule, &suspicion.subject) { 1 } else { Effort::THOROUGH.max_runs };
            let alone =
                under_way.iter().chain(self.recent.iter().rev()).map(|case| vec![self.planned(rule, case)]);
            let all = self.recent.iter().chain(&under_way).map(|case| self.planned(rule, case)).collect();
            let effort = Effort { max_runs, ..Effort::THOROUGH };
            let suspects = alone.chain([all]).collect();
            let triaged =
                self.run.triage(UnconfirmedFinding { effort, ..suspicion.with_suspects(suspects) }).await;
            if let Triaged::Saved { input: Some(input) } = triaged {
                self.source.avoid(&input);
            }
        }
        self.window = 1;
        self.setbacks += 1;
        self.session = self.run.engine.session().await?;
        self.position = self.run.ledger_position();
        Ok(())
    }
}
