//! Messages with too many values to hold at once. A parsed value takes up to a hundred times its text.
//!
//! Such a message is held with only the start of each long list, and the rules that need all of it see it in pieces.

use std::fmt;

use serde::Deserializer as _;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::List;
use super::surrogates::without_lone_surrogates;
use crate::json::child_pointer;

/// Text up to this long is parsed whole.
const PIECE: usize = 128 << 10;
/// A message with fewer values than this is parsed whole, however long its strings are.
const MANY_VALUES: usize = 100_000;
/// How many long values of one list or object are kept. They are abridged in turn.
const KEPT_LONG_VALUES: usize = 8;
const MAX_DEPTH: usize = 32;

/// The start of a message that is too large to hold. `None` for any other text.
pub fn abridged(text: &str) -> Option<Value> {
    if text.len() < MANY_VALUES || !text.trim_start().starts_with('{') || count_values(text) < MANY_VALUES {
        return None;
    }
    let mut budget = 8 * PIECE;
    let json = abridge(&readable(text), MAX_DEPTH, &mut budget)?;
    // Every item of the four lists is needed, and their size has a limit of its own.
    List::ALL.iter().all(|list| json["result"].get(list.key()).is_none()).then_some(json)
}

fn readable(text: &str) -> std::borrow::Cow<'_, str> {
    if text.contains("\\ud") || text.contains("\\uD") { without_lone_surrogates(text) } else { text.into() }
}

/// Counts the commas and brackets outside strings.
fn count_values(text: &str) -> usize {
    let mut count = 0;
    let mut is_in_string = false;
    let mut is_escaped = false;
    for byte in text.bytes() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_in_string = !is_in_string,
            b',' | b'[' | b'{' if !is_in_string => count += 1,
            _ => {}
        }
    }
    count
}

fn is_long(text: &str) -> bool {
    text.len() > PIECE && !text.starts_with('"')
}

/// `budget` is how much text of lists may still be parsed. Past it, each list keeps only its first item.
fn abridge(text: &str, depth: usize, budget: &mut usize) -> Option<Value> {
    if !is_long(text) {
        *budget = budget.saturating_sub(text.len().min(PIECE));
        return serde_json::from_str(text).ok();
    }
    let depth = depth.checked_sub(1)?;
    let mut kept = Container::like(text);
    let mut short_bytes = 0;
    let mut long_values = 0;
    for_each_child(text, &mut |key, child| {
        let is_list_item = key.is_none();
        let has_room = if is_long(child) { long_values < KEPT_LONG_VALUES } else { short_bytes < PIECE };
        if has_room && (*budget > 0 || !is_list_item || kept.is_empty()) {
            long_values += usize::from(is_long(child));
            // One long string or list must not crowd out the members of an object that follow it.
            short_bytes += if is_list_item || child.len() < PIECE / 8 { child.len() + 8 } else { PIECE / 8 };
            kept.push(key, abridge(child, depth, budget)?);
        } else if is_list_item {
            // A list keeps a prefix, so that its items stay in their places.
            (short_bytes, long_values) = (PIECE, KEPT_LONG_VALUES);
        }
        Some(())
    })?;
    Some(kept.into())
}

/// Shows `visit` messages that together hold every value of `text`. Each has all that surrounds its own values.
pub fn for_each_piece(text: &str, visit: &mut dyn FnMut(&Value)) {
    let text = readable(text);
    if let Some(mut message) = abridge(&text, MAX_DEPTH, &mut 0) {
        fill(&text, "", &mut message, MAX_DEPTH, visit);
    }
}

