//! JSON-RPC as MCP narrows it: envelopes, ids and who answers what.

use crate::catalogue::{Level, RuleId};
use crate::monitor::{CheckKind, Conversation, Exchange, RuleResult, Seen, WireRule};
use crate::rules::forms::{broken, on_frame, on_message};
use crate::text::general_place;
use crate::violation::{Cause, Violation};
use crate::wire::shape::Problem;
use crate::wire::{Form, Frame, Id, Kind, Revision, Side, Transport, shape};

pub const RULES: &[WireRule] = &[
    on_message(RuleId::JsonrpcEnvelope, envelope),
    WireRule { id: RuleId::JsonrpcSchemaValid, kind: CheckKind::Unexplained(schema_valid) },
    on_frame(RuleId::JsonrpcUtf8, utf8),
    on_frame(RuleId::JsonrpcEnvelope, is_json),
    on_message(RuleId::JsonrpcRequestAnswered, answered_once),
    WireRule { id: RuleId::JsonrpcRequestAnswered, kind: CheckKind::Close(all_answered) },
    on_message(RuleId::JsonrpcIdType, id_type),
    on_message(RuleId::JsonrpcIdNotNull, id_not_null),
    on_message(RuleId::JsonrpcIdUniqueInSession, id_unique),
    on_message(RuleId::JsonrpcResponseIdEcho, result_id),
    on_message(RuleId::JsonrpcErrorIdEcho, error_id),
    on_message(RuleId::JsonrpcResponseResultXorError, result_xor_error),
    on_message(RuleId::JsonrpcErrorShape, error_shape),
    on_message(RuleId::JsonrpcNotificationNoId, notification_has_no_id),
    on_message(RuleId::JsonrpcNotificationNoResponse, notification_unanswered),
];

