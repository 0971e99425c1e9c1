//! The wire rules that bind clients alone. `client` and `proxy` apply them.

use http::Method;
use serde_json::{Value, json};

use super::forms::{all_of, each, on_frame, on_head, on_message};
use super::transports::stdio::only_messages;
use crate::catalogue::RuleId;
use crate::monitor::{Conversation, Exchange, RuleResult, Seen, WireRule};
use crate::wire::message::items;
use crate::wire::{Form, Frame, Id, Kind, Message, Side, headers, keys};

pub const RULES: &[WireRule] = &[
    on_frame(RuleId::StdioStdinClean, only_messages),
    on_message(RuleId::JsonrpcIdUniqueInFlight, id_is_free),
    on_message(RuleId::JsonrpcBatchNoInitialize, initialize_alone),
    on_message(RuleId::MetaRequestRequiredFields, required_fields),
    on_message(RuleId::MetaRequestClientInfo, client_info),
    on_message(RuleId::StatelessNoClientResponses, no_responses),
    on_message(RuleId::LifecycleInitializeFirst, initialize_first),
    on_message(RuleId::LifecycleInitializedSent, initialized_sent),
    on_message(RuleId::LifecycleClientEarlyRequests, early_requests),
    on_message(RuleId::CancelNotInitialize, initialize_not_cancelled),
    on_message(RuleId::ElicitationCapability, |seen| {
        answers_only_declared(seen, "elicitation/create", "elicitation")
    }),
    on_message(RuleId::SamplingCapability, |seen| {
        answers_only_declared(seen, "sampling/createMessage", "sampling")
    }),
    on_message(RuleId::RootsCapability, |seen| answers_only_declared(seen, "roots/list", "roots")),
    on_message(RuleId::RootsUriFile, roots_are_files),
    on_message(RuleId::HttpPostPerMessage, is_posted),
    on_message(RuleId::HttpPostAccept, post_accepts_both),
    on_frame(RuleId::HttpPostSingleMessage, single_message),
    on_head(RuleId::HttpGetAccept, get_accepts_stream),
    on_message(RuleId::HttpSessionIdEchoed, |seen| session_echoed(after_handshake(seen)?, seen.link)),
    on_message(RuleId::HttpVersionHeaderSentLegacy, |seen| version_sent(after_handshake(seen)?)),
    on_message(RuleId::HttpVersionHeaderNegotiated, |seen| {
        version_negotiated(after_handshake(seen)?, seen.link)
    }),
    on_head(RuleId::HttpSessionIdEchoed, |exchange, link| {
        session_echoed(bodiless_after_handshake(exchange, link)?, link)
    }),
    on_head(RuleId::HttpVersionHeaderSentLegacy, |exchange, link| {
        version_sent(bodiless_after_handshake(exchange, link)?)
    }),
    on_head(RuleId::HttpVersionHeaderNegotiated, |exchange, link| {
        version_negotiated(bodiless_after_handshake(exchange, link)?, link)
    }),
    on_message(RuleId::HttpVersionHeaderSent, |seen| mirrored(seen, headers::PROTOCOL_VERSION)),
    on_message(RuleId::HttpHeaderMethodSent, |seen| mirrored(seen, headers::METHOD)),
    on_message(RuleId::HttpHeaderNameSent, |seen| mirrored(seen, headers::NAME)),
];

/// A request of the revision in force, unlike the opening of another era.
fn request<'a>(seen: &Seen<'a>) -> Option<&'a Message> {
    seen.of_kind(Kind::Request).filter(|request| !request.is("initialize"))
}

fn id_is_free(seen: &Seen<'_>) -> RuleResult {
    let id = request(seen)?.id.as_ref()?;
    let is_in_use = seen.sender().requests.get(id).is_some_and(|asked| asked.is_running() && asked.is_sound);
    judge!(!is_in_use, "an id that no unanswered request has", "the id {id} again")
}

fn initialize_alone(seen: &Seen<'_>) -> RuleResult {
    seen.params_of("initialize")?;
    judge!(seen.frame.form != Form::Batch, "initialize by itself", "initialize inside a batch")
}

fn required_fields(seen: &Seen<'_>) -> RuleResult {
    let meta = request(seen)?.meta();
    let method = seen.message.method()?;
    let missing =
        [keys::PROTOCOL_VERSION, keys::CLIENT_CAPABILITIES].into_iter().find(|key| meta.get(key).is_none());
    judge!(missing.is_none(), "the version and the capabilities in _meta", "`{method}` lacks {}", missing?)
}

fn client_info(seen: &Seen<'_>) -> RuleResult {
    let has_info = request(seen)?.meta().get(keys::CLIENT_INFO).is_some();
    judge!(has_info, format!("{} in _meta", keys::CLIENT_INFO), "`{}` has none", seen.message.method()?)
}

fn no_responses(seen: &Seen<'_>) -> RuleResult {
    judge!(seen.message.kind != Kind::Response, "only requests and notifications", "{}", seen.message.json)
}

fn initialize_first(seen: &Seen<'_>) -> RuleResult {
    let params = seen.params_of("initialize")?;
    let missing =
        ["protocolVersion", "capabilities", "clientInfo"].into_iter().find(|key| params.get(key).is_none());
    let earlier = seen.sender().requests.values().filter_map(|asked| asked.message());
    let mut earlier =
        earlier.filter(|sent| sent.meta().get(keys::PROTOCOL_VERSION).is_none()).filter_map(Message::method);
    let early = earlier.find(|method| !["ping", "initialize", "server/discover"].contains(method));
    let fields = judge!(missing.is_none(), "protocolVersion, capabilities and clientInfo", "no {}", missing?);
    all_of([fields, judge!(early.is_none(), "initialize first", "`{}` came before it", early?)])
}

