//! The cheapest path between two sets of nodes, searched from both ends.
//!
//! Pads are often fenced in by other tracks. A search from one end floods the whole board before it
//! pays to cross the fence at the other; from both ends, each side pays for its own.

use super::grid::{DIAGONAL, Grid, GridNode, STEP};
use super::lattice::{Lattice, Shift};
use super::obstacles::{ANYONE, Owner};
use super::queue::Queue;

/// How a node was reached: a direction, or one of these. A via adds the layer that it came from.
const SEED: u8 = 8;
const VIA: u8 = 9;

/// Turns in eighths, and what they cost.
const TURNS: [(u8, u32); 5] = [(2, 30), (6, 30), (1, 6), (7, 6), (0, 0)];
const OFF_GRID: u32 = 3;

/// What a search pays, in twentieths of a step.
#[derive(Clone, Debug)]
pub(super) struct Costs {
    /// By layer, for each of the four axes.
    pub steps: Vec<[u32; 4]>,
    pub via: u32,
    /// For each step too close to another net's route. `None` forbids that, and ignores history.
    pub rivalry: Option<u32>,
    /// In sixteenths. Above 16 the search is quicker and may miss the cheapest path.
    pub greed: i32,
}

impl Costs {
    pub const PLAIN_STEPS: [u32; 4] = [STEP, DIAGONAL, STEP, DIAGONAL];
}

/// Where routes have clashed before, for tracks by node and for vias by site.
pub(super) struct History {
    pub nodes: Vec<u16>,
    pub sites: Vec<u16>,
}

impl History {
    pub fn clear(&mut self) {
        self.nodes.fill(0);
        self.sites.fill(0);
    }
}

pub(super) struct Request<'a> {
    pub lattice: &'a Lattice,
    pub history: &'a History,
    pub costs: &'a Costs,
    pub owner: Owner,
    pub tag: u32,
    /// For each end, its nodes and what starting there costs.
    pub seeds: [&'a [(GridNode, u32)]; 2],
    /// A node of each end, which the other steers for.
    pub beacons: [GridNode; 2],
    /// Paths that cost this much are of no use.
    pub limit: u32,
}

#[derive(Clone, Copy, Default)]
struct Visit {
    cost: u32,
    /// Valid only in the search with this number.
    search: u16,
    from: u8,
    done: bool,
}

pub(super) struct Searcher {
    marks: Vec<[Visit; 2]>,
    queues: [Queue; 2],
    search: u16,
    best: (u32, Option<GridNode>),
    /// Nodes expanded so far. Unlike time, it is the same in every run.
    pub work: u64,
}

impl Searcher {
    pub fn new(grid: &Grid) -> Self {
        Self {
            marks: vec![[Visit::default(); 2]; grid.len()],
            queues: Default::default(),
            search: 0,
            best: (0, None),
            work: 0,
        }
    }

    /// The path from the first set to the second, and its cost.
    pub fn find(&mut self, request: &Request) -> Option<(Vec<GridNode>, u32)> {
        self.search = self.search.checked_add(1).unwrap_or_else(|| {
            self.marks.fill(Default::default());
            1
        });
        self.best = (request.limit, None);
        let bias = request.bias();
        for side in [0, 1] {
            self.queues[side].clear();
            for &(node, cost) in request.seeds[side] {
                self.reach(request, side, node, request.lattice.grid.index(node), cost, SEED);
            }
        }
        while let (Some(first), Some(second)) = (self.queues[0].lowest_key(), self.queues[1].lowest_key()) {
            if first + second >= self.best.0.saturating_add(2 * bias) {
                break;
            }
            let side = usize::from(self.queues[1].len() < self.queues[0].len());
            for _ in 0..8 {
                let Some(node) = self.queues[side].pop() else { break };
                self.expand(request, side, node);
            }
        }
        let middle = self.best.1?;
        let mut path = self.trace(&request.lattice.grid, 0, middle);
        path.reverse();
        path.extend(&self.trace(&request.lattice.grid, 1, middle)[1..]);
        Some((path, self.best.0))
    }

    fn trace(&self, grid: &Grid, side: usize, start: GridNode) -> Vec<GridNode> {
        let before = |&node: &GridNode| match self.marks[grid.index(node)][side].from {
            SEED => None,
            direction @ ..SEED => Some(node.step(usize::from(direction + 4) % 8)),
            via => Some(node.on(via - VIA)),
        };
        std::iter::successors(Some(start), before).collect()
    }

