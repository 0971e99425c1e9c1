//! Mutated JSON-RPC, headers and chunking, each followed by a valid request.

use std::time::Duration;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use fastrand::Rng;
use mcprove_core::catalogue::RuleId;
use mcprove_core::script::{Action, HeaderEdits, RawInput, Step};
use mcprove_core::template;
use mcprove_core::wire::message::{items, members};
use mcprove_core::wire::{Transport, headers, message};
use mcprove_net::session::{Session, offer};
use mcprove_net::transport::{Chunking, Outgoing, Reply};
use serde::Deserialize;
use serde_json::{Value, json};

use super::oracle::Suspicion;
use super::pipeline::{Case, CaseSource};
use super::run::{Counts, FuzzRun};
use crate::probes::UNKNOWN_NAME;

pub const NAME: &str = "(frames)";
const PAUSE_MS: u64 = 1;

pub struct Frames {
    random: Rng,
    answered: u64,
}

impl Frames {
    pub fn new(seed: u64) -> Self {
        Self { random: Rng::with_seed(seed), answered: 0 }
    }

    /// None names a real tool, so no mutation can do harm.
    fn sound_message(&mut self, session: &Session, number: u64) -> Value {
        let reference = json!({ "type": "ref/prompt", "name": UNKNOWN_NAME });
        let (method, params) = match self.random.u8(..12) {
            0 => (session.sentinel_method(), json!({})),
            1 => ("tools/list", json!({ "cursor": "mcprove" })),
            2 | 3 => (
                "tools/call",
                json!({ "name": UNKNOWN_NAME, "arguments": { "a": [1] }, "_meta": { "progressToken": number } }),
            ),
            4 => ("prompts/get", json!({ "name": UNKNOWN_NAME, "arguments": { "a": "b" } })),
            5 => ("resources/read", json!({ "uri": "mcprove://none" })),
            6 => {
                ("completion/complete", json!({ "ref": reference, "argument": { "name": "a", "value": "" } }))
            }
            7 => ("logging/setLevel", json!({ "level": "error" })),
            8 => {
                return message::notification(
                    "notifications/cancelled",
                    json!({ "requestId": "none", "reason": "r" }),
                );
            }
            9 => {
                return message::notification(
                    "notifications/progress",
                    json!({ "progressToken": "none", "progress": 1 }),
                );
            }
            10 => return message::success(&"none".into(), json!({})),
            _ if session.transport() == Transport::Http => {
                ("initialize", offer(session.revision().as_str(), &session.actor))
            }
            _ => return message::failure(&"none".into(), -1, "none"),
        };
        let mut request = session.message(method, params);
        request["id"] = format!("frame-{number}").into();
        request
    }

    /// No number here is a small integer, which could be taken for the id of the valid request.
    fn odd_value(&mut self) -> Value {
        let all = json!([null, true, 0, -1, 1.5, 1e308, 18_446_744_073_709_551_615_u64, "", " ", "2.0", "é😀\u{2028}\0", [], [[]], [null], {}, { "": {} }]);
        match self.random.u8(..24) {
            0 => "x".repeat(70_000).into(),
            _ => self.random.choice(items(&all)).cloned().unwrap_or_default(),
        }
    }

    fn mutate(&mut self, value: &mut Value, depth: u8) {
        let keys: Vec<String> = members(value).map(|(key, _)| key.clone()).collect();
        match (self.random.choice(keys), self.random.u8(..8), value.as_object_mut()) {
            (Some(key), 0, Some(all)) => drop(all.shift_remove(&key)),
            (_, 1, Some(all)) => {
                let keys = ["id", "method", "params", "result", "error", "_meta", "mcprove", ""];
                all.insert(keys[self.random.usize(..keys.len())].into(), self.odd_value());
            }
            (Some(key), 2.., Some(all)) if depth == 0 || self.random.u8(..4) > 0 => {
                if let Some(member) = all.get_mut(&key) {
                    self.mutate(member, depth + 1);
                }
            }
            _ => *value = self.odd_value(),
        }
    }

