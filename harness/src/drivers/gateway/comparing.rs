//! What went into a gateway beside what came out.

use mcprove_core::violation::{CheckResult, Violation};
use serde_json::Value;

/// How much of two long texts is shown around their first difference.
const SHOWN_CHARACTERS: usize = 24;

/// Whether a gateway may add members of its own to an object.
#[derive(Clone, Copy, PartialEq)]
pub enum Additions {
    Allowed,
    Forbidden,
}

/// Fails at the first place where `got` differs from `sent`. `place` names them both.
pub fn require_same(place: &str, sent: &Value, got: &Value, additions: Additions) -> CheckResult {
    let differs = |expected: String, actual: String| {
        Err(Violation::new(format!("`{place}` {expected}"), actual).into())
    };
    match (sent, got) {
        (Value::Object(sent), Value::Object(got)) => {
            for (key, member) in sent {
                match got.get(key) {
                    Some(other) => require_same(&format!("{place}.{key}"), member, other, additions)?,
                    None => {
                        return differs(format!("to keep `{key}`"), format!("`{place}.{key}` is missing"));
                    }
                }
            }
            match got.keys().find(|key| additions == Additions::Forbidden && !sent.contains_key(*key)) {
                Some(key) => differs("with nothing added".into(), format!("it has gained `{key}`")),
                None => Ok(()),
            }
        }
        (Value::Array(sent), Value::Array(got)) if sent.len() != got.len() => differs(
            format!("with its {} items", sent.len()),
            format!("it has {}: {}", got.len(), Value::from(got.clone())),
        ),
        (Value::Array(sent), Value::Array(got)) => {
            for (at, (item, other)) in sent.iter().zip(got).enumerate() {
                require_same(&format!("{place}[{at}]"), item, other, additions)?;
            }
            Ok(())
        }
        (Value::String(sent), Value::String(got)) if sent != got => {
            let same = sent.chars().zip(got.chars()).take_while(|(one, other)| one == other).count();
            let start = same.saturating_sub(SHOWN_CHARACTERS / 2);
            let excerpt = |text: &str| text.chars().skip(start).take(SHOWN_CHARACTERS).collect::<String>();
            differs(
                format!("to have \"{}\" from character {start}", excerpt(sent)),
                format!("it has \"{}\"", excerpt(got)),
            )
        }
        // 1.0 and 1 are the same number.
        (Value::Number(one), Value::Number(other)) if one.as_f64() == other.as_f64() => Ok(()),
        _ if sent == got => Ok(()),
        _ => differs(format!("to be {sent}"), format!("`{place}` is {got}")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_lost_null_is_a_difference_and_an_added_member_only_where_it_is_forbidden() {
        let found = |got, additions| {
            require_same("a", &json!({ "b": [1.0, { "c": null }] }), &got, additions)
                .err()
                .map(|why| why.to_string())
        };
        let with_more = json!({ "b": [1, { "c": null }], "d": 0 });
        assert_eq!(found(with_more.clone(), Additions::Allowed), None);
        assert_eq!(found(with_more, Additions::Forbidden).unwrap(), "it has gained `d`");
        assert_eq!(found(json!({ "b": [1, {}] }), Additions::Allowed).unwrap(), "`a.b[1].c` is missing");
    }
}
