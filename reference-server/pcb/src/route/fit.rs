//! Fits a lattice to the board, by moving nodes and via sites to where their copper fits.

use rayon::prelude::*;

use super::grid::GridNode;
use super::lattice::{Lattice, Shift};
use super::measure::{Measure, PreparedShape};
use super::necks::PadExit;
use super::obstacles::{NOBODY, Obstacle, Obstacles};
use super::sizes::{CrossSection, Piece};
use super::terminal::{Anchor, overlaps_well};
use crate::board::Layers;
use crate::geometry::{Nm, Point, Rect, Vec2};

/// A place to end a track is looked for in so many steps of this length from a pad's centre.
const RIM_STEPS: Nm = 500;
const RIM_STEP: Nm = 10_000;

/// An obstacle, and how far a point has to stay from it.
type Limit<'a> = (&'a Obstacle, Nm);

impl Lattice {
    /// Where two anchors share a node, the later one has it.
    pub fn fit(&mut self, obstacles: &Obstacles, anchors: &[Anchor], exits: &[PadExit]) {
        let mut pinned = vec![false; self.grid.len()];
        self.line_up_channels(obstacles, &mut pinned);
        for anchor in anchors {
            self.align_with(anchor, &mut pinned);
        }
        for anchor in anchors {
            for layer in self.grid.layers_in(anchor.layers) {
                self.pin(self.grid.nearest(anchor.center, layer), anchor.center, &mut pinned);
            }
        }
        for (node, at) in
            exits.par_iter().flat_map_iter(|exit| self.rim_points(exit, obstacles)).collect::<Vec<_>>()
        {
            self.pin(node, at, &mut pinned);
        }
        let nodes = near_any(obstacles, |obstacle| self.nodes_just_inside(obstacle));
        let moves = nodes.par_iter().filter(|&&node| !pinned[self.grid.index(node)]);
        let moves: Vec<_> =
            moves.map(|&node| (self.grid.index(node), self.free_node(node, obstacles))).collect();
        let shapes = self.shapes_mut();
        for (index, shift) in moves {
            shapes[index].shift = shift;
        }
        let sites = near_any(obstacles, |obstacle| self.sites_just_inside(obstacle));
        let shifts: Vec<Shift> = sites.par_iter().map(|&site| self.free_site(site, obstacles)).collect();
        for (site, shift) in sites.into_iter().zip(shifts) {
            self.sites[self.grid.site(site)].shift = shift;
        }
    }

    /// Moves a node to a point, if that is near, and keeps it from being moved clear of obstacles.
    pub fn pin(&mut self, node: GridNode, at: Point, pinned: &mut [bool]) {
        let offset = at - self.grid.point(node);
        if offset.vec().length() < self.grid.pitch as f64 {
            let index = self.grid.index(node);
            self.shapes_mut()[index].shift = Shift::new(offset);
            pinned[index] = true;
        }
    }

    /// Puts a row of nodes on the axis of a slender pad, far enough to get clear of its neighbours.
    fn align_with(&mut self, anchor: &Anchor, pinned: &mut [bool]) {
        if anchor.axis == Point::ZERO || anchor.breadth > 2 * self.sizes.width + self.sizes.clearance {
            return;
        }
        let direction = anchor.axis.vec().unit();
        let stride = self.grid.pitch as f64 / 2.0;
        let steps = ((anchor.axis.vec().length() + self.sizes.clearance as f64) / stride) as i32;
        for layer in self.grid.layers_in(anchor.layers) {
            for step in -steps..=steps {
                let on_axis = anchor.center + (direction * (f64::from(step) * stride)).round();
                let node = self.grid.nearest(on_axis, layer);
                let along = (self.grid.point(node) - anchor.center).vec().dot(direction);
                self.pin(node, anchor.center + (direction * along).round(), pinned);
            }
        }
    }

    /// For a pad on whose centre no track may end, the nearest points on its axes where one may.
    fn rim_points(&self, exit: &PadExit, obstacles: &Obstacles) -> Vec<(GridNode, Point)> {
        let mut points = Vec::new();
        let Some((anchor, pad)) = Anchor::of(exit.pad).zip(exit.pad.pad()) else { return points };
        let angle = pad.frame(&exit.pad.placement()).angle;
        for layer in self.grid.layers_in(anchor.layers) {
            let node = self.grid.nearest(anchor.center, layer);
            let width = self.width(node, node.step(0), exit.owner);
            let is_clear = |at: Point| {
                let layer = Some(self.grid.layers[usize::from(layer)]);
                obstacles.allow(
                    &Piece { layer, ends: [at; 2], section: CrossSection::track(width, 0) },
                    exit.owner,
                )
            };
            if is_clear(anchor.center) {
                continue;
            }
            for turn in [0.0, 90.0, 180.0, 270.0] {
                let ray = (1..RIM_STEPS)
                    .map(|step| anchor.center + Point::new(step * RIM_STEP, 0).rotated(angle + turn));
                let mut on_pad = ray.take_while(|&at| overlaps_well(&exit.pad.shape, at, width - RIM_STEP));
                // A step further, since a node lies only nearly where it should.
                let onward = Point::new(RIM_STEP / 10, 0).rotated(angle + turn);
                points.extend(
                    on_pad.find(|&at| is_clear(at)).map(|at| (self.grid.nearest(at, layer), at + onward)),
                );
            }
        }
        points
    }

    /// How far a node may move, and how much room it should leave.
    fn node_range(&self) -> [Nm; 2] {
        [(self.grid.pitch * 19 / 20).min(Shift::MAX), self.grid.pitch / 16]
    }

