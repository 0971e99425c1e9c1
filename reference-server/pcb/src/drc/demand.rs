//! How far apart two objects have to be.
//!
//! Most pairs are far enough apart by any rule. So a pair first gets a quick estimate, which is never
//! too small, and only a pair that is closer than that has its exceptions and custom rules looked up.

use super::custom::{Constraint, ConstraintKind, Question, RuleNumber};
use super::object::{Object, Origin, Role, SLACK};
use super::rulebook::Rulebook;
use super::{ViolationType, ties};
use crate::board::{Bans, Layer, Layers, Severity, Surface};
use crate::geometry::{Core, Nm};

/// A rule that applies to a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Demand {
    pub kind: ViolationType,
    pub distance: Nm,
    /// The custom rule that asks for it.
    pub rule: Option<RuleNumber>,
    /// The constraint by which custom rules can change it.
    pub constraint: Option<ConstraintKind>,
}

impl Demand {
    pub(super) fn fixed(kind: ViolationType, distance: Nm) -> Self {
        Self { kind, distance, rule: None, constraint: None }
    }

    fn open_to(constraint: ConstraintKind, distance: Nm) -> Self {
        Self { constraint: Some(constraint), ..Self::fixed(constraint.violation(), distance) }
    }

    /// Whether it holds whatever the nets are.
    pub fn is_physical(self) -> bool {
        matches!(
            self.constraint,
            Some(ConstraintKind::PhysicalClearance | ConstraintKind::PhysicalHoleClearance)
        )
    }

    /// The narrowest gap that is legal. Touching never is.
    pub fn least_gap(self) -> Nm {
        let is_exact = self.is_physical()
            || matches!(
                self.kind,
                ViolationType::SolderMaskBridge
                    | ViolationType::CourtyardsOverlap
                    | ViolationType::SilkOverlap
                    | ViolationType::SilkOverCopper
            );
        (self.distance - if is_exact { 0 } else { SLACK }).max(1)
    }
}

/// Why the rules are asked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// To judge a board as KiCad 9 does, which passes over some pairs.
    Check,
    /// To place new copper, which keeps its distance from those too.
    Place,
}

