//! Something to send, and how.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::Method;
use mcprove_core::transcript::Origin;
use mcprove_core::wire::{Form, Frame, Id, Kind, Message, Side};
use serde_json::Value;
use url::Url;

/// Where to cut bytes into separate writes: an offset, and the pause that follows it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chunking {
    pub cuts: Vec<(usize, Duration)>,
}

impl Chunking {
    /// Long enough that the reader usually sees two reads.
    pub const PAUSE: Duration = Duration::from_millis(5);

    pub fn at(offsets: impl IntoIterator<Item = usize>) -> Self {
        Self { cuts: offsets.into_iter().map(|offset| (offset, Self::PAUSE)).collect() }
    }

    /// Cuts inside the first character that takes several bytes, or else in the middle.
    fn inside_character(bytes: &[u8]) -> Self {
        Self::at([bytes.iter().position(|byte| !byte.is_ascii()).map_or(bytes.len() / 2, |at| at + 1)])
    }

    /// The pieces, each after its pause.
    pub fn paced(&self, bytes: Bytes) -> impl Stream<Item = Bytes> + Send + use<> {
        let mut pieces = Vec::new();
        let mut start = 0;
        let mut pause = None;
        for &(end, next_pause) in self.cuts.iter().chain(&[(bytes.len(), Duration::ZERO)]) {
            if start < end && end <= bytes.len() {
                pieces.push((pause.replace(next_pause), bytes.slice(start..end)));
                start = end;
            }
        }
        stream::iter(pieces).then(|(pause, piece)| async move {
            match pause {
                Some(Duration::ZERO) => tokio::task::yield_now().await,
                Some(pause) => tokio::time::sleep(pause).await,
                None => {}
            }
            piece
        })
    }
}

/// Applied in order on top of the link's headers. `None` removes one.
pub type HeaderChanges = Vec<(String, Option<Vec<u8>>)>;

/// What the sender waits for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wait {
    /// A response that is owed at once. Its absence breaks a rule.
    Prompt,
    /// A response that may take long, such as a tool's. If it does not come in time, the request is cancelled.
    Lengthy,
    /// A reply that is not owed, as to malformed input. On HTTP it has this long.
    Optional(Duration),
    /// The status and headers of an HTTP response, for this long.
    Head(Duration),
}

/// When the call policy may send an HTTP request again.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Retry {
    /// After a rate limit, a redirect, renewed credentials or a renewed session.
    #[default]
    Always,
    /// The same, but a 404 for the session stands.
    InSameSession,
    Never,
}

#[derive(Clone, Debug, Default)]
pub struct Outgoing {
    /// `None` for an HTTP request with no body.
    pub frame: Option<Frame>,
    pub origin: Origin,
    pub chunking: Chunking,
    /// On stdio, leaves the line open.
    pub unterminated: bool,
    /// `None` for POST.
    pub method: Option<Method>,
    pub headers: HeaderChanges,
    pub title_case: bool,
    /// Keeps the link from resuming a stream that ends without its response.
    pub no_resuming: bool,
    /// `None` for what suits the message.
    pub wait: Option<Wait>,
    pub retry: Retry,
    /// Where a redirect has led, in place of the link's address.
    pub redirected_to: Option<Url>,
    /// A parameter that is added to the URL.
    pub query: Option<(&'static str, String)>,
}

impl Outgoing {
    pub fn json(message: Value) -> Self {
        Self { frame: Some(Frame::of(Side::Client, message)), ..Self::default() }
    }

    pub fn raw(bytes: impl Into<Vec<u8>>) -> Self {
        Self { frame: Some(Frame::parse(Side::Client, bytes.into())), ..Self::default() }
    }

    pub fn bodiless(method: Method) -> Self {
        Self { method: Some(method), ..Self::default() }
    }

    pub fn header(mut self, name: &str, value: impl Into<Vec<u8>>) -> Self {
        self.headers.push((name.to_owned(), Some(value.into())));
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.headers.push((name.to_owned(), None));
        self
    }

    pub fn waiting_for(self, wait: Wait) -> Self {
        Self { wait: Some(wait), ..self }
    }

    /// The one message that it carries.
    pub fn message(&self) -> Option<&Message> {
        self.frame.as_ref()?.message()
    }

    /// What to wait for, given the timeout for one reply.
    pub fn usual_wait(&self, timeout: Duration) -> Wait {
        match self.message() {
            _ if self.frame.is_none() => Wait::Lengthy,
            Some(message) if message.has_sound_envelope() && message.fully_parsed => {
                if message.kind == Kind::Request && message.subject().is_none() {
                    Wait::Prompt
                } else {
                    Wait::Lengthy
                }
            }
            _ => Wait::Optional(timeout),
        }
    }

    pub fn bytes(&self) -> &[u8] {
        self.frame.as_ref().map_or(&[], |frame| &frame.bytes)
    }

    pub fn split_inside_character(self) -> Self {
        Self { chunking: Chunking::inside_character(self.bytes()), ..self }
    }

    /// The ids under which responses may come.
    pub fn request_ids(&self) -> Vec<Id> {
        let messages = self.frame.iter().flat_map(|frame| &frame.messages);
        let asks = |message: &&Message| message.result().is_none() && message.error().is_none();
        messages.filter(asks).filter_map(|message| message.id.clone()).filter(Id::is_legal).collect()
    }

    /// Whether a server may answer this with an error that has no id.
    pub fn is_unreadable(&self) -> bool {
        self.frame.as_ref().is_some_and(|frame| {
            let is_sound = |m: &Message| m.has_sound_envelope() || m.result().or(m.error()).is_some();
            frame.form != Form::Single
                || !frame.messages.iter().all(|m| m.kind != Kind::Foreign && is_sound(m))
        })
    }
}
