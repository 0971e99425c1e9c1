//! Conformance checks, scenarios, contracts and fuzzing for MCP servers and clients.
//!
//! Start with [`Harness`], which lets a server's own `cargo test` do what the `mcprove` command does.

mod api;
mod learning;
mod observed;
mod usual_words;

// These serve the `mcprove` command, the benchmarks and the fuzz targets, and may change in any release.
#[doc(hidden)]
pub mod catalogue_page;
#[doc(hidden)]
pub mod driver;
#[doc(hidden)]
pub mod drivers;
#[doc(hidden)]
pub mod engine;
#[doc(hidden)]
pub mod interpreter;
#[doc(hidden)]
pub mod load;
#[doc(hidden)]
pub mod probes;
#[doc(hidden)]
pub mod triage;

pub use api::Harness;
pub use mcprove_core::catalogue::{Level, Severity};
pub use mcprove_core::error::Error;
pub use mcprove_core::report::{FailOn, Outcome, Report, Verdict};
pub use mcprove_core::wire::Revision;
pub use mcprove_net::target::Target;
