//! The HTTP headers of MCP, and how 2026-07-28 mirrors a request's body into them.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderMap, StatusCode};
use serde_json::Value;

use super::keys;
use super::message::{Message, members};

pub const SESSION_ID: &str = "mcp-session-id";
pub const PROTOCOL_VERSION: &str = "mcp-protocol-version";
pub const METHOD: &str = "mcp-method";
pub const NAME: &str = "mcp-name";
pub const LAST_EVENT_ID: &str = "last-event-id";
pub const JSON: &str = "application/json";
pub const EVENT_STREAM: &str = "text/event-stream";

/// The annotation that asks for an argument to be mirrored.
pub const ANNOTATION: &str = "x-mcp-header";

pub fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    std::str::from_utf8(headers.get(name)?.as_bytes()).ok()
}

pub fn has_media_type(headers: &HeaderMap, wanted: &str) -> bool {
    let media_type = text(headers, "content-type").and_then(|value| value.split(';').next());
    media_type.is_some_and(|found| found.trim().eq_ignore_ascii_case(wanted))
}

pub fn is_event_stream(headers: &HeaderMap) -> bool {
    has_media_type(headers, EVENT_STREAM)
}

/// Whether a status is about credentials, a rate limit or a gateway, and says nothing about the request.
pub fn turns_away(status: StatusCode) -> bool {
    matches!(status.as_u16(), 401 | 429 | 502..=504)
}

/// Whether a status may be about anything but the request. A 403 can be about it, or about the credentials.
pub fn may_turn_away(status: StatusCode) -> bool {
    turns_away(status) || status == StatusCode::FORBIDDEN
}

/// The headers as a JSON object, for assertions.
pub fn header_values(headers: &HeaderMap) -> Value {
    headers.iter().map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes()))).collect()
}

pub fn wrapped(value: &str) -> String {
    format!("=?base64?{}?=", BASE64_STANDARD.encode(value))
}

/// A value as it must travel in a mirrored header.
pub fn encoded(value: &str) -> String {
    let is_plain = value.bytes().all(|byte| (0x20..0x7f).contains(&byte))
        && value.trim() == value
        && !(value.starts_with("=?base64?") && value.ends_with("?="));
    if is_plain { value.to_owned() } else { wrapped(value) }
}

pub fn decoded(header: &str) -> Option<String> {
    match header.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(data) => String::from_utf8(BASE64_STANDARD.decode(data).ok()?).ok(),
        None => Some(header.to_owned()),
    }
}

/// A tool argument that travels in a header too.
#[derive(Clone, Debug)]
pub struct Mirrored {
    pub header: String,
    /// The chain of property names that leads to the argument.
    pub path: Vec<String>,
}

impl Mirrored {
    pub fn all_in(input_schema: &Value) -> Vec<Self> {
        let mut found = Vec::new();
        for (name, property) in members(&input_schema["properties"]) {
            let own = property[ANNOTATION].as_str();
            let own = own.map(|suffix| Self { header: format!("mcp-param-{suffix}"), path: Vec::new() });
            for mut mirrored in own.into_iter().chain(Self::all_in(property)) {
                mirrored.path.insert(0, name.clone());
                found.push(mirrored);
            }
        }
        found
    }

    /// The argument as text, unless it is absent or `null`.
    pub fn value(&self, arguments: &Value) -> Option<String> {
        match self.path.iter().fold(arguments, |value, name| &value[name]) {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        }
    }
}

/// The headers that a modern request needs, given the mirrored arguments of the tool that it calls.
pub fn mirror(request: &Message, arguments: &[Mirrored]) -> Vec<(String, String)> {
    let given = &request.params()["arguments"];
    let is_about_task = request.method().is_some_and(|method| method.starts_with("tasks/"));
    let standard = [
        (PROTOCOL_VERSION, request.meta()[keys::PROTOCOL_VERSION].as_str()),
        (METHOD, request.method()),
        (NAME, if is_about_task { request.params()["taskId"].as_str() } else { request.subject() }),
    ];
    let standard = standard.into_iter().filter_map(|(name, value)| Some((name.to_owned(), encoded(value?))));
    let custom =
        arguments.iter().filter_map(|each| Some((each.header.clone(), encoded(&each.value(given)?))));
    standard.chain(custom).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_unsafe_values_are_wrapped() {
        assert_eq!(encoded("us west"), "us west");
        for value in ["世界", " padded", "a\nb", "=?base64?x?="] {
            assert_ne!(encoded(value), value);
            assert_eq!(decoded(&encoded(value)).unwrap(), value);
        }
    }

    #[test]
    fn nested_arguments_are_mirrored_and_nulls_are_not() {
        let schema = json!({ "properties": {
            "a": { "properties": { "b": { "x-mcp-header": "B" } } }, "c": { "x-mcp-header": "C" } } });
        let call = json!({ "method": "tools/call", "params": { "name": "t", "arguments": { "a": { "b": 7 }, "c": null } } });
        let headers = mirror(&Message::new(call), &Mirrored::all_in(&schema));
        let headers: Vec<_> = headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        assert_eq!(headers, ["mcp-method: tools/call", "mcp-name: t", "mcp-param-B: 7"]);
    }
}
