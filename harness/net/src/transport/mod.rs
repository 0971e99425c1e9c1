//! Moves frames between a session and a server, and records each on its way.

mod call;
pub mod http_client;
mod inbox;
mod link;
mod outgoing;

pub use call::{NoReply, PendingCall, Reply};
pub use link::{HttpAddress, Link, Opening, RunningServer};
pub use outgoing::{Chunking, HeaderChanges, Outgoing, Retry, Wait};
