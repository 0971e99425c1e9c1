//! Measures objects, alone and in pairs.

use super::ViolationType;
use super::demand::{Concession, Demand, Spacing, is_same_pad};
use super::object::{Object, Origin, Role, SLACK};
use crate::board::Rules;
use crate::geometry::{Core, Nm, Point, Shape};

/// What was measured, and what is required.
type Sizes = Option<(Nm, Nm)>;

/// A violation before it is put into words. With one subject, both numbers are the same.
#[derive(Clone, Copy, Debug)]
pub(super) struct Finding {
    pub kind: ViolationType,
    pub objects: [usize; 2],
    pub at: Point,
    pub sizes: Sizes,
}

impl Finding {
    pub fn is_short(&self) -> bool {
        match self.kind {
            ViolationType::Clearance => matches!(self.sizes, Some((0, _))),
            kind => kind == ViolationType::ShortingItems,
        }
    }
}

pub(super) const START: u8 = 1;
pub(super) const END: u8 = 2;

/// Two pieces of copper that touch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Contact {
    pub objects: [u32; 2],
    /// For each that is a track, which of its ends the other holds.
    pub(super) ends: [u8; 2],
}

#[derive(Default)]
pub(super) struct Verdicts {
    pub findings: Vec<Finding>,
    pub contacts: Vec<Contact>,
}

pub(super) type Numbered<'a> = (usize, &'a Object);

impl Verdicts {
    pub fn judge_alone(&mut self, (number, object): Numbered, rules: &Rules) {
        let mut at_least = |kind, actual: Nm, required: Nm| {
            if actual < required {
                self.findings.push(Finding {
                    kind,
                    objects: [number; 2],
                    at: object.anchor(),
                    sizes: Some((actual, required)),
                });
            }
        };
        match (object.role, object.origin()) {
            (_, Origin::Track(track)) => {
                at_least(ViolationType::TrackWidth, track.width, rules.min_track_width)
            }
            (Role::Hole, Origin::Via(via)) => {
                let diameter =
                    via.other_diameters.iter().fold(via.diameter, |least, other| least.min(other.1));
                at_least(ViolationType::AnnularWidth, (diameter - via.drill) / 2, rules.min_annular_width);
                if via.micro {
                    at_least(ViolationType::ViaDiameter, diameter, rules.min_microvia_diameter);
                    at_least(ViolationType::MicroviaDrillOutOfRange, via.drill, rules.min_microvia_drill);
                } else {
                    at_least(ViolationType::ViaDiameter, diameter, rules.min_via_diameter);
                    at_least(ViolationType::DrillOutOfRange, via.drill, rules.min_drill);
                }
            }
            (Role::Hole, Origin::Pad(pad)) => {
                let narrowest = pad.drill.map_or(0, |drill| drill.size.x.min(drill.size.y));
                at_least(ViolationType::DrillOutOfRange, narrowest, rules.min_drill);
                if let Some(ring) = pad.annular_width() {
                    at_least(ViolationType::AnnularWidth, ring, rules.min_annular_width);
                }
            }
            _ => {}
        }
    }

    #[inline]
    pub fn judge_pair(&mut self, first: Numbered, second: Numbered, spacing: &Spacing, rules: &Rules) {
        // A fixed order gives the same figures however the pair was found.
        let key = |(number, object): Numbered| (object.id, number);
        let (first, second) = if key(first) < key(second) { (first, second) } else { (second, first) };
        let ((i, a), (j, b)) = (first, second);
        let both_conduct = conducts(a) && conducts(b);
        if both_conduct && a.net == b.net && a.net != 0 {
            return self.find_contact(first, second, spacing);
        }
        let fault = match spacing.demand(a, b) {
            Some(demand) => breach(demand, a, b, spacing, rules).map(|(kind, at, sizes)| Finding {
                kind,
                objects: [i, j],
                at,
                sizes,
            }),
            None => (both_conduct && is_pad_on_two_nets(a, b)).then(|| Finding {
                kind: ViolationType::ShortingItems,
                objects: [i, j],
                at: a.anchor(),
                sizes: None,
            }),
        };
        if both_conduct && (a.net == b.net || fault.is_some_and(|fault| fault.is_short())) {
            self.find_contact(first, second, spacing);
        }
        self.findings.extend(fault);
    }

