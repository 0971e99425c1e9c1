//! The `state.` rules, which need no contract: the server's own reads and its own serial behaviour are the model.
//!
//! A scenario makes calls, and its last step names a rule and the reads that show the state. The judges here read the
//! [`Trace`] of such a run.

mod answer;
pub mod effects;
pub mod experiments;
mod fault;
mod features;
pub mod markers;
pub mod orders;
pub mod releases;
pub mod restarts;
pub mod roles;
mod trace;

pub use answer::{Answer, CallEnding};
pub use fault::{StateFault, StateResult};
pub use features::FeatureReader;
pub use trace::{Happening, Moment, Trace, TracedCall};
