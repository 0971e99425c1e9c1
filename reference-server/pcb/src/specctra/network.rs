//! The nets, classes and rules of a design.

use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::Reading;
use super::library::{Library, ViaStack};
use super::limits::Limits;
use super::structure::Structure;
use super::syntax::List;
use super::units::Units;
use crate::board::{Layers, Net, NetClass, Rules};
use crate::geometry::{Nm, to_mm};

pub(super) struct Network {
    pub rules: Rules,
    /// By `REFERENCE-PIN`.
    pub pins: FxHashMap<String, Net>,
    /// Those through the whole board that wires may use.
    pub vias: Vec<ViaStack>,
}

/// Reads classes and their rules. What a net class cannot hold becomes a custom rule.
struct ClassReader<'a> {
    network: Network,
    units: Units,
    structure: &'a Structure,
    library: &'a Library,
    /// Our name for each class, which is safe inside a condition.
    names: FxHashMap<&'a str, String>,
}

impl Network {
    pub fn read(root: &List, units: Units, structure: &Structure, library: &Library) -> Reading<Self> {
        let network = Self { rules: Rules::default(), pins: FxHashMap::default(), vias: Vec::new() };
        let mut reader = ClassReader { network, units, structure, library, names: FxHashMap::default() };
        reader.board_rules(root.need("structure")?)?;
        if let Some(list) = root.find("network") {
            reader.units = units.within(list)?;
            reader.classes(list)?;
            reader.nets(list)?;
        }
        if let Some(gap) = structure.limits.between_pads {
            reader.custom("A.Type == 'Pad' && B.Type == 'Pad'", Layers::ALL, &clearance(gap));
        }
        let mut network = reader.network;
        network.set_minimums(structure);
        Ok(network)
    }

    /// A design has no minimums, so nothing may be smaller than the smallest that it names.
    fn set_minimums(&mut self, structure: &Structure) {
        let rules = &mut self.rules;
        let least = |size: fn(&NetClass) -> Nm| rules.all_classes().map(size).min().unwrap_or(0);
        let [width, diameter, drill, ring] = [
            least(|class| class.track_width),
            least(|class| class.via_diameter),
            least(|class| class.via_drill),
            least(|class| (class.via_diameter - class.via_drill) / 2),
        ];
        rules.min_track_width = width;
        rules.min_via_diameter = diameter;
        rules.min_drill = drill;
        rules.min_annular_width = ring;
        rules.stackup.power = structure.power;
        let usual = rules.default_class.clearance;
        rules.edge_clearance = structure.limits.to_boundary.unwrap_or(usual);
        if structure.is_from_kicad {
            rules.edge_clearance = rules.edge_clearance.max(500_000);
            rules.min_spokes = 2;
        } else {
            rules.hole_clearance = 0;
        }
        if !rules.custom.is_empty() {
            rules.custom.insert_str(0, "(version 1)\n");
        }
    }
}

fn clearance(gap: Nm) -> String {
    format!("clearance (min {}mm)", to_mm(gap))
}

impl<'a> ClassReader<'a> {
    fn custom(&mut self, condition: &str, layers: Layers, constraint: &str) {
        let clauses = match layers {
            Layers::ALL => vec![String::new()],
            _ => layers.iter().map(|layer| format!(" (layer \"{layer}\")")).collect(),
        };
        for clause in clauses {
            let text = &mut self.network.rules.custom;
            let _ =
                writeln!(text, "(rule design{clause} (condition \"{condition}\") (constraint {constraint}))");
        }
    }

    fn on_layers(&mut self, condition: &str, layers: Layers, limits: Limits) {
        if let Some(gap) = limits.clearance {
            self.custom(condition, layers, &clearance(gap));
        }
        if let Some(width) = limits.width.map(to_mm) {
            self.custom(condition, layers, &format!("track_width (min {width}mm) (opt {width}mm)"));
        }
    }

