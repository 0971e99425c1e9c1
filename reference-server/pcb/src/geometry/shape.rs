//! Every piece of copper is a core swollen by a radius: a track is a segment, a via a point, and a
//! rounded pad a smaller rectangle.

use std::ops::ControlFlow;
use std::sync::Arc as Shared;

use super::distance::{Approach, Band, foot, segment_to_segment};
use super::polygon::passes_left_of;
use super::{Arc, Nm, Point, Polygon, Rect, Vec2, edges};

#[derive(Clone, Debug)]
pub(crate) enum Core {
    Segment([Point; 2]),
    Arc(Box<Arc>),
    Quad([Point; 4]),
    Polygon(Shared<Polygon>),
    /// Several shapes, each with its own radius.
    Union(Box<[(Rect, Shape)]>),
}

#[derive(Clone, Debug)]
pub(crate) struct Shape {
    pub core: Core,
    pub radius: Nm,
}

/// The space between two shapes, which is 0 where they touch or overlap.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gap {
    pub width: Nm,
    pub at: Point,
}

/// A piece of a core's boundary.
#[derive(Clone, Copy)]
enum Curve<'a> {
    Line([Point; 2]),
    Arc(&'a Arc),
}

impl Curve<'_> {
    #[inline]
    fn approach(self, other: Self) -> Approach {
        match (self, other) {
            (Self::Line(a), Self::Line(b)) => segment_to_segment(a, b),
            (Self::Line(line), Self::Arc(arc)) | (Self::Arc(arc), Self::Line(line)) => arc.near_segment(line),
            (Self::Arc(a), Self::Arc(b)) => a.near_arc(b),
        }
    }

    fn bounds(self) -> Rect {
        match self {
            Self::Line([a, b]) => Rect::new(a, b),
            Self::Arc(arc) => arc.bounds(),
        }
    }
}

impl Shape {
    pub fn circle(center: Point, radius: Nm) -> Self {
        Self::segment(center, center, radius)
    }

    pub fn segment(a: Point, b: Point, radius: Nm) -> Self {
        Self { core: Core::Segment([a, b]), radius }
    }

    pub fn arc(start: Point, mid: Point, end: Point, radius: Nm) -> Self {
        match Arc::through(start, mid, end) {
            Some(arc) => Self { core: Core::Arc(Box::new(arc)), radius },
            None if start == end && start != mid => Self::ring(Rect::new(start, mid).center(), start, radius),
            None => Self::segment(start, end, radius),
        }
    }

    /// The line of a circle, without its inside.
    pub fn ring(center: Point, rim: Point, radius: Nm) -> Self {
        let spoke = rim - center;
        let half =
            |spoke: Point| Self::arc(center + spoke, center + spoke.rotated(90.0), center - spoke, radius);
        Self::union(vec![half(spoke), half(-spoke)])
    }

    pub fn polygon(points: impl Into<Shared<[Point]>>, radius: Nm) -> Self {
        let points = points.into();
        let core = match *points {
            [] => Core::Union(Box::new([])),
            [a, b, c, d] => Core::Quad([a, b, c, d]),
            _ => Core::Polygon(Shared::new(Polygon::new(points))),
        };
        Self { core, radius }
    }

    pub fn union(shapes: Vec<Self>) -> Self {
        match <[Self; 1]>::try_from(shapes) {
            Ok([only]) => only,
            Err(shapes) => {
                let members = shapes.into_iter().map(|shape| (shape.bounds(), shape));
                Self { core: Core::Union(members.collect()), radius: 0 }
            }
        }
    }

    /// A shape that nothing touches.
    pub fn empty() -> Self {
        Self::union(Vec::new())
    }

    /// The edges of closed rings, without their inside.
    pub fn rim(rings: &[Vec<Point>]) -> Self {
        Self::union(rings.iter().flat_map(|ring| edges(ring)).map(|[a, b]| Self::segment(a, b, 0)).collect())
    }

    /// Visits the straight edges of a simple shape's core whose boxes meet `area`.
    pub fn edges_in(&self, area: Rect, mut visit: impl FnMut([Point; 2]) -> ControlFlow<()>) {
        let _ = self.core.curves_in(area, |curve| match curve {
            Curve::Line(edge) => visit(edge),
            Curve::Arc(_) => ControlFlow::Continue(()),
        });
    }

    pub fn bounds(&self) -> Rect {
        let core = match &self.core {
            Core::Segment([a, b]) => Rect::new(*a, *b),
            Core::Arc(arc) => arc.bounds(),
            Core::Quad(corners) => Rect::around(*corners),
            Core::Polygon(polygon) => polygon.bounds(),
            Core::Union(members) => Rect::enclosing(members.iter().map(|member| member.0)),
        };
        core.inflated(self.radius)
    }

    /// Visits the members of a union, or else the shape itself.
    pub fn each_member(&self, visit: &mut impl FnMut(&Self)) {
        match &self.core {
            Core::Union(members) => {
                for (_, member) in members.iter() {
                    member.each_member(visit);
                }
            }
            _ => visit(self),
        }
    }

    pub fn touches(&self, other: &Self) -> bool {
        self.gap_below(other, 1).is_some()
    }

    /// The squared distance from a point to the core. If the gap is above `limit`, it may be infinite.
    #[inline]
    pub fn core_distance_squared(&self, point: Point, limit: Nm) -> f64 {
        match self.core {
            Core::Segment([a, b]) => {
                let offset = foot(Vec2::ZERO, (a - point).vec(), (b - point).vec());
                offset.dot(offset)
            }
            _ => Self::circle(point, 0).approach_core(self, limit, 0.0).squared,
        }
    }

