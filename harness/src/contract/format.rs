//! The contract file. The comments here become the descriptions in its JSON Schema.

use std::{collections::BTreeMap, fmt, path::Path};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    Error,
    scenario::{
        expect,
        format::{Actor, Http, ServerOptions, Texts},
        take::BUILT_IN,
    },
    template, typo,
    yaml::{self, Spot},
};

/// Which of a server's tools play which role, and what the server promises about them.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Contract {
    /// The format version.
    pub contract: u64,
    /// The subject of its results, to tell several contracts apart.
    pub name: Option<String>,
    #[serde(default)]
    pub server: ServerOptions,
    #[serde(default)]
    pub storage: Storage,
    #[serde(default)]
    pub vars: Map<String, Value>,
    #[serde(default)]
    pub actors: BTreeMap<String, Actor>,
    /// Assertions that mark the reply of any role as a refusal, beside errors.
    #[serde(default)]
    pub refused_when: Map<String, Value>,
    pub roles: Roles,
    /// The default is `no-lost-writes`.
    #[serde(default)]
    pub promises: Promises,
    /// The variables that only the target or the environment can supply.
    #[serde(skip)]
    pub unbound: Vec<(String, Spot)>,
    /// As written, for the findings that carry it.
    #[serde(skip)]
    pub source: Value,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Storage {
    /// Server processes with different `env` use the same data.
    pub shared: bool,
    /// Data outlives the server's process.
    pub persistent: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Roles {
    /// Runs before each workload, and saves values for the other roles.
    #[serde(default)]
    #[schemars(with = "OneOrMore")]
    pub setup: Vec<Role>,
    /// Stores `${marker}`, under the idempotency key `${key}` if there is one.
    pub write: Role,
    /// Returns all that the actor has written.
    pub observe: Role,
    /// Returns what `${handle}` names.
    pub fetch: Option<Role>,
    /// Asks for a change that waits for approval.
    pub propose: Option<Role>,
    pub approve: Option<Role>,
    pub reject: Option<Role>,
    /// Like `approve`, and lets the proposer go on unasked.
    pub allow: Option<Role>,
    pub undo: Option<Role>,
    pub redo: Option<Role>,
    /// Uses one unit of the budget.
    pub spend: Option<Role>,
    /// Like `spend`, but bound to fail.
    pub failing_spend: Option<Role>,
    /// Like `write`, but only planned.
    pub dry_run: Option<Role>,
    /// Like `write`, but bound to be refused.
    pub bad_write: Option<Role>,
    /// The dry run of `bad_write`.
    pub bad_dry_run: Option<Role>,
}

#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum OneOrMore {
    One(Box<Role>),
    More(Vec<Role>),
}

/// A tool call, a resource read or a plain HTTP request.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Role {
    /// The tool's name.
    pub call: Option<String>,
    /// The tool's arguments.
    pub with: Map<String, Value>,
    /// The resource's URI.
    pub read: Option<String>,
    pub http: Option<Http>,
    /// The one actor who plays this role, and no other.
    #[serde(rename = "as")]
    pub actor: Option<String>,
    /// The JSONPath of the value that `fetch`, `approve` and `reject` get as `${handle}`.
    pub handle: Option<String>,
    /// The JSONPath of the part in which markers are counted.
    pub items: Option<String>,
    /// The JSONPath of the next page's `${cursor}`.
    pub next: Option<String>,
    /// Assertions that mark its reply as a refusal, beside errors.
    pub refused_when: Map<String, Value>,
    /// For `setup`: for each variable, the JSONPath of its value.
    pub save: Texts,
    /// For `setup`: runs once for all actors instead of once for each.
    pub shared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RoleName {
    Write,
    Observe,
    Fetch,
    Propose,
    Approve,
    Reject,
    Allow,
    Undo,
    Redo,
    Spend,
    FailingSpend,
    DryRun,
    BadWrite,
    BadDryRun,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct Promises {
    pub no_lost_writes: Option<Plain>,
    pub idempotency: Option<Idempotency>,
    pub isolation: Option<Isolation>,
    pub stale_proposals: Option<Plain>,
    pub undo_ownership: Option<Plain>,
    pub budget: Option<Budget>,
    pub dry_run: Option<Plain>,
}

/// A promise with no options.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Plain {}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Idempotency {
    pub scope: KeyScope,
    /// The key of a refused write or a rejected proposal cannot be used again.
    pub spent: bool,
}

