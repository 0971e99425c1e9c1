//! The server as a probe sees it.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{Outcome, skip, trial::Trial};
use crate::{
    monitor::{Halt, Tally},
    session::{Actor, List, Listing, OpenError, Profile, Session, offer},
    sync::Locked,
    target::Server,
    transcript::{Origin, Recorder},
    transport::{NoReply, Outgoing, Reply, Transport},
    wire::{Revision, code},
};

/// How long after the following request's answer a reply that is not owed may still come.
pub const GRACE: Duration = Duration::from_millis(25);
/// How long a probe waits for something that a correct server need not send.
pub const BRIEFLY: Duration = Duration::from_secs(1);

/// What all revisions of one run share.
pub struct Run {
    pub server: Arc<Server>,
    pub profile: Profile,
    /// Tools that timed out once, and are not waited for again.
    pub slow_tools: Mutex<HashSet<String>>,
    /// The tool behind each crash on plain arguments. Once a second one has confirmed it, it is left out.
    pub deadly_tools: Mutex<Vec<String>>,
    /// The answer to `initialize` with an unknown version.
    pub counter_offer: OnceCell<Result<Reply, Halt>>,
    handshake: OnceCell<Result<Reply, Halt>>,
}

impl Run {
    pub fn new(server: Arc<Server>, profile: Profile) -> Arc<Self> {
        Arc::new(Self {
            server,
            profile,
            slow_tools: Mutex::default(),
            deadly_tools: Mutex::default(),
            counter_offer: OnceCell::new(),
            handshake: OnceCell::new(),
        })
    }
}

/// What the probes of one revision share.
pub struct Survey {
    pub run: Arc<Run>,
    pub listings: Vec<Listing>,
    pub trials: OnceCell<Vec<Trial>>,
    pub challenge: OnceCell<Result<super::transports::auth::Challenge, Halt>>,
    pub second_connection: OnceCell<Result<Session, Halt>>,
}

pub struct Peer {
    pub survey: Arc<Survey>,
    pub session: Session,
    pub id: &'static str,
    /// Outcomes beside the one that the probe returns.
    pub tally: Mutex<Tally>,
}

impl From<NoReply> for Halt {
    fn from(silence: NoReply) -> Self {
        Self::Inconclusive(silence.to_string())
    }
}

impl From<OpenError> for Halt {
    fn from(error: OpenError) -> Self {
        Self::Inconclusive(format!("a second connection failed: {error}"))
    }
}

impl Peer {
    pub fn server(&self) -> &Server {
        &self.survey.run.server
    }

    pub fn profile(&self) -> &Profile {
        &self.survey.run.profile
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
        &self.survey.listings[list as usize]
    }

    pub fn needs(&self, capability: &str) -> Outcome {
        if self.session.declares(capability) {
            Ok(())
        } else {
            skip(&format!("the server does not declare `{capability}`"))
        }
    }

    /// A list that the server has, for probes that need some ordinary request.
    pub fn some_list(&self) -> Result<List, Halt> {
        let served = List::ALL.into_iter().find(|list| !self.listing(*list).pages.is_empty());
        served.map_or_else(|| skip("the server lists nothing"), Ok)
    }

    /// Records an outcome about one of several subjects.
    pub fn record(&self, subject: &str, outcome: Outcome) {
        let about =
            |halt| if let Halt::Fail(violation) = halt { Halt::Fail(violation.about(subject)) } else { halt };
        self.record_as(self.id, outcome.map_err(about));
    }

    pub fn record_as(&self, id: &'static str, mut outcome: Outcome) {
        if let Err(Halt::Fail(violation)) = &mut outcome
            && violation.evidence.is_empty()
        {
            violation.evidence = self.recorder().evidence(Origin::Check(self.id));
        }
        self.tally.locked().add((self.revision(), self.session.transport(), id), outcome);
    }

    /// A connection of its own on which nothing has been sent.
    pub async fn connect(&self, actor: Actor) -> Result<Session, Halt> {
        let session = Session::connect(self.server(), self.recorder(), self.revision(), actor).await;
        Ok(session.map_err(OpenError::from)?.on_behalf_of(self.session.origin))
    }

    /// A session of its own. On stdio that costs a process.
    pub async fn open(&self, actor: Actor) -> Result<Session, Halt> {
        let session = self.connect(actor).await?;
        session.begin(self.server()).await?;
        Ok(session)
    }

