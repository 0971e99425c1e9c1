//! Cancelling requests.

use std::time::Duration;

use serde_json::json;

use crate::{
    checks::{
        Check, Outcome, on_message,
        peer::{BRIEFLY, GRACE, Peer},
        skip,
        trial::PAUSE,
    },
    monitor::{Judged, Seen, is_long_after},
    transport::Transport,
    wire::{Id, Kind, Side},
};

pub const CHECKS: &[Check] = &[
    on_message("cancel.target.valid", target_valid),
    on_message("cancel.server.listen-only", listen_only),
    on_message("cancel.no-response", no_response),
    on_message("cancel.stops-work", stops_work),
    on_message("cancel.silence", silence),
    probe!("cancel.no-response", cancel_short_call, Waiting, "survives.cancellation"),
    probe!("survives.cancellation", cancel_long_call, "survives.cancellation"),
    probe!("cancel.race-tolerated", cancel_finished, "survives.cancellation"),
    probe!("cancel.invalid-ignored", cancel_unknown, "survives.cancellation"),
];

fn cancelled_id(seen: &Seen<'_>) -> Option<Id> {
    Some(Id::of(seen.params_of("notifications/cancelled")?.get("requestId")?))
}

fn target_valid(seen: &Seen<'_>) -> Judged {
    let id =
        cancelled_id(seen).filter(|_| !(seen.revision.is_modern() && seen.frame.from == Side::Server))?;
    judge!(
        seen.sender().used_ids.contains(&id) || seen.sender().has_forgotten(),
        "a request of the sender's",
        "the id {id}, which it never used"
    )
}

fn listen_only(seen: &Seen<'_>) -> Judged {
    let id = cancelled_id(seen)?;
    let is_subscription =
        seen.receiver().requests.get(&id).is_some_and(|asked| asked.is("subscriptions/listen"));
    judge!(is_subscription, "the id of a subscriptions/listen request", "the id {id}")
}

/// A result is legal, for work that was done or could not be stopped. An error about the cancellation is not.
fn is_error_about_cancelling(seen: &Seen<'_>) -> bool {
    seen.message
        .error()
        .and_then(|error| error["message"].as_str())
        .is_some_and(|text| text.to_lowercase().contains("cancel"))
}

fn no_response(seen: &Seen<'_>) -> Judged {
    seen.asked?.cancelled.as_ref().filter(|_| is_error_about_cancelling(seen))?;
    judge!(false, "no response", "the cancelled request was answered with {}", seen.message.error()?)
}

fn progress_after_cancel(seen: &Seen<'_>) -> Option<usize> {
    let asked = seen.receiver().by_token(&seen.params_of("notifications/progress")?["progressToken"])?;
    Some(asked.late_progress + usize::from(is_long_after(Some(asked.cancelled.as_ref()?), seen.entry)))
}

/// A server may decline to stop, so neither rule can be more than a note here.
fn keeps_reporting(seen: &Seen<'_>) -> Judged {
    let late = progress_after_cancel(seen).filter(|late| *late > 1)?;
    let judged =
        judge!(false, "no more progress", "{late} notifications more than a second after the cancellation");
    judged.map(|outcome| outcome.map_err(|violation| violation.at_most(crate::report::Level::Note)))
}

fn stops_work(seen: &Seen<'_>) -> Judged {
    keeps_reporting(seen).filter(|_| !seen.revision.is_modern())
}

fn silence(seen: &Seen<'_>) -> Judged {
    keeps_reporting(seen)
}

/// Only a wait longer than the tool would have taken shows that its response was withheld.
async fn cancel_short_call(peer: &Peer) -> Outcome {
    let trial = peer.slow_tool().await?;
    if peer.revision().is_modern() && peer.session.transport() == Transport::Http {
        return skip("a closed stream shows nothing more");
    }
    if trial.elapsed > BRIEFLY * 2 {
        return skip("the tool takes too long to wait out");
    }
    let call = peer.session.send(trial.call(&peer.session, trial.paced(PAUSE)));
    if call.reply(trial.elapsed / 4).await.is_ok() {
        return skip("the tool finished before it could be cancelled");
    }
    peer.session.cancel(&call).await;
    let answered = call.reply(trial.elapsed + GRACE).await;
    call.hang_up();
    if answered.is_ok() {
        return skip("the server finished the call, which it may");
    }
    peer.record_as(if peer.revision().is_modern() { "cancel.silence" } else { "cancel.stops-work" }, Ok(()));
    Ok(())
}

/// The long pause makes sure that the handler is running when the cancellation arrives.
async fn cancel_long_call(peer: &Peer) -> Outcome {
    let trial = peer.slow_tool().await.or(peer.trials().await.map(|trials| &trials[0]))?;
    let call = peer.session.send(trial.call(&peer.session, trial.paced(Duration::from_secs(2))));
    if call.reply(PAUSE.max(trial.elapsed.min(BRIEFLY) / 2)).await.is_err() {
        peer.session.cancel(&call).await;
        call.reply(GRACE).await.ok();
        call.hang_up();
    }
    skip("no running call could be cancelled")
}

fn needs_notifications(peer: &Peer) -> Outcome {
    let is_by_closing = peer.revision().is_modern() && !peer.is_stdio();
    if is_by_closing {
        skip("on this transport a request is cancelled by closing its stream")
    } else {
        Ok(())
    }
}

/// Sends the cancellations, and expects the next request to be served and nothing else to come.
async fn is_ignored(peer: &Peer, cancellations: &[serde_json::Value]) -> Outcome {
    let since = peer.recorder().position();
    for params in cancellations {
        peer.session.notify("notifications/cancelled", params.clone()).reply(peer.session.timeout).await?;
    }
    let next = peer.session.pulse().await?;
    ensure!(!next.is_refusal(), "the next request to be served", "{next}")?;
    let unprompted = peer.session.link().inbox.since(since);
    let answer = unprompted.iter().filter_map(|entry| entry.frame()?.message()).find(|message| {
        message.kind == Kind::Response
            && cancellations.iter().any(|params| params["requestId"] == message.json["id"])
    });
    answer.map_or(Ok(()), |answer| ensure!(false, "no reaction", "{}", answer.json))
}

async fn cancel_finished(peer: &Peer) -> Outcome {
    needs_notifications(peer)?;
    let finished = peer.session.pulse().await?;
    is_ignored(peer, &[json!({ "requestId": finished.json()["id"] })]).await
}

async fn cancel_unknown(peer: &Peer) -> Outcome {
    needs_notifications(peer)?;
    is_ignored(peer, &[json!({ "requestId": "mcprove-never-sent" }), json!({ "requestId": [] })]).await
}
