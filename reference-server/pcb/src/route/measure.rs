//! Measures the nodes and edges of a lattice against a shape. That is done so often that
//! centre lines and rectangles have quicker ways than other shapes.

use wide::f64x4;

use crate::geometry::{Core, Nm, Point, Rect, Shape, Vec2};

/// A node as a shape sees it.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    at: Vec2,
    /// Its squared distance from the shape's core, which may be infinite if it is far.
    pub squared: f64,
    /// For a centre line, its distance from the endless line, with a sign for the side. Else 0.
    across: f64,
}

impl Sample {
    /// An edge to it is never near anything.
    pub const NONE: Self = Self { at: Vec2::new(f64::NAN, f64::NAN), squared: f64::INFINITY, across: 0.0 };
}

pub(super) trait Measure {
    fn bounds(&self) -> Rect;
    fn radius(&self) -> Nm;
    /// Distances above `limit` need not be exact.
    fn sample(&self, point: Point, limit: Nm) -> Sample;
    /// Whether the middle of an edge comes within `reach`, though its ends do not.
    fn is_grazed(&self, from: &Sample, to: &Sample, reach: Nm) -> bool;
}

/// The core of a shape that is a rectangle, a segment or a point.
#[derive(Clone, Copy, Debug)]
struct TurnedBox {
    center: Vec2,
    axis: Vec2,
    /// Along the axis and across it.
    half_size: Vec2,
}

impl TurnedBox {
    fn of(shape: &Shape) -> Option<Self> {
        let [a, b, c, d] = match shape.core {
            Core::Segment([a, b]) => [a, b, b, a],
            Core::Quad(corners) => corners,
            _ => return None,
        };
        let [along, across, diagonal] = [b - a, d - a, c - a].map(Point::vec);
        let axis = match (a == b, a == d) {
            (false, _) => along.unit(),
            (true, false) => across.unit().perpendicular(),
            (true, true) => Vec2::new(1.0, 0.0),
        };
        // The corners of a turned rectangle are rounded.
        let is_rectangle = across.dot(axis).abs() < 4.0 && (along + across - diagonal).length() < 4.0;
        let half_size = Vec2::new(along.length(), across.length()) * 0.5;
        is_rectangle.then_some(Self { center: a.vec() + diagonal * 0.5, axis, half_size })
    }

    /// From its nearest point to this one.
    #[inline(always)]
    fn offset(&self, point: Point) -> Vec2 {
        let from_center = point.vec() - self.center;
        let beyond = |length: f64, half: f64| length - length.min(half).max(-half);
        let across = self.axis.perpendicular();
        self.axis * beyond(from_center.dot(self.axis), self.half_size.x)
            + across * beyond(from_center.dot(across), self.half_size.y)
    }
}

/// A shape that is ready to be measured against many points.
#[derive(Clone, Debug)]
pub(super) struct PreparedShape {
    pub shape: Shape,
    as_box: Option<TurnedBox>,
}

impl PreparedShape {
    pub fn new(shape: Shape) -> Self {
        Self { as_box: TurnedBox::of(&shape), shape }
    }

    pub fn is_within(&self, point: Point, distance: Nm) -> bool {
        match self.as_box {
            Some(_) => self.sample(point, distance).squared < ((distance + self.shape.radius) as f64).powi(2),
            None => self.shape.gap_below(&Shape::circle(point, 0), distance).is_some(),
        }
    }

    /// Like [`Shape::away_from`].
    #[inline]
    pub fn away_from(&self, point: Point, limit: Nm) -> Option<(f64, Vec2)> {
        let Some(turned) = &self.as_box else { return self.shape.away_from(point, limit) };
        let offset = turned.offset(point);
        let length = offset.dot(offset).sqrt();
        let distance = length - self.shape.radius as f64;
        (distance <= limit as f64)
            .then(|| (distance, if length < 1.0 { Vec2::ZERO } else { offset * (1.0 / length) }))
    }
}

impl Measure for PreparedShape {
    fn bounds(&self) -> Rect {
        self.shape.bounds()
    }

