//! Proposals that wait: who may see them, and the operator's decisions.

use serde_json::json;

use super::{CallRecord, DesignService};
use crate::defects::Defect;
use crate::model::{Actor, Approval, Effect, Plan, Proposal};
use crate::outcome::{Code, Outcome, Refusal, Result, Status};
use crate::store::{actors, proposals};
use crate::text::quoted_whole;

fn no_such_proposal() -> Refusal {
    Code::NotFound.because("There is no such proposal.")
}

impl DesignService {
    /// Another actor's proposal looks exactly like one that does not exist.
    pub fn proposal(&self, actor: &Actor, id: &str) -> Result<Proposal> {
        let proposal = self.any_proposal(id)?;
        let own = proposal.actor == *actor;
        self.defects
            .unless(Defect::ProposalsShared, own, true)
            .then_some(proposal)
            .ok_or_else(no_such_proposal)
    }

    pub fn pending_proposals(&self, actor: &Actor) -> Result<Vec<Proposal>> {
        let owner = self.defects.unless(Defect::ProposalsShared, Some(actor.name.as_str()), None);
        self.store.read(|db| proposals::pending(db, &actor.workspace, owner))
    }

    pub fn any_proposal(&self, id: &str) -> Result<Proposal> {
        self.store.read(|db| proposals::find(db, id))?.ok_or_else(no_such_proposal)
    }

    /// Everyone's proposals that await a decision, or that have had one.
    pub fn asked_proposals(&self, pending: bool, limit: usize) -> Result<Vec<Proposal>> {
        self.store.read(|db| proposals::asked(db, pending, limit))
    }

    /// Applies the plan that the card described. With `allow`, its actor need not ask for that tool again.
    pub fn approve(&self, call: &CallRecord, id: &str, allow: bool) -> Result<Outcome> {
        self.decide(id, |mut proposal, plan| {
            if allow && proposal.approval == Approval::Always {
                return Err(Code::Forbidden.because(format!("{} needs approval every time.", proposal.tool)));
            }
            let applied = self.ensure_current(&proposal, &plan).and_then(|()| {
                self.commit(call, &mut proposal, plan, &|db, proposal| {
                    if allow {
                        actors::allow(db, &proposal.actor, &proposal.tool)?;
                    }
                    proposals::settle(db, proposal)
                })
            });
            match applied {
                Ok(()) => Ok(proposal.to_outcome()),
                Err(refusal) if refusal.code.is_transient() => Err(refusal),
                Err(refusal) => {
                    proposal.outcome = refusal.into();
                    self.write(call, |db| proposals::settle(db, &proposal).map(|()| proposal.to_outcome()))
                }
            }
        })
    }

    pub fn reject(&self, call: &CallRecord, id: &str, reason: Option<&str>) -> Result<Outcome> {
        let because = reason.map(|reason| format!(": {}", quoted_whole(reason))).unwrap_or_default();
        let mut refusal =
            Code::Rejected.because(format!("The operator rejected this{because}. Nothing was changed."));
        if let Some(reason) = reason {
            refusal.details = json!({ "reason": reason });
        }
        self.decide(id, |mut proposal, _| {
            proposal.outcome = refusal.into();
            self.write(call, |db| {
                proposals::settle(db, &proposal)?;
                Ok(Outcome { ok: true, error: None, ..proposal.to_outcome() })
            })
        })
    }

    /// Runs a decision on a proposal that is still pending, while nothing else can change its design.
    fn decide(&self, id: &str, decision: impl FnOnce(Proposal, Plan) -> Result<Outcome>) -> Result<Outcome> {
        let Proposal { design, actor, .. } = self.any_proposal(id)?;
        let lock = self.locks.of(design.as_deref(), &actor);
        let _guard = lock.lock_writes()?;
        let mut proposal = self.any_proposal(id)?;
        let (Status::Pending, Some(plan)) = (proposal.outcome.status, proposal.plan.take()) else {
            let applied = || Code::Conflict.because("This proposal has already been applied.");
            return Err(proposal.outcome.error.unwrap_or_else(applied));
        };
        decision(proposal, plan)
    }

    /// The revision of what a proposal is about, as it is now. `None` if that has been deleted.
    pub fn current_revision(&self, proposal: &Proposal, plan: &Plan) -> Result<Option<u64>> {
        if let Effect::DeleteComponent { id, .. } = &plan.effect {
            return Ok(self.components(&proposal.actor)?.get(id).map(|component| component.source_rev));
        }
        let info = self.design_info(proposal.design.as_deref().unwrap_or_default())?;
        Ok(info.map(|info| info.revision))
    }

    fn ensure_current(&self, proposal: &Proposal, plan: &Plan) -> Result<()> {
        let subject =
            if matches!(plan.effect, Effect::DeleteComponent { .. }) { "component" } else { "design" };
        let current = self.current_revision(proposal, plan)?;
        let verdict =
            if current == proposal.base_revision { Ok(()) } else { Err(stale(subject, proposal, current)) };
        let deletes = matches!(plan.effect, Effect::Delete);
        self.defects
            .guard(if deletes { Defect::StaleDeletionApplies } else { Defect::StaleApprovalApplies }, verdict)
    }
}

fn stale(subject: &str, proposal: &Proposal, current: Option<u64>) -> Refusal {
    let base = proposal.base_revision.unwrap_or_default();
    let now = current
        .map_or_else(|| "has since been deleted".to_owned(), |now| format!("is now at revision {now}"));
    let message = format!(
        "This was proposed at revision {base}, and the {subject} {now}. Nothing was changed. \
         Look again, and propose anew with a new action_id."
    );
    Code::StaleProposal.because(message).with(json!({ "baseRevision": base, "currentRevision": current }))
}
