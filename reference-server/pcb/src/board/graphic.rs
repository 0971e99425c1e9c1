//! Lines, arcs, circles and polygons, on copper or as outlines.

use serde::{Deserialize, Serialize};

use super::{Net, Surface};
use crate::geometry::{Arc, Nm, Point, Rect, Shape, edges};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Figure {
    Line([Point; 2]),
    /// Start, a point on the way, and end.
    Arc([Point; 3]),
    /// The centre, and a point on the rim.
    Circle([Point; 2]),
    /// Closed.
    Polygon(Vec<Point>),
    /// Open. Bézier curves are read as these.
    Path(Vec<Point>),
}

impl Figure {
    /// The sides of a rectangle. A corner radius above half the shorter side is cut down to that.
    pub fn rounded_rect(rect: Rect, radius: Nm) -> Vec<Self> {
        let radius = radius.min(rect.size().x / 2).min(rect.size().y / 2).max(0);
        let centers = rect.inflated(-radius).corners();
        let mut figures = Vec::new();
        for (quarter, [center, next]) in (0..).zip(edges(&centers)) {
            let spoke = |degrees: f64| Point::new(-radius, 0).rotated(-90.0 * f64::from(quarter) - degrees);
            if radius > 0 {
                figures.push(Self::Arc([0.0, 45.0, 90.0].map(|degrees| center + spoke(degrees))));
            }
            if center != next {
                figures.push(Self::Line([center + spoke(90.0), next + spoke(90.0)]));
            }
        }
        figures
    }

    /// The points that define it. The first is its anchor.
    pub fn points(&self) -> &[Point] {
        match self {
            Self::Line(points) | Self::Circle(points) => points,
            Self::Arc(points) => points,
            Self::Polygon(points) | Self::Path(points) => points,
        }
    }

    /// The same figure with each point moved.
    pub fn map(&self, change: impl Fn(Point) -> Point) -> Self {
        match self {
            Self::Line(points) => Self::Line(points.map(change)),
            Self::Arc(points) => Self::Arc(points.map(change)),
            Self::Circle(points) => Self::Circle(points.map(change)),
            Self::Polygon(points) => Self::Polygon(points.iter().copied().map(change).collect()),
            Self::Path(points) => Self::Path(points.iter().copied().map(change).collect()),
        }
    }

    pub(crate) fn is_closed(&self) -> bool {
        matches!(self, Self::Circle(_) | Self::Polygon(_))
    }

    /// Where KiCad says that it is: the centre of an arc, else the first point.
    pub(crate) fn anchor(&self) -> Point {
        let center = match *self {
            Self::Arc([start, mid, end]) => Arc::through(start, mid, end).map(|arc| arc.center()),
            _ => None,
        };
        center.or(self.points().first().copied()).unwrap_or_default()
    }

    /// Points along it, whose chords stray by at most `tolerance`.
    pub(crate) fn flattened(&self, tolerance: Nm) -> Vec<Point> {
        match *self {
            Self::Arc([start, mid, end]) => {
                Arc::through(start, mid, end).map_or_else(|| vec![start, end], |arc| arc.flattened(tolerance))
            }
            Self::Circle([center, rim]) => [rim - center, center - rim]
                .into_iter()
                .map(|spoke| Self::Arc([center + spoke, center + spoke.rotated(90.0), center - spoke]))
                .flat_map(|half| half.flattened(tolerance).into_iter().skip(1))
                .collect(),
            _ => self.points().to_vec(),
        }
    }

    pub(crate) fn shape(&self, width: Nm, filled: bool) -> Shape {
        let radius = width / 2;
        let line = |[a, b]: [Point; 2]| Shape::segment(a, b, radius);
        match *self {
            Self::Line(ends) => line(ends),
            Self::Arc([start, mid, end]) => Shape::arc(start, mid, end, radius),
            Self::Circle([center, rim]) if filled => {
                Shape::circle(center, center.distance(rim).round() as Nm + radius)
            }
            Self::Circle([center, rim]) => Shape::ring(center, rim, radius),
            Self::Polygon(ref points) if filled => Shape::polygon(&points[..], radius),
            Self::Polygon(ref points) => Shape::union(edges(points).map(line).collect()),
            Self::Path(ref points) => Shape::union(points.array_windows().copied().map(line).collect()),
        }
    }
}

/// A figure, and the pen that draws it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stroke {
    pub figure: Figure,
    pub width: Nm,
    pub filled: bool,
}

impl Stroke {
    pub(crate) fn map(&self, change: impl Fn(Point) -> Point) -> Self {
        Self { figure: self.figure.map(change), ..*self }
    }

    pub(crate) fn shape(&self) -> Shape {
        self.figure.shape(self.width, self.filled)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Graphic {
    pub stroke: Stroke,
    pub surface: Surface,
    pub net: Net,
    /// It is on copper, and the solder mask is open over it.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub bare: bool,
}

impl Graphic {
    /// A thin, unfilled figure, as outlines and courtyards are drawn.
    pub fn new(figure: Figure, surface: Surface) -> Self {
        Self {
            stroke: Stroke { figure, width: 50_000, filled: false },
            surface,
            net: Net::default(),
            bare: false,
        }
    }
}
