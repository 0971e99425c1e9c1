//! The SSE streams of Streamable HTTP: what may travel on which, how they end, and resuming them.

use http::Method;
use serde_json::Value;

use crate::{
    checks::{
        Check, Outcome, broken, on_end, on_frame, on_head, on_message,
        peer::{BRIEFLY, GRACE, Peer, decisive, left_to_the_wire},
        skip,
        trial::PAUSE,
    },
    monitor::{Conversation, Exchange, Halt, Judged, Seen},
    session::{Actor, Session},
    transcript::Ending,
    transport::{Call, Outgoing, Reply},
    wire::{Form, Frame, Id, Kind, Side, headers, keys},
};

pub const CHECKS: &[Check] = &[
    on_end("http.sse.has-response", has_response),
    on_end("http.sse.no-early-close", no_early_close),
    on_end("http.sse.ends-after-response", ends_after_response),
    on_end("http.sse.retry-sent", retry_sent),
    on_head("http.sse.no-buffering", no_buffering),
    on_frame("http.sse.priming", priming),
    on_message("http.sse.related", related),
    on_message("http.sse.related-legacy", related),
    on_message("http.get.unrelated", get_unrelated),
    on_message("http.get.no-responses", get_has_no_responses),
    on_message("http.streams.no-broadcast", no_broadcast),
    on_frame("http.resume.id-unique", event_id_unique),
    on_frame("http.resume.same-stream", same_stream),
    probe!("http.get.sse-or-405", get_stream),
    probe!("http.resume.same-stream", resume_finished, Waiting, "survives.disconnect"),
    probe!("http.resume.replays", resume_dropped, Waiting, "survives.disconnect"),
];

/// The stream of a well-formed request, once the server has ended it.
fn ended_stream<'a>(exchange: &'a Exchange, link: &Conversation) -> Option<&'a Ending> {
    let asked = link.party(Side::Client).requests.get(exchange.stream.request.as_ref()?)?;
    let is_owed = asked.is_sound && asked.cancelled.is_none() && !asked.is("subscriptions/listen");
    let is_own = exchange.is(&Method::POST) && exchange.is_stream();
    exchange
        .ending
        .as_ref()
        .filter(|ending| is_owed && is_own && ending.is_by_server() && **ending != Ending::InsideEvent)
}

fn has_response(exchange: &Exchange, link: &Conversation) -> Judged {
    ended_stream(exchange, link).filter(|_| exchange.is_answered || !exchange.has_event_id)?;
    judge!(
        exchange.is_answered,
        "the response on its stream",
        "the stream ended without it, and cannot be resumed"
    )
}

fn no_early_close(exchange: &Exchange, link: &Conversation) -> Judged {
    ended_stream(exchange, link).filter(|_| exchange.is_answered || exchange.has_event_id)?;
    judge!(exchange.is_answered, "the stream to stay open until the response", "it was closed before")
}

fn retry_sent(exchange: &Exchange, link: &Conversation) -> Judged {
    ended_stream(exchange, link).filter(|_| !exchange.is_answered && exchange.has_event_id)?;
    judge!(exchange.has_retry, "a retry field before the connection is closed", "none")
}

fn ends_after_response(exchange: &Exchange, _: &Conversation) -> Judged {
    (exchange.is(&Method::POST) && exchange.is_stream() && exchange.is_answered).then_some(())?;
    let ending = exchange.ending.as_ref().filter(|ending| **ending != Ending::ClosedByClient)?;
    judge!(*ending != Ending::Lingered, "the stream to end after the response", "{ending}")
}

fn no_buffering(exchange: &Exchange, _: &Conversation) -> Judged {
    exchange.posted()?.stated_revision().filter(|_| exchange.is_stream())?;
    let value = headers::text(exchange.received()?, "x-accel-buffering");
    judge!(
        value.is_some_and(|value| value.eq_ignore_ascii_case("no")),
        "X-Accel-Buffering: no",
        "{}",
        value.unwrap_or("no such header")
    )
}

fn priming(frame: &Frame, exchange: Option<&Exchange>, _: &Conversation) -> Judged {
    let exchange = exchange.filter(|exchange| exchange.is_stream() && exchange.first_frame.is_none())?;
    // Until it has read the offer, a server cannot know that the client copes with empty data.
    exchange.posted().filter(|posted| posted.kind == Kind::Request && !posted.is("initialize"))?;
    exchange
        .sent(headers::PROTOCOL_VERSION)
        .filter(|version| *version == "2025-11-25" && frame.event.is_some())?;
    judge!(
        frame.event_id().is_some() && frame.form == Form::Blank,
        "a first event with an id and empty data",
        "the stream starts without one"
    )
}

fn related(seen: &Seen<'_>) -> Judged {
    let own = seen.stream_request()?.message().filter(|own| !own.is("subscriptions/listen"))?;
    seen.exchange.filter(|exchange| exchange.is(&Method::POST))?;
    let is_related = match seen.params_of("notifications/progress") {
        Some(params) => own.meta().get("progressToken") == params.get("progressToken"),
        None if seen.message.meta().get(keys::SUBSCRIPTION_ID).is_some() => false,
        None => return None,
    };
    judge!(is_related, "only messages about this stream's request", "{}", seen.message.json)
}

fn is_on_plain_get(seen: &Seen<'_>) -> bool {
    seen.exchange.is_some_and(|exchange| {
        exchange.is(&Method::GET) && exchange.is_stream() && !exchange.is_resumption()
    })
}

