//! The wire rules that bind clients alone. `client` and `proxy` apply them.

use http::Method;
use serde_json::{Value, json};

use super::{Check, each, on_frame, on_head, on_message, transports::stdio::only_messages};
use crate::{
    monitor::{Conversation, Exchange, Judged, Seen},
    wire::{Form, Frame, Id, Kind, Message, Side, headers, keys, message::items},
};

pub const CHECKS: &[Check] = &[
    on_frame("stdio.stdin.clean", only_messages),
    on_message("jsonrpc.id.unique-in-flight", id_is_free),
    on_message("jsonrpc.batch.no-initialize", initialize_alone),
    on_message("meta.request.required-fields", required_fields),
    on_message("meta.request.client-info", client_info),
    on_message("stateless.no-client-responses", no_responses),
    on_message("lifecycle.initialize.first", initialize_first),
    on_message("lifecycle.initialized.sent", initialized_sent),
    on_message("lifecycle.client.early-requests", early_requests),
    on_message("cancel.not-initialize", initialize_not_cancelled),
    on_message("elicitation.capability", |seen| {
        answers_only_declared(seen, "elicitation/create", "elicitation")
    }),
    on_message("sampling.capability", |seen| {
        answers_only_declared(seen, "sampling/createMessage", "sampling")
    }),
    on_message("roots.capability", |seen| answers_only_declared(seen, "roots/list", "roots")),
    on_message("roots.uri.file", roots_are_files),
    on_message("http.post.per-message", is_posted),
    on_message("http.post.accept", post_accepts_both),
    on_frame("http.post.single-message", single_message),
    on_head("http.get.accept", get_accepts_stream),
    on_message("http.session.id-echoed", session_echoed),
    on_message("http.version-header.sent-legacy", version_sent),
    on_message("http.version-header.negotiated", version_negotiated),
    on_message("http.version-header.sent", |seen| mirrored(seen, headers::PROTOCOL_VERSION)),
    on_message("http.header.method-sent", |seen| mirrored(seen, headers::METHOD)),
    on_message("http.header.name-sent", |seen| mirrored(seen, headers::NAME)),
];

/// A request of the revision in force, unlike the opening of another era.
fn request<'a>(seen: &Seen<'a>) -> Option<&'a Message> {
    seen.of_kind(Kind::Request).filter(|request| !request.is("initialize"))
}

fn id_is_free(seen: &Seen<'_>) -> Judged {
    let id = request(seen)?.id.as_ref()?;
    let is_in_use = seen.sender().requests.get(id).is_some_and(|asked| asked.is_running() && asked.is_sound);
    judge!(!is_in_use, "an id that no unanswered request has", "the id {id} again")
}

fn initialize_alone(seen: &Seen<'_>) -> Judged {
    seen.params_of("initialize")?;
    judge!(seen.frame.form != Form::Batch, "initialize by itself", "initialize inside a batch")
}

fn required_fields(seen: &Seen<'_>) -> Judged {
    let (meta, method) = (request(seen)?.meta(), seen.message.method()?);
    let missing =
        [keys::PROTOCOL_VERSION, keys::CLIENT_CAPABILITIES].into_iter().find(|key| meta.get(key).is_none());
    judge!(missing.is_none(), "the version and the capabilities in _meta", "`{method}` lacks {}", missing?)
}

fn client_info(seen: &Seen<'_>) -> Judged {
    let has_info = request(seen)?.meta().get(keys::CLIENT_INFO).is_some();
    judge!(has_info, format!("{} in _meta", keys::CLIENT_INFO), "`{}` has none", seen.message.method()?)
}

fn no_responses(seen: &Seen<'_>) -> Judged {
    judge!(seen.message.kind != Kind::Response, "only requests and notifications", "{}", seen.message.json)
}

fn initialize_first(seen: &Seen<'_>) -> Judged {
    let params = seen.params_of("initialize")?;
    let missing =
        ["protocolVersion", "capabilities", "clientInfo"].into_iter().find(|key| params.get(key).is_none());
    let earlier = seen.sender().requests.values().filter_map(|asked| asked.message());
    let mut earlier =
        earlier.filter(|sent| sent.meta().get(keys::PROTOCOL_VERSION).is_none()).filter_map(Message::method);
    let early = earlier.find(|method| !["ping", "initialize", "server/discover"].contains(method));
    let fields = judge!(missing.is_none(), "protocolVersion, capabilities and clientInfo", "no {}", missing?);
    each([fields, judge!(early.is_none(), "initialize first", "`{}` came before it", early?)], |judged| {
        judged
    })
}

fn is_opened(seen: &Seen<'_>) -> bool {
    seen.receiver().capabilities.is_some()
}

