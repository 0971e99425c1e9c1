//! Halves of a surrogate pair, which JSON can escape and a Rust string cannot hold.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::pattern::constant;

pub(super) fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        constant(r"(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})|\\.")
    });
    let replace =
        |found: &Captures<'_>| if found.get(1).is_some() { r"\ufffd" } else { &found[0] }.to_owned();
    ESCAPES.replace_all(text, replace)
}
