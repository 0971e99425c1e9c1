//! The calls that a run has found to succeed, and how a scenario makes what they need.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};

use mcprove_core::arguments::{Guard, LearnedCall, Recipe};
use mcprove_core::script::{Action, Step};
use mcprove_core::template;
use serde_json::Value;

pub struct Learned {
    pub guard: Guard,
    recipes: RefCell<BTreeMap<String, Recipe>>,
    /// Further calls that succeeded, each with an optional argument more.
    variants: RefCell<Vec<Recipe>>,
    /// Each variable of a recipe with each value that it has had.
    linked_values: RefCell<HashSet<(String, String)>>,
}

impl Learned {
    pub fn new(guard: Guard) -> Self {
        Self {
            guard,
            recipes: RefCell::default(),
            variants: RefCell::default(),
            linked_values: RefCell::default(),
        }
    }

    pub fn recipe(&self, tool: &str) -> Option<Recipe> {
        self.recipes.borrow().get(tool).cloned()
    }

    pub fn add_recipe(&self, recipe: Recipe) {
        self.note_linked_values(&recipe.call, &recipe.call.with);
        self.recipes.borrow_mut().insert(recipe.call.tool.clone(), recipe);
    }

    pub fn variants(&self) -> Vec<Recipe> {
        self.variants.borrow().clone()
    }

    pub fn set_variants(&self, variants: Vec<Recipe>) {
        self.variants.replace(variants);
    }

    pub fn note_linked_values(&self, call: &LearnedCall, arguments: &Value) {
        for link in &call.links {
            let value = arguments.pointer(&link.pointer).map(template::plain).unwrap_or_default();
            self.linked_values.borrow_mut().insert((link.variable(), value));
        }
    }

    /// The steps with variables in place of what belongs to this run, after the calls that make those things anew.
    pub fn self_contained(&self, mut steps: Vec<Step>) -> Vec<Step> {
        let mut needed = Vec::new();
        for step in &mut steps {
            self.make_portable(step, &mut needed);
        }
        let setup: BTreeMap<usize, &LearnedCall> =
            needed.iter().flat_map(|recipe| &recipe.setup).map(|call| (call.number, call)).collect();
        let users = needed.iter().flat_map(Recipe::calls);
        let mut all: Vec<Step> = setup.values().map(|call| call.step(users.clone())).collect();
        if let Some(actor) = steps.iter().find_map(Step::named_actor) {
            for step in &mut all {
                if let Action::Call(call) = &mut step.action {
                    call.actor = Some(actor.to_owned());
                }
            }
        }
        all.extend(steps);
        all
    }

    fn make_portable(&self, step: &mut Step, needed: &mut Vec<Recipe>) {
        let surroundings = &self.guard.surroundings;
        let call = match &mut step.action {
            Action::Call(call) => call,
            Action::Raw(raw) => {
                raw.text = raw.text.as_deref().map(|text| surroundings.portable_text(text));
                return;
            }
            _ => return,
        };
        call.with = surroundings.portable(&call.with);
        let Some(recipe) = self.recipe(&call.tool) else { return };
        let mut is_needed = call.with.to_string().contains("${run}");
        for link in &recipe.call.links {
            if let Some(value) = call.with.pointer_mut(&link.pointer)
                && self.linked_values.borrow().contains(&(link.variable(), template::plain(value)))
            {
                *value = format!("${{{}}}", link.variable()).into();
                is_needed = true;
            }
        }
        if is_needed {
            needed.push(recipe);
        }
    }
}
