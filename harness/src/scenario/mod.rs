//! Scenarios: scripts of steps, written by users, generated as workloads and saved from findings.

pub mod expect;
pub mod format;
pub mod load;
pub mod messages;
pub mod observed;
mod outside;
pub mod runner;
mod snapshots;
pub mod stage;
pub mod take;
mod write;

pub use format::Scenario;

pub use write::{step_for, to_yaml};
