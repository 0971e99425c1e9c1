//! What actors are allowed, and what they may still spend.

use serde_json::{Value, json};

use super::{CallRecord, DesignService, Event};
use crate::defects::Defect;
use crate::model::Actor;
use crate::outcome::{Code, Outcome, Result};
use crate::store::actors::{self, Allowance, Binding};
use crate::store::{Db, proposals};

/// The two things of which an actor has a budget.
#[derive(Clone, Copy)]
pub(crate) enum BudgetKind {
    Fork,
    Delegation,
}

impl DesignService {
    pub fn actors(&self) -> Result<Vec<Binding>> {
        self.store.read(actors::all)
    }

    pub fn binding(&self, actor: &Actor) -> Result<Binding> {
        Ok(self.store.read(|db| actors::find(db, actor))?.unwrap_or_default())
    }

    /// Revokes the actor's token, removes its file and allowances, and rejects what it left pending.
    pub fn end_actor(&self, call: &CallRecord, actor: &Actor) -> Result<Outcome> {
        let mut binding = Binding::default();
        let outcome = self.write(call, |db| {
            binding =
                actors::find(db, actor)?.ok_or_else(|| Code::NotFound.because("There is no such actor."))?;
            actors::remove(db, actor)?;
            Ok(Outcome::new("Ended the actor.", Value::Null))
        })?;
        self.revoke(&binding);
        self.announce(Event::ActorEnded(actor.clone()));
        for proposal in self.store.read(|db| proposals::pending(db, &actor.workspace, Some(&actor.name)))? {
            let rejection = CallRecord::by_operator("reject", &json!({ "proposalId": proposal.id }));
            // It fails only if the operator has just decided it.
            let _ = self.reject(&rejection, &proposal.id, Some("the actor was ended"));
        }
        Ok(outcome)
    }

    pub fn allowances(&self) -> Result<Vec<Allowance>> {
        self.store.read(actors::allowances)
    }

    /// Makes an actor ask again before it uses a tool.
    pub fn withdraw(&self, call: &CallRecord, allowance: &Allowance) -> Result<Outcome> {
        self.write(call, |db| {
            if !actors::withdraw(db, allowance)? {
                return Err(Code::NotFound.because("There is no such allowance."));
            }
            let summary = format!("{} needs approval for {} again.", allowance.actor, allowance.tool);
            Ok(Outcome::new(summary, Value::Null))
        })
    }

    /// Refuses an actor that may not fork or delegate any more.
    pub fn ensure_budget(&self, actor: &Actor, kind: BudgetKind) -> Result<()> {
        let mut binding = self.binding(actor)?;
        let delegated = Code::Forbidden.because("A delegated actor can neither fork nor delegate.");
        self.defects.guard(
            Defect::DelegateFansOut,
            binding.delegated_by.as_ref().map_or(Ok(()), |_| Err(delegated)),
        )?;
        self.within_budget(*spent(&mut binding, kind))
    }

    /// Charges inside the work's own transaction, so that a failure refunds it.
    pub(super) fn charge(&self, db: Db<'_>, actor: &Actor, kind: BudgetKind) -> Result<()> {
        actors::update(db, actor, |binding| {
            let spent = spent(binding, kind);
            self.defects.guard(Defect::BudgetRace, self.within_budget(*spent))?;
            *spent += 1;
            Ok(())
        })
    }

    fn within_budget(&self, spent: u32) -> Result<()> {
        let budget = self.budget();
        if spent < budget {
            return Ok(());
        }
        Err(Code::BudgetExhausted.because(format!("You have used all {budget} that an actor may have.")))
    }
}

fn spent(binding: &mut Binding, kind: BudgetKind) -> &mut u32 {
    match kind {
        BudgetKind::Fork => &mut binding.forks,
        BudgetKind::Delegation => &mut binding.delegations,
    }
}
