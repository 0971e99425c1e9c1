//! The frame in which the contents of a footprint are given.

use serde::{Deserialize, Serialize};

use super::Side;
use crate::geometry::Point;

/// Where a footprint sits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub at: Point,
    /// Degrees anticlockwise, seen from the front.
    pub angle: f64,
    pub side: Side,
}

impl Placement {
    /// On the front, not turned.
    pub fn at(at: Point) -> Self {
        Self { at, ..Self::default() }
    }

    /// The place on the board of a point inside the footprint.
    pub fn to_board(&self, local: Point) -> Point {
        self.at + local.rotated(self.angle)
    }

    pub(crate) fn to_local(self, point: Point) -> Point {
        (point - self.at).rotated(-self.angle)
    }
}
