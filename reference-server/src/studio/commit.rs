//! Carries out a plan. The change, its proposal and its audit entry go into one transaction, and
//! memory follows only once that has committed.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{CallRecord, Design, Document, Event, Spending, Studio};
use crate::model::{Actor, Delta, Effect, Plan, Proposal};
use crate::outcome::{Outcome, Result, Status};
use crate::store::designs::{self, Change, Heading};
use crate::store::{Db, actors, encode, library};
use crate::text::{new_id, unix_millis};

/// A plan on its way into the store. `record` stores the proposal.
struct Commit<'a, Record> {
    studio: &'a Studio,
    call: &'a CallRecord,
    proposal: &'a mut Proposal,
    summary: String,
    outcome: Outcome,
    record: Record,
}

impl Studio {
    pub(super) fn commit(
        &self,
        call: &CallRecord,
        proposal: &mut Proposal,
        plan: Plan,
        record: impl Fn(Db<'_>, &Proposal) -> Result<()>,
    ) -> Result<()> {
        let outcome = Outcome::new(format!("Applied: {}.", plan.summary), plan.data);
        let outcome = outcome.with_status(Status::Applied).warn(plan.warnings);
        let actor = &proposal.actor.clone();
        let mut commit = Commit { studio: self, call, proposal, summary: plan.summary, outcome, record };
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

impl<Record: Fn(Db<'_>, &Proposal) -> Result<()>> Commit<'_, Record> {
    fn store(&mut self, change: impl FnOnce(Db<'_>) -> Result<()>) -> Result<()> {
        self.proposal.outcome = self.outcome.clone();
        self.studio.write(self.call, |db| {
            change(db)?;
            (self.record)(db, self.proposal)?;
            Ok(self.proposal.to_outcome())
        })?;
        Ok(())
    }

    fn design(&self) -> Result<Arc<Design>> {
        self.studio.design(&self.proposal.actor, self.proposal.design.as_deref())
    }

    /// Stores the next revision of a design, with whatever else belongs in its transaction.
    fn advance(
        &mut self,
        design: Design,
        delta: Option<&Delta>,
        also: impl FnOnce(Db<'_>) -> Result<()>,
    ) -> Result<()> {
        let heading = design.heading.clone();
        self.add_data(
            json!({ "designId": heading.id, "revision": heading.revision, "drc": design.document.counts() }),
        );
        self.outcome.summary += &format!(" Revision {}. {}", heading.revision, design.document.verdict());
        let change = Change {
            revision: heading.revision,
            actor: self.proposal.actor.name.clone(),
            tool: self.proposal.tool.clone(),
            summary: self.summary.clone(),
            at: unix_millis(),
        };
        let circuit = delta.and_then(|delta| delta.circuit.as_ref());
        let (studio, encoded) = (self.studio, delta.map(encode).transpose()?);
        studio.locks.replace(&heading.id, Some(design), || {
            self.store(|db| {
                designs::advance(db, &heading, &change, encoded.as_deref())?;
                circuit.map_or(Ok(()), |circuit| studio.store_uses(db, &heading, circuit))?;
                also(db)
            })
        })?;
        studio.announce(Event::DesignChanged { workspace: heading.workspace, design: heading.id });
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
        let (id, revision, reverse) = (&before.heading.id, before.heading.revision + 1, encode(&reverse)?);
        let design = Design::new(Heading { revision, ..before.heading.clone() }, document);
        self.advance(design, Some(&delta), |db| keep_step(db, id, revision, &reverse))
    }

    fn rename(&mut self, name: String) -> Result<()> {
        let before = self.design()?;
        let heading = Heading { name, revision: before.heading.revision + 1, ..before.heading.clone() };
        self.advance(Design::new(heading, before.document.clone()), None, |_| Ok(()))?;
        self.announce_list();
        Ok(())
    }

    fn create(&mut self, id: String, name: String, delta: Delta, is_fork: bool) -> Result<()> {
        let (studio, actor) = (self.studio, self.proposal.actor.clone());
        let heading = Heading { id: id.clone(), workspace: actor.workspace.clone(), name, revision: 1 };
        let document = Document::replay([delta.clone()], studio.defects)?;
        self.advance(Design::new(heading, document), Some(&delta), |db| {
            if is_fork { studio.charge(db, &actor, Spending::Fork) } else { actors::pin(db, &actor, &id) }
        })?;
        self.announce_list();
        Ok(())
    }

    fn delete(&mut self) -> Result<()> {
        let Heading { id, workspace, .. } = self.design()?.heading.clone();
        let studio = self.studio;
        studio.locks.replace(&id, None, || self.store(|db| designs::remove(db, &id)))?;
        studio.announce(Event::DesignChanged { workspace, design: id });
        self.announce_list();
        Ok(())
    }

    fn delegate(&mut self) -> Result<()> {
        let (studio, parent, instance) = (self.studio, self.proposal.actor.clone(), new_id("delegate"));
        let child = Actor::new(Some(&parent.workspace), Some(parent.client()), Some(&instance))?;
        let (design, grant) = (self.design()?, studio.grants.prepare()?);
        self.add_data(
            json!({ "client": parent.client(), "instance": instance, "configFile": grant.config_file }),
        );
        let stored = self.store(|db| {
            studio.charge(db, &parent, Spending::Delegation)?;
            grant.store(db, &child, Some(&parent))?;
            actors::pin(db, &child, &design.heading.id)
        });
        studio.grants.activate(&grant, &child, stored)
    }

    fn add_data(&mut self, more: Value) {
        if let (Value::Object(data), Value::Object(more)) = (&mut self.outcome.data, more) {
            data.extend(more);
        }
    }

    fn announce_list(&self) {
        self.studio.announce(Event::DesignsChanged { workspace: self.proposal.actor.workspace.clone() });
    }
}
