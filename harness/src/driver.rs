//! Runs a driver: starts the target, detects its revisions, hands over an engine for each, and makes the report.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use futures_util::{StreamExt, stream};
use mcprove_core::arguments::Guard;
use mcprove_core::arguments::names::is_marked_read_only;
use mcprove_core::catalogue::RuleId;
use mcprove_core::error::Error;
use mcprove_core::report::{Command, Report, VerdictBuilder};
use mcprove_core::script::Texts;
use mcprove_core::template;
use mcprove_core::transcript::Origin;
use mcprove_core::violation::NotPassed;
use mcprove_core::wire::{List, Revision, Transport};
use mcprove_net::actor::Actor;
use mcprove_net::session::{Profile, detect};
use mcprove_net::settings::Settings;
use mcprove_net::supervisor::Supervisor;
use mcprove_net::target::Target;

use crate::engine::{Engine, Learned, RuleSet, RunContext, Task};
use crate::probes::{judge_next_session, run_probes_without_login};
use crate::triage::triage_the_rest;

/// In which of the wanted revisions a driver works.
pub enum Revisions {
    Each,
    /// Each that falls to this shard, under this name.
    Sharded(String),
    /// The newest of each era, unless the user names others.
    NewestOfEachEra,
    Newest,
}

pub struct RunPlan {
    pub command: Command,
    pub revisions: Revisions,
    pub rules: RuleSet,
    /// Whether revisions may run side by side on stdio, where they share processes with detection and each other.
    pub is_parallel: bool,
    /// Whether it calls tools unasked, so that the report names those that it may not call.
    pub names_left_alone: bool,
    /// The headers of an actor, to detect the server with if it wants credentials that the target lacks.
    pub stand_in_headers: Texts,
    /// The rules to judge if the server lets nobody in. If that is all that was asked for, the run is complete.
    pub without_login: WithoutLogin,
}

pub enum WithoutLogin {
    Nothing,
    AllRules,
    Only(Vec<RuleId>),
}

impl RunPlan {
    pub fn new(command: Command, revisions: Revisions) -> Self {
        Self {
            command,
            revisions,
            rules: RuleSet::All,
            is_parallel: false,
            names_left_alone: false,
            stand_in_headers: Texts::new(),
            without_login: WithoutLogin::Nothing,
        }
    }

    fn stand_in(&self, supervisor: &Supervisor) -> Option<Actor> {
        let mut actor = Actor::default();
        for (name, value) in &self.stand_in_headers {
            let value = template::expand_text(value, &|name| supervisor.expanded.variable(name)).ok()?;
            actor.headers.insert(name.clone(), value);
        }
        (!actor.headers.is_empty()).then_some(actor)
    }

    fn choose(&self, profile: &Profile, supervisor: &Supervisor) -> Vec<Revision> {
        let settings = &supervisor.settings;
        let mut revisions = profile.candidates(settings);
        match &self.revisions {
            Revisions::Sharded(name) => {
                revisions.retain(|revision| {
                    settings.shard.owns(&format!("{name} {revision} {}", supervisor.transport()))
                });
            }
            Revisions::NewestOfEachEra if settings.revisions.is_empty() => {
                if profile.claimed.iter().any(|claimed| !claimed.is_modern()) {
                    revisions.retain(|revision| revision.is_modern() || profile.claimed.contains(revision));
                }
                revisions.dedup_by_key(|revision| revision.is_modern());
            }
            _ => {}
        }
        revisions
    }
}

/// What came of one revision.
struct RevisionRun {
    report: Report,
    has_opened: bool,
    ending: Result<(), Error>,
}

