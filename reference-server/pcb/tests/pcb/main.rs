//! The board core through its public API. The comparison with KiCad is in `benches/boards/tests`.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod autoroute;
mod bad_input;
mod connections;
mod edits;
mod fills;
mod pictures;
mod properties;
mod reading;
mod rules;
mod shapes;
mod support;
mod waypoints;
mod writing;
