//! Points and boxes in integer nanometres. As in KiCad, y grows downwards and angles are degrees
//! anticlockwise on the screen.

mod arc;
pub(crate) mod clip;
mod distance;
mod point;
mod polygon;
mod scan_lines;
mod shape;
mod tree;

pub(crate) use arc::Arc;
pub(crate) use distance::{intersection, segments_cross};
pub(crate) use point::Vec2;
pub use point::{Point, Rect};
pub(crate) use polygon::{Polygon, edges, inset, signed_area};
pub(crate) use shape::{Core, Gap, Shape};
pub(crate) use tree::{Tree, hilbert};

/// A length in nanometres.
pub type Nm = i64;

/// No coordinate or size may exceed this (2,147 mm), which is also KiCad's limit.
pub const MAX_COORDINATE: Nm = i32::MAX as Nm;

/// Converts millimetres to the nearest nanometre.
pub fn mm(millimetres: f64) -> Nm {
    (millimetres * 1e6).round() as Nm
}

/// Converts nanometres to millimetres.
pub fn to_mm(length: Nm) -> f64 {
    length as f64 / 1e6
}
