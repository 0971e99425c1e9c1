//! One HTTP request of a link, with its response and any resumptions of its stream.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, header};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use mcprove_core::sync::{Locked, unique_number};
use mcprove_core::transcript::{Ending, Event, Place};
use mcprove_core::wire::body::BodyDecoder;
use mcprove_core::wire::{Frame, Transport, headers};
use tokio::time::{Instant, sleep, timeout_at};
use url::{Position, Url};

use super::{HttpAddress, Link};
use crate::transport::http_client;
use crate::transport::http_client::{Body, HttpClient};
use crate::transport::inbox::Slot;
use crate::transport::outgoing::Outgoing;

/// How long a stream may stay open after its response before that counts against the server.
const LINGER: Duration = Duration::from_secs(2);
/// How often in a row a stream is resumed that brings nothing new.
const MAX_IDLE_RESUMPTIONS: usize = 200;
const DEFAULT_RETRY: Duration = Duration::from_millis(100);

/// Records its own end when dropped, so that an aborted task still leaves a whole transcript.
struct HttpExchange {
    link: Arc<Link>,
    client: HttpClient,
    place: Place,
    slot: Slot,
    url: Url,
    is_get: bool,
    title_case: bool,
    retry: Duration,
    is_open: bool,
}

/// Records the request at once, so that the transcript has the order of the calls.
pub fn start(
    link: &Arc<Link>,
    address: &HttpAddress,
    place: Place,
    outgoing: Outgoing,
    slot: Slot,
) -> impl Future<Output = ()> + use<> {
    let resumes = link.transport == Transport::Http
        && !link.revision.is_modern()
        && !outgoing.no_resuming
        && !outgoing.request_ids().is_empty();
    let mut exchange = HttpExchange {
        link: link.clone(),
        client: address.client.clone(),
        place,
        slot,
        url: address.url_for(&outgoing),
        is_get: outgoing.method == Some(Method::GET),
        title_case: outgoing.title_case,
        retry: DEFAULT_RETRY,
        is_open: false,
    };
    let request = exchange.record(outgoing);
    async move {
        let mut ending = exchange.perform(request, false).await;
        let mut idle_resumptions = 0;
        while resumes
            && idle_resumptions < MAX_IDLE_RESUMPTIONS
            && let Some(last) = exchange.resumable_from(&ending)
        {
            exchange.end(ending);
            sleep(exchange.retry).await;
            exchange.place.exchange = Some(unique_number());
            let request =
                exchange.record(Outgoing::bodiless(Method::GET).header(headers::LAST_EVENT_ID, &*last));
            ending = exchange.perform(request, true).await;
            idle_resumptions =
                if exchange.resumable_from(&ending) == Some(last) { idle_resumptions + 1 } else { 0 };
        }
        exchange.finish(ending);
    }
}

impl HttpExchange {
    fn record(&mut self, outgoing: Outgoing) -> Request<Body> {
        let mut given = self.link.http().map(|address| address.credentials.headers()).unwrap_or_default();
        given.extend(self.link.headers.locked().clone());
        let headers = request_headers(given, &outgoing);
        let mut request = Request::new(http_client::body(outgoing.bytes().to_vec(), &outgoing.chunking));
        *request.method_mut() = outgoing.method.unwrap_or(Method::POST);
        *request.headers_mut() = headers.clone();
        let target = self.url[Position::BeforePath..Position::AfterQuery].to_owned();
        self.link
            .recorder
            .record(self.place, Event::Request { method: request.method().clone(), target, headers });
        if let Some(frame) = outgoing.frame {
            self.link.recorder.record(self.place, Event::Frame(frame));
        }
        self.is_open = true;
        request
    }

    async fn perform(&mut self, request: Request<Body>, is_resumption: bool) -> Ending {
        let (response, connection) = match self.client.send(&self.url, request, self.title_case).await {
            Ok(answered) => answered,
            Err(ending) => return ending,
        };
        let (head, body) = response.into_parts();
        let decoder = BodyDecoder::for_response(&head.headers);
        if is_resumption && !(head.status.is_success() && headers::is_event_stream(&head.headers)) {
            // The refusal of the GET is no reply to the call, which has lost its own.
            let lost = Ending::Broken(format!(
                "its stream ended, and resuming it got status {}",
                head.status.as_u16()
            ));
            std::mem::take(&mut self.slot).send_modify(|reply| reply.ending = Some(lost));
        }
        let entry = self
            .link
            .recorder
            .record(self.place, Event::Response { status: head.status, headers: head.headers });
        self.slot.send_modify(|reply| reply.head = Some(entry));
        let ending = self.read(body, decoder).await;
        // After a refusal the server may not have read the whole request.
        if ending == Ending::Complete && head.status.is_success() && !self.title_case {
            self.client.reuse(connection);
        }
        ending
    }

