//! How mcprove reaches a peer: transports, processes, sessions with their call policy, and standing in for a server.
//!
//! This crate serves `mcprove-harness`, and may change in any release.

pub mod actor;
pub mod connector;
pub mod credentials;
pub mod host_config;
pub mod issuer;
pub mod memory;
pub mod oauth;
pub mod outage;
pub mod platform;
pub mod process;
pub mod process_tree;
pub mod recorder;
pub mod scratch;
pub mod serving;
pub mod session;
pub mod settings;
pub mod supervisor;
pub mod target;
pub mod task;
pub mod transport;
pub mod variables;
