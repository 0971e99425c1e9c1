//! The help that a user gives: values for arguments, and calls that are known to work.

use std::str::FromStr;

use serde_json::{Map, Value};

use crate::error::Error;
use crate::schema::{flatten, types_of};
use crate::script::{Action, Scenario};
use crate::template::{self, Lookup};
use crate::typo;
use crate::wire::List;
use crate::wire::message::members;

/// `[TOOL.]NAME=VALUE`.
#[derive(Clone, Debug)]
pub struct GivenArgument {
    /// `NAME` or `TOOL.NAME`. Both may hold dots, so only a tool can tell which it is.
    pub key: String,
    pub value: Value,
}

impl FromStr for GivenArgument {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (key, value) =
            text.split_once('=').ok_or(Error::Usage("write an argument as NAME=VALUE".into()))?;
        Ok(Self { key: key.to_owned(), value: value.into() })
    }
}

#[derive(Clone, Debug, Default)]
pub struct GivenArguments {
    /// Every call gets these. Of two for one argument, the later counts, unless only the earlier names the tool.
    pub pinned: Vec<GivenArgument>,
    /// Calls from scenarios and recordings, which are tried first. They may hold variables.
    pub seeds: Vec<(String, Map<String, Value>)>,
}

/// Text from a command line as the type that the argument's schema asks for.
pub fn typed_value(root: &Value, schema: &Value, given: &Value) -> Value {
    let Value::String(text) = given else { return given.clone() };
    let flat = flatten(root, schema, &mut |_| 0);
    let types = types_of(&flat);
    match serde_json::from_str::<Value>(text) {
        _ if types.contains(&"string") => given.clone(),
        Ok(parsed) if parsed.is_array() || !types.contains(&"array") => parsed,
        _ if types.contains(&"array") => vec![typed_value(root, &flat["items"], given)].into(),
        _ => given.clone(),
    }
}

impl GivenArguments {
    pub fn add_seeds(&mut self, scenario: &Scenario) {
        let lookup = |name: &str| match scenario.vars.get(name) {
            Some(value) => Ok(value.clone()),
            None => Ok(format!("${{{name}}}").into()),
        };
        for step in scenario.all_steps() {
            if let Action::Call(call) = &step.action
                && let Ok(Value::Object(with)) = template::expand(&call.with, &lookup)
            {
                self.seeds.push((call.tool.clone(), with));
            }
        }
    }

    /// With variables filled in. A seed loses the arguments that only its own scenario could give a value.
    pub fn expanded(&self, lookup: Lookup<'_>) -> Result<Self, Error> {
        let mut expanded = Self::default();
        for GivenArgument { key, value } in &self.pinned {
            expanded.pinned.push(GivenArgument { key: key.clone(), value: template::expand(value, lookup)? });
        }
        for (tool, with) in &self.seeds {
            let known = with
                .iter()
                .filter_map(|(name, value)| Some((name.clone(), template::expand(value, lookup).ok()?)));
            expanded.seeds.push((tool.clone(), known.collect()));
        }
        Ok(expanded)
    }

    pub fn pinned_for(&self, tool: &Value) -> Map<String, Value> {
        let root = &tool["inputSchema"];
        let mut pinned = Map::new();
        if self.pinned.is_empty() {
            return pinned;
        }
        for (name, schema) in members(&flatten(root, root, &mut |_| 0)["properties"]) {
            let with_key = |key: &str| self.pinned.iter().rfind(|given| given.key == key);
            let tool = List::Tools.name_of(tool);
            // TOML reads `tool.name = 1` as a table.
            let in_table = with_key(tool).and_then(|given| given.value.get(name));
            let own = with_key(&format!("{tool}.{name}")).map(|given| &given.value).or(in_table);
            if let Some(value) = own.or(with_key(name).map(|given| &given.value)) {
                pinned.insert(name.clone(), typed_value(root, schema, value));
            }
        }
        pinned
    }

    /// Refuses a name that no tool takes, since a slip of the finger would otherwise go unseen.
    pub fn require_known(&self, tools: &[Value]) -> Result<(), Error> {
        let mut keys = Vec::new();
        for tool in tools {
            let root = &tool["inputSchema"];
            for (name, _) in members(&flatten(root, root, &mut |_| 0)["properties"]) {
                keys.extend([name.clone(), format!("{}.{name}", List::Tools.name_of(tool))]);
            }
        }
        let is_table = |given: &GivenArgument| {
            given.value.is_object()
                && members(&given.value).all(|(name, _)| keys.contains(&format!("{}.{name}", given.key)))
        };
        match self.pinned.iter().find(|given| !keys.contains(&given.key) && !is_table(given)) {
            Some(GivenArgument { key, .. }) => {
                let suggestion = typo::suggestion(key, keys.iter().map(String::as_str));
                Err(Error::Usage(format!("no tool has the argument `{key}`{suggestion}")))
            }
            None => Ok(()),
        }
    }
}
