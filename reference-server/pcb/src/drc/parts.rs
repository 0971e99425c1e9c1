//! Takes items apart into objects.

use std::sync::Arc;

use super::object::{Object, Part, Role, SLACK};
use crate::board::outline::{JOIN, chain, drawn_on};
use crate::board::{
    Board, Figure, Footprint, Graphic, Item, ItemId, Keepout, Layers, MaskRules, Pad, Placement, Rings, Side,
    Stroke, Surface, Text, Via, Zone,
};
use crate::geometry::clip::Area;
use crate::geometry::{Nm, Point, Shape, inset};

/// KiCad takes this much off each side of a courtyard, so that they may touch.
const COURTYARD_RIM: Nm = 5_000;

/// Appends the objects of an item. Their nets and class clearances are left for the scene to set.
pub(super) fn take_apart(id: ItemId, item: &Arc<Item>, board: &Board, objects: &mut Vec<Object>) {
    let mut parts =
        Parts { id, item, stack: board.layers(), mask: &board.rules().mask, part: Part::Whole, objects };
    match &**item {
        Item::Footprint(footprint) => parts.footprint(footprint),
        Item::Track(track) => parts.copper(Role::Track, track.layer.into(), track.shape(), track.bare),
        Item::Via(via) => parts.via(via),
        Item::Zone(zone) => parts.zone(zone),
        Item::Keepout(keepout) => parts.keepout(keepout),
        Item::Graphic(graphic) => parts.graphic(graphic, &Placement::default()),
        Item::Text(text) => parts.text(text, &Placement::default()),
    }
}

/// The area of a footprint's courtyard on one side, if it has one that is closed.
pub(super) fn courtyard(footprint: &Footprint, side: Side) -> Option<Shape> {
    let chained = chain(drawn_on(footprint, Surface::Courtyard(side)), JOIN);
    let is_closed = !chained.rings.is_empty() && chained.loose_ends.is_empty();
    is_closed.then(|| interior(&chained.rings, COURTYARD_RIM, &footprint.placement))
}

struct Parts<'a> {
    id: ItemId,
    item: &'a Arc<Item>,
    stack: Layers,
    mask: &'a MaskRules,
    part: Part,
    objects: &'a mut Vec<Object>,
}

