//! What probes share, within one revision and across all.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;

use mcprove_core::catalogue::RuleId;
use mcprove_core::ledger::Ledger;
use mcprove_core::violation::NotPassed;
use mcprove_net::session::{Listing, Session};
use mcprove_net::transport::Reply;
use tokio::sync::OnceCell;

use super::refusals::{Challenge, ScopeRefusal};
use super::trial::ToolTrial;
use crate::engine::{Engine, RunContext};

/// What the probes of all revisions of one run share.
#[derive(Default)]
pub struct ProbeMemory {
    /// Tools that timed out once, and are not waited for again.
    pub(super) slow_tools: RefCell<HashSet<String>>,
    /// The tool behind each crash on plain arguments. Once a second one has confirmed it, it is left out.
    pub(super) crashing_tools: RefCell<Vec<String>>,
    /// The answer to `initialize` with an unknown version.
    pub(super) counter_offer: OnceCell<Result<Reply, NotPassed>>,
    pub(super) handshake: OnceCell<Result<Reply, NotPassed>>,
    /// A token of the user's for another resource, if the authorization server gives one.
    pub(super) foreign_token: OnceCell<Option<String>>,
    /// The tools that no arguments were found for, which get one attempt in each further revision.
    pub(super) hopeless_tools: RefCell<HashSet<String>>,
    /// The costly probes that have had their turn, whose result would be the same in each revision.
    pub(super) tried_once: RefCell<HashSet<RuleId>>,
    /// Whether a second session is refused, or breaks the first.
    pub(super) has_one_session_only: Cell<bool>,
    /// Whether a request with the empty id has been cancelled on stdio, where a later one would share its session.
    pub(super) has_spent_empty_id: Cell<bool>,
    /// Whether a legacy revision is opened beside the modern one, which spares a process for finding that out.
    pub awaits_legacy_opening: Cell<bool>,
    pub has_legacy_opened: tokio::sync::watch::Sender<Option<bool>>,
}

/// What the probes of one revision share.
pub struct ProbeContext {
    pub run: Rc<RunContext>,
    pub ledger: Ledger,
    pub memory: Rc<ProbeMemory>,
    pub listings: Vec<Listing>,
    pub trials: OnceCell<Vec<ToolTrial>>,
    pub challenge: OnceCell<Result<Challenge, NotPassed>>,
    pub scope_refusal: OnceCell<Result<Option<ScopeRefusal>, NotPassed>>,
    /// The tool that has made a task, or an empty name once none has.
    pub task_tool: RefCell<Option<String>>,
    pub has_closed_input: Cell<bool>,
    pub second_connection: OnceCell<Result<(Session, Option<Reply>), NotPassed>>,
}

impl ProbeContext {
    pub fn new(engine: &Engine, memory: Rc<ProbeMemory>, listings: Vec<Listing>) -> Self {
        Self {
            run: engine.context.clone(),
            ledger: engine.ledger.clone(),
            memory,
            listings,
            trials: OnceCell::new(),
            challenge: OnceCell::new(),
            task_tool: RefCell::default(),
            has_closed_input: Cell::default(),
            scope_refusal: OnceCell::new(),
            second_connection: OnceCell::new(),
        }
    }
}
