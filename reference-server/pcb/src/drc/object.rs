//! Items taken apart into objects: one shape each, placed on the board.

use std::sync::Arc;

use crate::board::outline::{CHORD_ERROR, JOIN, chain, drawn_on};
use crate::board::{
    Bans, Figure, Footprint, Graphic, Item, ItemId, Keepout, Layers, Net, Pad, Placement, Rings, Side,
    Surface, Text, Track, Via, Zone,
};
use crate::geometry::clip::Area;
use crate::geometry::{Nm, Point, Shape, inset};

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
    Edge,
    Courtyard,
    Keepout(Bans),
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
    Courtyard,
}

impl Object {
    pub fn origin(&self) -> Origin<'_> {
        match (&*self.item, self.part) {
            (Item::Track(track), _) => Origin::Track(track),
            (Item::Via(via), _) => Origin::Via(via),
            (Item::Zone(zone), _) => Origin::Zone(zone),
            (Item::Keepout(keepout), _) => Origin::Keepout(keepout),
            (Item::Graphic(graphic), _) => Origin::Graphic(graphic),
            (Item::Text(text), _) => Origin::Text(text),
            (Item::Footprint(footprint), part) => match part {
                Part::Whole => Origin::Courtyard,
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
            Origin::Track(track) => {
                track.mid.map_or(track.start, |mid| Figure::Arc([track.start, mid, track.end]).anchor())
            }
            Origin::Via(via) => via.at,
            Origin::Pad(pad) => pad.at,
            Origin::Zone(zone) => first(&zone.outline),
            Origin::Keepout(keepout) => first(&keepout.outline),
            Origin::Graphic(graphic) => graphic.stroke.figure.anchor(),
            Origin::Text(text) => text.at,
            Origin::Courtyard => Point::ZERO,
        })
    }

    pub fn is_sibling_of(&self, other: &Self) -> bool {
        (self.id, self.part) == (other.id, other.part)
    }
}

/// Appends the objects of an item. Their nets and class clearances are left for the scene to set.
pub(crate) fn take_apart(id: ItemId, item: &Arc<Item>, stack: Layers, objects: &mut Vec<Object>) {
    let mut parts = Parts { id, item, stack, part: Part::Whole, objects };
    match &**item {
        Item::Footprint(footprint) => parts.footprint(footprint),
        Item::Track(track) => parts.push(Role::Track, track.layer.into(), track.shape()),
        Item::Via(via) => parts.via(via),
        Item::Zone(zone) => parts.zone(zone),
        Item::Keepout(keepout) => parts.keepout(keepout),
        Item::Graphic(graphic) => parts.graphic(graphic, &Placement::default()),
        Item::Text(text) => parts.push(Role::Text, text.layer.into(), text.shape(&Placement::default())),
    }
}

struct Parts<'a> {
    id: ItemId,
    item: &'a Arc<Item>,
    stack: Layers,
    part: Part,
    objects: &'a mut Vec<Object>,
}

