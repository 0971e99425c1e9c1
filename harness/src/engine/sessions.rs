//! The sessions with one server in one revision.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use mcprove_core::error::Error;
use mcprove_core::wire::{List, Revision, Transport};
use mcprove_net::actor::Actor;
use mcprove_net::recorder::Recorder;
use mcprove_net::session::Session;
use mcprove_net::supervisor::Supervisor;
use mcprove_net::transport::RunningServer;
use serde_json::Value;
use tokio::sync::Mutex;

use super::Task;

/// What tells one stdio process from another: an actor's command and environment.
type ProcessKey = (Vec<String>, BTreeMap<String, String>);

pub struct SessionPool {
    pub supervisor: Arc<Supervisor>,
    pub recorder: Recorder,
    revision: Revision,
    /// They outlive one run of a scenario, since starting is slow.
    processes: Mutex<HashMap<ProcessKey, Session>>,
    main: Mutex<Option<Session>>,
    /// Whether the server speaks the revision, once an opening has shown it.
    spoken: Rc<RefCell<Option<Result<(), Error>>>>,
    /// As the latest opening listed them.
    tools: RefCell<Vec<Value>>,
}

impl SessionPool {
    pub(super) fn new(supervisor: &Arc<Supervisor>, recorder: Recorder, revision: Revision) -> Self {
        Self {
            supervisor: supervisor.clone(),
            recorder,
            revision,
            processes: Mutex::default(),
            main: Mutex::default(),
            spoken: Rc::default(),
            tools: RefCell::default(),
        }
    }

    /// Another pool in the same revision.
    pub(super) fn sibling(&self, supervisor: &Arc<Supervisor>, recorder: Recorder) -> Self {
        Self { spoken: self.spoken.clone(), ..Self::new(supervisor, recorder, self.revision) }
    }

    pub fn has_opened(&self) -> bool {
        matches!(*self.spoken.borrow(), Some(Ok(())))
    }

    /// An error once the server has turned out not to speak the revision.
    pub fn require_spoken(&self) -> Result<(), Error> {
        self.spoken.borrow().clone().unwrap_or(Ok(()))
    }

    pub fn listed_tools(&self) -> Vec<Value> {
        self.tools.borrow().clone()
    }

    pub(super) async fn main(&self) -> Result<Session, Error> {
        let mut main = self.main.lock().await;
        match main.take() {
            Some(session) if session.is_up() => Ok(main.insert(session).clone()),
            _ => Ok(main.insert(self.connect(Actor::default()).await?).clone()),
        }
    }

    /// A new session on HTTP. On stdio, actors with the same command and environment share a process.
    pub fn connect(&self, actor: Actor) -> Task<'_, Session> {
        Box::pin(async move {
            if self.supervisor.transport() != Transport::Stdio && actor.command.is_empty() {
                return self.open(actor).await;
            }
            let key = (actor.command.clone(), actor.env.clone());
            let mut processes = self.processes.lock().await;
            match processes.remove(&key) {
                Some(running) if running.is_up() => {
                    return Ok(processes.entry(key).or_insert(running).shared_with(actor));
                }
                Some(dead) => dead.abandon().await,
                None => {}
            }
            Ok(processes.entry(key).or_insert(self.open(actor).await?).clone())
        })
    }

    /// The anonymous actor's connection, on a process that an earlier session has left, or else a new one.
    pub async fn connect_unopened(&self, running: Option<RunningServer>) -> Result<Session, Error> {
        match running {
            Some(running) => {
                Ok(Session::taking_over(&self.supervisor, &self.recorder, self.revision, running))
            }
            None => Session::connect(&self.supervisor, &self.recorder, self.revision, Actor::default()).await,
        }
    }

    /// Opens such a connection, and keeps it. `trusts_refusal` says whether a refusal shows that the revision is not spoken.
    pub async fn begin(&self, session: &Session, trusts_refusal: bool) -> Result<(), Error> {
        let begun = session.begin().await;
        if begun.is_ok() || trusts_refusal && matches!(begun, Err(Error::RevisionNotSpoken(_))) {
            *self.spoken.borrow_mut() = Some(begun.clone());
        }
        begun?;
        *self.tools.borrow_mut() = session.list_if_declared(List::Tools).await.items().cloned().collect();
        self.processes.lock().await.insert(ProcessKey::default(), session.clone());
        Ok(())
    }

    async fn open(&self, actor: Actor) -> Result<Session, Error> {
        let session = self.open_without_listing(actor.clone()).await?;
        // Both the wire rules and the headers of a call depend on the tool's schema.
        let listing = session.list_if_declared(List::Tools).await;
        *self.tools.borrow_mut() = listing.items().cloned().collect();
        if session.is_up() {
            return Ok(session);
        }
        // Whoever lists the tools again finds that fault, and the others can go on.
        session.abandon().await;
        self.open_without_listing(actor).await
    }

    async fn open_without_listing(&self, actor: Actor) -> Result<Session, Error> {
        let had_opened = self.has_opened();
        match Session::open(&self.supervisor, &self.recorder, self.revision, actor).await {
            Ok(session) => {
                *self.spoken.borrow_mut() = Some(Ok(()));
                Ok(session)
            }
            Err(error) if had_opened => Err(error.within("the server took no further session")),
            Err(error @ Error::RevisionNotSpoken(_)) => {
                self.spoken.borrow_mut().get_or_insert(Err(error.clone()));
                Err(error)
            }
            Err(error) => Err(error),
        }
    }

    /// Kills the server with no chance to tidy up, if it is ours, and keeps an HTTP server down until it is resumed.
    pub async fn kill_server(&self) {
        let mut processes = self.processes.lock().await;
        let of_target: Vec<_> =
            processes.extract_if(|(command, _), _| command.is_empty()).map(|(_, session)| session).collect();
        drop(processes);
        for session in of_target.into_iter().chain(self.main.lock().await.take()) {
            session.abandon().await;
        }
        self.supervisor.suspend().await;
    }

    /// The same in good order.
    pub async fn shut_down_server(&self) {
        self.close_all().await;
        self.supervisor.shut_down().await;
    }

    /// Makes the next session one with a fresh server on a fresh `${scratch}`, if the server is ours.
    pub async fn reset_server(&self) -> Result<(), Error> {
        self.kill_server().await;
        self.supervisor.expanded.scratch.refill()?;
        self.supervisor.resume().await
    }

    /// Ends every session as a good client would. A later one opens anew.
    pub async fn close_all(&self) {
        self.recorder.judge_silences();
        let processes = std::mem::take(&mut *self.processes.lock().await);
        for session in processes.into_values().chain(self.main.lock().await.take()) {
            session.close().await;
        }
    }
}
