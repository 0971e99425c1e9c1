//! Negotiated routing: nets may overlap at a cost, which rises where they keep doing so, until
//! each has found a way of its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::corridor::Falloff;
use super::grid::{GridNode, Window};
use super::rivals::{Rival, Rivals};
use super::router::{Route, Router};
use super::run::{Clock, Phase, Run};
use super::search::{Costs, Heuristic};
use super::sizes::Piece;
use super::wiring::Wiring;
use super::workers::{Keep, Reroute, Workers};
use crate::geometry::Nm;
use crate::random::Random;

/// What a step too close to another net costs. From round to round it grows by a percentage up to the
/// usual cost, and from there by a fixed rise, until even a long detour is cheaper than a crossing.
const FIRST_CONGESTION_COST: u32 = 30;
const CONGESTION_GROWTH: u32 = 130;
const USUAL_CONGESTION_COST: u32 = 350;
const CONGESTION_RISE: u32 = 4;
const MAX_CONGESTION_COST: u32 = 2_000;
/// Vias are cheap while nets compete, and preferred directions keep channels open. Both are undone
/// when the result is improved. See [`Router::costs`] for their units.
const VIA_SPACINGS: Nm = 16;
const WRONG_WAY_PERCENT: u32 = 25;
/// What a clash adds to the history of its place. The last few clashes are pressed harder.
const HISTORY_RISE: u16 = 3;
const LAST_HISTORY_RISE: u16 = 12;
const FEW_CLASHES: usize = 12;
/// History is halved after so many rounds, since old clashes would otherwise close useful ways.
const HISTORY_HALF_LIFE: usize = 12;
/// With fewer nets than this to route again, the search can afford to be more careful.
const FEW_NETS: usize = 20;
/// How often, in percent, a clashing branch is routed again whole. Else it is only for one of these
/// numbers of track spacings on either side of its clashes, which is much quicker.
const WHOLE_BRANCH_PERCENT: usize = 40;
const MARGINS: [usize; 3] = [8, 16, 32];
/// A round brings progress if it leaves this percentage of the faults of the last one that did.
const PROGRESS_PERCENT: usize = 88;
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

impl Milestone {
    /// The round in which to give up. Rounds with few faults are cheap, so more of them are allowed.
    fn deadline(&self, effort: usize) -> usize {
        self.round + effort * (600 / self.faults.max(1)).clamp(5, 50)
    }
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
            congestion_cost: FIRST_CONGESTION_COST,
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

