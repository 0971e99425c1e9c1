//! Pages of a listing. A cursor names the last item seen, so it stays good while the list changes.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::{Answer, invalid_params};

const PAGE_SIZE: usize = 100;

/// The page of `items`, sorted by their `key`, that follows the cursor.
pub(super) fn page(list: &str, key: &str, mut items: Vec<Value>, cursor: Option<String>) -> Answer {
    items.sort_by(|one, other| one[key].as_str().cmp(&other[key].as_str()));
    if let Some(cursor) = cursor {
        let last = decode(list, &cursor).ok_or_else(|| invalid_params("the cursor is not one of ours"))?;
        items.retain(|item| item[key].as_str() > Some(&last));
    }
    let mut result = json!({});
    if items.len() > PAGE_SIZE {
        items.truncate(PAGE_SIZE);
        let last = items.last().map(|item| &item[key]);
        result["nextCursor"] = URL_SAFE_NO_PAD.encode(json!([list, last]).to_string()).into();
    }
    result[list] = items.into();
    Ok(result)
}

fn decode(list: &str, cursor: &str) -> Option<String> {
    let bytes = URL_SAFE_NO_PAD.decode(cursor).ok()?;
    let (of_list, last): (String, String) = serde_json::from_slice(&bytes).ok()?;
    (of_list == list).then_some(last)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_continues_its_own_list_even_after_a_deletion() {
        let items = |from: usize| (from..150).map(|n| json!({ "uri": format!("{n:03}") })).collect();
        let first = page("resources", "uri", items(0), None).unwrap();
        let cursor = first["nextCursor"].as_str().map(str::to_owned);
        let second = page("resources", "uri", items(10), cursor.clone()).unwrap();
        assert_eq!(second["resources"][0]["uri"], "100");
        assert_eq!(second.get("nextCursor"), None);
        assert!(page("tools", "uri", items(0), cursor).is_err());
    }
}
