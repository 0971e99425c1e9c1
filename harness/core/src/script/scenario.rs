//! The scenario file. The comments here become the descriptions in its JSON Schema.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::contract::{ActorConfig, BUILT_IN, Contract, ServerOptions};
use super::reading::{is_default, members_present};
use super::step::{Action, Step};
use crate::catalogue::RuleId;
use crate::template;
use crate::wire::{Revision, Transport};
use crate::yaml::Span;

/// A script of steps for `mcprove run`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// The format version.
    pub scenario: u64,
    /// The subject of its result. The default is the file's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// It is skipped in any other revision.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revisions: Vec<Revision>,
    /// It is skipped on any other transport.
    #[serde(default, skip_serializing_if = "is_default")]
    pub transports: Vec<Transport>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags: Vec<String>,
    /// Reports a failure under this rule instead of `scenario.steps`.
    #[serde(skip_serializing_if = "is_default")]
    pub finding: Option<FindingLabel>,
    /// Runs the steps up to this often, until they fail: for a race.
    #[serde(skip_serializing_if = "is_default")]
    pub repeat: Option<u32>,
    /// A scenario file whose actors, variables, server options and steps come first.
    #[serde(skip_serializing_if = "is_default")]
    pub setup: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub server: ServerOptions,
    #[serde(default, skip_serializing_if = "is_default")]
    pub vars: Map<String, Value>,
    /// The contract for `play` and `judge` steps: a file, or written in place.
    #[serde(rename = "contract", skip_serializing_if = "is_default")]
    pub contract_source: Option<ContractSource>,
    #[serde(default, deserialize_with = "members_present", skip_serializing_if = "is_default")]
    pub actors: BTreeMap<String, ActorConfig>,
    pub steps: Vec<Step>,
    /// The contract once it has been read. Its actors, variables and server options count as the scenario's.
    #[serde(skip)]
    pub contract: Option<Arc<Contract>>,
    /// The variables that only the target or the environment can supply.
    #[serde(skip)]
    pub unbound: Vec<(String, Span)>,
    #[serde(skip)]
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FindingLabel {
    #[schemars(with = "String")]
    pub id: RuleId,
    #[serde(skip_serializing_if = "is_default")]
    pub subject: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ContractSource {
    File(String),
    Inline(#[schemars(with = "Map<String, Value>")] Box<Contract>),
}

/// By hand, since an untagged enum would lose the place of a mistake inside the contract.
impl<'de> Deserialize<'de> for ContractSource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ContractSourceVisitor)
    }
}

struct ContractSourceVisitor;

impl<'de> Visitor<'de> for ContractSourceVisitor {
    type Value = ContractSource;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a contract, or the name of its file")
    }

    fn visit_str<E>(self, file: &str) -> Result<ContractSource, E> {
        Ok(ContractSource::File(file.to_owned()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<ContractSource, A::Error> {
        Box::deserialize(MapAccessDeserializer::new(map)).map(ContractSource::Inline)
    }
}

impl Scenario {
    /// A scenario of generated steps, with an anonymous actor for each name that `contract` does not have.
    pub fn of_steps(steps: Vec<Step>, contract: Option<&Arc<Contract>>) -> Self {
        let contract_source = contract.map(|contract| ContractSource::Inline(Box::new((**contract).clone())));
        let mut scenario =
            Self { scenario: 1, steps, contract_source, contract: contract.cloned(), ..Self::default() };
        let named = scenario.all_steps().filter_map(Step::named_actor);
        let anonymous = named.filter(|name| scenario.actor(name).is_none());
        scenario.actors = anonymous.map(|name| (name.to_owned(), ActorConfig::default())).collect();
        scenario.number_steps();
        scenario
    }

    /// Every step, those inside `parallel` and `reads` included.
    pub fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().flat_map(|step| [step].into_iter().chain(step.parallel_steps()).chain(&step.reads))
    }

    pub fn is_meant_for(&self, revision: Revision, transport: Transport) -> bool {
        (self.revisions.is_empty() || self.revisions.contains(&revision))
            && (self.transports.is_empty() || self.transports.contains(&transport))
    }

    /// Its contract's actors, and its own, which win.
    pub fn all_actors(&self) -> BTreeMap<&str, &ActorConfig> {
        let of_contract = self.contract.iter().flat_map(|contract| &contract.actors);
        of_contract.chain(&self.actors).map(|(name, actor)| (name.as_str(), actor)).collect()
    }

    pub fn actor(&self, name: &str) -> Option<&ActorConfig> {
        self.actors.get(name).or_else(|| self.contract.as_ref()?.actors.get(name))
    }

    /// The actor of a step that names none: the only one, or else an anonymous one.
    pub fn actor_or_default<'a>(&'a self, named: Option<&'a str>) -> &'a str {
        named.unwrap_or_else(|| match Vec::from_iter(self.all_actors().into_keys())[..] {
            [only] => only,
            _ => "client",
        })
    }

    /// Its contract's variables, then its own.
    pub fn all_vars(&self) -> impl Iterator<Item = (&String, &Value)> {
        let of_contract = self.contract.iter().flat_map(|contract| &contract.vars);
        of_contract.map(|(name, value)| (name, self.vars.get(name).unwrap_or(value))).chain(&self.vars)
    }

    pub fn server_options(&self) -> &ServerOptions {
        match &self.contract {
            Some(contract) if is_default(&self.server) => &contract.server,
            _ => &self.server,
        }
    }

    /// Whether each variable of the step's action has a source.
    pub fn has_values_for(&self, step: &Step) -> bool {
        let mut used = Vec::new();
        template::uses(&step.action.written().1, &Span::default(), &mut used);
        let bound = self.bound_variables();
        used.iter().all(|(name, _)| {
            bound.contains(name.as_str()) || self.unbound.iter().any(|(other, _)| other == name)
        })
    }

    /// Leaves out the reads that need a value which no step saves, as when that step has been shrunk away.
    pub fn without_idle_reads(mut self) -> Self {
        let reads = self.steps.last_mut().map(|judge| std::mem::take(&mut judge.reads)).unwrap_or_default();
        for read in reads {
            if self.has_values_for(&read)
                && let Some(judge) = self.steps.last_mut()
            {
                judge.reads.push(read);
            }
        }
        self.number_steps();
        self
    }

    /// Gives each step its number and its identity.
    pub fn number_steps(&mut self) {
        let mut counts: HashMap<String, u32> = HashMap::new();
        let mut last_number = 0;
        let mut number = |step: &mut Step| {
            last_number += 1;
            step.number = last_number;
            step.identity = step.action.fingerprint();
            let count = counts.entry(step.identity.clone()).or_default();
            *count += 1;
            if *count > 1 {
                step.identity += &format!(" #{count}");
            }
        };
        for step in &mut self.steps {
            number(step);
            for read in &mut step.reads {
                number(read);
            }
            if let Action::Parallel(steps) = &mut step.action {
                for inner in steps {
                    number(inner);
                }
            }
        }
    }

    /// The names that the scenario itself gives a value.
    pub fn bound_variables(&self) -> BTreeSet<&str> {
        let of_actors = self.all_actors().into_values().flat_map(|actor| actor.vars.keys());
        let set_up =
            self.contract.iter().flat_map(|contract| &contract.roles.setup).flat_map(|role| role.save.keys());
        let saved = self.all_steps().flat_map(|step| step.save.keys());
        let named = self.all_vars().map(|(name, _)| name).chain(of_actors).chain(set_up).chain(saved);
        named.map(String::as_str).chain(BUILT_IN).collect()
    }
}
