//! Mutated JSON-RPC, headers and chunking, each followed by a valid request.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    lab::{Counts, Lab},
    oracle::{CRASH, HANG},
    pump::{Case, Source},
};
use crate::{
    checks::UNKNOWN_NAME,
    monitor::Violation,
    session::{Session, offer},
    template,
    transport::{Chunking, Outgoing, Reply, Transport},
    wire::{
        headers,
        message::{self, items, members},
    },
};

pub const NAME: &str = "(frames)";
const PAUSE_MS: u64 = 1;

/// The rules that hold whatever was sent. For the others, nonsense excuses too much.
const UNCONDITIONAL: [&str; 7] = [
    "stdio.stdout.clean",
    "stdio.framing",
    "jsonrpc.envelope",
    "jsonrpc.utf8",
    "jsonrpc.error.shape",
    "jsonrpc.response.result-xor-error",
    "framing.event-complete",
];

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
                all.get_mut(&key).into_iter().for_each(|member| self.mutate(member, depth + 1));
            }
            _ => *value = self.odd_value(),
        }
    }

    fn damage(&mut self, bytes: &mut Vec<u8>) {
        let (at, length) = (self.random.usize(..=bytes.len()), bytes.len());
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

    fn odd_header(&mut self) -> Value {
        let names = [
            "content-type",
            "accept",
            headers::PROTOCOL_VERSION,
            headers::SESSION_ID,
            headers::METHOD,
            headers::NAME,
            headers::LAST_EVENT_ID,
        ];
        let values = json!([
            null,
            "",
            "*/*",
            "text/plain",
            "application/json; charset=none",
            ";;=",
            "=?base64?!?=",
            "é",
            "9".repeat(5_000)
        ]);
        json!({ names[self.random.usize(..names.len())]: self.random.choice(items(&values)) })
    }
}

impl Source for Frames {
    fn name(&self) -> &str {
        NAME
    }

    /// The input is the body of a `raw` step.
    fn next(&mut self, session: &Session, number: u64) -> Option<Case> {
        let mut message = self.sound_message(session, number);
        (0..self.random.u8(..3)).for_each(|_| self.mutate(&mut message, 0));
        if self.random.u8(..12) == 0 {
            message = json!([message, self.odd_value()]);
        }
        let mut bytes = message.to_string().into_bytes();
        if self.random.u8(..3) == 0 {
            self.damage(&mut bytes);
        }
        let cut = (self.random.u8(..16) == 0).then(|| self.random.usize(..=bytes.len()));
        let mut input = match String::from_utf8(bytes) {
            Ok(text) => json!({ "text": text }),
            Err(binary) => json!({ "base64": BASE64_STANDARD.encode(binary.as_bytes()) }),
        };
        cut.into_iter().for_each(|cut| input["cuts"] = json!([cut]));
        if session.transport() != Transport::Stdio && self.random.u8(..4) == 0 {
            input["headers"] = self.odd_header();
        }
        Some(Case { number, input, breach: None })
    }

    fn outgoing(&self, session: &Session, Case { input, .. }: &Case) -> Vec<Outgoing> {
        let binary = || BASE64_STANDARD.decode(input["base64"].as_str()?).ok();
        let bytes = input["text"].as_str().map(Vec::from).or_else(binary).unwrap_or_default();
        let cuts = items(&input["cuts"]).iter().filter_map(Value::as_u64);
        let chunking =
            Chunking { cuts: cuts.map(|cut| (cut as usize, Duration::from_millis(PAUSE_MS))).collect() };
        let headers =
            members(&input["headers"]).map(|(name, value)| (name.clone(), value.as_str().map(Vec::from)));
        vec![Outgoing { chunking, headers: headers.collect(), ..Outgoing::raw(bytes) }, session.sentinel()]
    }

    fn step(&self, _: &Session, input: &Value) -> Value {
        json!({ "raw": template::literal(input) })
    }

    fn admits(&self, _: &Case, simpler: &Value) -> bool {
        simpler.get("text").or(simpler.get("base64")).is_some()
    }

    fn judge(
        &mut self,
        _: &Case,
        reply: Option<&Reply>,
        _: &mut Counts,
    ) -> Option<(&'static str, Violation)> {
        self.answered += u64::from(reply.is_some_and(|reply| !reply.is_turned_away()));
        None
    }

    fn heeds(&self, rule: &str) -> bool {
        UNCONDITIONAL.contains(&rule)
    }

    fn conclude(&self, lab: &mut Lab<'_>, _: &mut Counts) {
        lab.pass(NAME, [CRASH, HANG].into_iter().filter(|_| self.answered > 0));
    }
}
