//! Conformance checks, scenarios, contracts and fuzzing for MCP servers and clients.
//!
//! Start with [`Harness`], which lets a server's own `cargo test` do what the `mcprove` command does.

mod api;
mod complaint;
mod error;
mod pattern;
mod sync;
#[cfg(test)]
mod testing;
mod typo;

// These serve the `mcprove` command, the benchmarks and the fuzz targets, and may change in any release.
#[doc(hidden)]
pub mod bench;
#[doc(hidden)]
pub mod catalogue;
#[doc(hidden)]
pub mod checks;
#[doc(hidden)]
pub mod client;
#[doc(hidden)]
pub mod contract;
#[doc(hidden)]
pub mod files;
#[doc(hidden)]
pub mod fuzz;
#[doc(hidden)]
pub mod gate;
#[doc(hidden)]
pub mod monitor;
#[doc(hidden)]
pub mod platform;
#[doc(hidden)]
pub mod proxy;
#[doc(hidden)]
pub mod replay;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod scenario;
#[doc(hidden)]
pub mod schema;
#[doc(hidden)]
pub mod secrets;
#[doc(hidden)]
pub mod serving;
#[doc(hidden)]
pub mod session;
#[doc(hidden)]
pub mod shard;
#[doc(hidden)]
pub mod shrink;
#[doc(hidden)]
pub mod surface;
#[doc(hidden)]
pub mod target;
#[doc(hidden)]
pub mod template;
#[doc(hidden)]
pub mod transcript;
#[doc(hidden)]
pub mod transport;
#[doc(hidden)]
pub mod wire;
#[doc(hidden)]
pub mod yaml;

pub use api::Harness;
pub use error::Error;
pub use report::{Level, Outcome, Report, Verdict};
pub use target::Target;
pub use wire::Revision;
