//! One run of a scenario's steps.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::{LocalBoxFuture, join_all};
use mcprove_core::catalogue::RuleId;
use mcprove_core::error::Error;
use mcprove_core::script::{Action, ExpectedOutcome, Scenario, ServerAction, Step, expect};
use mcprove_core::seconds::duration;
use mcprove_core::state::{Answer, Happening, Moment, restarts};
use mcprove_core::transcript::{Entry, Origin};
use mcprove_core::typo;
use mcprove_core::violation::{Cause, CheckResult, NotPassed, Violation, inconclusive, skip};
use mcprove_core::wire::List;
use mcprove_net::session::Session;
use mcprove_net::transport::{Outgoing, Retry};
use serde_json::Value;
use tokio::time::Instant;

use super::actors::Actors;
use super::assertions::assess;
use super::history::HistoryRecorder;
use super::listener::Listener;
use super::messages::{SentMessage, raw_input, rpc_message, tool_call};
use super::options::{RunOptions, RunOutcome, StepFailure};
use super::outside::{access_file, http_request, run_program};
use super::state_judge::StateJudge;
use super::tracer::{Tracer, Tracing};
use super::variables::Variables;
use crate::engine::{Engine, NOT_OURS_TO_STOP};
use crate::observed::{Observed, StepResult};
use crate::probes::run_probes_for;

/// Plays the steps until one fails, and leaves the server as a good client would.
pub fn run_scenario<'a>(
    engine: &'a Engine,
    scenario: &'a Scenario,
    options: RunOptions<'a>,
) -> LocalBoxFuture<'a, RunOutcome> {
    Box::pin(async move {
        let variables = Variables::new(engine, scenario, options.variables.cloned().unwrap_or_default());
        let actors = Actors::new(&variables, options.timeout);
        let listener = Listener::new(engine.recorder().position());
        let roles = scenario
            .contract
            .as_ref()
            .map(|contract| HistoryRecorder::new(contract, &variables, &actors, &listener));
        let tracer = scenario.steps.last().and_then(|judge| {
            let tracing = options.tracing.unwrap_or(Tracing::for_rule(judge.state_rule()?));
            Some(Tracer::new(&variables, &actors, &listener, judge, tracing))
        });
        let run = ScenarioRun {
            engine,
            scenario,
            options,
            variables: &variables,
            actors: &actors,
            listener: &listener,
            roles,
            tracer,
            telling_read: Cell::default(),
            started: RefCell::default(),
        };
        let failure = run.play().await.err();
        for sent in run.started.take().values().filter(|sent| !sent.is_settled()) {
            sent.cancel().await;
        }
        engine.recorder().judge_silences();
        actors.close().await;
        if scenario.all_steps().any(|step| step.action == Action::Server(ServerAction::Stop)) {
            // If it does not start, the next connection says why.
            engine.supervisor().resume().await.ok();
        }
        let history = run.roles.map(|roles| roles.history.into_inner()).unwrap_or_default();
        let trace = run.tracer.map(|tracer| tracer.trace.into_inner()).unwrap_or_default();
        RunOutcome {
            failure,
            history,
            trace,
            telling_read: run.telling_read.get(),
            variables: variables.shared(),
        }
    })
}

struct ScenarioRun<'a> {
    engine: &'a Engine,
    scenario: &'a Scenario,
    options: RunOptions<'a>,
    variables: &'a Variables<'a>,
    actors: &'a Actors<'a>,
    listener: &'a Listener,
    /// If the scenario has a contract.
    roles: Option<HistoryRecorder<'a>>,
    /// If the scenario ends in a `state.` rule.
    tracer: Option<Tracer<'a>>,
    telling_read: Cell<Option<usize>>,
    /// What steps with `start` have sent, by that name.
    started: RefCell<HashMap<String, SentMessage>>,
}

