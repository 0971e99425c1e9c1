//! Writing scenarios, a step on each line.

use serde_json::{Value, json};

use crate::wire::message::{items, members};

pub fn to_yaml(scenario: &Value) -> String {
    let mut text = String::new();
    block(scenario, "", &mut text);
    text
}

fn block(object: &Value, indent: &str, text: &mut String) {
    for (key, value) in members(object) {
        let is_nested = matches!(key.as_str(), "actors" | "contract" | "roles" | "promises")
            && members(value).next().is_some();
        if matches!(key.as_str(), "steps" | "parallel" | "reads") && !items(value).is_empty() {
            *text += &format!("{indent}{key}:\n");
            for step in items(value).iter() {
                list_item(step, indent, text);
            }
        } else if is_nested {
            *text += &format!("{indent}{key}:\n");
            block(value, &format!("{indent}  "), text);
        } else {
            *text += &format!("{indent}{}: {}\n", scalar(key), flow(value));
        }
    }
}

fn list_item(step: &Value, indent: &str, text: &mut String) {
    let mut lines = String::new();
    let inner = format!("{indent}    ");
    block(step, &inner, &mut lines);
    *text += &lines.replacen(&inner, &format!("{indent}  - "), 1);
}

fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Array(all) => format!("[{}]", all.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(all) if all.is_empty() => "{}".to_owned(),
        Value::Object(all) => {
            let pairs: Vec<String> =
                all.iter().map(|(key, value)| format!("{}: {}", scalar(key), flow(value))).collect();
            format!("{{ {} }}", pairs.join(", "))
        }
        other => other.to_string(),
    }
}

/// Bare where no YAML reader could take it for anything but text, and quoted otherwise.
fn scalar(text: &str) -> String {
    let is_keyword = ["true", "false", "null", "yes", "no", "on", "off", "y", "n", "nan", "inf", "infinity"]
        .contains(&&*text.to_lowercase());
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '$')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./$".contains(c));
    if is_word && !is_keyword {
        return text.to_owned();
    }
    // JSON leaves some characters raw that YAML does not allow, or that would steer a terminal.
    let is_raw = |c: char| {
        !c.is_control() && !matches!(c, '\u{2028}'..='\u{202e}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
    };
    json!(text)
        .to_string()
        .chars()
        .map(|c| if is_raw(c) { c.to_string() } else { format!("\\u{:04x}", u32::from(c)) })
        .collect()
}
