//! The nodes at which a route can join copper that is already there.

use super::fit::Landing;
use super::grid::{GridNode, STEP};
use super::lattice::Lattice;
use super::obstacles::Owner;
use crate::drc::object::{Object, Role};
use crate::geometry::Shape;

/// A pad offers no more than this many nodes on each layer.
const PAD_NODES: usize = 24;

/// One connected piece of a net.
#[derive(Clone, Debug, Default)]
pub(super) struct Terminal {
    /// Sorted, each with what ending there costs.
    pub nodes: Vec<(GridNode, u32)>,
}

impl Terminal {
    pub fn new<'a>(objects: impl Iterator<Item = &'a Object>, lattice: &Lattice, owner: Owner) -> Self {
        let mut nodes = Vec::new();
        for object in objects {
            for layer in lattice.grid.layers_in(object.layers) {
                nodes.extend(nodes_on(object, layer, lattice, owner));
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

fn nodes_on(object: &Object, layer: u8, lattice: &Lattice, owner: Owner) -> Vec<(GridNode, u32)> {
    let window = lattice.grid.window(object.shape.bounds());
    let is_pour = object.role == Role::Fill;
    let is_sparse = is_pour && window.columns() > 40;
    let is_inside = |node: &GridNode| {
        let at = lattice.position(*node);
        // The rim of a pour is the first part to go when it is poured again.
        if is_pour {
            object.shape.holds(at, lattice.gauge.width / 2)
        } else {
            object.shape.touches(&Shape::circle(at, 0))
        }
    };
    let sampled = window.nodes(layer).filter(|node| !is_sparse || (node.x | node.y) % 2 == 0);
    let inside = sampled.filter(|&node| lattice.is_usable(node, owner)).filter(is_inside);
    let Some(landing) = Landing::of(object, owner) else { return inside.map(|node| (node, 0)).collect() };
    // Dearer than going on to the centre, so tracks end there if they can.
    let price = |node: GridNode| {
        (3.0 * lattice.position(node).distance(landing.center) / lattice.grid.pitch as f64 * f64::from(STEP))
            as u32
    };
    let mut nodes: Vec<(GridNode, u32)> = inside.map(|node| (node, price(node))).collect();
    nodes.sort_by_key(|&(_, price)| price);
    nodes.truncate(PAD_NODES);
    nodes
}
