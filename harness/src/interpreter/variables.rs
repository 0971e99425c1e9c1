//! The variables of one run of a scenario.

use std::cell::RefCell;
use std::collections::HashMap;

use mcprove_core::arguments::fresh;
use mcprove_core::error::Error;
use mcprove_core::script::{Scenario, Texts};
use mcprove_core::secrets::credentials::in_variable;
use mcprove_core::template;
use serde_json::{Map, Value};

use crate::engine::Engine;

pub struct Variables<'a> {
    pub engine: &'a Engine,
    pub scenario: &'a Scenario,
    /// `${run}`: letters and digits that no other run has.
    pub nonce: String,
    /// By the actor that they belong to, or `None` for all.
    values: RefCell<HashMap<Option<String>, Map<String, Value>>>,
}

/// Expands text as one actor sees the variables.
pub struct Expander<'a> {
    variables: &'a Variables<'a>,
    actor: &'a str,
    /// Those of a contract's role, which come first.
    extra: Option<&'a Map<String, Value>>,
}

impl<'a> Variables<'a> {
    /// `given` are those of an earlier run, whose things this one is to find again.
    pub fn new(engine: &'a Engine, scenario: &'a Scenario, given: Map<String, Value>) -> Self {
        let nonce = given.get("run").and_then(Value::as_str).map_or_else(fresh::new_nonce, str::to_owned);
        Self { engine, scenario, nonce, values: HashMap::from([(None, given)]).into() }
    }

    /// The empty name stands for no actor.
    pub fn of<'b>(&'b self, actor: &'b str) -> Expander<'b> {
        Expander { variables: self, actor, extra: None }
    }

    /// Sets a variable for one actor, or for all.
    pub fn set(&self, actor: Option<&str>, name: &str, value: Value) {
        self.values.borrow_mut().entry(actor.map(str::to_owned)).or_default().insert(name.to_owned(), value);
    }

    /// The same for a value from a peer, which may be a credential.
    pub fn save(&self, actor: Option<&str>, name: &str, value: Value) {
        self.engine.settings().secrets.add_all(in_variable(name, value.as_str().unwrap_or_default()));
        self.set(actor, name, value);
    }

    pub fn shared(&self) -> Map<String, Value> {
        self.values.borrow().get(&None).cloned().unwrap_or_default()
    }
}

impl<'a> Expander<'a> {
    pub fn with(self, extra: &'a Map<String, Value>) -> Self {
        Self { extra: Some(extra), ..self }
    }

    pub fn variable(&self, name: &str) -> Result<Value, Error> {
        let Variables { engine, scenario, nonce, values } = self.variables;
        let saved = |actor: Option<&str>| values.borrow().get(&actor.map(str::to_owned))?.get(name).cloned();
        let extra = self.extra.and_then(|extra| extra.get(name)).cloned();
        if let Some(value) = extra.or_else(|| saved(Some(self.actor))).or_else(|| saved(None)) {
            return Ok(value);
        }
        match (name, scenario.actor(self.actor).and_then(|given| given.vars.get(name))) {
            (_, Some(value)) => self.variables.of("").value(value),
            ("run", _) => Ok(nonce.as_str().into()),
            ("actor", _) => Ok(self.actor.into()),
            ("revision", _) => Ok(engine.revision.as_str().into()),
            ("transport", _) => Ok(engine.transport().as_str().into()),
            _ => engine.supervisor().expanded.variable(name),
        }
    }

    pub fn value(&self, value: &Value) -> Result<Value, Error> {
        template::expand(value, &|name| self.variable(name))
    }

    pub fn text(&self, text: &str) -> Result<String, Error> {
        template::expand_text(text, &|name| self.variable(name))
    }

    pub fn words(&self, words: &[String]) -> Result<Vec<String>, Error> {
        words.iter().map(|word| self.text(word)).collect()
    }

    pub fn texts(&self, texts: &Texts) -> Result<Texts, Error> {
        texts.iter().map(|(name, text)| Ok((name.clone(), self.text(text)?))).collect()
    }
}
