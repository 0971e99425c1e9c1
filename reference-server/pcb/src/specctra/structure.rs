//! The `structure` of a design: its layers, boundary, planes and keepouts.

use std::cmp::Reverse;

use super::limits::Limits;
use super::syntax::List;
use super::units::{Units, without_repeats};
use super::{Reading, is_from_kicad};
use crate::board::{
    Bans, Figure, Graphic, Item, Keepout, Layer, Layers, Net, Stroke, Surface, ViolationType, Zone,
};
use crate::geometry::clip::Area;
use crate::geometry::{Nm, Point, Rect, signed_area};

/// How far the chords of a ring may stray from its circle.
const CHORD_ERROR: Nm = 1_000;

pub(super) struct Structure {
    /// From front to back.
    pub layers: Vec<(String, Layer)>,
    pub stack: Layers,
    pub power: Layers,
    pub limits: Limits,
    /// KiCad leaves some of its rules out of a design, so its defaults are assumed for those.
    pub is_from_kicad: bool,
    outline: Vec<Vec<Point>>,
    keepouts: Vec<Keepout>,
    planes: Vec<Zone>,
}

/// The ring round a figure that stands for an area.
fn ring(stroke: &Stroke) -> Vec<Point> {
    without_repeats(stroke.figure.flattened(CHORD_ERROR))
}

impl Structure {
    pub fn read(root: &List, units: Units) -> Reading<Self> {
        let list = root.need("structure")?;
        let units = units.within(list)?;
        if let Some(region) = list.find("region") {
            return Err(region.unsupported());
        }
        let entries: Vec<&List> = list.all("layer").collect();
        if !(1..=32).contains(&entries.len()) {
            return Err(list.error(format!("a board has 1 to 32 layers, not {}", entries.len())));
        }
        let mut structure = Self {
            layers: Vec::new(),
            stack: Layers::stack(entries.len() as u8),
            power: Layers::NONE,
            limits: Limits::read(list, units)?,
            is_from_kicad: is_from_kicad(root),
            outline: boundary(list, units)?,
            keepouts: Vec::new(),
            planes: Vec::new(),
        };
        for (entry, layer) in entries.iter().zip(structure.stack.iter()) {
            structure.layers.push((entry.word(0)?.to_owned(), layer));
            if entry.word_of("type").is_some_and(|kind| kind.eq_ignore_ascii_case("power")) {
                structure.power = structure.power | layer.into();
            }
            if let Some(net) = entry.word_of("use_net")
                && structure.power.contains(layer)
            {
                structure.planes.push(structure.zone(net.into(), layer.into(), vec![structure.extent()]));
            }
        }
        for plane in list.all("plane") {
            let zone = structure.plane(plane, plane.word(0)?.into(), units)?;
            structure.planes.push(zone);
        }
        for entry in &list.lists {
            // KiCad gives the board's cut-outs as keepouts on all layers.
            if structure.is_from_kicad
                && entry.head() == "keepout"
                && let ("signal", stroke) = units.figure(entry)?
            {
                structure.outline.push(ring(&stroke));
                continue;
            }
            let keepouts = structure.keepouts(entry, units)?;
            structure.keepouts.extend(keepouts);
        }
        Ok(structure)
    }

    /// The layers that a figure's layer name stands for.
    pub fn layers_named(&self, name: &str, list: &List) -> Reading<Layers> {
        match self.layers.iter().find(|layer| layer.0 == name) {
            Some(layer) => Ok(layer.1.into()),
            None if ["signal", "pcb"].iter().any(|all| all.eq_ignore_ascii_case(name)) => Ok(self.stack),
            None if name.eq_ignore_ascii_case("power") => Ok(self.power),
            None => Err(list.error(format!("the design has no layer {name:?}"))),
        }
    }

