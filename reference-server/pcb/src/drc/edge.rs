//! Whether the outline is closed and does not cross itself.

use super::describe::{subject, unjudged};
use super::object::Part;
use super::scene::Scene;
use super::{Violation, ViolationType};
use crate::board::{Board, outline};
use crate::geometry::Point;

pub(super) fn outline_violations(board: &Board, scene: &Scene) -> Vec<Violation> {
    // KiCad is stricter in its check than when it builds the outline, and KiCad 6 most of all.
    let chained = outline::of_board(board, if scene.spacing.thorough { 10_000 } else { 200 });
    let fault = |at: Point, cause: &str, subjects| Violation {
        message: format!("the outline {cause}"),
        ..unjudged(ViolationType::InvalidOutline, at, &format!("{} {}", at.x, at.y), subjects)
    };
    let mut violations = Vec::new();
    for &((id, graphic), at) in &chained.loose_ends {
        let part = graphic.map_or(Part::Whole, |index| Part::Graphic(index as u32));
        let objects = scene.objects[scene.of_item(id)].iter().filter(|object| object.part == part);
        violations.push(fault(at, "is not closed", objects.map(subject).collect()));
    }
    if violations.is_empty() && chained.rings.is_empty() {
        violations.push(fault(Point::ZERO, "is missing: nothing is drawn on Edge.Cuts", Vec::new()));
    }
    violations.extend(outline::crossing(&chained.rings).map(|at| fault(at, "crosses itself", Vec::new())));
    violations
}
