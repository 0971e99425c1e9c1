//! Upright lines across a large polygon, along which inside and outside are known. A ray that tests
//! a point then ends at the next line, and not after every hole in a plane.

use super::{Nm, Point, Rect};

/// Smaller polygons have none.
const LEAST_POINTS: usize = 256;
/// Nor has one that zigzags so widely that its lines would dwarf it.
const MAX_CROSSINGS_PER_EDGE: Nm = 8;
/// The most lines that a polygon has, as a power of two.
const LINES_LOG: u32 = 7;

#[derive(Debug, Default)]
pub(super) struct ScanLines {
    left: Nm,
    /// Of the distance between lines.
    spacing_log: u32,
    /// For each line, the heights at which edges cross just right of it, in order.
    crossings: Vec<Vec<Nm>>,
}

impl ScanLines {
    pub fn new(ring: &[Point], bounds: Rect) -> Self {
        if ring.len() < LEAST_POINTS {
            return Self::default();
        }
        let mut from = ring[ring.len() - 1];
        let left = bounds.min.x;
        let width = bounds.size().x.max(1);
        let spacing_log = (width.ilog2() + 1).saturating_sub(LINES_LOG.min(ring.len().ilog2() - 4));
        let lines_left_of = |x: Nm| ((x - left - 1) >> spacing_log) + 1;
        let mut crossings = vec![Vec::new(); (width >> spacing_log) as usize + 1];
        let mut allowance = MAX_CROSSINGS_PER_EDGE * ring.len() as Nm;
        for &to in ring {
            let lines = lines_left_of(from.x.min(to.x))..lines_left_of(from.x.max(to.x));
            allowance -= lines.end - lines.start;
            if allowance < 0 {
                return Self::default();
            }
            for line in lines {
                let share = (left + (line << spacing_log) - from.x) as f64 / (to.x - from.x) as f64;
                crossings[line as usize].push(from.y + ((to.y - from.y) as f64 * share) as Nm);
            }
            from = to;
        }
        for heights in &mut crossings {
            heights.sort_unstable();
        }
        Self { left, spacing_log, crossings }
    }

    /// The place on the next line to the left of a point within the bounds, and whether that is
    /// inside. `None` if an edge passes too close to it to tell.
    pub fn left_of(&self, point: Point) -> Option<(Point, bool)> {
        let line = (point.x - self.left) >> self.spacing_log;
        let heights = self.crossings.get(line as usize)?;
        let above = heights.partition_point(|&y| y < point.y - 2);
        let is_clear = heights.get(above).is_none_or(|&y| y > point.y + 2);
        is_clear.then(|| (Point::new(self.left + (line << self.spacing_log), point.y), above % 2 == 1))
    }
}
