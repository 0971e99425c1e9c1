//! Which edges and via sites of a lattice are too close to a shape: an obstacle, or a new piece.

use rayon::prelude::*;

use super::grid::{GridNode, Window};
use super::groups::Groups;
use super::lattice::Lattice;
use super::measure::{CentreLine, Measure, Sample, edges_within};
use super::obstacles::{ANYONE, NOBODY, Obstacle, Obstacles, Owner};
use super::prefetch::{prefetch, prefetch_all};
use super::sizes::{CrossSection, Piece};
use crate::board::Layers;
use crate::geometry::Nm;

/// What lying off the grid adds to the cost of a step.
const OFF_GRID: u16 = 3;
/// How many obstacles are measured side by side before what they block is noted, to bound memory.
const OBSTACLES_AT_ONCE: usize = 1_024;

/// So many rows of a window are asked for at once. That is all of those round a piece.
const ROWS_AHEAD: usize = 32;

/// All that a piece comes too close to. It is measured once, however often the piece is laid and lifted.
#[derive(Debug, Default)]
pub(super) struct Coverage {
    /// For each lattice, the [cells with their edges](cell_edges) and then the numbers of sites.
    numbers: Vec<u32>,
    /// For each lattice, where those two lists end.
    ends: Vec<[usize; 2]>,
}

impl Coverage {
    pub fn new(piece: &Piece, lattices: &[Lattice], groups: &Groups) -> Self {
        let line = CentreLine::new(piece.ends);
        let local = groups.local_clearance(piece);
        let mut numbers = Vec::with_capacity(128 * lattices.len());
        let mut ends = Vec::with_capacity(lattices.len());
        for (group, lattice) in lattices.iter().enumerate() {
            let gap = groups.apart(piece.section, CrossSection::track(0, group), local);
            lattice.edges_near(&line, piece.layers(), gap, &mut numbers);
            let edges_end = numbers.len();
            lattice.sites_near(
                &line,
                groups.apart(piece.section, lattice.sizes.via(group), local),
                &mut numbers,
            );
            ends.push([edges_end, numbers.len()]);
        }
        Self { numbers, ends }
    }

    /// Adds the piece to the loads round it, or with the negated tag takes it away again.
    pub fn load(&self, lattices: &mut [Lattice], tag: u32) {
        let mut start = 0;
        for (lattice, &[edges_end, sites_end]) in lattices.iter_mut().zip(&self.ends) {
            for &entry in &self.numbers[start..edges_end] {
                let (cell, masks) = cell_edges(entry);
                for (load, mask) in lattice.cells[cell].load.iter_mut().zip(masks) {
                    load.add(tag & mask);
                }
            }
            for &site in &self.numbers[edges_end..sites_end] {
                lattice.sites[site as usize].load.add(tag);
            }
            start = sites_end;
        }
    }
}

fn claim(owner: &mut Owner, by: Owner) {
    *owner = if *owner == ANYONE || *owner == by { by } else { NOBODY };
}

impl Lattice {
    /// Closes what the obstacles block. Nodes must not move afterwards.
    pub fn block(&mut self, obstacles: &Obstacles) {
        for some in obstacles.all.chunks(OBSTACLES_AT_ONCE) {
            let blocked: Vec<[Vec<u32>; 3]> = some.par_iter().map(|it| self.blocked_by(it)).collect();
            for (obstacle, [edges, sites, sites_of_any_net]) in some.iter().zip(blocked) {
                for (cell, masks) in edges.into_iter().map(cell_edges) {
                    for (owner, mask) in self.cells[cell].owner.iter_mut().zip(masks) {
                        if mask != 0 {
                            claim(owner, obstacle.owner);
                        }
                    }
                }
                for site in sites {
                    claim(&mut self.sites[site as usize].owner, obstacle.owner);
                }
                for site in sites_of_any_net {
                    self.sites[site as usize].owner = NOBODY;
                }
            }
        }
        for layer in 0..self.grid.layers.len() as u8 {
            self.close_rim(layer);
            self.note_shifts(layer);
        }
    }

    /// The edges and the sites that only the obstacle's owner can use, and the sites that no net can.
    fn blocked_by(&self, obstacle: &Obstacle) -> [Vec<u32>; 3] {
        let mut blocked = [Vec::new(), Vec::new(), Vec::new()];
        if let Some(gap) = obstacle.to_track {
            self.edges_near(&obstacle.outline, obstacle.layers, gap, &mut blocked[0]);
        }
        if let Some(reach) = obstacle.to_via {
            self.sites_near(&obstacle.outline, reach, &mut blocked[1]);
        }
        if let Some(reach) = obstacle.to_any_via {
            self.sites_near(&obstacle.outline, reach, &mut blocked[2]);
        }
        blocked
    }

    fn close_rim(&mut self, layer: u8) {
        let last = self.grid.whole().max;
        let rows = (0..=last.x).flat_map(|x| [(x, 0), (x, last.y)]);
        for (x, y) in rows.chain((0..=last.y).flat_map(|y| [(0, y), (last.x, y)])) {
            let node = GridNode { x, y, layer };
            for edge in 0..4 {
                self.close_edge(node, edge);
                if self.grid.whole().contains(node.step(edge + 4)) {
                    self.close_edge(node.step(edge + 4), edge);
                }
            }
        }
    }

    fn close_edge(&mut self, node: GridNode, edge: usize) {
        let index = self.grid.index(node);
        let necks: Vec<usize> = self.necks_at(index).map(|(cell, _)| cell).collect();
        for cell in necks.into_iter().chain([index]) {
            self.cells[cell].owner[edge] = NOBODY;
        }
    }

