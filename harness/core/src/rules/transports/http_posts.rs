//! How a server answers a POST, on Streamable HTTP and on HTTP+SSE.

use http::Method;

use crate::catalogue::RuleId;
use crate::monitor::{Conversation, Exchange, RuleResult, WireRule};
use crate::rules::forms::{on_end, on_frame, on_head};
use crate::transcript::Ending;
use crate::wire::{Form, Frame, Kind, Side, Transport, headers};

pub const RULES: &[WireRule] = &[
    on_head(RuleId::HttpEndpointPost, takes_post),
    on_head(RuleId::HttpRequestContentType, content_type),
    on_end(RuleId::HttpNotification202, notification_accepted),
    on_end(RuleId::HttpNotificationRefused, notification_refused),
    on_end(RuleId::HttpResponse202, response_accepted),
    on_head(RuleId::SseEndpoints, takes_post),
    on_frame(RuleId::SseEndpointEvent, endpoint_event),
];

fn takes_post(exchange: &Exchange, link: &Conversation) -> RuleResult {
    let posted = exchange.posted().filter(|posted| posted.has_sound_envelope())?;
    // A client that does not know the transport tries a POST first, which a server of HTTP+SSE has to refuse.
    let may_be_probe = link.transport == Transport::Http
        && !link.is_pinned
        && (posted.is("initialize") || posted.is("server/discover"));
    if may_be_probe && !exchange.is_accepted() {
        return None;
    }
    let status =
        exchange.status().filter(|status| status.is_success() || [405, 501].contains(&status.as_u16()))?;
    judge!(status.is_success(), "a POST to be taken", "status {}", status.as_u16())
}

fn content_type(exchange: &Exchange, _: &Conversation) -> RuleResult {
    exchange.posted().filter(|posted| posted.kind == Kind::Request && posted.has_sound_envelope())?;
    let received = exchange.received()?;
    let status = exchange.status().filter(|status| status.is_success())?;
    let is_known = headers::has_media_type(received, headers::JSON) || headers::is_event_stream(received);
    let found = headers::text(received, "content-type").unwrap_or("no content type");
    judge!(is_known, "application/json or text/event-stream", "status {} with {found}", status.as_u16())
}

fn carries_error(exchange: &Exchange) -> bool {
    let body = exchange.first_frame.as_ref().and_then(|entry| entry.frame()?.message());
    body.is_some_and(|message| message.error().is_some())
}

fn is_empty_202(exchange: &Exchange) -> RuleResult {
    let status = exchange
        .status()
        .filter(|status| status.is_success() && exchange.ending == Some(Ending::Complete))?;
    let body = exchange
        .first_frame
        .as_ref()
        .and_then(|entry| entry.frame())
        .filter(|frame| frame.form != Form::Blank);
    let found = body.map_or("no body".into(), |body| format!("the body {}", body.text()));
    judge!(
        status == 202 && body.is_none(),
        "status 202 with no body",
        "status {} with {found}",
        status.as_u16()
    )
}

fn is_notification(exchange: &Exchange) -> bool {
    exchange.posted().is_some_and(|posted| posted.kind == Kind::Notification && posted.has_sound_envelope())
}

fn notification_accepted(exchange: &Exchange, _: &Conversation) -> RuleResult {
    if is_notification(exchange) && !carries_error(exchange) { is_empty_202(exchange) } else { None }
}

fn notification_refused(exchange: &Exchange, _: &Conversation) -> RuleResult {
    let status = exchange
        .status()
        .filter(|status| is_notification(exchange) && (carries_error(exchange) || !status.is_success()))?;
    judge!(!status.is_success(), "an HTTP error status", "status {} with a JSON-RPC error", status.as_u16())
}

fn response_accepted(exchange: &Exchange, link: &Conversation) -> RuleResult {
    let id = exchange.posted().filter(|posted| posted.kind == Kind::Response)?.id.as_ref()?;
    if link.party(Side::Server).requests.contains_key(id) { is_empty_202(exchange) } else { None }
}

fn endpoint_event(frame: &Frame, exchange: Option<&Exchange>, _: &Conversation) -> RuleResult {
    let exchange = exchange.filter(|exchange| exchange.is(&Method::GET) && frame.form != Form::Blank)?;
    let is_endpoint = frame.event.as_ref()?.name.as_deref() == Some("endpoint");
    let is_first_message = exchange.first_frame.is_none() && !frame.messages.is_empty();
    if !is_endpoint && !is_first_message {
        return None;
    }
    judge!(is_endpoint, "an endpoint event first", "{}", frame.text())
}
