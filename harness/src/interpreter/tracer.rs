//! Keeps the trace of a scenario that ends in a `state.` rule: what its calls answered, and what its reads showed.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use mcprove_core::catalogue::RuleId;
use mcprove_core::error::Error;
use mcprove_core::script::{Action, ExpectedOutcome, Step};
use mcprove_core::state::{Answer, CallEnding, FeatureReader, Trace};
use mcprove_core::transcript::Origin;
use mcprove_core::violation::{CheckResult, NotPassed};
use serde_json::Value;

use super::actors::Actors;
use super::listener::Listener;
use super::messages::{SentMessage, rpc_message, tool_call};
use super::variables::Variables;
use crate::observed::{Observed, StepResult};

/// When the reads are made.
#[derive(Clone, Copy, Debug)]
pub struct Tracing {
    /// After how many of the last calls and restarts. One more than there are means before the first too.
    pub snapshots: usize,
    /// Whether they are made once more at the end, and after how long.
    pub repeats_after: Option<Duration>,
}

impl Tracing {
    pub const LAST: Self = Self { snapshots: 1, repeats_after: None };
    pub const EACH: Self = Self { snapshots: usize::MAX, repeats_after: Some(Duration::ZERO) };

    pub(super) fn for_rule(rule: RuleId) -> Self {
        if rule == RuleId::StateSerializable || compares_releases(rule) { Self::LAST } else { Self::EACH }
    }
}

/// Whether a `state.` rule takes the previous release too.
pub fn compares_releases(rule: RuleId) -> bool {
    matches!(rule, RuleId::StateSameAsOld | RuleId::StateOldDataOpens)
}

pub struct Tracer<'a> {
    variables: &'a Variables<'a>,
    actors: &'a Actors<'a>,
    listener: &'a Listener,
    reads: &'a [Step],
    tracing: Tracing,
    reader: FeatureReader,
    pub trace: RefCell<Trace>,
    /// The answers to the step that is under way, by the numbers of its calls.
    answers: RefCell<BTreeMap<u64, Answer>>,
}

/// Whether a step changes the state, and so gets a moment in the trace.
fn is_moment(step: &Step) -> bool {
    matches!(step.action, Action::Call(_) | Action::Parallel(_) | Action::Server(_))
}

fn source_of(step: &Step) -> String {
    match &step.action {
        Action::Call(call) => call.tool.clone(),
        Action::Request(request) => request.params["uri"].as_str().unwrap_or(&request.method).to_owned(),
        _ => String::new(),
    }
}

fn arguments_of(step: &Step) -> Value {
    if let Action::Call(call) = &step.action { call.with.clone() } else { Value::Null }
}

impl<'a> Tracer<'a> {
    pub fn new(
        variables: &'a Variables<'a>,
        actors: &'a Actors<'a>,
        listener: &'a Listener,
        judge: &'a Step,
        tracing: Tracing,
    ) -> Self {
        let steps =
            variables.scenario.steps.iter().flat_map(|step| [step].into_iter().chain(step.parallel_steps()));
        let tools = steps.map(source_of).filter(|tool| !tool.is_empty()).collect();
        let reader = FeatureReader { nonce: variables.nonce.clone(), tools };
        let trace = Trace::new(&variables.nonce).into();
        Self {
            variables,
            actors,
            listener,
            reads: &judge.reads,
            tracing,
            reader,
            trace,
            answers: RefCell::default(),
        }
    }

    /// Whether the step is a call that may end in any way, even by not being made.
    pub fn plays(step: &Step) -> bool {
        let asserts = !step.expect.is_empty() || step.snapshot.is_some() || step.within_ms.is_some();
        matches!(step.action, Action::Call(_)) && step.outcome == Some(ExpectedOutcome::Any) && !asserts
    }

    /// Plays such a call. True if it succeeded.
    pub async fn play(&self, step: &Step) -> Result<bool, NotPassed> {
        let answer = self.send(step).await?;
        let is_done = answer.is_done();
        self.answers.borrow_mut().insert(step.number, answer);
        Ok(is_done)
    }

