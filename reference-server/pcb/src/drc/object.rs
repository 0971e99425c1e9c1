//! Objects: the pieces of items, with one shape each, placed on the board.

use std::sync::Arc;

use crate::board::{
    Bans, Figure, Footprint, Graphic, Item, ItemId, Keepout, Layers, Net, Pad, Placement, Surface, Text,
    Track, Via, Zone,
};
use crate::geometry::{Core, Nm, Point, Shape};

/// KiCad lets a gap fall short of its rule by this much.
pub(crate) const SLACK: Nm = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Track,
    Via,
    Pad,
    Fill,
    Graphic,
    Text,
    Hole,
    /// An unplated pad that its hole drills away. Some rules still treat it as a pad.
    BarePad,
    /// An opening in the solder mask that has no copper of its own.
    Aperture,
    /// A text or a graphic on the silkscreen.
    Silk,
    /// A piece of the outline, or a milled slot.
    Edge,
    Courtyard,
    Keepout(Bans),
    /// A footprint or a zone as such. It has no shape.
    Whole,
}

impl Role {
    pub fn is_copper(self) -> bool {
        matches!(self, Self::Track | Self::Via | Self::Pad | Self::Fill | Self::Graphic | Self::Text)
    }
}

/// Which part of its item an object comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Part {
    Whole,
    Pad(u32),
    Graphic(u32),
    Text(u32),
    Zone(u32),
    Keepout(u32),
}

#[derive(Clone, Debug)]
pub(crate) struct Object {
    pub shape: Shape,
    pub role: Role,
    pub layers: Layers,
    /// The scene's number for its net; 0 is no net.
    pub net: u32,
    /// What its net class or zone asks for, or with `overrides` its pad.
    pub clearance: Nm,
    pub overrides: bool,
    /// The outer layers on which the solder mask is open over it.
    pub mask: Layers,
    /// How far that opening reaches past it.
    pub mask_margin: Nm,
    /// The wall of a hole whose rings are objects of their own.
    pub plating: bool,
    /// A ring that is only there if something connects to it.
    pub optional: bool,
    /// How many objects of the same via or pad come before it.
    pub rank: u8,
    pub id: ItemId,
    pub part: Part,
    pub item: Arc<Item>,
}

