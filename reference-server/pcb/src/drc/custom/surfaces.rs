//! Sets of layers, as the patterns of custom rules name them.

use crate::board::{Layer, Layers, Side, Stackup, Surface};
use crate::glob;

/// With the other name that KiCad has for each.
const OTHERS: [(Surface, &str); 8] = [
    (Surface::Edge, "Edge.Cuts"),
    (Surface::Margin, "Margin"),
    (Surface::Courtyard(Side::Front), "F.Courtyard"),
    (Surface::Courtyard(Side::Back), "B.Courtyard"),
    (Surface::Mask(Side::Front), "F.Mask"),
    (Surface::Mask(Side::Back), "B.Mask"),
    (Surface::Silk(Side::Front), "F.Silkscreen"),
    (Surface::Silk(Side::Back), "B.Silkscreen"),
];

/// KiCad's layers of which the board holds nothing.
const UNREAD: &str = "F.Paste B.Paste F.Adhes B.Adhes F.Adhesive \
    B.Adhesive F.Fab B.Fab Dwgs.User Cmts.User Eco1.User Eco2.User User.Drawings User.Comments User.Eco1 User.Eco2";

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Surfaces {
    pub copper: Layers,
    /// One bit for each of [`OTHERS`].
    others: u8,
    /// Whether it has a layer of which the board holds nothing.
    pub unread: bool,
}

impl Surfaces {
    pub fn copper(copper: Layers) -> Self {
        Self { copper, ..Self::default() }
    }

    pub fn matching(pattern: &str, stackup: &Stackup) -> Self {
        let is_named = |layer: &Layer| {
            glob::matches(pattern, &layer.to_string())
                || stackup.names.get(layer).is_some_and(|name| glob::matches(pattern, name))
        };
        let mut others = 0;
        for (bit, (surface, alias)) in OTHERS.iter().enumerate() {
            if glob::matches(pattern, alias) || glob::matches(pattern, &surface.to_string()) {
                others |= 1 << bit;
            }
        }
        Self {
            copper: Layers::ALL.iter().filter(is_named).collect(),
            others,
            unread: pattern.starts_with("User.")
                || UNREAD.split(' ').any(|name| glob::matches(pattern, name)),
        }
    }

    pub fn contains(self, surface: Surface) -> bool {
        match surface {
            Surface::Copper(layer) => self.copper.contains(layer),
            _ => OTHERS
                .iter()
                .position(|other| other.0 == surface)
                .is_some_and(|bit| self.others >> bit & 1 == 1),
        }
    }

    pub fn is_empty(self) -> bool {
        self.copper.is_empty() && self.others == 0 && !self.unread
    }
}
