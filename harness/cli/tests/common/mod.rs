//! What the three test programs share: where things are, and which rule each OAuth defect breaks.
#![allow(dead_code)]

pub mod defect_rules;

use std::path::{Path, PathBuf};

pub const MCPROVE: &str = env!("CARGO_BIN_EXE_mcprove");
pub const LEGACY: &str = "2025-11-25";
pub const MODERN: &str = "2026-07-28";

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The script that starts a published program by its name.
pub fn peer() -> String {
    let script = repository().join("../shared/peers/peer");
    script.canonicalize().expect("../shared is there").display().to_string()
}

/// The value of `PEER_TABLES` with which that script finds this project's own programs.
pub fn peer_table() -> PathBuf {
    repository().join("harness/cli/tests/server/peers/peers.toml")
}

pub fn kicad_cli() -> PathBuf {
    repository().join("../shared/pcb/kicad9")
}
