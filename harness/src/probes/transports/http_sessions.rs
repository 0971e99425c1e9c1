//! Sessions on Streamable HTTP, their absence in 2026-07-28, and keeping clients apart.

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use http::Method;
use mcprove_core::catalogue::RuleId;
use mcprove_core::transcript::Origin;
use mcprove_core::violation::{CheckResult, NotPassed, Violation, inconclusive, skip};
use mcprove_core::wire::headers::SESSION_ID;
use mcprove_core::wire::{List, Side, headers};
use mcprove_net::actor::Actor;
use mcprove_net::session::{BRIEFLY, Session};
use mcprove_net::transport::{Outgoing, Reply, Retry, Wait};
use serde_json::{Value, json};

use crate::probes::peer::Peer;
use crate::probes::probe::Probe;
use crate::probes::results::{are_unguessable, has_status};
use crate::probes::trial::{PAUSE, marker};

pub const PROBES: &[Probe] = &[
    probe!(RuleId::HttpSessionIdSecure, id_secure),
    probe!(RuleId::HttpSessionMissing400, missing_id, RuleId::SurvivesBadHeaders),
    probe!(RuleId::HttpSessionUnknownRefused, unknown_id, RuleId::SurvivesBadHeaders),
    probe!(RuleId::HttpSessionEnded404, ended, RuleId::SurvivesBadHeaders),
    probe!(RuleId::HttpModernOnlyGetDelete405, only_post, RuleId::SurvivesBadHeaders),
    probe!(RuleId::HttpModernOnlyNoSession, ignores_session, RuleId::SurvivesBadHeaders),
    probe!(RuleId::HttpModernOnlyNoResume, ignores_event_id, RuleId::SurvivesBadHeaders),
    probe!(RuleId::IsolationCollidingIds, colliding_ids, Waiting, RuleId::SurvivesValidRequests),
];

const NEVER_ISSUED: &str = "00000000-0000-4000-8000-000000000000";

pub fn session_id(session: &Session) -> Result<String, NotPassed> {
    session.link().session_id().map_or_else(|| skip("the server issues no session ids"), Ok)
}

async fn id_secure(peer: &Peer) -> CheckResult {
    let first = session_id(&peer.session)?;
    let other = peer.open(Actor::default()).await?;
    let second = session_id(&other)?;
    peer.close_unless_shared(&other).await;
    are_unguessable(&first, &second)
}

async fn missing_id(peer: &Peer) -> CheckResult {
    session_id(&peer.session)?;
    let reply = peer.exchange(peer.session.sentinel().without(SESSION_ID)).await?;
    if reply.is_refusal() {
        has_status(&reply, 400)
    } else {
        skip("the server does not require its session id")
    }
}

/// The reply to a ping in a session that is gone. A 401 or a 503 is about that session if the probe's own is served.
async fn reply_in_lost_session(
    peer: &Peer,
    session: &Session,
    request: Outgoing,
) -> Result<Reply, NotPassed> {
    // Not `Session::call`, which would take a 503 here for a server that is down.
    let mut reply = session.send(request.clone()).within(session.timeout).await?;
    if reply.has_status(429) || reply.header("retry-after").is_some() || reply.header("location").is_some() {
        reply = session.call(Outgoing { retry: Retry::InSameSession, ..request }).await.decisive()?;
    } else if reply.status().is_some_and(headers::may_turn_away) {
        peer.session.on_behalf_of(Origin::Control).call(peer.session.sentinel()).await.decisive()?;
        reply = session.send(request).within(session.timeout).await?;
    }
    Ok(reply)
}

/// One that was never issued, one that only begins like a live one, and one that a JavaScript object always has.
async fn unknown_id(peer: &Peer) -> CheckResult {
    let own = session_id(&peer.session)?;
    for id in [NEVER_ISSUED, &format!("{own}0"), "constructor"] {
        let request = peer.session.sentinel().header(SESSION_ID, id);
        let reply = reply_in_lost_session(peer, &peer.session, request).await?;
        // A server may call an id malformed that it could never have issued.
        let may_be_malformed = id != NEVER_ISSUED || own.len() != NEVER_ISSUED.len();
        if !(may_be_malformed && reply.has_status(400)) {
            has_status(&reply, 404)?;
        }
    }
    Ok(())
}

async fn ended(peer: &Peer) -> CheckResult {
    let own = session_id(&peer.session)?;
    let session = peer.open(Actor::default()).await?;
    if session_id(&session)? == own {
        return skip("all clients share one session");
    }
    let deletion = Outgoing { retry: Retry::InSameSession, ..Outgoing::bodiless(Method::DELETE) };
    let deleted = session.call(deletion).await.decisive()?;
    if deleted.is_http_error() {
        return skip("the server does not let clients end sessions");
    }
    has_status(&reply_in_lost_session(peer, &session, session.sentinel()).await?, 404)
}

