//! The engine against servers in memory, under paused time: no process, no socket and no real wait.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod call_each_tool;
mod call_policy;
mod drivers;
mod notes;
mod server;
mod state;
