//! The JSON Schemas that tools declare: checking values against them, and making values from them.

mod breach;
mod cost;
mod flatten;
mod generate;
mod number;
mod pattern;
mod text;
mod validator;

pub use breach::{Breach, Flaw};
pub use flatten::{flatten, types_of};
pub use generate::{Generator, Plain, samples};
use serde_json::Value;
pub use text::{LONE_SURROGATE, is_address_or_formatted, with_lone_surrogates, words};
pub use validator::{Mismatch, Unusable, Validator, check_against_dialect};

use crate::wire::message::{items, members};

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
