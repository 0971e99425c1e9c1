//! The marker checkers on long histories. It exits with 1 if a target is missed.
//!
//! `cargo bench -p mcprove-benches --bench checkers`

use std::{process::ExitCode, time::Instant};

use mcprove_core::{
    promises,
    promises::history::{Completion, History, Label, Op},
    script::{Promises, RoleName},
};
use serde_json::json;

const MARKER_RULES: [&str; 5] =
    ["no-lost-writes.", "idempotency.", "isolation.leak", "isolation.fetch", "dry-run.no-effect"];
const WRITES_PER_ACTOR: u32 = 40;
const RUNS: usize = 7;
/// "About ten times", with room for a history that no longer fits the processor's caches.
const GROWTH_LIMIT: f64 = 15.0;

fn push(history: &mut History, actor: u32, role: RoleName, marker: Option<Label>) -> &mut Op {
    let step = history.ops.len() as u64;
    let start = 2 * step + 1;
    let end = 2 * step + 2;
    let actor = format!("actor {actor}");
    let completion = Completion::Done;
    let seen = Default::default();
    let summary = String::new();
    history.ops.push(Op {
        is_in_foreign_session: false,
        actor,
        role,
        marker,
        key: marker,
        of: None,
        start,
        end,
        completion,
        seen,
        handle: None,
        summary,
        step,
    });
    &mut history.ops[step as usize]
}

/// Actors of a correct server, who each write, retry, reuse keys and observe, so that every rule has work.
fn history(length: usize) -> History {
    let mut history = History::default();
    for actor in 1.. {
        let first = actor * 1_000;
        let mut own = Vec::new();
        for marker in first..first + WRITES_PER_ACTOR {
            push(&mut history, actor, RoleName::Write, Some(marker));
            own.push(marker);
            match marker % 8 {
                0 => _ = push(&mut history, actor, RoleName::Write, Some(marker)),
                1 => push(&mut history, actor, RoleName::Write, Some(marker)).start -= 2,
                2 => {
                    push(&mut history, actor, RoleName::Write, Some(marker + 100)).completion =
                        Completion::Unknown
                }
                3 => push(&mut history, actor + 1, RoleName::Fetch, None).of = Some(marker),
                4 => _ = push(&mut history, actor, RoleName::DryRun, Some(marker + 100)),
                5 => {
                    push(&mut history, actor, RoleName::BadWrite, Some(marker + 100)).completion =
                        Completion::Refused;
                    for (fresh, key) in [(marker + 200, marker), (marker + 300, marker + 100)] {
                        let reuse = push(&mut history, actor, RoleName::Write, Some(fresh));
                        (reuse.key, reuse.completion) = (Some(key), Completion::Refused);
                    }
                }
                6 => {
                    push(&mut history, actor, RoleName::Write, Some(marker + 100)).key = Some(marker - 1_000);
                    own.push(marker + 100);
                }
                _ => {
                    push(&mut history, actor, RoleName::Observe, None).seen =
                        own.iter().map(|one| (*one, 1)).collect()
                }
            }
        }
        history.restarts.push(2 * history.ops.len() as u64 - 40);
        if history.ops.len() >= length {
            break;
        }
    }
    history
}

fn seconds_to_judge(history: &History, promised: &Promises) -> f64 {
    let start = Instant::now();
    for rule in
        promises::all().filter(|rule| MARKER_RULES.iter().any(|start| rule.id.as_str().starts_with(start)))
    {
        assert!(matches!((rule.check)(history, promised), Some(Ok(()))), "{} did not pass", rule.id);
    }
    start.elapsed().as_secs_f64()
}

fn main() -> anyhow::Result<ExitCode> {
    let promised = serde_json::from_value(json!({ "idempotency": {}, "isolation": {} }))?;
    let histories = [10_000, 100_000, 1_000_000].map(history);
    let mut best = [f64::INFINITY; 3];
    for _ in 0..RUNS {
        for (best, history) in best.iter_mut().zip(&histories) {
            *best = best.min(seconds_to_judge(history, &promised));
        }
    }
    for (seconds, history) in best.iter().zip(&histories) {
        println!("{:>9} operations: {:.1} ms", history.ops.len(), seconds * 1e3);
    }
    let growth = (best[2] / best[0]).sqrt();
    println!("ten times the history costs {growth:.1} times as much");
    Ok(if best[1] < 1.0 && growth < GROWTH_LIMIT { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
