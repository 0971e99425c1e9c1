//! How far apart two objects have to be. The checker, the filler and the router all ask here.

use super::ViolationType;
use super::object::{Object, Origin, Role, SLACK};
use crate::board::{Bans, Board, Footprint, Layers, Net, Rules};
use crate::geometry::{Core, Nm};

const DEFAULT_PAIR_GAP: Nm = 250_000;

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

pub(super) enum Concession {
    /// Tied nets may meet at their tie.
    Tie,
    /// The nets of a differential pair may come this close.
    Pair(Nm),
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
            thorough: board.has_later_checks(),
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
            (Role::Fill, Role::BarePad) => demand(ViolationType::Clearance, self.clearance(a, b)?),
            (Role::BarePad, Role::Edge) | (Role::Edge, Role::BarePad) if !self.thorough => {
                demand(ViolationType::CopperEdgeClearance, self.edge_clearance)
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
        if self.is_exempt(a, b) || self.is_exempt(b, a) {
            return None;
        }
        let distance = overridden(a, b).unwrap_or(a.clearance.max(b.clearance)).max(self.min_clearance);
        if self.thorough {
            return Some(distance);
        }
        // KiCad 6 takes no account of the pen that KiCad 5 drew its fills with.
        let pen = |object: &Object| if object.role == Role::Fill { object.shape.radius } else { 0 };
        match (a.role, b.role) {
            (Role::Fill, Role::Fill) if priority(a) != priority(b) => Some(0),
            _ if distance == 0 && a.net == b.net => None,
            _ => Some((distance - pen(a) - pen(b)).max(0)),
        }
    }

    /// Whether `a` may touch `b`.
    fn is_exempt(&self, a: &Object, b: &Object) -> bool {
        match (a.role, b.role) {
            _ if a.net == b.net && a.net != 0 => true,
            _ if a.id == b.id && (a.part == b.part || is_same_pad(a, b)) => true,
            (Role::Track | Role::Via, Role::Track | Role::Via | Role::Pad) if a.net == b.net => true,
            (Role::Text, Role::Text | Role::Graphic | Role::Fill) => true,
            (Role::Graphic, Role::Graphic) if a.net == 0 => true,
            (Role::Graphic, Role::Graphic | Role::Fill) if !self.thorough => true,
            _ => self.is_tied(a, b),
        }
    }

    fn hole_clearance(&self, copper: &Object, hole: &Object) -> Option<Nm> {
        let same_net = copper.net == hole.net
            && (copper.net != 0 || matches!(copper.role, Role::Track | Role::Via) && !self.thorough);
        let exempt = same_net || copper.id == hole.id || matches!(copper.role, Role::Graphic | Role::Text);
        let distance = overridden(copper, hole).unwrap_or(0).max(self.hole_clearance);
        // With no distance to keep, KiCad still minds a hole that is drilled into these.
        let must_not_touch = copper.role == Role::Fill || (copper.role == Role::Pad && hole.pad().is_some());
        (!exempt && (distance > 0 || must_not_touch)).then_some(distance)
    }

    /// What KiCad settles for where the usual clearance is not met. New copper never relies on it.
    pub(super) fn concession(&self, a: &Object, b: &Object, rules: &Rules) -> Option<Concession> {
        let (first, second) = a.net_name().zip(b.net_name())?;
        let at_tie = |tie: &Object| {
            tie.footprint().is_some_and(|footprint| ties(footprint, first) && ties(footprint, second))
        };
        if at_tie(a) || at_tie(b) {
            return Some(Concession::Tie);
        }
        let is_plain = |object: &Object| !object.overrides && object.role != Role::Fill;
        let gap = rules.pair_gaps.get(&rules.class_of(first).name).unwrap_or(&DEFAULT_PAIR_GAP);
        (is_plain(a) && is_plain(b) && are_a_pair(first.name(), second.name()))
            .then_some(Concession::Pair(self.min_clearance.max(*gap)))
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

/// Whether the names differ only in a `+` and `-`, or a `P` and `N`, that nothing but digits follow.
fn are_a_pair(first: &str, second: &str) -> bool {
    fn split(name: &str) -> Option<(&str, &str, &str)> {
        let (stem, suffix) =
            name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_').len());
        let (base, sign) = stem.split_at_checked(stem.len().checked_sub(1)?)?;
        Some((base, sign, suffix))
    }
    split(first).zip(split(second)).is_some_and(|(a, b)| {
        (a.0, a.2) == (b.0, b.2) && matches!((a.1, b.1), ("+", "-") | ("-", "+") | ("P", "N") | ("N", "P"))
    })
}

fn priority(fill: &Object) -> u32 {
    if let Origin::Zone(zone) = fill.origin() { zone.priority } else { 0 }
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
            Role::Pad | Role::BarePad => bans.pads,
            Role::Fill => bans.pours,
            Role::Courtyard => bans.footprints,
            _ => false,
        }
}
