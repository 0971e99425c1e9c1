//! Log messages.

use mcprove_core::catalogue::RuleId;
use mcprove_core::violation::CheckResult;
use mcprove_core::wire::{code, keys};
use serde_json::json;

use crate::probes::peer::Peer;
use crate::probes::probe::Probe;
use crate::probes::results::left_to_the_wire;
use crate::probes::trial::ToolTrial;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::LoggingLevelFilter, call_with_level, Calling, RuleId::SurvivesToolCalls),
    probe!(RuleId::LoggingSetLevelInvalid, set_invalid_level, RuleId::SurvivesBadParams),
    probe!(RuleId::LoggingLevelInvalid, request_invalid_level, RuleId::SurvivesBadParams),
];

async fn call_with_level(peer: &Peer) -> CheckResult {
    peer.needs("logging")?;
    let mentions_logs = |trial: &&ToolTrial| trial.tool.to_string().to_lowercase().contains("log");
    let trials = peer.trials().await?.iter().filter(|trial| trial.succeeded()).filter(mentions_logs);
    if !peer.revision().is_modern() {
        peer.ask("logging/setLevel", json!({ "level": "info" })).await?;
    }
    for trial in trials.take(3).collect::<Vec<_>>() {
        let mut params = trial.params(trial.arguments.clone());
        if peer.revision().is_modern() {
            params["_meta"][keys::LOG_LEVEL] = "info".into();
        }
        peer.call(trial, peer.session.request("tools/call", params)).await?;
    }
    left_to_the_wire()
}

async fn set_invalid_level(peer: &Peer) -> CheckResult {
    peer.needs("logging")?;
    peer.expect_error("logging/setLevel", json!({ "level": "mcprove" }), code::INVALID_PARAMS).await
}

async fn request_invalid_level(peer: &Peer) -> CheckResult {
    peer.needs("logging")?;
    let method = peer.some_list()?.method();
    peer.expect_error(method, json!({ "_meta": { keys::LOG_LEVEL: "mcprove" } }), code::INVALID_PARAMS).await
}
