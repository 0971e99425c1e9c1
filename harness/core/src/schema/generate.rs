//! Values that satisfy a schema: plain ones for checks, and ones at the edges for the fuzzer.

use std::borrow::Cow;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::flatten::{flatten, types_of};
use super::number::{Range, as_pause};
use super::validator::{Unusable, Validator};
use super::{text, validator};
use crate::wire::message::{items, members};

/// Below this depth nothing optional is made, so that a recursive schema ends.
const SHALLOW: usize = 4;
const MAX_DEPTH: usize = 16;
/// How many values one attempt may make, however a schema multiplies them.
const MAX_VALUES: usize = 4_000;
/// How much one attempt may make or copy, in the units of [`size_of`].
const MAX_SIZE: usize = 1 << 20;
/// The steps that checking one attempt may take.
const CHECK_BUDGET: usize = 200_000;
const ATTEMPTS: u64 = 24;
/// After this many series of attempts in a row that found nothing, none is made.
const MAX_FAILURES: u32 = 4;

/// About the bytes of a value's text.
pub(super) fn size_of(value: &Value) -> usize {
    16 + match value {
        Value::String(text) => text.len(),
        Value::Array(all) => all.iter().map(size_of).sum(),
        Value::Object(all) => all.iter().map(|(key, member)| key.len() + size_of(member)).sum(),
        _ => 0,
    }
}

/// Values for a part of `root`, a plain one first. They are not checked, and most are valid.
pub fn samples(root: &Value, part: &Value, count: usize) -> Vec<Value> {
    let rng = &mut Rng::with_seed(0);
    let mut made = Vec::new();
    for at in 0..count {
        let plain = (at == 0).then(Plain::default);
        let mut walk = Walk { plain, is_retry: at > 0, ..Walk::edgy(root, rng) };
        let value = walk.value(part, "", 1);
        if walk.size <= MAX_SIZE {
            made.push(value);
        }
    }
    made
}

/// What ordinary arguments should be like.
#[derive(Clone, Copy, Default)]
pub struct Plain<'a> {
    /// Goes into every string that takes any text, optional ones too.
    pub marker: Option<&'a str>,
    /// For arguments that tell the tool how long to take.
    pub pause: Duration,
}

pub struct Generator {
    pub(super) root: Value,
    pub(super) validator: Validator,
    failures: AtomicU32,
}

impl Generator {
    pub fn new(schema: &Value) -> Result<Self, Unusable> {
        let validator = Validator::with_budget(schema, CHECK_BUDGET)?;
        Ok(Self { validator, root: validator::with_usable_patterns(schema), failures: AtomicU32::new(0) })
    }

    pub fn accepts(&self, value: &Value) -> bool {
        self.validator.accepts(value)
    }

    pub fn refuses(&self, value: &Value) -> bool {
        self.validator.check(value) == Some(false)
    }

    /// The same unremarkable value every time. `None` if no attempt satisfied the schema.
    pub fn plain(&self, style: Plain<'_>) -> Option<Value> {
        let attempt = |attempt| {
            let rng = &mut Rng::with_seed(attempt);
            Walk { plain: Some(style), is_retry: attempt > 0, ..Walk::edgy(&self.root, rng) }.start()
        };
        (0..ATTEMPTS).filter_map(attempt).find(|value| self.accepts(value))
    }

    /// A valid value that favours zero, bounds, absent optionals, repeats and odd text.
    pub fn edgy(&self, rng: &mut Rng) -> Option<Value> {
        if self.failures.load(Relaxed) >= MAX_FAILURES {
            return None;
        }
        let found = (0..ATTEMPTS)
            .filter_map(|_| Walk::edgy(&self.root, rng).start())
            .find(|value| self.accepts(value));
        self.failures.store(if found.is_some() { 0 } else { self.failures.load(Relaxed) + 1 }, Relaxed);
        found
    }

    /// `value` with one of its members made anew, added or removed, and still valid.
    pub fn varied(&self, value: &Value, rng: &mut Rng) -> Option<Value> {
        let donor = self.edgy(rng)?;
        let mut varied = value.as_object()?.clone();
        let names: Vec<&String> = members(value).chain(members(&donor)).map(|(name, _)| name).collect();
        let name = *rng.choice(&names)?;
        match donor.get(name) {
            Some(member) => varied.insert(name.clone(), member.clone()),
            None => varied.shift_remove(name),
        };
        Some(Value::from(varied)).filter(|varied| self.accepts(varied))
    }
}