/// What an object comes from.
pub(crate) enum Origin<'a> {
    Track(&'a Track),
    Via(&'a Via),
    Pad(&'a Pad),
    Zone(&'a Zone),
    Keepout(&'a Keepout),
    Graphic(&'a Graphic),
    Text(&'a Text),
    Footprint(&'a Footprint),
}

impl Object {
    /// An object with no net and no opening in the solder mask.
    pub fn new(id: ItemId, item: &Arc<Item>, part: Part, role: Role, layers: Layers, shape: Shape) -> Self {
        Self {
            shape,
            role,
            layers,
            net: 0,
            clearance: 0,
            overrides: false,
            mask: Layers::NONE,
            mask_margin: 0,
            plating: false,
            optional: false,
            rank: 0,
            id,
            part,
            item: Arc::clone(item),
        }
    }

    /// The object that stands for the whole of its item.
    pub fn whole(&self) -> Self {
        Self::new(self.id, &self.item, Part::Whole, Role::Whole, self.layers, Shape::empty())
    }

    pub fn origin(&self) -> Origin<'_> {
        match (&*self.item, self.part) {
            (Item::Track(track), _) => Origin::Track(track),
            (Item::Via(via), _) => Origin::Via(via),
            (Item::Zone(zone), _) => Origin::Zone(zone),
            (Item::Keepout(keepout), _) => Origin::Keepout(keepout),
            (Item::Graphic(graphic), _) => Origin::Graphic(graphic),
            (Item::Text(text), _) => Origin::Text(text),
            (Item::Footprint(footprint), part) => match part {
                Part::Whole => Origin::Footprint(footprint),
                Part::Pad(index) => Origin::Pad(&footprint.pads[index as usize]),
                Part::Graphic(index) => Origin::Graphic(&footprint.graphics[index as usize]),
                Part::Text(index) => Origin::Text(&footprint.texts[index as usize]),
                Part::Zone(index) => Origin::Zone(&footprint.zones[index as usize]),
                Part::Keepout(index) => Origin::Keepout(&footprint.keepouts[index as usize]),
            },
        }
    }

    pub fn footprint(&self) -> Option<&Footprint> {
        if let Item::Footprint(footprint) = &*self.item { Some(footprint) } else { None }
    }

    pub fn pad(&self) -> Option<&Pad> {
        if let Origin::Pad(pad) = self.origin() { Some(pad) } else { None }
    }

    /// That of its footprint, or the default.
    pub fn placement(&self) -> Placement {
        self.footprint().map(|footprint| footprint.placement).unwrap_or_default()
    }

    pub fn net_name(&self) -> Option<&Net> {
        let net = match self.origin() {
            Origin::Track(track) => &track.net,
            Origin::Via(via) => &via.net,
            Origin::Pad(pad) => &pad.net,
            Origin::Zone(zone) => &zone.net,
            Origin::Graphic(graphic) if self.role == Role::Graphic => &graphic.net,
            _ => return None,
        };
        Some(net)
    }

    /// Where KiCad says that it is.
    pub fn anchor(&self) -> Point {
        let first = |outline: &[Vec<Point>]| outline.iter().flatten().next().copied().unwrap_or_default();
        self.placement().to_board(match self.origin() {
            Origin::Track(track) => track.anchor(),
            Origin::Via(via) => via.at,
            Origin::Pad(pad) => pad.at,
            Origin::Zone(zone) => first(&zone.outline),
            Origin::Keepout(keepout) => first(&keepout.outline),
            Origin::Graphic(graphic) => graphic.stroke.figure.anchor(),
            Origin::Text(text) => text.at,
            Origin::Footprint(_) => Point::ZERO,
        })
    }

    pub fn zone(&self) -> Option<&Zone> {
        if let Origin::Zone(zone) = self.origin() { Some(zone) } else { None }
    }

    /// Whether rules see a net on it, if only the empty one. Texts and a footprint's graphics have none.
    pub fn has_net(&self) -> bool {
        match self.origin() {
            Origin::Graphic(_) => self.role == Role::Graphic && self.part == Part::Whole,
            Origin::Keepout(_) | Origin::Text(_) | Origin::Footprint(_) => false,
            _ => true,
        }
    }

    /// Whether it takes part in connections.
    pub fn conducts(&self) -> bool {
        match self.role {
            Role::Track | Role::Via | Role::Pad | Role::Fill => true,
            Role::Graphic => self.part == Part::Whole,
            _ => false,
        }
    }

    /// The layer that its item says it is on.
    pub fn surface(&self) -> Surface {
        match self.origin() {
            Origin::Graphic(graphic) => graphic.surface,
            Origin::Text(text) => text.surface(),
            Origin::Footprint(footprint) => Surface::Copper(footprint.placement.side.layer()),
            _ => Surface::Copper(self.item_layers().iter().next().unwrap_or_default()),
        }
    }

    /// The copper layers of the whole pad, via or zone that it is a piece of.
    pub fn item_layers(&self) -> Layers {
        match self.origin() {
            Origin::Via(via) => via.layers(),
            Origin::Pad(pad) => pad.layers,
            Origin::Zone(zone) => zone.layers,
            _ => self.layers,
        }
    }

    /// The layers on which touching it connects to it. With no plated hole, nothing joins the layers of a pad.
    #[inline]
    pub fn joined_layers(&self) -> Layers {
        let is_unjoined =
            self.role == Role::Pad && self.layers.len() > 1 && !self.pad().is_some_and(Pad::is_plated);
        if is_unjoined { self.layers.first() } else { self.layers }
    }

    pub fn track_ends(&self) -> Option<[Point; 2]> {
        match &self.shape.core {
            _ if self.role != Role::Track => None,
            Core::Segment(ends) => Some(*ends),
            Core::Arc(arc) => Some([arc.start, arc.end]),
            _ => Some([self.anchor(); 2]),
        }
    }

    /// The ends of a track that is no arc.
    pub fn straight_track(&self) -> Option<[Point; 2]> {
        match &*self.item {
            Item::Track(track) if track.mid.is_none() => Some([track.start, track.end]),
            _ => None,
        }
    }

    /// How far a circle on the silkscreen reaches past its shape. KiCad 9 counts that only against openings and edges.
    pub fn circle_pen(&self) -> Nm {
        match self.origin() {
            Origin::Graphic(graphic) if matches!(graphic.stroke.figure, Figure::Circle(_)) => {
                graphic.stroke.width / 2
            }
            _ => 0,
        }
    }

    /// Pads of one footprint that share a number are one pad.
    pub fn is_same_pad_as(&self, other: &Self) -> bool {
        self.id == other.id
            && self.pad().zip(other.pad()).is_some_and(|(a, b)| a.number == b.number && !a.number.is_empty())
    }

    /// Names the pad, track or other thing that it is a piece of.
    pub fn key(&self) -> (ItemId, Part) {
        (self.id, self.part)
    }

    pub fn is_sibling_of(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}
