//! Calls that feed earlier results into later arguments, with cancellations, reconnects and a second actor.

use std::collections::HashMap;

use fastrand::Rng;
use mcprove_core::catalogue::RuleId;
use mcprove_core::error::Error;
use mcprove_core::script::{Action, ExpectedOutcome, Step, ToolCall};
use mcprove_core::template;
use mcprove_core::wire::Transport;
use mcprove_core::wire::message::{items, members};
use mcprove_net::actor::Actor;
use mcprove_net::session::{CallOutcome, Liveness, Session};
use serde_json::Value;

use super::oracle;
use super::oracle::Suspicion;
use super::run::{Budget, Counts, FuzzRun};
use super::seeds::refresh_seed;
use super::subject::Subject;
use crate::engine::Task;
use crate::observed::Observed;
use crate::triage::planned;

pub const NAME: &str = "(sequences)";
const ACTORS: [&str; 2] = ["ana", "ben"];
const MAX_VALUES_PER_RESULT: usize = 32;
/// A tool is left out once it has crashed the server or timed out, and the run ends after this many.
const MAX_SETBACKS: usize = 4;

/// A value of an earlier result, and where a scenario finds it.
struct EarlierValue {
    step: usize,
    path: String,
    key: String,
    value: Value,
}

struct Sequence<'a> {
    run: FuzzRun<'a>,
    steps: Vec<Step>,
    pool: Vec<EarlierValue>,
    sessions: HashMap<&'static str, Session>,
    /// The session that was dropped last. Only one is left open, since a server may limit their number.
    abandoned: Option<Session>,
    /// How far the ledger has been read.
    position: u64,
}

pub fn try_sequences<'a>(run: FuzzRun<'a>, tools: &'a [Subject], budget: Budget) -> Task<'a, ()> {
    Box::pin(async move {
        let mut random = Rng::with_seed(budget.seed);
        let mut counts = Counts::default();
        let mut tools = run.sound_tools(tools);
        let least = tools.len().saturating_sub(MAX_SETBACKS);
        while counts.calls < budget.cases && tools.len() > least {
            run.show_progress(NAME, &counts);
            let before = counts.calls;
            let mut sequence = Sequence {
                run,
                steps: Vec::new(),
                pool: Vec::new(),
                sessions: HashMap::new(),
                abandoned: None,
                position: run.ledger_position(),
            };
            // A few tools at a time meet each other's results more often.
            let chosen: Vec<&Subject> =
                (0..random.usize(2..=4)).filter_map(|_| random.choice(&tools).copied()).collect();
            for tool in &chosen {
                refresh_seed(run, tool).await?;
            }
            for _ in 0..random.usize(2..=12) {
                let Some(tool) = random.choice(&chosen) else { break };
                if !sequence.advance(tool, &mut random, &mut counts).await? {
                    tools.retain(|other| other.name != tool.name);
                    break;
                }
            }
            for session in
                sequence.sessions.values().filter(|session| session.transport() != Transport::Stdio)
            {
                session.close().await;
            }
            if let Some(session) = sequence.abandoned {
                session.close_abandoned().await;
            }
            if run.is_time_up(budget) || counts.calls == before {
                break;
            }
        }
        if counts.accepted > 0 {
            run.pass(RuleId::FuzzCrash, NAME);
            run.pass(RuleId::FuzzHang, NAME);
        }
        run.tabulate(NAME, &counts);
        Ok(())
    })
}

