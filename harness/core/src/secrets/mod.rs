//! Values that must reach no output. Judges see the true bytes; these are hidden only on the way out.

pub mod credentials;
mod escapes;
mod stand_in;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex};

use base64::Engine as _;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};
use regex::bytes::Regex;
use serde_json::Value;

use self::credentials::is_plain;
pub use self::escapes::unescape;
pub use self::stand_in::{has_stand_in, may_stand_for, restore};
use crate::pattern::constant;
use crate::sync::Locked;

/// Shorter values stand everywhere by chance.
const MIN_LENGTH: usize = 4;
/// A plain credential up to this long, such as `postgres`, is also an ordinary word.
const MAX_WORD_LENGTH: usize = 12;
/// How many layers of escapes are undone: JSON inside JSON inside a frame, with a URL in it.
const MAX_LAYERS: usize = 4;
/// How many credentials from traffic are remembered, since a server may set a new cookie with each reply.
const MAX_LEARNED: usize = 256;
/// The keys whose values belong to the protocol or to a schema, where an ordinary word is never a password.
const STRUCTURAL_KEYS: [&str; 14] = [
    "id",
    "method",
    "type",
    "role",
    "name",
    "level",
    "mode",
    "action",
    "resultType",
    "protocolVersion",
    "mimeType",
    "enum",
    "const",
    "required",
];

struct Secret {
    value: String,
    /// The environment variable whose whole value it is.
    variable: Option<String>,
    /// An ordinary word or number is hidden only where it stands alone, and never in a name.
    is_word: bool,
    spellings: Vec<Vec<u8>>,
    base64_spellings: Vec<Vec<u8>>,
}

/// Clones share one list.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<KnownSecrets>>);

#[derive(Default)]
struct KnownSecrets {
    given: Vec<Secret>,
    learned: VecDeque<Secret>,
}

/// Where hidden text goes, which decides what is hidden and what stands in for it.
#[derive(Clone, Copy, PartialEq)]
enum Destination {
    /// People read it.
    Display,
    /// A file that is read back. Its stand-ins are variables, and it keeps ordinary words if `keeps_words`.
    Stored { keeps_words: bool },
}

impl Secrets {
    /// Takes in what a variable of this process holds.
    pub fn add_inherited(&self, name: &str, value: &str) {
        self.add_found(name, value, credentials::in_variable(name, value));
    }

    /// Takes in what a variable for the server's process holds.
    pub fn add_setting(&self, name: &str, value: &str) {
        self.add_found(name, value, credentials::in_named(name, value));
    }

    /// The value of `${env.NAME}`, which is hidden whatever it is.
    pub fn add_variable(&self, name: &str, value: &str) {
        self.add_setting(name, value);
        self.insert(value, Some(name), is_plain(value));
    }

    /// A header that the user gave. Its value is hidden whatever it is, unless it is the protocol's own.
    pub fn add_header(&self, name: &str, value: &str) {
        const PUBLIC: [&str; 6] =
            ["accept", "content-type", "host", "origin", "user-agent", "mcp-protocol-version"];
        let found = credentials::in_named(name, value);
        if found.is_empty() && !PUBLIC.contains(&name.to_lowercase().as_str()) {
            self.insert(value, None, is_plain(value));
        }
        self.add_all(found);
    }

    /// A URL that the user gave. Any part of its path or query that is not plain may be a key.
    pub fn add_url(&self, url: &str) {
        self.add_all(credentials::in_url(url));
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        let values = query.split('&').map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
        let parts = address.split('/').skip(3).chain(values);
        self.add_all(parts.filter(|part| part.len() >= 6 && !is_plain(part)).map(str::to_owned));
    }

    pub fn add_command(&self, words: &[String]) {
        self.add_all(credentials::in_command(words));
    }

    pub fn add_all(&self, credentials: impl IntoIterator<Item = String>) {
        for credential in credentials {
            self.insert(&credential, None, is_word(&credential));
        }
    }