/// An error of `drive` ends its revision early. A mistake of the user's ends the run.
pub async fn run_driver(
    plan: RunPlan,
    target: &Target,
    settings: &Settings,
    drive: impl AsyncFn(&Engine) -> Result<(), Error>,
) -> Result<Report, Error> {
    let supervisor = Supervisor::start(target, settings).await?;
    let report = async {
        let detection =
            settings.interrupt.run_until_cancelled(detect(&supervisor, plan.stand_in(&supervisor)));
        let (profile, mut first_session) = match detection.await.ok_or(Error::Interrupted)? {
            Err(refusal @ Error::CredentialsNeeded(_)) => {
                return judge_without_login(&plan, &supervisor, refusal).await;
            }
            detected => detected?,
        };
        let given = settings.arguments.expanded(&|name| supervisor.expanded.variable(name))?;
        let revisions = plan.choose(&profile, &supervisor);
        if let Some(unwanted) =
            first_session.take_if(|_| !plan.is_parallel || !revisions.contains(&Revision::MODERN))
        {
            unwanted.close().await;
        }
        let learned = Learned::new(Guard::new(supervisor.expanded.surroundings(), given));
        let context = Rc::new(RunContext::new(profile, learned, first_session, revisions.len() as u32));
        let run_revision = async |revision| {
            let engine = Engine::new(&supervisor, &context, revision, plan.rules);
            let ending = settings
                .interrupt
                .run_until_cancelled(drive(&engine))
                .await
                .unwrap_or(Err(Error::Interrupted));
            finish_revision(&plan, &engine, ending).await
        };
        let jobs = if plan.is_parallel && supervisor.transport() == Transport::Stdio {
            settings.jobs.unwrap_or(2)
        } else {
            1
        };
        let mut runs = Vec::new();
        let mut running = stream::iter(revisions.clone()).map(&run_revision).buffered(jobs);
        while let Some(run) = running.next().await {
            let is_last =
                matches!(run.ending, Err(Error::Usage(_) | Error::Invalid { .. } | Error::Interrupted))
                    || matches!(plan.revisions, Revisions::Newest)
                        && !matches!(run.ending, Err(Error::RevisionNotSpoken(_)));
            runs.push(run);
            if is_last {
                break;
            }
        }
        for (run, revision) in runs.iter_mut().zip(revisions) {
            if jobs > 1 && !run.has_opened && matches!(run.ending, Err(Error::Unavailable(_))) {
                // Some servers cannot run twice at once.
                *run = Box::pin(run_revision(revision)).await;
            }
        }
        if runs.iter().all(|run| !run.has_opened && run.ending != Err(Error::Interrupted))
            && let Some(report) = judge_failed_opening(&plan, &supervisor, &context).await
        {
            return Ok(report);
        }
        join_revisions(&plan, runs, &context.profile, &supervisor)
    };
    let report = report.await;
    if !settings.interrupt.is_cancelled() {
        supervisor.stop().await;
    }
    report
}

fn report_of(engine: &Engine, target: &str, command: Command) -> Report {
    Report::of_ledger(
        &engine.ledger,
        &VerdictBuilder { target, command, secrets: &engine.settings().secrets },
    )
}

/// The report on a server that lets nobody in. Its revisions are unknown, so the newest with a handshake stands for them.
fn judge_without_login<'a>(
    plan: &'a RunPlan,
    supervisor: &'a Arc<Supervisor>,
    refusal: Error,
) -> Task<'a, Report> {
    Box::pin(async move {
        let settings = &supervisor.settings;
        let (only, incomplete) = match &plan.without_login {
            WithoutLogin::Nothing => return Err(refusal),
            WithoutLogin::AllRules => (None, Some(settings.secrets.redact(&refusal.to_string()))),
            WithoutLogin::Only(rules) => (Some(rules), None),
        };
        let name = supervisor.target().name.as_deref().unwrap_or("server");
        let learned = Learned::new(Guard::new(supervisor.expanded.surroundings(), Default::default()));
        let context = Rc::new(RunContext::new(Profile::default(), learned, None, 1));
        let revision = settings.revisions.iter().max().copied().unwrap_or(Revision::NEWEST_LEGACY);
        let engine = Engine::new(supervisor, &context, revision, RuleSet::None);
        if run_probes_without_login(&engine, &|rule| only.is_none_or(|only| only.contains(&rule)))
            .await
            .is_err()
        {
            return Err(refusal);
        }
        triage_the_rest(&engine, plan.command, false).await;
        let mut report = report_of(&engine, name, plan.command);
        report.incomplete = incomplete;
        Ok(report.in_order(settings.shard))
    })
}

/// The report on a server that opened a session for detection, and opens none since. `None` if it is not so.
fn judge_failed_opening<'a>(
    plan: &'a RunPlan,
    supervisor: &'a Arc<Supervisor>,
    context: &'a Rc<RunContext>,
) -> LocalBoxFuture<'a, Option<Report>> {
    Box::pin(async move {
        let rule = RuleId::SurvivesNextSession;
        let ended = context.profile.ended_session?;
        if plan.rules == RuleSet::None || !rule.rule().applies(ended.revision, supervisor.transport()) {
            return None;
        }
        let engine = Engine::new(supervisor, context, ended.revision, RuleSet::None);
        let session = engine.sessions.connect_unopened(None).await.ok()?.on_behalf_of(Origin::Check(rule));
        let event = if ended.was_deleted { "a session was ended with DELETE" } else { "a first handshake" };
        let result = judge_next_session(&session, event).await;
        session.close().await;
        let Err(NotPassed::Fail(mut violation)) = result else { return None };
        violation.evidence = engine.recorder().evidence(session.origin);
        engine.ledger.observe(engine.key(rule), Err(violation.into()));
        triage_the_rest(&engine, plan.command, false).await;
        let mut report = report_of(&engine, &context.profile.name, plan.command);
        report.incomplete = Some("the server opens no further session, so nothing else was tried".into());
        Some(report.in_order(supervisor.settings.shard))
    })
}

