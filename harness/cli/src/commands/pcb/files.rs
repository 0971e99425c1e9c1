//! The formats in which boards are read and written.

use std::path::Path;

use mcprove_pcb::board::Board;
use mcprove_pcb::kicad;

/// A board as it was read.
pub(super) struct Input(Board);

impl Input {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        Ok(Self(kicad::load(path)?))
    }

    pub fn board(&self) -> &Board {
        &self.0
    }

    /// Refuses a format in which this board cannot be written.
    pub fn check_output(&self, path: &Path) -> anyhow::Result<()> {
        let is_session = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("ses"));
        anyhow::ensure!(!is_session, "a .ses file can be written only for a .dsn file");
        Ok(())
    }

    /// Writes the board as it is after edits.
    pub fn save(&self, board: &Board, path: &Path) -> anyhow::Result<()> {
        Ok(kicad::save(board, path)?)
    }
}
