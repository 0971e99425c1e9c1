//! What the traffic on one link has established so far, in bounded memory.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use http::Method;
use serde_json::Value;

use super::exchange::{EventStream, Exchange};
use super::party::{Party, SentRequest};
use crate::schema::Validator;
use crate::transcript::{Ending, Entry, Event, ExchangeId};
use crate::wire::message::items;
use crate::wire::{Form, Frame, Id, Kind, Message, Revision, Side, Transport, headers, keys, shape};

/// How many requests, event ids and tools are remembered.
const MAX_REMEMBERED: usize = 8_192;

pub struct ListedTool {
    pub json: Value,
    output: OnceLock<Option<Validator>>,
}

impl ListedTool {
    /// `None` if it has no output schema, or one that cannot be used.
    pub fn output(&self) -> Option<&Validator> {
        self.output.get_or_init(|| Validator::new(self.json.get("outputSchema")?).ok()).as_ref()
    }
}

pub struct Conversation {
    pub transport: Transport,
    pub revision: Option<Revision>,
    /// Whether the driver named the revision. If not, it follows the traffic.
    pub is_pinned: bool,
    parties: [Party; 2],
    pub exchanges: HashMap<ExchangeId, Exchange>,
    pub event_ids: HashMap<String, EventStream>,
    pub tools: HashMap<String, ListedTool>,
    pub session_id: Option<String>,
    /// The path to which the latest JSON-RPC message was POSTed.
    endpoint: Option<String>,
    /// Whether `notifications/initialized` has been sent.
    pub is_initialized: bool,
}

impl Conversation {
    pub fn new(transport: Transport, revision: Option<Revision>) -> Self {
        Self {
            transport,
            revision,
            is_pinned: revision.is_some(),
            parties: Default::default(),
            exchanges: HashMap::new(),
            event_ids: HashMap::new(),
            tools: HashMap::new(),
            session_id: None,
            endpoint: None,
            is_initialized: false,
        }
    }

    pub fn party(&self, side: Side) -> &Party {
        &self.parties[side as usize]
    }

    pub fn exchange_of(&self, entry: &Entry) -> Option<&Exchange> {
        self.exchanges.get(&entry.place.exchange?)
    }

    /// Whether a frame belongs to a POST of something else to another path, such as a token request.
    pub fn is_beside_protocol(&self, entry: &Entry, frame: &Frame) -> bool {
        let Some(exchange) = self.exchange_of(entry).filter(|exchange| exchange.is(&Method::POST)) else {
            return false;
        };
        let posted = exchange.body.as_ref().and_then(|body| body.frame()).unwrap_or(frame);
        self.endpoint.as_deref().is_some_and(|endpoint| endpoint != exchange.path())
            && posted.messages.iter().all(|message| message.kind == Kind::Foreign)
    }

    /// Whether a server has declared what `path` names. `None` while its capabilities are unknown.
    pub fn server_declares(&self, path: &[&str]) -> Option<bool> {
        Some(declares(self.party(Side::Server).capabilities.as_ref()?, path))
    }

    /// The id of the request that a response is meant for, even if it gets that id wrong.
    pub fn request_meant_by(&self, entry: &Entry, from: Side, response: &Message) -> Option<Id> {
        let requests = &self.party(from.other()).requests;
        let own =
            self.exchange_of(entry).filter(|exchange| from == Side::Server && exchange.is(&Method::POST));
        let own = own.and_then(|exchange| exchange.stream.request.clone());
        let exact = response.id.clone().filter(|id| requests.contains_key(id));
        let retyped = || {
            response.id.as_ref()?.retyped().filter(|id| requests.get(id).is_some_and(SentRequest::is_running))
        };
        own.or(exact).or_else(retyped)
    }

    /// Follows the revision that the traffic names, before the message is judged.
    pub fn follow_revision(&mut self, message: &Message) {
        let named = match message.kind {
            Kind::Request if message.is("initialize") => Revision::of(&message.params()["protocolVersion"]),
            Kind::Request => message.stated_revision(),
            _ => message.result().and_then(|result| Revision::of(&result["protocolVersion"])),
        };
        if !self.is_pinned && named.is_some() {
            self.revision = named;
        }
    }

    pub fn note_head(&mut self, entry: &Arc<Entry>) {
        let Some(id) = entry.place.exchange else { return };
        if let Event::Request { headers: sent, .. } = &entry.event {
            let resumed =
                headers::text(sent, headers::LAST_EVENT_ID).and_then(|last| self.event_ids.get(last));
            let exchange = Exchange {
                request: entry.clone(),
                body: None,
                response: None,
                stream: resumed.cloned().unwrap_or(EventStream { opened_by: id, request: None }),
                first_frame: None,
                is_answered: false,
                has_event_id: false,
                last_data_id: None,
                has_retry: false,
                ending: None,
            };
            self.exchanges.insert(id, exchange);
        } else if let Some(exchange) = self.exchanges.get_mut(&id) {
            exchange.response = Some(entry.clone());
            if exchange.is_accepted() && exchange.posted().is_some_and(|posted| posted.is("initialize")) {
                let issued = exchange.received().and_then(|all| headers::text(all, headers::SESSION_ID));
                if self.session_id.is_some() && self.session_id.as_deref() != issued {
                    // A new session counts its events and requests from the start.
                    self.event_ids.clear();
                    self.parties[Side::Server as usize].used_ids.clear();
                }
                self.session_id = issued.map(Into::into);
            }
        }
    }

