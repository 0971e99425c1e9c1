//! What a tool is, and how a call reaches its code.

use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use jsonschema::Validator;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::arguments::NoArguments;
use super::schema;
use super::watch::Watch;
use crate::app::App;
use crate::model::{Actor, Approval, Plan};
use crate::outcome::{Code, Outcome, Result};
use crate::studio::{CallRecord, Design, Studio, Write};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tier {
    Read,
    /// Changes no design, yet is not read-only.
    Session,
    /// Applies at once, and only adds.
    Adds,
    /// Applies at once, and may replace what was there.
    Changes,
    NeedsApproval,
    /// No allowance covers it.
    AlwaysNeedsApproval,
    SupplierRead,
    SupplierWrite,
}

impl Tier {
    pub fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::Session | Self::SupplierRead)
    }

    pub fn may_destroy(self) -> bool {
        self.writes() && self != Self::Adds
    }

    pub fn needs_supplier(self) -> bool {
        matches!(self, Self::SupplierRead | Self::SupplierWrite)
    }

    fn approval(self) -> Approval {
        match self {
            Self::NeedsApproval => Approval::UnlessAllowed,
            Self::AlwaysNeedsApproval => Approval::Always,
            _ => Approval::Never,
        }
    }
}

/// What a tool's code gets beside its arguments.
pub(super) struct Call<'a> {
    pub studio: &'a Studio,
    pub actor: &'a Actor,
    pub record: &'a CallRecord,
    /// The design that the call named or, for a write, whose lock it holds.
    design_id: Option<&'a str>,
    pub watch: &'a Watch,
}

impl Call<'_> {
    pub fn design(&self) -> Result<Arc<Design>> {
        self.studio.design(self.actor, self.design_id)
    }
}