    /// Credentials that passed by in traffic.
    pub fn learn(&self, credentials: Vec<String>) {
        for credential in credentials {
            let known = &mut *self.0.locked();
            if known.all().all(|secret| secret.value != credential) {
                known.learned.extend(Secret::new(&credential, None, is_word(&credential)));
            }
            if known.learned.len() > MAX_LEARNED {
                known.learned.pop_front();
            }
        }
    }

    fn add_found(&self, name: &str, value: &str, found: Vec<String>) {
        for credential in found {
            let variable = (credential == value.trim()).then_some(name);
            self.insert(&credential, variable, is_word(&credential));
        }
    }

    fn insert(&self, value: &str, variable: Option<&str>, is_word: bool) {
        // A reference such as `${env.TOKEN}` is taken in once it has been expanded.
        if value.contains("${env.") {
            return;
        }
        let given = &mut self.0.locked().given;
        match given.iter_mut().find(|secret| secret.value == value) {
            Some(known) if known.variable.is_none() => known.variable = variable.map(str::to_owned),
            Some(_) => {}
            None => given.extend(Secret::new(value, variable, is_word)),
        }
    }

    /// Text for people, or a frame for a recording. JSON stays JSON.
    pub fn redact(&self, text: &str) -> String {
        self.hide_text(text, Destination::Display)
    }

    pub fn redact_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        self.0.locked().hide(bytes, Destination::Display)
    }

    /// The name of a tool, resource or server, by which a baseline finds it again.
    pub fn redact_name(&self, name: &str) -> String {
        self.hide_text(name, Destination::Stored { keeps_words: true })
    }

    /// A script that will be played. A credential becomes a variable.
    pub fn redact_script(&self, script: &Value) -> Value {
        self.hide_value(script, true)
    }

    /// What a server said, to be compared later with the help of [`restore`].
    pub fn redact_snapshot(&self, snapshot: &Value) -> Value {
        self.hide_value(snapshot, false)
    }

    fn hide_text(&self, text: &str, destination: Destination) -> String {
        String::from_utf8_lossy(&self.0.locked().hide(text.as_bytes(), destination)).into_owned()
    }

    fn hide_value(&self, value: &Value, keeps_words: bool) -> Value {
        match value {
            Value::String(text) => self.hide_text(text, Destination::Stored { keeps_words }).into(),
            Value::Array(items) => items.iter().map(|item| self.hide_value(item, keeps_words)).collect(),
            Value::Object(members) => {
                let hidden = members.iter().map(|(key, member)| {
                    let is_structural = STRUCTURAL_KEYS.contains(&key.as_str()) && !member.is_object();
                    (self.redact_name(key), self.hide_value(member, keeps_words || is_structural))
                });
                hidden.collect()
            }
            other => other.clone(),
        }
    }
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Secrets")
    }
}

fn is_word(credential: &str) -> bool {
    credential.len() <= MAX_WORD_LENGTH && is_plain(credential)
}

impl Secret {
    fn new(value: &str, variable: Option<&str>, is_word: bool) -> Option<Self> {
        // A quote or backslash at either end could be the JSON's own.
        let core = value.trim().trim_matches(['"', '\\']);
        if core.len() < MIN_LENGTH {
            return None;
        }
        let layers = std::iter::successors(Some(core.as_bytes().to_vec()), |layer| unescape(layer));
        let mut spellings: Vec<Vec<u8>> = layers.take(MAX_LAYERS).collect();
        for layer in spellings.clone() {
            spellings.push(layer.iter().map(|byte| if *byte == b' ' { b'+' } else { *byte }).collect());
        }
        spellings.sort();
        spellings.dedup();

        let in_json = Value::from(core).to_string();
        let in_url: String = url::form_urlencoded::byte_serialize(core.as_bytes()).collect();
        let wrapped = spellings
            .iter()
            .map(Vec::as_slice)
            .chain([in_json.trim_matches('"').as_bytes(), in_url.as_bytes()]);
        let mut base64_spellings: Vec<Vec<u8>> = wrapped.flat_map(base64_forms).collect();
        base64_spellings.sort();
        base64_spellings.dedup();
        base64_spellings.retain(|spelling| spelling.len() >= if is_word { 10 } else { 6 });
        let variable =
            variable.filter(|name| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'));
        Some(Self {
            value: value.to_owned(),
            variable: variable.map(str::to_owned),
            is_word,
            spellings,
            base64_spellings,
        })
    }
}

/// The characters that `bytes` become inside longer Base64, at each of the three offsets and in both alphabets.
fn base64_forms(bytes: &[u8]) -> Vec<Vec<u8>> {
    let mut forms = Vec::new();
    for offset in 0..3 {
        let shifted = [&[0; 2][..offset], bytes].concat();
        // The characters at either end depend on the neighbours too.
        let own = (offset * 8).div_ceil(6)..shifted.len() * 8 / 6;
        for engine in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
            forms.push(engine.encode(&shifted).as_bytes()[own.clone()].to_vec());
        }
    }
    forms
}

