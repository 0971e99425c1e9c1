//! From text to a board.

mod copper;
pub(super) mod footprint;
mod graphic;
mod header;

use std::collections::BTreeSet;
use std::sync::Arc;

use super::project::{Project, default_rules};
use super::sexpr::{Document, Node, Parsed};
use super::{MAX_FILE_BYTES, Names, ParseError, Source, Version};
use crate::board::{Board, Item, Layer, Layers, Net, Placement, Rules, validate};
use crate::geometry::to_mm;

/// Reads the text of a `.kicad_pcb` file, with that of its `.kicad_pro` if there is one.
pub fn read(board: &str, project: Option<&str>) -> Result<Board, ParseError> {
    if board.len() > MAX_FILE_BYTES {
        return Err(ParseError::at(
            "",
            0,
            format!("the text is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20),
        ));
    }
    read_source(board.to_owned(), project.map(str::to_owned), None)
}

pub(super) fn read_source(
    text: String,
    project: Option<String>,
    custom_rules: Option<String>,
) -> Parsed<Board> {
    header::check_kind(&text)?;
    let document = Document::parse(&text)?;
    let root = document.root();
    let names = header::names(root)?;
    let settings = Project::parse(project.as_deref())?;
    let mut reader = Reader {
        rules: header::with_board_rules(root, settings.rules(names.version)?)?,
        mask_margin: root.find("setup").map_or(Ok(None), |setup| setup.length_of("pad_to_mask_clearance"))?,
        names,
        notes: BTreeSet::new(),
    };
    let mut items = Vec::new();
    for node in root.lists() {
        if let Some(item) = reader.item(node)? {
            validate::item(&item, reader.names.stack).map_err(|cause| node.error(cause))?;
            items.push((node.range(), Arc::new(item)));
        }
    }
    let Reader { names, mut rules, mut notes, .. } = reader;
    let shared: Vec<Arc<Item>> = items.iter().map(|(_, item)| Arc::clone(item)).collect();
    if root.find("net_class").is_none() {
        settings.assign(&Board::from_parts(names.stack, Rules::default(), &shared).nets(), &mut rules)?;
    }
    if project.is_none() {
        notes.insert(missing_project_note(names.version));
    }
    if custom_rules.as_ref().is_some_and(|text| text.contains("(rule")) {
        notes.insert("the custom rules in the .kicad_dru file are not checked".to_owned());
    }
    if settings.has_exclusions() {
        notes.insert("the project's DRC exclusions are not applied".to_owned());
    }
    let mut board = Board::from_parts(names.stack, rules.clone(), &shared);
    board.set_later_checks(names.version > Version::KICAD_6);
    board.source = Some(Arc::new(Source { text, project, custom_rules, names, rules, items, notes }));
    Ok(board)
}

fn missing_project_note(version: Version) -> String {
    let rules = default_rules(version);
    let limits = format!(
        "hole clearance {} mm, hole to hole {} mm, edge clearance {} mm, annular ring {} mm",
        to_mm(rules.hole_clearance),
        to_mm(rules.hole_to_hole),
        to_mm(rules.edge_clearance),
        to_mm(rules.min_annular_width),
    );
    if version <= Version::KICAD_5 {
        return format!(
            "no .kicad_pro file: using the rules in the board, and KiCad's defaults for the rest ({limits})"
        );
    }
    let (clearance, width) = (to_mm(rules.default_class.clearance), to_mm(rules.default_class.track_width));
    format!(
        "no .kicad_pro file: using KiCad's defaults (clearance {clearance} mm, tracks {width} mm, {limits})"
    )
}

struct Reader {
    names: Names,
    rules: Rules,
    mask_margin: Option<i64>,
    notes: BTreeSet<String>,
}

impl Reader {
    fn item(&mut self, node: Node) -> Parsed<Option<Item>> {
        Ok(match node.head() {
            "footprint" | "module" => Some(self.footprint(node)?.into()),
            "segment" | "arc" => Some(self.track(node)?.into()),
            "via" => Some(self.via(node)?.into()),
            "zone" => self.zone(node)?,
            _ => self.drawing(node, &Placement::default())?,
        })
    }

    fn note(&mut self, note: &str) {
        if !self.notes.contains(note) {
            self.notes.insert(note.to_owned());
        }
    }
}

impl Names {
    pub(super) fn layer(&self, name: &str) -> Option<Layer> {
        self.layers.get(name).copied().or_else(|| name.parse().ok())
    }

    /// The copper among the node's `layer` or `layers`.
    fn layers_of(&self, node: Node) -> Layers {
        let names = node.find("layers").or_else(|| node.find("layer")).into_iter().flat_map(Node::atoms);
        names.fold(Layers::NONE, |layers, name| layers | self.layer_set(&name.text()))
    }

    fn layer_set(&self, name: &str) -> Layers {
        match name {
            "*.Cu" => Layers::ALL,
            "F&B.Cu" => Layers::OUTER,
            "*In.Cu" | "Inner" => Layers::ALL.without(Layers::OUTER),
            _ => self.layer(name).map_or(Layers::NONE, Layers::from),
        }
    }

    fn net_of(&self, node: Node) -> Parsed<Net> {
        let Some(net) = node.value("net") else { return Ok(Net::default()) };
        match net.raw().parse::<u32>() {
            // Like KiCad, take a code that was never declared as no net.
            Ok(code) => Ok(self.nets.get(&code).cloned().unwrap_or_default()),
            Err(_) if net.raw().starts_with('"') => Ok(net.text().as_ref().into()),
            Err(_) => net.number().map(|_| Net::default()),
        }
    }
}
