//! Confirming a failure, making it as small as it can be, and finding out how often it shows.

use std::time::Duration;

use mcprove_core::shrink;
use serde_json::Value;
use tokio::time::Instant;

/// How often a candidate is tried while a race is shrunk, for each run that confirming it took.
const TRIES_FOR_A_RACE: u32 = 4;
const MAX_TRIES: u32 = 20;
/// How often a race is run to measure it.
const MEASURED_RUNS: u32 = 10;
/// The bounds of a saved race's `repeat`.
const MIN_REPEATS: u32 = 20;
const MAX_REPEATS: u32 = 200;
/// How many numbers [`Experiment::simplified`] is asked for.
const SIMPLIFICATIONS: usize = 3;

/// Something that can be run again with fewer or simpler parts.
pub trait Experiment {
    type Part: Clone;

    /// Whether the same failure shows. `is_quick` allows a shorter timeout; the result is confirmed without.
    fn shows(&self, parts: &[Self::Part], is_quick: bool) -> impl Future<Output = bool>;

    /// A bold simplification by its number, if it changes anything. The first few numbers are tried.
    fn simplified(&self, parts: &[Self::Part], number: usize) -> Option<Vec<Self::Part>>;

    /// The value inside a part that can be made simpler.
    fn value_in(&self, part: &Self::Part) -> Option<Value>;

    /// `None` if that value would make it another kind of case.
    fn with_value(&self, part: &Self::Part, value: &Value) -> Option<Self::Part>;

    /// Whether timing can change what these parts do.
    fn can_race(&self, parts: &[Self::Part]) -> bool;
}

#[derive(Clone, Copy)]
pub struct Effort {
    /// For confirming and shrinking. Measuring a race may take as long again.
    pub time: Duration,
    /// How often a failure that does not show at once is run. Real races show in a few runs of a hundred.
    pub max_runs: u32,
    pub shrinks: bool,
}

impl Effort {
    pub const THOROUGH: Self = Self { time: Duration::from_secs(10), max_runs: 200, shrinks: true };
    /// For what one request has shown.
    pub const BRIEF: Self = Self { time: Duration::from_secs(2), max_runs: 3, shrinks: true };
}

pub struct Minimal<Part> {
    pub parts: Vec<Part>,
    /// If not, `parts` are the last suspect as it was.
    pub has_shown: bool,
    /// For a race, how many of how many runs showed it.
    pub rate: Option<(u32, u32)>,
    /// How often to run it so that a miss is unlikely, unless it shows every time.
    pub repeat: Option<u32>,
}

/// Runs `attempt` until it succeeds, at most `runs` times and not past the deadline. Returns the number of that run.
pub async fn repeat_until(
    runs: u32,
    deadline: Option<Instant>,
    mut attempt: impl AsyncFnMut() -> bool,
) -> Option<u32> {
    for run in 1..=runs {
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            break;
        } else if attempt().await {
            return Some(run);
        }
    }
    None
}