impl Rulebook {
    /// The rules between new copper and an object. Each holds on some layer that both are on.
    pub fn demands<'a>(&'a self, new: &'a Object, other: &'a Object) -> impl Iterator<Item = Demand> {
        let estimates = self.estimates(new, other, Purpose::Place).into_iter().flatten();
        estimates.filter_map(|estimate| self.settle(estimate, new, other))
    }

    /// The gap that new copper needs to an object, or `None` if they may touch.
    pub fn distance(&self, new: &Object, other: &Object) -> Option<Nm> {
        self.demands(new, other).map(|demand| demand.distance).max()
    }

    /// What may apply to the pair: the rule of its roles, the solder mask's, and a physical clearance.
    #[inline]
    pub(super) fn estimates(&self, a: &Object, b: &Object, purpose: Purpose) -> [Option<Demand>; 3] {
        let (a, b) = in_order(a, b);
        if a.is_sibling_of(b) {
            return [None; 3];
        }
        if a.role == Role::Silk {
            let [overlap, other] = self.silk_estimates(a, b);
            return [overlap, other, self.physical(a, b)];
        }
        [self.by_roles(a, b, purpose), self.mask_estimate(a, b), self.physical(a, b)]
    }

    /// No gap of this width or more can break what the estimate stands for.
    #[inline]
    pub(super) fn safe_gap(&self, estimate: Demand) -> Nm {
        let custom = estimate.constraint.map_or(0, |kind| self.custom.largest(kind));
        estimate.distance.max(custom).max(1)
    }

    #[inline]
    fn by_roles(&self, a: &Object, b: &Object, purpose: Purpose) -> Option<Demand> {
        match (a.role, b.role) {
            (_, role) if role.is_copper() => self.clearance(a, b),
            (_, Role::Keepout(bans)) => {
                is_banned(a, bans, b).then(|| Demand::fixed(ViolationType::ItemsNotAllowed, 0))
            }
            (Role::Keepout(bans), _) => {
                is_banned(b, bans, a).then(|| Demand::fixed(ViolationType::ItemsNotAllowed, 0))
            }
            (Role::Courtyard, Role::Courtyard) => {
                Some(Demand::open_to(ConstraintKind::CourtyardClearance, 0))
            }
            (Role::Hole, Role::Courtyard) => self.hole_in_courtyard(a, b),
            (Role::Courtyard, Role::Hole) => self.hole_in_courtyard(b, a),
            (Role::Hole, Role::Hole) => can_break_drill(a, b)
                .then(|| Demand::open_to(ConstraintKind::HoleToHole, self.rules.hole_to_hole)),
            (role, _) if !role.is_copper() => None,
            (_, Role::Edge) => (purpose == Purpose::Place || minds_edge(a))
                .then(|| Demand::open_to(ConstraintKind::EdgeClearance, self.rules.edge_clearance)),
            (_, Role::Hole) => self.hole_clearance(a, b, purpose),
            _ => None,
        }
    }

    #[inline]
    fn clearance(&self, a: &Object, b: &Object) -> Option<Demand> {
        if is_exempt(a, b) || is_exempt(b, a) {
            return None;
        }
        let least = self.rules.min_clearance;
        Some(match overridden(a, b) {
            Some(own) => Demand::fixed(ViolationType::Clearance, own.max(least)),
            None => Demand::open_to(ConstraintKind::Clearance, a.clearance.max(b.clearance).max(least)),
        })
    }

    fn hole_clearance(&self, copper: &Object, hole: &Object, purpose: Purpose) -> Option<Demand> {
        // KiCad takes "no net" for a net like any other only between wiring and graphics.
        let is_wiring = match copper.role {
            Role::Track | Role::Via => true,
            Role::Graphic => hole.pad().is_none(),
            _ => false,
        };
        // A pour keeps off an unplated hole even if that has its net.
        let is_unplated_in_pour = copper.role == Role::Fill && hole.pad().is_some_and(|pad| !pad.is_plated());
        let is_one_net = copper.net == hole.net && (copper.net != 0 || is_wiring) && !is_unplated_in_pour;
        if is_one_net
            || copper.is_same_pad_as(hole)
            || (purpose == Purpose::Check && is_passed_over(copper, hole))
        {
            return None;
        }
        let usual = self.rules.hole_clearance;
        // A pad's own clearance counts only against what has copper.
        let has_copper = hole.pad().is_none_or(|pad| pad.has_copper());
        Some(match if has_copper { overridden(copper, hole) } else { overridden(hole, hole) } {
            Some(own) => Demand::fixed(ViolationType::HoleClearance, own.max(usual)),
            None => Demand::open_to(ConstraintKind::HoleClearance, usual),
        })
    }

    fn hole_in_courtyard(&self, hole: &Object, courtyard: &Object) -> Option<Demand> {
        let pad = hole
            .pad()
            .filter(|pad| hole.id != courtyard.id && pad.details.property != "pad_prop_heatsink")?;
        let kind = if pad.is_plated() {
            ViolationType::PthInsideCourtyard
        } else {
            ViolationType::NpthInsideCourtyard
        };
        self.rules.looks_for(kind).then(|| Demand::fixed(kind, 0))
    }

    #[inline]
    pub(super) fn has_physical_rules(&self) -> bool {
        self.custom.has(ConstraintKind::PhysicalClearance)
            || self.custom.has(ConstraintKind::PhysicalHoleClearance)
    }

    #[inline]
    fn physical(&self, a: &Object, b: &Object) -> Option<Demand> {
        if !self.has_physical_rules() {
            return None;
        }
        let is_solid = |role: Role| role.is_copper() || role == Role::BarePad;
        let is_outline = |object: &Object| object.role == Role::Edge && object.pad().is_none();
        // The outline, and what has a hole, are on every layer.
        let pierces = |object: &Object| match object.role {
            Role::Via | Role::BarePad => true,
            Role::Pad => object.pad().is_some_and(|pad| pad.drill.is_some()),
            _ => is_outline(object),
        };
        let meets = |a: &Object, b: &Object| match a.role {
            Role::Hole => {
                is_solid(b.role)
                    || is_outline(b)
                    || matches!(b.role, Role::Courtyard | Role::Aperture | Role::Silk)
            }
            Role::Courtyard | Role::Silk => b.role == a.role || pierces(b),
            Role::Aperture => b.mask.meets(a.layers) || pierces(b),
            role => is_solid(role) && role != Role::Fill && (is_solid(b.role) || is_outline(b)),
        };
        let has_hole = a.role == Role::Hole || b.role == Role::Hole;
        let kind =
            if has_hole { ConstraintKind::PhysicalHoleClearance } else { ConstraintKind::PhysicalClearance };
        (self.custom.has(kind) && (meets(a, b) || meets(b, a))).then(|| Demand::open_to(kind, 0))
    }

    /// What an estimate comes to once exceptions and custom rules have had their say.
    pub(super) fn settle(&self, mut demand: Demand, a: &Object, b: &Object) -> Option<Demand> {
        let (a, b) = in_order(a, b);
        match demand.kind {
            _ if demand.is_physical() => {}
            kind if a.role == Role::Silk => return self.settle_silk(kind, a, b),
            ViolationType::Clearance if ties::admits(a, b) || ties::admits(b, a) => return None,
            ViolationType::Clearance if demand.constraint.is_some() => {
                demand.distance = self.for_pair(demand.distance, a, b)
            }
            ViolationType::HoleClearance if a.role == Role::Graphic && ties::admits_hole(a, b) => {
                return None;
            }
            ViolationType::SolderMaskBridge if self.allows_bridge(a, b) => return None,
            ViolationType::ItemsNotAllowed
                if self.custom.is_ignored(self.custom.ban(a).or(self.custom.ban(b))) =>
            {
                return None;
            }
            ViolationType::PthInsideCourtyard | ViolationType::NpthInsideCourtyard => {
                let between_parts = Demand::open_to(ConstraintKind::CourtyardClearance, 0);
                self.with_custom_rules(between_parts, &a.whole(), &b.whole())?;
            }
            _ => {}
        }
        let demand = self.with_custom_rules(demand, a, b)?;
        let needs_distance = match demand.kind {
            _ if demand.is_physical() => true,
            // KiCad passes a short where the classes ask for no clearance at all. We do not.
            ViolationType::Clearance => demand.rule.is_some() || a.net == 0 || b.net == 0,
            ViolationType::HoleClearance => {
                a.role == Role::Fill || (a.role == Role::Pad && b.pad().is_some())
            }
            _ => false,
        };
        (demand.distance > 0 || !needs_distance).then_some(demand)
    }

    /// The two nets of a differential pair may come as close as their class's gap.
    fn for_pair(&self, distance: Nm, a: &Object, b: &Object) -> Nm {
        let Some((first, second)) = a.net_name().zip(b.net_name()).filter(|(a, b)| a.is_paired_with(b))
        else {
            return distance;
        };
        let narrower =
            |net| Some(self.rules.pair_gap(net)).filter(|&gap| gap < self.rules.class_of(net).clearance);
        let of_zones = [a, b].map(|object| object.zone().map_or(0, |zone| zone.clearance));
        let gap = narrower(first).or(narrower(second));
        gap.map_or(distance, |gap| gap.max(of_zones[0]).max(of_zones[1]).max(self.rules.min_clearance))
    }

    /// The strictest of what the rules ask on each layer that the two share. A negative distance asks nothing.
    fn with_custom_rules(&self, demand: Demand, a: &Object, b: &Object) -> Option<Demand> {
        let Some(kind) = demand.constraint.filter(|&kind| self.custom.has(kind)) else { return Some(demand) };
        let question = Question::new(kind, a).against(b);
        let ask = |question| {
            let constraint = self.custom.apply(question, Constraint::at_least(demand.distance));
            let distance = constraint.min.filter(|&distance| distance >= 0)?;
            Some(Demand { distance, rule: constraint.rule, ..demand })
        };
        if matches!(kind, ConstraintKind::EdgeClearance | ConstraintKind::HoleToHole) {
            return ask(question);
        }
        let surface = |layer: Layer| match [a.role, b.role] {
            _ if !demand.is_physical() => Surface::Copper(layer),
            roles if roles.contains(&Role::Courtyard) => Surface::Courtyard(layer.side()),
            roles if roles.contains(&Role::Aperture) => Surface::Mask(layer.side()),
            roles if roles.contains(&Role::Silk) => Surface::Silk(layer.side()),
            _ => Surface::Copper(layer),
        };
        let surfaces = (a.layers & b.layers).iter().map(surface);
        let is_warning = |demand: &Demand| {
            demand.rule.and_then(|rule| self.custom.severity(rule)) == Some(Severity::Warning)
        };
        surfaces
            .filter_map(|surface| ask(question.on(surface)))
            .max_by_key(|demand| (demand.distance, !is_warning(demand)))
    }
}

