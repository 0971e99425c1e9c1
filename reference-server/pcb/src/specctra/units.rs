//! Lengths, points and figures. In a design, y grows upwards.

use super::Reading;
use super::syntax::List;
use crate::board::{Figure, Stroke};
use crate::geometry::{MAX_COORDINATE, Nm, Point, Rect, Vec2};

const NANOMETRES: [(&str, f64); 5] =
    [("inch", 25.4e6), ("mil", 25.4e3), ("cm", 1e7), ("mm", 1e6), ("um", 1e3)];

#[derive(Clone, Copy, Debug)]
pub(super) struct Units {
    /// The unit of the design's resolution, and into how many steps a session divides it.
    pub resolution: (&'static str, u64),
    /// The nanometres in one of those steps.
    step: f64,
    /// The nanometres in a length of 1.
    scale: f64,
    /// How many times larger the board is than the design says.
    zoom: f64,
}

fn unit(list: &List) -> Reading<(&'static str, f64)> {
    let name = list.word(0)?;
    let known = NANOMETRES.into_iter().find(|unit| unit.0.eq_ignore_ascii_case(name));
    known.ok_or_else(|| list.error(format!("{name:?} is no unit")))
}

impl Units {
    pub fn of_design(root: &List) -> Reading<Self> {
        let resolution = root.find("resolution");
        let (name, size) = resolution.map_or(Ok(NANOMETRES[0]), unit)?;
        let mut steps = resolution.map_or(Ok(2_540_000.0), |list| list.number(1))?.clamp(1.0, 1e9) as u64;
        let mut units = Self { resolution: (name, steps), step: 1.0, scale: size, zoom: 1.0 }.within(root)?;
        // Some programs write tens of mils as mils. No board is made with gaps of less than 40 µm.
        let structure = root.need("structure")?;
        let rules = structure.all("rule").flat_map(|rule| &rule.lists);
        let mut gaps = rules.filter(|rule| rule.head().starts_with("clear") && rule.lists.is_empty());
        if let Some(gap) = gaps.next()
            && (1..40_000).contains(&units.within(structure)?.length_at(gap, 0)?)
        {
            units.zoom = 10.0;
        }
        // Rounding to a coarser step could eat into a clearance.
        while size * units.zoom / steps as f64 > 100.0 {
            steps *= 10;
        }
        Ok(Self { resolution: (name, steps), step: size * units.zoom / steps as f64, ..units })
    }

    /// With the unit that a section names for itself.
    pub fn within(self, section: &List) -> Reading<Self> {
        match section.find("unit").or_else(|| section.find("resolution")) {
            Some(list) => Ok(Self { scale: unit(list)?.1, ..self }),
            None => Ok(self),
        }
    }

    /// A length as a session gives it.
    pub fn steps(self, length: Nm) -> i64 {
        (length as f64 / self.step).round() as i64
    }

    fn length(self, value: f64, list: &List) -> Reading<Nm> {
        let length = (value * self.scale * self.zoom).round();
        if length.abs() > MAX_COORDINATE as f64 {
            return Err(list.error(format!("{value} is beyond the limit of 2147 mm")));
        }
        Ok(length as Nm)
    }

    pub fn length_at(self, list: &List, place: usize) -> Reading<Nm> {
        self.length(list.number(place)?, list)
    }

    pub fn point_at(self, list: &List, place: usize) -> Reading<Point> {
        Ok(Point::new(self.length_at(list, place)?, -self.length_at(list, place + 1)?))
    }

    /// The pairs of numbers from this place on.
    pub fn points(self, list: &List, from: usize) -> Reading<Vec<Point>> {
        let point = |&[x, y]: &[f64; 2]| Ok(Point::new(self.length(x, list)?, -self.length(y, list)?));
        list.numbers(from)?.as_chunks().0.iter().map(point).collect()
    }

    /// The figure that is drawn inside a list, and the name of its layer.
    pub fn figure(self, holder: &List) -> Reading<(&str, Stroke)> {
        let heads = ["circle", "circ", "rect", "polygon", "poly", "path", "polyline_path", "qarc"];
        let list = holder.lists.iter().find(|list| heads.contains(&list.head()));
        let list = list.ok_or_else(|| holder.error(format!("{:?} has no shape", holder.head())))?;
        let solid = |figure, width| Stroke { figure, width, filled: true };
        let line = |figure| Ok(Stroke { figure, width: self.length_at(list, 1)?.max(0), filled: false });
        let stroke = match list.head() {
            "circle" | "circ" => {
                let center = self.points(list, 2)?.first().copied().unwrap_or_default();
                solid(Figure::Circle([center, center + Point::new(self.length_at(list, 1)?.abs() / 2, 0)]), 0)
            }
            "rect" => {
                let rect = Rect::new(self.point_at(list, 1)?, self.point_at(list, 3)?);
                solid(Figure::Polygon(rect.corners().into()), 0)
            }
            "polygon" | "poly" => {
                let ring = without_repeats(self.points(list, 2)?);
                solid(Figure::Polygon(ring), self.length_at(list, 1)?.max(0))
            }
            "path" => line(Figure::Path(self.points(list, 2)?))?,
            "polyline_path" => line(Figure::Path(self.corners(list)?))?,
            _ => line(arc(self.point_at(list, 2)?, self.point_at(list, 4)?, self.point_at(list, 6)?))?,
        };
        Ok((list.word(0)?, stroke))
    }

    /// Freerouting gives a wire as endless lines of two points each. Its corners are where they meet.
    fn corners(self, list: &List) -> Reading<Vec<Point>> {
        let numbers = list.numbers(2)?;
        let line = |&[x, y, far_x, far_y]: &[f64; 4]| (Vec2::new(x, y), Vec2::new(far_x - x, far_y - y));
        let mut corners = Vec::new();
        for [first, second] in numbers.as_chunks().0.array_windows() {
            let [(start, along), (other, across)] = [first, second].map(line);
            if along.cross(across) != 0.0 {
                let corner = start + along * ((other - start).cross(across) / along.cross(across));
                corners.push(Point::new(self.length(corner.x, list)?, -self.length(corner.y, list)?));
            }
        }
        Ok(corners)
    }
}

/// A ring with no point twice in a row, even where it closes.
pub(super) fn without_repeats(mut ring: Vec<Point>) -> Vec<Point> {
    ring.dedup();
    if ring.len() > 1 && ring.first() == ring.last() {
        ring.pop();
    }
    ring
}

/// The shorter arc between two points.
fn arc(start: Point, end: Point, center: Point) -> Figure {
    let outwards = ((start - center).vec() + (end - center).vec()).unit();
    Figure::Arc([start, center + (outwards * start.distance(center)).round(), end])
}