struct Walk<'a> {
    root: &'a Value,
    rng: &'a mut Rng,
    /// `None` for edgy values.
    plain: Option<Plain<'a>>,
    /// The first choices did not satisfy the schema, so now chance makes them.
    is_retry: bool,
    budget: usize,
    size: usize,
}

impl<'a> Walk<'a> {
    fn edgy(root: &'a Value, rng: &'a mut Rng) -> Self {
        Self { root, rng, plain: None, is_retry: true, budget: MAX_VALUES, size: 0 }
    }

    /// `None` if the value would be too large.
    fn start(mut self) -> Option<Value> {
        let value = self.value(self.root, "", 0);
        (self.size <= MAX_SIZE).then_some(value)
    }

    fn counted(&mut self, value: Value) -> Value {
        self.size += size_of(&value);
        value
    }

    fn flatten<'s>(&mut self, schema: &'s Value, chooses: bool) -> Cow<'s, Value>
    where
        'a: 's,
    {
        let flat = flatten(self.root, schema, &mut |count| if chooses { self.choose(count) } else { 0 });
        if let Cow::Owned(copy) = &flat {
            // Copying a schema is cheap beside making and sending as much text.
            self.size += size_of(copy) / 16;
        }
        flat
    }

    fn choose(&mut self, count: usize) -> usize {
        if self.is_retry && count > 0 { self.rng.usize(..count) } else { 0 }
    }

    fn value(&mut self, schema: &Value, name: &str, depth: usize) -> Value {
        if depth > MAX_DEPTH || self.budget == 0 || self.size > MAX_SIZE {
            return Value::Null;
        }
        self.budget -= 1;
        let schema = &*self.flatten(schema, true);
        if let Some(only) = schema.get("const") {
            return self.counted(only.clone());
        }
        if let Some(options) = schema["enum"].as_array() {
            let option = options.get(self.choose(options.len())).cloned();
            return self.counted(option.unwrap_or_default());
        }
        let mut kinds = types_of(schema);
        if kinds.is_empty() {
            kinds = if depth == 0 {
                vec!["object"]
            } else {
                vec!["string", "number", "boolean", "array", "object", "null"]
            };
        }
        kinds.sort_by_key(|kind| *kind == "null");
        match kinds[self.choose(kinds.len())] {
            "object" => self.object(schema, depth),
            "array" => self.array(schema, name, depth),
            "string" => {
                let text = self.string(schema, name);
                // Text from a pattern takes far longer to make.
                self.size += if schema.get("pattern").is_some() { 256 } else { 0 };
                self.counted(text.into())
            }
            kind @ ("integer" | "number") => self.number(schema, name, kind == "integer"),
            "boolean" => (self.choose(2) == 1).into(),
            _ => Value::Null,
        }
    }

    fn string(&mut self, schema: &Value, name: &str) -> String {
        let is_plain_text =
            self.plain.is_some_and(|plain| plain.marker.is_none()) && text::format_of(schema, name).is_none();
        let suggested = schema["default"].as_str().or(schema["examples"][0].as_str());
        // A suggested address would be a real one.
        if let Some(suggested) =
            suggested.filter(|text| is_plain_text && !self.is_retry && !text.contains("://"))
        {
            return suggested.to_owned();
        }
        text::constrained(schema, name, self.rng).unwrap_or_else(|| match self.plain {
            Some(plain) => text::fitted(plain.marker.unwrap_or("mcprove"), schema),
            None => text::edgy(schema, self.rng),
        })
    }

    fn number(&mut self, schema: &Value, name: &str, is_integer: bool) -> Value {
        let range = Range::of(schema, is_integer);
        match (self.plain, as_pause(name, self.plain.map_or(Duration::ZERO, |plain| plain.pause))) {
            (Some(_), Some(pause)) => range.nearest(if is_integer { pause.ceil() } else { pause }),
            (Some(_), None) => {
                range.nearest(schema["default"].as_f64().unwrap_or(1.0) + self.choose(3) as f64)
            }
            // A tool that is told to wait for years only ties up the run.
            (None, Some(_)) => range.nearest(-f64::from(self.rng.u8(..2))),
            (None, None) => range.edgy(self.rng),
        }
    }

    fn array(&mut self, schema: &Value, name: &str, depth: usize) -> Value {
        let fixed = items(schema.get("prefixItems").unwrap_or(&schema["items"]));
        let rest = if schema["items"].is_array() { &schema["additionalItems"] } else { &schema["items"] };
        let bound =
            |keyword: &str| schema[keyword].as_u64().map(|count| count.min(MAX_VALUES as u64) as usize);
        let least = bound("minItems").unwrap_or(0);
        let most = bound("maxItems");
        let wanted = match self.plain {
            _ if depth >= SHALLOW => 0,
            Some(_) => fixed.len().max(1),
            // Long lists of long lists would only be slow.
            None if depth > 1 && most.is_none() => self.rng.usize(..3),
            None => [0, 0, 1, 1, 1, 2, 2, 3, 5, most.unwrap_or(40).min(300)][self.rng.usize(..10)],
        };
        let count =
            wanted.min(if *rest == false { fixed.len() } else { most.unwrap_or(usize::MAX) }).max(least);
        let is_unique = schema["uniqueItems"] == true;
        let repeats = self.plain.is_none() && !is_unique && fixed.is_empty() && self.rng.u8(..4) == 0;
        let mut made: Vec<Value> =
            schema.get("contains").map(|one| self.value(one, name, depth + 1)).into_iter().collect();
        for _ in 0..count * 3 {
            if made.len() >= count || self.size > MAX_SIZE {
                break;
            }
            self.size += if is_unique { 16 + made.len() / 8 } else { 16 };
            let item = match made.last() {
                Some(last) if repeats => self.counted(last.clone()),
                _ => self.value(fixed.get(made.len()).unwrap_or(rest), name, depth + 1),
            };
            match (is_unique && made.contains(&item), item) {
                (false, item) => made.push(item),
                (true, Value::String(text)) if self.plain.is_some() => {
                    made.push(format!("{text}{}", made.len()).into())
                }
                (true, _) => {}
            }
        }
        made.into()
    }

    fn object(&mut self, schema: &Value, depth: usize) -> Value {
        let properties = &schema["properties"];
        let mut made = Map::new();
        let required = items(&schema["required"]);
        let least = schema["minProperties"].as_u64().unwrap_or(0) as usize;
        let share = [0, 2, 2, 3, 4][self.choose(5)];
        for (name, property) in members(properties).filter(|(_, property)| **property != false) {
            self.size += 4 + required.len() / 8;
            if self.size > MAX_SIZE {
                break;
            }
            if required.iter().any(|needed| needed == name)
                || made.len() < least
                || self.wants(property, name, share, depth)
            {
                made.insert(name.clone(), self.value(property, name, depth + 1));
            }
        }
        let dependencies = schema.get("dependentRequired").unwrap_or(&schema["dependencies"]);
        let implied: Vec<&Value> = made.keys().flat_map(|name| items(&dependencies[name])).collect();
        for name in required.iter().chain(implied).filter_map(Value::as_str) {
            self.size += name.len();
            if !made.contains_key(name) && self.size <= MAX_SIZE {
                let property = properties.get(name).unwrap_or(&schema["additionalProperties"]);
                made.insert(name.to_owned(), self.value(property, name, depth + 1));
            }
        }
        let is_map = properties.is_null() && depth > 0 && depth < SHALLOW && self.plain.is_none();
        for _ in 0..least.saturating_sub(made.len()).max(if is_map { self.choose(3) } else { 0 }).min(100) {
            made.extend(self.extra_member(schema, depth));
        }
        made.into()
    }

    /// Whether to give an optional property, of which `share` in four are given.
    fn wants(&mut self, property: &Value, name: &str, share: u8, depth: usize) -> bool {
        let flat = self.flatten(property, false);
        let is_pause = types_of(&flat).iter().any(|kind| ["number", "integer"].contains(kind))
            && as_pause(name, Duration::ZERO).is_some();
        let takes_marker = self.plain.is_some_and(|plain| plain.marker.is_some())
            && types_of(&flat).contains(&"string")
            && text::is_free(&flat, name);
        // Left out, an address would fall back on the tool's default, which may be a real host.
        let is_address = flat["default"].as_str().is_some_and(|default| default.contains("://"));
        is_pause || is_address || takes_marker && depth == 0 || depth < SHALLOW && self.rng.u8(..4) < share
    }

    fn extra_member(&mut self, schema: &Value, depth: usize) -> Option<(String, Value)> {
        let (names, values) = match members(&schema["patternProperties"]).next() {
            Some((pattern, values)) => (json!({ "pattern": pattern }), values),
            None => (
                schema["propertyNames"].clone(),
                Some(&schema["additionalProperties"]).filter(|v| **v != false)?,
            ),
        };
        let name =
            text::constrained(&names, "", self.rng).unwrap_or_else(|| format!("k{}", self.rng.u16(..)));
        Some((name, self.value(values, "", depth + 1)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn generator(properties: Value) -> Generator {
        let required: Vec<_> = members(&properties).map(|(name, _)| name).collect();
        let node = json!({ "type": "object", "properties": { "next": { "$ref": "#/$defs/node" } } });
        Generator::new(&json!({ "properties": properties, "required": required, "$defs": { "node": node } }))
            .unwrap()
    }

    #[test]
    fn hard_schemas_are_satisfied_and_broken_once() {
        let generator = generator(json!({
            "tree": { "$ref": "#/$defs/node" },
            "code": { "type": "string", "pattern": "^[A-Z]{2}-\\d+$", "maxLength": 6 },
            "odd": { "allOf": [{ "type": "number", "exclusiveMinimum": 0 }, { "type": "integer", "multipleOf": 7, "maximum": 30 }] },
            "pair": { "type": "array", "prefixItems": [{ "const": 1 }, { "enum": ["a", "b"] }], "items": false, "minItems": 2 },
            "set": { "type": "array", "items": { "type": "string" }, "uniqueItems": true, "minItems": 3 },
            "either": { "oneOf": [{ "type": "null" }, { "type": "object", "minProperties": 1 }] },
        }));
        assert!(generator.plain(Plain::default()).is_some());
        let rng = &mut Rng::with_seed(1);
        for _ in 0..200 {
            let valid = generator.edgy(rng).unwrap();
            let breach = generator.breach(&valid, rng).unwrap();
            assert!(generator.validator.has_one_problem(&breach.value), "{}", breach.value);
        }
    }

    #[test]
    fn a_schema_whose_smallest_value_is_huge_gives_none() {
        let lists = |inner| json!({ "type": "array", "minItems": 4000, "items": inner });
        let texts = [
            json!({ "type": "string", "minLength": 60_000 }),
            json!({ "pattern": "^(((){4000}){4000}){4000}a$" }),
        ];
        for text in texts {
            let generator = generator(json!({ "q": lists(lists(text)) }));
            assert_eq!(
                (generator.plain(Plain::default()), generator.edgy(&mut Rng::with_seed(1))),
                (None, None)
            );
        }
    }

    #[test]
    fn addresses_are_never_real() {
        let real = json!({ "type": "string", "default": "https://example.com/a" });
        let generator = generator(
            json!({ "imageUrl": real, "host": { "type": "string" }, "a": { "type": "string", "format": "email" } }),
        );
        let rng = &mut Rng::with_seed(1);
        for value in (0..50).map(|_| generator.edgy(rng)).chain([generator.plain(Plain::default())]) {
            assert!(
                members(&value.unwrap()).all(|(_, text)| text.as_str().unwrap().contains("mcprove.invalid"))
            );
        }
    }

    #[test]
    fn plain_arguments_set_pauses_and_take_the_marker() {
        let schema = json!({ "properties": {
            "text": { "type": "string" }, "delayMs": { "type": "integer" }, "limit": { "type": "integer" } } });
        let style = Plain { marker: Some("m"), pause: Duration::from_millis(80) };
        assert_eq!(
            Generator::new(&schema).unwrap().plain(style),
            Some(json!({ "text": "m", "delayMs": 80 }))
        );
    }
}
