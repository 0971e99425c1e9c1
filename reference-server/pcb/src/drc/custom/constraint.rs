//! What a rule can ask for.

use crate::board::ViolationType;
use crate::geometry::Nm;

macro_rules! constraint_kinds {
    ($($variant:ident $name:literal $violation:ident,)*) => {
        /// The constraints of a `.kicad_dru` file that are applied.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum ConstraintKind {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl ConstraintKind {
            pub(crate) const COUNT: usize = [$($name),*].len();

            pub(super) fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    "hole" => Some(Self::HoleSize),
                    "mechanical_clearance" => Some(Self::PhysicalClearance),
                    "mechanical_hole_clearance" => Some(Self::PhysicalHoleClearance),
                    _ => None,
                }
            }

            /// What breaking it is reported as.
            pub fn violation(self) -> ViolationType {
                match self {
                    $(Self::$variant => ViolationType::$violation,)*
                }
            }
        }
    };
}

constraint_kinds! {
    Clearance "clearance" Clearance,
    HoleClearance "hole_clearance" HoleClearance,
    EdgeClearance "edge_clearance" CopperEdgeClearance,
    HoleToHole "hole_to_hole" HoleNearHole,
    CourtyardClearance "courtyard_clearance" CourtyardsOverlap,
    PhysicalClearance "physical_clearance" Clearance,
    PhysicalHoleClearance "physical_hole_clearance" HoleClearance,
    TrackWidth "track_width" TrackWidth,
    TrackAngle "track_angle" TrackAngle,
    TrackSegmentLength "track_segment_length" TrackSegmentLength,
    ViaDiameter "via_diameter" ViaDiameter,
    HoleSize "hole_size" DrillOutOfRange,
    AnnularWidth "annular_width" AnnularWidth,
    Disallow "disallow" ItemsNotAllowed,
    ZoneConnection "zone_connection" StarvedThermal,
    ThermalGap "thermal_relief_gap" StarvedThermal,
    SpokeWidth "thermal_spoke_width" StarvedThermal,
    Spokes "min_resolved_spokes" StarvedThermal,
    Length "length" LengthOutOfRange,
    Skew "skew" SkewOutOfRange,
    ViaCount "via_count" TooManyVias,
    PairGap "diff_pair_gap" DiffPairGapOutOfRange,
    PairUncoupled "diff_pair_uncoupled" DiffPairUncoupledLengthTooLong,
    Assertion "assertion" AssertionFailure,
    SilkClearance "silk_clearance" SilkOverlap,
    TextHeight "text_height" TextHeight,
    TextThickness "text_thickness" TextThickness,
}

impl ConstraintKind {
    /// Whether its values are counts or degrees, and no lengths.
    pub(crate) fn is_unitless(self) -> bool {
        matches!(self, Self::ViaCount | Self::Spokes | Self::TrackAngle)
    }

    /// Whether it is about a net's wiring as a whole.
    pub(super) fn is_about_routes(self) -> bool {
        matches!(self, Self::Length | Self::Skew | Self::ViaCount | Self::PairGap | Self::PairUncoupled)
    }
}

/// The place of a custom rule in its file.
pub(crate) type RuleNumber = u32;

/// The values that the rules allow, in nanometres unless they are counts or degrees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Constraint {
    pub min: Option<Nm>,
    /// What a router should use.
    pub preferred: Option<Nm>,
    pub max: Option<Nm>,
    /// The last custom rule that had a say.
    pub(crate) rule: Option<RuleNumber>,
}

impl Constraint {
    pub(crate) fn at_least(min: Nm) -> Self {
        Self { min: Some(min), ..Self::default() }
    }

    /// The limit that a value breaks, if it does.
    pub fn broken_by(self, value: Nm) -> Option<Nm> {
        self.min.filter(|&min| value < min).or(self.max.filter(|&max| value > max))
    }

    /// The preferred value, or else `fallback`, brought within the limits.
    pub fn choose(self, fallback: Nm) -> Nm {
        self.preferred.unwrap_or(fallback).min(self.max.unwrap_or(Nm::MAX)).max(self.min.unwrap_or(0))
    }

    /// With each value that `later` has in place of its own.
    pub(super) fn overridden(self, later: Self) -> Self {
        Self {
            min: later.min.or(self.min),
            preferred: later.preferred.or(self.preferred),
            max: later.max.or(self.max),
            rule: later.rule,
        }
    }
}

/// What `disallow` can name, as bits.
pub(crate) mod banned {
    pub const TRACK: u16 = 1;
    pub const VIA: u16 = 1 << 1;
    pub const MICRO_VIA: u16 = 1 << 2;
    pub const BURIED_VIA: u16 = 1 << 3;
    pub const PAD: u16 = 1 << 4;
    pub const ZONE: u16 = 1 << 5;
    pub const TEXT: u16 = 1 << 6;
    pub const GRAPHIC: u16 = 1 << 7;
    pub const HOLE: u16 = 1 << 8;
    pub const FOOTPRINT: u16 = 1 << 9;
    /// In the order of the bits.
    pub const NAMES: [&str; 10] =
        ["track", "via", "micro_via", "buried_via", "pad", "zone", "text", "graphic", "hole", "footprint"];
}
