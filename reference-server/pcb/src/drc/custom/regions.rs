//! The areas and courtyards that conditions name.

use std::borrow::Cow;

use super::super::object::{Object, Origin, Part, Role, SLACK};
use super::super::parts::{courtyard, interior};
use super::expression::Selector;
use crate::board::{Board, Footprint, Item, ItemId, Layers, Placement, Side, Surface};
use crate::geometry::{Point, Rect, Shape};
use crate::glob;

#[derive(Clone, Debug)]
pub(super) struct Region {
    /// The area, or the footprint of a courtyard.
    key: (ItemId, Part),
    /// `None` for a courtyard, which counts on every layer.
    layers: Option<Layers>,
    bounds: Rect,
    inside: Shape,
    rim: Shape,
}

/// Whether a footprint has this reference, name in a library or `${Class:NAME}`.
pub(super) fn is_selected(footprint: &Footprint, pattern: &str) -> bool {
    let class = pattern.split_at_checked(8).filter(|(start, _)| start.eq_ignore_ascii_case("${class:"));
    match class.and_then(|(_, rest)| rest.strip_suffix('}')) {
        Some(class) => footprint.details.classes.iter().any(|own| own == class),
        None => {
            glob::matches(pattern, &footprint.reference)
                || (pattern.contains(':') && glob::matches(pattern, &footprint.name))
        }
    }
}

pub(super) fn select(selector: &Selector, board: &Board) -> Vec<Region> {
    match selector {
        Selector::Areas(pattern) => areas(pattern, board),
        Selector::Courtyards(pattern, side) => {
            let mut regions = Vec::new();
            for (id, footprint) in board.footprints().filter(|(_, footprint)| is_selected(footprint, pattern))
            {
                let sides =
                    [Side::Front, Side::Back].into_iter().filter(|&it| side.is_none_or(|side| side == it));
                for inside in sides.filter_map(|side| courtyard(footprint, side)) {
                    let key = (id, Part::Whole);
                    regions.push(Region {
                        key,
                        layers: None,
                        bounds: inside.bounds(),
                        inside,
                        rim: Shape::empty(),
                    });
                }
            }
            regions
        }
        Selector::Route(_) => Vec::new(),
    }
}

fn areas(pattern: &str, board: &Board) -> Vec<Region> {
    let mut regions = Vec::new();
    let mut offer = |key, name: &str, layers, outline: &[Vec<Point>], placement: &Placement| {
        if glob::matches(pattern, name) {
            let place = |ring: &Vec<Point>| ring.iter().map(|&point| placement.to_board(point)).collect();
            let outline: Vec<Vec<Point>> = outline.iter().map(place).collect();
            let inside = interior(&outline, SLACK, &Placement::default());
            regions.push(Region {
                key,
                layers: Some(layers),
                bounds: inside.bounds(),
                inside,
                rim: Shape::rim(&outline),
            });
        }
    };
    let on_board = &Placement::default();
    for (id, item) in board.items() {
        match item {
            Item::Zone(it) => offer((id, Part::Whole), &it.name, it.layers, &it.outline, on_board),
            Item::Keepout(it) => offer((id, Part::Whole), &it.name, it.layers, &it.outline, on_board),
            Item::Footprint(footprint) => {
                for (index, it) in (0..).zip(&footprint.zones) {
                    offer((id, Part::Zone(index)), &it.name, it.layers, &it.outline, &footprint.placement);
                }
                for (index, it) in (0..).zip(&footprint.keepouts) {
                    offer((id, Part::Keepout(index)), &it.name, it.layers, &it.outline, &footprint.placement);
                }
            }
            _ => {}
        }
    }
    regions
}

impl Region {
    /// `as_hole` asks about the hole of a via or a pad, and not about its copper.
    pub fn intersects(&self, object: &Object, surface: Option<Surface>, as_hole: bool) -> bool {
        if !self.is_shared_with(object) {
            return false;
        }
        let is_on_layer = |layers: Layers| match surface {
            Some(Surface::Copper(layer)) => layers.contains(layer),
            _ => true,
        };
        let shape = match object.origin() {
            Origin::Footprint(footprint) if self.layers.is_some() => {
                let sides = [Side::Front, Side::Back].into_iter();
                let sides =
                    sides.filter(|side| self.layers.is_some_and(|layers| layers.contains(side.layer())));
                Cow::Owned(Shape::union(sides.filter_map(|side| courtyard(footprint, side)).collect()))
            }
            _ if !self.layers.is_none_or(is_on_layer) => return false,
            _ if as_hole => Cow::Borrowed(&object.shape),
            _ => item_shape(object, self.layers.is_none()),
        };
        shape.bounds().intersects(self.bounds) && shape.touches(&self.inside)
    }

    pub fn encloses(&self, object: &Object) -> bool {
        let shape = item_shape(object, true);
        let bounds = shape.bounds();
        self.is_shared_with(object)
            && self.bounds.inflated(SLACK).union(bounds) == self.bounds.inflated(SLACK)
            && shape.touches(&self.inside)
            && !shape.touches(&self.rim)
    }

    /// An area holds neither itself nor its footprint, nor anything that is on none of its layers.
    fn is_shared_with(&self, object: &Object) -> bool {
        let Some(layers) = self.layers else { return true };
        let is_own = object.id == self.key.0 && (object.part == self.key.1 || object.part == Part::Whole);
        let is_on_copper = matches!(object.surface(), Surface::Copper(_));
        !is_own && is_on_copper && layers.meets(object.item_layers())
    }
}

/// The shape of the item that the object is a piece of.
fn item_shape(object: &Object, zones_by_outline: bool) -> Cow<'_, Shape> {
    let placement = object.placement();
    let is_hole = object.plating || matches!(object.role, Role::Hole | Role::Edge);
    Cow::Owned(match object.origin() {
        Origin::Via(via) if is_hole => Shape::circle(via.at, via.diameter / 2),
        Origin::Pad(pad) if is_hole => pad.land.shape(&pad.frame(&placement)),
        Origin::Zone(zone) if zones_by_outline => interior(&zone.outline, SLACK, &placement),
        Origin::Footprint(footprint) => {
            Shape::union(footprint.pads.iter().map(|pad| pad.land.shape(&pad.frame(&placement))).collect())
        }
        _ => return Cow::Borrowed(&object.shape),
    })
}
