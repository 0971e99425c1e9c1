//! How closely, and for how long, the tracks of a differential pair run side by side.

use std::collections::BTreeMap;

use super::ViolationType;
use super::connect::NetCopper;
use super::custom::{Constraint, ConstraintKind, Question, RouteMembers, RuleNumber};
use super::finding::{Finding, Numbered};
use super::object::{Object, Origin, Role, SLACK};
use super::scene::Scene;
use crate::geometry::{Arc, Core, MAX_COORDINATE, Nm, Point, Shape};

/// Where two tracks run side by side.
struct Stretch {
    length: f64,
    /// The ends of the stretch on each of the two centre lines.
    ends: [[Point; 2]; 2],
}

/// Judges the pairs that custom rules are about, and those that have a `crowded` net.
pub(super) fn judge(
    nets: &[NetCopper],
    scene: &Scene,
    routes: &[RouteMembers],
    crowded: &[u32],
) -> Vec<Finding> {
    let custom = &scene.rulebook.custom;
    let has_rules = custom.has(ConstraintKind::PairGap) || custom.has(ConstraintKind::PairUncoupled);
    let chosen: Vec<u32> = if has_rules { (1..nets.len() as u32).collect() } else { crowded.to_vec() };
    let tracks = |net: u32| {
        let members = nets[net as usize]
            .members
            .iter()
            .map(|&number| (number as usize, &scene.objects[number as usize]));
        let mut tracks: Vec<Numbered> = members.filter(|member| member.1.role == Role::Track).collect();
        tracks.sort_by_key(|track| track.1.id);
        tracks
    };
    let mut findings = Vec::new();
    for net in chosen {
        let name = scene.nets.name(net);
        let is_positive = name.pair_parts().is_some_and(|(_, sign, _)| sign == "+" || sign == "P");
        let partner = name.partner().and_then(|partner| scene.nets.number(&partner));
        if let Some(partner) =
            partner.filter(|&partner| is_positive && !nets[partner as usize].members.is_empty())
        {
            judge_pair([&tracks(net), &tracks(partner)], scene, routes, &mut findings);
        }
    }
    findings
}

fn judge_pair(sides: [&[Numbered]; 2], scene: &Scene, routes: &[RouteMembers], findings: &mut Vec<Finding>) {
    let rulebook = &scene.rulebook;
    let ask = |kind, track| Question { routes, ..Question::new(kind, track).on(track.surface()) };
    let limit_of =
        |track| rulebook.custom.apply(ask(ConstraintKind::PairUncoupled, track), Constraint::default());
    let limits = sides.map(|tracks| tracks.iter().map(|track| limit_of(track.1)).collect::<Vec<_>>());
    let mut coupled: BTreeMap<Option<RuleNumber>, f64> = BTreeMap::new();
    for (&(i, positive), limit) in sides[0].iter().zip(&limits[0]) {
        for (&(j, negative), other_limit) in sides[1].iter().zip(&limits[1]) {
            let Some(stretch) =
                stretch(positive, negative).filter(|it| is_unblocked(it, [positive, negative], scene))
            else {
                continue;
            };
            let [near, far] = stretch.ends;
            let apart = near[0].distance(far[0]).min(near[1].distance(far[1]));
            let gap = apart as Nm - positive.shape.radius - negative.shape.radius;
            let question = ask(ConstraintKind::PairGap, positive).against(negative);
            let allowed = rulebook.custom.apply(question, Constraint::at_least(rulebook.rules.min_clearance));
            if allowed.broken_by(gap).is_some_and(|limit| (limit - gap).abs() > SLACK) {
                let finding = Finding::new(ViolationType::DiffPairGapOutOfRange, [i, j], near[0]);
                findings.extend(finding.if_length_breaks(allowed, gap));
            } else if limit.rule == other_limit.rule {
                *coupled.entry(limit.rule).or_default() += stretch.length;
            }
        }
    }
    // Each rule is held to the tracks that it matches.
    let mut totals: BTreeMap<RuleNumber, (Constraint, Numbered, [f64; 2])> = BTreeMap::new();
    for side in [0, 1] {
        for (&track, &limit) in sides[side].iter().zip(&limits[side]) {
            if let (Some(rule), Origin::Track(wire)) = (limit.rule, track.1.origin()) {
                totals.entry(rule).or_insert((limit, track, [0.0; 2])).2[side] += wire.length();
            }
        }
    }
    for (rule, (limit, track, [positive, negative])) in totals {
        let uncoupled = positive.max(negative) - coupled.get(&Some(rule)).unwrap_or(&0.0);
        let finding = Finding::alone(ViolationType::DiffPairUncoupledLengthTooLong, track);
        findings.extend(finding.if_length_breaks(Constraint { min: None, ..limit }, uncoupled as Nm));
    }
}

