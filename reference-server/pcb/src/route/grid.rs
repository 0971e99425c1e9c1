//! The square grid that routes are searched on.

use crate::board::{Layer, Layers};
use crate::geometry::{Nm, Point, Rect};

/// Steps in x and y. Direction `d + 4` is the opposite of `d`.
pub(super) const DIRECTIONS: [(i16, i16); 8] =
    [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)];

/// The cost of one step along an axis, and of one along a diagonal.
pub(super) const STEP: u32 = 20;
pub(super) const DIAGONAL: u32 = 28;

/// A grid point on the layer with this index. Nodes sort by row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct GridNode {
    pub y: i16,
    pub x: i16,
    pub layer: u8,
}

impl GridNode {
    pub fn step(self, direction: usize) -> Self {
        let (dx, dy) = DIRECTIONS[direction];
        Self { x: self.x + dx, y: self.y + dy, ..self }
    }

    pub fn on(self, layer: u8) -> Self {
        Self { layer, ..self }
    }

    /// `None` unless `next` is a neighbour on the same layer.
    pub fn direction_to(self, next: Self) -> Option<usize> {
        const BY_STEP: [[Option<usize>; 3]; 3] =
            [[Some(5), Some(6), Some(7)], [Some(4), None, Some(0)], [Some(3), Some(2), Some(1)]];
        *BY_STEP.get((next.y - self.y + 1) as usize)?.get((next.x - self.x + 1) as usize)?
    }

    /// The cost of the shortest path of steps, whatever the layers.
    #[inline]
    pub fn distance(self, other: Self) -> u32 {
        let dx = (i32::from(self.x) - i32::from(other.x)).unsigned_abs();
        let dy = (i32::from(self.y) - i32::from(other.y)).unsigned_abs();
        dx.max(dy) * STEP + dx.min(dy) * (DIAGONAL - STEP)
    }
}

/// A block of grid points, both ends included.
#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    pub min: GridNode,
    pub max: GridNode,
}

impl Window {
    pub fn around(nodes: impl Iterator<Item = GridNode>) -> Self {
        let empty = Self { min: GridNode { x: i16::MAX, y: i16::MAX, layer: 0 }, max: GridNode::default() };
        nodes.fold(empty, |Self { min, max }, node| Self {
            min: GridNode { x: min.x.min(node.x), y: min.y.min(node.y), layer: 0 },
            max: GridNode { x: max.x.max(node.x), y: max.y.max(node.y), layer: 0 },
        })
    }

    pub fn nodes(self, layer: u8) -> impl Iterator<Item = GridNode> {
        (self.min.y..self.max.y + 1)
            .flat_map(move |y| (self.min.x..self.max.x + 1).map(move |x| GridNode { x, y, layer }))
    }

    pub fn columns(self) -> usize {
        (self.max.x - self.min.x + 1).max(0) as usize
    }

    pub fn contains(self, node: GridNode) -> bool {
        (self.min.x..=self.max.x).contains(&node.x) && (self.min.y..=self.max.y).contains(&node.y)
    }

    pub fn distance(self, node: GridNode) -> u32 {
        node.distance(GridNode {
            x: node.x.max(self.min.x).min(self.max.x),
            y: node.y.max(self.min.y).min(self.max.y),
            ..node
        })
    }
}

#[derive(Clone, Debug)]
pub(super) struct Grid {
    origin: Point,
    pub pitch: Nm,
    pub columns: usize,
    pub rows: usize,
    pub layers: Vec<Layer>,
}

impl Grid {
    /// The longest side that a grid may have, in nodes.
    pub const MAX_SIDE: Nm = 16_000;

    /// Covers `area`, with a rim of nodes that are never used.
    pub fn new(area: Rect, pitch: Nm, layers: Layers) -> Self {
        let count = |length: Nm| (length / pitch) as usize + 4;
        let origin = area.min - Point::new(pitch, pitch);
        Self {
            origin,
            pitch,
            columns: count(area.size().x),
            rows: count(area.size().y),
            layers: layers.iter().collect(),
        }
    }

    pub fn sites(&self) -> usize {
        self.columns * self.rows
    }

    pub fn len(&self) -> usize {
        self.sites() * self.layers.len()
    }

    /// The index of a node's place, which all layers share.
    #[inline]
    pub fn site(&self, node: GridNode) -> usize {
        node.y as usize * self.columns + node.x as usize
    }

    #[inline]
    pub fn index(&self, node: GridNode) -> usize {
        usize::from(node.layer) * self.sites() + self.site(node)
    }

    #[inline]
    pub fn point(&self, node: GridNode) -> Point {
        self.origin + Point::new(node.x.into(), node.y.into()) * self.pitch
    }

    pub fn nearest(&self, point: Point, layer: u8) -> GridNode {
        let along = |offset: Nm, count: usize| {
            ((offset + self.pitch / 2) / self.pitch).clamp(0, count as Nm - 1) as i16
        };
        GridNode {
            x: along(point.x - self.origin.x, self.columns),
            y: along(point.y - self.origin.y, self.rows),
            layer,
        }
    }

    pub fn window(&self, area: Rect) -> Window {
        Window { min: self.nearest(area.min, 0), max: self.nearest(area.max, 0) }
    }

    pub fn whole(&self) -> Window {
        Window {
            min: GridNode::default(),
            max: GridNode { x: self.columns as i16 - 1, y: self.rows as i16 - 1, layer: 0 },
        }
    }

    /// The indexes of those of its layers that are in the set.
    pub fn layers_in(&self, set: Layers) -> impl Iterator<Item = u8> + use<> {
        let stack: Layers = self.layers.iter().copied().collect();
        (0..).zip(stack.iter()).filter(move |(_, layer)| set.contains(*layer)).map(|(index, _)| index)
    }
}
