//! A server that no longer answers.

use std::sync::{Arc, OnceLock};

use mcprove_core::violation::{Cause, NotPassed, Violation, inconclusive};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutageKind {
    /// It has exited, refuses connections, or a gateway before it answers with errors.
    Crashed,
    Hung,
    /// It sent a message past our limit, which ends the connection and is no fault.
    Oversized,
}

#[derive(Clone, Debug)]
pub struct Outage {
    pub kind: OutageKind,
    /// What came of a valid request, with the server's last words.
    pub description: String,
}

/// Shared by all sessions with one run of a server, so that what one finds out holds for the others.
pub type OutageCell = Arc<OnceLock<Outage>>;

impl Outage {
    /// A failure for a server that crashed or hangs. A message past our limit only leaves things undecided.
    pub fn crash_violation(&self) -> Result<Violation, NotPassed> {
        let cause = match self.kind {
            OutageKind::Crashed => Cause::Crash,
            OutageKind::Hung => Cause::Hang,
            OutageKind::Oversized => return Err(inconclusive(&self.description)),
        };
        Ok(Violation::new("an answer to the valid request that follows", &self.description).caused_by(cause))
    }

    pub fn failure(&self) -> NotPassed {
        self.crash_violation().map_or_else(|undecided| undecided, NotPassed::Fail)
    }
}
