//! Zones against each other.

use std::ops::ControlFlow;

use super::ViolationType;
use super::finding::Finding;
use super::object::Object;
use super::parts::interior;
use crate::geometry::{Nm, Rect, Shape, Tree};

/// Whether KiCad 9 sees that two fills are closer than `limit`. It compares two zones only if the
/// boxes round their fills meet, and skips each edge of the later zone that lies wholly to the right
/// of an edge of the earlier one.
pub(super) fn are_compared(a: &Object, b: &Object, limit: Nm) -> bool {
    let order = |fill: &Object| (fill.footprint().is_some(), fill.key());
    let [first, second] = if order(a) < order(b) { [a, b] } else { [b, a] };
    let extent = |fill: &Object| {
        let placement = fill.placement();
        let islands =
            fill.zone().into_iter().flat_map(|zone| &zone.fills).filter(|it| fill.layers.contains(it.layer));
        Rect::around(islands.flat_map(|it| it.points.iter()).map(|&point| placement.to_board(point)))
            .inflated(fill.shape.radius)
    };
    let radii = first.shape.radius + second.shape.radius;
    let mut is_seen = false;
    let go_on = |is_seen| if is_seen { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    first.shape.edges_in(second.shape.bounds().inflated(limit + radii), |[start, end]| {
        let edge = Shape::segment(start, end, radii);
        let mut area = edge.bounds().inflated(limit);
        area.max.x = start.x.max(end.x) + radii;
        second.shape.edges_in(area, |[start, end]| {
            is_seen = edge.gap_below(&Shape::segment(start, end, 0), limit).is_some();
            go_on(is_seen)
        });
        go_on(is_seen)
    });
    is_seen && extent(a).intersects(extent(b))
}

/// The zones of one net and priority whose outlines overlap. `zones` are the numbers of the objects that stand for whole zones.
pub(super) fn intersections(zones: &[usize], objects: &[Object]) -> Vec<Finding> {
    let bounds = |object: &Object| {
        let points = object.zone().into_iter().flat_map(|zone| zone.outline.iter().flatten());
        (Rect::around(points.map(|&point| object.placement().to_board(point))), object.layers.0)
    };
    let group = |object: &Object| (object.net, object.zone().map(|zone| zone.priority));
    let area = |object: &Object| object.zone().map(|zone| interior(&zone.outline, 0, &object.placement()));
    let boxes: Vec<(Rect, u32)> = zones.iter().map(|&number| bounds(&objects[number])).collect();
    let tree = Tree::new(&boxes);
    let mut findings = Vec::new();
    for (&first, &(bounds, layers)) in zones.iter().zip(&boxes) {
        tree.each(bounds, layers, |place| {
            let [a, b] = [first, zones[place]].map(|number| &objects[number]);
            if a.key() < b.key() && group(a) == group(b) {
                let overlap = area(a).zip(area(b)).and_then(|(a, b)| a.gap_below(&b, 1));
                findings.extend(
                    overlap.map(|gap| {
                        Finding::new(ViolationType::ZonesIntersect, [first, zones[place]], gap.at)
                    }),
                );
            }
        });
    }
    findings
}