    fn radius(&self) -> Nm {
        self.shape.radius
    }

    #[inline(always)]
    fn sample(&self, point: Point, limit: Nm) -> Sample {
        let squared = match self.as_box.map(|turned| turned.offset(point)) {
            Some(offset) => offset.dot(offset),
            None => self.shape.core_distance_squared(point, limit),
        };
        Sample { at: point.vec(), squared, across: 0.0 }
    }

    fn is_grazed(&self, from: &Sample, to: &Sample, reach: Nm) -> bool {
        Shape::segment(from.at.round(), to.at.round(), 0).gap_below(&self.shape, reach).is_some()
    }
}

/// The centre line of a straight track, or the centre of a via.
pub(super) struct CentreLine {
    ends: [Point; 2],
    direction: Vec2,
    length: f64,
}

impl CentreLine {
    pub fn new(ends: [Point; 2]) -> Self {
        let span = (ends[1] - ends[0]).vec();
        let direction = if ends[0] == ends[1] { Vec2::new(1.0, 0.0) } else { span.unit() };
        Self { ends, direction, length: span.length() }
    }
}

impl Measure for CentreLine {
    fn bounds(&self) -> Rect {
        Rect::new(self.ends[0], self.ends[1])
    }

    fn radius(&self) -> Nm {
        0
    }

    /// Its coordinates are along the line from the start, and across it.
    #[inline(always)]
    fn sample(&self, point: Point, _: Nm) -> Sample {
        let offset = (point - self.ends[0]).vec();
        let at = Vec2::new(self.direction.dot(offset), self.direction.cross(offset));
        let beyond = (at.x - self.length).max(-at.x).max(0.0);
        Sample { at, squared: beyond * beyond + at.y * at.y, across: at.y }
    }

    fn is_grazed(&self, from: &Sample, to: &Sample, reach: Nm) -> bool {
        let edge = to.at - from.at;
        let is_near_end = |x: f64| {
            let start = from.at - Vec2::new(x, 0.0);
            let nearest = start + edge * (-start.dot(edge) / edge.dot(edge).max(1e-9)).clamp(0.0, 1.0);
            nearest.dot(nearest) < (reach as f64).powi(2)
        };
        let crosses = from.at.y * to.at.y < 0.0
            && (0.0..=self.length).contains(&(from.at.x - edge.x * from.at.y / edge.y));
        crosses || is_near_end(0.0) || is_near_end(self.length)
    }
}

/// Bits for those of the four edges from a node that come within `reach` of the shape.
#[inline(always)]
pub(super) fn edges_within(shape: &impl Measure, from: &Sample, ends: [&Sample; 4], reach: Nm) -> u32 {
    let lanes = |part: fn(&Sample) -> f64| {
        f64x4::from_array([part(ends[0]), part(ends[1]), part(ends[2]), part(ends[3])])
    };
    let distance = (reach + shape.radius()) as f64;
    let limit = f64x4::splat(distance * distance);
    let dx = lanes(|it| it.at.x) - from.at.x;
    let dy = lanes(|it| it.at.y) - from.at.y;
    let nearer = lanes(|it| it.squared).fast_min(f64x4::splat(from.squared));
    // The middle of an edge can be closer than its ends, but only by this much.
    let possible = nearer.simd_lt(limit + (dx * dx + dy * dy) * 0.25).to_bitmask();
    if possible == 0 {
        return 0;
    }
    let mut near = nearer.simd_lt(limit).to_bitmask() & possible;
    let mut unsure = possible & !near;
    if from.across.abs() >= distance {
        let same_side = lanes(|it| it.across) * from.across.signum();
        unsure &= same_side.simd_lt(f64x4::splat(distance)).to_bitmask();
    }
    while unsure != 0 {
        let edge = unsure.trailing_zeros();
        near |= u32::from(shape.is_grazed(from, ends[edge as usize % 4], reach)) << edge;
        unsure &= unsure - 1;
    }
    near
}