    fn board_rules(&mut self, list: &List) -> Reading<()> {
        let mut class = NetClass::default();
        self.apply(&mut class, self.structure.limits, list.find("via"))?;
        self.network.rules.default_class = class;
        for (entry, layer) in list.all("layer").zip(self.structure.stack.iter()) {
            self.on_layers("", layer.into(), Limits::read(entry, self.units.within(list)?)?);
        }
        Ok(())
    }

    /// `vias` lists padstacks, of which the class takes the first that goes through the whole board.
    fn apply(&mut self, class: &mut NetClass, limits: Limits, vias: Option<&List>) -> Reading<()> {
        class.track_width = limits.width.unwrap_or(class.track_width);
        class.clearance = limits.clearance.unwrap_or(class.clearance);
        let Some(list) = vias else { return Ok(()) };
        for name in list.words() {
            let stack = self.library.via(name, list)?;
            if stack.via.layers() == Layers::ALL && stack.via.diameter > 0 {
                class.via_diameter = stack.via.diameter;
                class.via_drill = stack.via.drill;
                if self.network.vias.iter().all(|known| known.name != name) {
                    self.network.vias.push(stack);
                }
                break;
            }
        }
        Ok(())
    }

    /// Makes a class of the rules in a `class` or a `net`, and returns its name.
    fn class(&mut self, list: &List, mut class: NetClass) -> Reading<String> {
        let limits = Limits::read(list, self.units)?;
        let circuit = list.find("circuit");
        self.apply(&mut class, limits, circuit.and_then(|circuit| circuit.find("use_via")))?;
        class.name = format!("class {}", self.network.rules.classes.len() + 1);
        let condition = format!("A.NetClass == '{}'", class.name);
        let layers_in = |list: &List| {
            list.words()
                .try_fold(Layers::NONE, |all, name| Ok(all | self.structure.layers_named(name, list)?))
        };
        let mut unused = Layers::NONE;
        for entry in circuit.iter().flat_map(|circuit| &circuit.lists) {
            match entry.head() {
                "use_via" | "priority" => {}
                "use_layer" => unused = self.structure.stack.without(layers_in(entry)?),
                _ => return Err(entry.unsupported()),
            }
        }
        let by_layer =
            list.all("layer_rule").map(|rule| Ok((layers_in(rule)?, Limits::read(rule, self.units)?)));
        for (layers, limits) in by_layer.collect::<Reading<Vec<_>>>()? {
            self.on_layers(&condition, layers, limits);
        }
        self.custom(&condition, unused, "disallow track");
        self.network.rules.classes.push(class.clone());
        Ok(class.name)
    }

    fn classes(&mut self, network: &'a List) -> Reading<()> {
        for list in network.all("class") {
            let name = self.class(list, self.network.rules.default_class.clone())?;
            for net in list.words().skip(1) {
                self.network.rules.assignments.insert(net.into(), name.clone());
            }
            self.names.insert(list.words().next().unwrap_or_default(), name);
        }
        for list in network.all("class_class") {
            let names = list.need("classes")?.words().filter_map(|name| self.names.get(name).cloned());
            let limits = Limits { width: None, ..Limits::read(list, self.units)? };
            let [first, second] = &names.collect::<Vec<_>>()[..] else { return Err(list.unsupported()) };
            self.on_layers(
                &format!("A.NetClass == '{first}' && B.NetClass == '{second}'"),
                Layers::ALL,
                limits,
            );
        }
        Ok(())
    }

    fn nets(&mut self, network: &List) -> Reading<()> {
        for list in network.all("net") {
            let net: Net = list.word(0)?.into();
            for entry in &list.lists {
                match entry.head() {
                    "pins" | "order" => {
                        self.network.pins.extend(entry.words().map(|pin| (pin.to_owned(), net.clone())))
                    }
                    "fromto" if !entry.lists.is_empty() => return Err(entry.unsupported()),
                    _ => {}
                }
            }
            if ["rule", "circuit", "layer_rule"].iter().any(|head| list.find(head).is_some()) {
                let name = self.class(list, self.network.rules.class_of(&net).clone())?;
                self.network.rules.assignments.insert(net, name);
            }
        }
        Ok(())
    }
}
