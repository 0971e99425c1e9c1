//! The board core on real boards, with KiCad 6 as the judge.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod check;
mod route;

use std::path::{Path, PathBuf};

use mcprove_board_bench::{boards_in, name};

/// KiCad's demos, and the open hardware boards beside the workspace.
fn real_boards() -> Vec<PathBuf> {
    let demos = std::env::var("KICAD_DEMOS").unwrap_or_else(|_| "/usr/share/kicad/demos".to_owned());
    let shared = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/pcb/boards");
    let [demos, shared] = [Path::new(&demos), &shared].map(|folder| boards_in(folder).unwrap());
    assert!(demos.len() >= 14 && shared.len() >= 9, "some boards are missing: {demos:?} {shared:?}");
    [demos, shared].concat()
}

fn real_board(stem: &str) -> PathBuf {
    real_boards().into_iter().find(|path| name(path) == stem).expect(stem)
}

fn fixture(stem: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../fixtures/boards/{stem}.kicad_pcb"))
}
