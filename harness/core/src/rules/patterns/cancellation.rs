//! Cancelling requests.

use crate::catalogue::{Level, RuleId};
use crate::monitor::{RuleResult, Seen, WireRule, is_long_after};
use crate::rules::forms::on_message;
use crate::violation::Violation;
use crate::wire::{Id, Side};

pub const RULES: &[WireRule] = &[
    on_message(RuleId::CancelTargetValid, target_valid),
    on_message(RuleId::CancelServerListenOnly, listen_only),
    on_message(RuleId::CancelNoResponse, no_response),
    on_message(RuleId::CancelStopsWork, stops_work),
    on_message(RuleId::CancelSilence, keeps_reporting),
];

fn cancelled_id(seen: &Seen<'_>) -> Option<Id> {
    Some(Id::of(seen.params_of("notifications/cancelled")?.get("requestId")?))
}

fn target_valid(seen: &Seen<'_>) -> RuleResult {
    let id = cancelled_id(seen)?;
    if seen.revision.is_modern() && seen.frame.from == Side::Server {
        return None;
    }
    judge!(
        seen.sender().used_ids.contains(&id) || seen.sender().has_forgotten(),
        "a request of the sender's",
        "the id {id}, which it never used"
    )
}

fn listen_only(seen: &Seen<'_>) -> RuleResult {
    let id = cancelled_id(seen)?;
    let is_subscription =
        seen.receiver().requests.get(&id).is_some_and(|asked| asked.is("subscriptions/listen"));
    judge!(is_subscription, "the id of a subscriptions/listen request", "the id {id}")
}

/// A result is legal, for work that was done or could not be stopped. An error about the cancellation is not.
fn is_error_about_cancelling(seen: &Seen<'_>) -> bool {
    seen.message
        .error()
        .and_then(|error| error["message"].as_str())
        .is_some_and(|text| text.to_lowercase().contains("cancel"))
}

fn no_response(seen: &Seen<'_>) -> RuleResult {
    seen.asked?.cancelled.as_ref()?;
    if !is_error_about_cancelling(seen) {
        return None;
    }
    judge!(false, "no response", "the cancelled request was answered with {}", seen.message.error()?)
}

fn progress_after_cancel(seen: &Seen<'_>) -> Option<usize> {
    let asked = seen.receiver().by_token(&seen.params_of("notifications/progress")?["progressToken"])?;
    Some(asked.late_progress + usize::from(is_long_after(Some(asked.cancelled.as_ref()?), seen.entry)))
}

/// A server may decline to stop, so neither rule can be more than a note here.
fn keeps_reporting(seen: &Seen<'_>) -> RuleResult {
    let late = progress_after_cancel(seen).filter(|late| *late > 1)?;
    let actual = format!("{late} notifications more than a second after the cancellation");
    Some(Err(Violation::new("no more progress", actual).at_most(Level::Note)))
}

fn stops_work(seen: &Seen<'_>) -> RuleResult {
    if seen.revision.is_modern() { None } else { keeps_reporting(seen) }
}