impl Parts<'_> {
    fn push(&mut self, role: Role, layers: Layers, shape: Shape) {
        let (id, part, layers) = (self.id, self.part, layers & self.stack);
        if !layers.is_empty() {
            let item = Arc::clone(self.item);
            let (net, clearance, overrides, optional, rank) = (0, 0, false, false, 0);
            self.objects.push(Object {
                shape,
                role,
                layers,
                net,
                clearance,
                overrides,
                optional,
                rank,
                id,
                part,
                item,
            });
        }
    }

    fn footprint(&mut self, footprint: &Footprint) {
        let placement = &footprint.placement;
        let to_board = |point| placement.to_board(point);
        for side in [Side::Front, Side::Back] {
            let rings = chain(drawn_on(footprint, Surface::Courtyard(side)), JOIN).rings;
            if !rings.is_empty() {
                // Courtyards may touch.
                self.push(Role::Courtyard, side.layer().into(), interior(&rings, CHORD_ERROR, placement));
            }
        }
        self.each(&footprint.pads, Part::Pad, |parts, pad| parts.pad(pad, placement));
        self.each(&footprint.graphics, Part::Graphic, |parts, graphic| parts.graphic(graphic, placement));
        self.each(&footprint.texts, Part::Text, |parts, text| {
            parts.push(Role::Text, text.layer.into(), text.shape(placement))
        });
        self.each(&footprint.zones, Part::Zone, |parts, zone| parts.zone(&zone.map(to_board)));
        self.each(&footprint.keepouts, Part::Keepout, |parts, keepout| parts.keepout(&keepout.map(to_board)));
    }

    fn each<T>(&mut self, all: &[T], part: fn(u32) -> Part, add: impl Fn(&mut Self, &T)) {
        for (index, one) in (0..).zip(all) {
            self.part = part(index);
            add(self, one);
        }
    }

    fn via(&mut self, via: &Via) {
        let disc = |diameter: Nm| Shape::circle(via.at, diameter / 2);
        let others = via.other_diameters.iter().map(|&(layers, diameter)| (layers, disc(diameter))).collect();
        self.barrel(Role::Via, via.layers(), via.rings, (disc(via.diameter), others), disc(via.drill));
        self.push(Role::Hole, via.layers(), disc(via.drill));
    }

    fn pad(&mut self, pad: &Pad, footprint: &Placement) {
        let frame = pad.frame(footprint);
        match pad.drill {
            _ if !pad.has_copper() => self.push(Role::BarePad, pad.layers, pad.land.shape(&frame)),
            Some(drill) if drill.plated => {
                let others =
                    pad.other_lands.iter().map(|(layers, land)| (*layers, land.shape(&frame))).collect();
                self.barrel(
                    Role::Pad,
                    pad.layers,
                    pad.rings,
                    (pad.land.shape(&frame), others),
                    drill.shape(&frame),
                );
            }
            _ => self.push(Role::Pad, pad.layers, pad.land.shape(&frame)),
        }
        if let Some(drill) = pad.drill {
            self.push(Role::Hole, Layers::ALL, drill.shape(&frame));
        }
    }

    /// The copper round a plated hole: one object if it is the same on every layer, else the
    /// plating and then a ring for each layer.
    fn barrel(
        &mut self,
        role: Role,
        layers: Layers,
        rings: Rings,
        lands: (Shape, Vec<(Layers, Shape)>),
        hole: Shape,
    ) {
        let (usual, others) = lands;
        if rings == Rings::All && others.is_empty() {
            return self.push(role, layers, usual);
        }
        let layers = layers & self.stack;
        self.push(role, layers, hole);
        for (rank, layer) in (1..).zip(layers.iter()) {
            let shape = others.iter().find(|(on, _)| on.contains(layer)).map_or(&usual, |(_, shape)| shape);
            let at_end = rank == 1 || usize::from(rank) == layers.len();
            self.push(role, layer.into(), shape.clone());
            if let Some(ring) = self.objects.last_mut() {
                (ring.rank, ring.optional) =
                    (rank, rings == Rings::Used || (rings == Rings::EndsAndUsed && !at_end));
            }
        }
    }

    fn zone(&mut self, zone: &Zone) {
        for fill in &zone.fills {
            self.push(
                Role::Fill,
                fill.layer.into(),
                Shape::polygon(Arc::clone(&fill.points), fill.stroke / 2),
            );
        }
    }

    fn keepout(&mut self, keepout: &Keepout) {
        self.push(
            Role::Keepout(keepout.bans),
            keepout.layers,
            interior(&keepout.outline, SLACK, &Placement::default()),
        );
    }

    fn graphic(&mut self, graphic: &Graphic, placement: &Placement) {
        let placed = || graphic.stroke.map(|point| placement.to_board(point));
        match graphic.surface {
            Surface::Copper(layer) => self.push(Role::Graphic, layer.into(), placed().shape()),
            Surface::Edge | Surface::Margin => {
                self.push(Role::Edge, Layers::ALL, placed().figure.shape(0, false))
            }
            Surface::Courtyard(_) => {}
        }
    }
}

/// The area inside the rings, less a thin rim, so that touching it is not overlapping it.
fn interior(rings: &[Vec<Point>], rim: Nm, placement: &Placement) -> Shape {
    let islands = match rings {
        [ring] => vec![inset(ring, rim)],
        _ => Area::inside(rings).offset(-rim).islands(),
    };
    let placed =
        |ring: Vec<Point>| ring.into_iter().map(|point| placement.to_board(point)).collect::<Vec<_>>();
    Shape::union(islands.into_iter().map(|ring| Shape::polygon(placed(ring), 0)).collect())
}
