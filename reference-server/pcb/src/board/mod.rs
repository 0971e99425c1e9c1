//! The board: items with stable ids, a stack of copper layers, and rules.

mod copper;
mod edit;
mod footprint;
mod glyphs;
mod graphic;
mod layer;
pub(crate) mod outline;
mod pad;
mod placement;
mod rules;
mod severity;
pub(crate) mod source;
mod text;
pub(crate) mod validate;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use copper::{Bans, Fill, Hatch, Keepout, Net, PadConnection, Rings, Track, Via, Zone};
pub use edit::{Edit, EditError};
pub use footprint::{Flaw, Footprint, FootprintDetails};
pub use graphic::{Figure, Graphic, Stroke};
pub use layer::{Layer, Layers, Side, Surface};
pub use pad::{Drill, Land, Pad, PadDetails, PadForm, PadOverrides};
pub use placement::Placement;
pub use rules::{Exclusion, MaskRules, NetClass, Rules, SilkRules, Stackup};
pub use severity::{Severity, ViolationType};
pub use text::{Align, Text};

use self::source::Source;
use crate::geometry::{Point, Rect};

/// Names an item for the life of a board; it is never given to another. Reading the same text and
/// applying the same edits gives the same ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ItemId(pub u32);

impl fmt::Display for ItemId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Anything on a board. Each kind converts with `into`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Item {
    Footprint(Box<Footprint>),
    Track(Track),
    Via(Via),
    Zone(Box<Zone>),
    Keepout(Keepout),
    Graphic(Graphic),
    Text(Box<Text>),
}

/// A printed circuit board. Clones share their items, so they are cheap.
#[derive(Clone, Debug)]
pub struct Board {
    layers: Layers,
    rules: Arc<Rules>,
    items: BTreeMap<ItemId, Arc<Item>>,
    next_id: ItemId,
    waivers: BTreeMap<String, String>,
    pub(crate) source: Option<Arc<Source>>,
}

/// Boards are equal if their layers, rules, items and waivers are.
impl PartialEq for Board {
    fn eq(&self, other: &Self) -> bool {
        (self.layers, &self.rules, &self.items, &self.waivers)
            == (other.layers, &other.rules, &other.items, &other.waivers)
    }
}

impl Default for Board {
    /// An empty board with two layers and the default rules.
    fn default() -> Self {
        Self::from_parts(Layers::OUTER, Rules::default(), &[])
    }
}

macro_rules! item_kinds {
    ($($kind:ident $plural:ident,)*) => {
        $(impl From<$kind> for Item {
            fn from(item: $kind) -> Self {
                Self::$kind(item.into())
            }
        })*

        impl Board {
            $(#[doc = concat!("The ", stringify!($plural), " that lie directly on the board, in the order of their ids.")]
            pub fn $plural(&self) -> impl Iterator<Item = (ItemId, &$kind)> {
                self.items().filter_map(|(id, item)| match item {
                    Item::$kind(inner) => Some((id, std::borrow::Borrow::<$kind>::borrow(inner))),
                    _ => None,
                })
            })*
        }
    };
}

item_kinds! {
    Footprint footprints,
    Track tracks,
    Via vias,
    Zone zones,
    Keepout keepouts,
    Graphic graphics,
    Text texts,
}

impl Board {
    /// An empty board with the default rules and an even number of copper layers from 2 to 32.
    pub fn new(copper_layers: u8) -> Result<Self, EditError> {
        let mut board = Self::default();
        board.apply(Edit::SetLayerCount(copper_layers))?;
        Ok(board)
    }

    /// Numbers the items from 0.
    pub(crate) fn from_parts(layers: Layers, rules: Rules, items: &[Arc<Item>]) -> Self {
        Self {
            layers,
            rules: Arc::new(rules),
            items: (0..).map(ItemId).zip(items.iter().cloned()).collect(),
            next_id: ItemId(items.len() as u32),
            waivers: BTreeMap::new(),
            source: None,
        }
    }

    /// Takes other rules and items, numbered from 0.
    pub(crate) fn replace_parts(&mut self, rules: Rules, items: &[Arc<Item>]) {
        self.rules = Arc::new(rules);
        self.items = (0..).map(ItemId).zip(items.iter().cloned()).collect();
        self.next_id = ItemId(items.len() as u32);
    }

    pub fn layers(&self) -> Layers {
        self.layers
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    pub(crate) fn shared_rules(&self) -> Arc<Rules> {
        Arc::clone(&self.rules)
    }

    /// Reasons, by violation id.
    pub fn waivers(&self) -> &BTreeMap<String, String> {
        &self.waivers
    }

    pub fn item(&self, id: ItemId) -> Option<&Item> {
        self.items.get(&id).map(Arc::as_ref)
    }

    /// In the order of their ids.
    pub fn items(&self) -> impl Iterator<Item = (ItemId, &Item)> {
        self.items.iter().map(|(&id, item)| (id, item.as_ref()))
    }

    pub(crate) fn shared_items(&self) -> &BTreeMap<ItemId, Arc<Item>> {
        &self.items
    }

    /// The id that the next added item will get. Later ones count up from it.
    pub fn next_id(&self) -> ItemId {
        self.next_id
    }

    pub fn footprint(&self, reference: &str) -> Option<(ItemId, &Footprint)> {
        self.footprints().find(|(_, footprint)| footprint.reference == reference)
    }

    /// The pad called `REF.PAD`, and its place on the board.
    pub fn pad(&self, name: &str) -> Option<(&Pad, Point)> {
        self.footprints().find_map(|(_, footprint)| {
            let pad = footprint.pad(name.strip_prefix(&footprint.reference)?.strip_prefix('.')?)?;
            Some((pad, footprint.placement.to_board(pad.at)))
        })
    }

    /// Every net that some item is on.
    pub fn nets(&self) -> BTreeSet<Net> {
        let mut nets = BTreeSet::new();
        for (_, item) in self.items() {
            match item {
                Item::Footprint(footprint) => {
                    nets.extend(footprint.pads.iter().map(|pad| &pad.net));
                    nets.extend(footprint.zones.iter().map(|zone| &zone.net));
                }
                Item::Track(Track { net, .. })
                | Item::Via(Via { net, .. })
                | Item::Graphic(Graphic { net, .. }) => {
                    nets.insert(net);
                }
                Item::Zone(zone) => nets.extend([&zone.net]),
                Item::Keepout(_) | Item::Text(_) => {}
            }
        }
        nets.into_iter().filter(|net| !net.is_none()).cloned().collect()
    }

    /// The closed rings of the outline and its cut-outs, with arcs as short chords.
    pub fn outline(&self) -> Vec<Vec<Point>> {
        outline::of_board(self)
    }

    /// The box round the outline, if there is one.
    pub fn bounds(&self) -> Option<Rect> {
        Some(Rect::around(self.outline().into_iter().flatten())).filter(|bounds| !bounds.is_empty())
    }
}

/// For serde, so that a field which most items leave alone is not stored with each.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
