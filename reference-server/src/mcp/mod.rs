//! The server's MCP interface: a thin handler on rmcp, and the guards that rmcp needs.

// Logging, sampling and roots are deprecated in 2026-07-28, but valid in every revision.
#![allow(deprecated)]

mod board_app;
mod calls;
mod completion;
mod conformance;
mod exchange;
mod handler;
pub(crate) mod http;
mod notify;
mod paging;
pub(crate) mod precheck;
mod prompt;
mod prompts;
mod resources;
pub(crate) mod revision;
pub(crate) mod stdio;

use rmcp::model::{JsonRpcMessage, RequestId, ServerJsonRpcMessage};

pub(crate) use calls::{state, tool_result};
pub(crate) use handler::{FEATURE_METHODS, INSTRUCTIONS};

/// A result as JSON in the newest revision's shape, or a JSON-RPC error.
type Answer = Result<serde_json::Value, rmcp::ErrorData>;

fn text_block(text: &str) -> serde_json::Value {
    serde_json::json!({ "type": "text", "text": text })
}

fn invalid_params(message: impl Into<String>) -> rmcp::ErrorData {
    rmcp::ErrorData::invalid_params(message.into(), None)
}

fn internal_error(error: impl ToString) -> rmcp::ErrorData {
    rmcp::ErrorData::internal_error(error.to_string(), None)
}

/// The id of the request that a message answers.
fn answered_id(message: &ServerJsonRpcMessage) -> Option<&RequestId> {
    match message {
        JsonRpcMessage::Response(response) => Some(&response.id),
        JsonRpcMessage::Error(error) => error.id.as_ref(),
        _ => None,
    }
}

impl From<crate::outcome::Refusal> for rmcp::ErrorData {
    fn from(refusal: crate::outcome::Refusal) -> Self {
        use crate::outcome::Code;
        match refusal.code {
            Code::Storage | Code::Internal | Code::NotReady => internal_error(refusal),
            _ => invalid_params(refusal.message),
        }
    }
}
