//! Makes a legal routing shorter and takes vias out of it, one branch at a time.

use super::grid::GridNode;
use super::router::Router;
use super::run::{Phase, Run};
use super::search::{Costs, Heuristic};
use super::wiring::Wiring;
use super::workers::{Keep, Reroute, Workers};
use crate::geometry::{Nm, Rect};

/// A via is worth a detour of this many track spacings.
const VIA_SPACINGS: Nm = 90;
/// So many steps through another net's copper cost as much as a via, to a branch that may displace it.
const CLASHES_PER_VIA: u32 = 12;
/// A branch may displace no more than this many other nets.
const MAX_DISPLACED: usize = 4;

/// Which branches a pass routes again, and how.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    All,
    WithVias,
    /// Those with vias, and they may displace other nets.
    Displacing,
}

/// A search that heads straight for its goal is twice as quick, but overlooks the long detours that save
/// a via. So a few careful passes stand among many quick ones.
const PASSES: [(Pass, Heuristic); 8] = [
    (Pass::All, Heuristic::Weighted),
    (Pass::Displacing, Heuristic::Balanced),
    (Pass::Displacing, Heuristic::Weighted),
    (Pass::WithVias, Heuristic::Balanced),
    (Pass::Displacing, Heuristic::Weighted),
    (Pass::WithVias, Heuristic::Weighted),
    (Pass::Displacing, Heuristic::Weighted),
    (Pass::All, Heuristic::Balanced),
];

impl Workers {
    /// Unless it `is_thorough`, it makes only one pass.
    pub fn improve(&mut self, run: &mut Run, is_thorough: bool) {
        for router in self.routers() {
            router.scale_history(0);
        }
        for &(pass, heuristic) in if is_thorough { &PASSES[..] } else { &PASSES[..1] } {
            let strict = self.main.costs(VIA_SPACINGS, 0, None, heuristic);
            let displacing = Costs { congestion_cost: Some(strict.via / CLASHES_PER_VIA), ..strict.clone() };
            let costs = if pass == Pass::Displacing { &displacing } else { &strict };
            // A branch is named by its middle, since its number changes.
            let mut jobs: Vec<(usize, GridNode)> = Vec::new();
            for (net, task) in self.main.tasks.iter().enumerate() {
                for branch in &task.route.wiring.branches {
                    if pass == Pass::All || branch.vias().next().is_some() {
                        jobs.push((net, branch.nodes()[branch.nodes().len() / 2]));
                    }
                }
            }
            run.random.shuffle(&mut jobs);
            let clock = &run.clock;
            let work = |router: &mut Router, &(net, middle): &(usize, GridNode)| {
                if !clock.may_improve() {
                    return Vec::new();
                }
                router.retry(net, middle, costs, &strict).unwrap_or_default()
            };
            self.run(&jobs, Keep::Legal, work, |router| run.report(Phase::Improving, router.open));
        }
    }
}

impl Router {
    fn price(&self, net: usize, wiring: &Wiring, costs: &Costs) -> i64 {
        let mut vias = Vec::new();
        let mut price = 0;
        for [a, b] in wiring.branches.iter().flat_map(|branch| branch.steps()) {
            match a.direction_to(b) {
                Some(direction) => {
                    let uncoupled = self.corridor.cost(self.problem.grid.index(b));
                    price += i64::from(costs.steps[usize::from(a.layer)][direction % 4] + uncoupled);
                }
                None => vias.push(a.on(0)),
            }
        }
        vias.sort_unstable();
        vias.dedup();
        price + vias.len() as i64 * i64::from(costs.via * self.tasks[net].via_factor)
    }

    /// Routes a branch again, and then whatever it has run into. Gives a result only if all is
    /// connected as before, and cheaper.
    fn retry(&mut self, net: usize, middle: GridNode, first: &Costs, strict: &Costs) -> Option<Vec<Reroute>> {
        let mut wiring = self.tasks[net].route.wiring.clone();
        let branch = wiring.branches.iter().position(|it| it.nodes().contains(&middle))?;
        wiring.rip(&[branch]);
        let mut gain = self.complete(net, &mut wiring, first, 0).filter(|&gain| gain > 0)?;
        let displaced =
            if first.congestion_cost.is_some() { self.nets_near_clashes(net, &wiring) } else { Vec::new() };
        let route = self.route_of(net, wiring);
        if displaced.is_empty() {
            return Some(vec![self.propose(net, route)]);
        }
        let mut reroutes = vec![self.reroute(net, route)];
        let displaced: Vec<usize> = displaced.into_iter().filter(|&other| self.has_clash(other)).collect();
        let mut succeeded = displaced.len() <= MAX_DISPLACED;
        for &other in &displaced {
            if !succeeded {
                break;
            }
            let mut wiring = self.without_clashes(other);
            match self.complete(other, &mut wiring, strict, gain) {
                Some(left) if left >= 0 => {
                    gain = left;
                    let route = self.route_of(other, wiring);
                    // No further search has to see the last one.
                    let is_last = displaced.last() == Some(&other);
                    reroutes.push(if is_last {
                        self.propose(other, route)
                    } else {
                        self.reroute(other, route)
                    });
                }
                _ => succeeded = false,
            }
        }
        self.undo(&reroutes);
        succeeded.then_some(reroutes)
    }

    /// Joins up what is left of a net's route, for at most `gain` more than it cost. Returns the new gain.
    fn complete(&mut self, net: usize, wiring: &mut Wiring, costs: &Costs, gain: i64) -> Option<i64> {
        self.follow_partner(net);
        let before = self.price(net, &self.tasks[net].route.wiring, costs);
        let budget = (before - self.price(net, wiring, costs) + gain).clamp(0, 1 << 28) as u32;
        // The search also charges for bends, which the price leaves out.
        self.connect(net, wiring, costs, budget + budget / 8 + 100, || true);
        let task = &self.tasks[net];
        (wiring.open(task.terminals.len()) <= task.route.open)
            .then(|| gain + before - self.price(net, wiring, costs))
    }

    /// The other nets that have copper near the places where this wiring would clash.
    fn nets_near_clashes(&self, net: usize, wiring: &Wiring) -> Vec<usize> {
        let grid = &self.problem.grid;
        let widest = self.lattices.iter().map(|it| it.widest.max(it.sizes.via_diameter) + it.sizes.clearance);
        let reach = widest.max().unwrap_or(0) + 3 * grid.pitch;
        let mut places: Vec<Rect> = Vec::new();
        for branch in &wiring.branches {
            for step in self.clashes(net, branch) {
                let at = grid.point(branch.nodes()[step]);
                places.push(Rect::new(at, at).inflated(reach));
            }
        }
        let all = Rect::enclosing(places.iter().copied());
        let is_near = |area: Rect| all.intersects(area) && places.iter().any(|place| place.intersects(area));
        let has_copper_near = |&other: &usize| {
            let route = &self.tasks[other].route;
            other != net
                && is_near(route.bounds)
                && route.pieces.iter().any(|it| is_near(Rect::new(it.ends[0], it.ends[1])))
        };
        (0..self.tasks.len()).filter(has_copper_near).collect()
    }
}
