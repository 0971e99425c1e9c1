//! A schema as alternatives, each of one type and with no combinator. Together they take at least all that it takes.

use serde_json::{Value, json};

use crate::json::is_equal;
use crate::schema;
use crate::schema::resolve;
use crate::wire::message::{items, members};

const MAX_ALTERNATIVES: usize = 5_000;

#[derive(Clone, Copy, PartialEq)]
pub enum JsonType {
    Null,
    Boolean,
    Integer,
    /// A number that is no integer.
    Fraction,
    String,
    Array,
    Object,
}

impl JsonType {
    const ALL: [Self; 7] =
        [Self::String, Self::Integer, Self::Fraction, Self::Boolean, Self::Object, Self::Array, Self::Null];

    pub fn name(self) -> &'static str {
        ["null", "boolean", "integer", "number", "string", "array", "object"][self as usize]
    }

    fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Boolean,
            Value::Number(number) if number.as_f64().is_some_and(|number| number.fract() == 0.0) => {
                Self::Integer
            }
            Value::Number(_) => Self::Fraction,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
        }
    }

    pub fn is_allowed_by(self, schema: &Value) -> bool {
        let names = |name: &Value| name == self.name() || self == Self::Integer && name == "number";
        schema.get("type").is_none_or(|types| names(types) || items(types).iter().any(names))
    }
}

#[derive(Clone)]
pub struct Alternative<'a> {
    pub kind: JsonType,
    /// The schemas that all hold. Their references and combinators have been followed.
    pub parts: Vec<&'a Value>,
    /// The only value, where it comes from `enum` or `const`, or is a boolean or null.
    pub only: Option<&'a Value>,
}

/// The values that `enum` or `const` leave.
fn listed_values(schema: &Value) -> Option<&[Value]> {
    schema.get("const").map(std::slice::from_ref).or_else(|| Some(schema["enum"].as_array()?.as_slice()))
}

/// `None` if there are too many.
pub fn of<'a>(root: &'a Value, schemas: &[&'a Value]) -> Option<Vec<Alternative<'a>>> {
    static BOOLEANS: [Value; 2] = [Value::Bool(true), Value::Bool(false)];
    let mut alternatives = Vec::new();
    for parts in conjunctions(root, schemas)? {
        for kind in JsonType::ALL.into_iter().filter(|kind| parts.iter().all(|part| kind.is_allowed_by(part)))
        {
            let all_of_kind = match kind {
                JsonType::Null => Some(std::slice::from_ref(&Value::Null)),
                JsonType::Boolean => Some(&BOOLEANS[..]),
                _ => None,
            };
            let mut lists = parts.iter().filter_map(|part| listed_values(part)).chain(all_of_kind);
            let Some(first) = lists.next() else {
                alternatives.push(Alternative { kind, parts: parts.clone(), only: None });
                continue;
            };
            for value in first.iter().filter(|value| JsonType::of(value) == kind) {
                if value.is_object()
                    || value.is_array()
                    || lists.clone().all(|list| list.iter().any(|other| is_equal(other, value)))
                {
                    alternatives.push(Alternative { kind, parts: parts.clone(), only: Some(value) });
                }
            }
        }
    }
    Some(alternatives)
}

/// Each way through the combinators, as the schemas that then hold.
fn conjunctions<'a>(root: &'a Value, schemas: &[&'a Value]) -> Option<Vec<Vec<&'a Value>>> {
    // Before 2019-09, what stands beside `$ref` does not count.
    let ignores_siblings = root["$schema"].as_str().is_some_and(|dialect| dialect.contains("draft-0"));
    // What holds so far, what is still to be followed, and the lists of which one has to be chosen.
    let mut open = vec![(Vec::<&Value>::new(), schemas.to_vec(), Vec::<&[Value]>::new())];
    let mut done = Vec::new();
    let mut steps = 0;
    'ways: while let Some((mut parts, mut pending, mut choices)) = open.pop() {
        while let Some(schema) = pending.pop() {
            steps += 1;
            if steps > 20 * MAX_ALTERNATIVES {
                return None;
            } else if *schema == false {
                continue 'ways;
            } else if parts.iter().any(|known| std::ptr::eq(*known, schema)) {
                continue;
            }
            let target = schema["$ref"].as_str().and_then(|reference| resolve(root, reference));
            pending.extend(target);
            if target.is_none() || !ignores_siblings {
                parts.push(schema);
                pending.extend(items(&schema["allOf"]));
                choices.extend(
                    ["anyOf", "oneOf"]
                        .iter()
                        .filter_map(|keyword| Some(schema[keyword].as_array()?.as_slice())),
                );
            }
        }
        match choices.pop() {
            Some(branches) => open
                .extend(branches.iter().rev().map(|branch| (parts.clone(), vec![branch], choices.clone()))),
            None => done.push(parts),
        }
        if done.len() + open.len() > MAX_ALTERNATIVES {
            return None;
        }
    }
    Some(done)
}

impl<'a> Alternative<'a> {
    /// What the parts give for a keyword.
    pub fn values(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.parts.iter().filter_map(move |part| part.get(keyword))
    }

    pub fn requires(&self, name: &str) -> bool {
        self.values("required").flat_map(items).any(|required| required == name)
    }

    /// The schemas that the parts give for a property by name.
    pub fn property(&self, name: &str) -> Vec<&'a Value> {
        self.values("properties").filter_map(|all| all.get(name)).collect()
    }

    pub fn samples(&self, root: &Value, count: usize) -> Vec<Value> {
        if let Some(only) = self.only {
            return vec![only.clone()];
        }
        let own_keywords = |part: &&Value| -> Value {
            let own = members(part).filter(|(keyword, _)| {
                !["$ref", "allOf", "anyOf", "oneOf", "type", "$defs"].contains(&keyword.as_str())
            });
            own.map(|(keyword, value)| (keyword, value.clone())).collect()
        };
        let parts: Vec<Value> = self.parts.iter().map(own_keywords).collect();
        let mut made = schema::samples(root, &json!({ "type": self.kind.name(), "allOf": parts }), count);
        if self.kind == JsonType::Fraction {
            let halves: Vec<Value> = made
                .iter()
                .filter_map(Value::as_f64)
                .flat_map(|near| [near + 0.5, near - 0.5])
                .map(Value::from)
                .collect();
            made.extend(halves);
        }
        made
    }

    /// Whether no value of this alternative fits `other`: by type, by value, or by a property that tells them apart.
    pub fn excludes(&self, root: &'a Value, other_root: &Value, other: &Value) -> bool {
        let Some(others) = of(other_root, &[other]) else { return false };
        others.iter().all(|other| {
            let has_other_tag = |name: &str| {
                let pair = of(root, &self.property(name)).zip(of(other_root, &other.property(name)));
                pair.is_some_and(|(own, theirs)| {
                    own.iter().all(|one| theirs.iter().all(|another| one.differs_from(another)))
                })
            };
            let mut required = self
                .values("required")
                .chain(other.values("required"))
                .flat_map(items)
                .filter_map(Value::as_str);
            self.differs_from(other) || self.kind == JsonType::Object && required.any(has_other_tag)
        })
    }

    fn differs_from(&self, other: &Alternative<'_>) -> bool {
        let is_scalar = !matches!(self.kind, JsonType::Object | JsonType::Array);
        self.kind != other.kind
            || is_scalar && self.only.zip(other.only).is_some_and(|(a, b)| !is_equal(a, b))
    }
}
