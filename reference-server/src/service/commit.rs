//! Carries out a plan. The change, its proposal and its audit entry go into one transaction, and
//! memory follows only once that has committed.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{BudgetKind, CallRecord, Design, DesignService, Document, Event};
use crate::defects::Defect;
use crate::model::{Actor, Delta, Effect, Plan, Proposal};
use crate::outcome::{Outcome, Result, Status};
use crate::store::designs::{self, Change, DesignInfo};
use crate::store::{Db, actors, encode, library};
use crate::text::{new_id, unix_millis};

/// Stores a proposal, in the transaction of its change.
type StoreProposal<'a> = &'a dyn Fn(Db<'_>, &Proposal) -> Result<()>;

/// A plan on its way into the store.
struct Commit<'a> {
    service: &'a DesignService,
    call: &'a CallRecord,
    proposal: &'a mut Proposal,
    summary: String,
    outcome: Outcome,
    record: StoreProposal<'a>,
}

impl DesignService {
    pub(super) fn commit(
        &self,
        call: &CallRecord,
        proposal: &mut Proposal,
        plan: Plan,
        record: StoreProposal<'_>,
    ) -> Result<()> {
        let outcome = Outcome::new(format!("Applied: {}.", plan.summary), plan.data);
        let outcome = outcome.with_status(Status::Applied).warn(plan.warnings);
        let actor = &proposal.actor.clone();
        let mut commit = Commit { service: self, call, proposal, summary: plan.summary, outcome, record };
        match plan.effect {
            Effect::Edit(delta) => commit.edit(delta, designs::push_step),
            Effect::Toggle { revision, delta } => {
                commit.edit(delta, |db, id, _, reverse| designs::toggle_step(db, id, revision, reverse))
            }
            Effect::Rename(name) => commit.rename(name),
            Effect::Delete => commit.delete(),
            Effect::Create { id, name, delta, is_fork } => commit.create(id, name, delta, is_fork),
            Effect::Delegate => commit.delegate(),
            Effect::PutComponent(component) => {
                commit.store(|db| library::put(db, &actor.workspace, &component.id, Some(&component)))
            }
            Effect::DeleteComponent { id, .. } => commit.store(|db| {
                self.ensure_unused(db, actor, &id)?;
                library::put(db, &actor.workspace, &id, None)
            }),
            Effect::Reply { thread, text, addressed } => {
                commit.store(|db| self.store_reply(db, actor, &thread, &text, addressed))
            }
        }
    }
}

