//! The experimental tasks of 2025-11-25.

use mcprove_core::arguments::names::is_marked_read_only;
use mcprove_core::catalogue::RuleId;
use mcprove_core::monitor::declares;
use mcprove_core::violation::{CheckResult, inconclusive, skip};
use mcprove_core::wire::code;
use serde_json::json;

use crate::probes::peer::{Peer, UNKNOWN_NAME};
use crate::probes::probe::Probe;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::TasksUndeclaredIgnored, undeclared_ignored, Calling, RuleId::SurvivesToolCalls),
    probe!(RuleId::TasksErrorUnknown, unknown_task, RuleId::SurvivesUnknownName),
];

async fn undeclared_ignored(peer: &Peer) -> CheckResult {
    if declares(peer.session.capabilities(), &["tasks", "requests", "tools", "call"]) {
        return skip("the server declares tasks for tool calls");
    }
    let Some(trial) = peer
        .trials()
        .await?
        .iter()
        .filter(|trial| trial.succeeded())
        .min_by_key(|trial| (!is_marked_read_only(&trial.tool), trial.elapsed))
    else {
        return skip("no tool that may be called succeeds");
    };
    let valid = peer.valid_arguments(trial).await;
    let mut params = trial.params(valid.clone());
    params["task"] = json!({ "ttl": 1_000 });
    let Some(reply) = peer.call(trial, peer.session.request("tools/call", params)).await? else {
        return skip("the tool is slow");
    };
    if reply.is_refusal() {
        let control = peer.call(trial, trial.call(&peer.session, valid)).await?;
        if control.is_none_or(|control| control.is_refusal()) {
            return Err(inconclusive("the tool refuses the call without `task` too"));
        }
    }
    let is_ignored = !reply.is_refusal() && reply.result().is_some_and(|result| result.get("task").is_none());
    ensure!(is_ignored, "the call to run as if it had no `task`", "{reply}")
}

async fn unknown_task(peer: &Peer) -> CheckResult {
    peer.needs("tasks")?;
    peer.expect_error("tasks/get", json!({ "taskId": UNKNOWN_NAME }), code::INVALID_PARAMS).await
}
