//! Footprints and pads.

use super::super::sexpr::{Node, Parsed};
use super::super::{CORNERS, Names, Version};
use super::Reader;
use super::copper::{rings, stack_entries};
use super::graphic::stroke;
use crate::board::{
    Drill, Footprint, FootprintDetails, Item, Land, Layer, Layers, Net, Pad, PadConnection, PadDetails,
    PadForm, PadOverrides, Placement, Side,
};
use crate::geometry::Point;

/// The atom that holds a footprint's `Reference` or `Value`.
pub(in crate::kicad) fn field<'a>(footprint: Node<'a>, name: &str) -> Option<Node<'a>> {
    let is_named =
        |node: &Node| node.atoms().next().is_some_and(|atom| atom.text().eq_ignore_ascii_case(name));
    footprint.all("fp_text").chain(footprint.all("property")).find(is_named)?.atoms().nth(1)
}

pub(super) fn may_tie_nets(footprint: Node) -> bool {
    footprint.find("net_tie_pad_groups").is_some() || footprint.text_of("tags").starts_with("net tie")
}

impl Reader<'_> {
    pub(super) fn footprint(&self, node: Node) -> Parsed<Footprint> {
        let (at, angle) = node.position()?;
        let side = if self.names.layers_of(node).contains(Layer::BACK) { Side::Back } else { Side::Front };
        let placement = Placement { at, angle, side };
        let text = |atom: Option<Node>| atom.map(|atom| atom.text().into_owned()).unwrap_or_default();
        let mut footprint = Footprint {
            reference: text(field(node, "Reference")),
            value: text(field(node, "Value")),
            name: text(node.atoms().next()),
            placement,
            details: self.details(node),
            ..Footprint::default()
        };
        let inherited = self.overrides(node, PadOverrides::default())?;
        let mut flaws = Vec::new();
        for child in node.lists() {
            let item = match child.head() {
                "pad" => {
                    let pad = self.pad(child, angle, inherited)?;
                    self.inspect_pad(child, &pad, &footprint.reference, &mut flaws);
                    footprint.pads.push(pad);
                    continue;
                }
                "zone" => self.zone(child)?,
                _ => self.drawing(child, Some(node), &placement, &mut flaws)?,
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
        footprint.net_ties = self.net_ties(node, &footprint);
        self.inspect_footprint(&footprint, &mut flaws);
        footprint.details.flaws = flaws;
        Ok(footprint)
    }

    fn details(&self, node: Node) -> FootprintDetails {
        let words = node.find("attr").into_iter().flat_map(Node::atoms);
        let mut details = FootprintDetails {
            attributes: words.map(|word| word.text().into_owned()).collect(),
            ..Default::default()
        };
        // Early files left this one out.
        if details.attributes.is_empty() && self.names.version < Version(20200826) {
            details.attributes.push("through_hole".to_owned());
        }
        if self.rules.custom.is_empty() {
            return details;
        }
        for property in node.all("property") {
            if let (Ok(name), Ok(value)) = (property.atom(0), property.atom(1)) {
                details.fields.insert(name.text().into_owned(), value.text().into_owned());
            }
        }
        details.sheet =
            details.fields.get("Sheetname").cloned().unwrap_or_else(|| node.text_of("sheetname").into());
        let classes = node.find("component_classes").into_iter().flat_map(|list| list.all("class"));
        details.classes = classes.flat_map(Node::atoms).map(|name| name.text().into_owned()).collect();
        details
    }

    fn net_ties(&self, node: Node, footprint: &Footprint) -> Vec<Vec<String>> {
        if self.names.version <= Version(20220815) && node.text_of("tags").starts_with("net tie") {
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
            mask_margin: node
                .length_of("solder_mask_margin")?
                .filter(|margin| margin.abs() >= least)
                .or(inherited.mask_margin),
        })
    }

    fn pad(&self, node: Node, footprint_angle: f64, inherited: PadOverrides) -> Parsed<Pad> {
        let (at, angle) = node.position()?;
        let mut other_lands = Vec::new();
        for entry in stack_entries(node) {
            let layers = self.names.layer_set(&entry.atom(0)?.text());
            other_lands.push((layers, land(entry, entry.need("shape")?.atom(0)?)?));
        }
        let listed = self.names.layers_of(node);
        // KiCad 9 gives a plated pad copper on every layer, but no net if the file lists none of them.
        let is_plated = node.atom(1)?.raw() == "thru_hole";
        let layers = if is_plated { Layers::ALL } else { listed };
        Ok(Pad {
            number: node.atom(0)?.text().into_owned(),
            net: if is_plated && listed.is_empty() { Net::default() } else { self.names.net_of(node)? },
            at,
            angle: angle - footprint_angle,
            layers,
            land: land(node, node.atom(2)?)?,
            other_lands,
            drill: drill(node)?,
            rings: rings(node),
            castellated: node.word("property") == "pad_prop_castellated",
            overrides: self.overrides(node, inherited)?,
            details: self.pad_details(node, layers)?,
        })
    }

    fn pad_details(&self, node: Node, layers: Layers) -> Parsed<PadDetails> {
        let mut details = PadDetails {
            mask: Some(Names::masks_of(node)).filter(|&mask| mask != layers & Layers::OUTER),
            edge_connector: node.atom(1)?.raw() == "connect",
            property: Some(node.word("property"))
                .filter(|&it| it != "pad_prop_castellated")
                .unwrap_or_default()
                .to_owned(),
            die_length: node.length_of("die_length")?.unwrap_or(0),
            spoke_angle: node.number_of("thermal_bridge_angle")?,
            uuid: self.uuid(node),
            ..PadDetails::default()
        };
        let pin_type = node.text_of("pintype");
        if pin_type == "free" || !self.rules.custom.is_empty() {
            details.pin_type = pin_type.into_owned();
        }
        if !self.rules.custom.is_empty() {
            details.pin_name = node.text_of("pinfunction").into_owned();
        }
        Ok(details)
    }
}

fn drill(pad: Node) -> Parsed<Option<Drill>> {
    let kind = pad.atom(1)?.raw();
    if !kind.ends_with("thru_hole") {
        return Ok(None);
    }
    let plated = kind == "thru_hole";
    let values = pad.find("drill").into_iter().flat_map(Node::atoms);
    let mut sizes = values.filter(|atom| atom.raw() != "oval").map(Node::length);
    // KiCad takes a plated hole with no size as one of a nanometre.
    let width = sizes.next().transpose()?.unwrap_or(plated.into());
    let size = Point::new(width, sizes.next().transpose()?.unwrap_or(width));
    Ok((width > 0).then_some(Drill { size, plated }))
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
