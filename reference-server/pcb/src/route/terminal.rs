//! The nodes at which a route can join copper that is already there.

use super::grid::{GridNode, STEP};
use super::lattice::Lattice;
use super::obstacles::Owner;
use crate::board::Layers;
use crate::drc::object::{Object, Role};
use crate::geometry::{Nm, Point, Shape};

/// A pad offers no more than this many nodes on each layer.
const PAD_NODES: usize = 24;

/// Where a track should end on a pad, a via or another track.
pub(super) struct Anchor {
    pub center: Point,
    /// Half the long axis of a slender surface pad, and else zero.
    pub axis: Point,
    pub breadth: Nm,
    pub layers: Layers,
}

impl Anchor {
    pub fn of(object: &Object) -> Option<Self> {
        match (object.role, object.pad()) {
            (Role::Via, _) => Some(Self::at(object.anchor(), object)),
            (Role::Pad, Some(pad)) => {
                let frame = pad.frame(&object.placement());
                let size = pad.land.size;
                let half =
                    if size.x > size.y { Point::new(size.x / 2, 0) } else { Point::new(0, size.y / 2) };
                let is_slender = pad.drill.is_none() && size.x != size.y;
                let axis = if is_slender { half.rotated(frame.angle) } else { Point::ZERO };
                let center =
                    if pad.drill.is_some() { object.anchor() } else { frame.to_board(pad.land.offset) };
                Some(Self { axis, breadth: size.x.min(size.y), ..Self::at(center, object) })
            }
            _ => None,
        }
    }

    /// Both ends of a track, which may be too thin to have a node of the grid on it.
    pub fn on_track(object: &Object) -> impl Iterator<Item = Self> {
        object.track_ends().into_iter().flatten().map(|end| Self::at(end, object))
    }

    fn at(center: Point, object: &Object) -> Self {
        Self { center, axis: Point::ZERO, breadth: Nm::MAX, layers: object.joined_layers() }
    }
}

/// One connected piece of a net.
#[derive(Clone, Debug, Default)]
pub(super) struct Terminal {
    /// Sorted, each with what ending there costs.
    pub nodes: Vec<(GridNode, u32)>,
}

impl Terminal {
    /// `open` has the layers on which the net's tracks may run.
    pub fn new<'a>(
        objects: impl Iterator<Item = &'a Object>,
        lattice: &Lattice,
        owner: Owner,
        open: Layers,
    ) -> Self {
        let mut nodes = Vec::new();
        for object in objects {
            // A ring that may be left out is there only for a track that reaches its hole.
            if object.optional {
                continue;
            }
            for layer in lattice.grid.layers_in(object.joined_layers()) {
                let is_open = open.contains(lattice.grid.layers[usize::from(layer)]);
                nodes.extend(nodes_on(object, layer, lattice, owner, is_open));
            }
        }
        nodes.sort_unstable();
        nodes.dedup_by_key(|(node, _)| *node);
        Self { nodes }
    }

    /// Those of its nodes that lie within `rows` of this row.
    pub fn band(&self, row: i16, rows: i32) -> &[(GridNode, u32)] {
        let before = |limit: i32| self.nodes.partition_point(|(node, _)| i32::from(node.y) < limit);
        &self.nodes[before(i32::from(row) - rows)..before(i32::from(row) + rows + 1)]
    }
}

fn nodes_on(
    object: &Object,
    layer: u8,
    lattice: &Lattice,
    owner: Owner,
    is_open: bool,
) -> Vec<(GridNode, u32)> {
    let window = lattice.grid.window(object.shape.bounds());
    let is_usable = |node: GridNode| lattice.is_usable(node, owner, is_open);
    let is_pour = object.role == Role::Fill;
    let is_sparse = is_pour && window.columns() > 40;
    let is_inside = |node: &GridNode| {
        let at = lattice.position(*node);
        // The rim of a pour is the first part to go when it is poured again.
        if is_pour {
            object.shape.holds(at, lattice.sizes.width / 2)
        } else {
            object.shape.touches(&Shape::circle(at, 0))
        }
    };
    let sampled = window.nodes(layer).filter(|node| !is_sparse || (node.x | node.y) % 2 == 0);
    let inside = sampled.filter(|&node| is_usable(node)).filter(is_inside);
    let Some(anchor) = Anchor::of(object) else { return inside.map(|node| (node, 0)).collect() };
    // Dearer than going on to the centre, so tracks end there if they can.
    let price = |node: GridNode| {
        (3.0 * lattice.position(node).distance(anchor.center) / lattice.grid.pitch as f64 * f64::from(STEP))
            as u32
    };
    let mut nodes: Vec<(GridNode, u32)> = inside.map(|node| (node, price(node))).collect();
    if nodes.is_empty() {
        let around = lattice.grid.window(object.shape.bounds().inflated(lattice.grid.pitch)).nodes(layer);
        let is_at_rim = |&node: &GridNode| {
            is_usable(node)
                && overlaps_well(
                    &object.shape,
                    lattice.position(node),
                    lattice.width(node, node.step(0), owner),
                )
        };
        nodes.extend(around.filter(is_at_rim).map(|node| (node, price(node))));
    }
    nodes.sort_by_key(|&(_, price)| price);
    nodes.truncate(PAD_NODES);
    nodes
}

/// Whether the round end of a track lies on a pad by an eighth of its width or more.
pub(super) fn overlaps_well(pad: &Shape, end: Point, width: Nm) -> bool {
    pad.touches(&Shape::circle(end, width.max(0) * 3 / 8))
}
