//! The keywords that need no subschema: types, listed values, bounds, patterns and formats.

use serde_json::{Value, json};

use super::alternatives::{Alternative, JsonType};
use super::{Gap, patterns};
use crate::json::{is_equal, json_number};
use crate::schema::Validator;
use crate::wire::message::{items, members};

const OF_NUMBERS: [&str; 5] = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"];
const OF_STRINGS: [&str; 3] = ["minLength", "maxLength", "pattern"];

pub fn gaps(inner: &Alternative<'_>, outer: &Value) -> Vec<Gap> {
    if !inner.kind.is_allowed_by(outer) {
        return vec![Gap::certain("type", Vec::new())];
    }
    let mut gaps = Vec::new();
    for (keyword, listed) in
        [("enum", outer.get("enum").map(items)), ("const", outer.get("const").map(std::slice::from_ref))]
    {
        let Some(listed) = listed else { continue };
        let is_listed = |value: &Value| listed.iter().any(|other| is_equal(value, other));
        match (inner.only, small_range(inner)) {
            (Some(only), _) if is_listed(only) => {}
            (None, Some(range)) if range.iter().all(is_listed) => {}
            (only, range) => gaps
                .push(Gap { is_certain: only.is_some(), ..Gap::certain(keyword, range.unwrap_or_default()) }),
        }
    }
    match (inner.only, inner.kind) {
        (Some(only), _) => gaps.extend(one_value(inner, only, outer)),
        (_, JsonType::Integer | JsonType::Fraction) => gaps.extend(numbers(inner, outer)),
        (_, JsonType::String) => gaps.extend(strings(inner, outer)),
        _ => {}
    }
    gaps
}

fn one_value(inner: &Alternative<'_>, value: &Value, outer: &Value) -> Option<Gap> {
    let accepts = |schema: &Value| {
        let own = members(schema).filter(|(keyword, _)| {
            OF_NUMBERS.contains(&keyword.as_str()) || OF_STRINGS.contains(&keyword.as_str())
        });
        let own: Value = own.map(|(keyword, given)| (keyword, given.clone())).collect();
        if own == json!({}) { Some(true) } else { Validator::new(&own).ok()?.check(value) }
    };
    match accepts(outer) {
        Some(true) => None,
        _ if inner.parts.iter().any(|part| accepts(part) == Some(false)) => None,
        Some(false) => Some(Gap::certain("enum", Vec::new())),
        None => Some(Gap::unknown("enum")),
    }
}

/// The greatest value that a schema allows, times `sign`, and whether that value itself is left out.
fn limit(schema: &Value, kind: JsonType, sign: f64) -> Option<(f64, bool)> {
    let [closed, open] =
        if sign > 0.0 { ["maximum", "exclusiveMaximum"] } else { ["minimum", "exclusiveMinimum"] };
    // Draft 4 has a boolean beside the bound.
    let bounds = [
        schema[closed].as_f64().map(|bound| (bound, schema[open] == true)),
        schema[open].as_f64().map(|bound| (bound, true)),
    ];
    let bounds = bounds.into_iter().flatten().map(|(bound, is_open)| match kind {
        JsonType::Integer if is_open => ((bound * sign).ceil() - 1.0, false),
        JsonType::Integer => ((bound * sign).floor(), false),
        _ => (bound * sign, is_open),
    });
    bounds.reduce(tighter)
}

fn tighter(a: (f64, bool), b: (f64, bool)) -> (f64, bool) {
    if a.0 < b.0 || a.0 == b.0 && a.1 { a } else { b }
}

fn own_limit(inner: &Alternative<'_>, sign: f64) -> Option<(f64, bool)> {
    inner.parts.iter().filter_map(|part| limit(part, inner.kind, sign)).reduce(tighter)
}

