//! One actor talking to a server in one revision.

mod detect;
mod listing;
mod opened;
mod opening;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

use http::Method;
use serde_json::{Map, Value, json};

pub use detect::{Profile, detect};
pub use listing::{End, List, Listing};
pub use opened::Opened;
pub use opening::{OpenError, casualty, offer};

use crate::{
    sync::{Locked, unique_number},
    transcript::{Ending, Event, Origin},
    transport::{Call, Link, NoReply, Outgoing, Reply, Transport},
    wire::{
        Revision, Side,
        headers::{self, Mirrored},
        keys,
        message::{self, members},
    },
};

/// How many times a request is repeated with the input that the server asked for.
const MAX_ROUNDS: usize = 8;

/// Who is talking, with all variables expanded.
#[derive(Clone, Debug, Default)]
pub struct Actor {
    pub name: String,
    pub headers: BTreeMap<String, String>,
    /// Added to the `_meta` of every request.
    pub meta: Map<String, Value>,
    pub env: BTreeMap<String, String>,
    /// A stdio program that it talks to instead of the target.
    pub command: Vec<String>,
    pub capabilities: Map<String, Value>,
}

/// Severs the link when the last session on it is dropped.
struct Shared {
    link: Arc<Link>,
    /// The result of `initialize` or `server/discover`.
    introduction: std::sync::OnceLock<Value>,
    mirrored: Mutex<HashMap<String, Vec<Mirrored>>>,
    /// How the server was found to be gone.
    down: std::sync::OnceLock<NoReply>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.link.sever();
    }
}

/// Clones share the connection.
#[derive(Clone)]
pub struct Session {
    shared: Arc<Shared>,
    pub actor: Arc<Actor>,
    pub origin: Origin,
    pub timeout: Duration,
}

pub fn client_info() -> Value {
    json!({ "name": "mcprove", "version": env!("CARGO_PKG_VERSION") })
}

impl Session {
    pub fn link(&self) -> &Arc<Link> {
        &self.shared.link
    }

    pub fn revision(&self) -> Revision {
        self.link().revision
    }

    pub fn transport(&self) -> Transport {
        self.link().transport
    }

    /// False once the connection is known to be over.
    pub fn is_up(&self) -> bool {
        self.shared.down.get().is_none() && self.link().inbox.ending().is_none()
    }

    /// The same session, with its traffic put down to `origin`.
    pub fn on_behalf_of(&self, origin: Origin) -> Self {
        Self { origin, ..self.clone() }
    }

    /// Another actor on the same connection.
    pub fn shared_with(&self, actor: Actor) -> Self {
        Self { actor: actor.into(), ..self.clone() }
    }

    /// The result of `initialize` or `server/discover`.
    pub fn introduction(&self) -> &Value {
        self.shared.introduction.get().unwrap_or(&Value::Null)
    }

    pub fn capabilities(&self) -> &Value {
        &self.introduction()["capabilities"]
    }

    pub fn declares(&self, capability: &str) -> bool {
        !self.capabilities()[capability].is_null()
    }

    /// A request with a fresh id and the revision's `_meta`. What `params` has there already stays.
    pub fn message(&self, method: &str, mut params: Value) -> Value {
        let mut wanted = self.actor.meta.clone();
        if self.revision().is_modern() {
            wanted.insert(keys::PROTOCOL_VERSION.into(), self.revision().as_str().into());
            wanted.insert(keys::CLIENT_CAPABILITIES.into(), self.actor.capabilities.clone().into());
            wanted.entry(keys::CLIENT_INFO).or_insert_with(client_info);
        }
        if !wanted.is_empty() && (params.is_null() || params.is_object()) {
            wanted.extend(members(&params["_meta"]).map(|(key, value)| (key.clone(), value.clone())));
            params["_meta"] = wanted.into();
        }
        let mut request = json!({ "jsonrpc": "2.0", "id": unique_number(), "method": method });
        if !params.is_null() {
            request["params"] = params;
        }
        request
    }

    /// Adds the headers that the revision derives from the body.
    pub fn dressed(&self, mut outgoing: Outgoing) -> Outgoing {
        if self.revision().is_modern() && self.transport() == Transport::Http {
            let mut derived = vec![(headers::PROTOCOL_VERSION.to_owned(), self.revision().to_string())];
            if let Some(message) = outgoing.frame.as_ref().and_then(|frame| frame.message()) {
                let tools = self.shared.mirrored.locked();
                let arguments =
                    message.subject().filter(|_| message.is("tools/call")).and_then(|tool| tools.get(tool));
                derived.extend(headers::mirror(message, arguments.map_or(&[], Vec::as_slice)));
            }
            outgoing.headers.splice(..0, derived.into_iter().map(|(name, value)| (name, Some(value.into()))));
        }
        outgoing
    }

    pub fn request(&self, method: &str, params: Value) -> Outgoing {
        Outgoing::json(self.message(method, params))
    }

