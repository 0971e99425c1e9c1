//! Whether one schema takes every value that another takes, decided by their structure at any depth.
//!
//! No gap means that it has been proved. What cannot be proved is a gap too, so no change passes unseen.

mod alternatives;
mod compound;
mod patterns;
mod scalars;

use std::collections::HashSet;

use serde_json::Value;

use self::alternatives::{Alternative, JsonType};
use super::words;
use crate::schema::{resolve, subschemas};
use crate::wire::message::{items, members};

/// Pairs of subschemas that one comparison may look at.
const MAX_STEPS: usize = 200_000;
const MAX_DEPTH: usize = 200;
const MAX_GAPS: usize = 32;
/// The keywords that count only if the other schema has the very same.
const OPAQUE: [&[&str]; 5] = [
    &["not"],
    &["if", "then", "else"],
    &["contains", "minContains", "maxContains"],
    &["dependentSchemas"],
    &["dependencies"],
];
/// These depend on all that stands around them.
const CONTEXTUAL: [&str; 4] = ["unevaluatedProperties", "unevaluatedItems", "$dynamicRef", "$recursiveRef"];

/// A place where the outer schema may refuse what the inner one takes.
#[derive(Debug)]
pub struct Gap {
    /// Property names, with `*` for any item or other member.
    pub place: String,
    pub keyword: String,
    /// False where the two could not be compared.
    pub is_certain: bool,
    /// Values for the whole schema that may prove it.
    pub candidates: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    /// The old schema is the inner one. A client sends only the members that it named.
    Input,
    /// The new schema is the inner one. A client reads only the members that the old one named.
    Output,
}

pub fn gaps(inner: &Value, outer: &Value, direction: Direction) -> Vec<Gap> {
    let mut comparison = Comparison {
        inner_root: inner,
        outer_root: outer,
        direction,
        steps: 0,
        assumed: Vec::new(),
        proved: HashSet::new(),
        depth: 0,
    };
    comparison.schemas(&[inner], outer)
}

struct Comparison<'a> {
    inner_root: &'a Value,
    outer_root: &'a Value,
    direction: Direction,
    steps: usize,
    /// The pairs that are being compared. Meeting one again, further inside a value, adds nothing.
    assumed: Vec<Pair>,
    proved: HashSet<Pair>,
    /// How many lists and objects surround the values being compared.
    depth: usize,
}

/// Subschemas by their addresses.
type Pair = (Vec<usize>, usize);

fn address(schema: &Value) -> usize {
    std::ptr::from_ref(schema) as usize
}

impl Gap {
    fn certain(keyword: &str, candidates: Vec<Value>) -> Self {
        Self { place: String::new(), keyword: keyword.to_owned(), is_certain: true, candidates }
    }

    fn unknown(keyword: &str) -> Self {
        Self { is_certain: false, ..Self::certain(keyword, Vec::new()) }
    }
}

