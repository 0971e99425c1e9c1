//! The transcript on disk: a version line, then one JSON line for each entry.

use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};

use super::tail::Tail;
use super::{Ending, Entry, Event, ExchangeId, LinkId, Place};
use crate::error::Error;
use crate::files;
use crate::files::Replacement;
use crate::secrets::{Secrets, credentials};
use crate::sync::Locked;
use crate::wire::sse::{Fields, Parser, SseEvent};
use crate::wire::{Frame, Id, Revision, Side, Transport};

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Heading {
    transcript: u64,
}

/// Bytes as text where they are UTF-8, and as Base64 otherwise.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Binary { base64: String },
}

/// How a frame was spelled and cut on the wire, which only the proxy can see.
#[derive(Clone, Debug, Default)]
pub struct RawBytes {
    /// The frame with its line ending or SSE fields, and any comments before it.
    pub bytes: Vec<u8>,
    /// For each read that ended inside those bytes: its end, and the milliseconds until the next.
    pub cuts: Vec<(usize, u64)>,
}

#[derive(Serialize, Deserialize)]
struct StoredLine {
    ms: f64,
    link: LinkId,
    #[serde(skip_serializing_if = "Option::is_none")]
    exchange: Option<ExchangeId>,
    #[serde(flatten)]
    what: StoredEvent,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum StoredEvent {
    Opened { actor: String, transport: Transport, revision: Option<Revision> },
    Request { method: String, target: String, headers: Vec<(String, String)> },
    Response { status: u16, headers: Vec<(String, String)> },
    Frame(StoredFrame),
    Ended(Ending),
    GaveUp { from: Side, id: String },
    Down(String),
}

#[derive(Serialize, Deserialize)]
struct StoredFrame {
    from: Side,
    data: Content,
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<Fields>,
    #[serde(skip_serializing_if = "Option::is_none")]
    wire: Option<Content>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    cuts: Vec<(usize, u64)>,
}

/// What follows a frame's data where no spelling is stored.
fn line_ending(exchange: Option<ExchangeId>) -> &'static [u8] {
    if exchange.is_none() { b"\n" } else { b"" }
}

impl Content {
    fn redacted(bytes: &[u8], secrets: &Secrets) -> Self {
        match String::from_utf8(secrets.redact_bytes(bytes)) {
            Ok(text) => Self::Text(text),
            Err(binary) => Self::Binary { base64: BASE64_STANDARD.encode(binary.as_bytes()) },
        }
    }

    fn into_bytes(self) -> Option<Vec<u8>> {
        match self {
            Self::Text(text) => Some(text.into()),
            Self::Binary { base64 } => BASE64_STANDARD.decode(base64).ok(),
        }
    }
}

/// Writes whole lines, so that a killed process leaves a file that opens. Clones share the file.
#[derive(Clone)]
pub struct Writer {
    state: Arc<Mutex<Buffered>>,
    secrets: Secrets,
}

#[derive(Default)]
struct Buffered {
    file: Option<File>,
    /// Puts the file in the place of an older one, once a server has spoken.
    replacement: Option<Replacement>,
    tail: Option<Tail>,
    lines: Vec<u8>,
    failure: Option<io::Error>,
}

impl Writer {
    /// Replaces the file at `path`, but only once there is something to replace it with.
    pub fn replacing(path: &Path, secrets: Secrets) -> Result<Self, Error> {
        if files::is_device(path) {
            return Ok(Self::beside(path, secrets)?.1);
        }
        let (replacement, file) = Replacement::begin(path).map_err(|cause| Error::file(path, &cause))?;
        Ok(Self::to(file, Some(replacement), secrets))
    }

    /// Keeps every earlier recording, since hosts restart their servers and start them twice. Returns the name that it took.
    pub fn beside(path: &Path, secrets: Secrets) -> Result<(std::path::PathBuf, Self), Error> {
        let (path, file) = files::claim_unused(path)?;
        let writer = Self::to(file, None, secrets);
        // Its first line now shows that the file is taken, and on Windows the lock would keep readers out.
        if let Some(file) = &writer.state.locked().file {
            file.unlock().ok();
        }
        Ok((path, writer))
    }

    fn to(file: File, replacement: Option<Replacement>, secrets: Secrets) -> Self {
        let lines = format!("{{\"transcript\":{VERSION}}}\n").into_bytes();
        let mut state = Buffered { file: Some(file), replacement, tail: None, lines, failure: None };
        state.flush();
        Self { state: Arc::new(state.into()), secrets }
    }

    /// One that writes nothing, and can keep a tail.
    pub fn without_file(secrets: Secrets) -> Self {
        Self { state: Arc::default(), secrets }
    }

    pub fn keep_tail(&self) {
        self.state.locked().tail.get_or_insert_default();
    }

