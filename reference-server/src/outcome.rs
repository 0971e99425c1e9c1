//! The one shape of every tool result, and refusals.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::text::{count, cut};

/// The most characters in a result's text.
const TEXT_LIMIT: usize = 24_000;
/// The most problems or warnings that one result names.
const LIST_LIMIT: usize = 20;
/// The most characters in one of them.
const LINE_LIMIT: usize = 300;

/// Why something was not done. Clients branch on these, so their spelling is a promise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Code {
    InvalidInput,
    NotFound,
    NotReady,
    NotOwner,
    Forbidden,
    WritesDisabled,
    Conflict,
    ActionConflict,
    #[serde(rename = "STALE_PROPOSAL")]
    StaleProposal,
    Rejected,
    DrcViolation,
    InUse,
    BudgetExhausted,
    LimitReached,
    Cancelled,
    Storage,
    Internal,
    AuthRequired,
    Auth,
    Payment,
    RateLimit,
    Timeout,
    Api,
}

impl Code {
    /// Whether the very same call may succeed later, so that its `action_id` is not spent.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::NotReady | Self::Cancelled | Self::Storage | Self::RateLimit)
    }

    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal { code: self, message: message.into(), details: Value::Null }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Refusal {
    pub code: Code,
    pub message: String,
    pub details: Value,
}

pub(crate) type Result<T, E = Refusal> = std::result::Result<T, E>;

impl Refusal {
    pub fn with(self, details: Value) -> Self {
        Self { details, ..self }
    }
}

/// Gathers what is wrong with an input, so that all of it comes back at once.
#[derive(Default)]
pub(crate) struct Problems {
    named: Vec<String>,
    total: usize,
}

impl Problems {
    pub fn add(&mut self, problem: impl AsRef<str>) {
        self.total += 1;
        if self.named.len() < LIST_LIMIT {
            self.named.push(cut(problem.as_ref(), LINE_LIMIT).to_owned());
        }
    }

    pub fn require(&mut self, holds: bool, problem: impl AsRef<str>) {
        if !holds {
            self.add(problem);
        }
    }

    /// The value of a look-up, whose failure is one more problem.
    pub fn take<T>(&mut self, found: Result<T, String>) -> Option<T> {
        found.map_err(|problem| self.add(problem)).ok()
    }

    pub fn refusal(self) -> Refusal {
        let list = self.named.join("; ");
        let message = format!("The input has {}: {list}", count(self.total, "problem"));
        let details = json!({ "problems": self.named, "total": self.total });
        Code::InvalidInput.because(message).with(details)
    }

    pub fn finish(self) -> Result<()> {
        if self.total == 0 { Ok(()) } else { Err(self.refusal()) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    Ok,
    DryRun,
    Pending,
    Applied,
    Rejected,
    Stale,
    Failed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub ok: bool,
    pub status: Status,
    pub summary: String,
    pub warnings: Vec<String>,
    pub error: Option<Refusal>,
    pub proposal: Value,
    pub data: Value,
    /// A picture that goes beside the envelope.
    #[serde(skip)]
    pub png: Option<Vec<u8>>,
}

impl Outcome {
    pub fn new(summary: impl Into<String>, data: Value) -> Self {
        Self {
            ok: true,
            status: Status::Ok,
            summary: summary.into(),
            warnings: Vec::new(),
            error: None,
            proposal: Value::Null,
            data,
            png: None,
        }
    }

    pub fn with_status(self, status: Status) -> Self {
        Self { status, ..self }
    }

    pub fn warn(mut self, warnings: impl IntoIterator<Item = String>) -> Self {
        let room = LIST_LIMIT.saturating_sub(self.warnings.len());
        let lines = warnings.into_iter().take(room);
        self.warnings.extend(lines.map(|line| cut(&line, LINE_LIMIT).to_owned()));
        self
    }

    /// The envelope as JSON text, for hosts that show the model nothing else.
    pub fn text(&self, envelope: &Value) -> String {
        let whole = envelope.to_string();
        if cut(&whole, TEXT_LIMIT).len() == whole.len() {
            return whole;
        }
        let data = self.data.to_string();
        let mut room = TEXT_LIMIT;
        loop {
            let text = self.shortened(cut(&data, room)).to_string();
            let excess = text.chars().count().saturating_sub(TEXT_LIMIT);
            if excess == 0 || room == 0 {
                return text;
            }
            room = room.saturating_sub(excess);
        }
    }

    fn shortened(&self, preview: &str) -> Value {
        let brief = |error: &Refusal| json!({ "code": error.code, "message": error.message });
        json!({
            "ok": self.ok,
            "status": self.status,
            "summary": self.summary,
            "warnings": self.warnings,
            "error": self.error.as_ref().map(brief),
            "proposal": self.proposal,
            "data": {
                "cut": true,
                "note": "data was cut here and is whole in structuredContent; ask for less to see it all",
                "preview": preview,
            },
        })
    }

    pub fn schema() -> Value {
        json!({
            "type": "object",
            "properties": {
                "ok": { "type": "boolean" },
                "status": {
                    "type": "string",
                    "enum": ["ok", "dry_run", "pending", "applied", "rejected", "stale", "failed"],
                },
                "summary": { "type": "string" },
                "warnings": { "type": "array", "items": { "type": "string" } },
                "error": {
                    "type": ["object", "null"],
                    "properties": { "code": { "type": "string" }, "message": { "type": "string" } },
                    "required": ["code", "message"],
                },
                "proposal": {
                    "type": ["object", "null"],
                    "properties": { "id": { "type": "string" }, "card": { "type": "string" } },
                    "required": ["id", "card"],
                },
                "data": { "type": ["object", "null"] },
            },
            "required": ["ok", "status", "summary", "warnings", "error", "proposal", "data"],
        })
    }
}

impl From<Refusal> for Outcome {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal.code {
            Code::StaleProposal => Status::Stale,
            Code::Rejected => Status::Rejected,
            _ => Status::Failed,
        };
        // A rejection carries the operator's words, which must arrive whole.
        let limit = if status == Status::Rejected { usize::MAX } else { 1_000 };
        let summary = cut(&refusal.message, limit).to_owned();
        Self { ok: false, status, error: Some(refusal), ..Self::new(summary, Value::Null) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_stays_json_within_the_limit_and_keeps_the_warnings() {
        for filler in ["x", "é", "\"", "\u{1}", "😀"] {
            let data = json!({ "text": filler.repeat(30_000) });
            let outcome = Outcome::new("a summary", data).warn(["a warning".to_owned()]);
            let text = outcome.text(&json!(outcome));
            assert!(text.chars().count() <= TEXT_LIMIT, "{filler}");
            let parsed: Value = serde_json::from_str(&text).unwrap();
            assert_eq!(parsed["summary"], "a summary");
            assert_eq!(parsed["warnings"], json!(["a warning"]));
            assert_eq!(parsed["data"]["cut"], true);
        }
    }
}
