//! The values that a description or an error message names.

use std::sync::LazyLock;

use regex::Regex;

use crate::pattern::constant;

const MAX_VALUES: usize = 8;
const READ_BYTES: usize = 4_096;

fn start_of(text: &str) -> &str {
    &text[..text.floor_char_boundary(READ_BYTES)]
}

/// Whether a value may be the address of something real, which no tool must be sent to.
pub fn is_address(text: &str) -> bool {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        constant(
            r"(?i)\b(https?|ftp|wss?|ssh|git|postgres\w*|mysql|redis|mongodb)://|\w@\w|\blocalhost\b|\b\d{1,3}(\.\d{1,3}){3}\b|\w\.(com|org|net|io|dev|ai)\b",
        )
    });
    ADDRESS.is_match(text)
}

/// What stands in quotes, and what follows "one of" or "e.g.".
pub fn named_values(text: &str) -> Vec<String> {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| constant(r#"(?:^|[^\w])(?:'([^'\n]{1,80})'|"([^"\n]{1,80})"|`([^`\n]{1,80})`)"#));
    static LISTED: LazyLock<Regex> = LazyLock::new(|| {
        constant(
            r"(?i)(?:one of|e\.g\.|such as|for example|example:|either|(?:valid|allowed|available|supported|possible|known|choose)[a-z ]{0,16}?(?::| are| from)|options:|(?:must be|expected)(?: one of| either)?)[:,]? *[\[({]?([^\n;)\]}]{1,200})",
        )
    });
    static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| constant(r",? (?:or|and) |[,|]"));
    let text = start_of(text);
    let mut values = Vec::new();
    for list in LISTED.captures_iter(text) {
        let sentence = list[1].split(". ").next().unwrap_or_default();
        let parts = SEPARATOR.split(sentence).map(|part| part.trim_matches([' ', '.', '\'', '"', '`', '\\']));
        values.extend(parts.filter(|part| !part.contains([' ', '\'', '"'])).map(str::to_owned));
    }
    for quoted in QUOTED.captures_iter(text) {
        values.extend(quoted.iter().skip(1).flatten().map(|value| value.as_str().to_owned()));
    }
    let mut distinct = Vec::new();
    for value in values {
        if !value.is_empty() && !is_address(&value) && !distinct.contains(&value) {
            distinct.push(value);
        }
    }
    distinct.truncate(MAX_VALUES);
    distinct
}

/// Endings of file names, such as the `xlsx` of "must end in .xlsx".
pub fn extensions(text: &str) -> Vec<String> {
    static EXTENSION: LazyLock<Regex> =
        LazyLock::new(|| constant(r#"(?:^|[\s'"`(*\[/,])\.([a-z][a-z0-9]{1,6})\b"#));
    EXTENSION.captures_iter(start_of(text)).map(|found| found[1].to_owned()).take(MAX_VALUES).collect()
}

/// Whether the text has this word or value, and not just as a part of a longer one.
pub fn mentions(text: &str, part: &str) -> bool {
    let joins = |c: char| c.is_alphanumeric() || c == '_';
    let text = start_of(text);
    !part.is_empty()
        && text
            .match_indices(part)
            .any(|(at, _)| !text[..at].ends_with(joins) && !text[at + part.len()..].starts_with(joins))
}
