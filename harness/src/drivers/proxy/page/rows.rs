//! A transcript as the rows of the live page: each request with its reply, and the rules that they break.

use std::collections::{BTreeMap, HashMap};

use mcprove_core::ledger::{Finding, Ledger};
use mcprove_core::report::{Command, VerdictBuilder};
use mcprove_core::secrets::Secrets;
use mcprove_core::text::sanitize_up_to;
use mcprove_core::transcript::{Ending, Entry, Event, ExchangeId, LinkId};
use mcprove_core::wire::{Form, Frame, Id, Kind, Message, Side, keys};
use serde::Serialize;
use serde_json::{Value, json};

/// Older rows are dropped, and remain in the recording.
const MAX_ROWS: usize = 2_000;
const MAX_CLIENTS: usize = 2_000;
const MAX_TEXT: usize = 8_000;
const MAX_NAME: usize = 120;
const MAX_RULES_IN_ROW: usize = 8;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum RowState {
    Waiting,
    Ok,
    Error,
    Cancelled,
    /// The connection ended first.
    Lost,
    /// No reply is due.
    Sent,
}

#[derive(Serialize)]
struct BrokenRule {
    id: String,
    severity: &'static str,
    by: &'static str,
    message: String,
}

#[derive(Serialize)]
struct Row {
    number: u64,
    #[serde(skip)]
    version: u64,
    #[serde(skip)]
    link: LinkId,
    /// The HTTP exchange that it began.
    #[serde(skip)]
    exchange: Option<ExchangeId>,
    #[serde(skip)]
    id: Option<Id>,
    /// Microseconds since the proxy started.
    at: u64,
    /// Microseconds until the reply.
    took: Option<u64>,
    client: String,
    from: Side,
    title: String,
    state: RowState,
    status: Option<u16>,
    sent: String,
    reply: String,
    broken: Vec<BrokenRule>,
}

struct ClientLabel {
    number: u64,
    name: String,
}

pub struct Rows {
    /// Grows with each change.
    pub version: u64,
    rows: BTreeMap<u64, Row>,
    /// The rows of the requests that have had no response, by their link, sender and id.
    unanswered: HashMap<(LinkId, Side, Id), u64>,
    by_exchange: HashMap<ExchangeId, u64>,
    clients: BTreeMap<LinkId, ClientLabel>,
    ledger: Ledger,
    ledger_position: u64,
    secrets: Secrets,
}

fn microseconds(entry: &Entry) -> u64 {
    entry.at.as_micros() as u64
}

impl Row {
    fn settle(&mut self, state: RowState, entry: &Entry) {
        self.state = state;
        self.took = Some(microseconds(entry).saturating_sub(self.at));
    }
}

impl Rows {
    pub fn new(ledger: &Ledger, secrets: &Secrets) -> Self {
        Self {
            version: 0,
            rows: BTreeMap::new(),
            unanswered: HashMap::new(),
            by_exchange: HashMap::new(),
            clients: BTreeMap::new(),
            ledger: ledger.clone(),
            ledger_position: 0,
            secrets: secrets.clone(),
        }
    }

    pub fn changes_since(&self, version: u64) -> Value {
        let changed: Vec<&Row> = self.rows.values().filter(|row| row.version > version).collect();
        json!({ "version": self.version, "oldest": self.rows.keys().next().unwrap_or(&0), "rows": changed })
    }

