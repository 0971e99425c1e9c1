//! JSON-RPC as MCP narrows it: envelopes, ids and who answers what.

use serde_json::json;

use crate::{
    checks::{
        Check, How, Outcome, broken, on_frame, on_message,
        peer::{Peer, has_code, left_to_the_wire},
        skip,
    },
    monitor::{Conversation, Exchange, Judged, Seen, Violation},
    transport::{Outgoing, Transport},
    wire::{Form, Frame, Id, Kind, Side, code, message, shape},
};

pub const CHECKS: &[Check] = &[
    on_message("jsonrpc.envelope", envelope),
    Check { id: "jsonrpc.schema-valid", how: How::Unexplained(schema_valid) },
    on_frame("jsonrpc.utf8", utf8),
    on_frame("jsonrpc.envelope", is_json),
    on_message("jsonrpc.request.answered", answered_once),
    Check { id: "jsonrpc.request.answered", how: How::Close(all_answered) },
    on_message("jsonrpc.id.type", id_type),
    on_message("jsonrpc.id.not-null", id_not_null),
    on_message("jsonrpc.id.unique-in-session", id_unique),
    on_message("jsonrpc.response.id-echo", result_id),
    on_message("jsonrpc.error.id-echo", error_id),
    on_message("jsonrpc.response.result-xor-error", result_xor_error),
    on_message("jsonrpc.error.shape", error_shape),
    on_message("jsonrpc.notification.no-id", notification_has_no_id),
    on_message("jsonrpc.notification.no-response", notification_unanswered),
    probe!("jsonrpc.notification.no-response", unknown_notification, "survives.unknown-notification"),
    probe!("jsonrpc.method-not-found", unknown_method, "survives.unknown-method"),
    probe!("jsonrpc.invalid-params", invalid_params, "survives.bad-params"),
    probe!("jsonrpc.batch.received", batch, "survives.batch"),
    probe!("jsonrpc.parse-error", broken_json, "survives.broken-json"),
    probe!("jsonrpc.invalid-request", invalid_request, "survives.invalid-request"),
];

