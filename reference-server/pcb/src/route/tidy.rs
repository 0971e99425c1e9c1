//! Takes routes off the grid: pulls them tight with 45-degree elbows, and widens them where they fit.

use rustc_hash::FxHashMap;

use super::gauge::{Gauge, Girth, Piece};
use super::lattice::Lattice;
use super::router::Router;
use super::waypoints::elbow;
use super::wiring::{Branch, End};
use crate::board::{Item, Layer, Track, Via};
use crate::geometry::{Nm, Point, Rect};

/// A shortcut spans at most this many corners; longer ones come about over several passes.
const LOOKBACK: usize = 10;
const PASSES: usize = 3;
/// A narrowed wire is not widened again for fewer grid steps than this.
const SHORTEST_STRETCH: usize = 4;

/// A line of one width on one layer, whose ends stay where they are.
struct Wire {
    net: usize,
    layer: Layer,
    width: Nm,
    points: Vec<Point>,
}

/// The new copper, indexed by square tiles.
struct Space<'a> {
    router: &'a Router,
    tile: Nm,
    /// No two pieces need to be further apart than twice this.
    margin: Nm,
    tiles: FxHashMap<(Nm, Nm), Vec<(usize, Piece)>>,
}

impl Router {
    /// The tracks and vias of all nets, as large as their classes ask wherever that fits.
    pub fn copper(&self, go_on: impl Fn() -> bool) -> Vec<Item> {
        let mut space = Space::new(self);
        let (mut wires, mut vias) = (Vec::new(), Vec::new());
        for (net, task) in self.tasks.iter().enumerate() {
            let lattice = &self.lattices[task.gauge];
            task.wiring.branches.iter().for_each(|branch| wires.extend(wires_of(net, branch, lattice)));
            vias.extend(task.pieces.iter().filter(|piece| piece.layer.is_none()).map(|&via| (net, via)));
        }
        wires.iter().for_each(|wire| space.lay(wire));
        vias.iter().for_each(|&(net, via)| space.insert(net, via));
        // Widths are claimed first, before other wires are pulled into the room for them.
        let mut wires: Vec<Wire> = wires.into_iter().flat_map(|wire| space.widen_stretches(wire)).collect();
        let mut items: Vec<Item> =
            vias.into_iter().map(|(net, via)| space.enlarge(net, via).into()).collect();
        for _ in 0..PASSES {
            wires.iter_mut().take_while(|_| go_on()).for_each(|wire| space.tighten(wire));
        }
        for wire in &wires {
            for &ends @ [start, end] in wire.points.array_windows() {
                let net = self.tasks[wire.net].net.clone();
                items.push(Track::new(start, end, space.widen(wire, ends), wire.layer, net).into());
            }
        }
        items
    }
}

fn wires_of(net: usize, branch: &Branch, lattice: &Lattice) -> Vec<Wire> {
    let mut wires: Vec<Wire> = Vec::new();
    let mut add = |layer: u8, width: Nm, from: Point, to: Point| {
        let layer = lattice.grid.layers[usize::from(layer)];
        match wires.last_mut() {
            _ if from == to => {}
            Some(last) if (last.layer, last.width, last.points.last()) == (layer, width, Some(&from)) => {
                last.points.push(to)
            }
            _ => wires.push(Wire { net, layer, width, points: vec![from, to] }),
        }
    };
    let last = branch.nodes.len().saturating_sub(2);
    for (index, [a, b]) in branch.steps().enumerate() {
        if a.layer == b.layer {
            add(a.layer, lattice.width(a, b), lattice.position(a), lattice.position(b));
            continue;
        }
        // A via that stands on a terminal needs no stub to it.
        let on_terminal =
            |end: usize, place: usize| index == place && matches!(branch.ends[end], End::Terminal(_));
        if !on_terminal(0, 0) {
            add(a.layer, lattice.width(a, a), lattice.position(a), lattice.via_position(a));
        }
        if !on_terminal(1, last) {
            add(b.layer, lattice.width(b, b), lattice.via_position(b), lattice.position(b));
        }
    }
    wires.iter_mut().for_each(|wire| wire.points = corners(&wire.points));
    wires
}

