//! Standing where a server would: for the scripted server, the replayer and the proxy.

mod conversations;
mod host;
mod http;
pub mod lines;
mod listening;
mod ports;
mod responder;
pub mod splitter;
mod sse;

pub use host::Host;
pub use http::serve_http;
pub use listening::Listening;
pub use ports::port_for_a_program;
pub use responder::{ClientRequest, Cut, Pieces, Responder, ServerResponse, cut, method_of, wait_for};
pub use sse::{EventStreams, as_events};