fn is_opened(seen: &Seen<'_>) -> bool {
    seen.receiver().capabilities.is_some()
}

/// On HTTP a request may overtake the notification, so only a second one shows that none was sent.
fn initialized_sent(seen: &Seen<'_>) -> RuleResult {
    if !is_opened(seen) {
        return None;
    }
    let method = request(seen)?.method().filter(|method| *method != "ping")?;
    if seen.link.is_initialized {
        return Some(Ok(()));
    }
    let has_been_served = seen
        .sender()
        .requests
        .values()
        .any(|asked| asked.is_answered && !asked.is("initialize") && !asked.is("server/discover"));
    if !has_been_served {
        return None;
    }
    judge!(false, "notifications/initialized after the handshake", "`{method}` without it")
}

fn early_requests(seen: &Seen<'_>) -> RuleResult {
    let method = request(seen)?.method().filter(|method| *method != "ping")?;
    let is_waiting = !is_opened(seen)
        && seen
            .sender()
            .requests
            .values()
            .any(|asked| asked.is("initialize") && asked.is_running() && asked.is_sound);
    judge!(!is_waiting, "only pings before the answer to initialize", "`{method}`")
}

fn initialize_not_cancelled(seen: &Seen<'_>) -> RuleResult {
    let asked =
        seen.sender().requests.get(&Id::of(&seen.params_of("notifications/cancelled")?["requestId"]))?;
    judge!(!asked.is("initialize"), "no cancellation of initialize", "one")
}

/// To decline, or to name no roots, is not to offer the feature.
fn answers_only_declared(seen: &Seen<'_>, method: &str, capability: &str) -> RuleResult {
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

fn roots_are_files(seen: &Seen<'_>) -> RuleResult {
    each(items(&seen.result_of("roots/list")?["roots"]), |root| {
        judge!(root["uri"].as_str()?.starts_with("file://"), "a file:// URI", "{}", root["uri"])
    })
}

fn is_posted(seen: &Seen<'_>) -> RuleResult {
    judge!(seen.exchange?.is(&Method::POST), "a POST", "a message in another kind of request")
}

fn post_accepts_both(seen: &Seen<'_>) -> RuleResult {
    let accept = seen.exchange?.sent("accept").unwrap_or("no Accept header");
    let has_both =
        [headers::JSON, headers::EVENT_STREAM].iter().all(|kind| accept.to_lowercase().contains(kind));
    judge!(has_both, "application/json and text/event-stream", "{accept}")
}

fn single_message(frame: &Frame, _: Option<&Exchange>, _: &Conversation) -> RuleResult {
    frame.messages.first()?;
    judge!(frame.form != Form::Batch, "one message in a POST", "an array")
}

/// Other GETs, such as those for OAuth metadata, carry no version or session.
fn get_accepts_stream(exchange: &Exchange, _: &Conversation) -> RuleResult {
    exchange.sent(headers::SESSION_ID)?;
    if !exchange.is(&Method::GET) {
        return None;
    }
    let accept = exchange.sent("accept").unwrap_or("no Accept header");
    judge!(accept.to_lowercase().contains(headers::EVENT_STREAM), "text/event-stream", "{accept}")
}

fn after_handshake<'a>(seen: &Seen<'a>) -> Option<&'a Exchange> {
    if is_opened(seen) && !seen.message.is("initialize") { seen.exchange } else { None }
}

/// A DELETE, or a GET for a stream. Other GETs, such as those for OAuth metadata, belong to no session.
fn bodiless_after_handshake<'a>(exchange: &'a Exchange, link: &Conversation) -> Option<&'a Exchange> {
    let wants_stream = exchange.sent("accept").is_some_and(|accept| accept.contains(headers::EVENT_STREAM));
    let is_of_session = exchange.is(&Method::DELETE) || exchange.is(&Method::GET) && wants_stream;
    (is_of_session && link.party(Side::Server).capabilities.is_some()).then_some(exchange)
}

fn session_echoed(exchange: &Exchange, link: &Conversation) -> RuleResult {
    let issued = link.session_id.as_deref()?;
    let sent = exchange.sent(headers::SESSION_ID);
    judge!(sent == Some(issued), "the session id as it was issued", "{}", sent.unwrap_or("no such header"))
}

fn version_sent(exchange: &Exchange) -> RuleResult {
    judge!(exchange.sent(headers::PROTOCOL_VERSION).is_some(), "MCP-Protocol-Version", "no such header")
}

fn version_negotiated(exchange: &Exchange, link: &Conversation) -> RuleResult {
    let negotiated = link.revision?.as_str();
    let sent = exchange.sent(headers::PROTOCOL_VERSION)?;
    judge!(sent == negotiated, negotiated, "{sent}")
}

fn mirrored(seen: &Seen<'_>, name: &str) -> RuleResult {
    let (_, wanted) = headers::mirror(request(seen)?, &[]).into_iter().find(|(header, _)| header == name)?;
    let sent = seen.exchange?.sent(name);
    let is_equal = sent.and_then(headers::decoded) == headers::decoded(&wanted);
    judge!(is_equal, format!("{name}: {wanted}"), "{}", sent.unwrap_or("no such header"))
}
