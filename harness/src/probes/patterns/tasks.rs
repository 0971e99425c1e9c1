//! Tasks: the experimental ones of 2025-11-25, and the extension of 2026-07-28.

use mcprove_core::arguments::names::is_marked_read_only;
use mcprove_core::catalogue::RuleId;
use mcprove_core::monitor::declares;
use mcprove_core::rules::patterns::tasks::is_final;
use mcprove_core::violation::{CheckResult, inconclusive, skip};
use mcprove_core::wire::{code, keys};
use mcprove_net::session::GRACE;
use serde_json::json;

use super::task_client::TaskClient;
use crate::probes::peer::{Peer, UNKNOWN_NAME};
use crate::probes::probe::Probe;
use crate::probes::results::{are_unguessable, has_code};

pub const PROBES: &[Probe] = &[
    probe!(RuleId::TasksUndeclaredIgnored, undeclared_ignored, Calling, RuleId::SurvivesToolCalls),
    probe!(RuleId::TasksErrorUnknown, unknown_task, RuleId::SurvivesUnknownName),
    probe!(RuleId::TasksCreateResult, created, Calling, RuleId::SurvivesToolCalls),
    probe!(RuleId::TasksId, ids_differ, Calling, RuleId::SurvivesToolCalls),
    probe!(RuleId::TasksCancel, cancelled_at_once, Calling, RuleId::SurvivesCancellation),
    probe!(RuleId::TasksStatusTransitions, final_status_stays, Calling, RuleId::SurvivesCancellation),
    probe!(RuleId::TasksRelatedMeta, result_names_task, Calling, RuleId::SurvivesToolCalls),
    probe!(RuleId::TasksExtensionFindable, findable, Calling, RuleId::SurvivesToolCalls),
    probe!(RuleId::TasksExtensionId, ids_differ, Calling, RuleId::SurvivesToolCalls),
    probe!(RuleId::TasksExtensionFinal, final_status_stays, Calling, RuleId::SurvivesCancellation),
    probe!(RuleId::TasksExtensionUnknown, unknown_to_extension, RuleId::SurvivesUnknownName),
    probe!(RuleId::TasksExtensionUndeclared, extension_undeclared, RuleId::SurvivesUnknownName),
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

async fn created(peer: &Peer) -> CheckResult {
    let client = TaskClient::on(peer, &peer.session)?;
    match client.call_as_task().await? {
        (reply, None) if reply.is_refusal() => skip("no tool took its arguments as a task"),
        (reply, None) => ensure!(false, "a task", "{reply}"),
        (_, Some(id)) => client.ask("tasks/cancel", &id).await.map(drop),
    }
}

async fn findable(peer: &Peer) -> CheckResult {
    let client = TaskClient::on(peer, &peer.session)?;
    let id = client.start().await?;
    let reply = client.ask("tasks/get", &id).await?;
    client.ask("tasks/cancel", &id).await?;
    ensure!(reply.result().is_some_and(|task| task["taskId"] == id), "the task", "{reply}")
}

/// In 2025-11-25 a server that binds its tasks to their owners may count them.
async fn ids_differ(peer: &Peer) -> CheckResult {
    let client = TaskClient::on(peer, &peer.session)?;
    let first = client.start().await?;
    let second = client.start().await?;
    for id in [&first, &second] {
        client.ask("tasks/cancel", id).await?;
    }
    if peer.revision().is_modern() {
        are_unguessable(&first, &second)
    } else {
        ensure!(first != second, "a new id for each task", "{first} twice")
    }
}

async fn cancelled_at_once(peer: &Peer) -> CheckResult {
    let client = TaskClient::on(peer, &peer.session)?;
    if !declares(peer.session.capabilities(), &["tasks", "cancel"]) {
        return skip("the server does not declare tasks.cancel");
    }
    let reply = client.ask("tasks/cancel", &client.start().await?).await?;
    match reply.result() {
        Some(task) => ensure!(task["status"] == "cancelled", "the status cancelled", "{reply}"),
        None => skip("the task had ended before it could be cancelled"),
    }
}

/// The work of a cancelled task may go on. A second task of the same kind shows when that would be over.
async fn final_status_stays(peer: &Peer) -> CheckResult {
    let client = TaskClient::on(peer, &peer.session)?;
    let cancelled = client.start().await?;
    let twin = client.start().await?;
    let mut replies =
        vec![client.ask("tasks/cancel", &cancelled).await?, client.ask("tasks/get", &cancelled).await?];
    let has_twin_ended = client.wait_until_final(&twin).await?;
    tokio::time::sleep(GRACE).await;
    replies.push(client.ask("tasks/get", &cancelled).await?);
    if !has_twin_ended {
        client.ask("tasks/cancel", &twin).await?;
    }
    let statuses = replies.iter().filter_map(|reply| reply.result()?.get("status"));
    let mut since_final = statuses.skip_while(|status| !is_final(status));
    let Some(first) = since_final.next() else { return skip("no task ended in time") };
    match since_final.find(|later| *later != first) {
        Some(later) => ensure!(false, format!("a task that is {first} to stay so"), "it became {later}"),
        None if has_twin_ended => Ok(()),
        None => skip("the task's work takes too long to wait out"),
    }
}

async fn result_names_task(peer: &Peer) -> CheckResult {
    let client = TaskClient::on(peer, &peer.session)?;
    let id = client.start().await?;
    if !client.wait_until_final(&id).await? {
        client.ask("tasks/cancel", &id).await?;
        return skip("no task ended in time");
    }
    let reply = client.ask("tasks/result", &id).await?;
    let Some(result) = reply.result() else { return skip("the task gave no result") };
    ensure!(
        result["_meta"][keys::RELATED_TASK]["taskId"] == id,
        format!("{} in _meta", keys::RELATED_TASK),
        "{reply}"
    )
}

async fn unknown_to_extension(peer: &Peer) -> CheckResult {
    has_code(
        &TaskClient::on(peer, &peer.session)?.ask("tasks/get", UNKNOWN_NAME).await?,
        code::INVALID_PARAMS,
    )
}

async fn extension_undeclared(peer: &Peer) -> CheckResult {
    TaskClient::on(peer, &peer.session)?;
    has_code(&peer.ask("tasks/get", json!({ "taskId": UNKNOWN_NAME })).await?, code::MISSING_CAPABILITY)
}
