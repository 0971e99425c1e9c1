//! Checking values against a peer's schema, in bounded time.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use jsonschema::error::ValidationErrorKind as ErrorKind;
use serde_json::Value;

use super::{cost, subschemas};
use crate::secrets::has_stand_in;
use crate::shard;
use crate::text::general_place;

/// Steps that checking one value may take; a few hundredths of a second.
const BUDGET: usize = 3_000_000;
/// A schema that has gone over the budget this often is given up.
const MAX_OVERRUNS: u32 = 3;
const MAX_SUBSCHEMAS: usize = 20_000;
const MAX_PROBLEMS: usize = 16;

/// Never fetches a `$ref`, and reads `format` as the annotation that it is by default.
pub struct Validator {
    compiled: jsonschema::Validator,
    /// Kept where references, size or patterns could make checking slow.
    costly: Option<Value>,
    budget: usize,
    overruns: AtomicU32,
}

/// One way in which a value breaks a schema.
pub struct Mismatch {
    pub text: String,
    /// The keyword and the place, without indexes.
    pub place: String,
    /// Whether a part of a list or object could give this where the whole would not.
    pub needs_whole: bool,
}

/// Why a schema cannot be used.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unusable {
    #[error("its schema is too large or too tangled to be checked in reasonable time")]
    TooCostly,
    #[error("its schema cannot be compiled: {0}")]
    Invalid(String),
    #[error("no value of a reasonable size was found that satisfies its schema")]
    Unsatisfied,
}

fn compile(schema: &Value) -> Result<jsonschema::Validator, Unusable> {
    let patterns = jsonschema::PatternOptions::fancy_regex().backtrack_limit(50_000);
    let options = jsonschema::options().should_validate_formats(false).with_pattern_options(patterns);
    options.build(schema).map_err(|cause| Unusable::Invalid(cause.to_string()))
}

impl Validator {
    pub fn new(schema: &Value) -> Result<Self, Unusable> {
        Self::with_budget(schema, BUDGET)
    }

    pub(super) fn with_budget(schema: &Value, budget: usize) -> Result<Self, Unusable> {
        let parts = subschemas(schema);
        if parts.len() > MAX_SUBSCHEMAS || !cost::is_within(schema, &Value::Null, budget) {
            return Err(Unusable::TooCostly);
        }
        let costly = (parts.len() > 200 || parts.into_iter().any(cost::can_be_slow)).then(|| schema.clone());
        let compiled = compile(schema).or_else(|_| compile(&with_usable_patterns(schema)))?;
        Ok(Self { compiled, costly, budget, overruns: AtomicU32::new(0) })
    }

    fn can_afford(&self, value: &Value) -> bool {
        let Some(schema) = &self.costly else { return true };
        if self.overruns.load(Relaxed) >= MAX_OVERRUNS {
            return false;
        }
        let is_within = cost::is_within(schema, value, self.budget);
        self.overruns.fetch_add(u32::from(!is_within), Relaxed);
        is_within
    }

    /// `None` if finding out would take too long.
    pub fn check(&self, value: &Value) -> Option<bool> {
        self.can_afford(value).then(|| self.compiled.is_valid(value))
    }

    pub fn accepts(&self, value: &Value) -> bool {
        self.check(value) == Some(true)
    }

    /// The first few. `None` if finding them would take too long.
    pub fn problems(&self, value: &Value) -> Option<Vec<Mismatch>> {
        if self.check(value)? {
            return Some(Vec::new());
        }
        let mut problems: Vec<Mismatch> = Vec::new();
        for error in self.compiled.iter_errors(value) {
            // A recording no longer has the characters of a hidden secret.
            let is_hidden = !matches!(error.kind(), ErrorKind::Type { .. })
                && error.instance().as_str().is_some_and(has_stand_in);
            if is_hidden || matches!(error.kind(), ErrorKind::BacktrackLimitExceeded { .. }) {
                continue;
            }
            let pointer = error.instance_path().as_str();
            let mut place = format!("{} {}", general_place(pointer), error.kind().keyword());
            if let ErrorKind::Required { property } = error.kind() {
                place += &format!(" {property}");
            }
            if problems.len() < MAX_PROBLEMS && problems.iter().all(|known| known.place != place) {
                let needs_whole = matches!(
                    error.kind(),
                    ErrorKind::MinItems { .. }
                        | ErrorKind::MinProperties { .. }
                        | ErrorKind::Contains
                        | ErrorKind::MinContains { .. }
                );
                problems.push(Mismatch { text: describe(&error), place, needs_whole });
            }
        }
        Some(problems)
    }

    /// Whether the value breaks the schema in one way and no other.
    pub fn has_one_problem(&self, value: &Value) -> bool {
        self.can_afford(value) && self.compiled.iter_errors(value).take(2).count() == 1
    }
}

