//! Negotiated routing: nets may overlap at a cost, which rises where they keep doing so, until
//! each has found a way of its own.

use std::sync::Arc;

use rayon::prelude::*;

use super::corridor::Falloff;
use super::grid::{GridNode, Window};
use super::router::{Route, Router};
use super::run::{Clock, Phase, Run};
use super::search::{Costs, Heuristic};
use super::sizes::Piece;
use super::wiring::Wiring;
use super::workers::{Keep, Reroute, Workers};
use super::{knob, trace};

const MAX_HISTORY: u16 = 4_000;
/// What a step costs extra away from the net's route on an earlier grid.
const OFF_EARLIER_ROUTE: u8 = 50;

/// The state with the fewest faults so far. An open connection counts as two clashes.
struct Record {
    faults: usize,
    routes: Vec<Arc<Route>>,
}

/// The last round that brought real progress.
struct Milestone {
    faults: usize,
    round: usize,
}

/// One grid's negotiation.
pub(super) struct Negotiation {
    pub workers: Workers,
    /// What a step too close to another net costs by now.
    congestion_cost: u32,
    /// The nets that still clashed in the best state of the last negotiation.
    pub unresolved: Vec<usize>,
    /// The pieces of all nets in that state.
    best_pieces: Vec<Vec<Piece>>,
}

/// How far a negotiation on an earlier grid had come.
pub(super) struct Guide {
    /// By net.
    pieces: Vec<Vec<Piece>>,
    congestion_cost: u32,
}

impl Negotiation {
    pub fn new(router: Router) -> Self {
        Self {
            workers: Workers::new(router),
            congestion_cost: knob!("C0", 30) as u32,
            unresolved: Vec::new(),
            best_pieces: Vec::new(),
        }
    }

    pub fn into_guide(mut self) -> Guide {
        if self.best_pieces.is_empty() {
            self.best_pieces = self.workers.main.tasks.iter().map(|task| task.route.pieces.clone()).collect();
        }
        Guide { pieces: self.best_pieces, congestion_cost: self.congestion_cost }
    }

    fn costs(&self) -> Costs {
        self.workers.main.costs(knob!("VIA", 16), knob!("WRONG", 25) as u32, Some(self.congestion_cost), Heuristic::coded(knob!("W", 4000010)))
    }

    /// Connects every net, small ones first, whatever it runs into. What stays open has no way at all.
    pub fn draft(&mut self, run: &mut Run, guide: Option<&Guide>) {
        let tasks = &self.workers.main.tasks;
        // The first net of a pair brings the second with it.
        let has_job = |&net: &usize| match tasks[net].role.partner {
            Some(partner) => net < partner && tasks[net].route.open + tasks[partner].route.open > 0,
            None => tasks[net].route.open > 0,
        };
        let mut order: Vec<usize> = (0..tasks.len()).filter(has_job).collect();
        run.random.shuffle(&mut order);
        order.sort_by_cached_key(|&net| {
            let extent = Window::around(tasks[net].terminals.iter().filter_map(|it| Some(it.nodes.first()?.0)));
            (tasks[net].role.partner.is_none(), extent.min.distance(extent.max))
        });
        if let Some(guide) = guide {
            self.congestion_cost = guide.congestion_cost.min(knob!("CG", 350) as u32);
        }
        let costs = self.costs();
        let clock = &run.clock;
        let work = |router: &mut Router, &first: &usize| {
            let mut reroutes = Vec::new();
            for net in [first].into_iter().chain(router.tasks[first].role.partner) {
                let route = router.draft_net(net, guide.map_or(&[], |it| &it.pieces[net]), &costs, clock);
                let is_followed = net == first && router.tasks[first].role.partner.is_some();
                reroutes.push(if is_followed { router.reroute(net, route) } else { router.propose(net, route) });
            }
            router.undo(&reroutes);
            reroutes
        };
        self.workers.run(&order, Keep::All, work, |router| run.report(Phase::Routing, router.open));
        trace!("draft open {} work {}", self.workers.main.open, self.workers.work / 1000);
    }

