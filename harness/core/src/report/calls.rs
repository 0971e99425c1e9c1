//! The evidence of a finding as calls with their replies, for people.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::secrets::Secrets;
use crate::text::sanitize_lines;
use crate::transcript::Entry;
use crate::wire::message::texts;
use crate::wire::{Kind, Message, Side};

const MAX_CALLS: usize = 24;
const MAX_CHARACTERS: usize = 1_500;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShownCall {
    /// The tool, or else the method.
    pub name: String,
    pub arguments: String,
    /// `None` if none came.
    pub reply: Option<String>,
    pub refused: bool,
    pub start_ms: f64,
    pub end_ms: Option<f64>,
}

fn readable_reply(response: &Message) -> String {
    match (response.error(), response.result()) {
        (Some(error), _) => {
            format!("error {}: {}", error["code"], error["message"].as_str().unwrap_or_default())
        }
        (_, Some(result)) if texts(result).next().is_some() => texts(result).collect::<Vec<_>>().join("\n"),
        (_, result) => format!("{:#}", result.unwrap_or(&Value::Null)),
    }
}

pub fn calls_in(evidence: &[Arc<Entry>], secrets: &Secrets) -> Vec<ShownCall> {
    let messages = |side: Side, kind: Kind| {
        let frames = evidence.iter().filter_map(move |entry| {
            Some((entry, entry.frame().filter(|frame| frame.from == side)?.message()?))
        });
        frames.filter(move |(_, message)| message.kind == kind)
    };
    let sanitized = |text: &str| sanitize_lines(text, secrets, MAX_CHARACTERS);
    let milliseconds = |entry: &Entry| entry.at.as_micros() as f64 / 1e3;
    let mut calls: Vec<ShownCall> = Vec::new();
    for (entry, request) in messages(Side::Client, Kind::Request).take(MAX_CALLS) {
        let is_own = |(later, response): &(&Arc<Entry>, &Message)| {
            later.place.link == entry.place.link && response.id == request.id
        };
        let response = messages(Side::Server, Kind::Response).find(is_own);
        let is_call = request.is("tools/call");
        let arguments = if is_call { &request.params()["arguments"] } else { request.params() };
        let name = if is_call { request.subject() } else { request.method() };
        calls.push(ShownCall {
            name: sanitized(name.unwrap_or_default()),
            arguments: if arguments.is_null() { String::new() } else { sanitized(&arguments.to_string()) },
            reply: response.map(|(_, response)| sanitized(&readable_reply(response))),
            refused: response
                .is_some_and(|(_, reply)| reply.error().is_some() || reply.json["result"]["isError"] == true),
            start_ms: milliseconds(entry),
            end_ms: response.map(|(later, _)| milliseconds(later)),
        });
    }
    calls.dedup_by(|a, b| a.start_ms == b.start_ms && a.arguments == b.arguments && a.end_ms == b.end_ms);
    calls
}
