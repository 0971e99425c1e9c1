//! Protocol revisions, and what each must never be sent.

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Revision {
    V2024_11_05,
    V2025_03_26,
    V2025_06_18,
    V2025_11_25,
    V2026_07_28,
}

use Revision::{V2024_11_05, V2025_03_26, V2025_06_18, V2025_11_25, V2026_07_28};

/// Keys that later revisions added, by the list or object of a result that holds them.
const ADDITIONS: [(&str, &str, Revision); 9] = [
    ("capabilities", "completions", V2025_03_26),
    ("tools", "annotations", V2025_03_26),
    ("serverInfo", "title", V2025_06_18),
    ("tools", "title", V2025_06_18),
    ("tools", "outputSchema", V2025_06_18),
    ("prompts", "title", V2025_06_18),
    ("resources", "title", V2025_06_18),
    ("resourceTemplates", "title", V2025_06_18),
    ("", "structuredContent", V2025_06_18),
];

impl Revision {
    pub fn parse(date: &str) -> Option<Self> {
        let all = [V2024_11_05, V2025_03_26, V2025_06_18, V2025_11_25, V2026_07_28];
        all.into_iter().find(|revision| revision.date() == date)
    }

    /// The answer to a version offered in `initialize`.
    pub fn negotiate(offered: &str) -> Self {
        Self::parse(offered).map_or(V2025_11_25, |known| known.min(V2025_11_25))
    }

    pub fn date(self) -> &'static str {
        match self {
            V2024_11_05 => "2024-11-05",
            V2025_03_26 => "2025-03-26",
            V2025_06_18 => "2025-06-18",
            V2025_11_25 => "2025-11-25",
            V2026_07_28 => "2026-07-28",
        }
    }

    pub fn is_modern(self) -> bool {
        self >= V2026_07_28
    }

    /// Takes out of a result whatever this revision does not know.
    pub fn fit(self, result: &mut Value) {
        for (holder, key, _) in ADDITIONS.iter().filter(|(_, _, since)| self < *since) {
            let holder = if holder.is_empty() { Some(&mut *result) } else { result.get_mut(holder) };
            for object in holder.into_iter().flat_map(items).filter_map(Value::as_object_mut) {
                object.shift_remove(*key);
            }
        }
        for block in result.get_mut("content").into_iter().flat_map(items) {
            self.fit_content(block);
        }
    }

    fn fit_content(self, block: &mut Value) {
        let text = match block["type"].as_str() {
            Some("audio") if self < V2025_03_26 => "This revision cannot carry audio.".to_owned(),
            Some("resource_link") if self < V2025_06_18 => format!("See {}", block["uri"]),
            _ => return,
        };
        *block = super::text_block(&text);
    }
}

fn items(holder: &mut Value) -> &mut [Value] {
    match holder {
        Value::Array(items) => items,
        single => std::slice::from_mut(single),
    }
}
