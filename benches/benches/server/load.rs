//! 64 actors at once.

use std::time::Instant;

use mcprove_benches::median;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::child::{ECHO, REFERENCE, Server};
use crate::client::{Actor, LEGACY, MODERN};
use crate::judge;

const ACTORS: usize = 64;
const ROUNDS: usize = 7;
const READS_PER_ROUND: usize = 200;
const MIXED_ROUNDS: usize = 12;
/// Memory is flat if the last two thirds of the run add less than this share.
const GROWTH_LIMIT: f64 = 0.1;

/// What an actor calls at a given step.
type Script = fn(usize) -> (&'static str, Value);

async fn connect(server: &Server, revisions: &[&str]) -> anyhow::Result<Vec<Actor>> {
    let mut actors = Vec::new();
    for (number, revision) in revisions.iter().cycle().take(ACTORS).enumerate() {
        actors.push(Actor::connect(&server.url, number, revision).await?);
    }
    Ok(actors)
}

async fn run(actors: &mut Vec<Actor>, steps: usize, script: Script) -> anyhow::Result<()> {
    let work = |mut actor: Actor| async move {
        for _ in 0..steps {
            let (tool, arguments) = script(actor.calls);
            actor.call(tool, arguments).await?;
        }
        Ok(actor)
    };
    let running: JoinSet<anyhow::Result<Actor>> = actors.drain(..).map(work).collect();
    *actors = running.join_all().await.into_iter().collect::<anyhow::Result<_>>()?;
    Ok(())
}

/// Calls a second by the clock, and a second of the server's own CPU time, which leaves the client out.
async fn rates(server: &Server, actors: &mut Vec<Actor>, script: Script) -> anyhow::Result<[f64; 2]> {
    let start = Instant::now();
    let cpu = server.cpu_seconds()?;
    run(actors, READS_PER_ROUND, script).await?;
    let seconds = [start.elapsed().as_secs_f64(), server.cpu_seconds()? - cpu];
    Ok(seconds.map(|seconds| (ACTORS * READS_PER_ROUND) as f64 / seconds))
}

pub async fn small_reads() -> anyhow::Result<bool> {
    let mut all_met = true;
    for revision in [LEGACY, MODERN] {
        let echo = Server::start(ECHO).await?;
        let reference = Server::start(REFERENCE).await?;
        let mut callers = connect(&echo, &[revision]).await?;
        let mut readers = connect(&reference, &[revision]).await?;
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            let bare = rates(&echo, &mut callers, |_| ("echo", json!({ "text": "hello" }))).await?;
            let ours =
                rates(&reference, &mut readers, |_| ("designer_get_design_summary", json!({}))).await?;
            rounds.push((ours, bare));
        }
        for (at, unit) in ["second", "CPU second"].into_iter().enumerate() {
            let of = |figure: &dyn Fn(f64, f64) -> f64| {
                median(rounds.iter().map(|(ours, bare)| figure(ours[at], bare[at])).collect())
            };
            let ours = of(&|ours, _| ours);
            let bare = of(&|_, bare| bare);
            let ratio = of(&|ours, bare| ours / bare);
            let line =
                format!("{revision}: {ours:.0} reads a {unit}, {ratio:.2} of the echo server's {bare:.0}");
            all_met &= judge(ratio >= 0.5, line);
        }
    }
    Ok(all_met)
}

fn designing(step: usize) -> (&'static str, Value) {
    let place = |design: Value| {
        let moves = json!([{ "ref": "R1", "xMm": 10 + step % 7, "yMm": 6 }]);
        ("pcb_place_footprints", json!({ "designId": design, "moves": moves, "action_id": step.to_string() }))
    };
    match (step, step % 6) {
        (0, _) => ("designer_create_design", json!({ "name": "Own", "widthMm": 30, "heightMm": 20 })),
        (1, _) => (
            "compile_circuit",
            json!({ "parts": [{ "ref": "R1", "component": "resistor-0805" }], "nets": [] }),
        ),
        (_, 0) => ("designer_get_pcb_layout", json!({})),
        (_, 1) => ("designer_run_drc", json!({ "designId": "sample" })),
        (_, 2) => place(Value::Null),
        (_, 3) => ("designer_undo", json!({})),
        (_, 4) => place("sample".into()),
        _ => ("designer_get_history", json!({ "limit": 10 })),
    }
}

/// Half of the calls are writes, to an actor's own design and to one that all share.
pub async fn mixed() -> anyhow::Result<bool> {
    let server = Server::start(REFERENCE).await?;
    let mut actors = connect(&server, &[LEGACY, MODERN]).await?;
    let mut memory = Vec::new();
    let start = Instant::now();
    for _ in 0..MIXED_ROUNDS {
        run(&mut actors, 200, designing).await?;
        memory.push(server.resident_megabytes()?);
    }
    let calls: usize = actors.iter().map(|actor| actor.calls).sum();
    let rate = calls as f64 / start.elapsed().as_secs_f64();
    let growth = memory[MIXED_ROUNDS - 1] / memory[MIXED_ROUNDS / 3 - 1] - 1.0;
    let line =
        format!("{calls} mixed calls, {rate:.0} a second, with no error; MB after each round: {memory:.0?}");
    Ok(judge(growth < GROWTH_LIMIT, line))
}
