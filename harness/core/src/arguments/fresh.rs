//! Names that nothing has yet, such as `mp1a2b3c4dn7x`: a prefix, the nonce of one run, and a label.
//!
//! They hold only small letters and digits, so that they survive as file names, slugs and search terms.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::pattern::constant;

/// With the nonce as it is sent, or as a scenario writes it.
static NAME: LazyLock<Regex> = LazyLock::new(|| constant(r"(?i)mp([0-9a-f]{8}|\$\{run\})n([0-9]{1,9})x"));

pub fn new_nonce() -> String {
    format!("{:08x}", fastrand::u32(..))
}

pub fn name(nonce: &str, label: u32) -> String {
    format!("mp{nonce}n{label}x")
}

pub fn is_in(text: &str) -> bool {
    NAME.is_match(text)
}

/// The label of each name of that run in the text, with repeats.
pub fn labels_in(text: &str, nonce: &str) -> Vec<u32> {
    let own = NAME.captures_iter(text).filter(|found| found[1].eq_ignore_ascii_case(nonce));
    own.filter_map(|found| found[2].parse().ok()).collect()
}

/// Replaces each name by what `rename` makes of its nonce and label.
pub fn renamed(text: &str, rename: impl Fn(&str, u32) -> String) -> String {
    NAME.replace_all(text, |found: &Captures<'_>| rename(&found[1], found[2].parse().unwrap_or(0)))
        .into_owned()
}
