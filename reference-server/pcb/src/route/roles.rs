//! What nets are for: which are supplies that may use power layers, and which are differential pairs.

use std::collections::{BTreeMap, BTreeSet};

use regex_lite::Regex;

use crate::board::{Board, Layers, Net};
use crate::geometry::Point;

/// The last word in the name of a supply, in capitals.
const SUPPLY_NAME: &str = r"(^|[/_ ])([A-Z]*GND[A-Z0-9]*|GROUND|PWR|POWER|\+BATT?|[AD]?V(CC|DD|SS|EE|BUS|BAT|IN|SYS|IO)[A-Z0-9]*|[+-]?[0-9.]+V[0-9]*[A-Z]{0,2})$";
/// The two nets of a pair have their pads no further apart than this, in nanometres.
const PAIR_PAD_DISTANCE: f64 = 6e6;

/// What one net is for.
#[derive(Clone, Copy, Debug)]
pub(super) struct NetRole {
    /// The layers on which its tracks may run.
    pub layers: Layers,
    /// The other net of its differential pair, by its place in the list of nets.
    pub partner: Option<usize>,
}

/// The roles of these nets, which are sorted.
pub(super) fn assign(board: &Board, nets: &[Net]) -> Vec<NetRole> {
    let mut pads: BTreeMap<&Net, Vec<Point>> = BTreeMap::new();
    let mut supplies: BTreeSet<&Net> = BTreeSet::new();
    for (_, footprint) in board.footprints() {
        for pad in &footprint.pads {
            pads.entry(&pad.net).or_default().push(footprint.placement.to_board(pad.at));
            if pad.details.pin_type.starts_with("power_") {
                supplies.insert(&pad.net);
            }
        }
    }
    let mut poured: BTreeMap<&Net, Layers> = BTreeMap::new();
    for (_, zone) in board.zones().filter(|(_, zone)| !zone.net.is_none() && !zone.teardrop) {
        let layers = poured.entry(&zone.net).or_default();
        *layers = *layers | zone.layers;
    }
    supplies.extend(poured.keys());
    if let Ok(pattern) = Regex::new(SUPPLY_NAME) {
        supplies.extend(nets.iter().filter(|net| pattern.is_match(&net.name().to_uppercase())));
    }
    let power = board.rules().stackup.power;
    let planes = poured.values().fold(Layers::NONE, |all, &layers| all | layers);
    let role = |net: &Net| {
        let mut closed = power.without(poured.get(net).copied().unwrap_or_default());
        if supplies.contains(net) {
            closed = closed & planes;
        }
        let is_pair = |partner: &Net| {
            let places = |net| pads.get(net).map_or(&[][..], Vec::as_slice);
            let are_signals = !supplies.contains(net) && !supplies.contains(partner);
            are_signals && run_together(places(net), places(partner))
        };
        NetRole {
            layers: board.layers().without(closed),
            partner: net.partner().filter(is_pair).and_then(|partner| nets.binary_search(&partner).ok()),
        }
    };
    nets.iter().map(role).collect()
}

/// Whether each net has two pads that are near pads of the other.
fn run_together(first: &[Point], second: &[Point]) -> bool {
    let follows = |own: &[Point], others: &[Point]| {
        let is_near = |pad: &&Point| others.iter().any(|other| other.distance(**pad) <= PAIR_PAD_DISTANCE);
        own.iter().filter(is_near).nth(1).is_some()
    };
    follows(first, second) && follows(second, first)
}