impl<'a> Comparison<'a> {
    /// `inner` are schemas that all hold for a value.
    fn schemas(&mut self, inner: &[&'a Value], outer: &'a Value) -> Vec<Gap> {
        let pair = (inner.iter().map(|part| address(part)).collect(), address(outer));
        if self.assumed.contains(&pair)
            || self.proved.contains(&pair)
            || inner.iter().any(|part| self.is_same(part, outer))
        {
            return Vec::new();
        }
        let Some(alternatives) =
            alternatives::of(self.inner_root, inner).filter(|_| self.assumed.len() < MAX_DEPTH)
        else {
            return vec![Gap::unknown("anyOf")];
        };
        self.assumed.push(pair.clone());
        let mut gaps: Vec<Gap> = Vec::new();
        for alternative in &alternatives {
            for mut gap in self.alternative(alternative, outer, 0) {
                if gap.place.is_empty() {
                    gap.candidates
                        .extend(alternative.samples(self.inner_root, if gap.is_certain { 2 } else { 40 }));
                }
                let has_room = gaps.len() < MAX_GAPS;
                match gaps
                    .iter_mut()
                    .find(|known| (&known.place, &known.keyword) == (&gap.place, &gap.keyword))
                {
                    Some(known) if known.candidates.len() < 100 => known.candidates.extend(gap.candidates),
                    None if has_room => gaps.push(gap),
                    _ => {}
                }
            }
        }
        self.assumed.pop();
        // A proof may rest on an assumption that turns out to be wrong, so a gap takes all of them back.
        if gaps.is_empty() {
            self.proved.insert(pair);
        } else {
            self.proved.clear();
        }
        gaps
    }

    /// `nesting` counts the references and combinators of `outer` that have been followed for this one value.
    fn alternative(&mut self, inner: &Alternative<'a>, outer: &'a Value, nesting: usize) -> Vec<Gap> {
        self.steps += 1;
        if self.steps > MAX_STEPS || nesting > 32 {
            return vec![Gap::unknown("$ref")];
        } else if *outer == false {
            return vec![Gap::certain("false", Vec::new())];
        } else if !outer.is_object() || inner.parts.iter().any(|part| self.is_same(part, outer)) {
            return Vec::new();
        }
        let mut gaps = scalars::gaps(inner, outer);
        if gaps.iter().any(|gap| gap.keyword == "type") {
            return gaps;
        }
        match inner.kind {
            JsonType::Object => gaps.extend(self.object(inner, outer)),
            JsonType::Array => gaps.extend(self.array(inner, outer)),
            _ => {}
        }
        if let Some(reference) = outer["$ref"].as_str() {
            match resolve(self.outer_root, reference) {
                Some(target) => gaps.extend(self.alternative(inner, target, nesting + 1)),
                None if inner.values("$ref").any(|own| own == reference) => {}
                None => gaps.push(Gap::unknown("$ref")),
            }
        }
        for part in items(&outer["allOf"]) {
            gaps.extend(self.alternative(inner, part, nesting + 1));
        }
        for keyword in ["anyOf", "oneOf"] {
            if outer.get(keyword).is_some() && !self.has_same(inner, outer, &[keyword]) {
                gaps.extend(self.branches(inner, outer, keyword, nesting + 1));
            }
        }
        for group in OPAQUE {
            if outer.get(group[0]).is_some() && !self.has_same(inner, outer, group) {
                gaps.push(Gap::unknown(group[0]));
            }
        }
        for keyword in CONTEXTUAL {
            if outer.get(keyword).is_some_and(|given| *given != true) {
                gaps.push(Gap::unknown(keyword));
            }
        }
        gaps
    }

    fn branches(
        &mut self,
        inner: &Alternative<'a>,
        outer: &'a Value,
        keyword: &str,
        nesting: usize,
    ) -> Vec<Gap> {
        let mut possible: Vec<&Value> = items(&outer[keyword]).iter().collect();
        possible.retain(|branch| !inner.excludes(self.inner_root, self.outer_root, branch));
        if possible.is_empty() {
            return vec![Gap::certain(keyword, Vec::new())];
        } else if let [only] = possible[..] {
            return self.alternative(inner, only, nesting);
        } else if keyword == "oneOf" {
            // A value might fit two of them.
            return vec![Gap::unknown(keyword)];
        }
        let mut candidates = Vec::new();
        for branch in possible {
            let gaps = self.alternative(inner, branch, nesting);
            if gaps.is_empty() {
                return gaps;
            }
            candidates.extend(gaps.into_iter().flat_map(|gap| gap.candidates));
        }
        // Several branches together may take what none does alone.
        vec![Gap { candidates, ..Gap::unknown(keyword) }]
    }

    /// Whether one part of `inner` has these keywords just as `outer` has them.
    fn has_same(&self, inner: &Alternative<'a>, outer: &'a Value, keywords: &[&str]) -> bool {
        let only = |schema: &Value| -> Value {
            members(schema)
                .filter(|(keyword, _)| keywords.contains(&keyword.as_str()))
                .map(|(keyword, value)| (keyword, value.clone()))
                .collect()
        };
        inner
            .parts
            .iter()
            .any(|part| part.get(keywords[0]).is_some() && self.is_same(&only(part), &only(outer)))
    }

    /// Whether two subschemas say the same, with all that they refer to.
    fn is_same(&self, inner: &Value, outer: &Value) -> bool {
        let mut pending = vec![(inner, outer)];
        let mut followed = HashSet::new();
        while let Some((inner, outer)) = pending.pop() {
            if !words::is_same_but_for_words(inner, outer) {
                return false;
            }
            for part in subschemas(inner) {
                if part.get("$dynamicRef").or(part.get("$recursiveRef")).is_some() {
                    return self.inner_root == self.outer_root;
                }
                let Some(reference) = part["$ref"].as_str().filter(|reference| followed.insert(*reference))
                else {
                    continue;
                };
                match (resolve(self.inner_root, reference), resolve(self.outer_root, reference)) {
                    (Some(inner), Some(outer)) => pending.push((inner, outer)),
                    (None, None) => {}
                    _ => return false,
                }
            }
        }
        true
    }
}
