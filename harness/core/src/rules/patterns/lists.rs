//! What the four lists share: capabilities, pages and cache hints.

use serde_json::Value;

use crate::catalogue::RuleId;
use crate::monitor::{RuleResult, Seen, WireRule};
use crate::rules::forms::on_message;
use crate::wire::message::items;
use crate::wire::{Id, List};

pub const RULES: &[WireRule] = &[
    on_message(RuleId::ToolsCapability, |seen| declared(seen, List::Tools)),
    on_message(RuleId::PromptsCapability, |seen| declared(seen, List::Prompts)),
    on_message(RuleId::ResourcesCapability, |seen| declared(seen, List::Resources)),
    on_message(RuleId::CacheHintsPresent, hints_present),
    on_message(RuleId::CacheTtlNonNegative, ttl_non_negative),
];

fn declared(seen: &Seen<'_>, list: List) -> RuleResult {
    let is_declared = seen.link.server_declares(&[list.capability()])?;
    let count = items(&seen.result_of(list.method())?[list.key()]).len();
    if !is_declared && count == 0 {
        return None;
    }
    judge!(
        is_declared,
        format!("the `{}` capability", list.capability()),
        "it lists {count} without declaring it"
    )
}

fn cacheable<'a>(seen: &Seen<'a>) -> Option<&'a Value> {
    // The result of a retry is never cached.
    let params = seen.request()?.params();
    if params.get("inputResponses").or(params.get("requestState")).is_some() {
        return None;
    }
    List::ALL
        .map(List::method)
        .into_iter()
        .chain(["server/discover", "resources/read"])
        .find_map(|m| seen.result_of(m))
}

fn hints_present(seen: &Seen<'_>) -> RuleResult {
    let result = cacheable(seen)?;
    let is_whole = result.get("ttlMs").is_some()
        && (result["cacheScope"] == "public" || result["cacheScope"] == "private");
    judge!(
        is_whole,
        "ttlMs, and a cacheScope of public or private",
        "ttlMs {} and cacheScope {}",
        result["ttlMs"],
        result["cacheScope"]
    )
}

fn ttl_non_negative(seen: &Seen<'_>) -> RuleResult {
    let ttl = cacheable(seen)?.get("ttlMs")?;
    judge!(matches!(Id::of(ttl), Id::Integer(0..)), "an integer of zero or more", "ttlMs {ttl}")
}
