//! One client's connection to a server, alike for all three transports.

mod exchange;
mod stdio;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, Method};
use mcprove_core::sync::{Locked, unique_number};
use mcprove_core::transcript::{Ending, Event, Origin, Place};
use mcprove_core::wire::{Form, Frame, Id, Kind, Message, Revision, Transport, code, headers, message};
use serde_json::{Value, json};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use url::Url;

use self::stdio::Pipes;
use super::call::{PendingCall, Reply};
use super::http_client::HttpClient;
use super::inbox::{Inbox, Slot};
use super::outgoing::{Outgoing, Wait};
use crate::connector::Spawned;
use crate::credentials::Credentials;
use crate::process::Process;
use crate::recorder::Recorder;

/// How many of a server's requests are answered at once. A flood beyond that is ignored.
const MAX_ANSWERS: usize = 64;

pub struct Opening<'a> {
    pub recorder: &'a Recorder,
    pub actor: &'a str,
    pub revision: Revision,
}

#[expect(clippy::large_enum_variant, reason = "there is one for each connection")]
enum Medium {
    Stdio(Arc<Pipes>),
    Http(HttpAddress),
}

/// A stdio server that one link has finished with, for another to go on with.
pub struct RunningServer {
    pipes: Arc<Pipes>,
    /// What it printed as it started, beside messages. Each link judges that.
    banner: Vec<Frame>,
}

pub struct HttpAddress {
    pub(super) client: HttpClient,
    pub credentials: Arc<dyn Credentials>,
    url: Mutex<Url>,
    /// Where HTTP+SSE takes messages, once its stream has said so.
    endpoint: Mutex<Option<Url>>,
}

impl HttpAddress {
    pub fn new(client: HttpClient, url: Url, credentials: Arc<dyn Credentials>) -> Self {
        Self { client, credentials, url: url.into(), endpoint: Mutex::default() }
    }

    /// Where a request goes.
    pub fn url_for(&self, outgoing: &Outgoing) -> Url {
        let endpoint =
            if outgoing.method == Some(Method::GET) { None } else { self.endpoint.locked().clone() };
        let mut url =
            outgoing.redirected_to.clone().or(endpoint).unwrap_or_else(|| self.url.locked().clone());
        if let Some((name, value)) = &outgoing.query {
            url.query_pairs_mut().append_pair(name, value);
        }
        url
    }

    pub fn url(&self) -> Url {
        self.url.locked().clone()
    }

    pub fn set_endpoint(&self, url: Url) {
        *self.endpoint.locked() = Some(url);
    }

    /// Sends later requests like this one straight to where it was redirected.
    pub fn keep_redirect(&self, outgoing: &Outgoing) {
        let Some(moved) = outgoing.redirected_to.clone() else { return };
        match &mut *self.endpoint.locked() {
            Some(endpoint) if outgoing.method != Some(Method::GET) => *endpoint = moved,
            _ => *self.url.locked() = moved,
        }
    }
}

pub struct Link {
    pub id: u64,
    pub transport: Transport,
    pub revision: Revision,
    pub recorder: Recorder,
    pub inbox: Inbox,
    medium: Medium,
    pub(super) headers: Mutex<HeaderMap>,
    /// What unprompted traffic is put down to.
    latest_origin: Mutex<Origin>,
    /// The result to give for each method that the server may ask.
    answers: Mutex<HashMap<String, Value>>,
    answering: Arc<Semaphore>,
    tasks: Mutex<JoinSet<()>>,
    /// Whether its process now belongs to another link.
    is_handed_over: AtomicBool,
}

impl Link {
    pub fn over_stdio(opening: &Opening<'_>, spawned: Spawned) -> Arc<Self> {
        let pipes = Arc::new(Pipes::new(spawned));
        let link = Self::new(opening, Transport::Stdio, Medium::Stdio(pipes.clone()), HeaderMap::new());
        link.spawn(stdio::read(link.clone(), pipes, None));
        link
    }