    fn find_contact(&mut self, (i, a): Numbered, (j, b): Numbered, spacing: &Spacing) {
        if a.role == Role::Fill && a.is_sibling_of(b) {
            return;
        }
        let is_anchored = |fill: &Object, other| {
            spacing.thorough || fill.role != Role::Fill || reaches_anchor(&fill.shape, other)
        };
        if a.shape.touches(&b.shape) && is_anchored(a, b) && is_anchored(b, a) {
            self.contacts
                .push(Contact { objects: [i as u32, j as u32], ends: [held_ends(a, b), held_ends(b, a)] });
        }
    }
}

fn is_pad_on_two_nets(a: &Object, b: &Object) -> bool {
    let is_near = || a.shape.gap_below(&b.shape, a.clearance.max(b.clearance).max(1)).is_some();
    a.net != 0 && b.net != 0 && is_same_pad(a, b) && is_near()
}

/// Whether it takes part in connections.
pub(crate) fn conducts(object: &Object) -> bool {
    match object.role {
        Role::Track | Role::Via | Role::Pad | Role::Fill => true,
        Role::Graphic => object.net != 0,
        _ => false,
    }
}

/// The type, place and sizes of the violation, if the pair falls short of the demand.
#[inline]
fn breach(
    mut demand: Demand,
    a: &Object,
    b: &Object,
    spacing: &Spacing,
    rules: &Rules,
) -> Option<(ViolationType, Point, Sizes)> {
    let gap = a.shape.gap_below(&b.shape, demand.least_gap())?;
    if demand.kind == ViolationType::Clearance {
        match spacing.concession(a, b, rules) {
            Some(Concession::Tie) => return None,
            Some(Concession::Pair(distance)) => demand.distance = demand.distance.min(distance),
            None => {}
        }
    }
    let kind = refined(demand.kind, a, b);
    let is_measured = kind == demand.kind && (demand.distance > 0 || kind == ViolationType::Clearance);
    (gap.width < demand.least_gap()).then_some((
        kind,
        gap.at,
        is_measured.then_some((gap.width, demand.distance)),
    ))
}

/// KiCad has a name of its own for two holes in one place.
fn refined(kind: ViolationType, a: &Object, b: &Object) -> ViolationType {
    match kind {
        ViolationType::HoleNearHole if a.anchor().distance(b.anchor()) < SLACK as f64 => {
            ViolationType::HolesCoLocated
        }
        _ => kind,
    }
}

/// KiCad 6 joins a fill to a pad only at its middle or the middle of a side, and to a track only at
/// an end.
fn reaches_anchor(fill: &Shape, object: &Object) -> bool {
    let reaches = |point, radius| fill.touches(&Shape::circle(point, radius));
    if let Some(ends) = track_ends(object) {
        return ends.into_iter().any(|end| reaches(end, object.shape.radius));
    }
    match object.pad().and_then(|pad| pad.land.anchors(pad.frame(&object.placement()))) {
        Some(mut anchors) => anchors.any(|anchor| reaches(anchor, SLACK)),
        None => true,
    }
}

pub(crate) fn track_ends(object: &Object) -> Option<[Point; 2]> {
    match &object.shape.core {
        _ if object.role != Role::Track => None,
        Core::Segment(ends) => Some(*ends),
        Core::Arc(arc) => Some([arc.start, arc.end]),
        _ => Some([object.anchor(); 2]),
    }
}

/// An item that holds both ends of a short track counts for the nearer one only, as in KiCad.
fn held_ends(track: &Object, holder: &Object) -> u8 {
    let Some(ends) = track_ends(track) else { return 0 };
    match ends.map(|end| holder.shape.touches(&Shape::circle(end, track.shape.radius))) {
        [true, true] => {
            let marks = track_ends(holder).unwrap_or_else(|| [holder.anchor(); 2]);
            let [start, end] = ends.map(|end| end.distance(marks[0]).min(end.distance(marks[1])).round());
            if start < end { START } else { END }
        }
        [true, false] => START,
        [false, true] => END,
        [false, false] => 0,
    }
}
