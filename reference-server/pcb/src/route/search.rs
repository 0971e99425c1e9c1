//! The cheapest path between two sets of nodes, searched from both ends.
//!
//! Pads are often enclosed by other tracks. A search from one end floods the whole board before it
//! pays to cross them at the other; from both ends, each side pays for its own.

use super::corridor::Corridor;
use super::grid::{DIAGONAL, DIRECTIONS, Grid, GridNode, STEP, Window};
use super::lattice::{Lattice, Load};
use super::obstacles::{ANYONE, Owner};
use super::prefetch::prefetch;
use super::queue::Queue;
use super::rivals::Rival;

/// How a node was reached: a direction, or one of these. A via adds the layer that it came from.
const SEED: u8 = 8;
const VIA: u8 = 9;
/// In the layer of a queued node, it marks the via at that node. Most are never looked at.
const QUEUED_VIA: u8 = 0x80;
/// How long before its turn a seed's memory is asked for.
const SEEDS_AHEAD: usize = 16;

/// Turns in eighths, and what they cost.
const TURNS: [(u8, u32); 5] = [(2, 30), (6, 30), (1, 6), (7, 6), (0, 0)];

/// After its ends have met, a search goes on for this percentage of its work so far, and a few nodes more.
const OVERTIME_PERCENT: u64 = 10;
const OVERTIME_NODES: u64 = 32;

/// What a search pays, in twentieths of a step.
#[derive(Clone, Debug)]
pub(super) struct Costs {
    /// By layer, for each of the four axes.
    pub steps: Vec<[u32; 4]>,
    pub via: u32,
    /// For each step too close to another net's route. `None` forbids that, and ignores history.
    pub congestion_cost: Option<u32>,
    pub rival: Option<Rival>,
    pub heuristic: Heuristic,
}

/// How a search trades the cheapest path for speed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Heuristic {
    /// Each end heads for the other, and counts the distance that is left a quarter more than it is.
    Weighted,
    /// The ends' estimates cancel, so they meet halfway. It finds cheaper paths with several times the work.
    Balanced,
}

impl Heuristic {
    /// In 32nds, how much the distance that is left counts, and how much that from the start is taken off.
    fn weights(self) -> [i32; 2] {
        match self {
            Self::Weighted => [40, 0],
            Self::Balanced => [18, 18],
        }
    }
}

impl Costs {
    pub const PLAIN_STEPS: [u32; 4] = [STEP, DIAGONAL, STEP, DIAGONAL];
}