    /// Routes until nothing clashes, or progress or time has run out. Then nothing clashes either.
    pub fn negotiate(&mut self, run: &mut Run, effort: usize) {
        let mut milestone = Milestone { faults: usize::MAX / 100, round: 0 };
        let mut best: Option<Record> = None;
        for round in 0.. {
            let router = &self.workers.main;
            let clashes: Vec<(usize, Vec<[GridNode; 2]>)> =
                (0..router.tasks.len()).into_par_iter().with_min_len(64).map(|net| router.clashing_steps(net)).collect();
            let branches: usize = clashes.iter().map(|(branches, _)| branches).sum();
            let faults = branches + 2 * router.open;
            let work = self.workers.work;
            if round % knob!("T", 1).max(1) as usize == 0 || branches == 0 { trace!("round {round} clashes {branches} open {} work {}", router.open, work / 1000); }
            run.report(Phase::Routing, faults.div_ceil(2));
            if best.as_ref().is_none_or(|best| faults < best.faults) {
                best = Some(Record { faults, routes: router.routes() });
            }
            if faults * 100 <= milestone.faults * knob!("PROG", 88) as usize {
                milestone = Milestone { faults, round };
            }
            let allowed = effort * (knob!("SK", 600) as usize / milestone.faults.max(1)).clamp(5, 50);
            if branches == 0 || !run.clock.may_search() || round > milestone.round + allowed {
                break;
            }
            self.congestion_cost = (self.congestion_cost * knob!("GROW", 130) as u32 / 100).min(knob!("CMAX", 350) as u32);
            for router in self.workers.routers() {
                if (round + 1) % knob!("DECAY", 12) as usize == 0 {
                    router.scale_history(knob!("DECAYBY", 50) as u32);
                }
                for (_, steps) in &clashes {
                    router.raise_history(steps);
                }
            }
            let nets = (0..clashes.len()).filter(|&net| clashes[net].0 > 0).collect();
            self.reroute_clashes(nets, run);
        }
        let router = &mut self.workers.main;
        for (net, route) in best.iter().flat_map(|best| &best.routes).enumerate() {
            router.install(net, route);
        }
        self.unresolved = (0..router.tasks.len()).filter(|&net| router.has_clash(net)).collect();
        self.best_pieces = router.tasks.iter().map(|task| task.route.pieces.clone()).collect();
        if knob!("WHERE", 0) > 0 { for &net in &self.unresolved { let s = router.clashing_steps(net).1; let at = router.problem.grid.point(s[0][0]); trace!("  {} {} at {:.2} {:.2}", router.problem.nets[net].net.name(), s.len(), at.x as f64 / 1e6, at.y as f64 / 1e6); } }
        router.remove_clashes(self.unresolved.clone(), &run.clock);
        trace!("settled open {}", router.open);
    }

    /// One round: routes again whatever clashes.
    fn reroute_clashes(&mut self, mut nets: Vec<usize>, run: &mut Run) {
        run.random.shuffle(&mut nets);
        let margin = |random: u64| (random % 100 >= knob!("WHOLE", 40) as u64).then(|| (knob!("MARGIN", 8) as usize) << ((random >> 32) % knob!("MSPREAD", 3) as u64));
        let jobs: Vec<(usize, Option<usize>)> = nets.into_iter().map(|net| (net, margin(run.random.next()))).collect();
        let mut costs = self.costs();
        costs.heuristic = Heuristic::coded(if jobs.len() < knob!("FEW", 20) as usize { knob!("WF", 1818010) } else { knob!("WN", 4000010) });
        let clock = &run.clock;
        let work = |router: &mut Router, &(net, margin): &(usize, Option<usize>)| {
            router.reroute_clashes(net, margin, &costs, clock).into_iter().collect()
        };
        self.workers.run(&jobs, Keep::Needed, work, |_| {});
    }
}

impl Router {
    fn draft_net(&mut self, net: usize, earlier: &[Piece], costs: &Costs, clock: &Clock) -> Arc<Route> {
        if earlier.is_empty() {
            self.follow_partner(net);
        } else {
            let grid = &self.problem.grid;
            let falloff = Falloff { free: grid.pitch / 2, end: grid.pitch * knob!("GEND", 5), outside: OFF_EARLIER_ROUTE };
            self.corridor.follow(earlier, grid, falloff);
        }
        let mut wiring = self.tasks[net].route.wiring.clone();
        self.connect(net, &mut wiring, costs, u32::MAX, || clock.may_search());
        self.route_of(net, wiring)
    }

