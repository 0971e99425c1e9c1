//! Keeps a search near given copper, by making every other way cost more: near a net's route on an
//! earlier grid, or beside its partner in a differential pair.

use super::grid::Grid;
use super::measure::{CentreLine, Measure};
use super::sizes::Piece;
use crate::geometry::{Nm, Rect};

/// What a step costs extra, by its distance from the centre line of the copper.
#[derive(Clone, Copy, Debug)]
pub(super) struct Falloff {
    /// Up to this distance it costs nothing.
    pub free: Nm,
    /// From this distance on it costs `outside`.
    pub end: Nm,
    pub outside: u8,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Corridor {
    /// 0 while there is no corridor.
    outside: u8,
    /// For each node and then each site, how much less than outside it costs.
    discounts: Vec<u8>,
    discounted: Vec<u32>,
}

impl Corridor {
    /// `index` is that of a node, or the number of nodes plus that of a site.
    #[inline(always)]
    pub fn cost(&self, index: usize) -> u32 {
        if self.outside == 0 { 0 } else { u32::from(self.outside - self.discounts[index]) }
    }

    pub fn clear(&mut self) {
        self.outside = 0;
        for index in self.discounted.drain(..) {
            self.discounts[index as usize] = 0;
        }
    }

    /// Replaces the corridor with one along these pieces, or with none if there are no pieces.
    pub fn follow(&mut self, pieces: &[Piece], grid: &Grid, falloff: Falloff) {
        self.clear();
        if pieces.is_empty() {
            return;
        }
        self.outside = falloff.outside;
        self.discounts.resize(grid.len() + grid.sites(), 0);
        for piece in pieces {
            // Two vias stand further apart than two tracks.
            let slack =
                if piece.layer.is_none() && falloff.free > grid.pitch { 2 * piece.section.copper } else { 0 };
            let end = falloff.end + slack;
            let line = CentreLine::new(piece.ends);
            for node in grid.window(Rect::new(piece.ends[0], piece.ends[1]).inflated(end)).nodes(0) {
                let distance = line.sample(grid.point(node), end).squared.sqrt();
                let share = ((end as f64 - distance) / (falloff.end - falloff.free) as f64).clamp(0.0, 1.0);
                let discount = (share * f64::from(falloff.outside)) as u8;
                if discount == 0 {
                    continue;
                }
                for layer in grid.layers_in(piece.layers()) {
                    self.discount(grid.index(node.on(layer)), discount);
                }
                if piece.layer.is_none() {
                    self.discount(grid.len() + grid.site(node), discount);
                }
            }
        }
    }

    fn discount(&mut self, index: usize, discount: u8) {
        if self.discounts[index] == 0 {
            self.discounted.push(index as u32);
        }
        self.discounts[index] = self.discounts[index].max(discount);
    }
}
