//! The experimental tasks of 2025-11-25.

use serde_json::json;

use crate::{
    checks::{
        Check, Outcome, on_message,
        peer::{Peer, UNKNOWN_NAME},
        skip,
    },
    monitor::{Judged, Seen, declares},
    wire::code,
};

pub const CHECKS: &[Check] = &[
    on_message("tasks.capability", declared),
    probe!("tasks.undeclared.ignored", undeclared_ignored, Calling, "survives.tool-calls"),
    probe!("tasks.error.unknown", unknown_task, "survives.unknown-name"),
];

fn declared(seen: &Seen<'_>) -> Judged {
    let method = seen.request()?.method()?;
    seen.result().filter(|result| method.starts_with("tasks/") || result["task"].get("taskId").is_some())?;
    judge!(
        declares(seen.sender().capabilities.as_ref()?, &["tasks"]),
        "the `tasks` capability",
        "`{method}` works with tasks without it"
    )
}

async fn undeclared_ignored(peer: &Peer) -> Outcome {
    if declares(peer.session.capabilities(), &["tasks", "requests", "tools", "call"]) {
        return skip("the server declares tasks for tool calls");
    }
    let Some(trial) =
        peer.trials().await?.iter().filter(|trial| trial.succeeded()).min_by_key(|trial| trial.elapsed)
    else {
        return skip("no tool that may be called succeeds");
    };
    let mut params = trial.params(trial.arguments.clone());
    params["task"] = json!({ "ttl": 1_000 });
    let Some(reply) = peer.call(trial, peer.session.request("tools/call", params)).await? else {
        return skip("the tool is slow");
    };
    ensure!(
        reply.result().is_some_and(|result| result.get("task").is_none()),
        "the call to run as if it had no `task`",
        "{reply}"
    )
}

async fn unknown_task(peer: &Peer) -> Outcome {
    peer.needs("tasks")?;
    peer.expect_error("tasks/get", json!({ "taskId": UNKNOWN_NAME }), code::INVALID_PARAMS).await
}
