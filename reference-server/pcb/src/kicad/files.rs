//! A board and its project on disk.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::read::read_source;
use super::{MAX_FILE_BYTES, ParseError, write};
use crate::board::Board;
use crate::disk::{self, Durability};

/// Why a board could not be loaded or saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    #[error("{}: {cause}", .path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{}:{}: {}", .path.display(), .error.line, .error.cause)]
    Parse { path: PathBuf, error: ParseError },
}

/// Reads a board with the `.kicad_pro` and `.kicad_dru` that share its name, if they exist.
pub fn load(path: &Path) -> Result<Board, FileError> {
    let beside = |extension: &str| {
        let path = path.with_extension(extension);
        path.exists().then(|| read_text(&path)).transpose()
    };
    read_source(read_text(path)?, beside("kicad_pro")?, beside("kicad_dru")?).map_err(|error| {
        FileError::Parse {
            path: if error.in_project { path.with_extension("kicad_pro") } else { path.to_owned() },
            error,
        }
    })
}

/// Writes a board, and its rules beside it. Each file is replaced whole or not at all.
pub fn save(board: &Board, path: &Path) -> Result<(), FileError> {
    let written = write(board);
    replace(path, &written.board)?;
    replace(&path.with_extension("kicad_pro"), &written.project)?;
    let custom_rules = path.with_extension("kicad_dru");
    match board.rules().custom.as_str() {
        "" if !custom_rules.exists() => Ok(()),
        // The rules of a board that was here before would apply to this one.
        "" => replace(&custom_rules, "(version 1)\n"),
        text => replace(&custom_rules, text),
    }
}

fn read_text(path: &Path) -> Result<String, FileError> {
    let read = || {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        let limit = MAX_FILE_BYTES as u64;
        let mut bytes = Vec::new();
        if size <= limit {
            bytes.reserve_exact(size as usize + 1);
            file.take(limit + 1).read_to_end(&mut bytes)?;
        }
        if size.max(bytes.len() as u64) > limit {
            return Err(io::Error::other(format!(
                "the file is larger than the limit of {} MiB",
                limit >> 20
            )));
        }
        Ok(bytes)
    };
    let bytes = read().map_err(|cause| FileError::Io { path: path.to_owned(), cause })?;
    String::from_utf8(bytes).map_err(|error| {
        let cause = "this is not UTF-8 text, as KiCad's files are".to_owned();
        let error = ParseError::at(error.as_bytes(), error.utf8_error().valid_up_to(), cause);
        FileError::Parse { path: path.to_owned(), error }
    })
}

fn replace(path: &Path, text: &str) -> Result<(), FileError> {
    disk::replace(path, text.as_bytes(), Durability::Synced)
        .map_err(|cause| FileError::Io { path: path.to_owned(), cause })
}
