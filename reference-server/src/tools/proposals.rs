//! Following one's own proposals.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::control::CallControl;
use super::tool::{Call, NoArguments, OutcomeFuture, Tier, Tool, parse};
use super::views;
use crate::app::App;
use crate::model::{Actor, Proposal};
use crate::outcome::{Outcome, Result, Status};
use crate::text::count;

const POLL: Duration = Duration::from_millis(50);
const DEFAULT_WAIT_SECONDS: f64 = 60.0;

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::reads("assistant_get_proposal", get)
            .about("Read a proposal", "Says what became of one of your proposals: pending, applied, rejected, stale or failed."),
        Tool::reads("assistant_list_pending_proposals", pending)
            .about("List pending proposals", "Lists your proposals that still wait for the operator."),
        Tool::waits::<Await>("assistant_await_proposal", Tier::Read, wait).about(
            "Wait for a decision",
            "Waits until the operator decides one of your proposals, for at most 240 seconds, and explains the outcome. If it is still pending, call again.",
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Get {
    proposal_id: String,
}

fn get(call: &Call<'_>, input: Get) -> Result<Outcome> {
    Ok(views::proposal(&call.service.proposal(call.actor, &input.proposal_id)?))
}

fn pending(call: &Call<'_>, NoArguments {}: NoArguments) -> Result<Outcome> {
    let proposals = call.service.pending_proposals(call.actor)?;
    let data = json!({ "proposals": proposals.iter().map(Proposal::view).collect::<Value>() });
    Ok(Outcome::new(format!("{} pending.", count(proposals.len(), "proposal")), data))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Await {
    proposal_id: String,
    /// 60 by default
    #[schemars(range(min = 0, max = 240))]
    timeout_seconds: Option<f64>,
}

fn wait<'a>(
    app: &'a Arc<App>,
    actor: &'a Actor,
    arguments: Value,
    control: CallControl,
) -> OutcomeFuture<'a> {
    Box::pin(async move {
        let input: Await = parse(arguments)?;
        let patience = Duration::try_from_secs_f64(input.timeout_seconds.unwrap_or(DEFAULT_WAIT_SECONDS));
        let deadline = Instant::now() + patience.unwrap_or_default();
        control.report("Waiting for the operator".to_owned());
        loop {
            let actor = actor.clone();
            let id = input.proposal_id.clone();
            let outcome = views::proposal(&app.blocking(move |service| service.proposal(&actor, &id)).await?);
            if outcome.status != Status::Pending {
                return Ok(outcome);
            }
            let stopped = tokio::time::timeout(POLL, control.stopped()).await.is_ok();
            if stopped || Instant::now() >= deadline {
                return Ok(outcome.warn(["The operator has not decided yet.".to_owned()]));
            }
        }
    })
}