    /// How many of a net's branches clash, and the steps where they do.
    fn clashing_steps(&self, net: usize) -> (usize, Vec<[GridNode; 2]>) {
        let mut branches = 0;
        let mut steps = Vec::new();
        if !self.has_clash(net) {
            return (branches, steps);
        }
        for branch in &self.tasks[net].route.wiring.branches {
            let before = steps.len();
            steps.extend(self.clashes(net, branch).map(|step| [branch.nodes[step], branch.nodes[step + 1]]));
            branches += usize::from(steps.len() > before);
        }
        (branches, steps)
    }

    /// Leaves this percentage of what past clashes add to costs.
    pub fn scale_history(&mut self, percent: u32) {
        for lattice in &mut self.lattices {
            let of_sites = lattice.sites.iter_mut().map(|site| &mut site.history);
            for history in lattice.cells.iter_mut().map(|cell| &mut cell.history).chain(of_sites) {
                if *history != 0 {
                    *history = (u32::from(*history) * percent / 100) as u16;
                }
            }
        }
    }

    /// Makes the places of these steps cost more for every net.
    fn raise_history(&mut self, steps: &[[GridNode; 2]]) {
        for lattice in &mut self.lattices {
            for &[a, b] in steps {
                // A search may take the step in either direction.
                for node in [a, b] {
                    let history = if a.layer == b.layer {
                        &mut lattice.cells[lattice.grid.index(node)].history
                    } else {
                        &mut lattice.sites[lattice.grid.site(node)].history
                    };
                    *history = (*history + knob!("H", 3) as u16).min(MAX_HISTORY);
                }
            }
        }
    }

    /// Routes the clashing branches of a net again: whole, or only to `margin` track spacings on
    /// either side of their clashes, which is much quicker.
    fn reroute_clashes(&mut self, net: usize, margin: Option<usize>, costs: &Costs, clock: &Clock) -> Option<Reroute> {
        if !clock.may_search() || !self.has_clash(net) {
            return None;
        }
        let mut wiring = match margin {
            Some(margin) => self.without_clashing_stretches(net, margin),
            None => self.without_clashes(net),
        };
        self.follow_partner(net);
        self.connect(net, &mut wiring, costs, u32::MAX, || clock.may_search());
        wiring.prune();
        Some(self.propose(net, self.route_of(net, wiring)))
    }

    fn without_clashing_stretches(&self, net: usize, margin: usize) -> Wiring {
        let margin = margin * (self.problem.groups.track_spacing() / self.problem.grid.pitch + 1).max(2) as usize * 2 / 3;
        let old = &self.tasks[net].route.wiring;
        let mut wiring = old.clone();
        for (number, branch) in old.branches.iter().enumerate().rev() {
            let mut clashes = self.clashes(net, branch);
            if let Some(first) = clashes.next() {
                let last = clashes.last().unwrap_or(first) + 1;
                wiring.cut_out(number, first.saturating_sub(margin), last + margin);
            }
        }
        wiring
    }

    /// Ends all clashes by taking out the worst branches, and puts back those that then find a way.
    fn remove_clashes(&mut self, mut nets: Vec<usize>, clock: &Clock) {
        nets.sort_by_cached_key(|&net| {
            let branches = self.tasks[net].route.wiring.branches.iter();
            std::cmp::Reverse(branches.map(|branch| self.clashes(net, branch).count()).max())
        });
        for &net in &nets {
            self.install(net, &self.route_of(net, self.without_clashes(net)));
        }
        self.fill_gaps(nets.into_iter().rev(), clock);
    }

    /// Connects what it can of these nets without coming too close to any other.
    pub fn fill_gaps(&mut self, nets: impl Iterator<Item = usize>, clock: &Clock) {
        let costs = self.costs(6, 0, None, Heuristic::coded(4000010));
        for net in nets {
            let mut wiring = self.tasks[net].route.wiring.clone();
            self.follow_partner(net);
            self.connect(net, &mut wiring, &costs, u32::MAX, || clock.may_fill_gaps());
            self.install(net, &self.route_of(net, wiring));
            if self.has_clash(net) {
                self.install(net, &self.route_of(net, self.without_clashes(net)));
            }
        }
    }
}
