//! What a check reports.

use serde::Serialize;

use crate::board::{Board, Item, ItemId, Layers, Net, Severity, ViolationType};
use crate::geometry::{Nm, Point};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Active,
    Waived,
    /// The project ignores its class, or excludes it.
    Hidden,
}

/// Keepouts count as zones, and footprints as graphics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemKind {
    Track,
    Via,
    Pad,
    Zone,
    Graphic,
    Text,
}

/// One of the things that a violation is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Subject {
    /// For a pad, its footprint.
    pub item: ItemId,
    pub kind: ItemKind,
    /// As in KiCad: a track's start, a pad's centre.
    pub anchor: Point,
    pub layers: Layers,
    pub net: Net,
    /// Such as `pad R1.2 [GND]`.
    pub label: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Violation {
    /// Made from the type and from what the subjects are, so it lasts until one of them changes.
    pub id: String,
    pub kind: ViolationType,
    pub severity: Severity,
    pub status: Status,
    /// Whether copper of two nets touches. No waiver applies to that.
    pub short: bool,
    /// The place of the fault.
    pub at: Point,
    /// What was measured and what the rule asks, for the types that measure a length.
    pub actual: Option<Nm>,
    pub required: Option<Nm>,
    pub subjects: Vec<Subject>,
    pub message: String,
}

impl Violation {
    /// Whether new copper must not cause it: an error, or a short at any severity.
    pub(crate) fn is_severe(&self) -> bool {
        self.short || self.severity == Severity::Error
    }

    /// Whether one of its subjects is a zone that can be poured again, and so give way.
    pub(crate) fn involves_pour(&self, board: &Board) -> bool {
        self.subjects.iter().any(|subject| matches!(board.item(subject.item), Some(Item::Zone(_))))
    }
}

/// A rule that the check cannot apply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Unapplied {
    /// What breaking it would be.
    pub severity: Severity,
    /// Whether it is a custom rule, and not a type that the project has made an error.
    pub custom: bool,
    /// Names the rule and the cause.
    pub message: String,
}

/// `raw` is the sum of the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub active: usize,
    pub waived: usize,
    pub hidden: usize,
    pub raw: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Waived and hidden ones too, sorted by type and id.
    pub violations: Vec<Violation>,
    /// One for each connection that is missing, between the two items that it should join.
    pub unconnected: Vec<Violation>,
    /// What this board has that was not checked or only approximated, and defaults that were used.
    pub notes: Vec<String>,
    /// The rules that could not be applied. With one that is an error, no board can be said to pass.
    pub unapplied: Vec<Unapplied>,
}

impl Report {
    /// The violations, then the open connections.
    pub fn all(&self) -> impl Iterator<Item = &Violation> {
        self.violations.iter().chain(&self.unconnected)
    }

    /// Over violations and open connections together.
    pub fn counts(&self) -> Counts {
        let count = |status| self.all().filter(|violation| violation.status == status).count();
        Counts {
            active: count(Status::Active),
            waived: count(Status::Waived),
            hidden: count(Status::Hidden),
            raw: self.all().count(),
        }
    }

    /// Whether it has no error, and no rule went unapplied that could have found one.
    pub fn passes(&self) -> bool {
        self.errors().next().is_none() && self.unapplied.iter().all(|rule| rule.severity != Severity::Error)
    }

    /// The active violations and open connections whose severity is error.
    pub fn errors(&self) -> impl Iterator<Item = &Violation> {
        self.all()
            .filter(|violation| violation.status == Status::Active && violation.severity == Severity::Error)
    }
}
