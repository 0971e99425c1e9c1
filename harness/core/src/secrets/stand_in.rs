//! What stands in a stored file where a secret was, and comparing such a file with the true text.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::pattern::constant;

pub const REDACTED: &str = "[redacted]";
/// For a secret that came from no variable, in a file that is read back.
pub const UNNAMED_VARIABLE: &str = "${env.MCPROVE_SECRET}";
/// [`REDACTED`] in Base64, so that a blob stays a blob.
pub const BASE64: &str = "W3JlZGFjdGVkXQ==";

static STAND_IN: LazyLock<Regex> =
    LazyLock::new(|| constant(r"\[redacted\]|\$\{env\.\w+\}|W3JlZGFjdGVkXQ=="));

pub fn has_stand_in(text: &str) -> bool {
    STAND_IN.is_match(text)
}

/// Whether `stored` is what `live` would be with its secrets hidden, whichever they are today.
pub fn may_stand_for(stored: &str, live: &str) -> bool {
    let parts: Vec<&str> = STAND_IN.split(stored).collect();
    let [first, middle @ .., last] = parts.as_slice() else { return stored == live };
    let Some(mut rest) = live.strip_prefix(first).and_then(|rest| rest.strip_suffix(last)) else {
        return false;
    };
    for part in middle {
        match rest.split_once(part) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    true
}

/// `stored` with the text of `live` wherever the two differ only in what was hidden.
pub fn restore(stored: &Value, live: &Value) -> Value {
    match (stored, live) {
        (Value::String(hidden), Value::String(text)) if may_stand_for(hidden, text) => live.clone(),
        (Value::Array(hidden), Value::Array(items)) => {
            let restored = hidden
                .iter()
                .enumerate()
                .map(|(at, item)| restore(item, items.get(at).unwrap_or(&Value::Null)));
            restored.collect()
        }
        (Value::Object(hidden), Value::Object(members)) => {
            let restored = hidden.iter().map(|(key, member)| {
                let is_meant = |name: &&String| !hidden.contains_key(*name) && may_stand_for(key, name);
                let key = if has_stand_in(key) { members.keys().find(is_meant).unwrap_or(key) } else { key };
                (key, restore(member, &live[key]))
            });
            restored.collect()
        }
        _ => stored.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_was_hidden_is_restored() {
        let stored = json!({ "db://${env.A}/x": ["at [redacted].", "old ${env.A}"] });
        let live = json!({ "db://k1/x": ["at k2.", "new k1"] });
        assert_eq!(restore(&stored, &live), json!({ "db://k1/x": ["at k2.", "old ${env.A}"] }));
    }
}
