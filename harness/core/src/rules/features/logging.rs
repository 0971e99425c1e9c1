//! Log messages.

use serde_json::Value;

use crate::catalogue::RuleId;
use crate::monitor::{RuleResult, Seen, SentRequest, WireRule};
use crate::rules::forms::on_message;
use crate::wire::keys;
use crate::wire::shape::LOG_LEVELS;

pub const RULES: &[WireRule] = &[
    on_message(RuleId::LoggingCapability, declared),
    on_message(RuleId::LoggingOptIn, opted_in),
    on_message(RuleId::LoggingRequestScoped, request_scoped),
    on_message(RuleId::LoggingLevelFilter, filtered),
];

const LOG: &str = "notifications/message";

fn declared(seen: &Seen<'_>) -> RuleResult {
    seen.params_of(LOG)?;
    judge!(seen.link.server_declares(&["logging"])?, "the `logging` capability", "a log message without it")
}

fn level_of(asked: &SentRequest) -> Option<&Value> {
    asked.message()?.meta().get(keys::LOG_LEVEL)
}

/// The requests that a log message could belong to. On stdio it does not say which.
fn candidates<'a>(seen: &Seen<'a>) -> Vec<&'a SentRequest> {
    match seen.stream_request() {
        Some(own) => vec![own],
        None => seen.receiver().requests.values().filter(|asked| !asked.is_answered).collect(),
    }
}

fn opted_in(seen: &Seen<'_>) -> RuleResult {
    if seen.params_of(LOG).is_none() {
        // A call that was answered with no level asked for, and so far no message, is the evidence.
        return seen
            .result_of("tools/call")
            .and(seen.asked)
            .filter(|asked| level_of(asked).is_none())
            .map(|_| Ok(()));
    }
    let is_asked = candidates(seen).into_iter().any(|asked| level_of(asked).is_some());
    judge!(is_asked, "log messages only for a request with a logLevel", "{}", seen.message.params())
}

fn request_scoped(seen: &Seen<'_>) -> RuleResult {
    let is_tagged = seen.params_of(LOG)?["_meta"].get(keys::SUBSCRIPTION_ID).is_some();
    let is_on_listen = is_tagged || seen.stream_request().is_some_and(|own| own.is("subscriptions/listen"));
    judge!(!is_on_listen, "log messages with their own request", "a log message on a listen stream")
}

fn filtered(seen: &Seen<'_>) -> RuleResult {
    let rank = |level: &Value| LOG_LEVELS.iter().position(|known| level == known);
    let level = &seen.params_of(LOG)?["level"];
    let least = match seen.revision.is_modern() {
        true => candidates(seen).into_iter().filter_map(|asked| rank(level_of(asked)?)).min(),
        false => {
            let set = seen
                .receiver()
                .requests
                .values()
                .filter(|asked| asked.is("logging/setLevel") && asked.is_sound);
            let latest = set.max_by_key(|asked| asked.entry.sequence).filter(|asked| asked.is_answered)?;
            rank(&latest.message()?.params()["level"])
        }
    };
    judge!(
        rank(level)? >= least?,
        format!("{} or above", LOG_LEVELS.get(least?)?),
        "a message at the level {level}"
    )
}
