//! Zones of one net and priority whose outlines overlap.

use super::ViolationType;
use super::finding::Finding;
use super::object::Object;
use super::parts::interior;
use crate::geometry::{Rect, Tree};

/// `zones` are the numbers of the objects that stand for whole zones.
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