impl ScenarioRun<'_> {
    async fn play(&self) -> Result<(), StepFailure> {
        self.set_up()
            .await
            .map_err(|not_passed| StepFailure { not_passed, span: self.scenario.span.clone() })?;
        for (at, step) in self.scenario.steps.iter().enumerate() {
            self.listener.begin_step(self.engine.recorder().position());
            let Some(tracer) = &self.tracer else {
                self.play_step(step).await?;
                continue;
            };
            if let Err(not_passed) = tracer.read_before(&self.scenario.steps[at..]).await {
                return self.judge_failed_read(tracer, step, not_passed);
            }
            self.play_step(step).await?;
            tracer.finish(step);
        }
        if let Some(last) = self.scenario.steps.last() {
            for session in self.actors.open_sessions() {
                session
                    .check_alive()
                    .await
                    .require()
                    .map_err(|not_passed| self.failure(last, &[], not_passed))?;
            }
        }
        Ok(())
    }

    /// A server that does not come back after a kill breaks the rule about restarts.
    fn judge_failed_read(
        &self,
        tracer: &Tracer<'_>,
        step: &Step,
        not_passed: NotPassed,
    ) -> Result<(), StepFailure> {
        let rule = RuleId::StateRestartKeeps;
        let trace = tracer.trace.borrow();
        let follows_restart =
            matches!(trace.moments.last(), Some(Moment { happening: Happening::Restart, .. }));
        if !follows_restart || step.state_rule() != Some(rule) || self.options.tracing.is_some() {
            return Err(self.failure(step, &[], not_passed));
        }
        let fault = restarts::unreadable_store(&trace, &not_passed.to_string(), None);
        self.options.ledger.observe(self.engine.key(rule), Err(fault.violation.into()));
        Ok(())
    }

    async fn judge_state(&self, step: &Step, rule: RuleId) -> CheckResult {
        let (Some(tracer), None) = (&self.tracer, self.options.tracing) else {
            return Ok(());
        };
        let trace = tracer.trace.borrow().clone();
        // Shrinking must not keep a call whose value no step saves, since such a scenario cannot be read.
        if !self.scenario.steps.iter().all(|step| self.scenario.has_values_for(step)) {
            return Err(inconclusive("a step needs a value that no step saves"));
        }
        // Further runs may restart the server.
        self.actors.close().await;
        let judge =
            StateJudge { engine: self.engine, scenario: self.scenario, trace: &trace, play: run_scenario };
        let result = match Box::pin(judge.judge(step, rule)).await {
            Ok(Some(Ok(()))) => Ok(()),
            Ok(Some(Err(fault))) => {
                self.telling_read.set(fault.read);
                Err(fault.violation.into())
            }
            // A fix may take away what the rule was about, such as an annotation.
            Ok(None)
                if trace.calls().any(|call| call.answer.is_done())
                    && trace.last_snapshot().iter().any(Answer::is_done) =>
            {
                return Ok(());
            }
            Ok(None) => return Err(inconclusive(format!("the steps did not put `{rule}` to the test"))),
            Err(skipped @ NotPassed::Skip(_)) => Err(skipped),
            Err(other) => return Err(other),
        };
        self.options.ledger.observe(self.engine.key(rule), result);
        Ok(())
    }

    async fn set_up(&self) -> CheckResult {
        self.actors.wake_server().await?;
        for (name, value) in self.scenario.all_vars() {
            self.variables.set(None, name, self.variables.of("").value(value)?);
        }
        match &self.roles {
            Some(roles) => roles.set_up().await,
            None => Ok(()),
        }
    }

    fn play_step<'b>(&'b self, step: &'b Step) -> LocalBoxFuture<'b, Result<(), StepFailure>> {
        Box::pin(async move {
            match &step.action {
                Action::Parallel(together) => self.play_together(step, together).await,
                _ => self.play_single(step, step).await.map(drop),
            }
        })
    }

    /// Whether the step succeeded. `expectations` is the step, or a copy that expects less.
    async fn play_single(&self, step: &Step, expectations: &Step) -> Result<bool, StepFailure> {
        if let Some(tracer) = &self.tracer
            && Tracer::plays(expectations)
            && step.start.is_none()
            && !step.drop
        {
            return tracer.play(step).await.map_err(|not_passed| self.failure(step, &[], not_passed));
        }
        let start = Instant::now();
        let acted =
            Box::pin(self.act(step)).await.map_err(|not_passed| self.failure(step, &[], not_passed))?;
        let Some(mut observed) = acted else { return Ok(false) };
        if let (Some(tracer), Action::Call(_)) = (&self.tracer, &step.action) {
            tracer.note(step, &observed);
        }
        if observed.elapsed.is_zero() {
            observed.elapsed = start.elapsed();
        }
        let Err((keys, mut not_passed)) =
            assess(expectations, &observed, self.variables, self.options.snapshots)
        else {
            self.require_listed_tool(step).await.map_err(|not_passed| self.failure(step, &[], not_passed))?;
            return Ok(observed.result == StepResult::Done);
        };
        if let (NotPassed::Fail(violation), None) = (&mut not_passed, &self.scenario.finding) {
            violation.symptom.place = Some(keys.join(" ")).filter(|place| !place.is_empty());
            violation.symptom.refused = observed.result == StepResult::Refused;
            violation.symptom.code = observed.subject["error"]["code"].as_i64();
        }
        Err(self.failure(step, &keys, not_passed))
    }

    /// Any call to a misspelt tool is refused, so that refusal proves nothing unless the step looks at it.
    async fn require_listed_tool(&self, step: &Step) -> CheckResult {
        let Action::Call(call) = &step.action else { return Ok(()) };
        if step.outcome != Some(ExpectedOutcome::Refused) || !step.expect.is_empty() {
            return Ok(());
        }
        let session = self.actors.session(call.actor.as_deref(), step.number).await?;
        let name = self.variables.of(&session.actor.name).text(&call.tool)?;
        let is_named = |tool: &Value| List::Tools.name_of(tool) == name;
        if self.engine.sessions.listed_tools().iter().any(is_named) {
            return Ok(());
        }
        let listing = session.on_behalf_of(Origin::Control).list_if_declared(List::Tools).await;
        if listing.items().any(is_named) {
            return Ok(());
        }
        let suggestion = typo::suggestion(&name, listing.names());
        Err(inconclusive(format!(
            "`{name}` is not in tools/list, so its refusal proves nothing; if that is meant, `expect` its error{suggestion}"
        )))
    }

    async fn play_together(&self, whole: &Step, steps: &[Step]) -> Result<(), StepFailure> {
        // Connecting comes first, so that it does not stagger the start.
        for step in steps {
            if let Some(actor) = step.actor() {
                self.actors
                    .session(actor, step.number)
                    .await
                    .map_err(|error| self.failure(step, &[], error.into()))?;
            }
        }
        let play = async |step: &Step| match (&whole.ok, step.outcome) {
            // Where the successes are counted, each step may be refused.
            (Some(_), None) => {
                self.play_single(step, &Step { outcome: Some(ExpectedOutcome::Any), ..step.clone() }).await
            }
            _ => self.play_single(step, step).await,
        };
        let succeeded: Vec<bool> =
            join_all(steps.iter().map(play)).await.into_iter().collect::<Result<_, _>>()?;
        let count = succeeded.into_iter().filter(|has_succeeded| *has_succeeded).count();
        match &whole.ok {
            Some(wanted) if !matches!(expect::judge("$", wanted, &count.into()), Ok(Ok(()))) => {
                let mut violation = Violation::new(
                    format!("{wanted} of the steps to succeed"),
                    format!("{count} of {} did", steps.len()),
                );
                violation.evidence = self.evidence_of(steps);
                Err(self.failure(whole, &["ok"], violation.caused_by(Cause::Assertion).into()))
            }
            _ => Ok(()),
        }
    }

    /// The frames of these steps in this run, in the order of the wire.
    fn evidence_of<'s>(&self, steps: impl IntoIterator<Item = &'s Step>) -> Vec<Arc<Entry>> {
        let mut evidence: Vec<_> = steps
            .into_iter()
            .flat_map(|step| self.engine.recorder().evidence(Origin::Step(step.number)))
            .collect();
        evidence.retain(|entry| entry.sequence > self.listener.beginning && entry.frame().is_some());
        evidence.sort_by_key(|entry| entry.sequence);
        evidence
    }

    /// `keys` lead to the part of the step that failed.
    fn failure(&self, step: &Step, keys: &[&str], mut not_passed: NotPassed) -> StepFailure {
        if let NotPassed::Fail(violation) = &mut not_passed {
            // A saved finding is known by its rule and subject.
            if self.scenario.finding.is_none() {
                violation.symptom.step = Some(step.identity.clone());
            }
            if violation.evidence.is_empty() {
                violation.evidence = self.engine.recorder().evidence(Origin::Step(step.number));
                violation.evidence.retain(|entry| entry.sequence > self.listener.beginning);
            }
        }
        StepFailure { not_passed, span: keys.iter().fold(step.span.clone(), |span, key| span.inner(key)) }
    }

    /// `None` for a step that has no outcome to assert on.
    async fn act(&self, step: &Step) -> Result<Option<Observed>, NotPassed> {
        let actor = step
            .actor()
            .map_or(step.named_actor().unwrap_or_default(), |named| self.scenario.actor_or_default(named));
        let session = async || self.actors.session(Some(actor), step.number).await;
        let expander = self.variables.of(actor);
        match &step.action {
            Action::Call(call) => {
                return self.send(step, &session().await?, |to| tool_call(to, &expander, call)).await;
            }
            Action::Request(given) => {
                return self
                    .send(step, &session().await?, |to| rpc_message(to, &expander, given, true))
                    .await;
            }
            Action::Notify(given) => {
                return self
                    .send(step, &session().await?, |to| rpc_message(to, &expander, given, false))
                    .await;
            }
            Action::Raw(raw) => {
                return self.send(step, &session().await?, |_| raw_input(&expander, raw)).await;
            }
            Action::Await(name) => {
                return Ok(Some(self.take_started(name)?.finish(self.listener, step.reads_content()).await?));
            }
            Action::Http(request) => {
                return Ok(Some(http_request(self.variables, &expander, request).await?));
            }
            Action::Run(program) => return Ok(Some(run_program(self.variables, program).await?)),
            Action::File(file) => return Ok(Some(access_file(&expander, file, &step.span)?)),
            Action::Play(play) => return self.roles()?.play(&session().await?, play, step).await,
            Action::Receive(receive) => {
                let filter = expander.value(&receive.filter.clone().into())?;
                return self.listener.receive(&session().await?, receive, &filter).await.map(Some);
            }
            Action::Silence(silence) => {
                let filter = expander.value(&silence.filter.clone().into())?;
                self.listener.expect_silence(&session().await?, silence, &filter).await?;
            }
            Action::Subscribe(given) => {
                self.listener.subscribe(&session().await?, expander.words(&given.resources)?).await?
            }
            Action::Answer(answers) => {
                let session = session().await?;
                for (_, method, result) in answers.given() {
                    session.link().set_answer(method, expander.value(result)?);
                }
            }
            Action::Cancel(name) => self.take_started(name)?.cancel().await,
            Action::Disconnect(actor) => {
                self.record_notifications();
                self.actors.disconnect(actor).await;
            }
            Action::Server(action) => self.act_on_server(*action).await?,
            Action::Check(rule) => {
                let next = run_probes_for(self.engine, session().await?, *rule, self.options.ledger).await;
                self.actors.replace(actor, next);
            }
            Action::Judge(name) => match step.state_rule() {
                Some(rule) => self.judge_state(step, rule).await?,
                None => self.roles()?.judge(*name, self.options.ledger).await?,
            },
            Action::Verify(file) => {
                let verify = self
                    .options
                    .verify
                    .ok_or_else(|| inconclusive("only `mcprove run` plays a `verify` step"))?;
                verify(self.engine, step.span.beside(file)).await?;
            }
            Action::Pause(seconds) => tokio::time::sleep(duration(*seconds)?).await,
            Action::Parallel(_) => return Err(inconclusive("`parallel` cannot run in parallel")),
        }
        Ok(None)
    }

    async fn send(
        &self,
        step: &Step,
        session: &Session,
        build: impl FnOnce(&Session) -> Result<Outgoing, Error>,
    ) -> Result<Option<Observed>, NotPassed> {
        let mut outgoing = build(session)?;
        let is_awaited_here =
            |later: &&Step| matches!(&later.action, Action::Await(name) if step.start.as_ref() == Some(name));
        let asserting = self.scenario.all_steps().find(is_awaited_here).unwrap_or(step);
        // A step that asserts on the status or the time is about the first reply.
        if asserting.reads_status() || asserting.within_ms.is_some() {
            outgoing.retry = Retry::Never;
        }
        let sent = SentMessage::send(session, outgoing);
        match &step.start {
            Some(name) => drop(self.started.borrow_mut().insert(name.clone(), sent)),
            None if step.drop => sent.lose_reply().await,
            None => return sent.finish(self.listener, step.reads_content()).await.map(Some),
        }
        Ok(None)
    }

    fn take_started(&self, name: &str) -> Result<SentMessage, NotPassed> {
        self.started
            .borrow_mut()
            .remove(name)
            .ok_or_else(|| inconclusive(format!("`{name}` was awaited or cancelled before")))
    }

    fn roles(&self) -> Result<&HistoryRecorder<'_>, NotPassed> {
        self.roles.as_ref().ok_or_else(|| inconclusive("the scenario has no contract"))
    }

    fn record_notifications(&self) {
        if let Some(roles) = &self.roles {
            roles.record_notifications();
        }
    }

    async fn act_on_server(&self, action: ServerAction) -> CheckResult {
        if !self.engine.supervisor().is_ours() {
            return skip(NOT_OURS_TO_STOP);
        }
        if action != ServerAction::Start {
            self.record_notifications();
            if action == ServerAction::Relaunch {
                self.actors.close().await;
                self.engine.sessions.shut_down_server().await;
            } else {
                self.actors.abandon_target().await;
                self.engine.sessions.kill_server().await;
            }
            if let Some(roles) = &self.roles {
                roles.note_restart();
            }
        }
        if action == ServerAction::Reset {
            self.engine.supervisor().expanded.scratch.refill()?;
        }
        if action != ServerAction::Stop {
            self.engine.supervisor().resume().await?;
            self.actors.wake_server().await?;
        }
        Ok(())
    }
}
