//! The sizes that a net is routed with, and the pieces of copper that have them.

use crate::board::{Layer, Layers};
use crate::geometry::{Nm, Point, Shape};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Sizes {
    /// A custom rule may ask for another width on some layer or in some area.
    pub width: Nm,
    pub clearance: Nm,
    pub via_diameter: Nm,
    pub via_drill: Nm,
}

impl Sizes {
    pub fn largest(self, other: Self) -> Self {
        Self {
            width: self.width.max(other.width),
            clearance: self.clearance.max(other.clearance),
            via_diameter: self.via_diameter.max(other.via_diameter),
            via_drill: self.via_drill.max(other.via_drill),
        }
    }

    pub fn via(&self, group: usize) -> CrossSection {
        CrossSection { copper: (self.via_diameter + 1) / 2, hole: Some((self.via_drill + 1) / 2), group }
    }
}

/// The radii of a track or a via about its centre line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CrossSection {
    pub copper: Nm,
    pub hole: Option<Nm>,
    /// The number of its net's group.
    pub group: usize,
}

impl CrossSection {
    pub fn track(width: Nm, group: usize) -> Self {
        Self { copper: (width + 1) / 2, hole: None, group }
    }
}

/// A straight track or a via that the router has laid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Piece {
    /// `None` for a via.
    pub layer: Option<Layer>,
    pub ends: [Point; 2],
    pub section: CrossSection,
}

impl Piece {
    pub fn layers(&self) -> Layers {
        self.layer.map_or(Layers::ALL, Layers::from)
    }

    pub fn centre_line(&self) -> Shape {
        Shape::segment(self.ends[0], self.ends[1], 0)
    }

    pub fn shape(&self) -> Shape {
        Shape::segment(self.ends[0], self.ends[1], self.section.copper)
    }
}
