//! Values that must reach no report, transcript or finding.

use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::sync::Locked;

/// Shorter values are words and numbers that stand everywhere; hiding them would wreck the text.
const MIN_LENGTH: usize = 4;
const HIDDEN: &str = "[redacted]";

/// Each spelling of a secret with what stands in for it, longest first. Clones share one list.
#[derive(Clone, Debug, Default)]
pub struct Secrets(Arc<Mutex<Vec<(String, String)>>>);

pub fn suggests_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let anywhere = ["token", "secret", "password", "passwd", "passphrase", "credential", "apikey", "cookie"];
    let as_word =
        ["key", "auth", "authorization", "pass", "pat", "dsn", "private", "jwt", "bearer", "signature"];
    anywhere.iter().any(|part| name.contains(part))
        || name.split(['_', '-', '.']).any(|word| as_word.contains(&word))
}

impl Secrets {
    /// Starts with the variables of this process whose names suggest a secret.
    pub fn inherited() -> Self {
        let secrets = Self::default();
        for (name, value) in std::env::vars_os() {
            secrets.consider_variable(&name.to_string_lossy(), &value.to_string_lossy());
        }
        secrets
    }

    pub fn consider_variable(&self, name: &str, value: &str) {
        if suggests_secret(name) && !["true", "false"].contains(&value) {
            self.add_variable(name, value);
        } else if let Ok(url) = url::Url::parse(value) {
            url.password().into_iter().for_each(|password| self.add(password));
        }
    }

    /// The value is shown as `${env.NAME}`, which a scenario expands again.
    pub fn add_variable(&self, name: &str, value: &str) {
        self.insert(value, &format!("${{env.{name}}}"));
    }

    /// Servers often echo a credential without its scheme, so that part is a secret of its own.
    pub fn add_header(&self, value: &str) {
        match value.split_once(' ') {
            Some((scheme, credential)) if ["bearer", "basic", "token"].contains(&&*scheme.to_lowercase()) => {
                self.add(credential.trim());
            }
            _ => self.add(value),
        }
    }

    pub fn add(&self, value: &str) {
        self.insert(value, HIDDEN);
    }

    pub fn insert(&self, value: &str, stand_in: &str) {
        if value.len() < MIN_LENGTH {
            return;
        }
        let mut spellings = vec![
            value.to_owned(),
            url::form_urlencoded::byte_serialize(value.as_bytes()).collect(),
            BASE64_STANDARD.encode(value),
        ];
        // A tool that returns JSON as text escapes twice, and some escape all that is not ASCII.
        for once in [escaped(value), ascii_only(&escaped(value)), escaped(value).replace('/', "\\/")] {
            spellings.extend([escaped(&once), once]);
        }
        let mut known = self.0.locked();
        for spelling in spellings {
            if known.iter().all(|(other, _)| *other != spelling) {
                known.push((spelling, stand_in.to_owned()));
            }
        }
        known.sort_by_key(|(spelling, _)| std::cmp::Reverse(spelling.len()));
    }

    pub fn redact(&self, text: &str) -> String {
        let hide = |text: String, (spelling, stand_in): &(String, String)| {
            if text.contains(spelling) { text.replace(spelling, stand_in) } else { text }
        };
        self.0.locked().iter().fold(text.to_owned(), hide)
    }

    pub fn redact_value(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.redact(text).into(),
            Value::Array(items) => items.iter().map(|item| self.redact_value(item)).collect(),
            Value::Object(members) => {
                members.iter().map(|(k, v)| (self.redact(k), self.redact_value(v))).collect()
            }
            other => other.clone(),
        }
    }
}

fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn ascii_only(text: &str) -> String {
    let spell =
        |unit: u16| u8::try_from(unit).ok().filter(u8::is_ascii).map(|byte| char::from(byte).to_string());
    text.encode_utf16().map(|unit| spell(unit).unwrap_or_else(|| format!("\\u{unit:04x}"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_however_it_is_escaped() {
        let (secrets, secret) = (Secrets::default(), "p\"ä/ss\\word");
        secrets.consider_variable("DB_PASSWORD", secret);
        let twice = Value::from(serde_json::json!({ "v": secret }).to_string()).to_string();
        assert_eq!(secrets.redact(&twice), r#""{\"v\":\"${env.DB_PASSWORD}\"}""#);
        assert_eq!(secrets.redact(r#"p\"\u00e4/ss\\word"#), "${env.DB_PASSWORD}");
    }

    #[test]
    fn a_bearer_token_is_hidden_without_its_scheme_too() {
        let secrets = Secrets::default();
        secrets.add_header("Bearer abc123");
        assert_eq!(secrets.redact("bad token abc123"), "bad token [redacted]");
    }

    #[test]
    fn ordinary_variables_are_no_secrets() {
        assert!(["PATH", "PWD", "AUTHOR", "KEYBOARD"].iter().all(|name| !suggests_secret(name)));
        assert!(["GITHUB_TOKEN", "OPENAI_API_KEY", "x-api-key"].iter().all(|name| suggests_secret(name)));
    }
}