fn get_unrelated(seen: &Seen<'_>) -> Judged {
    is_on_plain_get(seen).then_some(())?;
    let asked = seen
        .params_of("notifications/progress")
        .and_then(|params| seen.receiver().by_token(&params["progressToken"]));
    // With no stream of its own, a request's progress has nowhere else to go.
    let has_own_stream = |id: &Id| {
        seen.link.exchanges.values().any(|e| e.stream.request.as_ref() == Some(id) && e.is_stream())
    };
    let is_related = asked.and_then(|asked| asked.message()?.id.as_ref()).is_some_and(has_own_stream);
    judge!(!is_related, "progress on its own request's stream", "progress on the GET stream")
}

fn get_has_no_responses(seen: &Seen<'_>) -> Judged {
    is_on_plain_get(seen).then_some(())?;
    judge!(seen.message.kind != Kind::Response, "no response on a GET stream", "{}", seen.message.json)
}

/// Only a message that is unique by nature shows a copy: a request, or a step of progress.
fn no_broadcast(seen: &Seen<'_>) -> Judged {
    let stream =
        seen.exchange.filter(|exchange| exchange.is_stream() && !exchange.is_resumption())?.stream.opened_by;
    let earlier = match seen.params_of("notifications/progress") {
        Some(params) => seen.receiver().by_token(&params["progressToken"])?.last_progress.as_ref(),
        None => {
            seen.sender().requests.get(seen.of_kind(Kind::Request)?.id.as_ref()?).map(|asked| &asked.entry)
        }
    };
    let is_copy = earlier.is_some_and(|earlier| {
        earlier.place.exchange != Some(stream)
            && earlier.frame().is_some_and(|frame| frame.bytes == seen.frame.bytes)
    });
    judge!(!is_copy, "each message on one stream only", "on two streams: {}", seen.message.json)
}

fn event_id_unique(frame: &Frame, exchange: Option<&Exchange>, link: &Conversation) -> Judged {
    let (id, exchange) = (frame.event_id()?, exchange.filter(|exchange| !exchange.is_resumption())?);
    // A stream may restate its position in an event that carries nothing.
    let is_repeat = link.event_ids.get(id).is_some_and(|first| {
        *first != exchange.stream || frame.form != Form::Blank && exchange.last_data_id.as_deref() == Some(id)
    });
    judge!(!is_repeat, "an event id that is new in this session", "the id {id} again")
}

fn same_stream(frame: &Frame, exchange: Option<&Exchange>, link: &Conversation) -> Judged {
    let exchange = exchange.filter(|exchange| exchange.is_resumption() && exchange.is_stream())?;
    let resumed = link.event_ids.get(exchange.sent(headers::LAST_EVENT_ID)?)?;
    let response = frame.message().filter(|message| message.kind == Kind::Response)?;
    match &response.id {
        id if *id == resumed.request => Some(Ok(())),
        Some(id) if resumed.request.is_some() => {
            broken("only the resumed stream's messages", format!("the response to request {id}"))
        }
        _ => None,
    }
}

/// The stream stays open, so that the wire rules see what travels on it.
async fn get_stream(peer: &Peer) -> Outcome {
    let stream = peer.session.open_stream();
    let Ok(reply) =
        stream.until(BRIEFLY, |reply| reply.is_stream() || reply.is_settled() && reply.head.is_some()).await
    else {
        return skip("the server holds back its headers until it has something to send");
    };
    let reply = decisive(reply)?;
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
async fn resumable_session(peer: &Peer) -> Result<Session, Halt> {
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

fn resume(session: &Session, from: &Reply) -> Result<Call, Halt> {
    let Some(id) = &from.last_event_id else { return skip("the stream had no event id") };
    Ok(session.send(Outgoing::bodiless(Method::GET).header(headers::LAST_EVENT_ID, id.as_str())))
}

/// Resumes one finished stream after another has finished too, whose messages must not come along.
async fn resume_finished(peer: &Peer) -> Outcome {
    let session = resumable_session(peer).await?;
    let first = session.send(session.sentinel());
    let earliest = first.until(session.timeout, |reply| reply.last_event_id.is_some()).await;
    session.wait(&first).await?;
    session.ask("ping", Value::Null).await?;
    if let Ok(earliest) = earliest {
        let resumed = resume(&session, &earliest)?;
        resumed.until(BRIEFLY, |reply| reply.head.is_some()).await.ok();
        resumed.reply(GRACE).await.ok();
    }
    session.close().await;
    left_to_the_wire()
}

async fn resume_dropped(peer: &Peer) -> Outcome {
    let trial = peer.slow_tool().await?;
    let session = resumable_session(peer).await?;
    let call = session.send(Outgoing { no_resuming: true, ..trial.call(&session, trial.paced(PAUSE)) });
    let dropped =
        call.until(session.timeout, |reply| reply.last_event_id.is_some() || reply.is_settled()).await?;
    call.hang_up();
    if dropped.is_settled() {
        return skip("the response came before the stream could be dropped");
    }
    // Resuming only after the tool is done asks the least: that what was stored is replayed.
    tokio::time::sleep(trial.elapsed + GRACE).await;
    let patience = BRIEFLY.max(trial.elapsed * 2);
    let mut resumed = resume(&session, &dropped)?;
    let mut outcome = resumed.reply(patience).await;
    if outcome.is_err() {
        resumed.hang_up();
        resumed = resume(&session, &dropped)?;
        outcome = resumed.reply(patience).await;
    }
    session.close().await;
    match outcome {
        Ok(reply) if reply.is_http_error() => skip("the server does not resume streams"),
        Ok(_) => Ok(()),
        Err(silence) => ensure!(false, "the outstanding response on the resumed stream", "{silence}"),
    }
}
