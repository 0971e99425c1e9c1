//! Small helpers for text, ids and digests.

use std::time::{SystemTime, UNIX_EPOCH};

use sha2::{Digest, Sha256};

/// The longest start of `text` with at most `limit` characters.
pub(crate) fn cut(text: &str, limit: usize) -> &str {
    let end = text.char_indices().nth(limit);
    text.get(..end.map_or(text.len(), |(at, _)| at)).unwrap_or(text)
}

/// A name inside a sentence of ours: quoted, escaped, and cut short if it is longer than any name may be.
pub(crate) fn quoted(text: &str) -> String {
    const LIMIT: usize = 200;
    let start = cut(text, LIMIT);
    let ellipsis = if start.len() < text.len() { "…" } else { "" };
    quoted_whole(&format!("{start}{ellipsis}"))
}

/// Someone's own words inside a sentence of ours: quoted and escaped.
pub(crate) fn quoted_whole(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// "1 track", "2 tracks".
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub(crate) fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// An id that cannot be guessed from another.
pub(crate) fn new_id(prefix: &str) -> String {
    format!("{prefix}_{}", hex::encode(rand::random::<[u8; 8]>()))
}

pub(crate) fn new_secret(prefix: &str) -> String {
    format!("{prefix}{}", hex::encode(rand::random::<[u8; 24]>()))
}

pub(crate) fn unix_millis() -> i64 {
    let since = SystemTime::now().duration_since(UNIX_EPOCH);
    i64::try_from(since.unwrap_or_default().as_millis()).unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_text_cannot_leave_its_quotes_or_run_on() {
        assert_eq!(quoted("a\"\n\u{1b}b"), r#""a\"\n\u001bb""#);
        assert_eq!(quoted(&"é".repeat(500)), format!("\"{}…\"", "é".repeat(200)));
    }
}
