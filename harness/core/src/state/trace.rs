//! What the steps of one run did, and what the reads showed after each.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::answer::{Answer, Difference, differences, markers_in};
use super::features::Label;
use crate::arguments::fresh;
use crate::json;
use crate::script::Step;
use crate::template;
use crate::yaml::Span;

#[derive(Clone, Debug)]
pub struct TracedCall {
    /// As the scenario writes them.
    pub arguments: Value,
    /// The markers that it is the first to send.
    pub own: BTreeSet<Label>,
    /// The markers of the earlier things that it names, by themselves or by their ids.
    pub uses: BTreeSet<Label>,
    pub answer: Answer,
}

#[derive(Clone, Debug, Default)]
pub enum Happening {
    /// One call, or several that overlap.
    Calls(Vec<TracedCall>),
    Restart,
    #[default]
    Nothing,
}

#[derive(Clone, Debug, Default)]
pub struct Moment {
    pub happening: Happening,
    /// The answer of each read afterwards. It is empty where none was made.
    pub snapshot: Vec<Answer>,
}

#[derive(Clone, Debug, Default)]
pub struct Trace {
    pub nonce: String,
    /// The first is the state before any step.
    pub moments: Vec<Moment>,
    /// The last snapshot, taken once more, to tell what changes by itself.
    pub repeated: Vec<Answer>,
    sent: BTreeSet<Label>,
    /// For each saved variable, the markers of the thing that it names.
    saved: BTreeMap<String, BTreeSet<Label>>,
}

fn written_labels(written: &Value) -> BTreeSet<Label> {
    fresh::labels_in(&written.to_string(), "${run}").into_iter().collect()
}

impl TracedCall {
    pub fn tool(&self) -> &str {
        &self.answer.source
    }

    /// Whether it sends one of these markers itself.
    pub(super) fn sends_any(&self, labels: &BTreeSet<Label>) -> bool {
        !written_labels(&self.arguments).is_disjoint(labels)
    }

    /// Each of its own markers, with the name of the argument that holds it.
    pub(super) fn own_arguments(&self) -> Vec<(String, Label)> {
        let mut found = Vec::new();
        for (pointer, text) in json::texts_in(&self.arguments) {
            let name = json::last_key(&pointer);
            let own = fresh::labels_in(text, "${run}").into_iter().filter(|label| self.own.contains(label));
            found.extend(own.map(|label| (name.to_owned(), label)));
        }
        found
    }
}

impl Moment {
    pub fn calls(&self) -> &[TracedCall] {
        if let Happening::Calls(calls) = &self.happening { calls } else { &[] }
    }

    /// Its call, if it has exactly one.
    pub fn call(&self) -> Option<&TracedCall> {
        if let [only] = self.calls() { Some(only) } else { None }
    }

    pub fn markers(&self) -> BTreeSet<Label> {
        markers_in(&self.snapshot)
    }
}

impl Trace {
    pub fn new(nonce: &str) -> Self {
        Self { nonce: nonce.to_owned(), moments: vec![Moment::default()], ..Self::default() }
    }

    /// Adds steps that were sent together, each with its arguments and its answer.
    pub fn add_calls(&mut self, made: Vec<(&Step, Value, Answer)>) {
        let mut calls = Vec::new();
        for (step, arguments, answer) in made {
            let (mut uses, own): (BTreeSet<Label>, BTreeSet<Label>) =
                written_labels(&arguments).into_iter().partition(|label| self.sent.contains(label));
            let mut variables = Vec::new();
            template::uses(&arguments, &Span::default(), &mut variables);
            uses.extend(variables.iter().filter_map(|(name, _)| self.saved.get(name)).flatten());
            for (name, save) in &step.save {
                // A read with no arguments may give the id of the one thing that it shows.
                let only_shown = if let [only] = answer.order[..] { [only].into() } else { BTreeSet::new() };
                let likeliest = [written_labels(&json!(save)), own.clone(), uses.clone(), only_shown];
                self.saved.insert(
                    name.clone(),
                    likeliest.into_iter().find(|labels| !labels.is_empty()).unwrap_or_default(),
                );
            }
            calls.push(TracedCall { arguments, own, uses, answer });
        }
        self.sent.extend(calls.iter().flat_map(|call| &call.own));
        self.moments.push(Moment { happening: Happening::Calls(calls), snapshot: Vec::new() });
    }

    pub fn add_restart(&mut self) {
        self.moments.push(Moment { happening: Happening::Restart, snapshot: Vec::new() });
    }

    /// Replaces that of the last moment, so that one taken after a pause counts instead of one taken before.
    pub fn set_snapshot(&mut self, snapshot: Vec<Answer>) {
        if let Some(last) = self.moments.last_mut() {
            last.snapshot = snapshot;
        }
    }

    pub fn last_snapshot(&self) -> &[Answer] {
        self.moments.last().map_or(&[], |moment| &moment.snapshot)
    }

    pub fn calls(&self) -> impl DoubleEndedIterator<Item = &TracedCall> + Clone {
        self.moments.iter().flat_map(Moment::calls)
    }

    /// The last moment, if it is one call, with the moment before it.
    pub fn last_call(&self) -> Option<(&Moment, &TracedCall, &Moment)> {
        let [.., before, after] = &self.moments[..] else { return None };
        Some((before, after.call()?, after))
    }

    /// What the moment of that number changed, but for what changes by itself.
    pub fn changes_at(&self, number: usize) -> Vec<Difference> {
        let Some([before, after]) = self.moments.get(number.wrapping_sub(1)..=number) else {
            return Vec::new();
        };
        let unsteady = super::answer::mask_between(self.last_snapshot(), &self.repeated);
        let mut changes = differences(&before.snapshot, &after.snapshot);
        changes.retain(|change| !unsteady.contains(&change.kind()));
        changes
    }

    pub fn last_changes(&self) -> Vec<Difference> {
        self.changes_at(self.moments.len() - 1)
    }

    /// Whether some call has changed what the reads show, without which no rule can say anything.
    pub fn has_visible_write(&self) -> bool {
        let is_call = |number: &usize| !self.moments[*number].calls().is_empty();
        (1..self.moments.len()).filter(is_call).any(|number| !self.changes_at(number).is_empty())
    }

    pub(super) fn has_markers(&self) -> bool {
        !self.sent.is_empty()
    }

    pub(super) fn marker(&self, label: Label) -> String {
        fresh::name(&self.nonce, label)
    }

    /// Whether a marker came with a thing that `call` names.
    pub(super) fn is_of_target(&self, label: Label, call: &TracedCall) -> bool {
        self.sender_of(label).is_some_and(|sender| !sender.own.is_disjoint(&call.uses))
    }

    /// The call that first sent a marker.
    pub(super) fn sender_of(&self, label: Label) -> Option<&TracedCall> {
        self.calls().find(|call| call.own.contains(&label))
    }
}
