//! The base protocol: messages, errors, the opening and embedded schemas.

mod jsonrpc;
mod errors;
mod meta;
mod lifecycle;
mod versioning;
mod schemas;

pub const CHECKS: &[&[super::Check]] = &[
    jsonrpc::CHECKS,
    errors::CHECKS,
    meta::CHECKS,
    lifecycle::CHECKS,
    versioning::CHECKS,
    schemas::CHECKS,
];
