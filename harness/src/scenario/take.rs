//! One run of a scenario's steps: its variables, its actors and what they have seen.

use std::{
    collections::{HashMap, HashSet},
    sync::Mutex,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use serde_json::{Map, Value, json};

use super::{
    expect,
    format::{Scenario, ServerAction, Step, Texts, Wanted},
    messages::Pending,
    observed::{Answered, Observed},
    snapshots::Snapshots,
    stage::Stage,
};
use crate::{
    checks,
    contract::{self, Cast},
    monitor::{Cause, Halt, Tally, Violation},
    report::Report,
    session::{self, Session},
    sync::Locked,
    template,
    transcript::Origin,
    transport::Transport,
    yaml::Spot,
};

pub const BUILT_IN: [&str; 6] = ["run", "actor", "revision", "transport", "scratch", "mcprove"];

/// Why a take ended early, and where in the file.
#[derive(Debug)]
pub struct Stop {
    pub halt: Halt,
    pub spot: Spot,
}

#[derive(Default)]
pub struct State {
    pub vars: Map<String, Value>,
    pub actor_vars: HashMap<String, Map<String, Value>>,
    pub sessions: HashMap<String, Session>,
    pub(super) started: HashMap<String, Pending>,
    /// The messages that `receive` steps have taken, by actor and sequence number.
    pub(super) taken: HashSet<(String, u64)>,
    /// What 2026-07-28 results have asked of each actor, until a `receive` step takes it.
    pub(super) asked: Vec<(String, Value)>,
    /// Where in the transcript the step before the current one began, and the current one.
    pub(super) beginnings: [u64; 2],
    /// What `check` and `judge` steps found.
    pub tally: Tally,
    /// What `verify` steps found.
    pub verified: Report,
    pub cast: Cast,
}

pub struct Take<'a> {
    pub stage: &'a Stage,
    pub scenario: &'a Scenario,
    /// `${run}`: letters and digits that no other take has.
    pub nonce: String,
    pub state: Mutex<State>,
    /// Replaces the timeout of the settings.
    pub timeout: Option<Duration>,
    pub(super) snapshots: Option<&'a Snapshots>,
    /// Where in the transcript the take began.
    pub beginning: u64,
}

pub fn doubt(why: impl ToString) -> Halt {
    Halt::Inconclusive(why.to_string())
}

impl<'a> Take<'a> {
    pub fn new(stage: &'a Stage, scenario: &'a Scenario) -> Self {
        let nonce = format!("{:08x}", fastrand::u32(..));
        Self {
            stage,
            scenario,
            nonce,
            state: Mutex::default(),
            timeout: None,
            snapshots: None,
            beginning: stage.recorder.position(),
        }
    }

    /// Plays the steps until one fails, and leaves the server as a good client would.
    pub async fn play(&self) -> Result<(), Stop> {
        let outcome = self.play_steps().await;
        let started: Vec<Pending> = self.state.locked().started.drain().map(|(_, pending)| pending).collect();
        for pending in started.iter().filter(|pending| !pending.call.so_far().is_settled()) {
            pending.session.cancel(&pending.call).await;
        }
        let sessions = std::mem::take(&mut self.state.locked().sessions);
        join_all(
            sessions.values().filter(|session| session.transport() != Transport::Stdio).map(Session::close),
        )
        .await;
        outcome
    }

    async fn play_steps(&self) -> Result<(), Stop> {
        let whole = |halt| Stop { halt, spot: self.scenario.spot.clone() };
        self.wake_server().await.map_err(whole)?;
        for (name, value) in &self.scenario.vars {
            let value = self.expand("", value).map_err(whole)?;
            self.state.locked().vars.insert(name.clone(), value);
        }
        contract::set_up(self).await.map_err(whole)?;
        for step in &self.scenario.steps {
            let state_before = self.state.locked().beginnings[1];
            self.state.locked().beginnings = [state_before, self.stage.recorder.position()];
            let Some(together) = &step.parallel else {
                self.step(step).await?;
                continue;
            };
            // Connecting comes first, so that it does not stagger the start.
            for (inner, actor) in together.iter().filter_map(|inner| Some((inner, inner.actor()?))) {
                self.session(actor, inner)
                    .await
                    .map_err(|halt| self.stopped(inner, inner.spot.clone(), halt))?;
            }
            join_all(together.iter().map(|inner| self.step(inner)))
                .await
                .into_iter()
                .collect::<Result<(), _>>()?;
        }
        let Some(last) = self.scenario.steps.last() else { return Ok(()) };
        let sessions: Vec<Session> = self.state.locked().sessions.values().cloned().collect();
        for session in sessions {
            self.require_alive(&session).await.map_err(|halt| self.stopped(last, last.spot.clone(), halt))?;
        }
        Ok(())
    }

