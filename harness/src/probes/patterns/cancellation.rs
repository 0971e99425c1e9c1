//! Cancelling requests.

use std::time::Duration;

use mcprove_core::catalogue::RuleId;
use mcprove_core::violation::{CheckResult, skip};
use mcprove_core::wire::{Kind, Transport};
use mcprove_net::session::{BRIEFLY, GRACE};
use mcprove_net::transport::Reply;
use serde_json::{Value, json};

use crate::probes::peer::Peer;
use crate::probes::probe::Probe;
use crate::probes::trial::PAUSE;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::CancelNoResponse, cancel_short_call, Waiting, RuleId::SurvivesCancellation),
    probe!(RuleId::SurvivesCancellation, cancel_long_call, RuleId::SurvivesCancellation),
    probe!(RuleId::CancelRaceTolerated, cancel_finished, RuleId::SurvivesCancellation),
    probe!(RuleId::CancelInvalidIgnored, cancel_unknown, RuleId::SurvivesCancellation),
];

/// Only a wait longer than the tool would have taken shows that its response was withheld.
async fn cancel_short_call(peer: &Peer) -> CheckResult {
    let trial = peer.slow_tool().await?;
    if peer.revision().is_modern() && peer.session.transport() == Transport::Http {
        return skip("a closed stream shows nothing more");
    }
    if trial.elapsed > BRIEFLY * 2 {
        return skip("the tool takes too long to wait out");
    }
    let call = peer.session.send(trial.call(&peer.session, trial.paced(PAUSE)));
    if call.within(trial.elapsed / 4).await.is_ok() {
        return skip("the tool finished before it could be cancelled");
    }
    peer.session.cancel(&call).await;
    let answered = call.within(trial.elapsed + GRACE).await;
    call.hang_up();
    if answered.is_ok() {
        return skip("the server finished the call, which it may");
    }
    peer.record_as(
        if peer.revision().is_modern() { RuleId::CancelSilence } else { RuleId::CancelStopsWork },
        Ok(()),
    );
    Ok(())
}

/// The long pause makes sure that the handler is running when the cancellation arrives.
async fn cancel_long_call(peer: &Peer) -> CheckResult {
    let trial = peer.slow_tool().await.or(peer.trials().await.map(|trials| &trials[0]))?;
    let call = peer.session.send(trial.call(&peer.session, trial.paced(Duration::from_secs(2))));
    if call.within(PAUSE.max(trial.elapsed.min(BRIEFLY) / 2)).await.is_err() {
        peer.session.cancel(&call).await;
        call.within(GRACE).await.ok();
        call.hang_up();
    }
    skip("no running call could be cancelled")
}

fn needs_notifications(peer: &Peer) -> CheckResult {
    let is_by_closing = peer.revision().is_modern() && !peer.is_stdio();
    if is_by_closing {
        skip("on this transport a request is cancelled by closing its stream")
    } else {
        Ok(())
    }
}

/// Sends the cancellations, and expects the next request to fare like `control` and nothing else to come.
async fn is_ignored(peer: &Peer, control: &Reply, cancellations: &[Value]) -> CheckResult {
    let since = peer.recorder().position();
    for params in cancellations {
        peer.session.notify("notifications/cancelled", params.clone()).await.decisive()?;
    }
    let next = peer.exchange(peer.session.sentinel()).await?;
    ensure!(control.is_refusal() || !next.is_refusal(), "the next request to be served", "{next}")?;
    let unprompted = peer.session.link().inbox.since(since);
    let answer = unprompted.iter().filter_map(|entry| entry.frame()?.message()).find(|message| {
        message.kind == Kind::Response
            && cancellations.iter().any(|params| params["requestId"] == message.json["id"])
    });
    answer.map_or(Ok(()), |answer| ensure!(false, "no reaction", "{}", answer.json))
}

async fn cancel_finished(peer: &Peer) -> CheckResult {
    needs_notifications(peer)?;
    let finished = peer.exchange(peer.session.sentinel()).await?;
    is_ignored(peer, &finished, &[json!({ "requestId": finished.json()["id"] })]).await
}

async fn cancel_unknown(peer: &Peer) -> CheckResult {
    needs_notifications(peer)?;
    let control = peer.exchange(peer.session.sentinel()).await?;
    is_ignored(peer, &control, &[json!({ "requestId": "mcprove-never-sent" }), json!({ "requestId": [] })])
        .await
}
