//! The formats in which boards are read and written.

use std::io::Read;
use std::path::Path;

use anyhow::Context;
use mcprove_pcb::board::{Board, Edit, Severity};
use mcprove_pcb::drc::Checker;
use mcprove_pcb::{kicad, specctra};

/// A board as it was read.
pub(super) struct Input {
    board: Board,
    /// What a session is written for, if it came from a `.dsn` file.
    design: Option<specctra::Design>,
}

pub(super) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case(extension))
}

/// Completes a design from the board of its name, and returns a note on how that went.
fn use_origin(design: &mut specctra::Design, path: &Path) -> String {
    const LEFT_OUT: &str = "text on copper, mask openings, minimums and custom rules";
    let name = path.display();
    let origin = if path.exists() {
        kicad::load(path).map_err(|error| error.to_string())
    } else {
        Err("there is no such file".to_owned())
    };
    match origin.and_then(|origin| design.use_origin(origin)) {
        Ok(()) => {
            format!("using {name}, with the wires of the design, since KiCad does not export {LEFT_OUT}")
        }
        Err(cause) => {
            format!("KiCad does not export {LEFT_OUT}, and they cannot be taken from {name}: {cause}")
        }
    }
}

impl Input {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        if !has_extension(path, "dsn") {
            return Ok(Self { board: kicad::load(path)?, design: None });
        }
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(specctra::MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
            .with_context(|| path.display().to_string())?;
        let mut design = specctra::Design::read(&bytes)
            .map_err(|error| anyhow::anyhow!("{}:{}: {}", path.display(), error.line, error.cause))?;
        if design.is_from_kicad() {
            eprintln!(
                "note: {}",
                super::visible(&use_origin(&mut design, &path.with_extension("kicad_pcb")))
            );
        }
        Ok(Self { board: design.board().clone(), design: Some(design) })
    }

    pub fn board(&self) -> &Board {
        &self.board
    }

    /// The board as it is to be judged. A design's planes are poured, and what it does not state is only warned of.
    pub fn into_judged(mut self) -> anyhow::Result<Board> {
        let Some(design) = self.design.as_ref().filter(|design| !design.assumed().is_empty()) else {
            return Ok(self.board);
        };
        let mut rules = self.board.rules().clone();
        rules.severities.extend(design.assumed().iter().map(|&kind| (kind, Severity::Warning)));
        self.board.apply(Edit::SetRules(rules.into()))?;
        let mut checker = Checker::new(self.board);
        checker.refill_all()?;
        Ok(checker.into_board())
    }

    /// Refuses a format in which this board cannot be written.
    pub fn check_output(&self, path: &Path) -> anyhow::Result<()> {
        anyhow::ensure!(
            !has_extension(path, "dsn"),
            "a .dsn file cannot be written; name a .ses or .kicad_pcb file"
        );
        anyhow::ensure!(
            self.design.is_some() || !has_extension(path, "ses"),
            "a .ses file can be written only for a .dsn file"
        );
        Ok(())
    }

    /// Writes the board as it is after edits.
    pub fn save(&self, board: &Board, path: &Path) -> anyhow::Result<()> {
        match &self.design {
            Some(design) if !has_extension(path, "kicad_pcb") => {
                super::write_file(path, design.session(board))
            }
            _ => Ok(kicad::save(board, path)?),
        }
    }
}
