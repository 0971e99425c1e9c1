//! Which edges and via sites of a lattice are too close to a shape: an obstacle, or a new piece.

use rayon::prelude::*;

use super::grid::{DIRECTIONS, GridNode, Window};
use super::groups::Groups;
use super::lattice::Lattice;
use super::obstacles::{ANYONE, NOBODY, Obstacle, Obstacles, Owner};
use super::sizes::{CrossSection, Piece};
use crate::board::Layers;
use crate::geometry::{Nm, Point, Shape};

/// What lying off the grid adds to the cost of a step.
const OFF_GRID: u16 = 3;
/// How many obstacles are measured side by side before what they block is noted, to bound memory.
const OBSTACLES_AT_ONCE: usize = 1_024;

/// All that a piece comes too close to. It is measured once, however often the piece is laid and lifted.
#[derive(Debug, Default)]
pub(super) struct Coverage {
    /// For each lattice, the numbers of edges and then those of sites.
    numbers: Vec<u32>,
    /// For each lattice, where those two lists end.
    ends: Vec<[usize; 2]>,
}

impl Coverage {
    pub fn new(piece: &Piece, lattices: &[Lattice], groups: &Groups) -> Self {
        let line = piece.centre_line();
        let local = groups.local_clearance(piece);
        let mut numbers = Vec::with_capacity(128 * lattices.len());
        let mut ends = Vec::with_capacity(lattices.len());
        for (group, lattice) in lattices.iter().enumerate() {
            let gap = groups.apart(piece.section, CrossSection::track(0, group), local);
            lattice.edges_near(&line, piece.layers(), gap, &mut numbers);
            let edges_end = numbers.len();
            lattice.sites_near(&line, groups.apart(piece.section, lattice.sizes.via(group), local), &mut numbers);
            ends.push([edges_end, numbers.len()]);
        }
        Self { numbers, ends }
    }

    /// Adds the piece to the loads round it, or with the negated tag takes it away again.
    pub fn load(&self, lattices: &mut [Lattice], tag: u32) {
        let mut start = 0;
        for (lattice, &[edges_end, sites_end]) in lattices.iter_mut().zip(&self.ends) {
            for &edge in &self.numbers[start..edges_end] {
                lattice.cells[edge as usize / 4].load[edge as usize % 4].add(tag);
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
                for edge in edges {
                    claim(&mut self.cells[edge as usize / 4].owner[edge as usize % 4], obstacle.owner);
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
            self.edges_near(&obstacle.shape, obstacle.layers, gap, &mut blocked[0]);
        }
        if let Some(reach) = obstacle.to_via {
            self.sites_near(&obstacle.shape, reach, &mut blocked[1]);
        }
        if let Some(reach) = obstacle.to_any_via {
            self.sites_near(&obstacle.shape, reach, &mut blocked[2]);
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

    fn sites_near(&self, shape: &Shape, reach: Nm, found: &mut Vec<u32>) {
        let limit = ((reach + shape.radius) as f64 - 1.0).powi(2);
        let Window { min, max } = self.grid.window(shape.bounds().inflated(reach + self.grid.pitch / 2));
        for y in min.y..=max.y {
            for x in min.x..=max.x {
                let node = GridNode { x, y, layer: 0 };
                if shape.core_distance_squared(self.via_position(node), reach) < limit {
                    found.push(self.grid.site(node) as u32);
                }
            }
        }
    }

    /// Appends the number of each edge whose track would come within `gap` of the shape. That is
    /// four times the index of its cell, plus its direction.
    fn edges_near(&self, shape: &Shape, layers: Layers, gap: Nm, found: &mut Vec<u32>) {
        let horizon = gap + (self.widest + 1) / 2 + 2 * self.grid.pitch;
        let window = self.grid.window(shape.bounds().inflated(horizon));
        let far = ((horizon + self.grid.pitch * 3 / 2 + shape.radius) as f64).powi(2);
        let columns = window.columns();
        // Two rows of nodes, each with its position and its squared distance from the shape.
        let mut row: Vec<(Point, f64)> = Vec::with_capacity(columns);
        let mut next_row: Vec<(Point, f64)> = Vec::with_capacity(columns);
        let measure = |start: GridNode, row: &mut Vec<(Point, f64)>| {
            row.clear();
            if start.y <= window.max.y {
                let places = (start.x..=window.max.x).map(|x| self.position(GridNode { x, ..start }));
                row.extend(places.map(|at| (at, shape.core_distance_squared(at, horizon))));
            }
        };
        for layer in self.grid.layers_in(layers) {
            measure(window.min.on(layer), &mut next_row);
            for y in window.min.y..=window.max.y {
                let start = GridNode { y, ..window.min.on(layer) };
                std::mem::swap(&mut row, &mut next_row);
                measure(GridNode { y: y + 1, ..start }, &mut next_row);
                for (column, &(from, own)) in row.iter().enumerate() {
                    if own > far && own.is_finite() {
                        continue;
                    }
                    let index = self.grid.index(start) + column;
                    for (edge, &(dx, dy)) in DIRECTIONS[..4].iter().enumerate() {
                        let ends = if dy == 0 { &row } else { &next_row };
                        let Some(&(to, other)) = ends.get(column.wrapping_add_signed(dx.into())) else { continue };
                        let is_near = |width: u32| {
                            let reach = gap + Nm::from(width + 1) / 2 - 1;
                            is_edge_within([from, to], if own < other { own } else { other }, shape, reach)
                        };
                        if !is_near(self.shapes[index].width) {
                            continue;
                        }
                        found.push((4 * index + edge) as u32);
                        for (cell, neck) in self.necks_at(index) {
                            if is_near(neck.width) {
                                found.push((4 * cell + edge) as u32);
                            }
                        }
                    }
                }
            }
        }
    }
}

/// `nearer` is the squared distance from the shape's core to the nearer end.
#[inline(always)]
fn is_edge_within([from, to]: [Point; 2], nearer: f64, shape: &Shape, reach: Nm) -> bool {
    let limit = ((reach + shape.radius) as f64).powi(2);
    let along = (to - from).vec();
    // The middle of an edge can be closer than its ends, but only by this much.
    nearer < limit
        || (nearer < limit + along.dot(along) / 4.0
            && Shape::segment(from, to, 0).gap_below(shape, reach).is_some())
}
