//! What the actors did and saw, as the checkers read it.

use std::{collections::HashMap, fmt};

use serde_json::Value;

use super::RoleName;

/// Stands for a marker or key, whose text is fresh in each run.
pub type Label = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Done,
    Refused,
    /// There was no reply, so it may or may not have happened, now or later.
    Unknown,
}

/// One role, played once.
#[derive(Clone, Debug)]
pub struct Op {
    pub actor: String,
    pub role: RoleName,
    pub marker: Option<Label>,
    pub key: Option<Label>,
    /// The marker of the write or proposal whose handle it used.
    pub of: Option<Label>,
    /// Times on a clock that ticks at each start and end.
    pub start: u64,
    pub end: u64,
    pub fate: Fate,
    /// How often each marker showed in the reply.
    pub seen: HashMap<Label, u32>,
    pub handle: Option<Value>,
    /// The reply, for people.
    pub summary: String,
    /// Its step in the scenario.
    pub step: u64,
}

/// A marker in a message that answered no role, such as a notification.
#[derive(Clone, Debug)]
pub struct Heard {
    pub actor: String,
    pub marker: Label,
    pub text: String,
}

#[derive(Clone, Debug, Default)]
pub struct History {
    /// In the order of their ends.
    pub ops: Vec<Op>,
    pub heard: Vec<Heard>,
    /// When the server was killed.
    pub restarts: Vec<u64>,
}

/// A broken promise, with the few operations that show it.
#[derive(Debug)]
pub struct Anomaly<'a> {
    pub expected: &'static str,
    pub actual: String,
    pub witness: Vec<&'a Op>,
}

/// `None` where the history never put the promise to the test.
pub type Ruling<'a> = Option<Result<(), Anomaly<'a>>>;

impl Op {
    pub fn is_done(&self) -> bool {
        self.fate == Fate::Done
    }

    pub fn is_refused(&self) -> bool {
        self.fate == Fate::Refused
    }

    /// Whether it was certainly over when `other` began.
    pub fn precedes(&self, other: &Self) -> bool {
        self.fate != Fate::Unknown && self.end < other.start
    }

    pub fn count(&self, marker: Option<Label>) -> u32 {
        marker.and_then(|marker| self.seen.get(&marker)).copied().unwrap_or(0)
    }

    pub fn shows(&self, other: &Self) -> bool {
        self.count(other.marker) > 0
    }

    /// Whether it may have taken earlier writes away, or brought them back.
    pub fn may_remove(&self) -> bool {
        use RoleName::{Approve, Propose, Redo, Undo};
        matches!(self.role, Propose | Approve | Undo | Redo) && !self.is_refused()
    }
}

/// "ana's write of marker 2".
impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}'s {}", self.actor, self.role)?;
        self.marker.or(self.of).map_or(Ok(()), |label| write!(f, " of marker {label}"))?;
        self.key.filter(|key| Some(*key) != self.marker).map_or(Ok(()), |key| write!(f, " under key {key}"))
    }
}

impl History {
    pub fn of(&self, role: RoleName) -> impl DoubleEndedIterator<Item = &Op> + Clone {
        self.ops.iter().filter(move |op| op.role == role)
    }

    pub fn done(&self, role: RoleName) -> impl DoubleEndedIterator<Item = &Op> + Clone {
        self.of(role).filter(|op| op.is_done())
    }

    /// The observations from before anything could have removed a write.
    pub fn undisturbed_observations(&self) -> impl Iterator<Item = &Op> {
        let disturbed = self.ops.iter().filter(|op| op.may_remove()).map(|op| op.start).min();
        self.done(RoleName::Observe).filter(move |op| disturbed.is_none_or(|at| op.end < at))
    }

    /// The first observation of `actor` that began after `op`.
    pub fn observed_after(&self, actor: &str, op: &Op) -> Option<&Op> {
        let later = &self.ops[self.ops.partition_point(|other| other.end <= op.end)..];
        let is_own = |other: &&Op| other.role == RoleName::Observe && other.actor == actor;
        later.iter().filter(is_own).find(|other| other.is_done() && op.end < other.start)
    }

    /// The observations of `actor` just before and after `op`, if nothing else can have come between.
    pub fn observed_around(&self, actor: &str, op: &Op) -> Option<(&Op, &Op)> {
        let at = self.ops.partition_point(|other| other.end < op.end);
        let (before, after) = (self.ops.get(at.checked_sub(1)?)?, self.ops.get(at + 1)?);
        let is_own = |other: &Op| other.role == RoleName::Observe && other.actor == actor && other.is_done();
        let is_alone = |other: &Op| other.precedes(before) || other.start > after.end;
        let others = self.ops[..at - 1].iter().chain(&self.ops[at + 2..]);
        let is_quiet = before.precedes(op) && op.precedes(after) && others.into_iter().all(is_alone);
        (is_own(before) && is_own(after) && is_quiet).then_some((before, after))
    }
}

/// A pass if the condition holds, and else the anomaly.
pub fn ruling<'a>(
    holds: bool,
    expected: &'static str,
    actual: impl FnOnce() -> String,
    witness: &[&'a Op],
) -> Ruling<'a> {
    Some(if holds { Ok(()) } else { Err(Anomaly { expected, actual: actual(), witness: witness.to_vec() }) })
}

/// The first anomaly, or a pass if anything was put to the test.
pub fn each<'a, T>(things: impl IntoIterator<Item = T>, judge: impl FnMut(T) -> Ruling<'a>) -> Ruling<'a> {
    let mut outcome = None;
    for judged in things.into_iter().filter_map(judge) {
        if judged.is_err() {
            return Some(judged);
        }
        outcome = Some(Ok(()));
    }
    outcome
}
