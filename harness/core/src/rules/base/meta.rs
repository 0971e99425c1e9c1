//! `_meta`, and the statelessness that 2026-07-28 builds on it.

use serde_json::Value;

use crate::catalogue::RuleId;
use crate::monitor::{RuleResult, Seen, WireRule};
use crate::rules::forms::{each, on_message};
use crate::wire::message::{items, members};
use crate::wire::{Kind, List, code, keys};

pub const RULES: &[WireRule] = &[
    on_message(RuleId::MetaKeyPrefixSyntax, prefix_syntax),
    on_message(RuleId::MetaKeyNameSyntax, name_syntax),
    on_message(RuleId::MetaTraceContext, trace_context),
    on_message(RuleId::MetaResultServerInfo, server_info),
    on_message(RuleId::MetaCapabilityMissingError, missing_capability_named),
    on_message(RuleId::MetaCapabilityMissing400, missing_capability_status),
    on_message(RuleId::StatelessNoServerRequests, no_server_requests),
];

/// The keys of the message's own `_meta`, and of that of each listed item and content block.
fn meta_keys<'a>(seen: &Seen<'a>) -> impl Iterator<Item = &'a String> {
    let result = seen.result().unwrap_or(&Value::Null);
    let lists = List::ALL.map(List::key).into_iter().chain(["content", "contents"]);
    let parts = lists
        .flat_map(|key| items(&result[key]))
        .chain(items(&result["messages"]).iter().map(|one| &one["content"]));
    let all = [seen.message.meta()].into_iter().chain(parts.map(|part| &part["_meta"]));
    all.flat_map(members).map(|(key, _)| key)
}

fn prefix_syntax(seen: &Seen<'_>) -> RuleResult {
    each(meta_keys(seen), |key| {
        judge!(
            keys::is_valid_prefix(keys::split(key).0?),
            "labels joined by dots, then a slash",
            "the key {key}"
        )
    })
}

fn name_syntax(seen: &Seen<'_>) -> RuleResult {
    each(meta_keys(seen), |key| {
        judge!(
            keys::is_valid_name(keys::split(key).1),
            "a name that starts and ends with a letter or digit",
            "the key {key}"
        )
    })
}

fn trace_context(seen: &Seen<'_>) -> RuleResult {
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

fn server_info(seen: &Seen<'_>) -> RuleResult {
    // Discovery has a rule of its own, and the tasks extension asks for an empty result to the other two.
    let exempt = ["server/discover", "tasks/cancel", "tasks/update"];
    let method = seen.request()?.method().filter(|method| !exempt.contains(method))?;
    let has_info = seen.result()?["_meta"].get(keys::SERVER_INFO).is_some();
    judge!(has_info, format!("{} in _meta", keys::SERVER_INFO), "the result of `{method}` has none")
}

fn missing_capability<'a>(seen: &Seen<'a>) -> Option<&'a Value> {
    seen.message.error().filter(|error| error["code"] == code::MISSING_CAPABILITY)
}

fn missing_capability_named(seen: &Seen<'_>) -> RuleResult {
    let error = missing_capability(seen)?;
    judge!(
        error["data"]["requiredCapabilities"].is_object(),
        "an object in data.requiredCapabilities",
        "{error}"
    )
}

fn missing_capability_status(seen: &Seen<'_>) -> RuleResult {
    missing_capability(seen)?;
    // Once a stream has carried something else, its status can no longer change.
    let status = seen.exchange.filter(|exchange| exchange.first_frame.is_none())?.status()?;
    judge!(status == 400, "status 400", "status {}", status.as_u16())
}

fn no_server_requests(seen: &Seen<'_>) -> RuleResult {
    judge!(
        seen.message.kind != Kind::Request,
        "no request from the server",
        "a request for {}",
        seen.message.json["method"]
    )
}
