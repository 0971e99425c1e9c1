//! The JSON Schemas that tools declare: checking values against them, and making values from them.

mod breach;
mod flatten;
mod generate;
mod number;
mod pattern;
mod text;

use serde_json::Value;

pub use breach::{Breach, Flaw};
pub use flatten::{flatten, types_of};
pub use generate::{Generator, Plain};
pub use text::{LONE_SURROGATE, with_lone_surrogates, words};

use crate::wire::message::{items, members};

/// Never fetches a `$ref`, and reads `format` as the annotation that it is by default.
pub struct Validator(jsonschema::Validator);

impl Validator {
    pub fn new(schema: &Value) -> Result<Self, String> {
        let options = jsonschema::options().should_validate_formats(false);
        options.build(schema).map(Self).map_err(|cause| cause.to_string())
    }

    pub fn accepts(&self, value: &Value) -> bool {
        self.0.is_valid(value)
    }

    pub fn first_problem(&self, value: &Value) -> Option<String> {
        let problem = self.0.validate(value).err()?;
        Some(format!("at `{}`: {problem}", place(problem.instance_path().as_str())))
    }

    pub fn count_problems(&self, value: &Value) -> usize {
        self.0.iter_errors(value).take(2).count()
    }
}

fn place(pointer: &str) -> &str {
    if pointer.is_empty() { "/" } else { pointer }
}

/// Checks a schema against its dialect. `None` for a dialect that is not known here.
pub fn check_against_dialect(schema: &Value) -> Option<Result<(), String>> {
    let dialect = schema.get("$schema").map_or(Some("2020-12"), Value::as_str)?;
    let outcome = match dialect {
        _ if dialect.contains("2020-12") => jsonschema::draft202012::meta::validate(schema),
        _ if dialect.contains("2019-09") => jsonschema::draft201909::meta::validate(schema),
        _ if dialect.contains("draft-07") => jsonschema::draft7::meta::validate(schema),
        _ if dialect.contains("draft-06") => jsonschema::draft6::meta::validate(schema),
        _ if dialect.contains("draft-04") => jsonschema::draft4::meta::validate(schema),
        _ => return None,
    };
    Some(outcome.map_err(|problem| format!("at `{}`: {problem}", place(problem.instance_path().as_str()))))
}

/// A schema and all that it holds, leaving out values such as `default` that only look like schemas.
pub fn subschemas(schema: &Value) -> Vec<&Value> {
    let mut found = vec![schema];
    for (keyword, value) in members(schema) {
        let inner: Vec<&Value> = match keyword.as_str() {
            "properties" | "patternProperties" | "$defs" | "definitions" | "dependentSchemas" => {
                members(value).map(|(_, inner)| inner).collect()
            }
            "allOf" | "anyOf" | "oneOf" | "prefixItems" | "items" if value.is_array() => {
                items(value).iter().collect()
            }
            "items"
            | "additionalItems"
            | "additionalProperties"
            | "contains"
            | "propertyNames"
            | "not"
            | "if"
            | "then"
            | "else"
            | "unevaluatedItems"
            | "unevaluatedProperties" => vec![value],
            _ => Vec::new(),
        };
        found.extend(inner.into_iter().flat_map(subschemas));
    }
    found
}

/// What a `$ref` inside `root` points at.
pub fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let (base, fragment) = reference.split_once('#').unwrap_or((reference, ""));
    let fragment = percent_encoding::percent_decode_str(fragment).decode_utf8().ok()?;
    let is_base =
        |schema: &&Value| schema["$id"].as_str().is_some_and(|id| id.trim_end_matches('#').ends_with(base));
    let document = if base.is_empty() { root } else { subschemas(root).into_iter().find(is_base)? };
    if fragment.is_empty() || fragment.starts_with('/') {
        // Under an inner `$id`, a pointer starts from that schema.
        let inner = || {
            subschemas(root).into_iter().filter(|s| s.get("$id").is_some()).find_map(|s| s.pointer(&fragment))
        };
        return document.pointer(&fragment).or_else(inner);
    }
    let is_anchor = |schema: &&Value| {
        schema["$anchor"] == *fragment
            || schema["$dynamicAnchor"] == *fragment
            || schema["$id"] == format!("#{fragment}")
    };
    subschemas(document).into_iter().find(is_anchor)
}
