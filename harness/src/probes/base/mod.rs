//! The base protocol: messages, errors, the opening and embedded schemas.

pub mod jsonrpc;
pub mod lifecycle;
pub mod meta;
pub mod versioning;

use super::probe::Probe;

pub const PROBES: &[&[Probe]] = &[jsonrpc::PROBES, meta::PROBES, lifecycle::PROBES, versioning::PROBES];
