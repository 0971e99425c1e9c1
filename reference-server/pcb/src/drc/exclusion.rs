//! The violations that a project excludes. KiCad knows one by its items and the exact place of its
//! marker, so an exclusion lapses when an item moves. We mark other places, and so ask only whether
//! the marker could still be KiCad's.

use super::object::{Object, Role};
use super::{Violation, ViolationType};
use crate::board::{Exclusion, Figure, Surface};
use crate::geometry::{Nm, Point, Shape};

/// KiCad and we round the centres of arcs differently.
const ROUNDING: Nm = 1_000;
/// How far a marker may lie from where the shapes come close.
const NEAR: Nm = 100_000;

/// Whether the exclusion names the violation's items, and its marker is still at the fault.
pub(super) fn excludes(exclusion: &Exclusion, violation: &Violation, objects: &[&Object]) -> bool {
    let is_named =
        |anchor: &Point| violation.subjects.iter().any(|it| it.anchor.distance(*anchor) < ROUNDING as f64);
    exclusion.kind == violation.kind
        && exclusion.anchors.len() == violation.subjects.len().min(2)
        && exclusion.anchors.iter().all(is_named)
        && is_in_place(exclusion.at, violation, &objects[..objects.len().min(2)])
}

fn is_in_place(marker: Point, violation: &Violation, objects: &[&Object]) -> bool {
    let is_within =
        |object: &Object, reach: Nm| object.shape.gap_below(&Shape::circle(marker, 0), reach).is_some();
    let required = violation.required.unwrap_or(0).max(0);
    // KiCad 9 shrinks courtyards by more than earlier versions did, whose markers lie just outside.
    if required == 0 && objects.iter().all(|object| is_straight_courtyard(object)) {
        return objects.iter().all(|object| is_within(object, ROUNDING));
    }
    // A marker can be on the centre line of a track, or the inner corner of a rounded pad.
    let depth = objects.iter().map(|object| object.shape.radius).max().unwrap_or(0);
    let is_marked = |object: &Object| match object.role {
        _ if object.anchor() == marker => true,
        Role::Fill | Role::Whole => true,
        Role::Hole if objects.len() == 1 => false,
        _ => is_within(object, required + NEAR + depth - object.shape.radius),
    };
    let is_at_hole = matches!(
        violation.kind,
        ViolationType::HoleNearHole | ViolationType::PthInsideCourtyard | ViolationType::NpthInsideCourtyard
    );
    // With one inside the other, the marker is on the outer one.
    let is_marked_round = |outer: &Object, inner: &Object| {
        is_marked(outer) && inner.role != Role::Track && outer.shape.holds(inner.anchor(), inner.shape.radius)
    };
    match *objects {
        [a, b] if is_at_hole => is_marked(a) || is_marked(b),
        [a, b] => (is_marked(a) && is_marked(b)) || is_marked_round(a, b) || is_marked_round(b, a),
        _ => objects.iter().all(|object| is_marked(object)),
    }
}

/// Whether it is a courtyard with no curve, whose outline is then the same in KiCad to the nanometre.
fn is_straight_courtyard(object: &Object) -> bool {
    let graphics = object.footprint().into_iter().flat_map(|footprint| &footprint.graphics);
    let mut drawn = graphics.filter(|graphic| matches!(graphic.surface, Surface::Courtyard(_)));
    object.role == Role::Courtyard
        && drawn.all(|graphic| matches!(graphic.stroke.figure, Figure::Line(_) | Figure::Polygon(_)))
}
