//! Changes to items that were read, made in place so that what the model does not know survives.

use super::super::CORNERS;
use super::super::read::footprint::field;
use super::super::sexpr::{Node, quote};
use super::{Writer, position, xy};
use crate::board::{Footprint, Item, Placement, Zone};
use crate::geometry::Point;

/// A footprint's way from one placement to another.
#[derive(Clone, Copy)]
struct Move {
    from: Placement,
    to: Placement,
}

impl Move {
    fn flips(self) -> bool {
        self.from.side != self.to.side
    }

    fn local(self, point: Point) -> Point {
        if self.flips() { point.mirrored() } else { point }
    }
}

impl Writer<'_> {
    pub(super) fn change(&mut self, node: Node, old: &Item, new: &Item) {
        match (old, new) {
            (Item::Zone(old), Item::Zone(new)) => self.update_zone(node, old, new),
            (Item::Footprint(old), Item::Footprint(new)) if is_same_part(old, new) => {
                self.update_footprint(node, old, new)
            }
            (Item::Footprint(_), _) | (Item::Zone(_), Item::Keepout(_)) => self.replace(node, self.item(new)),
            _ => self.merge_item(node, &self.item(old), &self.item(new)),
        }
    }

    fn update_zone(&mut self, node: Node, old: &Zone, new: &Zone) {
        // KiCad 5 has a zone for each layer. The first stays in this one's place.
        let mut first = new.clone();
        if self.is_kicad_5() && old.layers != new.layers && new.layers.len() > 1 {
            first.layers = new.layers.iter().take(1).collect();
            first.fills.retain(|fill| first.layers.contains(fill.layer));
            let others = Zone { layers: new.layers.without(first.layers), ..new.clone() };
            self.insert(node.range().end, format!("\n  {}", self.item(&others.into())));
        }
        let [before, after] =
            [old, &first].map(|zone| self.item(&Zone { fills: Vec::new(), ..zone.clone() }.into()));
        if before != after {
            self.merge_item(node, &before, &after);
        }
        if old.fills != first.fills {
            self.refill(node, &first);
        }
    }

    fn refill(&mut self, node: Node, zone: &Zone) {
        for stale in node.lists().filter(|list| {
            matches!(list.head(), "filled_polygon" | "fill_segments" | "filled_areas_thickness")
        }) {
            self.replace(stale, String::new());
        }
        let unfilled = node.find("fill").filter(|fill| !fill.flag("yes"));
        if let Some(head) = unfilled.and_then(|fill| fill.children().next()) {
            self.insert(head.range().end, " yes".to_owned());
        }
        let fills: String = zone.fills.iter().map(|fill| self.fill(fill)).collect();
        self.append(node, format!("{}{fills}", self.fill_style(zone)));
    }

    fn update_footprint(&mut self, node: Node, old: &Footprint, new: &Footprint) {
        for (name, before, after) in
            [("Reference", &old.reference, &new.reference), ("Value", &old.value, &new.value)]
        {
            if before != after
                && let Some(atom) = field(node, name)
            {
                self.replace(atom, quote(after));
            }
        }
        for (pad, (before, after)) in node.all("pad").zip(old.pads.iter().zip(&new.pads)) {
            if before.net != after.net {
                self.set(pad, "net", self.pad_net(&after.net));
            }
        }
        let way = Move { from: old.placement, to: new.placement };
        if way.from != way.to {
            self.set(node, "at", position(way.to.at, way.to.angle));
            for child in node.lists().filter(|child| !matches!(child.head(), "at" | "model")) {
                self.move_list(child, node, way, false);
            }
        }
    }

    /// `absolute` says that points are on the board, as in zones, and not in the footprint.
    fn move_list(&mut self, list: Node, parent: Node, way: Move, absolute: bool) {
        match list.head() {
            "at" => self.move_position(list, parent, way),
            "start" | "mid" | "end" | "center" | "xy" | "offset" | "rect_delta"
                if absolute || way.flips() =>
            {
                let Ok(point) = list.point() else { return };
                let moved = if absolute {
                    way.to.to_board(way.local(way.from.to_local(point)))
                } else {
                    way.local(point)
                };
                self.replace(list, format!("({} {})", list.head(), xy(moved)));
            }
            "layer" | "layers" | "chamfer" | "angle" if way.flips() => {
                for atom in list.atoms() {
                    if let Some(text) = self.flipped_word(atom) {
                        self.replace(atom, text);
                    }
                }
            }
            "effects" if way.flips() => self.toggle_mirror(list),
            head => {
                let absolute = absolute || matches!(head, "zone" | "render_cache" | "dimension");
                for child in list.lists() {
                    self.move_list(child, list, way, absolute);
                }
            }
        }
    }

    /// The angles of pads and texts include that of their footprint.
    fn move_position(&mut self, list: Node, owner: Node, way: Move) {
        let Ok((at, angle)) = owner.position() else { return };
        let relative = match angle - way.from.angle {
            angle if !way.flips() => angle,
            angle if owner.head() == "pad" => -angle,
            angle => 180.0 - angle,
        };
        let mut text = position(way.local(at), way.to.angle + relative);
        if list.flag("unlocked") {
            text = text.replace(')', " unlocked)");
        }
        self.replace(list, text);
    }

    /// A layer, a corner or an angle as it is on the other side.
    fn flipped_word(&self, atom: Node) -> Option<String> {
        let word = atom.text();
        if let Some(layer) = self.names.layer(&word) {
            return Some(self.layer(layer.flipped()));
        }
        if let Some(corner) = CORNERS.iter().position(|&corner| corner == word) {
            return Some(CORNERS[3 - corner].to_owned());
        }
        match word.split_once('.') {
            Some(("F", rest)) => Some(quote(&format!("B.{rest}"))),
            Some(("B", rest)) => Some(quote(&format!("F.{rest}"))),
            _ => atom.as_number().map(|angle| (-angle).to_string()),
        }
    }

    fn toggle_mirror(&mut self, effects: Node) {
        let mut words: Vec<&str> =
            effects.find("justify").into_iter().flat_map(Node::atoms).map(Node::raw).collect();
        match words.iter().position(|&word| word == "mirror") {
            Some(place) => drop(words.remove(place)),
            None => words.push("mirror"),
        }
        self.set(
            effects,
            "justify",
            if words.is_empty() { String::new() } else { format!("(justify {})", words.join(" ")) },
        );
    }
}

/// Whether they differ in no more than placement, reference, value and nets.
fn is_same_part(old: &Footprint, new: &Footprint) -> bool {
    let mut moved = old.clone().placed(new.placement);
    moved.reference.clone_from(&new.reference);
    moved.value.clone_from(&new.value);
    for (pad, after) in moved.pads.iter_mut().zip(&new.pads) {
        pad.net = after.net.clone();
    }
    // Flipping twice need not give a text's angle back to the last bit.
    for (text, after) in moved.texts.iter_mut().zip(&new.texts) {
        if (text.angle - after.angle).abs() < 1e-9 {
            text.angle = after.angle;
        }
    }
    moved == *new
}