/// Puts each run of the values of `text` in turn at `pointer`, where `message` has an abridged copy of it.
fn fill(
    text: &str,
    pointer: &str,
    message: &mut Value,
    depth: usize,
    visit: &mut dyn FnMut(&Value),
) -> Option<()> {
    let depth = depth.checked_sub(1)?;
    let start = message.pointer(pointer)?.clone();
    let with_run = |message: &mut Value, run: Container| {
        let place = message.pointer_mut(pointer)?;
        *place = match (start.clone(), run) {
            (Value::Object(kept), Container::Object(more)) => kept.into_iter().chain(more).collect(),
            (_, run) => run.into(),
        };
        Some(())
    };
    let mut run = Container::like(text);
    let mut run_bytes = 0;
    for_each_child(text, &mut |key, child| {
        if is_long(child) {
            let inner = child_pointer(pointer, key.as_deref().unwrap_or("0"));
            let mut alone = Container::like(text);
            alone.push(key, abridge(child, depth, &mut 0)?);
            with_run(message, alone)?;
            return fill(child, &inner, message, depth, visit);
        }
        run.push(key, serde_json::from_str(child).ok()?);
        run_bytes += child.len() + 8;
        if run_bytes > PIECE {
            with_run(message, std::mem::replace(&mut run, Container::like(text)))?;
            run_bytes = 0;
            visit(message);
        }
        Some(())
    })?;
    if !run.is_empty() {
        with_run(message, run)?;
        visit(message);
    }
    Some(())
}

enum Container {
    List(Vec<Value>),
    Object(Map<String, Value>),
}

impl Container {
    fn like(text: &str) -> Self {
        if text.starts_with('[') { Self::List(Vec::new()) } else { Self::Object(Map::new()) }
    }

    fn push(&mut self, key: Option<String>, value: Value) {
        match self {
            Self::List(items) => items.push(value),
            Self::Object(members) => drop(members.insert(key.unwrap_or_default(), value)),
        }
    }

    fn is_empty(&self) -> bool {
        match self {
            Self::List(items) => items.is_empty(),
            Self::Object(members) => members.is_empty(),
        }
    }
}

impl From<Container> for Value {
    fn from(container: Container) -> Self {
        match container {
            Container::List(items) => items.into(),
            Container::Object(members) => members.into(),
        }
    }
}

/// Gets the key, if there is one, and the text of each value. `None` stops.
type ChildVisit<'a> = &'a mut dyn FnMut(Option<String>, &str) -> Option<()>;

fn for_each_child(text: &str, visit: ChildVisit<'_>) -> Option<()> {
    let mut reader = serde_json::Deserializer::from_str(text);
    reader.deserialize_any(ChildVisitor(visit)).ok()?;
    reader.end().ok()
}

struct ChildVisitor<'a>(ChildVisit<'a>);

impl<'de> Visitor<'de> for ChildVisitor<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or an object")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<&RawValue>()? {
            self.0(None, item.get()).ok_or_else(|| serde::de::Error::custom("stopped"))?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some((key, member)) = members.next_entry::<String, &RawValue>()? {
            self.0(Some(key), member.get()).ok_or_else(|| serde::de::Error::custom("stopped"))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::json;

    use super::*;
    use crate::wire::message::items;

    #[test]
    fn the_pieces_hold_every_value_and_each_holds_what_surrounds_it() {
        let rows: Vec<u64> = (0..120_000).collect();
        let text = json!({ "result": { "a": [{ "rows": rows }], "after": true }, "id": 1 }).to_string();
        let start = abridged(&text).unwrap();
        assert!(start["id"] == 1 && items(&start["result"]["a"][0]["rows"]).len() < 20_000);
        let mut seen = BTreeSet::new();
        for_each_piece(&text, &mut |piece| {
            assert_eq!((&piece["id"], &piece["result"]["after"]), (&json!(1), &json!(true)));
            seen.extend(items(&piece["result"]["a"][0]["rows"]).iter().filter_map(Value::as_u64));
        });
        assert_eq!(seen.len(), rows.len());
    }

    #[test]
    fn a_long_string_is_held_whole() {
        assert_eq!(abridged(&json!({ "result": { "text": "[1,2],".repeat(100_000) } }).to_string()), None);
    }
}
