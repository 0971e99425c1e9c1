//! What mcprove knows and decides, with no tokio, no sockets and no clock: the protocol, the rules, scripts and reports.
//!
//! This crate serves `mcprove-harness`, and may change in any release.

pub mod arguments;
pub mod catalogue;
pub mod complaint;
pub mod diff;
pub mod error;
pub mod files;
pub mod json;
pub mod ledger;
pub mod location;
pub mod monitor;
pub mod pattern;
mod platform;
pub mod promises;
pub mod report;
pub mod rules;
pub mod schema;
pub mod script;
pub mod seconds;
pub mod secrets;
pub mod shard;
pub mod shrink;
pub mod state;
pub mod surface;
pub mod sync;
pub mod template;
#[cfg(test)]
mod testing;
pub mod text;
pub mod transcript;
pub mod typo;
pub mod violation;
pub mod wire;
pub mod yaml;
