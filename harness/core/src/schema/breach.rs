//! Values that break their schema in exactly one way.

use fastrand::Rng;
use serde_json::{Value, json};

use super::flatten::{flatten, types_of};
use super::generate::Generator;
use super::number::Range;
use super::{generate, text};
use crate::json::{child_pointer, json_number};
use crate::wire::message::{items, members};

/// Each edit is a copy of a part of the value, so a large value gets only some.
const MAX_EDITS: usize = 500;

#[derive(Clone, Debug)]
pub struct Breach {
    pub value: Value,
    pub flaw: Flaw,
}

#[derive(Clone, Debug)]
pub struct Flaw {
    /// The keyword that is broken, and the JSON pointer of the place.
    pub keyword: &'static str,
    pub at: String,
    /// A server that takes this has only converted, clamped or ignored something, as lenient readers do.
    pub is_mild: bool,
}

/// A replacement for the value at `at`.
struct Edit {
    at: String,
    keyword: &'static str,
    replacement: Value,
    is_mild: bool,
}

impl Generator {
    /// One violation, chosen by chance, of the valid `value`.
    pub fn breach(&self, value: &Value, rng: &mut Rng) -> Option<Breach> {
        let mut edits = self.edits(value);
        rng.shuffle(&mut edits);
        edits.into_iter().find_map(|edit| self.applied(value, edit))
    }

    /// The violations of `value` that no reader could excuse, outermost first.
    pub fn plain_breaches(&self, value: &Value) -> impl Iterator<Item = Breach> {
        self.edits(value)
            .into_iter()
            .filter(|edit| !edit.is_mild)
            .filter_map(|edit| self.applied(value, edit))
    }

    /// Whether `other` has the flaw of `flawed`, and no further one.
    pub fn has_only(&self, flaw: &Flaw, flawed: &Value, other: &Value) -> bool {
        let is_kept = match (flawed.pointer(&flaw.at), other.pointer(&flaw.at)) {
            (Some(Value::Object(old)), Some(Value::Object(new))) if flaw.keyword == "required" => {
                new.keys().all(|key| old.contains_key(key))
            }
            (old, new) => old == new,
        };
        is_kept && self.validator.has_one_problem(other)
    }

    fn applied(&self, value: &Value, Edit { at, keyword, replacement, is_mild }: Edit) -> Option<Breach> {
        let mut value = value.clone();
        *value.pointer_mut(&at)? = replacement;
        (value.is_object() && self.validator.has_one_problem(&value))
            .then_some(Breach { value, flaw: Flaw { keyword, at, is_mild } })
    }

    fn edits(&self, value: &Value) -> Vec<Edit> {
        let mut edits = Vec::new();
        self.collect(&self.root, value, String::new(), &mut edits);
        edits
    }

    fn collect(&self, schema: &Value, value: &Value, at: String, edits: &mut Vec<Edit>) {
        let schema = &*flatten(&self.root, schema, &mut |_| 0);
        if edits.len() > MAX_EDITS {
            return;
        }
        let mut add = |keyword, replacement, is_mild| {
            edits.push(Edit { at: at.clone(), keyword, replacement, is_mild })
        };
        if !at.is_empty() {
            wrong_types(schema, value, &mut add);
        }
        wrong_values(schema, value, &mut add);
        for (name, member) in members(value) {
            self.collect(&schema["properties"][name], member, child_pointer(&at, name), edits);
        }
        if let Some(first) = value.get(0) {
            self.collect(
                schema["prefixItems"].get(0).unwrap_or(&schema["items"]),
                first,
                format!("{at}/0"),
                edits,
            );
        }
    }
}

type Add<'a> = &'a mut dyn FnMut(&'static str, Value, bool);

fn wrong_types(schema: &Value, value: &Value, add: Add<'_>) {
    if types_of(schema).is_empty() {
        return;
    }
    add("type", Value::Null, true);
    match value {
        // Any value can be printed, and any value is truthy or not.
        Value::String(_) => {
            for wrong in [json!(7), json!({ "mcprove": 1 })] {
                add("type", wrong, true);
            }
        }
        Value::Bool(_) => add("type", json!("mcprove"), true),
        Value::Number(number) => {
            add("type", json!("mcprove"), false);
            add("type", number.to_string().into(), true);
            add("type", json_number(number.as_f64().unwrap_or(0.0) + 0.5), true);
        }
        _ => add("type", json!(7), false),
    }
}

fn wrong_values(schema: &Value, value: &Value, add: Add<'_>) {
    if schema.get("enum").or(schema.get("const")).is_some() {
        add("enum", if value.is_number() { json!(-7_654_321) } else { json!("mcprove-other") }, false);
    }
    match value {
        Value::Number(_) => {
            let Range { least, most, step } = Range::of(schema, types_of(schema) == ["integer"]);
            if let Some(least) = least {
                add("minimum", json_number(least - step.unwrap_or(1.0)), true);
            }
            if let Some(most) = most {
                add("maximum", json_number(most + step.unwrap_or(1.0)), true);
            }
        }
        Value::String(_) => {
            let (least, most) = text::length_bounds(schema);
            if let Some(short) = least.checked_sub(1) {
                add("minLength", "x".repeat(short).into(), true);
            }
            if schema.get("maxLength").is_some() {
                add("maxLength", "x".repeat(most + 1).into(), true);
            }
            if schema.get("pattern").is_some() {
                add("pattern", text::fitted("~ ~", schema).into(), false);
            }
        }
        Value::Array(given) => {
            let most_items =
                ((1 << 20) / given.iter().map(generate::size_of).max().unwrap_or(1)).min(5_000) as u64;
            let resized =
                |count: u64| given.iter().cycle().take(count.min(most_items) as usize).cloned().collect();
            let too_few = schema["minItems"].as_u64().and_then(|least| least.checked_sub(1));
            if let Some(count) = too_few {
                add("minItems", resized(count), true);
            }
            if let Some(most) = schema["maxItems"].as_u64() {
                add("maxItems", resized(most.saturating_add(1)), true);
            }
            if schema.get("uniqueItems").is_some() {
                add("uniqueItems", resized(given.len() as u64 + 1), true);
            }
        }
        Value::Object(given) => {
            for name in items(&schema["required"]).iter().filter_map(Value::as_str).take(64) {
                let mut fewer = given.clone();
                fewer.shift_remove(name);
                add("required", fewer.into(), schema["properties"][name].get("default").is_some());
            }
            if schema["additionalProperties"] == false {
                let mut more = value.clone();
                more["mcproveExtra"] = 1.into();
                add("additionalProperties", more, true);
            }
        }
        Value::Null | Value::Bool(_) => {}
    }
}
