//! One unit of a transport: a line, an HTTP body or the data of an SSE event.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::large;
use super::message::{Id, Kind, Message};
use super::sse::Fields;
use super::surrogates::without_lone_surrogates;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Client,
    Server,
}

impl Side {
    pub fn other(self) -> Self {
        match self {
            Self::Client => Self::Server,
            Self::Server => Self::Client,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Client => "client",
            Self::Server => "server",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Single,
    Batch,
    Blank,
    NotJson,
    /// Longer than [`super::MAX_MESSAGE`]; the content was thrown away.
    Oversized,
}

#[derive(Clone, Debug)]
pub struct Frame {
    pub from: Side,
    pub bytes: Vec<u8>,
    pub form: Form,
    pub messages: Vec<Message>,
    /// The other fields of the SSE event that carried the frame.
    pub event: Option<Fields>,
}

impl Frame {
    pub fn of(from: Side, json: Value) -> Self {
        let bytes = serde_json::to_vec(&json).unwrap_or_default();
        let (form, messages) = unpack(json);
        Self { from, bytes, form, messages, event: None }
    }

    /// Bad UTF-8 is read lossily, so that one damaged character is one finding and not a lost reply too.
    pub fn parse(from: Side, bytes: Vec<u8>) -> Self {
        let text = String::from_utf8_lossy(&bytes);
        let (form, mut messages) = read(&text);
        // A server may find such text unreadable, and then owes no response under its id.
        if from == Side::Client
            && bytes.len() < 1 << 20
            && (matches!(text, Cow::Owned(_)) || without_lone_surrogates(&text) != text)
        {
            for message in messages.iter_mut() {
                message.fully_parsed = false;
            }
        }
        Self { from, bytes, form, messages, event: None }
    }

    pub fn oversized(from: Side) -> Self {
        Self { from, bytes: Vec::new(), form: Form::Oversized, messages: Vec::new(), event: None }
    }

    /// An SSE event. Only `message` events carry protocol messages.
    pub fn of_event(fields: Fields, data: Vec<u8>) -> Self {
        let mut frame = Self::parse(Side::Server, data);
        if !fields.is_message() {
            frame.messages.clear();
        }
        Self { event: Some(fields), ..frame }
    }

    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.bytes)
    }

    /// The only message, unless this is a batch or no JSON.
    pub fn message(&self) -> Option<&Message> {
        if self.form == Form::Single { self.messages.first() } else { None }
    }

    /// The first response among its messages.
    pub fn response(&self) -> Option<&Message> {
        self.messages.iter().find(|message| message.kind == Kind::Response)
    }

    pub fn event_id(&self) -> Option<&str> {
        self.event.as_ref()?.id.as_deref().filter(|id| !id.is_empty())
    }
}

fn unpack(json: Value) -> (Form, Vec<Message>) {
    match json {
        Value::Array(batch) => (Form::Batch, batch.into_iter().map(Message::new).collect()),
        single => (Form::Single, vec![Message::new(single)]),
    }
}

fn read(text: &str) -> (Form, Vec<Message>) {
    if text.trim().is_empty() {
        return (Form::Blank, Vec::new());
    }
    if let Some(json) = large::abridged(text) {
        return (Form::Single, vec![Message { is_abridged: true, ..Message::new(json) }]);
    }
    let parsed = serde_json::from_str(text).or_else(|_| {
        // The grammar allows more than `Value` holds, and that is no fault of the peer's.
        serde_json::from_str::<IgnoredAny>(text)?;
        serde_json::from_str(&without_lone_surrogates(text))
    });
    let (form, mut messages) = match parsed {
        Ok(json) => unpack(json),
        Err(_) => match envelope(text) {
            Some(message) => (Form::Single, vec![message]),
            None => return (Form::NotJson, Vec::new()),
        },
    };
    if let [message] = messages.as_mut_slice()
        && message.json["id"].is_f64()
        && let Some(exact) = raw_members(text).and_then(|members| members.get("id")?.get().parse().ok())
    {
        message.id = Some(Id::Integer(exact));
    }
    (form, messages)
}

fn raw_members(text: &str) -> Option<HashMap<String, &RawValue>> {
    serde_json::from_str(text).ok()
}

/// Keeps the members that can be read, of a message that nests too deep or holds too large a number.
fn envelope(text: &str) -> Option<Message> {
    let members = raw_members(text)?.into_iter();
    let json = members.map(|(key, raw)| (key, serde_json::from_str(raw.get()).unwrap_or_else(|_| json!({}))));
    Some(Message { fully_parsed: false, ..Message::new(json.collect()) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Frame {
        Frame::parse(Side::Server, text.into())
    }

    fn id(text: &str) -> Id {
        parse(&format!(r#"{{"jsonrpc":"2.0","id":{text},"result":{{}}}}"#)).messages[0].id.clone().unwrap()
    }

    #[test]
    fn ids_stay_exact() {
        assert_ne!(id("9007199254740993"), id("9007199254740992"));
        assert_ne!(id("36893488147419103233"), id("36893488147419103232"));
        assert_ne!(id("1"), id("\"1\""));
        assert_eq!(id("1.0"), id("1"));
        assert!(!id("1.5").is_legal() && !id("null").is_legal());
    }

    #[test]
    fn legal_json_that_serde_cannot_hold_is_still_a_message() {
        let lone = parse(r#"{"jsonrpc":"2.0","id":1,"result":{"a":"\ud800 \\ud800 \ud83d\ude00"}}"#);
        assert_eq!(lone.messages[0].json["result"]["a"], "\u{fffd} \\ud800 \u{1f600}");
        let deep =
            parse(&format!(r#"{{"jsonrpc":"2.0","id":1,"result":{}{}}}"#, "[".repeat(999), "]".repeat(999)));
        assert_eq!((deep.messages[0].kind, deep.messages[0].fully_parsed), (Kind::Response, false));
    }

    #[test]
    fn forms_are_told_apart() {
        assert_eq!(parse(" ").form, Form::Blank);
        assert_eq!(parse("ready").form, Form::NotJson);
        assert_eq!(parse("[{}]").form, Form::Batch);
        assert_eq!(parse(r#"{"level":30,"error":"disk"}"#).messages[0].kind, Kind::Foreign);
    }
}
