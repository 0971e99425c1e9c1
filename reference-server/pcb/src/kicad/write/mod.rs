//! From a board to text, as splices into the text that it was read from.

mod header;
mod items;
mod limits;
mod merge;
mod pad;
mod patch;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use super::project::Project;
use super::sexpr::{Document, Node, quote};
use super::{Names, Source, Version};
use crate::board::{Board, Item, ItemId, Layer, Layers, Net, Rules};
use crate::geometry::{Point, to_mm};

/// The texts of a `.kicad_pcb` file, of its `.kicad_pro`, and of its `.kicad_dru` if it has one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Written {
    pub board: String,
    pub project: String,
    pub custom_rules: Option<String>,
}

/// The board as KiCad's files. All that was read and not edited comes back byte for byte.
pub fn write(board: &Board) -> Written {
    let source = board.source.clone().unwrap_or_else(|| Arc::new(blank_source()));
    let project = project_text(&source, board.rules());
    let custom = board.rules().custom.clone();
    let board = Document::parse(&source.text).map(|document| board_text(board, &source, document.root()));
    let custom_rules = if custom.is_empty() && source.custom_rules.is_none() { None } else { Some(custom) };
    Written { board: board.unwrap_or_default(), project, custom_rules }
}

fn project_text(source: &Source, rules: &Rules) -> String {
    let with = |rules: &Rules| {
        // It was parsed when the board was read.
        let project = Project::parse(source.project.as_deref());
        project.map(|old| old.with_rules(rules, source.names.version)).unwrap_or_default()
    };
    match &source.project {
        None => with(rules),
        Some(text) if source.rules == *rules => text.clone(),
        // The project may have to take over all of the limits that are in the board.
        Some(_) if source.names.version <= Version::KICAD_5 => with(rules),
        Some(text) => merge::json(text, &with(&source.rules), &with(rules)),
    }
}

fn blank_source() -> Source {
    let names = Names {
        version: Version::KICAD_6,
        stack: Layers::NONE,
        layers: BTreeMap::new(),
        nets: BTreeMap::new(),
    };
    let text = header::BLANK_BOARD.to_owned();
    let rules = Rules::default();
    Source {
        text,
        project: None,
        custom_rules: None,
        names,
        rules,
        items: Vec::new(),
        notes: Default::default(),
    }
}

fn board_text(board: &Board, source: &Source, root: Node) -> String {
    let mut writer =
        Writer { names: &source.names, stack: board.layers(), codes: BTreeMap::new(), splices: Vec::new() };
    writer.declare_layers(root);
    writer.declare_nets(root, edited_nets(board, source));
    if source.rules != *board.rules() {
        writer.declare_rules(root, &source.rules, board.rules());
    }
    let mut nodes = root.lists();
    for (id, (range, old)) in (0..).map(ItemId).zip(&source.items) {
        let Some(node) = nodes.find(|node| node.range() == *range) else { continue };
        match board.shared_items().get(&id) {
            Some(new) if Arc::ptr_eq(old, new) || old == new => {}
            Some(new) => writer.change(node, old, new),
            None => writer.replace(node, String::new()),
        }
    }
    let added = board.shared_items().range(ItemId(source.items.len() as u32)..);
    let text: String = added.map(|(_, item)| format!("  {}\n", writer.item(item))).collect();
    writer.append(root, text);
    spliced(&source.text, writer.splices)
}

/// Only these may need a new code: an item that is kept may give its net by name.
fn edited_nets(board: &Board, source: &Source) -> BTreeSet<Net> {
    let is_edited = |(id, item): &(&ItemId, &Arc<Item>)| {
        source.items.get(id.0 as usize).is_none_or(|(_, old)| !Arc::ptr_eq(old, item) && old != *item)
    };
    let edited: Vec<_> =
        board.shared_items().iter().filter(is_edited).map(|(_, item)| item.clone()).collect();
    Board::from_parts(board.layers(), Rules::default(), &edited).nets()
}

fn spliced(text: &str, mut splices: Vec<(Range<usize>, String)>) -> String {
    let crlf = text.split_once('\n').is_some_and(|(line, _)| line.ends_with('\r'));
    splices.sort_by_key(|(range, _)| (range.start, range.end));
    let mut result = String::with_capacity(text.len());
    let mut copied = 0;
    for (range, new) in splices {
        let kept = text.get(copied..range.start).unwrap_or_default();
        // What is removed takes its indent with it.
        result.push_str(if new.is_empty() && !range.is_empty() { kept.trim_end() } else { kept });
        result.push_str(&if crlf { new.replace('\n', "\r\n") } else { new });
        copied = copied.max(range.end);
    }
    result + &text[copied..]
}

struct Writer<'a> {
    names: &'a Names,
    stack: Layers,
    codes: BTreeMap<Net, u32>,
    splices: Vec<(Range<usize>, String)>,
}

fn xy(point: Point) -> String {
    format!("{} {}", to_mm(point.x), to_mm(point.y))
}

fn position(at: Point, angle: f64) -> String {
    format!("(at {} {})", xy(at), (angle.rem_euclid(360.0) * 1e6).round() / 1e6)
}

fn pts(points: &[Point]) -> String {
    let row = |row: &[Point]| row.iter().map(|&point| format!(" (xy {})", xy(point))).collect::<String>();
    format!("(pts{})", points.chunks(4).map(row).collect::<Vec<_>>().join("\n     "))
}

impl Writer<'_> {
    fn replace(&mut self, node: Node, text: String) {
        self.splices.push((node.range(), text));
    }

    fn insert(&mut self, offset: usize, text: String) {
        self.splices.push((offset..offset, text));
    }

    /// Inserts before the closing bracket.
    fn append(&mut self, list: Node, text: String) {
        self.insert(list.range().end - 1, text);
    }

    /// Replaces the child with this head, or adds it.
    fn set(&mut self, list: Node, head: &'static str, text: String) {
        match list.find(head) {
            Some(child) => self.replace(child, text),
            None => self.append(list, format!(" {text}")),
        }
    }

    fn is_kicad_5(&self) -> bool {
        self.names.version <= Version::KICAD_5
    }

    fn has_net_codes(&self) -> bool {
        self.names.version <= Version::KICAD_9 || !self.names.nets.is_empty()
    }

    fn layer(&self, layer: Layer) -> String {
        let renamed = self.names.layers.iter().find(|(_, named)| **named == layer);
        quote(&renamed.map_or_else(|| layer.to_string(), |(name, _)| name.clone()))
    }

    fn layers(&self, layers: Layers) -> String {
        (layers & self.stack).iter().map(|layer| self.layer(layer)).collect::<Vec<_>>().join(" ")
    }

    fn net(&self, net: &Net) -> String {
        if self.has_net_codes() {
            format!("(net {})", self.codes.get(net).unwrap_or(&0))
        } else {
            format!("(net {})", quote(net.name()))
        }
    }

    /// Pads give both the code and the name.
    fn pad_net(&self, net: &Net) -> String {
        match self.codes.get(net) {
            _ if net.is_none() => String::new(),
            Some(code) => format!("(net {code} {})", quote(net.name())),
            None => self.net(net),
        }
    }
}