    pub fn take_tail(&self) -> Tail {
        self.state.locked().tail.take().unwrap_or_default()
    }

    pub fn write(&self, entry: &Entry, raw: Option<&RawBytes>) {
        self.secrets.learn(credentials_in(&entry.event));
        let ms = entry.at.as_micros() as f64 / 1e3;
        let line = StoredLine {
            ms,
            link: entry.place.link,
            exchange: entry.place.exchange,
            what: self.stored(entry, raw),
        };
        let state = &mut *self.state.locked();
        if let Some(tail) = &mut state.tail {
            tail.push(entry, &self.secrets);
        }
        if state.file.is_some() && serde_json::to_writer(&mut state.lines, &line).is_ok() {
            state.lines.push(b'\n');
        }
        let is_from_server =
            entry.status().is_some() || entry.frame().is_some_and(|frame| frame.from == Side::Server);
        if is_from_server && let Some(Err(failure)) = state.replacement.take().map(Replacement::persist) {
            state.failure = Some(failure);
        }
        if state.lines.len() > 64 << 10 {
            state.flush();
        }
    }

    /// Also reports an earlier write that failed.
    pub fn flush(&self) -> io::Result<()> {
        let state = &mut *self.state.locked();
        state.flush();
        state.failure.take().map_or(Ok(()), Err)
    }

    fn stored(&self, entry: &Entry, raw: Option<&RawBytes>) -> StoredEvent {
        let secrets = &self.secrets;
        let pairs = |headers: &HeaderMap| {
            let pair = |(name, value): (&HeaderName, &HeaderValue)| {
                let value = String::from_utf8_lossy(value.as_bytes());
                (name.to_string(), secrets.redact(&value))
            };
            headers.iter().map(pair).collect()
        };
        match &entry.event {
            Event::Opened { actor, transport, revision } => {
                StoredEvent::Opened { actor: actor.clone(), transport: *transport, revision: *revision }
            }
            Event::Request { method, target, headers } => StoredEvent::Request {
                method: method.to_string(),
                headers: pairs(headers),
                target: secrets.redact(target),
            },
            Event::Response { status, headers } => {
                StoredEvent::Response { status: status.as_u16(), headers: pairs(headers) }
            }
            Event::Frame(frame) => StoredEvent::Frame(StoredFrame {
                from: frame.from,
                data: Content::redacted(&frame.bytes, secrets),
                event: frame.event.clone(),
                wire: raw
                    .filter(|raw| {
                        raw.bytes.strip_suffix(line_ending(entry.place.exchange)) != Some(&frame.bytes)
                    })
                    .map(|raw| Content::redacted(&raw.bytes, secrets)),
                cuts: raw.map(|raw| raw.cuts.clone()).unwrap_or_default(),
            }),
            Event::Ended(Ending::Undelivered(cause)) => {
                StoredEvent::Ended(Ending::Undelivered(secrets.redact(cause)))
            }
            Event::Ended(ending) => StoredEvent::Ended(ending.clone()),
            Event::GaveUp { from, id } => StoredEvent::GaveUp { from: *from, id: id.to_string() },
            Event::Down(how) => StoredEvent::Down(secrets.redact(how)),
        }
    }
}

