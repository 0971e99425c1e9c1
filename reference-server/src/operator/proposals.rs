//! Proposals as cards, pictures of what they would do, and the decisions on them.

use axum::extract::{Path, State};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mcprove_pcb::board::Edit;
use mcprove_pcb::render::Change;
use serde::Deserialize;
use serde_json::{Value, json};

use super::envelope::{AppState, JsonBody, audited, checked_text};
use crate::model::{Approval, Effect, Proposal};
use crate::outcome::{Code, Outcome, Result};
use crate::service::{CallRecord, DesignService};
use crate::text::count;
use crate::tools::views;

const PENDING_SHOWN: usize = 500;
const DECIDED_SHOWN: usize = 20;
const PREVIEW_PIXELS: u32 = 720;

pub(super) async fn list(State(app): AppState) -> Result<Outcome> {
    app.blocking(|service| {
        let cards = |pending: bool, limit: usize| -> Result<Vec<Value>> {
            service.asked_proposals(pending, limit)?.iter().map(|proposal| card(service, proposal)).collect()
        };
        let pending = cards(true, PENDING_SHOWN)?;
        let summary = format!("{} pending.", count(pending.len(), "proposal"));
        Ok(Outcome::new(summary, json!({ "pending": pending, "decided": cards(false, DECIDED_SHOWN)? })))
    })
    .await
}

fn card(service: &DesignService, proposal: &Proposal) -> Result<Value> {
    let design = service.design_info(proposal.design.as_deref().unwrap_or_default())?;
    let mut card = proposal.view();
    card["workspace"] = json!(proposal.actor.workspace);
    card["designName"] = json!(design.map(|design| design.name));
    card["canAllow"] = json!(proposal.approval == Approval::UnlessAllowed);
    card["warnings"] = json!(proposal.outcome.warnings);
    card["error"] = json!(proposal.outcome.error);
    if let Some(plan) = &proposal.plan {
        let current = match service.current_revision(proposal, plan) {
            // Until the library has loaded, nobody can have changed it.
            Err(refusal) if refusal.code == Code::NotReady => proposal.base_revision,
            current => current?,
        };
        card["summary"] = json!(plan.summary);
        card["reason"] = json!(plan.reason);
        card["currentRevision"] = json!(current);
        card["stale"] = json!(current != proposal.base_revision);
    }
    Ok(card)
}

pub(super) async fn find(State(app): AppState, Path(id): Path<String>) -> Result<Outcome> {
    app.blocking(move |service| Ok(views::proposal(&service.any_proposal(&id)?))).await
}

/// What a pending proposal removes and adds, on the revision that it was made at.
pub(super) async fn preview(State(app): AppState, Path(id): Path<String>) -> Result<Outcome> {
    app.blocking(move |service| {
        let no_preview = || Code::NotFound.because("Only a pending proposal on a design has a preview.");
        let proposal = service.any_proposal(&id)?;
        let (Some(plan), Some(design), Some(revision)) =
            (proposal.plan, proposal.design, proposal.base_revision)
        else {
            return Err(no_preview());
        };
        let before = service.document_at(&*service.any_design(&design)?, revision)?;
        let delta = match plan.effect {
            Effect::Edit(delta) => delta,
            Effect::Delete => before.board().items().map(|(id, _)| Edit::Remove(id)).collect::<Edit>().into(),
            _ => return Err(no_preview()),
        };
        let (after, _) = before.changed(delta)?;
        let change = Change::new((before.board(), &before.report), (after.board(), &after.report));
        let png = change.png(before.board(), PREVIEW_PIXELS);
        let png = png.map_err(|error| Code::Internal.because(error.to_string()))?;
        Ok(Outcome::new(plan.summary, json!({ "png": STANDARD.encode(png), "change": change })))
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Decision {
    reason: Option<String>,
}

pub(super) async fn decide(
    State(app): AppState,
    Path((id, verb)): Path<(String, String)>,
    JsonBody(decision): JsonBody<Decision>,
) -> Result<Outcome> {
    if !["approve", "allow", "reject"].contains(&verb.as_str()) {
        return Err(Code::InvalidInput.because("A decision is approve, allow or reject."));
    }
    let reason = decision.reason.filter(|reason| !reason.trim().is_empty());
    let mut arguments = json!({ "proposalId": id });
    if let Some(reason) = &reason {
        arguments["reason"] = json!(reason);
    }
    audited(&app, CallRecord::by_operator(&verb, &arguments), move |service, call| {
        if verb == "reject" {
            service.reject(call, &id, reason.as_deref().map(checked_text).transpose()?)
        } else {
            service.approve(call, &id, verb == "allow")
        }
    })
    .await
}
