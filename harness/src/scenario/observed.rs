//! What a step brought back, in the form that assertions read.

use std::{sync::Arc, time::Duration};

use http::HeaderMap;
use serde_json::{Value, json};

use crate::{
    transcript::Entry,
    transport::{NoReply, Reply},
    wire::message::texts,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Answered {
    #[default]
    Done,
    Refused,
    /// A missing token, a rate limit or a gateway's error, which says nothing about the request.
    TurnedAway,
    /// It may or may not have happened.
    Silent,
}

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub answered: Answered,
    /// What `$` stands for.
    pub subject: Value,
    /// How many of its members come before those that mcprove adds. `None` if it adds none.
    pub own_count: Option<usize>,
    /// For "actual" in a finding.
    pub summary: String,
    pub elapsed: Duration,
    pub entry: Option<Arc<Entry>>,
}

pub fn header_values(headers: &HeaderMap) -> Value {
    headers.iter().map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes()))).collect()
}

pub fn answered_by(status: u16) -> Answered {
    match status {
        401 | 429 | 502..=504 => Answered::TurnedAway,
        400.. => Answered::Refused,
        _ => Answered::Done,
    }
}

impl Observed {
    pub fn of(subject: Value, answered: Answered) -> Self {
        Self {
            answered,
            summary: subject.to_string(),
            own_count: subject.as_object().map(serde_json::Map::len),
            subject,
            ..Self::default()
        }
    }

    /// The subject without the members that mcprove adds.
    pub fn own(&self) -> Value {
        match self.own_count {
            Some(count) => crate::wire::message::members(&self.subject)
                .take(count)
                .map(|(key, member)| (key, member.clone()))
                .collect(),
            None => self.subject.clone(),
        }
    }

    pub fn silent(why: &dyn std::fmt::Display) -> Self {
        Self { answered: Answered::Silent, summary: why.to_string(), ..Self::default() }
    }

    /// The result, or `{error}`, with `text`, `json` and `http` added. Without `whole`, a very large one is abridged.
    pub fn of_reply(outcome: Result<Reply, NoReply>, whole: bool) -> Self {
        let reply = match outcome {
            Ok(reply) => reply,
            Err(silence) => return Self::silent(&silence),
        };
        let own = match (reply.result(), reply.response().and_then(|response| response.error())) {
            (Some(_), _) if whole && reply.response().is_some_and(|response| response.is_abridged) => {
                serde_json::from_str::<Value>(&reply.text()).unwrap_or_default()["result"].take()
            }
            (Some(result), _) if result.is_object() => result.clone(),
            (_, Some(error)) => json!({ "error": error }),
            _ => json!({}),
        };
        let mut text: Vec<&str> = texts(&own).collect();
        text.extend(own["contents"][0]["text"].as_str());
        let text = if reply.response().is_some() { text.join("\n") } else { reply.text() };
        let http = reply.status().zip(reply.headers());
        let added = [
            ("json", (whole || text.len() < 1 << 20).then(|| serde_json::from_str(&text).ok()).flatten()),
            ("text", Some(text.into())),
            ("http", http.map(|(status, headers)| json!({ "status": status.as_u16(), "headers": header_values(headers) }))),
        ];
        let mut subject = if own.is_object() { own } else { json!({}) };
        let own_count = subject.as_object().map(serde_json::Map::len);
        for (key, value) in added {
            if let Some(value) = value.filter(|_| subject.get(key).is_none()) {
                subject[key] = value;
            }
        }
        let answered = match reply.status().map(|status| answered_by(status.as_u16())) {
            Some(Answered::TurnedAway) => Answered::TurnedAway,
            _ if reply.is_refusal() => Answered::Refused,
            _ => Answered::Done,
        };
        Self {
            answered,
            subject,
            own_count,
            summary: reply.to_string(),
            elapsed: Duration::ZERO,
            entry: reply.body,
        }
    }
}
