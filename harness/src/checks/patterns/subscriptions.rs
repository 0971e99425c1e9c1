//! `subscriptions/listen` in 2026-07-28.

use serde_json::{Value, json};

use crate::{
    checks::{
        Check, Outcome, each, on_message,
        peer::{BRIEFLY, Peer, left_to_the_wire},
        skip,
    },
    monitor::{Asked, Judged, Seen},
    session::List,
    transcript::Entry,
    wire::{
        Id, Kind, keys,
        message::{items, members},
    },
};

pub const CHECKS: &[Check] = &[
    on_message("subscriptions.ack-first", acknowledged_first),
    on_message("subscriptions.ack-subset", granted_subset),
    on_message("subscriptions.id-tagged", tagged),
    on_message("subscriptions.only-requested", only_requested),
    on_message("subscriptions.no-request-scoped", nothing_request_scoped),
    on_message("subscriptions.graceful-result", graceful_result),
    probe!("subscriptions.ack-first", listen),
];

const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";

/// The subscription that a message belongs to, by its stream or else by its tag.
fn subscription<'a>(seen: &Seen<'a>) -> Option<&'a Asked> {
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

fn requested<'a>(asked: &'a Asked, key: &str) -> Option<&'a Value> {
    asked.message()?.params()["notifications"]
        .get(key)
        .filter(|value| **value != false && **value != json!([]))
}

fn acknowledged_first(seen: &Seen<'_>) -> Judged {
    subscription(seen).filter(|asked| asked.granted.is_none())?;
    let method = seen.of_kind(Kind::Notification)?.method()?;
    judge!(method == ACKNOWLEDGED, "the acknowledgment first", "`{method}`")
}

fn granted_subset(seen: &Seen<'_>) -> Judged {
    let (granted, asked) = (&seen.params_of(ACKNOWLEDGED)?["notifications"], subscription(seen)?);
    let is_asked = |(key, value): (&String, &Value)| match requested(asked, key) {
        Some(wanted) => items(value).iter().all(|uri| items(wanted).contains(uri)),
        None => value.is_null() || *value == false || *value == json!([]),
    };
    judge!(members(granted).all(is_asked), "a part of the requested filter", "{granted}")
}

fn tagged(seen: &Seen<'_>) -> Judged {
    let is_listening = || seen.receiver().requests.values().any(|asked| asked.is("subscriptions/listen"));
    (seen.message.is(ACKNOWLEDGED) || filter_key(seen).is_some() && is_listening()).then_some(())?;
    let tag = seen.message.meta().get(keys::SUBSCRIPTION_ID);
    let own = subscription(seen).and_then(|asked| asked.message()?.id.as_ref());
    (own.is_some() || seen.exchange.is_none()).then_some(())?;
    let shown = tag.map_or("no subscription id".into(), |tag| format!("the subscription id {tag}"));
    judge!(
        own.is_some() && tag.map(Id::of).as_ref() == own,
        "the id of the listen request in _meta",
        "{shown}"
    )
}

fn only_requested(seen: &Seen<'_>) -> Judged {
    let key = filter_key(seen)?;
    let wants = |asked: &Asked| asked.is("subscriptions/listen") && requested(asked, key).is_some();
    let is_wanted = match subscription(seen) {
        Some(asked) => wants(asked),
        None => seen.exchange.is_none() && seen.receiver().requests.values().any(wants),
    };
    judge!(is_wanted, "only notifications that were asked for", "{}", seen.message.json["method"])
}

fn nothing_request_scoped(seen: &Seen<'_>) -> Judged {
    subscription(seen)?;
    each(seen.of_kind(Kind::Notification), |notification| {
        judge!(
            !notification.is("notifications/progress"),
            "progress with its own request",
            "progress on a listen stream"
        )
    })
}

fn graceful_result(seen: &Seen<'_>) -> Judged {
    let tag = &seen.result_of("subscriptions/listen")?["_meta"][keys::SUBSCRIPTION_ID];
    judge!(*tag == seen.message.json["id"], "a final result tagged with the subscription id", "the tag {tag}")
}

/// The subscription stays open, so that the wire rules see what later probes set off.
async fn listen(peer: &Peer) -> Outcome {
    let uris: Vec<&str> = peer.listing(List::Resources).names().into_iter().take(1).collect();
    let filter = json!({ "toolsListChanged": true, "resourceSubscriptions": uris });
    let since = peer.recorder().position();
    let call =
        peer.session.send(peer.session.request("subscriptions/listen", json!({ "notifications": filter })));
    let is_own = |entry: &Entry| {
        let message = entry.frame().and_then(|frame| frame.message());
        message.is_some_and(|message| message.is(ACKNOWLEDGED))
            || call.place.exchange.is_some_and(|own| entry.place.exchange == Some(own))
    };
    let first = peer.session.link().inbox.wait_for(since, peer.session.timeout + BRIEFLY, is_own);
    tokio::select! {
        biased;
        Some(_) = first => left_to_the_wire(),
        ended = call.reply(peer.session.timeout) => match ended {
            Ok(reply) if reply.is_refusal() => skip("the server has no subscriptions"),
            Ok(reply) => ensure!(false, "an acknowledgment", "{reply}"),
            Err(silence) => ensure!(false, "an acknowledgment", "{silence}"),
        },
    }
}
