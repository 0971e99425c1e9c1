//! Scenarios: scripts of steps, written by users and saved from findings.

mod write;

pub use write::{step_for, to_yaml};
