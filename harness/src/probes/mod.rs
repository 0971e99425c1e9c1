//! The probes, one file for each part of the specification.
//!
//! A probe makes traffic of its own. What its rule says, its level and where it holds are in the catalogue.

/// A pass if the condition holds, else a violation with what was expected and found.
macro_rules! ensure {
    ($holds:expr, $expected:expr, $($actual:tt)+) => {
        if $holds {
            Ok(())
        } else {
            let violation = mcprove_core::violation::Violation::new($expected, format!($($actual)+));
            Err(mcprove_core::violation::NotPassed::Fail(violation))
        }
    };
}

/// Registers an `async fn(&Peer) -> CheckResult` with its phase, and the rule that a crash after it breaks.
macro_rules! probe {
    ($id:path, $run:path) => {
        probe!($id, $run, Together, RuleId::SurvivesValidRequests)
    };
    ($id:path, $run:path, $survival:path) => {
        probe!($id, $run, Alone, $survival)
    };
    ($id:path, $run:path, $phase:ident, $survival:path) => {
        Probe {
            id: $id,
            run: |peer| Box::pin($run(peer)),
            phase: $crate::probes::probe::Phase::$phase,
            survival: $survival,
        }
    };
}

mod auth;
mod base;
mod context;
mod features;
mod hosts;
mod patterns;
mod peer;
mod probe;
mod refusals;
mod registry;
mod results;
mod robustness;
mod runner;
mod tool_calls;
mod transports;
mod trial;

pub use context::ProbeMemory;
pub use peer::UNKNOWN_NAME;
pub use probe::Phase;
pub use registry::{checked_rules, makes_plain_requests};
pub use results::at_most;
pub use runner::{ProbeRunner, needs_no_login, run_probes_for, run_probes_without_login};
pub use transports::session_life::judge_next_session;
pub use trial::unusable_schema;
