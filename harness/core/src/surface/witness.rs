//! Finding a value that one schema takes and another refuses, which proves a change to be breaking.

use fastrand::Rng;
use futures_util::FutureExt;
use serde_json::Value;

use super::inclusion::{Direction, Gap};
use crate::schema::{Generator, LONE_SURROGATE, subschemas};
use crate::shrink;
use crate::wire::message::{items, members};

const TRIES: usize = 500;
/// How many simpler values are tried, of a proof that has been found.
const SHRINK_TRIES: usize = 2_000;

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

/// A small value that `inner` takes and `outer` refuses: one that a gap suggests, or else one found by chance.
pub fn find(inner: &Value, outer: &Value, direction: Direction, gaps: &[Gap]) -> Option<Value> {
    let takes = Generator::new(inner).ok()?;
    let refuses = Generator::new(outer).ok()?;
    let old = subschemas(if direction == Direction::Input { inner } else { outer });
    let proves = |value: &Value| {
        // A client reads a result only in part.
        let read = if direction == Direction::Output { &known_to(value, &old) } else { value };
        takes.accepts(value) && refuses.refuses(read) && !value.to_string().contains(LONE_SURROGATE)
    };
    let mut random = Rng::with_seed(0);
    let attempt = |_| {
        let just_outside = refuses.edgy(&mut random).and_then(|value| refuses.breach(&value, &mut random));
        [takes.edgy(&mut random), just_outside.map(|breach| breach.value)]
    };
    let by_chance = (0..TRIES).flat_map(attempt).flatten();
    let by_chance =
        by_chance.map(|value| if direction == Direction::Input { known_to(&value, &old) } else { value });
    let found = gaps.iter().flat_map(|gap| gap.candidates.iter().cloned()).chain(by_chance).find(proves)?;
    let mut tries = 0..SHRINK_TRIES;
    shrink::simplest(found, async |value| tries.next().is_some() && proves(value)).now_or_never()
}
