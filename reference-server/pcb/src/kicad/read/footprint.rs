//! Footprints and pads.

use super::super::sexpr::{Node, Parsed};
use super::super::{CORNERS, Version};
use super::Reader;
use super::copper::{rings, stack_entries};
use super::graphic::stroke;
use crate::board::{
    Drill, Footprint, Item, Land, Layer, Pad, PadConnection, PadForm, PadOverrides, Placement, Side,
};
use crate::geometry::Point;

/// The atom that holds a footprint's `Reference` or `Value`.
pub(in crate::kicad) fn field<'a>(footprint: Node<'a>, name: &str) -> Option<Node<'a>> {
    let is_named =
        |node: &Node| node.atoms().next().is_some_and(|atom| atom.text().eq_ignore_ascii_case(name));
    footprint.all("fp_text").chain(footprint.all("property")).find(is_named)?.atoms().nth(1)
}

impl Reader {
    pub(super) fn footprint(&mut self, node: Node) -> Parsed<Footprint> {
        let (at, angle) = node.position()?;
        let side = if self.names.layers_of(node).contains(Layer::BACK) { Side::Back } else { Side::Front };
        let placement = Placement { at, angle, side };
        let text = |atom: Option<Node>| atom.map(|atom| atom.text().into_owned()).unwrap_or_default();
        let mut footprint = Footprint {
            reference: text(field(node, "Reference")),
            value: text(field(node, "Value")),
            name: text(node.atoms().next()),
            placement,
            ..Footprint::default()
        };
        let board_wide = PadOverrides {
            mask_margin: self.mask_margin.filter(|&margin| margin > 0),
            ..PadOverrides::default()
        };
        let inherited = self.overrides(node, board_wide)?;
        for child in node.lists() {
            let item = match child.head() {
                "pad" => {
                    footprint.pads.push(self.pad(child, angle, inherited)?);
                    continue;
                }
                "zone" => self.zone(child)?,
                _ => self.drawing(child, &placement)?,
            };
            match item {
                Some(Item::Graphic(graphic)) => footprint.graphics.push(graphic),
                Some(Item::Text(text)) => footprint.texts.push(*text),
                Some(Item::Zone(zone)) => footprint.zones.push(zone.map(|point| placement.to_local(point))),
                Some(Item::Keepout(keepout)) => {
                    footprint.keepouts.push(keepout.map(|point| placement.to_local(point)))
                }
                _ => {}
            }
        }
        expand_fields(&mut footprint);
        footprint.net_ties = self.net_ties(node, &footprint);
        Ok(footprint)
    }

    fn net_ties(&self, node: Node, footprint: &Footprint) -> Vec<Vec<String>> {
        let tagged = node.value("tags").is_some_and(|tags| tags.text().starts_with("net tie"));
        if tagged && self.names.version <= Version::KICAD_6 {
            return vec![footprint.pads.iter().map(|pad| pad.number.clone()).collect()];
        }
        let groups = node.find("net_tie_pad_groups").into_iter().flat_map(Node::atoms);
        groups.map(|group| group.text().split(',').map(|number| number.trim().to_owned()).collect()).collect()
    }

    fn overrides(&self, node: Node, inherited: PadOverrides) -> Parsed<PadOverrides> {
        // Up to KiCad 8, zero means that the value is not set.
        let least = i64::from(self.names.version <= Version::KICAD_8);
        let length = |key| Ok(node.length_of(key)?.filter(|&length| length >= least));
        let connection = match node.word("zone_connect") {
            "0" => Some(PadConnection::None),
            "1" => Some(PadConnection::Thermal),
            "2" => Some(PadConnection::Solid),
            "3" => Some(PadConnection::ThermalOnHoles),
            _ => inherited.connection,
        };
        Ok(PadOverrides {
            clearance: length("clearance")?.or(inherited.clearance),
            connection,
            thermal_gap: length("thermal_gap")?.or(inherited.thermal_gap),
            spoke_width: length("thermal_bridge_width")?
                .or(length("thermal_width")?)
                .or(inherited.spoke_width),
            mask_margin: length("solder_mask_margin")?.or(inherited.mask_margin),
        })
    }

    fn pad(&self, node: Node, footprint_angle: f64, inherited: PadOverrides) -> Parsed<Pad> {
        let (at, angle) = node.position()?;
        let mut other_lands = Vec::new();
        for entry in stack_entries(node) {
            let layers = self.names.layer_set(&entry.atom(0)?.text());
            other_lands.push((layers, land(entry, entry.need("shape")?.atom(0)?)?));
        }
        Ok(Pad {
            number: node.atom(0)?.text().into_owned(),
            net: self.names.net_of(node)?,
            at,
            angle: angle - footprint_angle,
            layers: self.names.layers_of(node),
            land: land(node, node.atom(2)?)?,
            other_lands,
            drill: drill(node)?,
            rings: rings(node),
            castellated: node.word("property") == "pad_prop_castellated",
            overrides: self.overrides(node, inherited)?,
        })
    }
}

fn expand_fields(footprint: &mut Footprint) {
    for text in &mut footprint.texts {
        match text.text.as_str() {
            "%R" | "${REFERENCE}" => text.text.clone_from(&footprint.reference),
            "%V" | "${VALUE}" => text.text.clone_from(&footprint.value),
            _ => {}
        }
    }
}

fn drill(pad: Node) -> Parsed<Option<Drill>> {
    let kind = pad.atom(1)?.raw();
    let Some(node) = pad.find("drill").filter(|_| kind.ends_with("thru_hole")) else { return Ok(None) };
    let mut sizes = node.atoms().filter(|atom| atom.raw() != "oval").map(Node::length);
    let width = sizes.next().transpose()?.unwrap_or(0);
    let size = Point::new(width, sizes.next().transpose()?.unwrap_or(width));
    Ok((width > 0).then_some(Drill { size, plated: kind == "thru_hole" }))
}

fn land(node: Node, form: Node) -> Parsed<Land> {
    let optional_point = |list: Option<Node>| list.map_or(Ok(Point::ZERO), Node::point);
    let ratio = node.number_of("roundrect_rratio")?;
    let corners = CORNERS.map(|corner| node.find("chamfer").is_some_and(|chamfer| chamfer.flag(corner)));
    let form = match form.raw() {
        "circle" => PadForm::Circle,
        "oval" => PadForm::Oval,
        "rect" | "roundrect" if corners.contains(&true) => {
            let chamfer = node.number_of("chamfer_ratio")?.unwrap_or(0.2);
            PadForm::Chamfered { ratio: ratio.unwrap_or(0.0), chamfer, corners }
        }
        "rect" => PadForm::Rect,
        "roundrect" => PadForm::RoundRect { ratio: ratio.unwrap_or(0.25) },
        "trapezoid" => PadForm::Trapezoid { delta: optional_point(node.find("rect_delta"))? },
        "custom" => {
            let primitives = node.find("primitives").into_iter().flat_map(Node::lists);
            PadForm::Custom {
                round_anchor: node.find("options").is_none_or(|options| options.word("anchor") != "rect"),
                strokes: primitives
                    .filter_map(|primitive| stroke(primitive).transpose())
                    .collect::<Parsed<_>>()?,
            }
        }
        _ => return Err(form.error(format!("`{}` is no known pad shape", form.label()))),
    };
    let offset = optional_point(node.find("drill").unwrap_or(node).find("offset"))?;
    Ok(Land { form, size: node.point_of("size")?, offset })
}
