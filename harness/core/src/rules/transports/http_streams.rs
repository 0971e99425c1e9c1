//! The SSE streams of Streamable HTTP: what may travel on which, how they end, and resuming them.

use http::Method;

use crate::catalogue::RuleId;
use crate::monitor::{Conversation, Exchange, RuleResult, Seen, WireRule};
use crate::rules::forms::{broken, on_end, on_frame, on_head, on_message};
use crate::rules::patterns::inputs::{ELICIT, SAMPLE};
use crate::transcript::Ending;
use crate::wire::{Form, Frame, Id, Kind, Side, headers, keys};

pub const RULES: &[WireRule] = &[
    on_end(RuleId::HttpSseHasResponse, has_response),
    on_end(RuleId::HttpSseNoEarlyClose, no_early_close),
    on_end(RuleId::HttpSseEndsAfterResponse, ends_after_response),
    on_end(RuleId::HttpSseRetrySent, retry_sent),
    on_head(RuleId::HttpSseNoBuffering, no_buffering),
    on_frame(RuleId::HttpSsePriming, priming),
    on_message(RuleId::HttpSseRelated, related),
    on_message(RuleId::HttpSseRelatedLegacy, related),
    on_message(RuleId::HttpGetUnrelated, get_unrelated),
    on_message(RuleId::HttpGetNoResponses, get_has_no_responses),
    on_message(RuleId::HttpStreamsNoBroadcast, no_broadcast),
    on_frame(RuleId::HttpResumeIdUnique, event_id_unique),
    on_frame(RuleId::HttpResumeSameStream, same_stream),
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

/// Whether the response is still to come, on a stream that the client can resume.
fn is_left_to_resume(exchange: &Exchange) -> bool {
    !exchange.is_answered && exchange.has_event_id
}

fn has_response(exchange: &Exchange, link: &Conversation) -> RuleResult {
    ended_stream(exchange, link)?;
    if is_left_to_resume(exchange) {
        return None;
    }
    judge!(
        exchange.is_answered,
        "the response on its stream",
        "the stream ended without it, and cannot be resumed"
    )
}

fn no_early_close(exchange: &Exchange, link: &Conversation) -> RuleResult {
    ended_stream(exchange, link)?;
    if !exchange.is_answered && !exchange.has_event_id {
        return None;
    }
    judge!(exchange.is_answered, "the stream to stay open until the response", "it was closed before")
}

fn retry_sent(exchange: &Exchange, link: &Conversation) -> RuleResult {
    ended_stream(exchange, link)?;
    if !is_left_to_resume(exchange) {
        return None;
    }
    judge!(exchange.has_retry, "a retry field before the connection is closed", "none")
}

fn ends_after_response(exchange: &Exchange, _: &Conversation) -> RuleResult {
    if !exchange.is(&Method::POST) || !exchange.is_stream() || !exchange.is_answered {
        return None;
    }
    let ending = exchange.ending.as_ref().filter(|ending| **ending != Ending::ClosedByClient)?;
    judge!(*ending != Ending::Lingered, "the stream to end after the response", "{ending}")
}

fn no_buffering(exchange: &Exchange, _: &Conversation) -> RuleResult {
    exchange.posted()?.stated_revision()?;
    if !exchange.is_stream() {
        return None;
    }
    let value = headers::text(exchange.received()?, "x-accel-buffering");
    judge!(
        value.is_some_and(|value| value.eq_ignore_ascii_case("no")),
        "X-Accel-Buffering: no",
        "{}",
        value.unwrap_or("no such header")
    )
}

fn priming(frame: &Frame, exchange: Option<&Exchange>, _: &Conversation) -> RuleResult {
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

fn related(seen: &Seen<'_>) -> RuleResult {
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

fn get_unrelated(seen: &Seen<'_>) -> RuleResult {
    if !is_on_plain_get(seen) {
        return None;
    }
    if let Some(method) = seen.message.method().filter(|method| [ELICIT, SAMPLE].contains(method)) {
        let mut requests = seen.receiver().requests.values();
        let is_for_call = requests.any(|asked| asked.is("tools/call") && asked.is_running());
        return judge!(
            !is_for_call,
            "a call's question on that call's stream",
            "`{method}` on the GET stream, which a client need not open"
        );
    }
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

fn get_has_no_responses(seen: &Seen<'_>) -> RuleResult {
    if !is_on_plain_get(seen) {
        return None;
    }
    judge!(seen.message.kind != Kind::Response, "no response on a GET stream", "{}", seen.message.json)
}

/// Only a message that is unique by nature shows a copy: a request, or a step of progress.
fn no_broadcast(seen: &Seen<'_>) -> RuleResult {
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

fn event_id_unique(frame: &Frame, exchange: Option<&Exchange>, link: &Conversation) -> RuleResult {
    let id = frame.event_id()?;
    let exchange = exchange.filter(|exchange| !exchange.is_resumption())?;
    // A stream may restate its position in an event that carries nothing.
    let is_repeat = link.event_ids.get(id).is_some_and(|first| {
        *first != exchange.stream || frame.form != Form::Blank && exchange.last_data_id.as_deref() == Some(id)
    });
    judge!(!is_repeat, "an event id that is new in this session", "the id {id} again")
}

fn same_stream(frame: &Frame, exchange: Option<&Exchange>, link: &Conversation) -> RuleResult {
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
