//! Processes that outlive their session: a stdio server's own, its children, and those of an HTTP session.

use std::time::Duration;

use mcprove_core::catalogue::RuleId;
use mcprove_core::violation::{Cause, CheckResult, NotPassed, Violation, skip};
use mcprove_net::actor::Actor;
use mcprove_net::process_tree::{Descendant, ProcessTree};
use mcprove_net::session::{BRIEFLY, GRACE};
use tokio::time::{Instant, sleep, timeout};

use crate::probes::peer::Peer;
use crate::probes::probe::Probe;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::HttpSessionProcessesFreed, freed_with_session, RuleId::SurvivesValidRequests),
    probe!(RuleId::StdioShutdownEofExit, exits_at_eof, Last, RuleId::SurvivesValidRequests),
    probe!(RuleId::StdioShutdownNoOrphan, exits_at_eof, Last, RuleId::SurvivesValidRequests),
    probe!(RuleId::StdioShutdownChildren, children_end, Last, RuleId::SurvivesValidRequests),
];

/// Some SDKs take 4 s on a loaded machine.
const EXIT_PATIENCE: Duration = Duration::from_secs(10);
/// A child is often given two seconds before a signal, and two more before it is killed.
const CHILD_PATIENCE: Duration = Duration::from_secs(5);

/// The names of those that have not ended in time.
async fn survivors(mut processes: Vec<Descendant>) -> Vec<String> {
    let deadline = Instant::now() + CHILD_PATIENCE;
    loop {
        processes.retain(Descendant::is_running);
        if processes.is_empty() || Instant::now() > deadline {
            return processes.into_iter().map(|process| process.name).collect();
        }
        sleep(GRACE).await;
    }
}

/// A server may start a shared worker for some session, so it takes two that each leave a process of their own.
async fn freed_with_session(peer: &Peer) -> CheckResult {
    let Some(server) = peer.supervisor().process_id() else {
        return skip("it takes a server that mcprove starts");
    };
    peer.once_per_run()?;
    let mut started = Vec::new();
    for _ in 0..2 {
        let before = ProcessTree::of(server);
        let session = peer.open(Actor::default()).await?;
        let own = ProcessTree::of(server).started_since(&before);
        if peer.shares_session_with(&session) || !session.close_and_confirm().await {
            return skip("the server does not let clients end sessions");
        } else if own.is_empty() {
            return skip("the server starts no process for a session");
        }
        started.push(own);
    }
    let left = futures_util::future::join_all(started.into_iter().map(survivors)).await;
    ensure!(
        left.iter().any(Vec::is_empty),
        "a session's processes to end with its DELETE",
        "two ended sessions each left theirs running: {}",
        left.concat().join(", ")
    )
}

/// One check under two rules: the specification's in 2026-07-28, and ours in the earlier revisions.
async fn exits_at_eof(peer: &Peer) -> CheckResult {
    peer.once_per_run()?;
    close_input_and_judge_exit(peer).await
}

/// If the server exits, this also records whether its children end.
async fn close_input_and_judge_exit(peer: &Peer) -> CheckResult {
    let link = peer.session.link();
    let process = link.process().ok_or_else(|| NotPassed::Skip("there is no process".into()))?;
    sleep(GRACE).await;
    let children = process.id.map(|id| ProcessTree::of(id).descendants).unwrap_or_default();
    // The exit would excuse what is unanswered, so that is judged first.
    peer.recorder().judge_silences();
    link.close_input();
    peer.context.has_closed_input.set(true);

    let patience = EXIT_PATIENCE.min(peer.session.timeout.max(BRIEFLY * 5));
    if timeout(patience, process.exited()).await.is_ok() {
        peer.record_as(RuleId::StdioShutdownChildren, have_ended(children).await);
        return Ok(());
    } else if !peer.context.memory.slow_tools.borrow().is_empty() {
        return skip("the server may be finishing a call that timed out");
    }
    let actual = format!("still running after {} s", patience.as_secs());
    Err(Violation::new("an exit once stdin is closed", actual).caused_by(Cause::Hang).into())
}

/// [`exits_at_eof`] decides this rule too. Where that has not run, as in a saved finding, this closes stdin itself.
async fn children_end(peer: &Peer) -> CheckResult {
    if peer.once_per_run().is_ok() && !peer.context.has_closed_input.get() {
        close_input_and_judge_exit(peer).await.ok();
    }
    skip("the server's exit was not seen")
}

async fn have_ended(children: Vec<Descendant>) -> CheckResult {
    if children.is_empty() {
        return skip("the server has started no process");
    }
    let left = survivors(children).await;
    ensure!(left.is_empty(), "its child processes to end with it", "it left running: {}", left.join(", "))
}
