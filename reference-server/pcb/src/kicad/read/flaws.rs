//! Violations that show in the file and not in the board that is read from it.

use super::super::sexpr::{Node, Parsed};
use super::Reader;
use super::references::anchor;
use super::text::{is_hidden, words};
use crate::board::{
    Flaw, Footprint, Layer, Layers, Pad, PadForm, Placement, Severity, Surface, ViolationType,
};
use crate::geometry::{Point, Shape};
use crate::sets::Sets;

impl Reader<'_> {
    fn flaw(&self, kind: ViolationType, at: Point, message: String, flaws: &mut Vec<Flaw>) {
        if self.rules.looks_for(kind) {
            flaws.push(Flaw { kind, at, message });
        }
    }

    /// Whether the board has these layers. An item on another one is a flaw, and is left out.
    pub(super) fn is_in_stack(&self, node: Node, layers: &[Layer], flaws: &mut Vec<Flaw>) -> Parsed<bool> {
        let Some(missing) = layers.iter().find(|&&layer| !self.names.stack.contains(layer)) else {
            return Ok(true);
        };
        let message = format!("a `{}` is on {missing}, which the board does not have", node.label());
        self.flaw(ViolationType::ItemOnDisabledLayer, anchor(node, &Placement::default())?, message, flaws);
        Ok(false)
    }

    /// Text that would read backwards is looked for only if the project makes that an error.
    pub(super) fn inspect_mirroring(&self, node: Node, flaws: &mut Vec<Flaw>) -> Parsed<()> {
        let faults = [
            (ViolationType::MirroredTextOnFrontLayer, "F.", true, "is mirrored on the front"),
            (ViolationType::NonmirroredTextOnBackLayer, "B.", false, "is not mirrored on the back"),
        ];
        for (kind, side, mirrored, cause) in faults {
            if self.rules.severity(kind) != Severity::Error || is_hidden(node) {
                continue;
            }
            let is_seen =
                matches!(node.text_of("layer").strip_prefix(side), Some("Cu" | "SilkS" | "Mask" | "Fab"));
            let is_mirrored =
                node.find("effects").map(|it| it.find("justify").is_some_and(|it| it.flag("mirror")));
            if is_seen && is_mirrored == Some(mirrored) {
                let message =
                    format!("the text {} {cause}", words(node).map(Node::label).unwrap_or_default());
                self.flaw(kind, anchor(node, &Placement::default())?, message, flaws);
            }
        }
        Ok(())
    }

    pub(super) fn inspect_title_block(&self, root: Node, flaws: &mut Vec<Flaw>) {
        let entries = root.find("title_block").into_iter().flat_map(Node::lists);
        // The usual drawing sheet shows four comments.
        for entry in
            entries.filter(|entry| entry.atom(0).ok().and_then(Node::as_number).is_none_or(|it| it <= 4.0))
        {
            let text = entry.atoms().last().map(Node::text).unwrap_or_default();
            if is_unresolved(&self.variables.expand(&text, None)) {
                let message =
                    format!("the title block's {} has a variable that is not defined", entry.label());
                self.flaw(ViolationType::UnresolvedVariable, Point::ZERO, message, flaws);
            }
        }
    }

    pub(super) fn inspect_text(
        &self,
        node: Node,
        footprint: Option<Node>,
        surface: Option<Surface>,
        flaws: &mut Vec<Flaw>,
    ) -> Parsed<()> {
        let written = words(node).map_or("", Node::raw);
        let is_plain = !written.contains("${") || (footprint.is_some() && written == "\"${REFERENCE}\"");
        if is_plain && surface != Some(Surface::Edge) {
            return Ok(());
        }
        let text = words(node).map(Node::text).unwrap_or_default();
        let at = match node.find("start").or_else(|| node.find("pts")?.find("xy")) {
            Some(start) => start.point()?,
            None => node.find("gr_text").unwrap_or(node).position()?.0,
        };
        let quoted = match node.head() {
            "dimension" | "table" => format!("a {}", node.head()),
            _ => format!("the text {:?}", text.chars().take(60).collect::<String>()),
        };
        let faults = [
            (surface == Some(Surface::Edge), ViolationType::TextOnEdgeCuts, "is on Edge.Cuts"),
            (text.starts_with("${DRC_ERROR"), ViolationType::GenericError, "asks for an error"),
            (text.starts_with("${DRC_WARNING"), ViolationType::GenericWarning, "asks for a warning"),
            (
                is_unresolved(&self.variables.expand(&text, footprint)),
                ViolationType::UnresolvedVariable,
                "has a variable that is not defined",
            ),
        ];
        for (_, kind, cause) in faults.into_iter().filter(|fault| fault.0) {
            self.flaw(kind, at, format!("{quoted} {cause}"), flaws);
        }
        Ok(())
    }

    pub(super) fn inspect_pad(&self, node: Node, pad: &Pad, reference: &str, flaws: &mut Vec<Flaw>) {
        let mut flaw = |kind, cause: &str| {
            self.flaw(kind, pad.at, format!("pad {reference}.{} {cause}", pad.number), flaws)
        };
        if pad.drill.is_none() && node.atom(1).is_ok_and(|kind| kind.raw().ends_with("thru_hole")) {
            flaw(ViolationType::ThroughHolePadWithoutHole, "is a through-hole pad with no hole");
        }
        if let Some(cause) = impossible_shape(pad) {
            flaw(ViolationType::PadstackInvalid, cause);
        }
        if pad.drill.is_none() && !pad.layers.is_empty() && !pad.layers.meets(self.names.stack) {
            flaw(ViolationType::ItemOnDisabledLayer, "is on a layer that the board does not have");
        }
        if let Some(cause) = odd_layers(node, pad).or_else(|| odd_hole(pad)).or_else(|| odd_paste(node, pad))
        {
            flaw(ViolationType::Padstack, cause);
        }
    }

    pub(super) fn inspect_footprint(&self, footprint: &Footprint, flaws: &mut Vec<Flaw>) {
        let mut flaw = |kind, cause: String| {
            self.flaw(kind, Point::ZERO, format!("{} {cause}", footprint.reference), flaws)
        };
        for number in footprint.net_ties.iter().flatten() {
            if !number.is_empty() && footprint.pad(number).is_none() {
                flaw(ViolationType::Footprint, format!("ties the pad {number:?}, which it does not have"));
            }
        }
        let is_soldered = |pad: &&Pad| {
            !pad.castellated
                && matches!(pad.details.property.as_str(), "" | "pad_prop_bga" | "pad_prop_testpoint")
        };
        let pads = || footprint.pads.iter().filter(is_soldered);
        let is_surface = |pad: &Pad| pad.drill.is_none() && !pad.details.edge_connector && pad.has_copper();
        let (likely, other) = if pads().any(Pad::is_plated) {
            ("through_hole", "smd")
        } else if pads().any(is_surface) {
            ("smd", "through_hole")
        } else {
            return;
        };
        if footprint.has_attribute(other) {
            flaw(
                ViolationType::FootprintTypeMismatch,
                format!("has the type {other}, but its pads are {likely}"),
            );
        }
    }
}

