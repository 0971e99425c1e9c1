//! Three-way merges. We write a thing as it was and as it is, and carry only the differences between
//! the two into the file, so that whatever else the file says about it survives.

use std::collections::BTreeSet;

use serde_json::Value;

use super::super::sexpr::{Document, Node};
use super::Writer;

/// Lists of settings, of which the model knows only some.
const SETTINGS: [&str; 3] = ["connect_pads", "fill", "keepout"];

impl Writer<'_> {
    /// `old` and `new` are our own texts for the item at `node`.
    pub(super) fn merge_item(&mut self, node: Node, old: &str, new: &str) {
        if let (Ok(old), Ok(new)) = (Document::parse(old), Document::parse(new))
            && old.root().head() == new.root().head()
        {
            return self.merge(node, old.root(), new.root());
        }
        // It changed its kind, or takes several lists in this version.
        self.replace(node, new.to_owned());
    }

    fn merge(&mut self, node: Node, old: Node, new: Node) {
        self.merge_words(node, old, new);
        let keys: BTreeSet<&str> = old.lists().chain(new.lists()).map(key).collect();
        for wanted in keys {
            let [found, before, after] = [node, old, new]
                .map(|parent| parent.lists().filter(|list| key(*list) == wanted).collect::<Vec<_>>());
            if before.iter().map(|list| list.raw()).eq(after.iter().map(|list| list.raw())) {
                continue;
            }
            if let ([found], [before], [after]) = (&found[..], &before[..], &after[..])
                && SETTINGS.contains(&wanted)
            {
                self.merge(*found, *before, *after);
                continue;
            }
            let mut text = after.iter().map(|list| list.raw()).collect::<Vec<_>>().join(" ");
            if found.is_empty() {
                self.append(node, format!(" {text}"));
            }
            for list in found {
                self.replace(list, std::mem::take(&mut text));
            }
        }
    }

    /// Bare words, such as the `blind` of a via.
    fn merge_words(&mut self, node: Node, old: Node, new: Node) {
        let has = |list: Node, word: Node| list.atoms().any(|atom| atom.raw() == word.raw());
        for word in node.atoms().filter(|word| has(old, *word) && !has(new, *word)) {
            self.replace(word, String::new());
        }
        let after_head = node.children().next().map_or(0, |head| head.range().end);
        for word in new.atoms().filter(|word| !has(old, *word) && !has(node, *word)) {
            self.insert(after_head, format!(" {}", word.raw()));
        }
    }
}

/// A zone has `layer` or `layers`, by how many it is on.
fn key(list: Node<'_>) -> &str {
    if list.head() == "layers" { "layer" } else { list.head() }
}

/// A project's text with the differences between our own two texts for it.
pub(super) fn json(text: &str, old: &str, new: &str) -> String {
    let parse = |text: &str| serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
    let [mut project, old, new]: [Value; 3] = [text, old, new].map(parse);
    // Our patterns stand for the labels too, so the two are replaced together or not at all.
    let [patterns, labels] = ["/net_settings/netclass_patterns", "/net_settings/netclass_assignments"];
    if old.pointer(patterns) != new.pointer(patterns)
        && let Some(labels) = project.pointer_mut(labels)
    {
        *labels = Value::Null;
    }
    merge_values(&mut project, &old, new);
    format!("{project:#}\n")
}

fn merge_values(found: &mut Value, old: &Value, new: Value) {
    match (found, new) {
        (Value::Object(found), Value::Object(new)) => {
            for (key, value) in new {
                if let Some(member) = found.get_mut(&key) {
                    merge_values(member, &old[&key], value);
                } else if value != old[&key] {
                    found.insert(key, value);
                }
            }
        }
        (found, new) if new != *old => *found = new,
        _ => {}
    }
}
