//! Routing: along given waypoints with [`Path`], or by itself with [`autoroute`].

mod connect;
mod corridor;
mod couple;
mod coverage;
mod fit;
mod grid;
mod groups;
mod improve;
mod lattice;
mod measure;
mod necks;
mod negotiate;
mod net_rules;
mod obstacles;
mod queue;
mod roles;
mod router;
mod run;
mod search;
mod session;
mod setup;
mod sizes;
mod space;
mod terminal;
mod thermals;
mod tidy;
mod verify;
mod waypoints;
mod wiring;
mod workers;

pub use run::{Ending, Options, Phase, Progress};
pub use session::{Routed, autoroute};
pub use waypoints::{Path, Refusal, Waypoint};

// TUNE
macro_rules! knob { ($name:literal, $default:expr) => {{ static V: std::sync::OnceLock<i64> = std::sync::OnceLock::new(); *V.get_or_init(|| std::env::var($name).map_or($default, |it| it.parse().unwrap())) }} }
pub(crate) use knob;
macro_rules! trace { ($($t:tt)*) => { if crate::route::knob!("T", 0) > 0 { eprintln!("{:6.2} {}", std::fs::read_to_string("/proc/thread-self/schedstat").unwrap().split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9, format!($($t)*)) } } }
pub(crate) use trace;
