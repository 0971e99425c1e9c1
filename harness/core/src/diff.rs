//! The difference between two JSON values, for people.

use imara_diff::{Algorithm, BasicLineDiffPrinter, Diff, InternedInput, UnifiedDiffConfig};
use serde_json::Value;

const MAX_LINES: usize = 40;

/// The lines in which two values differ, whatever the order of their members.
pub fn diff(old: &Value, new: &Value) -> Vec<String> {
    let [old, new] = [old, new].map(|value| {
        let mut sorted = value.clone();
        sorted.sort_all_objects();
        format!("{sorted:#}\n")
    });
    let input = InternedInput::new(old.as_str(), new.as_str());
    let mut config = UnifiedDiffConfig::default();
    config.context_len(2);
    let changes = Diff::compute(Algorithm::Myers, &input);
    let text = changes.unified_diff(&BasicLineDiffPrinter(&input.interner), config, &input).to_string();
    text.lines().filter(|line| !line.starts_with("@@")).take(MAX_LINES).map(Into::into).collect()
}
