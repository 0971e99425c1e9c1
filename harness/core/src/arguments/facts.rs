//! The values that calls have shown to exist, in JSON or in prose, and how a scenario finds each again.

use std::collections::{BTreeSet, VecDeque};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::fresh;
use super::hints::is_address;
use super::names::{is_among, stems};
use crate::pattern::constant;
use crate::script::Save;
use crate::template;
use crate::wire::message::{items, members};

const MAX_PER_REPLY: usize = 200;
const MAX_LENGTH: usize = 200;
/// A longer text is a message, and no name.
const MAX_WORDS: usize = 5;
const MAX_BASE64_LENGTH: usize = 64 << 10;
const MAX_LINES: usize = 200;

#[derive(Clone, Debug)]
pub struct Fact {
    pub value: Value,
    /// Those of the key or argument that it stood under.
    pub words: Vec<String>,
    /// What it belongs to: the words of the keys around it and of its tool.
    pub context: Vec<String>,
    /// The learned calls that make it exist.
    pub needs: BTreeSet<usize>,
    /// For a value that the server made up, the call that shows it, and where.
    pub capture: Option<(usize, Save)>,
    /// Whether this run created what it names.
    pub is_owned: bool,
}

/// A value in a reply.
pub struct Found {
    pub value: Value,
    pub key: String,
    pub parent_key: String,
    pub save: Save,
    /// The label of a fresh name in the same object or line, which tells whose value it is.
    pub beside: Option<u32>,
}

/// `subject` is the reply as a scenario's `$` has it.
pub fn found_in(subject: &Value, nonce: &str) -> Vec<Found> {
    let mut found = Vec::new();
    for root in ["structuredContent", "json"] {
        in_json(&subject[root], &format!("$.{root}"), nonce, &mut found);
    }
    if let Some(blob) = subject["content"][0]["resource"].get("blob") {
        let save = "$.content[0].resource.blob".to_owned().into();
        found.push(Found {
            value: blob.clone(),
            key: "base64".into(),
            parent_key: String::new(),
            save,
            beside: None,
        });
    }
    if !subject["json"].is_object() && !subject["json"].is_array() {
        in_prose(subject["text"].as_str().unwrap_or_default(), nonce, &mut found);
    }
    found.retain(|found| match found.value.as_str() {
        Some(text) if found.key.contains("base64") => text.len() < MAX_BASE64_LENGTH,
        Some(text) => {
            !text.is_empty()
                && text.len() < MAX_LENGTH
                && !text.contains('\n')
                && text.split(' ').count() <= MAX_WORDS
                && !is_address(text)
        }
        None => true,
    });
    found
}

fn member_path(path: &str, key: &str) -> String {
    let is_word = key.starts_with(|c: char| c.is_ascii_alphabetic())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_word { format!("{path}.{key}") } else { format!("{path}[{}]", Value::from(key)) }
}

/// The first member that holds a fresh name, with that name's label.
fn own_member<'a>(object: &'a Value, nonce: &str) -> Option<(&'a String, &'a Value, u32)> {
    members(object)
        .find_map(|(key, member)| Some((key, member, *fresh::labels_in(member.as_str()?, nonce).first()?)))
}

fn in_json(root: &Value, path: &str, nonce: &str, found: &mut Vec<Found>) {
    let mut pending = VecDeque::from([(root, path.to_owned(), "", "", None)]);
    while found.len() < MAX_PER_REPLY
        && let Some((value, path, key, parent_key, beside)) = pending.pop_front()
    {
        if value.is_string() || value.is_i64() {
            let save = template::literal_text(&path).into();
            found.push(Found {
                value: value.clone(),
                key: key.into(),
                parent_key: parent_key.into(),
                save,
                beside,
            });
        }
        let label = own_member(value, nonce).map(|(.., label)| label);
        for (name, member) in members(value) {
            pending.push_back((member, member_path(&path, name), name, key, label));
        }
        for (at, item) in items(value).iter().enumerate() {
            // An item of ours is found again by its name, wherever it stands in the list.
            match own_member(item, nonce) {
                Some((name, own, _)) => {
                    pending.push_back((
                        item,
                        format!("{path}[?{} == {own}]", member_path("@", name)),
                        key,
                        parent_key,
                        None,
                    ));
                }
                None if at < 3 => pending.push_back((item, format!("{path}[{at}]"), key, parent_key, None)),
                None => {}
            }
        }
    }
}

fn in_prose(text: &str, nonce: &str, found: &mut Vec<Found>) {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| constant(r"[\w/][\w./-]*\w|\w"));
    for line in text.lines().take(MAX_LINES).filter(|line| line.len() < 1_000) {
        let beside = fresh::labels_in(line, nonce).first().copied();
        let mut previous = "";
        for token in TOKEN.find_iter(line) {
            let word = token.as_str();
            let before = &line[..token.start()];
            let is_labelled = before.trim_end_matches([' ', '"', '\'', '`', '*']).ends_with([':', '=']);
            let is_listed =
                before.trim_matches([' ', '-', '*', '•']).is_empty() && line.trim_end().ends_with(word);
            let is_quoted = before.ends_with(['"', '\'', '`']);
            let is_id = word.contains(|c: char| c.is_ascii_digit())
                && !word.contains(['.', '/'])
                && !fresh::is_in(word);
            if found.len() < MAX_PER_REPLY
                && (is_id || is_labelled || is_listed || is_quoted || word.contains(['.', '/']))
            {
                let is_named = is_labelled
                    || stems(previous).last().is_some_and(|last| is_among(last, "id version revision"));
                let key = if is_id && !is_named { "id" } else { previous };
                let name = beside.map(|label| fresh::name(nonce, label));
                let matches = pattern_for(line, token.range(), name.as_deref());
                let save = Save::matching("$.text", &matches);
                found.push(Found {
                    value: word.into(),
                    key: key.into(),
                    parent_key: previous.into(),
                    save,
                    beside,
                });
            }
            previous = word;
        }
    }
}

/// A pattern whose group is the token at `place`, by the words before it and by a fresh name in the same line.
fn pattern_for(line: &str, place: std::ops::Range<usize>, name: Option<&str>) -> String {
    static VARIABLE_WORD: LazyLock<Regex> = LazyLock::new(|| constant(r"[\w./-]*\d[\w./-]*"));
    let before = &line[..place.start];
    let fixed_from = VARIABLE_WORD.find_iter(before).last().map_or(0, |word| word.end());
    let anchor = if fixed_from == 0 { "(?m)^" } else { "" };
    let own = format!(r"{}([\w/-]+(?:\.[\w/-]+)*)", regex::escape(&before[fixed_from..]));
    match name {
        Some(name) if before.contains(name) => format!(r"{name}[^\n]*?{own}"),
        Some(name) if line[place.end..].contains(name) => format!(r"{anchor}{own}[^\n]*{name}"),
        _ => format!("{anchor}{own}"),
    }
}
