//! `mcprove check`: every probe, in every revision that the server speaks.

use std::rc::Rc;

use mcprove_core::catalogue::RuleId;
use mcprove_core::error::Error;
use mcprove_core::report::{Command, Report};
use mcprove_core::violation::{NOTHING_SEEN, Violation, inconclusive, skip};
use mcprove_core::wire::Side;
use mcprove_net::actor::Actor;
use mcprove_net::settings::Settings;
use mcprove_net::target::Target;

use crate::driver::{Revisions, RunPlan, run_driver};
use crate::engine::{Engine, Task};
use crate::probes::{ProbeMemory, ProbeRunner, checked_rules};

/// How much of a refused opening is shown.
const OPENING_ENTRIES: usize = 4;

pub fn check<'a>(target: &'a Target, settings: &'a Settings) -> Task<'a, Report> {
    Box::pin(async {
        let plan = RunPlan::new(Command::Check, Revisions::Sharded("check".into()));
        let plan = RunPlan { is_parallel: true, names_left_alone: true, ..plan };
        let memory = Rc::default();
        run_driver(plan, target, settings, async |engine| check_revision(engine, &memory).await).await
    })
}

async fn check_revision(engine: &Engine, memory: &Rc<ProbeMemory>) -> Result<(), Error> {
    engine.show_progress("opening");
    let session = match engine.sessions.connect(Actor::default()).await {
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
    let mut runner = ProbeRunner::new(engine, memory, session, &engine.ledger).await;
    let mut ending = runner.run(&|_| true).await;
    if let (Ok(()), Some(shortfall)) = (&ending, runner.unreadable_list()) {
        ending = Err(Error::Unavailable(shortfall));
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
