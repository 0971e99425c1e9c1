//! The server as a probe sees it.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use mcprove_core::catalogue::RuleId;
use mcprove_core::error::Error;
use mcprove_core::transcript::Origin;
use mcprove_core::violation::{CheckResult, NotPassed, inconclusive, skip};
use mcprove_core::wire::{List, Revision, Transport, code, keys};
use mcprove_net::actor::Actor;
use mcprove_net::recorder::Recorder;
use mcprove_net::session::{BRIEFLY, CallOutcome, Listing, Profile, Session, offer};
use mcprove_net::supervisor::Supervisor;
use mcprove_net::transport::{Outgoing, Reply, Wait};
use serde_json::{Value, json};

use super::context::ProbeContext;
use super::results::has_code;

pub const UNKNOWN_VERSION: &str = "1999-01-01";
pub const UNKNOWN_NAME: &str = "mcprove_no_such_name";

/// The params of a modern request that names [`UNKNOWN_VERSION`].
pub fn at_unknown_version() -> Value {
    json!({ "_meta": { keys::PROTOCOL_VERSION: UNKNOWN_VERSION } })
}

pub struct Peer {
    pub context: Rc<ProbeContext>,
    pub session: Session,
    pub id: RuleId,
    pub results: RefCell<Vec<(RuleId, CheckResult)>>,
    /// A reply which shows that some of the probe's input never reached the server.
    pub turned_away: RefCell<Option<Reply>>,
}

impl Peer {
    pub fn new(context: &Rc<ProbeContext>, session: &Session, id: RuleId) -> Self {
        let session = session.on_behalf_of(Origin::Check(id));
        Self {
            context: context.clone(),
            session,
            id,
            results: RefCell::default(),
            turned_away: RefCell::default(),
        }
    }

    pub fn supervisor(&self) -> &Arc<Supervisor> {
        self.session.supervisor()
    }

    pub fn profile(&self) -> &Profile {
        &self.context.run.profile
    }

    pub fn revision(&self) -> Revision {
        self.session.revision()
    }

    pub fn recorder(&self) -> &Recorder {
        &self.session.link().recorder
    }

    pub fn is_stdio(&self) -> bool {
        self.session.transport() == Transport::Stdio
    }

    pub fn listing(&self, list: List) -> &Listing {
        &self.context.listings[list as usize]
    }

    pub fn needs(&self, capability: &str) -> CheckResult {
        if self.session.declares(capability) {
            Ok(())
        } else {
            skip(&format!("the server does not declare `{capability}`"))
        }
    }

    /// Skips in every revision but the first that gets here.
    pub fn once_per_run(&self) -> CheckResult {
        if self.context.memory.tried_once.borrow_mut().insert(self.id) {
            Ok(())
        } else {
            skip("it was tried in another revision")
        }
    }

    /// A list that the server has, for probes that need some ordinary request.
    pub fn some_list(&self) -> Result<List, NotPassed> {
        let served = List::ALL.into_iter().find(|list| !self.listing(*list).pages.is_empty());
        served.map_or_else(|| skip("the server lists nothing"), Ok)
    }

    /// Records a result about one of several subjects.
    pub fn record(&self, subject: &str, mut result: CheckResult) {
        if let Err(NotPassed::Fail(violation)) = &mut result {
            violation.subject = Some(subject.to_owned());
        }
        self.record_as(self.id, result);
    }

    pub fn record_as(&self, rule: RuleId, mut result: CheckResult) {
        if let Err(NotPassed::Fail(violation)) = &mut result
            && violation.evidence.is_empty()
        {
            violation.evidence = self.recorder().evidence(Origin::Check(self.id));
        }
        self.results.borrow_mut().push((rule, result));
    }

    /// A connection of its own on which nothing has been sent.
    pub async fn connect(&self, actor: Actor) -> Result<Session, NotPassed> {
        if self.context.memory.has_one_session_only.get() {
            return skip("it takes a second session; see http.session.side-by-side");
        }
        self.connect_in_any_case(actor).await
    }

    pub async fn connect_in_any_case(&self, actor: Actor) -> Result<Session, NotPassed> {
        let session = Session::connect(self.supervisor(), self.recorder(), self.revision(), actor).await;
        Ok(session.map_err(no_second_connection)?.on_behalf_of(self.session.origin))
    }

    /// A session of its own. On stdio that costs a process.
    pub async fn open(&self, actor: Actor) -> Result<Session, NotPassed> {
        let session = self.connect(actor).await?;
        session.begin().await.map_err(no_second_connection)?;
        Ok(session)
    }

    /// Whether a further connection is in the probes' own session, as on stdio or where all clients get one id.
    pub fn shares_session_with(&self, other: &Session) -> bool {
        other.link().session_id() == self.session.link().session_id()
    }

    /// Ends a further session, unless that would end the probes' own.
    pub async fn close_unless_shared(&self, other: &Session) {
        if !self.shares_session_with(other) {
            other.close().await;
        }
    }

    /// One further session for all probes of the revision. In 2026-07-28 its first request names an unknown version.
    pub async fn second_connection(&self) -> Result<(Session, Option<Reply>), NotPassed> {
        let open = async {
            let session = self.connect(Actor::default()).await?;
            let mut refusal = None;
            if self.revision().is_modern() {
                let asking = session.on_behalf_of(Origin::Check(RuleId::VersionUnsupportedError));
                refusal = asking.first_request("server/discover", at_unknown_version()).await.ok();
            }
            match session.begin().await {
                Ok(()) if !session.introduction().is_null() => Ok((session, refusal)),
                _ => Ok((self.open(Actor::default()).await?, refusal)),
            }
        };
        self.context.second_connection.get_or_init(|| open).await.clone()
    }

