//! What happens to every suspected fault: it is confirmed, shrunk, repeated if it is a race, and saved.

mod finding;
pub mod minimise;
mod remaining;
mod steps;

pub use finding::{FindingKey, Triaged, UnconfirmedFinding, replay_known, triage};
pub use remaining::triage_the_rest;
pub use steps::{PlannedStep, can_race, in_turn, planned};
