//! The base protocol: messages, errors, the opening and embedded schemas.

mod errors;
mod jsonrpc;
mod lifecycle;
mod meta;
mod schemas;
mod versioning;

pub const CHECKS: &[&[super::Check]] =
    &[jsonrpc::CHECKS, errors::CHECKS, meta::CHECKS, lifecycle::CHECKS, versioning::CHECKS, schemas::CHECKS];