    fn costs(&self, heuristic: Heuristic) -> Costs {
        self.workers.main.costs(VIA_SPACINGS, WRONG_WAY_PERCENT, Some(self.congestion_cost), heuristic)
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
            let extent =
                Window::around(tasks[net].terminals.iter().filter_map(|it| Some(it.nodes.first()?.0)));
            (tasks[net].role.partner.is_none(), extent.min.distance(extent.max))
        });
        if let Some(guide) = guide {
            self.congestion_cost = guide.congestion_cost.min(USUAL_CONGESTION_COST);
        }
        let costs = self.costs(Heuristic::Weighted);
        let clock = &run.clock;
        let work = |router: &mut Router, &first: &usize| {
            let mut reroutes = Vec::new();
            for net in [first].into_iter().chain(router.tasks[first].role.partner) {
                let route = router.draft_net(net, guide.map_or(&[], |it| &it.pieces[net]), &costs, clock);
                let is_followed = net == first && router.tasks[first].role.partner.is_some();
                reroutes.push(if is_followed {
                    router.reroute(net, route)
                } else {
                    router.propose(net, route)
                });
            }
            router.undo(&reroutes);
            reroutes
        };
        self.workers.run(&order, Keep::All, work, |router| run.report(Phase::Routing, router.open));
    }

    /// Routes until nothing clashes, or progress or time has run out. Then nothing clashes either.
    /// `effort` multiplies the number of rounds that may pass without progress.
    pub fn negotiate(&mut self, run: &mut Run, effort: usize) {
        let mut milestone = Milestone { faults: usize::MAX / 100, round: 0 };
        let mut best: Option<Record> = None;
        let mut rivals = Rivals::default();
        for round in 0.. {
            let clashes = self.workers.for_each_net(Router::clashing_steps);
            let router = &self.workers.main;
            let branches: usize = clashes.iter().map(|(branches, _)| branches).sum();
            let faults = branches + 2 * router.open;
            run.report(Phase::Routing, faults.div_ceil(2));
            if best.as_ref().is_none_or(|best| faults < best.faults) {
                best = Some(Record { faults, routes: router.routes() });
            }
            if faults * 100 <= milestone.faults * PROGRESS_PERCENT {
                milestone = Milestone { faults, round };
            }
            if branches == 0 || !run.clock.may_search() || round > milestone.deadline(effort) {
                break;
            }
            let ceiling = (USUAL_CONGESTION_COST + CONGESTION_RISE * round as u32).min(MAX_CONGESTION_COST);
            self.congestion_cost = (self.congestion_cost * CONGESTION_GROWTH / 100).min(ceiling);
            let rise = if branches <= FEW_CLASHES { LAST_HISTORY_RISE } else { HISTORY_RISE };
            let mut steps: BTreeMap<usize, _> =
                clashes.into_iter().map(|(_, steps)| steps).enumerate().collect();
            steps.retain(|_, steps| !steps.is_empty());
            if (round + 1) % HISTORY_HALF_LIFE == 0 {
                rivals.halve();
                for router in self.workers.routers() {
                    router.scale_history(50);
                }
            }
            for router in self.workers.routers() {
                for steps in steps.values() {
                    router.raise_history(steps, rise);
                }
            }
            let rival_of = rivals.after_round(&steps, &self.workers.main, &mut run.random);
            self.reroute_clashes(steps.into_keys().collect(), &rival_of, run);
        }
        let router = &mut self.workers.main;
        for (net, route) in best.iter().flat_map(|best| &best.routes).enumerate() {
            router.install(net, route);
        }
        self.unresolved = (0..router.tasks.len()).filter(|&net| router.has_clash(net)).collect();
        self.best_pieces = router.tasks.iter().map(|task| task.route.pieces.clone()).collect();
        router.remove_clashes(self.unresolved.clone(), &run.clock);
    }

    /// One round: routes again whatever clashes.
    fn reroute_clashes(&mut self, mut nets: Vec<usize>, rival_of: &BTreeMap<usize, Rival>, run: &mut Run) {
        run.random.shuffle(&mut nets);
        let jobs: Vec<(usize, Option<usize>)> =
            nets.into_iter().map(|net| (net, margin(&mut run.random))).collect();
        let costs = self.costs(if jobs.len() < FEW_NETS { Heuristic::Balanced } else { Heuristic::Weighted });
        let clock = &run.clock;
        let work = |router: &mut Router, &(net, margin): &(usize, Option<usize>)| {
            let costs = Costs { rival: rival_of.get(&net).copied(), ..costs.clone() };
            router.reroute_clashes(net, margin, &costs, clock).into_iter().collect()
        };
        self.workers.run(&jobs, Keep::Needed, work, |_| {});
    }
}

/// How far from its clashes a branch is routed again, or `None` for the whole branch.
fn margin(random: &mut Random) -> Option<usize> {
    if random.below(100) < WHOLE_BRANCH_PERCENT { None } else { Some(MARGINS[random.below(MARGINS.len())]) }
}

impl Router {
    fn draft_net(&mut self, net: usize, earlier: &[Piece], costs: &Costs, clock: &Clock) -> Arc<Route> {
        if earlier.is_empty() {
            self.follow_partner(net);
        } else {
            let grid = &self.problem.grid;
            let falloff = Falloff { free: grid.pitch / 2, end: 5 * grid.pitch, outside: OFF_EARLIER_ROUTE };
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
        for branch in &self.tasks[net].route.wiring.branches {
            let before = steps.len();
            steps.extend(
                self.clashes(net, branch).map(|step| [branch.nodes()[step], branch.nodes()[step + 1]]),
            );
            branches += usize::from(steps.len() > before);
        }
        (branches, steps)
    }

    /// Routes the clashing branches of a net again: whole, or only to `margin` track spacings on
    /// either side of their clashes.
    fn reroute_clashes(
        &mut self,
        net: usize,
        margin: Option<usize>,
        costs: &Costs,
        clock: &Clock,
    ) -> Option<Reroute> {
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
        let margin =
            (margin as Nm * self.problem.groups.track_spacing() / self.problem.grid.pitch) as usize + 2;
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
        let costs = self.costs(6, 0, None, Heuristic::Weighted);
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
