//! Where a step finds the value of a variable. The comments here become the descriptions in the JSON Schema.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::expect;
use super::reading::is_default;
use crate::error::Error;
use crate::template;

/// A JSONPath, or a part of the text at one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a JSONPath, or { path: JSONPATH, matches: REGEX }")]
pub enum Save {
    Path(String),
    Part(TextPart),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TextPart {
    pub path: String,
    /// A regular expression. The value is its first group, or with no group all that it matches.
    pub matches: String,
    /// Saves a number instead of text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub number: bool,
}

impl From<String> for Save {
    fn from(path: String) -> Self {
        Self::Path(path)
    }
}

impl Save {
    pub fn matching(path: &str, pattern: &str) -> Self {
        Self::Part(TextPart {
            path: path.to_owned(),
            matches: template::literal_text(pattern),
            number: false,
        })
    }

    pub fn path(&self) -> &String {
        match self {
            Self::Path(path) | Self::Part(TextPart { path, .. }) => path,
        }
    }

    pub fn is_plain_path(&self) -> bool {
        matches!(self, Self::Path(_))
    }

    /// The same place, giving a number or text as `sample` is one. `found` is what stands there.
    pub fn converting(&self, found: &Value, sample: &Value) -> Self {
        match self {
            _ if found.is_number() == sample.is_number() => self.clone(),
            Self::Path(path) => {
                Self::Part(TextPart { path: path.clone(), matches: ".+".into(), number: sample.is_number() })
            }
            Self::Part(part) => Self::Part(TextPart { number: sample.is_number(), ..part.clone() }),
        }
    }

    pub fn map_texts(&self, change: &dyn Fn(&str) -> String) -> Self {
        match self {
            Self::Path(path) => Self::Path(change(path)),
            Self::Part(part) => Self::Part(TextPart {
                path: change(&part.path),
                matches: change(&part.matches),
                number: part.number,
            }),
        }
    }

    /// Finds the mistakes that show without a subject.
    pub fn validate(&self) -> Result<(), Error> {
        match self {
            Self::Path(path) => expect::validate(path, &Value::Null),
            Self::Part(part) => expect::validate(&part.path, &serde_json::json!({ "matches": part.matches })),
        }
    }

    /// The value in `subject`, if it is there.
    pub fn find(&self, subject: &Value, lookup: template::Lookup<'_>) -> Result<Option<Value>, Error> {
        let found = expect::first(&template::expand_text(self.path(), lookup)?, subject)?;
        let (Self::Part(part), Some(found)) = (self, &found) else { return Ok(found) };
        let pattern = regex::Regex::new(&template::expand_text(&part.matches, lookup)?);
        let pattern = pattern.map_err(|cause| Error::Usage(cause.to_string()))?;
        let text = template::plain(found);
        let matched = pattern.captures(&text).and_then(|groups| groups.get(1).or(groups.get(0)));
        Ok(match matched {
            Some(matched) if part.number => {
                matched.as_str().parse::<serde_json::Number>().ok().map(Value::from)
            }
            matched => matched.map(|matched| matched.as_str().into()),
        })
    }
}
