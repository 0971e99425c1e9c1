//! Standing where a server would: for the scripted server, the replayer and the proxy.

mod host;
mod http;
pub mod lines;
mod listening;
mod responder;
pub mod splitter;

pub use host::Host;
pub use http::serve_http;
pub use listening::Listening;
pub use responder::{ClientRequest, Cut, Pieces, Responder, ServerResponse, cut, wait_for};
