//! A session's connection: the messages and headers of its revision, sending them, and ending it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use http::Method;
use mcprove_core::sync::{Locked, unique_number};
use mcprove_core::transcript::{Ending, Event, Origin};
use mcprove_core::wire::headers::Mirrored;
use mcprove_core::wire::message::{members, notification};
use mcprove_core::wire::{Revision, Transport, headers, keys};
use serde_json::{Map, Value, json};

use crate::actor::Actor;
use crate::outage::OutageCell;
use crate::supervisor::Supervisor;
use crate::transport::{Link, Outgoing, PendingCall};

/// Severs the link when the last session on it is dropped.
pub(super) struct SharedConnection {
    link: Arc<Link>,
    pub supervisor: Arc<Supervisor>,
    pub outage: OutageCell,
    /// The result of `initialize` or `server/discover`.
    pub introduction: OnceLock<Value>,
    pub mirrored: Mutex<HashMap<String, Vec<Mirrored>>>,
    /// How often the server has ended the session, and a new one has been opened. It is held meanwhile.
    pub renewals: tokio::sync::Mutex<u32>,
    /// Held while the server is asked whether it lives, so that such a request is not lost beside another.
    pub liveness_check: tokio::sync::Mutex<()>,
}

impl Drop for SharedConnection {
    fn drop(&mut self) {
        self.link.sever();
    }
}

/// Clones share the connection.
#[derive(Clone)]
pub struct Session {
    pub(super) shared: Arc<SharedConnection>,
    pub actor: Arc<Actor>,
    pub origin: Origin,
    pub timeout: Duration,
}

fn client_info() -> Value {
    json!({ "name": "mcprove", "version": env!("CARGO_PKG_VERSION") })
}

/// The params of `initialize`.
pub fn offer(version: &str, actor: &Actor) -> Value {
    json!({ "protocolVersion": version, "capabilities": actor.capabilities, "clientInfo": client_info() })
}

/// The notification that completes a handshake.
pub(super) fn initialized() -> Outgoing {
    Outgoing::json(notification("notifications/initialized", Value::Null))
}

impl Session {
    pub(super) fn on(
        link: Arc<Link>,
        outage: OutageCell,
        supervisor: &Arc<Supervisor>,
        actor: Actor,
    ) -> Self {
        let shared = SharedConnection {
            link,
            supervisor: supervisor.clone(),
            outage,
            introduction: OnceLock::new(),
            mirrored: Mutex::default(),
            renewals: Default::default(),
            liveness_check: Default::default(),
        };
        Self {
            shared: shared.into(),
            actor: actor.into(),
            origin: Origin::Opening,
            timeout: supervisor.settings.timeout,
        }
    }

    pub fn link(&self) -> &Arc<Link> {
        &self.shared.link
    }

    pub fn supervisor(&self) -> &Arc<Supervisor> {
        &self.shared.supervisor
    }

    pub fn revision(&self) -> Revision {
        self.link().revision
    }

    pub fn transport(&self) -> Transport {
        self.link().transport
    }

    /// False once the connection is known to be over.
    pub fn is_up(&self) -> bool {
        self.shared.outage.get().is_none() && self.link().inbox.ending().is_none()
    }

    pub async fn was_renewed(&self) -> bool {
        *self.shared.renewals.lock().await > 0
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
    pub fn with_derived_headers(&self, mut outgoing: Outgoing) -> Outgoing {
        if self.revision().is_modern() && self.transport() == Transport::Http {
            let mut derived = vec![(headers::PROTOCOL_VERSION.to_owned(), self.revision().to_string())];
            if let Some(message) = outgoing.message() {
                let tools = self.shared.mirrored.locked();
                let tool = if message.is("tools/call") { message.subject() } else { None };
                derived.extend(headers::mirror(
                    message,
                    tool.and_then(|tool| tools.get(tool)).map_or(&[], Vec::as_slice),
                ));
            }
            outgoing.headers.splice(..0, derived.into_iter().map(|(name, value)| (name, Some(value.into()))));
        }
        outgoing
    }

    pub fn request(&self, method: &str, params: Value) -> Outgoing {
        Outgoing::json(self.message(method, params))
    }

    pub fn tool_call(&self, tool: &str, arguments: Value) -> Outgoing {
        self.request("tools/call", Value::from_iter([("name", tool.into()), ("arguments", arguments)]))
    }

    /// The cheapest request that every server of the revision must answer.
    pub fn sentinel_method(&self) -> &'static str {
        if self.revision().is_modern() { "server/discover" } else { "ping" }
    }

    pub fn sentinel(&self) -> Outgoing {
        self.request(self.sentinel_method(), Value::Null)
    }

    /// The params that answer an `input_required` result, if the actor can.
    pub fn retry_params(&self, params: &Value, result: &Value) -> Option<Value> {
        if result["resultType"] != "input_required" {
            return None;
        }
        let mut retry = params.as_object()?.clone();
        let mut answers = Map::new();
        for (key, asked) in members(&result["inputRequests"]) {
            answers.insert(key.clone(), self.link().answer_for(asked["method"].as_str()?)?);
        }
        if !answers.is_empty() {
            retry.insert("inputResponses".into(), answers.into());
        }
        if let Some(state) = result.get("requestState") {
            retry.insert("requestState".into(), state.clone());
        }
        Some(retry.into())
    }

    /// Sends at once. [`Self::wait`] tells what comes of it.
    pub fn send(&self, outgoing: Outgoing) -> PendingCall {
        let wait = outgoing.wait.unwrap_or_else(|| outgoing.usual_wait(self.timeout));
        self.link().send(Outgoing {
            origin: self.origin,
            wait: Some(wait),
            ..self.with_derived_headers(outgoing)
        })
    }

    /// Drops the connection, or kills the process, with no warning.
    pub async fn abandon(&self) {
        self.link().note(Event::Down("the client dropped the connection".into()));
        self.link().sever();
        if let Some(process) = self.link().process() {
            process.kill().await;
        }
    }

    /// Ends the session as a good client would, and stops its process.
    pub async fn close(&self) {
        self.close_and_confirm().await;
    }

    /// The same. False if the server has refused to end the session, and so keeps it.
    pub async fn close_and_confirm(&self) -> bool {
        let link = self.link();
        let mut has_ended = true;
        if link.session_id().is_some() && link.inbox.ending() != Some(Ending::ClosedByClient) {
            let deletion = self.send(Outgoing::bodiless(Method::DELETE));
            let reply = deletion.within(self.timeout.min(Duration::from_secs(2))).await;
            has_ended = reply.is_ok_and(|reply| !reply.is_http_error());
        }
        if let Some(process) = link.process() {
            link.close_input();
            tokio::time::timeout(Duration::from_millis(100), process.exited()).await.ok();
            process.stop().await;
        }
        link.sever();
        has_ended
    }
}
