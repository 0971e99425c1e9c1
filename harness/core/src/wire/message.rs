//! One JSON-RPC message, however malformed.

use std::fmt;

use serde_json::{Value, json};

use super::keys;
use super::revision::Revision;

/// A request id or progress token, compared by JSON type and exact value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Id {
    Integer(i128),
    Text(String),
    Null,
    /// The JSON text of anything else, none of which is a legal id.
    Other(String),
}

impl Id {
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::String(text) => Self::Text(text.clone()),
            Value::Number(number) => match (number.as_i128(), number.as_f64()) {
                (Some(whole), _) => Self::Integer(whole),
                (_, Some(real)) if real.fract() == 0.0 && real.abs() < 1e38 => Self::Integer(real as i128),
                _ => Self::Other(number.to_string()),
            },
            other => Self::Other(other.to_string()),
        }
    }

    pub fn is_legal(&self) -> bool {
        matches!(self, Self::Integer(_) | Self::Text(_))
    }

    /// The id that a peer which confuses `7` and `"7"` would take this one for.
    pub fn retyped(&self) -> Option<Self> {
        match self {
            Self::Integer(whole) => Some(Self::Text(whole.to_string())),
            Self::Text(text) => text.parse().ok().map(Self::Integer),
            Self::Null | Self::Other(_) => None,
        }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(whole) => write!(f, "{whole}"),
            Self::Text(text) => write!(f, "{}", json!(text)),
            Self::Null => f.write_str("null"),
            Self::Other(text) => f.write_str(text),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Request,
    Notification,
    Response,
    /// JSON that does not even try to be JSON-RPC, such as a structured log line.
    Foreign,
}

#[derive(Clone, Debug)]
pub struct Message {
    pub json: Value,
    pub id: Option<Id>,
    pub kind: Kind,
    /// False where the content is legal JSON past our limits, and only the envelope was read.
    pub fully_parsed: bool,
    /// True where `json` has only the start of its long lists; see [`super::large`].
    pub is_abridged: bool,
}

impl Message {
    pub fn new(json: Value) -> Self {
        let has = |key| member(&json, key).is_some();
        let kind = match (has("method"), has("id"), has("result") || has("error")) {
            (true, true, _) => Kind::Request,
            (true, false, _) => Kind::Notification,
            (false, true, true) => Kind::Response,
            _ if has("jsonrpc") => Kind::Response,
            _ => Kind::Foreign,
        };
        Self { id: member(&json, "id").map(Id::of), json, kind, fully_parsed: true, is_abridged: false }
    }

    pub fn method(&self) -> Option<&str> {
        member(&self.json, "method")?.as_str()
    }

    pub fn is(&self, method: &str) -> bool {
        self.method() == Some(method)
    }

    /// `null` where there are none, so that look-ups chain.
    pub fn params(&self) -> &Value {
        member(&self.json, "params").unwrap_or(&Value::Null)
    }

    pub fn result(&self) -> Option<&Value> {
        member(&self.json, "result")
    }

    /// A `null` error is read as none: peers that send both members mean the other one.
    pub fn error(&self) -> Option<&Value> {
        member(&self.json, "error").filter(|error| !error.is_null())
    }

    pub fn error_code(&self) -> Option<i64> {
        self.error()?["code"].as_i64()
    }

    /// The `_meta` of the params or of the result, or `null`.
    pub fn meta(&self) -> &Value {
        member(self.result().unwrap_or_else(|| self.params()), "_meta").unwrap_or(&Value::Null)
    }

    /// The revision that a modern request names.
    pub fn stated_revision(&self) -> Option<Revision> {
        Revision::of(&self.params()["_meta"][keys::PROTOCOL_VERSION])
    }

    /// The tool, prompt or resource that a request is about.
    pub fn subject(&self) -> Option<&str> {
        match self.method()? {
            "tools/call" | "prompts/get" => self.params()["name"].as_str(),
            "resources/read" => self.params()["uri"].as_str(),
            _ => None,
        }
    }

    /// Whether a receiver has to accept this as a JSON-RPC request or notification.
    pub fn has_sound_envelope(&self) -> bool {
        self.json["jsonrpc"] == "2.0"
            && self.method().is_some()
            && self.id.as_ref().is_none_or(Id::is_legal)
            && self.json.get("params").is_none_or(Value::is_object)
            && self.json.as_object().is_some_and(|members| {
                members.keys().all(|key| matches!(key.as_str(), "jsonrpc" | "id" | "method" | "params"))
            })
    }
}

/// Every wire rule asks for the same few members, and comparing a few keys is much quicker than hashing one.
fn member<'a>(object: &'a Value, key: &str) -> Option<&'a Value> {
    match object.as_object()? {
        few if few.len() <= 8 => few.iter().find(|(name, _)| *name == key).map(|(_, value)| value),
        many => many.get(key),
    }
}

/// A notification, or a request once it is given an `id`. `null` params are left out.
pub fn notification(method: &str, params: Value) -> Value {
    let mut message = json!({ "jsonrpc": "2.0", "method": method });
    if !params.is_null() {
        message["params"] = params;
    }
    message
}

pub fn success(id: &Value, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "result": result })
}

pub fn failure(id: &Value, code: i64, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } })
}

/// The text blocks of a tool result.
pub fn texts(result: &Value) -> impl Iterator<Item = &str> + Clone {
    items(&result["content"]).iter().filter_map(|block| block["text"].as_str())
}

/// The items of an array, and none for anything else.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The members of an object, and none for anything else.
pub fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// What a server can ask of a client: each capability with its method.
pub const INPUT_KINDS: [(&str, &str); 3] =
    [("elicitation", "elicitation/create"), ("sampling", "sampling/createMessage"), ("roots", "roots/list")];