    /// Notes a call that has been played elsewhere.
    pub fn note(&self, step: &Step, observed: &Observed) {
        self.answers.borrow_mut().insert(step.number, self.answer_of(step, &Value::Null, observed));
    }

    async fn send(&self, step: &Step) -> Result<Answer, NotPassed> {
        let session = self.actors.session(step.actor().flatten(), step.number).await?;
        let expander = self.variables.of(&session.actor.name);
        let outgoing = match &step.action {
            Action::Call(call) => tool_call(&session, &expander, call),
            Action::Request(request) => rpc_message(&session, &expander, request, true),
            _ => Err(Error::Usage("a read is a `call` or a `request`".into())),
        };
        let outgoing = match outgoing {
            Err(Error::UnknownVariable(_)) => {
                return Ok(Answer::without_reply(&source_of(step), CallEnding::NotMade));
            }
            outgoing => outgoing?,
        };
        let request = outgoing.message().map(|message| message.params().clone()).unwrap_or_default();
        let observed = SentMessage::send(&session, outgoing).finish(self.listener, true).await?;
        let answer = self.answer_of(step, &request, &observed);
        if !answer.is_done() {
            return Ok(answer);
        }
        for (name, save) in &step.save {
            if let Some(value) = save.find(&observed.subject, &|name| expander.variable(name))? {
                self.variables.save(None, name, value);
            }
        }
        Ok(answer)
    }

    fn answer_of(&self, step: &Step, request: &Value, observed: &Observed) -> Answer {
        let source = source_of(step);
        let mut answer = match observed.result {
            StepResult::Silent | StepResult::TurnedAway => {
                Answer::without_reply(&source, CallEnding::Unknown)
            }
            result => {
                Answer::new(&self.reader, &source, request, &observed.subject, result == StepResult::Refused)
            }
        };
        answer.evidence = self.variables.engine.recorder().evidence(Origin::Step(step.number));
        answer.evidence.retain(|entry| entry.frame().is_some());
        answer
    }

    /// Adds a step that has been played. A server action before the first call only prepares the run.
    pub fn finish(&self, step: &Step) {
        let mut trace = self.trace.borrow_mut();
        let mut answers = self.answers.take();
        let calls = [step].into_iter().chain(step.parallel_steps());
        let made: Vec<_> = calls
            .filter_map(|call| Some((call, arguments_of(call), answers.remove(&call.number)?)))
            .collect();
        if !made.is_empty() {
            trace.add_calls(made);
        } else if matches!(step.action, Action::Server(_)) && trace.moments.len() > 1 {
            trace.add_restart();
        }
    }

    /// Makes the reads if they are due before the first of the steps that are `left`.
    pub async fn read_before(&self, left: &[Step]) -> CheckResult {
        let Some(next) = left.first() else { return Ok(()) };
        let is_last = next.state_rule().is_some();
        let is_preparation =
            matches!(next.action, Action::Server(_)) && self.trace.borrow().moments.len() == 1;
        let is_due = (is_moment(next) || is_last) && !is_preparation;
        let moments_left = left.iter().filter(|step| is_moment(step)).count();
        if is_due && moments_left < self.tracing.snapshots {
            // What one of the reads changes when it is first made must not be put down to the call.
            if moments_left == 1 && left.last().and_then(Step::state_rule) == Some(RuleId::StateAnnotations) {
                self.snapshot().await?;
            }
            let snapshot = self.snapshot().await?;
            self.trace.borrow_mut().set_snapshot(snapshot);
        }
        if is_last && let Some(pause) = self.tracing.repeats_after {
            if !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
            let repeated = self.snapshot().await?;
            self.trace.borrow_mut().repeated = repeated;
        }
        Ok(())
    }

    async fn snapshot(&self) -> Result<Vec<Answer>, NotPassed> {
        let mut answers = Vec::new();
        for read in self.reads {
            answers.push(self.send(read).await?);
        }
        Ok(answers)
    }
}
