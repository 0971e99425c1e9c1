//! The custom rules on whole routes: their lengths, skews and via counts.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use super::connect::NetCopper;
use super::custom::{Constraint, ConstraintKind, Question, RouteMembers, RuleNumber};
use super::finding::Finding;
use super::object::{Object, Origin, Part, Role};
use super::scene::Scene;
use crate::board::{ItemId, Layers};
use crate::geometry::Nm;
use crate::glob;

const KINDS: [ConstraintKind; 3] = [ConstraintKind::Length, ConstraintKind::Skew, ConstraintKind::ViaCount];

/// For each pad, track and via of a net, the objects of the others that touch it, in a steady order.
type Neighbours<'a> = FxHashMap<(ItemId, Part), Vec<&'a Object>>;

fn neighbours<'a>(net: &NetCopper, scene: &'a Scene) -> Neighbours<'a> {
    let mut neighbours = Neighbours::default();
    for contact in &net.contacts {
        let [a, b] = contact.objects.map(|number| &scene.objects[number as usize]);
        if a.net == b.net && !a.is_sibling_of(b) && is_wiring(a) && is_wiring(b) {
            neighbours.entry(a.key()).or_default().push(b);
            neighbours.entry(b.key()).or_default().push(a);
        }
    }
    for list in neighbours.values_mut() {
        list.sort_by_key(|object| object.key());
    }
    neighbours
}

fn is_wiring(object: &Object) -> bool {
    matches!(object.role, Role::Track | Role::Via | Role::Pad)
}

/// Whether the pattern fits a pad's `REFERENCE-NUMBER`, or its reference alone.
fn is_named(object: &Object, pattern: &str) -> bool {
    object.footprint().zip(object.pad()).is_some_and(|(footprint, pad)| {
        glob::matches_any_case(pattern, &footprint.reference)
            || glob::matches_any_case(pattern, &format!("{}-{}", footprint.reference, pad.number))
    })
}

/// By selector, what lies on the routes that `fromTo` names.
pub(super) fn routes(nets: &[NetCopper], scene: &Scene) -> Vec<RouteMembers> {
    let members_of = |[from, to]: &[String; 2]| {
        let mut members = RouteMembers::default();
        for net in nets.iter().skip(1) {
            let pads = || {
                net.members.iter().map(|&number| &scene.objects[number as usize]).filter(|it| it.rank == 0)
            };
            if pads().any(|pad| is_named(pad, to)) && pads().any(|pad| is_named(pad, from)) {
                let neighbours = neighbours(net, scene);
                for start in pads().filter(|pad| is_named(pad, from)) {
                    members.extend(route(start, to, &neighbours));
                }
            }
        }
        members
    };
    scene.rulebook.custom.route_ends().map(|ends| ends.map(members_of).unwrap_or_default()).collect()
}

/// The way with the fewest items to the pad named `to`. If there are several such pads, there is none.
fn route(start: &Object, to: &str, neighbours: &Neighbours) -> Vec<(ItemId, Part)> {
    let mut came_from = FxHashMap::from_iter([(start.key(), None)]);
    let mut pending = VecDeque::from([start.key()]);
    let mut goals = Vec::new();
    while let Some(key) = pending.pop_front() {
        for next in neighbours.get(&key).into_iter().flatten() {
            came_from.entry(next.key()).or_insert_with(|| {
                pending.push_back(next.key());
                if is_named(next, to) {
                    goals.push(next.key());
                }
                Some(key)
            });
        }
    }
    let [goal] = goals[..] else { return Vec::new() };
    std::iter::successors(Some(goal), |key| came_from[key]).collect()
}

/// What one rule matches of one net.
struct Measured {
    /// The object that a violation names, unless it names the two pads of a `fromTo`.
    first: usize,
    route_ends: Vec<usize>,
    length: f64,
    vias: i64,
}

