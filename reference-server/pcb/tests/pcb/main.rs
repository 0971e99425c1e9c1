//! The board core through its public API. The comparison with KiCad is in `harness/cli/tests/pcb`.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod autoroute;
mod bad_input;
mod cases;
mod connections;
mod custom_rules;
mod edits;
mod exceptions;
mod fills;
mod pictures;
mod properties;
mod reading;
mod routing_pairs;
mod routing_rules;
mod rules;
mod shapes;
mod silkscreen;
mod specctra;
mod support;
mod waypoints;
mod writing;
