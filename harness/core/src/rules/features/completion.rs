//! Completion of arguments.

use serde_json::Value;

use crate::catalogue::RuleId;
use crate::monitor::{RuleResult, Seen, WireRule};
use crate::rules::forms::on_message;
use crate::wire::message::items;

pub const RULES: &[WireRule] = &[
    on_message(RuleId::CompletionCapability, declared),
    on_message(RuleId::CompletionMax100, at_most_100),
    on_message(RuleId::CompletionMax100Legacy, at_most_100),
];

fn values<'a>(seen: &Seen<'a>) -> Option<&'a [Value]> {
    Some(items(&seen.result_of("completion/complete")?["completion"]["values"]))
}

fn declared(seen: &Seen<'_>) -> RuleResult {
    let count = values(seen)?.len();
    let is_declared = seen.link.server_declares(&["completions"])?;
    if !is_declared && count == 0 {
        return None;
    }
    judge!(is_declared, "the `completions` capability", "it completes without declaring it")
}

fn at_most_100(seen: &Seen<'_>) -> RuleResult {
    let count = values(seen)?.len();
    judge!(count <= 100, "at most 100 values", "{count}")
}
