//! Finds the gaps that one track only just fits through, as between the balls of a package, and puts
//! nodes exactly on their centre lines.

use rayon::prelude::*;

use super::lattice::Lattice;
use super::measure::Measure;
use super::obstacles::{ANYONE, Obstacle, Obstacles};
use super::sizes::{CrossSection, Piece};
use crate::geometry::{Gap, Nm, Point, Vec2};

/// The sides of a channel are parallel while it widens by less than this, in nanometres.
const PARALLEL: f64 = 1_000.0;
/// A channel is followed for no more than so many half steps of the grid.
const MAX_STEPS: i32 = 200;

/// The centre line of a gap between two obstacles that one track only just fits through.
struct Channel {
    middle: Point,
    direction: Vec2,
    /// How far it reaches from the middle, against the direction and with it.
    lengths: [f64; 2],
    width: Nm,
    layer: u8,
}

impl Lattice {
    pub fn line_up_channels(&mut self, obstacles: &Obstacles, pinned: &mut [bool]) {
        let channels: Vec<Channel> =
            obstacles.parts.par_iter().flat_map_iter(|it| self.channels_beside(it, obstacles)).collect();
        for channel in &channels {
            self.line_up(channel, obstacles, pinned);
        }
    }

    /// The channels between an obstacle and its later neighbours.
    fn channels_beside(&self, first: &Obstacle, obstacles: &Obstacles) -> Vec<Channel> {
        let mut channels = Vec::new();
        let Some(first_gap) = first.to_track else { return channels };
        let pitch = self.grid.pitch;
        let most_slack = (self.sizes.width + self.sizes.clearance) / 3;
        let room = first_gap + self.widest + most_slack;
        obstacles.near(first.outline.bounds().inflated(room), first.layers, |second| {
            let Some(second_gap) =
                second.to_track.filter(|_| std::ptr::from_ref(first) < std::ptr::from_ref(second))
            else {
                return;
            };
            let Some(Gap { at, .. }) =
                first.outline.shape.gap_below(&second.outline.shape, room + second_gap)
            else {
                return;
            };
            let sides = [first, second].map(|it| it.outline.away_from(at, room + second_gap));
            let [Some((to_first, away)), Some((to_second, _))] = sides else { return };
            let spare = [to_first - first_gap as f64, to_second - second_gap as f64];
            let middle = at + (away * ((spare[1] - spare[0]) / 2.0)).round();
            let between_cores =
                to_first + to_second + (first.outline.radius() + second.outline.radius()) as f64;
            let direction = away.perpendicular();
            // It runs on for as long as its sides are parallel, and then far enough to clear their corners.
            let is_narrow = |length: &f64| {
                let at = middle + (direction * *length).round();
                let distances = [first, second].map(|it| it.outline.away_from(at, room + second_gap));
                matches!(distances, [Some((a, _)), Some((b, _))] if a + b < to_first + to_second + PARALLEL)
            };
            let mouth = (between_cores / 2.0).clamp(1.2 * pitch as f64, 4.0 * pitch as f64);
            let lengths = [-0.5, 0.5].map(|stride| {
                let steps = (1..MAX_STEPS).map(|step| f64::from(step) * stride * pitch as f64);
                mouth + steps.take_while(is_narrow).last().unwrap_or(0.0).abs()
            });
            for layer in self.grid.layers_in(first.layers & second.layers) {
                let fits = |&half: &Nm| {
                    (0.0..most_slack as f64).contains(&(spare[0] + spare[1] - 2.0 * half as f64))
                };
                if let Some(half) = self.half_widths(self.grid.nearest(middle, layer)).into_iter().find(fits)
                {
                    channels.push(Channel { middle, direction, lengths, width: 2 * half, layer });
                }
            }
        });
        channels
    }

    /// Puts a row of nodes on a channel's centre line. A node where two channels cross ends up on both.
    fn line_up(&mut self, channel: &Channel, obstacles: &Obstacles, pinned: &mut [bool]) {
        let Channel { middle, direction, .. } = *channel;
        let layer = Some(self.grid.layers[usize::from(channel.layer)]);
        let stride = self.grid.pitch as f64 / 2.0;
        let [back, forth] = channel.lengths.map(|length| (length / stride).ceil() as i32);
        let mut last = None;
        for step in -back..=forth {
            let node =
                self.grid.nearest(middle + (direction * (f64::from(step) * stride)).round(), channel.layer);
            if last.replace(node) == Some(node) {
                continue;
            }
            let at = middle + (direction * (self.position(node) - middle).vec().dot(direction)).round();
            if obstacles.allow(
                &Piece { layer, ends: [at; 2], section: CrossSection::track(channel.width, 0) },
                ANYONE,
            ) {
                self.pin(node, at, pinned);
            }
        }
    }
}
