//! Whether a server goes on after each event in the life of a session: a second one, a DELETE, a second stream.

use std::time::Duration;

use http::Method;
use mcprove_core::catalogue::RuleId;
use mcprove_core::violation::{CheckResult, NotPassed, Violation, inconclusive, skip};
use mcprove_core::wire::headers;
use mcprove_net::actor::Actor;
use mcprove_net::session::{BRIEFLY, GRACE, Session, offer};
use mcprove_net::transport::{Outgoing, PendingCall, Reply, Retry, Wait};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::http_sessions::session_id;
use crate::probes::peer::{Peer, decisive};
use crate::probes::probe::Probe;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::HttpSessionSideBySide, side_by_side, First, RuleId::SurvivesNextSession),
    probe!(RuleId::HttpGetReopened, stream_reopened, Together, RuleId::SurvivesSecondStream),
];

/// How long a server has to notice that a stream's connection is closed.
const RELEASE_TIME: Duration = Duration::from_secs(2);

/// Opens a session on a fresh connection, which must work as it did before. `event` completes "after".
pub async fn judge_next_session(session: &Session, event: &str) -> CheckResult {
    let reply =
        session.first_request("initialize", offer(session.revision().as_str(), &session.actor)).await?;
    if reply.result().is_some() && !reply.is_http_error() {
        session.notify("notifications/initialized", Value::Null).await;
        return Ok(());
    } else if reply.status().is_some_and(headers::may_turn_away) {
        return skip(&format!("the server takes no further session for now: {reply}"));
    }
    let mut violation = Violation::new(
        "a new session, as before",
        format!("after {event}, `initialize` was answered with {reply}"),
    );
    violation.symptom.status = reply.status().map(|status| status.as_u16());
    Err(violation.into())
}

/// Whether a session is still known. `event` completes "after".
async fn goes_on(session: &Session, event: &str) -> CheckResult {
    let reply =
        session.call(Outgoing { retry: Retry::InSameSession, ..session.sentinel() }).await.decisive()?;
    ensure!(!reply.is_http_error(), "the session to go on", "after {event}, it was answered with {reply}")
}

/// Records a failure under the graver rule, and ends the probe.
fn must_survive(peer: &Peer, rule: RuleId, result: CheckResult) -> CheckResult {
    if matches!(result, Err(NotPassed::Fail(_))) {
        peer.record_as(rule, result);
        return skip(&format!("see {rule}"));
    }
    result
}

async fn side_by_side(peer: &Peer) -> CheckResult {
    const SURVIVAL: RuleId = RuleId::SurvivesNextSession;
    session_id(&peer.session)?;
    if goes_on(&peer.session, "its opening").await.is_err() {
        return skip("the server refuses a ping");
    }
    let has_one_only = &peer.context.memory.has_one_session_only;
    has_one_only.set(true);

    let second = peer.connect_in_any_case(Actor::default()).await?;
    match judge_next_session(&second, "a first session had opened").await {
        // A refusal may be a limit that the author has set, and a breakdown cannot.
        Err(NotPassed::Fail(violation)) if violation.symptom.status >= Some(500) => {
            return must_survive(peer, SURVIVAL, Err(violation.into()));
        }
        result => result?,
    }
    if peer.shares_session_with(&second) {
        has_one_only.set(false);
        return skip("all clients share one session");
    }
    let mut beside = goes_on(&peer.session, "a second session had opened").await;
    if let Err(NotPassed::Fail(violation)) = &mut beside {
        violation.evidence = peer.recorder().evidence(peer.session.origin);
    }
    let was_deleted = second.close_and_confirm().await;
    beside?;
    if was_deleted {
        must_survive(peer, SURVIVAL, goes_on(&peer.session, "another session was ended with DELETE").await)?;
        let third = peer.connect_in_any_case(Actor::default()).await?;
        must_survive(peer, SURVIVAL, judge_next_session(&third, "a session was ended with DELETE").await)?;
        third.close().await;
    }
    has_one_only.set(false);
    Ok(())
}

/// A GET for the event stream, with its status and headers if they come.
async fn open_stream(session: &Session) -> (PendingCall, Option<Reply>) {
    let get = Outgoing { retry: Retry::InSameSession, ..Outgoing::bodiless(Method::GET) };
    let mut stream = session.send(get.waiting_for(Wait::Head(BRIEFLY)));
    let head = session.wait(&mut stream).await.reply().cloned();
    (stream, head)
}

async fn stream_reopened(peer: &Peer) -> CheckResult {
    session_id(&peer.session)?;
    let session = peer.open(Actor::default()).await?;
    if peer.shares_session_with(&session) {
        return skip("all clients share one session");
    }
    let mut result = reopen_stream(peer, &session).await;
    if let Err(NotPassed::Fail(violation)) = &mut result {
        violation.evidence = peer.recorder().evidence(session.origin);
    }
    session.close().await;
    result
}

async fn reopen_stream(peer: &Peer, session: &Session) -> CheckResult {
    let (first, head) = open_stream(session).await;
    if !head.is_some_and(|head| head.is_stream() && !head.is_http_error()) {
        return skip("the server opens no event stream, or holds back its headers");
    } else if goes_on(session, "a GET").await.is_err() {
        return skip("the server refuses a ping");
    }
    let (second, _) = open_stream(session).await;
    must_survive(peer, RuleId::SurvivesSecondStream, goes_on(session, "a second GET for its stream").await)?;
    first.hang_up();
    second.hang_up();

    let deadline = Instant::now() + RELEASE_TIME;
    let mut pause = GRACE / 8;
    loop {
        sleep(pause).await;
        let (again, head) = open_stream(session).await;
        again.hang_up();
        let head = decisive(head.ok_or_else(|| inconclusive("the GET was not answered"))?)?;
        if !head.is_http_error() || Instant::now() > deadline {
            return ensure!(
                !head.is_http_error(),
                "the stream again, once its connection was closed",
                "{head}"
            );
        }
        pause = (pause * 2).min(RELEASE_TIME / 4);
    }
}
