//! The transports.

pub mod http_headers;
pub mod http_posts;
pub mod http_security;
pub mod http_sessions;
pub mod http_streams;
pub mod processes;
pub mod session_life;
pub mod stdio;

use super::probe::Probe;

pub const PROBES: &[&[Probe]] = &[
    stdio::PROBES,
    processes::PROBES,
    session_life::PROBES,
    http_posts::PROBES,
    http_streams::PROBES,
    http_sessions::PROBES,
    http_headers::PROBES,
    http_security::PROBES,
];
