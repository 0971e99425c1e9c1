//! Fits a lattice to the board: narrows it at tight pads, and moves nodes to where a track fits.

use super::grid::GridNode;
use super::lattice::{Lattice, Shift};
use super::obstacles::{NOBODY, Obstacle, Obstacles, Owner};
use crate::board::Layers;
use crate::drc::object::{Object, Role};
use crate::geometry::{Nm, Point, Rect, Shape, Vec2};

/// Where a track should end on a pad or a via, and the half of its long axis.
pub(super) struct Landing {
    pub center: Point,
    axis: Point,
    breadth: Nm,
    layers: Layers,
    owner: Owner,
}

impl Landing {
    pub fn of(object: &Object, owner: Owner) -> Option<Self> {
        let (center, layers) = (object.anchor(), object.layers);
        match (object.role, object.pad()) {
            (Role::Via, _) => Some(Self { center, axis: Point::ZERO, breadth: Nm::MAX, layers, owner }),
            (Role::Pad, Some(pad)) => {
                let (frame, size) = (pad.frame(&object.placement()), pad.land.size);
                let half =
                    if size.x > size.y { Point::new(size.x / 2, 0) } else { Point::new(0, size.y / 2) };
                let is_lane = pad.drill.is_none() && size.x != size.y;
                let axis = if is_lane { half.rotated(frame.angle) } else { Point::ZERO };
                let center = if pad.drill.is_some() { center } else { frame.to_board(pad.land.offset) };
                Some(Self { center, axis, breadth: size.x.min(size.y), layers, owner })
            }
            _ => None,
        }
    }

    /// Both ends of a track, which may be too thin to have a node of the grid on it.
    pub fn on_track(object: &Object, owner: Owner) -> impl Iterator<Item = Self> {
        let ends = object.track_ends().into_iter().flatten();
        ends.map(move |center| Self {
            center,
            axis: Point::ZERO,
            breadth: Nm::MAX,
            layers: object.layers,
            owner,
        })
    }
}

/// An obstacle, and how far a point has to stay from it.
type Limit<'a> = (&'a Obstacle, Nm);

impl Lattice {
    /// `neck` is the narrowest that a track may be.
    pub fn fit(&mut self, obstacles: &Obstacles, landings: &[Landing], neck: Nm) {
        let mut settled = vec![false; self.cells.len()];
        for landing in landings {
            self.narrow_at(landing, obstacles, neck);
            self.align_with(landing, &mut settled);
        }
        for landing in landings {
            for layer in self.grid.layers_in(landing.layers) {
                self.pin(self.grid.nearest(landing.center, layer), landing.center, &mut settled);
            }
        }
        let mut settled_sites = vec![false; self.sites.len()];
        for obstacle in &obstacles.all {
            self.free_nodes(obstacle, obstacles, &mut settled);
            self.free_sites(obstacle, obstacles, &mut settled_sites);
        }
    }

    fn pin(&mut self, node: GridNode, at: Point, settled: &mut [bool]) {
        let offset = at - self.grid.point(node);
        if offset.vec().length() < self.grid.pitch as f64 {
            self.cell_mut(node).shift = Shift::new(offset);
            settled[self.grid.index(node)] = true;
        }
    }

    /// Narrows tracks round a pad whose neighbours leave no room for the full width.
    fn narrow_at(&mut self, landing: &Landing, obstacles: &Obstacles, neck: Nm) {
        let (full, mut room) = (self.gauge.width, self.gauge.width);
        obstacles.near(
            Rect::new(landing.center, landing.center).inflated(full),
            landing.layers,
            |obstacle| {
                if let Some(gap) = obstacle.to_track.filter(|_| obstacle.owner != landing.owner) {
                    let found = Shape::circle(landing.center, 0).gap_below(&obstacle.shape, gap + full);
                    room = found.map_or(room, |found| room.min(2 * (found.width - gap) - 400));
                }
            },
        );
        if room >= full {
            return;
        }
        let width = (room.min(landing.breadth) / 1_000 * 1_000).max(neck) as u32;
        let reach = landing.breadth.min(full) + 2 * (full + self.gauge.clearance);
        let lane = Shape::segment(landing.center - landing.axis, landing.center + landing.axis, reach);
        for layer in self.grid.layers_in(landing.layers) {
            for node in self.grid.window(lane.bounds()).nodes(layer) {
                if lane.core_distance_squared(self.grid.point(node), 0) < (reach as f64).powi(2) {
                    self.cell_mut(node).width = self.cell(node).width.min(width);
                }
            }
        }
    }

