//! Finding a call that succeeds for each tool that may be called, so that other probes know what the tools are like.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use mcprove_core::arguments::names::is_marked_read_only;
use mcprove_core::catalogue::RuleId;
use mcprove_core::violation::{NotPassed, Violation, inconclusive, skip};
use mcprove_core::wire::List;
use mcprove_net::session::{CallOutcome, Session};
use mcprove_net::transport::{NoReply, Outgoing, Reply};
use serde_json::Value;

use super::context::ProbeContext;
use super::peer::Peer;
use super::trial::{PAUSE, ToolTrial, marker, unusable_schema};
use crate::learning::{Caller, LearningEffort, is_success, learn, prepare, requires_task};

/// A first run should be quick, so it gives up on arguments sooner than the fuzzer does.
const LEARNING_TIME: Duration = Duration::from_secs(5);

struct ProbeCaller<'a> {
    peer: &'a Peer,
    trials: &'a [ToolTrial],
    /// The refusal of each hopeless tool, which stands for its further attempts.
    refusals: RefCell<HashMap<String, Option<Reply>>>,
}

impl Caller for ProbeCaller<'_> {
    type Error = NotPassed;

    fn session(&self) -> LocalBoxFuture<'_, Result<Session, NotPassed>> {
        Box::pin(async { Ok(self.peer.session.clone()) })
    }

    fn call<'a>(
        &'a self,
        tool: &'a Value,
        arguments: &'a Value,
    ) -> LocalBoxFuture<'a, Result<Option<Reply>, NotPassed>> {
        Box::pin(async move {
            let name = List::Tools.name_of(tool);
            let Some(trial) = self.trials.iter().find(|trial| trial.name() == name) else { return Ok(None) };
            if let Some(refusal) = self.refusals.borrow().get(name) {
                return Ok(refusal.clone());
            }
            let reply = self.peer.call_noting_crash(trial, arguments.clone()).await?;
            if self.peer.context.memory.hopeless_tools.borrow().contains(name)
                && !reply.as_ref().is_some_and(is_success)
            {
                self.refusals.borrow_mut().insert(name.to_owned(), reply.clone());
            }
            Ok(reply)
        })
    }
}

impl Peer {
    /// The tools that may be called, each tried once.
    pub async fn trials(&self) -> Result<&[ToolTrial], NotPassed> {
        let trials = self.context.trials.get_or_try_init(|| self.try_tools()).await?;
        if trials.is_empty() { skip("no tool may be called; see --allow-writes") } else { Ok(trials) }
    }

    /// A tool whose result repeats its arguments; the slowest, since overlap shows most.
    pub async fn echoing_tool(&self) -> Result<&ToolTrial, NotPassed> {
        let echoing = self.trials().await?.iter().filter(|trial| trial.echoes);
        let is_slow = |trial: &&ToolTrial| trial.elapsed >= PAUSE && trial.can_be_paced();
        let found = echoing.clone().find(is_slow).or(echoing.min_by_key(|trial| trial.elapsed));
        found.map_or_else(|| skip("no tool that may be called repeats its arguments"), Ok)
    }

    /// A tool that answers, but takes long enough to be caught running.
    pub async fn slow_tool(&self) -> Result<&ToolTrial, NotPassed> {
        let slow = self.trials().await?.iter().filter(|trial| trial.succeeded() && trial.elapsed >= PAUSE);
        let found = slow.clone().find(|trial| trial.can_be_paced());
        // A first call is often slow only because it is the first.
        let found =
            found.or(slow.filter(|trial| trial.elapsed > PAUSE * 10).min_by_key(|trial| trial.elapsed));
        found.map_or_else(|| skip("no tool that may be called runs long enough"), Ok)
    }

    /// Arguments that the tool takes now. Those of a write may have been used up.
    pub async fn valid_arguments(&self, trial: &ToolTrial) -> Value {
        let learned = &self.context.run.learned;
        let prepared = match learned.recipe(trial.name()) {
            Some(recipe) if !is_marked_read_only(&trial.tool) || !recipe.setup.is_empty() => {
                prepare(&self.session, &recipe, learned).await
            }
            _ => None,
        };
        prepared.unwrap_or_else(|| trial.arguments.clone())
    }

