//! The steps that send an MCP message, and waiting for what comes of one.

use std::time::Duration;

use mcprove_core::error::Error;
use mcprove_core::script::{HeaderEdits, RawInput, RpcMessage, ToolCall};
use mcprove_core::violation::{NotPassed, inconclusive};
use mcprove_core::wire::Message;
use mcprove_core::wire::message::notification;
use mcprove_net::session::{CallOutcome, Session};
use mcprove_net::transport::{Chunking, Outgoing, PendingCall};
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use super::listener::Listener;
use super::variables::Expander;
use crate::observed::Observed;

/// How long a dropped request has to reach the server.
const DELIVERY: Duration = Duration::from_millis(10);

pub fn tool_call(session: &Session, expander: &Expander<'_>, call: &ToolCall) -> Result<Outgoing, Error> {
    let arguments = if call.with.is_null() { json!({}) } else { call.with.clone() };
    let params =
        expander.value(&with_meta(json!({ "name": call.tool, "arguments": arguments }), &call.meta))?;
    with_headers(session.request("tools/call", params), expander, &call.headers)
}

pub fn rpc_message(
    session: &Session,
    expander: &Expander<'_>,
    given: &RpcMessage,
    is_request: bool,
) -> Result<Outgoing, Error> {
    let method = expander.text(&given.method)?;
    let params = expander.value(&with_meta(given.params.clone(), &given.meta))?;
    let mut message =
        if is_request { session.message(&method, params) } else { notification(&method, params) };
    if let Some(id) = &given.id {
        message["id"] = expander.value(id)?;
    }
    with_headers(Outgoing::json(message), expander, &given.headers)
}

pub fn raw_input(expander: &Expander<'_>, raw: &RawInput) -> Result<Outgoing, Error> {
    let bytes = match &raw.text {
        Some(text) => expander.text(text)?.into_bytes(),
        None => raw.decoded()?,
    };
    let pause = raw.pause_ms.map_or(Chunking::PAUSE, Duration::from_millis);
    let chunking = Chunking { cuts: raw.cuts.iter().map(|offset| (*offset, pause)).collect() };
    with_headers(
        Outgoing { chunking, unterminated: raw.unterminated, ..Outgoing::raw(bytes) },
        expander,
        &raw.headers,
    )
}

fn with_meta(mut params: Value, meta: &Map<String, Value>) -> Value {
    if !meta.is_empty() && (params.is_null() || params.is_object()) {
        params["_meta"] = meta.clone().into();
    }
    params
}

fn with_headers(
    mut outgoing: Outgoing,
    expander: &Expander<'_>,
    edits: &HeaderEdits,
) -> Result<Outgoing, Error> {
    for (name, value) in edits {
        outgoing = match value {
            Some(value) => outgoing.header(name, expander.text(value)?),
            None => outgoing.without(name),
        };
    }
    Ok(outgoing)
}

/// Something that a step has sent.
pub struct SentMessage {
    session: Session,
    call: PendingCall,
    /// `None` for bytes that need not be answered.
    request: Option<Message>,
    sent: Instant,
}

impl SentMessage {
    pub fn send(session: &Session, outgoing: Outgoing) -> Self {
        let request = outgoing
            .message()
            .filter(|message| message.has_sound_envelope() && message.fully_parsed)
            .cloned();
        Self { request, sent: Instant::now(), call: session.send(outgoing), session: session.clone() }
    }

    /// Hangs up before the reply can be read. On stdio the reply is only ignored.
    pub async fn lose_reply(self) {
        self.call.until(DELIVERY, |reply| reply.head.is_some() || reply.is_settled()).await.ok();
        self.call.hang_up();
    }

    pub async fn cancel(&self) {
        self.session.cancel(&self.call).await;
    }

    pub fn is_settled(&self) -> bool {
        self.call.so_far().is_settled()
    }

    /// Waits for the reply and supplies any input that it asks for. A server that is gone fails the step.
    pub async fn finish(mut self, listener: &Listener, reads_content: bool) -> Result<Observed, NotPassed> {
        let session = &self.session;
        let mut outcome = session.wait(&mut self.call).await;
        if let Some(request) = &self.request {
            let on_asked = |input: &Value| listener.note_request_for_input(&session.actor.name, input);
            outcome = session
                .supply_input(request.method().unwrap_or_default(), request.params(), outcome, on_asked)
                .await;
        }
        match outcome {
            CallOutcome::Down(outage) => Err(outage.failure()),
            CallOutcome::Unreadable => Err(inconclusive(outcome)),
            _ => Ok(Observed { elapsed: self.sent.elapsed(), ..Observed::of_call(&outcome, reads_content) }),
        }
    }
}