/// `suspects` are tried in turn. The last is all that was sent, and is repeated if none shows the failure at once.
pub async fn minimise<E: Experiment>(
    experiment: &E,
    suspects: &[Vec<E::Part>],
    effort: Effort,
) -> Minimal<E::Part> {
    let start = Instant::now();
    let shrinker = Shrinker { experiment, deadline: start + effort.time };
    let all = suspects.last().cloned().unwrap_or_default();
    let unshown = |runs: u32| {
        let repeat = Some(affordable(MAX_REPEATS, start.elapsed() / runs.max(1), effort));
        Minimal { parts: all.clone(), has_shown: false, rate: None, repeat }
    };
    let Some((mut parts, runs)) = shrinker.confirm(suspects, effort.max_runs).await else {
        // A short timeout or a lack of time may have hidden it.
        let has_shown = start.elapsed() >= effort.time && experiment.shows(&all, false).await;
        return if has_shown {
            Minimal { has_shown, repeat: None, ..unshown(1) }
        } else {
            unshown(effort.max_runs)
        };
    };
    let mut is_steady = runs == 1;
    if effort.shrinks {
        let tries = if is_steady && !experiment.can_race(&parts) {
            1
        } else {
            (runs * TRIES_FOR_A_RACE).min(MAX_TRIES)
        };
        parts = shrinker.shrink(parts, tries.min(effort.max_runs)).await;
        if is_steady && !experiment.can_race(&parts) && !experiment.shows(&parts, false).await {
            is_steady = false;
            parts = shrinker.shrink(parts, MAX_TRIES.min(effort.max_runs)).await;
        }
    }
    if is_steady && !experiment.can_race(&parts) {
        return Minimal { parts, has_shown: true, rate: None, repeat: None };
    }
    let measuring = Instant::now();
    let (hits, runs) = measure(experiment, &parts, effort).await;
    if hits == 0 {
        return unshown(runs);
    }
    // Enough for a miss once in 10,000 times, at half the measured rate.
    let repeat = Some(affordable(20 * runs / hits, measuring.elapsed() / runs, effort));
    Minimal { parts, has_shown: true, rate: Some((hits, runs)), repeat }
}

/// A server that has been fixed plays every repeat, so slow steps get fewer.
fn affordable(wanted: u32, one_run: Duration, effort: Effort) -> u32 {
    wanted.min(effort.time.div_duration_f64(one_run) as u32).clamp(MIN_REPEATS, MAX_REPEATS)
}

/// How many of how many runs show the failure. It goes on until one has.
async fn measure<E: Experiment>(experiment: &E, parts: &[E::Part], effort: Effort) -> (u32, u32) {
    let mut hits = 0;
    let mut runs = 0;
    let is_measured = async || {
        hits += u32::from(experiment.shows(parts, false).await);
        runs += 1;
        hits > 0 && runs >= MEASURED_RUNS
    };
    repeat_until(effort.max_runs, Some(Instant::now() + effort.time), is_measured).await;
    (hits, runs)
}

struct Shrinker<'a, E> {
    experiment: &'a E,
    deadline: Instant,
}

impl<E: Experiment> Shrinker<'_, E> {
    async fn run_that_shows(&self, parts: &[E::Part], runs: u32) -> Option<u32> {
        Box::pin(repeat_until(runs, Some(self.deadline), async || self.experiment.shows(parts, true).await))
            .await
    }

    /// The first suspect that shows the failure, and how many runs that took.
    async fn confirm(&self, suspects: &[Vec<E::Part>], max_runs: u32) -> Option<(Vec<E::Part>, u32)> {
        for (suspect, number) in suspects.iter().zip(1..) {
            if let Some(runs) =
                self.run_that_shows(suspect, if number == suspects.len() { max_runs } else { 1 }).await
            {
                return Some((suspect.clone(), runs));
            }
        }
        None
    }

    async fn shrink(&self, mut parts: Vec<E::Part>, tries: u32) -> Vec<E::Part> {
        let still_shows = async |parts: &[E::Part]| self.run_that_shows(parts, tries).await.is_some();
        for number in 0..SIMPLIFICATIONS {
            if let Some(simpler) = self.experiment.simplified(&parts, number)
                && still_shows(&simpler).await
            {
                parts = simpler;
            }
        }
        parts = shrink::fewest(parts, still_shows).await;
        for at in (0..parts.len()).rev() {
            let Some(value) = self.experiment.value_in(&parts[at]) else { continue };
            let original = parts[at].clone();
            let adopt_if_it_shows = async |value: &Value| {
                let Some(part) = self.experiment.with_value(&original, value) else { return false };
                let simpler = [&parts[..at], &[part], &parts[at + 1..]].concat();
                let shows = still_shows(&simpler).await;
                if shows {
                    parts = simpler;
                }
                shows
            };
            shrink::simplest(value, adopt_if_it_shows).await;
        }
        parts
    }
}
