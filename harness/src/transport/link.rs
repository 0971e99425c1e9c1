//! One client's connection to a server, alike for all three transports.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use http::{HeaderMap, HeaderName, HeaderValue, Method};
use serde_json::{Value, json};
use tokio::{
    sync::{Semaphore, watch},
    task::JoinSet,
};
use url::Url;

use super::{
    Call, Outgoing, Reply, Transport, exchange,
    http_client::Client,
    inbox::{Inbox, Slot},
    process::{Launch, Process},
    stdio::Pipes,
};
use crate::{
    Error,
    sync::{Locked, unique_number},
    transcript::{Ending, Entry, Event, Origin, Place, Recorder},
    wire::{Form, Frame, Id, Kind, Message, Revision, code, headers, message},
};

/// How many of a server's requests are answered at once. A flood beyond that is ignored.
const MAX_ANSWERS: usize = 64;

pub struct Opening<'a> {
    pub recorder: &'a Recorder,
    pub actor: &'a str,
    pub revision: Revision,
}

pub(super) enum Medium {
    Stdio(Pipes),
    Http {
        client: Client,
        url: Url,
        /// Where HTTP+SSE takes messages, once its stream has said so.
        endpoint: OnceLock<Url>,
    },
}

pub struct Link {
    pub id: u64,
    pub transport: Transport,
    pub revision: Revision,
    pub recorder: Recorder,
    pub inbox: Inbox,
    pub(super) medium: Medium,
    pub(super) headers: Mutex<HeaderMap>,
    /// What unprompted traffic is put down to.
    latest_origin: Mutex<Origin>,
    /// The result to give for each method that the server may ask.
    answers: Mutex<HashMap<String, Value>>,
    answering: Arc<Semaphore>,
    tasks: Mutex<JoinSet<()>>,
}

impl Link {
    pub fn over_stdio(opening: &Opening<'_>, launch: &Launch) -> Result<Arc<Self>, Error> {
        let (pipes, stdout) = Pipes::spawn(launch)?;
        let link = Self::new(opening, Transport::Stdio, Medium::Stdio(pipes), HeaderMap::new());
        link.spawn(super::stdio::read(link.clone(), stdout));
        Ok(link)
    }

    pub fn over_http(
        opening: &Opening<'_>,
        transport: Transport,
        client: Client,
        url: Url,
        headers: HeaderMap,
    ) -> Arc<Self> {
        Self::new(opening, transport, Medium::Http { client, url, endpoint: OnceLock::new() }, headers)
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
        };
        link.note(Event::Opened {
            actor: opening.actor.to_owned(),
            transport,
            revision: Some(opening.revision),
        });
        Arc::new(link)
    }

    /// Opens the stream of HTTP+SSE and waits for its `endpoint` event.
    pub async fn open_sse(self: &Arc<Self>, patience: Duration) -> Result<(), String> {
        let Medium::Http { url, endpoint, .. } = &self.medium else { return Ok(()) };
        let stream = self.send(Outgoing::bodiless(Method::GET));
        let head = stream.until(patience, |reply| reply.is_stream() || reply.is_settled()).await;
        let head = head.map_err(|silence| silence.to_string())?;
        if !head.is_stream() {
            return Err(head
                .ending
                .clone()
                .filter(|_| head.head.is_none())
                .map_or(head.to_string(), |e| e.to_string()));
        }
        let is_endpoint = |entry: &Entry| {
            entry.frame().and_then(|frame| frame.event.as_ref()?.name.as_deref()) == Some("endpoint")
        };
        let announced = self
            .inbox
            .wait_for(0, patience, is_endpoint)
            .await
            .ok_or("the stream sent no `endpoint` event")?;
        let address = announced.frame().and_then(|frame| url.join(frame.text().trim()).ok());
        // The user's headers must not follow a server to another host.
        let address = address.filter(|address| address.origin() == url.origin());
        endpoint.set(address.ok_or("the `endpoint` event names no address on the same origin")?).ok();
        Ok(())
    }

    pub fn send(self: &Arc<Self>, outgoing: Outgoing) -> Call {
        let (slot, state) = watch::channel(Reply::default());
        let (slot, origin, ids) = (Arc::new(slot), outgoing.origin, outgoing.request_ids());
        *self.latest_origin.locked() = origin;
        let id = ids.first().filter(|_| ids.len() == 1).cloned();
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
            Medium::Http { .. } => {
                place.exchange = Some(unique_number());
                Some(self.spawn(exchange::start(self, place, outgoing, slot)))
            }
        };
        Call { place, id, state, exchange }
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
            sent.reply(Duration::MAX).await.ok();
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

    pub fn session_id(&self) -> Option<String> {
        Some(String::from_utf8_lossy(self.headers.locked().get(headers::SESSION_ID)?.as_bytes()).into_owned())
    }

    /// Records something about the link as a whole.
    pub fn note(&self, event: Event) {
        let origin = *self.latest_origin.locked();
        self.recorder.record(Place { link: self.id, exchange: None, origin }, event);
    }

    pub fn process(&self) -> Option<&Process> {
        match &self.medium {
            Medium::Stdio(pipes) => Some(&pipes.process),
            Medium::Http { .. } => None,
        }
    }

    /// Closes the server's stdin, after what is still to be written.
    pub fn close_input(&self) {
        if let Medium::Stdio(pipes) = &self.medium {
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
