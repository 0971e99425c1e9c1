//! How long checking a value could take at worst. References and combinators let a small schema multiply its work.

use serde_json::Value;

use super::resolve;
use crate::wire::message::{items, members};

const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
/// How many references and combinators may apply to one value, one inside the other.
const MAX_NESTING: usize = 48;
/// The steps that stand for a pattern that may backtrack, and for a search through the whole schema.
const SLOW_STEP: usize = 200;

/// Whether checking against this subschema can take more than a step.
pub fn can_be_slow(schema: &Value) -> bool {
    REFERENCES.iter().any(|keyword| schema.get(keyword).is_some())
        || may_backtrack(&schema["pattern"])
        || schema.get("unevaluatedProperties").or(schema.get("unevaluatedItems")).is_some()
}

fn may_backtrack(pattern: &Value) -> bool {
    pattern
        .as_str()
        .is_some_and(|pattern| ["(?=", "(?!", "(?<", "\\1", "\\k"].iter().any(|sign| pattern.contains(sign)))
}

pub fn is_within(schema: &Value, value: &Value, budget: usize) -> bool {
    Meter { root: schema, budget }.walk(schema, value, 0).is_some()
}

struct Meter<'a> {
    root: &'a Value,
    budget: usize,
}

impl Meter<'_> {
    fn spend(&mut self, steps: usize) -> Option<()> {
        self.budget = self.budget.checked_sub(steps)?;
        Some(())
    }

    /// Visits every pair of a subschema and a value that a validator could, with no short cut.
    fn walk(&mut self, schema: &Value, value: &Value, nesting: usize) -> Option<()> {
        self.spend(1)?;
        if nesting > MAX_NESTING {
            return None;
        }
        // To know what is unevaluated, a validator goes through the other keywords again.
        let passes =
            1 + usize::from(schema.get("unevaluatedProperties").or(schema.get("unevaluatedItems")).is_some());
        for (keyword, inner) in (0..passes).flat_map(|_| members(schema)) {
            self.keyword(keyword, inner, value, nesting)?;
        }
        Some(())
    }

    fn keyword(&mut self, keyword: &str, inner: &Value, value: &Value, nesting: usize) -> Option<()> {
        let member_values = || members(value).map(|(_, member)| member);
        match keyword {
            _ if REFERENCES.contains(&keyword) => {
                let reference = inner.as_str().unwrap_or_default();
                self.spend(if reference.starts_with("#/") || reference == "#" { 1 } else { SLOW_STEP })?;
                resolve(self.root, reference).map_or(Some(()), |target| self.walk(target, value, nesting + 1))
            }
            "allOf" | "anyOf" | "oneOf" => {
                items(inner).iter().try_for_each(|part| self.walk(part, value, nesting + 1))
            }
            "not" | "if" | "then" | "else" => self.walk(inner, value, nesting + 1),
            "dependentSchemas" | "dependencies" => {
                members(inner).try_for_each(|(_, part)| self.walk(part, value, nesting + 1))
            }
            "properties" => members(value).try_for_each(|(name, member)| self.walk(&inner[name], member, 0)),
            "patternProperties" => members(inner)
                .try_for_each(|(_, part)| member_values().try_for_each(|member| self.walk(part, member, 0))),
            "additionalProperties" | "unevaluatedProperties" => {
                member_values().try_for_each(|member| self.walk(inner, member, 0))
            }
            "propertyNames" => {
                members(value).try_for_each(|(name, _)| self.walk(inner, &name.as_str().into(), 0))
            }
            "prefixItems" | "items" if inner.is_array() => {
                items(inner).iter().zip(items(value)).try_for_each(|(part, item)| self.walk(part, item, 0))
            }
            "items" | "additionalItems" | "unevaluatedItems" | "contains" => {
                items(value).iter().try_for_each(|item| self.walk(inner, item, 0))
            }
            "pattern" if value.is_string() && may_backtrack(inner) => self.spend(SLOW_STEP),
            "enum" | "required" => self.spend(items(inner).len() / 16),
            _ => Some(()),
        }
    }
}
