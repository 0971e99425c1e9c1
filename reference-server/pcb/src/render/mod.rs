//! Pictures of a board, seen from the front, with its violations marked.

mod change;
mod drawing;
mod html;
mod png;
mod svg;

use crate::board::{Board, Layer, Layers};
use crate::drc::object::{Object, Role};
use crate::drc::scene::Scene;
use crate::drc::{Report, Severity, Status, Violation};
use crate::geometry::{Core, Nm, Point, Rect, Shape};

pub use change::Change;
pub use drawing::Drawing;
pub use html::{VIEWER_MODULES, VIEWER_STYLE, html};

/// The longest side that a PNG may have.
pub const MAX_PIXELS: u32 = 8192;

/// What to draw.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    /// The copper layers to show.
    pub layers: Layers,
    /// Its active violations are ringed, and its open connections drawn as thin lines.
    pub report: Option<&'a Report>,
    /// The part of the board to show, if not all of it.
    pub window: Option<Rect>,
    /// The longer side of the picture, from 16 to [`MAX_PIXELS`].
    pub pixels: u32,
}

impl Default for View<'_> {
    fn default() -> Self {
        Self { layers: Layers::ALL, report: None, window: None, pixels: 1600 }
    }
}

/// An SVG document. Its user units are the board's millimetres, and each marker has the
/// violation's id as `data-violation` and its message as a title.
pub fn svg(board: &Board, view: &View) -> String {
    svg::write(&Picture::new(board, view))
}

/// A PNG file.
pub fn png(board: &Board, view: &View) -> std::io::Result<Vec<u8>> {
    png::encode(&Picture::new(board, view))
}

/// Red, green, blue and opacity.
type Colour = [u8; 4];

const BACKGROUND: Colour = [16, 20, 24, 255];
const SUBSTRATE: Colour = [22, 48, 38, 255];
const EDGE: Colour = [225, 220, 150, 255];
const PLATING: Colour = [222, 184, 84, 255];
const COURTYARD: Colour = [200, 200, 210, 70];
const KEEPOUT: Colour = [230, 120, 230, 60];
const OPEN: Colour = [255, 255, 255, 190];
const ERROR: Colour = [255, 40, 255, 255];
const WARNING: Colour = [255, 235, 60, 255];

fn copper(layer: Layer, opacity: u8) -> Colour {
    const INNER: [[u8; 3]; 4] = [[110, 190, 110], [215, 140, 60], [80, 195, 195], [170, 120, 210]];
    let [red, green, blue] = match layer {
        Layer::FRONT => [220, 75, 65],
        Layer::BACK => [75, 130, 225],
        inner => INNER[usize::from(inner.number() - 1) % INNER.len()],
    };
    [red, green, blue, opacity]
}

/// Lines drawn with a round pen of some width, or rings that are filled, or both.
struct Mark<'a> {
    paths: Vec<Vec<Point>>,
    filled: bool,
    width: Nm,
    colour: Colour,
    violation: Option<&'a Violation>,
}

/// What both formats draw.
struct Picture<'a> {
    window: Rect,
    /// Nanometres to a pixel.
    pixel: f64,
    marks: Vec<Mark<'a>>,
}

impl<'a> Picture<'a> {
    fn new(board: &Board, view: &View<'a>) -> Self {
        let scene = Scene::new(board);
        let everything = Rect::enclosing(scene.objects.iter().map(|object| object.shape.bounds()));
        let everything = if everything.is_empty() { Rect::new(Point::ZERO, Point::ZERO) } else { everything };
        let window = view.window.map_or(everything.inflated(1_000_000), |window| {
            let limit =
                |point: Point| Point::new(point.x.clamp(-1 << 40, 1 << 40), point.y.clamp(-1 << 40, 1 << 40));
            Rect::new(limit(window.min), limit(window.max)).inflated(1_000)
        });
        let pixel =
            window.size().x.max(window.size().y) as f64 / f64::from(view.pixels.clamp(16, MAX_PIXELS));
        let mut picture = Self { window, pixel, marks: Vec::new() };
        picture.mark(board.outline(), true, 0, SUBSTRATE);
        let mut shown: Vec<&Object> =
            scene.objects.iter().filter(|object| object.layers.meets(view.layers)).collect();
        shown.sort_by_key(|object| depth(object));
        for object in shown {
            picture.draw(object);
        }
        if let Some(report) = view.report {
            picture.annotate(report);
        }
        picture
    }

