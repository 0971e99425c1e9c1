//! Cancelling requests.

use std::time::Duration;

use futures_util::future::join_all;
use mcprove_core::arguments::names::is_marked_read_only;
use mcprove_core::catalogue::RuleId;
use mcprove_core::sync::unique_number;
use mcprove_core::violation::{CheckResult, skip};
use mcprove_core::wire::{Kind, Transport};
use mcprove_net::actor::Actor;
use mcprove_net::session::{BRIEFLY, GRACE, Session};
use mcprove_net::transport::{Outgoing, Reply};
use serde_json::{Value, json};

use crate::probes::peer::Peer;
use crate::probes::probe::Probe;
use crate::probes::trial::{PAUSE, ToolTrial};

pub const PROBES: &[Probe] = &[
    probe!(RuleId::CancelNoResponse, cancel_short_call, Waiting, RuleId::SurvivesCancellation),
    probe!(RuleId::CancelAnyId, cancel_odd_ids, Waiting, RuleId::SurvivesCancellation),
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

/// Whether a cancelled call got its result all the same. `None` if it may have ended before the cancellation arrived.
async fn try_cancelling(
    session: &Session,
    trial: &ToolTrial,
    pause: Duration,
    id: Option<&Value>,
) -> Option<bool> {
    let time = if trial.can_be_paced() { trial.elapsed + pause.saturating_sub(PAUSE) } else { trial.elapsed };
    let mut request = session.message("tools/call", trial.params(trial.paced(pause)));
    if let Some(id) = id {
        request["id"] = id.clone();
    }
    let call = session.send(Outgoing::json(request));
    if call.within(time.min(pause) / 4).await.is_ok() {
        return None;
    }
    session.cancel(&call).await;
    // Its answer shows that the server has read past the cancellation.
    session.call(session.sentinel()).await.decisive().ok()?;
    let has_result = |reply: &Reply| reply.result().is_some() && !reply.is_refusal();
    if call.within(PAUSE / 8).await.is_ok_and(|reply| has_result(&reply)) {
        return None;
    }
    let reply = call.within(time + GRACE).await;
    call.hang_up();
    Some(reply.is_ok_and(|reply| has_result(&reply)))
}

/// The same, with a longer call where a short one ends too soon.
async fn is_answered_after_cancelling(
    session: &Session,
    trial: &ToolTrial,
    id: Option<&Value>,
) -> Option<bool> {
    match try_cancelling(session, trial, PAUSE, id).await {
        None if trial.can_be_paced() => try_cancelling(session, trial, BRIEFLY / 2, id).await,
        answered => answered,
    }
}

async fn are_all_cancelled(session: &Session, trial: &ToolTrial, ids: &[Value]) -> CheckResult {
    const FINISHED: &str = "the server finished the call, which it may";
    if is_answered_after_cancelling(session, trial, None).await != Some(false) {
        return skip(FINISHED);
    }
    let answered =
        join_all(ids.iter().map(|id| is_answered_after_cancelling(session, trial, Some(id)))).await;
    match ids.iter().zip(&answered).find(|(_, answered)| **answered == Some(true)) {
        // A call that waits its turn is easier to cancel than one that runs, so the suspect is tried alone too.
        Some((id, _)) if is_answered_after_cancelling(session, trial, Some(id)).await == Some(true) => {
            ensure!(
                false,
                "no result after the cancellation, as with an ordinary id",
                "a result for the id {id}"
            )
        }
        None if answered.iter().all(Option::is_some) => Ok(()),
        _ => skip(FINISHED),
    }
}

async fn cancel_odd_ids(peer: &Peer) -> CheckResult {
    needs_notifications(peer)?;
    let trial = peer.slow_tool().await?;
    if trial.elapsed > BRIEFLY * 2 || !is_marked_read_only(&trial.tool) && !trial.can_be_paced() {
        return skip("no tool that may be called suits");
    }
    peer.once_per_run()?;
    let mut ids =
        vec![json!(""), json!(format!("mcprove-{}", unique_number())), json!((1 << 52) + unique_number())];
    let session = if peer.is_stdio() {
        // A process has one session, whose id 0 belongs to the probe of odd ids. The empty one is falsy too.
        peer.context.memory.has_spent_empty_id.set(true);
        peer.session.clone()
    } else {
        ids.push(json!(0));
        peer.open(Actor::default()).await?
    };
    let result = are_all_cancelled(&session, trial, &ids).await;
    peer.close_unless_shared(&session).await;
    result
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
