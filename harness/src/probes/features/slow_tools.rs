//! What a server does while a tool runs: it answers others, and reports progress.

use std::time::Duration;

use mcprove_core::arguments::names::is_marked_read_only;
use mcprove_core::catalogue::{Level, RuleId};
use mcprove_core::violation::{CheckResult, NotPassed, Violation, skip};
use mcprove_net::session::BRIEFLY;
use mcprove_net::transport::{Outgoing, Wait};
use tokio::time::Instant;

use crate::probes::peer::Peer;
use crate::probes::probe::Probe;
use crate::probes::trial::{PAUSE, ToolTrial};

pub const PROBES: &[Probe] = &[
    probe!(RuleId::ProgressSent, progress_sent, Calling, RuleId::SurvivesToolCalls),
    probe!(RuleId::ToolsCallNotBlocking, others_answered, Calling, RuleId::SurvivesToolCalls),
];

/// A shorter wait may be the machine's doing, and harms nobody.
const MIN_WAIT: Duration = Duration::from_millis(300);

/// Every call of a trial has asked for progress, so this needs none of its own.
async fn progress_sent(peer: &Peer) -> CheckResult {
    let trials = peer.trials().await?;
    let unprompted = peer.session.link().inbox.since(0);
    for trial in trials.iter().filter(|trial| trial.succeeded() && trial.elapsed >= BRIEFLY) {
        let Some(response) = trial.reply.as_ref().and_then(|reply| reply.body.as_ref()) else { continue };
        let during = response.at.saturating_sub(trial.elapsed)..=response.at;
        let mut messages = unprompted
            .iter()
            .filter(|entry| during.contains(&entry.at))
            .filter_map(|entry| entry.frame()?.message());
        let is_reported = messages.any(|message| message.is("notifications/progress"));
        peer.record(
            trial.name(),
            ensure!(is_reported, "progress for its progressToken", "none in over a second"),
        );
    }
    skip("no tool took over a second")
}

/// How long `request` waited for a running call of the tool, or `None` if it was answered meanwhile.
async fn wait_beside(
    peer: &Peer,
    trial: &ToolTrial,
    pause: Duration,
    request: Outgoing,
) -> Result<Option<Duration>, NotPassed> {
    let call = peer.session.send(trial.call(&peer.session, trial.paced(pause)));
    if call.within((trial.elapsed / 4).min(PAUSE * 2)).await.is_ok() {
        return skip("the tool finished too soon");
    }
    let start = Instant::now();
    peer.send(request.waiting_for(Wait::Lengthy)).await.decisive()?;
    let waited = start.elapsed();
    // The two replies may be read in either order when they leave together.
    Ok(call.within(waited / 4).await.is_ok().then_some(waited))
}

/// The same, with a longer call where a short one proves nothing.
async fn long_wait_beside(
    peer: &Peer,
    trial: &ToolTrial,
    request: impl Fn() -> Outgoing,
) -> Result<Option<Duration>, NotPassed> {
    let mut waited = wait_beside(peer, trial, PAUSE, request()).await;
    if trial.can_be_paced() && matches!(waited, Ok(Some(_)) | Err(NotPassed::Skip(_))) {
        waited = wait_beside(peer, trial, MIN_WAIT * 2, request()).await;
    }
    match waited? {
        Some(short) if short < MIN_WAIT => skip("no tool that may be called runs long enough"),
        waited => Ok(waited),
    }
}

async fn others_answered(peer: &Peer) -> CheckResult {
    let slow = peer.slow_tool().await?;
    peer.once_per_run()?;
    let held_up = |what: &str| {
        let actual = format!("`{what}` was answered only when the tool had finished");
        Violation::new("an answer while the tool runs", actual).about(slow.name())
    };
    if long_wait_beside(peer, slow, || peer.session.sentinel()).await?.is_some() {
        return Err(held_up(peer.session.sentinel_method()).into());
    }
    let is_quick =
        |trial: &&ToolTrial| trial.succeeded() && is_marked_read_only(&trial.tool) && trial.elapsed < PAUSE;
    if let Some(quick) = peer.trials().await?.iter().find(is_quick)
        && let Ok(Some(_)) =
            long_wait_beside(peer, slow, || quick.call(&peer.session, quick.arguments.clone())).await
    {
        // Tools may take turns on purpose, as when they share a browser.
        return Err(held_up(quick.name()).at_most(Level::Note).into());
    }
    Ok(())
}