/// Among whom a key is unique.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyScope {
    #[default]
    Actor,
    Global,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Isolation {
    /// The roles whose effects and handles other actors must not reach: `write`, `propose` or both.
    pub private: Vec<RoleName>,
}

impl Default for Isolation {
    fn default() -> Self {
        Self { private: vec![RoleName::Write] }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    /// How often one actor's `spend` may succeed.
    #[schemars(range(min = 1, max = MAX_BUDGET))]
    pub limit: u32,
}

const MAX_BUDGET: u32 = 1_000;
const ROLE_VARIABLES: [&str; 4] = ["marker", "key", "handle", "cursor"];

/// Reads `ana:` and `no-lost-writes:` with nothing after them as empty maps.
pub fn with_empty_maps(mut document: Value) -> Value {
    for key in ["actors", "promises"] {
        let members = document.get_mut(key).and_then(Value::as_object_mut).into_iter().flatten();
        members.filter(|(_, value)| value.is_null()).for_each(|(_, value)| *value = json!({}));
    }
    document
}

impl Contract {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let (value, spot) = yaml::read(path)?;
        Self::of(&value, &spot)
    }

    pub fn of(value: &Value, spot: &Spot) -> Result<Self, Error> {
        if value.get("scenario").is_some() {
            return Err(spot.refusal("this is a scenario; give it to `mcprove run`"));
        }
        spot.require_version(value, "contract")?;
        let mut source = with_empty_maps(value.clone());
        if let Some(only) = source.pointer_mut("/roles/setup").filter(|setup| setup.is_object()) {
            *only = json!([only]);
        }
        let mut contract: Self = spot.typed(&source)?;
        if contract.promises == Promises::default() {
            contract.promises.no_lost_writes = Some(Plain {});
        }
        contract.source = source;
        contract.check_roles(&spot.inner("roles"))?;
        if let Some((promise, why)) = contract.unmet_need() {
            return Err(spot.inner("promises").inner(promise).refusal(&format!("`{promise}` {why}")));
        }
        let mut unbound = Vec::new();
        for key in ["vars", "actors", "roles"] {
            template::uses(&value[key], &spot.inner(key), &mut unbound);
        }
        unbound.retain(|(name, _)| contract.variables().all(|known| known != name));
        Ok(Self { unbound, ..contract })
    }

