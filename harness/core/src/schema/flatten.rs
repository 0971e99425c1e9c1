//! Reduces a schema with `$ref` and combinators to one plain schema for one of its branches.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use super::resolve;
use crate::wire::message::{items, members};

const COMBINING: [&str; 5] = ["$ref", "allOf", "anyOf", "oneOf", "if"];
/// Stops a `$ref` that leads back to itself, and combinators that multiply.
const MAX_PARTS: usize = 64;

/// `choose` picks one of so many branches.
pub fn flatten<'a>(
    root: &'a Value,
    schema: &'a Value,
    choose: &mut dyn FnMut(usize) -> usize,
) -> Cow<'a, Value> {
    if !members(schema).any(|(keyword, _)| COMBINING.contains(&keyword.as_str())) {
        return Cow::Borrowed(schema);
    }
    let mut flat = Map::new();
    let mut parts = vec![schema];
    for _ in 0..MAX_PARTS {
        let Some(part) = parts.pop() else { break };
        for (keyword, value) in members(part) {
            match keyword.as_str() {
                "$ref" => parts.extend(value.as_str().and_then(|reference| resolve(root, reference))),
                "allOf" => parts.extend(items(value)),
                "anyOf" | "oneOf" if !items(value).is_empty() => {
                    parts.extend(value.get(choose(items(value).len())))
                }
                "if" if choose(2) == 1 => parts.extend([value].into_iter().chain(part.get("then"))),
                "if" => parts.extend(part.get("else")),
                "then" | "else" | "$defs" | "definitions" | "description" => {}
                _ => merge(&mut flat, keyword, value),
            }
        }
    }
    Cow::Owned(flat.into())
}

fn merge(flat: &mut Map<String, Value>, keyword: &str, new: &Value) {
    let Some(old) = flat.get_mut(keyword) else {
        flat.insert(keyword.to_owned(), new.clone());
        return;
    };
    match keyword {
        "properties" if old.is_object() => {
            for (name, schema) in members(new) {
                old[name] =
                    old.get(name).map_or_else(|| schema.clone(), |known| json!({ "allOf": [known, schema] }));
            }
        }
        "items" => *old = json!({ "allOf": [old, new] }),
        "required" => *old = items(old).iter().chain(items(new)).cloned().collect(),
        "enum" => *old = items(old).iter().filter(|value| items(new).contains(value)).cloned().collect(),
        "type" if old.is_array() || new == "integer" => *old = new.clone(),
        _ if keyword.to_lowercase().contains("min") && new.as_f64() > old.as_f64() => *old = new.clone(),
        _ if keyword.to_lowercase().contains("max") && new.as_f64() < old.as_f64() => *old = new.clone(),
        _ => {}
    }
}

/// The types that a flat schema names or implies. Empty if it takes anything.
pub fn types_of(schema: &Value) -> Vec<&str> {
    let implied =
        [("properties", "object"), ("required", "object"), ("items", "array"), ("pattern", "string")];
    match &schema["type"] {
        Value::String(only) => vec![only],
        Value::Array(several) => several.iter().filter_map(Value::as_str).collect(),
        _ => implied
            .into_iter()
            .filter(|(keyword, _)| schema.get(keyword).is_some())
            .map(|(_, kind)| kind)
            .take(1)
            .collect(),
    }
}