impl KnownSecrets {
    fn all(&self) -> impl Iterator<Item = &Secret> {
        self.given.iter().chain(&self.learned)
    }

    fn hide(&self, text: &[u8], destination: Destination) -> Vec<u8> {
        let mut found = self.find(text, destination, MAX_LAYERS);
        found.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
        let mut hidden = Vec::with_capacity(text.len());
        let mut copied = 0;
        for (range, stand_in) in found {
            if range.start >= copied {
                hidden.extend_from_slice(&text[copied..range.start]);
                hidden.extend_from_slice(stand_in.as_bytes());
            }
            copied = copied.max(range.end);
        }
        hidden.extend_from_slice(&text[copied..]);
        hidden
    }

    /// Each secret's place with its stand-in, under up to this many layers of escapes.
    fn find(&self, text: &[u8], destination: Destination, layers: usize) -> Vec<(Range<usize>, String)> {
        let mut found = Vec::new();
        for secret in self.all() {
            for spelling in secret.spellings.iter().filter(|spelling| spelling.len() <= text.len()) {
                for start in memchr::memmem::find_iter(text, spelling) {
                    let range = start..start + spelling.len();
                    if let Some(stand_in) = secret.stand_in(text, &range, destination) {
                        found.push((start_of_escape(text, start)..range.end, stand_in));
                    }
                }
            }
            for spelling in secret.base64_spellings.iter().filter(|spelling| spelling.len() <= text.len()) {
                let mut searched = 0;
                while let Some(start) = memchr::memmem::find(&text[searched..], spelling) {
                    let run = base64_run(text, searched + start);
                    searched = run.end;
                    found.push((start_of_escape(text, run.start)..run.end, stand_in::BASE64.to_owned()));
                }
            }
        }
        if destination == Destination::Display {
            for range in credentials::self_evident(text) {
                if !has_stand_in(&String::from_utf8_lossy(&text[range.clone()])) {
                    found.push((range, stand_in::REDACTED.to_owned()));
                }
            }
        }
        if layers > 0
            && let Some(unescaped) = unescape(text)
        {
            let inner = self.find(&unescaped, destination, layers - 1);
            if !inner.is_empty() {
                let offsets = escapes::source_offsets(text);
                for (range, stand_in) in inner {
                    found.push((offsets[range.start] as usize..offsets[range.end] as usize, stand_in));
                }
            }
        }
        found
    }
}

