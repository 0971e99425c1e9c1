//! Takes routes off the grid: pulls them tight with 45-degree elbows, and widens them where they fit.

use rayon::prelude::*;

use super::net_rules::NetRules;
use super::router::Router;
use super::run::Clock;
use super::sizes::{CrossSection, Piece};
use super::space::{Space, Wire, corners};
use super::waypoints::elbow;
use super::wiring::{Branch, End};
use crate::board::{Item, Track, Via};
use crate::drc::{Checker, ConstraintKind};
use crate::geometry::{Nm, Point, Shape};

/// A shortcut spans at most this many corners; longer ones come about over several passes.
const LOOKBACK: usize = 10;
const PASSES: usize = 3;
/// So many wires look for shortcuts side by side. One that another has taken meanwhile is sought again.
const WIRES_AT_ONCE: usize = 64;
/// A narrowed wire is not widened again for fewer grid steps than this.
const SHORTEST_STRETCH: usize = 4;

impl Router {
    /// The tracks and vias of all nets, as large as the rules prefer wherever that fits.
    pub fn copper(&self, checker: &Checker, clock: &Clock) -> Vec<Item> {
        let usual: Vec<NetRules> =
            self.problem.nets.iter().map(|it| NetRules::new(checker, &it.net, false)).collect();
        let mut sections: Vec<CrossSection> = Vec::new();
        for (rules, task) in usual.iter().zip(&self.tasks) {
            sections
                .extend([rules.sizes, self.lattices[task.group].sizes].map(|sizes| sizes.via(task.group)));
        }
        let mut space = Space::new(self, &sections);
        let mut wires = Vec::new();
        for (net, task) in self.tasks.iter().enumerate() {
            for &via in task.route.vias() {
                space.insert(net, via);
            }
            for branch in &task.route.wiring.branches {
                wires.extend(self.wires_of(net, branch));
            }
        }
        for wire in &wires {
            space.lay(wire);
        }
        // Widths are claimed first, before other wires are pulled into the room for them.
        let mut wires: Vec<Wire> = wires.into_iter().flat_map(|wire| space.widen_stretches(wire)).collect();
        let mut items: Vec<Item> = Vec::new();
        for (net, task) in self.tasks.iter().enumerate() {
            for &via in task.route.vias() {
                items.push(space.enlarge(net, via, &usual[net], checker).into());
            }
        }
        // Pairs claim their room next.
        wires.sort_by_key(|wire| self.tasks[wire.net].role.partner.is_none());
        let paired = wires.partition_point(|wire| self.tasks[wire.net].role.partner.is_some());
        let (pairs, singles) = wires.split_at_mut(paired);
        space.tighten_all(pairs, clock);
        space.couple_all(pairs, clock);
        space.tighten_all(singles, clock);
        space.couple_all(pairs, clock);
        for wire in &wires {
            for &ends @ [start, end] in wire.points.array_windows() {
                let net = self.problem.nets[wire.net].net.clone();
                items.push(Track::new(start, end, space.widen(wire, ends), wire.layer, net).into());
            }
        }
        items
    }