    pub fn taking_over(opening: &Opening<'_>, RunningServer { pipes, banner }: RunningServer) -> Arc<Self> {
        let link = Self::new(opening, Transport::Stdio, Medium::Stdio(pipes.clone()), HeaderMap::new());
        for frame in banner {
            link.receive(frame, None);
        }
        link.spawn(stdio::read(link.clone(), pipes, Some(link.id)));
        link
    }

    /// Ends the link, and leaves its process running. `None` if it has none that still runs.
    pub fn hand_over(&self) -> Option<RunningServer> {
        let Medium::Stdio(pipes) = &self.medium else { return None };
        if self.inbox.ending().is_some() {
            return None;
        }
        let unprompted = self.inbox.since(0);
        let at_start = unprompted
            .iter()
            .filter(|entry| entry.place.origin == Origin::Opening)
            .filter_map(|entry| entry.frame());
        let banner = at_start
            .filter(|frame| frame.messages.iter().all(|message| message.kind == Kind::Foreign))
            .cloned()
            .collect();
        self.is_handed_over.store(true, Ordering::Relaxed);
        self.sever();
        Some(RunningServer { pipes: pipes.clone(), banner })
    }

    fn own_pipes(&self) -> Option<&Pipes> {
        match &self.medium {
            Medium::Stdio(pipes) if !self.is_handed_over.load(Ordering::Relaxed) => Some(pipes),
            _ => None,
        }
    }

    pub fn over_http(
        opening: &Opening<'_>,
        transport: Transport,
        address: HttpAddress,
        headers: HeaderMap,
    ) -> Arc<Self> {
        Self::new(opening, transport, Medium::Http(address), headers)
    }

    fn new(opening: &Opening<'_>, transport: Transport, medium: Medium, headers: HeaderMap) -> Arc<Self> {
        let link = Self {
            id: unique_number(),
            transport,
            revision: opening.revision,
            recorder: opening.recorder.clone(),
            inbox: Inbox::default(),
            medium,
            headers: headers.into(),
            latest_origin: Mutex::default(),
            answers: Mutex::new([("ping".to_owned(), json!({}))].into()),
            answering: Arc::new(Semaphore::new(MAX_ANSWERS)),
            tasks: Mutex::default(),
            is_handed_over: false.into(),
        };
        link.note(Event::Opened {
            actor: opening.actor.to_owned(),
            transport,
            revision: Some(opening.revision),
        });
        Arc::new(link)
    }

    pub fn http(&self) -> Option<&HttpAddress> {
        if let Medium::Http(address) = &self.medium { Some(address) } else { None }
    }

    pub fn send(self: &Arc<Self>, outgoing: Outgoing) -> PendingCall {
        let (slot, state) = watch::channel(Reply::default());
        let slot = Arc::new(slot);
        let origin = outgoing.origin;
        let ids = outgoing.request_ids();
        let wait = outgoing.wait.unwrap_or(Wait::Lengthy);
        let original = self.http().map(|_| Box::new(outgoing.clone()));
        let session_id = self.http().and_then(|_| self.session_id());
        let credentials = self.http().map(|address| address.credentials.headers()).unwrap_or_default();
        if origin != Origin::Control {
            *self.latest_origin.locked() = origin;
        }
        let id = if let [only] = &ids[..] { Some(only.clone()) } else { None };
        let mut waits = false;
        if self.transport != Transport::Http {
            for id in ids.into_iter().chain(outgoing.is_unreadable().then_some(Id::Null)) {
                self.inbox.expect(id, &slot, origin);
                waits = true;
            }
        }
        let mut place = Place { link: self.id, exchange: None, origin };
        let exchange = match &self.medium {
            Medium::Stdio(pipes) => {
                pipes.write(self, place, outgoing, (!waits).then_some(slot));
                None
            }
            Medium::Http(address) => {
                place.exchange = Some(unique_number());
                Some(self.spawn(exchange::start(self, address, place, outgoing, slot)))
            }
        };
        PendingCall { place, id, state, exchange, wait, original, session_id, credentials }
    }

