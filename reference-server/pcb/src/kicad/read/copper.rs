//! Tracks, vias, zones and keepouts.

use super::super::sexpr::{Node, Parsed};
use super::super::{Names, Version};
use super::Reader;
use super::graphic::points;
use super::header::untented;
use crate::board::{Bans, Fill, Hatch, Item, Keepout, Layer, Layers, PadConnection, Rings, Track, Via, Zone};
use crate::geometry::Point;

pub(super) fn rings(node: Node) -> Rings {
    match (node.flag("remove_unused_layers"), node.flag("keep_end_layers")) {
        (true, true) => Rings::EndsAndUsed,
        (true, false) => Rings::Used,
        (false, _) => Rings::All,
    }
}

/// The entries of a padstack that differs by layer.
pub(super) fn stack_entries(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.find("padstack").into_iter().flat_map(|stack| stack.all("layer"))
}

impl Reader<'_> {
    fn copper_span(&self, node: Node) -> Parsed<[Layer; 2]> {
        let layers = self.names.layers_of(node);
        let ends = layers.iter().next().zip(layers.iter().last());
        ends.map(Into::into).ok_or_else(|| node.error(format!("`{}` is on no copper layer", node.label())))
    }

    pub(super) fn track(&self, node: Node) -> Parsed<Track> {
        Ok(Track {
            start: node.point_of("start")?,
            mid: node.find("mid").map(Node::point).transpose()?,
            end: node.point_of("end")?,
            width: node.need("width")?.atom(0)?.length()?,
            layer: self.copper_span(node)?[0],
            net: self.names.net_of(node)?,
            bare: !Names::masks_of(node).is_empty(),
            uuid: self.uuid(node),
        })
    }

    pub(super) fn via(&self, node: Node) -> Parsed<Via> {
        let net = self.names.net_of(node)?;
        let drill = node.length_of("drill")?.unwrap_or_else(|| self.rules.class_of(&net).via_drill);
        let mut via = Via::new(node.point_of("at")?, node.need("size")?.atom(0)?.length()?, drill, net);
        via.micro = node.flag("micro");
        via.free = node.flag("free");
        via.bare = untented(node, self.rules.mask.bare_vias);
        via.rings = rings(node);
        if via.micro || node.flag("blind") || node.flag("buried") {
            via.span = self.copper_span(node)?;
        }
        for entry in stack_entries(node) {
            let layers = self.names.layer_set(&entry.atom(0)?.text());
            via.other_diameters.extend(entry.length_of("size")?.map(|size| (layers, size)));
        }
        Ok(via)
    }

    /// A zone or a keepout, unless it is on no copper.
    pub(super) fn zone(&self, node: Node) -> Parsed<Option<Item>> {
        let layers = self.names.layers_of(node);
        if layers.is_empty() {
            return Ok(None);
        }
        let name = node.value("name").map(|name| name.text().into_owned()).unwrap_or_default();
        let outline: Vec<Vec<Point>> = node.all("polygon").map(points).collect::<Parsed<_>>()?;
        if let Some(keepout) = node.find("keepout") {
            let [tracks, vias, pads, pours, footprints] =
                ["tracks", "vias", "pads", "copperpour", "footprints"]
                    .map(|what| keepout.word(what) == "not_allowed");
            let bans = Bans { tracks, vias, pads, pours, footprints };
            return Ok(Some(Keepout { name, layers, outline, bans }.into()));
        }
        let mut zone = Zone { name, outline, ..Zone::new(self.names.net_of(node)?, layers, Vec::new()) };
        zone.priority = node.number_of("priority")?.unwrap_or(0.0) as u32;
        zone.teardrop = node.find("attr").is_some_and(|attributes| attributes.find("teardrop").is_some());
        zone.min_width = node.length_of("min_thickness")?.unwrap_or(zone.min_width);
        zone.connection = match node.word("connect_pads") {
            "yes" => PadConnection::Solid,
            "no" => PadConnection::None,
            "thru_hole_only" => PadConnection::ThermalOnHoles,
            _ => PadConnection::Thermal,
        };
        if let Some(pads) = node.find("connect_pads") {
            zone.clearance = pads.length_of("clearance")?.unwrap_or(zone.clearance);
        }
        if let Some(fill) = node.find("fill") {
            zone.thermal_gap = fill.length_of("thermal_gap")?.unwrap_or(zone.thermal_gap);
            zone.spoke_width = fill.length_of("thermal_bridge_width")?.unwrap_or(zone.spoke_width);
            if fill.word("mode") == "hatch" {
                zone.hatch = Some(Hatch {
                    line_width: fill.length_of("hatch_thickness")?.unwrap_or(1_000_000).max(zone.min_width),
                    gap: fill.length_of("hatch_gap")?.unwrap_or(1_500_000),
                    angle: fill.number_of("hatch_orientation")?.unwrap_or(0.0),
                });
            }
        }
        zone.fills = self.fills(node, &zone)?;
        Ok(Some(zone.into()))
    }

    fn fills(&self, node: Node, zone: &Zone) -> Parsed<Vec<Fill>> {
        let stroked = self.names.version <= Version::KICAD_9 && node.word("filled_areas_thickness") != "no";
        let stroke = if stroked { zone.min_width } else { 0 };
        let mut fills = Vec::new();
        for polygon in node.all("filled_polygon") {
            let layers: Layers =
                if polygon.find("layer").is_some() { self.names.layers_of(polygon) } else { zone.layers };
            if let Some(layer) = layers.iter().next() {
                fills.push(Fill { layer, points: points(polygon)?.into(), stroke });
            }
        }
        Ok(fills)
    }
}
