//! Tasks: the experimental ones of 2025-11-25, and the extension of 2026-07-28.

use serde_json::Value;

use crate::catalogue::RuleId;
use crate::monitor::{RuleResult, Seen, WireRule, declares};
use crate::rules::forms::on_message;
use crate::wire::keys;
use crate::wire::message::members;

pub const RULES: &[WireRule] = &[
    on_message(RuleId::TasksCapability, declared),
    on_message(RuleId::TasksTimestamps, timestamps),
    on_message(RuleId::TasksExtensionDeclaredOnly, extension_declared),
    on_message(RuleId::TasksExtensionShape, extension_shape),
    on_message(RuleId::TasksExtensionAcknowledged, acknowledged),
];

pub fn is_final(status: &Value) -> bool {
    ["completed", "failed", "cancelled"].iter().any(|known| status == known)
}

/// The first time of a task that does not begin as ISO 8601 does.
fn odd_time(task: &Value) -> Option<&'static str> {
    let is_time = |text: &str| {
        matches!(text.as_bytes(), [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', ..])
    };
    ["createdAt", "lastUpdatedAt"].into_iter().find(|name| !task[name].as_str().is_some_and(is_time))
}

fn timestamps(seen: &Seen<'_>) -> RuleResult {
    let task = seen
        .result_of("tasks/get")
        .or_else(|| seen.result()?.get("task").filter(|task| task.get("taskId").is_some()))?;
    let odd = odd_time(task).or(task.get("ttl").is_none().then_some("ttl"));
    judge!(odd.is_none(), "createdAt and lastUpdatedAt in ISO 8601, and ttl", "`{}` is {}", odd?, task[odd?])
}

fn created_task<'a>(seen: &Seen<'a>) -> Option<&'a Value> {
    seen.result().filter(|result| result["resultType"] == "task")
}

fn extension_declared(seen: &Seen<'_>) -> RuleResult {
    created_task(seen)?;
    judge!(
        seen.client_declares(&["extensions", keys::TASKS_EXTENSION])?,
        "a plain result or error -32021",
        "a task"
    )
}

fn extension_shape(seen: &Seen<'_>) -> RuleResult {
    let detailed = seen.result_of("tasks/get");
    let task = detailed.or(created_task(seen))?;
    let status = task["status"].as_str().unwrap_or_default();
    let promised = match (detailed, status) {
        (Some(_), "completed") => Some("result"),
        (Some(_), "failed") => Some("error"),
        (Some(_), "input_required") => Some("inputRequests"),
        _ => None,
    };
    let odd = [
        ("taskId", task["taskId"].is_string()),
        ("status", is_final(&task["status"]) || ["working", "input_required"].contains(&status)),
        ("ttlMs", task.get("ttlMs").is_some_and(|time| time.is_null() || time.is_u64())),
        ("pollIntervalMs", task.get("pollIntervalMs").is_none_or(Value::is_u64)),
    ];
    let odd = odd.into_iter().find(|(_, fits)| !fits).map(|(name, _)| name);
    let odd = odd.or(odd_time(task)).or(promised.filter(|name| !task[name].is_object()));
    judge!(odd.is_none(), "a whole task", "`{}` is {} in a task that is {status}", odd?, task[odd?])
}

fn acknowledged(seen: &Seen<'_>) -> RuleResult {
    let result = seen.result_of("tasks/cancel").or_else(|| seen.result_of("tasks/update"))?;
    judge!(
        members(result).all(|(name, _)| name == "resultType" || name == "_meta"),
        "an empty result",
        "{result}"
    )
}

fn declared(seen: &Seen<'_>) -> RuleResult {
    let method = seen.request()?.method()?;
    seen.result().filter(|result| method.starts_with("tasks/") || result["task"].get("taskId").is_some())?;
    judge!(
        declares(seen.sender().capabilities.as_ref()?, &["tasks"]),
        "the `tasks` capability",
        "`{method}` works with tasks without it"
    )
}