    fn wires_of(&self, net: usize, branch: &Branch) -> Vec<Wire> {
        let task = &self.tasks[net];
        let lattice = &self.lattices[task.group];
        let rules = &self.problem.nets[net];
        let mut wires: Vec<Wire> = Vec::new();
        let mut last_clearance = 0;
        let mut add = |layer: u8, width: Nm, ends @ [from, to]: [Point; 2]| {
            let layer = lattice.grid.layers[usize::from(layer)];
            // A lattice that unlike nets share has the widths of the widest.
            let width =
                rules.widths_near(layer, from, 3 * lattice.grid.pitch).map_or(width, |it| it.full.min(width));
            // A wire ends where its clearance changes, since a segment has one clearance all along.
            let piece = Piece { layer: Some(layer), ends, section: CrossSection::track(width, task.group) };
            let clearance = self.problem.groups.local_clearance(&piece);
            let is_same_clearance = std::mem::replace(&mut last_clearance, clearance) == clearance;
            match wires.last_mut() {
                _ if from == to => {}
                Some(last)
                    if is_same_clearance
                        && (last.layer, last.width, last.points.last()) == (layer, width, Some(&from)) =>
                {
                    last.points.push(to)
                }
                _ => wires.push(Wire { net, layer, width, points: vec![from, to] }),
            }
        };
        for (index, [a, b]) in branch.steps().enumerate() {
            if a.layer == b.layer {
                add(a.layer, lattice.width(a, b, task.owner), [lattice.position(a), lattice.position(b)]);
                continue;
            }
            // A track ends well inside its via. It goes on to the centre if that adds no copper.
            let centre = lattice.via_position(a);
            let beyond =
                [index.checked_sub(1), Some(index + 2)].map(|place| branch.nodes().get(place?).copied());
            for (end, node) in [a, b].into_iter().enumerate() {
                let width = match beyond[end] {
                    Some(next) if next.layer == node.layer => lattice.width(node, next, task.owner),
                    None if matches!(branch.ends[end], End::Joint(_)) => {
                        lattice.shapes[lattice.grid.index(node)].width.into()
                    }
                    _ => continue,
                };
                let at = lattice.position(node);
                if 2.0 * at.distance(centre) + width as f64 <= rules.sizes.via_diameter as f64 {
                    add(node.layer, width, if end == 0 { [at, centre] } else { [centre, at] });
                }
            }
        }
        for wire in &mut wires {
            wire.points = corners(&wire.points);
        }
        wires
    }
}

