//! What can come of a call.

use std::fmt;

use mcprove_core::violation::{CheckResult, NotPassed, inconclusive};
use mcprove_core::wire::headers;

use crate::outage::Outage;
use crate::transport::{NoReply, Reply};

#[derive(Clone, Debug)]
pub enum CallOutcome {
    Succeeded(Reply),
    /// An HTTP error, a JSON-RPC error or a tool's `isError`.
    Refused(Reply),
    /// A missing token, a rate limit that did not lift, or a gateway's error. It says nothing about the request.
    TurnedAway(Reply),
    /// No reply came in time, though the server answers others. A call that may take long has been cancelled.
    Slow(NoReply),
    /// The reply was lost on the way, though the server answers others.
    Dropped(NoReply),
    /// A result came that is legal JSON past our limits.
    Unreadable,
    /// The server has crashed or hangs. The next connection gets a fresh one, if it is ours.
    Down(Outage),
}

/// What a valid request shows about a server.
#[derive(Clone, Debug)]
pub enum Liveness {
    Alive,
    /// Something answers, but not the MCP server.
    Unknown(Reply),
    Down(Outage),
}

impl From<Reply> for CallOutcome {
    fn from(reply: Reply) -> Self {
        if reply.is_turned_away() {
            Self::TurnedAway(reply)
        } else if reply.is_refusal() {
            Self::Refused(reply)
        } else {
            Self::Succeeded(reply)
        }
    }
}

impl CallOutcome {
    /// Whatever reply came.
    pub fn reply(&self) -> Option<&Reply> {
        match self {
            Self::Succeeded(reply) | Self::Refused(reply) | Self::TurnedAway(reply) => Some(reply),
            _ => None,
        }
    }

    /// The same, for a check that is undecided without one.
    pub fn any_reply(self) -> Result<Reply, NotPassed> {
        self.reply().cloned().ok_or_else(|| inconclusive(&self))
    }

    /// A reply that is surely about the request, which a 403 need not be.
    pub fn decisive(self) -> Result<Reply, NotPassed> {
        let reply = self.any_reply()?;
        if reply.status().is_some_and(headers::may_turn_away) {
            return Err(inconclusive(format!("the server answered with {reply}")));
        }
        Ok(reply)
    }
}

impl fmt::Display for CallOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Succeeded(reply) | Self::Refused(reply) | Self::TurnedAway(reply) => reply.fmt(f),
            Self::Slow(silence) | Self::Dropped(silence) => silence.fmt(f),
            Self::Unreadable => NoReply::Unreadable.fmt(f),
            Self::Down(outage) => f.write_str(&outage.description),
        }
    }
}

impl Liveness {
    /// A failure for a server that is down, and no pass for one that may be.
    pub fn require(self) -> CheckResult {
        match self {
            Self::Alive => Ok(()),
            Self::Unknown(reply) => {
                Err(inconclusive(format!("the request that followed was answered with {reply}")))
            }
            Self::Down(outage) => Err(outage.failure()),
        }
    }
}