/// The silkscreen comes first, and then copper.
#[inline]
fn in_order<'a>(a: &'a Object, b: &'a Object) -> (&'a Object, &'a Object) {
    if a.role == Role::Silk || (a.role.is_copper() && b.role != Role::Silk) { (a, b) } else { (b, a) }
}

/// Whether the copper `a` may touch the copper `b`.
#[inline]
fn is_exempt(a: &Object, b: &Object) -> bool {
    match (a.role, b.role) {
        (Role::Text, Role::Text) => true,
        (Role::Text, _) | (_, Role::Text) => false,
        _ if a.net == b.net && a.net != 0 => true,
        (Role::Pad, Role::Pad) => a.is_same_pad_as(b),
        (Role::Fill, Role::Fill) => a.net == b.net,
        (Role::Fill, _) | (_, Role::Fill) => false,
        (Role::Graphic, Role::Graphic) if a.id == b.id => true,
        // KiCad takes a graphic and a pad that have no net for two nets.
        (Role::Graphic, Role::Pad) | (Role::Pad, Role::Graphic) => false,
        _ => a.net == b.net,
    }
}

/// Whether KiCad 9 never measures this copper against this hole. Of two pads, it measures only the
/// copper of the first in the file against the hole of the second.
fn is_passed_over(copper: &Object, hole: &Object) -> bool {
    let Some(pad) = hole.pad() else { return false };
    match copper.role {
        Role::Text => true,
        Role::Fill => !pad.layers.meets(copper.layers),
        Role::Pad => {
            copper.plating || (hole.key() < copper.key() && copper.layers.without(pad.layers).is_empty())
        }
        _ => false,
    }
}

