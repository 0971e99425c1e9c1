//! JSON-RPC as MCP narrows it: envelopes, ids and who answers what.

use mcprove_core::catalogue::RuleId;
use mcprove_core::transcript::Entry;
use mcprove_core::violation::{Cause, CheckResult, Violation, skip};
use mcprove_core::wire::{Side, Transport, code, message};
use mcprove_net::session::{CallOutcome, GRACE};
use mcprove_net::transport::{Outgoing, Wait};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::probes::peer::Peer;
use crate::probes::probe::Probe;
use crate::probes::results::{has_code, left_to_the_wire};

pub const PROBES: &[Probe] = &[
    probe!(RuleId::JsonrpcNotificationNoResponse, unknown_notification, RuleId::SurvivesUnknownNotification),
    probe!(RuleId::JsonrpcMethodNotFound, unknown_method, RuleId::SurvivesUnknownMethod),
    probe!(RuleId::JsonrpcInvalidParams, invalid_params, RuleId::SurvivesBadParams),
    probe!(RuleId::JsonrpcBatchReceived, batch, RuleId::SurvivesBatch),
    probe!(RuleId::JsonrpcParseError, broken_json, RuleId::SurvivesBrokenJson),
    probe!(RuleId::JsonrpcInvalidRequest, invalid_request, RuleId::SurvivesInvalidRequest),
];

async fn unknown_notification(peer: &Peer) -> CheckResult {
    peer.session.notify("notifications/mcprove/unknown", json!({})).await.any_reply()?;
    left_to_the_wire()
}

async fn unknown_method(peer: &Peer) -> CheckResult {
    let reply = peer.ask("mcprove/unknown", json!({})).await?;
    if reply.response().is_none() {
        skip("the refusal was no JSON-RPC")
    } else {
        has_code(&reply, code::METHOD_NOT_FOUND)
    }
}

/// MCP asks for no reply to unreadable input, so only a wrong code is worth a note.
async fn expect_code_if_any(peer: &Peer, input: Outgoing, wanted: i64) -> CheckResult {
    match peer.send_reply_optional(input).await?.filter(|reply| reply.error_code().is_some()) {
        Some(reply) => has_code(&reply, wanted),
        None => skip("the server sent no JSON-RPC error, which MCP allows"),
    }
}

async fn invalid_params(peer: &Peer) -> CheckResult {
    peer.needs("tools")?;
    expect_code_if_any(peer, peer.session.request("tools/call", json!({ "name": 7 })), code::INVALID_PARAMS)
        .await
}

async fn broken_json(peer: &Peer) -> CheckResult {
    expect_code_if_any(peer, Outgoing::raw(r#"{"jsonrpc":"2.0","id":"#), code::PARSE_ERROR).await
}

async fn invalid_request(peer: &Peer) -> CheckResult {
    let request = peer.sentinel_with("method", 7.into());
    expect_code_if_any(peer, Outgoing::json(request), code::INVALID_REQUEST).await
}

async fn batch(peer: &Peer) -> CheckResult {
    // Most SDKs drop a batch in silence, so it gets a part of the timeout, and more on a slow server.
    let start = Instant::now();
    peer.exchange(peer.session.sentinel()).await?;
    let mut session = peer.session.clone();
    session.timeout = session.timeout.min(session.timeout.mul_f64(0.3) + start.elapsed() * 3);
    let since = peer.recorder().position();
    let requests = [session.message("ping", json!({})), session.message("ping", json!({}))];
    let batch =
        [&requests[..], &[message::notification("notifications/mcprove/unknown", json!({}))]].concat();
    let expected = "a result for each request of the batch";
    let first = match session.call(Outgoing::json(batch.into()).waiting_for(Wait::Lengthy)).await {
        CallOutcome::Slow(_) | CallOutcome::Dropped(_) => {
            return Err(Violation::new(expected, "silence, while a later request was answered")
                .caused_by(Cause::NoReply)
                .into());
        }
        outcome => outcome.decisive()?,
    };
    // The responses may come as one array, or one by one.
    let may_follow = !first.is_refusal() && (session.transport() != Transport::Http || first.is_stream());
    let answers = |request: &Value, entry: &Entry| {
        let from_server = entry.frame().filter(|frame| frame.from == Side::Server);
        from_server.is_some_and(|frame| {
            frame.messages.iter().any(|sent| sent.json["id"] == request["id"] && sent.result().is_some())
        })
    };
    let deadline = Instant::now() + session.timeout;
    for request in &requests {
        let is_answered =
            || peer.recorder().kept().iter().any(|entry| entry.sequence > since && answers(request, entry));
        while may_follow && !is_answered() && Instant::now() < deadline {
            tokio::time::sleep(GRACE).await;
        }
        ensure!(is_answered(), expected, "{first}")?;
    }
    Ok(())
}