    #[inline(always)]
    fn reach(&mut self, request: &Request, side: usize, node: GridNode, index: usize, cost: u32, from: u8) {
        let marks = &mut self.marks[index];
        let (own, other) = (marks[side], marks[1 - side]);
        if own.search == self.search && (own.done || own.cost <= cost) {
            return;
        }
        marks[side] = Visit { cost, search: self.search, from, done: false };
        if other.search == self.search && cost + other.cost < self.best.0 {
            self.best = (cost + other.cost, Some(node));
        }
        self.queues[side]
            .push((cost + request.bias()).saturating_add_signed(request.potential(side, node)), node);
    }

    #[inline]
    fn expand(&mut self, request: &Request, side: usize, node: GridNode) {
        let index = request.lattice.grid.index(node);
        let mark = &mut self.marks[index][side];
        if std::mem::replace(&mut mark.done, true) {
            return;
        }
        let Visit { cost, from, .. } = *mark;
        self.work += 1;
        if from < SEED {
            for (turn, price) in TURNS {
                self.step(request, side, node, index, (from + turn) % 8, cost + price);
            }
        } else {
            (0..8).for_each(|direction| self.step(request, side, node, index, direction, cost));
        }
        if from < VIA {
            self.change_layer(request, side, node, cost);
        }
    }

    #[inline(always)]
    fn step(
        &mut self,
        request: &Request,
        side: usize,
        node: GridNode,
        index: usize,
        direction: u8,
        cost: u32,
    ) {
        let Request { lattice, costs, .. } = request;
        let (next, axis) = (node.step(direction.into()), usize::from(direction % 4));
        let next_index = index.wrapping_add_signed(
            isize::from(next.y - node.y) * lattice.grid.columns as isize + isize::from(next.x - node.x),
        );
        let known = self.marks[next_index][side];
        if known.search == self.search && known.cost <= cost + STEP {
            return;
        }
        let cell = &lattice.cells[if direction < 4 { index } else { next_index }];
        if cell.owner[axis] != ANYONE && cell.owner[axis] != request.owner {
            return;
        }
        let Some(toll) = request.toll(cell.load[axis].rivals(request.tag), request.history.nodes[next_index])
        else {
            return;
        };
        let off_grid = if cell.shift == Shift::default() { 0 } else { OFF_GRID };
        self.reach(
            request,
            side,
            next,
            next_index,
            cost + costs.steps[usize::from(node.layer)][axis] + toll + off_grid,
            direction,
        );
    }

    #[inline]
    fn change_layer(&mut self, request: &Request, side: usize, node: GridNode, cost: u32) {
        let (grid, site) = (&request.lattice.grid, request.lattice.site(node));
        if (site.owner != ANYONE && site.owner != request.owner) || site.detached >> node.layer & 1 == 1 {
            return;
        }
        let Some(toll) = request.toll(site.load.rivals(request.tag), request.history.sites[grid.site(node)])
        else {
            return;
        };
        let cost = cost + request.costs.via + 4 * toll;
        for layer in (0..grid.layers.len() as u8)
            .filter(|&layer| layer != node.layer && site.detached >> layer & 1 == 0)
        {
            self.reach(request, side, node.on(layer), grid.index(node.on(layer)), cost, VIA + node.layer);
        }
    }
}

impl Request<'_> {
    /// What congestion adds to a step, or `None` if the step is forbidden.
    #[inline(always)]
    fn toll(&self, rivals: u32, history: u16) -> Option<u32> {
        let history = u32::from(history);
        match self.costs.rivalry {
            None => (rivals == 0).then_some(0),
            Some(rivalry) => Some(history + (rivals.min(3) * rivalry * (history + 32) / 32).min(20_000)),
        }
    }

    /// The two sides' potentials cancel, so the search can stop when their lowest keys add up to
    /// the best path found.
    #[inline(always)]
    fn potential(&self, side: usize, node: GridNode) -> i32 {
        let [behind, ahead] = [side, 1 - side].map(|end| node.distance(self.beacons[end]) as i32);
        ((ahead - behind) * self.costs.greed) >> 5
    }

    /// Keeps keys from being negative.
    #[inline(always)]
    fn bias(&self) -> u32 {
        self.beacons[0].distance(self.beacons[1]) * self.costs.greed as u32 / 32 + 1
    }
}
