//! What a program's output says about a failure.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::pattern::constant;
use crate::wire::message::texts;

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

/// The words of a runtime, not of an author. SDKs turn any exception into an ordinary-looking refusal.
pub const RUNTIME_WORDS: &str = "Traceback \\(most recent|Cannot read propert|is not a function|is not iterable|\
    Maximum call stack|Invalid (array|string) length|object has no attribute|object is not (subscriptable|callable)|\
    index out of (range|bounds)|division by zero|unsupported operand|maximum recursion depth|\
    NullPointerException|panicked at|nil pointer dereference";

/// The usual spellings of "something broke inside". The Python SDK gives only the tool's name for an unhandled exception.
pub const INTERNAL_ERROR_WORDS: &str = "(?i)internal[ _](server[ _])?error|(unexpected|unhandled) (error|exception)|\
    see (the )?server logs?|(status|HTTP)( code)?:? 500\\b|^Error executing tool [\\w.-]+:? *$";

/// How a result starts that is not marked as an error, and is one.
const FAILURE_WORDS: &str = "^\\s*(❌|(Error|ERROR|Exception)( occurred| executing| calling| [a-z]+ing [^:\\n]{1,60})?:|\
    Error occurred|Failed to |Traceback \\(most recent|[A-Z][A-Za-z]+(Error|Exception): |\
    \\{\\s*\"(error\":\\s*\"[^\"]|(success|ok)\":\\s*false|status\":\\s*\"error\"))";

/// Whether a tool's result that is not marked as an error says that the call failed.
pub fn reports_failure(result: &Value) -> bool {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| constant(FAILURE_WORDS));
    texts(result).next().is_some_and(|text| PATTERN.is_match(text))
}

/// The same, or one that reads like a refusal. That is too unsure for a finding, and enough not to count on the call.
pub fn may_be_failure(result: &Value) -> bool {
    static SENTENCE: LazyLock<Regex> = LazyLock::new(|| {
        constant(
            r"(?i)^(invalid|cannot|can't|could not|couldn't|unable to|no such|unknown|sorry|refused|denied|busy|conflict)\b|^[^:{\[]{0,120}\b(does not exist|doesn't exist|not found|already exists|is required|is busy|is locked|try again)\b",
        )
    });
    static MEMBER: LazyLock<Regex> = LazyLock::new(|| {
        constant(
            r#"^\s*\{[^\[]{0,200}?"((result|status)":\s*"(error|failed|failure|busy|conflict|not_found)"|(success|ok)":\s*false)"#,
        )
    });
    let Some(text) = texts(result).next() else { return false };
    let is_one_line = text.len() < 300 && !text.trim_end().contains('\n');
    reports_failure(result) || is_one_line && SENTENCE.is_match(text) || MEMBER.is_match(text)
}

/// Whether a refusal says that this very tool is unknown: under its name, with or without a prefix.
pub fn calls_tool_unknown(text: &str, tool: &str) -> bool {
    static NAMING: LazyLock<Regex> = LazyLock::new(|| {
        constant(
            r#"(?i)\b(?:unknown tool|no such tool|tool not found)(?: name)?:? ['"`]?([\w./-]*\w)|\btool:? ['"`]?([\w./-]*\w)['"`]? (?:was |is )?(?:not found|does not exist|not registered|unknown)"#,
        )
    });
    let is_prefixed = |long: &str, short: &str| {
        long.strip_suffix(short)
            .is_some_and(|prefix| prefix.is_empty() || prefix.ends_with(['_', '-', '.', '/']))
    };
    let mut named = NAMING.captures_iter(text).filter_map(|found| found.get(1).or(found.get(2)));
    named.any(|name| is_prefixed(tool, name.as_str()) || is_prefixed(name.as_str(), tool))
}

/// What a refusal says: of one in JSON, only its message.
pub fn message_in(text: &str) -> String {
    static MESSAGE: LazyLock<Regex> =
        LazyLock::new(|| constant(r#""(?:message|error|reason|detail)":\s*("(?:[^"\\]|\\.)+")"#));
    if text.trim_start().starts_with('{')
        && let Some(found) = MESSAGE.captures(text)
        && let Ok(message) = serde_json::from_str(&found[1])
    {
        return message;
    }
    text.to_owned()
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

    #[test]
    fn a_tool_that_looks_up_other_tools_is_not_unknown_itself() {
        for text in [
            "Unknown tool: notes__echo",
            "MCP error -32602: Tool echo not found",
            "No such tool 'a.notes__echo'.",
        ] {
            assert!(calls_tool_unknown(text, "notes__echo"), "{text}");
        }
        for text in
            ["Error executing tool describe: Unknown tool: mcprove", "Tool not found", "Unknown tool: be"]
        {
            assert!(!calls_tool_unknown(text, "describe"), "{text}");
        }
    }

    #[test]
    fn a_refusal_in_ordinary_words_is_no_success() {
        let is_unsure = |text: &str| may_be_failure(&serde_json::json!({ "content": [{ "text": text }] }));
        let refusals =
            ["Document a.docx does not exist", "Cannot update it", r#"{"a": {"result": "error"}}"#];
        assert!(refusals.into_iter().all(is_unsure));
        let results = [
            "No documents found",
            "Echo: not found",
            "a\nb not found",
            r#"{"jobs": [{"status": "failed"}]}"#,
        ];
        assert!(!results.into_iter().any(is_unsure));
        assert_eq!(message_in(r#"{"status": "error", "message": "No \"a\""}"#), r#"No "a""#);
    }

    #[test]
    fn a_failure_is_told_from_a_result_that_speaks_of_one() {
        let is_failure = |text: &str| reports_failure(&serde_json::json!({ "content": [{ "text": text }] }));
        let failures = [
            "Error: no",
            "KeyError: 'a'",
            "Error reading the file: no",
            r#"{"error": "no"}"#,
            r#"{"success": false}"#,
        ];
        assert!(failures.into_iter().all(is_failure));
        assert!(
            ![
                "Errors: 0",
                "Echo: Error: no",
                r#"{"error": null}"#,
                r#"{"error": ""}"#,
                "Error codes are listed below"
            ]
            .into_iter()
            .any(is_failure)
        );
    }
}
