//! Whether the outline is closed and does not cross itself.

use super::describe::{subject, unjudged};
use super::object::Part;
use super::scene::Scene;
use super::{Status, Violation, ViolationType};
use crate::board::outline::{self, EdgeTag, chain, crossing, drawn_on};
use crate::board::{Board, Figure, Footprint, Item, Surface};
use crate::geometry::{Nm, Point, Rect, Shape};

/// KiCad is stricter in its check than when it builds the outline.
const JOIN: Nm = 10_000;
/// A piece of the outline that is no longer than this is an error.
const SPECK: f64 = 1_000.0;

pub(super) fn outline_violations(board: &Board, scene: &Scene) -> Vec<Violation> {
    let fault = |at: Point, cause: &str, tag: Option<EdgeTag>| {
        let subjects = tag.into_iter().flat_map(|(id, graphic)| {
            let part = graphic.map_or(Part::Whole, |index| Part::Graphic(index as u32));
            scene.objects[scene.of_item(id)].iter().filter(move |object| object.part == part).map(subject)
        });
        let rules = board.rules();
        let is_excluded =
            rules.exclusions.iter().any(|it| it.kind == ViolationType::InvalidOutline && it.at == at);
        Violation {
            message: format!("the outline {cause}"),
            status: if is_excluded { Status::Hidden } else { Status::Active },
            ..unjudged(
                ViolationType::InvalidOutline,
                at,
                &format!("{} {}", at.x, at.y),
                subjects.collect(),
                rules,
            )
        }
    };
    let mut figures = outline::figures(board);
    let specks = figures.iter().filter(|(_, figure)| is_speck(figure));
    let mut violations: Vec<Violation> =
        specks.map(|(tag, figure)| fault(figure.anchor(), "has a piece of no length", Some(*tag))).collect();
    let is_drawn = !figures.is_empty();
    // A footprint's cut-out may reach over the edge.
    let mut ids: Vec<_> = figures.iter().map(|((id, _), _)| *id).collect();
    ids.dedup();
    ids.retain(|&id| matches!(board.item(id), Some(Item::Footprint(footprint)) if has_cut_out(footprint)));
    figures.retain(|((id, _), _)| ids.binary_search(id).is_err());
    let chained = chain(figures.iter().map(|(tag, figure)| (*tag, figure)), JOIN);
    violations.extend(chained.loose_ends.iter().map(|&(tag, at)| fault(at, "is not closed", Some(tag))));
    if !is_drawn {
        violations.push(fault(Point::ZERO, "is missing: nothing is drawn on Edge.Cuts", None));
    }
    violations.extend(crossing(&chained.rings).map(|at| fault(at, "crosses itself", None)));
    violations
}

fn is_speck(figure: &Figure) -> bool {
    let size = Rect::around(figure.points().iter().copied()).size();
    !figure.points().is_empty() && size.vec().length() <= SPECK
}

/// Whether its edges close by themselves, and are no outline round all its pads.
fn has_cut_out(footprint: &Footprint) -> bool {
    let chained = chain(drawn_on(footprint, Surface::Edge), JOIN);
    let is_outside = |ring: &Vec<Point>| {
        let inside = Shape::polygon(ring.clone(), 0);
        footprint.pads.iter().any(|pad| !inside.touches(&Shape::circle(pad.at, 0)))
    };
    chained.loose_ends.is_empty() && (chained.rings.len() > 1 || chained.rings.iter().any(is_outside))
}