    /// Takes in a frame whose messages have all been noted.
    pub fn note_frame(&mut self, entry: &Arc<Entry>, frame: &Frame) {
        self.parties[frame.from as usize].has_sent_malformed |= frame.form != Form::Single;
        let Some(exchange) = entry.place.exchange.and_then(|id| self.exchanges.get_mut(&id)) else { return };
        if frame.from == Side::Client {
            exchange.body = Some(entry.clone());
            if frame.messages.iter().any(|message| message.kind != Kind::Foreign)
                && self.endpoint.as_deref() != Some(exchange.path())
            {
                self.endpoint = Some(exchange.path().to_owned());
            }
            let request = frame.message().filter(|message| message.kind == Kind::Request);
            exchange.stream.request = request.and_then(|request| request.id.clone());
            return;
        }
        exchange.first_frame.get_or_insert_with(|| entry.clone());
        exchange.is_answered |= frame.response().is_some();
        exchange.has_retry |= frame.event.as_ref().is_some_and(|event| event.retry.is_some());
        if let Some(id) = frame.event_id().filter(|id| id.len() < 1_024) {
            exchange.has_event_id = true;
            if frame.form != Form::Blank {
                exchange.last_data_id = Some(id.to_owned());
            }
            if self.event_ids.len() >= MAX_REMEMBERED {
                self.event_ids.clear();
            }
            self.event_ids.entry(id.to_owned()).or_insert_with(|| exchange.stream.clone());
        }
    }

    pub fn note_message(&mut self, entry: &Arc<Entry>, from: Side, index: usize, message: &Message) {
        let fits = self.revision.and_then(|revision| shape::check_message(revision, message));
        let is_sound = message.has_sound_envelope() && message.fully_parsed && !matches!(fits, Some(Err(_)));
        match message.kind {
            Kind::Request => self.note_request(entry, from, index, message, is_sound),
            Kind::Notification => self.note_notification(entry, from, message),
            Kind::Response => self.note_response(entry, from, message),
            Kind::Foreign => {}
        }
        let is_expected_response =
            message.kind == Kind::Response && self.request_meant_by(entry, from, message).is_some();
        self.parties[from as usize].has_sent_malformed |= !is_sound && !is_expected_response;
    }

    fn note_request(
        &mut self,
        entry: &Arc<Entry>,
        from: Side,
        index: usize,
        message: &Message,
        is_sound: bool,
    ) {
        let Some(id) = message.id.clone() else { return };
        let head = match from {
            Side::Client => self.exchange_of(entry).map(|exchange| exchange.request.clone()),
            Side::Server => None,
        };
        let party = &mut self.parties[from as usize];
        let is_sound = is_sound
            && !party.requests.get(&id).is_some_and(|earlier| earlier.is_running() && earlier.is_sound);
        self.is_initialized &= !message.is("initialize");
        if message.is("initialize") && party.capabilities.is_none() {
            party.capabilities = Some(message.params()["capabilities"].clone());
        }
        if party.used_ids.len() < MAX_REMEMBERED {
            party.used_ids.insert(id.clone());
        }
        if let Some(token) = message.meta().get("progressToken") {
            party.tokens.insert(Id::of(token), id.clone());
        }
        let asked = SentRequest {
            entry: entry.clone(),
            head,
            index,
            // A peer that floods us with requests is owed nothing for the excess.
            is_sound: is_sound && party.requests.len() < MAX_REMEMBERED,
            is_answered: false,
            cancelled: None,
            abandoned: None,
            last_progress: None,
            late_progress: 0,
            granted: None,
        };
        let is_owed = asked.is_sound;
        party.requests.insert(id.clone(), asked);
        if !is_owed {
            party.settle(id);
        }
    }

    fn note_notification(&mut self, entry: &Arc<Entry>, from: Side, message: &Message) {
        let params = message.params();
        self.parties[from as usize].last_notification = Some(entry.sequence);
        let asker = &mut self.parties[from.other() as usize];
        match message.method().unwrap_or_default() {
            "notifications/initialized" => self.is_initialized = true,
            "notifications/cancelled" => {
                let ends_subscription =
                    from == Side::Server && self.revision.is_some_and(Revision::is_modern);
                self.cancel(
                    if ends_subscription { Side::Client } else { from },
                    Id::of(&params["requestId"]),
                    entry,
                );
            }
            "notifications/progress" => {
                let id = asker.tokens.get(&Id::of(&params["progressToken"]));
                if let Some(asked) = id.and_then(|id| asker.requests.get_mut(id)) {
                    asked.last_progress = Some(entry.clone());
                    asked.late_progress += usize::from(is_long_after(asked.cancelled.as_deref(), entry));
                }
            }
            "notifications/subscriptions/acknowledged" => {
                let by_stream =
                    entry.place.exchange.and_then(|id| self.exchanges.get(&id)?.stream.request.clone());
                let id = by_stream.unwrap_or_else(|| Id::of(&message.meta()[keys::SUBSCRIPTION_ID]));
                if let Some(asked) = asker.requests.get_mut(&id) {
                    asked.granted = Some(params["notifications"].clone());
                }
            }
            _ => {}
        }
    }