    /// A stdio server announces its variables only once it runs.
    async fn wake_server(&self) -> Result<(), Halt> {
        if self.stage.transport() == Transport::Stdio && self.stage.server.target.ready_file.is_some() {
            self.stage
                .connect(session::Actor { capabilities: self.capabilities(None), ..Default::default() })
                .await?;
        }
        Ok(())
    }

    pub async fn require_alive(&self, session: &Session) -> Result<(), Halt> {
        session
            .pulse()
            .await
            .map(drop)
            .map_err(|silence| Halt::Fail(session::casualty(&self.stage.server, session, &silence)))
    }

    fn stopped(&self, step: &Step, spot: Spot, mut halt: Halt) -> Stop {
        // A saved finding is known by its rule and subject.
        if let Halt::Fail(violation) = &mut halt
            && self.scenario.finding.is_none()
        {
            violation.symptom.step = Some(step.identity.clone());
        }
        if let Halt::Fail(violation) = &mut halt
            && violation.evidence.is_empty()
        {
            let own = self.stage.recorder.evidence(Origin::Line(step.number)).into_iter();
            violation.evidence = own.filter(|entry| entry.sequence > self.beginning).collect();
        }
        Stop { halt, spot }
    }

    async fn step(&self, step: &Step) -> Result<(), Stop> {
        let start = Instant::now();
        let Some(mut observed) =
            self.act(step).await.map_err(|halt| self.stopped(step, step.spot.clone(), halt))?
        else {
            return Ok(());
        };
        if observed.elapsed.is_zero() {
            observed.elapsed = start.elapsed();
        }
        self.assess(step, &observed).map_err(|(spot, halt)| self.stopped(step, spot, halt))
    }

    async fn act(&self, step: &Step) -> Result<Option<Observed>, Halt> {
        if let Some(actor) = step.actor() {
            return self.act_as(&self.session(actor, step).await?, step).await;
        } else if let Some(name) = step.wait.as_ref().or(step.cancel.as_ref()) {
            return self.take_up(name, step).await;
        } else if let Some(http) = &step.http {
            return self.http("", http, &Map::new()).await.map(Some);
        } else if let Some(run) = &step.run {
            return self.run_program(run).await.map(Some);
        } else if let Some(file) = &step.file {
            return self.file(file, &step.spot).map(Some);
        } else if let Some(actor) = &step.disconnect {
            self.disconnect(actor).await;
        } else if let Some(action) = step.server {
            self.act_on_server(action).await?;
        } else if let Some(id) = &step.judge {
            contract::judge(self, id).await?;
        } else if let Some(file) = &step.verify {
            let report = Box::pin(contract::verify::within_scenario(self.stage, &step.spot.beside(file)))
                .await
                .map_err(doubt)?;
            self.state.locked().verified.absorb(report);
        } else if let Some(seconds) = step.pause {
            tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
        }
        Ok(None)
    }

    pub(super) async fn check(&self, session: &Session, id: &str) {
        let Stage { server, profile, .. } = self.stage;
        let (tally, next) =
            checks::runner::run_one(server.clone(), profile.clone(), session.clone(), id).await;
        let state = &mut *self.state.locked();
        state.tally.absorb(tally);
        state.sessions.remove(&session.actor.name);
        state
            .sessions
            .extend(next.ok().filter(Session::is_up).map(|next| (session.actor.name.clone(), next)));
    }

    async fn disconnect(&self, actor: &str) {
        contract::overhear(self);
        let Some(session) = self.state.locked().sessions.remove(actor) else { return };
        match session.transport() {
            Transport::Stdio => session.close().await,
            _ => session.abandon().await,
        }
        self.state.locked().sessions.retain(|_, other| other.is_up());
    }

