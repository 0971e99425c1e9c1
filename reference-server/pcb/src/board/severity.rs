//! The types of violation, and how seriously a project takes each.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
    Ignore,
}

macro_rules! violation_types {
    ($($(#[$doc:meta])* $variant:ident $name:literal $severity:ident,)*) => {
        /// A class of violations. It prints, parses and serialises by its [name](Self::name).
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum ViolationType {
            $($(#[$doc])* #[serde(rename = $name)] $variant,)*
        }

        impl ViolationType {
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            /// Its name in our reports.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// As in KiCad 9.
            pub fn default_severity(self) -> Severity {
                match self {
                    $(Self::$variant => Severity::$severity,)*
                }
            }
        }
    };
}

violation_types! {
    /// Copper of two nets is too close, or touches a pour or a text.
    Clearance "clearance" Error,
    /// Copper of two nets touches, or two pads with one number are on different nets.
    ShortingItems "shorting_items" Error,
    TracksCrossing "tracks_crossing" Error,
    HoleClearance "hole_clearance" Error,
    HoleNearHole "hole_near_hole" Warning,
    HolesCoLocated "holes_co_located" Warning,
    CopperEdgeClearance "copper_edge_clearance" Error,
    TrackWidth "track_width" Error,
    TrackAngle "track_angle" Error,
    TrackSegmentLength "track_segment_length" Error,
    ViaDiameter "via_diameter" Error,
    DrillOutOfRange "drill_out_of_range" Error,
    MicroviaDrillOutOfRange "microvia_drill_out_of_range" Error,
    AnnularWidth "annular_width" Error,
    /// Something is in a keepout that bans it, or a custom rule disallows it.
    ItemsNotAllowed "items_not_allowed" Error,
    /// One opening in the solder mask bares two nets.
    SolderMaskBridge "solder_mask_bridge" Error,
    /// Too few spokes join a pad to a pour.
    StarvedThermal "starved_thermal" Error,
    ZonesIntersect "zones_intersect" Error,
    IsolatedCopper "isolated_copper" Warning,
    TrackDangling "track_dangling" Warning,
    ViaDangling "via_dangling" Warning,
    CourtyardsOverlap "courtyards_overlap" Error,
    MalformedCourtyard "malformed_courtyard" Error,
    MissingCourtyard "missing_courtyard" Ignore,
    PthInsideCourtyard "pth_inside_courtyard" Ignore,
    NpthInsideCourtyard "npth_inside_courtyard" Ignore,
    LengthOutOfRange "length_out_of_range" Error,
    SkewOutOfRange "skew_out_of_range" Error,
    TooManyVias "too_many_vias" Error,
    DiffPairGapOutOfRange "diff_pair_gap_out_of_range" Error,
    DiffPairUncoupledLengthTooLong "diff_pair_uncoupled_length_too_long" Error,
    AssertionFailure "assertion_failure" Error,
    Padstack "padstack" Warning,
    PadstackInvalid "padstack_invalid" Error,
    ThroughHolePadWithoutHole "through_hole_pad_without_hole" Error,
    /// A net tie names a pad that its footprint lacks.
    Footprint "footprint" Error,
    FootprintTypeMismatch "footprint_type_mismatch" Ignore,
    ItemOnDisabledLayer "item_on_disabled_layer" Error,
    SilkOverlap "silk_overlap" Warning,
    /// The silkscreen reaches into an opening of the solder mask.
    SilkOverCopper "silk_over_copper" Warning,
    SilkEdgeClearance "silk_edge_clearance" Warning,
    TextHeight "text_height" Warning,
    TextThickness "text_thickness" Warning,
    MirroredTextOnFrontLayer "mirrored_text_on_front_layer" Warning,
    NonmirroredTextOnBackLayer "nonmirrored_text_on_back_layer" Warning,
    TextOnEdgeCuts "text_on_edge_cuts" Error,
    UnresolvedVariable "unresolved_variable" Error,
    /// A text starts with `${DRC_ERROR`.
    GenericError "generic_error" Error,
    GenericWarning "generic_warning" Warning,
    InvalidOutline "invalid_outline" Error,
    /// Reports list these apart from the others.
    UnconnectedItems "unconnected_items" Error,
}

impl ViolationType {
    /// Whether the item that a violation names stands for all the copper of its net.
    pub(crate) fn is_about_whole_net(self) -> bool {
        matches!(
            self,
            Self::LengthOutOfRange
                | Self::SkewOutOfRange
                | Self::TooManyVias
                | Self::DiffPairUncoupledLengthTooLong
        )
    }

    /// Its name in KiCad 9, which differs from ours for one type.
    pub fn kicad_name(self) -> &'static str {
        if self == Self::HoleNearHole { "hole_to_hole" } else { self.name() }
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
            .find(|kind| kind.name() == name || kind.kicad_name() == name)
            .ok_or_else(|| format!("{name:?} is no type of violation"))
    }
}