    /// Puts a row of nodes on the axis of a slender pad, far enough to get clear of its neighbours.
    fn align_with(&mut self, landing: &Landing, settled: &mut [bool]) {
        if landing.axis == Point::ZERO || landing.breadth > 2 * self.gauge.width + self.gauge.clearance {
            return;
        }
        let (direction, stride) = (landing.axis.vec().unit(), self.grid.pitch as f64 / 2.0);
        let steps = ((landing.axis.vec().length() + self.gauge.clearance as f64) / stride) as i32;
        for layer in self.grid.layers_in(landing.layers) {
            for step in -steps..=steps {
                let node = self
                    .grid
                    .nearest(landing.center + (direction * (f64::from(step) * stride)).round(), layer);
                let along = (self.grid.point(node) - landing.center).vec().dot(direction);
                self.pin(node, landing.center + (direction * along).round(), settled);
            }
        }
    }

    /// Moves the nodes that are just too close to an obstacle out to where they are clear.
    fn free_nodes(&mut self, obstacle: &Obstacle, obstacles: &Obstacles, settled: &mut [bool]) {
        let Some(gap) = obstacle.to_track else { return };
        let (range, margin) = ((self.grid.pitch * 19 / 20).min(Shift::MAX), self.grid.pitch / 16);
        let window = self.grid.window(obstacle.shape.bounds().inflated(gap + self.gauge.width / 2 + margin));
        let mut limits = Vec::new();
        for node in self.grid.layers_in(obstacle.layers).flat_map(|layer| window.nodes(layer)) {
            let (at, half) = (self.grid.point(node), Nm::from(self.cell(node).width + 1) / 2);
            if settled[self.grid.index(node)]
                || !is_within(at, &obstacle.shape, gap + half - range, gap + half + margin)
            {
                continue;
            }
            settled[self.grid.index(node)] = true;
            limits.clear();
            let layer = self.grid.layers[usize::from(node.layer)];
            obstacles.near(Rect::new(at, at).inflated(half + range), layer.into(), |it| {
                limits.extend(it.to_track.map(|gap| (it, gap + half)))
            });
            let moved = escape(at, &limits, range, margin).or_else(|| {
                // Among pads, it can still serve the nearest one's net.
                let distance =
                    |it: &Obstacle| it.shape.away_from(at, gap + half).map_or(f64::MAX, |away| away.0);
                let nearest = limits.iter().min_by(|a, b| distance(a.0).total_cmp(&distance(b.0)))?.0.owner;
                limits.retain(|limit| limit.0.owner != nearest || nearest == NOBODY);
                escape(at, &limits, range, margin)
            });
            self.cell_mut(node).shift = Shift::new(moved.unwrap_or(at) - at);
        }
    }

    fn free_sites(&mut self, obstacle: &Obstacle, obstacles: &Obstacles, settled: &mut [bool]) {
        let reach = |it: &Obstacle| it.to_via.max(it.to_any_via);
        let Some(distance) = reach(obstacle) else { return };
        let range = (self.grid.pitch * 3 / 4).min(Shift::MAX);
        let mut limits = Vec::new();
        for node in self.grid.window(obstacle.shape.bounds().inflated(distance)).nodes(0) {
            let (at, site) = (self.grid.point(node), self.grid.site(node));
            if !settled[site] && is_within(at, &obstacle.shape, distance - range, distance) {
                settled[site] = true;
                limits.clear();
                obstacles.near(Rect::new(at, at).inflated(range), Layers::ALL, |it| {
                    limits.extend(reach(it).map(|reach| (it, reach)))
                });
                self.sites[site].shift = Shift::new(escape(at, &limits, range, 2_000).unwrap_or(at) - at);
            }
        }
    }
}

fn is_within(point: Point, shape: &Shape, from: Nm, until: Nm) -> bool {
    let distance = shape.core_distance_squared(point, until).sqrt() - shape.radius as f64;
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
                .shape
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