    /// The cheapest request that every server of the revision must answer.
    pub fn sentinel_method(&self) -> &'static str {
        if self.revision().is_modern() { "server/discover" } else { "ping" }
    }

    pub fn sentinel(&self) -> Outgoing {
        self.request(self.sentinel_method(), Value::Null)
    }

    pub fn send(&self, outgoing: Outgoing) -> Call {
        self.link().send(Outgoing { origin: self.origin, ..self.dressed(outgoing) })
    }

    /// Waits for the reply. A request that times out is recorded as given up, for the judges.
    pub async fn wait(&self, call: &Call) -> Result<Reply, NoReply> {
        let outcome = call.reply(self.timeout).await;
        if let (Err(NoReply::TimedOut(_)), Some(id)) = (&outcome, &call.id) {
            self.link().recorder.record(call.place, Event::GaveUp { from: Side::Client, id: id.clone() });
        }
        outcome
    }

    pub async fn exchange(&self, outgoing: Outgoing) -> Result<Reply, NoReply> {
        self.wait(&self.send(outgoing)).await
    }

    pub async fn ask(&self, method: &str, params: Value) -> Result<Reply, NoReply> {
        self.exchange(self.request(method, params)).await
    }

    /// Repeats a request for as long as `reply` asks for input that the actor has an answer for.
    /// `on_asked` sees each request for input.
    pub async fn supply_input(
        &self,
        method: &str,
        params: &Value,
        mut reply: Reply,
        mut on_asked: impl FnMut(&Value),
    ) -> Result<Reply, NoReply> {
        for _ in 0..MAX_ROUNDS {
            let Some(result) = reply.result() else { break };
            members(&result["inputRequests"]).for_each(|(_, input)| on_asked(input));
            let Some(retry) = self.retry_params(params, result) else { break };
            reply = self.ask(method, retry).await?;
        }
        Ok(reply)
    }

    /// The params that answer an `input_required` result, if the actor can.
    pub fn retry_params(&self, params: &Value, result: &Value) -> Option<Value> {
        let mut retry = params.as_object().filter(|_| result["resultType"] == "input_required")?.clone();
        let answer = |(key, asked): (&String, &Value)| {
            Some((key.clone(), self.link().answer_for(asked["method"].as_str()?)?))
        };
        let answers: Map<_, _> = members(&result["inputRequests"]).map(answer).collect::<Option<_>>()?;
        retry.extend((!answers.is_empty()).then(|| ("inputResponses".to_owned(), answers.into())));
        retry.extend(result.get("requestState").map(|state| ("requestState".to_owned(), state.clone())));
        Some(retry.into())
    }

    pub fn notify(&self, method: &str, params: Value) -> Call {
        self.send(Outgoing::json(message::notification(method, params)))
    }

    /// Cancels in the way that the revision and transport prescribe.
    pub async fn cancel(&self, call: &Call) {
        if self.revision().is_modern() && self.transport() == Transport::Http {
            call.hang_up();
        } else if let Some(id) =
            call.id.as_ref().and_then(|id| serde_json::from_str::<Value>(&id.to_string()).ok())
        {
            self.notify("notifications/cancelled", json!({ "requestId": id })).reply(self.timeout).await.ok();
        }
    }

    /// Whether the server still answers. A failure says how it is gone, and excuses what it left unanswered.
    pub async fn pulse(&self) -> Result<Reply, NoReply> {
        if let Some(silence) = self.shared.down.get() {
            return Err(silence.clone());
        }
        let mut outcome = self.send(self.sentinel()).reply(self.timeout).await;
        if self.transport() != Transport::Stdio && matches!(outcome, Err(NoReply::Ended(_))) {
            // One broken connection may be the last request's doing; a second is the server's.
            outcome = self.send(self.sentinel()).reply(self.timeout).await;
        }
        if let Err(silence) = &outcome
            && self.shared.down.set(silence.clone()).is_ok()
        {
            self.link().note(Event::Down(format!("a following request: {silence}")));
        }
        outcome
    }

    /// Opens the GET stream of a legacy HTTP session.
    pub fn open_stream(&self) -> Call {
        self.send(Outgoing::bodiless(Method::GET))
    }

    /// Ends the session as a good client would, and stops its process.
    pub async fn close(&self) {
        let link = self.link();
        if link.session_id().is_some() && link.inbox.ending() != Some(Ending::ClosedByClient) {
            self.send(Outgoing::bodiless(Method::DELETE))
                .reply(self.timeout.min(Duration::from_secs(2)))
                .await
                .ok();
        }
        if let Some(process) = link.process() {
            link.close_input();
            tokio::time::timeout(Duration::from_millis(100), process.exited()).await.ok();
            process.stop().await;
        }
        link.sever();
    }

    /// Drops the connection, or kills the process, with no warning.
    pub async fn abandon(&self) {
        self.link().note(Event::Down("the client dropped the connection".into()));
        self.link().sever();
        if let Some(process) = self.link().process() {
            process.kill().await;
        }
    }
}