impl Sequence<'_> {
    /// The session of one of the actors, who now and then has dropped the last one.
    async fn some_session(&mut self, random: &mut Rng) -> Result<(&'static str, Session), Error> {
        let actor = ACTORS[usize::from(random.u8(..4) == 0)];
        if random.u8(..12) == 0
            && self.run.engine.transport() != Transport::Stdio
            && let Some(session) = self.sessions.remove(actor)
        {
            session.abandon().await;
            if let Some(earlier) = self.abandoned.replace(session) {
                earlier.close_abandoned().await;
            }
            self.steps.push(Action::Disconnect(actor.into()).into());
        }
        let session = match self.sessions.get(actor).filter(|session| session.is_up()) {
            Some(session) => session.clone(),
            None => {
                self.run.engine.sessions.connect(Actor { name: actor.into(), ..Actor::default() }).await?
            }
        };
        self.sessions.insert(actor, session.clone());
        Ok((actor, session))
    }

    /// One more call. False if it cost the server or a timeout.
    async fn advance(
        &mut self,
        tool: &Subject,
        random: &mut Rng,
        counts: &mut Counts,
    ) -> Result<bool, Error> {
        let (actor, session) = self.some_session(random).await?;
        let Some((arguments, with)) = self.arguments(tool, random) else { return Ok(true) };
        let written = ToolCall {
            actor: Some(actor.into()),
            tool: template::literal_text(&tool.name),
            with,
            ..ToolCall::default()
        };
        let step = Step::from(Action::Call(written));
        let mut call = session.send(tool.request(&session, arguments));
        counts.calls += 1;
        let outcome = if random.u8(..8) == 0 {
            let name = format!("call{}", self.steps.len());
            self.steps.extend([Step { start: Some(name.clone()), ..step }, Action::Cancel(name).into()]);
            session.cancel(&call).await;
            if let Liveness::Down(outage) = session.check_alive().await {
                Some(CallOutcome::Down(outage))
            } else {
                None
            }
        } else {
            self.steps.push(Step { outcome: Some(ExpectedOutcome::Any), ..step });
            Some(session.wait(&mut call).await)
        };
        let mut own = None;
        match &outcome {
            Some(CallOutcome::Down(outage)) => own = Suspicion::of_outage(outage, &tool.name),
            Some(outcome @ (CallOutcome::Succeeded(reply) | CallOutcome::Refused(reply))) => {
                own = oracle::breakdown(reply, tool);
                counts.add_reply(reply);
                self.collect_values(&Observed::of_call(outcome, false).subject);
            }
            Some(CallOutcome::Dropped(_)) => self.run.engine.recorder().judge_silences(),
            _ => {}
        }
        for suspicion in self.run.wire_faults(&mut self.position, &tool.name).into_iter().chain(own) {
            if !self.run.is_known(suspicion.rule, &suspicion.subject) {
                let mut steps = self.steps.clone();
                if let Some(last) = steps.pop() {
                    steps.push(oracle::asserting(suspicion.rule, last));
                }
                self.run.triage(suspicion.with_suspects(vec![planned(&steps)])).await;
                self.position = self.run.ledger_position();
            }
        }
        Ok(!matches!(outcome, Some(CallOutcome::Down(_) | CallOutcome::Slow(_))))
    }

    /// Valid arguments as they are sent, and as the scenario writes them, with variables for what was fed in.
    fn arguments(&mut self, tool: &Subject, random: &mut Rng) -> Option<(Value, Value)> {
        let mut sent = tool.near_seed(random).filter(Value::is_object)?;
        let has_recipe =
            self.run.engine.context.learned.recipe(&tool.name).is_some_and(|recipe| !recipe.setup.is_empty());
        let mut written = template::literal(&sent);
        for (name, _) in members(&tool.tool["inputSchema"]["properties"]) {
            let lower = name.to_lowercase();
            let is_alike =
                |earlier: &&EarlierValue| lower.ends_with(&earlier.key) || earlier.key.ends_with(&lower);
            let alike: Vec<&EarlierValue> = self.pool.iter().filter(is_alike).collect();
            // What a set-up has made is seldom worth replacing.
            if has_recipe && random.u8(..4) > 0 {
                continue;
            }
            let mut chosen = if random.u8(..8) > 0 { random.choice(alike) } else { None };
            if chosen.is_none() && random.u8(..4) == 0 {
                chosen = random.choice(&self.pool);
            }
            let Some(fed) = chosen else { continue };
            let mut changed = sent.clone();
            changed[name] = fed.value.clone();
            if tool.generator.accepts(&changed) && tool.permits(&changed) {
                let variable =
                    format!("v{}{}", fed.step, fed.path.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
                written[template::literal_text(name)] = format!("${{{variable}}}").into();
                self.steps[fed.step].save.insert(variable, fed.path.clone().into());
                sent = changed;
            }
        }
        Some((sent, written))
    }

    fn collect_values(&mut self, result: &Value) {
        let step = self.steps.len() - 1;
        let limit = self.pool.len() + MAX_VALUES_PER_RESULT;
        let root = if result["structuredContent"].is_object() { "structuredContent" } else { "json" };
        let mut places =
            std::collections::VecDeque::from([(format!("$.{root}"), String::new(), &result[root])]);
        while self.pool.len() < limit
            && let Some((path, key, value)) = places.pop_front()
        {
            // An address in a result may be a real one, which must not be handed to a tool.
            let is_handle =
                value.as_str().is_some_and(|text| text.len() < 200 && !text.contains(['.', '/', '@']));
            if is_handle || value.is_i64() {
                self.pool.push(EarlierValue {
                    step,
                    path: path.clone(),
                    key: key.clone(),
                    value: value.clone(),
                });
            }
            let named = members(value).filter(|(name, _)| {
                name.starts_with(char::is_alphabetic)
                    && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            });
            places
                .extend(named.map(|(name, member)| (format!("{path}.{name}"), name.to_lowercase(), member)));
            places.extend(
                items(value)
                    .iter()
                    .take(2)
                    .zip(0..)
                    .map(|(item, at)| (format!("{path}[{at}]"), key.clone(), item)),
            );
        }
    }
}
