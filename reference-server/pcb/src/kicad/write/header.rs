//! The layers, nets and rules at the top of a board file.

use std::collections::BTreeSet;

use super::super::Version;
use super::super::project::sizes;
use super::super::sexpr::{Node, quote};
use super::Writer;
use crate::board::{Layer, Net, Rules};
use crate::geometry::to_mm;

pub(super) const BLANK_BOARD: &str = r#"(kicad_pcb (version 20211014) (generator mcprove)
  (general (thickness 1.6))
  (paper "A4")
  (layers
    (34 "B.Paste" user)
    (35 "F.Paste" user)
    (36 "B.SilkS" user)
    (37 "F.SilkS" user)
    (38 "B.Mask" user)
    (39 "F.Mask" user)
    (44 "Edge.Cuts" user)
    (45 "Margin" user)
    (46 "B.CrtYd" user)
    (47 "F.CrtYd" user)
    (48 "B.Fab" user)
    (49 "F.Fab" user)
  )
  (setup (pad_to_mask_clearance 0))
  (net 0 "")
)
"#;

impl Writer<'_> {
    pub(super) fn declare_layers(&mut self, root: Node) {
        if self.stack == self.names.stack {
            return;
        }
        let Some(table) = root.find("layers") else { return };
        let is_copper =
            |entry: &Node| entry.atom(0).is_ok_and(|name| self.names.layers.contains_key(&*name.text()));
        let old: Vec<Node> = table.lists().filter(is_copper).collect();
        let entries = self.stack.iter().map(|layer| {
            let name = self.layer(layer);
            let kept = old.iter().find(|entry| entry.atom(0).is_ok_and(|atom| quote(&atom.text()) == name));
            let new = || format!("({} {name} signal)", self.layer_number(layer));
            format!("\n    {}", kept.map_or_else(new, |entry| entry.raw().to_owned()))
        });
        let text = entries.collect();
        self.insert(table.children().next().map_or(0, |head| head.range().end), text);
        // KiCad makes a new stackup to suit the layers.
        for stale in old.into_iter().chain(root.find("setup").and_then(|setup| setup.find("stackup"))) {
            self.replace(stale, String::new());
        }
    }

    fn layer_number(&self, layer: Layer) -> u8 {
        match layer {
            _ if self.names.version <= Version::KICAD_8 => layer.number(),
            Layer::FRONT => 0,
            Layer::BACK => 2,
            inner => 2 + 2 * inner.number(),
        }
    }

    pub(super) fn declare_nets(&mut self, root: Node, nets: BTreeSet<Net>) {
        if !self.has_net_codes() {
            return;
        }
        self.codes = self.names.nets.iter().map(|(&code, net)| (net.clone(), code)).collect();
        let mut free_codes = (1..).filter(|code| !self.names.nets.contains_key(code));
        let mut text = String::new();
        for net in nets {
            self.codes.entry(net).or_insert_with_key(|net| {
                let code = free_codes.next().unwrap_or_default();
                text += &format!("\n  (net {code} {})", quote(net.name()));
                code
            });
        }
        if let Some(last) = root.all("net").last().or_else(|| root.find("layers")) {
            self.insert(last.range().end, text);
        }
    }

    /// Rewrites the rules that KiCad 5 keeps in the board.
    pub(super) fn declare_rules(&mut self, root: Node, before: &Rules, rules: &Rules) {
        if let Some(setup) = root.find("setup") {
            self.declare_limits(setup, before, rules);
        }
        let is_named = |node: &Node, name: &str| node.atom(0).is_ok_and(|atom| atom.text() == name);
        let mut removed: Vec<Node> = root.all("net_class").collect();
        let Some(end) = removed.last().map(|last| last.range().end) else { return };
        for class in rules.all_classes() {
            let name = if *class == rules.default_class { "Default" } else { &class.name };
            let sizes =
                sizes(&mut class.clone()).map(|(_, key, size)| (key, format!("({key} {})", to_mm(*size))));
            let members = rules.assignments.iter().filter(|(_, assigned)| **assigned == class.name);
            let members: String =
                members.map(|(net, _)| format!("\n    (add_net {})", quote(net.name()))).collect();
            let Some(old) = removed.extract_if(.., |node| is_named(node, name)).last() else {
                let sizes = sizes.map(|(_, text)| text).join(" ");
                self.insert(end, format!("\n  (net_class {} \"\" {sizes}{members})", quote(name)));
                continue;
            };
            for (key, text) in sizes {
                self.set(old, key, text);
            }
            if before.assignments != rules.assignments {
                for member in old.all("add_net") {
                    self.replace(member, String::new());
                }
                self.append(old, members);
            }
        }
        for old in removed {
            self.replace(old, String::new());
        }
    }
}
