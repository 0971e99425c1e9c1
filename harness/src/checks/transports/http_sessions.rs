//! Sessions on Streamable HTTP, their absence in 2026-07-28, and keeping clients apart.

use futures_util::{StreamExt, stream::FuturesUnordered};
use http::Method;
use serde_json::{Value, json};

use crate::{
    checks::{
        Check, Outcome, on_head,
        peer::{BRIEFLY, Peer, decisive, has_status},
        skip,
        trial::{PAUSE, marker},
    },
    monitor::{Conversation, Exchange, Halt, Judged},
    session::{Actor, Session},
    transport::{Outgoing, Reply},
    wire::headers::{self, SESSION_ID},
};

pub const CHECKS: &[Check] = &[
    on_head("http.session.id-charset", id_charset),
    probe!("http.session.id-secure", id_secure),
    probe!("http.session.missing-400", missing_id, "survives.bad-headers"),
    probe!("http.session.unknown-refused", unknown_id, "survives.bad-headers"),
    probe!("http.session.ended-404", ended, "survives.bad-headers"),
    probe!("http.modern-only.get-delete-405", only_post, "survives.bad-headers"),
    probe!("http.modern-only.no-session", ignores_session, "survives.bad-headers"),
    probe!("http.modern-only.no-resume", ignores_event_id, "survives.bad-headers"),
    probe!("isolation.colliding-ids", colliding_ids, Waiting, "survives.valid-requests"),
];

const NEVER_ISSUED: &str = "00000000-0000-4000-8000-000000000000";

fn id_charset(exchange: &Exchange, _: &Conversation) -> Judged {
    let id = exchange.received()?.get(SESSION_ID).filter(|_| exchange.sent(SESSION_ID).is_none())?;
    let is_visible = !id.is_empty() && id.as_bytes().iter().all(u8::is_ascii_graphic);
    judge!(is_visible, "only visible ASCII characters", "the session id {id:?}")
}

fn session_id(session: &Session) -> Result<String, Halt> {
    session.link().session_id().map_or_else(|| skip("the server issues no session ids"), Ok)
}

/// Only repeats and obvious patterns can be seen from outside.
async fn id_secure(peer: &Peer) -> Outcome {
    let first = session_id(&peer.session)?;
    let other = peer.open(Actor::default()).await?;
    let second = session_id(&other)?;
    if first != second {
        other.close().await;
    }
    let differing = first.bytes().zip(second.bytes()).filter(|(a, b)| a != b).count()
        + first.len().abs_diff(second.len());
    ensure!(differing >= 8, "ids that cannot be guessed from each other", "{first}, then {second}")
}

async fn missing_id(peer: &Peer) -> Outcome {
    session_id(&peer.session)?;
    let reply = peer.exchange(peer.session.sentinel().without(SESSION_ID)).await?;
    if reply.is_refusal() {
        has_status(&reply, 400)
    } else {
        skip("the server does not require its session id")
    }
}

async fn unknown_id(peer: &Peer) -> Outcome {
    session_id(&peer.session)?;
    let reply = peer.session.exchange(peer.session.sentinel().header(SESSION_ID, NEVER_ISSUED)).await?;
    ensure!(
        reply.status().is_some_and(|status| status.is_client_error()),
        "status 404 or another 4xx",
        "{reply}"
    )
}

async fn ended(peer: &Peer) -> Outcome {
    let own = session_id(&peer.session)?;
    let session = peer.open(Actor::default()).await?;
    if session_id(&session)? == own {
        return skip("all clients share one session");
    }
    let deleted = decisive(session.exchange(Outgoing::bodiless(Method::DELETE)).await?)?;
    if deleted.is_http_error() {
        return skip("the server does not let clients end sessions");
    }
    has_status(&decisive(session.exchange(session.sentinel()).await?)?, 404)
}

