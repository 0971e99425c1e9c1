//! The version, layers, nets and rules at the top of a board file.

use std::collections::BTreeMap;

use super::super::project::{limits, sizes};
use super::super::sexpr::{Node, Parsed};
use super::super::{Names, ParseError, Version};
use crate::board::{Layer, Layers, NetClass, Rules, validate};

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
        Version(..20170000) => "older than that of KiCad 5; save the board in a later KiCad".to_owned(),
        _ => return Ok(version),
    };
    Err(atom.error(format!("file version {} is {relation}", atom.label())))
}

fn copper_layers(table: Node, version: Version) -> Parsed<(Layers, BTreeMap<String, Layer>)> {
    let mut layers = BTreeMap::new();
    for entry in table.lists() {
        let name = entry.atom(0)?.text();
        // Numbers changed meaning in KiCad 9; before KiCad 6, names could be anything.
        let numbered = entry.head().parse().ok().filter(|_| version < Version::KICAD_6);
        let layer = match numbered {
            Some(0) => Some(Layer::FRONT),
            Some(31) => Some(Layer::BACK),
            Some(number) => Layer::inner(number),
            None => name.parse().ok(),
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
    }
    for node in root.all("net_class") {
        let mut class = NetClass { name: node.atom(0)?.text().into_owned(), ..NetClass::default() };
        for (_, key, size) in sizes(&mut class) {
            *size = node.length_of(key)?.unwrap_or(*size);
        }
        rules.pair_gaps.extend(node.length_of("diff_pair_gap")?.map(|gap| (class.name.clone(), gap)));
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
