//! Footprints. What is inside one is placed relative to it, and is already mirrored if it is on the
//! back, as in KiCad's files.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Figure, Fill, Graphic, Keepout, Pad, Placement, Surface, Text, ViolationType, Zone};
use crate::geometry::{Point, Rect};

/// A violation that only the file shows, since the board does not hold what it is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flaw {
    pub kind: ViolationType,
    pub at: Point,
    /// Such as `the text "${REV}" has a variable that is not defined`.
    pub message: String,
}

/// What only the check and custom rules ask about a footprint.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FootprintDetails {
    /// As KiCad spells them, such as `dnp` and `allow_soldermask_bridges`.
    pub attributes: Vec<String>,
    /// Its sheet in the schematic. This and the next two are read only if there are custom rules.
    pub sheet: String,
    pub classes: Vec<String>,
    pub fields: BTreeMap<String, String>,
    pub flaws: Vec<Flaw>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Footprint {
    pub reference: String,
    pub value: String,
    /// Its name in a library, such as `Resistor_SMD:R_0603`.
    pub name: String,
    /// Change it with [`Self::placed`] or [`Edit::Place`](super::Edit::Place), which mirror the
    /// contents when the side changes.
    pub placement: Placement,
    pub pads: Vec<Pad>,
    pub graphics: Vec<Graphic>,
    pub texts: Vec<Text>,
    pub zones: Vec<Zone>,
    pub keepouts: Vec<Keepout>,
    /// Groups of pad numbers whose nets this footprint joins on purpose.
    pub net_ties: Vec<Vec<String>>,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub details: FootprintDetails,
}

impl Footprint {
    /// On the front, at the origin.
    pub fn new(reference: &str, pads: Vec<Pad>) -> Self {
        Self { reference: reference.to_owned(), pads, ..Self::default() }
    }

    /// Adds a rectangular courtyard.
    pub fn with_courtyard(mut self, rect: Rect) -> Self {
        let surface = Surface::Courtyard(self.placement.side);
        self.graphics.push(Graphic::new(Figure::Polygon(rect.corners().to_vec()), surface));
        self
    }

    /// Moved, turned, and mirrored top to bottom if it changes sides.
    pub fn placed(mut self, placement: Placement) -> Self {
        if placement.side != self.placement.side {
            self.flip();
        }
        Self { placement, ..self }
    }

    /// The first pad with this number.
    pub fn pad(&self, number: &str) -> Option<&Pad> {
        self.pads.iter().find(|pad| pad.number == number)
    }

    pub(crate) fn has_attribute(&self, name: &str) -> bool {
        self.details.attributes.iter().any(|attribute| attribute == name)
    }

    fn flip(&mut self) {
        for flaw in &mut self.details.flaws {
            flaw.at = flaw.at.mirrored();
        }
        for pad in &mut self.pads {
            pad.flip();
        }
        for text in &mut self.texts {
            text.flip();
        }
        for graphic in &mut self.graphics {
            graphic.stroke = graphic.stroke.map(Point::mirrored);
            graphic.surface = graphic.surface.flipped();
        }
        for zone in &mut self.zones {
            *zone = Zone { layers: zone.layers.flipped(), ..zone.map(Point::mirrored) };
            for fill in &mut zone.fills {
                fill.layer = fill.layer.flipped();
            }
        }
        for keepout in &mut self.keepouts {
            *keepout = Keepout { layers: keepout.layers.flipped(), ..keepout.map(Point::mirrored) };
        }
    }
}

fn map_rings(rings: &[Vec<Point>], change: impl Fn(Point) -> Point + Copy) -> Vec<Vec<Point>> {
    rings.iter().map(|ring| ring.iter().copied().map(change).collect()).collect()
}

impl Zone {
    /// The same zone with each point of its outline and fills moved.
    pub fn map(&self, change: impl Fn(Point) -> Point + Copy) -> Self {
        let fill = |fill: &Fill| Fill { points: fill.points.iter().copied().map(change).collect(), ..*fill };
        Self {
            outline: map_rings(&self.outline, change),
            fills: self.fills.iter().map(fill).collect(),
            ..self.clone()
        }
    }
}

impl Keepout {
    /// The same keepout with each point moved.
    pub fn map(&self, change: impl Fn(Point) -> Point + Copy) -> Self {
        Self { outline: map_rings(&self.outline, change), ..self.clone() }
    }
}
