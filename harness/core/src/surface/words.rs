//! Telling the words that describe something from what it is.

use serde_json::Value;

use crate::json::child_pointer;
use crate::wire::message::{items, members};

/// Whether a member only describes. A property that happens to be called `title` has a schema, not text.
fn is_words(key: &str, member: &Value) -> bool {
    ["description", "title", "$comment"].contains(&key) && member.is_string()
}

pub fn is_same_but_for_words(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => {
            let is_same = |key: &String, member: &Value| match b.get(key) {
                // Values that a schema lists are data, whatever their keys.
                Some(other)
                    if ["const", "enum", "default"].contains(&key.as_str())
                        && member.get("type").is_none() =>
                {
                    member == other
                }
                Some(other) => is_same_but_for_words(member, other),
                None => false,
            };
            a.iter().all(|(key, member)| is_words(key, member) || is_same(key, member))
                && b.iter().all(|(key, member)| {
                    is_words(key, member) || a.get(key).is_some_and(|own| !is_words(key, own))
                })
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same_but_for_words(a, b))
        }
        _ => a == b,
    }
}

/// Each description and title, with its JSON pointer.
pub fn words_in(value: &Value, pointer: &str, found: &mut serde_json::Map<String, Value>) {
    for (key, member) in members(value) {
        let own = child_pointer(pointer, key);
        words_in(member, &own, found);
        if is_words(key, member) {
            found.insert(own, member.clone());
        }
    }
    for (at, item) in items(value).iter().enumerate() {
        words_in(item, &format!("{pointer}/{at}"), found);
    }
}