fn envelope(seen: &Seen<'_>) -> Judged {
    let json = &seen.message.json;
    let is_sound = json["jsonrpc"] == "2.0" && json.get("method").is_none_or(|method| method.is_string());
    judge!(is_sound, r#"an object with "jsonrpc": "2.0", and a string as its method"#, "{json}")
}

/// On stdio, text that is no JSON has a rule of its own.
fn is_json(frame: &Frame, exchange: Option<&Exchange>, link: &Conversation) -> Judged {
    let is_due = match &frame.event {
        Some(event) => event.is_message() && exchange?.is_stream(),
        None if frame.from == Side::Server => {
            link.transport == Transport::Http && exchange?.is_accepted() && exchange?.stream.request.is_some()
        }
        None => exchange.is_some(),
    };
    (is_due && frame.form == Form::NotJson).then(|| broken("a JSON-RPC message", frame.text()))?
}

fn schema_valid(seen: &Seen<'_>) -> Judged {
    let checked = match seen.message.kind {
        _ if !seen.message.whole => None,
        Kind::Response => {
            let request = seen.request().filter(|_| seen.message.error().is_none())?;
            seen.message.result()?;
            let mut checked = None;
            seen.for_each_piece(&mut |message| {
                if !matches!(checked, Some(Err(_))) {
                    checked = shape::check_result(seen.revision, request, &message["result"]);
                }
            });
            checked
        }
        _ => shape::check_message(seen.revision, seen.message),
    };
    Some(checked?.map_err(|problem| {
        Violation::new(problem.expected.clone(), problem.to_string())
            .at_places([crate::monitor::general_place(&problem.place())])
    }))
}

fn utf8(frame: &Frame, _: Option<&Exchange>, _: &Conversation) -> Judged {
    frame.messages.first()?;
    let valid = std::str::from_utf8(&frame.bytes).map_or_else(|error| error.valid_up_to(), str::len);
    judge!(valid == frame.bytes.len(), "UTF-8", "byte {valid} of the message starts no character")
}

fn answered_once(seen: &Seen<'_>) -> Judged {
    let asked = seen.asked.filter(|asked| asked.is_sound && asked.cancelled.is_none())?;
    let is_replay = seen.exchange.is_some_and(Exchange::is_resumption);
    let is_again = asked.is_answered && !is_replay && seen.message.id == asked.message()?.id;
    judge!(!is_again, "one response", "a second response to the same request")
}

fn all_answered(link: &Conversation, answerer: Side) -> Judged {
    let owed =
        link.party(answerer.other()).requests.values().filter(|asked| asked.is_sound && asked.is_running());
    let owed = owed.filter(|asked| asked.abandoned.is_some() && !asked.is("subscriptions/listen"));
    let asked = owed.min_by_key(|asked| asked.entry.sequence)?;
    let (request, last) = (asked.message()?, asked.abandoned.clone()?);
    let actual = format!("`{}` got none: {}", request.method()?, last.to_string().trim_start_matches("* "));
    let (subject, evidence) = (request.subject().map(Into::into), asked.evidence().chain([last]).collect());
    Some(Err(Violation { subject, evidence, ..Violation::new("a response", actual) }))
}

fn id_type(seen: &Seen<'_>) -> Judged {
    let id = seen.of_kind(Kind::Request)?.id.as_ref().filter(|id| **id != Id::Null)?;
    judge!(id.is_legal(), "a string or an integer", "the id {id}")
}

fn id_not_null(seen: &Seen<'_>) -> Judged {
    let request = seen.of_kind(Kind::Request).filter(|request| !is_notification_method(request.method()))?;
    judge!(request.id != Some(Id::Null), "an id", "a request whose id is null")
}

fn id_unique(seen: &Seen<'_>) -> Judged {
    let id = seen.of_kind(Kind::Request).filter(|request| !request.is("initialize"))?.id.as_ref()?;
    judge!(!id.is_legal() || !seen.sender().used_ids.contains(id), "a new id", "the id {id} a second time")
}

fn is_notification_method(method: Option<&str>) -> bool {
    method.is_some_and(|method| method.starts_with("notifications/"))
}

fn notification_has_no_id(seen: &Seen<'_>) -> Judged {
    is_notification_method(seen.message.method()).then_some(())?;
    judge!(seen.message.id.is_none(), "no id", "a notification with the id {}", seen.message.json["id"])
}

fn lacks_id(seen: &Seen<'_>) -> bool {
    seen.message.id.as_ref().is_none_or(|id| *id == Id::Null)
}

/// Whether a response that names no request can only be meant for a notification.
fn answers_notification(seen: &Seen<'_>) -> bool {
    let other = seen.receiver();
    match seen.exchange.filter(|_| seen.link.transport == Transport::Http && seen.frame.from == Side::Server)
    {
        Some(exchange) => {
            exchange.is_accepted()
                && exchange
                    .posted()
                    .is_some_and(|sent| sent.kind == Kind::Notification && sent.has_sound_envelope())
        }
        None => {
            let is_idle = !other.requests.values().any(|asked| asked.is_running());
            let is_next = other.last_notification.is_some_and(|sent| sent > other.last_answered || is_idle);
            lacks_id(seen) && !other.has_sent_malformed && is_next
        }
    }
}

fn notification_unanswered(seen: &Seen<'_>) -> Judged {
    seen.of_kind(Kind::Response)?;
    if answers_notification(seen) {
        return broken("no response", format!("a notification was answered with {}", seen.message.json));
    }
    // The answer to a later request shows that the notification has been read.
    (seen.receiver().last_notification? < seen.asked?.entry.sequence).then_some(Ok(()))
}

fn echoes_id(seen: &Seen<'_>) -> Judged {
    let given = seen.message.id.as_ref().map_or("no id".into(), |id| format!("the id {id}"));
    match seen.request().and_then(|request| request.id.as_ref()) {
        Some(wanted) if !wanted.is_legal() => None,
        Some(wanted) => {
            judge!(seen.message.id.as_ref() == Some(wanted), format!("the id {wanted}"), "{given}")
        }
        None if answers_notification(seen) || seen.receiver().has_forgotten() => None,
        None => broken("the id of a request", format!("{given}, which no request had")),
    }
}

fn result_id(seen: &Seen<'_>) -> Judged {
    seen.of_kind(Kind::Response)?.result().filter(|_| seen.message.error().is_none())?;
    // A lenient server that serves a malformed request cannot be held to its id.
    (seen.asked.map_or(!seen.receiver().has_sent_malformed, |asked| asked.is_sound))
        .then(|| echoes_id(seen))?
}

fn error_id(seen: &Seen<'_>) -> Judged {
    seen.of_kind(Kind::Response)?.error()?;
    let may_be_unreadable = match seen.exchange.filter(|_| seen.frame.from == Side::Server) {
        Some(exchange) if !exchange.is_accepted() => true,
        _ => seen.asked.map_or(seen.receiver().has_sent_malformed, |asked| !asked.is_sound),
    };
    if may_be_unreadable && lacks_id(seen) { None } else { echoes_id(seen) }
}

fn result_xor_error(seen: &Seen<'_>) -> Judged {
    let json = &seen.of_kind(Kind::Response)?.json;
    let (result, error) = (json.get("result").is_some(), json.get("error").is_some());
    judge!(result != error, "either a result or an error", "{}", if result { "both" } else { "neither" })
}

fn error_shape(seen: &Seen<'_>) -> Judged {
    let error = seen.of_kind(Kind::Response).filter(|response| response.whole)?.error()?;
    let is_sound = matches!(Id::of(&error["code"]), Id::Integer(_)) && error["message"].is_string();
    judge!(is_sound, "an integer code and a string message", "{error}")
}

async fn unknown_notification(peer: &Peer) -> Outcome {
    peer.session.notify("notifications/mcprove/unknown", json!({})).reply(peer.session.timeout).await?;
    left_to_the_wire()
}

async fn unknown_method(peer: &Peer) -> Outcome {
    let reply = peer.ask("mcprove/unknown", json!({})).await?;
    if reply.response().is_none() {
        skip("the refusal was no JSON-RPC")
    } else {
        has_code(&reply, code::METHOD_NOT_FOUND)
    }
}

/// MCP asks for no reply to unreadable input, so only a wrong code is worth a note.
async fn expect_code_if_any(peer: &Peer, input: Outgoing, wanted: i64) -> Outcome {
    match peer.provoke(input).await?.filter(|reply| reply.error_code().is_some()) {
        Some(reply) => has_code(&reply, wanted),
        None => skip("the server sent no JSON-RPC error, which MCP allows"),
    }
}

async fn invalid_params(peer: &Peer) -> Outcome {
    peer.needs("tools")?;
    expect_code_if_any(peer, peer.session.request("tools/call", json!({ "name": 7 })), code::INVALID_PARAMS)
        .await
}

async fn broken_json(peer: &Peer) -> Outcome {
    expect_code_if_any(peer, Outgoing::raw(r#"{"jsonrpc":"2.0","id":"#), code::PARSE_ERROR).await
}

async fn invalid_request(peer: &Peer) -> Outcome {
    let mut request = peer.session.message(peer.session.sentinel_method(), json!({}));
    request["method"] = 7.into();
    expect_code_if_any(peer, Outgoing::json(request), code::INVALID_REQUEST).await
}

async fn batch(peer: &Peer) -> Outcome {
    let (session, since) = (&peer.session, peer.recorder().position());
    let requests = [session.message("ping", json!({})), session.message("ping", json!({}))];
    let batch =
        [&requests[..], &[message::notification("notifications/mcprove/unknown", json!({}))]].concat();
    let first = peer.provoke(Outgoing::json(batch.into())).await?;
    // The responses may come as one array, or one by one.
    let is_answered = |request: &serde_json::Value, entry: &crate::transcript::Entry| {
        let from_server = entry.frame().filter(|frame| frame.from == Side::Server);
        from_server.is_some_and(|frame| {
            frame.messages.iter().any(|m| m.json["id"] == request["id"] && m.result().is_some())
        })
    };
    for request in &requests {
        let is_in = || {
            peer.recorder().kept().iter().any(|entry| entry.sequence > since && is_answered(request, entry))
        };
        if !is_in() && first.as_ref().is_none_or(|reply| !reply.is_refusal()) {
            session
                .link()
                .inbox
                .wait_for(since, crate::checks::peer::BRIEFLY / 4, |entry| is_answered(request, entry))
                .await;
        }
        let actual =
            first.as_ref().map_or("silence, while a later request was answered".into(), ToString::to_string);
        ensure!(is_in(), "a result for each request of the batch", "{actual}")?;
    }
    Ok(())
}
