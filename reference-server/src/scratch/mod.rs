//! `--scratch`: a self-contained set-up for tests, with a board, notes and a supplier of its own.

use std::fs::File;
use std::path::{Path, PathBuf};

use mcprove_pcb::board::{EditError, Layer, Track};
use mcprove_pcb::generate::{self, Recipe};
use mcprove_pcb::geometry::{Point, mm};
use mcprove_pcb::kicad;
use serde_json::{Value, json};

use crate::config::{Config, Error, cannot};
use crate::files;
use crate::supplier::mock;

const FILES: [(&str, &str); 4] = [
    ("boards/divider.kicad_pcb", include_str!("divider.kicad_pcb")),
    ("notes/decoupling.md", include_str!("decoupling.md")),
    ("notes/routing.md", include_str!("routing.md")),
    ("supplier.key", mock::KEY),
];

/// Changes the folder to the first that no live server uses: itself, or `2`, `3` and so on inside it.
/// It stays ours as long as the returned lock lives.
pub(crate) fn claim_free_folder(folder: &mut PathBuf) -> Result<File, Error> {
    let first = folder.clone();
    let mut number = 1;
    loop {
        if let Some(lock) = files::lock(&folder.join("scratch.lock")).map_err(cannot("use", folder))? {
            return Ok(lock);
        }
        number += 1;
        *folder = first.join(number.to_string());
    }
}

/// Fills in what the config leaves open, and returns what the port file should say about it.
pub(crate) fn prepare(config: &mut Config) -> Result<Value, Error> {
    let Some(folder) = &config.scratch else { return Ok(json!({})) };
    let folder = std::path::absolute(folder).map_err(cannot("use", folder))?;
    for (name, text) in FILES {
        let path = folder.join(name);
        write_once(&path, text).map_err(cannot("write", &path))?;
    }
    if config.large_board {
        let path = folder.join("boards/large.kicad_pcb");
        write_once(&path, &large_board().map_err(Error::new)?).map_err(cannot("write", &path))?;
    }
    let mock = mock::start().map_err(Error::new)?;
    config.notes.get_or_insert(folder.join("notes"));
    config.supplier.get_or_insert(mock.clone());
    config.supplier_key_file.get_or_insert(folder.join("supplier.key"));
    Ok(json!({
        "dir": folder.to_string_lossy(),
        "boards": config.boards.get_or_insert(folder.join("boards")).to_string_lossy(),
        "supplier": mock,
        "supplier_control": format!("{mock}/control"),
        "program": std::env::current_exe().map_err(Error::new)?.to_string_lossy(),
    }))
}

/// Some hundred unrouted parts, and along the rim more pieces of track than one result shows.
fn large_board() -> Result<String, EditError> {
    let mut board = generate::board(&Recipe { slots: 100, ..Recipe::default() })?;
    let joint = |number: i32| Point::mm(10.0 + f64::from(number) * 0.05, 1.0);
    for number in 0..2_001 {
        board.add(Track::new(joint(number), joint(number + 1), mm(0.25), Layer::FRONT, "RIM"))?;
    }
    Ok(kicad::write(&board).board)
}

fn write_once(path: &Path, text: &str) -> std::io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    files::create_private_folder(files::folder_of(path))?;
    files::write_private(path, text)
}
