//! Measures single objects.

use super::ViolationType;
use super::custom::{Constraint, ConstraintKind};
use super::finding::{Detail, Finding, Numbered};
use super::object::{Object, Origin, Role};
use super::rulebook::Rulebook;
use crate::board::outline::{JOIN, chain, crossing, drawn_on};
use crate::board::{Footprint, Land, Pad, PadForm, Side, Surface};
use crate::geometry::clip::Area;
use crate::geometry::{Nm, Point, Shape};

pub(super) fn judge(subject: Numbered, rulebook: &Rulebook, findings: &mut Vec<Finding>) {
    let object = subject.1;
    let mut within = |kind: ViolationType, constraint: Constraint, sizes: [Nm; 2]| {
        if let Some(size) = sizes.into_iter().find(|&size| constraint.broken_by(size).is_some()) {
            findings.extend(Finding::alone(kind, subject).if_length_breaks(constraint, size));
        }
    };
    let limits = |kind| rulebook.size(kind, object);
    match (object.role, object.origin()) {
        (_, Origin::Track(track)) => {
            within(ViolationType::TrackWidth, limits(ConstraintKind::TrackWidth), [track.width; 2]);
            if rulebook.custom.has(ConstraintKind::TrackSegmentLength) {
                let length = track.length() as Nm;
                within(
                    ViolationType::TrackSegmentLength,
                    limits(ConstraintKind::TrackSegmentLength),
                    [length; 2],
                );
            }
        }
        (Role::Hole, Origin::Via(via)) => {
            let others = via.other_diameters.iter().map(|other| other.1);
            let diameters = [others.clone().fold(via.diameter, Nm::min), others.fold(via.diameter, Nm::max)];
            let drill = if via.micro {
                ViolationType::MicroviaDrillOutOfRange
            } else {
                ViolationType::DrillOutOfRange
            };
            let rings = diameters.map(|diameter| (diameter - via.drill) / 2);
            within(ViolationType::AnnularWidth, limits(ConstraintKind::AnnularWidth), rings);
            within(ViolationType::ViaDiameter, limits(ConstraintKind::ViaDiameter), diameters);
            within(drill, limits(ConstraintKind::HoleSize), [via.drill; 2]);
        }
        (Role::Hole, Origin::Pad(pad)) => {
            let size = pad.drill.map_or(Point::ZERO, |drill| drill.size);
            within(
                ViolationType::DrillOutOfRange,
                limits(ConstraintKind::HoleSize),
                [size.x.min(size.y), size.x.max(size.y)],
            );
            if pad.is_plated() {
                let constraint = limits(ConstraintKind::AnnularWidth);
                for land in pad.other_lands.iter().map(|other| &other.1).chain([&pad.land]) {
                    let ring = annular_width(object, pad, land, constraint.min.unwrap_or(0));
                    within(ViolationType::AnnularWidth, constraint, [ring; 2]);
                }
            }
        }
        (_, Origin::Text(text)) if text.size.y > 0 => {
            within(ViolationType::TextHeight, limits(ConstraintKind::TextHeight), [text.size.y; 2]);
            if text.outlines.is_empty() {
                within(ViolationType::TextThickness, limits(ConstraintKind::TextThickness), [text.pen(); 2]);
            }
        }
        (Role::Whole, Origin::Footprint(footprint)) => {
            judge_footprint(subject, footprint, rulebook, findings)
        }
        _ => {}
    }
    if !rulebook.custom.is_empty() {
        judge_by_custom_rules(subject, rulebook, findings);
    }
}

fn judge_by_custom_rules(subject: Numbered, rulebook: &Rulebook, findings: &mut Vec<Finding>) {
    let object = subject.1;
    if object.rank > 0 || object.role == Role::Courtyard {
        return;
    }
    if rulebook.disallows(object) {
        let rule = rulebook.custom.ban(object);
        findings.push(Finding { rule, ..Finding::alone(ViolationType::ItemsNotAllowed, subject) });
    }
    if !matches!(object.role, Role::Hole | Role::Fill) {
        let failure = Finding::alone(ViolationType::AssertionFailure, subject);
        findings.extend(
            rulebook.custom.failed_assertions(object).map(|rule| Finding { rule: Some(rule), ..failure }),
        );
    }
}

fn judge_footprint(
    subject: Numbered,
    footprint: &Footprint,
    rulebook: &Rulebook,
    findings: &mut Vec<Finding>,
) {
    let placed = |kind, at| Finding::new(kind, [subject.0; 2], footprint.placement.to_board(at));
    for (place, flaw) in footprint.details.flaws.iter().enumerate() {
        findings.push(Finding { detail: Detail::Flaw(place), ..placed(flaw.kind, flaw.at) });
    }
    let mut has_courtyard = false;
    for side in [Side::Front, Side::Back] {
        let chained = chain(drawn_on(footprint, Surface::Courtyard(side)), JOIN);
        let fault = chained.loose_ends.first().map(|end| end.1).or_else(|| crossing(&chained.rings));
        findings.extend(fault.map(|at| placed(ViolationType::MalformedCourtyard, at)));
        has_courtyard |= fault.is_some() || !chained.rings.is_empty();
    }
    let needs_courtyard = rulebook.rules.looks_for(ViolationType::MissingCourtyard)
        && !footprint.has_attribute("allow_missing_courtyard");
    if needs_courtyard && !has_courtyard {
        findings.push(placed(ViolationType::MissingCourtyard, Point::ZERO));
    }
}

/// The narrowest copper round a plated hole. If that is below `least`, the other pads of its number count too.
fn annular_width(hole: &Object, pad: &Pad, land: &Land, least: Nm) -> Nm {
    let spare = land.size - pad.drill.map_or(Point::ZERO, |drill| drill.size);
    let simple = match land.form {
        _ if land.offset != Point::ZERO => None,
        PadForm::Circle => Some(spare.x / 2),
        PadForm::Chamfered { chamfer, .. } if chamfer > 0.3 => None,
        PadForm::Custom { .. } | PadForm::Trapezoid { .. } => None,
        _ => Some(spare.x.min(spare.y) / 2),
    };
    if let Some(ring) = simple.filter(|&ring| ring >= least) {
        return ring;
    }
    let placement = hole.placement();
    let own = land.shape(&pad.frame(&placement));
    let mut copper = Area::default();
    let mut holes = Area::default();
    let pads = hole.footprint().map_or(&[][..], |footprint| &footprint.pads);
    for other in pads.iter().filter(|other| other.number == pad.number && !std::ptr::eq(*other, pad)) {
        let frame = other.frame(&placement);
        let shape = other.land.shape(&frame);
        if shape.bounds().intersects(own.bounds()) {
            copper.cover(&shape, 0);
            holes.cover(&other.drill.map_or_else(Shape::empty, |drill| drill.shape(&frame)), 0);
        }
    }
    if let Some(ring) = simple
        && copper.is_empty()
    {
        return ring;
    }
    copper.cover(&own, 0);
    let copper = copper.minus(&holes);
    let middle = Shape::circle(hole.anchor(), 0);
    if !copper.islands().into_iter().any(|ring| Shape::polygon(ring, 0).touches(&middle)) {
        return 0;
    }
    let axis = Shape { radius: 0, ..hole.shape.clone() };
    let reach = own.bounds().size().x + own.bounds().size().y;
    let rim = Shape::rim(&copper.rings().collect::<Vec<_>>());
    rim.gap_below(&axis, reach).map_or(reach, |gap| gap.width) - hole.shape.radius
}
