//! The steps in which an actor sends or receives MCP messages.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use super::{
    expect,
    format::{Raw, Receive, Request, Silence, Step, Subscribe},
    observed::{Answered, Observed},
    take::{Take, doubt},
};
use crate::{
    checks::GRACE,
    contract,
    monitor::{Halt, Violation},
    session::Session,
    sync::Locked,
    transcript::Entry,
    transport::{Call, Chunking, NoReply, Outgoing, Transport, outgoing::HeaderChanges},
    wire::{Kind, Message, message},
};

/// How long a dropped request has to reach the server.
const DELIVERY: Duration = Duration::from_millis(10);
/// A server may hold back a stream's headers until it has something to send.
const STREAM_PATIENCE: Duration = Duration::from_millis(250);

/// Something that has been sent.
pub struct Pending {
    pub session: Session,
    pub call: Call,
    /// `None` for bytes that need not be answered.
    request: Option<Message>,
    sent: Instant,
}

impl Pending {
    pub fn send(session: &Session, outgoing: Outgoing) -> Self {
        let request = outgoing
            .frame
            .as_ref()
            .and_then(|frame| frame.message())
            .filter(|message| message.has_sound_envelope() && message.whole);
        Self {
            request: request.cloned(),
            sent: Instant::now(),
            call: session.send(outgoing),
            session: session.clone(),
        }
    }

    /// Hangs up before the reply can be read. On stdio the reply is only ignored.
    pub async fn lose_reply(self) {
        self.call.until(DELIVERY, |reply| reply.head.is_some() || reply.is_settled()).await.ok();
        self.call.hang_up();
    }
}

/// Opens the stream on which a legacy HTTP server sends what belongs to no request.
pub async fn open_stream(session: &Session) {
    if session.transport() == Transport::Http && !session.revision().is_modern() {
        session.open_stream().until(STREAM_PATIENCE, |reply| reply.head.is_some()).await.ok();
    }
}

fn incoming(entry: &Entry) -> Option<&Value> {
    entry
        .frame()?
        .message()
        .filter(|message| matches!(message.kind, Kind::Notification | Kind::Request))
        .map(|message| &message.json)
}