impl Parts<'_> {
    fn push(&mut self, role: Role, layers: Layers, shape: Shape) {
        let layers = layers & self.stack;
        if !layers.is_empty() {
            self.objects.push(Object::new(self.id, self.item, self.part, role, layers, shape));
        }
    }

    /// Opens the solder mask over the objects from number `first` on.
    fn open_mask(&mut self, first: usize, layers: Layers, margin: Nm) {
        for object in &mut self.objects[first..] {
            object.mask = object.layers & layers & Layers::OUTER;
            object.mask_margin = margin;
        }
    }

    fn copper(&mut self, role: Role, layers: Layers, shape: Shape, bare: bool) {
        let first = self.objects.len();
        self.push(role, layers, shape);
        if bare {
            self.open_mask(first, layers, 0);
        }
    }

    fn footprint(&mut self, footprint: &Footprint) {
        let placement = &footprint.placement;
        let to_board = |point| placement.to_board(point);
        self.push(Role::Whole, placement.side.layer().into(), Shape::empty());
        for side in [Side::Front, Side::Back] {
            if let Some(shape) = courtyard(footprint, side) {
                self.push(Role::Courtyard, side.layer().into(), shape);
            }
        }
        self.each(&footprint.pads, Part::Pad, |parts, pad| parts.pad(pad, placement));
        self.each(&footprint.graphics, Part::Graphic, |parts, graphic| parts.graphic(graphic, placement));
        self.each(&footprint.texts, Part::Text, |parts, text| parts.text(text, placement));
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
        let first = self.objects.len();
        let disc = |diameter: Nm| Shape::circle(via.at, diameter / 2);
        let others = via.other_diameters.iter().map(|&(layers, diameter)| (layers, disc(diameter))).collect();
        self.barrel(Role::Via, via.layers(), via.rings, (disc(via.diameter), others), disc(via.drill));
        let bare = via.bare.unwrap_or(self.mask.bare_vias);
        if !bare.is_empty() {
            self.open_mask(first, bare, self.mask.margin);
        }
        self.push(Role::Hole, via.layers(), disc(via.drill));
    }

    fn pad(&mut self, pad: &Pad, footprint: &Placement) {
        let first = self.objects.len();
        let frame = pad.frame(footprint);
        let land = || pad.land.shape(&frame);
        let is_drilled_away = pad.is_drilled_away();
        match pad.drill {
            _ if is_drilled_away => self.push(Role::BarePad, pad.layers, land()),
            Some(drill) if drill.plated => {
                let others =
                    pad.other_lands.iter().map(|(layers, land)| (*layers, land.shape(&frame))).collect();
                self.barrel(Role::Pad, pad.layers, pad.rings, (land(), others), drill.shape(&frame));
            }
            _ => self.push(Role::Pad, pad.layers, land()),
        }
        let mask = if is_drilled_away { Layers::NONE } else { pad.mask() };
        if !mask.without(pad.layers).is_empty() {
            self.push(Role::Aperture, mask.without(pad.layers), land());
        }
        let margin =
            if pad.layers.is_empty() { 0 } else { pad.overrides.mask_margin.unwrap_or(self.mask.margin) };
        self.open_mask(first, mask, margin);
        if let Some(drill) = pad.drill {
            self.push(Role::Hole, Layers::ALL, drill.shape(&frame));
            if !drill.plated && drill.size.x != drill.size.y {
                self.push(Role::Edge, Layers::ALL, drill.shape(&frame));
            }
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
        let layers = layers & self.stack;
        if layers.is_empty() || (rings == Rings::All && others.is_empty()) {
            return self.push(role, layers, usual);
        }
        let object = |layers, shape| Object::new(self.id, self.item, self.part, role, layers, shape);
        self.objects.push(Object { plating: true, ..object(layers, hole) });
        for (rank, layer) in (1..).zip(layers.iter()) {
            let shape = others.iter().find(|(on, _)| on.contains(layer)).map_or(&usual, |(_, shape)| shape);
            let at_end = rank == 1 || usize::from(rank) == layers.len();
            let optional = rings == Rings::Used || (rings == Rings::EndsAndUsed && !at_end);
            self.objects.push(Object { rank, optional, ..object(layer.into(), shape.clone()) });
        }
    }

    fn zone(&mut self, zone: &Zone) {
        self.push(Role::Whole, zone.layers, Shape::empty());
        for fill in &zone.fills {
            self.push(
                Role::Fill,
                fill.layer.into(),
                Shape::polygon(Arc::clone(&fill.points), fill.stroke / 2),
            );
        }
    }

    fn keepout(&mut self, keepout: &Keepout) {
        let shape = interior(&keepout.outline, SLACK, &Placement::default());
        self.push(Role::Keepout(keepout.bans), keepout.layers, shape);
    }

    fn text(&mut self, text: &Text, placement: &Placement) {
        let role = match text.surface() {
            Surface::Mask(_) => Role::Aperture,
            Surface::Silk(_) => Role::Silk,
            _ => Role::Text,
        };
        self.copper(role, text.layer.into(), text.shape(placement), text.in_mask);
    }

    fn graphic(&mut self, graphic: &Graphic, placement: &Placement) {
        let placed = || graphic.stroke.map(|point| placement.to_board(point));
        match graphic.surface {
            Surface::Copper(layer) => {
                self.copper(Role::Graphic, layer.into(), placed().shape(), graphic.bare)
            }
            Surface::Mask(side) => self.copper(Role::Aperture, side.layer().into(), placed().shape(), true),
            Surface::Edge => self.push(Role::Edge, Layers::ALL, placed().figure.shape(0, false)),
            Surface::Margin => self.push(Role::Edge, Layers::ALL, placed().shape()),
            // A circle's pen is left to the rules, since KiCad 9 does not always count it.
            Surface::Silk(side) if matches!(graphic.stroke.figure, Figure::Circle(_)) => {
                self.push(Role::Silk, side.layer().into(), Stroke { width: 0, ..placed() }.shape());
            }
            Surface::Silk(side) => self.push(Role::Silk, side.layer().into(), placed().shape()),
            Surface::Courtyard(_) => {}
        }
    }
}

/// The area inside the rings, less a thin rim, so that touching it is not overlapping it.
pub(super) fn interior(rings: &[Vec<Point>], rim: Nm, placement: &Placement) -> Shape {
    let islands = match rings {
        [ring] => vec![inset(ring, rim)],
        _ => Area::inside(rings).offset(-rim).islands(),
    };
    let placed =
        |ring: Vec<Point>| ring.into_iter().map(|point| placement.to_board(point)).collect::<Vec<_>>();
    Shape::union(islands.into_iter().map(|ring| Shape::polygon(placed(ring), 0)).collect())
}
