//! One report for every command that judges, and the ways to show it.

pub mod baseline;
mod building;
mod calls;
mod counting;
mod coverage;
pub mod findings;
pub mod github;
mod groups;
pub mod html;
pub mod junit;
pub mod merge;
mod model;
pub mod reach;
pub mod sarif;
pub mod terminal;
mod verdict;

pub use coverage::MinTools;
pub use model::{FailOn, Policy, Reach, Report, Stats, Table};
pub use verdict::{Command, Outcome, Verdict, VerdictBuilder};
