//! Filled polygons with an index of their edges.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::scan_lines::ScanLines;
use super::{Nm, Point, Rect, Tree};

/// Edges that follow each other lie close together, so they are indexed in runs.
const RUN: usize = 8;

/// One closed ring. Holes are joined to the outside by slits of no width, as in KiCad's fills.
#[derive(Debug)]
pub(crate) struct Polygon {
    points: Arc<[Point]>,
    bounds: Rect,
    runs: Tree,
    scan_lines: ScanLines,
}

impl Polygon {
    pub fn new(points: Arc<[Point]>) -> Self {
        let mut boxes: Vec<(Rect, u32)> = (0..)
            .zip(points.chunks(RUN))
            .map(|(run, chunk)| {
                let next = points.get((run + 1) * RUN).unwrap_or(&points[0]);
                (Rect::around(chunk.iter().chain([next]).copied()), 1)
            })
            .collect();
        let bounds = Rect::enclosing(boxes.iter().map(|entry| entry.0));
        // As another layer, runs with a slit get a subtree of their own and do not swell the others'.
        for run in &mut boxes {
            if run.0.size().x > bounds.size().x / 32 {
                run.1 = 2;
            }
        }
        Self { scan_lines: ScanLines::new(&points, bounds), points, bounds, runs: Tree::new(&boxes) }
    }

    pub fn points(&self) -> &[Point] {
        &self.points
    }

    pub fn bounds(&self) -> Rect {
        self.bounds
    }

    /// Visits each edge whose box meets `area`, with the number of its first point.
    #[inline]
    pub fn edges_in(
        &self,
        area: Rect,
        mut visit: impl FnMut(usize, [Point; 2]) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        self.runs.search(area, u32::MAX, |run| {
            for index in run * RUN..self.points.len().min((run + 1) * RUN) {
                let a = self.points[index];
                let b = *self.points.get(index + 1).unwrap_or(&self.points[0]);
                if Rect::new(a, b).intersects(area) {
                    visit(index, [a, b])?;
                }
            }
            ControlFlow::Continue(())
        })
    }

    pub fn contains(&self, point: Point) -> bool {
        if !self.bounds.contains(point) {
            return false;
        }
        // A ray runs left, parallel to the slits, to where the answer is known.
        let outside = (Point::new(self.bounds.min.x - 1, point.y), false);
        let (known, mut inside) = self.scan_lines.left_of(point).unwrap_or(outside);
        let _ = self.edges_in(Rect::new(known, point), |_, edge| {
            inside ^= passes_left_of(edge, point) != passes_left_of(edge, known);
            ControlFlow::Continue(())
        });
        inside
    }
}

/// Whether an edge crosses the height of `point` on its left, or at the point itself.
pub(super) fn passes_left_of([a, b]: [Point; 2], point: Point) -> bool {
    let (top, bottom) = if a.y < b.y { (a, b) } else { (b, a) };
    top.y <= point.y && point.y < bottom.y && (bottom - top).vec().cross((point - top).vec()) <= 0.0
}

/// The edges of a closed ring.
pub(crate) fn edges(ring: &[Point]) -> impl Iterator<Item = [Point; 2]> + '_ {
    ring.iter().zip(ring.iter().skip(1).chain(ring.first())).map(|(&a, &b)| [a, b])
}

/// Positive for a ring that runs clockwise on the screen.
pub(crate) fn signed_area(ring: &[Point]) -> f64 {
    let origin = ring.first().copied().unwrap_or_default();
    edges(ring).map(|[a, b]| (a - origin).vec().cross((b - origin).vec())).sum::<f64>() / 2.0
}

/// Moves each edge inwards by a `depth` that is small beside the edges, or outwards if negative.
pub(crate) fn inset(ring: &[Point], depth: Nm) -> Vec<Point> {
    let sides: Vec<[Point; 2]> = edges(ring).filter(|[a, b]| a != b).collect();
    let inwards = depth as f64 * signed_area(ring).signum();
    let normal = |&[a, b]: &[Point; 2]| (b - a).vec().unit().perpendicular();
    let corner = |(before, after): (&[Point; 2], &[Point; 2])| {
        let first = normal(before);
        let second = normal(after);
        after[0] + ((first + second) * (inwards / (1.0 + first.dot(second)).max(0.05))).round()
    };
    sides.last().into_iter().chain(&sides).zip(&sides).map(corner).collect()
}