/// The credentials that pass by in HTTP: in a query, in headers, and in the forms and replies of OAuth.
fn credentials_in(event: &Event) -> Vec<String> {
    let in_query =
        |url: &str| url.split(['?', '#']).skip(1).flat_map(credentials::in_form).collect::<Vec<_>>();
    let in_headers = |headers: &HeaderMap| {
        let mut found = Vec::new();
        for (name, value) in headers {
            let value = String::from_utf8_lossy(value.as_bytes());
            if name == http::header::LOCATION || name == http::header::REFERER {
                found.extend(in_query(&value));
            } else if credentials::suggests_secret(name.as_str()) {
                found.extend(credentials::in_variable(name.as_str(), &value));
            }
        }
        found
    };
    match event {
        Event::Request { target, headers, .. } => [in_query(target), in_headers(headers)].concat(),
        Event::Response { headers, .. } => in_headers(headers),
        Event::Frame(frame) if frame.bytes.len() > 64 << 10 => Vec::new(),
        Event::Frame(frame) => match frame.message() {
            Some(message) if message.json.get("jsonrpc").is_none() => {
                credentials::in_oauth_json(&message.json)
            }
            None if frame.from == Side::Client && !frame.bytes.starts_with(b"{") => {
                credentials::in_form(&frame.text())
            }
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

impl Buffered {
    fn flush(&mut self) {
        if let Some(Err(failure)) = self.file.as_mut().map(|file| file.write_all(&self.lines)) {
            self.failure = Some(failure);
        }
        self.lines.clear();
    }
}

impl Drop for Buffered {
    fn drop(&mut self) {
        self.flush();
    }
}

/// A century. A later time comes from a damaged file, and could overflow the clock.
const LONGEST_RECORDING: Duration = Duration::from_secs(100 * 365 * 24 * 3_600);

/// Reads a transcript. A last line that was cut short is dropped.
pub fn read(path: &Path) -> Result<Vec<(Entry, RawBytes)>, Error> {
    let refuse =
        |line: u64, why: &dyn std::fmt::Display| Error::Usage(format!("{}:{line}: {why}", path.display()));
    let file = File::open(path).map_err(|cause| Error::file(path, &cause))?;
    let mut lines = (1..).zip(BufReader::new(file).split(b'\n')).peekable();
    let first = lines.next().and_then(|(_, line)| String::from_utf8(line.ok()?).ok()).unwrap_or_default();
    match serde_json::from_str(files::without_bom(&first)) {
        Ok(Heading { transcript }) => {
            files::require_version("transcript", &transcript.into()).map_err(|why| refuse(1, &why))?
        }
        Err(_) => return Err(refuse(1, &"this is no transcript, which starts with {\"transcript\":1}")),
    }
    let mut entries = Vec::new();
    while let Some((number, line)) = lines.next() {
        let line = line.map_err(|cause| Error::file(path, &cause))?;
        match serde_json::from_slice::<StoredLine>(&line) {
            Ok(line) => {
                entries.push(line.restored(number).ok_or_else(|| refuse(number, &"the entry is damaged"))?)
            }
            Err(_) if lines.peek().is_none() || line.trim_ascii().is_empty() => {}
            Err(cause) => return Err(refuse(number, &cause)),
        }
    }
    Ok(entries)
}

impl StoredLine {
    fn restored(self, sequence: u64) -> Option<(Entry, RawBytes)> {
        let map = |pairs: Vec<(String, String)>| -> Option<HeaderMap> {
            pairs.into_iter().map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?))).collect()
        };
        let mut raw = RawBytes::default();
        let event = match self.what {
            StoredEvent::Opened { actor, transport, revision } => {
                Event::Opened { actor, transport, revision }
            }
            StoredEvent::Request { method, target, headers } => {
                Event::Request { method: method.parse().ok()?, target, headers: map(headers)? }
            }
            StoredEvent::Response { status, headers } => {
                Event::Response { status: status.try_into().ok()?, headers: map(headers)? }
            }
            StoredEvent::Frame(StoredFrame { from, data, mut event, wire, cuts }) => {
                let data = data.into_bytes()?;
                let ending = line_ending(self.exchange);
                let plain =
                    || event.as_ref().map_or_else(|| [&data, ending].concat(), |fields| fields.spell(&data));
                let bytes = wire.map_or_else(|| Some(plain()), Content::into_bytes)?;
                if let Some(fields) = &mut event {
                    // Only the event's bytes tell empty data from none.
                    let parsed = Parser::default().next(&mut bytes.as_slice());
                    fields.lacks_data = matches!(parsed, Ok(Some(SseEvent { data: None, .. })));
                }
                raw = RawBytes { bytes, cuts };
                Event::Frame(match event {
                    Some(fields) => Frame::of_event(fields, data),
                    None => Frame::parse(from, data),
                })
            }
            StoredEvent::Ended(ending) => Event::Ended(ending),
            StoredEvent::GaveUp { from, id } => {
                Event::GaveUp { from, id: Id::of(&serde_json::from_str(&id).ok()?) }
            }
            StoredEvent::Down(how) => Event::Down(how),
        };
        let place = Place { link: self.link, exchange: self.exchange, ..Place::default() };
        let at = Duration::try_from_secs_f64(self.ms / 1e3).ok().filter(|at| *at <= LONGEST_RECORDING)?;
        Some((Entry { sequence, at, place, event }, raw))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn restored(ms: f64, frame: Value) -> Option<Entry> {
        let line = json!({ "ms": ms, "link": 1, "exchange": 1, "frame": frame });
        Some(serde_json::from_value::<StoredLine>(line).unwrap().restored(1)?.0)
    }

    #[test]
    fn a_time_that_no_clock_can_hold_is_damage() {
        let frame = json!({ "from": "client", "data": "{}" });
        assert!(restored(2.0, frame.clone()).is_some());
        assert!(restored(1.5e22, frame).is_none());
    }

    #[test]
    fn an_event_with_no_data_is_not_read_as_one_with_empty_data() {
        for (wire, lacks_data) in [("id: 1\n\n", true), ("id: 1\ndata:\n\n", false)] {
            let entry =
                restored(0.0, json!({ "from": "server", "data": "", "event": { "id": "1" }, "wire": wire }));
            assert_eq!(entry.unwrap().frame().unwrap().event.as_ref().unwrap().lacks_data, lacks_data);
        }
    }
}
