//! The base protocol: messages, errors, the opening and embedded schemas.

pub mod errors;
pub mod jsonrpc;
pub mod lifecycle;
pub mod meta;
pub mod schemas;
pub mod versioning;

use crate::monitor::WireRule;

pub const RULES: &[&[WireRule]] =
    &[jsonrpc::RULES, errors::RULES, meta::RULES, lifecycle::RULES, versioning::RULES, schemas::RULES];
