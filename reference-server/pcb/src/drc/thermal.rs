//! Thermal reliefs with too few spokes.

use std::ops::ControlFlow;

use super::ViolationType;
use super::contact::Contact;
use super::finding::Finding;
use super::object::{Object, Role};
use super::rulebook::Rulebook;
use super::scene::Scene;
use crate::board::PadConnection;
use crate::geometry::{Nm, Point, Rect, Shape};

/// KiCad draws the line on which it counts spokes as a polygon, which lies up to this much further out.
const ROUGHNESS: Nm = 10_000;

fn is_within(pad: &Object, point: Point, distance: Nm) -> bool {
    pad.shape.gap_below(&Shape::circle(point, 0), distance).is_some()
}

/// How many spokes of the fill cross the middle of the gap round a pad, or 0 if that does not matter.
pub(super) fn count_spokes(pad: &Object, fill: &Object, rulebook: &Rulebook) -> u8 {
    if pad.plating || pad.net != fill.net || pad.net == 0 || fill.zone().is_some_and(|zone| zone.teardrop) {
        return 0;
    }
    let Some(relief) =
        rulebook.relief(pad, fill).filter(|relief| relief.connection == PadConnection::Thermal)
    else {
        return 0;
    };
    let enough = 2 * relief.spokes.min.unwrap_or(0).min(100);
    if enough <= 0 {
        return 0;
    }
    // The pen of an old fill is left out: the edges of its spokes run the same way without it.
    let reach = (relief.gap / 2 + ROUGHNESS / 2).max(1);
    let mut crossings = 0;
    fill.shape.edges_in(pad.shape.bounds().inflated(reach), |[a, b]| {
        if pad.shape.gap_below(&Shape::segment(a, b, 0), reach).is_some() {
            crossings += Nm::from(!is_within(pad, a, reach)) + Nm::from(!is_within(pad, b, reach));
        }
        if crossings >= enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    (crossings / 2) as u8
}

/// The pads of one net that some zone reaches with too few spokes. Those into an island that leads
/// nowhere else count only if there are no others.
pub(super) fn starved(contacts: &[Contact], scene: &Scene, leads_on: impl Fn(usize) -> bool) -> Vec<Finding> {
    let object = |number: usize| &scene.objects[number];
    let pad_and_fill = |contact: &Contact| {
        let [a, b] = contact.objects.map(|number| number as usize);
        if object(a).role == Role::Pad { (a, b, contact.spokes) } else { (b, a, contact.spokes) }
    };
    let relief_of = |&(pad, fill, _): &(usize, usize, u8)| (pad, object(fill).key(), object(fill).layers);
    let mut joints: Vec<_> = contacts.iter().filter(|contact| contact.spokes > 0).map(pad_and_fill).collect();
    joints.sort_unstable_by_key(|joint| (relief_of(joint), joint.1));
    let mut findings = Vec::new();
    for joints in joints.chunk_by(|a, b| relief_of(a) == relief_of(b)) {
        let (pad, fill, _) = joints[0];
        let Some(relief) = scene.rulebook.relief(object(pad), object(fill)) else { continue };
        let count = |useful| {
            joints.iter().filter(|it| leads_on(it.1) == useful).map(|it| i64::from(it.2)).sum::<i64>()
        };
        let mut spokes = count(true);
        if relief.spokes.broken_by(spokes).is_none() {
            continue;
        }
        spokes += drawn_spokes(object(pad), object(fill), relief.gap / 2, scene);
        if spokes == 0 {
            spokes = count(false);
        }
        let finding = Finding::new(ViolationType::StarvedThermal, [fill, pad], object(pad).anchor());
        findings.extend(finding.if_number_breaks(relief.spokes, spokes));
    }
    findings
}

/// The tracks and vias that lead from the pad into the zone's copper on the fill's layer.
fn drawn_spokes(pad: &Object, fill: &Object, reach: Nm, scene: &Scene) -> i64 {
    let is_in_zone = |point: Point| {
        let mut inside = false;
        scene.near(Rect::new(point, point), fill.layers, |number| {
            let other = &scene.objects[number];
            inside |= other.role == Role::Fill
                && other.is_sibling_of(fill)
                && other.shape.touches(&Shape::circle(point, 0));
        });
        inside
    };
    let mut count = 0;
    scene.near(pad.shape.bounds(), pad.item_layers(), |number| {
        let other = &scene.objects[number];
        if matches!(other.role, Role::Track | Role::Via) && other.rank == 0 && other.shape.touches(&pad.shape)
        {
            let [start, end] = other.track_ends().unwrap_or([other.anchor(); 2]);
            let outer =
                [(start, end), (end, start)].into_iter().find(|ends| is_within(pad, ends.0, reach.max(1)));
            count += i64::from(outer.is_some_and(|ends| is_in_zone(ends.1)));
        }
    });
    count
}
