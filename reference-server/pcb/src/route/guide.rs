//! Carries routes over to another grid, by making every other way dear while each net is drafted.

use super::gauge::Piece;
use super::router::Router;
use crate::geometry::Rect;

/// What a step costs extra on a net's old route, beside it, and anywhere else.
const ON: u16 = 0;
const BESIDE: u16 = 8;
const AWAY: u16 = 50;

/// How far an earlier attempt had come.
pub(super) struct Guide {
    /// By net.
    pub pieces: Vec<Vec<Piece>>,
    pub rivalry: u32,
}

impl Router {
    pub fn into_guide(self) -> Guide {
        Guide { pieces: self.tasks.into_iter().map(|task| task.pieces).collect(), rivalry: self.rivalry }
    }

    pub fn fence_all(&mut self) {
        self.history.nodes.fill(AWAY);
        self.history.sites.fill(AWAY);
    }

    /// Opens a way along the pieces for as long as `route` runs.
    pub fn along(&mut self, pieces: &[Piece], route: impl FnOnce(&mut Self)) {
        self.paint(pieces, 1, BESIDE);
        self.paint(pieces, 0, ON);
        route(self);
        self.paint(pieces, 1, AWAY);
    }

    /// Sets the history within `steps` of the pieces.
    fn paint(&mut self, pieces: &[Piece], steps: i64, price: u16) {
        let Self { grid, history, .. } = self;
        for piece in pieces {
            let [from, to] = piece.ends;
            let span = to - from;
            let count = ((span.x.abs().max(span.y.abs()) + grid.pitch / 2) / grid.pitch).max(1);
            for index in 0..=count {
                let at = from + (span.vec() * (index as f64 / count as f64)).round();
                let window = grid.window(Rect::new(at, at).inflated(steps * grid.pitch));
                let layers = grid.layers_in(piece.layers());
                layers.flat_map(|it| window.nodes(it)).for_each(|it| history.nodes[grid.index(it)] = price);
                if piece.layer.is_none() {
                    window.nodes(0).for_each(|node| history.sites[grid.site(node)] = price);
                }
            }
        }
    }
}
