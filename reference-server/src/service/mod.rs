//! Designs, proposals and their history. Everything here is synchronous and knows no MCP.

mod actors;
mod approval;
mod audit;
mod commit;
mod designs;
mod document;
mod grants;
mod library;
mod locks;
mod notes;
mod reviews;
mod submit;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use parking_lot::Mutex;
use tokio::sync::broadcast;

pub(crate) use actors::BudgetKind;
pub(crate) use audit::CallRecord;
pub(crate) use designs::{Design, SAMPLE};
pub(crate) use document::Document;
pub(crate) use grants::{Grants, MINTED_PREFIX};
pub(crate) use notes::Notes;
pub(crate) use submit::Write;

use crate::defects::{Defect, Defects};
use crate::model::{Actor, Component};
use crate::outcome::Result;
use crate::store::Store;
use crate::store::audit_log::AuditLog;
use crate::store::designs::DesignInfo;

/// How many designs an actor may fork, and how many actors it may start, until the operator says otherwise.
const BUDGET: u32 = 4;

/// Something that listeners may want to announce. It carries no one's private data.
#[derive(Clone, Debug)]
pub(crate) enum Event {
    ToolsChanged,
    PromptsChanged,
    DesignsChanged {
        workspace: String,
    },
    DesignChanged {
        workspace: String,
        design: String,
    },
    ActorEnded(Actor),
    /// Proposals, threads, the focus or the audit trail, which only the operator's page follows.
    OperatorPageChanged,
}

pub(crate) struct DesignService {
    pub defects: Defects,
    pub notes: Notes,
    /// The only folder that boards are imported from.
    pub boards: Option<PathBuf>,
    pub grants: Grants,
    store: Store,
    locks: locks::DesignLocks,
    library: OnceLock<Vec<Component>>,
    audit_log: AuditLog,
    events: broadcast::Sender<Event>,
    writes: AtomicBool,
    budget: AtomicU32,
    focus: Mutex<Option<String>>,
    /// For each workspace, the list of designs that [`crate::Defect::StaleDesignList`] goes on giving out.
    first_lists: Mutex<HashMap<String, Vec<DesignInfo>>>,
}

impl DesignService {
    /// Starts with writes off and the library not yet loaded.
    pub fn new(
        store: Store,
        audit_log: AuditLog,
        grants: Grants,
        notes: Notes,
        boards: Option<PathBuf>,
        defects: Defects,
    ) -> Result<Self> {
        audit_log.continue_after(store.read(crate::store::audit::last_number)?);
        let service = Self {
            defects,
            notes,
            boards,
            grants,
            store,
            locks: locks::DesignLocks::default(),
            library: OnceLock::new(),
            audit_log,
            events: broadcast::Sender::new(1_024),
            writes: AtomicBool::new(false),
            budget: AtomicU32::new(BUDGET),
            focus: Mutex::default(),
            first_lists: Mutex::default(),
        };
        service.load_tokens()?;
        Ok(service)
    }

    pub fn close(&self) -> Result<()> {
        self.flush_audit()?;
        self.store.close()
    }

    pub fn events(&self) -> broadcast::Receiver<Event> {
        self.events.subscribe()
    }

    pub fn announce(&self, event: Event) {
        // It fails only when nobody listens.
        let _ = self.events.send(event);
    }

    pub fn writes(&self) -> bool {
        self.writes.load(Ordering::SeqCst)
    }

    pub fn set_writes(&self, on: bool) {
        if self.writes.swap(on, Ordering::SeqCst) != on {
            self.announce(self.defects.unless(
                Defect::SilentWritesSwitch,
                Event::ToolsChanged,
                Event::OperatorPageChanged,
            ));
        }
    }

    pub fn budget(&self) -> u32 {
        self.budget.load(Ordering::SeqCst)
    }

    /// The budget is part of two tools' descriptions, so this changes their contracts.
    pub fn set_budget(&self, budget: u32) {
        if self.budget.swap(budget, Ordering::SeqCst) != budget {
            self.announce(Event::ToolsChanged);
        }
    }

    /// The design that the operator's page was last asked to show.
    pub fn focus(&self) -> Option<String> {
        self.focus.lock().clone()
    }

    pub fn set_focus(&self, design: &Design) {
        *self.focus.lock() = Some(design.info.id.clone());
        self.announce(Event::OperatorPageChanged);
    }
}
