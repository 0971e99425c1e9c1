//! What a check reports.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::board::{Board, Item, ItemId, Layers, Net};
use crate::geometry::{Nm, Point};
use crate::kicad::Version;

macro_rules! violation_types {
    ($($(#[$doc:meta])* $variant:ident $name:literal,)*) => {
        /// A class of violations. It prints, parses and serialises as KiCad 6 names it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum ViolationType {
            $($(#[$doc])* #[serde(rename = $name)] $variant,)*
        }

        impl ViolationType {
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

violation_types! {
    /// Copper of two nets is too close, or touches.
    Clearance "clearance",
    /// Two pads with one number are on different nets.
    ShortingItems "shorting_items",
    HoleClearance "hole_clearance",
    HoleNearHole "hole_near_hole",
    HolesCoLocated "holes_co_located",
    CopperEdgeClearance "copper_edge_clearance",
    TrackWidth "track_width",
    ViaDiameter "via_diameter",
    DrillOutOfRange "drill_out_of_range",
    MicroviaDrillOutOfRange "microvia_drill_out_of_range",
    AnnularWidth "annular_width",
    /// Something is in a keepout that bans it.
    ItemsNotAllowed "items_not_allowed",
    TrackDangling "track_dangling",
    ViaDangling "via_dangling",
    CourtyardsOverlap "courtyards_overlap",
    InvalidOutline "invalid_outline",
    /// Listed in [`Report::unconnected`], apart from the others.
    UnconnectedItems "unconnected_items",
}

impl ViolationType {
    pub fn default_severity(self) -> Severity {
        match self {
            Self::TrackDangling | Self::ViaDangling | Self::HolesCoLocated => Severity::Warning,
            _ => Severity::Error,
        }
    }

    /// Its name in the projects of this version.
    pub(crate) fn later_name(self, version: Version) -> &'static str {
        if self == Self::HoleNearHole && version > Version::KICAD_8 { "hole_to_hole" } else { self.name() }
    }
}

impl fmt::Display for ViolationType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl std::str::FromStr for ViolationType {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL
            .into_iter()
            .find(|kind| kind.name() == name)
            .ok_or_else(|| format!("{name:?} is no type of violation"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
    Ignore,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Active,
    Waived,
    /// Its class is ignored.
    Hidden,
}

/// Keepouts count as zones, and courtyards as graphics.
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
    /// What was measured and what the rule asks, for the types that measure.
    pub actual: Option<Nm>,
    pub required: Option<Nm>,
    pub subjects: Vec<Subject>,
    pub message: String,
}

impl Violation {
    /// Whether one of its subjects is a zone that can be poured again, and so give way.
    pub(crate) fn involves_pour(&self, board: &Board) -> bool {
        self.subjects.iter().any(|subject| matches!(board.item(subject.item), Some(Item::Zone(_))))
    }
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

    /// The active violations and open connections whose severity is error.
    pub fn errors(&self) -> impl Iterator<Item = &Violation> {
        self.all()
            .filter(|violation| violation.status == Status::Active && violation.severity == Severity::Error)
    }
}
