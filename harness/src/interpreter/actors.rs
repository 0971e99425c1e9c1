//! The sessions of a scenario's actors, each opened at its first use.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use http::Method;
use mcprove_core::error::Error;
use mcprove_core::script::{Action, Step};
use mcprove_core::transcript::Origin;
use mcprove_core::wire::Transport;
use mcprove_net::actor::Actor;
use mcprove_net::session::Session;
use mcprove_net::transport::{Outgoing, Wait};
use serde_json::{Map, Value, json};

use super::variables::Variables;

/// A server may hold back a stream's headers until it has something to send.
const STREAM_PATIENCE: Duration = Duration::from_millis(250);

pub struct Actors<'a> {
    variables: &'a Variables<'a>,
    /// Replaces the timeout of the settings.
    timeout: Option<Duration>,
    sessions: RefCell<BTreeMap<String, Session>>,
    /// Those that a step has dropped. They are ended last, so that the server is left with none of ours.
    abandoned: RefCell<Vec<Session>>,
}

impl<'a> Actors<'a> {
    pub fn new(variables: &'a Variables<'a>, timeout: Option<Duration>) -> Self {
        Self { variables, timeout, sessions: RefCell::default(), abandoned: RefCell::default() }
    }

    pub fn open_sessions(&self) -> Vec<Session> {
        self.sessions.borrow().values().cloned().collect()
    }

    /// The actor's session, with its traffic put down to the step of that number.
    pub async fn session(&self, named: Option<&str>, step: u64) -> Result<Session, Error> {
        let name = self.variables.scenario.actor_or_default(named);
        let known = self.sessions.borrow().get(name).cloned();
        let session = match known {
            Some(session) => session,
            None => self.connect(name).await?,
        };
        Ok(session.on_behalf_of(Origin::Step(step)))
    }

    async fn connect(&self, name: &str) -> Result<Session, Error> {
        let Variables { engine, scenario, .. } = self.variables;
        let given = scenario.actor(name).cloned().unwrap_or_default();
        let expander = self.variables.of(name);
        let actor = Actor {
            name: name.to_owned(),
            user: given.user,
            headers: expander.texts(&given.headers)?,
            meta: expander.value(&given.meta.into())?.as_object().cloned().unwrap_or_default(),
            env: expander.texts(&given.env)?,
            command: expander.words(&given.command)?,
            capabilities: self.capabilities(Some(name)),
        };
        let mut session = engine.sessions.connect(actor).await?;
        session.timeout = self.timeout.unwrap_or(session.timeout);
        // A question that belongs to a call has to come on that call's stream, since a client need not open another.
        let listens = |step: &Step| match &step.action {
            Action::Answer(answers) => answers.roots.is_some(),
            action => matches!(action, Action::Receive(_) | Action::Silence(_)),
        };
        let is_watched =
            scenario.contract.as_ref().is_some_and(|contract| contract.promises.isolation.is_some());
        // A legacy HTTP server sends what belongs to no request on a stream of its own.
        if session.transport() == Transport::Http
            && !engine.revision.is_modern()
            && (is_watched || scenario.all_steps().any(listens))
        {
            session.call(Outgoing::bodiless(Method::GET).waiting_for(Wait::Head(STREAM_PATIENCE))).await;
        }
        self.replace(name, Some(session.clone()));
        Ok(session)
    }

    /// One legacy process has one handshake, so there all actors declare the same.
    fn capabilities(&self, actor: Option<&str>) -> Map<String, Value> {
        let Variables { engine, scenario, .. } = self.variables;
        let is_shared = engine.transport() == Transport::Stdio && !engine.revision.is_modern();
        let counts = |name: &str| is_shared || Some(name) == actor;
        let mut capabilities = Map::new();
        for step in scenario.all_steps() {
            if let Action::Answer(answers) = &step.action
                && counts(scenario.actor_or_default(answers.actor.as_deref()))
            {
                capabilities
                    .extend(answers.given().map(|(capability, ..)| (capability.to_owned(), json!({}))));
            }
        }
        for (_, given) in scenario.all_actors().into_iter().filter(|(name, _)| counts(name)) {
            capabilities.extend(given.capabilities.clone());
        }
        capabilities
    }

    /// Starts a stdio server that announces variables, since it does so only once it runs.
    pub async fn wake_server(&self) -> Result<(), Error> {
        let engine = self.variables.engine;
        if engine.transport() == Transport::Stdio && engine.supervisor().target().ready_file.is_some() {
            engine
                .sessions
                .connect(Actor { capabilities: self.capabilities(None), ..Actor::default() })
                .await?;
        }
        Ok(())
    }

    pub fn replace(&self, name: &str, session: Option<Session>) {
        let mut sessions = self.sessions.borrow_mut();
        match session {
            Some(session) => sessions.insert(name.to_owned(), session),
            None => sessions.remove(name),
        };
    }

    pub async fn disconnect(&self, name: &str) {
        let Some(session) = self.sessions.borrow_mut().remove(name) else { return };
        match session.transport() {
            Transport::Stdio => session.close().await,
            _ => {
                session.abandon().await;
                self.abandoned.borrow_mut().push(session);
            }
        }
        self.sessions.borrow_mut().retain(|_, other| other.is_up());
    }

    /// Drops the sessions with the target, which is about to be killed.
    pub async fn abandon_target(&self) {
        for session in self.open_sessions().iter().filter(|session| session.actor.command.is_empty()) {
            self.replace(&session.actor.name, None);
            session.abandon().await;
        }
    }

    /// Leaves an HTTP server as good clients would. Processes belong to the engine.
    pub async fn close(&self) {
        let sessions = self.sessions.take();
        join_all(
            sessions.values().filter(|session| session.transport() != Transport::Stdio).map(Session::close),
        )
        .await;
        for session in self.abandoned.take() {
            session.close_abandoned().await;
        }
    }
}
