//! Reading and writing `.kicad_pcb` files of KiCad 5 to 10, with the rules of their projects.
//!
//! A board that was read remembers its text. Writing it changes only what was edited, and keeps the
//! file's version. A board that was built in code is written as KiCad 6 would.

mod files;
mod original;
mod project;
mod read;
mod sexpr;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

pub use files::{FileError, load, save};
pub use original::Original;
pub use read::read;
pub use write::{Written, write};

use crate::board::{Board, Item, Layer, Layers, Net, Rules};

/// Larger files are refused.
pub const MAX_FILE_BYTES: usize = 256 << 20;
/// Lists that are nested deeper are refused.
pub const MAX_DEPTH: usize = 64;

/// The names of a pad's corners, clockwise.
const CORNERS: [&str; 4] = ["top_left", "top_right", "bottom_right", "bottom_left"];

/// Why a text is not a board that can be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}line {line}: {cause}", if *.in_project { "project file, " } else { "" })]
pub struct ParseError {
    /// Whether the fault is in the project and not in the board.
    pub in_project: bool,
    pub line: usize,
    pub cause: String,
}

impl ParseError {
    fn at(text: impl AsRef<[u8]>, offset: usize, cause: String) -> Self {
        let line = 1 + text.as_ref().iter().take(offset).filter(|&&byte| byte == b'\n').count();
        Self { in_project: false, line, cause }
    }
}

/// A file format, named by its date.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(u32);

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
    text: String,
    project: Option<String>,
    /// The text of the `.kicad_dru` file.
    custom_rules: Option<String>,
    names: Names,
    rules: Rules,
    /// The items as read, by id, and where each stands in the text.
    items: Vec<(Range<usize>, Arc<Item>)>,
    notes: BTreeSet<String>,
}

/// What a file calls its layers and nets.
#[derive(Clone, Debug)]
struct Names {
    version: Version,
    stack: Layers,
    /// KiCad 5 renames copper layers in place.
    layers: BTreeMap<String, Layer>,
    /// KiCad 10 has no net codes.
    nets: BTreeMap<u32, Net>,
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