/// All the integers of an alternative that has few.
fn small_range(inner: &Alternative<'_>) -> Option<Vec<Value>> {
    let least = -own_limit(inner, -1.0)?.0;
    let most = own_limit(inner, 1.0)?.0;
    (inner.kind == JsonType::Integer && most - least < 1_000.0)
        .then(|| (least as i64..=most as i64).map(Value::from).collect())
}

fn numbers(inner: &Alternative<'_>, outer: &Value) -> Vec<Gap> {
    let mut gaps = Vec::new();
    for (keyword, sign) in [("maximum", 1.0), ("minimum", -1.0)] {
        let (Some(wanted), own) = (limit(outer, inner.kind, sign), own_limit(inner, sign)) else { continue };
        if own.is_none_or(|own| tighter(own, wanted) != own) {
            let beyond = [wanted.0 + 1.0, wanted.0, wanted.0 + 0.5]
                .into_iter()
                .chain(own.into_iter().flat_map(|own| [own.0, own.0.midpoint(wanted.0)]));
            gaps.push(Gap::certain(keyword, beyond.map(|value| json_number(value * sign)).collect()));
        }
    }
    if let Some(wanted) = outer["multipleOf"].as_f64() {
        let mut steps = inner
            .values("multipleOf")
            .filter_map(Value::as_f64)
            .chain((inner.kind == JsonType::Integer).then_some(1.0));
        if !steps.any(|step| (step / wanted).fract() == 0.0) {
            gaps.push(Gap::unknown("multipleOf"));
        }
    }
    gaps
}

/// The gaps in `minLength` and `maxLength` or their like. `of_size` makes a value of that size.
pub fn sizes(
    inner: &Alternative<'_>,
    outer: &Value,
    [least, most]: [&str; 2],
    cap: Option<u64>,
    of_size: &dyn Fn(usize) -> Vec<Value>,
) -> Vec<Gap> {
    let count = |value: &Value| value.as_f64().map(|count| count as u64);
    let own_least = inner.values(least).filter_map(count).max().unwrap_or(0);
    let own_most = inner.values(most).filter_map(count).chain(cap).min().unwrap_or(u64::MAX);
    let gap = |keyword, size: u64| {
        Gap::certain(keyword, if size <= 200_000 { of_size(size as usize) } else { Vec::new() })
    };
    let mut gaps = Vec::new();
    if count(&outer[least]).is_some_and(|wanted| own_least < wanted) {
        gaps.push(gap(least, own_least));
    }
    if let Some(wanted) = count(&outer[most]).filter(|wanted| own_most > *wanted) {
        gaps.push(gap(most, own_least.max(wanted + 1)));
    }
    gaps
}

fn strings(inner: &Alternative<'_>, outer: &Value) -> Vec<Gap> {
    let own_patterns: Vec<&str> = inner.values("pattern").filter_map(Value::as_str).collect();
    let of_size = |size: usize| ["x", "a", "A", "1"].map(|letter| letter.repeat(size).into()).into();
    let mut gaps = sizes(inner, outer, ["minLength", "maxLength"], None, &of_size);
    if !own_patterns.is_empty() {
        // The pattern may bound the length already.
        gaps.retain(|gap| !patterns::bounds_length(&own_patterns, &gap.keyword, &outer[&gap.keyword]));
        for gap in &mut gaps {
            gap.is_certain = false;
        }
    }
    if let Some(wanted) = outer["pattern"].as_str().filter(|wanted| !own_patterns.contains(wanted)) {
        match patterns::only_in(&own_patterns, wanted) {
            Some(None) => {}
            found => gaps.push(Gap {
                candidates: found.flatten().map(Value::from).into_iter().collect(),
                ..Gap::unknown("pattern")
            }),
        }
    }
    // By default a format is only an annotation, but servers do enforce it.
    for keyword in ["format", "contentEncoding"] {
        if outer.get(keyword).is_some_and(|wanted| inner.values(keyword).all(|own| own != wanted)) {
            gaps.push(Gap::certain(keyword, Vec::new()));
        }
    }
    gaps
}