type Step<T> = Box<dyn Fn(&Call<'_>, Value) -> Result<T> + Send + Sync>;
pub(super) type Waiting<'a> = BoxFuture<'a, Result<Outcome>>;
type Waiter = for<'a> fn(&'a Arc<App>, &'a Actor, Value, Watch) -> Waiting<'a>;

enum Body {
    Reads(Step<Outcome>),
    Plans(Step<Plan>),
    /// Is worked out once for each revision of a design, and then needs no thread.
    Summarises(fn(&Design) -> Outcome),
    /// Waits for something outside, so it must not hold a thread.
    Waits(Waiter),
}

pub(crate) struct Tool {
    pub name: &'static str,
    pub title: &'static str,
    pub description: &'static str,
    pub tier: Tier,
    takes_design: bool,
    body: Body,
    make_schema: fn() -> Value,
    // Made on first use, to keep start-up short.
    schema: OnceLock<Value>,
    validator: OnceLock<Option<Validator>>,
}

pub(super) fn parse<Arguments: DeserializeOwned>(arguments: Value) -> Result<Arguments> {
    serde_json::from_value(arguments)
        .map_err(|error| Code::InvalidInput.because(format!("The input does not fit: {error}.")))
}

impl Tool {
    fn new<Arguments: JsonSchema>(name: &'static str, tier: Tier, body: Body) -> Self {
        Self {
            name,
            title: name,
            description: "",
            tier,
            takes_design: false,
            body,
            make_schema: schema::of::<Arguments>,
            schema: OnceLock::new(),
            validator: OnceLock::new(),
        }
    }

    pub(super) fn reads<A>(name: &'static str, read: fn(&Call<'_>, A) -> Result<Outcome>) -> Self
    where
        A: JsonSchema + DeserializeOwned + 'static,
    {
        Self::new::<A>(
            name,
            Tier::Read,
            Body::Reads(Box::new(move |call, arguments| read(call, parse(arguments)?))),
        )
    }

    pub(super) fn plans<A>(name: &'static str, tier: Tier, plan: fn(&Call<'_>, A) -> Result<Plan>) -> Self
    where
        A: JsonSchema + DeserializeOwned + 'static,
    {
        Self::new::<A>(
            name,
            tier,
            Body::Plans(Box::new(move |call, arguments| plan(call, parse(arguments)?))),
        )
    }

    pub(super) fn summarises(name: &'static str, summary: fn(&Design) -> Outcome) -> Self {
        Self::new::<NoArguments>(name, Tier::Read, Body::Summarises(summary)).on_design()
    }

    pub(super) fn waits<A: JsonSchema>(name: &'static str, tier: Tier, wait: Waiter) -> Self {
        Self::new::<A>(name, tier, Body::Waits(wait))
    }

    /// Gives it the argument `designId`.
    pub(super) fn on_design(self) -> Self {
        Self { takes_design: true, ..self }
    }

    pub(super) fn in_tier(self, tier: Tier) -> Self {
        Self { tier, ..self }
    }

    pub(super) fn about(self, title: &'static str, description: &'static str) -> Self {
        Self { title, description, ..self }
    }

    /// Whether its calls are stored proposals, with `action_id` and `dry_run`.
    pub fn is_proposed(&self) -> bool {
        matches!(self.body, Body::Plans(_))
    }

    pub fn is_offered(&self, app: &App) -> bool {
        (app.studio.writes() || !self.tier.writes())
            && (app.supplier.is_some() || !self.tier.needs_supplier())
    }

    pub fn input_schema(&self) -> &Value {
        self.schema
            .get_or_init(|| schema::with_shared((self.make_schema)(), self.takes_design, self.is_proposed()))
    }

    /// Refuses a call that is switched off, or whose arguments do not fit the schema.
    pub fn admit(&self, app: &App, actor: &Actor, arguments: &Value) -> Result<()> {
        if self.tier.writes() && !app.studio.writes() && !actor.is_operator() {
            return Err(
                Code::WritesDisabled.because("Writes are switched off. Ask the operator to switch them on.")
            );
        }
        let validator = self.validator.get_or_init(|| jsonschema::validator_for(self.input_schema()).ok());
        schema::check(
            validator.as_ref().ok_or_else(|| Code::Internal.because("The tool's schema is broken."))?,
            arguments,
        )
    }

    pub(super) async fn run_async(
        &'static self,
        app: &Arc<App>,
        record: &Arc<CallRecord>,
        arguments: Value,
        watch: Watch,
    ) -> Result<Outcome> {
        let actor = &record.actor;
        if let Body::Waits(wait) = self.body {
            let outcome = wait(app, actor, arguments, watch).await.unwrap_or_else(Outcome::from);
            if self.tier.writes() {
                let (record, outcome) = (record.clone(), outcome.clone());
                // The order has left, so its sender must hear of it even if the disk is full.
                let _ = app.blocking(move |studio| studio.audit_effect(&record, outcome)).await;
            }
            return Ok(outcome);
        } else if let Body::Summarises(_) = self.body
            && let Some(design) = app.studio.cached_design(actor, arguments["designId"].as_str())
            && let Some(known) = design.summary.get()
        {
            return Ok(known.clone());
        }
        let record = record.clone();
        let for_work = watch.clone();
        watch.over(app.blocking(move |studio| self.run(studio, &record, arguments, &for_work))).await
    }

    pub fn run(
        &self,
        studio: &Studio,
        record: &CallRecord,
        mut arguments: Value,
        watch: &Watch,
    ) -> Result<Outcome> {
        let actor = &record.actor;
        let mut take =
            |key: &str| arguments.as_object_mut().and_then(|all| all.shift_remove(key)).unwrap_or_default();
        let (named, action_id, dry_run) = (take("designId"), take("action_id"), take("dry_run"));
        match &self.body {
            Body::Reads(read) => {
                read(&Call { studio, actor, record, design_id: named.as_str(), watch }, arguments)
            }
            Body::Summarises(summary) => {
                let design = studio.design(actor, named.as_str())?;
                Ok(design.summary.get_or_init(|| summary(&design)).clone())
            }
            Body::Plans(plan) => {
                let design =
                    self.takes_design.then(|| studio.design_id(actor, named.as_str())).transpose()?;
                let write = Write {
                    call: record,
                    arguments: &arguments,
                    design: design.as_deref(),
                    action_id: action_id.as_str(),
                    dry_run: dry_run == true,
                    approval: self.tier.approval(),
                };
                studio.submit(&write, || {
                    watch.still_wanted()?;
                    plan(&Call { studio, actor, record, design_id: write.design, watch }, arguments.clone())
                })
            }
            Body::Waits(_) => Err(Code::InvalidInput.because("This tool needs a running server.")),
        }
    }
}
