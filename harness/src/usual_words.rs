//! Telling a tool that took invalid arguments from one that may have refused them in ordinary text.

use std::borrow::Cow;
use std::collections::HashSet;

use mcprove_core::wire::message::texts;
use serde_json::Value;

const MAX_WORDS: usize = 4_096;
/// A refusal says so at its start.
const READ_CHARACTERS: usize = 200;
/// How runtimes print a value that is missing or of the wrong kind.
const PRINTED_VALUES: [&str; 6] = ["undefined", "null", "none", "nil", "nan", "object"];

/// The words of a tool's results for valid arguments, in whatever language.
#[derive(Default)]
pub struct UsualWords(HashSet<String>);

fn words_in(text: &str) -> impl Iterator<Item = String> {
    let is_word = |token: &&str| token.len() > 2 && token.chars().all(char::is_alphabetic);
    text.split(|c: char| !c.is_alphanumeric()).filter(is_word).map(str::to_lowercase)
}

fn start_of(result: &Value) -> String {
    let text =
        texts(result).next().map_or_else(|| result["structuredContent"].to_string().into(), Cow::Borrowed);
    text.chars().take(READ_CHARACTERS).collect()
}

impl UsualWords {
    pub fn learn(&mut self, result: &Value) {
        if self.0.len() < MAX_WORDS {
            self.0.extend(words_in(&start_of(result)));
        }
    }

    /// Whether the result says something that no valid call was told, and that does not just repeat the arguments.
    pub fn may_be_refusal(&self, result: &Value, arguments: &Value) -> bool {
        let repeated = arguments.to_string().to_lowercase();
        let is_known = |word: &String| {
            self.0.contains(word) || PRINTED_VALUES.contains(&word.as_str()) || repeated.contains(word)
        };
        result["resultType"] == "input_required" || !words_in(&start_of(result)).all(|word| is_known(&word))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_words_that_no_valid_call_got_may_be_a_refusal() {
        let result = |text: &str| json!({ "content": [{ "type": "text", "text": text }] });
        let mut usual = UsualWords::default();
        usual.learn(&result(r#"{"rows": [], "error": null, "greeting": "Hello, Ana"}"#));
        let is_refusal = |text| usual.may_be_refusal(&result(text), &json!({ "name": ["Ben"] }));
        assert!(
            !is_refusal(r#"{"rows": [], "error": null}"#)
                && !is_refusal("Hello, undefined")
                && !is_refusal("Hello, Ben")
        );
        assert!(
            is_refusal("Nothing done: limit goes from 1 to 50")
                && is_refusal("Name fehlt")
                && is_refusal("参数错误")
        );
    }
}
