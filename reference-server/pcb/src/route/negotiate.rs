//! Negotiated routing: nets may overlap at a price, which rises where they keep doing so, until
//! each has found a way of its own.

use super::grid::Window;
use super::guide::Guide;
use super::router::Router;
use super::search::Costs;
use super::wiring::Wiring;
use super::{Phase, Run};

/// What a step too close to another net costs at first, and at most.
pub(super) const FIRST_RIVALRY: u32 = 30;
const MAX_RIVALRY: u32 = 300;
/// In percent, from round to round.
const RIVALRY_GROWTH: u32 = 130;
/// Vias are cheap while nets compete, and preferred directions keep channels open. Both are undone
/// when the result is improved. See [`Router::costs`] for their units.
const VIA_SPACINGS: i64 = 12;
const AGAINST_THE_GRAIN: u32 = 30;
/// See [`Costs::greed`].
const GREED: i32 = 18;
/// What each clash adds to the price of its place, and the most that all can add.
const HISTORY_STEP: u16 = 8;
const MAX_HISTORY: u16 = 4_000;
/// Rounds without progress before giving up: the first number at least, the second if they are cheap.
const PATIENCE: [usize; 2] = [25, 250];

/// The best state so far.
struct Record {
    trouble: usize,
    round: usize,
    work: u64,
    wirings: Vec<Wiring>,
}

impl Router {
    /// `via` is in track spacings. `against` is the extra percentage for running across a layer's
    /// preferred direction.
    pub fn costs(&self, via: i64, against: u32, rivalry: Option<u32>) -> Costs {
        let steps = |(layer, &is_plane): (usize, &bool)| {
            let [along_x, along_y] = if layer % 2 == 0 { [0, against] } else { [against, 0] };
            let extra = [along_x, against / 2, along_y, against / 2];
            let base = if is_plane { 250 } else { 100 };
            std::array::from_fn(|axis| Costs::PLAIN_STEPS[axis] * (base + extra[axis]) / 100)
        };
        Costs {
            steps: self.planes.iter().enumerate().map(steps).collect(),
            via: self.cost_of(via * self.lattices[0].gauge.spacing()),
            rivalry,
            greed: GREED,
        }
    }

    fn bargaining_costs(&self) -> Costs {
        self.costs(VIA_SPACINGS, AGAINST_THE_GRAIN, Some(self.rivalry))
    }

    pub fn open(&self) -> usize {
        self.tasks.iter().map(|task| task.open()).sum()
    }

    /// Connects every net, small ones first, whatever it runs into. What stays open is walled in.
    pub fn draft(&mut self, run: &mut Run, guide: Option<&Guide>) {
        let mut order: Vec<usize> = (0..self.tasks.len()).collect();
        run.random.shuffle(&mut order);
        order.sort_by_cached_key(|&net| {
            let first_nodes = self.tasks[net].terminals.iter().filter_map(|it| Some(it.nodes.first()?.0));
            let extent = Window::around(first_nodes);
            extent.min.distance(extent.max)
        });
        self.rivalry = guide.map_or(self.rivalry, |guide| guide.rivalry);
        let (costs, mut open) = (self.bargaining_costs(), self.open());
        if guide.is_some() {
            self.fence_all();
        }
        run.report(Phase::Routing, open);
        for net in order {
            let pieces = guide.map_or(&[][..], |guide| &guide.pieces[net]);
            open -= self.tasks[net].open();
            self.along(pieces, |router| router.connect(net, &costs, u32::MAX, || run.may_search()));
            open += self.tasks[net].open();
            run.report(Phase::Routing, open);
        }
        if guide.is_some() {
            self.history.clear();
        }
    }

    /// Routes until nothing clashes, or progress or time has run out. Then nothing clashes either.
    pub fn negotiate(&mut self, run: &mut Run) {
        let mut order: Vec<usize> = (0..self.tasks.len()).collect();
        let mut best: Option<Record> = None;
        for round in 0.. {
            let clashes: usize = order.iter().map(|&net| self.clashing(net).len()).sum();
            let (trouble, work) = (clashes + 2 * self.open(), self.searcher.work);
            run.report(Phase::Routing, trouble.div_ceil(2));
            if best.as_ref().is_none_or(|best| trouble < best.trouble) {
                let wirings = self.tasks.iter().map(|task| task.wiring.clone()).collect();
                best = Some(Record { trouble, round, work, wirings });
            }
            let is_stalled = |best: &Record| {
                let is_cheap = work - best.work < best.work / 4 + 1_000_000;
                round > best.round + PATIENCE[usize::from(is_cheap)]
            };
            if clashes == 0 || !run.may_search() || best.as_ref().is_some_and(is_stalled) {
                break;
            }
            self.rivalry = (self.rivalry * RIVALRY_GROWTH / 100).min(MAX_RIVALRY);
            run.random.shuffle(&mut order);
            self.bargain(&order, run);
        }
        for (net, wiring) in best.into_iter().flat_map(|best| best.wirings).enumerate() {
            self.restore(net, wiring);
        }
        self.settle(run);
    }

    /// One round: routes again whatever clashes.
    fn bargain(&mut self, order: &[usize], run: &Run) {
        let costs = self.bargaining_costs();
        for &net in order.iter().take_while(|_| run.may_search()) {
            let clashing = self.clashing(net);
            if !clashing.is_empty() {
                self.remember(net, &clashing);
                self.rip(net, &clashing);
                self.connect(net, &costs, u32::MAX, || run.may_search());
            }
        }
    }

    /// Makes the places where these branches clash dearer for everyone.
    fn remember(&mut self, net: usize, branches: &[usize]) {
        let wiring = &self.tasks[net].wiring;
        let steps: Vec<_> = branches.iter().flat_map(|&it| self.clashes(net, &wiring.branches[it])).collect();
        for [a, b] in steps {
            let history = if a.layer == b.layer {
                &mut self.history.nodes[self.grid.index(b)]
            } else {
                &mut self.history.sites[self.grid.site(a)]
            };
            *history = (*history + HISTORY_STEP).min(MAX_HISTORY);
        }
    }

    /// Ends all clashes by taking out the worst branches, and puts back those that then find a way.
    fn settle(&mut self, run: &mut Run) {
        let mut nets: Vec<usize> =
            (0..self.tasks.len()).filter(|&net| !self.clashing(net).is_empty()).collect();
        let weight =
            |net: usize| self.tasks[net].wiring.branches.iter().map(|it| self.clashes(net, it).count()).max();
        nets.sort_by_cached_key(|&net| std::cmp::Reverse(weight(net)));
        for &net in &nets {
            self.rip(net, &self.clashing(net));
            self.commit(net);
        }
        self.fill_gaps(nets.into_iter().rev(), run);
    }

    /// Connects what it can of these nets without coming too close to any other.
    pub fn fill_gaps(&mut self, nets: impl Iterator<Item = usize>, run: &Run) {
        let costs = self.costs(6, 0, None);
        for net in nets {
            self.connect(net, &costs, u32::MAX, || run.may_finish());
            self.rip(net, &self.clashing(net));
            self.commit(net);
        }
    }
}
