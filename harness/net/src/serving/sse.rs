//! Serving HTTP+SSE, where a POST gets only a receipt and every message of the server's travels on one stream.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use http::{Method, StatusCode};
use mcprove_core::sync::{Locked, unique_number};
use mcprove_core::wire::headers;
use tokio::sync::mpsc;

use super::responder::{ClientRequest, Cut, Pieces, Responder, ServerResponse, cut};

const SESSION_PARAMETER: &str = "session";
const EVENT_ENDINGS: [&[u8]; 3] = [b"\n\n", b"\r\r", b"\r\n\r\n"];

#[derive(Clone)]
struct OpenStream {
    output: mpsc::Sender<Result<Bytes, Cut>>,
    /// Held from the first piece of an event to its last, so that no other comes between.
    turn: Arc<tokio::sync::Mutex<()>>,
}

/// The stream of each client, by its session.
#[derive(Default)]
pub struct EventStreams(Mutex<HashMap<String, OpenStream>>);

impl EventStreams {
    /// The session that a POST names.
    pub fn session_of(asked: &ClientRequest) -> Option<String> {
        asked.parameters().remove(SESSION_PARAMETER)
    }

    /// Opens a stream for a GET. For a POST, puts the events that `answer` gives on the sender's stream.
    pub fn respond(
        &self,
        asked: ClientRequest,
        answer: impl FnOnce(ClientRequest) -> Pieces,
    ) -> ServerResponse {
        let method = asked.head.as_ref().map(|head| &head.method);
        let wants_stream = asked
            .header("accept")
            .is_none_or(|accept| accept.contains(headers::EVENT_STREAM) || accept.contains("*/*"));
        if asked.path().starts_with("/.well-known/") {
            return ServerResponse::empty(StatusCode::NOT_FOUND);
        } else if method == Some(&Method::GET) && wants_stream {
            return self.open();
        }
        // This is what makes a client of Streamable HTTP fall back.
        let Some(session) = Self::session_of(&asked).filter(|_| method == Some(&Method::POST)) else {
            return ServerResponse::empty(StatusCode::METHOD_NOT_ALLOWED);
        };
        let stream = self.0.locked().get(&session).cloned();
        let Some(stream) = stream.filter(|stream| !stream.output.is_closed()) else {
            return ServerResponse::empty(StatusCode::NOT_FOUND);
        };
        let events = answer(asked);
        tokio::spawn(async move {
            tokio::select! {
                () = stream.forward(events) => {}
                () = stream.output.closed() => {}
            }
        });
        ServerResponse::empty(StatusCode::ACCEPTED)
    }

    fn open(&self) -> ServerResponse {
        let session = unique_number().to_string();
        let endpoint = format!("event: endpoint\ndata: /messages?{SESSION_PARAMETER}={session}\n\n");
        let (output, mut pieces) = mpsc::channel(1);
        let mut streams = self.0.locked();
        streams.retain(|_, stream| !stream.output.is_closed());
        streams.insert(session, OpenStream { output, turn: Arc::default() });
        let later = stream::poll_fn(move |context| pieces.poll_recv(context));
        ServerResponse::event_stream(stream::iter([Ok(endpoint.into())]).chain(later).boxed())
    }
}

impl OpenStream {
    async fn forward(&self, mut events: Pieces) {
        let mut turn = None;
        let mut last_bytes = Vec::new();
        while let Some(piece) = events.next().await {
            if turn.is_none() {
                turn = Some(self.turn.lock().await);
            }
            if let Ok(bytes) = &piece {
                last_bytes.extend_from_slice(bytes);
                last_bytes.drain(..last_bytes.len().saturating_sub(4));
            }
            if self.output.send(piece).await.is_err() {
                return;
            }
            if EVENT_ENDINGS.iter().any(|ending| last_bytes.ends_with(ending)) {
                turn = None;
            }
        }
    }
}

/// Puts a responder that writes lines, as on stdio, on HTTP+SSE.
pub(super) struct LinesOverSse {
    pub lines: Arc<dyn Responder>,
    pub streams: EventStreams,
}

impl Responder for LinesOverSse {
    fn respond(self: Arc<Self>, asked: ClientRequest) -> BoxFuture<'static, Result<ServerResponse, Cut>> {
        if self.lines.is_down() {
            return std::future::ready(Err(Cut)).boxed();
        }
        let response = self.streams.respond(asked, |asked| {
            let answer = self.lines.clone().respond(ClientRequest { head: None, ..asked });
            as_events(
                answer
                    .map(|answer| answer.map_or_else(|_| cut(), |answer| answer.body))
                    .flatten_stream()
                    .boxed(),
            )
        });
        std::future::ready(Ok(response)).boxed()
    }
}

/// Makes an event of each line, and keeps the cuts between the pieces.
pub fn as_events(lines: Pieces) -> Pieces {
    let mut is_inside_line = false;
    let convert = move |piece: Bytes| {
        let mut events = Vec::new();
        for part in piece.split_inclusive(|byte| *byte == b'\n') {
            if !is_inside_line {
                events.extend(b"event: message\ndata: ");
            }
            events.extend(part);
            is_inside_line = !part.ends_with(b"\n");
            if !is_inside_line {
                events.push(b'\n');
            }
        }
        Bytes::from(events)
    };
    lines.map_ok(convert).boxed()
}
