//! New copper off the grid, and whether more of it would be clear.

use rustc_hash::FxHashMap;

use super::router::Router;
use super::sizes::{CrossSection, Piece};
use crate::board::Layer;
use crate::drc::ConstraintKind;
use crate::geometry::{Nm, Point, Rect};

/// A line of one width on one layer, whose ends stay where they are.
#[derive(Clone)]
pub(super) struct Wire {
    pub net: usize,
    pub layer: Layer,
    pub width: Nm,
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct LaidPiece {
    net: usize,
    piece: Piece,
    local_clearance: Nm,
}

/// The new copper, indexed by square tiles.
pub(super) struct Space<'a> {
    pub router: &'a Router,
    tile: Nm,
    /// No two pieces need to be further apart than twice this.
    margin: Nm,
    tiles: FxHashMap<(Nm, Nm), Vec<LaidPiece>>,
}

/// Without the points that lie on a straight line.
pub(super) fn corners(points: &[Point]) -> Vec<Point> {
    let mut kept: Vec<Point> = Vec::new();
    for &point in points {
        if kept.last() == Some(&point) {
            continue;
        }
        // Points on a slanted line are rounded, which puts them off it by up to a nanometre or two.
        if let [.., a, b] = kept[..]
            && (point - a).vec().unit().cross((b - a).vec()).abs() < 2.0
        {
            kept.pop();
        }
        if kept.last() != Some(&point) {
            kept.push(point);
        }
    }
    kept
}

impl<'a> Space<'a> {
    /// No via will have a larger section than those in `vias`.
    pub fn new(router: &'a Router, vias: &[CrossSection]) -> Self {
        let problem = &router.problem;
        let tracks =
            router.lattices.iter().enumerate().map(|(group, it)| CrossSection::track(it.widest, group));
        let mut sections: Vec<CrossSection> = tracks.chain(vias.iter().copied()).collect();
        sections.sort_unstable();
        sections.dedup();
        let local =
            problem.nets.first().map_or(0, |it| it.rulebook.custom.largest(ConstraintKind::Clearance));
        let distances =
            sections.iter().flat_map(|&a| sections.iter().map(move |&b| problem.groups.apart(a, b, local)));
        let margin = distances.max().unwrap_or(0) / 2 + 1;
        Self { router, tile: (4 * margin).max(2_000_000), margin, tiles: FxHashMap::default() }
    }

    fn tiles_of(&self, piece: &Piece) -> impl Iterator<Item = (Nm, Nm)> + use<> {
        let tile = self.tile;
        let [start, end] = piece.ends;
        let Rect { min, max } = Rect::new(start, end).inflated(self.margin);
        let direction = (end - start).vec().unit();
        let reach = (self.margin + tile * 3 / 4) as f64;
        let is_near = move |&(x, y): &(Nm, Nm)| {
            direction.cross((Point::new(x * tile + tile / 2, y * tile + tile / 2) - start).vec()).abs()
                < reach
        };
        let span = move |from: Nm, to: Nm| from.div_euclid(tile)..=to.div_euclid(tile);
        span(min.y, max.y).flat_map(move |y| span(min.x, max.x).map(move |x| (x, y))).filter(is_near)
    }

    pub fn piece(&self, wire: &Wire, ends: [Point; 2]) -> Piece {
        let section = CrossSection::track(wire.width, self.router.tasks[wire.net].group);
        Piece { layer: Some(wire.layer), ends, section }
    }

    pub fn insert(&mut self, net: usize, piece: Piece) {
        let laid =
            LaidPiece { net, piece, local_clearance: self.router.problem.groups.local_clearance(&piece) };
        for tile in self.tiles_of(&piece) {
            self.tiles.entry(tile).or_default().push(laid);
        }
    }

    pub fn lay(&mut self, wire: &Wire) {
        for &ends in wire.points.array_windows() {
            self.insert(wire.net, self.piece(wire, ends));
        }
    }

    pub fn lift(&mut self, wire: &Wire) {
        for &ends in wire.points.array_windows() {
            let piece = self.piece(wire, ends);
            for tile in self.tiles_of(&piece) {
                let pieces = self.tiles.entry(tile).or_default();
                if let Some(place) = pieces.iter().position(|it| it.net == wire.net && it.piece == piece) {
                    pieces.swap_remove(place);
                }
            }
        }
    }

    /// Gives a wire another course.
    pub fn redraw(&mut self, wire: &mut Wire, points: Vec<Point>) {
        if points != wire.points {
            self.lift(wire);
            wire.points = points;
            self.lay(wire);
        }
    }

    /// Whether the wire could have a segment with these ends.
    pub fn is_clear(&self, wire: &Wire, ends: [Point; 2]) -> bool {
        let task = &self.router.tasks[wire.net];
        let problem = &self.router.problem;
        let piece = self.piece(wire, ends);
        self.is_apart(wire.net, &piece)
            && problem.obstacles[task.group].allow(&piece, task.owner)
            && problem.nets[wire.net].admits_track(wire.layer, &piece.shape(), wire.width)
    }

    /// Whether a piece keeps its distance from the rest of the new copper.
    pub fn is_apart(&self, net: usize, own: &Piece) -> bool {
        let groups = &self.router.problem.groups;
        let line = own.centre_line();
        let area = line.bounds().inflated(2 * self.margin);
        let local_clearance = groups.local_clearance(own);
        let partner = self.router.tasks[net].role.partner;
        let needed = |other: &LaidPiece| {
            let section = other.piece.section;
            let local = local_clearance.max(other.local_clearance);
            if other.net == net {
                return if other.piece.ends == own.ends {
                    0
                } else {
                    groups.holes_apart(own.section, section)
                };
            }
            match own.layer.and(other.piece.layer) {
                Some(layer) if partner == Some(other.net) && local == 0 => {
                    // Coupled tracks are rounded, and may come this much closer.
                    own.section.copper + section.copper + self.router.problem.pair_gaps[&(net, layer)] - 10
                }
                _ => groups.apart(own.section, section, local),
            }
        };
        let is_too_close = |other: &LaidPiece| {
            other.piece.layers().meets(own.layers())
                && area.intersects(Rect::new(other.piece.ends[0], other.piece.ends[1]))
                && line.gap_below(&other.piece.centre_line(), needed(other)).is_some()
        };
        !self.tiles_of(own).filter_map(|tile| self.tiles.get(&tile)).flatten().any(is_too_close)
    }

    /// A segment's length, and more for being a segment at all and for running at an odd angle.
    pub fn price(&self, [a, b]: [Point; 2]) -> f64 {
        let dx = (a.x - b.x).abs();
        let dy = (a.y - b.y).abs();
        let pitch = self.router.problem.grid.pitch as f64;
        match dx.min(dy).min((dx - dy).abs()) {
            _ if a == b => 0.0,
            0..=2 => a.distance(b) + pitch / 2.0,
            _ => 1.2 * a.distance(b) + 2.0 * pitch,
        }
    }
}
