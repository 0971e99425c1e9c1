//! What a driver works with: one target in one revision, its sessions, and the ledger.

mod learned;
mod sessions;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use mcprove_core::catalogue::RuleId;
use mcprove_core::error::Error;
use mcprove_core::ledger::{Ledger, RuleKey};
use mcprove_core::monitor::Monitor;
use mcprove_core::rules::{unconditional_wire_rules, wire_rules};
use mcprove_core::script::{Scenario, ServerOptions};
use mcprove_core::state::orders::SerialOutcomes;
use mcprove_core::text;
use mcprove_core::wire::{List, Revision, Side, Transport};
use mcprove_net::recorder::Recorder;
use mcprove_net::session::{Profile, Session, detect};
use mcprove_net::settings::Settings;
use mcprove_net::supervisor::Supervisor;
use serde_json::Value;

pub use self::learned::Learned;
pub use self::sessions::SessionPool;

/// A future that is compiled where it is written, and not again wherever it is awaited.
pub type Task<'a, T> = LocalBoxFuture<'a, Result<T, Error>>;

/// Why [`Engine::part_with`] gives no part.
pub const FIXED_COMMAND: &str =
    "it changes the server's command, which only works on stdio and on the reference server";

/// Why a server that mcprove has not started is never killed or restarted.
pub const NOT_OURS_TO_STOP: &str = "the server is not mcprove's to stop; see --start";

/// Which wire rules watch the traffic.
#[derive(Clone, Copy, PartialEq)]
pub enum RuleSet {
    All,
    /// Those that hold whatever was sent.
    Unconditional,
    None,
}

/// What the engines of all revisions of one run share.
pub struct RunContext {
    pub profile: Profile,
    /// How many revisions are to be tried, for a driver that divides its time.
    pub revision_count: u32,
    /// The stdio session that detection has left open, for a plan that goes on with it.
    pub first_session: RefCell<Option<Session>>,
    pub learned: Learned,
    /// What the serial orders of each scenario's overlapping calls have given.
    pub serial_outcomes: RefCell<HashMap<String, SerialOutcomes>>,
    has_met_previous_release: Cell<bool>,
    /// The scenario of each finding so far, by its rule and subject.
    pub reproductions: RefCell<HashMap<(RuleId, Option<String>), Scenario>>,
}

impl RunContext {
    pub fn new(
        profile: Profile,
        learned: Learned,
        first_session: Option<Session>,
        revision_count: u32,
    ) -> Self {
        Self {
            profile,
            revision_count,
            first_session: first_session.into(),
            learned,
            serial_outcomes: RefCell::default(),
            has_met_previous_release: Cell::default(),
            reproductions: RefCell::default(),
        }
    }
}

pub struct Engine {
    pub context: Rc<RunContext>,
    pub revision: Revision,
    pub ledger: Ledger,
    pub sessions: SessionPool,
    rules: RuleSet,
    /// Whether the server is this engine's own, to be stopped with it.
    has_own_server: bool,
}

impl Engine {
    pub fn new(
        supervisor: &Arc<Supervisor>,
        context: &Rc<RunContext>,
        revision: Revision,
        rules: RuleSet,
    ) -> Self {
        let ledger = Ledger::default();
        let sessions = SessionPool::new(supervisor, recorder(rules, &ledger, &supervisor.settings), revision);
        Self { context: context.clone(), revision, ledger, sessions, rules, has_own_server: false }
    }

    /// An engine for one part of the work, with sessions of its own and a ledger that feeds this one's.
    pub fn part(&self, rules: RuleSet) -> Self {
        self.part_on(self.supervisor(), rules)
    }

    fn part_on(&self, supervisor: &Arc<Supervisor>, rules: RuleSet) -> Self {
        let ledger = self.ledger.child();
        let sessions = self.sessions.sibling(supervisor, recorder(rules, &ledger, self.settings()));
        let has_own_server = !Arc::ptr_eq(supervisor, self.supervisor());
        Self {
            context: self.context.clone(),
            revision: self.revision,
            ledger,
            sessions,
            rules,
            has_own_server,
        }
    }