    /// The names that the contract itself gives a value.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        let given = self.vars.keys().chain(self.actors.values().flat_map(|actor| actor.vars.keys()));
        let saved = self.roles.setup.iter().flat_map(|role| role.save.keys());
        given.chain(saved).map(String::as_str).chain(BUILT_IN).chain(ROLE_VARIABLES)
    }

    pub fn role(&self, name: RoleName) -> Option<&Role> {
        let roles = &self.roles;
        match name {
            RoleName::Write => Some(&roles.write),
            RoleName::Observe => Some(&roles.observe),
            RoleName::Fetch => roles.fetch.as_ref(),
            RoleName::Propose => roles.propose.as_ref(),
            RoleName::Approve => roles.approve.as_ref(),
            RoleName::Reject => roles.reject.as_ref(),
            RoleName::Allow => roles.allow.as_ref(),
            RoleName::Undo => roles.undo.as_ref(),
            RoleName::Redo => roles.redo.as_ref(),
            RoleName::Spend => roles.spend.as_ref(),
            RoleName::FailingSpend => roles.failing_spend.as_ref(),
            RoleName::DryRun => roles.dry_run.as_ref(),
            RoleName::BadWrite => roles.bad_write.as_ref(),
            RoleName::BadDryRun => roles.bad_dry_run.as_ref(),
        }
    }

    /// Whether a role sends `${variable}`.
    pub fn sends(&self, role: RoleName, variable: &str) -> bool {
        self.source["roles"][role.to_string()].to_string().contains(&format!("${{{variable}}}"))
    }

    /// Every role with its key in the file.
    pub fn all_roles(&self) -> impl Iterator<Item = (String, &Role)> {
        let named = crate::wire::message::members(&self.source["roles"]).filter_map(|(key, _)| {
            Some((key.clone(), self.role(serde_json::from_value(key.as_str().into()).ok()?)?))
        });
        named.chain(self.roles.setup.iter().map(|role| ("setup".to_owned(), role)))
    }

    pub fn is_private(&self, role: RoleName) -> bool {
        self.promises.isolation.as_ref().is_some_and(|isolation| isolation.private.contains(&role))
    }

    fn check_roles(&self, spot: &Spot) -> Result<(), Error> {
        for (key, role) in self.all_roles() {
            self.check_role(role).map_err(|why| spot.inner(key).refusal(&why))?;
        }
        let unmarked = [RoleName::Write, RoleName::DryRun].into_iter();
        match unmarked.into_iter().find(|role| self.role(*role).is_some() && !self.sends(*role, "marker")) {
            Some(role) => Err(spot.inner(role).refusal(&format!("`{role}` must send ${{marker}}"))),
            None => Ok(()),
        }
    }

    fn check_role(&self, role: &Role) -> Result<(), String> {
        let kinds = [role.call.is_some(), role.read.is_some(), role.http.is_some()];
        if kinds.into_iter().filter(|is_given| *is_given).count() != 1 {
            return Err("a role has one of `call`, `read` and `http`".into());
        } else if role.http.as_ref().is_some_and(|http| http.methods().count() != 1) {
            return Err("give one of get, post, put, patch and delete".into());
        } else if let Some(actor) = role.reserved_for().filter(|actor| !self.actors.contains_key(*actor)) {
            let known = self.actors.keys().map(String::as_str);
            return Err(format!("there is no actor `{actor}`{}", typo::suggestion(actor, known)));
        }
        let mut paths = role.handle.iter().chain(&role.items).chain(&role.next).chain(role.save.values());
        paths.try_for_each(|path| expect::validate(path, &Value::Null))?;
        let mut assertions = role.refused_when.iter().chain(&self.refused_when);
        assertions.try_for_each(|(path, wanted)| expect::validate(path, wanted))
    }

    /// A promise that could never be tried, and what it lacks.
    fn unmet_need(&self) -> Option<(&'static str, &'static str)> {
        let Self { promises, roles, .. } = self;
        let has_handle = roles.propose.as_ref().is_some_and(|role| role.handle.is_some());
        let private = promises.isolation.as_ref().map(|isolation| isolation.private.as_slice());
        let is_hideable = |role: &RoleName| {
            matches!(role, RoleName::Write | RoleName::Propose) && self.role(*role).is_some()
        };
        let needs = [
            (
                promises.idempotency.is_some() && !self.sends(RoleName::Write, "key"),
                ("idempotency", "needs a `write` that sends ${key}"),
            ),
            (
                private.is_some_and(|all| all.is_empty() || !all.iter().all(is_hideable)),
                ("isolation", "keeps `write`, `propose` or both private, and needs those roles"),
            ),
            (
                promises.stale_proposals.is_some() && !(has_handle && roles.approve.is_some()),
                ("stale-proposals", "needs the roles `approve` and `propose`, the latter with a `handle`"),
            ),
            (
                promises.undo_ownership.is_some() && roles.undo.is_none(),
                ("undo-ownership", "needs the role `undo`"),
            ),
            (
                promises
                    .budget
                    .as_ref()
                    .is_some_and(|budget| roles.spend.is_none() || !(1..=MAX_BUDGET).contains(&budget.limit)),
                ("budget", "needs the role `spend`, and a limit from 1 to 1,000"),
            ),
            (promises.dry_run.is_some() && roles.dry_run.is_none(), ("dry-run", "needs the role `dry_run`")),
        ];
        needs.into_iter().find_map(|(is_unmet, need)| is_unmet.then_some(need))
    }
}

impl Role {
    /// The one actor who plays it, named beside its request or inside it.
    pub fn reserved_for(&self) -> Option<&str> {
        self.actor.as_deref().or_else(|| self.http.as_ref()?.actor.as_deref())
    }
}

impl fmt::Display for RoleName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
