//! What is legal, but breaks in a host that people use. The limits and their sources are in `data/hosts.tsv`.

use serde_json::Value;

use super::forms::{each, on_frame, on_message, on_tool};
use crate::catalogue::RuleId;
use crate::monitor::{Conversation, Exchange, RuleResult, Seen, WireRule};
use crate::schema::{subschemas, types_of};
use crate::wire::message::texts;
use crate::wire::{Form, Frame, Revision};

pub const RULES: &[WireRule] = &[
    on_tool(RuleId::HostDescriptionLength, |tool| {
        within(RuleId::HostDescriptionLength, tool["description"].as_str()?.chars().count(), "characters")
    }),
    on_tool(RuleId::HostNameLength, |tool| {
        within(RuleId::HostNameLength, tool["name"].as_str()?.len(), "bytes")
    }),
    on_tool(RuleId::HostSchemaRootCombinator, root_combinator),
    on_tool(RuleId::HostSchemaArrayItems, array_items),
    on_tool(RuleId::HostSchemaRef, no_references),
    on_tool(RuleId::HostSchemaOutputDialect, output_dialect),
    on_message(RuleId::HostResultLaterFields, no_later_fields),
    on_frame(RuleId::HostStreamPriming, no_early_priming),
    on_message(RuleId::HostInstructionsLength, instructions_length),
    on_message(RuleId::HostErrorText, error_has_text),
    on_message(RuleId::HostResultText, result_has_content),
    on_message(RuleId::HostResultMedia, media_beside_structure),
    on_message(RuleId::HostStartTime, start_time),
];

pub fn within(id: RuleId, amount: usize, unit: &str) -> RuleResult {
    let limit = id.rule().host_limit()?;
    judge!(amount <= limit, format!("at most {limit} {unit}"), "{amount}")
}

fn root_combinator(tool: &Value) -> RuleResult {
    let found =
        ["oneOf", "anyOf", "allOf"].into_iter().find(|keyword| tool["inputSchema"].get(keyword).is_some());
    judge!(found.is_none(), "plain properties at the root of inputSchema", "{}", found?)
}

fn array_items(tool: &Value) -> RuleResult {
    let arrays =
        subschemas(&tool["inputSchema"]).into_iter().filter(|schema| types_of(schema).contains(&"array"));
    each(arrays, |schema| judge!(schema.get("items").is_some(), "`items` in every array schema", "{schema}"))
}

fn no_references(tool: &Value) -> RuleResult {
    let found = subschemas(&tool["inputSchema"]).into_iter().find_map(|schema| schema.get("$ref"));
    judge!(found.is_none(), "schemas written out in place", "the $ref {}", found?)
}

fn output_dialect(tool: &Value) -> RuleResult {
    let dialect = tool.get("outputSchema")?["$schema"].as_str().unwrap_or_default();
    judge!(!dialect.contains("draft-0"), "an output schema in 2020-12, or with no $schema", "{dialect}")
}

fn no_later_fields(seen: &Seen<'_>) -> RuleResult {
    if seen.revision.is_modern() || seen.request()?.stated_revision().is_some() {
        return None;
    }
    let result = seen.result()?;
    let found = ["resultType", "ttlMs", "cacheScope"].into_iter().find(|name| result.get(name).is_some());
    judge!(found.is_none(), format!("only the members of {}", seen.revision), "`{}`", found?)
}

fn no_early_priming(frame: &Frame, exchange: Option<&Exchange>, link: &Conversation) -> RuleResult {
    frame.event.as_ref().filter(|event| event.id.is_some() && !event.lacks_data)?;
    if link.revision? >= Revision::V2025_11_25 || exchange?.posted()?.is("initialize") {
        return None;
    }
    judge!(frame.form != Form::Blank, "a message in every event", "an event with an id and empty data")
}

fn instructions_length(seen: &Seen<'_>) -> RuleResult {
    within(
        RuleId::HostInstructionsLength,
        seen.introduction()?["instructions"].as_str()?.chars().count(),
        "characters",
    )
}

fn error_has_text(seen: &Seen<'_>) -> RuleResult {
    let result = seen.result_of("tools/call").filter(|result| result["isError"] == true)?;
    judge!(texts(result).any(|text| !text.trim().is_empty()), "text that says what failed", "none")
}

fn structured_content<'a>(seen: &Seen<'a>) -> Option<&'a Value> {
    seen.result_of("tools/call")?.get("structuredContent").filter(|content| !content.is_null())
}

fn result_has_content(seen: &Seen<'_>) -> RuleResult {
    structured_content(seen)?;
    judge!(!seen.tool_content().is_empty(), "content beside structuredContent", "none")
}

fn media_beside_structure(seen: &Seen<'_>) -> RuleResult {
    structured_content(seen)?;
    let media = seen.tool_content().iter().find(|block| block["type"] != "text");
    judge!(media.is_none(), "only text beside structuredContent", "content of the type {}", media?["type"])
}

fn start_time(seen: &Seen<'_>) -> RuleResult {
    seen.introduction()?;
    within(
        RuleId::HostStartTime,
        seen.entry.at.saturating_sub(seen.asked?.entry.at).as_secs() as usize,
        "seconds",
    )
}
