//! `mcprove check`: every probe, in every revision that the server speaks.

use std::rc::Rc;

use mcprove_core::catalogue::RuleId;
use mcprove_core::error::Error;
use mcprove_core::report::{Command, Report};
use mcprove_core::transcript::Origin;
use mcprove_core::violation::{NOTHING_SEEN, Violation, inconclusive, skip};
use mcprove_core::wire::{Revision, Side, Transport};
use mcprove_net::actor::Actor;
use mcprove_net::session::{BRIEFLY, Session, offer};
use mcprove_net::settings::Settings;
use mcprove_net::target::Target;
use mcprove_net::transport::RunningServer;
use tokio::sync::Mutex;

use crate::driver::{Revisions, RunPlan, WithoutLogin, run_driver};
use crate::engine::{Engine, Task};
use crate::probes::{Phase, ProbeMemory, ProbeRunner, checked_rules};
use crate::triage::triage_the_rest;

/// How much of a refused opening is shown.
const OPENING_ENTRIES: usize = 4;

/// A start can take seconds, so a process goes from one legacy revision to the next where that is sound.
struct SpareProcess {
    running: RunningServer,
    /// The revision that it has spoken, if any.
    spoken: Option<Revision>,
}

impl SpareProcess {
    fn of(session: &Session, spoken: Option<Revision>) -> Option<Self> {
        session.link().hand_over().map(|running| Self { running, spoken })
    }
}

/// The revision whose process this one may reuse. The two are alike, in case the server keeps to its first.
fn predecessor_on_process(revision: Revision) -> Option<Revision> {
    match revision {
        Revision::V2025_06_18 => Some(Revision::V2025_11_25),
        Revision::V2024_11_05 => Some(Revision::V2025_03_26),
        _ => None,
    }
}

pub fn check<'a>(target: &'a Target, settings: &'a Settings) -> Task<'a, Report> {
    check_with(WithoutLogin::AllRules, target, settings)
}

/// The same, with what to judge if the server lets nobody in.
pub(crate) fn check_with<'a>(
    without_login: WithoutLogin,
    target: &'a Target,
    settings: &'a Settings,
) -> Task<'a, Report> {
    Box::pin(async {
        let plan = RunPlan::new(Command::Check, Revisions::Sharded("check".into()));
        let plan = RunPlan { is_parallel: true, names_left_alone: true, without_login, ..plan };
        let memory = Rc::<ProbeMemory>::default();
        let is_legacy_tried =
            settings.wants(Revision::NEWEST_LEGACY) && settings.shard.is_whole() && settings.jobs != Some(1);
        let legacy_spare = Mutex::new(None);
        let drive = async |engine: &Engine| {
            if engine.transport() != Transport::Stdio {
                return check_revision(engine, &memory, &mut None).await;
            } else if !engine.revision.is_modern() {
                return check_revision(engine, &memory, &mut *legacy_spare.lock().await).await;
            }
            memory.awaits_legacy_opening.set(is_legacy_tried);
            let mut spare =
                engine.context.first_session.take().and_then(|session| SpareProcess::of(&session, None));
            check_revision(engine, &memory, &mut spare).await
        };
        run_driver(plan, target, settings, drive).await
    })
}

/// Opens the revision on the spare process if that works, and else on a new one.
async fn open(engine: &Engine, spare: &mut Option<SpareProcess>) -> Result<Session, Error> {
    let suits = |spare: &SpareProcess| {
        spare.spoken.is_none() || spare.spoken == predecessor_on_process(engine.revision)
    };
    let earlier = spare.take().filter(suits);
    // A refusal counts only from a process that has never been opened.
    let is_unopened = earlier.as_ref().is_none_or(|earlier| earlier.spoken.is_none());
    let is_new = earlier.is_none();
    let session = engine.sessions.connect_unopened(earlier.map(|earlier| earlier.running)).await?;
    match engine.sessions.begin(&session, is_unopened).await {
        Ok(()) if session.is_up() => Ok(session),
        Err(refusal @ Error::RevisionNotSpoken(_)) if is_unopened => {
            *spare = SpareProcess::of(&session, None);
            session.close().await;
            Err(refusal)
        }
        Err(error) if is_new => {
            session.close().await;
            Err(error)
        }
        _ => {
            session.abandon().await;
            engine.sessions.connect(Actor::default()).await
        }
    }
}

/// Whether a process can go on in another revision. If it cannot, it is free for the probes that end it.
async fn opens_again_in(session: &Session, revision: Revision) -> bool {
    let control = session.on_behalf_of(Origin::Control);
    let reply = control.send(control.request("initialize", offer(revision.as_str(), &control.actor)));
    let reply = reply.within(BRIEFLY).await;
    reply.is_ok_and(|reply| {
        reply.result().is_some_and(|result| result["protocolVersion"] == revision.as_str())
    })
}

async fn check_revision(
    engine: &Engine,
    memory: &Rc<ProbeMemory>,
    spare: &mut Option<SpareProcess>,
) -> Result<(), Error> {
    engine.show_progress("opening");
    let opened = open(engine, spare).await;
    if !engine.revision.is_modern() {
        memory.has_legacy_opened.send_modify(|known| *known = Some(opened.is_ok() || *known == Some(true)));
    }
    let session = match opened {
        Err(Error::RevisionNotSpoken(reply)) if engine.context.profile.claimed.contains(&engine.revision) => {
            let mut violation =
                Violation::new(format!("{}, which the server names as supported", engine.revision), reply);
            let opening = engine.recorder().kept().into_iter().filter(|entry| entry.is_significant());
            violation.evidence = opening.take(OPENING_ENTRIES).collect();
            engine.ledger.observe(engine.key(RuleId::LifecycleVersionEcho), Err(violation.into()));
            return Ok(());
        }
        opened => opened?,
    };
    if !engine.context.learned.guard.given.pinned.is_empty() {
        engine.tools().await?;
    }
    let mut runner = ProbeRunner::new(engine, memory, session, &engine.ledger).await;
    let mut ending = runner.run(&|probe| probe.phase != Phase::Last).await;
    if let (Ok(()), Some(shortfall)) = (&ending, runner.unreadable_list()) {
        ending = Err(Error::Unavailable(shortfall));
    }
    if ending.is_ok() && engine.transport() == Transport::Stdio {
        // The process is still there to confirm what it has shown.
        triage_the_rest(engine, Command::Check, true).await;
        runner.session = engine.sessions.connect(Actor::default()).await?;
        let successor =
            Revision::ALL.into_iter().find(|other| predecessor_on_process(*other) == Some(engine.revision));
        if let Some(other) = successor.filter(|other| engine.settings().wants(*other))
            && engine.settings().shard.is_whole()
            && opens_again_in(&runner.session, other).await
        {
            *spare = SpareProcess::of(&runner.session, Some(engine.revision));
        } else {
            ending = runner.run(&|probe| probe.phase == Phase::Last).await;
        }
    }
    runner.session.close().await;
    for rule in checked_rules().iter().map(|id| id.rule()) {
        if rule.applies(engine.revision, engine.transport()) && rule.is_binding_on(Side::Server) {
            let unseen =
                if ending.is_ok() { skip(NOTHING_SEEN) } else { Err(inconclusive("the run ended early")) };
            engine.ledger.observe(engine.key(rule.id), unseen);
        }
    }
    ending
}
