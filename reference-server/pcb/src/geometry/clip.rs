//! Areas as polygons with holes: unions, differences and offsets, for zone fills.

use std::f64::consts::{PI, TAU};
use std::ops::ControlFlow;

use i_overlay::core::fill_rule::FillRule;
use i_overlay::core::overlay_rule::OverlayRule;
use i_overlay::float::simplify::SimplifyShape;
use i_overlay::float::single::SingleFloatOverlay;
use i_overlay::mesh::float::outline::offset::OutlineOffset;
use i_overlay::mesh::float::style::{LineJoin, OutlineStyle};
use rustc_hash::FxHashMap;

use super::{Core, Nm, Point, Rect, Shape, Tree, Vec2, edges, signed_area};

/// How far a polygon may stray from the curve that it stands for.
pub(crate) const CURVE_ERROR: Nm = 4_000;

type Ring = Vec<[f64; 2]>;

/// Islands, each an outer ring and then its holes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Area(Vec<Vec<Ring>>);

fn to_ring(points: &[Point]) -> Ring {
    points.iter().map(|point| [point.x as f64, point.y as f64]).collect()
}

fn to_points(ring: &Ring) -> Vec<Point> {
    ring.iter().map(|&[x, y]| Vec2::new(x, y).round()).collect()
}

impl Area {
    /// What lies inside an odd number of the rings.
    pub fn inside(rings: &[Vec<Point>]) -> Self {
        let rings: Vec<Ring> = rings.iter().map(|ring| to_ring(ring)).collect();
        Self(rings.simplify_shape(FillRule::EvenOdd))
    }

    /// Adds a polygon that covers the shape and `margin` round it. Overlaps are resolved when the
    /// area is next combined with another.
    pub fn cover(&mut self, shape: &Shape, margin: Nm) {
        shape.each_member(&mut |member| {
            let radius = member.radius + margin;
            match &member.core {
                Core::Segment(ends) => self.cover_convex(ends, radius),
                Core::Arc(arc) => {
                    for ends in arc.flattened(CURVE_ERROR).windows(2) {
                        self.cover_convex(ends, radius + CURVE_ERROR);
                    }
                }
                Core::Quad(corners) if is_convex(corners) => self.cover_convex(corners, radius),
                Core::Quad(corners) => self.cover_ring(corners, radius),
                Core::Polygon(polygon) => self.cover_ring(polygon.points(), radius),
                Core::Union(_) => {}
            }
        });
    }

    fn cover_ring(&mut self, ring: &[Point], radius: Nm) {
        let core = Self(to_ring(ring).simplify_shape(FillRule::NonZero));
        // The core of a pad with fully rounded ends has no inside.
        if core.is_empty() {
            for ends in edges(ring) {
                self.cover_convex(&ends, radius);
            }
        }
        self.0.extend(if radius > 0 { core.offset(radius + CURVE_ERROR) } else { core }.0);
    }

    /// Rounds each corner with tangents, so that the polygon never cuts into the true curve.
    fn cover_convex(&mut self, corners: &[Point], radius: Nm) {
        let mut corners = corners.to_vec();
        if signed_area(&corners) < 0.0 {
            corners.reverse();
        }
        let mut sides: Vec<(Point, f64)> = edges(&corners)
            .filter(|[a, b]| a != b)
            .map(|[a, b]| (a, (b - a).vec().angle() - PI / 2.0))
            .collect();
        if let ([], [only, ..]) = (&sides[..], &corners[..]) {
            sides = vec![(*only, 0.0), (*only, PI)];
        }
        let step = corner_step(radius);
        let mut ring = Ring::new();
        for (&(_, from), &(corner, until)) in sides.last().into_iter().chain(&sides).zip(&sides) {
            let turn = (until - from + 1e-9).rem_euclid(TAU);
            let count = (turn / step).ceil().max(1.0);
            let reach = radius as f64 / (turn / count / 2.0).cos();
            ring.extend((0..count as u32).map(|index| {
                let point = corner.vec() + Vec2::polar(reach, from + turn * (f64::from(index) + 0.5) / count);
                [point.x, point.y]
            }));
        }
        self.0.push(vec![ring]);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.combined(other, OverlayRule::Difference)
    }

    pub fn within(&self, other: &Self) -> Self {
        self.combined(other, OverlayRule::Intersect)
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.combined(other, OverlayRule::Union)
    }

    fn combined(&self, other: &Self, rule: OverlayRule) -> Self {
        Self(self.0.overlay(&other.0, rule, FillRule::NonZero))
    }

