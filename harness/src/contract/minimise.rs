//! Making a failing workload as small as it can be, and finding out how often it fails.

use std::time::{Duration, Instant};

use super::plan::{Beat, actor_of, can_race};
use crate::{monitor::Violation, shrink};

const TIME_LIMIT: Duration = Duration::from_secs(3);
/// How often a candidate that can race is tried before it counts as passing.
const TRIES: u32 = 4;
const MEASURED_RUNS: u32 = 10;

#[derive(Clone)]
pub struct Minimal {
    pub beats: Vec<Beat>,
    pub violation: Violation,
    /// How often to run it so that a miss is unlikely, if it is a race.
    pub repeat: Option<u32>,
    pub note: String,
}

/// `run` plays some steps once, and returns the violation of the same rule if it shows.
pub async fn minimise(
    found: Vec<Beat>,
    mut violation: Violation,
    run: impl AsyncFn(&[Beat]) -> Option<Violation>,
) -> Minimal {
    let (start, before) = (Instant::now(), found.len());
    let mut still_fails = async |beats: &[Beat]| {
        for _ in 0..if can_race(beats) { TRIES } else { 1 } {
            if start.elapsed() > TIME_LIMIT {
                break;
            } else if let Some(again) = run(beats).await {
                violation = again;
                return true;
            }
        }
        false
    };
    let mut beats = found;
    for simplify in [by_one_actor, with_all_replies, in_turn] {
        let simpler = simplify(&beats);
        if simpler != beats && still_fails(&simpler).await {
            beats = simpler;
        }
    }
    let beats = shrink::fewest(beats, &mut still_fails).await;

    let mut note = format!("shrunk from {before} steps to {}", beats.len());
    let mut repeat = None;
    if can_race(&beats) {
        let mut hits = 0;
        for _ in 0..MEASURED_RUNS {
            hits += u32::from(run(&beats).await.is_some());
        }
        note += &format!(", which showed it in {hits} of {MEASURED_RUNS} runs");
        // Enough for a miss once in 10,000 times, at half the measured rate.
        repeat = Some(20 * MEASURED_RUNS / hits.max(1));
    }
    Minimal { beats, violation, repeat, note }
}

fn by_one_actor(beats: &[Beat]) -> Vec<Beat> {
    let only = beats.iter().filter_map(actor_of).min();
    let mut changed = beats.to_vec();
    for Beat { step, .. } in &mut changed {
        let path = if step.get("play").is_some() { "/play/as" } else { "/disconnect" };
        step.pointer_mut(path).into_iter().for_each(|actor| *actor = only.into());
    }
    changed
}

fn with_all_replies(beats: &[Beat]) -> Vec<Beat> {
    let mut changed = beats.to_vec();
    changed
        .iter_mut()
        .filter_map(|beat| beat.step.as_object_mut())
        .for_each(|step| _ = step.shift_remove("drop"));
    changed
}

fn in_turn(beats: &[Beat]) -> Vec<Beat> {
    beats.iter().enumerate().map(|(group, beat)| Beat { group, step: beat.step.clone() }).collect()
}
