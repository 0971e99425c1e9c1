//! Calling each tool that may be called, once, so that other probes know what the tools are like.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Peer, skip};
use crate::{
    monitor::{Halt, Violation},
    schema::{Generator, Plain},
    session::{List, Session},
    sync::{Locked, unique_number},
    transport::{NoReply, Outgoing, Reply},
};

/// How long a tool is told to take: long enough to overlap with another request, and no longer.
pub const PAUSE: Duration = Duration::from_millis(40);

pub struct Trial {
    pub tool: Value,
    pub generator: Generator,
    pub arguments: Value,
    /// `None` if the tool did not answer in time.
    pub reply: Option<Reply>,
    pub elapsed: Duration,
    /// Whether a marker in its arguments comes back in its result.
    pub echoes: bool,
}

/// Text that occurs nowhere else.
pub fn marker() -> String {
    format!("mcprove{}x", unique_number())
}

impl Trial {
    pub fn name(&self) -> &str {
        List::Tools.name_of(&self.tool)
    }

    pub fn succeeded(&self) -> bool {
        self.reply.as_ref().is_some_and(|reply| !reply.is_refusal())
    }

    /// Whether an argument tells the tool how long to take.
    pub fn can_be_paced(&self) -> bool {
        self.paced(Duration::from_secs(2)) != self.arguments
    }

    pub fn paced(&self, pause: Duration) -> Value {
        self.generator.plain(Plain { marker: None, pause }).unwrap_or_else(|| self.arguments.clone())
    }

    pub fn marked(&self, marker: &str) -> Option<Value> {
        self.generator
            .plain(Plain { marker: Some(marker), pause: PAUSE })
            .filter(|made| made.to_string().contains(marker))
    }

    pub fn params(&self, arguments: Value) -> Value {
        json!({ "name": self.name(), "arguments": arguments, "_meta": { "progressToken": marker() } })
    }

    pub fn call(&self, session: &Session, arguments: Value) -> Outgoing {
        session.request("tools/call", self.params(arguments))
    }
}

impl Peer {
    /// The tools that may be called, each tried once.
    pub async fn trials(&self) -> Result<&[Trial], Halt> {
        let trials = self.survey.trials.get_or_try_init(|| self.try_tools()).await?;
        if trials.is_empty() { skip("no tool may be called; see --allow-tool") } else { Ok(trials) }
    }

    /// A tool whose result repeats its arguments; the slowest, since overlap shows most.
    pub async fn echoing_tool(&self) -> Result<&Trial, Halt> {
        let echoing = self.trials().await?.iter().filter(|trial| trial.echoes);
        let is_slow = |trial: &&Trial| trial.elapsed >= PAUSE && trial.can_be_paced();
        let found = echoing.clone().find(is_slow).or(echoing.min_by_key(|trial| trial.elapsed));
        found.map_or_else(|| skip("no tool that may be called repeats its arguments"), Ok)
    }

    /// A tool that answers, but takes long enough to be caught running.
    pub async fn slow_tool(&self) -> Result<&Trial, Halt> {
        let slow = self.trials().await?.iter().filter(|trial| trial.succeeded() && trial.elapsed >= PAUSE);
        let found = slow.clone().find(|trial| trial.can_be_paced());
        // A first call is often slow only because it is the first.
        let found =
            found.or(slow.filter(|trial| trial.elapsed > PAUSE * 10).min_by_key(|trial| trial.elapsed));
        found.map_or_else(|| skip("no tool that may be called runs long enough"), Ok)
    }

    async fn try_tools(&self) -> Result<Vec<Trial>, Halt> {
        let mut trials = Vec::new();
        let allowed =
            self.listing(List::Tools).items().filter(|tool| self.server().settings.permissions.allows(tool));
        for tool in allowed.filter(|tool| tool["execution"]["taskSupport"] != "required") {
            let (name, deadly_tools) = (List::Tools.name_of(tool), &self.survey.run.deadly_tools);
            if deadly_tools.locked().iter().filter(|deadly| *deadly == name).count() > 1 {
                continue;
            }
            let note_death = |_: &Halt| deadly_tools.locked().push(name.to_owned());
            let usable = Generator::new(&tool["inputSchema"]).and_then(|generator| {
                let arguments = generator.plain(Plain { marker: None, pause: PAUSE });
                Ok((generator, arguments.ok_or(crate::schema::Unusable::Unsatisfied)?))
            });
            let (generator, arguments) = match usable {
                Ok(usable) => usable,
                Err(cause) => {
                    self.record_as("tools.schema.usable", Err(Halt::Fail(cause.violation(name))));
                    continue;
                }
            };
            let (tool, start) = (tool.clone(), Instant::now());
            let mut trial =
                Trial { tool, generator, arguments, reply: None, elapsed: Duration::ZERO, echoes: false };
            trial.reply = self
                .call(&trial, trial.call(&self.session, trial.arguments.clone()))
                .await
                .inspect_err(note_death)?;
            trial.elapsed = start.elapsed();
            let marker = marker();
            if let Some(marked) = trial.marked(&marker) {
                let reply =
                    self.call(&trial, trial.call(&self.session, marked)).await.inspect_err(note_death)?;
                trial.echoes =
                    reply.is_some_and(|reply| !reply.is_refusal() && reply.text().contains(&marker));
            }
            trials.push(trial);
        }
        Ok(trials)
    }

    /// Calls a tool. A slow one is cancelled and noted: it is no hang while the server answers others.
    pub async fn call(&self, trial: &Trial, outgoing: Outgoing) -> Result<Option<Reply>, Halt> {
        let (slow_tools, timeout) = (&self.survey.run.slow_tools, self.session.timeout);
        if !slow_tools.locked().contains(trial.name()) {
            let call = self.session.send(outgoing);
            match call.reply(timeout).await {
                Ok(reply) => return Ok(Some(reply).filter(|reply| !reply.is_turned_away())),
                Err(NoReply::TimedOut(_)) => self.session.cancel(&call).await,
                Err(NoReply::Unreadable) => return Ok(None),
                Err(NoReply::Ended(_)) => return Ok(self.session.pulse().await.map(|_| None)?),
            }
            self.session.pulse().await?;
            slow_tools.locked().insert(trial.name().to_owned());
        }
        let slow = Violation::new("a result in time (--timeout)", NoReply::TimedOut(timeout).to_string());
        self.record_as("tools.call.in-time", Err(Halt::Fail(slow.about(trial.name()))));
        Ok(None)
    }
}
