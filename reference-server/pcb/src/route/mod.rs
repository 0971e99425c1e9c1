//! Routing: along given waypoints with [`Path`], or by itself with [`autoroute`].

mod fit;
mod gauge;
mod grid;
mod guide;
mod improve;
mod lattice;
mod negotiate;
mod obstacles;
mod queue;
mod router;
mod search;
mod session;
mod setup;
mod terminal;
mod tidy;
mod waypoints;
mod wiring;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

pub use waypoints::{Path, Refusal, Waypoint};

use crate::board::{Board, Edit, EditError};
use crate::drc::Violation;
use crate::random::Random;

/// What to route, and for how long.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Net names, in which `*` and `?` are wildcards. With none, every net is routed.
    pub nets: &'a [String],
    /// When this has passed, the best legal result so far is returned.
    pub time: Duration,
    /// The same seed gives the same result at any thread count, if it ends within the time.
    pub seed: u64,
    /// Setting it ends the run soon, as if its time were up.
    pub cancel: Option<&'a AtomicBool>,
    /// Called on the calling thread, often.
    pub progress: Option<&'a dyn Fn(Progress)>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self { nets: &[], time: Duration::from_secs(60), seed: 0, cancel: None, progress: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    Routing,
    Improving,
    Pouring,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    pub phase: Phase,
    /// About how many connections have a way of their own. It can fall as well as rise.
    pub routed: usize,
    pub connections: usize,
}

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// All is routed, or the router has run out of ideas.
    Finished,
    OutOfTime,
    Cancelled,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Routed {
    /// Adds the new tracks and vias to the board that was given, and pours its zones again.
    pub edit: Edit,
    /// How many nets fit the patterns.
    pub nets: usize,
    /// The connections that those nets lacked at the start.
    pub connections: usize,
    /// Those that they still lack.
    pub open: Vec<Violation>,
    pub vias: usize,
    /// Of the new tracks, in nanometres.
    pub length: f64,
    pub ending: Ending,
}

/// Routes open connections without breaking a rule or moving anything that is there.
pub fn autoroute(board: &Board, options: &Options) -> Result<Routed, EditError> {
    session::route(
        board,
        &mut Run {
            options,
            start: Instant::now(),
            random: Random(options.seed),
            connections: 0,
            ending: Ending::Finished.into(),
            reserve: Duration::ZERO,
        },
    )
}

/// The clock, the dice and the audience of one run.
struct Run<'a> {
    options: &'a Options<'a>,
    start: Instant,
    random: Random,
    connections: usize,
    ending: std::cell::Cell<Ending>,
    /// Kept back for pouring the zones at the end.
    reserve: Duration,
}

impl Run<'_> {
    fn is_within(&self, share: f64) -> bool {
        if self.options.cancel.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
            self.ending.set(Ending::Cancelled);
            return false;
        }
        let in_time =
            (self.start.elapsed() + self.reserve).as_secs_f64() < share * self.options.time.as_secs_f64();
        if !in_time {
            self.ending.set(Ending::OutOfTime);
        }
        in_time
    }

    /// Whether there is time for a new grid.
    fn may_start(&self) -> bool {
        self.is_within(0.7)
    }

    fn may_search(&self) -> bool {
        self.is_within(0.88)
    }

    fn may_improve(&self) -> bool {
        self.is_within(0.92)
    }

    fn may_finish(&self) -> bool {
        self.is_within(0.96)
    }

    fn report(&self, phase: Phase, open: usize) {
        if let Some(progress) = self.options.progress {
            progress(Progress {
                phase,
                routed: self.connections.saturating_sub(open),
                connections: self.connections,
            });
        }
    }
}
