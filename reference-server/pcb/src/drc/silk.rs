//! What the silkscreen has to keep clear of.

use super::ViolationType;
use super::custom::{Constraint, ConstraintKind, Question};
use super::demand::Demand;
use super::object::{Object, Origin, Role};
use super::rulebook::Rulebook;
use crate::board::Surface;
use crate::geometry::Nm;

/// Graphics of one footprint, or of the board itself, make up one drawing.
fn is_one_drawing(a: &Object, b: &Object) -> bool {
    let are_graphics = matches!((a.origin(), b.origin()), (Origin::Graphic(_), Origin::Graphic(_)));
    are_graphics && (a.id == b.id || (a.footprint().is_none() && b.footprint().is_none()))
}

impl Rulebook {
    /// How far the opening in the solder mask reaches past `other`, if it has one on the silkscreen's side.
    fn opening(&self, silk: &Object, other: &Object) -> Option<Nm> {
        match other.pad() {
            Some(pad) if other.role == Role::Hole && pad.is_drilled_away() => {
                pad.mask().meets(silk.layers).then_some(self.rules.mask.margin)
            }
            _ => other.mask.meets(silk.layers).then_some(other.mask_margin),
        }
    }

    /// What may apply between the silkscreen and another object: the rule on overlaps, and that on edges or openings.
    pub(super) fn silk_estimates(&self, silk: &Object, other: &Object) -> [Option<Demand>; 2] {
        let largest = self.largest_silk_clearance() + silk.circle_pen();
        let is_drawn =
            other.role.is_copper() || matches!(other.role, Role::Aperture | Role::BarePad | Role::Edge);
        let may_overlap =
            other.role == Role::Silk || (is_drawn && self.custom.has(ConstraintKind::SilkClearance));
        let overlap = (may_overlap && !is_one_drawing(silk, other))
            .then(|| Demand::fixed(ViolationType::SilkOverlap, largest));
        if other.role == Role::Edge {
            return [overlap, Some(Demand::fixed(ViolationType::SilkEdgeClearance, largest))];
        }
        let opening = self.opening(silk, other);
        [overlap, opening.map(|margin| Demand::fixed(ViolationType::SilkOverCopper, largest + margin))]
    }

    /// The board's own clearance holds on the silkscreen and at the edge. Only custom rules ask for one elsewhere.
    pub(super) fn settle_silk(&self, kind: ViolationType, silk: &Object, other: &Object) -> Option<Demand> {
        let ask = |question, usual: Option<Nm>| {
            let constraint = self.custom.apply(question, Constraint { min: usual, ..Constraint::default() });
            let distance = constraint.min.filter(|&distance| distance >= 0)?;
            Some(Demand { rule: constraint.rule, ..Demand::fixed(kind, distance) })
        };
        let alone = Question::new(ConstraintKind::SilkClearance, silk);
        let pair = alone.against(other);
        let layer = silk.layers.iter().next()?;
        let mask = Surface::Mask(layer.side());
        match (kind, other.role) {
            (ViolationType::SilkEdgeClearance, _) => {
                let demand = ask(pair, Some(self.silk_clearance()))?;
                Some(Demand { distance: demand.distance.max(silk.circle_pen()), ..demand })
            }
            (ViolationType::SilkOverCopper, _) => {
                let demand = ask(alone.on(mask), Some(0))?;
                Some(Demand {
                    distance: (demand.distance + silk.circle_pen() + self.opening(silk, other)?).max(0),
                    ..demand
                })
            }
            (_, Role::Silk) => ask(pair.on(silk.surface()), Some(self.silk_clearance())),
            (_, Role::Edge | Role::Aperture) => ask(pair.on(other.surface()), None),
            _ => {
                let in_mask = self.opening(silk, other).and_then(|_| ask(pair.on(mask), None));
                in_mask
                    .into_iter()
                    .chain(ask(pair.on(Surface::Copper(layer)), None))
                    .max_by_key(|it| it.distance)
            }
        }
    }
}