fn stretch(a: &Object, b: &Object) -> Option<Stretch> {
    match (&a.shape.core, &b.shape.core) {
        _ if a.layers != b.layers => None,
        (Core::Segment(a), Core::Segment(b)) => straight_stretch(*a, *b),
        (Core::Arc(first), Core::Arc(second))
            if first.center().distance(second.center()) < 2.0 * a.shape.radius as f64 =>
        {
            curved_stretch(first, second)
        }
        _ => None,
    }
}

/// Tracks count as parallel if their lines would meet only beyond the largest board.
fn straight_stretch([a, b]: [Point; 2], [c, d]: [Point; 2]) -> Option<Stretch> {
    let [along, other, apart] = [b - a, d - c, c - a].map(Point::vec);
    let meeting = a.vec() + along * (apart.cross(other) / along.cross(other));
    let is_parallel =
        along.cross(other) == 0.0 || meeting.x.abs().max(meeting.y.abs()) > MAX_COORDINATE as f64;
    if !is_parallel || c == d || along.cross(apart) == 0.0 {
        return None;
    }
    let [first, second] = [c, d].map(|point| (point - a).vec().dot(along.unit()));
    let from = first.min(second).max(0.0);
    let until = first.max(second).min(along.length());
    let near = [from, until].map(|distance| a + (along.unit() * distance).round());
    let far = near.map(|point| c + (other.unit() * (point - c).vec().dot(other.unit())).round());
    (from < until).then_some(Stretch { length: until - from, ends: [near, far] })
}

/// The angle that two arcs about one centre share.
fn curved_stretch(a: &Arc, b: &Arc) -> Option<Stretch> {
    let first_point = |arc: &Arc| if arc.sweep() > 0.0 { arc.start } else { arc.end };
    let [own, other] = [a, b].map(|arc| (first_point(arc) - arc.center()).vec());
    let offset = own.cross(other).atan2(own.dot(other));
    let from = offset.max(0.0);
    let until = (offset + b.sweep().abs()).min(a.sweep().abs());
    let ends = [(a, own), (b, other)].map(|(arc, spoke)| {
        [from, until]
            .map(|turn| arc.center() + (own.unit() * spoke.length()).round().rotated(-turn.to_degrees()))
    });
    (from < until).then(|| Stretch { length: (until - from) * other.length(), ends })
}

/// Whether no other copper lies between the two tracks.
fn is_unblocked(stretch: &Stretch, tracks: [&Object; 2], scene: &Scene) -> bool {
    let across = Shape::segment(stretch.ends[0][0], stretch.ends[1][0], 0);
    let holds = |object: &Object, point: Point| object.shape.touches(&Shape::circle(point, 0));
    let is_left_by = |pad: &Object, track: &Object| {
        track.track_ends().is_some_and(|[a, b]| holds(pad, a) != holds(pad, b))
    };
    let is_part_of_pair = |other: &Object| match other.role {
        Role::Track | Role::Via => stretch.ends.as_flattened().iter().any(|&end| holds(other, end)),
        Role::Pad => tracks.iter().any(|track| is_left_by(other, track)),
        _ => false,
    };
    let mut is_clear = true;
    scene.near(across.bounds(), tracks[0].layers, |number| {
        let other = &scene.objects[number];
        let is_solid = other.role.is_copper() && other.role != Role::Fill && !other.optional;
        is_clear = is_clear && !(is_solid && other.shape.touches(&across) && !is_part_of_pair(other));
    });
    is_clear
}
