//! Measures pairs of objects.

use super::contact::{Contact, END, START};
use super::custom::{Constraint, ConstraintKind, Question};
use super::demand::{Demand, Purpose};
use super::finding::{Detail, Finding, Numbered};
use super::object::{Object, Origin, Role, SLACK};
use super::rulebook::Rulebook;
use super::{ViolationType, mask, thermal, ties, zones};
use crate::board::{Figure, Pad};
use crate::geometry::{Core, Gap, Nm, Point, Shape, intersection};

#[derive(Default)]
pub(super) struct Verdicts {
    pub findings: Vec<Finding>,
    pub contacts: Vec<Contact>,
}

impl Verdicts {
    #[inline]
    pub fn judge_pair(&mut self, first: Numbered, second: Numbered, rulebook: &Rulebook) {
        // A fixed order gives the same figures however the pair was found.
        let key = |(number, object): Numbered| (object.id, number);
        let (first, second) = if key(first) < key(second) { (first, second) } else { (second, first) };
        let [a, b] = [first.1, second.1];
        let both_conduct = a.conducts() && b.conducts();
        if both_conduct && a.net == b.net && a.net != 0 && !rulebook.has_physical_rules() {
            if a.shape.touches(&b.shape) {
                self.add_contact(first, second, rulebook);
            }
            return;
        }
        if both_conduct && is_pad_on_two_nets(a, b) {
            self.findings.push(Finding::new(ViolationType::ShortingItems, [first.0, second.0], b.anchor()));
        }
        let estimates = rulebook.estimates(a, b, Purpose::Check);
        let limit = estimates.iter().flatten().map(|&estimate| rulebook.safe_gap(estimate)).max();
        let Some(limit) = limit.or(both_conduct.then_some(1)) else { return };
        let Some(gap) = a.shape.gap_below(&b.shape, limit) else { return };
        if both_conduct && gap.width == 0 {
            self.add_contact(first, second, rulebook);
        }
        for estimate in
            estimates.into_iter().flatten().filter(|&estimate| gap.width < rulebook.safe_gap(estimate))
        {
            let Some(demand) = rulebook.settle(estimate, a, b) else { continue };
            if gap.width < least_gap(demand, a, b) {
                self.findings.extend(breach(demand, gap, first, second));
            }
        }
    }

    fn add_contact(&mut self, (i, a): Numbered, (j, b): Numbered, rulebook: &Rulebook) {
        if !can_connect(a, b) {
            return;
        }
        let spokes = match (a.role, b.role) {
            (Role::Pad, Role::Fill) => thermal::count_spokes(a, b, rulebook),
            (Role::Fill, Role::Pad) => thermal::count_spokes(b, a, rulebook),
            _ => 0,
        };
        self.contacts.push(Contact {
            objects: [i as u32, j as u32],
            ends: [held_ends(a, b), held_ends(b, a)],
            spokes,
        });
        if rulebook.custom.has(ConstraintKind::TrackAngle) && a.net == b.net {
            self.findings.extend(sharp_corner((i, a), (j, b), rulebook));
        }
    }
}

/// The narrowest gap that KiCad accepts between these two.
fn least_gap(demand: Demand, a: &Object, b: &Object) -> Nm {
    /// KiCad measures a Bézier curve by chords that stray this far from it.
    const CHORD_ERROR: Nm = 5_000;
    let is_curve = |object: &Object| matches!(object.origin(), Origin::Graphic(graphic) if matches!(graphic.stroke.figure, Figure::Path(_)));
    if a.role == Role::Fill && b.role == Role::Fill {
        demand.distance.max(1)
    } else if is_curve(a) || is_curve(b) {
        (demand.least_gap() - CHORD_ERROR).max(1)
    } else {
        demand.least_gap()
    }
}

/// Whether copper that touches counts as joined.
#[inline]
fn can_connect(a: &Object, b: &Object) -> bool {
    if a.is_sibling_of(b) {
        return a.role != Role::Fill;
    }
    if a.role == Role::Pad && b.role == Role::Pad && is_only_tangent(&a.shape, &b.shape) {
        return false;
    }
    // A ring that may be left out is there only if a track reaches its hole, or a pour the ring.
    let is_reached = |ring: &Object, other: &Object| !ring.optional || other.role == Role::Fill;
    a.joined_layers().meets(b.joined_layers()) && is_reached(a, b) && is_reached(b, a)
}

/// Whether two shapes that touch do so only at a point of a round edge, which KiCad takes for no contact.
fn is_only_tangent(a: &Shape, b: &Shape) -> bool {
    let (round, other) = if a.radius > b.radius { (a, b) } else { (b, a) };
    round.radius > 0 && !Shape { radius: round.radius - 1, ..round.clone() }.touches(other)
}

fn is_pad_on_two_nets(a: &Object, b: &Object) -> bool {
    let is_near = || a.shape.gap_below(&b.shape, a.clearance.max(b.clearance).max(1)).is_some();
    let is_placeholder = |object: &Object| object.net_name().is_some_and(|net| net.is_placeholder());
    a.net != 0
        && a.net != b.net
        && a.is_same_pad_as(b)
        && !(is_placeholder(a) && is_placeholder(b))
        && is_near()
}

