//! Earlier findings, which run before any new case.

use mcprove_core::ledger::Replay;
use mcprove_core::script::{Action, ActorConfig, FindingLabel, Scenario, ServerOptions, Step};
use mcprove_core::secrets::unescape;
use mcprove_core::template;
use mcprove_core::violation::Symptom;
use mcprove_core::wire::{Frame, Side};
use tokio::time::Instant;

use super::run::FuzzRun;
use super::subject::Subject;
use super::{frames, oracle};
use crate::probes::UNKNOWN_NAME;
use crate::triage::{FindingKey, replay_known};

/// Runs those that call nothing beyond `tools`, and do nothing outside MCP.
pub async fn replay_saved(run: FuzzRun<'_>, saved: &[Scenario], tools: &[Subject], forbidden: &[&str]) {
    let start = Instant::now();
    let engine = run.engine;
    for scenario in saved {
        let Some(FindingLabel { id: rule, subject }) = scenario.finding.clone() else { continue };
        let is_meant = scenario.revisions.contains(&engine.revision)
            && scenario.transports.contains(&engine.transport())
            && engine.settings().shard.owns(subject.as_deref().unwrap_or_default());
        if !is_meant || !is_harmless(scenario, tools, forbidden) {
            continue;
        }
        let key = FindingKey {
            rule,
            subject,
            symptom: Symptom { cause: oracle::cause_of(rule), ..Symptom::default() },
        };
        let file = Replay::File(scenario.span.file().display().to_string());
        let replay = async |run: FuzzRun<'_>| Box::pin(replay_known(run.engine, &key, scenario, file)).await;
        if key.subject.as_deref() == Some(frames::NAME) {
            run.with_malformed_input(replay).await;
        } else {
            replay(run).await;
        }
    }
    run.totals.leave_out_time_since(start);
}

fn is_harmless(scenario: &Scenario, tools: &[Subject], forbidden: &[&str]) -> bool {
    let is_allowed = |name: &str| name == UNKNOWN_NAME || tools.iter().any(|tool| tool.name == name);
    let is_harmless = |step: &Step| match &step.action {
        Action::Call(call) => constant_text(&call.tool).is_some_and(|tool| is_allowed(&tool)),
        Action::Request(request) => {
            constant_text(&request.method).is_some_and(|method| method != "tools/call")
        }
        Action::Raw(raw) => {
            let bytes = match &raw.text {
                Some(text) => constant_text(text).map(String::into_bytes),
                None => raw.decoded().ok(),
            };
            // A piece of a line could be joined with the next step's.
            !raw.unterminated
                && bytes.is_some_and(|bytes| calls_only(&bytes, &is_allowed) && !names_any(&bytes, forbidden))
        }
        action => matches!(action, Action::Cancel(_) | Action::Disconnect(_)),
    };
    scenario.server == ServerOptions::default()
        && scenario.actors.values().all(|actor| *actor == ActorConfig::default())
        && scenario.contract.is_none()
        && scenario.all_steps().all(is_harmless)
}

fn constant_text(text: &str) -> Option<String> {
    template::without_variables(&text.into()).as_ref().map(template::plain)
}

fn calls_only(bytes: &[u8], is_allowed: &dyn Fn(&str) -> bool) -> bool {
    bytes.split(|byte| *byte == b'\n').chain([bytes]).all(|line| {
        let frame = Frame::parse(Side::Client, line.to_vec());
        frame
            .messages
            .iter()
            .filter(|sent| sent.is("tools/call"))
            .all(|sent| sent.subject().is_none_or(is_allowed))
    })
}

/// A lenient server may read damaged JSON, so a forbidden name must not be there at all.
fn names_any(bytes: &[u8], tools: &[&str]) -> bool {
    let plain = unescape(bytes).unwrap_or_else(|| bytes.to_vec());
    let plain = String::from_utf8_lossy(&plain);
    tools.iter().any(|name| plain.contains(&format!("\"{name}\"")))
}
