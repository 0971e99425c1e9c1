//! Distances between points and segments.

use super::{Nm, Point, Vec2};

/// How close two things come, and halfway between them there.
#[derive(Clone, Copy, Debug)]
pub(super) struct Approach {
    pub squared: f64,
    pub at: Vec2,
}

impl Approach {
    pub const FAR: Self = Self { squared: f64::INFINITY, at: Vec2::ZERO };

    pub fn between(a: Vec2, b: Vec2) -> Self {
        Self { squared: (b - a).dot(b - a), at: (a + b) * 0.5 }
    }

    pub fn touch(at: Vec2) -> Self {
        Self { squared: 0.0, at }
    }

    pub fn or(self, other: Self) -> Self {
        if other.squared < self.squared { other } else { self }
    }

    pub fn shifted(self, origin: Point) -> Self {
        Self { at: self.at + origin.vec(), ..self }
    }
}

/// The point of the segment that is nearest to `point`.
pub(super) fn foot(point: Vec2, a: Vec2, b: Vec2) -> Vec2 {
    let along = b - a;
    let share = (point - a).dot(along) / along.dot(along).max(1e-9);
    a + along * share.clamp(0.0, 1.0)
}

/// Where two segments pass through each other. Touching does not count.
fn crossing(a: Vec2, b: Vec2, c: Vec2, d: Vec2) -> Option<Vec2> {
    let side_a = (d - c).cross(a - c);
    let side_b = (d - c).cross(b - c);
    let side_c = (b - a).cross(c - a);
    let side_d = (b - a).cross(d - a);
    (side_a * side_b < 0.0 && side_c * side_d < 0.0).then(|| a + (b - a) * (side_a / (side_a - side_b)))
}

/// Whether two segments pass through each other. Touching does not count.
pub(crate) fn segments_cross([a, b]: [Point; 2], [c, d]: [Point; 2]) -> bool {
    crossing(Vec2::ZERO, (b - a).vec(), (c - a).vec(), (d - a).vec()).is_some()
}

/// Where two segments that are not parallel cross or touch.
pub(crate) fn intersection([a, b]: [Point; 2], [c, d]: [Point; 2]) -> Option<Point> {
    let first = (b - a).vec();
    let second = (d - c).vec();
    let apart = (c - a).vec();
    let [along_first, along_second] = [second, first].map(|other| apart.cross(other) / first.cross(second));
    let is_on_both = (0.0..=1.0).contains(&along_first) && (0.0..=1.0).contains(&along_second);
    is_on_both.then(|| a + (first * along_first).round())
}

/// The band along a segment's line. Testing against it needs no division, and rules out most of
/// what only a slanted segment's box is near.
#[derive(Clone, Copy)]
pub(super) struct Band {
    origin: Point,
    along: Vec2,
    reach: f64,
}

impl Band {
    #[inline]
    pub fn new([a, b]: [Point; 2], reach: Nm) -> Self {
        let along = (b - a).vec();
        Self { origin: a, along, reach: along.length() * (reach + 2) as f64 }
    }

    #[inline]
    pub fn misses(&self, other: [Point; 2]) -> bool {
        let side = |point: Point| self.along.cross((point - self.origin).vec());
        let a = side(other[0]);
        let b = side(other[1]);
        ((a > self.reach) & (b > self.reach)) | ((a < -self.reach) & (b < -self.reach))
    }
}

#[inline]
pub(super) fn segment_to_segment([origin, b]: [Point; 2], [c, d]: [Point; 2]) -> Approach {
    let [a, b, c, d] = [origin, b, c, d].map(|point| (point - origin).vec());
    let to = |point, from, until| Approach::between(point, foot(point, from, until));
    let approach = if a == b {
        to(a, c, d)
    } else if c == d {
        to(c, a, b)
    } else if let Some(at) = crossing(a, b, c, d) {
        Approach::touch(at)
    } else {
        to(a, c, d).or(to(b, c, d)).or(to(c, a, b).or(to(d, a, b)))
    };
    approach.shifted(origin)
}
