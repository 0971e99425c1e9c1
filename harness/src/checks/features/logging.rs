//! Log messages.

use serde_json::{Value, json};

use crate::{
    checks::{
        Check, Outcome, on_message,
        peer::{Peer, left_to_the_wire},
    },
    monitor::{Asked, Judged, Seen},
    wire::{code, keys, shape::LOG_LEVELS},
};

pub const CHECKS: &[Check] = &[
    on_message("logging.capability", declared),
    on_message("logging.opt-in", opted_in),
    on_message("logging.request-scoped", request_scoped),
    on_message("logging.level.filter", filtered),
    probe!("logging.level.filter", call_with_level, Calling, "survives.tool-calls"),
    probe!("logging.set-level.invalid", set_invalid_level, "survives.bad-params"),
    probe!("logging.level.invalid", request_invalid_level, "survives.bad-params"),
];

const LOG: &str = "notifications/message";

fn declared(seen: &Seen<'_>) -> Judged {
    seen.params_of(LOG)?;
    judge!(seen.link.server_declares(&["logging"])?, "the `logging` capability", "a log message without it")
}

fn level_of(asked: &Asked) -> Option<&Value> {
    asked.message()?.meta().get(keys::LOG_LEVEL)
}

/// The requests that a log message could belong to. On stdio it does not say which.
fn candidates<'a>(seen: &Seen<'a>) -> Vec<&'a Asked> {
    match seen.stream_request() {
        Some(own) => vec![own],
        None => seen.receiver().requests.values().filter(|asked| !asked.is_answered).collect(),
    }
}

fn opted_in(seen: &Seen<'_>) -> Judged {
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

fn request_scoped(seen: &Seen<'_>) -> Judged {
    let is_tagged = seen.params_of(LOG)?["_meta"].get(keys::SUBSCRIPTION_ID).is_some();
    let is_on_listen = is_tagged || seen.stream_request().is_some_and(|own| own.is("subscriptions/listen"));
    judge!(!is_on_listen, "log messages with their own request", "a log message on a listen stream")
}

fn filtered(seen: &Seen<'_>) -> Judged {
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

async fn call_with_level(peer: &Peer) -> Outcome {
    peer.needs("logging")?;
    let mentions_logs =
        |trial: &&crate::checks::trial::Trial| trial.tool.to_string().to_lowercase().contains("log");
    let trials = peer.trials().await?.iter().filter(|trial| trial.succeeded()).filter(mentions_logs);
    if !peer.revision().is_modern() {
        peer.ask("logging/setLevel", json!({ "level": "info" })).await?;
    }
    for trial in trials.take(3).collect::<Vec<_>>() {
        let mut params = trial.params(trial.arguments.clone());
        if peer.revision().is_modern() {
            params["_meta"][keys::LOG_LEVEL] = "info".into();
        }
        peer.call(trial, peer.session.request("tools/call", params)).await?;
    }
    left_to_the_wire()
}

async fn set_invalid_level(peer: &Peer) -> Outcome {
    peer.needs("logging")?;
    peer.expect_error("logging/setLevel", json!({ "level": "mcprove" }), code::INVALID_PARAMS).await
}

async fn request_invalid_level(peer: &Peer) -> Outcome {
    peer.needs("logging")?;
    let method = peer.some_list()?.method();
    peer.expect_error(method, json!({ "_meta": { keys::LOG_LEVEL: "mcprove" } }), code::INVALID_PARAMS).await
}