    /// Takes in an entry that the wire rules have just seen.
    pub fn take(&mut self, entry: &Entry) {
        let own = entry.place.exchange.and_then(|exchange| self.by_exchange.get(&exchange)).copied();
        let concerned = match &entry.event {
            Event::Request { method, target, .. } => {
                let number = self.add(entry, Side::Client, &format!("{method} {target}"), RowState::Waiting);
                if let Some(exchange) = entry.place.exchange {
                    self.by_exchange.insert(exchange, number);
                }
                self.change(number, |row| row.exchange = entry.place.exchange)
            }
            Event::Response { status, .. } => own.and_then(|number| {
                self.change(number, |row| {
                    row.status = Some(status.as_u16());
                    if status.is_client_error() || status.is_server_error() {
                        row.settle(RowState::Error, entry);
                    } else if row.state == RowState::Waiting && row.id.is_none() {
                        row.settle(RowState::Ok, entry);
                    }
                })
            }),
            Event::Frame(frame) => self.take_frame(entry, frame, own),
            Event::Ended(ending) => own.and_then(|number| self.take_ending(entry, ending, number)),
            Event::Down(how) => {
                let of_link = self.unanswered.iter().filter(|((link, ..), _)| *link == entry.place.link);
                for number in of_link.map(|(_, number)| *number).collect::<Vec<_>>() {
                    self.change(number, |row| row.settle(RowState::Lost, entry));
                }
                Some(self.add(entry, Side::Server, how, RowState::Lost))
            }
            Event::Opened { .. } | Event::GaveUp { .. } => None,
        };
        self.take_violations(concerned.or(own).or(self.rows.keys().next_back().copied()));
    }

    /// `own` is the row of the frame's HTTP exchange. Gives the row that has changed.
    fn take_frame(&mut self, entry: &Entry, frame: &Frame, own: Option<u64>) -> Option<u64> {
        if frame.form == Form::Blank {
            return None;
        }
        // The body of a request completes the row that its head began.
        let mut begun = own.filter(|_| frame.from == Side::Client);
        let mut changed = None;
        for message in frame.messages.iter().filter(|message| message.kind != Kind::Foreign) {
            let text = if frame.form == Form::Single {
                self.text(&frame.text())
            } else {
                self.text(&message.json.to_string())
            };
            changed = match self.request_answered_by(entry, frame.from, message, own) {
                Some(number) => {
                    if let Some(receipt) = begun.take() {
                        self.change(receipt, |row| row.title = "response".into());
                    }
                    let has_failed = message.error().is_some()
                        || message.result().is_some_and(|result| result["isError"] == true);
                    self.change(number, |row| {
                        row.settle(if has_failed { RowState::Error } else { RowState::Ok }, entry);
                        row.reply = text;
                    })
                }
                None => self.take_message(entry, frame.from, message, text, begun.take()),
            };
        }
        if changed.is_some() {
            return changed;
        }
        let text = self.text(&frame.text());
        match (own, &frame.event) {
            (Some(number), None) if frame.from == Side::Client => self.change(number, |row| row.sent = text),
            (Some(number), None) => self.change(number, |row| row.reply = text),
            _ => {
                let name = frame
                    .event
                    .as_ref()
                    .filter(|event| !event.is_message())
                    .and_then(|event| event.name.as_deref());
                let title = name.map_or("not a message".to_owned(), |name| format!("event {name}"));
                let number = self.add(entry, frame.from, &title, RowState::Sent);
                self.change(number, |row| row.sent = text)
            }
        }
    }

    /// On Streamable HTTP the exchange says which request it is, even if two clients use one id.
    fn request_answered_by(
        &mut self,
        entry: &Entry,
        from: Side,
        message: &Message,
        own: Option<u64>,
    ) -> Option<u64> {
        if message.kind != Kind::Response {
            return None;
        }
        let key = (entry.place.link, from.other(), message.id.clone().unwrap_or(Id::Null));
        let by_id = self.unanswered.remove(&key);
        let is_open_request = |number: &u64| {
            self.rows.get(number).is_some_and(|row| {
                row.from != from
                    && row.reply.is_empty()
                    && row.id.as_ref().is_some_and(|id| *id == key.2 || by_id.is_none())
            })
        };
        own.filter(is_open_request).or(by_id)
    }

