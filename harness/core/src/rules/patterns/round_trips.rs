//! Multi round-trip requests: how a 2026-07-28 server asks for input.

use std::collections::HashMap;

use serde_json::value::RawValue;

use super::inputs::capability_for;
use crate::catalogue::RuleId;
use crate::monitor::{RuleResult, Seen, WireRule};
use crate::rules::forms::{each, on_message};

pub const RULES: &[WireRule] = &[
    on_message(RuleId::MrtrMethods, only_three_methods),
    on_message(RuleId::MrtrNotEmpty, not_empty),
    on_message(RuleId::MrtrKeysUnique, keys_unique),
    on_message(RuleId::MrtrRequestKinds, request_kinds),
    on_message(RuleId::MrtrDeclaredOnly, declared_only),
];

fn only_three_methods(seen: &Seen<'_>) -> RuleResult {
    let result = seen.result()?;
    let method = seen.request()?.method()?;
    let may_ask = ["tools/call", "prompts/get", "resources/read"].contains(&method);
    if may_ask || method.starts_with("tasks/") {
        return None;
    }
    judge!(result["resultType"] != "input_required", "a complete result", "input_required for `{method}`")
}

fn not_empty(seen: &Seen<'_>) -> RuleResult {
    let result = seen.input_required()?;
    judge!(
        result.get("inputRequests").or(result.get("requestState")).is_some(),
        "inputRequests or requestState",
        "neither"
    )
}

/// Parsing keeps one of two equal keys, so the entries are counted in the text.
fn keys_unique(seen: &Seen<'_>) -> RuleResult {
    let distinct = seen.input_required()?["inputRequests"].as_object()?.len();
    let member = |json: &'_ str, key: &str| -> Option<String> {
        Some(serde_json::from_str::<HashMap<String, &RawValue>>(json).ok()?.get(key)?.get().to_owned())
    };
    let written = member(&member(&seen.frame.text(), "result")?, "inputRequests")?;
    let written = serde_json::from_str::<EntryCount>(&written).ok()?.0;
    judge!(written == distinct, "keys that differ", "{written} entries under {distinct} keys")
}

struct EntryCount(usize);

impl<'de> serde::Deserialize<'de> for EntryCount {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(0))
    }
}

impl<'de> serde::de::Visitor<'de> for EntryCount {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: serde::de::MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while map.next_entry::<serde::de::IgnoredAny, serde::de::IgnoredAny>()?.is_some() {
            self.0 += 1;
        }
        Ok(self)
    }
}

fn request_kinds(seen: &Seen<'_>) -> RuleResult {
    seen.input_required()?;
    each(seen.inputs(), |input| {
        judge!(capability_for(input).is_some(), "elicitation, sampling or roots", "{}", input["method"])
    })
}

fn declared_only(seen: &Seen<'_>) -> RuleResult {
    each(seen.inputs(), |input| {
        let needed = capability_for(input)?;
        judge!(
            seen.client_declares(&[needed])?,
            "only input that the client declared",
            "{}, without `{needed}`",
            input["method"]
        )
    })
}
