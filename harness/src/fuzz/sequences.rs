//! Calls that feed earlier results into later arguments, with cancellations, reconnects and a second actor.

use std::{collections::HashMap, time::Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    Ration,
    lab::{Counts, Lab, Sighting},
    oracle::{self, CRASH, HANG},
    subject::Subject,
};
use crate::{
    Error,
    scenario::observed::Observed,
    schema::{LONE_SURROGATE, Plain},
    session::{self, Actor, Session},
    template,
    transport::{NoReply, Transport},
    wire::message::{items, members},
};

pub const NAME: &str = "(sequences)";
const ACTORS: [&str; 2] = ["ana", "ben"];
const MAX_VALUES_PER_RESULT: usize = 32;
/// A tool is left out once it has crashed the server or timed out, and the run ends after this many.
const MAX_SETBACKS: usize = 4;

/// A value of an earlier result, and where a scenario finds it.
struct Fed {
    step: usize,
    path: String,
    key: String,
    value: Value,
}

#[derive(Default)]
struct Sequence {
    steps: Vec<Value>,
    pool: Vec<Fed>,
    sessions: HashMap<&'static str, Session>,
}

pub async fn run(lab: &mut Lab<'_>, tools: &[Subject], ration: Ration) -> Result<(), Error> {
    let start = lab.sending_time();
    let (mut random, mut counts) = (Rng::with_seed(ration.seed), Counts::default());
    let mut tools = lab.sound_tools(tools);
    let least = tools.len().saturating_sub(MAX_SETBACKS);
    while counts.calls < ration.cases && tools.len() > least {
        (lab.stage.server.settings.progress)(&format!(
            "{}: {NAME}, {} calls",
            lab.stage.revision,
            lab.calls + counts.calls
        ));
        let (mut sequence, before) = (Sequence::default(), counts.calls);
        // A few tools at a time meet each other's results more often.
        let cast: Vec<&Subject> =
            (0..random.usize(2..=4)).filter_map(|_| random.choice(&tools).copied()).collect();
        for _ in 0..random.usize(2..=12) {
            let Some(tool) = random.choice(&cast) else { break };
            if !sequence.advance(lab, tool, &mut random, &mut counts).await? {
                tools.retain(|other| other.name != tool.name);
                break;
            }
        }
        for session in sequence.sessions.values().filter(|session| session.transport() != Transport::Stdio) {
            session.close().await;
        }
        if ration.is_time_up(lab, start) || counts.calls == before {
            break;
        }
    }
    lab.pass(NAME, [CRASH, HANG].into_iter().filter(|_| counts.accepted > 0));
    lab.tabulate(NAME, &counts);
    Ok(())
}

impl Sequence {
    /// One more call. False if it cost the server or a timeout.
    async fn advance(
        &mut self,
        lab: &mut Lab<'_>,
        tool: &Subject,
        random: &mut Rng,
        counts: &mut Counts,
    ) -> Result<bool, Error> {
        let actor = ACTORS[usize::from(random.u8(..4) == 0)];
        if random.u8(..12) == 0
            && lab.stage.transport() != Transport::Stdio
            && let Some(session) = self.sessions.remove(actor)
        {
            session.abandon().await;
            self.steps.push(json!({ "disconnect": actor }));
        }
        let session = match self.sessions.get(actor) {
            Some(session) => session.clone(),
            None => lab.stage.connect(Actor { name: actor.into(), ..Actor::default() }).await?,
        };
        self.sessions.insert(actor, session.clone());
        let Some((arguments, written)) = self.arguments(tool, random) else { return Ok(true) };
        let mut step =
            json!({ "call": { "as": actor, "tool": template::literal_text(&tool.name), "with": written } });
        let call = session.send(tool.request(&session, arguments));
        counts.calls += 1;
        let outcome = if random.u8(..8) == 0 {
            let name = format!("call{}", self.steps.len());
            step["start"] = name.as_str().into();
            self.steps.extend([step, json!({ "cancel": name })]);
            session.cancel(&call).await;
            Err(NoReply::Ended(crate::transcript::Ending::ClosedByClient))
        } else {
            step["outcome"] = "any".into();
            self.steps.push(step);
            call.reply(session.timeout).await
        };

        if let Err(silence) = &outcome {
            if let Err(gone) = session.pulse().await {
                let violation = session::casualty(&lab.stage.server, &session, &gone);
                let restarted = lab.start_afresh().await;
                self.record(
                    lab,
                    Sighting { id: oracle::casualty_id(&gone), subject: tool.name.clone(), violation },
                )
                .await;
                return restarted.and(lab.session().await).map(|_| false);
            } else if matches!(silence, NoReply::TimedOut(_)) {
                session.cancel(&call).await;
                return Ok(false);
            }
        }
        let own = outcome.as_ref().ok().and_then(|reply| oracle::breakdown(reply, true));
        let own = own.map(|(id, violation)| Sighting { id, subject: tool.name.clone(), violation });
        for sighting in lab.wire_sightings(&tool.name).into_iter().chain(own) {
            self.record(lab, sighting).await;
        }
        if let Ok(reply) = outcome {
            *(if reply.is_refusal() { &mut counts.refused } else { &mut counts.accepted }) += 1;
            self.harvest(&Observed::of_reply(Ok(reply), false).subject);
        }
        self.sessions.retain(|_, session| session.is_up());
        Ok(true)
    }

