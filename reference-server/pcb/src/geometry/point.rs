//! Points, boxes and vectors.

use std::ops::{Add, Mul, Neg, Sub};

use serde::{Deserialize, Serialize};

use super::{Nm, mm};

/// A place, an offset or a size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Point {
    pub x: Nm,
    pub y: Nm,
}

impl Point {
    pub const ZERO: Self = Self::new(0, 0);

    pub const fn new(x: Nm, y: Nm) -> Self {
        Self { x, y }
    }

    /// The point at these millimetres.
    pub fn mm(x: f64, y: f64) -> Self {
        Self::new(mm(x), mm(y))
    }

    /// Turns about the origin. Quarter turns are exact.
    pub fn rotated(self, degrees: f64) -> Self {
        if degrees == 0.0 {
            return self;
        }
        let quarters = (degrees / 90.0).floor();
        let rest = degrees - quarters * 90.0;
        let Self { x, y } = if rest == 0.0 {
            self
        } else {
            let (sin, cos) = rest.to_radians().sin_cos();
            let v = self.vec();
            (v * cos - v.perpendicular() * sin).round()
        };
        match (quarters as i64).rem_euclid(4) {
            0 => Self::new(x, y),
            1 => Self::new(y, -x),
            2 => Self::new(-x, -y),
            _ => Self::new(-y, x),
        }
    }

    /// The straight distance, in nanometres.
    pub fn distance(self, other: Self) -> f64 {
        (other - self).vec().length()
    }

    pub(crate) fn mirrored(self) -> Self {
        Self::new(self.x, -self.y)
    }

    pub(crate) fn vec(self) -> Vec2 {
        Vec2::new(self.x as f64, self.y as f64)
    }
}

/// A box with sides along the axes, edges included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rect {
    pub min: Point,
    pub max: Point,
}

impl Rect {
    /// Holds nothing, and leaves room for arithmetic.
    pub(crate) const EMPTY: Self =
        Self { min: Point::new(1 << 60, 1 << 60), max: Point::new(-1 << 60, -1 << 60) };

    /// The box with these opposite corners.
    pub fn new(a: Point, b: Point) -> Self {
        Self { min: Point::new(a.x.min(b.x), a.y.min(b.y)), max: Point::new(a.x.max(b.x), a.y.max(b.y)) }
    }

    /// The corners, in order round the box.
    pub fn corners(self) -> [Point; 4] {
        let Self { min, max } = self;
        [min, Point::new(max.x, min.y), max, Point::new(min.x, max.y)]
    }

    pub fn size(self) -> Point {
        self.max - self.min
    }

    pub fn center(self) -> Point {
        Point::new((self.min.x + self.max.x) >> 1, (self.min.y + self.max.y) >> 1)
    }

    pub fn contains(self, point: Point) -> bool {
        self.intersects(Self::new(point, point))
    }

    pub fn intersects(self, other: Self) -> bool {
        (self.min.x <= other.max.x)
            & (other.min.x <= self.max.x)
            & (self.min.y <= other.max.y)
            & (other.min.y <= self.max.y)
    }

    /// Grown by `margin` on every side.
    pub fn inflated(self, margin: Nm) -> Self {
        let margin = Point::new(margin, margin);
        Self { min: self.min - margin, max: self.max + margin }
    }

    pub(crate) fn around(points: impl IntoIterator<Item = Point>) -> Self {
        Self::enclosing(points.into_iter().map(|point| Self { min: point, max: point }))
    }

    pub(crate) fn enclosing(boxes: impl IntoIterator<Item = Self>) -> Self {
        boxes.into_iter().fold(Self::EMPTY, Self::union)
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self {
            min: Point::new(self.min.x.min(other.min.x), self.min.y.min(other.min.y)),
            max: Point::new(self.max.x.max(other.max.x), self.max.y.max(other.max.y)),
        }
    }

    pub(crate) fn is_empty(self) -> bool {
        self.min.x > self.max.x
    }
}

/// An offset in floating point. Sums on differences of points, never on the points themselves,
/// come out the same wherever the board lies.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Vec2 {
    pub x: f64,
    pub y: f64,
}

impl Vec2 {
    pub const ZERO: Self = Self::new(0.0, 0.0);

    pub const fn new(x: f64, y: f64) -> Self {
        Self { x, y }
    }

    pub fn polar(length: f64, radians: f64) -> Self {
        let (sin, cos) = radians.sin_cos();
        Self::new(cos, sin) * length
    }

    pub fn dot(self, other: Self) -> f64 {
        self.x * other.x + self.y * other.y
    }

    pub fn cross(self, other: Self) -> f64 {
        self.x * other.y - self.y * other.x
    }

    pub fn length(self) -> f64 {
        self.dot(self).sqrt()
    }

    /// Of length one, or zero if it has no direction.
    pub fn unit(self) -> Self {
        self * (1.0 / self.length().max(1e-9))
    }

    pub fn perpendicular(self) -> Self {
        Self::new(-self.y, self.x)
    }

    pub fn angle(self) -> f64 {
        self.y.atan2(self.x)
    }

    pub fn round(self) -> Point {
        // `f64::round` is a call into the C library on plain x86-64.
        let nearest = |value: f64| (value + 0.5_f64.copysign(value)) as Nm;
        Point::new(nearest(self.x), nearest(self.y))
    }
}

macro_rules! vector_arithmetic {
    ($vector:ty, $scalar:ty) => {
        impl Add for $vector {
            type Output = Self;
            fn add(self, other: Self) -> Self {
                Self::new(self.x + other.x, self.y + other.y)
            }
        }

        impl Sub for $vector {
            type Output = Self;
            fn sub(self, other: Self) -> Self {
                Self::new(self.x - other.x, self.y - other.y)
            }
        }

        impl Neg for $vector {
            type Output = Self;
            fn neg(self) -> Self {
                Self::new(-self.x, -self.y)
            }
        }

        impl Mul<$scalar> for $vector {
            type Output = Self;
            fn mul(self, factor: $scalar) -> Self {
                Self::new(self.x * factor, self.y * factor)
            }
        }
    };
}

vector_arithmetic!(Point, Nm);
vector_arithmetic!(Vec2, f64);
