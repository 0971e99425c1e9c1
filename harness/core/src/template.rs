//! `${name}` in text that users write.

use serde_json::Value;

use crate::error::Error;
use crate::secrets::Secrets;
use crate::yaml::Span;

pub type Lookup<'a> = &'a dyn Fn(&str) -> Result<Value, Error>;

/// Expands every `${name}`. `$${` stands for a literal `${`.
pub fn expand_text(text: &str, lookup: Lookup<'_>) -> Result<String, Error> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        rest = if let Some(before) = before.strip_suffix('$') {
            expanded.extend([before, "${"]);
            after
        } else {
            let unclosed = || Error::Usage("a `${` lacks its `}`; write `$${` for a literal one".into());
            let (name, after) = after.split_once('}').ok_or_else(unclosed)?;
            expanded.extend([before, &plain(&lookup(name)?)]);
            after
        };
    }
    Ok(expanded + rest)
}

/// Expands strings and keys at any depth. A string that is one `${name}` takes that value's JSON type.
pub fn expand(value: &Value, lookup: Lookup<'_>) -> Result<Value, Error> {
    match value {
        Value::String(text) => match text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')) {
            Some(name) if !name.contains('}') => lookup(name),
            _ => expand_text(text, lookup).map(Value::from),
        },
        Value::Array(items) => items.iter().map(|item| expand(item, lookup)).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, each)| Ok((expand_text(key, lookup)?, expand(each, lookup)?))).collect()
        }
        other => Ok(other.clone()),
    }
}

/// Adds each variable that `value` names, with its place.
pub fn uses(value: &Value, span: &Span, found: &mut Vec<(String, Span)>) {
    match value {
        Value::String(text) => {
            let names = std::cell::RefCell::new(found);
            let note = |name: &str| {
                names.borrow_mut().push((name.to_owned(), span.clone()));
                Ok(Value::Null)
            };
            expand_text(text, &note).ok();
        }
        Value::Array(items) => {
            for (item, at) in items.iter().zip(0..) {
                uses(item, &span.inner(at), found);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                uses(&key.as_str().into(), &span.inner(key), found);
                uses(member, &span.inner(key), found);
            }
        }
        _ => {}
    }
}

/// The text that [`expand_text`] turns back into `text`.
pub fn literal_text(text: &str) -> String {
    text.replace("${", "$${")
}

/// The value that [`expand`] turns back into `value`.
pub fn literal(value: &Value) -> Value {
    match value {
        Value::String(text) => literal_text(text).into(),
        Value::Array(items) => items.iter().map(literal).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, each)| (literal_text(key), literal(each))).collect()
        }
        other => other.clone(),
    }
}

/// What `value` expands to, if it names no variable.
pub fn without_variables(value: &Value) -> Option<Value> {
    expand(value, &|name| Err(Error::UnknownVariable(name.to_owned()))).ok()
}

/// A string as it is, and anything else as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The value of `${env.NAME}`, which from then on is a secret.
pub fn environment(name: &str, secrets: &Secrets) -> Result<Value, Error> {
    let value = std::env::var(name)
        .map_err(|_| Error::Usage(format!("the environment variable {name} is not set")))?;
    secrets.add_variable(name, &value);
    Ok(value.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn lookup(name: &str) -> Result<Value, Error> {
        if name == "n" { Ok(json!(7)) } else { Err(Error::UnknownVariable(name.into())) }
    }

    #[test]
    fn a_whole_string_keeps_the_type_and_a_part_becomes_text() {
        let expanded = expand(&json!({ "k${n}": ["${n}", "${n}-${n}", "$${n}"] }), &lookup);
        assert_eq!(expanded, Ok(json!({ "k7": [7, "7-7", "${n}"] })));
        assert_eq!(expand(&json!("${m}"), &lookup), Err(Error::UnknownVariable("m".into())));
    }

    #[test]
    fn a_literal_expands_to_itself() {
        let value = json!({ "${a}": ["${b", "$${c}", "$$${", "$"] });
        assert_eq!(expand(&literal(&value), &lookup), Ok(value));
    }
}