/// On HTTP a request may overtake the notification, so only a second one shows that none was sent.
fn initialized_sent(seen: &Seen<'_>) -> Judged {
    let method = request(seen).filter(|_| is_opened(seen))?.method().filter(|method| *method != "ping")?;
    if seen.link.is_initialized {
        return Some(Ok(()));
    }
    let has_been_served = seen
        .sender()
        .requests
        .values()
        .any(|asked| asked.is_answered && !asked.is("initialize") && !asked.is("server/discover"));
    has_been_served.then_some(())?;
    judge!(false, "notifications/initialized after the handshake", "`{method}` without it")
}

fn early_requests(seen: &Seen<'_>) -> Judged {
    let method = request(seen)?.method().filter(|method| *method != "ping")?;
    let is_waiting = !is_opened(seen)
        && seen
            .sender()
            .requests
            .values()
            .any(|asked| asked.is("initialize") && asked.is_running() && asked.is_sound);
    judge!(!is_waiting, "only pings before the answer to initialize", "`{method}`")
}

fn initialize_not_cancelled(seen: &Seen<'_>) -> Judged {
    let asked =
        seen.sender().requests.get(&Id::of(&seen.params_of("notifications/cancelled")?["requestId"]))?;
    judge!(!asked.is("initialize"), "no cancellation of initialize", "one")
}

/// To decline, or to name no roots, is not to offer the feature.
fn answers_only_declared(seen: &Seen<'_>, method: &str, capability: &str) -> Judged {
    let offers_nothing = |result: &Value| {
        result["action"] == "decline" || result["action"] == "cancel" || result["roots"] == json!([])
    };
    seen.result_of(method).filter(|result| !offers_nothing(result))?;
    judge!(
        seen.client_declares(&[capability])?,
        format!("the `{capability}` capability"),
        "it serves `{method}` without it"
    )
}

fn roots_are_files(seen: &Seen<'_>) -> Judged {
    each(items(&seen.result_of("roots/list")?["roots"]), |root| {
        judge!(root["uri"].as_str()?.starts_with("file://"), "a file:// URI", "{}", root["uri"])
    })
}

fn is_posted(seen: &Seen<'_>) -> Judged {
    judge!(seen.exchange?.is(&Method::POST), "a POST", "a message in another kind of request")
}

fn post_accepts_both(seen: &Seen<'_>) -> Judged {
    let accept = seen.exchange?.sent("accept").unwrap_or("no Accept header");
    let has_both =
        [headers::JSON, headers::EVENT_STREAM].iter().all(|kind| accept.to_lowercase().contains(kind));
    judge!(has_both, "application/json and text/event-stream", "{accept}")
}

fn single_message(frame: &Frame, _: Option<&Exchange>, _: &Conversation) -> Judged {
    frame.messages.first()?;
    judge!(frame.form != Form::Batch, "one message in a POST", "an array")
}

/// Other GETs, such as those for OAuth metadata, carry no version or session.
fn get_accepts_stream(exchange: &Exchange, _: &Conversation) -> Judged {
    exchange.sent(headers::SESSION_ID).filter(|_| exchange.is(&Method::GET))?;
    let accept = exchange.sent("accept").unwrap_or("no Accept header");
    judge!(accept.to_lowercase().contains(headers::EVENT_STREAM), "text/event-stream", "{accept}")
}

fn after_handshake<'a>(seen: &Seen<'a>) -> Option<&'a Exchange> {
    seen.exchange
        .filter(|_| seen.link.party(Side::Server).capabilities.is_some() && !seen.message.is("initialize"))
}

fn session_echoed(seen: &Seen<'_>) -> Judged {
    let (sent, issued) = (after_handshake(seen)?.sent(headers::SESSION_ID), seen.link.session_id.as_deref()?);
    judge!(sent == Some(issued), "the session id as it was issued", "{}", sent.unwrap_or("no such header"))
}

fn version_sent(seen: &Seen<'_>) -> Judged {
    judge!(
        after_handshake(seen)?.sent(headers::PROTOCOL_VERSION).is_some(),
        "MCP-Protocol-Version",
        "no such header"
    )
}

fn version_negotiated(seen: &Seen<'_>) -> Judged {
    let sent = after_handshake(seen)?.sent(headers::PROTOCOL_VERSION)?;
    judge!(sent == seen.revision.as_str(), seen.revision.as_str(), "{sent}")
}

fn mirrored(seen: &Seen<'_>, name: &str) -> Judged {
    let (_, wanted) = headers::mirror(request(seen)?, &[]).into_iter().find(|(header, _)| header == name)?;
    let sent = seen.exchange?.sent(name);
    let is_equal = sent.and_then(headers::decoded) == headers::decoded(&wanted);
    judge!(is_equal, format!("{name}: {wanted}"), "{}", sent.unwrap_or("no such header"))
}
