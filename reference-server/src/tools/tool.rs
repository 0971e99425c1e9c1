//! What a tool is, and how a call reaches its code.

use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use jsonschema::Validator;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::control::CallControl;
use super::schema;
use crate::app::App;
use crate::model::{Actor, Approval, Plan};
use crate::outcome::{Code, Outcome, Result};
use crate::service::{CallRecord, Design, DesignService, Write};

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
    pub fn is_read_only(self) -> bool {
        matches!(self, Self::Read | Self::SupplierRead)
    }

    /// Whether the writes switch applies to it.
    pub fn writes(self) -> bool {
        !self.is_read_only() && self != Self::Session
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

#[derive(Deserialize, JsonSchema)]
pub(super) struct NoArguments {}

/// What a tool's code gets beside its arguments.
pub(super) struct Call<'a> {
    pub service: &'a DesignService,
    pub actor: &'a Actor,
    pub record: &'a CallRecord,
    /// The design that the call named or, for a write, whose lock it holds.
    design_id: Option<&'a str>,
    pub control: &'a CallControl,
}

impl Call<'_> {
    pub fn design(&self) -> Result<Arc<Design>> {
        self.service.design(self.actor, self.design_id)
    }
}

type Step<T> = Box<dyn Fn(&Call<'_>, Value) -> Result<T> + Send + Sync>;
pub(super) type OutcomeFuture<'a> = BoxFuture<'a, Result<Outcome>>;
type AsyncBody = for<'a> fn(&'a Arc<App>, &'a Actor, Value, CallControl) -> OutcomeFuture<'a>;

enum Body {
    Reads(Step<Outcome>),
    Plans(Step<Plan>),
    /// Is worked out once for each revision of a design, and then needs no thread.
    Summarises(fn(&Design) -> Outcome),
    /// Waits for something outside, so it must not hold a thread.
    Waits(AsyncBody),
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

    pub(super) fn waits<A: JsonSchema>(name: &'static str, tier: Tier, wait: AsyncBody) -> Self {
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
        (app.service.writes() || !self.tier.writes())
            && (app.supplier.is_some() || !self.tier.needs_supplier())
    }

    pub fn input_schema(&self) -> &Value {
        self.schema
            .get_or_init(|| schema::with_shared((self.make_schema)(), self.takes_design, self.is_proposed()))
    }

    /// Refuses a call that is switched off, or whose arguments do not fit the schema.
    pub fn admit(&self, app: &App, actor: &Actor, arguments: &Value) -> Result<()> {
        if self.tier.writes() && !app.service.writes() && !actor.is_operator() {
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
        control: CallControl,
    ) -> Result<Outcome> {
        let actor = &record.actor;
        if let Body::Waits(wait) = self.body {
            let outcome = wait(app, actor, arguments, control).await.unwrap_or_else(Outcome::from);
            if self.tier.writes() {
                let record = record.clone();
                let outcome = outcome.clone();
                // The order has left, so its sender must hear of it even if the disk is full.
                let _ = app.blocking(move |service| service.audit_effect(&record, outcome)).await;
            }
            return Ok(outcome);
        } else if let Body::Summarises(_) = self.body
            && let Some(design) = app.service.cached_design(actor, arguments["designId"].as_str())
            && let Some(known) = design.summary.get()
        {
            return Ok(known.clone());
        }
        let record = record.clone();
        let for_work = control.clone();
        control
            .relay_stop(app.blocking(move |service| self.run(service, &record, arguments, &for_work)))
            .await
    }

    pub fn run(
        &self,
        service: &DesignService,
        record: &CallRecord,
        mut arguments: Value,
        control: &CallControl,
    ) -> Result<Outcome> {
        let actor = &record.actor;
        let mut take =
            |key: &str| arguments.as_object_mut().and_then(|all| all.shift_remove(key)).unwrap_or_default();
        let named = take("designId");
        let action_id = take("action_id");
        let dry_run = take("dry_run");
        match &self.body {
            Body::Reads(read) => {
                read(&Call { service, actor, record, design_id: named.as_str(), control }, arguments)
            }
            Body::Summarises(summary) => {
                let design = service.design(actor, named.as_str())?;
                Ok(design.summary.get_or_init(|| summary(&design)).clone())
            }
            Body::Plans(plan) => {
                let design =
                    self.takes_design.then(|| service.design_id(actor, named.as_str())).transpose()?;
                let write = Write {
                    call: record,
                    arguments: &arguments,
                    design: design.as_deref(),
                    action_id: action_id.as_str(),
                    dry_run: dry_run == true,
                    approval: self.tier.approval(),
                };
                service.submit(&write, || {
                    control.ensure_not_cancelled()?;
                    plan(
                        &Call { service, actor, record, design_id: write.design, control },
                        arguments.clone(),
                    )
                })
            }
            Body::Waits(_) => Err(Code::InvalidInput.because("This tool needs a running server.")),
        }
    }
}
