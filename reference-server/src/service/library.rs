//! The part library: the built-in components, as each workspace has changed them.

use std::collections::BTreeMap;

use serde_json::json;

use super::{Design, DesignService};
use crate::defects::Defect;
use crate::model::{Actor, Circuit, Component};
use crate::outcome::{Code, Refusal, Result};
use crate::store::designs::DesignInfo;
use crate::store::library::{self, Use};
use crate::store::{Db, decode};
use crate::text::{count, quoted};

const REFERRERS_NAMED: usize = 20;

fn no_such_component(id: &str) -> Refusal {
    Code::NotFound
        .because(format!("The library has no component {}. See library_search_components.", quoted(id)))
}

impl DesignService {
    pub fn load_library(&self) -> Result<()> {
        let components = decode(include_str!("parts.json"))?;
        self.library.get_or_init(|| components);
        Ok(())
    }

    pub fn components(&self, actor: &Actor) -> Result<BTreeMap<String, Component>> {
        let loading = || Code::NotReady.because("The part library is still loading. Try again in a moment.");
        self.defects.guard(Defect::EmptyWhileLoading, self.library.get().map(drop).ok_or_else(loading))?;
        let built_in = self.library.get().into_iter().flatten();
        let mut components: BTreeMap<_, _> = built_in.map(|one| (one.id.clone(), one.clone())).collect();
        for (id, changed) in self.store.read(|db| library::changed(db, &actor.workspace))? {
            match changed {
                Some(component) => components.insert(id, component),
                None => components.remove(&id),
            };
        }
        Ok(components)
    }

    pub fn component(&self, actor: &Actor, id: &str) -> Result<Component> {
        self.components(actor)?.remove(id).ok_or_else(|| no_such_component(id))
    }

    pub fn uses_of(&self, actor: &Actor, component: &Component) -> Result<Vec<Use>> {
        self.store.read(|db| library::uses_of(db, &actor.workspace, &component.id))
    }

    pub fn uses_in(&self, design: &Design) -> Result<Vec<Use>> {
        self.store.read(|db| library::uses_in(db, &design.info.id))
    }

    pub fn ensure_deletable(&self, actor: &Actor, id: &str) -> Result<()> {
        self.store.read(|db| self.ensure_unused(db, actor, id))
    }

    pub(super) fn ensure_unused(&self, db: Db<'_>, actor: &Actor, id: &str) -> Result<()> {
        let uses = library::uses_of(db, &actor.workspace, id)?;
        self.defects
            .guard(Defect::UsedComponentDeleted, if uses.is_empty() { Ok(()) } else { Err(in_use(id, uses)) })
    }

    /// Also refuses a circuit whose component was deleted since it was planned, or since it was undone.
    pub(super) fn store_uses(&self, db: Db<'_>, design: &DesignInfo, circuit: &Circuit) -> Result<()> {
        let changed = library::changed(db, &design.workspace)?;
        let mut deleted = changed.iter().filter(|(_, component)| component.is_none());
        if let Some((id, _)) = deleted.find(|(id, _)| circuit.parts.iter().any(|part| part.component == *id))
        {
            return Err(no_such_component(id));
        }
        let parts = circuit.parts.iter().map(|part| (part.reference.as_str(), part.component.as_str()));
        library::set_uses(db, &design.id, parts)
    }
}

fn in_use(id: &str, mut uses: Vec<Use>) -> Refusal {
    let total = uses.len();
    uses.truncate(REFERRERS_NAMED);
    let names: Vec<_> =
        uses.iter().map(|one| format!("{} in {}", one.part, quoted(&one.design_name))).collect();
    let more = if total > names.len() { ", and more" } else { "" };
    let message = format!("{} is used by {}: {}{more}.", quoted(id), count(total, "part"), names.join(", "));
    Code::InUse.because(message).with(json!({ "referrers": uses, "total": total }))
}