    async fn act_on_server(&self, action: ServerAction) -> Result<(), Halt> {
        if action != ServerAction::Start && self.stage.server.is_ours() {
            contract::overhear(self);
            let is_direct = |_: &String, session: &mut Session| session.actor.command.is_empty();
            let direct: Vec<_> = self.state.locked().sessions.extract_if(is_direct).collect();
            join_all(direct.iter().map(|(_, session)| session.abandon())).await;
            self.state.locked().cast.note_restart();
        }
        self.stage.act_on_server(action).await?;
        if action == ServerAction::Stop { Ok(()) } else { self.wake_server().await }
    }

    /// A failure comes with the line of the assertion.
    fn assess(&self, step: &Step, observed: &Observed) -> Result<(), (Spot, Halt)> {
        let actor = step.actor().map_or("", |named| self.scenario.actor_or_default(named));
        let at = |keys: &[&str], mut halt| {
            if let Halt::Fail(violation) = &mut halt
                && self.scenario.finding.is_none()
            {
                violation.symptom.place = Some(keys.join(" ")).filter(|place| !place.is_empty());
                violation.symptom.refused = observed.answered == Answered::Refused;
                violation.symptom.code = observed.subject["error"]["code"].as_i64();
            }
            (keys.iter().fold(step.spot.clone(), |spot, key| spot.inner(key)), halt)
        };
        judge_outcome(step, observed).map_err(|halt| at(&[], halt))?;
        let explained = |mut violation: Violation| {
            violation
                .notes
                .extend((observed.entry.is_none()).then(|| format!("the step gave {}", observed.summary)));
            Halt::Fail(violation)
        };
        for (path, wanted) in &step.expect {
            let judged = || {
                expect::judge(&self.text(actor, path)?, &self.expand(actor, wanted)?, &observed.subject)
                    .map_err(doubt)?
                    .map_err(explained)
            };
            judged().map_err(|halt| at(&["expect", path], halt))?;
        }
        for (name, path) in &step.save {
            let found = || {
                let missing = || {
                    explained(Violation::new(
                        format!("a value at {path}, to save as `{name}`"),
                        "nothing at that path",
                    ))
                };
                expect::first(&self.text(actor, path)?, &observed.subject).map_err(doubt)?.ok_or_else(missing)
            };
            let value = found().map_err(|halt| at(&["save", name], halt))?;
            self.save(None, name, value);
        }
        let took = observed.elapsed.as_secs_f64() * 1e3;
        if let Some(budget) = step.within_ms.filter(|budget| took > *budget) {
            return Err(at(
                &["within_ms"],
                Halt::Fail(Violation::new(format!("an answer within {budget} ms"), format!("{took:.0} ms"))),
            ));
        }
        let snapshot = step.snapshot.as_ref().zip(self.snapshots);
        snapshot
            .map_or(Ok(()), |(snapshot, all)| all.compare(self, snapshot, observed))
            .map_err(|halt| at(&["snapshot"], halt))
    }

    /// The actor's session, opened at its first use, with its traffic put down to `step`.
    pub async fn session(&self, named: Option<&str>, step: &Step) -> Result<Session, Halt> {
        let name = self.scenario.actor_or_default(named);
        let known = self.state.locked().sessions.get(name).cloned();
        let session = match known {
            Some(session) => session,
            None => self.connect(name).await?,
        };
        Ok(session.on_behalf_of(Origin::Line(step.number)))
    }

    async fn connect(&self, name: &str) -> Result<Session, Halt> {
        let given = self.scenario.actors.get(name).cloned().unwrap_or_default();
        let actor = session::Actor {
            name: name.to_owned(),
            headers: self.texts(name, &given.headers)?,
            meta: self.expand(name, &given.meta.into())?.as_object().cloned().unwrap_or_default(),
            env: self.texts(name, &given.env)?,
            command: given.command.iter().map(|word| self.text(name, word)).collect::<Result<_, _>>()?,
            capabilities: self.capabilities(Some(name)),
        };
        let mut session = self.stage.connect(actor).await?;
        session.timeout = self.timeout.unwrap_or(session.timeout);
        let listens = |step: &Step| step.receive.is_some() || step.silence.is_some() || step.answer.is_some();
        let is_overheard =
            self.scenario.contract.as_ref().is_some_and(|contract| contract.promises.isolation.is_some());
        if is_overheard || self.scenario.all_steps().any(listens) {
            super::messages::open_stream(&session).await;
        }
        self.state.locked().sessions.insert(name.to_owned(), session.clone());
        Ok(session)
    }

