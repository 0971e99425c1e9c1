//! A transcript as turns: what the client sent, and all that the server sent for it.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use mcprove_core::error::Error;
use mcprove_core::ledger::Ledger;
use mcprove_core::report::{Command, Report};
use mcprove_core::secrets::Secrets;
use mcprove_core::text;
use mcprove_core::transcript::file::{RawBytes, Writer};
use mcprove_core::transcript::{Entry, Event, LinkId, Place, file};
use mcprove_core::wire::{Frame, Kind, Message, Side, Transport};
use mcprove_net::serving::method_of;
use mcprove_net::settings::Settings;

use crate::engine::recorder_judging;

pub type RawEntry = (Entry, RawBytes);

#[derive(Clone)]
pub struct Turn {
    /// The HTTP request, the client's frame, and what the server did, in order.
    pub entries: Vec<RawEntry>,
}

#[derive(Clone)]
pub struct Recording {
    transport: Transport,
    pub turns: Vec<Turn>,
    /// What belongs to no turn: the opening of each link, and of its stream on HTTP+SSE.
    rest: Vec<RawEntry>,
    /// For each link on HTTP+SSE, the exchange that carries all the server's messages.
    shared_streams: HashMap<LinkId, Option<u64>>,
}

impl Turn {
    pub fn frames(&self, from: Side) -> impl Iterator<Item = &Frame> {
        self.entries.iter().filter_map(|(entry, _)| entry.frame()).filter(move |frame| frame.from == from)
    }

    pub fn request(&self) -> Option<&Message> {
        self.frames(Side::Client).next()?.message()
    }

    pub fn response(&self) -> Option<&Message> {
        self.frames(Side::Server).filter_map(Frame::message).find(|message| message.kind == Kind::Response)
    }

    pub fn place(&self) -> Place {
        self.entries.first().map(|(entry, _)| entry.place).unwrap_or_default()
    }

    /// The method and target of its HTTP request.
    fn request_line(&self) -> Option<(&http::Method, &str)> {
        match &self.entries.first()?.0.event {
            Event::Request { method, target, .. } => Some((method, target)),
            _ => None,
        }
    }

    /// See [`method_of`].
    pub fn method(&self) -> &str {
        method_of(self.request_line().map(|(method, _)| method), self.frames(Side::Client).next())
    }

    /// Empty on stdio.
    pub fn path(&self) -> &str {
        self.request_line().and_then(|(_, target)| target.split('?').next()).unwrap_or_default()
    }

    pub fn carries_protocol(&self) -> bool {
        self.frames(Side::Client).flat_map(|frame| &frame.messages).any(|sent| sent.kind != Kind::Foreign)
    }
}

fn is_endpoint(entry: &Entry) -> bool {
    entry.frame().and_then(|frame| frame.event.as_ref()?.name.as_deref()) == Some("endpoint")
}

/// Whether an entry of the stream of HTTP+SSE is the server's doing, and not part of opening or leaving it.
fn is_played(entry: &Entry) -> bool {
    match &entry.event {
        Event::Frame(frame) => frame.event.is_some() && !is_endpoint(entry),
        Event::Ended(ending) => ending.is_by_server(),
        _ => false,
    }
}

