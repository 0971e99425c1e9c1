//! The version, layers, nets and rules at the top of a board file.

use std::collections::BTreeMap;

use super::super::project::{limits, sizes, tables};
use super::super::sexpr::{Node, Parsed};
use super::super::{Names, ParseError, Version};
use crate::board::{Layer, Layers, MaskRules, NetClass, Rules, Stackup, validate};
use crate::geometry::Nm;

/// Refuses a foreign file before any of it is parsed.
pub(super) fn check_kind(text: &str) -> Parsed<()> {
    let start = text.trim_start_matches('\u{feff}').trim_start();
    let head = start
        .strip_prefix('(')
        .and_then(|rest| rest.trim_start().split([' ', '\t', '\r', '\n', '(', ')']).next());
    let cause = match head {
        Some("kicad_pcb") => return Ok(()),
        Some("kicad_sch") => "this is a KiCad schematic, not a board",
        Some("footprint" | "module") => "this is a KiCad footprint, not a board",
        None if start.is_empty() => "the file is empty",
        _ => "this is not a KiCad board, which starts with `(kicad_pcb`",
    };
    Err(ParseError::at(text, text.len() - start.len(), cause.to_owned()))
}

pub(super) fn names(root: Node) -> Parsed<Names> {
    let version = version(root.need("version")?.atom(0)?)?;
    let (stack, layers) = copper_layers(root.need("layers")?, version)?;
    let mut nets = BTreeMap::new();
    for net in root.all("net") {
        if let Ok(code) = net.atom(0)?.raw().parse() {
            nets.insert(code, net.atom(1)?.text().as_ref().into());
        }
    }
    Ok(Names { version, stack, layers, nets })
}

fn version(atom: Node) -> Parsed<Version> {
    let version = Version(atom.number()? as u32);
    let relation = match version {
        _ if version > Version::KICAD_10 => format!("newer than that of KiCad 10 ({})", Version::KICAD_10.0),
        Version(..3) => "older than that of KiCad 4; save the board in a later KiCad".to_owned(),
        _ => return Ok(version),
    };
    Err(atom.error(format!("file version {} is {relation}", atom.label())))
}

fn is_copper(entry: Node) -> bool {
    entry.atoms().nth(1).is_some_and(|kind| matches!(kind.raw(), "signal" | "power" | "mixed" | "jumper"))
        || entry.atoms().next().is_some_and(|name| name.text().ends_with(".Cu"))
}

fn copper_layers(table: Node, version: Version) -> Parsed<(Layers, BTreeMap<String, Layer>)> {
    let mut layers = BTreeMap::new();
    let copper: Vec<Node> = table.lists().filter(|entry| is_copper(*entry)).collect();
    for (place, entry) in copper.iter().enumerate() {
        let name = entry.atom(0)?.text();
        // Before KiCad 6, names could be anything, and the order tells the layers apart.
        let layer = match place {
            _ if version >= Version::KICAD_6 => name.parse().ok(),
            0 => Some(Layer::FRONT),
            _ if place + 1 == copper.len() => Some(Layer::BACK),
            _ => u8::try_from(place).ok().and_then(Layer::inner),
        };
        layers.extend(layer.map(|layer| (name.into_owned(), layer)));
    }
    let stack: Layers = layers.values().copied().collect();
    if stack != Layers::stack(stack.len() as u8) {
        return Err(table
            .error("the copper layers are not a front, a back and inner layers counted from 1".to_owned()));
    }
    Ok((stack, layers))
}

