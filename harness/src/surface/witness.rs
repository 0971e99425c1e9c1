//! Finding a value that one schema takes and another refuses, which proves a change to be breaking.

use fastrand::Rng;
use futures_util::FutureExt;
use serde_json::Value;

use crate::{
    schema::{Generator, LONE_SURROGATE, Plain, subschemas},
    shrink,
    wire::message::{items, members},
};

const TRIES: usize = 1_500;

/// `value` without the members that `schema` names nowhere. Nobody relied on those, so a change that gives
/// one a meaning breaks nothing.
fn known_to(value: &Value, schema: &[&Value]) -> Value {
    let is_map = schema
        .iter()
        .any(|part| part["additionalProperties"].is_object() || part.get("patternProperties").is_some());
    let is_named = |name: &str| {
        schema.iter().any(|part| {
            part["properties"].get(name).is_some()
                || items(&part["required"]).iter().any(|needed| needed == name)
        })
    };
    match value {
        Value::Object(_) => members(value)
            .filter(|(name, _)| is_map || is_named(name))
            .map(|(name, member)| (name, known_to(member, schema)))
            .collect(),
        Value::Array(all) => all.iter().map(|item| known_to(item, schema)).collect(),
        other => other.clone(),
    }
}

/// A small value that `wide` takes and `narrow` refuses, made only of what the `old` one of the two names.
pub fn only_in(wide: &Value, narrow: &Value, old: &Value) -> Option<Value> {
    let (wider, narrower, parts) =
        (Generator::new(wide).ok()?, Generator::new(narrow).ok()?, subschemas(old));
    let proves = |value: &Value| {
        let known = known_to(value, &parts);
        // What a client sends holds only what it knew; what it reads, it reads only in part.
        wider.accepts(if wide == old { &known } else { value })
            && !narrower.accepts(&known)
            && !value.to_string().contains(LONE_SURROGATE)
    };
    let mut random = Rng::with_seed(0);
    let attempt = |_| {
        let just_outside = narrower.edgy(&mut random).and_then(|value| narrower.breach(&value, &mut random));
        [wider.edgy(&mut random), just_outside.map(|breach| breach.value)]
    };
    let found = wider
        .plain(Plain::default())
        .into_iter()
        .chain((0..TRIES).flat_map(attempt).flatten())
        .find(proves)?;
    let simplest = shrink::simplest(found, async |value| proves(value)).now_or_never()?;
    Some(if wide == old { known_to(&simplest, &parts) } else { simplest })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(property: Value) -> Value {
        json!({ "type": "object", "properties": { "a": property } })
    }

    #[test]
    fn each_kind_of_narrowing_has_a_witness_and_its_reverse_has_none() {
        let pairs = json!([
            [{ "type": "string" }, { "type": "string", "maxLength": 90_000 }],
            [{ "type": "string" }, { "type": "string", "pattern": "^[^~]*$" }],
            [{ "type": "number" }, { "type": "integer" }],
            [{ "type": "integer", "maximum": 100 }, { "type": "integer", "maximum": 99 }],
            [{ "enum": (0..60).collect::<Vec<_>>() }, { "enum": (1..60).collect::<Vec<_>>() }],
            [{ "type": ["string", "null"] }, { "type": "string" }],
            [{ "type": "array", "items": { "type": "string" } }, { "type": "array", "items": { "type": "string" }, "minItems": 1 }],
        ]);
        for pair in items(&pairs) {
            let (wide, narrow) = (object(pair[0].clone()), object(pair[1].clone()));
            assert!(only_in(&wide, &narrow, &wide).is_some(), "{pair}");
            assert_eq!(only_in(&narrow, &wide, &narrow), None, "{pair}");
        }
    }

    #[test]
    fn a_new_optional_argument_or_output_member_breaks_nothing() {
        let (mut old, mut new) = (object(json!({ "type": "string" })), object(json!({ "type": "string" })));
        new["properties"]["b"] = json!({ "type": "integer" });
        assert_eq!(only_in(&old, &new, &old), None);
        (old["additionalProperties"], new["required"]) = (false.into(), json!(["b"]));
        assert_eq!(only_in(&new, &old, &old), None);
    }
}
