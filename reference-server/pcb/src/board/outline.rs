//! Chains loose lines and arcs into the closed rings of an outline or a courtyard.

use std::ops::ControlFlow;

use super::{Board, Figure, Footprint, Item, ItemId, Surface};
use crate::geometry::{Nm, Point, Rect, Tree, edges, segments_cross};

/// Ends this close count as joined when a ring is needed, as in KiCad.
pub(crate) const JOIN: Nm = 20_000;
/// How far the chords of a ring may stray from its arcs.
const CHORD_ERROR: Nm = 2_000;

/// Rings, and the places where figures failed to make one, each with the figure's tag.
pub(crate) struct Chained<Tag> {
    pub rings: Vec<Vec<Point>>,
    pub loose_ends: Vec<(Tag, Point)>,
}

/// An item and, in a footprint, the number of its graphic.
pub(crate) type EdgeTag = (ItemId, Option<usize>);

pub(crate) fn of_board(board: &Board) -> Vec<Vec<Point>> {
    chain(figures(board).iter().map(|(tag, figure)| (*tag, figure)), JOIN).rings
}

/// All that is drawn on `Edge.Cuts`, placed on the board.
pub(crate) fn figures(board: &Board) -> Vec<(EdgeTag, Figure)> {
    let mut figures = Vec::new();
    for (id, item) in board.items() {
        match item {
            Item::Graphic(graphic) if graphic.surface == Surface::Edge => {
                figures.push(((id, None), graphic.stroke.figure.clone()));
            }
            Item::Footprint(footprint) => {
                let placed = |figure: &Figure| figure.map(|point| footprint.placement.to_board(point));
                let own = drawn_on(footprint, Surface::Edge);
                figures.extend(own.map(|(index, figure)| ((id, Some(index)), placed(figure))));
            }
            _ => {}
        }
    }
    figures
}

pub(crate) fn drawn_on(footprint: &Footprint, surface: Surface) -> impl Iterator<Item = (usize, &Figure)> {
    let graphics = footprint.graphics.iter().enumerate();
    graphics
        .filter(move |(_, graphic)| graphic.surface == surface)
        .map(|(index, graphic)| (index, &graphic.stroke.figure))
}

pub(crate) fn chain<'a, Tag: Copy>(
    figures: impl Iterator<Item = (Tag, &'a Figure)>,
    join: Nm,
) -> Chained<Tag> {
    let mut chained = Chained { rings: Vec::new(), loose_ends: Vec::new() };
    let mut pieces = Vec::new();
    for (tag, figure) in figures {
        let points = figure.flattened(CHORD_ERROR);
        if points.iter().any(|&point| point != points[0]) {
            if figure.is_closed() { chained.rings.push(points) } else { pieces.push(Some((tag, points))) }
        }
    }
    let ends: Vec<Point> =
        pieces.iter().flatten().flat_map(|(_, points)| [points[0], points[points.len() - 1]]).collect();
    let tree = Tree::new(&ends.iter().map(|&end| (Rect::new(end, end), 1)).collect::<Vec<_>>());
    for first in 0..pieces.len() {
        let Some((mut tag, mut ring)) = pieces[first].take() else { continue };
        loop {
            let tip = ring[ring.len() - 1];
            let mut nearest = (join as f64, None);
            tree.each(Rect::new(tip, tip).inflated(join), 1, |end| {
                let candidate = (ends[end].distance(tip), Some(end));
                if pieces[end / 2].is_some() && candidate < nearest {
                    nearest = candidate;
                }
            });
            let home = tip.distance(ring[0]);
            if ring.len() > 2 && home <= nearest.0 {
                ring.pop();
                chained.rings.push(ring);
                break;
            }
            let Some((end, (next, mut points))) =
                nearest.1.and_then(|end| Some((end, pieces[end / 2].take()?)))
            else {
                // A speck is as good as closed.
                if home > join as f64 {
                    chained.loose_ends.push((tag, tip));
                }
                break;
            };
            if end % 2 == 1 {
                points.reverse();
            }
            ring.extend(&points[1..]);
            tag = next;
        }
    }
    chained
}

/// A place where the rings cross themselves or each other, or have a side twice.
pub(crate) fn crossing(rings: &[Vec<Point>]) -> Option<Point> {
    let sides: Vec<[Point; 2]> = rings.iter().flat_map(|ring| edges(ring)).filter(|[a, b]| a != b).collect();
    let clash = |first: usize, second: usize| {
        let [a, b] = sides[first];
        let other = sides[second];
        first < second && (segments_cross([a, b], other) || other == [a, b] || other == [b, a])
    };
    // Most courtyards are too small to repay an index.
    if sides.len() <= 16 {
        let crossed = (0..sides.len()).find(|&side| (side..sides.len()).any(|other| clash(side, other)));
        return crossed.map(|side| sides[side][0]);
    }
    let boxes: Vec<(Rect, u32)> = sides.iter().map(|&[a, b]| (Rect::new(a, b), 1)).collect();
    let tree = Tree::new(&boxes);
    let is_crossed = |&side: &usize| {
        let visit =
            |other| if clash(side, other) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        tree.search(boxes[side].0, 1, visit).is_break()
    };
    (0..sides.len()).find(is_crossed).map(|side| sides[side][0])
}