fn describe(error: &jsonschema::ValidationError<'_>) -> String {
    let pointer = error.instance_path().as_str();
    format!("at `{}`: {error}", if pointer.is_empty() { "/" } else { pointer })
}

/// JavaScript takes patterns that our engine does not. Each is rewritten if it can be, and otherwise left out.
pub(super) fn with_usable_patterns(schema: &Value) -> Value {
    rewrite_patterns(schema, &|pattern| {
        let mut rewritten = pattern.replace("[^]", r"[\s\S]");
        for class in [r"\w", r"\d", r"\s"] {
            rewritten = rewritten.replace(&format!("{class}-"), &format!(r"{class}\-"));
        }
        [pattern.to_owned(), rewritten]
            .into_iter()
            .find(|pattern| compile(&serde_json::json!({ "pattern": pattern })).is_ok())
    })
}

/// The schema with each pattern replaced. `None` stands for one that matches anything.
fn rewrite_patterns(schema: &Value, rewrite: &dyn Fn(&str) -> Option<String>) -> Value {
    let inner = |schema| rewrite_patterns(schema, rewrite);
    let Value::Object(keywords) = schema else {
        return schema.as_array().map_or_else(|| schema.clone(), |all| all.iter().map(inner).collect());
    };
    let rewritten = keywords.iter().map(|(keyword, value)| {
        let value = match (keyword.as_str(), value) {
            ("const" | "enum" | "default" | "examples", _) => value.clone(),
            ("pattern", Value::String(pattern)) => rewrite(pattern).unwrap_or_default().into(),
            ("patternProperties", Value::Object(all)) => {
                // Properties that a lost pattern might name must not be held to its schema.
                let entry = |(pattern, schema): (&String, _)| {
                    rewrite(pattern).map_or((String::new(), true.into()), |usable| (usable, inner(schema)))
                };
                all.iter().map(entry).collect()
            }
            ("properties" | "$defs" | "definitions", Value::Object(all)) => {
                all.iter().map(|(name, schema)| (name, inner(schema))).collect()
            }
            _ => inner(value),
        };
        (keyword, value)
    });
    rewritten.collect()
}

/// Checks a schema against its dialect. `None` for a dialect that is not known here.
pub fn check_against_dialect(schema: &Value) -> Option<Result<(), Mismatch>> {
    let dialect = schema.get("$schema").map_or(Some("2020-12"), Value::as_str)?;
    // That a pattern is ECMA 262 is only a SHOULD, and our engine is not JavaScript's.
    let schema = &rewrite_patterns(schema, &|pattern| Some(format!("{:x}", shard::stable_hash(pattern))));
    let outcome = match dialect {
        _ if dialect.contains("2020-12") => jsonschema::draft202012::meta::validate(schema),
        _ if dialect.contains("2019-09") => jsonschema::draft201909::meta::validate(schema),
        _ if dialect.contains("draft-07") => jsonschema::draft7::meta::validate(schema),
        _ if dialect.contains("draft-06") => jsonschema::draft6::meta::validate(schema),
        _ if dialect.contains("draft-04") => jsonschema::draft4::meta::validate(schema),
        _ => return None,
    };
    let mismatch = |error: jsonschema::ValidationError<'_>| Mismatch {
        text: describe(&error),
        place: error.instance_path().as_str().to_owned(),
        needs_whole: false,
    };
    Some(outcome.map_err(mismatch))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_schema_that_multiplies_its_work_is_refused() {
        let level = |at: usize| {
            let next = json!({ "$ref": format!("#/$defs/{}", at + 1) });
            (at.to_string(), if at < 40 { json!({ "allOf": [next, next] }) } else { json!({}) })
        };
        let doubling = json!({ "$ref": "#/$defs/0", "$defs": (0..=40).map(level).collect::<Value>() });
        assert!(matches!(Validator::new(&doubling), Err(Unusable::TooCostly)));

        let list = json!({ "type": "array", "items": { "$ref": "#" } });
        let branching = Validator::new(&json!({ "anyOf": [list, list, list] })).unwrap();
        assert_eq!(branching.check(&json!([[[]]])), Some(true));
        assert_eq!(branching.check(&(0..60).fold(json!(1), |inner, _| json!([inner]))), None);
    }

    #[test]
    fn a_pattern_that_only_javascript_takes_costs_no_schema() {
        for (pattern, refuses_space) in [(r"^[\w-.]+$", true), ("^[^]*$", false), ("(?<", false)] {
            let schema = json!({ "$schema": "http://json-schema.org/draft-07/schema#", "type": "string", "pattern": pattern });
            let validator = Validator::new(&schema).unwrap();
            assert_eq!(
                [json!("a-b"), json!(7), json!(" ")].map(|value| validator.accepts(&value)),
                [true, false, !refuses_space]
            );
            assert!(check_against_dialect(&schema).unwrap().is_ok());
        }
    }
}
