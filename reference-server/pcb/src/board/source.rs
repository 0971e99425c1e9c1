//! What a board remembers of the file that it was read from.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use super::{Board, Item, Layer, Layers, Net, Rules};

/// A file format, named by its date.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(pub u32);

impl Version {
    pub const KICAD_5: Self = Self(20171130);
    pub const KICAD_6: Self = Self(20211014);
    pub const KICAD_8: Self = Self(20240108);
    pub const KICAD_9: Self = Self(20241229);
    pub const KICAD_10: Self = Self(20260206);
}

/// What a board was read from.
#[derive(Debug)]
pub(crate) struct Source {
    pub text: String,
    pub project: Option<String>,
    /// The text of the `.kicad_dru` file.
    pub custom_rules: Option<String>,
    pub names: Names,
    pub rules: Rules,
    /// The items as read, by id, and where each stands in the text.
    pub items: Vec<(Range<usize>, Arc<Item>)>,
    pub notes: BTreeSet<String>,
}

/// What a file calls its layers and nets.
#[derive(Clone, Debug)]
pub(crate) struct Names {
    pub version: Version,
    pub stack: Layers,
    /// KiCad 5 renames copper layers in place.
    pub layers: BTreeMap<String, Layer>,
    /// KiCad 10 has no net codes.
    pub nets: BTreeMap<u32, Net>,
}

impl Board {
    pub(crate) fn version(&self) -> Version {
        self.source.as_ref().map_or(Version::KICAD_6, |source| source.names.version)
    }

    /// What the file has that is not checked, or is only approximated.
    pub(crate) fn source_notes(&self) -> impl Iterator<Item = &String> {
        self.source.iter().flat_map(|source| &source.notes)
    }
}