/// Adds the rules that KiCad 5 keeps in the board, which go before a project's.
pub(super) fn with_board_rules(root: Node, mut rules: Rules) -> Parsed<Rules> {
    if let Some(setup) = root.find("setup") {
        for (_, key, limit) in limits(&mut rules) {
            *limit = setup.length_of(key)?.unwrap_or(*limit);
        }
        rules.mask = mask_rules(setup, rules.mask.to_copper)?;
    }
    for node in root.all("net_class") {
        let mut class = NetClass { name: node.atom(0)?.text().into_owned(), ..NetClass::default() };
        for (_, key, size) in sizes(&mut class) {
            *size = node.length_of(key)?.unwrap_or(*size);
        }
        for (_, key, table) in tables(&mut rules) {
            table.extend(node.length_of(key)?.map(|size| (class.name.clone(), size)));
        }
        if class.name == "Default" {
            rules.default_class = class;
            continue;
        }
        for member in node.all("add_net") {
            rules.assignments.insert(member.atom(0)?.text().as_ref().into(), class.name.clone());
        }
        rules.classes.retain(|known| known.name != class.name);
        rules.classes.push(class);
    }
    validate::rules(&rules).map_err(|cause| root.find("setup").unwrap_or(root).error(cause))?;
    Ok(rules)
}

fn mask_rules(setup: Node, to_copper: Nm) -> Parsed<MaskRules> {
    let plots_vias =
        setup.find("pcbplotparams").is_some_and(|plot| matches!(plot.word("viasonmask"), "true" | "yes"));
    Ok(MaskRules {
        margin: setup.length_of("pad_to_mask_clearance")?.unwrap_or(0),
        min_web: setup.length_of("solder_mask_min_width")?.unwrap_or(0),
        to_copper,
        allows_bridges_in_footprints: setup.flag("allow_soldermask_bridges_in_footprints"),
        bare_vias: if plots_vias { Layers::OUTER } else { untented(setup, Layers::NONE).unwrap_or_default() },
    })
}

/// The outer layers that a `tenting` list leaves bare. In KiCad 10, `none` keeps what is `inherited`.
pub(super) fn untented(node: Node, inherited: Layers) -> Option<Layers> {
    let tenting = node.find("tenting")?;
    let is_bare = |&(side, layer): &(&'static str, Layer)| match tenting.word(side) {
        "none" => inherited.contains(layer),
        _ => !tenting.flag(side),
    };
    let sides = [("front", Layer::FRONT), ("back", Layer::BACK)];
    Some(sides.into_iter().filter(is_bare).map(|(_, layer)| layer).collect())
}

pub(super) fn stackup(root: Node, names: &Names, counts_via_heights: bool) -> Parsed<Stackup> {
    let mut stackup = Stackup::default();
    for entry in root.need("layers")?.lists() {
        let Some(&layer) = names.layers.get(entry.atom(0)?.text().as_ref()) else { continue };
        if entry.flag("power") {
            stackup.power = stackup.power | layer.into();
        }
        let name = entry.atoms().nth(2).filter(|atom| atom.raw() != "hide").unwrap_or(entry.atom(0)?).text();
        if name != layer.to_string() {
            stackup.names.insert(layer, name.into_owned());
        }
    }
    if counts_via_heights {
        stackup.depths = depths(root, names)?;
    }
    Ok(stackup)
}

fn depths(root: Node, names: &Names) -> Parsed<BTreeMap<Layer, Nm>> {
    let Some(stackup) = root.find("setup").and_then(|setup| setup.find("stackup")) else {
        // KiCad spreads the layers evenly, under two masks of 10 µm and with copper of 35 µm.
        let thickness = root.find("general").map_or(Ok(None), |general| general.length_of("thickness"))?;
        let step = (thickness.unwrap_or(1_600_000) - 55_000) / (names.stack.len() as Nm - 1);
        return Ok((0..).zip(names.stack.iter()).map(|(place, layer)| (layer, place * step)).collect());
    };
    let mut depths = BTreeMap::new();
    let mut depth = 0;
    for entry in stackup.all("layer") {
        let thickness: Nm = entry.all("thickness").map(|list| list.atom(0)?.length()).sum::<Parsed<_>>()?;
        if let Some(layer) = names.layer(&entry.atom(0)?.text()) {
            depths.insert(layer, depth + thickness / 2);
        }
        depth += thickness;
    }
    Ok(depths)
}
