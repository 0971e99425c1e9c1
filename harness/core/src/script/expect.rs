//! JSONPath assertions.

use serde_json::{Map, Value};
use serde_json_path::JsonPath;

use crate::error::Error;
use crate::json::is_equal;
use crate::template::plain;
use crate::violation::{Cause, Violation};
use crate::wire::message::{items, members};
use crate::{template, typo};

const MATCHERS: [&str; 14] = [
    "equals",
    "not",
    "exists",
    "type",
    "contains",
    "starts_with",
    "ends_with",
    "matches",
    "one_of",
    "length",
    "gt",
    "gte",
    "lt",
    "lte",
];
const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];

pub fn path(text: &str) -> Result<JsonPath, Error> {
    JsonPath::parse(text).map_err(|cause| Error::Usage(format!("`{text}` is no JSONPath: {cause}")))
}

/// The first node that a path selects.
pub fn first(text: &str, subject: &Value) -> Result<Option<Value>, Error> {
    Ok(path(text)?.query(subject).first().cloned())
}

/// A path that can select several nodes gives them as a list, however many there are.
pub fn select(text: &str, subject: &Value) -> Result<Option<Value>, Error> {
    let nodes = path(text)?.query(subject).all();
    Ok(if is_plural(text) {
        Some(nodes.into_iter().cloned().collect())
    } else {
        nodes.first().copied().cloned()
    })
}

fn is_plural(path: &str) -> bool {
    path.split(['\'', '"'])
        .step_by(2)
        .any(|unquoted| unquoted.contains(['*', '?', ':', ',']) || unquoted.contains(".."))
}

/// An object that has only matchers as keys. Any other value is compared as it is.
fn matchers(wanted: &Value) -> Option<&Map<String, Value>> {
    wanted.as_object().filter(|all| !all.is_empty() && all.keys().all(|key| MATCHERS.contains(&key.as_str())))
}

/// Finds the mistakes that show without a subject.
pub fn validate(text: &str, wanted: &Value) -> Result<(), Error> {
    path(&template::expand_text(text, &|_| Ok(0.into()))?)?;
    let Some(all) = matchers(wanted) else {
        let is_near = |key: &String| {
            MATCHERS.iter().any(|known| known.len() > 4 && strsim::damerau_levenshtein(key, known) == 1)
        };
        return match members(wanted).find(|(key, _)| is_near(key)) {
            Some((key, _)) => {
                let suggestion = typo::suggestion(key, MATCHERS);
                Err(Error::Usage(format!(
                    "unknown matcher `{key}`{suggestion} Write a literal object under `equals`."
                )))
            }
            None => Ok(()),
        };
    };
    for (matcher, given) in all.iter().filter(|(_, given)| !plain(given).contains("${")) {
        let mistake = match matcher.as_str() {
            "not" => {
                validate(text, given)?;
                continue;
            }
            "matches" if regex::Regex::new(&plain(given)).is_err() => {
                format!("{given} is no regular expression")
            }
            "type" if !TYPES.contains(&&*plain(given)) => {
                format!("`type` is one of {}; write a literal object under `equals`", TYPES.join(", "))
            }
            "exists" if !given.is_boolean() => "`exists` is true or false".to_owned(),
            "one_of" if !given.is_array() => "`one_of` takes a list".to_owned(),
            "gt" | "gte" | "lt" | "lte" if !given.is_number() => format!("`{matcher}` takes a number"),
            _ => continue,
        };
        return Err(Error::Usage(mistake));
    }
    Ok(())
}

/// Judges one assertion, whose variables have been expanded.
pub fn judge(text: &str, wanted: &Value, subject: &Value) -> Result<Result<(), Violation>, Error> {
    let found = select(text, subject)?;
    if holds(wanted, found.as_ref(), is_plural(text)) {
        return Ok(Ok(()));
    }
    let verb = if matchers(wanted).is_some() { "to meet" } else { "to be" };
    Ok(Err(Violation::new(
        format!("{text} {verb} {wanted}"),
        found.map_or("nothing at that path".into(), |found| found.to_string()),
    )
    .caused_by(Cause::Assertion)))
}

pub fn all_hold(assertions: &Value, subject: &Value) -> bool {
    members(assertions).all(|(text, wanted)| matches!(judge(text, wanted, subject), Ok(Ok(()))))
}

