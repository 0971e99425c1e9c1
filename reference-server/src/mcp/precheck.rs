//! Looks at every incoming message before rmcp does, to refuse with the request's id what rmcp
//! would accept or refuse without it.

use rmcp::model::{ErrorCode, LoggingLevel};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::lines::Line;

pub(crate) const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub(crate) const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
const LOG_LEVEL_KEY: &str = "io.modelcontextprotocol/logLevel";

/// The most messages in one batch.
const BATCH_LIMIT: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Request,
    Notification,
    Response,
}

/// A JSON-RPC error for a message that goes no further.
pub(crate) struct Rejection {
    id: Value,
    pub code: ErrorCode,
    message: String,
}

impl Rejection {
    pub fn new(id: &Value, code: ErrorCode, message: impl Into<String>) -> Self {
        let readable = id.is_string() || id.is_i64() || id.is_u64();
        Self { id: if readable { id.clone() } else { Value::Null }, code, message: message.into() }
    }

    pub fn invalid(id: &Value, message: impl Into<String>) -> Self {
        Self::new(id, ErrorCode::INVALID_REQUEST, message)
    }

    /// Refuses an oversized message, with its id if that came early enough to be read.
    pub fn too_long(start: &[u8]) -> Self {
        let mut id = Value::Null;
        let mut reader = serde_json::Deserializer::from_slice(start);
        // The text is cut off, so this fails; by then the id has been noted or not.
        let _ = serde::Deserializer::deserialize_map(&mut reader, IdFinder(&mut id));
        Self::invalid(&id, "the message is larger than 4 MiB")
    }

    pub fn response(&self) -> Value {
        let error = json!({ "code": self.code, "message": self.message });
        json!({ "jsonrpc": "2.0", "id": self.id, "error": error })
    }
}

struct IdFinder<'a>(&'a mut Value);

impl<'de> serde::de::Visitor<'de> for IdFinder<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a JSON-RPC message")
    }

    fn visit_map<A: serde::de::MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while map.next_key::<String>()?.is_some_and(|key| key != "id") {
            map.next_value::<serde::de::IgnoredAny>()?;
        }
        *self.0 = map.next_value()?;
        Ok(())
    }
}

pub(crate) fn parse(bytes: &[u8]) -> Result<Value, Rejection> {
    serde_json::from_slice(bytes)
        .map_err(|error| Rejection::new(&Value::Null, ErrorCode::PARSE_ERROR, format!("not JSON: {error}")))
}

pub(crate) fn parse_line(line: &Line) -> Result<Value, Rejection> {
    match line {
        Line::Whole(bytes) => parse(bytes),
        Line::TooLong(start) => Err(Rejection::too_long(start)),
    }
}

/// Admits a batch, which only 2025-03-26 has.
pub(crate) fn batch(messages: &[Value], revision_has_batches: bool) -> Result<(), Rejection> {
    let problem = match messages.len() {
        _ if !revision_has_batches => "batches exist only in revision 2025-03-26",
        1..=BATCH_LIMIT => return Ok(()),
        _ => "a batch holds 1 to 100 messages",
    };
    Err(Rejection::invalid(&Value::Null, problem))
}

pub(crate) fn message(message: &Value) -> Result<Kind, Rejection> {
    let id = &message["id"];
    let answers = message.get("result").or(message.get("error")).is_some();
    let problem = match message.get("method") {
        None if answers => return Ok(Kind::Response),
        _ if message["jsonrpc"] != "2.0" => "a message is an object whose jsonrpc is \"2.0\"",
        Some(Value::String(_)) if message.get("id").is_none() => return Ok(Kind::Notification),
        Some(Value::String(_)) if id.is_string() || id.is_i64() => {
            return params(&message["params"])
                .map(|()| Kind::Request)
                .map_err(|problem| Rejection::new(id, ErrorCode::INVALID_PARAMS, problem));
        }
        Some(Value::String(_)) => "id must be a string or a signed 64-bit integer",
        _ => "method must be a string",
    };
    Err(Rejection::invalid(id, problem))
}

fn params(params: &Value) -> Result<(), &'static str> {
    let meta = &params["_meta"];
    let unknown_level = |level| LoggingLevel::deserialize(level).is_err();
    if !params.is_object() && !params.is_null() {
        Err("params must be an object")
    } else if !meta.is_object() && !meta.is_null() {
        Err("_meta must be an object")
    } else if !params["cursor"].is_string() && !params["cursor"].is_null() {
        Err("cursor must be a string")
    } else if meta.get(LOG_LEVEL_KEY).is_some_and(unknown_level) {
        Err("logLevel is not a known level")
    } else {
        Ok(())
    }
}
