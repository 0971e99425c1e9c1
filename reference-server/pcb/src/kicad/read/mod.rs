//! From text to a board.

mod copper;
mod flaws;
pub(super) mod footprint;
mod graphic;
mod header;
mod references;
mod text;
mod variables;

use std::collections::BTreeSet;
use std::sync::Arc;

use self::references::References;
use self::variables::Variables;
use super::project::{Project, default_rules};
use super::sexpr::{Document, Node, Parsed};
use super::{MAX_FILE_BYTES, Names, ParseError, Source, Version};
use crate::board::{Board, Flaw, Item, Layer, Layers, Net, Placement, Rules, validate};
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
    let mut settings = Project::parse(project.as_deref())?;
    if root.find("setup").is_some_and(|setup| setup.find("trace_min").is_some()) {
        settings.forget_design_settings();
    }
    let mut rules = settings.rules(custom_rules.as_deref().unwrap_or_default())?;
    rules.stackup = header::stackup(root, &names, settings.counts_via_heights())?;
    let rules = header::with_board_rules(root, rules)?;
    let variables = Variables::new(root, &settings);
    let has_ties = root.all("footprint").chain(root.all("module")).any(footprint::may_tie_nets);
    let reader = Reader { names: &names, rules: &rules, variables, has_ties };
    let mut flaws = Vec::new();
    reader.inspect_title_block(root, &mut flaws);
    let mut items = Vec::new();
    let mut nodes = Vec::new();
    for node in root.lists() {
        if let Some(item) = reader.item(node, &mut flaws)? {
            validate::item(&item, names.stack).map_err(|cause| node.error(cause))?;
            items.push((node.range(), Arc::new(item)));
            nodes.push(node);
        }
    }
    let shared: Vec<Arc<Item>> = items.iter().map(|(_, item)| Arc::clone(item)).collect();
    let mut notes = BTreeSet::new();
    let references = References { root, nodes: &nodes, items: &shared };
    let exclusions = references.exclusions(&settings.exclusions())?;
    let groups = if rules.custom.to_lowercase().contains("memberof") {
        references.groups()
    } else {
        Default::default()
    };
    let mut rules = Rules { flaws, exclusions, groups, ..rules };
    if root.find("net_class").is_none() {
        settings.assign(&names.nets_of(&shared), &mut rules)?;
    }
    if project.is_none() {
        notes.insert(missing_project_note(names.version));
    }
    let mut board = Board::from_parts(names.stack, rules.clone(), &shared);
    board.source = Some(Arc::new(Source { text, project, custom_rules, names, rules, items, notes }));
    Ok(board)
}

fn missing_project_note(version: Version) -> String {
    let rules = default_rules();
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
    let clearance = to_mm(rules.default_class.clearance);
    let width = to_mm(rules.default_class.track_width);
    format!(
        "no .kicad_pro file: using KiCad's defaults (clearance {clearance} mm, tracks {width} mm, {limits})"
    )
}

struct Reader<'a> {
    names: &'a Names,
    rules: &'a Rules,
    variables: Variables<'a>,
    has_ties: bool,
}

impl Reader<'_> {
    fn item(&self, node: Node, flaws: &mut Vec<Flaw>) -> Parsed<Option<Item>> {
        Ok(match node.head() {
            "footprint" | "module" => Some(self.footprint(node)?.into()),
            "segment" | "arc" => {
                let track = self.track(node)?;
                self.is_in_stack(node, &[track.layer], flaws)?.then(|| track.into())
            }
            "via" => {
                let via = self.via(node)?;
                self.is_in_stack(node, &via.span, flaws)?.then(|| via.into())
            }
            "zone" => self.zone(node)?,
            "net" | "layers" | "property" => None,
            _ => self.drawing(node, None, &Placement::default(), flaws)?,
        })
    }

    /// The first half of the node's UUID, or all of an old time stamp. It is 0 if the board has no net tie.
    fn uuid(&self, node: Node) -> u64 {
        if !self.has_ties {
            return 0;
        }
        let digits = references::uuid(node).unwrap_or_default().replace('-', "");
        let uuid = u128::from_str_radix(&digits, 16).unwrap_or(0);
        u64::try_from(uuid).unwrap_or((uuid >> 64) as u64)
    }
}

impl Names {
    /// The nets that the file declares, or without such a list those of its items.
    fn nets_of(&self, items: &[Arc<Item>]) -> BTreeSet<Net> {
        if self.version > Version::KICAD_9 || self.nets.is_empty() {
            return Board::from_parts(self.stack, Rules::default(), items).nets();
        }
        self.nets.values().filter(|net| !net.is_none()).cloned().collect()
    }

    pub(super) fn layer(&self, name: &str) -> Option<Layer> {
        // Parsing words its error, which is slow for the many layers that are no copper.
        self.layers.get(name).copied().or_else(|| name.strip_suffix(".Cu").and_then(|_| name.parse().ok()))
    }

    /// The copper among the node's `layer` or `layers`.
    fn layers_of(&self, node: Node) -> Layers {
        let names = node.find("layers").or_else(|| node.find("layer")).into_iter().flat_map(Node::atoms);
        names.fold(Layers::NONE, |layers, name| layers | self.layer_set(&name.text()))
    }

    /// The outer layers whose solder mask is among the node's `layers`.
    fn masks_of(node: Node) -> Layers {
        let names = node.find("layers").into_iter().flat_map(Node::atoms);
        names.fold(Layers::NONE, |layers, name| match name.text().as_ref() {
            "F.Mask" => layers | Layer::FRONT.into(),
            "B.Mask" => layers | Layer::BACK.into(),
            "*.Mask" => Layers::OUTER,
            _ => layers,
        })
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