fn holds(wanted: &Value, found: Option<&Value>, is_list: bool) -> bool {
    let Some(all) = matchers(wanted) else { return found.is_some_and(|found| is_equal(found, wanted)) };
    all.iter().all(|(matcher, given)| match (matcher.as_str(), found) {
        ("not", _) => !holds(given, found, is_list),
        ("exists", _) => *given == found.is_some_and(|found| !is_list || !items(found).is_empty()),
        (_, Some(found)) => meets(matcher, given, found),
        (_, None) => false,
    })
}

fn meets(matcher: &str, given: &Value, found: &Value) -> bool {
    let order = found.as_f64().zip(given.as_f64()).and_then(|(found, given)| found.partial_cmp(&given));
    match (matcher, found) {
        ("equals", _) => is_equal(found, given),
        ("type", Value::Null) => given == "null",
        ("type", Value::Bool(_)) => given == "boolean",
        ("type", Value::Number(number)) => {
            given == "number" || given == "integer" && number.as_f64().is_some_and(|real| real.fract() == 0.0)
        }
        ("type", Value::String(_)) => given == "string",
        ("type", Value::Array(_)) => given == "array",
        ("type", Value::Object(_)) => given == "object",
        ("contains", Value::String(text)) => text.contains(&plain(given)),
        ("contains", Value::Array(all)) => all.iter().any(|item| includes(item, given)),
        ("contains", Value::Object(all)) => {
            given.as_str().map_or_else(|| includes(found, given), |key| all.contains_key(key))
        }
        ("starts_with", Value::String(text)) => text.starts_with(&plain(given)),
        ("ends_with", Value::String(text)) => text.ends_with(&plain(given)),
        ("matches", Value::String(text)) => {
            regex::Regex::new(&plain(given)).is_ok_and(|pattern| pattern.is_match(text))
        }
        ("one_of", _) => items(given).iter().any(|option| is_equal(found, option)),
        ("length", Value::String(text)) => holds(given, Some(&text.chars().count().into()), false),
        ("length", Value::Array(all)) => holds(given, Some(&all.len().into()), false),
        ("length", Value::Object(all)) => holds(given, Some(&all.len().into()), false),
        ("gt", _) => order.is_some_and(|order| order.is_gt()),
        ("gte", _) => order.is_some_and(|order| order.is_ge()),
        ("lt", _) => order.is_some_and(|order| order.is_lt()),
        ("lte", _) => order.is_some_and(|order| order.is_le()),
        _ => false,
    }
}

/// Equality in which `found` may have more members.
fn includes(found: &Value, given: &Value) -> bool {
    match given {
        Value::Object(all) if found.is_object() => {
            all.iter().all(|(key, given)| found.get(key).is_some_and(|found| includes(found, given)))
        }
        _ => is_equal(found, given),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_matcher_can_hold_and_fail() {
        let subject = json!({ "n": 2.0, "s": "héllo", "all": [{ "id": 1, "on": true }, { "id": 2 }] });
        let cases = json!([
            ["$.n", 2, 3],
            ["$.all[1]", { "id": 2 }, { "id": 1 }],
            ["$.all[*].id", [1, 2], 1],
            ["$.n", { "gt": 1, "lte": 2 }, { "gte": 1, "lt": 2 }],
            ["$.n", { "type": "integer" }, { "type": "string" }],
            ["$.n", { "one_of": [1, 2] }, { "one_of": ["2"] }],
            ["$.s", { "contains": "éll", "length": 5 }, { "length": { "gt": 5 } }],
            ["$.s", { "starts_with": "h", "ends_with": "o" }, { "ends_with": "h" }],
            ["$.s", { "matches": "^h.l+o$" }, { "not": { "matches": "h" } }],
            ["$.all", { "contains": { "on": true } }, { "contains": { "on": false } }],
            ["$", { "contains": "s" }, { "contains": "t" }],
            ["$.all[?@.id == 3]", { "exists": false }, { "exists": true }],
            ["$.gone", { "exists": false }, { "equals": null }],
        ]);
        for case in items(&cases) {
            let outcomes =
                [1, 2].map(|at| judge(case[0].as_str().unwrap(), &case[at], &subject).unwrap().is_ok());
            assert_eq!(outcomes, [true, false], "{case}");
        }
    }

    #[test]
    fn a_mistyped_matcher_is_no_literal() {
        assert!(
            validate("$.a", &json!({ "contain": "x" }))
                .unwrap_err()
                .to_string()
                .contains("did you mean `contains`?")
        );
        assert!(validate("$.a[?@.id == '${id}']", &json!({ "name": "x" })).is_ok());
    }
}
