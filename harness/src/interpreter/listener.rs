//! The steps that listen to what a server sends unasked.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::time::Duration;

use mcprove_core::script::{Receive, Silence, expect};
use mcprove_core::seconds::duration;
use mcprove_core::transcript::Entry;
use mcprove_core::violation::{CheckResult, NotPassed, Violation, inconclusive};
use mcprove_core::wire::Kind;
use mcprove_net::session::{CallOutcome, Session};
use mcprove_net::transport::Wait;
use serde_json::{Value, json};

use crate::observed::{Observed, StepResult};

pub struct Listener {
    /// Where in the transcript the run began.
    pub beginning: u64,
    /// Where the step before the current one began, and the current one.
    step_beginnings: Cell<[u64; 2]>,
    /// The messages that steps have taken, by actor and sequence number.
    taken: RefCell<HashSet<(String, u64)>>,
    /// What 2026-07-28 results have asked of each actor, until a `receive` step takes it.
    requests_for_input: RefCell<Vec<(String, Value)>>,
}

fn incoming(entry: &Entry) -> Option<&Value> {
    let message = entry.frame()?.message()?;
    matches!(message.kind, Kind::Notification | Kind::Request).then_some(&message.json)
}

impl Listener {
    pub fn new(beginning: u64) -> Self {
        let step_beginnings = Cell::new([beginning; 2]);
        Self { beginning, step_beginnings, taken: RefCell::default(), requests_for_input: RefCell::default() }
    }

    pub fn begin_step(&self, position: u64) {
        self.step_beginnings.set([self.step_beginnings.get()[1], position]);
    }

    pub fn note_request_for_input(&self, actor: &str, input: &Value) {
        self.requests_for_input.borrow_mut().push((actor.to_owned(), input.clone()));
    }

    pub async fn subscribe(&self, session: &Session, uris: Vec<String>) -> CheckResult {
        let refused = |outcome: CallOutcome| match outcome {
            CallOutcome::Down(outage) => outage.failure(),
            CallOutcome::TurnedAway(_) => inconclusive(format!("the server answered with {outcome}")),
            _ => Violation::new("a subscription", outcome.to_string()).into(),
        };
        if !session.revision().is_modern() {
            for uri in uris {
                match session.ask("resources/subscribe", json!({ "uri": uri })).await {
                    CallOutcome::Succeeded(_) => {}
                    outcome => return Err(refused(outcome)),
                }
            }
            return Ok(());
        }
        let filter = json!({ "toolsListChanged": true, "promptsListChanged": true, "resourcesListChanged": true, "resourceSubscriptions": uris });
        let since = session.link().recorder.position();
        let listen = session
            .request("subscriptions/listen", json!({ "notifications": filter }))
            .waiting_for(Wait::Lengthy);
        let is_acknowledgment = |json: &Value| json["method"] == "notifications/subscriptions/acknowledged";
        tokio::select! {
            biased;
            Some(_) = self.take_next(session, since, Duration::MAX, is_acknowledgment) => Ok(()),
            outcome = session.call(listen) => Err(refused(outcome)),
        }
    }

    /// The first message after `since` that fits and that the actor has not taken yet.
    async fn take_next(
        &self,
        session: &Session,
        since: u64,
        patience: Duration,
        fits: impl Fn(&Value) -> bool,
    ) -> Option<Observed> {
        let key = |entry: &Entry| (session.actor.name.clone(), entry.sequence);
        let is_new =
            |entry: &Entry| incoming(entry).is_some_and(&fits) && !self.taken.borrow().contains(&key(entry));
        let entry = session.link().inbox.wait_for(since, patience, is_new).await?;
        self.taken.borrow_mut().insert(key(&entry));
        Some(Observed {
            entry: Some(entry.clone()),
            ..Observed::of(incoming(&entry)?.clone(), StepResult::Done)
        })
    }

    /// `filter` is the step's, with its variables expanded.
    pub async fn receive(
        &self,
        session: &Session,
        receive: &Receive,
        filter: &Value,
    ) -> Result<Observed, NotPassed> {
        let fits = |json: &Value| json["method"] == *receive.method && expect::all_hold(filter, json);
        let is_own = |(actor, input): &mut (String, Value)| *actor == session.actor.name && fits(input);
        if let Some((_, input)) = self.requests_for_input.borrow_mut().extract_if(.., is_own).next() {
            return Ok(Observed::of(input, StepResult::Done));
        }
        let missing = Violation::new(
            format!("`{}`", receive.method),
            format!("none within {} s", session.timeout.as_secs_f64()),
        );
        self.take_next(session, self.beginning, session.timeout, fits).await.ok_or(missing.into())
    }

    pub async fn expect_silence(&self, session: &Session, silence: &Silence, filter: &Value) -> CheckResult {
        let counts = |json: &Value| {
            let is_meant =
                silence.method.as_ref().map_or(json["method"] != "ping", |method| json["method"] == **method);
            is_meant && expect::all_hold(filter, json)
        };
        match self.take_next(session, self.step_beginnings.get()[0], duration(silence.seconds)?, counts).await
        {
            Some(heard) => {
                Err(Violation::new(format!("silence for {} s", silence.seconds), heard.summary).into())
            }
            // A dead server is silent too.
            None => session.check_alive().await.require(),
        }
    }
}
