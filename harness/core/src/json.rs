//! Places in JSON values, and numbers that JSON can spell in two ways.

use serde_json::Value;

/// The largest integer that every JSON reader holds exactly.
pub const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

/// The JSON Pointer of the member `key` of the object at `pointer`.
pub fn child_pointer(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// The last part of a JSON Pointer that is no index.
pub fn last_key(pointer: &str) -> &str {
    pointer.rsplit('/').find(|part| part.parse::<usize>().is_err()).unwrap_or_default()
}

/// Each value that is neither a list nor an object, with its JSON Pointer.
pub fn leaves_of(value: &Value) -> Vec<(String, &Value)> {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(all) => all.iter().enumerate().map(|(at, item)| (format!("/{at}"), item)).collect(),
        Value::Object(all) => all.iter().map(|(key, member)| (child_pointer("", key), member)).collect(),
        leaf => return vec![(String::new(), leaf)],
    };
    let mut leaves = Vec::new();
    for (start, child) in children {
        leaves.extend(leaves_of(child).into_iter().map(|(rest, leaf)| (format!("{start}{rest}"), leaf)));
    }
    leaves
}

/// Each string at any depth, with its JSON Pointer.
pub fn texts_in(value: &Value) -> Vec<(String, &str)> {
    leaves_of(value).into_iter().filter_map(|(pointer, leaf)| Some((pointer, leaf.as_str()?))).collect()
}

/// The value with `change` applied to each of its strings.
pub fn map_texts(value: &Value, change: &dyn Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => change(text).into(),
        Value::Array(all) => all.iter().map(|item| map_texts(item, change)).collect(),
        Value::Object(all) => all.iter().map(|(key, member)| (key, map_texts(member, change))).collect(),
        other => other.clone(),
    }
}

/// A whole number is written as an integer, since some readers refuse `1.0` for one.
pub fn json_number(number: f64) -> Value {
    if number.fract() == 0.0 && number.abs() <= MAX_SAFE_INTEGER {
        (number as i64).into()
    } else {
        number.into()
    }
}

/// Equality in which `1` is `1.0`.
pub fn is_equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(x), Value::Number(y)) if x.is_f64() || y.is_f64() => x.as_f64() == y.as_f64(),
        (Value::Array(x), Value::Array(y)) => {
            x.len() == y.len() && x.iter().zip(y).all(|(x, y)| is_equal(x, y))
        }
        (Value::Object(x), Value::Object(y)) => {
            x.len() == y.len() && x.iter().all(|(key, x)| y.get(key).is_some_and(|y| is_equal(x, y)))
        }
        _ => a == b,
    }
}
