//! The sizes that a net is routed with, and the distances that follow from them.

use crate::board::{Layer, Layers, Net, Rules};
use crate::geometry::{Nm, Point, Shape};

/// No track is made narrower than this, even on a board that sets no minimum.
const THINNEST: Nm = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Gauge {
    pub width: Nm,
    pub clearance: Nm,
    pub via_diameter: Nm,
    pub via_drill: Nm,
}

impl Gauge {
    /// The net's class, raised where it is below the board's minimums.
    pub fn of(net: &Net, rules: &Rules) -> Self {
        let class = rules.class_of(net);
        let or = |size: Nm, fallback: Nm| if size > 0 { size } else { fallback };
        let via_drill = or(class.via_drill, 300_000).max(rules.min_drill);
        Self {
            width: or(class.track_width, THINNEST).max(rules.min_track_width),
            clearance: class.clearance.max(rules.min_clearance),
            via_diameter: class
                .via_diameter
                .max(rules.min_via_diameter)
                .max(via_drill + 2 * rules.min_annular_width),
            via_drill,
        }
    }

    /// The narrowest that its tracks may become.
    pub fn neck(&self, rules: &Rules) -> Nm {
        rules.min_track_width.max(THINNEST).min(self.width)
    }

    /// With the smallest tracks and vias that the board allows and that can still be made.
    pub fn slimmed(self, rules: &Rules) -> Self {
        let via_drill = rules.min_drill.max(200_000).min(self.via_drill);
        let via_diameter = rules.min_via_diameter.max(via_drill + 2 * rules.min_annular_width.max(THINNEST));
        let width = self.neck(rules).max(rules.default_class.track_width / 2).min(self.width);
        Self { width, via_drill, via_diameter: via_diameter.min(self.via_diameter), ..self }
    }

    /// From the centre of one track to that of the next.
    pub fn spacing(&self) -> Nm {
        self.width + 1 + self.clearance.max(1_000)
    }

    pub fn track(&self, width: Nm) -> Girth {
        Girth { copper: (width + 1) / 2, hole: None, clearance: self.clearance }
    }

    pub fn via(&self) -> Girth {
        Girth {
            copper: (self.via_diameter + 1) / 2,
            hole: Some((self.via_drill + 1) / 2),
            clearance: self.clearance,
        }
    }
}

/// The radii of a track or a via about its centre line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Girth {
    pub copper: Nm,
    pub hole: Option<Nm>,
    pub clearance: Nm,
}

impl Girth {
    /// The least distance between the centre lines of new copper of different nets.
    pub fn apart(self, other: Self, rules: &Rules) -> Nm {
        let hole_to_copper =
            |a: Self, b: Self| a.hole.map_or(0, |hole| hole + rules.hole_clearance + b.copper);
        let copper = self.copper + other.copper + self.clearance.max(other.clearance).max(1_000);
        copper
            .max(hole_to_copper(self, other))
            .max(hole_to_copper(other, self))
            .max(self.holes_apart(other, rules))
    }

    /// The same for one net, whose copper may touch.
    pub fn holes_apart(self, other: Self, rules: &Rules) -> Nm {
        self.hole.zip(other.hole).map_or(0, |(a, b)| a + b + rules.hole_to_hole.max(1_000))
    }
}

/// A straight track or a via that the router has laid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Piece {
    /// `None` for a via.
    pub layer: Option<Layer>,
    pub ends: [Point; 2],
    pub girth: Girth,
}

impl Piece {
    pub fn layers(&self) -> Layers {
        self.layer.map_or(Layers::ALL, Layers::from)
    }

    pub fn centre_line(&self) -> Shape {
        Shape::segment(self.ends[0], self.ends[1], 0)
    }
}