/// Without the points that lie on a straight line.
fn corners(points: &[Point]) -> Vec<Point> {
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
    fn new(router: &'a Router) -> Self {
        let rules = &router.rules;
        let girths = router
            .tasks
            .iter()
            .map(|task| Gauge::of(&task.net, rules))
            .chain(router.lattices.iter().map(|it| it.gauge));
        let margin = girths
            .flat_map(|it| [it.via(), it.track(it.width)])
            .map(|it| it.apart(it, rules) + it.clearance + rules.hole_clearance)
            .max();
        let margin = margin.unwrap_or(0) / 2 + 1;
        Self { router, tile: (4 * margin).max(2_000_000), margin, tiles: FxHashMap::default() }
    }

    fn tiles_of(&self, piece: &Piece) -> impl Iterator<Item = (Nm, Nm)> + use<> {
        let (tile, Rect { min, max }) =
            (self.tile, Rect::new(piece.ends[0], piece.ends[1]).inflated(self.margin));
        let (start, direction) = (piece.ends[0], (piece.ends[1] - piece.ends[0]).vec().unit());
        let reach = (self.margin + tile * 3 / 4) as f64;
        let is_near = move |&(x, y): &(Nm, Nm)| {
            direction.cross((Point::new(x * tile + tile / 2, y * tile + tile / 2) - start).vec()).abs()
                < reach
        };
        let span = move |from: Nm, to: Nm| from.div_euclid(tile)..=to.div_euclid(tile);
        span(min.y, max.y).flat_map(move |y| span(min.x, max.x).map(move |x| (x, y))).filter(is_near)
    }

    fn girth(&self, net: usize, width: Nm) -> Girth {
        self.router.lattices[self.router.tasks[net].gauge].gauge.track(width)
    }

    fn piece(&self, wire: &Wire, ends: [Point; 2]) -> Piece {
        Piece { layer: Some(wire.layer), ends, girth: self.girth(wire.net, wire.width) }
    }

    fn insert(&mut self, net: usize, piece: Piece) {
        self.tiles_of(&piece).for_each(|tile| self.tiles.entry(tile).or_default().push((net, piece)));
    }

    fn lay(&mut self, wire: &Wire) {
        wire.points.array_windows().for_each(|&ends| self.insert(wire.net, self.piece(wire, ends)));
    }

    fn lift(&mut self, wire: &Wire) {
        for &ends in wire.points.array_windows() {
            let piece = self.piece(wire, ends);
            for tile in self.tiles_of(&piece) {
                let pieces = self.tiles.entry(tile).or_default();
                pieces.iter().position(|it| *it == (wire.net, piece)).map(|place| pieces.swap_remove(place));
            }
        }
    }

    fn is_clear(&self, net: usize, track: &Piece) -> bool {
        let task = &self.router.tasks[net];
        self.is_apart(net, track) && self.router.obstacles[task.gauge].allow(track, task.owner)
    }

    /// Whether a piece keeps its distance from the rest of the new copper.
    fn is_apart(&self, net: usize, own: &Piece) -> bool {
        let (line, rules) = (own.centre_line(), &self.router.rules);
        let area = line.bounds().inflated(2 * self.margin);
        let needed = |other: usize, piece: &Piece| match other == net {
            true if piece.ends == own.ends => 0,
            true => own.girth.holes_apart(piece.girth, rules),
            false => own.girth.apart(piece.girth, rules),
        };
        let is_too_close = |(other, piece): &(usize, Piece)| {
            piece.layers().meets(own.layers())
                && area.intersects(Rect::new(piece.ends[0], piece.ends[1]))
                && line.gap_below(&piece.centre_line(), needed(*other, piece)).is_some()
        };
        !self.tiles_of(own).filter_map(|tile| self.tiles.get(&tile)).flatten().any(is_too_close)
    }

    /// Its length, and more for being a segment at all and for running at an odd angle.
    fn price(&self, [a, b]: [Point; 2]) -> f64 {
        let (dx, dy, pitch) = ((a.x - b.x).abs(), (a.y - b.y).abs(), self.router.grid.pitch as f64);
        match dx.min(dy).min((dx - dy).abs()) {
            _ if a == b => 0.0,
            0..=2 => a.distance(b) + pitch / 2.0,
            _ => 1.2 * a.distance(b) + 2.0 * pitch,
        }
    }

    /// Finds the cheapest chain of the wire's own segments and of clear elbows between its corners.
    fn tighten(&mut self, wire: &mut Wire) {
        let points = &wire.points;
        // For each corner: the price up to it, the corner before, and the elbow between.
        let mut best = vec![(0.0, 0, Point::ZERO)];
        for (index, &to) in points.iter().enumerate().skip(1) {
            let kept = (best[index - 1].0 + self.price([points[index - 1], to]), index - 1, to);
            let mut options = Vec::new();
            for earlier in index.saturating_sub(LOOKBACK)..index {
                let from = points[earlier];
                let price = |bend| best[earlier].0 + self.price([from, bend]) + self.price([bend, to]);
                options.extend([elbow(from, to), elbow(to, from)].map(|bend| (price(bend), earlier, bend)));
            }
            options.retain(|option| option.0 < kept.0 - 1.0);
            options.sort_by(|a, b| a.0.total_cmp(&b.0));
            let is_clear = |&(_, earlier, bend): &(f64, usize, Point)| {
                [[points[earlier], bend], [bend, to]]
                    .into_iter()
                    .all(|ends| self.is_clear(wire.net, &self.piece(wire, ends)))
            };
            best.push(options.into_iter().find(is_clear).unwrap_or(kept));
        }
        let chain =
            std::iter::successors(points.len().checked_sub(1), |&index| (index > 0).then(|| best[index].1));
        let mut path: Vec<Point> = chain
            .flat_map(|index| [points[index], if index > 0 { best[index].2 } else { points[0] }])
            .collect();
        path.reverse();
        let path = corners(&path);
        if path != wire.points {
            self.lift(wire);
            wire.points = path;
            self.lay(wire);
        }
    }

    /// Splits a narrowed wire into the stretches that can have their class's width, and the rest.
    fn widen_stretches(&mut self, wire: Wire) -> Vec<Wire> {
        let full = Wire { width: self.class_gauge(wire.net).width, points: Vec::new(), ..wire };
        if wire.width >= full.width {
            return vec![wire];
        }
        let mut steps: Vec<([Point; 2], bool)> = Vec::new();
        for &[a, b] in wire.points.array_windows() {
            let span = b - a;
            let count = (span.x.abs().max(span.y.abs()) / self.router.grid.pitch).max(1);
            let at = |index: Nm| a + Point::new(span.x * index / count, span.y * index / count);
            let ends = (0..count).map(|index| [at(index), at(index + 1)]);
            steps.extend(ends.map(|ends| (ends, self.is_clear(wire.net, &self.piece(&full, ends)))));
        }
        let shortest = SHORTEST_STRETCH.min(steps.len());
        for stretch in steps.chunk_by_mut(|a, b| a.1 == b.1).filter(|stretch| stretch.len() < shortest) {
            stretch.iter_mut().for_each(|step| step.1 = false);
        }
        let part = |stretch: &[([Point; 2], bool)]| Wire {
            width: if stretch[0].1 { full.width } else { wire.width },
            points: corners(&stretch.iter().flat_map(|step| step.0).collect::<Vec<_>>()),
            ..wire
        };
        let parts: Vec<Wire> = steps.chunk_by(|a, b| a.1 == b.1).map(part).collect();
        self.lift(&wire);
        parts.iter().for_each(|part| self.lay(part));
        parts
    }

    /// The via with its class's sizes if they fit, and else as it was searched for.
    fn enlarge(&mut self, net: usize, via: Piece) -> Via {
        let task = &self.router.tasks[net];
        let (class, searched) = (self.class_gauge(net), self.router.lattices[task.gauge].gauge);
        let large = Piece { girth: Girth { clearance: searched.clearance, ..class.via() }, ..via };
        let growth = (large.girth.copper - via.girth.copper)
            .max(large.girth.hole.unwrap_or(0) - via.girth.hole.unwrap_or(0));
        let fits = growth > 0
            && self.is_apart(net, &large)
            && self.router.obstacles[task.gauge].allow_via(via.ends[0], growth, task.owner);
        if fits {
            self.insert(net, large);
        }
        let sizes = if fits { class } else { searched };
        Via::new(via.ends[0], sizes.via_diameter, sizes.via_drill, task.net.clone())
    }

    fn class_gauge(&self, net: usize) -> Gauge {
        Gauge::of(&self.router.tasks[net].net, &self.router.rules)
    }

    /// The widest that a segment can be, up to its class's width.
    fn widen(&mut self, wire: &Wire, ends: [Point; 2]) -> Nm {
        let full = self.class_gauge(wire.net).width;
        let piece = |width| Piece { girth: self.girth(wire.net, width), ..self.piece(wire, ends) };
        let wider = [full, full.midpoint(wire.width) / 10_000 * 10_000]
            .into_iter()
            .filter(|&width| width > wire.width);
        let Some((width, piece)) =
            wider.map(|width| (width, piece(width))).find(|it| self.is_clear(wire.net, &it.1))
        else {
            return wire.width;
        };
        self.insert(wire.net, piece);
        width
    }
}
