//! Result types and error codes of 2026-07-28.

use crate::catalogue::RuleId;
use crate::monitor::{Exchange, RuleResult, Seen, WireRule};
use crate::rules::forms::on_message;
use crate::wire::message::{items, members};
use crate::wire::{Kind, code, headers, keys};

pub const RULES: &[WireRule] = &[
    on_message(RuleId::ResultTypePresent, type_present),
    on_message(RuleId::ResultTypeKnown, type_known),
    on_message(RuleId::ErrorsLegacyRangeAvoided, legacy_range),
    on_message(RuleId::ErrorsReservedRangeUndefined, reserved_range),
    on_message(RuleId::ErrorsReservedRangeMeaning, reserved_meaning),
    on_message(RuleId::ErrorsRetiredCodes, retired_codes),
    on_message(RuleId::ErrorsCustomRange, custom_range),
];

fn type_present(seen: &Seen<'_>) -> RuleResult {
    let kind = &seen.result()?["resultType"];
    judge!(kind.is_string(), "a resultType", "the result of `{}` has none", seen.request()?.method()?)
}

fn type_known(seen: &Seen<'_>) -> RuleResult {
    let kind = seen.result()?["resultType"].as_str()?;
    let is_core = ["complete", "input_required"].contains(&kind);
    // An extension can bring a type only if the client has declared one.
    let has_extension = || Some(members(&seen.client_capabilities()?["extensions"]).next().is_some());
    judge!(is_core || has_extension()?, "complete or input_required", "the resultType {kind}")
}

fn error_code(seen: &Seen<'_>) -> Option<i64> {
    seen.of_kind(Kind::Response)?.error_code()
}

fn legacy_range(seen: &Seen<'_>) -> RuleResult {
    let code = error_code(seen).filter(|code| *code != code::LEGACY_RESOURCE_NOT_FOUND)?;
    judge!(!(-32019..=-32000).contains(&code), "a code outside -32000 to -32019", "error {code}")
}

fn reserved_range(seen: &Seen<'_>) -> RuleResult {
    let code = error_code(seen).filter(|code| *code != code::URL_ELICITATION_REQUIRED)?;
    judge!(!(-32099..=-32023).contains(&code), "a code that the specification defines", "error {code}")
}

fn reserved_meaning(seen: &Seen<'_>) -> RuleResult {
    let code = error_code(seen)?;
    let data = &seen.message.error()?["data"];
    let (fits, meaning) = match code {
        code::HEADER_MISMATCH => (
            seen.exchange.is_some_and(|e| !has_matching_headers(seen, e)),
            "headers that differ from the body",
        ),
        code::MISSING_CAPABILITY => {
            let declared = seen.client_capabilities()?;
            let is_declared = |(name, detail): (&String, &serde_json::Value)| {
                declared.get(name).is_some_and(|has| members(detail).all(|(part, _)| has.get(part).is_some()))
            };
            let required = &data["requiredCapabilities"];
            (
                members(required).next().is_none() || !members(required).all(is_declared),
                "an undeclared client capability",
            )
        }
        code::UNSUPPORTED_VERSION => {
            let requested = seen.request()?.meta().get(keys::PROTOCOL_VERSION)?;
            (!items(&data["supported"]).contains(requested), "an unsupported version")
        }
        _ => return None,
    };
    judge!(fits, format!("error {code} only for {meaning}"), "error {code} for a request without that fault")
}

/// Only for requests with no mirrored arguments, whose headers can be judged without the tool's schema.
fn has_matching_headers(seen: &Seen<'_>, exchange: &Exchange) -> bool {
    seen.request().is_some_and(|request| {
        let is_sent = |(name, value): &(String, String)| exchange.sent(name) == Some(value);
        !request.is("tools/call")
            && request.has_sound_envelope()
            && headers::mirror(request, &[]).iter().all(is_sent)
    })
}

fn retired_codes(seen: &Seen<'_>) -> RuleResult {
    let code = error_code(seen)?;
    let is_retired = [code::LEGACY_RESOURCE_NOT_FOUND, code::URL_ELICITATION_REQUIRED].contains(&code);
    judge!(!is_retired, "a code of this revision", "error {code}")
}

fn custom_range(seen: &Seen<'_>) -> RuleResult {
    let code = error_code(seen)?;
    let is_assigned =
        code == code::PARSE_ERROR || (code::INTERNAL_ERROR..=code::INVALID_REQUEST).contains(&code);
    judge!(
        is_assigned || !(-32768..=-32100).contains(&code),
        "a code outside -32768 to -32000",
        "error {code}"
    )
}
