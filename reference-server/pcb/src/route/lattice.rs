//! The grid as one gauge sees it: where each node really lies, and what blocks or shares each edge.
//!
//! Nodes are moved off the grid onto the axes of pads and into narrow channels, and every edge is
//! measured exactly where it then lies. So a coarse grid finds the gaps that a fine one would.

use super::gauge::{Gauge, Piece};
use super::grid::{DIRECTIONS, Grid, GridNode};
use super::obstacles::{ANYONE, NOBODY, Obstacles, Owner};
use crate::board::{Layers, Rules};
use crate::geometry::{Nm, Point, Shape};

/// An offset from the grid, small enough to keep a cell in half a cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Shift([i16; 2]);

impl Shift {
    const UNIT: Nm = 50;
    pub const MAX: Nm = Self::UNIT * i16::MAX as Nm;

    pub fn new(offset: Point) -> Self {
        Self(
            [offset.x, offset.y].map(|length| {
                (length.clamp(-Self::MAX, Self::MAX) as f64 / Self::UNIT as f64).round() as i16
            }),
        )
    }

    #[inline]
    fn offset(self) -> Point {
        Point::new(self.0[0].into(), self.0[1].into()) * Self::UNIT
    }
}

/// The sum of the tags of all pieces that an edge or a via would come too close to. The low bits
/// count them, and the rest tell whether they are all of one net, so a net need not be lifted to
/// be searched.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Load(u32);

impl Load {
    const COUNT: u32 = 0x1ff;

    pub fn tag(owner: Owner) -> u32 {
        crate::random::Random(owner.into()).next() as u32 & !Self::COUNT | 1
    }

    /// How many pieces are near, or 0 if they all have this tag.
    #[inline]
    pub fn rivals(self, tag: u32) -> u32 {
        let count = self.0 & Self::COUNT;
        if self.0 == count.wrapping_mul(tag) { 0 } else { count.max(1) }
    }

    fn add(&mut self, tag: u32) {
        self.0 = self.0.wrapping_add(tag);
    }
}

/// A node, and its edges in the first four directions.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
pub(super) struct Cell {
    pub load: [Load; 4],
    pub owner: [Owner; 4],
    pub shift: Shift,
    /// An edge is as wide as its narrower end.
    pub width: u32,
}

/// A place for a via.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Site {
    pub load: Load,
    /// Bits for the layers whose node lies too far from the via to join it.
    pub detached: u32,
    pub shift: Shift,
    pub owner: Owner,
}

pub(super) struct Lattice {
    pub grid: Grid,
    pub gauge: Gauge,
    pub cells: Vec<Cell>,
    pub sites: Vec<Site>,
    scratch: Vec<(Point, f64)>,
}

fn claim(owner: &mut Owner, by: Owner) {
    *owner = if *owner == ANYONE || *owner == by { by } else { NOBODY };
}

impl Lattice {
    pub fn new(grid: &Grid, gauge: Gauge) -> Self {
        let cell = Cell { width: gauge.width as u32, ..Cell::default() };
        let (cells, sites) = (vec![cell; grid.len()], vec![Site::default(); grid.sites()]);
        Self { grid: grid.clone(), gauge, cells, sites, scratch: Vec::new() }
    }

    #[inline]
    pub fn cell(&self, node: GridNode) -> &Cell {
        &self.cells[self.grid.index(node)]
    }

    pub fn cell_mut(&mut self, node: GridNode) -> &mut Cell {
        &mut self.cells[self.grid.index(node)]
    }

    pub fn site(&self, node: GridNode) -> &Site {
        &self.sites[self.grid.site(node)]
    }

    #[inline]
    pub fn position(&self, node: GridNode) -> Point {
        self.grid.point(node) + self.cell(node).shift.offset()
    }

    pub fn via_position(&self, node: GridNode) -> Point {
        self.grid.point(node) + self.site(node).shift.offset()
    }

    pub fn width(&self, a: GridNode, b: GridNode) -> Nm {
        self.cell(a).width.min(self.cell(b).width).into()
    }

    /// The owner and load of the edge that leaves a node in this direction.
    pub fn edge(&self, node: GridNode, direction: usize) -> (Owner, Load) {
        let cell = self.cell(if direction < 4 { node } else { node.step(direction) });
        (cell.owner[direction % 4], cell.load[direction % 4])
    }

    /// Whether a net can leave the node at all.
    pub fn is_usable(&self, node: GridNode, owner: Owner) -> bool {
        let inside = node.x > 0 && node.y > 0 && self.grid.whole().contains(node.step(1));
        inside && (0..8).any(|direction| [ANYONE, owner].contains(&self.edge(node, direction).0))
    }

