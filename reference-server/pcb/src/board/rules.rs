//! Design rules and net classes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Net;
use crate::drc::{Severity, ViolationType};
use crate::geometry::Nm;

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

/// The board's limits. The defaults are those of KiCad 6.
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
    /// By class name, how close the two nets of a differential pair may come, if not 0.25 mm.
    pub pair_gaps: BTreeMap<String, Nm>,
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
            pair_gaps: BTreeMap::new(),
            severities: BTreeMap::new(),
        }
    }
}

impl Rules {
    pub fn class_of(&self, net: &Net) -> &NetClass {
        let named = |name: &String| self.classes.iter().find(|class| class.name == *name);
        self.assignments.get(net).and_then(named).unwrap_or(&self.default_class)
    }

    pub fn severity(&self, kind: ViolationType) -> Severity {
        self.severities.get(&kind).copied().unwrap_or_else(|| kind.default_severity())
    }

    /// The default class, then the others.
    pub fn all_classes(&self) -> impl Iterator<Item = &NetClass> {
        [&self.default_class].into_iter().chain(&self.classes)
    }
}
