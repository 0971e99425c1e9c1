//! Objects and lists.

use serde_json::{Value, json};

use super::alternatives::Alternative;
use super::{Comparison, Direction, Gap, alternatives, scalars};
use crate::schema;
use crate::schema::Validator;
use crate::wire::message::{items, members};

/// The schemas that one object schema gives to the member of this name.
fn schemas_of_member<'a>(schema: &'a Value, name: &str) -> Vec<&'a Value> {
    let matches = |pattern: &String| {
        Validator::new(&json!({ "pattern": pattern })).is_ok_and(|valid| valid.accepts(&name.into()))
    };
    let by_pattern = members(&schema["patternProperties"])
        .filter(|(pattern, _)| matches(pattern))
        .map(|(_, schema)| schema);
    let named: Vec<&Value> = schema["properties"].get(name).into_iter().chain(by_pattern).collect();
    if named.is_empty() { schema.get("additionalProperties").into_iter().collect() } else { named }
}

/// The schemas of a list's first items, and that of the rest.
fn item_schemas(schema: &Value) -> (&[Value], Option<&Value>) {
    match schema.get("items") {
        Some(Value::Array(first)) => (first, schema.get("additionalItems")),
        rest => (items(&schema["prefixItems"]), rest),
    }
}

fn schema_of_item(schema: &Value, at: usize) -> Option<&Value> {
    let (first, rest) = item_schemas(schema);
    first.get(at).or(rest)
}