    async fn record(&self, lab: &mut Lab<'_>, sighting: Sighting) {
        if !lab.is_known(sighting.id, &sighting.subject) {
            let (start, mut steps) = (Instant::now(), self.steps.clone());
            let last = steps.pop().map(|last| oracle::asserting(sighting.id, last));
            steps.extend(last);
            lab.record_fewest(sighting, steps).await;
            lab.triage_time += start.elapsed();
        }
    }

    /// Valid arguments as they are sent, and as the scenario writes them, with variables for what was fed in.
    fn arguments(&mut self, tool: &Subject, random: &mut Rng) -> Option<(Value, Value)> {
        let edgy = tool.generator.edgy(random).filter(|made| random.bool() && made.to_string().len() < 2_000);
        let edgy = edgy.filter(|made| !made.to_string().contains(LONE_SURROGATE));
        let mut sent = edgy.or_else(|| tool.generator.plain(Plain::default())).filter(Value::is_object)?;
        let mut written = template::literal(&sent);
        for (name, _) in members(&tool.tool["inputSchema"]["properties"]) {
            let lower = name.to_lowercase();
            let is_kin = |fed: &&Fed| lower.ends_with(&fed.key) || fed.key.ends_with(&lower);
            let kin: Vec<&Fed> = self.pool.iter().filter(is_kin).collect();
            let any = random.choice(&self.pool).filter(|_| random.u8(..4) == 0);
            let Some(fed) = random.choice(kin).filter(|_| random.u8(..8) > 0).or(any) else { continue };
            let mut changed = sent.clone();
            changed[name] = fed.value.clone();
            if tool.generator.accepts(&changed) {
                let variable =
                    format!("v{}{}", fed.step, fed.path.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
                written[template::literal_text(name)] = format!("${{{variable}}}").into();
                self.steps[fed.step]["save"][variable] = fed.path.as_str().into();
                sent = changed;
            }
        }
        Some((sent, written))
    }

    fn harvest(&mut self, result: &Value) {
        let (step, limit) = (self.steps.len() - 1, self.pool.len() + MAX_VALUES_PER_RESULT);
        let root = if result["structuredContent"].is_object() { "structuredContent" } else { "json" };
        let mut places =
            std::collections::VecDeque::from([(format!("$.{root}"), String::new(), &result[root])]);
        while let Some((path, key, value)) = places.pop_front().filter(|_| self.pool.len() < limit) {
            // An address in a result may be a real one, which must not be handed to a tool.
            let is_handle =
                value.as_str().is_some_and(|text| text.len() < 200 && !text.contains(['.', '/', '@']));
            if is_handle || value.is_i64() {
                self.pool.push(Fed { step, path: path.clone(), key: key.clone(), value: value.clone() });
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
