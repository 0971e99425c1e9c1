//! What each transport demands of a server.

pub mod http_posts;
pub mod http_sessions;
pub mod http_streams;
pub mod stdio;

use crate::monitor::WireRule;

pub const RULES: &[&[WireRule]] =
    &[stdio::RULES, http_posts::RULES, http_streams::RULES, http_sessions::RULES];
