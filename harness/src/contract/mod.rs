//! Contracts: which tools play which role, the workloads that follow, and the checkers of their histories.

mod cast;
mod controls;
pub mod draft;
mod format;
pub mod history;
mod minimise;
mod plan;
pub mod promises;
#[cfg(test)]
mod tests;
pub mod verify;

pub use cast::{Cast, judge, overhear, play, set_up};
pub use format::{Contract, Promises, RoleName, with_empty_maps};
