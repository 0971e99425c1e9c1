//! The replies that the client suite's server and the server behind a gateway have in common.

use mcprove_core::wire::{Message, Revision, code, keys};
use serde_json::{Value, json};

pub const SERVER_NAME: &str = "mcprove-script";

fn server_info() -> Value {
    json!({ "name": SERVER_NAME, "version": "1" })
}

pub fn initialize_result(revision: Revision, capabilities: &Value) -> Value {
    json!({ "protocolVersion": revision, "capabilities": capabilities, "serverInfo": server_info() })
}

pub fn discover_result(capabilities: &Value) -> Value {
    json!({ "supportedVersions": [Revision::MODERN], "capabilities": capabilities })
}

pub fn text_result(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }] })
}

/// A result with the members that its revision demands.
pub fn completed(mut result: Value, revision: Revision, is_cacheable: bool) -> Value {
    if revision.is_modern() {
        if result.get("resultType").is_none() {
            result["resultType"] = "complete".into();
        }
        result["_meta"][keys::SERVER_INFO] = server_info();
        if is_cacheable {
            result["ttlMs"] = 0.into();
            result["cacheScope"] = "private".into();
        }
    }
    result
}

pub fn method_not_found() -> Value {
    json!({ "code": code::METHOD_NOT_FOUND, "message": "Method not found" })
}

/// The error of a server that speaks only the modern revision, for a request in any other.
pub fn unsupported_version(request: &Message) -> Value {
    let requested = request.meta().get(keys::PROTOCOL_VERSION).or(request.params().get("protocolVersion"));
    let data = json!({ "supported": [Revision::MODERN], "requested": requested.unwrap_or(&"".into()) });
    json!({ "code": code::UNSUPPORTED_VERSION, "message": "Unsupported version", "data": data })
}

pub fn error_response(id: &Value, error: &Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": error })
}
