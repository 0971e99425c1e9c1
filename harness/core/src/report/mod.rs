//! One report for every command that judges, and the ways to show it.

pub mod baseline;
mod building;
pub mod findings;
pub mod github;
pub mod html;
pub mod junit;
pub mod merge;
mod model;
pub mod reach;
pub mod sarif;
pub mod terminal;
mod verdict;

pub use model::{Policy, Reach, Report, Stats, Table};
pub use verdict::{Command, Outcome, Verdict, VerdictBuilder};
