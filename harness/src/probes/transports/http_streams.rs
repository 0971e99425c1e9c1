//! The SSE streams of Streamable HTTP: what may travel on which, how they end, and resuming them.

use http::Method;
use mcprove_core::arguments::names::is_marked_read_only;
use mcprove_core::catalogue::RuleId;
use mcprove_core::violation::{CheckResult, NotPassed, skip};
use mcprove_core::wire::headers;
use mcprove_net::actor::Actor;
use mcprove_net::session::{BRIEFLY, CallOutcome, GRACE, Session};
use mcprove_net::transport::{Outgoing, PendingCall, Reply, Wait};

use crate::probes::peer::Peer;
use crate::probes::probe::Probe;
use crate::probes::results::left_to_the_wire;
use crate::probes::trial::PAUSE;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::HttpGetSseOr405, get_stream),
    probe!(RuleId::HttpResumeSameStream, resume_finished, Waiting, RuleId::SurvivesDisconnect),
    probe!(RuleId::HttpResumeReplays, resume_dropped, Waiting, RuleId::SurvivesDisconnect),
];

/// The stream stays open, so that the wire rules see what travels on it.
async fn get_stream(peer: &Peer) -> CheckResult {
    let reply = match peer.send(Outgoing::bodiless(Method::GET).waiting_for(Wait::Head(BRIEFLY))).await {
        CallOutcome::Slow(_) | CallOutcome::Dropped(_) => {
            return skip("the server holds back its headers until it has something to send");
        }
        outcome => outcome.decisive()?,
    };
    if reply.has_status(409) {
        return skip("the server has a GET stream open already");
    }
    ensure!(
        reply.has_status(405) || reply.is_stream() && !reply.is_http_error(),
        "an event stream or status 405",
        "{reply}"
    )
}

/// A session of its own, if the server gives its events ids.
async fn resumable_session(peer: &Peer) -> Result<Session, NotPassed> {
    if !peer
        .recorder()
        .kept()
        .iter()
        .any(|entry| entry.frame().is_some_and(|frame| frame.event_id().is_some()))
    {
        return skip("the server gives its events no ids");
    }
    peer.open(Actor::default()).await
}

fn resume(session: &Session, from: &Reply) -> Result<PendingCall, NotPassed> {
    let Some(id) = &from.last_event_id else { return skip("the stream had no event id") };
    Ok(session.send(Outgoing::bodiless(Method::GET).header(headers::LAST_EVENT_ID, id.as_str())))
}

/// Requests that each may get a stream of their own. Many servers stream only the replies to tool calls.
async fn quick_requests(peer: &Peer, session: &Session) -> Vec<Outgoing> {
    let trials = peer.trials().await.unwrap_or_default().iter();
    let reads = trials
        .filter(|trial| trial.succeeded() && is_marked_read_only(&trial.tool) && trial.elapsed < BRIEFLY);
    let call =
        reads.min_by_key(|trial| trial.elapsed).map(|trial| trial.call(session, trial.arguments.clone()));
    [session.sentinel()].into_iter().chain(call).collect()
}

async fn fill_other_streams(peer: &Peer, session: &Session) -> CheckResult {
    for request in quick_requests(peer, session).await {
        session.call(request).await.decisive()?;
    }
    Ok(())
}

/// The id of the first event on a call's stream.
fn first_event_id(peer: &Peer, call: &PendingCall) -> Option<String> {
    let kept = peer.recorder().kept();
    let mut own = kept.iter().filter(|entry| entry.place.exchange == call.place.exchange);
    own.find_map(|entry| entry.frame()?.event_id()).map(str::to_owned)
}

/// Resumes one finished stream after others have finished too, whose messages must not come along.
async fn resume_finished(peer: &Peer) -> CheckResult {
    let session = resumable_session(peer).await?;
    for request in quick_requests(peer, &session).await {
        let mut first = session.send(request);
        session.wait(&mut first).await.decisive()?;
        let Some(id) = first_event_id(peer, &first) else { continue };
        fill_other_streams(peer, &session).await?;
        let resumed = session.send(Outgoing::bodiless(Method::GET).header(headers::LAST_EVENT_ID, id));
        resumed.until(BRIEFLY, |reply| reply.head.is_some()).await.ok();
        resumed.within(GRACE).await.ok();
        break;
    }
    session.close().await;
    left_to_the_wire()
}

async fn resume_dropped(peer: &Peer) -> CheckResult {
    let trial = peer.slow_tool().await?;
    let session = resumable_session(peer).await?;
    let call = session.send(Outgoing { no_resuming: true, ..trial.call(&session, trial.paced(PAUSE)) });
    let dropped =
        call.until(session.timeout, |reply| reply.last_event_id.is_some() || reply.is_settled()).await?;
    call.hang_up();
    if dropped.is_settled() {
        session.close().await;
        return skip("the response came before the stream could be dropped");
    }
    // Resuming only after the tool is done asks the least: that what was stored is replayed.
    let (filled, ()) =
        tokio::join!(fill_other_streams(peer, &session), tokio::time::sleep(trial.elapsed + GRACE));
    filled?;
    let patience = BRIEFLY.max(trial.elapsed * 2);
    let mut resumed = resume(&session, &dropped)?;
    let mut outcome = resumed.within(patience).await;
    if outcome.is_err() {
        resumed.hang_up();
        resumed = resume(&session, &dropped)?;
        outcome = resumed.within(patience).await;
    }
    session.close().await;
    match outcome {
        Ok(reply) if reply.is_http_error() => skip("the server does not resume streams"),
        Ok(_) => Ok(()),
        Err(silence) => ensure!(false, "the outstanding response on the resumed stream", "{silence}"),
    }
}
