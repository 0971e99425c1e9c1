//! A priority queue of buckets, for keys that are small and rise.

use super::grid::GridNode;

/// Keys that differ only in this many low bits share a bucket.
const COARSENESS: u32 = 2;
const NONE: u32 = u32::MAX;
/// Larger keys all share the last bucket.
const MAX_KEY: u32 = 1 << 22;

#[derive(Clone, Default)]
pub(super) struct Queue {
    /// For each bucket, its latest entry.
    heads: Vec<u32>,
    /// A node, and the entry before it in its bucket.
    entries: Vec<(GridNode, u32)>,
    lowest: usize,
    len: usize,
}

impl Queue {
    pub fn clear(&mut self) {
        self.heads.clear();
        self.entries.clear();
        self.lowest = usize::MAX;
        self.len = 0;
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn push(&mut self, key: u32, node: GridNode) {
        let bucket = (key.min(MAX_KEY) >> COARSENESS) as usize;
        if bucket >= self.heads.len() {
            self.heads.resize(bucket + 256, NONE);
        }
        self.entries.push((node, self.heads[bucket]));
        self.heads[bucket] = self.entries.len() as u32 - 1;
        self.lowest = self.lowest.min(bucket);
        self.len += 1;
    }

    #[inline(always)]
    pub fn lowest_key(&mut self) -> Option<u32> {
        if self.len == 0 {
            return None;
        }
        while self.heads[self.lowest] == NONE {
            self.lowest += 1;
        }
        Some((self.lowest as u32) << COARSENESS)
    }

    /// The latest of the entries with the lowest key.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<GridNode> {
        self.lowest_key()?;
        let node;
        (node, self.heads[self.lowest]) = self.entries[self.heads[self.lowest] as usize];
        self.len -= 1;
        Some(node)
    }
}