    fn untried_tools(&self) -> Vec<ToolTrial> {
        let crashing_tools = self.context.memory.crashing_tools.borrow();
        let mut trials = Vec::new();
        for tool in self
            .listing(List::Tools)
            .items()
            .filter(|tool| self.supervisor().settings.permissions.allows(tool))
        {
            let name = List::Tools.name_of(tool);
            if requires_task(tool) || crashing_tools.iter().filter(|crashing| *crashing == name).count() > 1 {
                continue;
            }
            match ToolTrial::untried(tool, &self.context.run.learned.guard) {
                Ok(trial) => trials.push(trial),
                Err(cause) => {
                    self.record_as(RuleId::ToolsSchemaUsable, Err(unusable_schema(name, &cause).into()))
                }
            }
        }
        trials
    }

    fn try_tools(&self) -> LocalBoxFuture<'_, Result<Vec<ToolTrial>, NotPassed>> {
        Box::pin(async {
            let ProbeContext { run, ledger, memory, .. } = &*self.context;
            let untried = self.untried_tools();
            let tools: Vec<&Value> = untried.iter().map(|trial| &trial.tool).collect();
            let caller = ProbeCaller { peer: self, trials: &untried, refusals: RefCell::default() };
            let effort = LearningEffort { time: LEARNING_TIME, pause: PAUSE, ..LearningEffort::THOROUGH };
            let mut tried = learn(&caller, &tools, effort, &run.learned, ledger).await?;
            let mut trials = Vec::new();
            for mut trial in untried {
                let Some(call) = tried.remove(trial.name()) else { continue };
                if !call.succeeded() {
                    memory.hopeless_tools.borrow_mut().insert(trial.name().to_owned());
                }
                trial.essential = call.attempt.essential();
                trial.arguments = call.attempt.arguments;
                trial.reply = call.reply;
                trial.elapsed = call.elapsed;
                trials.push(self.try_marker(trial).await?);
            }
            Ok(trials)
        })
    }

    async fn try_marker(&self, mut trial: ToolTrial) -> Result<ToolTrial, NotPassed> {
        let marker = marker();
        let mut marked = None;
        if let Some(arguments) = trial.marked(&marker) {
            marked = self.call_noting_crash(&trial, arguments).await?;
            trial.echoes =
                marked.as_ref().is_some_and(|reply| is_success(reply) && reply.text().contains(&marker));
        }
        for reply in trial.reply.iter().chain(&marked).filter(|reply| !reply.is_refusal()) {
            trial.usual_words.learn(reply.result().unwrap_or(&Value::Null));
        }
        Ok(trial)
    }

    async fn call_noting_crash(
        &self,
        trial: &ToolTrial,
        arguments: Value,
    ) -> Result<Option<Reply>, NotPassed> {
        let called = self.call(trial, trial.call(&self.session, arguments)).await;
        if called.is_err() {
            self.context.memory.crashing_tools.borrow_mut().push(trial.name().to_owned());
        }
        called
    }

    /// Calls a tool. `None` if no reply came that is about the call. A slow tool is noted, and not waited for again.
    pub async fn call(&self, trial: &ToolTrial, outgoing: Outgoing) -> Result<Option<Reply>, NotPassed> {
        let slow_tools = &self.context.memory.slow_tools;
        if !slow_tools.borrow().contains(trial.name()) {
            match self.send(outgoing).await {
                CallOutcome::Slow(_) => _ = slow_tools.borrow_mut().insert(trial.name().to_owned()),
                CallOutcome::Down(outage) => return Err(inconclusive(outage.description)),
                outcome => return Ok(outcome.decisive().ok()),
            }
        }
        let slow = Violation::new(
            "a result in time (--timeout)",
            NoReply::TimedOut(self.session.timeout).to_string(),
        );
        self.record_as(RuleId::ToolsCallInTime, Err(slow.about(trial.name()).into()));
        Ok(None)
    }
}
