//! Reading and writing `.kicad_pcb` files of KiCad 5 to 10, with the rules of their projects.
//!
//! A board that was read remembers its text. Writing it changes only what was edited, and keeps the
//! file's version. A board that was built in code is written as KiCad 6 would.

mod decimal;
mod files;
mod original;
mod project;
mod read;
mod sexpr;
mod write;

pub use files::{FileError, load, save};
pub use original::Original;
pub use read::read;
pub use write::{Written, write};

use crate::board::source::{Names, Source, Version};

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
