//! `x-mcp-header`: tool arguments that 2026-07-28 mirrors into HTTP headers.

use std::collections::HashSet;

use serde_json::Value;

use crate::catalogue::RuleId;
use crate::monitor::{RuleResult, WireRule};
use crate::rules::forms::{each, on_tool};
use crate::schema::{subschemas, types_of};
use crate::wire::headers::{ANNOTATION, Mirrored};

pub const RULES: &[WireRule] = &[
    on_tool(RuleId::ToolsHeaderToken, token),
    on_tool(RuleId::ToolsHeaderUnique, unique),
    on_tool(RuleId::ToolsHeaderPrimitive, primitive),
    on_tool(RuleId::ToolsHeaderReachable, reachable),
];

fn annotated(tool: &Value) -> impl Iterator<Item = &Value> {
    subschemas(&tool["inputSchema"]).into_iter().filter(|schema| schema.get(ANNOTATION).is_some())
}

fn token(tool: &Value) -> RuleResult {
    each(annotated(tool), |schema| {
        let is_token =
            schema[ANNOTATION].as_str().is_some_and(|name| http::HeaderName::try_from(name).is_ok());
        judge!(is_token, "an HTTP token", "{}", schema[ANNOTATION])
    })
}

fn unique(tool: &Value) -> RuleResult {
    let mut seen = HashSet::new();
    each(annotated(tool), |schema| {
        let name = schema[ANNOTATION].as_str()?;
        judge!(seen.insert(name.to_lowercase()), "header names that differ, ignoring case", "{name} twice")
    })
}

fn primitive(tool: &Value) -> RuleResult {
    each(annotated(tool), |schema| {
        let odd = types_of(schema)
            .into_iter()
            .find(|kind| !["string", "integer", "boolean", "null"].contains(kind));
        judge!(odd.is_none(), "a string, integer or boolean", "the type {}", odd?)
    })
}

fn reachable(tool: &Value) -> RuleResult {
    let all = annotated(tool).filter(|schema| schema[ANNOTATION].is_string()).count();
    if all == 0 {
        return None;
    }
    let reached = Mirrored::all_in(&tool["inputSchema"]).len();
    judge!(
        all == reached,
        "annotations under `properties` alone",
        "{} of {all} are elsewhere",
        all.saturating_sub(reached)
    )
}
