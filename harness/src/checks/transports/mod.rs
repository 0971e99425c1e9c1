//! The transports, and authorization over HTTP.

pub mod stdio;
mod http_posts;
mod http_streams;
mod http_sessions;
pub mod http_headers;
mod http_security;
pub mod auth;

pub const CHECKS: &[&[super::Check]] = &[
    stdio::CHECKS,
    http_posts::CHECKS,
    http_streams::CHECKS,
    http_sessions::CHECKS,
    http_headers::CHECKS,
    http_security::CHECKS,
    auth::CHECKS,
];
