//! Circular arcs, measured exactly.

use std::f64::consts::TAU;

use super::distance::{Approach, foot};
use super::{Nm, Point, Rect, Vec2};

/// An arc through three points. Its other fields are relative to `start`.
#[derive(Clone, Debug)]
pub(crate) struct Arc {
    pub start: Point,
    pub end: Point,
    center: Vec2,
    radius: f64,
    /// 1 or -1: the side of the chord that the arc lies on.
    side: f64,
}

impl Arc {
    /// `None` if the points are as good as in line.
    pub fn through(start: Point, mid: Point, end: Point) -> Option<Self> {
        let to_mid = (mid - start).vec();
        let chord = (end - start).vec();
        let area = chord.cross(to_mid);
        let center = (chord * to_mid.dot(to_mid) - to_mid * chord.dot(chord)).perpendicular() * (0.5 / area);
        let radius = center.length();
        (area.abs() > 2.0 * chord.length() && radius < 1e12).then_some(Self {
            start,
            end,
            center,
            radius,
            side: area.signum(),
        })
    }

    pub fn center(&self) -> Point {
        self.start + self.center.round()
    }

    pub fn length(&self) -> f64 {
        self.sweep().abs() * self.radius
    }

    pub fn bounds(&self) -> Rect {
        let extremes = [(1.0, 0.0), (0.0, 1.0), (-1.0, 0.0), (0.0, -1.0)]
            .map(|(x, y)| self.center + Vec2::new(x, y) * self.radius)
            .into_iter()
            .filter(|&point| self.covers(point))
            .map(|point| self.start + point.round());
        Rect::around(extremes.chain([self.start, self.end])).inflated(1)
    }

    /// Points on the arc, both ends included, whose chords stray by at most `tolerance`.
    pub fn flattened(&self, tolerance: Nm) -> Vec<Point> {
        let from = (-self.center).angle();
        let sweep = self.sweep();
        let step = (8.0 * tolerance as f64 / self.radius).sqrt().min(TAU / 8.0);
        let count = (sweep.abs() / step).ceil().clamp(1.0, 1024.0) as u32;
        let point = |index: u32| {
            let angle = from + sweep * f64::from(index) / f64::from(count);
            self.start + (self.center + Vec2::polar(self.radius, angle)).round()
        };
        [self.start].into_iter().chain((1..count).map(point)).chain([self.end]).collect()
    }

    pub(super) fn near_segment(&self, ends: [Point; 2]) -> Approach {
        let [a, b] = ends.map(|point| (point - self.start).vec());
        let from_end = |end| Approach::between(end, foot(end, a, b));
        let mut best = from_end(Vec2::ZERO).or(from_end(self.chord()));
        for point in [a, b, foot(self.center, a, b)] {
            best = best.or(self.near_point(point));
        }
        let direction = (b - a).unit();
        let length = (b - a).length();
        let middle = (self.center - a).dot(direction);
        let half = (self.radius.powi(2) - (self.center - a).cross(direction).powi(2)).sqrt();
        for along in [middle - half, middle + half] {
            let point = a + direction * along;
            if along > 0.0 && along < length && self.covers(point) {
                best = Approach::touch(point);
            }
        }
        best.shifted(self.start)
    }

    pub(super) fn near_arc(&self, other: &Self) -> Approach {
        let shift = (other.start - self.start).vec();
        let to_other = |point: Vec2| other.near_point(point - shift).shifted(other.start - self.start);
        let mut best = to_other(Vec2::ZERO)
            .or(to_other(self.chord()))
            .or(self.near_point(shift))
            .or(self.near_point(shift + other.chord()));
        // Away from the ends, arcs are closest on the line of their centres or where they cross.
        let apart = other.center + shift - self.center;
        let distance = apart.length();
        let axis = apart.unit();
        let along = (distance.powi(2) + self.radius.powi(2) - other.radius.powi(2)) / (2.0 * distance);
        let across = axis.perpendicular() * (self.radius.powi(2) - along.powi(2)).sqrt();
        for offset in [axis * self.radius, -axis * self.radius, axis * along + across, axis * along - across]
        {
            if distance > 1e-3 && self.covers(self.center + offset) {
                best = best.or(to_other(self.center + offset));
            }
        }
        best.shifted(self.start)
    }

    fn near_point(&self, point: Vec2) -> Approach {
        let on_circle = self.center + (point - self.center).unit() * self.radius;
        if point != self.center && self.covers(on_circle) {
            Approach::between(point, on_circle)
        } else {
            Approach::between(point, Vec2::ZERO).or(Approach::between(point, self.chord()))
        }
    }

    fn chord(&self) -> Vec2 {
        (self.end - self.start).vec()
    }

    /// Whether a point of the full circle is on the arc.
    fn covers(&self, point: Vec2) -> bool {
        self.chord().cross(point) * self.side >= 0.0
    }

    /// In radians, clockwise on the screen.
    pub fn sweep(&self) -> f64 {
        let turn = (self.chord() - self.center).angle() - (-self.center).angle();
        -self.side * (-self.side * turn).rem_euclid(TAU)
    }
}
