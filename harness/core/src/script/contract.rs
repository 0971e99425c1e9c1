//! The contract file. The comments here become the descriptions in its JSON Schema.

use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::actions::{HttpRequest, RoleName, Texts};
use super::expect;
use super::reading::{is_default, members_present, one_or_more, present};
use crate::error::Error;
use crate::script::Save;
use crate::yaml::Span;
use crate::{template, typo, yaml};

/// Which of a server's tools play which role, and what the server promises about them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Contract {
    /// The format version.
    pub contract: u64,
    /// The subject of its results, to tell several contracts apart.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub server: ServerOptions,
    #[serde(default, skip_serializing_if = "is_default")]
    pub storage: Storage,
    #[serde(default, skip_serializing_if = "is_default")]
    pub vars: Map<String, Value>,
    #[serde(default, deserialize_with = "members_present", skip_serializing_if = "is_default")]
    pub actors: BTreeMap<String, ActorConfig>,
    /// Assertions that mark the reply of any role as a refusal, beside errors.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refused_when: Map<String, Value>,
    pub roles: Roles,
    /// The default is `no-lost-writes`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub promises: Promises,
    /// The variables that only the target or the environment can supply.
    #[serde(skip)]
    pub unbound: Vec<(String, Span)>,
}

/// Changes to the command of a server that mcprove starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ServerOptions {
    /// Added to the command.
    #[serde(skip_serializing_if = "is_default")]
    pub args: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub env: Texts,
}

