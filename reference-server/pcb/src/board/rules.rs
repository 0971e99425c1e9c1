//! Design rules and net classes.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Flaw, ItemId, Layer, Layers, Net, Severity, ViolationType};
use crate::geometry::{Nm, Point};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NetClass {
    pub name: String,
    pub clearance: Nm,
    /// What the router uses. The limits are the board's minimums.
    pub track_width: Nm,
    pub via_diameter: Nm,
    pub via_drill: Nm,
}

impl Default for NetClass {
    fn default() -> Self {
        Self {
            name: "Default".to_owned(),
            clearance: 200_000,
            track_width: 250_000,
            via_diameter: 800_000,
            via_drill: 400_000,
        }
    }
}

/// How the solder mask is opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct MaskRules {
    /// How far an opening reaches past a via, or past a pad that has no margin of its own.
    pub margin: Nm,
    /// The narrowest strip of mask between two openings.
    pub min_web: Nm,
    /// From an opening to the covered copper of other nets.
    pub to_copper: Nm,
    pub allows_bridges_in_footprints: bool,
    /// The outer layers on which vias are bare, unless they say otherwise.
    pub bare_vias: Layers,
}

/// The limits on the silkscreen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SilkRules {
    /// Between its items, and from them to the edge.
    pub clearance: Nm,
    pub min_text_height: Nm,
    pub min_text_thickness: Nm,
}

/// What the copper layers are for, and where they lie.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stackup {
    /// The layers of the type `power`, which are not meant for signals.
    pub power: Layers,
    /// The designer's own names, which custom rules may use.
    pub names: BTreeMap<Layer, String>,
    /// From the front to the middle of each layer. It is empty if vias add no length to a net.
    pub depths: BTreeMap<Layer, Nm>,
}

/// A violation that the project accepts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exclusion {
    pub kind: ViolationType,
    /// Where KiCad put its marker.
    pub at: Point,
    /// The anchors of its items.
    pub anchors: Vec<Point>,
}

/// The board's limits. The defaults are those of a board that is built in code; a file gets KiCad 9's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rules {
    pub min_clearance: Nm,
    pub min_track_width: Nm,
    pub min_via_diameter: Nm,
    pub min_drill: Nm,
    pub min_annular_width: Nm,
    pub min_microvia_diameter: Nm,
    pub min_microvia_drill: Nm,
    /// From a hole to the copper of other nets.
    pub hole_clearance: Nm,
    pub hole_to_hole: Nm,
    /// From copper to the centre line of the outline.
    pub edge_clearance: Nm,
    pub default_class: NetClass,
    pub classes: Vec<NetClass>,
    /// Class names by net. Other nets are in the default class.
    pub assignments: BTreeMap<Net, String>,
    /// For a class that leaves some size to the default class, the names of both, as custom rules see them.
    pub inheriting_classes: BTreeMap<String, String>,
    /// By class name, how close the two nets of a differential pair may come, if not 0.25 mm.
    pub pair_gaps: BTreeMap<String, Nm>,
    /// By class name, the width of a differential pair's tracks.
    pub pair_widths: BTreeMap<String, Nm>,
    /// By class name, the least diameter of a microvia, in place of the board's.
    pub microvia_diameters: BTreeMap<String, Nm>,
    /// The fewest spokes that may join a pad to a pour.
    pub min_spokes: u32,
    pub mask: MaskRules,
    /// With none, a file's silkscreen is not read.
    pub silk: Option<SilkRules>,
    pub stackup: Stackup,
    /// The text of the `.kicad_dru` file.
    pub custom: String,
    /// The members of each named group, if custom rules ask about groups.
    pub groups: BTreeMap<String, BTreeSet<ItemId>>,
    pub exclusions: Vec<Exclusion>,
    /// What is wrong with parts of the file that are no items, such as the title block.
    pub flaws: Vec<Flaw>,
    /// The project's severities for those of KiCad's types that are not checked.
    pub unchecked: BTreeMap<String, Severity>,
    /// Where a type's severity is not its default. [`Severity::Ignore`] hides the whole class.
    pub severities: BTreeMap<ViolationType, Severity>,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            min_clearance: 0,
            min_track_width: 200_000,
            min_via_diameter: 400_000,
            min_drill: 300_000,
            min_annular_width: 50_000,
            min_microvia_diameter: 200_000,
            min_microvia_drill: 100_000,
            hole_clearance: 250_000,
            hole_to_hole: 250_000,
            edge_clearance: 10_000,
            default_class: NetClass::default(),
            classes: Vec::new(),
            assignments: BTreeMap::new(),
            inheriting_classes: BTreeMap::new(),
            pair_gaps: BTreeMap::new(),
            pair_widths: BTreeMap::new(),
            microvia_diameters: BTreeMap::new(),
            min_spokes: 0,
            mask: MaskRules::default(),
            silk: None,
            stackup: Stackup::default(),
            custom: String::new(),
            groups: BTreeMap::new(),
            exclusions: Vec::new(),
            flaws: Vec::new(),
            unchecked: BTreeMap::new(),
            severities: BTreeMap::new(),
        }
    }
}

impl Rules {
    pub fn class_of(&self, net: &Net) -> &NetClass {
        let named = |name: &String| self.classes.iter().find(|class| class.name == *name);
        self.assignments.get(net).and_then(named).unwrap_or(&self.default_class)
    }

    /// The names of all the classes that a net is in, with commas between them.
    pub(crate) fn class_names(&self, net: &Net) -> &str {
        let name = &self.class_of(net).name;
        self.inheriting_classes.get(name).unwrap_or(name)
    }

    pub fn severity(&self, kind: ViolationType) -> Severity {
        self.severities.get(&kind).copied().unwrap_or_else(|| kind.default_severity())
    }

    /// False for a type that is ignored by default and that the project leaves so.
    pub(crate) fn looks_for(&self, kind: ViolationType) -> bool {
        kind.default_severity() != Severity::Ignore || self.severity(kind) != Severity::Ignore
    }

    /// How close the two nets of a differential pair of this net's class may come.
    pub fn pair_gap(&self, net: &Net) -> Nm {
        self.of_class(&self.pair_gaps, net).unwrap_or(250_000)
    }

    /// A net's entry in a table by class. One in several classes has the entry of the first.
    pub(crate) fn of_class(&self, table: &BTreeMap<String, Nm>, net: &Net) -> Option<Nm> {
        let name = self.class_of(net).name.as_str();
        let mut names = [name].into_iter().chain(name.split(',')).chain([self.default_class.name.as_str()]);
        names.find_map(|name| table.get(name)).copied()
    }

    /// The default class, then the others.
    pub fn all_classes(&self) -> impl Iterator<Item = &NetClass> {
        [&self.default_class].into_iter().chain(&self.classes)
    }
}
