//! A transcript as turns: what the client sent, and all that the server sent for it.

use std::collections::HashMap;
use std::path::Path;

use mcprove_core::error::Error;
use mcprove_core::ledger::Ledger;
use mcprove_core::report::{Command, Report};
use mcprove_core::secrets::Secrets;
use mcprove_core::text;
use mcprove_core::transcript::file::{RawBytes, Writer};
use mcprove_core::transcript::{Entry, Event, file};
use mcprove_core::wire::{Frame, Kind, Message, Side, Transport};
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
    pub transport: Transport,
    pub turns: Vec<Turn>,
    /// What belongs to no turn: the opening of each link.
    rest: Vec<RawEntry>,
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

    /// As [`mcprove_net::serving::ClientRequest::method`] names it.
    pub fn method(&self) -> &str {
        match self.entries.first().map(|(entry, _)| &entry.event) {
            Some(Event::Request { method, .. }) if method != http::Method::POST => method.as_str(),
            _ => self.request().and_then(Message::method).unwrap_or_default(),
        }
    }
}

impl Recording {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut recording = Self { transport: Transport::Stdio, turns: Vec::new(), rest: Vec::new() };
        let mut by_exchange = HashMap::new();
        let mut by_id = HashMap::new();
        let mut latest = HashMap::new();
        let mut early = Vec::new();
        for (entry, raw) in file::read(path)? {
            let link = entry.place.link;
            let next = recording.turns.len();
            let frame = entry.frame().filter(|_| entry.place.exchange.is_none());
            let id = frame.and_then(Frame::message).and_then(|message| Some((link, message.id.clone()?)));
            let at = match (&entry.event, entry.place.exchange) {
                (Event::Opened { transport, .. }, _) => {
                    recording.transport = *transport;
                    recording.rest.push((entry, raw));
                    continue;
                }
                (_, Some(exchange)) => Some(*by_exchange.entry(exchange).or_insert(next)),
                (Event::Frame(frame), _) if frame.from == Side::Client => {
                    by_id.extend(
                        id.filter(|_| frame.message().is_some_and(|sent| sent.kind == Kind::Request))
                            .map(|id| (id, next)),
                    );
                    latest.insert(link, next);
                    Some(next)
                }
                _ => {
                    let is_response =
                        frame.and_then(Frame::message).is_some_and(|sent| sent.kind == Kind::Response);
                    id.filter(|_| is_response).and_then(|id| by_id.get(&id)).or(latest.get(&link)).copied()
                }
            };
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
        Self { turns, transport: self.transport, rest: self.rest.clone() }
    }

    fn in_order(&self) -> Vec<&RawEntry> {
        let mut all: Vec<&RawEntry> =
            self.turns.iter().flat_map(|turn| &turn.entries).chain(&self.rest).collect();
        all.sort_by_key(|(entry, _)| entry.sequence);
        all
    }

    pub fn write(&self, path: &Path) -> Result<(), Error> {
        let writer = Writer::replacing(path, Secrets::default())?;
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
