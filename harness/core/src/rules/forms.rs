//! Short ways to write a rule.

use serde_json::Value;

use crate::catalogue::RuleId;
use crate::monitor::{CheckKind, Conversation, Exchange, RuleResult, Seen, WireRule};
use crate::violation::Violation;
use crate::wire::{Frame, List};

pub const fn on_message(id: RuleId, judge: fn(&Seen<'_>) -> RuleResult) -> WireRule {
    WireRule { id, kind: CheckKind::Message(judge) }
}

pub const fn on_frame(
    id: RuleId,
    judge: fn(&Frame, Option<&Exchange>, &Conversation) -> RuleResult,
) -> WireRule {
    WireRule { id, kind: CheckKind::Frame(judge) }
}

pub const fn on_tool(id: RuleId, judge: fn(&Value) -> RuleResult) -> WireRule {
    WireRule { id, kind: CheckKind::Listed(List::Tools, judge) }
}

pub const fn on_head(id: RuleId, judge: fn(&Exchange, &Conversation) -> RuleResult) -> WireRule {
    WireRule { id, kind: CheckKind::Head(judge) }
}

pub const fn on_end(id: RuleId, judge: fn(&Exchange, &Conversation) -> RuleResult) -> WireRule {
    WireRule { id, kind: CheckKind::Ended(judge) }
}

/// The first failure among several things, or a pass if there was anything to judge.
pub fn each<T, E>(
    things: impl IntoIterator<Item = T>,
    judge: impl FnMut(T) -> Option<Result<(), E>>,
) -> Option<Result<(), E>> {
    let mut outcome = None;
    for judged in things.into_iter().filter_map(judge) {
        if judged.is_err() {
            return Some(judged);
        }
        outcome = Some(Ok(()));
    }
    outcome
}

/// The same for results that are there already.
pub fn all_of<E>(results: impl IntoIterator<Item = Option<Result<(), E>>>) -> Option<Result<(), E>> {
    each(results, |result| result)
}

pub fn broken(expected: impl Into<String>, actual: impl Into<String>) -> RuleResult {
    Some(Err(Violation::new(expected, actual)))
}