    fn size(&self) -> [u32; 2] {
        [self.window.size().x, self.window.size().y]
            .map(|side| (side as f64 / self.pixel).round().max(1.0) as u32)
    }

    fn pixels(&self, count: f64) -> Nm {
        (self.pixel * count).ceil() as Nm
    }

    /// A closed ring round a place, with a radius in pixels.
    fn ring(&self, center: Point, radius: f64) -> Vec<Point> {
        let spoke = Point::new(self.pixels(radius), 0);
        (0..=24).map(|step| center + spoke.rotated(15.0 * f64::from(step))).collect()
    }

    fn mark(&mut self, paths: Vec<Vec<Point>>, filled: bool, width: Nm, colour: Colour) {
        match self.marks.last_mut() {
            Some(last) if !filled && (last.filled, last.width, last.colour) == (false, width, colour) => {
                last.paths.extend(paths)
            }
            _ => self.marks.push(Mark { paths, filled, width, colour, violation: None }),
        }
    }

    fn draw(&mut self, object: &Object) {
        let layer = object.layers.iter().next().unwrap_or_default();
        let colour = match object.role {
            _ if is_plated(object) => PLATING,
            Role::Fill => copper(layer, 60),
            Role::Text => copper(layer, 130),
            Role::Track | Role::Graphic => copper(layer, 215),
            Role::Via | Role::Pad => copper(layer, 255),
            Role::Hole | Role::BarePad => BACKGROUND,
            Role::Aperture | Role::Silk | Role::Whole => return,
            Role::Edge => EDGE,
            Role::Courtyard => COURTYARD,
            Role::Keepout(_) => KEEPOUT,
        };
        object.shape.each_member(&mut |shape| {
            let (mut path, filled) = self.path(shape);
            match object.role {
                Role::Edge | Role::Courtyard => {
                    if filled {
                        path.extend(path.first().copied());
                    }
                    self.mark(vec![path], false, self.pixels(1.2), colour);
                }
                // A pen along a fill would show its slits.
                Role::Fill => self.mark(vec![path], true, 0, colour),
                _ => self.mark(vec![path], filled, 2 * shape.radius, colour),
            }
        });
    }

    /// The core's points, and whether they enclose an area.
    fn path(&self, shape: &Shape) -> (Vec<Point>, bool) {
        match &shape.core {
            Core::Segment(ends) => (ends.to_vec(), false),
            Core::Arc(arc) => (arc.flattened(self.pixels(0.05)), false),
            Core::Quad(corners) => (corners.to_vec(), true),
            Core::Polygon(polygon) => (polygon.points().to_vec(), true),
            Core::Union(_) => (Vec::new(), false),
        }
    }

    fn annotate(&mut self, report: &'a Report) {
        let is_active = |violation: &&Violation| violation.status == Status::Active;
        for open in report.unconnected.iter().filter(is_active) {
            let line = open.subjects.iter().map(|subject| subject.anchor).collect();
            self.mark(vec![line], false, self.pixels(1.0), OPEN);
        }
        for violation in report.violations.iter().filter(is_active) {
            let colour = if violation.severity == Severity::Error { ERROR } else { WARNING };
            self.marks.push(Mark {
                paths: vec![self.ring(violation.at, 10.0)],
                filled: false,
                width: self.pixels(2.5),
                colour,
                violation: Some(violation),
            });
        }
    }
}

fn is_plated(object: &Object) -> bool {
    matches!(object.role, Role::Via | Role::Pad) && (object.layers.len() > 1 || object.rank > 0)
}

/// Pours lie lowest, then the layers from back to front, then what goes through them all.
fn depth(object: &Object) -> impl Ord + use<> {
    let level = match object.role {
        Role::Fill => 0,
        _ if is_plated(object) => 2,
        role if role.is_copper() => 1,
        _ => 3,
    };
    (level, std::cmp::Reverse(object.layers), object.role == Role::Pad, object.shape.radius)
}