impl Space<'_> {
    fn tighten_all(&mut self, wires: &mut [Wire], clock: &Clock) {
        for _ in 0..PASSES {
            for some in wires.chunks_mut(WIRES_AT_ONCE).take_while(|_| clock.may_tidy()) {
                let courses: Vec<Vec<Point>> =
                    some.par_iter().with_min_len(4).map(|wire| self.tightened(wire)).collect();
                for (wire, course) in some.iter_mut().zip(courses) {
                    let is_free = |ends: &[Point; 2]| {
                        wire.points.array_windows().any(|old| old == ends)
                            || self.is_apart(wire.net, &self.piece(wire, *ends))
                    };
                    let course =
                        if course.array_windows().all(is_free) { course } else { self.tightened(wire) };
                    self.redraw(wire, course);
                }
            }
        }
    }

    /// The cheapest chain of the wire's own segments and of clear elbows between its corners.
    fn tightened(&self, wire: &Wire) -> Vec<Point> {
        let points = &wire.points;
        // For each corner: the price up to it, the corner before, and the elbow between.
        let mut best = vec![(0.0, 0, Point::ZERO)];
        let mut options = Vec::new();
        for (index, &to) in points.iter().enumerate().skip(1) {
            let kept = (best[index - 1].0 + self.price([points[index - 1], to]), index - 1, to);
            options.clear();
            for earlier in index.saturating_sub(LOOKBACK)..index {
                let from = points[earlier];
                let price = |bend| best[earlier].0 + self.price([from, bend]) + self.price([bend, to]);
                options.extend([elbow(from, to), elbow(to, from)].map(|bend| (price(bend), earlier, bend)));
            }
            options.retain(|option| option.0 < kept.0 - 1.0);
            options.sort_by(|a, b| a.0.total_cmp(&b.0));
            let is_clear = |&(_, earlier, bend): &(f64, usize, Point)| {
                self.is_clear(wire, [points[earlier], bend]) && self.is_clear(wire, [bend, to])
            };
            best.push(options.iter().copied().find(is_clear).unwrap_or(kept));
        }
        let chain =
            std::iter::successors(points.len().checked_sub(1), |&index| (index > 0).then(|| best[index].1));
        let mut path: Vec<Point> = chain
            .flat_map(|index| [points[index], if index > 0 { best[index].2 } else { points[0] }])
            .collect();
        path.reverse();
        corners(&path)
    }

    fn full_width(&self, wire: &Wire, [start, end]: [Point; 2]) -> Nm {
        let widths = self.router.problem.nets[wire.net]
            .widths(wire.layer, &Shape::segment(start, end, wire.width / 2));
        widths.map_or(wire.width, |widths| widths.full)
    }

    /// Splits a narrowed wire into the stretches that can have their full width, and the rest.
    fn widen_stretches(&mut self, wire: Wire) -> Vec<Wire> {
        let width = wire.points.array_windows().map(|&ends| self.full_width(&wire, ends)).min().unwrap_or(0);
        if wire.width >= width {
            return vec![wire];
        }
        let full = Wire { width, points: Vec::new(), ..wire };
        let mut steps: Vec<([Point; 2], bool)> = Vec::new();
        for &[a, b] in wire.points.array_windows() {
            let span = b - a;
            let count = (span.x.abs().max(span.y.abs()) / self.router.problem.grid.pitch).max(1);
            let at = |index: Nm| a + Point::new(span.x * index / count, span.y * index / count);
            let ends = (0..count).map(|index| [at(index), at(index + 1)]);
            steps.extend(ends.map(|ends| (ends, self.is_clear(&full, ends))));
        }
        // A short stretch between two narrow ones stays narrow.
        let mut stretches: Vec<_> = steps.chunk_by_mut(|a, b| a.1 == b.1).collect();
        stretches.pop();
        for stretch in stretches.into_iter().skip(1).filter(|stretch| stretch.len() < SHORTEST_STRETCH) {
            for step in stretch {
                step.1 = false;
            }
        }
        let part = |stretch: &[([Point; 2], bool)]| Wire {
            width: if stretch[0].1 { full.width } else { wire.width },
            points: corners(&stretch.iter().flat_map(|step| step.0).collect::<Vec<_>>()),
            ..wire
        };
        let parts: Vec<Wire> = steps.chunk_by(|a, b| a.1 == b.1).map(part).collect();
        self.lift(&wire);
        for part in &parts {
            self.lay(part);
        }
        parts
    }

    /// The via with the net's `usual` sizes if they fit, and else as it was searched for.
    fn enlarge(&mut self, net: usize, via: Piece, usual: &NetRules, checker: &Checker) -> Via {
        let task = &self.router.tasks[net];
        let problem = &self.router.problem;
        let at = via.ends[0];
        let large = Piece { section: usual.sizes.via(task.group), ..via };
        let growth = (large.section.copper - via.section.copper)
            .max(large.section.hole.unwrap_or(0) - via.section.hole.unwrap_or(0));
        let kinds = [ConstraintKind::Disallow, ConstraintKind::ViaDiameter, ConstraintKind::HoleSize];
        let fits = growth <= 0
            || (self.is_apart(net, &large)
                && problem.obstacles[task.group].allow_via(at, growth, task.owner)
                && (!kinds.iter().any(|&kind| usual.varies_by_place(kind)) || usual.admits_via(checker, at)));
        if fits && growth > 0 {
            self.insert(net, large);
        }
        let sizes = if fits { usual.sizes } else { problem.nets[net].sizes };
        Via::new(at, sizes.via_diameter, sizes.via_drill, usual.net.clone())
    }

    /// The widest that a segment can be, up to its full width.
    fn widen(&mut self, wire: &Wire, ends: [Point; 2]) -> Nm {
        let full = self.full_width(wire, ends);
        for quarters in (1..=4).rev() {
            let width = if quarters == 4 {
                full
            } else {
                (wire.width + (full - wire.width) * quarters / 4) / 10_000 * 10_000
            };
            let wider = Wire { width, points: Vec::new(), ..*wire };
            if width > wire.width && self.is_clear(&wider, ends) {
                self.insert(wire.net, self.piece(&wider, ends));
                return width;
            }
        }
        wire.width
    }
}