/// One identity, with a connection of its own where the transport allows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ActorConfig {
    /// The user that it logs in as, where the target has `--oauth` or `${issuer}`.
    #[serde(skip_serializing_if = "is_default")]
    pub user: Option<String>,
    /// Sent with each of its HTTP requests.
    #[serde(skip_serializing_if = "is_default")]
    pub headers: Texts,
    /// Added to the `_meta` of each of its requests.
    #[serde(skip_serializing_if = "is_default")]
    pub meta: Map<String, Value>,
    /// On stdio, gives it a server process of its own with these variables.
    #[serde(skip_serializing_if = "is_default")]
    pub env: Texts,
    /// It talks to this stdio program instead of the target, such as a bridge to it.
    #[serde(skip_serializing_if = "is_default")]
    pub command: Vec<String>,
    /// The client capabilities that it declares, beside those that its `answer` steps need.
    #[serde(skip_serializing_if = "is_default")]
    pub capabilities: Map<String, Value>,
    /// Variables for its own steps.
    #[serde(skip_serializing_if = "is_default")]
    pub vars: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Storage {
    /// Server processes with different `env` use the same data.
    #[serde(skip_serializing_if = "is_default")]
    pub shared: bool,
    /// Data outlives the server's process.
    #[serde(skip_serializing_if = "is_default")]
    pub persistent: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Roles {
    /// Runs before each workload, and saves values for the other roles.
    #[serde(default, deserialize_with = "one_or_more", skip_serializing_if = "is_default")]
    #[schemars(with = "OneOrMore")]
    pub setup: Vec<Role>,
    /// Stores `${marker}`, under the idempotency key `${key}` if there is one.
    pub write: Role,
    /// Returns all that the actor has written.
    pub observe: Role,
    /// Returns what `${handle}` names.
    #[serde(skip_serializing_if = "is_default")]
    pub fetch: Option<Role>,
    /// Puts `${marker}` into what `${handle}` names, which is at `${version}`.
    #[serde(skip_serializing_if = "is_default")]
    pub update: Option<Role>,
    /// Deletes what `${handle}` names.
    #[serde(skip_serializing_if = "is_default")]
    pub delete: Option<Role>,
    /// Asks for a change that waits for approval.
    #[serde(skip_serializing_if = "is_default")]
    pub propose: Option<Role>,
    #[serde(skip_serializing_if = "is_default")]
    pub approve: Option<Role>,
    #[serde(skip_serializing_if = "is_default")]
    pub reject: Option<Role>,
    /// Like `approve`, and lets the proposer go on unasked.
    #[serde(skip_serializing_if = "is_default")]
    pub allow: Option<Role>,
    #[serde(skip_serializing_if = "is_default")]
    pub undo: Option<Role>,
    #[serde(skip_serializing_if = "is_default")]
    pub redo: Option<Role>,
    /// Uses one unit of the budget.
    #[serde(skip_serializing_if = "is_default")]
    pub spend: Option<Role>,
    /// Like `spend`, but bound to fail.
    #[serde(skip_serializing_if = "is_default")]
    pub failing_spend: Option<Role>,
    /// Like `write`, but only planned.
    #[serde(skip_serializing_if = "is_default")]
    pub dry_run: Option<Role>,
    /// Like `write`, but bound to be refused.
    #[serde(skip_serializing_if = "is_default")]
    pub bad_write: Option<Role>,
    /// The dry run of `bad_write`.
    #[serde(skip_serializing_if = "is_default")]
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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Role {
    /// The tool's name.
    #[serde(skip_serializing_if = "is_default")]
    pub call: Option<String>,
    /// The tool's arguments.
    #[serde(skip_serializing_if = "is_default")]
    pub with: Map<String, Value>,
    /// The resource's URI.
    #[serde(skip_serializing_if = "is_default")]
    pub read: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub http: Option<HttpRequest>,
    /// The one actor who plays this role, and no other.
    #[serde(rename = "as", skip_serializing_if = "is_default")]
    pub actor: Option<String>,
    /// Where the value is that later roles get as `${handle}`.
    #[serde(skip_serializing_if = "is_default")]
    pub handle: Option<Save>,
    /// Where the value is that `update` and `delete` get as `${version}`.
    #[serde(skip_serializing_if = "is_default")]
    pub version: Option<Save>,
    /// The JSONPath of the part in which markers are counted.
    #[serde(skip_serializing_if = "is_default")]
    pub items: Option<String>,
    /// The JSONPath of the next page's `${cursor}`.
    #[serde(skip_serializing_if = "is_default")]
    pub next: Option<String>,
    /// Assertions that mark its reply as a refusal, beside errors.
    #[serde(skip_serializing_if = "is_default")]
    pub refused_when: Map<String, Value>,
    /// For `setup`: for each variable, where its value is.
    #[serde(skip_serializing_if = "is_default")]
    pub save: BTreeMap<String, Save>,
    /// For `setup`: runs once for all actors instead of once for each.
    #[serde(skip_serializing_if = "is_default")]
    pub shared: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct Promises {
    #[serde(deserialize_with = "present", skip_serializing_if = "is_default")]
    pub no_lost_writes: Option<NoOptions>,
    #[serde(deserialize_with = "present", skip_serializing_if = "is_default")]
    pub idempotency: Option<Idempotency>,
    #[serde(deserialize_with = "present", skip_serializing_if = "is_default")]
    pub isolation: Option<Isolation>,
    #[serde(deserialize_with = "present", skip_serializing_if = "is_default")]
    pub stale_proposals: Option<NoOptions>,
    #[serde(deserialize_with = "present", skip_serializing_if = "is_default")]
    pub undo_ownership: Option<NoOptions>,
    #[serde(deserialize_with = "present", skip_serializing_if = "is_default")]
    pub budget: Option<BudgetPromise>,
    #[serde(deserialize_with = "present", skip_serializing_if = "is_default")]
    pub dry_run: Option<NoOptions>,
    #[serde(deserialize_with = "present", skip_serializing_if = "is_default")]
    pub versions: Option<NoOptions>,
    #[serde(deserialize_with = "present", skip_serializing_if = "is_default")]
    pub uniqueness: Option<NoOptions>,
    #[serde(deserialize_with = "present", skip_serializing_if = "is_default")]
    pub ownership: Option<NoOptions>,
}

impl Promises {
    /// 0 if no budget is promised.
    pub fn budget_limit(&self) -> usize {
        self.budget.as_ref().map_or(0, |budget| budget.limit as usize)
    }
}

/// A promise with no options.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoOptions {}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Idempotency {
    #[serde(skip_serializing_if = "is_default")]
    pub scope: KeyScope,
    /// The key of a refused write or a rejected proposal cannot be used again.
    #[serde(skip_serializing_if = "is_default")]
    pub spent: bool,
}

/// Among whom a key is unique.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyScope {
    #[default]
    Actor,
    Global,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BudgetPromise {
    /// How often one actor's `spend` may succeed.
    #[schemars(range(min = 1, max = MAX_BUDGET))]
    pub limit: u32,
}

const MAX_BUDGET: u32 = 1_000;
const ROLE_VARIABLES: [&str; 5] = ["marker", "key", "handle", "version", "cursor"];

/// The variables that every scenario has.
pub const BUILT_IN: [&str; 6] = ["run", "actor", "revision", "transport", "scratch", "mcprove"];

impl Contract {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let (value, span) = yaml::read(path)?;
        Self::of(&value, &span)
    }

    pub fn of(value: &Value, span: &Span) -> Result<Self, Error> {
        if value.get("scenario").is_some() {
            return Err(span.error("this is a scenario; give it to `mcprove run`"));
        }
        span.require_version(value, "contract")?;
        let mut contract: Self = span.typed(value)?;
        if contract.promises == Promises::default() {
            contract.promises.no_lost_writes = Some(NoOptions {});
        }
        contract.check_roles(&span.inner("roles"))?;
        if let Some((promise, why)) = contract.unmet_need() {
            return Err(span.inner("promises").inner(promise).error(format!("`{promise}` {why}")));
        }
        let mut unbound = Vec::new();
        for key in ["vars", "actors", "roles"] {
            template::uses(&value[key], &span.inner(key), &mut unbound);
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
            RoleName::Update => roles.update.as_ref(),
            RoleName::Delete => roles.delete.as_ref(),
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
        self.role(role).is_some_and(|role| role.uses(variable))
    }

    /// Every role with its key in the file.
    pub fn all_roles(&self) -> impl Iterator<Item = (String, &Role)> {
        let named = RoleName::ALL.into_iter().filter_map(|name| Some((name.to_string(), self.role(name)?)));
        named.chain(self.roles.setup.iter().map(|role| ("setup".to_owned(), role)))
    }

    pub fn is_private(&self, role: RoleName) -> bool {
        self.promises.isolation.as_ref().is_some_and(|isolation| isolation.private.contains(&role))
    }

    fn check_roles(&self, span: &Span) -> Result<(), Error> {
        for (key, role) in self.all_roles() {
            self.check_role(role).map_err(|why| span.inner(key).error(&why))?;
        }
        let writing = [RoleName::Write, RoleName::Update, RoleName::DryRun];
        match writing.into_iter().find(|role| self.role(*role).is_some() && !self.sends(*role, "marker")) {
            Some(role) => Err(span.inner(role).error(format!("`{role}` must send ${{marker}}"))),
            None => Ok(()),
        }
    }

    fn check_role(&self, role: &Role) -> Result<(), Error> {
        let kinds = [role.call.is_some(), role.read.is_some(), role.http.is_some()];
        if kinds.into_iter().filter(|is_given| *is_given).count() != 1 {
            return Err(Error::Usage("a role has one of `call`, `read` and `http`".into()));
        }
        if let Some(request) = &role.http {
            request.method_and_url()?;
        }
        if let Some(actor) = role.reserved_for().filter(|actor| !self.actors.contains_key(*actor)) {
            let suggestion = typo::suggestion(actor, self.actors.keys().map(String::as_str));
            return Err(Error::Usage(format!("there is no actor `{actor}`{suggestion}")));
        }
        role.handle.iter().chain(&role.version).chain(role.save.values()).try_for_each(Save::validate)?;
        let mut paths = role.items.iter().chain(&role.next);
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
                promises.versions.is_some()
                    && !(self.sends(RoleName::Update, "version")
                        && roles.write.version.is_some()
                        && roles.write.handle.is_some()),
                (
                    "versions",
                    "needs a `write` with a `handle` and a `version`, and an `update` that sends ${version}",
                ),
            ),
            (
                promises.ownership.is_some()
                    && (roles.write.handle.is_none() || roles.update.is_none() && roles.delete.is_none()),
                ("ownership", "needs a `write` with a `handle`, and the role `update` or `delete`"),
            ),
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
    /// Whether its request holds `${variable}`.
    pub fn uses(&self, variable: &str) -> bool {
        let mut used = Vec::new();
        template::uses(&json!([self.call, self.with, self.read, self.http]), &Span::default(), &mut used);
        used.iter().any(|(name, _)| name == variable)
    }
    /// The one actor who plays it, named beside its request or inside it.
    pub fn reserved_for(&self) -> Option<&str> {
        self.actor.as_deref().or_else(|| self.http.as_ref()?.actor.as_deref())
    }
}
