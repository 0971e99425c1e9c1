//! What a step brought back, in the form that assertions read.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use mcprove_core::transcript::Entry;
use mcprove_core::wire::headers::header_values;
use mcprove_core::wire::message::{members, texts};
use mcprove_core::wire::{Message, headers};
use mcprove_net::session::CallOutcome;
use serde_json::{Map, Value, json};

/// What any step's outcome comes to, whether it was a call, a plain HTTP request, a program or a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StepResult {
    #[default]
    Done,
    Refused,
    /// See [`CallOutcome::TurnedAway`].
    TurnedAway,
    /// It may or may not have happened.
    Silent,
}

impl StepResult {
    pub fn of_status(status: StatusCode) -> Self {
        if headers::turns_away(status) {
            Self::TurnedAway
        } else if status.as_u16() >= 400 {
            Self::Refused
        } else {
            Self::Done
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub result: StepResult,
    /// Whether the refusal is a breakdown, which may have come after the effect.
    pub is_internal_error: bool,
    /// What `$` stands for.
    pub subject: Value,
    /// How many of its members come before those that mcprove adds. `None` if it adds none.
    pub own_count: Option<usize>,
    /// For "actual" in a finding.
    pub summary: String,
    pub elapsed: Duration,
    pub entry: Option<Arc<Entry>>,
}

impl Observed {
    pub fn of(subject: Value, result: StepResult) -> Self {
        Self {
            result,
            summary: subject.to_string(),
            own_count: subject.as_object().map(Map::len),
            subject,
            ..Self::default()
        }
    }

    /// The subject without the members that mcprove adds.
    pub fn own(&self) -> Value {
        match self.own_count {
            Some(count) => {
                members(&self.subject).take(count).map(|(key, member)| (key, member.clone())).collect()
            }
            None => self.subject.clone(),
        }
    }

    pub fn silent(why: &dyn fmt::Display) -> Self {
        Self { result: StepResult::Silent, summary: why.to_string(), ..Self::default() }
    }

    /// The result, or `{error}`, with `text`, `json` and `http` added. Unless all is read, a very large one is abridged.
    pub fn of_call(outcome: &CallOutcome, reads_all: bool) -> Self {
        let (reply, result) = match outcome {
            CallOutcome::Succeeded(reply) => (reply, StepResult::Done),
            CallOutcome::Refused(reply) => (reply, StepResult::Refused),
            CallOutcome::TurnedAway(reply) => (reply, StepResult::TurnedAway),
            _ => return Self::silent(outcome),
        };
        let own = match (reply.result(), reply.response().and_then(Message::error)) {
            (Some(_), _) if reads_all && reply.response().is_some_and(|response| response.is_abridged) => {
                serde_json::from_str::<Value>(&reply.text()).unwrap_or_default()["result"].take()
            }
            (Some(result), _) => result.clone(),
            (_, Some(error)) => json!({ "error": error }),
            _ => Value::Null,
        };
        let blocks: Vec<&str> = texts(&own).chain(own["contents"][0]["text"].as_str()).collect();
        let text = if reply.response().is_some() { blocks.join("\n") } else { reply.text() };
        let mut subject = if let Value::Object(members) = own { members } else { Map::new() };
        let own_count = Some(subject.len());
        if (reads_all || text.len() < 1 << 20)
            && let Ok(json) = serde_json::from_str(&text)
        {
            subject.entry("json").or_insert(json);
        }
        subject.entry("text").or_insert(text.into());
        if let Some((status, headers)) = reply.status().zip(reply.headers()) {
            subject
                .entry("http")
                .or_insert(json!({ "status": status.as_u16(), "headers": header_values(headers) }));
        }
        Self {
            result,
            is_internal_error: reply.is_internal_error(),
            subject: subject.into(),
            own_count,
            summary: reply.to_string(),
            elapsed: Duration::ZERO,
            entry: reply.body.clone(),
        }
    }
}
