//! One place in a tool's arguments that takes a single value.

use std::borrow::Cow;

use serde_json::Value;

use super::names::{Meaning, is_among, stems};
use crate::schema::{flatten, types_of};
use crate::wire::message::items;

#[derive(Clone, Debug)]
pub struct Slot {
    pub pointer: String,
    /// That of the nearest property around it.
    pub name: String,
    pub words: Vec<String>,
    pub description: String,
    /// Without references and combinators.
    pub schema: Value,
    pub meaning: Meaning,
}

impl Slot {
    pub fn new(tool: &str, pointer: &str, name: &str, description: &str, schema: &Value) -> Self {
        Self {
            pointer: pointer.to_owned(),
            name: name.to_owned(),
            words: stems(name),
            description: description.to_owned(),
            schema: schema.clone(),
            meaning: Meaning::of(name, description, tool),
        }
    }

    pub fn takes(&self, kind: &str) -> bool {
        let types = types_of(&self.schema);
        types.contains(&kind) || types.is_empty() && kind == "string"
    }

    pub fn takes_numbers(&self) -> bool {
        self.takes("integer") || self.takes("number")
    }

    /// Whether it is one end of something between two things, as in a transfer or a relation.
    pub fn is_endpoint(&self) -> bool {
        let has_side = self
            .words
            .first()
            .is_some_and(|first| is_among(first, "from to source target parent child src dst"));
        has_side && matches!(self.meaning, Meaning::Id | Meaning::Name | Meaning::Other)
    }

    /// Whether the schema names every value that it takes.
    pub fn is_closed(&self) -> bool {
        self.schema.get("enum").or(self.schema.get("const")).is_some() || self.takes("boolean")
    }
}

/// A schema as its first branch that takes more than `null`.
pub fn first_branch<'a>(root: &'a Value, schema: &'a Value) -> Cow<'a, Value> {
    let branches = schema.get("anyOf").or(schema.get("oneOf")).map_or(&[][..], items);
    let mut first = branches.iter().position(|branch| branch["type"] != "null");
    flatten(root, schema, &mut |_| first.take().unwrap_or(0))
}