/// KiCad trusts a pour to have kept off the edge.
fn minds_edge(copper: &Object) -> bool {
    copper.role != Role::Fill
        && !copper.pad().is_some_and(|pad| pad.castellated || pad.details.edge_connector)
}

/// Slots are milled, and two microvias burnt, so neither can break a drill.
fn can_break_drill(a: &Object, b: &Object) -> bool {
    let is_round = |hole: &Object| matches!(hole.shape.core, Core::Segment([a, b]) if a == b);
    let is_micro = |hole: &Object| matches!(hole.origin(), Origin::Via(via) if via.micro);
    is_round(a) && is_round(b) && !(is_micro(a) && is_micro(b))
}

#[inline]
fn overridden(a: &Object, b: &Object) -> Option<Nm> {
    a.overrides.then_some(a.clearance).max(b.overrides.then_some(b.clearance))
}

fn is_banned(object: &Object, bans: Bans, keepout: &Object) -> bool {
    match object.role {
        Role::Track => bans.tracks,
        Role::Via => bans.vias,
        Role::Pad | Role::BarePad => bans.pads,
        Role::Fill if object.zone().is_some_and(|zone| zone.teardrop) => bans.tracks,
        Role::Fill => bans.pours,
        Role::Courtyard => {
            let side: Layers = object.placement().side.layer().into();
            bans.footprints && object.id != keepout.id && keepout.layers.meets(side)
        }
        _ => false,
    }
}
