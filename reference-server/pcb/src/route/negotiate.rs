//! Negotiated routing: nets may overlap at a price, which rises where they keep doing so, until
//! each has found a way of its own.

use super::grid::Window;
use super::router::Router;
use super::search::Costs;
use super::wiring::Wiring;
use super::{Phase, Run, tune};

impl Router {
    /// `against` is the extra percentage for running across a layer's preferred direction.
    pub fn costs(&self, via: i64, against: u32, rivalry: Option<u32>) -> Costs {
        let steps = |(layer, &is_plane): (usize, &bool)| {
            let extra = if layer % 2 == 0 {
                [0, against / 2, against, against / 2]
            } else {
                [against, against / 2, 0, against / 2]
            };
            std::array::from_fn(|axis| {
                Costs::PLAIN_STEPS[axis] * (100 + extra[axis] + if is_plane { 150 } else { 0 }) / 100
            })
        };
        Costs {
            steps: self.planes.iter().enumerate().map(steps).collect(),
            via: self.cost_of(via),
            rivalry,
            greed: tune("GREED", 18) as i32,
        }
    }

    pub fn open(&self) -> usize {
        self.tasks.iter().map(|task| task.open()).sum()
    }

    /// Routes until nothing clashes, or progress or time has run out. Then nothing clashes either.
    pub fn negotiate(&mut self, run: &mut Run, patience: usize) {
        let mut order: Vec<usize> = (0..self.tasks.len()).collect();
        run.random.shuffle(&mut order);
        order.sort_by_cached_key(|&net| {
            let extent =
                Window::around(self.tasks[net].terminals.iter().filter_map(|it| Some(it.nodes.first()?.0)));
            extent.min.distance(extent.max)
        });
        let mut best: Option<(usize, usize, Vec<Wiring>)> = None;
        let mut rivalry = tune("P0", 10) as f64;
        for round in 0.. {
            let spacing = self.lattices[0].gauge.width + self.lattices[0].gauge.clearance;
            let via = (tune("VIA", 40) as f64 * (tune("VDEC", 100) as f64 / 100.0).powi(round as i32))
                .max(tune("VMIN", 10) as f64);
            let costs =
                self.costs((via * spacing as f64) as i64, tune("DIR", 30) as u32, Some(rivalry as u32));
            for &net in &order {
                let clashing = self.clashing(net);
                if round == 0 || !clashing.is_empty() {
                    self.remember(net, &clashing);
                    self.rip(net, &clashing);
                    self.connect(net, &costs, u32::MAX, || run.may_search());
                }
                if !run.may_search() {
                    break;
                }
            }
            let clashes: usize = order.iter().map(|&net| self.clashing(net).len()).sum();
            let trouble = clashes + 2 * self.open();
            if tune("V", 0) > 0 && round % tune("V", 0) as usize == 0 {
                eprintln!(
                    "round {round} clashes {clashes} open {} work {}M {:.1?}",
                    self.open(),
                    self.searcher.work / 1000000,
                    run.start.elapsed()
                );
            }
            run.report(Phase::Routing, trouble / 2);
            if best.as_ref().is_none_or(|best| trouble < best.0) {
                best = Some((trouble, round, self.tasks.iter().map(|task| task.wiring.clone()).collect()));
            }
            if clashes == 0
                || !run.may_search()
                || best.as_ref().is_some_and(|best| round > best.1 + patience)
            {
                break;
            }
            rivalry = (rivalry * tune("PG", 120) as f64 / 100.0).min(tune("PMAX", 300) as f64);
            run.random.shuffle(&mut order);
        }
        for (net, wiring) in best.into_iter().flat_map(|best| best.2).enumerate() {
            self.restore(net, wiring);
        }
        self.settle(run);
    }

    /// Makes the places where these branches clash dearer for everyone.
    fn remember(&mut self, net: usize, branches: &[usize]) {
        let steps: Vec<_> = branches
            .iter()
            .flat_map(|&branch| self.clashes(net, &self.tasks[net].wiring.branches[branch]))
            .collect();
        let step = tune("H", 8) as u16;
        for [a, b] in steps {
            let history = if a.layer == b.layer {
                &mut self.history.nodes[self.grid.index(b)]
            } else {
                &mut self.history.sites[self.grid.site(a)]
            };
            *history = (*history + step).min(4_000);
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
        let costs = self.costs(4_000_000, 0, None);
        for &net in nets.iter().rev() {
            self.connect(net, &costs, u32::MAX, || run.may_finish());
            self.rip(net, &self.clashing(net));
            self.commit(net);
        }
    }
}
