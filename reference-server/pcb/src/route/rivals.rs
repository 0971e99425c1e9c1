//! Nets that keep clashing with each other at the end of a negotiation. Where two nets have to cross
//! and there is no room for a via, the crossing only moves along, so the history of places never
//! ends it. Making each dear to the other sends one of them through a third net, which can give way.

use std::collections::BTreeMap;

use super::grid::GridNode;
use super::lattice::Load;
use super::router::Router;
use crate::random::Random;

/// With more clashing nets than this, the negotiation is still moving, and rivals would only add vias.
const MAX_NETS: usize = 4;
/// Two nets become rivals once they have clashed in more rounds than this.
const FREE_ROUNDS: u32 = 6;
/// What each further round adds to the cost of their clashes.
const PERCENT_PER_ROUND: u32 = 75;

/// The net that a search avoids most.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rival {
    pub tag: u32,
    /// What a clash with it costs, in percent of any other.
    pub percent: u32,
}

/// In how many recent rounds each net has clashed with each other one.
#[derive(Default)]
pub(super) struct Rivals(BTreeMap<[usize; 2], u32>);

impl Rivals {
    pub fn halve(&mut self) {
        for rounds in self.0.values_mut() {
            *rounds /= 2;
        }
    }

    /// Counts a round, given the clashing steps of each net that has any. Returns the rivals by net.
    pub fn after_round(
        &mut self,
        steps: &BTreeMap<usize, Vec<[GridNode; 2]>>,
        router: &Router,
        random: &mut Random,
    ) -> BTreeMap<usize, Rival> {
        let mut rivals = BTreeMap::new();
        if steps.len() > MAX_NETS {
            return rivals;
        }
        for (&net, own) in steps {
            // A lattice does not tell whose copper is in the way, so the nearest other clash stands for it.
            let [at, _] = own[random.below(own.len())];
            let distance = |[node, _]: &[GridNode; 2]| (node.x - at.x).abs() + (node.y - at.y).abs();
            let others = steps.iter().filter(|(other, _)| **other != net);
            let Some((&other, _)) = others.min_by_key(|(_, theirs)| theirs.iter().map(distance).min()) else {
                continue;
            };
            let rounds = self.0.entry([net, other]).or_default();
            *rounds += 1;
            if *rounds > FREE_ROUNDS {
                let percent = 100 + PERCENT_PER_ROUND * (*rounds - FREE_ROUNDS);
                rivals.insert(net, Rival { tag: Load::tag(router.tasks[other].owner), percent });
            }
        }
        rivals
    }
}