    /// Records a frame from the server and passes it on. `stream` is the call whose HTTP response carried it.
    pub(super) fn receive(self: &Arc<Self>, frame: Frame, stream: Option<(Place, &Slot)>) {
        let response = frame.response();
        let (place, slot) = match stream {
            Some((place, slot)) if self.transport == Transport::Http || frame.event.is_none() => {
                // On HTTP+SSE, the body of an accepted POST is only a receipt.
                let is_receipt = self.transport == Transport::Sse && !slot.borrow().is_http_error();
                let is_reply = response.is_some() || frame.event.is_none() && !is_receipt;
                (place, (is_reply && slot.borrow().body.is_none()).then(|| slot.clone()))
            }
            _ => {
                let (slot, origin) = response.and_then(|response| self.inbox.claim(response)).unzip();
                let origin = origin.unwrap_or_else(|| *self.latest_origin.locked());
                (
                    Place { link: self.id, exchange: stream.and_then(|(place, _)| place.exchange), origin },
                    slot,
                )
            }
        };
        let entry = self.recorder.record(place, Event::Frame(frame));
        let Some(frame) = entry.frame().filter(|frame| frame.form != Form::Blank || slot.is_some()) else {
            return;
        };
        for request in frame.messages.iter().filter(|message| message.kind == Kind::Request) {
            self.answer(request, place.origin);
        }
        match slot {
            Some(slot) => slot.send_modify(|reply| reply.body = Some(entry.clone())),
            None => self.inbox.keep(&entry),
        }
    }

    fn answer(self: &Arc<Self>, request: &Message, origin: Origin) {
        let Ok(permit) = self.answering.clone().try_acquire_owned() else { return };
        if self.revision.is_modern() {
            return;
        }
        let response = match self.answer_for(request.method().unwrap_or_default()) {
            Some(result) => message::success(&request.json["id"], result),
            None => message::failure(&request.json["id"], code::METHOD_NOT_FOUND, "Method not found"),
        };
        let sent = self.send(Outgoing { origin, ..Outgoing::json(response) });
        self.spawn(async move {
            sent.within(Duration::MAX).await.ok();
            drop(permit);
        });
    }

    pub fn answer_for(&self, method: &str) -> Option<Value> {
        self.answers.locked().get(method).cloned()
    }

    pub fn set_answer(&self, method: &str, result: Value) {
        self.answers.locked().insert(method.to_owned(), result);
    }

    /// Sends a header with every later request. A value that no header can hold is left out.
    pub fn set_header(&self, name: &'static str, value: &[u8]) {
        if let Ok(value) = HeaderValue::from_bytes(value) {
            self.headers.locked().insert(HeaderName::from_static(name), value);
        }
    }

    pub fn has_header(&self, name: &HeaderName) -> bool {
        self.headers.locked().contains_key(name)
    }

    pub fn session_id(&self) -> Option<String> {
        Some(String::from_utf8_lossy(self.headers.locked().get(headers::SESSION_ID)?.as_bytes()).into_owned())
    }

    /// Records something about the link as a whole.
    pub fn note(&self, event: Event) {
        let origin = *self.latest_origin.locked();
        self.recorder.record(Place { link: self.id, exchange: None, origin }, event);
    }

    pub fn process(&self) -> Option<&Process> {
        self.own_pipes().map(|pipes| &pipes.process)
    }

    /// Closes the server's stdin, after what is still to be written.
    pub fn close_input(&self) {
        if let Some(pipes) = self.own_pipes() {
            pipes.close_input();
        }
    }

    /// Drops every stream at once. The tasks hold the link, so this is also what frees it.
    pub fn sever(&self) {
        self.inbox.close(&Ending::ClosedByClient);
        self.tasks.locked().abort_all();
    }

    pub(super) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> tokio::task::AbortHandle {
        let mut tasks = self.tasks.locked();
        while tasks.try_join_next().is_some() {}
        tasks.spawn(task)
    }
}
