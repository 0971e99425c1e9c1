//! What a probe consists of.

use futures_util::future::LocalBoxFuture;
use mcprove_core::catalogue::RuleId;
use mcprove_core::violation::CheckResult;

use super::peer::Peer;

#[derive(Clone, Copy)]
pub struct Probe {
    pub id: RuleId,
    pub run: for<'a> fn(&'a Peer) -> LocalBoxFuture<'a, CheckResult>,
    pub phase: Phase,
    /// The rule that a crash after it breaks.
    pub survival: RuleId,
}

/// When a probe runs, in this order. Each batch is followed by a request that shows the server to be alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// Finds out whether the other probes can open sessions of their own.
    First,
    /// Ordinary requests, all at once.
    Together,
    /// Calls to tools, one probe at a time, since a tool may block the server.
    Calling,
    /// Probes that wait on a slow tool, all at once.
    Waiting,
    /// Odd input, one probe at a time.
    Alone,
    /// Ends the session.
    Last,
}
