//! A board as the viewer's script takes it. `viewer.js` and `violations.js` declare the same types.

use serde::Serialize;

use super::{Colour, Picture, copper, depth};
use crate::board::{Board, Footprint, Layers, Side};
use crate::drc::object::{Object, Origin, Role};
use crate::drc::scene::Scene;
use crate::drc::{Report, Severity, Status, Violation};
use crate::geometry::{Nm, Point, Rect, to_mm};

/// Curves are flattened as for a picture with pixels of this many nanometres.
const RESOLUTION: f64 = 20_000.0;

/// All that the viewer shows of a board, in micrometres. It serialises as the JSON that the viewer reads.
#[derive(Serialize)]
pub struct Drawing {
    bounds: [i64; 4],
    outline: Vec<Vec<i64>>,
    layers: Vec<DrawnLayer>,
    /// From the lowest to the topmost.
    shapes: Vec<DrawnShape>,
    parts: Vec<DrawnPart>,
    violations: Vec<DrawnViolation>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct DrawnLayer {
    name: String,
    bit: Layers,
    colour: String,
}

#[derive(Serialize)]
pub(super) struct DrawnShape {
    layers: Layers,
    colour: String,
    /// Each is x and y in turn.
    paths: Vec<Vec<i64>>,
    filled: bool,
    width: i64,
    pour: bool,
    /// Empty for what is not worth pointing at.
    label: String,
}

#[derive(Serialize)]
struct DrawnPart {
    reference: String,
    value: String,
    side: Side,
    /// The box round its pads.
    bounds: [i64; 4],
}

#[derive(Serialize)]
struct DrawnViolation {
    id: String,
    kind: &'static str,
    severity: Severity,
    status: Status,
    short: bool,
    message: String,
    waiver: Option<String>,
    at: [i64; 2],
    layers: Layers,
    /// The two ends of an open connection.
    ends: Option<Vec<i64>>,
}

impl Drawing {
    pub fn new(board: &Board, report: &Report) -> Self {
        let scene = Scene::new(board);
        let mut objects: Vec<&Object> = scene.objects.iter().collect();
        objects.sort_by_key(|object| depth(object));
        let everything = Rect::enclosing(objects.iter().map(|object| object.shape.bounds()));
        let layer = |layer| DrawnLayer {
            name: format!("{layer}"),
            bit: Layers::from(layer),
            colour: css(copper(layer, 255)),
        };
        let mut violations: Vec<_> = report.violations.iter().map(|one| violation(board, one)).collect();
        for open in &report.unconnected {
            let ends: Vec<Point> = open.subjects.iter().map(|subject| subject.anchor).collect();
            violations.push(DrawnViolation { ends: Some(flat(&ends)), ..violation(board, open) });
        }
        violations.sort_by_key(|one| (one.status != Status::Active, !one.short, one.severity));
        Self {
            bounds: corners(everything),
            outline: board.outline().iter().map(|ring| flat(ring)).collect(),
            layers: board.layers().iter().map(layer).collect(),
            shapes: objects.into_iter().flat_map(shapes).collect(),
            parts: board.footprints().map(|(_, footprint)| part(footprint)).collect(),
            violations,
            notes: report.notes.clone(),
        }
    }
}

fn micrometres(length: Nm) -> i64 {
    (length + 500).div_euclid(1_000)
}

fn flat(points: &[Point]) -> Vec<i64> {
    points.iter().flat_map(|point| [point.x, point.y]).map(micrometres).collect()
}

pub(super) fn corners(rect: Rect) -> [i64; 4] {
    if rect.is_empty() {
        return [0; 4];
    }
    [rect.min.x, rect.min.y, rect.max.x, rect.max.y].map(micrometres)
}

fn css([red, green, blue, opacity]: Colour) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}{opacity:02x}")
}

pub(super) fn shapes(object: &Object) -> Vec<DrawnShape> {
    let mut picture = Picture { window: object.shape.bounds(), pixel: RESOLUTION, marks: Vec::new() };
    picture.draw(object);
    let shapes = picture.marks.into_iter().map(|mark| DrawnShape {
        layers: object.layers,
        colour: css(mark.colour),
        paths: mark.paths.iter().map(|path| flat(path)).collect(),
        filled: mark.filled,
        width: micrometres(mark.width),
        pour: object.role == Role::Fill,
        label: label(object).unwrap_or_default(),
    });
    shapes.collect()
}

fn label(object: &Object) -> Option<String> {
    let layer = object.layers.iter().next()?;
    let what = match object.origin() {
        Origin::Track(track) => format!("trace {} on {layer}, {} mm wide", object.id, to_mm(track.width)),
        Origin::Via(_) => format!("via {}", object.id),
        Origin::Pad(pad) => format!("pad {}.{}", object.footprint()?.reference, pad.number),
        Origin::Zone(_) => format!("zone {} on {layer}", object.id),
        Origin::Keepout(_) => format!("keepout {}", object.id),
        _ => return None,
    };
    match object.net_name() {
        Some(net) if !net.is_none() => Some(format!("{what} [{}]", net.name())),
        _ => Some(what),
    }
}

fn part(footprint: &Footprint) -> DrawnPart {
    let placement = &footprint.placement;
    let mut boxes: Vec<Rect> =
        footprint.pads.iter().map(|pad| pad.land.shape(&pad.frame(placement)).bounds()).collect();
    if boxes.is_empty() {
        boxes.push(Rect::new(placement.at, placement.at).inflated(1_000_000));
    }
    DrawnPart {
        reference: footprint.reference.clone(),
        value: footprint.value.clone(),
        side: placement.side,
        bounds: corners(Rect::enclosing(boxes)),
    }
}

fn violation(board: &Board, violation: &Violation) -> DrawnViolation {
    let shared = violation.subjects.iter().fold(board.layers(), |layers, subject| layers & subject.layers);
    DrawnViolation {
        id: violation.id.clone(),
        kind: violation.kind.name(),
        severity: violation.severity,
        status: violation.status,
        short: violation.short,
        message: violation.message.clone(),
        waiver: board.waivers().get(&violation.id).cloned(),
        at: [violation.at.x, violation.at.y].map(micrometres),
        layers: if shared.is_empty() { board.layers() } else { shared },
        ends: None,
    }
}