    /// A request, a notification, or a response that no request is known for.
    fn take_message(
        &mut self,
        entry: &Entry,
        from: Side,
        message: &Message,
        text: String,
        begun: Option<u64>,
    ) -> Option<u64> {
        let link = entry.place.link;
        let params = message.params();
        let info = params.get("clientInfo").unwrap_or(&params["_meta"][keys::CLIENT_INFO]);
        if from == Side::Client
            && let Some(name) = info["name"].as_str()
        {
            let name = sanitize_up_to(name, &self.secrets, MAX_NAME);
            self.client(link).name = name;
        }
        if message.is("notifications/cancelled")
            && let Some(number) = self.unanswered.get(&(link, from, Id::of(&params["requestId"]))).copied()
        {
            self.change(number, |row| row.settle(RowState::Cancelled, entry));
        }
        let method = message.method().unwrap_or("response to no open request");
        let title = sanitize_up_to(
            format!("{method} {}", message.subject().unwrap_or_default()).trim_end(),
            &self.secrets,
            MAX_NAME,
        );
        let id = message.id.clone().filter(|_| message.kind == Kind::Request);
        let number = begun.unwrap_or_else(|| self.add(entry, from, "", RowState::Sent));
        if let Some(id) = &id {
            self.unanswered.insert((link, from, id.clone()), number);
        }
        let client = self.label_of(link);
        self.change(number, |row| {
            row.state = if id.is_some() { RowState::Waiting } else { RowState::Sent };
            row.id = id;
            row.client = client;
            row.title = title;
            row.sent = text;
        })
    }

    /// A response that ends whole may be a receipt, or be resumed, so its request goes on waiting.
    fn take_ending(&mut self, entry: &Entry, ending: &Ending, number: u64) -> Option<u64> {
        self.by_exchange.remove(&entry.place.exchange?);
        let state = match ending {
            _ if self.rows.get(&number)?.state != RowState::Waiting => return None,
            Ending::Complete => return None,
            Ending::ClosedByClient => RowState::Cancelled,
            _ => RowState::Lost,
        };
        self.change(number, |row| row.settle(state, entry))
    }

    fn take_violations(&mut self, number: Option<u64>) {
        let position = std::mem::replace(&mut self.ledger_position, self.ledger.position());
        let Some(number) = number else { return };
        for (key, violation) in self.ledger.violations_since(position) {
            let by = violation.by.map_or("", Side::name);
            let builder = VerdictBuilder { target: by, command: Command::Proxy, secrets: &self.secrets };
            let verdict = builder.failure(Finding::new(key, violation));
            let broken = BrokenRule {
                severity: verdict.severity().as_str(),
                by,
                id: verdict.id,
                message: verdict.message,
            };
            self.change(number, |row| {
                if row.broken.len() < MAX_RULES_IN_ROW && row.broken.iter().all(|known| known.id != broken.id)
                {
                    row.broken.push(broken);
                }
            });
        }
    }

    fn text(&self, text: &str) -> String {
        sanitize_up_to(text.trim_end(), &self.secrets, MAX_TEXT)
    }

    fn client(&mut self, link: LinkId) -> &mut ClientLabel {
        let number = self.clients.last_key_value().map_or(1, |(_, latest)| latest.number + 1);
        if self.clients.len() > MAX_CLIENTS {
            self.clients.pop_first();
        }
        self.clients.entry(link).or_insert(ClientLabel { number, name: "client".into() })
    }

    fn label_of(&mut self, link: LinkId) -> String {
        let client = self.client(link);
        format!("{} #{}", client.name, client.number)
    }

    fn add(&mut self, entry: &Entry, from: Side, title: &str, state: RowState) -> u64 {
        self.version += 1;
        let number = self.version;
        let row = Row {
            number,
            version: number,
            link: entry.place.link,
            exchange: None,
            id: None,
            at: microseconds(entry),
            took: None,
            client: self.label_of(entry.place.link),
            from,
            title: sanitize_up_to(title, &self.secrets, MAX_NAME),
            state,
            status: None,
            sent: String::new(),
            reply: String::new(),
            broken: Vec::new(),
        };
        self.rows.insert(number, row);
        if self.rows.len() > MAX_ROWS
            && let Some((_, oldest)) = self.rows.pop_first()
        {
            if let Some(exchange) = oldest.exchange {
                self.by_exchange.remove(&exchange);
            }
            if let Some(key) = oldest.id.map(|id| (oldest.link, oldest.from, id))
                && self.unanswered.get(&key) == Some(&oldest.number)
            {
                self.unanswered.remove(&key);
            }
        }
        number
    }

    /// `None` if the row has been dropped.
    fn change(&mut self, number: u64, change: impl FnOnce(&mut Row)) -> Option<u64> {
        let row = self.rows.get_mut(&number)?;
        self.version += 1;
        row.version = self.version;
        change(row);
        Some(number)
    }
}
