//! `mcprove replay`: a recording in place of its server.

mod player;
mod recording;
mod shrinking;
mod to_scenario;

pub use player::Player;
pub use recording::Recording;
pub use shrinking::{ClientReplay, Failure};
