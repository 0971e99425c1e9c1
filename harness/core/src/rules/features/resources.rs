//! Resources.

use serde_json::Value;

use super::content::{is_base64, is_uri};
use crate::catalogue::RuleId;
use crate::monitor::{CheckKind, RuleResult, Seen, WireRule};
use crate::rules::forms::{each, on_message};
use crate::wire::List;
use crate::wire::message::items;

pub const RULES: &[WireRule] = &[
    WireRule { id: RuleId::ResourcesUriRfc3986, kind: CheckKind::Listed(List::Resources, custom_uri) },
    on_message(RuleId::ResourcesBlobEncoded, blob_encoded),
];

fn custom_uri(resource: &Value) -> RuleResult {
    let is_standard = ["file:", "http:", "https:", "git:"]
        .iter()
        .any(|scheme| resource["uri"].as_str().is_some_and(|uri| uri.starts_with(scheme)));
    if is_standard { None } else { is_uri(&resource["uri"]) }
}

fn blob_encoded(seen: &Seen<'_>) -> RuleResult {
    each(items(&seen.result_of("resources/read")?["contents"]), |contents| is_base64(&contents["blob"]))
}
