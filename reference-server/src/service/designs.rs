//! Finding designs. Readers get an unchanging snapshot, so they never wait for a long write.

use std::sync::{Arc, OnceLock};

use serde_json::json;

use super::{CallRecord, DesignService, Document};
use crate::defects::Defect;
use crate::model::{Actor, Delta};
use crate::outcome::{Code, Outcome, Refusal, Result};
use crate::store::designs::{self, Change, DesignInfo};
use crate::store::{actors, decode};
use crate::text::quoted;

/// The id of the sample design, which stands in for an actor's pinned design until it pins one.
pub(crate) const SAMPLE: &str = "sample";
const DESIGN_LIMIT: usize = 1_000;

pub(crate) struct Design {
    pub info: DesignInfo,
    pub document: Document,
    /// Its summary, once someone has asked for it. Agents poll that.
    pub summary: OnceLock<Outcome>,
    /// The name that the latest change has replaced, if that was a rename.
    pub former_name: Option<String>,
}

impl Design {
    pub fn new(info: DesignInfo, document: Document) -> Self {
        Self { info, document, summary: OnceLock::new(), former_name: None }
    }
}

fn no_such_design() -> Refusal {
    Code::NotFound
        .because("There is no such design. See designer_list_designs, and pin one with designer_use_design.")
}

impl DesignService {
    /// The id that a call means: the one it names, else the actor's pinned design.
    pub fn design_id(&self, actor: &Actor, named: Option<&str>) -> Result<String> {
        match named {
            Some(id) => Ok(id.to_owned()),
            None => Ok(self.binding(actor)?.pinned.unwrap_or_else(|| SAMPLE.to_owned())),
        }
    }

    /// A design of another workspace looks exactly like one that does not exist.
    pub fn design(&self, actor: &Actor, named: Option<&str>) -> Result<Arc<Design>> {
        let design = self.any_design(&self.design_id(actor, named)?)?;
        let own = design.info.workspace == actor.workspace;
        self.defects.unless(Defect::WorkspacesShared, own, true).then_some(design).ok_or_else(no_such_design)
    }

    /// The same design, if finding it takes no waiting and no loading, so that an async thread may.
    pub fn cached_design(&self, actor: &Actor, named: Option<&str>) -> Option<Arc<Design>> {
        let lock = match named {
            Some(id) => self.locks.of_design(id),
            None => {
                let binding = self.store.read_if_free(|db| actors::find(db, actor))?.ok()?;
                self.locks.of_design(binding.and_then(|binding| binding.pinned).as_deref().unwrap_or(SAMPLE))
            }
        };
        let design = lock.design.try_lock()?.clone()?;
        (design.info.workspace == actor.workspace).then_some(design)
    }

    pub fn any_design(&self, id: &str) -> Result<Arc<Design>> {
        let lock = self.locks.of_design(id);
        let mut kept = lock.design.lock();
        if let Some(design) = &*kept {
            return Ok(design.clone());
        }
        let info = self.design_info(id)?.ok_or_else(no_such_design)?;
        let document = self.replay(id, info.revision)?;
        Ok(kept.insert(Arc::new(Design::new(info, document))).clone())
    }

    pub fn design_info(&self, id: &str) -> Result<Option<DesignInfo>> {
        self.store.read(|db| designs::find(db, id))
    }

    /// What a design held at one of its revisions.
    pub fn document_at(&self, design: &Design, revision: u64) -> Result<Document> {
        if revision == design.info.revision {
            return Ok(design.document.clone());
        }
        self.replay(&design.info.id, revision)
    }

    fn replay(&self, id: &str, revision: u64) -> Result<Document> {
        let texts = self.store.read(|db| designs::deltas(db, id, revision))?;
        let deltas = texts.iter().map(|text| decode(text)).collect::<Result<Vec<Delta>>>()?;
        Document::replay(deltas, self.defects)
    }

    pub fn list_designs(&self, actor: &Actor) -> Result<Vec<DesignInfo>> {
        let designs = self.store.read(|db| designs::of_workspace(db, &actor.workspace))?;
        if !self.defects.has(Defect::StaleDesignList) {
            return Ok(designs);
        }
        let mut lists = self.first_lists.lock();
        let cached = lists.entry(actor.workspace.clone()).or_default();
        if cached.len() != designs.len() {
            *cached = designs;
        }
        Ok(cached.clone())
    }

    pub fn all_designs(&self) -> Result<Vec<DesignInfo>> {
        self.store.read(designs::all)
    }

    /// Whether nothing has ever been written.
    pub fn is_fresh(&self) -> Result<bool> {
        Ok(self.actors()?.is_empty())
    }

    pub fn ensure_room_for_design(&self, actor: &Actor) -> Result<()> {
        if self.store.read(|db| designs::count(db, &actor.workspace))? < DESIGN_LIMIT {
            return Ok(());
        }
        Err(Code::LimitReached.because("The workspace holds 1,000 designs. Have some deleted first."))
    }

    pub fn pin(&self, call: &CallRecord, design: &Design) -> Result<Outcome> {
        let DesignInfo { id, name, .. } = &design.info;
        self.write(call, |db| {
            actors::pin(db, &call.actor, id)?;
            Ok(Outcome::new(format!("Pinned {}.", quoted(name)), json!({ "designId": id })))
        })
    }

    pub fn history(&self, design: &Design, through: u64, limit: usize) -> Result<Vec<Change>> {
        let DesignInfo { id, revision, .. } = &design.info;
        self.store.read(|db| designs::history(db, id, through.min(*revision), limit))
    }

    /// The change that the actor would undo, or with `redo` bring back, and the delta that does it.
    pub fn next_step(&self, actor: &Actor, design: &Design, redo: bool) -> Result<(Change, Delta)> {
        let verb = if redo { "redo" } else { "undo" };
        let step = self.store.read(|db| designs::next_step(db, &design.info.id, redo))?;
        let (change, reverse) =
            step.ok_or_else(|| Code::Conflict.because(format!("There is nothing to {verb}.")))?;
        let own = change.actor == actor.name || actor.is_operator();
        if !self.defects.unless(Defect::UndoAnyonesChange, own, true) {
            let message = format!("The change to {verb} next is {}'s, not yours.", quoted(&change.actor));
            return Err(Code::NotOwner.because(message));
        }
        Ok((change, decode(&reverse)?))
    }
}