impl<'a> Comparison<'a> {
    /// Compares a member or item, and puts each candidate into a whole value with `surround`.
    fn inside(
        &mut self,
        step: &str,
        inner: &[&'a Value],
        outer: &'a Value,
        surround: &dyn Fn(Value) -> Value,
    ) -> Vec<Gap> {
        self.depth += 1;
        let mut gaps = self.schemas(inner, outer);
        self.depth -= 1;
        for gap in &mut gaps {
            gap.place = format!("/{step}{}", gap.place);
            gap.candidates = gap.candidates.drain(..).map(surround).collect();
        }
        gaps
    }

    pub(super) fn object(&mut self, inner: &Alternative<'a>, outer: &'a Value) -> Vec<Gap> {
        let root = self.inner_root;
        let plain = std::cell::LazyCell::new(|| {
            inner.samples(root, 1).pop().filter(Value::is_object).unwrap_or(json!({}))
        });
        let with = |name: &str, member: Value| {
            let mut object = plain.clone();
            object[name] = member;
            object
        };
        let mut gaps = Vec::new();
        for name in
            items(&outer["required"]).iter().filter_map(Value::as_str).filter(|name| !inner.requires(name))
        {
            gaps.push(Gap { place: format!("/{name}"), ..Gap::certain("required", vec![plain.clone()]) });
        }

        let mut names: Vec<&str> =
            inner.values("properties").flat_map(members).map(|(name, _)| name.as_str()).collect();
        names.extend(inner.values("required").flat_map(items).filter_map(Value::as_str));
        let own_count = names.len();
        // An object with no properties, or with a schema for further ones, is a map whose keys are the user's.
        let is_map = own_count == 0 && self.depth > 0
            || inner.values("patternProperties").next().is_some()
            || inner.values("additionalProperties").any(|schema| members(schema).next().is_some());
        if is_map || self.direction == Direction::Output {
            names.extend(members(&outer["properties"]).map(|(name, _)| name.as_str()));
        }
        names.sort_unstable();
        names.dedup();
        for name in names {
            let own: Vec<&Value> =
                inner.parts.iter().flat_map(|part| schemas_of_member(part, name)).collect();
            let is_unread = self.direction == Direction::Output && outer["properties"].get(name).is_none();
            for wanted in
                schemas_of_member(outer, name).into_iter().filter(|wanted| !(is_unread && **wanted == false))
            {
                gaps.extend(self.inside(name, &own, wanted, &|member| with(name, member)));
            }
        }
        gaps.extend(self.other_members(inner, outer, &|member| with("other", member)));

        let is_closed =
            |part: &&&Value| part["additionalProperties"] == false && part.get("patternProperties").is_none();
        let cap = inner
            .parts
            .iter()
            .filter(is_closed)
            .map(|part| members(&part["properties"]).count() as u64)
            .min();
        let mut counts =
            scalars::sizes(inner, outer, ["minProperties", "maxProperties"], cap, &|_| Vec::new());
        let required = inner.values("required").map(|names| items(names).len()).max().unwrap_or(0);
        counts.retain(|gap| {
            gap.keyword != "minProperties" || outer["minProperties"].as_u64() > Some(required as u64)
        });
        gaps.extend(counts);
        for keyword in ["propertyNames", "dependentRequired"] {
            if outer.get(keyword).is_some_and(|wanted| *wanted != json!({ "type": "string" }))
                && !self.has_same(inner, outer, &[keyword])
            {
                gaps.push(Gap::unknown(keyword));
            }
        }
        gaps
    }

    /// The members that neither schema names.
    fn other_members(
        &mut self,
        inner: &Alternative<'a>,
        outer: &'a Value,
        surround: &dyn Fn(Value) -> Value,
    ) -> Vec<Gap> {
        let mut gaps = Vec::new();
        let unpatterned = inner.parts.iter().filter(|part| part.get("patternProperties").is_none());
        let for_any_name: Vec<&Value> =
            unpatterned.filter_map(|part| part.get("additionalProperties")).collect();
        for (pattern, wanted) in members(&outer["patternProperties"]) {
            let mut own = for_any_name.clone();
            own.extend(inner.values("patternProperties").filter_map(|all| all.get(pattern)));
            let found = self.inside("*", &own, wanted, surround);
            gaps.extend(found.into_iter().map(|gap| Gap { is_certain: false, ..gap }));
        }
        let Some(wanted) = outer.get("additionalProperties") else { return gaps };
        if self.direction == Direction::Output && *wanted == false {
            return gaps;
        }
        let has_kept_patterns = |part: &&&Value| {
            members(&part["patternProperties"])
                .all(|(pattern, _)| outer["patternProperties"].get(pattern).is_some())
        };
        let own: Vec<&Value> = inner
            .parts
            .iter()
            .filter(has_kept_patterns)
            .filter_map(|part| part.get("additionalProperties"))
            .collect();
        gaps.extend(self.inside("*", &own, wanted, surround));
        gaps
    }

    pub(super) fn array(&mut self, inner: &Alternative<'a>, outer: &'a Value) -> Vec<Gap> {
        let root = self.inner_root;
        let own_at = |at: usize| -> Vec<&'a Value> {
            inner.parts.iter().filter_map(|part| schema_of_item(part, at)).collect()
        };
        let fixed =
            inner.parts.iter().chain([&outer]).map(|schema| item_schemas(schema).0.len()).max().unwrap_or(0);
        let is_impossible =
            |at: &usize| alternatives::of(root, &own_at(*at)).is_some_and(|all| all.is_empty());
        let cap = (0..=fixed).find(is_impossible).map(|at| at as u64);
        let most = inner.values("maxItems").filter_map(Value::as_u64).chain(cap).min().unwrap_or(u64::MAX);
        let least = inner.values("minItems").filter_map(Value::as_u64).max().unwrap_or(0).min(1_000) as usize;
        let plain_items = std::cell::LazyCell::new(|| {
            let plain =
                |at| schema::samples(root, &json!({ "allOf": own_at(at) }), 1).pop().unwrap_or_default();
            (0..=fixed).map(plain).collect::<Vec<Value>>()
        });
        let of_size = |size: usize| -> Value {
            (0..size.min(5_000)).map(|at| plain_items[at.min(fixed)].clone()).collect()
        };

        let mut gaps =
            scalars::sizes(inner, outer, ["minItems", "maxItems"], cap, &|size| vec![of_size(size)]);
        if outer["uniqueItems"] == true
            && most > 1
            && inner.values("uniqueItems").all(|is_unique| *is_unique != true)
        {
            gaps.push(Gap::certain("uniqueItems", vec![of_size(least.max(fixed + 2))]));
        }
        for at in (0..=fixed).filter(|at| (*at as u64) < most) {
            let Some(wanted) = schema_of_item(outer, at) else { continue };
            let surround = |item| {
                let mut list = of_size(least.max(at + 1));
                if let Some(place) = list.get_mut(at) {
                    *place = item;
                }
                list
            };
            gaps.extend(self.inside("*", &own_at(at), wanted, &surround));
        }
        gaps
    }
}
