//! Routing: along given waypoints with [`Path`], or by itself with [`autoroute`].

mod branch_copper;
mod channels;
mod connect;
mod corridor;
mod couple;
mod coverage;
mod fit;
mod grid;
mod groups;
mod history;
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