    fn cancel(&mut self, asker: Side, id: Id, entry: &Arc<Entry>) {
        let party = &mut self.parties[asker as usize];
        if let Some(asked) = party.requests.get_mut(&id).filter(|asked| asked.is_running()) {
            asked.cancelled = Some(entry.clone());
            party.settle(id);
        }
    }

    fn note_response(&mut self, entry: &Arc<Entry>, from: Side, message: &Message) {
        let Some(id) = self.request_meant_by(entry, from, message) else { return };
        let asker = &mut self.parties[from.other() as usize];
        let Some(asked) = asker.requests.get_mut(&id).filter(|asked| !asked.is_answered) else { return };
        asked.is_answered = true;
        asker.last_answered = asker.last_answered.max(asked.entry.sequence);
        let introduces = asked.is("initialize") || asked.is("server/discover");
        let lists_tools = asked.is("tools/list");
        asker.settle(id);
        let Some(result) = message.result() else { return };
        if introduces && let Some(capabilities) = result.get("capabilities") {
            self.parties[from as usize].capabilities = Some(capabilities.clone());
        }
        if lists_tools {
            self.note_tools(items(&result["tools"]));
        }
    }

    fn note_tools(&mut self, tools: &[Value]) {
        for tool in tools {
            if self.tools.len() < MAX_REMEMBERED
                && let Some(name) = tool["name"].as_str()
                && self.tools.get(name).is_none_or(|known| known.json != *tool)
            {
                self.tools
                    .insert(name.to_owned(), ListedTool { json: tool.clone(), output: OnceLock::new() });
            }
        }
    }

    pub fn note_gave_up(&mut self, entry: &Arc<Entry>, from: Side, id: &Id) {
        if let Some(asked) = self.parties[from as usize].requests.get_mut(id) {
            asked.abandoned.get_or_insert_with(|| entry.clone());
        }
    }

    /// A peer that is gone explains a silence, unless it answered a later request.
    pub fn excuse_last_silences(&mut self) {
        for party in &mut self.parties {
            for request in party.requests.values_mut() {
                request.abandoned.take_if(|given_up| given_up.sequence > party.last_answered);
            }
        }
    }

    pub fn excuse_all_silences(&mut self) {
        for request in self.parties.iter_mut().flat_map(|party| party.requests.values_mut()) {
            request.abandoned = None;
        }
    }

    /// Forgets an exchange that has been judged, and settles its request if no answer can follow.
    pub fn note_ended(&mut self, entry: &Arc<Entry>) {
        let Some(exchange) = entry.place.exchange.and_then(|id| self.exchanges.remove(&id)) else { return };
        let (Some(id), Some(ending)) = (exchange.stream.request.clone(), &exchange.ending) else { return };
        let is_refused = exchange.status().is_some_and(|status| !status.is_success());
        let is_over =
            !exchange.has_event_id && !exchange.is_resumption() && self.transport == Transport::Http;
        if exchange.status().is_some_and(headers::may_turn_away) {
            // The request never reached the server, so it may be sent again as it is.
            self.parties[Side::Client as usize].used_ids.remove(&id);
        }
        match ending {
            _ if exchange.is_answered => {}
            // An HTTP error is an answer, and a client that hangs up wants none.
            _ if is_refused && !exchange.is_resumption() => self.release(id),
            Ending::Undelivered(_) | Ending::Oversized => self.release(id),
            Ending::ClosedByClient if self.revision.is_some_and(Revision::is_modern) => {
                self.cancel(Side::Client, id, entry)
            }
            Ending::ClosedByClient if is_over => self.release(id),
            Ending::Complete | Ending::Broken(_) if is_over => self.note_gave_up(entry, Side::Client, &id),
            Ending::InsideEvent if is_over => self.release(id),
            _ => {}
        }
    }

    /// No answer is owed for this request of the client's, unless it has timed out already.
    fn release(&mut self, id: Id) {
        let party = &mut self.parties[Side::Client as usize];
        if let Some(asked) = party.requests.get_mut(&id).filter(|asked| asked.abandoned.is_none()) {
            asked.is_sound = false;
            party.settle(id);
        }
    }
}

pub fn declares(capabilities: &Value, path: &[&str]) -> bool {
    !matches!(path.iter().fold(capabilities, |value, key| &value[key]), Value::Null | Value::Bool(false))
}

/// Whether `entry` came so long after a cancellation that it cannot have been on its way.
pub fn is_long_after(cancellation: Option<&Entry>, entry: &Entry) -> bool {
    cancellation.is_some_and(|cancellation| entry.at > cancellation.at + std::time::Duration::from_secs(1))
}
