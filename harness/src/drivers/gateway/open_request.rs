//! A request that the server behind a gateway keeps open, and the bytes of what a case answers to it.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::StatusCode;
use mcprove_core::transcript::LinkId;
use mcprove_core::wire::{Message, Revision, message};
use mcprove_net::serving::{Pieces, cut};
use mcprove_net::transport::Chunking;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::drivers::plain_replies::{completed, error_response};

/// Long enough that a busy reader still sees some of the writes apart.
const SPLIT_PAUSE: Duration = Duration::from_millis(25);

/// What a case does with a request.
pub(super) enum Output {
    /// On HTTP, sends the head of an event stream.
    OpenStream,
    Message(Value),
    /// A message in writes that end inside its characters.
    SplitMessage(Value),
    Status(StatusCode),
    Cut,
    End,
}

/// A request that the server keeps open.
#[derive(Clone)]
pub struct OpenRequest {
    pub(super) link: LinkId,
    pub request: Message,
    pub revision: Revision,
    /// Those that the gateway has declared.
    pub capabilities: Value,
    pub(super) output: mpsc::UnboundedSender<Output>,
}

/// Cuts a message inside each character that takes several bytes.
pub fn inside_characters(bytes: &[u8]) -> Chunking {
    let starts = bytes.iter().enumerate().filter(|(_, byte)| **byte >= 0xc0);
    Chunking { cuts: starts.map(|(at, _)| (at + 1, SPLIT_PAUSE)).collect() }
}

impl OpenRequest {
    fn put(&self, output: Output) {
        // A gateway that has hung up shows in what its client gets.
        self.output.send(output).ok();
    }

    pub fn id(&self) -> &Value {
        &self.request.json["id"]
    }

    pub fn open_stream(&self) {
        self.put(Output::OpenStream);
    }

    /// A notification or request that belongs to this one.
    pub fn send(&self, message: Value) {
        self.put(Output::Message(message));
    }

    fn response(&self, result: Value) -> Value {
        message::success(self.id(), completed(result, self.revision, false))
    }

    pub fn reply(&self, result: Value) {
        self.put(Output::Message(self.response(result)));
        self.put(Output::End);
    }

    pub fn reply_split(&self, result: Value) {
        self.put(Output::SplitMessage(self.response(result)));
        self.put(Output::End);
    }

    pub fn refuse(&self, error: &Value) {
        self.put(Output::Message(error_response(self.id(), error)));
        self.put(Output::End);
    }

    /// Only for Streamable HTTP.
    pub fn reply_with_status(&self, status: StatusCode) {
        self.put(Output::Status(status));
    }

    /// On stdio this ends the server's process.
    pub fn drop_connection(&self) {
        self.put(Output::Cut);
    }

    /// False if the gateway gave no token.
    pub fn send_progress(&self, progress: u64) -> bool {
        let Some(token) = self.request.meta().get("progressToken") else { return false };
        self.send(message::notification(
            "notifications/progress",
            json!({ "progressToken": token, "progress": progress, "total": 100 }),
        ));
        true
    }
}

/// The bytes of the outputs, with each message between `before` and `after`.
pub(super) fn encoded(
    first: Option<Output>,
    mut later: mpsc::UnboundedReceiver<Output>,
    before: &'static str,
    after: &'static str,
) -> Pieces {
    let outputs = stream::iter(first).chain(stream::poll_fn(move |context| later.poll_recv(context)));
    let encode = move |output| -> Pieces {
        let bytes = |message: Value| Bytes::from(format!("{before}{message}{after}"));
        match output {
            Output::OpenStream if !before.is_empty() => stream::iter([Ok(": open\n\n".into())]).boxed(),
            Output::Message(message) => stream::iter([Ok(bytes(message))]).boxed(),
            Output::SplitMessage(message) => {
                let bytes = bytes(message);
                inside_characters(&bytes).paced(bytes).map(Ok).boxed()
            }
            Output::Cut => cut(),
            _ => stream::empty().boxed(),
        }
    };
    outputs.take_while(|output| std::future::ready(!matches!(output, Output::End))).flat_map(encode).boxed()
}
