//! What a program's output says about a failure.

use std::sync::LazyLock;

use regex::Regex;

use crate::pattern::constant;

/// How often the text speaks of a failure. The member `isError` does not.
pub fn count_complaints(text: &str) -> usize {
    static WORDS: LazyLock<Regex> =
        LazyLock::new(|| constant(r"(?i)(is_?)?error|exception|traceback|panic(ked|:)"));
    let found = WORDS.find_iter(text);
    found.filter(|word| !word.as_str().to_lowercase().starts_with("is")).count()
}

/// The line that best says what went wrong: the last complaint outside a stack trace, or else the last line.
pub fn last_words<'a>(lines: impl DoubleEndedIterator<Item = &'a str> + Clone) -> Option<&'a str> {
    static FRAME: LazyLock<Regex> = LazyLock::new(|| constant(r#"^\s+(at |File "|\d+: )"#));
    let mut lines = lines.filter(|line| !line.trim().is_empty());
    lines
        .clone()
        .rfind(|line| count_complaints(line) > 0 && !FRAME.is_match(line))
        .or(lines.next_back())
        .map(str::trim)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_is_quoted_and_not_its_stack_trace() {
        let outputs = [
            ("Error: closed\n\nStack backtrace:\n   0: anyhow::error::from\n   1: main", "Error: closed"),
            (
                "TypeError: no\n    at new NodeError (node:internal/errors:405:5)\n\nNode.js v22",
                "TypeError: no",
            ),
            ("Traceback:\n  File \"errors.py\", line 1\n    raise KeyError(x)\nKeyError: 1\n", "KeyError: 1"),
            ("panic: nil map\n\ngoroutine 1:\npanic({0x1})\n\truntime/panic.go:770", "panic: nil map"),
            ("{\"isError\": false}\n  bye\n\n", "bye"),
        ];
        for (output, wanted) in outputs {
            assert_eq!(last_words(output.lines()), Some(wanted));
        }
        assert_eq!(last_words(" \n".lines()), None);
    }
}
