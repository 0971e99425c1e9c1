//! Arguments that are tried on a tool, with where each value came from.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Map, Value};

use super::slot::Slot;
use crate::json::child_pointer;
use crate::script::Save;
use crate::wire::message::members;

#[derive(Clone, Debug, Default)]
pub struct Candidate {
    pub value: Value,
    pub needs: BTreeSet<usize>,
    pub capture: Option<(usize, Save)>,
    /// Whether it names something that exists.
    pub is_fact: bool,
    /// Whether any other text would do as well.
    pub is_arbitrary: bool,
    /// Whether a call has succeeded with it under the same name.
    pub is_proven: bool,
}

impl Candidate {
    pub fn of(value: impl Into<Value>) -> Self {
        Self { value: value.into(), ..Self::default() }
    }
}

/// Arguments to try.
#[derive(Clone, Debug, Default)]
pub struct Attempt {
    pub arguments: Value,
    pub(super) choices: Vec<(Slot, Candidate)>,
    /// The pointer and name of each optional argument that was left out.
    pub(super) left_out: Vec<(String, String)>,
    /// The slots that have a value left to try.
    pub(super) open: HashSet<String>,
}

impl Attempt {
    pub fn of(arguments: Value) -> Self {
        Self { arguments, ..Self::default() }
    }

    /// The top-level arguments that hold something which other text could not replace.
    pub fn essential(&self) -> Map<String, Value> {
        let is_essential = |name: &str| {
            let own = child_pointer("", name);
            let inside = |slot: &Slot| slot.pointer == own || slot.pointer.starts_with(&format!("{own}/"));
            let given: Vec<_> = self.choices.iter().filter(|(slot, _)| inside(slot)).collect();
            given.is_empty()
                || given
                    .iter()
                    .any(|(slot, chosen)| slot.takes("string") && !chosen.is_arbitrary || chosen.is_fact)
        };
        members(&self.arguments)
            .filter(|(name, _)| is_essential(name))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    }
}
