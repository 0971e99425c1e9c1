//! The routes of all nets on one grid, and the moves that the passes are made of.

use super::gauge::Piece;
use super::grid::{Grid, GridNode, STEP, Window};
use super::lattice::{Lattice, Load};
use super::obstacles::{Obstacles, Owner};
use super::search::{Costs, History, Request, Searcher};
use super::terminal::Terminal;
use super::wiring::{Branch, End, Wiring};
use crate::board::{Net, Rules};

/// Long straight runs are loaded in pieces, to keep the windows round diagonals small.
const PIECE_STEPS: usize = 12;

pub(super) struct Task {
    pub net: Net,
    pub owner: Owner,
    /// The index of its lattice and its obstacles.
    pub gauge: usize,
    pub terminals: Vec<Terminal>,
    pub wiring: Wiring,
    /// Sorted. These are what the lattices are loaded with.
    pub pieces: Vec<Piece>,
}

impl Task {
    pub fn open(&self) -> usize {
        let components = self.wiring.components(self.terminals.len());
        (0..self.terminals.len())
            .filter(|&terminal| components[terminal] == terminal)
            .count()
            .saturating_sub(1)
    }
}

pub(super) struct Router {
    pub rules: Rules,
    pub grid: Grid,
    pub lattices: Vec<Lattice>,
    pub obstacles: Vec<Obstacles>,
    pub tasks: Vec<Task>,
    pub history: History,
    /// What a step too close to another net costs by now.
    pub rivalry: u32,
    pub searcher: Searcher,
    /// For each layer, whether a plane covers it that tracks should keep off.
    pub planes: Vec<bool>,
}

/// The nodes that a path may start from, and the terminal or branch that each is on.
#[derive(Default)]
struct Shore {
    seeds: Vec<(GridNode, u32)>,
    members: Vec<usize>,
}

impl Router {
    /// Connects what it can of a net at a total cost below `limit`.
    pub fn connect(&mut self, net: usize, costs: &Costs, mut limit: u32, mut go_on: impl FnMut() -> bool) {
        let mut stuck = Vec::new();
        while go_on() {
            let task = &self.tasks[net];
            let components = task.wiring.components(task.terminals.len());
            let mut sizes = vec![0; components.len()];
            let lengths = task
                .terminals
                .iter()
                .map(|it| it.nodes.len())
                .chain(task.wiring.branches.iter().map(|it| it.nodes.len()));
            lengths.zip(&components).for_each(|(length, &component)| sizes[component] += length);
            let live = || (0..task.terminals.len()).filter(|it| sizes[*it] > 0 && !stuck.contains(it));
            let Some(smallest) = live().min_by_key(|&it| sizes[it]).filter(|_| live().count() > 1) else {
                break;
            };
            let members = |own: bool| -> Vec<usize> {
                (0..components.len())
                    .filter(|&it| (components[it] == smallest) == own && !stuck.contains(&components[it]))
                    .collect()
            };
            match self.link(net, &members(true), &members(false), costs, limit) {
                Some(cost) => limit -= cost,
                None => stuck.push(smallest),
            }
        }
        self.commit(net);
    }

    /// Adds a branch from one set of terminals and branches to another, and returns its cost.
    fn link(
        &mut self,
        net: usize,
        own: &[usize],
        others: &[usize],
        costs: &Costs,
        limit: u32,
    ) -> Option<u32> {
        let source = self.shore(net, own, GridNode::default(), None);
        let extent = Window::around(source.seeds.iter().map(|seed| seed.0));
        let middle = GridNode {
            x: extent.min.x.midpoint(extent.max.x),
            y: extent.min.y.midpoint(extent.max.y),
            layer: 0,
        };
        let mut radius = 24 + i32::from((extent.max.x - extent.min.x).max(extent.max.y - extent.min.y));
        let target = loop {
            // Twice as far as the nearest copper takes in all that is worth trying first.
            if radius > 2 * Grid::MAX_SIDE as i32
                || !self.shore(net, others, middle, Some(radius)).seeds.is_empty()
            {
                break self.shore(net, others, middle, Some(2 * radius));
            }
            radius *= 2;
        };
        let found = self.search(net, [&source, &target], extent, costs, limit).map(|path| (path, target));
        let ((mut nodes, cost), target) = found.or_else(|| {
            let everything = costs.rivalry.map(|_| self.shore(net, others, middle, None))?;
            Some((self.search(net, [&source, &everything], extent, costs, limit)?, everything))
        })?;
        let task = &mut self.tasks[net];
        let ends = [&target, &source].map(|shore| {
            nodes.reverse();
            let tip = nodes[0];
            let member = shore.members[shore.seeds.iter().position(|seed| seed.0 == tip).unwrap_or(0)];
            let Some(branch) = member.checked_sub(task.terminals.len()) else { return End::Terminal(member) };
            let (end, joint) = task.wiring.tap(branch, tip);
            if joint != tip {
                nodes.insert(0, joint);
            }
            end
        });
        task.wiring.branches.push(Branch { nodes, ends: [ends[1], ends[0]] });
        Some(cost)
    }

    fn search(
        &mut self,
        net: usize,
        shores: [&Shore; 2],
        source: Window,
        costs: &Costs,
        limit: u32,
    ) -> Option<(Vec<GridNode>, u32)> {
        let there = shores[1].seeds.iter().min_by_key(|(node, cost)| source.distance(*node) + cost)?.0;
        let here = shores[0].seeds.iter().min_by_key(|(node, cost)| node.distance(there) + cost)?.0;
        let task = &self.tasks[net];
        self.searcher.find(&Request {
            lattice: &self.lattices[task.gauge],
            history: &self.history,
            costs,
            owner: task.owner,
            tag: Load::tag(task.owner),
            seeds: shores.map(|shore| &shore.seeds[..]),
            beacons: [here, there],
            limit,
        })
    }

