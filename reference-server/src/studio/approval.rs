//! Proposals that wait: who may see them, and the operator's decisions.

use serde_json::json;

use super::{Actor, Approval, Effect, Event, Plan, Proposal, Studio};
use crate::defects::Defect;
use crate::outcome::{Code, Outcome, Refusal, Result, Status};
use crate::store::{actors, proposals};
use crate::text::quoted;

fn no_such_proposal() -> Refusal {
    Code::NotFound.because("There is no such proposal.")
}

impl Studio {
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
    pub fn approve(&self, id: &str, allow: bool) -> Result<Outcome> {
        self.decide(id, |proposal, plan| {
            if allow && proposal.approval == Approval::Always {
                return Err(Code::Forbidden.because(format!("{} needs approval every time.", proposal.tool)));
            }
            let applied = self.still_fresh(proposal, &plan).and_then(|()| {
                self.commit(proposal, plan, |db, proposal| {
                    if allow {
                        actors::allow(db, &proposal.actor, &proposal.tool)?;
                    }
                    proposals::settle(db, proposal)
                })
            });
            match applied {
                Err(refusal) if !refusal.code.is_transient() => self.turn_down(proposal, refusal),
                other => other,
            }
        })
    }

    pub fn reject(&self, id: &str, reason: Option<&str>) -> Result<Outcome> {
        let reason = reason.map(|reason| format!(": {}", quoted(reason))).unwrap_or_default();
        let refusal =
            Code::Rejected.because(format!("The operator rejected this{reason}. Nothing was changed."));
        let told = self.decide(id, |proposal, _| self.turn_down(proposal, refusal))?;
        Ok(Outcome { ok: true, error: None, ..told })
    }

    fn decide(&self, id: &str, decision: impl FnOnce(&mut Proposal, Plan) -> Result<()>) -> Result<Outcome> {
        let Proposal { design, actor, .. } = self.any_proposal(id)?;
        let desk = self.desks.of(design.as_deref(), &actor);
        let _turn = desk.take_turn()?;
        let mut proposal = self.any_proposal(id)?;
        let Some(plan) = proposal.plan.take().filter(|_| proposal.outcome.status == Status::Pending) else {
            let applied = || Code::Conflict.because("This proposal has already been applied.");
            return Err(proposal.outcome.error.unwrap_or_else(applied));
        };
        decision(&mut proposal, plan)?;
        self.announce(Event::OperatorPageChanged);
        Ok(proposal.told())
    }

    fn turn_down(&self, proposal: &mut Proposal, refusal: Refusal) -> Result<()> {
        proposal.outcome = refusal.into();
        self.store.write(|db| proposals::settle(db, proposal))
    }

    fn still_fresh(&self, proposal: &Proposal, plan: &Plan) -> Result<()> {
        let actor = &proposal.actor;
        let (subject, found) = match &plan.effect {
            Effect::DeleteComponent { id, .. } => {
                ("component", self.component(actor, id).map(|one| one.source_rev))
            }
            _ => ("design", self.design(actor, proposal.design.as_deref()).map(|one| one.heading.revision)),
        };
        let current = match found {
            Err(refusal) if refusal.code != Code::NotFound => return Err(refusal),
            found => found.ok(),
        };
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
