//! One run's options, its clock and its progress reports.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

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
    /// All is routed, or the router has nothing left to try.
    Finished,
    OutOfTime,
    Cancelled,
}

/// Says whether there is time left for a kind of work. All threads share it.
pub(super) struct Clock<'a> {
    start: Instant,
    budget: Duration,
    cancel: Option<&'a AtomicBool>,
    /// Kept back for pouring the zones at the end.
    pub reserve: Duration,
    cut_short: OnceLock<Ending>,
}

impl Clock<'_> {
    fn is_within(&self, share: f64) -> bool {
        if self.cancel.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
            self.cut_short.get_or_init(|| Ending::Cancelled);
            return false;
        }
        let in_time = (self.start.elapsed() + self.reserve).as_secs_f64() < share * self.budget.as_secs_f64();
        if !in_time {
            self.cut_short.get_or_init(|| Ending::OutOfTime);
        }
        in_time
    }

    /// Whether there is time for a new grid.
    pub fn may_start(&self) -> bool {
        self.is_within(0.8)
    }

    pub fn may_search(&self) -> bool {
        self.is_within(0.9)
    }

    pub fn may_improve(&self) -> bool {
        self.is_within(0.92)
    }

    pub fn may_fill_gaps(&self) -> bool {
        self.is_within(0.96)
    }

    pub fn may_tidy(&self) -> bool {
        self.is_within(1.0)
    }

    pub fn ending(&self) -> Ending {
        match self.cut_short.get() {
            None => Ending::Finished,
            Some(_) if self.cancel.is_some_and(|flag| flag.load(Ordering::Relaxed)) => Ending::Cancelled,
            Some(&ending) => ending,
        }
    }
}

pub(super) struct Run<'a> {
    pub options: &'a Options<'a>,
    pub clock: Clock<'a>,
    pub random: Random,
    pub connections: usize,
}

impl<'a> Run<'a> {
    pub fn new(options: &'a Options<'a>) -> Self {
        let clock = Clock {
            start: Instant::now(),
            budget: options.time,
            cancel: options.cancel,
            reserve: Duration::ZERO,
            cut_short: OnceLock::new(),
        };
        Self { options, clock, random: Random(options.seed), connections: 0 }
    }

    pub fn report(&self, phase: Phase, open: usize) {
        if let Some(progress) = self.options.progress {
            let routed = self.connections.saturating_sub(open);
            progress(Progress { phase, routed, connections: self.connections });
        }
    }
}