impl Secret {
    /// `None` where the match is an ordinary word that must stay.
    fn stand_in(&self, text: &[u8], range: &Range<usize>, destination: Destination) -> Option<String> {
        static MEMBER: LazyLock<Regex> = LazyLock::new(|| constant(r#"(?-u)"(\w+)\\*"\s*:\s*\[?\\*"?$"#));
        static END_OF_KEY: LazyLock<Regex> = LazyLock::new(|| constant(r#"(?-u)^\\*"\s*:"#));
        let before = &text[range.start.saturating_sub(32)..range.start];
        let after = &text[range.end..text.len().min(range.end + 8)];
        let is_number = self.value.bytes().all(|byte| byte.is_ascii_digit());
        if self.is_word || is_number {
            let joins = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
            let is_inside_word = before.last().is_some_and(|byte| joins(byte) || *byte == b'.')
                || after.first().is_some_and(joins)
                || matches!(after, [b'.', next, ..] if joins(next))
                || after.starts_with(b"://");
            let key = MEMBER.captures(before).map(|groups| String::from_utf8_lossy(&groups[1]).into_owned());
            let is_structural =
                key.is_some_and(|key| STRUCTURAL_KEYS.contains(&key.as_str())) || END_OF_KEY.is_match(after);
            let is_kept = is_structural || destination == Destination::Stored { keeps_words: true };
            if is_inside_word || is_kept && self.is_word {
                return None;
            }
        }
        let is_json_number = is_number
            && before.trim_ascii_end().last().is_some_and(|byte| b":[,".contains(byte))
            && after.trim_ascii_start().first().is_some_and(|byte| b",]}".contains(byte));
        match (&self.variable, destination) {
            _ if is_json_number => (range.len() >= 6).then(|| "0".to_owned()),
            (Some(name), _) => Some(format!("${{env.{name}}}")),
            (None, Destination::Display) => Some(stand_in::REDACTED.to_owned()),
            (None, Destination::Stored { .. }) => Some(stand_in::UNNAMED_VARIABLE.to_owned()),
        }
    }
}

/// Moves an offset that is inside an escape to its start, so that hiding leaves no half of one.
fn start_of_escape(text: &[u8], mut at: usize) -> usize {
    if let Some(back) = (2..=at.min(5)).find(|back| text[at - back..].starts_with(b"\\u")) {
        at -= back;
    }
    while at > 0 && text[at - 1] == b'\\' {
        at -= 1;
    }
    at
}

/// All the Base64 around an offset, with its padding.
fn base64_run(text: &[u8], inside: usize) -> Range<usize> {
    let is_digit = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
    let start = inside - text[..inside].iter().rev().take_while(is_digit).count();
    let end = inside + text[inside..].iter().take_while(is_digit).count();
    start..end + text[end..].iter().take(2).take_while(|byte| **byte == b'=').count()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_is_hidden_however_it_is_escaped() {
        let secrets = Secrets::default();
        let secret = "p\"ä/ss\\word9 &";
        secrets.add_inherited("DB_PASSWORD", secret);
        let twice = Value::from(json!({ "v": secret }).to_string()).to_string();
        assert_eq!(secrets.redact(&twice), r#""{\"v\":\"${env.DB_PASSWORD}\"}""#);
        for escaped in
            [r#"p\"\u00e4\/ss\\word9 \u0026"#, "p%22%c3%a4/ss%5Cword9+%26", "p&quot;ä/ss\\word9 &amp;"]
        {
            assert_eq!(secrets.redact(escaped), "${env.DB_PASSWORD}");
        }
    }

    #[test]
    fn a_bearer_token_is_hidden_without_its_scheme_too() {
        let secrets = Secrets::default();
        secrets.add_header("Authorization", "Bearer abc123");
        assert_eq!(secrets.redact("bad token abc123"), "bad token [redacted]");
    }

    #[test]
    fn an_ordinary_word_is_hidden_only_where_it_stands_alone_as_data() {
        let secrets = Secrets::default();
        secrets.add_inherited("A_PASSWORD", "text");
        secrets.add_inherited("B_PASSWORD", "1000");
        let frame = r#"{"id":1000,"n":[1000],"type":"text","text":"context text_tool: text, 1000"}"#;
        let hidden = r#"{"id":1000,"n":[1000],"type":"text","text":"context text_tool: ${env.A_PASSWORD}, ${env.B_PASSWORD}"}"#;
        assert_eq!(secrets.redact(frame), hidden);
        assert_eq!(secrets.redact_name("text"), "text");
    }

    #[test]
    fn hiding_leaves_no_half_of_an_escape() {
        let secrets = Secrets::default();
        secrets.add_all(["nab12cd34".to_owned(), "e9ab12cd".to_owned()]);
        for text in [r#""\nab12cd34""#, r#""\u00e9ab12cd""#, r#""\\nab12cd34""#] {
            assert_eq!(secrets.redact(text), "\"[redacted]\"");
        }
    }
}
