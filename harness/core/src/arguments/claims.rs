//! What the names in a tool's schema promise.

use serde_json::Value;

use super::names::{has_any, stems};
use crate::schema::flatten;
use crate::wire::message::members;

fn find_argument(tool: &Value, fits: impl Fn(&[String], &str) -> bool) -> Option<String> {
    let root = &tool["inputSchema"];
    let schema = flatten(root, root, &mut |_| 0);
    let is_it = |(name, property): &(&String, &Value)| {
        fits(&stems(name), &property["description"].as_str().unwrap_or_default().to_lowercase())
    };
    members(&schema["properties"]).find(is_it).map(|(name, _)| name.clone())
}

/// The argument that makes a call a rehearsal.
pub fn dry_run_argument(tool: &Value) -> Option<String> {
    find_argument(tool, |words, _| words.concat() == "dryrun")
}

/// The argument under which a call is applied only once. A `request_id` counts only if it is described so.
pub fn idempotency_argument(tool: &Value) -> Option<String> {
    find_argument(tool, |words, description| {
        let is_named_so = words.iter().any(|word| word.starts_with("idempoten") || word.starts_with("dedup"));
        let is_described_so = ["idempoten", "dedup", "repeat", "retry", "retries"]
            .iter()
            .any(|word| description.contains(word));
        has_any(words, "id key token") && (is_named_so || is_described_so)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_trace_id_is_no_idempotency_key() {
        let key_of = |name: &str, description: &str| {
            idempotency_argument(
                &json!({ "inputSchema": { "properties": { name: { "description": description } } } }),
            )
        };
        assert!(
            key_of("idempotencyKey", "").is_some() && key_of("request_id", "A retry has no effect").is_some()
        );
        assert!(
            key_of("request_id", "For the logs").is_none()
                && key_of("repeat", "How often to repeat").is_none()
        );
    }
}