impl Recording {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let entries = file::read(path)?;
        let endpoints = entries.iter().filter(|(entry, _)| is_endpoint(entry));
        let shared_streams: HashMap<_, _> =
            endpoints.map(|(entry, _)| (entry.place.link, entry.place.exchange)).collect();
        let transport = if !shared_streams.is_empty() {
            Transport::Sse
        } else if entries.iter().any(|(entry, _)| entry.place.exchange.is_some()) {
            Transport::Http
        } else {
            Transport::Stdio
        };
        let mut recording = Self { transport, turns: Vec::new(), rest: Vec::new(), shared_streams };
        let mut by_exchange = HashMap::new();
        let mut by_id = HashMap::new();
        let mut latest = HashMap::new();
        let mut early = Vec::new();
        for (entry, raw) in entries {
            let link = entry.place.link;
            let next = recording.turns.len();
            let is_on_shared_stream = recording.shared_streams.get(&link) == Some(&entry.place.exchange);
            if matches!(entry.event, Event::Opened { .. }) || is_on_shared_stream && !is_played(&entry) {
                recording.rest.push((entry, raw));
                continue;
            }
            let message = entry.frame().and_then(Frame::message);
            let id_if = |kind| {
                message.filter(|sent| sent.kind == kind).and_then(|sent| Some((link, sent.id.clone()?)))
            };
            let is_from_client = entry.frame().is_some_and(|frame| frame.from == Side::Client);
            let at = match entry.place.exchange.filter(|_| !is_on_shared_stream) {
                Some(exchange) => Some(*by_exchange.entry(exchange).or_insert(next)),
                None if is_from_client => Some(next),
                None => id_if(Kind::Response).and_then(|id| by_id.get(&id)).or(latest.get(&link)).copied(),
            };
            if is_from_client && let Some(at) = at {
                if let Some(id) = id_if(Kind::Request) {
                    by_id.insert(id, at);
                }
                latest.insert(link, at);
            }
            match at.map(|at| recording.turns.get_mut(at)) {
                Some(Some(turn)) => turn.entries.push((entry, raw)),
                // What a server prints before it is asked anything goes with the first answer.
                Some(None) => recording
                    .turns
                    .push(Turn { entries: [(entry, raw)].into_iter().chain(early.drain(..)).collect() }),
                None => early.push((entry, raw)),
            }
        }
        if recording.turns.is_empty() {
            return Err(Error::file(path, &"the recording holds no request"));
        }
        Ok(recording)
    }

    pub fn transport(&self) -> Transport {
        self.transport
    }

    pub fn with_turns(&self, turns: Vec<Turn>) -> Self {
        Self {
            turns,
            transport: self.transport,
            rest: self.rest.clone(),
            shared_streams: self.shared_streams.clone(),
        }
    }

    /// Whether the server's answer to this turn came on the stream of HTTP+SSE.
    pub fn is_over_sse(&self, turn: &Turn) -> bool {
        self.shared_streams.contains_key(&turn.place().link)
    }

    /// The turns in which something other than a reply was sent at these times, after those that a client needs to get that far.
    pub fn stretch(&self, times: &RangeInclusive<Duration>) -> Self {
        const OPENING: [&str; 4] =
            ["server/discover", "initialize", "notifications/initialized", "tools/list"];
        let is_inside = |turn: &Turn| {
            let mut beginnings = turn.entries.iter().filter(|(entry, _)| {
                matches!(entry.event, Event::Request { .. })
                    || entry
                        .frame()
                        .is_some_and(|frame| frame.response().is_none() || frame.from == Side::Client)
            });
            beginnings.any(|(entry, _)| times.contains(&entry.at))
        };
        let links: HashSet<LinkId> =
            self.turns.iter().filter(|turn| is_inside(turn)).map(|turn| turn.place().link).collect();
        let mut openings = HashSet::new();
        let mut stretch = self.with_turns(Vec::new());
        for turn in self.turns.iter().filter(|turn| links.contains(&turn.place().link)) {
            let is_earlier = turn.entries.first().is_some_and(|(entry, _)| entry.at < *times.start());
            let cursor = turn.request().map(|request| request.params()["cursor"].to_string());
            let is_opening = is_earlier
                && OPENING.contains(&turn.method())
                && openings.insert((turn.place().link, turn.method(), cursor));
            if is_opening || is_inside(turn) {
                stretch.turns.push(turn.clone());
            }
        }
        stretch.rest.retain(|(entry, _)| links.contains(&entry.place.link));
        stretch
    }

    fn in_order(&self) -> Vec<&RawEntry> {
        let mut all: Vec<&RawEntry> =
            self.turns.iter().flat_map(|turn| &turn.entries).chain(&self.rest).collect();
        all.sort_by_key(|(entry, _)| entry.sequence);
        all
    }

    pub fn write(&self, path: &Path) -> Result<(), Error> {
        self.write_to(&Writer::replacing(path, Secrets::default())?, path)
    }

    pub fn write_to(&self, writer: &Writer, path: &Path) -> Result<(), Error> {
        for (entry, raw) in self.in_order() {
            writer.write(entry, Some(raw));
        }
        writer.flush().map_err(|cause| Error::file(path, &cause))
    }

    /// "3 exchanges, 812 bytes".
    pub fn size(&self) -> String {
        let bytes: usize = self.in_order().iter().map(|(_, raw)| raw.bytes.len()).sum();
        format!("{}, {bytes} bytes", text::count(self.turns.len(), "exchange"))
    }

    /// Holds both sides to the wire rules.
    pub fn judge(&self, settings: &Settings) -> Report {
        let ledger = Ledger::default();
        let recorder = recorder_judging(&[Side::Client, Side::Server], &ledger, settings);
        for (entry, raw) in self.in_order() {
            recorder.record_at(settings.started + entry.at, entry.place, entry.event.clone(), Some(raw));
        }
        recorder.judge_silences();
        Report::by_side(&ledger, Command::Replay, &settings.secrets).in_order(settings.shard)
    }
}