impl Take<'_> {
    pub(super) async fn act_as(&self, session: &Session, step: &Step) -> Result<Option<Observed>, Halt> {
        let actor = &session.actor.name;
        if let Some(outgoing) = self.outgoing(session, step)? {
            let pending = Pending::send(session, outgoing);
            match &step.start {
                Some(name) => drop(self.state.locked().started.insert(name.clone(), pending)),
                None if step.drop => pending.lose_reply().await,
                None => return self.finish(&pending, step.reads_content()).await.map(Some),
            }
        } else if let Some(play) = &step.play {
            return contract::play(self, session, play, step).await;
        } else if let Some(receive) = &step.receive {
            return self.receive(session, receive).await.map(Some);
        } else if let Some(silence) = &step.silence {
            self.silence(session, silence).await?;
        } else if let Some(subscribe) = &step.subscribe {
            self.subscribe(session, subscribe).await?;
        } else if let Some(id) = &step.check {
            self.check(session, id).await;
        }
        for (_, method, result) in step.answer.iter().flat_map(|answer| answer.given()) {
            session.link().set_answer(method, self.expand(actor, result)?);
        }
        Ok(None)
    }

    fn outgoing(&self, session: &Session, step: &Step) -> Result<Option<Outgoing>, Halt> {
        let actor = &session.actor.name;
        let (mut outgoing, headers) = if let Some(call) = &step.call {
            let arguments = if call.with.is_null() { json!({}) } else { call.with.clone() };
            let params =
                self.params(actor, &json!({ "name": call.tool, "arguments": arguments }), &call.meta)?;
            (session.request("tools/call", params), &call.headers)
        } else if let Some(Request { method, params, id, meta, headers, .. }) =
            step.request.as_ref().or(step.notify.as_ref())
        {
            let (method, params) = (self.text(actor, method)?, self.params(actor, params, meta)?);
            let mut message = if step.notify.is_some() {
                message::notification(&method, params)
            } else {
                session.message(&method, params)
            };
            if let Some(id) = id {
                message["id"] = self.expand(actor, id)?;
            }
            (Outgoing::json(message), headers)
        } else if let Some(raw) = &step.raw {
            (self.raw(actor, raw)?, &raw.headers)
        } else {
            return Ok(None);
        };
        outgoing.headers = self.header_changes(actor, headers)?;
        Ok(Some(outgoing))
    }

    fn params(&self, actor: &str, params: &Value, meta: &Map<String, Value>) -> Result<Value, Halt> {
        let mut params = params.clone();
        if !meta.is_empty() && (params.is_null() || params.is_object()) {
            params["_meta"] = meta.clone().into();
        }
        self.expand(actor, &params)
    }

    fn header_changes(
        &self,
        actor: &str,
        headers: &BTreeMap<String, Option<String>>,
    ) -> Result<HeaderChanges, Halt> {
        let expanded = |value: &Option<String>| {
            value.as_ref().map(|value| self.text(actor, value).map(String::into_bytes)).transpose()
        };
        headers.iter().map(|(name, value)| Ok((name.clone(), expanded(value)?))).collect()
    }

    fn raw(&self, actor: &str, raw: &Raw) -> Result<Outgoing, Halt> {
        let bytes = match &raw.text {
            Some(text) => self.text(actor, text)?.into_bytes(),
            None => BASE64_STANDARD.decode(raw.base64.as_deref().unwrap_or_default()).map_err(doubt)?,
        };
        let pause = raw.pause_ms.map_or(Chunking::PAUSE, Duration::from_millis);
        let chunking = Chunking { cuts: raw.cuts.iter().map(|offset| (*offset, pause)).collect() };
        Ok(Outgoing { chunking, unterminated: raw.unterminated, ..Outgoing::raw(bytes) })
    }

    /// An `await` or `cancel` step.
    pub(super) async fn take_up(&self, name: &str, step: &Step) -> Result<Option<Observed>, Halt> {
        let pending = self
            .state
            .locked()
            .started
            .remove(name)
            .ok_or_else(|| doubt(format!("`{name}` was awaited or cancelled before")))?;
        if step.wait.is_some() {
            return self.finish(&pending, step.reads_content()).await.map(Some);
        }
        pending.session.cancel(&pending.call).await;
        Ok(None)
    }

    /// Waits for the reply and supplies any input that it asks for. A server that is gone fails the step.
    pub async fn finish(&self, pending: &Pending, reads_content: bool) -> Result<Observed, Halt> {
        let Pending { session, call, request, sent } = pending;
        let mut outcome = match request {
            // A slow tool breaks no wire rule.
            Some(request) if request.is("tools/call") => call.reply(session.timeout).await,
            Some(_) => session.wait(call).await,
            None => {
                call.reply(if session.transport() == Transport::Stdio { GRACE } else { session.timeout })
                    .await
            }
        };
        if let (Some(request), Ok(reply)) = (request, &outcome) {
            let note =
                |input: &Value| self.state.locked().asked.push((session.actor.name.clone(), input.clone()));
            let method = request.method().unwrap_or_default();
            outcome = session.supply_input(method, request.params(), reply.clone(), note).await;
        }
        let elapsed = sent.elapsed();
        if let Err(unreadable @ NoReply::Unreadable) = &outcome {
            return Err(doubt(unreadable));
        } else if outcome.is_err() {
            if request.is_some() && matches!(outcome, Err(NoReply::TimedOut(_))) {
                session.cancel(call).await;
            }
            self.require_alive(session).await?;
            if request.is_none() {
                outcome = call.reply(GRACE).await.or(outcome);
            }
        }
        Ok(Observed { elapsed, ..Observed::of_reply(outcome, reads_content) })
    }

    async fn subscribe(&self, session: &Session, subscribe: &Subscribe) -> Result<(), Halt> {
        let uris = subscribe
            .resources
            .iter()
            .map(|uri| self.text(&session.actor.name, uri))
            .collect::<Result<Vec<_>, _>>()?;
        let refused = |reply: &dyn ToString| Halt::Fail(Violation::new("a subscription", reply.to_string()));
        if !session.revision().is_modern() {
            for uri in uris {
                let reply = session
                    .ask("resources/subscribe", json!({ "uri": uri }))
                    .await
                    .map_err(|silence| refused(&silence))?;
                reply.result().ok_or_else(|| refused(&reply))?;
            }
            return Ok(());
        }
        let lists =
            ["toolsListChanged", "promptsListChanged", "resourcesListChanged"].map(|key| (key, json!(true)));
        let filter: Value = lists.into_iter().chain([("resourceSubscriptions", json!(uris))]).collect();
        let since = self.stage.recorder.position();
        let call = session.send(session.request("subscriptions/listen", json!({ "notifications": filter })));
        let is_acknowledgment = |entry: &Entry| {
            incoming(entry).is_some_and(|json| json["method"] == "notifications/subscriptions/acknowledged")
        };
        tokio::select! {
            biased;
            Some(entry) = session.link().inbox.wait_for(since, session.timeout, is_acknowledgment) => {
                self.state.locked().taken.insert((session.actor.name.clone(), entry.sequence));
                Ok(())
            }
            ended = call.reply(session.timeout) => Err(refused(&Observed::of_reply(ended, false).summary)),
        }
    }

    /// The first message after `since` that fits and that the actor has not taken yet.
    async fn next_incoming(
        &self,
        session: &Session,
        since: u64,
        patience: Duration,
        fits: impl Fn(&Value) -> bool,
    ) -> Option<Observed> {
        let actor = &session.actor.name;
        let is_new = |entry: &Entry| {
            incoming(entry).is_some_and(&fits)
                && !self.state.locked().taken.contains(&(actor.clone(), entry.sequence))
        };
        let entry = session.link().inbox.wait_for(since, patience, is_new).await?;
        self.state.locked().taken.insert((actor.clone(), entry.sequence));
        Some(Observed {
            entry: Some(entry.clone()),
            ..Observed::of(incoming(&entry)?.clone(), Answered::Done)
        })
    }

    async fn receive(&self, session: &Session, receive: &Receive) -> Result<Observed, Halt> {
        let actor = &session.actor.name;
        let filter = self.expand(actor, &receive.filter.clone().into())?;
        let fits = |json: &Value| json["method"] == *receive.method && expect::all_hold(&filter, json);
        if let Some((_, input)) =
            self.state.locked().asked.extract_if(.., |(asked, input)| asked == actor && fits(input)).next()
        {
            return Ok(Observed::of(input, Answered::Done));
        }
        let missing = Violation::new(
            format!("`{}`", receive.method),
            format!("none within {} s", session.timeout.as_secs_f64()),
        );
        self.next_incoming(session, self.beginning, session.timeout, fits).await.ok_or(Halt::Fail(missing))
    }

    async fn silence(&self, session: &Session, silence: &Silence) -> Result<(), Halt> {
        let filter = self.expand(&session.actor.name, &silence.filter.clone().into())?;
        let counts = |json: &Value| {
            silence.method.as_ref().map_or(json["method"] != "ping", |method| json["method"] == **method)
        };
        let (since, patience) =
            (self.state.locked().beginnings[0].max(self.beginning), Duration::from_secs_f64(silence.seconds));
        match self
            .next_incoming(session, since, patience, |json| counts(json) && expect::all_hold(&filter, json))
            .await
        {
            Some(heard) => {
                Err(Halt::Fail(Violation::new(format!("silence for {} s", silence.seconds), heard.summary)))
            }
            // A dead server is silent too.
            None => self.require_alive(session).await,
        }
    }
}
