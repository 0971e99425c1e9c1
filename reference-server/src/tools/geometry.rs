//! Millimetres and names at the boundary, checked against the real board.

use std::collections::BTreeSet;

use mcprove_pcb::board::{Board, Layer, Layers, Net};
use mcprove_pcb::geometry::{Nm, Point, mm, to_mm};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::outcome::Problems;
use crate::text::quoted;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(transparent)]
pub(super) struct Mm(#[schemars(range(min = -2_000, max = 2_000))] pub f64);

impl Mm {
    pub fn nm(self) -> Nm {
        mm(self.0)
    }

    /// As a size, which must be above zero.
    pub fn size(self, name: &str, problems: &mut Problems) -> Nm {
        problems.require(self.nm() > 0, format!("{name} must be above zero"));
        self.nm()
    }

    /// As a gap, which may be zero.
    pub fn gap(self, name: &str, problems: &mut Problems) -> Nm {
        problems.require(self.nm() >= 0, format!("{name} must not be below zero"));
        self.nm()
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Position {
    pub x_mm: Mm,
    pub y_mm: Mm,
}

impl Position {
    pub fn point(self) -> Point {
        Point::new(self.x_mm.nm(), self.y_mm.nm())
    }
}

/// The corners of a polygon, in order.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub(super) struct Polygon(#[schemars(length(max = 1_000))] Vec<Position>);

impl Polygon {
    pub fn ring(&self, problems: &mut Problems) -> Vec<Point> {
        let mut ring: Vec<Point> = self.0.iter().map(|position| position.point()).collect();
        ring.dedup();
        if ring.len() > 1 && ring.first() == ring.last() {
            ring.pop();
        }
        if ring.len() < 3 {
            problems.add("an outline needs at least 3 different points");
        } else {
            problems.require(is_simple(&ring), "the outline crosses or touches itself");
        }
        ring
    }
}

pub(super) fn position(point: Point) -> Value {
    json!({ "xMm": to_mm(point.x), "yMm": to_mm(point.y) })
}

pub(super) fn layer(board: &Board, name: &str) -> Result<Layer, String> {
    let found = name.parse().ok().filter(|layer| board.layers().contains(*layer));
    found.ok_or_else(|| {
        format!(
            "{} is not one of this board's layers, {}",
            quoted(name),
            layer_names(board.layers()).join(", ")
        )
    })
}

pub(super) fn layers(board: &Board, names: &[String], problems: &mut Problems) -> Layers {
    problems.require(!names.is_empty(), "layers must name at least one layer");
    names.iter().filter_map(|name| problems.take(layer(board, name))).collect()
}

pub(super) fn layer_names(layers: Layers) -> Vec<String> {
    layers.iter().map(|layer| layer.to_string()).collect()
}

pub(super) fn net(known: &BTreeSet<Net>, name: &str) -> Result<Net, String> {
    known.get(&Net::from(name)).cloned().ok_or_else(|| format!("the board has no net {}", quoted(name)))
}

/// Which way the path from `a` through `b` turns to reach `c`; 0 if it does not.
fn turn(a: Point, b: Point, c: Point) -> i128 {
    (i128::from(b.x - a.x) * i128::from(c.y - a.y) - i128::from(b.y - a.y) * i128::from(c.x - a.x)).signum()
}

fn sides(ring: &[Point]) -> impl Iterator<Item = (Point, Point)> {
    ring.iter().copied().zip(ring.iter().copied().cycle().skip(1))
}

fn is_simple(ring: &[Point]) -> bool {
    let lies_on = |(a, b): (Point, Point), c: Point| turn(a, b, c) == 0 && a.min(b) <= c && c <= a.max(b);
    let crosses = |(a, b), (c, d)| turn(a, b, c) * turn(a, b, d) < 0 && turn(c, d, a) * turn(c, d, b) < 0;
    sides(ring).all(|side| {
        let corners_on_it = ring.iter().filter(|corner| lies_on(side, **corner)).count();
        corners_on_it == 2 && !sides(ring).any(|other| crosses(side, other))
    })
}

/// Whether a point is on the board that these rings, the outline and its cut-outs, enclose.
pub(super) fn is_inside(rings: &[Vec<Point>], point: Point) -> bool {
    let passes_right = |(a, b): &(Point, Point)| {
        (a.y > point.y) != (b.y > point.y) && (turn(*a, *b, point) > 0) == (b.y > a.y)
    };
    rings.iter().flat_map(|ring| sides(ring)).filter(passes_right).count() % 2 == 1
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ring(corners: &[(i64, i64)]) -> Vec<Point> {
        corners.iter().map(|&(x, y)| Point::new(x, y)).collect()
    }

    #[test]
    fn an_outline_that_crosses_touches_or_folds_is_not_simple() {
        assert!(is_simple(&ring(&[(0, 0), (5, 0), (9, 0), (9, 9), (5, 2), (0, 9)])));
        assert!(!is_simple(&ring(&[(0, 0), (9, 9), (9, 0), (0, 9)])));
        assert!(!is_simple(&ring(&[(0, 0), (9, 0), (9, 9), (5, 0), (0, 9)])));
        assert!(!is_simple(&ring(&[(0, 0), (5, 0), (9, 0)])));
    }

    #[test]
    fn a_cut_out_is_not_inside() {
        let rings = [ring(&[(0, 0), (9, 0), (9, 9), (0, 9)]), ring(&[(3, 3), (6, 3), (6, 6), (3, 6)])];
        let inside = [(1, 4), (4, 4), (10, 4)].map(|(x, y)| is_inside(&rings, Point::new(x, y)));
        assert_eq!(inside, [true, false, false]);
    }
}