pub(super) struct Request<'a> {
    pub lattice: &'a Lattice,
    pub costs: &'a Costs,
    pub via_cost: u32,
    pub corridor: &'a Corridor,
    pub owner: Owner,
    pub tag: u32,
    /// Bits for the layers of the grid that the net may use outside its necks.
    pub open_layers: u32,
    /// For each end, its nodes and what starting there costs.
    pub seeds: [&'a [(GridNode, u32)]; 2],
    /// A node of each end, which the other steers for.
    pub targets: [GridNode; 2],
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

#[derive(Clone)]
pub(super) struct Searcher {
    marks: Vec<[Visit; 2]>,
    queues: [Queue; 2],
    search: u16,
    best: (u32, Option<GridNode>),
    /// Keeps keys from being negative.
    bias: u32,
    /// Whether both ends have expanded one node.
    have_met: bool,
    /// For each end, the box round its seeds, and bits for the layers of those near its target.
    boxes: [Window; 2],
    end_layers: [u32; 2],
    /// By direction, what a step adds to the index of a node.
    strides: [isize; 8],
    /// Those of the heuristic.
    weights: [i32; 2],
    /// The nodes that this search has expanded.
    expanded: u64,
}

impl Searcher {
    pub fn new(grid: &Grid) -> Self {
        Self {
            marks: vec![[Visit::default(); 2]; grid.len()],
            queues: Default::default(),
            search: 0,
            best: (0, None),
            bias: 0,
            have_met: false,
            boxes: [grid.whole(); 2],
            end_layers: [0; 2],
            strides: DIRECTIONS.map(|(dx, dy)| isize::from(dy) * grid.columns as isize + isize::from(dx)),
            weights: [0; 2],
            expanded: 0,
        }
    }

    /// The path from the first set to the second, and its cost.
    pub fn find(&mut self, request: &Request) -> Option<(Vec<GridNode>, u32)> {
        self.start(request);
        let mut deadline = u64::MAX;
        while let (Some(first), Some(second)) = (self.queues[0].lowest_key(), self.queues[1].lowest_key()) {
            if deadline == u64::MAX && self.have_met {
                deadline = self.expanded + self.expanded * OVERTIME_PERCENT / 100 + OVERTIME_NODES;
            }
            let least_cost = match request.costs.heuristic {
                Heuristic::Weighted => first.max(second).saturating_sub(self.bias),
                Heuristic::Balanced => (first + second).saturating_sub(2 * self.bias),
            };
            if least_cost >= self.best.0 || self.expanded >= deadline {
                break;
            }
            if self.queues[1].len() < self.queues[0].len() {
                self.advance::<1>(request);
            } else {
                self.advance::<0>(request);
            }
        }
        let middle = self.best.1?;
        let mut path = self.trace(&request.lattice.grid, 0, middle);
        path.reverse();
        path.extend(&self.trace(&request.lattice.grid, 1, middle)[1..]);
        Some((path, self.best.0))
    }

    fn start(&mut self, request: &Request) {
        self.search = self.search.checked_add(1).unwrap_or_else(|| {
            self.marks.fill(Default::default());
            1
        });
        self.best = (request.limit, None);
        self.have_met = false;
        self.expanded = 0;
        self.weights = request.costs.heuristic.weights();
        let span = request.targets[0].distance(request.targets[1]) + request.via_cost;
        self.bias = span * self.weights[1] as u32 / 32 + 1;
        for side in [0, 1] {
            let nodes = || request.seeds[side].iter().map(|seed| seed.0);
            let near = nodes().filter(|node| node.distance(request.targets[side]) <= request.via_cost);
            self.end_layers[side] = near.fold(0, |layers, node| layers | 1 << node.layer);
            self.boxes[side] = Window::around(nodes());
        }
        for side in [0, 1] {
            self.queues[side].clear();
            let seeds = request.seeds[side];
            for (number, &(node, cost)) in seeds.iter().enumerate() {
                if let Some(&(later, _)) = seeds.get(number + SEEDS_AHEAD) {
                    prefetch(&self.marks, request.lattice.grid.index(later));
                }
                self.reach(request, side, node, request.lattice.grid.index(node), cost, SEED);
            }
        }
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
        let own = marks[side];
        let other = marks[1 - side];
        if own.search == self.search && (own.done || own.cost <= cost) {
            return;
        }
        marks[side] = Visit { cost, search: self.search, from, done: false };
        if other.search == self.search && cost + other.cost < self.best.0 {
            self.best = (cost + other.cost, Some(node));
        }
        self.queues[side].push(self.key(request, side, node, cost), node);
        // Most seeds are never expanded.
        if from == SEED {
            return;
        }
        let lattice = request.lattice;
        let ahead = self.strides[usize::from(from % 8)];
        for stride in [ahead, self.strides[2], self.strides[6]] {
            prefetch(&self.marks, index.wrapping_add_signed(stride));
            prefetch(&lattice.cells, index.wrapping_add_signed(stride));
        }
        prefetch(&lattice.sites, lattice.grid.site(node));
    }

    #[inline(always)]
    fn key(&self, request: &Request, side: usize, node: GridNode, cost: u32) -> u32 {
        let needs_via = |end: usize| self.end_layers[end] >> node.layer & 1 == 0;
        self.key_with_vias(request, side, node, cost, [needs_via(1 - side), needs_via(side)])
    }

    /// `vias` says whether the way ahead needs a via, and whether the way behind does.
    #[inline(always)]
    fn key_with_vias(
        &self,
        request: &Request,
        side: usize,
        node: GridNode,
        cost: u32,
        vias: [bool; 2],
    ) -> u32 {
        let ahead = node.distance(request.targets[1 - side]) + u32::from(vias[0]) * request.via_cost;
        let behind = node.distance(request.targets[side]) + u32::from(vias[1]) * request.via_cost;
        let estimate = ahead as i32 * self.weights[0] - behind as i32 * self.weights[1];
        (cost + self.bias).saturating_add_signed(estimate >> 5)
    }

    /// Expands a few nodes of one side.
    fn advance<const SIDE: usize>(&mut self, request: &Request) {
        for _ in 0..8 {
            let Some(node) = self.queues[SIDE].pop() else { break };
            if node.layer & QUEUED_VIA == 0 {
                self.expand(request, SIDE, node);
            } else {
                self.change_layer(request, SIDE, node.on(node.layer & !QUEUED_VIA));
            }
        }
    }

    #[inline(always)]
    fn expand(&mut self, request: &Request, side: usize, node: GridNode) {
        let index = request.lattice.grid.index(node);
        let mark = &mut self.marks[index][side];
        if std::mem::replace(&mut mark.done, true) {
            return;
        }
        let Visit { cost, from, .. } = *mark;
        let other = self.marks[index][1 - side];
        self.have_met |= other.done && other.search == self.search && self.best.1.is_some();
        if cost + self.boxes[1 - side].distance(node) >= self.best.0 {
            return;
        }
        self.expanded += 1;
        if from < SEED {
            for (turn, price) in TURNS {
                self.step(request, side, node, index, (from + turn) % 8, cost + price);
            }
        } else {
            for direction in 0..8 {
                self.step(request, side, node, index, direction, cost);
            }
        }
        let site = request.lattice.site(node);
        if from < VIA
            && (site.owner == ANYONE || site.owner == request.owner)
            && let Some(via) = request.via_cost(node)
            && cost + via < self.best.0
        {
            let must_return = self.end_layers[1 - side] == 1 << node.layer;
            let key = self.key_with_vias(request, side, node, cost + via, [must_return, true]);
            self.queues[side].push(key, node.on(node.layer | QUEUED_VIA));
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
        let axis = usize::from(direction % 4);
        let next_index = index.wrapping_add_signed(self.strides[usize::from(direction % 8)]);
        let known = self.marks[next_index][side];
        if known.search == self.search && known.cost <= cost + STEP {
            return;
        }
        let home = if direction < 4 { index } else { next_index };
        let holder = lattice.cell_for(home, axis, request.owner);
        if holder == home && request.open_layers >> node.layer & 1 == 0 {
            return;
        }
        let cell = &lattice.cells[holder];
        if cell.owner[axis] != ANYONE && cell.owner[axis] != request.owner {
            return;
        }
        let next = &lattice.cells[next_index];
        let Some(congestion) = request.congestion(cell.load[axis], next.history) else { return };
        let extra = congestion + u32::from(next.surcharge) + request.corridor.cost(next_index);
        let cost = cost + costs.steps[usize::from(node.layer)][axis] + extra;
        self.reach(request, side, node.step(usize::from(direction % 8)), next_index, cost, direction);
    }

    fn change_layer(&mut self, request: &Request, side: usize, node: GridNode) {
        let lattice = request.lattice;
        let Some(via) = request.via_cost(node) else { return };
        let cost = self.marks[lattice.grid.index(node)][side].cost + via;
        let detached = lattice.site(node).detached | 1 << node.layer;
        for layer in (0..lattice.grid.layers.len() as u8).filter(|layer| detached >> layer & 1 == 0) {
            let index = lattice.grid.index(node.on(layer));
            if request.open_layers >> layer & 1 == 1 || lattice.cells[index].neck != 0 {
                self.reach(request, side, node.on(layer), index, cost, VIA + node.layer);
            }
        }
    }
}

impl Request<'_> {
    /// What congestion adds to a step, or `None` if the step is forbidden.
    #[inline(always)]
    fn congestion(&self, load: Load, history: u16) -> Option<u32> {
        let conflicts = load.conflicts(self.tag);
        let history = u32::from(history);
        let Some(mut cost) = self.costs.congestion_cost else { return (conflicts == 0).then_some(0) };
        if conflicts == 0 {
            return Some(history);
        }
        if let Some(rival) = self.costs.rival
            && load.includes(rival.tag, self.tag)
        {
            cost = cost * rival.percent / 100;
        }
        Some(history + (conflicts.min(3) * cost * (history + 32) / 32).min(20_000))
    }

    /// The cost of a via from this node, at a site that no obstacle blocks.
    #[inline(always)]
    fn via_cost(&self, node: GridNode) -> Option<u32> {
        let grid = &self.lattice.grid;
        let site = self.lattice.site(node);
        if site.detached >> node.layer & 1 == 1 {
            return None;
        }
        let extra =
            self.congestion(site.load, site.history)? + self.corridor.cost(grid.len() + grid.site(node));
        Some(self.via_cost + 4 * extra)
    }
}
