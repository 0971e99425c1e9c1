//! The arguments that a schema names, at any depth, with their defaults.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::schema::resolve;
use crate::wire::message::{items, members};

const MAX_STEPS: usize = 50_000;

/// For each argument's place, the defaults that it is given.
pub type ArgumentDefaults<'a> = BTreeMap<String, Vec<&'a Value>>;

pub fn of(schema: &Value) -> ArgumentDefaults<'_> {
    let mut found = ArgumentDefaults::new();
    // Each with the references that led to it, so that a recursive schema is followed once.
    let mut pending = std::collections::VecDeque::from([(String::new(), schema, Vec::new())]);
    for _ in 0..MAX_STEPS {
        let Some((place, part, mut references)) = pending.pop_front() else { break };
        let defaults = found.entry(place.clone()).or_default();
        // Generators write `null` for "left out".
        defaults
            .extend(part.get("default").filter(|default| !default.is_null() && !defaults.contains(default)));
        if let Some(reference) = part["$ref"].as_str().filter(|reference| !references.contains(reference)) {
            references.push(reference);
            pending
                .extend(resolve(schema, reference).map(|target| (place.clone(), target, references.clone())));
        }
        for branch in ["allOf", "anyOf", "oneOf"].iter().flat_map(|keyword| items(&part[keyword])) {
            pending.push_back((place.clone(), branch, references.clone()));
        }
        for (name, property) in members(&part["properties"]) {
            pending.push_back((format!("{place}/{name}"), property, references.clone()));
        }
        let inner = [&part["items"], &part["additionalProperties"]]
            .into_iter()
            .chain(items(&part["items"]))
            .chain(items(&part["prefixItems"]));
        for item in inner.filter(|item| item.is_object()) {
            pending.push_back((format!("{place}/*"), item, references.clone()));
        }
    }
    found
}
