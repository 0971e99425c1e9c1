//! Plays a scenario: one that a user wrote, a generated workload, or a finding that is being shrunk.

mod actors;
mod assertions;
mod history;
mod listener;
mod messages;
mod options;
mod outside;
mod run;
mod snapshots;
mod state_judge;
mod tracer;
mod variables;

pub use options::{RunOptions, RunOutcome, StepFailure};
pub use run::run_scenario;
pub use snapshots::Snapshots;
pub use tracer::{Tracing, compares_releases};