fn envelope(seen: &Seen<'_>) -> RuleResult {
    let json = &seen.message.json;
    let is_sound = json["jsonrpc"] == "2.0" && json.get("method").is_none_or(|method| method.is_string());
    judge!(is_sound, r#"an object with "jsonrpc": "2.0", and a string as its method"#, "{json}")
}

/// On stdio, text that is no JSON has a rule of its own.
fn is_json(frame: &Frame, exchange: Option<&Exchange>, link: &Conversation) -> RuleResult {
    let is_due = match &frame.event {
        Some(event) => event.is_message() && exchange?.is_stream(),
        None if frame.from == Side::Server => {
            link.transport == Transport::Http && exchange?.is_accepted() && exchange?.stream.request.is_some()
        }
        None => exchange.is_some(),
    };
    if is_due && frame.form == Form::NotJson { broken("a JSON-RPC message", frame.text()) } else { None }
}

fn schema_valid(seen: &Seen<'_>) -> RuleResult {
    let Err(problem) = check_shape(seen, seen.revision)? else { return Some(Ok(())) };
    let violation = Violation::new(problem.expected.clone(), problem.to_string())
        .at_places([general_place(&problem.place())]);
    // Until 2025-03-26, keeping to the negotiated version is only a SHOULD.
    let is_later = |later: &Revision| *later > seen.revision && !later.is_modern();
    let is_of_later_revision = seen.revision <= Revision::V2025_03_26
        && Revision::ALL
            .into_iter()
            .filter(is_later)
            .any(|later| matches!(check_shape(seen, later), Some(Ok(()))));
    Some(Err(if is_of_later_revision { violation.at_most(Level::Should) } else { violation }))
}

fn check_shape(seen: &Seen<'_>, revision: Revision) -> Option<Result<(), Problem>> {
    if !seen.message.fully_parsed {
        return None;
    } else if seen.message.kind != Kind::Response {
        return shape::check_message(revision, seen.message);
    } else if seen.message.error().is_some() || seen.message.result().is_none() {
        return None;
    }
    let request = seen.request()?;
    let mut checked = None;
    seen.for_each_piece(&mut |message| {
        if !matches!(checked, Some(Err(_))) {
            checked = shape::check_result(revision, request, &message["result"]);
        }
    });
    checked
}

fn utf8(frame: &Frame, _: Option<&Exchange>, _: &Conversation) -> RuleResult {
    frame.messages.first()?;
    let valid = std::str::from_utf8(&frame.bytes).map_or_else(|error| error.valid_up_to(), str::len);
    judge!(valid == frame.bytes.len(), "UTF-8", "byte {valid} of the message starts no character")
}

fn answered_once(seen: &Seen<'_>) -> RuleResult {
    let asked = seen.asked.filter(|asked| asked.is_sound && asked.cancelled.is_none())?;
    let is_replay = seen.exchange.is_some_and(Exchange::is_resumption);
    let is_again = asked.is_answered && !is_replay && seen.message.id == asked.message()?.id;
    judge!(!is_again, "one response", "a second response to the same request")
}

fn all_answered(link: &Conversation, answerer: Side) -> RuleResult {
    let owed =
        link.party(answerer.other()).requests.values().filter(|asked| asked.is_sound && asked.is_running());
    let owed = owed.filter(|asked| asked.abandoned.is_some() && !asked.is("subscriptions/listen"));
    let asked = owed.min_by_key(|asked| asked.entry.sequence)?;
    let request = asked.message()?;
    let last = asked.abandoned.clone()?;
    let actual = format!("`{}` got none: {}", request.method()?, last.to_string().trim_start_matches("* "));
    let subject = request.subject().map(Into::into);
    let evidence = asked.evidence().chain([last]).collect();
    Some(Err(Violation {
        subject,
        evidence,
        ..Violation::new("a response", actual).caused_by(Cause::NoReply)
    }))
}

fn id_type(seen: &Seen<'_>) -> RuleResult {
    let id = seen.of_kind(Kind::Request)?.id.as_ref().filter(|id| **id != Id::Null)?;
    judge!(id.is_legal(), "a string or an integer", "the id {id}")
}

fn id_not_null(seen: &Seen<'_>) -> RuleResult {
    let request = seen.of_kind(Kind::Request).filter(|request| !is_notification_method(request.method()))?;
    judge!(request.id != Some(Id::Null), "an id", "a request whose id is null")
}

fn id_unique(seen: &Seen<'_>) -> RuleResult {
    let id = seen.of_kind(Kind::Request).filter(|request| !request.is("initialize"))?.id.as_ref()?;
    judge!(!id.is_legal() || !seen.sender().used_ids.contains(id), "a new id", "the id {id} a second time")
}

fn is_notification_method(method: Option<&str>) -> bool {
    method.is_some_and(|method| method.starts_with("notifications/"))
}

fn notification_has_no_id(seen: &Seen<'_>) -> RuleResult {
    if !is_notification_method(seen.message.method()) {
        return None;
    }
    judge!(seen.message.id.is_none(), "no id", "a notification with the id {}", seen.message.json["id"])
}

fn lacks_id(seen: &Seen<'_>) -> bool {
    seen.message.id.as_ref().is_none_or(|id| *id == Id::Null)
}

/// Whether a response that names no request can only be meant for a notification.
fn answers_notification(seen: &Seen<'_>) -> bool {
    let other = seen.receiver();
    match seen.server_exchange() {
        Some(exchange) if seen.link.transport == Transport::Http => {
            exchange.is_accepted()
                && exchange
                    .posted()
                    .is_some_and(|sent| sent.kind == Kind::Notification && sent.has_sound_envelope())
        }
        _ => {
            let is_idle = !other.requests.values().any(|asked| asked.is_running());
            let is_next = other.last_notification.is_some_and(|sent| sent > other.last_answered || is_idle);
            lacks_id(seen) && !other.has_sent_malformed && is_next
        }
    }
}

fn notification_unanswered(seen: &Seen<'_>) -> RuleResult {
    seen.of_kind(Kind::Response)?;
    if answers_notification(seen) {
        return broken("no response", format!("a notification was answered with {}", seen.message.json));
    }
    // The answer to a later request shows that the notification has been read.
    (seen.receiver().last_notification? < seen.asked?.entry.sequence).then_some(Ok(()))
}

fn echoes_id(seen: &Seen<'_>) -> RuleResult {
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

fn result_id(seen: &Seen<'_>) -> RuleResult {
    seen.of_kind(Kind::Response)?.result()?;
    if seen.message.error().is_some() {
        return None;
    }
    // A lenient server that serves a malformed request cannot be held to its id.
    let is_sound = seen.asked.map_or(!seen.receiver().has_sent_malformed, |asked| asked.is_sound);
    if is_sound { echoes_id(seen) } else { None }
}

fn error_id(seen: &Seen<'_>) -> RuleResult {
    seen.of_kind(Kind::Response)?.error()?;
    let may_be_unreadable = match seen.server_exchange() {
        Some(exchange) if !exchange.is_accepted() => true,
        _ => seen.asked.map_or(seen.receiver().has_sent_malformed, |asked| !asked.is_sound),
    };
    if may_be_unreadable && lacks_id(seen) { None } else { echoes_id(seen) }
}

fn result_xor_error(seen: &Seen<'_>) -> RuleResult {
    let json = &seen.of_kind(Kind::Response)?.json;
    let result = json.get("result").is_some();
    let error = json.get("error").is_some();
    judge!(result != error, "either a result or an error", "{}", if result { "both" } else { "neither" })
}

fn error_shape(seen: &Seen<'_>) -> RuleResult {
    let error = seen.of_kind(Kind::Response).filter(|response| response.fully_parsed)?.error()?;
    let is_sound = matches!(Id::of(&error["code"]), Id::Integer(_)) && error["message"].is_string();
    judge!(is_sound, "an integer code and a string message", "{error}")
}