    fn damage(&mut self, bytes: &mut Vec<u8>) {
        let at = self.random.usize(..=bytes.len());
        let length = bytes.len();
        let stray: [&[u8]; 10] =
            [b"\"", b"\\", b"{", b"]", b",", b"\0", b"\r", b"\xff", b"\\ud800", b"\xef\xbb\xbf"];
        match self.random.u8(..5) {
            0 => bytes.truncate(at.max(1)),
            1 => drop(bytes.drain(at..length.min(at + self.random.usize(1..9)))),
            2 => bytes.extend_from_within(..),
            3 => drop(bytes.splice(..0, stray[self.random.usize(..stray.len())].iter().copied())),
            _ => drop(bytes.splice(at..at, stray[self.random.usize(..stray.len())].iter().copied())),
        }
    }

    fn odd_header(&mut self) -> HeaderEdits {
        let names = [
            "content-type",
            "accept",
            headers::PROTOCOL_VERSION,
            headers::SESSION_ID,
            headers::METHOD,
            headers::NAME,
            headers::LAST_EVENT_ID,
        ];
        let long = "9".repeat(5_000);
        let values =
            ["", "*/*", "text/plain", "application/json; charset=none", ";;=", "=?base64?!?=", "é", &long];
        // One past the end removes the header.
        let value = values.get(self.random.usize(..=values.len())).map(|value| (*value).to_owned());
        [(names[self.random.usize(..names.len())].to_owned(), value)].into()
    }
}

fn as_raw(input: &Value) -> RawInput {
    RawInput::deserialize(input).unwrap_or_default()
}

impl CaseSource for Frames {
    fn name(&self) -> &str {
        NAME
    }

    /// The input is the body of a `raw` step, as JSON so that it can be shrunk.
    fn next(&mut self, session: &Session, number: u64) -> Option<Case> {
        let mut message = self.sound_message(session, number);
        for _ in 0..self.random.u8(..3) {
            self.mutate(&mut message, 0);
        }
        if self.random.u8(..12) == 0 {
            message = json!([message, self.odd_value()]);
        }
        let mut bytes = message.to_string().into_bytes();
        if self.random.u8(..3) == 0 {
            self.damage(&mut bytes);
        }
        let mut raw = RawInput::default();
        if self.random.u8(..16) == 0 {
            raw.cuts.push(self.random.usize(..=bytes.len()));
        }
        match String::from_utf8(bytes) {
            Ok(text) => raw.text = Some(text),
            Err(binary) => raw.base64 = Some(BASE64_STANDARD.encode(binary.as_bytes())),
        }
        if session.transport() != Transport::Stdio && self.random.u8(..4) == 0 {
            raw.headers = self.odd_header();
        }
        Some(Case { number, input: json!(raw), breach: None })
    }

    fn outgoing(&self, session: &Session, case: &Case) -> Vec<Outgoing> {
        let raw = as_raw(&case.input);
        let bytes = raw.text.clone().map_or_else(|| raw.decoded().unwrap_or_default(), String::into_bytes);
        let chunking =
            Chunking { cuts: raw.cuts.iter().map(|cut| (*cut, Duration::from_millis(PAUSE_MS))).collect() };
        let headers =
            raw.headers.into_iter().map(|(name, value)| (name, value.map(String::into_bytes))).collect();
        vec![Outgoing { chunking, headers, ..Outgoing::raw(bytes) }, session.sentinel()]
    }

    fn step(&self, _: &Session, input: &Value) -> Step {
        Action::Raw(as_raw(&template::literal(input))).into()
    }

    fn admits(&self, _: &Case, simpler: &Value) -> bool {
        let raw = as_raw(simpler);
        raw.text.is_some() || raw.base64.is_some() && raw.decoded().is_ok()
    }

    fn judge(&mut self, _: &Case, reply: Option<&Reply>, _: &mut Counts) -> Option<Suspicion> {
        self.answered += u64::from(reply.is_some());
        None
    }

    fn conclude(&self, run: FuzzRun<'_>, _: &mut Counts) {
        if self.answered > 0 {
            run.pass(RuleId::FuzzCrash, NAME);
            run.pass(RuleId::FuzzHang, NAME);
        }
    }
}
