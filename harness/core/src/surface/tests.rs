//! The comparison of schemas against a validator.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::inclusion::{Direction, gaps};
use super::witness;
use crate::schema::{Validator, samples};
use crate::testing::seeded;
use crate::wire::message::items;

fn argument(schema: &Value) -> Value {
    let tree = json!({ "type": "object", "properties": { "a": { "$ref": "#/$defs/tree" }, "b": { "type": "integer" } } });
    json!({ "type": "object", "properties": { "a": schema }, "$defs": { "tree": tree } })
}

fn any_schema() -> impl Strategy<Value = Value> {
    let leaves = json!([
        {}, false, { "type": "string" }, { "type": "integer" }, { "type": "number" }, { "type": "boolean" },
        { "type": ["string", "null"] }, { "enum": ["a", "b", 1] }, { "enum": ["a"] }, { "const": true },
        { "type": "string", "maxLength": 2 }, { "type": "string", "minLength": 1 }, { "maxLength": 1 },
        { "type": "string", "pattern": "^[ab]+$" }, { "type": "string", "pattern": "^a" }, { "pattern": "^(?!b)" },
        { "type": "integer", "minimum": 0, "maximum": 1 }, { "type": "number", "exclusiveMaximum": 1 },
        { "maximum": 1 }, { "type": "integer", "multipleOf": 2 }, { "$ref": "#/$defs/tree" },
    ]);
    prop::sample::select(items(&leaves).to_vec()).prop_recursive(3, 10, 2, |inner| {
        (0..13, inner.clone(), inner).prop_map(|(kind, a, b)| match kind {
            0 => json!({ "anyOf": [a, b] }),
            1 => json!({ "oneOf": [a, b] }),
            2 => json!({ "allOf": [a, b] }),
            3 => json!({ "not": a }),
            4 => json!({ "type": "array", "items": a }),
            5 => json!({ "type": "array", "items": a, "maxItems": 1 }),
            6 => json!({ "type": "array", "prefixItems": [a], "items": b, "uniqueItems": true }),
            7 => json!({ "type": "object", "properties": { "a": a, "b": b } }),
            8 => json!({ "type": "object", "properties": { "a": a, "b": b }, "required": ["b"] }),
            9 => json!({ "type": "object", "properties": { "a": a, "b": b }, "additionalProperties": false }),
            10 => json!({ "type": "object", "additionalProperties": a }),
            11 => json!({ "type": "object", "patternProperties": { "^a": a }, "additionalProperties": b }),
            _ => json!({ "if": a, "then": b }),
        })
    })
}

/// Two schemas that have nothing in common, or much.
fn any_pair() -> impl Strategy<Value = (Value, Value)> {
    (0..5, any_schema(), any_schema(), any_schema()).prop_map(|(kind, a, b, c)| match kind {
        0 => (a, b),
        1 => (a.clone(), json!({ "anyOf": [b, a] })),
        2 => (json!({ "allOf": [a, b] }), json!({ "oneOf": [a, c] })),
        3 => (json!({ "anyOf": [a, b] }), json!({ "anyOf": [c, a] })),
        _ => (json!({ "properties": { "a": a, "b": b } }), json!({ "properties": { "a": a, "b": c } })),
    })
}

proptest! {
    #![proptest_config(seeded(1_500))]

    #[test]
    fn no_change_that_refuses_an_old_value_is_called_compatible((old, new) in any_pair()) {
        let old = argument(&old);
        let new = argument(&new);
        if gaps(&old, &new, Direction::Input).is_empty() {
            let took = Validator::new(&old).unwrap();
            let takes = Validator::new(&new).unwrap();
            let scalars = json!([null, true, false, -1, 0, 0.5, 1, 2, "", "a", "b", "ab", "abc"]);
            let around = |x: &Value| [x.clone(), json!([x]), json!([x, x]), json!({ "a": x }), json!({ "b": x }), json!({ "a": x, "b": 1 })];
            let small = items(&scalars).iter().flat_map(around).flat_map(|x| around(&x)).map(|x| json!({ "a": x }));
            for value in small.chain(samples(&old, &old, 20)) {
                prop_assert!(!took.accepts(&value) || takes.accepts(&value), "{value}");
            }
        }
    }
}

#[test]
fn each_narrowing_has_a_witness_and_its_reverse_is_proved_compatible() {
    let deep = |leaf: Value| {
        (0..6).fold(leaf, |inner, _| json!({ "type": "array", "items": { "type": "object", "properties": { "f": inner } } }))
    };
    let tagged = |tag: &str| json!({ "type": "object", "properties": { "kind": { "const": tag } }, "required": ["kind"] });
    let pairs = json!([
        [{ "type": "string" }, { "type": "string", "maxLength": 90_000 }],
        [{ "type": "string" }, { "type": "string", "pattern": "^[^~]*$" }],
        [{ "type": "string", "pattern": "^[\\w.-]+$" }, { "type": "string", "pattern": "^[\\w-]+$" }],
        [{ "type": "string", "pattern": "^[a-z]{1,64}$" }, { "type": "string", "pattern": "^[a-z]{1,63}$" }],
        [{ "type": "number" }, { "type": "integer" }],
        [{ "type": "integer", "maximum": 100 }, { "type": "integer", "exclusiveMaximum": 100 }],
        [{ "enum": (0..600).collect::<Vec<_>>() }, { "enum": (0..600).filter(|n| *n != 317).collect::<Vec<_>>() }],
        [{ "anyOf": [{ "type": "string" }, { "type": "null" }] }, { "type": "string" }],
        [{ "type": "array", "items": { "type": "string" } }, { "type": "array", "items": { "type": "string" }, "minItems": 1 }],
        [{ "oneOf": [tagged("a"), tagged("b"), tagged("c")] }, { "oneOf": [tagged("a"), tagged("c")] }],
        [deep(json!({ "enum": ["x", "y"] })), deep(json!({ "enum": ["x"] }))],
        [{ "type": "object" }, { "$ref": "#/$defs/tree" }],
    ]);
    for pair in items(&pairs) {
        let wide = argument(&pair[0]);
        let narrow = argument(&pair[1]);
        let found = gaps(&wide, &narrow, Direction::Input);
        assert!(
            !found.is_empty() && witness::find(&wide, &narrow, Direction::Input, &found).is_some(),
            "{pair}"
        );
        assert!(gaps(&narrow, &wide, Direction::Input).is_empty(), "{pair}");
    }
}

#[test]
fn a_new_optional_argument_or_output_member_breaks_nothing() {
    let mut old = argument(&json!({ "type": "string" }));
    let mut new = old.clone();
    new["properties"]["b"] = json!({ "type": "integer" });
    assert!(gaps(&old, &new, Direction::Input).is_empty());
    old["additionalProperties"] = false.into();
    new["required"] = json!(["b"]);
    assert!(gaps(&new, &old, Direction::Output).is_empty());
}
