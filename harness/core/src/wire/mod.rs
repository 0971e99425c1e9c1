//! The protocol as bytes and values, with no I/O and no SDK.

pub mod body;
pub mod frame;
pub mod headers;
pub mod keys;
pub mod large;
pub mod lines;
mod list;
pub mod message;
pub mod revision;
pub mod shape;
pub mod sse;
mod surrogates;
mod transport;

pub use frame::{Form, Frame, Side};
pub use list::List;
pub use message::{Id, Kind, Message};
pub use revision::Revision;
pub use transport::Transport;

/// The largest message that is read, in bytes. It bounds memory against a peer that never ends one.
pub const MAX_MESSAGE: usize = 16 << 20;

/// JSON-RPC and MCP error codes.
pub mod code {
    pub const PARSE_ERROR: i64 = -32700;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const INTERNAL_ERROR: i64 = -32603;
    pub const LEGACY_RESOURCE_NOT_FOUND: i64 = -32002;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const MISSING_CAPABILITY: i64 = -32021;
    pub const UNSUPPORTED_VERSION: i64 = -32022;
    pub const URL_ELICITATION_REQUIRED: i64 = -32042;
}
