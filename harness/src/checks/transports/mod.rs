//! The transports, and authorization over HTTP.

pub mod auth;
pub mod http_headers;
mod http_posts;
mod http_security;
mod http_sessions;
mod http_streams;
pub mod stdio;

pub const CHECKS: &[&[super::Check]] = &[
    stdio::CHECKS,
    http_posts::CHECKS,
    http_streams::CHECKS,
    http_sessions::CHECKS,
    http_headers::CHECKS,
    http_security::CHECKS,
    auth::CHECKS,
];
