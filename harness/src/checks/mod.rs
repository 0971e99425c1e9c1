//! The catalogue's checks, one file for each part of the specification.
//!
//! A wire rule is a pure function that the monitor shows every frame, in every command. A probe makes
//! traffic of its own. What a rule says, its level and where it holds are in [`crate::catalogue`].

/// For a wire rule: a pass if the condition holds, else a violation with what was expected and found.
macro_rules! judge {
    ($holds:expr, $expected:expr, $($actual:tt)+) => {
        Some(if $holds { Ok(()) } else { Err($crate::monitor::Violation::new($expected, format!($($actual)+))) })
    };
}

/// The same for a probe.
macro_rules! ensure {
    ($holds:expr, $expected:expr, $($actual:tt)+) => {
        if $holds { Ok(()) } else { Err($crate::monitor::Halt::Fail($crate::monitor::Violation::new($expected, format!($($actual)+)))) }
    };
}

/// Registers an `async fn(&Peer) -> Outcome` with its pace, and the rule that a crash after it breaks.
macro_rules! probe {
    ($id:literal, $run:path) => {
        probe!($id, $run, Together, "survives.valid-requests")
    };
    ($id:literal, $run:path, $survival:literal) => {
        probe!($id, $run, Alone, $survival)
    };
    ($id:literal, $run:path, $pace:ident, $survival:literal) => {
        $crate::checks::Check {
            id: $id,
            how: $crate::checks::How::Probe($crate::checks::Probe {
                run: |peer| Box::pin($run(peer)),
                pace: $crate::checks::Pace::$pace,
                survival: $survival,
            }),
        }
    };
}

mod base;
mod clients;
mod features;
mod hosts;
mod patterns;
mod peer;
mod robustness;
pub mod runner;
mod transports;
mod trial;

use std::sync::LazyLock;

use futures_util::future::BoxFuture;
use serde_json::Value;

use self::peer::Peer;
pub use self::peer::{GRACE, UNKNOWN_NAME};
use crate::{
    monitor::{Conversation, Exchange, Halt, Judged, Seen, Violation},
    session::List,
    wire::{Frame, Side},
};

pub type Outcome = Result<(), Halt>;

#[derive(Clone, Copy)]
pub struct Check {
    pub id: &'static str,
    pub how: How,
}

#[derive(Clone, Copy)]
pub enum How {
    Frame(fn(&Frame, Option<&Exchange>, &Conversation) -> Judged),
    Message(fn(&Seen<'_>) -> Judged),
    /// Sees only the messages that no more specific rule has failed, so that one fault is one finding.
    Unexplained(fn(&Seen<'_>) -> Judged),
    /// Sees each item of each page of a list.
    Listed(List, fn(&Value) -> Judged),
    /// Sees an HTTP exchange when the bound side has sent its headers.
    Head(fn(&Exchange, &Conversation) -> Judged),
    Ended(fn(&Exchange, &Conversation) -> Judged),
    /// Sees a whole conversation at its close.
    Close(fn(&Conversation, Side) -> Judged),
    Probe(Probe),
}

#[derive(Clone, Copy)]
pub struct Probe {
    run: for<'a> fn(&'a Peer) -> BoxFuture<'a, Outcome>,
    pace: Pace,
    pub survival: &'static str,
}

/// When a probe runs, in this order. Each batch is followed by a request that shows the server to be alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Pace {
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

impl How {
    pub fn is_wire_rule(&self) -> bool {
        !matches!(self, Self::Probe(_))
    }
}

const fn on_message(id: &'static str, judge: fn(&Seen<'_>) -> Judged) -> Check {
    Check { id, how: How::Message(judge) }
}

const fn on_frame(id: &'static str, judge: fn(&Frame, Option<&Exchange>, &Conversation) -> Judged) -> Check {
    Check { id, how: How::Frame(judge) }
}

const fn on_tool(id: &'static str, judge: fn(&Value) -> Judged) -> Check {
    Check { id, how: How::Listed(List::Tools, judge) }
}

const fn on_head(id: &'static str, judge: fn(&Exchange, &Conversation) -> Judged) -> Check {
    Check { id, how: How::Head(judge) }
}

const fn on_end(id: &'static str, judge: fn(&Exchange, &Conversation) -> Judged) -> Check {
    Check { id, how: How::Ended(judge) }
}

/// The first violation among several things, or a pass if there was anything to judge.
fn each<T>(things: impl IntoIterator<Item = T>, judge: impl FnMut(T) -> Judged) -> Judged {
    things.into_iter().filter_map(judge).reduce(Result::and)
}

fn broken(expected: impl Into<String>, actual: impl Into<String>) -> Judged {
    Some(Err(Violation::new(expected, actual)))
}

fn skip<T>(reason: &str) -> Result<T, Halt> {
    Err(Halt::Skip(reason.to_owned()))
}

/// Every check. A rule has two entries where a probe provokes what a wire rule judges.
pub fn all() -> &'static [Check] {
    static ALL: LazyLock<Vec<Check>> = LazyLock::new(|| {
        let parts = [base::CHECKS, transports::CHECKS, patterns::CHECKS, features::CHECKS];
        [parts.concat().concat().as_slice(), robustness::CHECKS, hosts::CHECKS, clients::CHECKS].concat()
    });
    &ALL
}

/// The ids that `check` can decide.
pub fn ids() -> std::collections::BTreeSet<&'static str> {
    let survival =
        |check: &Check| if let How::Probe(probe) = check.how { Some(probe.survival) } else { None };
    all().iter().flat_map(|check| [Some(check.id), survival(check)]).flatten().collect()
}

/// Whether a result's text says that something is wrong, though the result is not marked as an error.
pub fn reads_as_refusal(text: &str) -> bool {
    let start: String = text.chars().take(200).flat_map(char::to_lowercase).collect();
    ["error", "invalid", "required", "missing", "must ", "expected", "fail"]
        .iter()
        .any(|word| start.contains(word))
}

/// How a check comes to its verdict, for `explain`.
pub fn how_decided(id: &str) -> Option<&'static str> {
    let is_wire: Vec<bool> =
        all().iter().filter(|check| check.id == id).map(|check| check.how.is_wire_rule()).collect();
    match (is_wire.contains(&true), ids().contains(id)) {
        (true, _) => Some("a wire rule, which watches every frame in every command"),
        (_, true) => Some("a probe of `mcprove check`, or a scenario's `check` step"),
        _ => None,
    }
}
