//! Every wire rule, on a small conversation.

use std::time::Duration;

use http::{HeaderMap, Method};
use mcprove_core::ledger::Ledger;
use mcprove_core::report::Outcome;
use mcprove_core::transcript::{Ending, Event, Place};
use mcprove_core::wire::message::members;
use mcprove_core::wire::sse::Fields;
use mcprove_core::wire::{Frame, Id, Message, Revision, Side, Transport, headers, keys};
use mcprove_harness::engine::recorder_judging;
use mcprove_net::recorder::Recorder;
use mcprove_net::settings::Settings;
use mcprove_net::variables::insert_header;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::examples;
use crate::examples::{Example, yaml};

struct Player<'a> {
    example: &'a Example,
    recorder: Recorder,
    now: Instant,
    place: Place,
    /// Whether the current exchange has a status, and if so whether it is a stream.
    head: Option<bool>,
    event: Fields,
    session: Value,
}

impl Player<'_> {
    fn record(&self, event: Event) {
        self.recorder.record_at(self.now, self.place, event, None);
    }

    fn is_modern(&self) -> bool {
        self.example.revision == Revision::V2026_07_28
    }

    fn completed(&self, text: &str) -> Vec<u8> {
        let mut message = yaml(text);
        message["jsonrpc"] = "2.0".into();
        let added = match (message.get("id").and(message.get("method")), message.get("result")) {
            (Some(_), _) => {
                json!({ keys::PROTOCOL_VERSION: self.example.revision, keys::CLIENT_CAPABILITIES: {}, keys::CLIENT_INFO: { "name": "c", "version": "1" } })
            }
            (_, Some(_)) => json!({ "resultType": "complete" }),
            _ => json!({}),
        };
        for (key, value) in members(&added).filter(|_| self.is_modern()) {
            let place = if key == "resultType" {
                &mut message["result"][key]
            } else {
                &mut message["params"]["_meta"][key]
            };
            if place.is_null() {
                *place = value.clone();
            }
        }
        message.to_string().into()
    }

    fn request(&mut self, method: Method, message: Option<&Message>, changes: &Value) {
        let mirrored = message.filter(|_| self.is_modern()).map(|request| headers::mirror(request, &[]));
        let usual = json!({ "accept": "application/json, text/event-stream" });
        (self.place.exchange, self.head) = (Some(self.place.exchange.unwrap_or(0) + 1), None);
        let headers = header_map([&usual, &self.session, &mirrored.into_iter().flatten().collect(), changes]);
        self.record(Event::Request { method, target: "/mcp".into(), headers });
    }

    fn head(&mut self, status: &str, changes: &Value) {
        let headers = header_map([&json!({ "content-type": headers::EVENT_STREAM }), changes]);
        self.head = Some(headers::is_event_stream(&headers));
        self.record(Event::Response { status: status.parse().unwrap(), headers });
    }

    fn send(&mut self, from: Side, bytes: Vec<u8>, changes: &Value) {
        let mut frame = Frame::parse(from, bytes);
        if self.example.transport != Transport::Stdio && from == Side::Client {
            self.request(Method::POST, frame.message(), changes);
        } else if self.example.transport != Transport::Stdio {
            if self.head.is_none() {
                self.head("200", changes);
            }
            if self.head == Some(true) {
                frame = Frame::of_event(std::mem::take(&mut self.event), frame.bytes);
            }
        }
        self.record(Event::Frame(frame));
    }

    fn open(&mut self, capabilities: &Value) {
        let revision = self.example.revision;
        let info = json!({ "name": "n", "version": "1" });
        let side = |at: usize, key: &str| json!({ "protocolVersion": revision, "capabilities": capabilities[at], key: info });
        let (method, params) = if self.is_modern() {
            ("server/discover", json!({}))
        } else {
            ("initialize", side(0, "clientInfo"))
        };
        self.play(&format!("> {}", json!({ "id": "open", "method": method, "params": params })));
        self.play(&format!(
            "< {} ~ {{mcp-session-id: s}}",
            json!({ "id": "open", "result": side(1, "serverInfo") })
        ));
        if !self.is_modern() {
            self.session = json!({ headers::SESSION_ID: "s", headers::PROTOCOL_VERSION: revision });
            self.play("> {method: notifications/initialized}");
        }
    }

    fn play(&mut self, line: &str) {
        let (line, changes) =
            line.split_once(" ~ ").map_or((line, Value::Null), |(line, changes)| (line, yaml(changes)));
        let (verb, rest) = line.split_once(' ').unwrap_or((line, ""));
        let raw = || rest.replace('¶', "\n").split('¿').map(str::as_bytes).collect::<Vec<_>>().join(&0xff);
        match verb {
            "open" => self.open(&yaml(rest)),
            ">" => self.send(Side::Client, self.completed(rest), &changes),
            "<" => self.send(Side::Server, self.completed(rest), &changes),
            ">!" => self.send(Side::Client, raw(), &changes),
            "<!" => self.send(Side::Server, raw(), &changes),
            "GET" => self.request(Method::GET, None, &changes),
            "body" => self.record(Event::Frame(Frame::parse(Side::Client, self.completed(rest)))),
            "head" => self.head(rest.trim(), &changes),
            "event" => self.event = serde_json::from_value(yaml(rest)).unwrap(),
            "end" => {
                self.record(Event::Ended(serde_json::from_value(rest.into()).unwrap_or(Ending::Complete)))
            }
            "wait" => self.now += Duration::from_secs(rest.parse().unwrap()),
            "gave-up" => self.record(Event::GaveUp { from: Side::Client, id: Id::of(&yaml(rest)) }),
            _ => panic!("{}: {line}", self.example.id),
        }
    }
}

fn header_map<const N: usize>(layers: [&Value; N]) -> HeaderMap {
    let mut all = HeaderMap::new();
    for (name, value) in layers.into_iter().flat_map(members) {
        all.remove(name);
        if let Some(value) = value.as_str() {
            insert_header(&mut all, name, value).unwrap();
        }
    }
    all
}

fn outcome(example: &Example) -> Outcome {
    let ledger = Ledger::default();
    let recorder = recorder_judging(&[Side::Client, Side::Server], &ledger, &Settings::default());
    let place = Place::default();
    let mut player = Player {
        example,
        recorder,
        now: Instant::now(),
        place,
        head: None,
        event: Fields::default(),
        session: Value::Null,
    };
    player.record(Event::Opened {
        actor: String::new(),
        transport: example.transport,
        revision: Some(example.revision),
    });
    for line in &example.lines {
        player.play(line);
    }
    player.recorder.judge_silences();
    match ledger.contents().records.into_iter().find(|(key, _)| key.rule.as_str() == example.id) {
        Some((_, record)) if !record.violations.is_empty() => Outcome::Fail,
        Some((_, record)) if record.passed => Outcome::Pass,
        _ => Outcome::Skip,
    }
}

#[test]
fn each_conversation_has_its_outcome() {
    let examples = examples::read("wire", Transport::Stdio);
    let wrong = examples.iter().map(|example| (&example.id, example.wanted, outcome(example)));
    assert_eq!(wrong.filter(|(_, wanted, found)| wanted != found).collect::<Vec<_>>(), []);
}