    /// The areas of a keepout, grown by the clearance that copper keeps from it. Any other list has none.
    pub fn keepouts(&self, list: &List, units: Units) -> Reading<Vec<Keepout>> {
        let bans = match list.head() {
            "keepout" => Bans { tracks: true, vias: true, pours: true, ..Bans::default() },
            "wire_keepout" => Bans { tracks: true, ..Bans::default() },
            "via_keepout" => Bans { vias: true, ..Bans::default() },
            _ => return Ok(Vec::new()),
        };
        let (layer, stroke) = units.figure(list)?;
        let layers = self.layers_named(layer, list)?;
        let mut area = Area::default();
        area.cover(&stroke.shape(), self.limits.clearance.unwrap_or(0));
        let area = area.minus(&Area::inside(&windows(list, units)?));
        Ok(vec![Keepout { name: String::new(), layers, outline: area.rings().collect(), bans }])
    }

    pub fn plane(&self, list: &List, net: Net, units: Units) -> Reading<Zone> {
        let (layer, stroke) = units.figure(list)?;
        let outline = [vec![ring(&stroke)], windows(list, units)?].concat();
        Ok(self.zone(net, self.layers_named(layer, list)?, outline))
    }

    /// A design does not say how its planes are poured. With wide gaps, ours reach no more than the real ones.
    fn zone(&self, net: Net, layers: Layers, outline: Vec<Vec<Point>>) -> Zone {
        Zone {
            outline,
            clearance: 508_000,
            thermal_gap: 508_000,
            min_width: 254_000,
            ..Zone::new(net, layers, Vec::new())
        }
    }

    fn extent(&self) -> Vec<Point> {
        Rect::around(self.outline.iter().flatten().copied()).corners().into()
    }

    pub fn assumed(&self) -> Vec<ViolationType> {
        use ViolationType::{
            AnnularWidth, CopperEdgeClearance, DrillOutOfRange, HoleClearance, SolderMaskBridge,
            StarvedThermal, ViaDiameter,
        };
        let mut assumed =
            vec![AnnularWidth, DrillOutOfRange, HoleClearance, SolderMaskBridge, StarvedThermal, ViaDiameter];
        if self.limits.to_boundary.is_none() {
            assumed.push(CopperEdgeClearance);
        }
        assumed
    }

    /// The outline, keepouts and planes, with `more_planes` from the wiring.
    pub fn items(&self, more_planes: Vec<Zone>, bans_vias: bool) -> Vec<Item> {
        let edge = |ring: &Vec<Point>| Graphic::new(Figure::Polygon(ring.clone()), Surface::Edge).into();
        let mut items: Vec<Item> = self.outline.iter().map(edge).collect();
        items.extend(self.keepouts.iter().cloned().map(Item::from));
        if self.layers.len() == 1 {
            items.push(Keepout::new(Layer::BACK, self.extent()).into());
        } else if bans_vias {
            let bans = Bans { vias: true, ..Bans::default() };
            items.push(Keepout { bans, ..Keepout::new(self.stack, self.extent()) }.into());
        }
        // Where planes overlap, the smaller one is poured.
        let mut planes = [self.planes.clone(), more_planes].concat();
        planes.sort_by_cached_key(|plane| {
            Reverse(plane.outline.first().map(|ring| signed_area(ring).abs() as u64))
        });
        items.extend((0..).zip(planes).map(|(priority, plane)| Zone { priority, ..plane }.into()));
        items
    }
}

fn windows(list: &List, units: Units) -> Reading<Vec<Vec<Point>>> {
    list.all("window").map(|window| Ok(ring(&units.figure(window)?.1))).collect()
}

/// Wires keep within the `signal` boundary if there is one, and else within that of the `pcb`.
fn boundary(structure: &List, units: Units) -> Reading<Vec<Vec<Point>>> {
    let figures: Vec<_> = structure.all("boundary").map(|list| units.figure(list)).collect::<Reading<_>>()?;
    let is_inner = |layer: &str| layer.eq_ignore_ascii_case("signal");
    let has_inner = figures.iter().any(|figure| is_inner(figure.0));
    let chosen = figures.iter().filter(|figure| is_inner(figure.0) == has_inner);
    let rings: Vec<Vec<Point>> = chosen.map(|figure| ring(&figure.1)).filter(|ring| ring.len() > 2).collect();
    if rings.is_empty() {
        return Err(structure.error("the design has no boundary".to_owned()));
    }
    Ok(rings)
}