    /// Prices the nodes that lie off the grid, and detaches those that are not well inside their via.
    fn note_shifts(&mut self, layer: u8) {
        let first = usize::from(layer) * self.sites.len();
        let diameter = self.sizes.via_diameter as f64;
        for (index, site) in (first..).zip(&mut self.sites) {
            let shape = self.shapes[index];
            if shape.shift != Default::default() {
                self.cells[index].surcharge = OFF_GRID;
            }
            if shape.shift != site.shift {
                let stub = site.shift.offset().distance(shape.shift.offset());
                if 2.0 * stub + f64::from(shape.width).min(diameter / 3.0) > diameter {
                    site.detached |= 1 << layer;
                }
            }
        }
    }

    fn sites_near(&self, shape: &impl Measure, reach: Nm, found: &mut Vec<u32>) {
        let limit = ((reach + shape.radius()) as f64 - 1.0).powi(2);
        let window = self.grid.window(shape.bounds().inflated(reach + self.grid.pitch / 2));
        let Window { min, max } = window;
        for y in (min.y..=max.y).take(ROWS_AHEAD) {
            let first = self.grid.site(GridNode { y, ..min });
            prefetch_all(&self.sites, first..first + window.columns());
        }
        for y in min.y..=max.y {
            for x in min.x..=max.x {
                let node = GridNode { x, y, layer: 0 };
                if shape.sample(self.via_position(node), reach).squared < limit {
                    found.push(self.grid.site(node) as u32);
                }
            }
        }
    }

    /// Appends an [entry](cell_edges) for each cell with an edge whose track would come within `gap` of the shape.
    fn edges_near(&self, shape: &impl Measure, layers: Layers, gap: Nm, found: &mut Vec<u32>) {
        let horizon = gap + (self.widest + 1) / 2 + 2 * self.grid.pitch;
        let window = self.grid.window(shape.bounds().inflated(horizon));
        let columns = window.columns();
        let mut samples = vec![Sample::NONE; 2 * (columns + 2)];
        // Each has an unused sample at either end, so that every node has neighbours.
        let (mut row, mut next_row) = samples.split_at_mut(columns + 2);
        for layer in self.grid.layers_in(layers) {
            for y in (window.min.y..=window.max.y).take(ROWS_AHEAD) {
                let first = self.grid.index(GridNode { x: window.min.x, y, layer });
                prefetch_all(&self.shapes, first..first + columns);
            }
            next_row.fill(Sample::NONE);
            for y in window.min.y - 1..=window.max.y {
                std::mem::swap(&mut row, &mut next_row);
                if y < window.max.y {
                    let first = GridNode { x: window.min.x, y: y + 1, layer };
                    self.sample_row(shape, first, horizon, &mut next_row[1..=columns]);
                } else {
                    next_row.fill(Sample::NONE);
                }
                if y >= window.min.y {
                    let first = self.grid.index(GridNode { x: window.min.x, y, layer });
                    self.edges_of_row(shape, first, [row, next_row], gap, found);
                }
            }
        }
    }

    #[inline(always)]
    fn sample_row(&self, shape: &impl Measure, first: GridNode, horizon: Nm, samples: &mut [Sample]) {
        let likely_near = ((horizon - self.grid.pitch + shape.radius()) as f64).powi(2);
        let mut on_grid = self.grid.point(first);
        let start = self.grid.index(first);
        for ((index, node), sample) in (start..).zip(&self.shapes[start..]).zip(samples) {
            *sample = shape.sample(on_grid + node.shift.offset(), horizon);
            if sample.squared < likely_near {
                prefetch(&self.cells, index);
            }
            on_grid.x += self.grid.pitch;
        }
    }

    /// `first` is the index of the first node of the upper row.
    #[inline(always)]
    fn edges_of_row(
        &self,
        shape: &impl Measure,
        first: usize,
        rows: [&[Sample]; 2],
        gap: Nm,
        found: &mut Vec<u32>,
    ) {
        let reach = |width: u32| gap + Nm::from(width + 1) / 2 - 1;
        // No edge is longer than four pitches, so its middle is at most this much nearer than its ends.
        let slack = ((2 * self.grid.pitch) as f64).powi(2);
        for (index, ([_, from, right], [below_left, below, below_right])) in
            (first..).zip(rows[0].array_windows().zip(rows[1].array_windows()))
        {
            let ends = [right, below_right, below, below_left];
            let full = reach(self.shapes[index].width);
            let beyond = ((full + shape.radius()) as f64).powi(2) + slack;
            if from.squared >= beyond && ends.iter().all(|end| end.squared >= beyond) {
                continue;
            }
            let near = edges_within(shape, from, ends, full);
            if near == 0 {
                continue;
            }
            push_edges(index, near, found);
            for (cell, neck) in self.necks_at(index) {
                push_edges(cell, edges_within(shape, from, ends, reach(neck.width)), found);
            }
        }
    }
}

#[inline(always)]
fn push_edges(cell: usize, edges: u32, found: &mut Vec<u32>) {
    if edges != 0 {
        found.push((cell as u32) << 4 | edges);
    }
}

/// An entry holds the index of a cell above one bit for each of its edges. This gives that index, and
/// each bit as a mask, with which one vector instruction changes all four edges.
#[inline(always)]
fn cell_edges(entry: u32) -> (usize, [u32; 4]) {
    (entry as usize >> 4, [1, 2, 4, 8].map(|bit| if entry & bit == 0 { 0 } else { u32::MAX }))
}