    /// The distance from a simple shape's surface to a point, and the direction that leads away.
    /// Inside the core, there is none.
    pub fn away_from(&self, point: Point, limit: Nm) -> Option<(f64, Vec2)> {
        let Approach { squared, at } = Self::circle(point, 0).approach_core(self, limit, 0.0);
        let away = if squared < 1.0 { Vec2::ZERO } else { (point.vec() - at).unit() };
        squared.is_finite().then(|| (squared.sqrt() - self.radius as f64, away))
    }

    /// The point of a simple shape's core that is nearest to `point`.
    pub fn nearest_on_core(&self, point: Point) -> Point {
        let Approach { squared, at } = Self::circle(point, 0).approach_core(self, super::MAX_COORDINATE, 0.0);
        if squared.is_finite() { (at * 2.0 - point.vec()).round() } else { point }
    }

    /// Whether a point lies inside the core, at least `depth` from the surface.
    pub fn holds(&self, point: Point, depth: Nm) -> bool {
        let rim = Rect::new(point, point).inflated((depth - self.radius).max(0));
        let is_near = |curve: Curve<'_>| {
            curve.approach(Curve::Line([point; 2])).squared < (rim.size().x as f64 / 2.0).powi(2)
        };
        self.core.contains(point)
            && self
                .core
                .curves_in(rim, |curve| {
                    if is_near(curve) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
                })
                .is_continue()
    }

    /// The gap to `other`, if it is narrower than `limit`.
    pub fn gap_below(&self, other: &Self, limit: Nm) -> Option<Gap> {
        let radii = self.radius + other.radius;
        let approach = match (&self.core, &other.core) {
            (Core::Segment(a), Core::Segment(b)) if Band::new(*a, limit + radii).misses(*b) => return None,
            (Core::Segment(a), Core::Segment(b)) => segment_to_segment(*a, *b),
            (Core::Union(members), _) => return Self::narrowest(members, other, limit),
            (_, Core::Union(members)) => return Self::narrowest(members, self, limit),
            _ if self.core.complexity() <= other.core.complexity() => self.approach(other, limit),
            _ => other.approach(self, limit),
        };
        // The half nanometre makes this agree with the rounded width.
        let reach = (limit + radii) as f64 - 0.5;
        (limit > 0 && approach.squared < reach * reach).then(|| Gap {
            width: ((approach.squared.sqrt() + 0.5) as Nm - radii).max(0),
            at: approach.at.round(),
        })
    }

    fn narrowest(members: &[(Rect, Self)], other: &Self, limit: Nm) -> Option<Gap> {
        let area = other.bounds().inflated(limit);
        let near = members.iter().filter(|(bounds, _)| bounds.intersects(area));
        near.fold(None, |best: Option<Gap>, (_, member)| {
            member.gap_below(other, best.map_or(limit, |gap| gap.width)).or(best)
        })
    }

    /// How close the cores come. It is exact only for gaps between 0 and `limit`.
    fn approach(&self, larger: &Self, limit: Nm) -> Approach {
        self.approach_core(larger, limit, ((self.radius + larger.radius) as f64).powi(2))
    }

    /// Stops looking once the squared distance is down to `touching`.
    fn approach_core(&self, larger: &Self, limit: Nm, touching: f64) -> Approach {
        let radii = self.radius + larger.radius;
        let mut best = Approach::FAR;
        let _ = self.core.curves_in(larger.bounds().inflated(self.radius + limit), |curve| {
            let band =
                if let Curve::Line(line) = curve { Some(Band::new(line, radii + limit)) } else { None };
            larger.core.curves_in(curve.bounds().inflated(radii + limit), |other| {
                if matches!((band, other), (Some(band), Curve::Line(edge)) if band.misses(edge)) {
                    return ControlFlow::Continue(());
                }
                best = best.or(curve.approach(other));
                if best.squared <= touching { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })
        });
        if best.squared > touching {
            for (inner, outer) in [(self, larger), (larger, self)] {
                if let Some(point) = inner.core.any_point().filter(|&point| outer.core.contains(point)) {
                    return Approach::touch(point.vec());
                }
            }
        }
        best
    }
}

impl Core {
    fn complexity(&self) -> usize {
        match self {
            Self::Segment(_) | Self::Union(_) => 0,
            Self::Arc(_) => 1,
            Self::Quad(_) => 2,
            Self::Polygon(polygon) => 2 + polygon.points().len(),
        }
    }

    fn any_point(&self) -> Option<Point> {
        match self {
            Self::Segment([point, _]) | Self::Quad([point, ..]) => Some(*point),
            Self::Arc(arc) => Some(arc.start),
            Self::Polygon(polygon) => polygon.points().first().copied(),
            Self::Union(_) => None,
        }
    }

    fn contains(&self, point: Point) -> bool {
        match self {
            Self::Quad(corners) => {
                edges(corners).filter(|&edge| passes_left_of(edge, point)).count() % 2 == 1
            }
            Self::Polygon(polygon) => polygon.contains(point),
            _ => false,
        }
    }

    #[inline]
    fn curves_in(&self, area: Rect, mut visit: impl FnMut(Curve<'_>) -> ControlFlow<()>) -> ControlFlow<()> {
        match self {
            Self::Segment(ends) => visit(Curve::Line(*ends)),
            Self::Arc(arc) => visit(Curve::Arc(arc)),
            &Self::Quad([a, b, c, d]) => [[a, b], [b, c], [c, d], [d, a]]
                .into_iter()
                .filter(|&[a, b]| Rect::new(a, b).intersects(area))
                .try_for_each(|edge| visit(Curve::Line(edge))),
            Self::Polygon(polygon) => polygon.edges_in(area, |_, edge| visit(Curve::Line(edge))),
            Self::Union(_) => ControlFlow::Continue(()),
        }
    }
}
