//! Makes a legal routing shorter and takes vias out of it, one branch at a time.

use super::grid::GridNode;
use super::router::Router;
use super::search::Costs;
use super::wiring::Wiring;
use super::{Phase, Run};

/// A via is worth a detour of this many track spacings.
const VIA_SPACINGS: i64 = 30;
/// In every second pass, branches with vias may push others aside.
const PASSES: usize = 4;
/// A branch may push aside no more than this many other nets.
const MAX_VICTIMS: usize = 3;

impl Router {
    pub fn improve(&mut self, run: &mut Run) {
        let strict = Costs { greed: 16, ..self.costs(VIA_SPACINGS, 0, None) };
        self.history.clear();
        let mut order: Vec<usize> = (0..self.tasks.len()).collect();
        for pass in 0..if self.open() == 0 { PASSES } else { 1 } {
            run.report(Phase::Improving, self.open());
            let pushy = self.costs(VIA_SPACINGS, 0, Some(strict.via / 16));
            run.random.shuffle(&mut order);
            for &net in &order {
                let middles: Vec<GridNode> =
                    self.tasks[net].wiring.branches.iter().map(|it| it.nodes[it.nodes.len() / 2]).collect();
                for middle in middles.into_iter().take_while(|_| run.may_improve()) {
                    let branches = &self.tasks[net].wiring.branches;
                    let Some(branch) = branches.iter().position(|it| it.nodes.contains(&middle)) else {
                        continue;
                    };
                    let has_via = branches[branch].vias().next().is_some();
                    if pass % 2 == 0 {
                        self.retry(net, branch, &strict, &strict);
                    } else if has_via {
                        self.retry(net, branch, &pushy, &strict);
                    }
                }
            }
        }
    }

    fn price(&self, net: usize, costs: &Costs) -> u32 {
        let branches = &self.tasks[net].wiring.branches;
        let step = |[a, b]: [GridNode; 2]| {
            a.direction_to(b).map_or(0, |direction| costs.steps[usize::from(a.layer)][direction % 4])
        };
        let mut vias: Vec<GridNode> =
            branches.iter().flat_map(|branch| branch.vias()).map(|via| via.on(0)).collect();
        vias.sort_unstable();
        vias.dedup();
        branches.iter().flat_map(|branch| branch.steps()).map(step).sum::<u32>()
            + vias.len() as u32 * costs.via
    }

    /// Routes a branch again, and then whatever it has run into. Keeps that only if all is
    /// connected as before, and cheaper.
    fn retry(&mut self, net: usize, branch: usize, first: &Costs, strict: &Costs) {
        let mut saved = Vec::new();
        let mut gain = self.replace(net, &[branch], first, 0, &mut saved);
        if first.rivalry.is_some() && gain.is_some_and(|gain| gain > 0) && !self.clashing(net).is_empty() {
            let victims: Vec<usize> = (0..self.tasks.len())
                .filter(|&other| other != net && !self.clashing(other).is_empty())
                .collect();
            gain = gain.filter(|_| victims.len() <= MAX_VICTIMS);
            for victim in victims {
                gain = gain
                    .and_then(|gain| self.replace(victim, &self.clashing(victim), strict, gain, &mut saved));
            }
        }
        if gain.is_none_or(|gain| gain < 0) || saved.iter().any(|(net, _)| !self.clashing(*net).is_empty()) {
            saved.into_iter().for_each(|(net, wiring)| self.restore(net, wiring));
        }
    }

    /// Routes branches again, spending at most `gain` more than they cost. Returns the new gain.
    fn replace(
        &mut self,
        net: usize,
        branches: &[usize],
        costs: &Costs,
        gain: i64,
        saved: &mut Vec<(usize, Wiring)>,
    ) -> Option<i64> {
        let (before, open) = (self.price(net, costs), self.tasks[net].open());
        saved.push((net, self.tasks[net].wiring.clone()));
        self.rip(net, branches);
        let budget = (i64::from(before - self.price(net, costs)) + gain).max(0) as u32;
        // The search also charges for bends, which the price leaves out.
        self.connect(net, costs, budget + budget / 8 + 100, || true);
        (self.tasks[net].open() <= open).then(|| gain + i64::from(before) - i64::from(self.price(net, costs)))
    }
}
