//! A peer's text, made safe to show.

use crate::secrets::Secrets;

pub const MAX_CHARACTERS: usize = 400;
/// How much of a long text is searched for secrets, to show its start.
const SEARCHED_BYTES: usize = 64 << 10;

/// Redacts first, so that clipping cannot leave half a secret. Characters that steer a terminal,
/// reorder a line or are illegal in XML become escapes.
pub fn sanitize(text: &str, secrets: &Secrets) -> String {
    sanitize_up_to(text, secrets, MAX_CHARACTERS)
}

pub fn sanitize_up_to(text: &str, secrets: &Secrets, most: usize) -> String {
    if text.len() <= SEARCHED_BYTES {
        return escape_and_clip(&secrets.redact(text), most);
    }
    // The end of the searched part may be half a secret, so it is never shown, however much was hidden before it.
    let start = secrets.redact(&text[..text.floor_char_boundary(SEARCHED_BYTES)]);
    let safe = start.floor_char_boundary(start.len().saturating_sub(SEARCHED_BYTES / 4));
    escape_and_clip(&format!("{}…", &start[..safe]), most)
}

/// The same for text that keeps its line breaks.
pub fn sanitize_lines(text: &str, secrets: &Secrets, most: usize) -> String {
    let hidden = secrets.redact(text);
    let start: String = hidden.chars().take(most).collect();
    let lines: Vec<String> =
        start.lines().map(|line| escape_and_clip(&line.replace('\t', "    "), usize::MAX)).collect();
    lines.join("\n") + if start.len() < hidden.len() { "…" } else { "" }
}

/// The name of a tool, resource or server, as a baseline finds it again.
pub fn stable_name(name: &str, secrets: &Secrets) -> String {
    escape_and_clip(&secrets.redact_name(name), MAX_CHARACTERS)
}

/// Clips text that holds no secret, and escapes it.
pub fn escape_and_clip(text: &str, most: usize) -> String {
    let mut characters = text.chars();
    let mut safe = String::new();
    for c in characters.by_ref().take(most) {
        let steers = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}');
        if c.is_control() || steers {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    if characters.next().is_some() {
        safe.push('…');
    }
    safe
}

/// "1 tool", "2 tools".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few, and how many more there are.
pub fn some_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 6;
    let names: Vec<&str> = names.into_iter().collect();
    if names.len() <= SHOWN {
        return names.join(", ");
    }
    format!("{} and {} more", names[..SHOWN].join(", "), names.len() - SHOWN)
}

/// Escapes for HTML and for Markdown, which passes HTML through.
pub fn markup(text: &str) -> String {
    let escape =
        |c: char| if "<>&\"'|`[]*_\\!@".contains(c) { format!("&#{};", u32::from(c)) } else { c.to_string() };
    text.chars().map(escape).collect()
}

/// A JSON pointer or path without what differs from run to run: indexes, and keys that hold a digit, such as ids.
pub fn general_place(place: &str) -> String {
    let mut general = String::new();
    for part in place.split(['/', '.', '[', ']']).filter(|part| !part.is_empty()) {
        general.extend(["/", if part.contains(|c: char| c.is_ascii_digit()) { "*" } else { part }]);
    }
    general
}

/// "tools.output.conforms (search)".
pub fn title(id: &str, subject: Option<&str>) -> String {
    subject.map_or(id.to_owned(), |subject| format!("{id} ({subject})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_stay_text() {
        assert_eq!(sanitize("a\x1b[2Jb\n\u{202e}é", &Secrets::default()), r"a\u{1b}[2Jb\n\u{202e}é");
    }

    #[test]
    fn clipping_leaves_no_half_of_a_secret() {
        let secrets = Secrets::default();
        secrets.add_all(["hunter2hunter2".to_owned()]);
        assert!(
            !sanitize(&format!("{}hunter2hunter2", "x".repeat(MAX_CHARACTERS - 7)), &secrets)
                .contains("hunter")
        );
    }
}
