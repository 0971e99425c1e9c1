//! `_meta`, and the statelessness that 2026-07-28 builds on it.

use futures_util::future::try_join_all;
use serde_json::{Value, json};

use crate::{
    checks::{
        Check, Outcome, each, on_message,
        peer::{Peer, has_code, has_status},
        skip,
    },
    monitor::{Halt, Judged, Seen},
    transport::{Outgoing, Reply},
    wire::{Kind, code, keys, message::members},
};

pub const CHECKS: &[Check] = &[
    on_message("meta.key.prefix-syntax", prefix_syntax),
    on_message("meta.key.name-syntax", name_syntax),
    on_message("meta.trace-context", trace_context),
    on_message("meta.result.server-info", server_info),
    on_message("meta.capability.missing-error", missing_capability_named),
    on_message("meta.capability.missing-400", missing_capability_status),
    on_message("stateless.no-server-requests", no_server_requests),
    probe!("meta.request.missing-rejected", missing_rejected, "survives.bad-params"),
    probe!("meta.request.missing-400", missing_status, "survives.bad-params"),
    probe!("stateless.no-carried-context", no_carried_context, "survives.odd-opening"),
    probe!("stateless.interleaving", interleaving),
];

fn prefix_syntax(seen: &Seen<'_>) -> Judged {
    each(members(seen.message.meta()), |(key, _)| {
        judge!(
            keys::is_valid_prefix(keys::split(key).0?),
            "labels joined by dots, then a slash",
            "the key {key}"
        )
    })
}

fn name_syntax(seen: &Seen<'_>) -> Judged {
    each(members(seen.message.meta()), |(key, _)| {
        judge!(
            keys::is_valid_name(keys::split(key).1),
            "a name that starts and ends with a letter or digit",
            "the key {key}"
        )
    })
}

fn trace_context(seen: &Seen<'_>) -> Judged {
    let is_hex = |part: &str| part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    each(["traceparent", "tracestate", "baggage"], |key| {
        let value = seen.message.meta().get(key)?;
        let is_valid = value.as_str().is_some_and(|text| match key {
            "traceparent" => {
                text.split('-').take(4).filter(|part| is_hex(part)).map(str::len).eq([2, 32, 16, 2])
            }
            _ => text.split(',').all(|member| member.trim().is_empty() || member.contains('=')),
        });
        judge!(is_valid, format!("{key} in its W3C format"), "{value}")
    })
}

fn server_info(seen: &Seen<'_>) -> Judged {
    let method = seen.request()?.method().filter(|method| *method != "server/discover")?;
    let has_info = seen.result()?["_meta"].get(keys::SERVER_INFO).is_some();
    judge!(has_info, format!("{} in _meta", keys::SERVER_INFO), "the result of `{method}` has none")
}

fn missing_capability<'a>(seen: &Seen<'a>) -> Option<&'a Value> {
    seen.message.error().filter(|error| error["code"] == code::MISSING_CAPABILITY)
}

fn missing_capability_named(seen: &Seen<'_>) -> Judged {
    let error = missing_capability(seen)?;
    judge!(
        error["data"]["requiredCapabilities"].is_object(),
        "an object in data.requiredCapabilities",
        "{error}"
    )
}

fn missing_capability_status(seen: &Seen<'_>) -> Judged {
    missing_capability(seen)?;
    // Once a stream has carried something else, its status can no longer change.
    let status = seen.exchange.filter(|exchange| exchange.first_frame.is_none())?.status()?;
    judge!(status == 400, "status 400", "status {}", status.as_u16())
}

fn no_server_requests(seen: &Seen<'_>) -> Judged {
    judge!(
        seen.message.kind != Kind::Request,
        "no request from the server",
        "a request for {}",
        seen.message.json["method"]
    )
}

/// The version stays, so that a dual-era server cannot take the request for a legacy one.
async fn without_capabilities(peer: &Peer) -> Result<Reply, Halt> {
    let method = peer.some_list().map_or("server/discover", |list| list.method());
    let mut request = peer.session.message(method, json!({}));
    request["params"]["_meta"] = json!({ keys::PROTOCOL_VERSION: peer.revision() });
    peer.exchange(Outgoing::json(request)).await
}

async fn missing_rejected(peer: &Peer) -> Outcome {
    has_code(&without_capabilities(peer).await?, code::INVALID_PARAMS)
}

async fn missing_status(peer: &Peer) -> Outcome {
    let reply = without_capabilities(peer).await?;
    if reply.is_refusal() { has_status(&reply, 400) } else { skip("the request was not rejected") }
}

/// A refused version must not stick to the connection, in either direction.
async fn no_carried_context(peer: &Peer) -> Outcome {
    let method = peer.some_list()?.method();
    let unknown = super::versioning::at_unknown_version(&peer.session, method);
    let (refused, served) = (peer.exchange(unknown).await?, peer.ask(method, json!({})).await?);
    ensure!(
        refused.is_refusal(),
        "the refusal of version 1999-01-01",
        "served with the version of earlier requests: {refused}"
    )?;
    ensure!(!served.is_refusal(), "a result, whatever the request before it named", "{served}")
}

async fn interleaving(peer: &Peer) -> Outcome {
    let method = peer.some_list().map_or("server/discover", |list| list.method());
    let from = |name: &str| json!({ "_meta": { keys::CLIENT_INFO: { "name": name, "version": "1" } } });
    let replies =
        try_join_all(["mcprove-a", "mcprove-b", "mcprove-a"].map(|name| peer.ask(method, from(name))))
            .await?;
    replies
        .iter()
        .try_for_each(|reply| ensure!(!reply.is_refusal(), "a result for each of two clients", "{reply}"))
}
