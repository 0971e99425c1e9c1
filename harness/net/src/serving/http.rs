//! Serving HTTP with control over each write, and recording both directions.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use http::{Method, Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Limited, StreamBody};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use mcprove_core::sync::{Locked, unique_number};
use mcprove_core::transcript::{Ending, Event, Place};
use mcprove_core::wire::{Frame, MAX_MESSAGE, Side, Transport, headers};
use tokio::time::Instant;

use super::host::Host;
use super::responder::{ClientRequest, Cut, Pieces, ServerResponse};
use super::splitter::RawFrameSplitter;
use crate::connector::ByteStream;

const MAX_SESSIONS: usize = 1_024;

pub async fn serve_http(host: Arc<Host>, socket: impl ByteStream + 'static) {
    let service = service_fn(|request| exchange(host.clone(), request));
    http1::Builder::new().serve_connection(TokioIo::new(socket), service).await.ok();
}

fn place_of(host: &Host, asked: &ClientRequest) -> Place {
    let mut links = host.links.locked();
    let own = asked.header(headers::SESSION_ID).and_then(|id| links.by_session.get(id)).copied();
    let is_plain_get =
        asked.method() == Method::GET && own.is_none() && asked.header(headers::LAST_EVENT_ID).is_none();
    let wants_stream = asked.header("accept").is_some_and(|accept| accept.contains(headers::EVENT_STREAM));
    let opens = match links.latest {
        None | Some((_, Transport::Sse)) if is_plain_get && wants_stream => Some(Transport::Sse),
        Some((_, Transport::Sse)) if asked.head.as_ref().is_some_and(|head| head.uri.query().is_some()) => {
            None
        }
        Some((_, Transport::Http)) if asked.method() != "initialize" => None,
        _ => Some(Transport::Http),
    };
    if let Some(transport) = opens {
        links.latest = Some((host.recorder.open_link(transport), transport));
    }
    let latest = links.latest.map(|(place, _)| place);
    let link = if opens.is_some() { latest } else { own.or(latest) }.unwrap_or_default();
    Place { exchange: Some(unique_number()), ..link }
}

async fn exchange(
    host: Arc<Host>,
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
    let asked = ClientRequest { head: Some(head), frame };
    let place = place_of(&host, &asked);
    host.note_activity(1);
    host.recorder.record(place, event);
    if let Some(frame) = &asked.frame {
        host.recorder.record(place, Event::Frame(frame.clone()));
    }

    let body = stream::empty().boxed();
    let splitter = RawFrameSplitter::of_lines(Side::Server);
    let mut recorded =
        Recorded { host: host.clone(), place, body, splitter, ending: Ending::ClosedByClient, left: None };
    let answer = host.responder.clone().respond(asked).await;
    let ServerResponse { status, headers, body } =
        answer.inspect_err(|cut| recorded.ending = Ending::Broken(cut.to_string()))?;
    host.recorder.record(place, Event::Response { status, headers: headers.clone() });
    if let Some(id) = headers::text(&headers, headers::SESSION_ID) {
        let sessions = &mut host.links.locked().by_session;
        if sessions.len() >= MAX_SESSIONS {
            sessions.clear();
        }
        sessions.entry(id.to_owned()).or_insert(place);
    }
    (recorded.body, recorded.splitter) = (body, RawFrameSplitter::of_response(&headers));
    recorded.left = headers::text(&headers, "content-length").and_then(|length| length.parse().ok());
    let mut response =
        Response::new(StreamBody::new(recorded.map_ok(hyper::body::Frame::data)).boxed_unsync());
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    Ok(response)
}

/// A response's body on its way out. It records its own end when dropped, whoever hung up.
struct Recorded {
    host: Arc<Host>,
    place: Place,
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