    /// A part on a fresh server where that is cheap and sound, and else on the running one.
    pub async fn part_with(&self, options: &ServerOptions) -> Result<Option<Self>, Error> {
        let mut target = self.supervisor().target().clone();
        if target.is_http() && target.ready_file.is_none() {
            return Ok((*options == ServerOptions::default()).then(|| self.part(self.rules)));
        }
        target.command.extend(options.args.iter().cloned());
        for (name, value) in &options.env {
            target = target.env(name, value);
        }
        Ok(Some(self.part_on(&Supervisor::start(&target, self.settings()).await?, self.rules)))
    }

    /// Does `work` on the previous release, which has this one's `${scratch}` and address while this one is down.
    pub async fn with_previous_release<T>(
        &self,
        against: &str,
        work: impl AsyncFnOnce(&Self) -> T,
    ) -> Result<T, Error> {
        self.sessions.shut_down_server().await;
        let done = async {
            let supervisor =
                self.supervisor().start_beside(&self.supervisor().target().previous_release(against)).await?;
            let old = Self {
                has_own_server: true,
                ..Self::new(&supervisor, &self.context, self.revision, RuleSet::None)
            };
            // The first time, it is asked which revisions it speaks, and on HTTP each time by which transport.
            if !self.context.has_met_previous_release.get() || supervisor.target().is_http() {
                let (profile, session) = detect(&supervisor, None).await?;
                if let Some(session) = session {
                    session.close().await;
                }
                let opened = if self.revision.is_modern() && !profile.is_modern {
                    Err(Error::RevisionNotSpoken("the old release does not speak it".into()))
                } else {
                    old.session().await.map(drop)
                };
                if let Err(error) = opened {
                    old.close().await;
                    return Err(error);
                }
                self.context.has_met_previous_release.set(true);
            }
            let done = work(&old).await;
            old.close().await;
            Ok(done)
        };
        let done = Box::pin(done).await;
        // If it does not start, the next connection says why.
        self.supervisor().resume().await.ok();
        done
    }

    pub fn supervisor(&self) -> &Arc<Supervisor> {
        &self.sessions.supervisor
    }

    pub fn settings(&self) -> &Settings {
        &self.supervisor().settings
    }

    pub fn recorder(&self) -> &Recorder {
        &self.sessions.recorder
    }

    pub fn transport(&self) -> Transport {
        self.supervisor().transport()
    }

    pub fn key(&self, rule: RuleId) -> RuleKey {
        RuleKey { revision: self.revision, transport: self.transport(), rule }
    }

    pub fn sanitize(&self, text: &str) -> String {
        text::sanitize(text, &self.settings().secrets)
    }

    pub fn show_progress(&self, text: &str) {
        (self.settings().progress)(&format!("{}: {}", self.revision, self.sanitize(text)));
    }

    /// The anonymous actor's session. If the server has gone down, it is a new one on a restarted server.
    pub async fn session(&self) -> Result<Session, Error> {
        self.sessions.main().await
    }

    /// Every tool that the server lists.
    pub async fn tools(&self) -> Result<Vec<Value>, Error> {
        let session = self.session().await?;
        let listing = session.list_if_declared(List::Tools).await;
        match listing.shortfall() {
            Some(shortfall) if listing.pages.is_empty() || listing.is_unreadable() => {
                Err(self.supervisor().cannot_run(&shortfall, Some(session.link())))
            }
            _ => {
                let tools: Vec<Value> = listing.items().cloned().collect();
                self.context.learned.guard.given.require_known(&tools).map(|()| tools)
            }
        }
    }

    /// Ends the sessions, and a server of the engine's own.
    pub async fn close(&self) {
        self.sessions.close_all().await;
        if self.has_own_server {
            self.supervisor().stop().await;
        }
    }
}

fn recorder(rules: RuleSet, ledger: &Ledger, settings: &Settings) -> Recorder {
    let rules = match rules {
        RuleSet::All => Some(wire_rules()),
        RuleSet::Unconditional => Some(unconditional_wire_rules()),
        RuleSet::None => None,
    };
    Recorder::new(rules.map(|rules| Monitor::new(rules, &[Side::Server], ledger)), settings)
}

/// For a driver that stands where a server would, and holds these sides to all wire rules.
pub fn recorder_judging(sides: &[Side], ledger: &Ledger, settings: &Settings) -> Recorder {
    Recorder::new(Some(Monitor::new(wire_rules(), sides, ledger)), settings)
}
