//! `subscriptions/listen` in 2026-07-28.

use serde_json::{Value, json};

use crate::catalogue::RuleId;
use crate::monitor::{RuleResult, Seen, SentRequest, WireRule};
use crate::rules::forms::on_message;
use crate::wire::message::{items, members};
use crate::wire::{Id, Kind, keys};

pub const RULES: &[WireRule] = &[
    on_message(RuleId::SubscriptionsAckFirst, acknowledged_first),
    on_message(RuleId::SubscriptionsAckSubset, granted_subset),
    on_message(RuleId::SubscriptionsIdTagged, tagged),
    on_message(RuleId::SubscriptionsOnlyRequested, only_requested),
    on_message(RuleId::SubscriptionsNoRequestScoped, nothing_request_scoped),
    on_message(RuleId::SubscriptionsGracefulResult, graceful_result),
];

pub const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";

/// The subscription that a message belongs to, by its stream or else by its tag.
fn subscription<'a>(seen: &Seen<'a>) -> Option<&'a SentRequest> {
    let by_tag = || seen.receiver().requests.get(&Id::of(seen.message.meta().get(keys::SUBSCRIPTION_ID)?));
    seen.stream_request().or_else(by_tag).filter(|asked| asked.is("subscriptions/listen"))
}

/// The member of a filter that asks for this notification.
fn filter_key(seen: &Seen<'_>) -> Option<&'static str> {
    Some(match seen.of_kind(Kind::Notification)?.method()? {
        "notifications/tools/list_changed" => "toolsListChanged",
        "notifications/prompts/list_changed" => "promptsListChanged",
        "notifications/resources/list_changed" => "resourcesListChanged",
        "notifications/resources/updated" => "resourceSubscriptions",
        _ => return None,
    })
}

fn requested<'a>(asked: &'a SentRequest, key: &str) -> Option<&'a Value> {
    asked.message()?.params()["notifications"]
        .get(key)
        .filter(|value| **value != false && **value != json!([]))
}

fn acknowledged_first(seen: &Seen<'_>) -> RuleResult {
    subscription(seen).filter(|asked| asked.granted.is_none())?;
    let method = seen.of_kind(Kind::Notification)?.method()?;
    judge!(method == ACKNOWLEDGED, "the acknowledgment first", "`{method}`")
}

fn granted_subset(seen: &Seen<'_>) -> RuleResult {
    let granted = &seen.params_of(ACKNOWLEDGED)?["notifications"];
    let asked = subscription(seen)?;
    let is_asked = |(key, value): (&String, &Value)| match requested(asked, key) {
        Some(wanted) => items(value).iter().all(|uri| items(wanted).contains(uri)),
        None => value.is_null() || *value == false || *value == json!([]),
    };
    judge!(members(granted).all(is_asked), "a part of the requested filter", "{granted}")
}

fn tagged(seen: &Seen<'_>) -> RuleResult {
    let is_listening = || seen.receiver().requests.values().any(|asked| asked.is("subscriptions/listen"));
    let needs_tag = seen.message.is(ACKNOWLEDGED) || filter_key(seen).is_some() && is_listening();
    if !needs_tag {
        return None;
    }
    let tag = seen.message.meta().get(keys::SUBSCRIPTION_ID);
    let own = subscription(seen).and_then(|asked| asked.message()?.id.as_ref());
    if own.is_none() && seen.exchange.is_some() {
        return None;
    }
    let found = tag.map_or("no subscription id".into(), |tag| format!("the subscription id {tag}"));
    judge!(
        own.is_some() && tag.map(Id::of).as_ref() == own,
        "the id of the listen request in _meta",
        "{found}"
    )
}

fn only_requested(seen: &Seen<'_>) -> RuleResult {
    let key = filter_key(seen)?;
    let wants = |asked: &SentRequest| asked.is("subscriptions/listen") && requested(asked, key).is_some();
    let is_wanted = match subscription(seen) {
        Some(asked) => wants(asked),
        None => seen.exchange.is_none() && seen.receiver().requests.values().any(wants),
    };
    judge!(is_wanted, "only notifications that were asked for", "{}", seen.message.json["method"])
}

fn nothing_request_scoped(seen: &Seen<'_>) -> RuleResult {
    subscription(seen)?;
    let notification = seen.of_kind(Kind::Notification)?;
    judge!(
        !notification.is("notifications/progress"),
        "progress with its own request",
        "progress on a listen stream"
    )
}

fn graceful_result(seen: &Seen<'_>) -> RuleResult {
    let tag = &seen.result_of("subscriptions/listen")?["_meta"][keys::SUBSCRIPTION_ID];
    judge!(*tag == seen.message.json["id"], "a final result tagged with the subscription id", "the tag {tag}")
}