/// What `work` gives in the newest revision that the target speaks, with no rule watching.
pub async fn in_newest_revision<T>(
    target: &Target,
    settings: &Settings,
    work: impl AsyncFn(&Engine) -> Result<T, Error>,
) -> Result<T, Error> {
    let plan = RunPlan { rules: RuleSet::None, ..RunPlan::new(Command::Snapshot, Revisions::Newest) };
    let result = Cell::new(None);
    let drive = async |engine: &Engine| {
        engine.session().await?;
        result.set(Some(work(engine).await?));
        Ok(())
    };
    run_driver(plan, target, settings, drive).await?;
    result.take().ok_or_else(|| Error::Unavailable("no revision could be opened".into()))
}

fn finish_revision<'a>(
    plan: &'a RunPlan,
    engine: &'a Engine,
    ending: Result<(), Error>,
) -> LocalBoxFuture<'a, RevisionRun> {
    Box::pin(async move {
        let has_opened = engine.sessions.has_opened();
        if plan.rules != RuleSet::None {
            triage_the_rest(engine, plan.command, has_opened && ending.is_ok()).await;
        }
        // After Ctrl-C the server is not stopped in good order; dropping its process kills it.
        if ending != Err(Error::Interrupted) {
            engine.close().await;
        }
        let target = &engine.context.profile.name;
        let builder = VerdictBuilder { target, command: plan.command, secrets: &engine.settings().secrets };
        // Without a session there has been nothing but a refused opening, which no rule of the revision binds.
        let mut report = if has_opened || ending.is_ok() {
            Report::of_ledger(&engine.ledger, &builder)
        } else {
            Report::default()
        };
        if plan.rules != RuleSet::None && (has_opened || engine.sessions.require_spoken().is_err()) {
            report.add_spoken(target, engine.revision, engine.transport(), has_opened);
        }
        for tool in engine.sessions.listed_tools() {
            if plan.names_left_alone && !engine.settings().permissions.allows(&tool) {
                let name = builder.name(List::Tools.name_of(&tool));
                if is_marked_read_only(&tool) {
                    report.open_world_reads.insert(name.clone());
                }
                report.left_alone.insert(name);
            }
        }
        RevisionRun { report, has_opened, ending }
    })
}

fn join_revisions(
    plan: &RunPlan,
    runs: Vec<RevisionRun>,
    profile: &Profile,
    supervisor: &Supervisor,
) -> Result<Report, Error> {
    let settings = &supervisor.settings;
    let mut report = Report::default();
    report.policy.conclusive = matches!(plan.command, Command::Run | Command::Verify | Command::Bench);
    report.policy.tries_tools = matches!(plan.command, Command::Check | Command::Fuzz | Command::Verify);
    if plan.rules != RuleSet::None && settings.wants(Revision::MODERN) && !profile.is_modern {
        report.add_spoken(&profile.name, Revision::MODERN, supervisor.transport(), false);
    }
    let is_any_spoken = runs.iter().any(|run| run.has_opened || run.ending.is_ok());
    let mut failure = None;
    for run in runs {
        report.absorb(run.report);
        match run.ending {
            Ok(()) | Err(Error::RevisionNotSpoken(_)) => {}
            Err(error @ (Error::Usage(_) | Error::Invalid { .. })) => return Err(error),
            Err(error) if !is_any_spoken || matches!(plan.revisions, Revisions::Newest) => return Err(error),
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    if !is_any_spoken && (settings.shard.is_whole() || !matches!(plan.revisions, Revisions::Sharded(_))) {
        let wanted = Revision::ALL.into_iter().filter(|revision| settings.wants(*revision)).collect();
        return Err(Error::NoRevisionSpoken {
            transport: supervisor.transport(),
            wanted,
            claimed: profile.claimed.clone(),
        });
    }
    report.incomplete = failure.map(|error| settings.secrets.redact(&error.to_string()));
    Ok(report.in_order(settings.shard))
}
