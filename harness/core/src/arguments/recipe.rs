//! A call that succeeded, with the earlier calls that it needs, in a form that can be played again.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::fresh;
use super::names::Verb;
use crate::json;
use crate::script::{Action, ExpectedOutcome, Save, Step, ToolCall};
use crate::template;

/// An argument whose value an earlier call's reply gives.
#[derive(Clone, Debug)]
pub struct Link {
    pub pointer: String,
    pub source: usize,
    pub save: Save,
}

/// How far apart the labels and numbers of a call and its twins are.
const TWIN_DISTANCE: u32 = 10_000;

impl Link {
    /// The same value, for another argument.
    pub fn at(&self, pointer: String) -> Self {
        Self { pointer, ..self.clone() }
    }

    pub fn variable(&self) -> String {
        let place = serde_json::to_string(&self.save).unwrap_or_default();
        format!("v{}_{:03x}", self.source, crate::shard::stable_hash(&place) % 0x1000)
    }
}

#[derive(Clone, Debug, Default)]
pub struct LearnedCall {
    /// Its place among all learned calls.
    pub number: usize,
    pub tool: String,
    pub verb: Verb,
    /// As a scenario writes them, with `${run}` and `${scratch}`, but with the old values where a link gives new ones.
    pub with: Value,
    pub links: Vec<Link>,
    pub needs: BTreeSet<usize>,
    /// The fresh names that it was the first to send.
    pub own_labels: Vec<u32>,
}

#[derive(Clone, Debug)]
pub struct Recipe {
    pub setup: Vec<LearnedCall>,
    pub call: LearnedCall,
    /// A longer set-up, for a call that also depends on something that its arguments do not name.
    pub all_before: Vec<LearnedCall>,
}

impl LearnedCall {
    /// The step, which saves what the links of `later` need.
    pub fn step<'a>(&self, later: impl IntoIterator<Item = &'a Self>) -> Step {
        let mut with = self.with.clone();
        for link in &self.links {
            if let Some(place) = with.pointer_mut(&link.pointer) {
                *place = format!("${{{}}}", link.variable()).into();
            }
        }
        if with.as_object().is_some_and(|all| all.is_empty()) {
            with = Value::Null;
        }
        let call = ToolCall { tool: template::literal_text(&self.tool), with, ..ToolCall::default() };
        let mut step = Step { outcome: Some(ExpectedOutcome::Any), ..Action::Call(call).into() };
        for link in later.into_iter().flat_map(|call| &call.links).filter(|link| link.source == self.number) {
            step.save.insert(link.variable(), link.save.clone());
        }
        step
    }

    /// Every label that it sends, or looks for in an earlier reply.
    pub fn labels(&self) -> Vec<u32> {
        let saves: Vec<&Save> = self.links.iter().map(|link| &link.save).collect();
        fresh::labels_in(&serde_json::json!([self.with, saves]).to_string(), "${run}")
    }

    /// The twin of that number: another call, with new names in place of `labels`.
    pub fn renewed(&self, labels: &[u32], twin: u32) -> Self {
        self.shifted(labels, &[self.number], twin)
    }

    fn shifted(&self, labels: &[u32], calls: &[usize], twin: u32) -> Self {
        let offset = twin * TWIN_DISTANCE;
        self.mapped(&|label| if labels.contains(&label) { label + offset } else { label }, &|number| {
            if calls.contains(&number) { number + offset as usize } else { number }
        })
    }

    /// The call with a fixed value in one place.
    pub fn with_value(&self, pointer: &str, value: Value) -> Self {
        let mut changed = self.clone();
        changed.links.retain(|link| link.pointer != pointer);
        if let Some(place) = changed.with.pointer_mut(pointer) {
            *place = value;
        }
        changed
    }

    /// The call with the values that `other` has for the same arguments.
    pub fn with_arguments_of(mut self, other: &Self) -> Self {
        for (name, value) in self.with.as_object_mut().into_iter().flatten() {
            *value = other.with[name].clone();
        }
        self.links =
            other.links.iter().filter(|link| self.with.pointer(&link.pointer).is_some()).cloned().collect();
        self
    }

    /// The same call with the labels and the numbers of calls that these tables give. Others stay as they are.
    pub fn renumbered(&self, labels: &BTreeMap<u32, u32>, numbers: &BTreeMap<usize, usize>) -> Self {
        self.mapped(&|label| labels.get(&label).copied().unwrap_or(label), &|number| {
            numbers.get(&number).copied().unwrap_or(number)
        })
    }

    /// The same call with other labels, and linked to other calls.
    fn mapped(&self, label: &dyn Fn(u32) -> u32, number: &dyn Fn(usize) -> usize) -> Self {
        let rename = |text: &str| fresh::renamed(text, |nonce, old| fresh::name(nonce, label(old)));
        let link = |link: &Link| Link {
            pointer: link.pointer.clone(),
            source: number(link.source),
            save: link.save.map_texts(&rename),
        };
        Self {
            number: number(self.number),
            with: json::map_texts(&self.with, &rename),
            links: self.links.iter().map(link).collect(),
            needs: self.needs.iter().copied().map(number).collect(),
            own_labels: self.own_labels.iter().copied().map(label).collect(),
            ..self.clone()
        }
    }
}

