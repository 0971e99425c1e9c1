//! `mcprove verify`: controls, then seeded workloads, for each rule of a contract's promises.

use std::{
    collections::HashMap,
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use serde_json::json;

use super::{
    Contract,
    cast::first_mishap,
    controls::{Control, SURVIVES_RECONNECT},
    history::History,
    minimise::{Minimal, minimise},
    plan::{self, Beat, Plan},
    promises::{self, Needs, Rule},
};
use crate::{
    Error, checks,
    monitor::{Halt, Violation},
    report::{Report, Scope, Stats, Verdict},
    scenario::{
        format::Actor,
        load,
        runner::{FIXED_COMMAND, require_variables, server_for},
        stage::{Stage, UNSPOKEN},
        take::{Take, doubt},
    },
    session::{self, Profile},
    shard::stable_hash,
    sync::Locked,
    target::{Server, Settings, Target},
    transport::Transport,
    wire::Revision,
    yaml::Spot,
};

const CRASH: &str = "survives.valid-requests";

/// How hard to look.
#[derive(Clone, Copy, Debug)]
pub struct Search {
    pub seed: u64,
    /// Workloads for each rule that can race, in each revision.
    pub rounds: u64,
    /// Goes on with further rounds until this much time is used.
    pub time: Option<Duration>,
}

impl Search {
    pub const ROUNDS: u64 = 3;

    pub fn seeded(seed: u64) -> Self {
        Self { seed, rounds: Self::ROUNDS, time: None }
    }
}

pub async fn verify(
    contract: &Contract,
    search: Search,
    target: &Target,
    settings: &Settings,
) -> Result<Report, Error> {
    require_variables(&contract.unbound, &contract.variables().collect(), target)?;
    let (server, start) = (Arc::new(Server::start(target, settings).await?), Instant::now());
    let report = async {
        let profile = session::detect(&server).await?;
        let is_owned = |revision: &Revision| {
            settings.shard.owns(&format!("verify {:?} {revision} {}", contract.name, server.transport()))
        };
        let revisions: Vec<_> = profile.candidates(settings).into_iter().filter(is_owned).collect();
        let time = search.time.map(|time| time / revisions.len().max(1) as u32);
        let verifier = Verifier::new(contract, Search { time, ..search });
        let mut report = Report { seed: Some(search.seed), ..Report::conclusive() };
        for revision in revisions {
            report.absorb(verifier.revision(&server, &profile, revision).await?);
        }
        if report.results.is_empty() && settings.shard.is_whole() {
            return Err(profile.speaks_none(&server));
        }
        let stats = Stats { calls: verifier.calls.into_inner(), seconds: start.elapsed().as_secs_f64() };
        Ok(Report { stats: Some(stats), ..report }.finished("verify", settings.shard))
    };
    let report = report.await;
    server.stop().await;
    report
}

/// A scenario's `verify` step.
pub async fn within_scenario(stage: &Stage, path: &Path) -> Result<Report, Error> {
    let contract = Contract::read(path)?;
    Verifier::new(&contract, Search::seeded(0)).revision(&stage.server, &stage.profile, stage.revision).await
}

struct Verifier<'a> {
    contract: &'a Contract,
    search: Search,
    calls: AtomicU64,
    /// What earlier revisions found, which is tried first and not shrunk again.
    found: Mutex<HashMap<&'static str, Minimal>>,
}

/// Why a workload gave no pass.
enum Trouble {
    Broken(Violation),
    Crashed(Violation, Vec<Beat>),
    Halted(Halt),
}

impl<'a> Verifier<'a> {
    fn new(contract: &'a Contract, search: Search) -> Self {
        Self { contract, search, calls: AtomicU64::new(0), found: Mutex::default() }
    }

    async fn revision(
        &self,
        running: &Arc<Server>,
        profile: &Profile,
        revision: Revision,
    ) -> Result<Report, Error> {
        let server = server_for(running, &self.contract.server).await?;
        let server = server.ok_or_else(|| Error::new(format!("the contract cannot run: {FIXED_COMMAND}")))?;
        let stage = Stage::new(server, profile.clone(), revision);
        let mut inquiry =
            Inquiry { verifier: self, stage: &stage, controls: HashMap::new(), may_reconnect: false };
        let results = inquiry.all_rules().await;
        let wire = stage.close().await;
        if !Arc::ptr_eq(&stage.server, running) {
            stage.server.stop().await;
        }
        let mut report = Report { results, ..Report::conclusive() };
        if !report.results.is_empty() {
            report.add_tally(&inquiry.scope(), wire, checks::runner::replay_steps);
        }
        Ok(report)
    }
}