fn is_unresolved(shown: &str) -> bool {
    shown.split_once("${").is_some_and(|(_, rest)| rest.contains('}'))
}

fn impossible_shape(pad: &Pad) -> Option<&'static str> {
    let size = pad.land.size;
    match &pad.land.form {
        _ if pad.has_copper() && pad.drill.is_some_and(|drill| drill.size.x.min(drill.size.y) <= 4) => {
            Some("has a hole of no size")
        }
        PadForm::Trapezoid { delta } if delta.x.abs() > size.y || delta.y.abs() > size.x => {
            Some("is a trapezoid whose sides cross")
        }
        PadForm::Custom { .. } if is_in_pieces(&pad.land.shape(&Placement::default())) => {
            Some("has a custom shape that is in several pieces")
        }
        _ => None,
    }
}

fn is_in_pieces(shape: &Shape) -> bool {
    /// Comparing each with each would take too long for more.
    const MAX_MEMBERS: usize = 2_000;
    let mut members = Vec::new();
    shape.each_member(&mut |member| members.push((member.bounds(), member.clone())));
    if members.len() > MAX_MEMBERS {
        return false;
    }
    let mut sets = Sets::new(members.len());
    let mut pieces = members.len();
    for (i, (bounds, member)) in members.iter().enumerate() {
        for (j, (other_bounds, other)) in members.iter().enumerate().take(i) {
            if bounds.intersects(*other_bounds) && sets.find(i) != sets.find(j) && member.touches(other) {
                sets.join(i, j);
                pieces -= 1;
            }
        }
    }
    pieces > 1
}

fn odd_layers(node: Node, pad: &Pad) -> Option<&'static str> {
    let outer = pad.layers & Layers::OUTER;
    let has_layer = |names: &[&str]| {
        node.find("layers")
            .into_iter()
            .flat_map(Node::atoms)
            .any(|name| names.contains(&name.text().as_ref()))
    };
    let far_side = if outer.contains(Layer::FRONT) {
        ["B.Mask", "B.Paste", "*.Mask", "*.Paste"]
    } else {
        ["F.Mask", "F.Paste", "*.Mask", "*.Paste"]
    };
    match pad.drill {
        Some(_) => None,
        None if pad.details.edge_connector && has_layer(&["F.Paste", "B.Paste", "*.Paste"]) => {
            Some("is an edge connector with solder paste")
        }
        None if outer == Layers::OUTER => Some("is a surface pad with copper on both sides"),
        None if outer.is_empty() => {
            (!pad.layers.is_empty()).then_some("is a surface pad with no outer copper")
        }
        None => has_layer(&far_side).then_some("has its copper and its mask or paste on different sides"),
    }
}

fn odd_paste(node: Node, pad: &Pad) -> Option<&'static str> {
    let margin = node.length_of("solder_paste_margin").ok()??;
    let size = pad.land.size;
    let is_gone = size.x.min(size.y) + margin <= 0 && !matches!(pad.land.form, PadForm::Custom { .. });
    is_gone.then_some("has a paste margin that leaves no paste")
}

fn odd_hole(pad: &Pad) -> Option<&'static str> {
    let land = &pad.land;
    let property = pad.details.property.as_str();
    let is_round = matches!(land.form, PadForm::Circle | PadForm::Oval) && land.offset == Point::ZERO;
    let is_drilled_away = |size: Point| is_round && land.size.x <= size.x && land.size.y <= size.y;
    match pad.drill {
        Some(drill) if drill.plated && pad.has_copper() && is_drilled_away(drill.size) => {
            Some("has a hole that leaves no copper")
        }
        _ if !pad.is_plated() && (pad.castellated || property == "pad_prop_mechanical") => {
            Some("has a property that is for plated holes")
        }
        Some(drill) if property == "pad_prop_bga" || !(drill.plated || property.is_empty()) => {
            Some("has a property that does not suit its hole")
        }
        _ => None,
    }
}
