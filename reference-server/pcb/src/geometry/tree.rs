//! A packed R-tree: boxes sorted along a Hilbert curve, eight to a node.

use std::ops::ControlFlow;

use wide::i32x8;

use super::{Nm, Point, Rect};

const FANOUT: usize = 8;

/// Eight boxes, one array for each side, so that a few vector instructions test them all.
#[derive(Clone, Debug, Default)]
#[repr(align(32))]
struct TreeNode {
    min_x: [i32; FANOUT],
    min_y: [i32; FANOUT],
    max_x: [i32; FANOUT],
    max_y: [i32; FANOUT],
    layers: [i32; FANOUT],
}

/// A box and the layers that it is on, as bits.
#[derive(Clone, Copy)]
struct Entry {
    sides: [i32; 4],
    layers: u32,
}

impl Entry {
    fn new(bounds: Rect, layers: u32) -> Self {
        let narrow = |value: Nm| value.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
        Self { sides: [bounds.min.x, bounds.min.y, bounds.max.x, bounds.max.y].map(narrow), layers }
    }
}

impl TreeNode {
    /// The node of these entries, and its own entry in the level above.
    fn pack(entries: &[Entry]) -> (Self, Entry) {
        let mut node = Self::default();
        let mut whole = Entry::new(Rect::EMPTY, 0);
        for (lane, entry) in entries.iter().enumerate() {
            [node.min_x[lane], node.min_y[lane], node.max_x[lane], node.max_y[lane]] = entry.sides;
            node.layers[lane] = entry.layers as i32;
            let a = whole.sides;
            let b = entry.sides;
            whole.sides = [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])];
            whole.layers |= entry.layers;
        }
        (node, whole)
    }

    fn entry(&self, lane: usize) -> Entry {
        let sides = [self.min_x[lane], self.min_y[lane], self.max_x[lane], self.max_y[lane]];
        Entry { sides, layers: self.layers[lane] as u32 }
    }

    /// One bit for each box that meets the query.
    #[inline(always)]
    fn hits(&self, query: &Entry) -> u32 {
        let [min_x, min_y, max_x, max_y] = query.sides.map(i32x8::splat);
        let shared = i32x8::from_array(self.layers) & i32x8::splat(query.layers as i32);
        let misses = i32x8::from_array(self.min_x).simd_gt(max_x)
            | i32x8::from_array(self.min_y).simd_gt(max_y)
            | min_x.simd_gt(i32x8::from_array(self.max_x))
            | min_y.simd_gt(i32x8::from_array(self.max_y))
            | shared.simd_eq(i32x8::ZERO);
        misses.to_bitmask() ^ 0xff
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tree {
    /// Leaves first. The children of node `n` are nodes `8n..8n + 8` of the level before.
    levels: Vec<Vec<TreeNode>>,
    /// For each leaf entry, its place in the input.
    order: Vec<u32>,
}

impl Tree {
    /// The most boxes that a leaf has.
    pub const LEAF_SIZE: usize = FANOUT;

    /// Indexes boxes, each with the bits of its layers. One with no layer is never found.
    pub fn new(boxes: &[(Rect, u32)]) -> Self {
        let extent = Rect::around(boxes.iter().map(|(bounds, _)| bounds.center()));
        // Grouping by layer first gives each layer a subtree that other layers' queries skip.
        let group = |layers: u32| if layers.is_power_of_two() { layers.trailing_zeros() + 1 } else { 0 };
        let mut keys: Vec<u64> = (0..)
            .zip(boxes)
            .map(|(index, &(bounds, layers))| {
                u64::from(group(layers) << 26 | hilbert(bounds.center(), extent) >> 6) << 32 | index
            })
            .collect();
        keys.sort_unstable();
        let order: Vec<u32> = keys.into_iter().map(|key| key as u32).collect();
        let mut entries: Vec<Entry> = order
            .iter()
            .map(|&index| boxes[index as usize])
            .map(|(bounds, layers)| Entry::new(bounds, layers))
            .collect();
        let mut levels = Vec::new();
        while entries.len() > usize::from(!levels.is_empty()) {
            let nodes;
            (nodes, entries) = entries.chunks(FANOUT).map(TreeNode::pack).unzip();
            levels.push(nodes);
        }
        Self { levels, order }
    }

    /// Calls `visit` with the place in the input of each box that meets `area` on `layers`.
    pub fn each(&self, area: Rect, layers: u32, mut visit: impl FnMut(usize)) {
        let _ = self.search(area, layers, |index| {
            visit(index);
            ControlFlow::Continue(())
        });
    }

    /// Like [`Self::each`], but `visit` can end the search.
    pub fn search(
        &self,
        area: Rect,
        layers: u32,
        mut visit: impl FnMut(usize) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        match self.levels.len().checked_sub(1) {
            Some(root) => self.descend(root, 0, &Entry::new(area, layers), &mut visit),
            None => ControlFlow::Continue(()),
        }
    }

    pub fn leaf_count(&self) -> usize {
        self.levels.first().map_or(0, Vec::len)
    }

    /// Visits the pairs of boxes that meet, of which one is in this leaf and the other in the same or an
    /// earlier one. Over all leaves that is each pair once, for far less work than a search for each box.
    pub fn pairs_of_leaf(&self, leaf: usize, mut visit: impl FnMut(usize, usize)) {
        let own = &self.levels[0][leaf];
        let mut join = |other: usize, own_lanes: u32| {
            for lane in lanes(own_lanes) {
                let allowed = if other == leaf { (1 << lane) - 1 } else { 0xff };
                for hit in lanes(self.levels[0][other].hits(&own.entry(lane)) & allowed) {
                    visit(
                        self.order[leaf * FANOUT + lane] as usize,
                        self.order[other * FANOUT + hit] as usize,
                    );
                }
            }
        };
        match self.levels.len() - 1 {
            0 => join(leaf, 0xff),
            root => self.leaves_near(leaf, root, 0, &mut join),
        }
    }

    /// Visits the leaves below a node, up to `leaf`, each with the lanes of `leaf` whose boxes meet it.
    fn leaves_near(&self, leaf: usize, level: usize, node: usize, visit: &mut impl FnMut(usize, u32)) {
        let parent = &self.levels[level][node];
        let last_child = leaf / FANOUT.pow(level as u32 - 1);
        for lane in lanes(parent.hits(&self.levels[1][leaf / FANOUT].entry(leaf % FANOUT))) {
            let child = node * FANOUT + lane;
            if child > last_child {
                break;
            }
            let own_lanes = self.levels[0][leaf].hits(&parent.entry(lane));
            match level {
                _ if own_lanes == 0 => {}
                1 => visit(child, own_lanes),
                _ => self.leaves_near(leaf, level - 1, child, visit),
            }
        }
    }

    fn descend(
        &self,
        level: usize,
        node: usize,
        query: &Entry,
        visit: &mut impl FnMut(usize) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        for lane in lanes(self.levels[level][node].hits(query)) {
            let child = node * FANOUT + lane;
            match level {
                0 => visit(self.order[child] as usize)?,
                _ => self.descend(level - 1, child, query, visit)?,
            }
        }
        ControlFlow::Continue(())
    }
}

/// The places of the bits that are set, in order.
#[inline]
fn lanes(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = std::num::NonZero::new(bits)?.trailing_zeros();
        bits &= bits - 1;
        Some(lane as usize)
    })
}

/// How far along a Hilbert curve over `extent` the point lies.
pub(crate) fn hilbert(point: Point, extent: Rect) -> u32 {
    let span = extent.size().x.max(extent.size().y).max(1);
    let shift = (span.ilog2() + 1).saturating_sub(13);
    let offset = point - extent.min;
    let mut x = (offset.x >> shift) as u32;
    let mut y = (offset.y >> shift) as u32;
    let mut along = 0;
    for bit in (0..13).rev() {
        let right = x >> bit & 1;
        let down = y >> bit & 1;
        along = along << 2 | (3 * right) ^ down;
        // Mirror and transpose the quadrant, with masks because the branches are unpredictable.
        let transpose = down.wrapping_sub(1);
        let change = (transpose & right.wrapping_neg()) ^ ((x ^ y) & transpose);
        (x, y) = (x ^ change, y ^ change);
    }
    along << 6
}