async fn only_post(peer: &Peer) -> CheckResult {
    peer.refusal_of_handshake().await?;
    for method in [Method::GET, Method::DELETE] {
        let request = Outgoing::bodiless(method).waiting_for(Wait::Head(peer.session.timeout));
        has_status(&peer.send(request).await.decisive()?, 405)?;
    }
    Ok(())
}

async fn with_legacy_header(peer: &Peer, name: &str) -> Result<Reply, NotPassed> {
    peer.refusal_of_handshake().await?;
    let reply = peer.exchange(peer.session.sentinel().header(name, NEVER_ISSUED)).await?;
    ensure!(!reply.is_refusal(), format!("a result, as without {name}"), "{reply}").map(|()| reply)
}

async fn ignores_session(peer: &Peer) -> CheckResult {
    let reply = with_legacy_header(peer, SESSION_ID).await?;
    ensure!(reply.header(SESSION_ID).is_none(), "no session id in the response", "the response has one")
}

async fn ignores_event_id(peer: &Peer) -> CheckResult {
    with_legacy_header(peer, headers::LAST_EVENT_ID).await.map(drop)
}

/// A request, and text that only its own response may hold when that is written without spaces.
type Marked = (Value, String);

/// With no tool that repeats a marker, two different methods tell the responses apart.
async fn marked_requests(peer: &Peer, clients: &[Session; 2]) -> Result<([Marked; 2], bool), NotPassed> {
    if let Ok(trial) = peer.echoing_tool().await {
        let marked = |client: &Session| {
            let marker = marker();
            (client.message("tools/call", trial.params(trial.marked(&marker).unwrap_or_default())), marker)
        };
        return Ok((clients.each_ref().map(marked), trial.elapsed >= PAUSE));
    }
    let list = peer.some_list()?;
    let [a, b] = clients;
    let listed = (a.message(list.method(), json!({})), format!("\"{}\":[", list.key()));
    Ok(([listed, (b.message(b.sentinel_method(), json!({})), marker())], false))
}

async fn colliding_ids(peer: &Peer) -> CheckResult {
    let (a, b) = tokio::try_join!(peer.open(Actor::default()), peer.open(Actor::default()))?;
    let clients = [a, b];
    if peer.revision().is_modern() {
        // A call's headers follow from its tool's schema.
        join_all(clients.iter().map(|client| client.list_if_declared(List::Tools))).await;
    }
    let mut outcome = Ok(());
    for round in 0..6 {
        let (requests, is_slow) = marked_requests(peer, &clients).await?;
        outcome = collide(peer, &clients, requests, round).await;
        if outcome.is_err() || is_slow {
            break;
        }
    }
    join_all(clients.iter().map(|client| peer.close_unless_shared(client))).await;
    outcome
}

async fn collide(peer: &Peer, clients: &[Session; 2], mut requests: [Marked; 2], round: u64) -> CheckResult {
    let since = peer.recorder().position();
    let id = json!(1_000_000 + round);
    let calls = [0, 1].map(|at| {
        requests[at].0["id"] = id.clone();
        clients[at].send(Outgoing::json(requests[at].0.clone()))
    });
    let leak = || {
        peer.recorder().kept().into_iter().filter(|entry| entry.sequence > since).find(|entry| {
            let received = entry.frame().filter(|frame| frame.from == Side::Server);
            let receiver = clients.iter().position(|client| client.link().id == entry.place.link);
            received.zip(receiver).is_some_and(|(frame, at)| {
                frame.messages.iter().any(|message| message.json.to_string().contains(&requests[1 - at].1))
            })
        })
    };
    let mut replies: FuturesUnordered<_> =
        calls.iter().map(|call| call.within(peer.session.timeout + BRIEFLY)).collect();
    while let Some(reply) = replies.next().await {
        let sent = || {
            peer.recorder().kept().into_iter().filter(|e| {
                calls.iter().any(|call| call.place.link == e.place.link)
                    && e.sequence > since
                    && e.frame().is_some()
            })
        };
        let actual = match (leak(), reply) {
            (Some(leaked), _) => format!(
                "one client received the other's result: {}",
                leaked.frame().map(|f| f.text()).unwrap_or_default()
            ),
            (None, Err(silence)) => format!("one client got {silence}"),
            (None, Ok(reply)) if reply.is_http_error() => {
                return Err(inconclusive(format!("the server answered with {reply}")));
            }
            (None, Ok(_)) => continue,
        };
        let violation = Violation::new("each client's own response", actual);
        return Err(NotPassed::Fail(Violation {
            evidence: sent().filter(|e| e.is_significant()).take(6).collect(),
            ..violation
        }));
    }
    Ok(())
}