    /// One legacy process has one handshake, so there all actors declare the same.
    fn capabilities(&self, actor: Option<&str>) -> Map<String, Value> {
        let is_shared = self.stage.transport() == Transport::Stdio && !self.stage.revision.is_modern();
        let counts = |name: &str| is_shared || Some(name) == actor;
        let answers = self.scenario.all_steps().filter_map(|step| step.answer.as_ref());
        let answers =
            answers.filter(|answer| counts(self.scenario.actor_or_default(answer.actor.as_deref())));
        let needed = answers
            .flat_map(|answer| answer.given())
            .map(|(capability, ..)| (capability.to_owned(), json!({})));
        let declared = self
            .scenario
            .actors
            .iter()
            .filter(|(name, _)| counts(name))
            .flat_map(|(_, one)| one.capabilities.clone());
        needed.chain(declared).collect()
    }

    /// Sets a variable for one actor, or for all.
    pub fn save(&self, actor: Option<&str>, name: &str, value: Value) {
        self.stage
            .server
            .settings
            .secrets
            .add_all(crate::secrets::credentials::in_variable(name, value.as_str().unwrap_or_default()));
        let state = &mut *self.state.locked();
        let variables =
            actor.map_or(&mut state.vars, |actor| state.actor_vars.entry(actor.into()).or_default());
        variables.insert(name.to_owned(), value);
    }

    pub fn variable(&self, actor: &str, name: &str) -> Result<Value, String> {
        let state = self.state.locked();
        if let Some(value) =
            state.actor_vars.get(actor).and_then(|own| own.get(name)).or(state.vars.get(name))
        {
            return Ok(value.clone());
        }
        drop(state);
        match (name, self.scenario.actors.get(actor).and_then(|given| given.vars.get(name))) {
            (_, Some(value)) => template::expand(value, &|inner| self.variable("", inner)),
            ("run", _) => Ok(self.nonce.as_str().into()),
            ("actor", _) => Ok(actor.into()),
            ("revision", _) => Ok(self.stage.revision.as_str().into()),
            ("transport", _) => Ok(self.stage.transport().as_str().into()),
            _ => self.stage.server.variable(name),
        }
    }

    pub fn expand(&self, actor: &str, value: &Value) -> Result<Value, Halt> {
        self.expand_with(actor, value, &Map::new())
    }

    pub fn expand_with(&self, actor: &str, value: &Value, extra: &Map<String, Value>) -> Result<Value, Halt> {
        template::expand(value, &|name| {
            extra.get(name).cloned().map_or_else(|| self.variable(actor, name), Ok)
        })
        .map_err(doubt)
    }

    pub fn text(&self, actor: &str, text: &str) -> Result<String, Halt> {
        Ok(template::plain(&self.expand(actor, &text.into())?))
    }

    pub fn texts(&self, actor: &str, texts: &Texts) -> Result<Texts, Halt> {
        texts.iter().map(|(name, text)| Ok((name.clone(), self.text(actor, text)?))).collect()
    }
}

fn judge_outcome(step: &Step, observed: &Observed) -> Result<(), Halt> {
    let unmet = |expected: &str, cause| {
        Err(Halt::Fail(Violation::new(expected, observed.summary.clone()).caused_by(cause)))
    };
    let is_about_status =
        step.expect.keys().any(|path| path.starts_with("$.http") || path.starts_with("$.status"));
    let is_lenient = step.raw.is_some() || step.play.is_some();
    let wanted = step.outcome.or((step.expect.is_empty()).then_some(if is_lenient {
        Wanted::Any
    } else {
        Wanted::Ok
    }));
    match (wanted, observed.answered) {
        (_, Answered::TurnedAway) if !is_about_status && step.play.is_none() => {
            Err(doubt(format!("the server answered with {}", observed.summary)))
        }
        (Some(Wanted::Any), _) => Ok(()),
        (_, Answered::Silent) => unmet("an answer", Cause::NoReply),
        (Some(Wanted::Ok), Answered::Refused | Answered::TurnedAway) => {
            unmet("success; a step that may fail says so in `outcome` or `expect`", Cause::Refused)
        }
        (Some(Wanted::Refused), Answered::Done) => unmet("a refusal", Cause::NotRefused),
        _ => Ok(()),
    }
}
