//! Whether a server gives back the memory of the sessions that have ended.

use std::time::Duration;

use mcprove_core::catalogue::RuleId;
use mcprove_core::violation::Violation;
use mcprove_net::actor::Actor;
use mcprove_net::process_tree::ProcessTree;
use mcprove_net::recorder::Recorder;
use mcprove_net::session::Session;
use tokio::time::Instant;

use super::run::FuzzRun;

pub const NAME: &str = "(sessions)";
/// A garbage collector lets memory grow for a while, so only growth in every round counts.
const ROUNDS: u64 = 8;
const SESSIONS_PER_ROUND: u64 = 25;
/// Less than this for each session is within what allocators keep for themselves.
const MIN_GROWTH: u64 = 100 << 10;
/// A server whose sessions take longer to open is not measured.
const MAX_ROUND_TIME: Duration = Duration::from_secs(5);

/// Takes a server that mcprove has started, since only its memory can be seen.
pub async fn measure_sessions(run: FuzzRun<'_>) {
    let rule = RuleId::FuzzSessionMemory;
    let engine = run.engine;
    let Some(process) = engine.supervisor().process_id() else { return };
    if !rule.rule().applies(engine.revision, engine.transport()) {
        return;
    }
    engine.show_progress(NAME);
    let start = Instant::now();
    let growth = growth_per_session(run, process).await;
    run.totals.leave_out_time_since(start);
    match growth {
        Some(0) => run.pass(rule, NAME),
        Some(bytes) => {
            let sessions = ROUNDS * SESSIONS_PER_ROUND;
            let actual =
                format!("it grew steadily over {sessions} ended sessions, by {} KiB for each", bytes >> 10);
            run.note(rule, NAME, Violation::new("the server's memory to level off", actual));
        }
        None => {}
    }
}

/// Zero once a round shows no growth, and `None` if the rounds could not be finished.
async fn growth_per_session(run: FuzzRun<'_>, process: u32) -> Option<u64> {
    let first = ProcessTree::of(process).resident_bytes;
    let mut latest = first;
    for _ in 0..ROUNDS {
        let deadline = Instant::now() + MAX_ROUND_TIME;
        for _ in 0..SESSIONS_PER_ROUND {
            let recorder = Recorder::unjudged();
            let session =
                Session::open(run.engine.supervisor(), &recorder, run.engine.revision, Actor::default())
                    .await
                    .ok()?;
            if !session.close_and_confirm().await || Instant::now() > deadline {
                return None;
            }
        }
        let now = ProcessTree::of(process).resident_bytes;
        if now < latest + MIN_GROWTH * SESSIONS_PER_ROUND {
            return Some(0);
        }
        latest = now;
    }
    Some((latest - first) / (ROUNDS * SESSIONS_PER_ROUND))
}
