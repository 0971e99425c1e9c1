//! A call that succeeded, with the earlier calls that it needs, in a form that can be played again.

use std::collections::BTreeSet;

use serde_json::Value;

use super::fresh;
use super::names::Verb;
use crate::script::{Action, ExpectedOutcome, Save, Step, ToolCall};
use crate::template;

/// An argument whose value an earlier call's reply gives.
#[derive(Clone, Debug)]
pub struct Link {
    pub pointer: String,
    pub source: usize,
    pub save: Save,
}

impl Link {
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

    /// The same call on other things: each of these labels, and each of these calls, is moved by `offset`.
    pub fn shifted(&self, labels: &[u32], calls: &[usize], offset: u32) -> Self {
        let label = |label: u32| if labels.contains(&label) { label + offset } else { label };
        let number = |number: usize| if calls.contains(&number) { number + offset as usize } else { number };
        let rename = |text: &str| fresh::renamed(text, |nonce, old| fresh::name(nonce, label(old)));
        let link = |link: &Link| Link {
            pointer: link.pointer.clone(),
            source: number(link.source),
            save: link.save.map_texts(&rename),
        };
        Self {
            number: number(self.number),
            with: fresh::map_texts(&self.with, &rename),
            links: self.links.iter().map(link).collect(),
            needs: self.needs.iter().copied().map(number).collect(),
            own_labels: self.own_labels.iter().copied().map(label).collect(),
            ..self.clone()
        }
    }
}

impl Recipe {
    pub fn calls(&self) -> impl Iterator<Item = &LearnedCall> + Clone {
        self.setup.iter().chain([&self.call])
    }

    pub fn setup_steps(&self) -> Vec<Step> {
        self.setup.iter().map(|call| call.step(self.calls())).collect()
    }
}
