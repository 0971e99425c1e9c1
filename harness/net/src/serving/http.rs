//! Serving HTTP with control over each write, and recording both directions.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Limited, StreamBody};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use mcprove_core::sync::{Locked, unique_number};
use mcprove_core::transcript::{Ending, Event, Place};
use mcprove_core::wire::{Frame, Kind, MAX_MESSAGE, Side, headers};
use tokio::time::Instant;

use super::host::Host;
use super::responder::{ClientRequest, Cut, Pieces, ServerResponse};
use super::splitter::RawFrameSplitter;
use crate::connector::ByteStream;

pub async fn serve_http(host: Arc<Host>, socket: impl ByteStream + 'static) {
    let connection = unique_number();
    let service = service_fn(|request| exchange(host.clone(), connection, request));
    http1::Builder::new().serve_connection(TokioIo::new(socket), service).await.ok();
}

async fn exchange(
    host: Arc<Host>,
    connection: u64,
    request: Request<Incoming>,
) -> Result<Response<UnsyncBoxBody<Bytes, Cut>>, Cut> {
    let (head, body) = request.into_parts();
    let bytes = Limited::new(body, MAX_MESSAGE).collect().await.map_err(|_| Cut)?.to_bytes();
    let event = Event::Request {
        method: head.method.clone(),
        target: head.uri.to_string(),
        headers: head.headers.clone(),
    };
    let frame = (!bytes.is_empty()).then(|| Frame::parse(Side::Client, bytes.into()));
    let mut asked = ClientRequest { link: 0, head: Some(head), frame };
    let link = host.conversations.locked().place_of(&asked, connection, &host.recorder);
    let place = Place { exchange: Some(unique_number()), ..link };
    asked.link = place.link;
    let path = asked.path().to_owned();
    let is_protocol = asked.message().is_some_and(|message| message.kind != Kind::Foreign);
    let posted_to = is_protocol.then(|| path.clone());
    host.note_activity(1);
    host.recorder.record(place, event);
    if let Some(frame) = &asked.frame {
        host.recorder.record(place, Event::Frame(frame.clone()));
    }

    let body = stream::empty().boxed();
    let splitter = RawFrameSplitter::of_lines(Side::Server);
    let mut recorded = Recorded {
        host: host.clone(),
        place,
        path,
        body,
        splitter,
        ending: Ending::ClosedByClient,
        left: None,
    };
    let answer = host.responder.clone().respond(asked).await;
    let ServerResponse { status, headers, body } =
        answer.inspect_err(|cut| recorded.ending = Ending::Broken(cut.to_string()))?;
    host.recorder.record(place, Event::Response { status, headers: headers.clone() });
    host.conversations.locked().note_response(place.link, posted_to, status, &headers);
    recorded.body = body;
    recorded.splitter = RawFrameSplitter::of_response(&headers);
    recorded.left = headers::text(&headers, "content-length").and_then(|length| length.parse().ok());
    let mut response =
        Response::new(StreamBody::new(recorded.map_ok(hyper::body::Frame::data)).boxed_unsync());
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    Ok(response)
}

/// A response's body on its way out. It records its own end when dropped, whoever hung up.
struct Recorded {
    host: Arc<Host>,
    place: Place,
    /// That of the request.
    path: String,
    body: Pieces,
    splitter: RawFrameSplitter,
    ending: Ending,
    /// What `Content-Length` still promises. hyper asks for nothing beyond it.
    left: Option<usize>,
}

impl Stream for Recorded {
    type Item = Result<Bytes, Cut>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let next = ready!(self.body.poll_next_unpin(context));
        self.host.note_activity(0);
        match &next {
            Some(Ok(piece)) => {
                self.left = self.left.map(|left| left.saturating_sub(piece.len()));
                for (frame, raw) in self.splitter.push(piece, Instant::now()) {
                    if frame.event.as_ref().is_some_and(|event| event.name.as_deref() == Some("endpoint")) {
                        self.host.conversations.locked().note_endpoint(self.place.link, &self.path, &frame);
                    }
                    self.host.recorder.record_raw(self.place, frame, &raw);
                }
            }
            Some(Err(cut)) => self.ending = Ending::Broken(cut.to_string()),
            None if self.splitter.is_inside_event() => self.ending = Ending::InsideEvent,
            None => self.ending = Ending::Complete,
        }
        Poll::Ready(next)
    }
}

impl Drop for Recorded {
    fn drop(&mut self) {
        let ending = if self.left == Some(0) { Ending::Complete } else { self.ending.clone() };
        for (mut frame, raw) in self.splitter.finish() {
            // Half a body is nobody's malformed message.
            if ending != Ending::Complete {
                frame = Frame::parse(Side::Server, Vec::new());
            }
            self.host.recorder.record_raw(self.place, frame, &raw);
        }
        self.host.recorder.record(self.place, Event::Ended(ending));
    }
}