    /// The nodes of these members, all or those within a radius of `middle`.
    fn shore(&self, net: usize, members: &[usize], middle: GridNode, radius: Option<i32>) -> Shore {
        let (task, radius) = (&self.tasks[net], radius.unwrap_or(i32::from(i16::MAX)));
        let is_near = |(node, _): &(GridNode, u32)| {
            i32::from(node.x.abs_diff(middle.x).max(node.y.abs_diff(middle.y))) <= radius
        };
        let mut shore = Shore::default();
        for &member in members {
            match member.checked_sub(task.terminals.len()).map(|branch| &task.wiring.branches[branch]) {
                None => shore
                    .seeds
                    .extend(task.terminals[member].band(middle.y, radius).iter().copied().filter(is_near)),
                Some(branch) => {
                    let attached = |node: &GridNode| {
                        self.lattices[task.gauge].site(*node).detached >> node.layer & 1 == 0
                    };
                    let barrels = branch
                        .vias()
                        .flat_map(|via| (0..self.grid.layers.len() as u8).map(move |layer| via.on(layer)));
                    let nodes = branch.nodes.iter().copied().chain(barrels.filter(attached));
                    shore.seeds.extend(nodes.map(|node| (node, 0)).filter(is_near));
                }
            }
            shore.members.resize(shore.seeds.len(), member);
        }
        shore
    }

    /// Brings the loads on the lattices into line with a net's wiring.
    pub fn commit(&mut self, net: usize) {
        let task = &mut self.tasks[net];
        let mut pieces = Vec::new();
        task.wiring.branches.iter().for_each(|branch| cut(branch, &self.lattices[task.gauge], &mut pieces));
        pieces.sort_unstable();
        pieces.dedup();
        let tag = Load::tag(task.owner);
        for (these, those, tag) in [(&task.pieces, &pieces, tag.wrapping_neg()), (&pieces, &task.pieces, tag)]
        {
            for piece in these.iter().filter(|piece| those.binary_search(piece).is_err()) {
                self.lattices.iter_mut().for_each(|lattice| lattice.load(piece, tag, &self.rules));
            }
        }
        task.pieces = pieces;
    }

    pub fn restore(&mut self, net: usize, wiring: Wiring) {
        self.tasks[net].wiring = wiring;
        self.commit(net);
    }

    /// The steps of a branch that come too close to another net, or whose hole is too close to one
    /// of its own.
    pub fn clashes<'a>(&'a self, net: usize, branch: &'a Branch) -> impl Iterator<Item = [GridNode; 2]> + 'a {
        let task = &self.tasks[net];
        let (lattice, tag) = (&self.lattices[task.gauge], Load::tag(task.owner));
        let spacing = lattice.gauge.via().holes_apart(lattice.gauge.via(), &self.rules) as f64;
        branch.steps().filter(move |&[a, b]| match a.direction_to(b) {
            Some(direction) => lattice.edge(a, direction).1.rivals(tag) > 0,
            None => {
                let (at, mut own_vias) =
                    (lattice.via_position(a), task.pieces.iter().take_while(|piece| piece.layer.is_none()));
                lattice.site(a).load.rivals(tag) > 0
                    || own_vias.any(|via| via.ends[0] != at && via.ends[0].distance(at) < spacing)
            }
        })
    }

    /// The numbers of a net's branches that clash.
    pub fn clashing(&self, net: usize) -> Vec<usize> {
        let branches = self.tasks[net].wiring.branches.iter().enumerate();
        branches
            .filter(|(_, branch)| self.clashes(net, branch).next().is_some())
            .map(|(index, _)| index)
            .collect()
    }

    /// Removes branches, given in rising order. The loads stay until the net is committed.
    pub fn rip(&mut self, net: usize, branches: &[usize]) {
        let wiring = &mut self.tasks[net].wiring;
        branches.iter().rev().for_each(|&branch| drop(wiring.branches.remove(branch)));
        wiring.prune();
    }

    /// A length in nanometres as a cost.
    pub fn cost_of(&self, length: i64) -> u32 {
        (length * i64::from(STEP) / self.grid.pitch) as u32
    }
}

/// Appends a branch's vias and straight runs.
fn cut(branch: &Branch, lattice: &Lattice, pieces: &mut Vec<Piece>) {
    let mut run = 0;
    for [a, b] in branch.steps() {
        if a.layer != b.layer {
            pieces.push(Piece {
                layer: None,
                ends: [lattice.via_position(a); 2],
                girth: lattice.gauge.via(),
            });
            continue;
        }
        let (from, to) = (lattice.position(a), lattice.position(b));
        let (layer, girth) =
            (Some(lattice.grid.layers[usize::from(a.layer)]), lattice.gauge.track(lattice.width(a, b)));
        match pieces.last_mut() {
            Some(last)
                if (1..PIECE_STEPS).contains(&run)
                    && (last.layer, last.girth, last.ends[1]) == (layer, girth, from)
                    && (to - from) * run as i64 == from - last.ends[0] =>
            {
                (last.ends[1], run) = (to, run + 1)
            }
            _ => {
                pieces.push(Piece { layer, ends: [from, to], girth });
                run = 1;
            }
        }
    }
}
