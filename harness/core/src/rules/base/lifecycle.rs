//! The handshake of the legacy revisions, and keeping to what it agreed.

use crate::catalogue::{Level, RuleId};
use crate::monitor::{RuleResult, Seen, WireRule, declares};
use crate::rules::forms::on_message;
use crate::violation::Violation;
use crate::wire::message::members;
use crate::wire::{Form, Kind, Message, Revision, Side, shape};

pub const RULES: &[WireRule] = &[
    on_message(RuleId::LifecycleInitializeResult, initialize_result),
    on_message(RuleId::LifecycleServerEarlyRequests, early_requests),
    on_message(RuleId::LifecycleVersionEcho, version_echo),
    on_message(RuleId::LifecycleNegotiatedRespected, negotiated),
    on_message(RuleId::LifecycleNegotiatedRespectedEarly, negotiated),
    on_message(RuleId::PingAnswered, ping_answered),
];

fn initialize_result(seen: &Seen<'_>) -> RuleResult {
    let result = seen.result_of("initialize")?;
    let missing =
        ["protocolVersion", "capabilities", "serverInfo"].into_iter().find(|key| result.get(key).is_none());
    judge!(missing.is_none(), "protocolVersion, capabilities and serverInfo", "no {}", missing?)
}

fn early_requests(seen: &Seen<'_>) -> RuleResult {
    if seen.result_of("initialize").is_some() {
        return Some(Ok(()));
    }
    let method = seen.of_kind(Kind::Request)?.method().filter(|method| *method != "ping")?;
    judge!(
        seen.link.is_initialized,
        "only pings before notifications/initialized",
        "a request for `{method}`"
    )
}

/// The failure, a counter-offer to a version that the server has claimed, is found when the session opens.
fn version_echo(seen: &Seen<'_>) -> RuleResult {
    (seen.result_of("initialize")?["protocolVersion"] == seen.request()?.params()["protocolVersion"])
        .then_some(Ok(()))
}

/// The side that has to have declared something for a method to be used, and what.
fn capability_behind(method: &str) -> Option<(Side, &'static [&'static str])> {
    Some(match method {
        "sampling/createMessage" => (Side::Client, &["sampling"]),
        "elicitation/create" => (Side::Client, &["elicitation"]),
        "roots/list" => (Side::Client, &["roots"]),
        "notifications/roots/list_changed" => (Side::Client, &["roots", "listChanged"]),
        "notifications/tools/list_changed" => (Side::Server, &["tools", "listChanged"]),
        "notifications/prompts/list_changed" => (Side::Server, &["prompts", "listChanged"]),
        "notifications/resources/list_changed" => (Side::Server, &["resources", "listChanged"]),
        "notifications/resources/updated" | "resources/subscribe" => {
            (Side::Server, &["resources", "subscribe"])
        }
        "tools/list" | "tools/call" => (Side::Server, &["tools"]),
        "prompts/list" | "prompts/get" => (Side::Server, &["prompts"]),
        "resources/list" | "resources/read" | "resources/templates/list" => (Side::Server, &["resources"]),
        "logging/setLevel" => (Side::Server, &["logging"]),
        _ => return None,
    })
}

fn negotiated(seen: &Seen<'_>) -> RuleResult {
    let method = seen.message.method()?;
    let from = seen.frame.from;
    let is_later = Revision::ALL
        .into_iter()
        .any(|later| later > seen.revision && shape::is_defined(later, method, from));
    if is_later && !shape::is_defined(seen.revision, method, from) && method != "server/discover" {
        return judge!(false, format!("only what {} has", seen.revision), "`{method}`, of a later revision");
    }
    let (owner, path) = capability_behind(method)?;
    let declared = seen.link.party(owner).capabilities.as_ref()?;
    if declares(declared, path) {
        return Some(Ok(()));
    }
    let actual = format!("`{method}`, though the {} did not declare {}", owner.name(), path.join("."));
    let violation = Violation::new("only declared capabilities", actual);
    // With the feature itself declared, the specification only describes the flag.
    Some(Err(if declares(declared, &path[..1]) { violation.at_most(Level::Should) } else { violation }))
}

fn ping_answered(seen: &Seen<'_>) -> RuleResult {
    seen.asked.filter(|asked| asked.is("ping") && asked.is_sound && seen.link.is_initialized)?;
    let is_odd =
        |request: &Message| members(request.params()).next().is_some() || seen.frame.form == Form::Batch;
    seen.request()
        .filter(|request| !is_odd(request) && seen.exchange.is_none_or(|exchange| exchange.is_accepted()))?;
    let is_empty = seen
        .result()
        .is_some_and(|result| members(result).all(|(key, _)| key == "_meta" || key == "resultType"));
    judge!(is_empty, "an empty result", "{}", seen.message.json)
}
