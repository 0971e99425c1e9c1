//! The JSON Schemas that a server embeds in its tools.

use serde_json::Value;

use crate::catalogue::RuleId;
use crate::monitor::{RuleResult, WireRule};
use crate::rules::forms::{each, on_tool};
use crate::schema::{Mismatch, check_against_dialect, resolve, subschemas};
use crate::violation::Violation;

pub const RULES: &[WireRule] =
    &[on_tool(RuleId::SchemaValid, valid), on_tool(RuleId::SchemaRefResolves, references_resolve)];

fn schemas(tool: &Value) -> impl Iterator<Item = (&'static str, &Value)> {
    ["inputSchema", "outputSchema"]
        .into_iter()
        .map(|key| (key, &tool[key]))
        .filter(|(_, schema)| schema.is_object())
}

fn valid(tool: &Value) -> RuleResult {
    each(schemas(tool), |(key, schema)| {
        let dialect = schema["$schema"].as_str().unwrap_or("JSON Schema 2020-12");
        let invalid = |problem: Mismatch| {
            Violation::new(
                format!("a schema that is valid under {dialect}"),
                format!("{key} {}", problem.text),
            )
            .at_places([format!("{key}{}", problem.place)])
        };
        Some(check_against_dialect(schema)?.map_err(invalid))
    })
}

fn references_resolve(tool: &Value) -> RuleResult {
    each(schemas(tool), |(key, root)| {
        // Finding an anchor takes a search of the whole schema.
        each(subschemas(root).into_iter().filter(|schema| schema.get("$ref").is_some()).take(500), |schema| {
            let reference =
                schema["$ref"].as_str().filter(|reference| !reference.contains("//json-schema.org/"))?;
            judge!(
                resolve(root, reference).is_some(),
                "a target inside the same schema",
                "{key} has the $ref {reference}"
            )
        })
    })
}