    async fn read(&mut self, mut body: Incoming, mut decoder: BodyDecoder) -> Ending {
        let mut answered_at = None;
        loop {
            let next = match answered_at {
                Some(at) => timeout_at(at + LINGER, body.frame()).await,
                None => Ok(body.frame().await),
            };
            let chunk = match next {
                Ok(Some(Ok(chunk))) => chunk.into_data().unwrap_or_default(),
                Ok(Some(Err(cause))) => return Ending::Broken(cause.to_string()),
                Ok(None) if decoder.is_inside_event() => return Ending::InsideEvent,
                Ok(None) => break,
                Err(_) => return Ending::Lingered,
            };
            let mut input = &*chunk;
            while !input.is_empty() {
                match decoder.next(&mut input) {
                    Ok(Some(frame)) => self.receive(frame),
                    Ok(None) => {}
                    Err(_) => return Ending::Oversized,
                }
            }
            if !self.is_get && self.slot.borrow().body.is_some() {
                answered_at.get_or_insert_with(Instant::now);
            }
        }
        if let Some(frame) = decoder.finish() {
            self.receive(frame);
        }
        Ending::Complete
    }

    fn receive(&mut self, frame: Frame) {
        let retry = frame.event.as_ref().and_then(|event| event.retry);
        let id = frame.event_id().map(str::to_owned);
        self.retry = retry.map_or(self.retry, Duration::from_millis);
        self.link.receive(frame, Some((self.place, &self.slot)));
        if id.is_some() {
            self.slot.send_modify(|reply| reply.last_event_id = id);
        }
    }

    fn resumable_from(&self, ending: &Ending) -> Option<String> {
        let reply = self.slot.borrow();
        let is_cut_short = ending.is_by_server() && reply.body.is_none() && reply.is_stream();
        if is_cut_short { reply.last_event_id.clone() } else { None }
    }

    fn end(&mut self, ending: Ending) {
        if std::mem::take(&mut self.is_open) {
            self.link.recorder.record(self.place, Event::Ended(ending));
        }
    }

    fn finish(&mut self, ending: Ending) {
        self.end(ending.clone());
        let is_sse = self.link.transport == Transport::Sse;
        if is_sse && self.is_get && self.slot.borrow().is_stream() && ending.is_by_server() {
            self.link.inbox.close(&Ending::Undelivered("the server closed its event stream".into()));
        }
        // On HTTP+SSE an accepted request is answered on the other stream, whose waiter shares the slot.
        let is_accepted = ending == Ending::Complete && !self.slot.borrow().is_http_error();
        if !(is_sse && is_accepted && Arc::strong_count(&self.slot) > 1) {
            self.slot.send_modify(|reply| _ = reply.ending.get_or_insert(ending));
        }
    }
}

impl Drop for HttpExchange {
    fn drop(&mut self) {
        if self.is_open {
            self.finish(Ending::ClosedByClient);
        }
    }
}

fn request_headers(mut all: HeaderMap, outgoing: &Outgoing) -> HeaderMap {
    let accept = if outgoing.method == Some(Method::GET) {
        headers::EVENT_STREAM
    } else {
        "application/json, text/event-stream"
    };
    all.insert(header::ACCEPT, HeaderValue::from_static(accept));
    // With no such header a server may compress.
    all.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    all.entry(header::USER_AGENT)
        .or_insert(HeaderValue::from_static(concat!("mcprove/", env!("CARGO_PKG_VERSION"))));
    if outgoing.frame.is_some() {
        all.insert(header::CONTENT_TYPE, HeaderValue::from_static(headers::JSON));
        all.insert(header::CONTENT_LENGTH, outgoing.bytes().len().into());
    }
    // A name or value that HTTP cannot carry, such as one from a faulty tool schema, is left out.
    for (name, value) in &outgoing.headers {
        let Ok(name) = HeaderName::try_from(name) else { continue };
        match value.as_deref().and_then(|value| HeaderValue::from_bytes(value).ok()) {
            Some(value) => all.insert(name, value),
            None => all.remove(name),
        };
    }
    all
}