    fn site_range(&self) -> Nm {
        (self.grid.pitch * 3 / 4).min(Shift::MAX)
    }

    /// Half the width of the widest track at a node, and of the narrowest.
    pub fn half_widths(&self, node: GridNode) -> [Nm; 2] {
        let index = self.grid.index(node);
        let full = self.shapes[index].width;
        let narrowest = self.necks_at(index).fold(full, |width, (_, neck)| width.min(neck.width));
        [full, narrowest].map(|width| Nm::from(width + 1) / 2)
    }

    /// The nodes that are too close to an obstacle, but by so little that they could move clear.
    fn nodes_just_inside(&self, obstacle: &Obstacle) -> Vec<GridNode> {
        let Some(gap) = obstacle.to_track else { return Vec::new() };
        let [range, margin] = self.node_range();
        let window = self.grid.window(obstacle.outline.bounds().inflated(gap + self.widest / 2 + margin));
        let is_just_inside = |&node: &GridNode| {
            let [full, narrowest] = self.half_widths(node);
            is_within(self.grid.point(node), &obstacle.outline, gap + narrowest - range, gap + full + margin)
        };
        self.grid
            .layers_in(obstacle.layers)
            .flat_map(|layer| window.nodes(layer))
            .filter(is_just_inside)
            .collect()
    }

    fn sites_just_inside(&self, obstacle: &Obstacle) -> Vec<GridNode> {
        let Some(reach) = obstacle.to_via.max(obstacle.to_any_via) else { return Vec::new() };
        let is_just_inside = |&node: &GridNode| {
            is_within(self.grid.point(node), &obstacle.outline, reach - self.site_range(), reach)
        };
        self.grid.window(obstacle.outline.bounds().inflated(reach)).nodes(0).filter(is_just_inside).collect()
    }

    /// The shift that takes a node clear: for the full width if it can, else for its narrowest neck.
    fn free_node(&self, node: GridNode, obstacles: &Obstacles) -> Shift {
        let [range, margin] = self.node_range();
        let at = self.grid.point(node);
        let layer = self.grid.layers[usize::from(node.layer)];
        let limits_for = |half: Nm| {
            let mut limits: Vec<Limit> = Vec::new();
            obstacles.near(Rect::new(at, at).inflated(half + range), layer.into(), |it| {
                limits.extend(it.to_track.map(|gap| (it, gap + half)))
            });
            limits
        };
        let [full, narrowest] = self.half_widths(node);
        if narrowest < full
            && let Some(moved) = escape(at, &limits_for(full), range / 2, margin)
        {
            return Shift::new(moved - at);
        }
        let mut limits = limits_for(narrowest);
        let moved = escape(at, &limits, range, margin).or_else(|| {
            // Among pads, it can still serve the nearest one's net.
            let distance = |it: &Limit| it.0.outline.away_from(at, it.1).map_or(f64::MAX, |away| away.0);
            let nearest = limits.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)))?.0.owner;
            limits.retain(|limit| limit.0.owner != nearest || nearest == NOBODY);
            escape(at, &limits, range, margin)
        });
        Shift::new(moved.unwrap_or(at) - at)
    }

    fn free_site(&self, site: GridNode, obstacles: &Obstacles) -> Shift {
        let at = self.grid.point(site);
        let mut limits = Vec::new();
        obstacles.near(Rect::new(at, at).inflated(self.site_range()), Layers::ALL, |it| {
            limits.extend(it.to_via.max(it.to_any_via).map(|reach| (it, reach)))
        });
        Shift::new(escape(at, &limits, self.site_range(), 2_000).unwrap_or(at) - at)
    }
}

/// The nodes that `near` gives for some obstacle, each once.
fn near_any(obstacles: &Obstacles, near: impl Fn(&Obstacle) -> Vec<GridNode> + Sync + Send) -> Vec<GridNode> {
    let mut nodes: Vec<GridNode> = obstacles.parts.par_iter().flat_map_iter(near).collect();
    nodes.par_sort_unstable();
    nodes.dedup();
    nodes
}

fn is_within(point: Point, shape: &PreparedShape, from: Nm, until: Nm) -> bool {
    let distance = shape.sample(point, until).squared.sqrt() - shape.radius() as f64;
    (from as f64..until as f64).contains(&distance)
}

/// A point within `range` that respects all limits, by `margin` if there is room, and else midway
/// between them.
fn escape(start: Point, limits: &[Limit], range: Nm, margin: Nm) -> Option<Point> {
    let mut at = start;
    let mut slacks: Vec<(f64, Vec2)> = Vec::new();
    for attempts_left in (0..8).rev() {
        let slack = |&(obstacle, needed): &Limit| {
            obstacle
                .outline
                .away_from(at, needed + 2 * range)
                .map(|(distance, away)| (distance - needed as f64, away))
        };
        slacks.clear();
        slacks.extend(limits.iter().filter_map(slack));
        let Some(&(worst, away)) = slacks.iter().min_by(|a, b| a.0.total_cmp(&b.0)) else { break };
        let opposed = slacks.iter().filter(|other| other.1.dot(away) < -0.5);
        let step = opposed.fold(margin as f64 - worst, |step, other| step.min((other.0 - worst) / 2.0));
        if step < 60.0 || attempts_left == 0 {
            return (worst >= 0.0).then_some(at);
        }
        at = at + (away * step).round();
        if away == Vec2::ZERO || at.distance(start) > range as f64 {
            return None;
        }
    }
    Some(at)
}