impl Recipe {
    /// The call that makes what the last one works on.
    pub fn thing(&self) -> Option<&LearnedCall> {
        self.setup.iter().rfind(|call| call.verb != Verb::Read)
    }

    /// The same call on a second such thing, with the set-up that is needed beside this recipe's.
    pub fn on_twin_thing(&self, twin: u32) -> Option<Self> {
        let thing = self.thing().filter(|thing| !thing.own_labels.is_empty())?;
        let rest: Vec<&LearnedCall> = self.calls().skip_while(|call| call.number != thing.number).collect();
        let labels: Vec<u32> = rest.iter().flat_map(|call| call.own_labels.iter().copied()).collect();
        let numbers: Vec<usize> = rest.iter().map(|call| call.number).collect();
        let mut setup: Vec<LearnedCall> =
            rest.iter().map(|call| call.shifted(&labels, &numbers, twin)).collect();
        Some(Self { call: setup.pop()?, setup, all_before: Vec::new() })
    }

    /// The recipe on the things that `made` has made, and for its own thing on `thing`. What is left of it is a twin.
    pub fn fitted_to(&self, made: &[LearnedCall], thing: Option<&LearnedCall>, twin: u32) -> Self {
        let offset = twin * TWIN_DISTANCE;
        let mut labels: BTreeMap<u32, u32> = BTreeMap::new();
        let mut numbers: BTreeMap<usize, usize> = BTreeMap::new();
        let mut taken = Vec::new();
        let mut left = Vec::new();
        for own in self.setup.iter().rev().chain([&self.call]) {
            let is_like = |other: &&LearnedCall| other.tool == own.tool && !taken.contains(&other.number);
            // A part belongs to one whole, so the whole is the one that the part needs.
            let is_needed = |other: &&LearnedCall| {
                made.iter().any(|part| taken.contains(&part.number) && part.needs.contains(&other.number))
            };
            let likeliest = thing
                .filter(is_like)
                .or(made.iter().filter(is_like).find(is_needed))
                .or(made.iter().find(is_like));
            let is_set_up_write = own.verb != Verb::Read && own.number != self.call.number;
            if is_set_up_write
                && let Some(other) = likeliest
                && let Some(pairs) = same_places(own, other)
            {
                labels.extend(pairs);
                numbers.insert(own.number, other.number);
                taken.push(other.number);
            } else {
                labels.extend(own.own_labels.iter().map(|label| (*label, label + offset)));
                numbers.insert(own.number, own.number + offset as usize);
                left.push(own.number);
            }
        }
        let fit = |call: &LearnedCall| call.renumbered(&labels, &numbers);
        let setup = self.setup.iter().filter(|call| left.contains(&call.number)).map(fit).collect();
        Self { setup, call: fit(&self.call), all_before: Vec::new() }
    }

    pub fn calls(&self) -> impl Iterator<Item = &LearnedCall> + Clone {
        self.setup.iter().chain([&self.call])
    }

    pub fn setup_steps(&self) -> Vec<Step> {
        self.setup.iter().map(|call| call.step(self.calls())).collect()
    }
}

/// For each of the labels that `own` brings in, the one that `other` has in the same place. `None` if they have no place in common.
fn same_places(own: &LearnedCall, other: &LearnedCall) -> Option<Vec<(u32, u32)>> {
    let mut pairs = Vec::new();
    for (pointer, text) in json::texts_in(&own.with) {
        let theirs = other.with.pointer(&pointer).and_then(Value::as_str).unwrap_or_default();
        let both = fresh::labels_in(text, "${run}").into_iter().zip(fresh::labels_in(theirs, "${run}"));
        pairs.extend(both.filter(|(label, _)| own.own_labels.contains(label)));
    }
    (!pairs.is_empty() || own.own_labels.is_empty()).then_some(pairs)
}
