//! How far apart two objects have to be. The checker, the filler and the router all ask here.

use super::ViolationType;
use super::object::{Object, Origin, Role, SLACK};
use crate::board::{Bans, Board, Footprint, Layers, Net};
use crate::geometry::{Core, Nm};
use crate::kicad::Version;

/// A rule that applies to a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Demand {
    pub kind: ViolationType,
    pub distance: Nm,
}

impl Demand {
    /// The narrowest gap that is legal. Touching never is.
    pub fn least_gap(self) -> Nm {
        (self.distance - SLACK).max(1)
    }
}

/// The board-wide rules between pairs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spacing {
    min_clearance: Nm,
    hole_clearance: Nm,
    hole_to_hole: Nm,
    edge_clearance: Nm,
    /// What most objects ask for.
    usual: Nm,
    /// KiCad 7 and later check some pairs that KiCad 6 leaves alone.
    pub thorough: bool,
}

impl Spacing {
    pub fn of(board: &Board) -> Self {
        let rules = board.rules();
        Self {
            min_clearance: rules.min_clearance,
            hole_clearance: rules.hole_clearance,
            hole_to_hole: rules.hole_to_hole,
            edge_clearance: rules.edge_clearance,
            usual: rules.default_class.clearance.max(rules.min_clearance),
            thorough: board.version() > Version::KICAD_6,
        }
    }

    /// The rules of every version together, which new copper has to meet.
    pub fn strictest(self) -> Self {
        Self { thorough: true, ..self }
    }

    /// No demand on a pair is larger than the sum of their margins.
    pub fn margin(&self, object: &Object) -> Nm {
        let asks = match object.role {
            Role::Hole => self.hole_clearance.max(self.hole_to_hole).max(object.clearance),
            Role::Edge => self.edge_clearance,
            _ => object.clearance,
        };
        asks.max(self.usual) - self.usual / 2 + 1
    }

    #[inline]
    pub fn demand(&self, a: &Object, b: &Object) -> Option<Demand> {
        let demand = |kind, distance| Some(Demand { kind, distance });
        let (a, b) = if a.role.is_copper() { (a, b) } else { (b, a) };
        match (a.role, b.role) {
            (_, Role::Keepout(bans)) if is_banned(a, bans, b) => demand(ViolationType::ItemsNotAllowed, 0),
            (Role::Keepout(bans), _) if is_banned(b, bans, a) => demand(ViolationType::ItemsNotAllowed, 0),
            (Role::Courtyard, Role::Courtyard) if a.id != b.id => demand(ViolationType::CourtyardsOverlap, 0),
            (Role::Hole, Role::Hole) if self.is_drilled(a) && self.is_drilled(b) => {
                demand(ViolationType::HoleNearHole, self.hole_to_hole)
            }
            (role, _) if !role.is_copper() => None,
            (_, Role::Edge) if self.minds_edge(a) => {
                demand(ViolationType::CopperEdgeClearance, self.edge_clearance)
            }
            (_, Role::Hole) => demand(ViolationType::HoleClearance, self.hole_clearance(a, b)?),
            (_, role) if role.is_copper() => demand(ViolationType::Clearance, self.clearance(a, b)?),
            _ => None,
        }
    }

    fn clearance(&self, a: &Object, b: &Object) -> Option<Nm> {
        let is_wiring = |object: &Object| matches!(object.role, Role::Track | Role::Via);
        let is_drawn = |object: &Object| matches!(object.role, Role::Graphic | Role::Text);
        let exempt = if a.net == b.net
            && (a.net != 0 || (is_wiring(a) && !is_drawn(b)) || (is_wiring(b) && !is_drawn(a)))
        {
            true
        } else if is_drawn(a) && is_drawn(b) {
            !self.thorough || a.net == 0 || b.net == 0
        } else if (is_drawn(a) && b.role == Role::Fill) || (is_drawn(b) && a.role == Role::Fill) {
            !self.thorough || a.role == Role::Text || b.role == Role::Text
        } else {
            a.id == b.id && (a.part == b.part || is_same_pad(a, b))
        };
        if exempt || self.is_tied(a, b) || self.is_tied(b, a) {
            return None;
        }
        if a.role == Role::Fill && b.role == Role::Fill && !self.thorough {
            // KiCad 6 measures nothing between fills; only a short is reported.
            return Some(0);
        }
        Some(overridden(a, b).unwrap_or(a.clearance.max(b.clearance)).max(self.min_clearance))
    }

    fn hole_clearance(&self, copper: &Object, hole: &Object) -> Option<Nm> {
        let same_net = copper.net == hole.net && copper.net != 0;
        let exempt = same_net || copper.id == hole.id || matches!(copper.role, Role::Graphic | Role::Text);
        let distance = overridden(copper, hole).unwrap_or(0).max(self.hole_clearance);
        (!exempt && distance > 0).then_some(distance)
    }

    /// Whether `tie` belongs to a net tie that `other` may touch.
    fn is_tied(&self, tie: &Object, other: &Object) -> bool {
        if !matches!(tie.role, Role::Pad | Role::Graphic) {
            return false;
        }
        let Some(footprint) = tie.footprint().filter(|footprint| !footprint.net_ties.is_empty()) else {
            return false;
        };
        match tie.role {
            _ if tie.id == other.id => true,
            Role::Graphic => !self.thorough || other.net_name().is_some_and(|net| ties(footprint, net)),
            _ => false,
        }
    }

    fn minds_edge(&self, copper: &Object) -> bool {
        (self.thorough || copper.role != Role::Fill) && !copper.pad().is_some_and(|pad| pad.castellated)
    }

    /// Slots are milled and microvias burnt, so neither can break a drill.
    fn is_drilled(&self, hole: &Object) -> bool {
        match hole.origin() {
            Origin::Via(via) => !via.micro && (self.thorough || via.layers() == Layers::ALL),
            _ => matches!(hole.shape.core, Core::Segment([a, b]) if a == b),
        }
    }
}

fn overridden(a: &Object, b: &Object) -> Option<Nm> {
    a.overrides.then_some(a.clearance).max(b.overrides.then_some(b.clearance))
}

/// Pads of one footprint that share a number are one pad.
pub(super) fn is_same_pad(a: &Object, b: &Object) -> bool {
    a.id == b.id && a.pad().zip(b.pad()).is_some_and(|(a, b)| a.number == b.number && !a.number.is_empty())
}

fn ties(footprint: &Footprint, net: &Net) -> bool {
    footprint.net_ties.iter().flatten().any(|number| footprint.pad(number).is_some_and(|pad| pad.net == *net))
}

fn is_banned(object: &Object, bans: Bans, keepout: &Object) -> bool {
    // A footprint's keepout is there for others.
    object.id != keepout.id
        && match object.role {
            Role::Track => bans.tracks,
            Role::Via => bans.vias,
            Role::Pad => bans.pads,
            Role::Fill => bans.pours,
            Role::Courtyard => bans.footprints,
            _ => false,
        }
}
