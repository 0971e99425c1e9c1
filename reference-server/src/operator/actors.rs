//! Actors, their tokens and their allowances.

use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::envelope::{AppState, JsonBody, audited};
use crate::model::Actor;
use crate::outcome::{Outcome, Result};
use crate::service::CallRecord;
use crate::store::actors::Allowance;
use crate::text::count;

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Identity {
    workspace: Option<String>,
    client: String,
    instance: Option<String>,
}

impl Identity {
    fn actor(&self) -> Result<Actor> {
        Actor::new(self.workspace.as_deref(), Some(&self.client), self.instance.as_deref())
    }
}

pub(super) async fn list(State(app): AppState) -> Result<Outcome> {
    let actors = app.blocking(|service| service.actors()).await?;
    Ok(Outcome::new(format!("{}.", count(actors.len(), "actor")), json!({ "actors": actors })))
}

pub(super) async fn mint(State(app): AppState, JsonBody(identity): JsonBody<Identity>) -> Result<Outcome> {
    let call = CallRecord::by_operator("mint", &json!(identity));
    audited(&app, call, move |service, call| service.mint(call, &identity.actor()?)).await
}

pub(super) async fn end(State(app): AppState, JsonBody(identity): JsonBody<Identity>) -> Result<Outcome> {
    let call = CallRecord::by_operator("end_actor", &json!(identity));
    audited(&app, call, move |service, call| service.end_actor(call, &identity.actor()?)).await
}

pub(super) async fn allowances(State(app): AppState) -> Result<Outcome> {
    let all = app.blocking(|service| service.allowances()).await?;
    Ok(Outcome::new(format!("{}.", count(all.len(), "allowance")), json!({ "allowances": all })))
}

pub(super) async fn withdraw(
    State(app): AppState,
    JsonBody(allowance): JsonBody<Allowance>,
) -> Result<Outcome> {
    let call = CallRecord::by_operator("withdraw", &json!(allowance));
    audited(&app, call, move |service, call| service.withdraw(call, &allowance)).await
}