    /// Grown by `distance`, or shrunk if that is negative.
    pub fn offset(&self, distance: Nm) -> Self {
        if self.0.is_empty() || distance == 0 {
            return self.clone();
        }
        let join = LineJoin::Round(corner_step(distance.abs()));
        Self(self.0.outline(&OutlineStyle::new(distance as f64).line_join(join)))
    }

    /// The outer rings and the holes.
    pub fn rings(&self) -> impl Iterator<Item = Vec<Point>> {
        self.0.iter().flatten().map(to_points)
    }

    /// Each island as one ring, with its holes joined to the outside by slits.
    pub fn islands(&self) -> Vec<Vec<Point>> {
        self.0.iter().map(|island| slit(&island.iter().map(to_points).collect::<Vec<_>>())).collect()
    }
}

fn corner_step(radius: Nm) -> f64 {
    (8.0 * CURVE_ERROR as f64 / radius.max(1) as f64).sqrt().min(PI / 4.0)
}

fn is_convex(&[a, b, c, d]: &[Point; 4]) -> bool {
    let turns =
        [[a, b, c], [b, c, d], [c, d, a], [d, a, b]].map(|[a, b, c]| (b - a).vec().cross((c - b).vec()));
    turns.iter().all(|&turn| turn > 0.0) || turns.iter().all(|&turn| turn < 0.0)
}

/// A ring, and the number of a point or of the edge that starts there.
type Place = (usize, usize);

/// For each edge, the holes whose slits end on it: where, and at which point of the hole.
fn find_slits(rings: &[Vec<Point>]) -> FxHashMap<Place, Vec<(Point, Place)>> {
    let sides: Vec<(Place, [Point; 2])> = (0..)
        .zip(rings)
        .flat_map(|(ring, points)| (0..).zip(edges(points)).map(move |(index, edge)| ((ring, index), edge)))
        .collect();
    let tree = Tree::new(&sides.iter().map(|(_, [a, b])| (Rect::new(*a, *b), 1)).collect::<Vec<_>>());
    let leftmost: Vec<(Point, usize)> =
        rings.iter().map(|ring| ring.iter().copied().zip(0..).min().unwrap_or_default()).collect();
    let mut slits: FxHashMap<Place, Vec<(Point, Place)>> = FxHashMap::default();
    for (hole, &(from, index)) in leftmost.iter().enumerate().skip(1) {
        let mut nearest: Option<(Nm, Place)> = None;
        let _ = tree.search(Rect::new(from, Point::new(leftmost[0].0.x, from.y)), 1, |side| {
            let (place, [a, b]) = sides[side];
            // Joining only to rings that start further left rules out cycles.
            if a.y != b.y && (place.0 == 0 || (leftmost[place.0].0, place.0) < (from, hole)) {
                let x = a.x + ((b.x - a.x) as f64 * (from.y - a.y) as f64 / (b.y - a.y) as f64).round() as Nm;
                nearest = nearest.max((x <= from.x).then_some((x, place)));
            }
            ControlFlow::Continue(())
        });
        let (end, place) =
            nearest.map_or((leftmost[0].0, (0, leftmost[0].1)), |(x, place)| (Point::new(x, from.y), place));
        slits.entry(place).or_default().push((end, (hole, index)));
    }
    slits
}

fn slit(rings: &[Vec<Point>]) -> Vec<Point> {
    enum Step {
        Emit(Point),
        Walk(Place),
    }
    let mut slits = find_slits(rings);
    let mut joined = Vec::new();
    let mut pending = vec![Step::Walk((0, 0))];
    while let Some(step) = pending.pop() {
        let (ring, first) = match step {
            Step::Walk(place) => place,
            Step::Emit(point) => {
                joined.push(point);
                continue;
            }
        };
        let points = rings.get(ring).map_or(&[][..], Vec::as_slice);
        for index in (first..points.len()).chain(0..first).rev() {
            let mut holes = slits.remove(&(ring, index)).unwrap_or_default();
            holes.sort_by_key(|(end, _)| -(end.y - points[index].y).abs());
            for (end, (hole, start)) in holes {
                pending.extend([
                    Step::Emit(end),
                    Step::Emit(rings[hole][start]),
                    Step::Walk((hole, start)),
                    Step::Emit(end),
                ]);
            }
            pending.push(Step::Emit(points[index]));
        }
    }
    joined.dedup();
    joined
}