impl Commit<'_> {
    fn store(&mut self, change: impl FnOnce(Db<'_>) -> Result<()>) -> Result<()> {
        self.proposal.outcome = self.outcome.clone();
        self.service.write(self.call, |db| {
            change(db)?;
            (self.record)(db, self.proposal)?;
            Ok(self.proposal.to_outcome())
        })?;
        Ok(())
    }

    fn design(&self) -> Result<Arc<Design>> {
        self.service.design(&self.proposal.actor, self.proposal.design.as_deref())
    }

    /// Stores the next revision of a design, with whatever else belongs in its transaction.
    fn advance(
        &mut self,
        design: Design,
        delta: Option<&Delta>,
        also: impl FnOnce(Db<'_>) -> Result<()>,
    ) -> Result<()> {
        let info = design.info.clone();
        self.add_data(
            json!({ "designId": info.id, "revision": info.revision, "drc": design.document.counts() }),
        );
        self.outcome.summary += &format!(" Revision {}. {}", info.revision, design.document.verdict());
        let change = Change {
            revision: info.revision,
            actor: self.proposal.actor.name.clone(),
            tool: self.proposal.tool.clone(),
            summary: self.summary.clone(),
            at: unix_millis(),
        };
        let circuit = delta.and_then(|delta| delta.circuit.as_ref());
        let service = self.service;
        let encoded = delta.map(encode).transpose()?;
        service.locks.replace(&info.id, Some(design), || {
            self.store(|db| {
                designs::advance(db, &info, &change, encoded.as_deref())?;
                if let Some(circuit) = circuit {
                    service.store_uses(db, &info, circuit)?;
                }
                also(db)
            })
        })?;
        service.announce(Event::DesignChanged { workspace: info.workspace, design: info.id });
        Ok(())
    }

    /// `keep_step` gets the design, its new revision and the delta that would reverse this one.
    fn edit(
        &mut self,
        delta: Delta,
        keep_step: impl FnOnce(Db<'_>, &str, u64, &str) -> Result<()>,
    ) -> Result<()> {
        let before = self.design()?;
        let (document, reverse) = before.document.changed(delta.clone())?;
        let id = &before.info.id;
        let revision = before.info.revision + 1;
        let reverse = encode(&reverse)?;
        let former_name =
            self.service.defects.unless(Defect::OldNameReturns, None, before.former_name.clone());
        let name = former_name.unwrap_or_else(|| before.info.name.clone());
        let design = Design::new(DesignInfo { name, revision, ..before.info.clone() }, document);
        self.advance(design, Some(&delta), |db| keep_step(db, id, revision, &reverse))
    }

    fn rename(&mut self, name: String) -> Result<()> {
        let before = self.design()?;
        let info = DesignInfo { name, revision: before.info.revision + 1, ..before.info.clone() };
        let design = Design {
            former_name: Some(before.info.name.clone()),
            ..Design::new(info.clone(), before.document.clone())
        };
        let hits_all = self.service.defects.has(Defect::RenameHitsAll);
        self.advance(design, None, |db| if hits_all { designs::rename_all(db, &info) } else { Ok(()) })?;
        self.announce_list();
        Ok(())
    }

    fn create(&mut self, id: String, name: String, delta: Delta, is_fork: bool) -> Result<()> {
        let service = self.service;
        let actor = self.proposal.actor.clone();
        let info = DesignInfo { id: id.clone(), workspace: actor.workspace.clone(), name, revision: 1 };
        let document = Document::replay([delta.clone()], service.defects)?;
        let settle = |db: Db<'_>| {
            if is_fork { service.charge(db, &actor, BudgetKind::Fork) } else { actors::pin(db, &actor, &id) }
        };
        if is_fork && service.defects.has(Defect::RefusedForkStays) {
            self.advance(Design::new(info, document), Some(&delta), |_| Ok(()))?;
            service.store.write(settle)?;
        } else {
            self.advance(Design::new(info, document), Some(&delta), settle)?;
        }
        self.announce_list();
        Ok(())
    }

    fn delete(&mut self) -> Result<()> {
        let DesignInfo { id, workspace, .. } = self.design()?.info.clone();
        let service = self.service;
        service.locks.replace(&id, None, || self.store(|db| designs::remove(db, &id)))?;
        service.announce(Event::DesignChanged { workspace, design: id });
        self.announce_list();
        Ok(())
    }

    fn delegate(&mut self) -> Result<()> {
        let service = self.service;
        let parent = self.proposal.actor.clone();
        let instance = new_id("delegate");
        let child = Actor::new(Some(&parent.workspace), Some(parent.client()), Some(&instance))?;
        let design = self.design()?;
        let grant = service.grants.prepare()?;
        self.add_data(
            json!({ "client": parent.client(), "instance": instance, "configFile": grant.config_file }),
        );
        let stored = self.store(|db| {
            service.charge(db, &parent, BudgetKind::Delegation)?;
            grant.store(db, &child, Some(&parent))?;
            actors::pin(db, &child, &design.info.id)
        });
        service.grants.activate(&grant, &child, stored)
    }

    fn add_data(&mut self, more: Value) {
        if let (Value::Object(data), Value::Object(more)) = (&mut self.outcome.data, more) {
            data.extend(more);
        }
    }

    fn announce_list(&self) {
        self.service.announce(Event::DesignsChanged { workspace: self.proposal.actor.workspace.clone() });
    }
}