    /// How a modern-only server refuses `initialize`. Skips if the server has a legacy side too.
    pub async fn refusal_of_handshake(&self) -> Result<Reply, Halt> {
        const DUAL: &str = "the server also speaks a legacy revision";
        if self.profile().claimed.iter().any(|revision| !revision.is_modern()) {
            return skip(DUAL);
        }
        let ask = async {
            let (recorder, revision) = (Recorder::new(&[], None), Revision::NEWEST_LEGACY);
            let session = Session::connect(self.server(), &recorder, revision, Actor::default()).await;
            let session = session.map_err(OpenError::from)?;
            let reply = session
                .first_request(self.server(), "initialize", offer(revision.as_str(), &session.actor))
                .await;
            session.close().await;
            Some(decisive(reply?)?).filter(Reply::is_refusal).map_or_else(|| skip(DUAL), Ok)
        };
        self.survey.run.handshake.get_or_init(|| ask).await.clone()
    }

    /// A request that must be answered. A hung server costs one timeout, not two.
    pub async fn exchange(&self, outgoing: Outgoing) -> Result<Reply, Halt> {
        let call = self.session.send(outgoing);
        let is_down = async {
            tokio::time::sleep(BRIEFLY).await;
            self.session.pulse().await.err()
        };
        let reply = tokio::select! {
            reply = self.session.wait(&call) => reply?,
            Some(silence) = is_down => return Err(silence.into()),
        };
        decisive(reply)
    }

    pub async fn ask(&self, method: &str, params: Value) -> Result<Reply, Halt> {
        self.exchange(self.session.request(method, params)).await
    }

    /// Input that need not be answered.
    pub async fn provoke(&self, outgoing: Outgoing) -> Result<Option<Reply>, Halt> {
        let call = self.session.send(outgoing);
        if self.session.transport() != Transport::Stdio {
            call.until(BRIEFLY, |reply| reply.head.is_some()).await.ok();
        }
        if self.session.transport() != Transport::Http {
            // Under another origin, so that the evidence shows the input and not this request.
            self.session.on_behalf_of(Origin::Opening).pulse().await?;
        }
        let patience = if self.session.transport() == Transport::Http { BRIEFLY } else { GRACE };
        Ok(call.reply(patience).await.ok().filter(|reply| reply.body.is_some() || reply.head.is_some()))
    }

    /// Odd input that only has to be survived.
    pub async fn inflict(&self, inputs: impl IntoIterator<Item = Outgoing>) -> Outcome {
        for input in inputs {
            let call = self.session.send(input);
            if !self.is_stdio() {
                call.until(BRIEFLY, |reply| reply.head.is_some()).await.ok();
            }
        }
        // The runner's own request follows, and decides.
        skip("the server stopped before this could be tried")
    }

    /// Asks for something that does not exist, and expects that error code.
    pub async fn expect_error(&self, method: &str, params: Value, wanted: i64) -> Outcome {
        let reply = self.ask(method, params).await?;
        if reply.error_code() == Some(code::METHOD_NOT_FOUND) && wanted != code::METHOD_NOT_FOUND {
            return skip(&format!("the server does not have `{method}`"));
        }
        has_code(&reply, wanted)
    }

    /// A call to a tool that does not exist, which can harm nothing.
    pub fn harmless_call(&self) -> Outgoing {
        self.session.request("tools/call", json!({ "name": UNKNOWN_NAME, "arguments": {} }))
    }
}

pub const UNKNOWN_NAME: &str = "mcprove_no_such_name";

/// A reply that says something about the request, unlike a rate limit or an expired token.
pub fn decisive(reply: Reply) -> Result<Reply, Halt> {
    if reply.is_turned_away() {
        Err(Halt::Inconclusive(format!("the server answered with {reply}")))
    } else {
        Ok(reply)
    }
}

pub fn has_code(reply: &Reply, wanted: i64) -> Outcome {
    if reply.error_code() == Some(wanted) {
        return Ok(());
    }
    let mut violation = crate::monitor::Violation::new(format!("error {wanted}"), reply.to_string());
    violation.symptom.code = reply.error_code();
    violation.symptom.refused = reply.is_refusal();
    Err(Halt::Fail(violation))
}

pub fn has_status(reply: &Reply, wanted: u16) -> Outcome {
    if reply.has_status(wanted) {
        return Ok(());
    }
    let mut violation = crate::monitor::Violation::new(format!("status {wanted}"), reply.to_string());
    violation.symptom.status = reply.status().map(|status| status.as_u16());
    violation.symptom.refused = reply.is_refusal();
    Err(Halt::Fail(violation))
}

/// For a probe that only provokes: the wire rule of the same id decides.
pub fn left_to_the_wire() -> Outcome {
    skip(super::runner::NOTHING_SEEN)
}
