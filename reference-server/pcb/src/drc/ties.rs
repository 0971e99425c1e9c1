//! Net ties: footprints that join some of their nets on purpose.

use super::object::{Object, Origin, Role, SLACK};
use crate::board::{Footprint, Net, Pad};
use crate::geometry::{Core, Point, Rect, Shape};

/// Whether the object belongs to a footprint that ties nets.
#[inline]
pub(super) fn is_in_tie(object: &Object) -> bool {
    object.footprint().is_some_and(|footprint| !footprint.net_ties.is_empty())
}

fn members<'a>(footprint: &'a Footprint, group: &'a [String]) -> impl Iterator<Item = &'a Pad> {
    footprint.pads.iter().filter(|pad| group.contains(&pad.number))
}

fn land(pad: &Pad, footprint: &Footprint) -> Shape {
    pad.land.shape(&pad.frame(&footprint.placement))
}

/// Whether `tie` is a pad of a group that holds this net, or a graphic that touches such a group.
pub(super) fn joins(tie: &Object, net: &Net) -> bool {
    let Some(footprint) = tie.footprint() else { return false };
    let is_part_of = |group: &[String]| match tie.pad() {
        Some(pad) => group.contains(&pad.number),
        None => {
            tie.role == Role::Graphic
                && members(footprint, group).any(|pad| land(pad, footprint).touches(&tie.shape))
        }
    };
    let holds_net =
        |group: &[String]| footprint.pads.iter().any(|pad| pad.net == *net && group.contains(&pad.number));
    footprint.net_ties.iter().any(|group| holds_net(group) && is_part_of(group))
}

/// Whether a graphic of a tie may come close to this hole: that of a tied pad, or of a via in one.
pub(super) fn admits_hole(graphic: &Object, hole: &Object) -> bool {
    let Some((footprint, net)) = graphic.footprint().zip(hole.net_name()) else { return false };
    let is_under =
        |pad: &Pad| pad.net == *net && land(pad, footprint).touches(&Shape::circle(hole.anchor(), 0));
    joins(graphic, net) && (hole.pad().is_some() || footprint.pads.iter().any(is_under))
}

/// Whether `other` may touch `tie` anywhere.
pub(super) fn admits(tie: &Object, other: &Object) -> bool {
    let is_joined = || other.net_name().is_some_and(|net| joins(tie, net));
    match tie.role {
        Role::Graphic => is_joined(),
        Role::Pad if tie.id == other.id && other.role == Role::Pad => is_joined(),
        _ => false,
    }
}

/// Whether `other` comes too close to the tie only at a place where it lies on its own pad of the tie.
pub(super) fn is_on_own_pad(tie: &Object, other: &Object, at: Point) -> bool {
    let Some((footprint, net)) = tie.footprint().zip(other.net_name()) else { return false };
    // KiCad asks this of a pair one way round only, in the order of their UUIDs or else of the file.
    let is_asked = match (tie.pad(), other.origin()) {
        (_, Origin::Zone(_)) => false,
        (Some(pad), Origin::Track(track)) => {
            pad.details.uuid == 0 || (1..pad.details.uuid).contains(&track.uuid)
        }
        (Some(_), Origin::Pad(_)) => other.key() < tie.key(),
        _ => true,
    };
    let is_round = matches!(tie.shape.core, Core::Segment(_));
    let on_core = |object: &Object| Shape::circle(object.shape.nearest_on_core(at), SLACK);
    let is_in_place = |land: Shape| match other.role {
        // KiCad puts the place of two discs halfway between their centres.
        Role::Via if is_round => {
            land.touches(&Shape::circle(Rect::new(tie.anchor(), other.anchor()).center(), SLACK))
        }
        Role::Pad => land.touches(&on_core(other)) || land.touches(&on_core(tie)),
        _ => land.touches(&on_core(if is_round { other } else { tie })),
    };
    let mut tied = footprint.net_ties.iter().flat_map(|group| members(footprint, group));
    is_asked && tied.any(|pad| pad.net == *net && is_in_place(land(pad, footprint)))
}
