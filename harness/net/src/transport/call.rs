//! Something that was sent, and what has come back for it so far.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, StatusCode};
use mcprove_core::transcript::{Ending, Entry, Place};
use mcprove_core::violation::{NotPassed, inconclusive};
use mcprove_core::wire::{Id, Message, code, headers};
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio::time::timeout;

use super::outgoing::{Outgoing, Wait};

/// The state of a call, which is its reply once [`Reply::is_settled`].
#[derive(Clone, Debug, Default)]
pub struct Reply {
    /// The HTTP status and headers.
    pub head: Option<Arc<Entry>>,
    /// The frame with the response, or else the plain HTTP body.
    pub body: Option<Arc<Entry>>,
    pub last_event_id: Option<String>,
    pub ending: Option<Ending>,
}

impl Reply {
    pub fn is_settled(&self) -> bool {
        self.body.is_some() || self.ending.is_some()
    }

    pub fn status(&self) -> Option<StatusCode> {
        self.head.as_ref()?.status()
    }

    pub fn has_status(&self, code: u16) -> bool {
        self.status().is_some_and(|status| status == code)
    }

    pub fn headers(&self) -> Option<&HeaderMap> {
        self.head.as_ref()?.headers()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        headers::text(self.headers()?, name)
    }

    pub fn is_stream(&self) -> bool {
        self.headers().is_some_and(headers::is_event_stream)
    }

    pub fn messages(&self) -> &[Message] {
        self.body.as_ref().and_then(|entry| entry.frame()).map_or(&[], |frame| &frame.messages)
    }

    pub fn response(&self) -> Option<&Message> {
        self.body.as_ref()?.frame()?.response()
    }

    /// The body as JSON, or `null`.
    pub fn json(&self) -> &Value {
        self.messages().first().map_or(&Value::Null, |message| &message.json)
    }

    pub fn text(&self) -> String {
        self.body
            .as_ref()
            .and_then(|entry| entry.frame())
            .map(|frame| frame.text().into_owned())
            .unwrap_or_default()
    }

    pub fn result(&self) -> Option<&Value> {
        self.response().filter(|response| response.error().is_none())?.result()
    }

    pub fn error_code(&self) -> Option<i64> {
        self.response()?.error_code()
    }

    pub fn is_http_error(&self) -> bool {
        self.status().is_some_and(|status| !status.is_success())
    }

    /// An HTTP error, a JSON-RPC error or a tool's `isError`.
    pub fn is_refusal(&self) -> bool {
        self.is_http_error()
            || self.response().is_some_and(|response| response.error().is_some())
            || self.result().is_some_and(|result| result["isError"] == true)
    }

    /// Whether the server broke down, so that the request may or may not have had its effect.
    pub fn is_internal_error(&self) -> bool {
        self.error_code() == Some(code::INTERNAL_ERROR) || self.has_status(500)
    }

    /// Whether the server is turning us away for reasons that have nothing to do with the request.
    pub fn is_turned_away(&self) -> bool {
        self.status().is_some_and(headers::turns_away)
    }
}

/// For "actual" in a finding. The peer's own text comes last, where clipping takes it.
impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(status) = self.status() {
            write!(f, "status {} with ", status.as_u16())?;
        }
        match (self.response().and_then(Message::error), self.result()) {
            (Some(error), _) => write!(f, "error {}: {}", error["code"], error["message"]),
            (_, Some(result)) => write!(f, "the result {result}"),
            _ if self.body.is_some() => write!(f, "the body {}", self.text()),
            _ if self.is_stream() => f.write_str("an event stream"),
            _ => f.write_str("no body"),
        }
    }
}

#[derive(Clone, Debug)]
pub enum NoReply {
    TimedOut(Duration),
    /// A result came that is legal JSON past our limits.
    Unreadable,
    Ended(Ending),
}

impl fmt::Display for NoReply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TimedOut(waited) => write!(f, "no response within {} s", waited.as_secs_f64()),
            Self::Unreadable => f.write_str("the reply nests more than 128 levels deep or holds too large a number, and could not be read"),
            Self::Ended(Ending::Complete) => f.write_str("the stream ended without a response"),
            Self::Ended(ending) => write!(f, "{ending}"),
        }
    }
}

impl From<NoReply> for NotPassed {
    fn from(silence: NoReply) -> Self {
        inconclusive(silence)
    }
}

pub struct PendingCall {
    pub place: Place,
    /// The request's id, if it is one request.
    pub id: Option<Id>,
    pub(super) state: watch::Receiver<Reply>,
    /// The task that reads the HTTP response.
    pub(super) exchange: Option<AbortHandle>,
    pub(crate) wait: Wait,
    /// On HTTP, what to send again, and the session that it was sent in.
    pub(crate) original: Option<Box<Outgoing>>,
    pub(crate) session_id: Option<String>,
    /// The target's credentials as they were then.
    pub(crate) credentials: HeaderMap,
}

impl PendingCall {
    pub fn so_far(&self) -> Reply {
        self.state.borrow().clone()
    }

    /// Waits until `wanted` holds or nothing more can come.
    pub async fn until(&self, patience: Duration, wanted: impl Fn(&Reply) -> bool) -> Result<Reply, NoReply> {
        let mut state = self.state.clone();
        let waited = timeout(patience, state.wait_for(|reply| wanted(reply) || reply.ending.is_some()))
            .await
            .map(drop);
        let reply = self.so_far();
        match waited {
            _ if wanted(&reply) => Ok(reply),
            Ok(()) => Err(NoReply::Ended(reply.ending.unwrap_or(Ending::ClosedByClient))),
            Err(_) => Err(NoReply::TimedOut(patience)),
        }
    }

    /// Waits for the response, or for a whole HTTP response that has none. A silence here decides nothing.
    pub async fn within(&self, patience: Duration) -> Result<Reply, NoReply> {
        let is_whole = |reply: &Reply| {
            reply.ending == Some(Ending::Complete)
                && (self.id.is_none() || reply.head.is_some() && !reply.is_stream())
        };
        let reply = self.until(patience, |reply| reply.body.is_some() || is_whole(reply)).await?;
        if reply.result().is_some() && reply.response().is_some_and(|response| !response.fully_parsed) {
            return Err(NoReply::Unreadable);
        }
        Ok(reply)
    }

    /// Closes the HTTP response. On stdio there is nothing to close.
    pub fn hang_up(&self) {
        if let Some(exchange) = &self.exchange {
            exchange.abort();
        }
    }
}