/// The work in one revision.
struct Inquiry<'a> {
    verifier: &'a Verifier<'a>,
    stage: &'a Stage,
    /// Why each control that has been run failed, if it did.
    controls: HashMap<&'static str, Option<String>>,
    may_reconnect: bool,
}

impl Inquiry<'_> {
    fn contract(&self) -> &Contract {
        self.verifier.contract
    }

    fn scope(&self) -> Scope<'_> {
        Scope { target: &self.stage.profile.name, secrets: &self.stage.server.settings.secrets }
    }

    /// Empty if the server does not speak the revision.
    async fn all_rules(&mut self) -> Vec<Verdict> {
        let rules: Vec<&Rule> = promises::all().filter(|rule| (rule.is_promised)(self.contract())).collect();
        if self.stage.transport() != Transport::Stdio {
            self.may_reconnect = self.control(&SURVIVES_RECONNECT).await.is_ok();
        }
        let (time, mut results) =
            (self.verifier.search.time.map(|time| time / rules.len().max(1) as u32), Vec::new());
        for rule in rules {
            (self.stage.server.settings.progress)(&format!("{}: {}", self.stage.revision, rule.id));
            match self.rule(rule, time).await {
                Ok(minimal) => results.push(self.verdict(rule.id, minimal)),
                Err(Trouble::Halted(Halt::Skip(why))) if why == UNSPOKEN => return Vec::new(),
                Err(Trouble::Halted(halt)) => results.push(self.outcome(rule.id, Err(halt))),
                Err(Trouble::Broken(violation)) => {
                    results.push(self.outcome(rule.id, Err(doubt(violation.actual))))
                }
                Err(Trouble::Crashed(violation, beats)) => {
                    let mut script = plan::script(self.contract(), &beats, None);
                    script["finding"] = json!({ "id": CRASH });
                    results.push(self.outcome(CRASH, Err(Halt::Fail(violation))).replayed_by_script(script));
                    let why = doubt(format!("the server did not survive; see {CRASH}"));
                    results.push(self.outcome(rule.id, Err(why)));
                }
            }
        }
        results
    }

    /// `None` if the promise held.
    async fn rule(
        &mut self,
        rule: &'static Rule,
        time: Option<Duration>,
    ) -> Result<Option<Minimal>, Trouble> {
        if let Some(why) = self.obstacle(rule.needs) {
            return Err(Trouble::Halted(Halt::Skip(why.into())));
        }
        for control in rule.controls {
            self.control(control).await?;
        }
        let known = self.verifier.found.locked().get(rule.id).cloned();
        for minimal in
            known.iter().flat_map(|known| std::iter::repeat_n(known, known.repeat.unwrap_or(1) as usize))
        {
            if let Err(Trouble::Broken(violation)) = self.play(&minimal.beats, Some(rule)).await {
                return Ok(Some(Minimal { violation, ..minimal.clone() }));
            }
        }
        let (Search { seed, rounds, .. }, start) = (self.verifier.search, Instant::now());
        let (mut has_held, mut untried) = (false, None);
        for round in 0.. {
            let seed = stable_hash(&format!("{seed} {} {} {round}", rule.id, self.stage.revision));
            let mut plan = Plan::new(self.contract(), seed, self.may_reconnect);
            (rule.workload)(&mut plan);
            match self.play(&plan.beats, Some(rule)).await {
                Ok(_) => has_held = true,
                Err(Trouble::Broken(violation)) => {
                    return self.finding(rule, plan.beats, violation).await.map(Some);
                }
                Err(Trouble::Halted(halt @ Halt::Inconclusive(_))) => untried = untried.or(Some(halt)),
                Err(trouble) => return Err(trouble),
            }
            let has_time = time.is_some_and(|time| start.elapsed() < time);
            if !has_time && (round + 1 >= rounds || !plan::can_race(&plan.beats)) {
                break;
            }
        }
        untried.filter(|_| !has_held).map_or(Ok(None), |halt| Err(Trouble::Halted(halt)))
    }

    async fn finding(
        &self,
        rule: &'static Rule,
        beats: Vec<Beat>,
        violation: Violation,
    ) -> Result<Minimal, Trouble> {
        let run = async |beats: &[Beat]| match self.play(beats, Some(rule)).await {
            Err(Trouble::Broken(violation)) => Some(violation),
            _ => None,
        };
        let minimal = minimise(beats, violation, run).await;
        let is_uneventful =
            minimal.repeat.is_none() && minimal.beats.iter().all(|beat| beat.step.get("play").is_some());
        if rule.id == "no-lost-writes.acknowledged" && is_uneventful {
            let why =
                "`observe` looks like one page of many, since even plain writes stop showing; give it `next`";
            return Err(Trouble::Halted(doubt(why)));
        }
        self.verifier.found.locked().insert(rule.id, minimal.clone());
        Ok(minimal)
    }

    async fn control(&mut self, control: &Control) -> Result<(), Trouble> {
        if !self.controls.contains_key(control.doubt) {
            let mut plan = Plan::new(self.contract(), 0, false);
            (control.workload)(&mut plan);
            let history = self.play(&plan.beats, None).await?;
            let failure =
                (!(control.holds)(&history)).then(|| format!("{}{}", control.doubt, first_mishap(&history)));
            self.controls.insert(control.doubt, failure);
        }
        self.controls
            .get(control.doubt)
            .cloned()
            .flatten()
            .map_or(Ok(()), |why| Err(Trouble::Halted(doubt(why))))
    }

    async fn play(&self, beats: &[Beat], judged: Option<&Rule>) -> Result<History, Trouble> {
        let script = plan::script(self.contract(), beats, judged.map(|rule| rule.id));
        let scenario = load::of(script, &Spot::default()).map_err(|error| Trouble::Halted(doubt(error)))?;
        let take = Take::new(self.stage, &scenario);
        let outcome = take.play().await;
        let state = std::mem::take(&mut *take.state.locked());
        self.verifier.calls.fetch_add(state.cast.history.ops.len() as u64, Ordering::Relaxed);
        match (state.tally.violations().next(), outcome.map_err(|stop| stop.halt)) {
            (Some((_, violation)), _) => Err(Trouble::Broken(violation.clone())),
            (_, Err(Halt::Fail(casualty))) => {
                self.stage.server.restart().await.ok();
                Err(Trouble::Crashed(casualty, beats.to_vec()))
            }
            (_, Err(halt)) => Err(Trouble::Halted(halt)),
            (_, Ok(())) => Ok(state.cast.history),
        }
    }

    /// Why this target cannot be put to a test with these needs.
    fn obstacle(&self, needs: Needs) -> Option<&'static str> {
        let contract = self.contract();
        let actors: Vec<Actor> = plan::players(contract)
            .iter()
            .map(|name| contract.actors.get(*name).cloned().unwrap_or_default())
            .collect();
        let is_stdio = self.stage.transport() == Transport::Stdio;
        let is_named_in_calls = contract.source["roles"].to_string().contains("${actor}");
        let differ = |a: &Actor, b: &Actor| match is_stdio {
            true if a.env != b.env => contract.storage.shared,
            _ if a.meta != b.meta || a.vars != b.vars || is_named_in_calls => true,
            true => false,
            // Actors with no identity at all are told apart by their sessions, where there are any.
            false => {
                a.headers != b.headers || [a, b] == [&Actor::default(); 2] && !self.stage.revision.is_modern()
            }
        };
        let all_differ = actors.iter().enumerate().all(|(at, a)| actors[..at].iter().all(|b| differ(a, b)));
        match needs {
            Needs::Restarts if !self.stage.server.is_ours() => {
                Some("the server is not mcprove's to stop; see --start")
            }
            Needs::TwoActors if actors.len() > 1 && all_differ => None,
            Needs::TwoActors if is_stdio => Some(
                "on stdio it takes two actors with their own `meta`, or with their own `env` and shared storage",
            ),
            Needs::TwoActors => Some("it takes two actors with their own `headers` or `meta`"),
            _ => None,
        }
    }

    fn outcome(&self, id: &'static str, outcome: Result<(), Halt>) -> Verdict {
        let verdict = self.scope().verdict((self.stage.revision, self.stage.transport(), id), outcome);
        Verdict { subject: self.contract().name.as_ref().map(|name| self.scope().name(name)), ..verdict }
    }

    fn verdict(&self, id: &'static str, found: Option<Minimal>) -> Verdict {
        let Some(Minimal { beats, mut violation, repeat, note }) = found else {
            return self.outcome(id, Ok(()));
        };
        violation.notes.push(note);
        let mut script = repeat.map_or(json!({}), |repeat| json!({ "repeat": repeat }));
        let steps = plan::script(self.contract(), &beats, Some(id));
        crate::wire::message::members(&steps).for_each(|(key, value)| script[key] = value.clone());
        Verdict { intermittent: repeat.is_some(), ..self.outcome(id, Err(Halt::Fail(violation))) }
            .replayed_by_script(script)
    }
}
