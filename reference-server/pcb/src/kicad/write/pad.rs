//! The text of a pad.

use super::super::sexpr::quote;
use super::super::{CORNERS, Version};
use super::{Writer, position, xy};
use crate::board::{Land, Layer, Layers, Pad, PadConnection, PadForm, Placement};
use crate::geometry::{Point, to_mm};

impl Writer<'_> {
    pub(super) fn pad(&self, pad: &Pad, footprint: &Placement) -> String {
        let (kind, hole) = match pad.drill {
            None => (if pad.details.edge_connector { "connect" } else { "smd" }, String::new()),
            Some(drill) => {
                let round = drill.size.x == drill.size.y;
                let size = if round {
                    format!(" {}", to_mm(drill.size.x))
                } else {
                    format!(" oval {}", xy(drill.size))
                };
                (if drill.plated { "thru_hole" } else { "np_thru_hole" }, size)
            }
        };
        let drill = hole + &offset(&pad.land);
        let (form, details) = self.land(&pad.land);
        let other_lands = pad.other_lands.iter().map(|(layers, land)| {
            let (form, details) = self.land(land);
            (*layers, format!("(shape {form}){details}{}", offset(land)))
        });
        format!(
            "(pad {} {kind} {form} {}{details}{} (layers {}){}{}{} {})",
            quote(&pad.number),
            position(pad.at, footprint.angle + pad.angle),
            if drill.is_empty() { drill } else { format!(" (drill{drill})") },
            self.pad_layers(pad),
            self.rings(pad.rings),
            self.pad_settings(pad),
            self.padstack(other_lands),
            self.pad_net(&pad.net),
        )
    }

    fn pad_layers(&self, pad: &Pad) -> String {
        let mut text = if pad.layers == Layers::ALL { "*.Cu".to_owned() } else { self.layers(pad.layers) };
        for (layer, side) in [(Layer::FRONT, 'F'), (Layer::BACK, 'B')] {
            if pad.mask().contains(layer) {
                text += &format!(" \"{side}.Mask\"");
                if pad.drill.is_none() && pad.layers.contains(layer) {
                    text += &format!(" \"{side}.Paste\"");
                }
            }
        }
        text
    }

    fn pad_settings(&self, pad: &Pad) -> String {
        let own = pad.overrides;
        let spoke_key =
            if self.names.version > Version::KICAD_6 { "thermal_bridge_width" } else { "thermal_width" };
        let lengths = [
            ("clearance", own.clearance),
            ("thermal_gap", own.thermal_gap),
            (spoke_key, own.spoke_width),
            ("solder_mask_margin", own.mask_margin),
        ];
        let mut text: String =
            lengths.iter().filter_map(|(key, size)| Some(format!(" ({key} {})", to_mm((*size)?)))).collect();
        text += match own.connection {
            None => "",
            Some(PadConnection::None) => " (zone_connect 0)",
            Some(PadConnection::Thermal) => " (zone_connect 1)",
            Some(PadConnection::Solid) => " (zone_connect 2)",
            Some(PadConnection::ThermalOnHoles) => " (zone_connect 3)",
        };
        if pad.castellated && !self.is_kicad_5() {
            text += " (property pad_prop_castellated)";
        }
        text
    }

    /// The name of its shape, and the lists that describe it.
    fn land(&self, land: &Land) -> (&'static str, String) {
        let (form, details) = match &land.form {
            PadForm::Circle => ("circle", String::new()),
            PadForm::Oval => ("oval", String::new()),
            PadForm::Rect => ("rect", String::new()),
            PadForm::RoundRect { ratio } => ("roundrect", format!(" (roundrect_rratio {ratio})")),
            PadForm::Chamfered { ratio, chamfer, corners } => {
                let cut: String = CORNERS
                    .iter()
                    .zip(corners)
                    .filter(|(_, cut)| **cut)
                    .map(|(name, _)| format!(" {name}"))
                    .collect();
                ("roundrect", format!(" (roundrect_rratio {ratio}) (chamfer_ratio {chamfer}) (chamfer{cut})"))
            }
            PadForm::Trapezoid { delta } => ("trapezoid", format!(" (rect_delta {})", xy(*delta))),
            PadForm::Custom { round_anchor, strokes } => {
                let anchor = if *round_anchor { "circle" } else { "rect" };
                let primitives: String =
                    strokes.iter().map(|stroke| format!(" {}", self.stroke("gr", stroke, ""))).collect();
                (
                    "custom",
                    format!(" (options (clearance outline) (anchor {anchor})) (primitives{primitives})"),
                )
            }
        };
        (form, format!(" (size {}){details}", xy(land.size)))
    }
}

fn offset(land: &Land) -> String {
    if land.offset == Point::ZERO { String::new() } else { format!(" (offset {})", xy(land.offset)) }
}
