//! `mcprove gate` and `mcprove init`.

pub mod config;
pub mod init;
mod run;

pub use run::{read_parts, run_gate, update_snapshots};
