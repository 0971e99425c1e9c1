//! Lays the two tracks of a differential pair side by side, at their gap.
//!
//! The search has brought them near each other. Here each wire in turn takes the cheapest way over
//! its own course and the lines parallel to its partner, where length that is not coupled costs more.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::run::Clock;
use super::space::{Space, Wire, corners};
use super::waypoints::elbow;
use crate::board::{Board, Net, Track};
use crate::geometry::{Nm, Point, Rect, Shape, Tree};

/// Length that is not coupled costs this many times as much.
const UNCOUPLED_FACTOR: f64 = 3.0;
/// A wire can change from one line to another over this many times the pair's pitch.
const LINK_PITCHES: Nm = 5;

/// A point on the wire's own course, or on a line parallel to its partner.
#[derive(Clone, Copy)]
struct LinePoint {
    at: Point,
    /// Its own course is line 0.
    line: usize,
}

impl Space<'_> {
    /// `wires` are all that belong to pairs, sorted by net.
    pub fn couple_all(&mut self, wires: &mut [Wire], clock: &Clock) {
        for number in (0..wires.len()).take_while(|_| clock.may_tidy()) {
            let Some(partner) = self.router.tasks[wires[number].net].role.partner else { continue };
            let first = wires.partition_point(|wire| wire.net < partner);
            let end = wires.partition_point(|wire| wire.net <= partner);
            if let Some(course) = self.coupled(&wires[number], &wires[first..end]) {
                self.redraw(&mut wires[number], course);
            }
        }
    }

    fn coupled(&self, wire: &Wire, partner_wires: &[Wire]) -> Option<Vec<Point>> {
        let gap = self.router.problem.pair_gaps[&(wire.net, wire.layer)];
        let pitch = wire.width + gap;
        let reach = LINK_PITCHES * pitch;
        let area = Rect::around(wire.points.iter().copied()).inflated(reach);
        let mut points: Vec<LinePoint> = sampled(&wire.points, 2 * pitch, 0);
        let goal = points.len().checked_sub(1)?;
        let is_near = |other: &&Wire| {
            other.layer == wire.layer && area.intersects(Rect::around(other.points.iter().copied()))
        };
        for (number, other) in partner_wires.iter().filter(is_near).enumerate() {
            let distance = ((wire.width + 1) / 2 + (other.width + 1) / 2 + gap + 2) as f64;
            for (side, offset) in [(1, distance), (2, -distance)] {
                points.extend(sampled(&parallel(&other.points, offset), pitch, 2 * number + side));
            }
        }
        if points.len() == goal + 1 {
            return None;
        }
        self.cheapest_course(wire, &points, goal, reach)
    }

    /// Dijkstra's search from the first point to `goal`. A step is measured only when it is next in turn.
    fn cheapest_course(
        &self,
        wire: &Wire,
        points: &[LinePoint],
        goal: usize,
        reach: Nm,
    ) -> Option<Vec<Point>> {
        let tree = Tree::new(&points.iter().map(|it| (Rect::new(it.at, it.at), 1)).collect::<Vec<_>>());
        // For each point that has been reached, the one before and the bend between.
        let mut reached: Vec<Option<(usize, Point)>> = vec![None; points.len()];
        let mut queue = BinaryHeap::from([Reverse((0, 0, 0, points[0].at))]);
        while let Some(Reverse((cost, number, before, bend))) = queue.pop() {
            let LinePoint { at, line } = points[number];
            let is_own_course = line == 0 && points[before].line == 0;
            let is_clear =
                || self.is_clear(wire, [points[before].at, bend]) && self.is_clear(wire, [bend, at]);
            if reached[number].is_some() || !(is_own_course || is_clear()) {
                continue;
            }
            reached[number] = Some((before, bend));
            if number == goal {
                break;
            }
            for next in [number.wrapping_sub(1), number + 1] {
                if let Some(point) = points.get(next).filter(|point| point.line == line) {
                    let factor = if line == 0 { UNCOUPLED_FACTOR } else { 1.0 };
                    queue.push(Reverse((cost + (factor * at.distance(point.at)) as Nm, next, number, at)));
                }
            }
            tree.each(Rect::new(at, at).inflated(reach), 1, |next| {
                let to = points[next].at;
                if points[next].line != line && reached[next].is_none() {
                    for bend in [elbow(at, to), elbow(to, at)] {
                        let price = UNCOUPLED_FACTOR * (self.price([at, bend]) + self.price([bend, to]));
                        queue.push(Reverse((cost + price as Nm, next, number, bend)));
                    }
                }
            });
        }
        let mut course = vec![points[goal].at];
        let mut number = goal;
        while number != 0 {
            let (before, bend) = reached[number]?;
            course.extend([bend, points[before].at]);
            number = before;
        }
        course.reverse();
        Some(corners(&course))
    }
}

/// The corners of a line, and points between them about `spacing` apart.
fn sampled(corners: &[Point], spacing: Nm, line: usize) -> Vec<LinePoint> {
    let mut points = Vec::new();
    for &[a, b] in corners.array_windows() {
        let span = b - a;
        let count = span.x.abs().max(span.y.abs()) / spacing + 1;
        points.extend((0..count).map(|index| a + Point::new(span.x * index / count, span.y * index / count)));
    }
    points.into_iter().chain(corners.last().copied()).map(|at| LinePoint { at, line }).collect()
}

/// The line that runs at a distance beside another, on one side or with a negative distance on the other.
fn parallel(points: &[Point], distance: f64) -> Vec<Point> {
    let normals: Vec<_> =
        points.array_windows().map(|&[a, b]| (b - a).vec().unit().perpendicular()).collect();
    let mut line = Vec::new();
    for (index, &point) in points.iter().enumerate() {
        let Some(&after) = normals.get(index).or(normals.last()) else { break };
        let before = normals[index.saturating_sub(1)];
        let cosine = before.dot(after);
        if cosine > -0.1 {
            line.push(point + ((before + after) * (distance / (1.0 + cosine))).round());
        } else {
            line.extend([before, after].map(|normal| point + (normal * distance).round()));
        }
    }
    line
}

/// The length of a net's tracks, and how much of it has no track of its partner within `gap` on its layer.
pub(super) fn uncoupled_length(board: &Board, nets: [&Net; 2], gap: Nm) -> [f64; 2] {
    let [own, others] =
        nets.map(|net| board.tracks().map(|(_, it)| it).filter(|it| it.net == *net).collect::<Vec<&Track>>());
    let mut lengths = [0.0; 2];
    for track in own {
        for &[a, b] in sampled(&[track.start, track.end], gap, 0).array_windows() {
            let middle = Shape::circle(Rect::new(a.at, b.at).center(), track.width / 2);
            let is_beside = |other: &&Track| {
                other.layer == track.layer
                    && Shape::segment(other.start, other.end, other.width / 2)
                        .gap_below(&middle, gap)
                        .is_some()
            };
            lengths[0] += a.at.distance(b.at);
            if !others.iter().any(is_beside) {
                lengths[1] += a.at.distance(b.at);
            }
        }
    }
    lengths
}