async fn only_post(peer: &Peer) -> Outcome {
    peer.refusal_of_handshake().await?;
    for method in [Method::GET, Method::DELETE] {
        let call = peer.session.send(Outgoing::bodiless(method));
        let reply = call.until(peer.session.timeout, |reply| reply.head.is_some()).await;
        has_status(&decisive(reply?)?, 405)?;
    }
    Ok(())
}

async fn with_legacy_header(peer: &Peer, name: &str) -> Result<Reply, Halt> {
    peer.refusal_of_handshake().await?;
    let reply = peer.exchange(peer.session.sentinel().header(name, NEVER_ISSUED)).await?;
    ensure!(!reply.is_refusal(), format!("a result, as without {name}"), "{reply}").map(|()| reply)
}

async fn ignores_session(peer: &Peer) -> Outcome {
    let reply = with_legacy_header(peer, SESSION_ID).await?;
    ensure!(reply.header(SESSION_ID).is_none(), "no session id in the response", "the response has one")
}

async fn ignores_event_id(peer: &Peer) -> Outcome {
    with_legacy_header(peer, headers::LAST_EVENT_ID).await.map(drop)
}

/// A request, and text that only its own response may hold.
type Marked = (Value, String);

/// With no tool that repeats a marker, two different methods tell the responses apart.
async fn marked_requests(peer: &Peer, clients: &[Session; 2]) -> Result<([Marked; 2], bool), Halt> {
    if let Ok(trial) = peer.echoing_tool().await {
        let marked = |client: &Session| {
            let marker = marker();
            (client.message("tools/call", trial.params(trial.marked(&marker).unwrap_or_default())), marker)
        };
        return Ok((clients.each_ref().map(marked), trial.elapsed >= PAUSE));
    }
    let (list, [a, b]) = (peer.some_list()?, clients);
    let listed = (a.message(list.method(), json!({})), format!("\"{}\":[", list.key()));
    Ok(([listed, (b.message(b.sentinel_method(), json!({})), marker())], false))
}

async fn colliding_ids(peer: &Peer) -> Outcome {
    let (a, b) = tokio::try_join!(peer.open(Actor::default()), peer.open(Actor::default()))?;
    let clients = [a, b];
    let mut outcome = Ok(());
    for round in 0..6 {
        let (requests, is_slow) = marked_requests(peer, &clients).await?;
        outcome = collide(peer, &clients, requests, round).await;
        if outcome.is_err() || is_slow {
            break;
        }
    }
    if session_id(&clients[0]).ok() != peer.session.link().session_id() {
        tokio::join!(clients[0].close(), clients[1].close());
    }
    outcome
}

async fn collide(peer: &Peer, clients: &[Session; 2], mut requests: [Marked; 2], round: u64) -> Outcome {
    let (since, id) = (peer.recorder().position(), json!(1_000_000 + round));
    let calls = [0, 1].map(|at| {
        requests[at].0["id"] = id.clone();
        clients[at].send(Outgoing::json(requests[at].0.clone()))
    });
    let leak = || {
        peer.recorder().kept().into_iter().filter(|entry| entry.sequence > since).find(|entry| {
            let received = entry.frame().filter(|frame| frame.from == crate::wire::Side::Server);
            let receiver = clients.iter().position(|client| client.link().id == entry.place.link);
            received.zip(receiver).is_some_and(|(frame, at)| frame.text().contains(&requests[1 - at].1))
        })
    };
    let mut replies: FuturesUnordered<_> =
        calls.iter().map(|call| call.reply(peer.session.timeout + BRIEFLY)).collect();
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
            (None, Ok(reply)) => {
                decisive(reply)?;
                continue;
            }
        };
        let violation = crate::monitor::Violation::new("each client's own response", actual);
        return Err(Halt::Fail(crate::monitor::Violation {
            evidence: sent().filter(|e| e.is_telling()).take(6).collect(),
            ..violation
        }));
    }
    Ok(())
}