/// The finding for a gap that falls short of its demand.
fn breach(demand: Demand, gap: Gap, first: Numbered, second: Numbered) -> Option<Finding> {
    let [a, b] = [first.1, second.1];
    let finding = Finding {
        detail: if demand.distance > 0 { Detail::Length(gap.width, demand.distance) } else { Detail::None },
        rule: demand.rule,
        ..Finding::new(demand.kind, [first.0, second.0], gap.at)
    };
    match demand.kind {
        _ if demand.is_physical() => Some(finding),
        ViolationType::Clearance => copper_breach(finding, demand, gap, [a, b]),
        ViolationType::CopperEdgeClearance
            if is_round_cut_out(a, b, demand) || is_round_cut_out(b, a, demand) =>
        {
            None
        }
        ViolationType::HoleNearHole if a.anchor().distance(b.anchor()) < SLACK as f64 => {
            Some(Finding::new(ViolationType::HolesCoLocated, finding.objects, gap.at))
        }
        ViolationType::SolderMaskBridge if mask::is_aperture(a) => {
            Some(Finding { detail: Detail::Claim, ..finding })
        }
        ViolationType::SolderMaskBridge if mask::is_aperture(b) => {
            Some(Finding { detail: Detail::Claim, objects: [second.0, first.0], ..finding })
        }
        _ => Some(finding),
    }
}

/// Whether a curved edge lies well inside a disc of copper, as round a milled mounting hole.
/// KiCad measures an arc only against a disc's rim.
fn is_round_cut_out(copper: &Object, edge: &Object, demand: Demand) -> bool {
    let Core::Segment([center, end]) = copper.shape.core else { return false };
    if center != end || edge.role != Role::Edge || copper.role == Role::Track {
        return false;
    }
    let mut is_curved = true;
    edge.shape.each_member(&mut |member| is_curved &= matches!(member.core, Core::Arc(_)));
    let rim = Shape::ring(center, center + Point::new(copper.shape.radius, 0), 0);
    is_curved && rim.gap_below(&edge.shape, demand.least_gap()).is_none()
}

fn copper_breach(finding: Finding, demand: Demand, gap: Gap, [a, b]: [&Object; 2]) -> Option<Finding> {
    let [i, j] = finding.objects;
    for (own, other, objects) in [(a, b, [i, j]), (b, a, [j, i])] {
        if ties::is_in_tie(own) && ties::is_on_own_pad(own, other, gap.at) {
            return None;
        }
        let is_free_pad =
            own.pad().is_some_and(Pad::is_free) && matches!(other.role, Role::Track | Role::Via);
        let is_knockout =
            matches!(own.origin(), Origin::Text(text) if text.knockout) && other.role == Role::Fill;
        if gap.width == 0 && (is_free_pad || is_knockout) {
            return Some(Finding {
                kind: ViolationType::ShortingItems,
                detail: Detail::Claim,
                objects,
                ..finding
            });
        }
    }
    if gap.width > 0 {
        let is_unseen =
            a.role == Role::Fill && b.role == Role::Fill && !zones::are_compared(a, b, demand.distance);
        return (!is_unseen).then_some(finding);
    }
    let crossing = a.straight_track().zip(b.straight_track()).and_then(|(a, b)| intersection(a, b));
    let kind = match (a.role, b.role) {
        _ if crossing.is_some() => ViolationType::TracksCrossing,
        (Role::Fill | Role::Text, _) | (_, Role::Fill | Role::Text) => ViolationType::Clearance,
        (Role::Pad, Role::Pad) if a.net == 0 || b.net == 0 => ViolationType::Clearance,
        _ => ViolationType::ShortingItems,
    };
    Some(Finding { kind, at: crossing.unwrap_or(gap.at), detail: Detail::Short(demand.distance), ..finding })
}

/// Two straight tracks that meet at an angle which a custom rule forbids.
fn sharp_corner((i, a): Numbered, (j, b): Numbered, rulebook: &Rulebook) -> Option<Finding> {
    let tracks = [a.straight_track()?, b.straight_track()?];
    let shared_end = tracks[0].into_iter().find(|end| tracks[1].contains(end));
    let at = shared_end.or_else(|| intersection(tracks[0], tracks[1]))?;
    let [first, second] =
        tracks.map(|[start, end]| if end == at { start - end } else { end - start }.vec().unit());
    let mut degrees = first.dot(second).clamp(-1.0, 1.0).acos().to_degrees();
    if shared_end.is_none() {
        degrees = degrees.min(180.0 - degrees);
    }
    let question = Question::new(ConstraintKind::TrackAngle, a).against(b).on(a.surface());
    let constraint = rulebook.custom.apply(question, Constraint::default());
    Finding::new(ViolationType::TrackAngle, [i, j], at).if_number_breaks(constraint, degrees.round() as i64)
}

/// Another track or a graphic that holds both ends of a short track counts for the nearer one only, as in KiCad.
fn held_ends(track: &Object, holder: &Object) -> u8 {
    let Some(ends) = track.track_ends() else { return 0 };
    match ends.map(|end| holder.shape.touches(&Shape::circle(end, track.shape.radius))) {
        [true, true] if matches!(holder.role, Role::Fill | Role::Pad | Role::Via) => START | END,
        [true, true] => {
            let marks = holder.track_ends().unwrap_or_else(|| [holder.anchor(); 2]);
            let [start, end] = ends.map(|end| end.distance(marks[0]).min(end.distance(marks[1])).round());
            if start < end { START } else { END }
        }
        [true, false] => START,
        [false, true] => END,
        [false, false] => 0,
    }
}
