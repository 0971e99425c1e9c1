//! What the actors did and saw, as the checkers read it.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;

use crate::script::RoleName;

/// Stands for a marker or key, whose text is fresh in each run. Labels count up, so trees of them stay in the cache.
pub type Label = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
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
    /// Whether it was sent with another actor's session id.
    pub is_in_foreign_session: bool,
    /// Times on a clock that ticks at each start and end.
    pub start: u64,
    pub end: u64,
    pub completion: Completion,
    /// How often each marker showed in the reply.
    pub seen: BTreeMap<Label, u32>,
    pub handle: Option<Value>,
    /// The reply, for people.
    pub summary: String,
    /// Its step in the scenario.
    pub step: u64,
}

/// A marker in a message that answered no role, such as a notification.
#[derive(Clone, Debug)]
pub struct SeenMarker {
    pub actor: String,
    pub marker: Label,
    pub text: String,
}

#[derive(Clone, Debug, Default)]
pub struct History {
    /// In the order of their ends.
    pub ops: Vec<Op>,
    pub unprompted: Vec<SeenMarker>,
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
pub type PromiseResult<'a> = Option<Result<(), Anomaly<'a>>>;

impl Op {
    pub fn is_done(&self) -> bool {
        self.completion == Completion::Done
    }

    pub fn is_refused(&self) -> bool {
        self.completion == Completion::Refused
    }

    /// Whether a reply came, so that it is known to have happened or not.
    pub fn is_answered(&self) -> bool {
        self.completion != Completion::Unknown
    }

    /// Whether it was certainly over when `other` began.
    pub fn precedes(&self, other: &Self) -> bool {
        self.is_answered() && self.end < other.start
    }

    pub fn count(&self, marker: Option<Label>) -> u32 {
        marker.and_then(|marker| self.seen.get(&marker)).copied().unwrap_or(0)
    }

    pub fn shows(&self, other: &Self) -> bool {
        self.count(other.marker) > 0
    }

    /// Whether it may have taken earlier writes away, or brought them back.
    fn may_remove(&self) -> bool {
        use RoleName::{Allow, Approve, Delete, Propose, Redo, Undo, Update};
        matches!(self.role, Propose | Approve | Allow | Undo | Redo | Update | Delete) && !self.is_refused()
    }
}

/// "ana's write of marker 2".
impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}'s {}", self.actor, self.role)?;
        if let Some(label) = self.marker.or(self.of) {
            write!(f, " of marker {label}")?;
        }
        if let Some(key) = self.key.filter(|key| Some(*key) != self.marker) {
            write!(f, " under key {key}")?;
        }
        Ok(())
    }
}

impl History {
    pub fn of(&self, role: RoleName) -> impl DoubleEndedIterator<Item = &Op> + Clone {
        self.ops.iter().filter(move |op| op.role == role)
    }

    pub fn done(&self, role: RoleName) -> impl DoubleEndedIterator<Item = &Op> + Clone {
        self.of(role).filter(|op| op.is_done())
    }

    /// The first reply that a correct role would not have got, as the end of a message.
    pub fn first_unexpected_reply(&self) -> String {
        let is_bound_to_fail =
            |op: &Op| matches!(op.role, RoleName::BadWrite | RoleName::BadDryRun | RoleName::FailingSpend);
        let unexpected = self.ops.iter().find(|op| op.is_done() == is_bound_to_fail(op)).or(self.ops.last());
        unexpected.map(|op| format!("; `{}` gave {}", op.role, op.summary)).unwrap_or_default()
    }

    /// When something first may have removed a write.
    pub fn first_disturbance(&self) -> u64 {
        self.ops.iter().filter(|op| op.may_remove()).map(|op| op.start).min().unwrap_or(u64::MAX)
    }

    pub fn undisturbed_observations(&self) -> impl Iterator<Item = &Op> {
        let disturbed = self.first_disturbance();
        self.done(RoleName::Observe).filter(move |op| op.end < disturbed)
    }

    pub fn observations(&self) -> Observations<'_> {
        let mut by_actor: BTreeMap<&str, Vec<&Op>> = BTreeMap::new();
        for op in self.done(RoleName::Observe) {
            by_actor.entry(&op.actor).or_default().push(op);
        }
        for own in by_actor.values_mut() {
            own.sort_by_key(|op| op.start);
        }
        Observations(by_actor)
    }

    /// For each marker, the operation of this role that sent it first.
    pub fn first_attempts(&self, role: RoleName) -> BTreeMap<Label, &Op> {
        let mut first: BTreeMap<Label, &Op> = BTreeMap::new();
        for (marker, op) in self.of(role).filter_map(|op| Some((op.marker?, op))) {
            if first.get(&marker).is_none_or(|known| op.start < known.start) {
                first.insert(marker, op);
            }
        }
        first
    }

    /// Whether nothing but reads and `also` can have happened from the start of `first` to the end of `last`.
    fn is_quiet(&self, first: &Op, last: &Op, also: &Op) -> bool {
        let is_named = |op: &Op| [first.end, last.end, also.end].contains(&op.end);
        let is_read = |op: &Op| matches!(op.role, RoleName::Observe | RoleName::Fetch);
        // The nearest come first, since they are the likeliest to be in the way.
        let (earlier, later) = self.ops.split_at(self.ops.partition_point(|op| op.end < first.start));
        let mut others = later.iter().chain(earlier).filter(|op| !is_named(op) && !is_read(op));
        others.all(|op| op.precedes(first) || op.start > last.end)
    }

    /// Whether `last` follows `first` with nothing but reads between or beside them.
    pub fn is_quiet_between(&self, first: &Op, last: &Op) -> bool {
        first.precedes(last) && self.is_quiet(first, last, last)
    }

    /// The observations of `actor` just before and after `op`, if nothing else can have come between.
    pub fn observed_around(&self, actor: &str, op: &Op) -> Option<(&Op, &Op)> {
        let at = self.ops.partition_point(|other| other.end < op.end);
        let before = self.ops.get(at.checked_sub(1)?)?;
        let after = self.ops.get(at + 1)?;
        let is_own = |other: &Op| other.role == RoleName::Observe && other.actor == actor && other.is_done();
        let is_framed = is_own(before) && is_own(after) && before.precedes(op) && op.precedes(after);
        (is_framed && self.is_quiet(before, after, op)).then_some((before, after))
    }
}

/// Each actor's answered observations, in the order of their starts.
pub struct Observations<'a>(BTreeMap<&'a str, Vec<&'a Op>>);

impl<'a> Observations<'a> {
    /// The first that the same actor began after `op`.
    pub fn after(&self, op: &Op) -> Option<&'a Op> {
        let own = self.0.get(&*op.actor)?;
        own.get(own.partition_point(|other| other.start < op.end)).copied()
    }
}

/// A pass if the condition holds, and else the anomaly.
pub fn require<'a>(
    holds: bool,
    expected: &'static str,
    actual: impl FnOnce() -> String,
    witness: &[&'a Op],
) -> PromiseResult<'a> {
    Some(if holds { Ok(()) } else { Err(Anomaly { expected, actual: actual(), witness: witness.to_vec() }) })
}
