//! Discovery and versions in 2026-07-28.

use crate::catalogue::RuleId;
use crate::monitor::{RuleResult, Seen, WireRule};
use crate::rules::forms::{each, on_message};
use crate::wire::keys;
use crate::wire::message::members;

pub const RULES: &[WireRule] = &[
    on_message(RuleId::DiscoverServerInfo, discover_server_info),
    on_message(RuleId::VersionExtensionIdSyntax, extension_ids),
];

fn discover_server_info(seen: &Seen<'_>) -> RuleResult {
    let has_info = seen.result_of("server/discover")?["_meta"].get(keys::SERVER_INFO).is_some();
    judge!(has_info, format!("{} in _meta", keys::SERVER_INFO), "the result has none")
}

fn extension_ids(seen: &Seen<'_>) -> RuleResult {
    let capabilities =
        seen.introduction().map_or(&seen.message.meta()[keys::CLIENT_CAPABILITIES], |i| &i["capabilities"]);
    each(members(&capabilities["extensions"]), |(id, _)| {
        let (prefix, name) = keys::split(id);
        judge!(
            prefix.is_some_and(keys::is_valid_prefix) && keys::is_valid_name(name),
            "a prefixed id, such as com.example/name",
            "{id}"
        )
    })
}
