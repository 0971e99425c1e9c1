//! Calling each tool that may be called, once, so that other probes know what the tools are like.

use futures_util::future::LocalBoxFuture;
use mcprove_core::catalogue::RuleId;
use mcprove_core::violation::{NotPassed, Violation, inconclusive, skip};
use mcprove_core::wire::List;
use mcprove_net::session::CallOutcome;
use mcprove_net::transport::{NoReply, Outgoing, Reply};
use serde_json::Value;
use tokio::time::Instant;

use super::peer::Peer;
use super::trial::{PAUSE, ToolTrial, marker, unusable_schema};

impl Peer {
    /// The tools that may be called, each tried once.
    pub async fn trials(&self) -> Result<&[ToolTrial], NotPassed> {
        let trials = self.context.trials.get_or_try_init(|| self.try_tools()).await?;
        if trials.is_empty() { skip("no tool may be called; see --allow-tool") } else { Ok(trials) }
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

    fn try_tools(&self) -> LocalBoxFuture<'_, Result<Vec<ToolTrial>, NotPassed>> {
        Box::pin(async {
            let crashing_tools = &self.context.memory.crashing_tools;
            let mut trials = Vec::new();
            let allowed = self
                .listing(List::Tools)
                .items()
                .filter(|tool| self.supervisor().settings.permissions.allows(tool));
            for tool in allowed.filter(|tool| tool["execution"]["taskSupport"] != "required") {
                let name = List::Tools.name_of(tool);
                if crashing_tools.borrow().iter().filter(|crashing| *crashing == name).count() > 1 {
                    continue;
                }
                match ToolTrial::untried(tool) {
                    Ok(trial) => {
                        let tried = self.try_tool(trial).await;
                        trials
                            .push(tried.inspect_err(|_| crashing_tools.borrow_mut().push(name.to_owned()))?);
                    }
                    Err(cause) => {
                        self.record_as(RuleId::ToolsSchemaUsable, Err(unusable_schema(name, &cause).into()))
                    }
                }
            }
            Ok(trials)
        })
    }

    async fn try_tool(&self, mut trial: ToolTrial) -> Result<ToolTrial, NotPassed> {
        let start = Instant::now();
        trial.reply = self.call(&trial, trial.call(&self.session, trial.arguments.clone())).await?;
        trial.elapsed = start.elapsed();
        let marker = marker();
        let mut marked = None;
        if let Some(arguments) = trial.marked(&marker) {
            marked = self.call(&trial, trial.call(&self.session, arguments)).await?;
            trial.echoes =
                marked.as_ref().is_some_and(|reply| !reply.is_refusal() && reply.text().contains(&marker));
        }
        for reply in trial.reply.iter().chain(&marked).filter(|reply| !reply.is_refusal()) {
            trial.usual_words.learn(reply.result().unwrap_or(&Value::Null));
        }
        Ok(trial)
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
