//! A transcript as turns: what the client sent, and all that the server sent for it.

use std::{collections::HashMap, path::Path};

use crate::{
    Error, Report,
    transcript::{
        Entry, Event, Recorder, Secrets,
        file::{self, Spelling, Writer},
    },
    transport::Transport,
    wire::{Frame, Kind, Message, Side},
};

pub type Spelled = (Entry, Spelling);

#[derive(Clone)]
pub struct Turn {
    /// The HTTP request, the client's frame, and what the server did, in order.
    pub entries: Vec<Spelled>,
}

#[derive(Clone)]
pub struct Recording {
    pub transport: Transport,
    pub turns: Vec<Turn>,
    /// What belongs to no turn: the opening of each link.
    rest: Vec<Spelled>,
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

    /// As [`crate::serving::Asked::method`] names it.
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
        let (mut by_exchange, mut by_id, mut latest) = (HashMap::new(), HashMap::new(), HashMap::new());
        let mut early = Vec::new();
        for (entry, spelling) in file::read(path)? {
            let (link, next) = (entry.place.link, recording.turns.len());
            let frame = entry.frame().filter(|_| entry.place.exchange.is_none());
            let id = frame.and_then(Frame::message).and_then(|message| Some((link, message.id.clone()?)));
            let at = match (&entry.event, entry.place.exchange) {
                (Event::Opened { transport, .. }, _) => {
                    recording.transport = *transport;
                    recording.rest.push((entry, spelling));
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
                Some(Some(turn)) => turn.entries.push((entry, spelling)),
                // What a server prints before it is asked anything goes with the first answer.
                Some(None) => recording
                    .turns
                    .push(Turn { entries: [(entry, spelling)].into_iter().chain(early.drain(..)).collect() }),
                None => early.push((entry, spelling)),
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

    fn in_order(&self) -> Vec<&Spelled> {
        let mut all: Vec<&Spelled> =
            self.turns.iter().flat_map(|turn| &turn.entries).chain(&self.rest).collect();
        all.sort_by_key(|(entry, _)| entry.sequence);
        all
    }

    pub fn write(&self, path: &Path) -> Result<(), Error> {
        let writer = Writer::replacing(path, Secrets::default())?;
        self.in_order()
            .into_iter()
            .for_each(|(entry, spelling)| writer.write(entry, Some(spelling), std::time::Instant::now()));
        writer.flush().map_err(|cause| Error::file(path, &cause))
    }

    /// "3 exchanges, 812 bytes".
    pub fn size(&self) -> String {
        let bytes: usize = self.in_order().iter().map(|(_, spelling)| spelling.bytes.len()).sum();
        format!("{}, {bytes} bytes", crate::report::text::count(self.turns.len(), "exchange"))
    }

    /// Holds both sides to the wire rules.
    pub fn judge(&self, settings: &crate::target::Settings) -> Report {
        let (recorder, start) = (
            Recorder::new(&[Side::Client, Side::Server], settings.transcript.clone()),
            std::time::Instant::now(),
        );
        for (entry, spelling) in self.in_order() {
            recorder.record_at(start + entry.at, entry.place, entry.event.clone(), Some(spelling));
        }
        Report::by_side(recorder.close(), &settings.secrets).finished("replay", settings.shard)
    }
}
