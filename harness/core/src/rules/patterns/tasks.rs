//! The experimental tasks of 2025-11-25.

use crate::catalogue::RuleId;
use crate::monitor::{RuleResult, Seen, WireRule, declares};
use crate::rules::forms::on_message;

pub const RULES: &[WireRule] = &[on_message(RuleId::TasksCapability, declared)];

fn declared(seen: &Seen<'_>) -> RuleResult {
    let method = seen.request()?.method()?;
    seen.result().filter(|result| method.starts_with("tasks/") || result["task"].get("taskId").is_some())?;
    judge!(
        declares(seen.sender().capabilities.as_ref()?, &["tasks"]),
        "the `tasks` capability",
        "`{method}` works with tasks without it"
    )
}
