//! Specctra files, through which CAD programs hand a board to a router: a design (`.dsn`) comes in,
//! and a session (`.ses`) with its wires and vias goes back.

mod library;
mod limits;
mod network;
mod origin;
mod session;
mod structure;
mod syntax;
mod units;
mod wiring;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::library::{Library, ViaStack};
use self::network::Network;
use self::structure::Structure;
use self::syntax::List;
use self::units::Units;
use crate::board::{Board, Item, ItemId, Layer, ViolationType, validate};

/// Larger files are refused.
pub const MAX_FILE_BYTES: usize = 64 << 20;

/// Why a file is not a design that can be routed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct DesignError {
    pub line: usize,
    pub cause: String,
}

type Reading<T> = Result<T, DesignError>;

/// What a design says of a wire or a via that it already has.
#[derive(Clone, Debug, Default)]
struct Prewired {
    /// Such as `fix` or `protect`.
    kind: String,
    padstack: Option<String>,
}

/// A board that was read from a `.dsn` file, with the names that its session has to use.
#[derive(Clone, Debug)]
pub struct Design {
    board: Board,
    name: String,
    units: Units,
    layer_names: BTreeMap<Layer, String>,
    vias: Vec<ViaStack>,
    prewired: BTreeMap<ItemId, Prewired>,
    assumed: Vec<ViolationType>,
    is_from_kicad: bool,
    /// The file was no UTF-8, so each of its bytes was taken as one character.
    is_bytewise: bool,
}

impl Design {
    /// Its planes are not poured yet.
    pub fn read(bytes: &[u8]) -> Result<Self, DesignError> {
        if bytes.len() > MAX_FILE_BYTES {
            let cause = format!("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
            return Err(DesignError { line: 1, cause });
        }
        let unicode = std::str::from_utf8(bytes).ok();
        let text = unicode.map_or_else(|| bytes.iter().copied().map(char::from).collect(), str::to_owned);
        let root = syntax::parse(&text)?;
        let units = Units::of_design(&root)?;
        let structure = Structure::read(&root, units)?;
        let library = Library::read(&root, units, &structure)?;
        let network = Network::read(&root, units, &structure, &library)?;
        let wiring = wiring::read(&root, units, &structure, &library)?;
        let mut rules = network.rules;
        let mut items = Vec::new();
        let mut prewired = BTreeMap::new();
        for (item, known) in wiring.items {
            if let Item::Track(track) = &item {
                rules.min_track_width = rules.min_track_width.min(track.width);
            }
            prewired.insert(ItemId(items.len() as u32), known);
            items.push(item);
        }
        items.extend(library.place(&root, units, &network.pins, rules.min_drill)?);
        items.extend(structure.items(wiring.planes, network.vias.is_empty()));
        for item in &items {
            validate::item(item, structure.stack).map_err(|cause| root.error(cause))?;
        }
        validate::rules(&rules).map_err(|cause| root.error(cause))?;
        let items: Vec<Arc<Item>> = items.into_iter().map(Arc::new).collect();
        Ok(Self {
            board: Board::from_parts(structure.stack, rules, &items),
            name: root.words().next().unwrap_or_default().to_owned(),
            units,
            layer_names: structure.layers.iter().map(|(name, layer)| (*layer, name.clone())).collect(),
            vias: network.vias,
            prewired,
            assumed: structure.assumed(),
            is_from_kicad: structure.is_from_kicad,
            is_bytewise: unicode.is_none(),
        })
    }

    pub fn board(&self) -> &Board {
        &self.board
    }

    /// KiCad leaves some of a board out of its designs; see [`Self::use_origin`].
    pub fn is_from_kicad(&self) -> bool {
        self.is_from_kicad
    }

    /// The types of violation whose limits the design does not state. New copper keeps to careful
    /// guesses for them, which the copper that is there need not meet.
    pub fn assumed(&self) -> &[ViolationType] {
        &self.assumed
    }
}

fn is_from_kicad(root: &List) -> bool {
    let host = root.find("parser").and_then(|parser| parser.word_of("host_cad"));
    host.is_some_and(|host| host.to_lowercase().contains("kicad"))
}
