//! The grid as one group of nets sees it: where each node really lies, and what blocks or shares each edge.
//!
//! Nodes are moved off the grid onto the axes of pads and into narrow channels, and every edge is
//! measured exactly where it then lies. So a coarse grid finds the gaps that a fine one would.

use std::sync::Arc;

use super::grid::{Grid, GridNode};
use super::obstacles::{ANYONE, Owner};
use super::sizes::Sizes;
use crate::geometry::{Nm, Point};

/// An offset from the grid.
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
    pub fn offset(self) -> Point {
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
    pub fn conflicts(self, tag: u32) -> u32 {
        let count = self.0 & Self::COUNT;
        if self.0 == count.wrapping_mul(tag) { 0 } else { count.max(1) }
    }

    /// Whether pieces with the `other` tag are near, and beside them only some with `own`.
    pub fn includes(self, other: u32, own: u32) -> bool {
        let count = self.0 & Self::COUNT;
        (1..=count).any(|others| {
            self.0 == others.wrapping_mul(other).wrapping_add((count - others).wrapping_mul(own))
        })
    }

    pub fn add(&mut self, tag: u32) {
        self.0 = self.0.wrapping_add(tag);
    }
}

/// What a search reads of a node and of its edges in the first four directions: half a cache line.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
pub(super) struct Cell {
    pub load: [Load; 4],
    pub owner: [Owner; 4],
    /// The first of its necks, counted from 1.
    pub neck: u32,
    /// What past clashes add to the cost of a step to it.
    pub history: u16,
    /// What lying off the grid adds.
    pub surcharge: u16,
}

/// Where a node lies, and how wide the tracks on its edges are.
#[derive(Clone, Copy, Debug)]
pub(super) struct NodeShape {
    pub shift: Shift,
    pub width: u32,
}

/// Edges of a node as the one net sees them that has a pad nearby: narrower than for all others, or
/// open on a layer that is otherwise closed to it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Neck {
    pub net: Owner,
    /// Bits for the edges that it stands for.
    pub edges: u8,
    pub width: u32,
    /// The node's next neck, counted from 1.
    pub next: u32,
}

/// A place for a via.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Site {
    pub load: Load,
    /// Bits for the layers whose node lies too far from the via to join it.
    pub detached: u32,
    pub shift: Shift,
    pub owner: Owner,
    pub history: u16,
}

#[derive(Clone)]
pub(super) struct Lattice {
    pub grid: Grid,
    pub sizes: Sizes,
    /// One for each node, and then one for each neck.
    pub cells: Vec<Cell>,
    pub sites: Vec<Site>,
    pub shapes: Arc<Vec<NodeShape>>,
    pub necks: Vec<Neck>,
    /// No track on it is wider than this.
    pub widest: Nm,
}

impl Lattice {
    pub fn new(grid: &Grid, sizes: Sizes) -> Self {
        let shape = NodeShape { shift: Shift::default(), width: sizes.width as u32 };
        Self {
            grid: grid.clone(),
            sizes,
            cells: vec![Cell::default(); grid.len()],
            sites: vec![Site::default(); grid.sites()],
            shapes: vec![shape; grid.len()].into(),
            necks: Vec::new(),
            widest: sizes.width,
        }
    }

    /// Copies all shapes if another lattice shares them.
    pub fn shapes_mut(&mut self) -> &mut [NodeShape] {
        Arc::make_mut(&mut self.shapes).as_mut_slice()
    }

    pub fn site(&self, node: GridNode) -> &Site {
        &self.sites[self.grid.site(node)]
    }

    #[inline]
    pub fn position(&self, node: GridNode) -> Point {
        self.grid.point(node) + self.shapes[self.grid.index(node)].shift.offset()
    }

    #[inline]
    pub fn via_position(&self, node: GridNode) -> Point {
        self.grid.point(node) + self.site(node).shift.offset()
    }

    /// The necks of the node with this index, each with the index of its cell.
    #[inline]
    pub fn necks_at(&self, index: usize) -> impl Iterator<Item = (usize, &Neck)> {
        let mut number = if self.necks.is_empty() { 0 } else { self.cells[index].neck as usize };
        std::iter::from_fn(move || {
            let place = number.checked_sub(1)?;
            let neck = &self.necks[place];
            number = neck.next as usize;
            Some((self.shapes.len() + place, neck))
        })
    }

    /// The index of the cell that holds an edge of a node for this net.
    #[inline]
    pub fn cell_for(&self, index: usize, edge: usize, owner: Owner) -> usize {
        let own = self.necks_at(index).find(|(_, neck)| neck.net == owner && neck.edges >> edge & 1 == 1);
        own.map_or(index, |(cell, _)| cell)
    }

    /// The index of the cell that holds, for this net, the edge from a node in this direction.
    #[inline]
    pub fn cell_towards(&self, node: GridNode, direction: usize, owner: Owner) -> usize {
        let home = if direction < 4 { node } else { node.step(direction) };
        self.cell_for(self.grid.index(home), direction % 4, owner)
    }

    pub fn is_neck(&self, cell: usize) -> bool {
        cell >= self.shapes.len()
    }

    /// The width of a net's track from a node to its neighbour.
    pub fn width(&self, from: GridNode, to: GridNode, owner: Owner) -> Nm {
        self.width_of(self.cell_towards(from, from.direction_to(to).unwrap_or(0), owner))
    }

    pub fn width_of(&self, cell: usize) -> Nm {
        match cell.checked_sub(self.shapes.len()) {
            Some(neck) => self.necks[neck].width.into(),
            None => self.shapes[cell].width.into(),
        }
    }

    /// Whether a net can leave the node at all. On a layer that is closed to it, it needs a neck.
    pub fn is_usable(&self, node: GridNode, owner: Owner, is_layer_open: bool) -> bool {
        let inside = node.x > 0 && node.y > 0 && self.grid.whole().contains(node.step(1));
        let can_leave = |direction: usize| {
            let cell = self.cell_towards(node, direction, owner);
            (is_layer_open || self.is_neck(cell))
                && [ANYONE, owner].contains(&self.cells[cell].owner[direction % 4])
        };
        inside && (0..8).any(can_leave)
    }
}
