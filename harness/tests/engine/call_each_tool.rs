//! The driver that `CONTRIBUTING.md` shows.

use mcprove_core::catalogue::RuleId;
use mcprove_core::report::{Command, Report};
use mcprove_core::schema::{Generator, Plain};
use mcprove_core::script::Step;
use mcprove_core::wire::List;
use mcprove_harness::driver::{Revisions, RunPlan, run_driver};
use mcprove_harness::engine::Engine;
use mcprove_harness::triage::{UnconfirmedFinding, triage};
use mcprove_harness::{Error, Target};
use mcprove_net::session::CallOutcome;
use mcprove_net::settings::Settings;

pub async fn call_each_tool(target: &Target, settings: &Settings) -> Result<Report, Error> {
    run_driver(RunPlan::new(Command::Check, Revisions::Each), target, settings, drive).await
}

async fn drive(engine: &Engine) -> Result<(), Error> {
    let rule = RuleId::SurvivesToolCalls;
    for tool in engine.tools().await?.iter().filter(|tool| engine.settings().permissions.allows(tool)) {
        let name = List::Tools.name_of(tool);
        let Ok(generator) = Generator::new(&tool["inputSchema"]) else { continue };
        let Some(arguments) = generator.plain(Plain::default()) else { continue };
        // After a crash or a hang, this is a session with a restarted server.
        let session = engine.session().await?;
        match session.call(session.tool_call(name, arguments.clone())).await {
            CallOutcome::Succeeded(_) | CallOutcome::Refused(_) => {
                engine.ledger.conclude(engine.key(rule), Some(name), Ok(()));
            }
            CallOutcome::Down(outage) => {
                let Ok(violation) = outage.crash_violation() else { continue };
                let steps = vec![Step::call(name, &arguments).into()];
                triage(engine, UnconfirmedFinding::new(rule, Some(name), violation, steps)).await;
            }
            undecided => engine.ledger.conclude(engine.key(rule), Some(name), undecided.decisive().map(drop)),
        }
    }
    Ok(())
}
