//! Delta debugging, of lists and of JSON values.

use serde_json::Value;

use crate::wire::message::{items, members};

/// Removes runs of parts, ever shorter ones, for as long as `still_fails`. No single part of the result can go.
/// To stop early, as when time is up, let `still_fails` return false.
pub async fn fewest<T: Clone>(mut parts: Vec<T>, mut still_fails: impl AsyncFnMut(&[T]) -> bool) -> Vec<T> {
    let mut run = parts.len().div_ceil(2);
    while run > 0 {
        let before = parts.len();
        let mut end = parts.len();
        // From the back, since later parts depend on earlier ones.
        while end > 0 {
            let start = end.saturating_sub(run);
            let fewer = [&parts[..start], &parts[end..]].concat();
            if !fewer.is_empty() && still_fails(&fewer).await {
                parts = fewer;
            }
            end = start;
        }
        run = if run == 1 { usize::from(parts.len() < before) } else { run.div_ceil(2) };
    }
    parts
}

/// Simplifies a value, one step at a time, for as long as `still_fails`.
pub async fn simplest(mut value: Value, mut still_fails: impl AsyncFnMut(&Value) -> bool) -> Value {
    'simpler: loop {
        for candidate in simpler(&value) {
            if still_fails(&candidate).await {
                value = candidate;
                continue 'simpler;
            }
        }
        return value;
    }
}

/// Values that are one step simpler, the boldest first.
fn simpler(value: &Value) -> Vec<Value> {
    match value {
        Value::Object(all) => {
            let without = |gone: &String| {
                members(value).filter(|(key, _)| *key != gone).map(|(k, v)| (k, v.clone())).collect()
            };
            let inner = all.iter().flat_map(|(key, member)| {
                simpler(member).into_iter().map(move |new| replaced(value, key, new))
            });
            all.keys().map(without).chain(inner).collect()
        }
        Value::Array(_) => {
            let inner = items(value).iter().enumerate().take(4);
            let inner = inner
                .flat_map(|(at, item)| simpler(item).into_iter().map(move |new| replaced(value, at, new)));
            // Where a repeat is the cause, its items can only change together.
            let repeated = value.get(1).filter(|second| items(value).iter().all(|item| item == *second));
            let together = repeated.into_iter().flat_map(simpler).map(|new| vec![new; items(value).len()]);
            shorter(items(value)).chain(together).map(Value::from).chain(inner).collect()
        }
        Value::String(text) => {
            let plain = Some("x".repeat(text.chars().count())).filter(|plain| plain != text);
            shorter(&text.chars().collect::<Vec<_>>())
                .map(String::from_iter)
                .chain(plain)
                .map(Value::from)
                .collect()
        }
        Value::Number(number) => {
            let real = number.as_f64().unwrap_or_default();
            let nearer = [
                0.0,
                real.signum(),
                (real / 1e3).trunc(),
                (real / 2.0).trunc(),
                (real * 0.9).trunc(),
                real.trunc(),
            ];
            nearer
                .into_iter()
                .filter(|new| new.abs() < real.abs() && new.abs() < 9e15)
                .map(|new| (new as i64).into())
                .collect()
        }
        Value::Bool(true) => vec![false.into()],
        Value::Bool(false) | Value::Null => Vec::new(),
    }
}

fn replaced(value: &Value, at: impl serde_json::value::Index, new: Value) -> Value {
    let mut changed = value.clone();
    changed[at] = new;
    changed
}

/// Without everything, either half, either end's eighth, or one of the first few parts.
fn shorter<T: Clone>(parts: &[T]) -> impl Iterator<Item = Vec<T>> {
    let length = parts.len();
    let cuts = [0..length, length / 2..length, 0..length / 2, length - length / 8..length, 0..length / 8];
    let cuts =
        cuts.into_iter().chain((0..length).take(if length > 32 { 0 } else { length }).map(|at| at..at + 1));
    cuts.filter(|cut| !cut.is_empty()).map(|cut| [&parts[..cut.start], &parts[cut.end..]].concat())
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_parts_that_matter_stay() {
        let needs_three = async |parts: &[u32]| [3, 41, 97].iter().all(|part| parts.contains(part));
        assert_eq!(fewest((0..100).collect(), needs_three).now_or_never().unwrap(), [3, 41, 97]);
    }

    #[test]
    fn only_the_cause_stays_in_a_value() {
        let value = json!({ "a": "some\ntext", "b": [5, -700, 9], "c": true, "d": { "e": 1 } });
        let fails = async |value: &Value| {
            value["a"].as_str().is_some_and(|a| a.contains('\n'))
                && items(&value["b"]).iter().any(|n| n.as_i64() < Some(0))
        };
        assert_eq!(simplest(value, fails).now_or_never().unwrap(), json!({ "a": "\n", "b": [-1] }));
    }
}