    /// How a modern-only server refuses `initialize`. Skips if the server has a legacy side too.
    pub async fn refusal_of_handshake(&self) -> Result<Reply, NotPassed> {
        const DUAL: &str = "the server also speaks a legacy revision";
        if self.profile().claimed.iter().any(|revision| !revision.is_modern()) {
            return skip(DUAL);
        }
        let memory = &self.context.memory;
        if memory.awaits_legacy_opening.get() {
            let mut opening = memory.has_legacy_opened.subscribe();
            tokio::time::timeout(self.supervisor().settings.start_timeout, opening.wait_for(Option::is_some))
                .await
                .ok();
        }
        if *memory.has_legacy_opened.borrow() == Some(true) {
            return skip(DUAL);
        }
        let ask = async {
            let revision = Revision::NEWEST_LEGACY;
            let session =
                Session::connect(self.supervisor(), &Recorder::unjudged(), revision, Actor::default()).await;
            let session = session.map_err(no_second_connection)?;
            let reply = session.first_request("initialize", offer(revision.as_str(), &session.actor)).await;
            session.close().await;
            let reply = decisive(reply?)?;
            if reply.is_refusal() { Ok(reply) } else { skip(DUAL) }
        };
        self.context.memory.handshake.get_or_init(|| ask).await.clone()
    }

    /// [`Session::call`], with a note of input that did not get through.
    pub async fn send(&self, outgoing: Outgoing) -> CallOutcome {
        let outcome = self.session.call(outgoing).await;
        if let CallOutcome::TurnedAway(reply) = &outcome {
            self.turned_away.replace(Some(reply.clone()));
        }
        outcome
    }

    /// A request that must be answered at once.
    pub async fn exchange(&self, outgoing: Outgoing) -> Result<Reply, NotPassed> {
        self.send(outgoing.waiting_for(Wait::Prompt)).await.decisive()
    }

    pub async fn ask(&self, method: &str, params: Value) -> Result<Reply, NotPassed> {
        self.exchange(self.session.request(method, params)).await
    }

    /// The refusal of a sentinel with changed headers, or `None` if it fared like the plain one.
    pub async fn refusal_of(&self, changed: Outgoing) -> Result<Option<Reply>, NotPassed> {
        let reply = guarded_call(&self.session, changed).await?;
        if !reply.is_refusal() {
            return Ok(None);
        }
        let plain = self.exchange(self.session.sentinel()).await?;
        if plain.status() != reply.status() || plain.error_code() != reply.error_code() {
            Ok(Some(reply))
        } else if plain.is_http_error() && plain.error_code() != Some(code::METHOD_NOT_FOUND) {
            Err(inconclusive(format!("the server refuses every request, with {reply}")))
        } else {
            Ok(None)
        }
    }

    /// Input that need not be answered.
    pub async fn send_reply_optional(&self, outgoing: Outgoing) -> Result<Option<Reply>, NotPassed> {
        match self.send(outgoing.waiting_for(Wait::Optional(BRIEFLY * 2))).await {
            CallOutcome::Slow(_) | CallOutcome::Dropped(_) => Ok(None),
            outcome => {
                Ok(Some(outcome.decisive()?).filter(|reply| reply.body.is_some() || reply.head.is_some()))
            }
        }
    }

    /// Odd input that only has to be survived.
    pub async fn send_for_survival(&self, inputs: impl IntoIterator<Item = Outgoing>) -> CheckResult {
        for input in inputs {
            if self.is_stdio() {
                self.session.send(input);
            } else {
                self.send(input.waiting_for(Wait::Head(BRIEFLY))).await;
            }
        }
        // The runner's own request follows, and decides.
        skip("the server stopped before this could be tried")
    }

    /// Asks for something that does not exist, and expects that error code.
    pub async fn expect_error(&self, method: &str, params: Value, wanted: i64) -> CheckResult {
        let reply = self.ask(method, params).await?;
        if reply.error_code() == Some(code::METHOD_NOT_FOUND) && wanted != code::METHOD_NOT_FOUND {
            return skip(&format!("the server does not have `{method}`"));
        }
        has_code(&reply, wanted)
    }

    /// The sentinel request with one member of its envelope replaced.
    pub fn sentinel_with(&self, key: &str, value: Value) -> Value {
        let mut request = self.session.message(self.session.sentinel_method(), json!({}));
        request[key] = value;
        request
    }

    /// A call to a tool that does not exist, which can harm nothing.
    pub fn harmless_call(&self) -> Outgoing {
        self.session.tool_call(UNKNOWN_NAME, json!({}))
    }
}

fn no_second_connection(error: Error) -> NotPassed {
    error.within("a second connection failed").into()
}

/// The reply, where a 401 or a 403 is an answer like any other.
pub async fn guarded_call(session: &Session, request: Outgoing) -> Result<Reply, NotPassed> {
    let mut call = session.send(request);
    let outcome = session.wait(&mut call).await;
    if call.id.is_none() {
        call.hang_up();
    }
    match outcome {
        CallOutcome::TurnedAway(reply) if !reply.has_status(401) => decisive(reply),
        outcome => outcome.any_reply(),
    }
}

/// See [`CallOutcome::decisive`].
pub fn decisive(reply: Reply) -> Result<Reply, NotPassed> {
    CallOutcome::from(reply).decisive()
}