    /// Closes what the obstacles block. Nodes must not move afterwards.
    pub fn block(&mut self, obstacles: &Obstacles) {
        for obstacle in &obstacles.all {
            let (shape, owner) = (&obstacle.shape, obstacle.owner);
            if let Some(gap) = obstacle.to_track {
                self.each_edge_near(shape, obstacle.layers, gap, |cell, edge| {
                    claim(&mut cell.owner[edge], owner)
                });
            }
            for (reach, owner) in [(obstacle.to_via, owner), (obstacle.to_any_via, NOBODY)] {
                reach.into_iter().for_each(|reach| {
                    self.each_site_near(shape, reach, |site| claim(&mut site.owner, owner))
                });
            }
        }
        for layer in 0..self.grid.layers.len() as u8 {
            self.close_rim(layer);
            self.detach_far_nodes(layer);
        }
    }

    fn close_rim(&mut self, layer: u8) {
        let last = self.grid.whole().max;
        let rows = (0..=last.x).flat_map(|x| [(x, 0), (x, last.y)]);
        for (x, y) in rows.chain((0..=last.y).flat_map(|y| [(0, y), (last.x, y)])) {
            let node = GridNode { x, y, layer };
            self.cell_mut(node).owner = [NOBODY; 4];
            for edge in 0..4 {
                let before = node.step(edge + 4);
                if self.grid.whole().contains(before) {
                    self.cell_mut(before).owner[edge] = NOBODY;
                }
            }
        }
    }

    /// The stub from a node to its via is never measured, so it has to lie within the via's copper.
    fn detach_far_nodes(&mut self, layer: u8) {
        let cells = &self.cells[usize::from(layer) * self.sites.len()..];
        for (site, cell) in self.sites.iter_mut().zip(cells).filter(|(site, cell)| site.shift != cell.shift) {
            let stub = site.shift.offset().distance(cell.shift.offset());
            if 2.0 * stub + f64::from(cell.width) > self.gauge.via_diameter as f64 {
                site.detached |= 1 << layer;
            }
        }
    }

    /// Adds a piece to the loads round it, or with the negated tag takes it away again.
    pub fn load(&mut self, piece: &Piece, tag: u32, rules: &Rules) {
        let line = piece.centre_line();
        let gap = piece.girth.apart(self.gauge.track(0), rules);
        self.each_edge_near(&line, piece.layers(), gap, |cell, edge| cell.load[edge].add(tag));
        self.each_site_near(&line, piece.girth.apart(self.gauge.via(), rules), |site| site.load.add(tag));
    }

    fn each_site_near(&mut self, shape: &Shape, reach: Nm, mut visit: impl FnMut(&mut Site)) {
        let limit = ((reach + shape.radius) as f64 - 1.0).powi(2);
        for node in self.grid.window(shape.bounds().inflated(reach + self.grid.pitch / 2)).nodes(0) {
            if shape.core_distance_squared(self.via_position(node), reach) < limit {
                visit(&mut self.sites[self.grid.site(node)]);
            }
        }
    }

    /// Visits each edge whose track would come within `gap` of the shape.
    fn each_edge_near(
        &mut self,
        shape: &Shape,
        layers: Layers,
        gap: Nm,
        mut visit: impl FnMut(&mut Cell, usize),
    ) {
        let widest = gap + (self.gauge.width + 1) / 2;
        let window = self.grid.window(shape.bounds().inflated(widest + 2 * self.grid.pitch));
        let horizon = widest + 2 * self.grid.pitch;
        let far = ((horizon + self.grid.pitch * 3 / 2 + shape.radius) as f64).powi(2);
        let mut measured = std::mem::take(&mut self.scratch);
        for layer in self.grid.layers_in(layers) {
            measured.clear();
            window
                .nodes(layer)
                .map(|node| self.position(node))
                .for_each(|at| measured.push((at, shape.core_distance_squared(at, horizon))));
            window.nodes(layer).enumerate().for_each(|(place, node)| {
                let (from, own) = measured[place];
                for (edge, (dx, dy)) in DIRECTIONS.into_iter().enumerate().take(4) {
                    let next = node.step(edge);
                    if (own.is_finite() && own > far) || !window.contains(next) {
                        continue;
                    }
                    let (to, other) =
                        measured[(place + dy as usize * window.columns()).wrapping_add_signed(dx.into())];
                    let reach = gap + (self.width(node, next) + 1) / 2 - 1;
                    let (nearer, limit) = (own.min(other), ((reach + shape.radius) as f64).powi(2));
                    // The middle of an edge can be closer than its ends, but only by this much.
                    let might_graze = || nearer < limit + (to - from).vec().dot((to - from).vec()) / 4.0;
                    if nearer < limit
                        || (might_graze() && Shape::segment(from, to, 0).gap_below(shape, reach).is_some())
                    {
                        visit(self.cell_mut(node), edge);
                    }
                }
            });
        }
        self.scratch = measured;
    }
}
