//! Bridges in the solder mask: places where one opening bares copper of two nets.

use super::demand::Demand;
use super::object::{Object, Role};
use super::rulebook::Rulebook;
use super::{ViolationType, ties};
use crate::board::Layers;

/// Whether it is an opening with no net of its own, which may bare any one net.
pub(super) fn is_aperture(object: &Object) -> bool {
    match object.pad() {
        Some(pad) => !object.mask.is_empty() && (pad.layers.is_empty() || pad.is_free()),
        None => object.role == Role::Aperture,
    }
}

#[inline]
fn is_only_opening(object: &Object) -> bool {
    object.role == Role::Aperture && object.pad().is_some_and(|pad| pad.layers.is_empty())
}

impl Rulebook {
    #[inline]
    pub(super) fn mask_estimate(&self, a: &Object, b: &Object) -> Option<Demand> {
        let shared = a.layers & b.layers;
        // A pad that is only an opening has neither a net nor a number, whatever the file says.
        let is_one_net = a.net == b.net && a.net != 0 && !is_only_opening(a) && !is_only_opening(b);
        if !shared.meets(a.mask | b.mask) || is_one_net {
            return None;
        }
        // KiCad takes the pad that an unplated hole drills away for copper.
        let takes_part = |role: Role| role.is_copper() || matches!(role, Role::Aperture | Role::BarePad);
        if !takes_part(a.role) || !takes_part(b.role) {
            return None;
        }
        let both_open: Layers = a.mask & b.mask;
        let between =
            if shared.meets(both_open) { self.rules.mask.min_web } else { self.rules.mask.to_copper };
        Some(Demand::fixed(ViolationType::SolderMaskBridge, (between + a.mask_margin + b.mask_margin).max(0)))
    }

    pub(super) fn allows_bridge(&self, a: &Object, b: &Object) -> bool {
        let is_allowed_by = |object: &Object| {
            object.footprint().is_some_and(|footprint| footprint.has_attribute("allow_soldermask_bridges"))
        };
        let is_tied = |tie: &Object, other: &Object| {
            ties::is_in_tie(tie)
                && (!other.has_net() || other.net_name().is_some_and(|net| ties::joins(tie, net)))
        };
        let aperture = [a, b].into_iter().find(|object| is_aperture(object));
        if a.role == Role::Fill || b.role == Role::Fill {
            return aperture.is_some_and(is_allowed_by);
        }
        // Of two openings, KiCad asks the footprint of the later one.
        let opening =
            [a, b].into_iter().filter(|object| !object.mask.is_empty()).max_by_key(|object| order(object));
        let is_one_footprint = a.id == b.id && a.footprint().is_some();
        (is_one_footprint && (self.rules.mask.allows_bridges_in_footprints || is_allowed_by(a)))
            || aperture.or(opening).is_some_and(is_allowed_by)
            || (aperture.is_some() && a.role == Role::Aperture && b.role == Role::Aperture)
            || (a.is_same_pad_as(b) && !is_only_opening(a) && !is_only_opening(b))
            || is_tied(a, b)
            || is_tied(b, a)
    }
}

/// The order in which KiCad comes upon things.
pub(super) fn order(object: &Object) -> impl Ord + use<> {
    let stage = match object.role {
        Role::Track | Role::Via => 0,
        Role::Fill => 3,
        _ if object.footprint().is_none() => 1,
        _ => 2,
    };
    (stage, object.key(), object.rank, object.layers)
}