pub(super) fn judge(nets: &[NetCopper], scene: &Scene, routes: &[RouteMembers]) -> Vec<Finding> {
    let custom = &scene.rulebook.custom;
    if !KINDS.into_iter().any(|kind| custom.has(kind)) {
        return Vec::new();
    }
    let mut by_rule: BTreeMap<RuleNumber, BTreeMap<u32, Measured>> = BTreeMap::new();
    for (net_number, net) in (0..).zip(nets) {
        let mut members: Vec<usize> = net.members.iter().map(|&number| number as usize).collect();
        members.retain(|&number| is_wiring(&scene.objects[number]) && scene.objects[number].rank == 0);
        members
            .sort_by_key(|&number| (scene.objects[number].role != Role::Track, scene.objects[number].key()));
        let mut touching = None;
        for number in members {
            let object = &scene.objects[number];
            let ask = |kind| Question { routes, ..Question::new(kind, object).on(object.surface()) };
            let mut rules = KINDS.map(|kind| custom.apply(ask(kind), Constraint::default()).rule).to_vec();
            rules.sort_unstable();
            rules.dedup();
            for rule in rules.into_iter().flatten() {
                let fresh = Measured { first: number, route_ends: Vec::new(), length: 0.0, vias: 0 };
                let measured = by_rule.entry(rule).or_default().entry(net_number).or_insert(fresh);
                if object.role == Role::Pad && scene.rulebook.custom.names_route(rule) {
                    measured.route_ends.push(number);
                }
                measured.vias += i64::from(object.role == Role::Via);
                measured.length += match object.origin() {
                    Origin::Track(track) => track.length(),
                    Origin::Pad(pad) => pad.details.die_length as f64,
                    _ => via_height(object, touching.get_or_insert_with(|| neighbours(net, scene)), scene)
                        as f64,
                };
            }
        }
    }
    let applied = by_rule.iter().filter(|(rule, _)| !custom.is_ignored(Some(**rule)));
    applied.flat_map(|(&rule, nets)| judge_rule(rule, nets, scene)).collect()
}

/// From the first layer on which the via is used to the last. In a via through the whole board,
/// KiCad 9 looks at the outer layers only.
fn via_height(via: &Object, neighbours: &Neighbours, scene: &Scene) -> Nm {
    let others = neighbours.get(&via.key()).into_iter().flatten();
    let mut used = others.fold(Layers::NONE, |layers, other| layers | other.layers) & via.layers;
    if via.item_layers() == Layers::ALL {
        used = used & Layers::OUTER;
    }
    let depth = |layer| scene.rulebook.rules.stackup.depths.get(&layer?).copied();
    depth(used.iter().last()).zip(depth(used.iter().next())).map_or(0, |(bottom, top)| bottom - top)
}

fn judge_rule(rule: RuleNumber, nets: &BTreeMap<u32, Measured>, scene: &Scene) -> Vec<Finding> {
    let custom = &scene.rulebook.custom;
    let [length, skew, vias] = KINDS.map(|kind| custom.own_constraint(rule, kind).unwrap_or_default());
    let longest = nets.values().map(|measured| measured.length).fold(0.0, f64::max);
    let mut findings = Vec::new();
    for (&net, measured) in nets {
        let objects = measured.route_ends[..].try_into().unwrap_or([measured.first; 2]);
        let at = scene.objects[measured.first].anchor();
        let [too_long, too_skewed, too_many] = KINDS.map(|kind| Finding::new(kind.violation(), objects, at));
        findings.extend(too_long.if_length_breaks(length, measured.length.round() as Nm));
        findings.extend(too_many.if_number_breaks(vias, measured.vias));
        let target = if custom.is_within_pairs(rule) {
            let partner = scene.nets.name(net).partner().and_then(|partner| scene.nets.number(&partner));
            partner.and_then(|partner| nets.get(&partner)).map(|partner| partner.length.max(measured.length))
        } else {
            Some(longest)
        };
        findings.extend(
            target.and_then(|target| {
                too_skewed.if_length_breaks(skew, (target - measured.length).round() as Nm)
            }),
        );
    }
    findings
}
