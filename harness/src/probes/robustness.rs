//! Odd input that a server may refuse or ignore, but has to survive.

use mcprove_core::catalogue::RuleId;
use mcprove_core::violation::{CheckResult, skip};
use mcprove_core::wire::{Transport, message};
use mcprove_net::actor::Actor;
use mcprove_net::session::{BRIEFLY, Session, offer};
use mcprove_net::transport::{Chunking, Outgoing};
use serde_json::{Value, json};

use super::peer::Peer;
use super::probe::Probe;
use super::results::left_to_the_wire;
use super::transports::session_life::judge_next_session;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::JsonrpcResponseIdEcho, odd_ids, RuleId::SurvivesOddIds),
    probe!(RuleId::SurvivesInvalidRequest, no_requests, RuleId::SurvivesInvalidRequest),
    probe!(RuleId::SurvivesBadParams, params_of_wrong_type, RuleId::SurvivesBadParams),
    probe!(RuleId::SurvivesBadUtf8, bad_text, RuleId::SurvivesBadUtf8),
    probe!(RuleId::SurvivesDeepNesting, deep_nesting, RuleId::SurvivesDeepNesting),
    probe!(RuleId::SurvivesLargeMessage, large_message, RuleId::SurvivesLargeMessage),
    probe!(RuleId::SurvivesStrayResponse, stray_response, RuleId::SurvivesStrayResponse),
    probe!(RuleId::SurvivesBatch, batch, RuleId::SurvivesBatch),
    probe!(RuleId::SurvivesBadHeaders, wrong_media_types, RuleId::SurvivesBadHeaders),
    probe!(RuleId::SurvivesDisconnect, disconnect, RuleId::SurvivesDisconnect),
    probe!(RuleId::SurvivesOddOpening, second_handshake, RuleId::SurvivesOddOpening),
];

/// A request whose `_meta` holds these bytes as a value, which need not be JSON that we could build.
fn carrying(peer: &Peer, value: &[u8]) -> Outgoing {
    let request =
        peer.session.message(peer.session.sentinel_method(), json!({ "_meta": { "dev.mcprove/odd": "@" } }));
    let text = request.to_string();
    let (before, after) = text.split_once("\"@\"").unwrap_or_default();
    let headers = peer.session.with_derived_headers(Outgoing::json(request.clone())).headers;
    Outgoing { headers, ..Outgoing::raw([before.as_bytes(), value, after.as_bytes()].concat()) }
}

/// All are legal, so each must be answered, under the very same id. The largest is the last that JavaScript holds.
async fn odd_ids(peer: &Peer) -> CheckResult {
    let ids = [
        json!(0),
        json!(-1),
        json!(9_007_199_254_740_991_u64),
        json!(""),
        json!("9000000"),
        json!("mcprove é€"),
    ];
    let is_unused = |id: &Value| id != "" || !peer.context.memory.has_spent_empty_id.get();
    let ask = |id| peer.exchange(Outgoing::json(peer.sentinel_with("id", id)));
    futures_util::future::join_all(ids.into_iter().filter(is_unused).map(ask)).await;
    left_to_the_wire()
}

async fn no_requests(peer: &Peer) -> CheckResult {
    let ids = [Value::Null, json!(1.5), json!({})].map(|id| peer.sentinel_with("id", id));
    let others = [json!(7), Value::Null, json!([]), json!({}), peer.sentinel_with("jsonrpc", "1.0".into())];
    peer.send_for_survival(ids.into_iter().chain(others).map(Outgoing::json).collect::<Vec<_>>()).await
}

async fn params_of_wrong_type(peer: &Peer) -> CheckResult {
    let with = |method: &str, params: Value| {
        let mut request = peer.sentinel_with("params", params);
        request["method"] = method.into();
        Outgoing::json(request)
    };
    peer.send_for_survival([
        with("tools/list", json!([])),
        with("tools/call", Value::Null),
        with("resources/read", json!({})),
    ])
    .await
}

async fn bad_text(peer: &Peer) -> CheckResult {
    peer.send_for_survival([carrying(peer, b"\"\xff\xfe\""), carrying(peer, br#""\ud800""#)]).await
}

async fn deep_nesting(peer: &Peer) -> CheckResult {
    peer.send_for_survival([carrying(peer, ("[".repeat(2_000) + &"]".repeat(2_000)).as_bytes())]).await
}

async fn large_message(peer: &Peer) -> CheckResult {
    peer.send_for_survival([carrying(peer, json!("x".repeat(256 << 10)).to_string().as_bytes())]).await
}

async fn stray_response(peer: &Peer) -> CheckResult {
    peer.send_for_survival([Outgoing::json(message::success(&"mcprove-never-asked".into(), json!({})))]).await
}

async fn batch(peer: &Peer) -> CheckResult {
    let request = peer.session.message(peer.session.sentinel_method(), json!({}));
    peer.send_for_survival([Outgoing::json(json!([request]))]).await
}

async fn wrong_media_types(peer: &Peer) -> CheckResult {
    let request = || peer.session.sentinel();
    peer.send_for_survival([
        request().header("content-type", "text/plain"),
        request().header("accept", "text/html"),
    ])
    .await
}

/// Once with the body half sent, and once while a tool runs.
async fn disconnect(peer: &Peer) -> CheckResult {
    let halved = Outgoing { chunking: Chunking { cuts: vec![(9, BRIEFLY)] }, ..peer.session.sentinel() };
    let running = peer.slow_tool().await.ok().map(|trial| trial.call(&peer.session, trial.paced(BRIEFLY)));
    let calls: Vec<_> =
        [halved].into_iter().chain(running).map(|request| peer.session.send(request)).collect();
    tokio::time::sleep(Chunking::PAUSE).await;
    for running in calls.iter().skip(1) {
        running.until(BRIEFLY / 2, |reply| reply.head.is_some()).await.ok();
    }
    for call in calls.iter() {
        call.hang_up();
    }
    peer.send_for_survival([]).await
}

/// A legacy server may accept or refuse a second `initialize`, requests before the first, and one with no params.
async fn second_handshake(peer: &Peer) -> CheckResult {
    if peer.revision().is_modern() {
        return skip("2026-07-28 has no handshake");
    }
    let again = peer.session.request("initialize", offer(peer.revision().as_str(), &Actor::default()));
    let incomplete = |session: &Session| session.request("initialize", json!({}));
    if peer.is_stdio() {
        peer.send_reply_optional(incomplete(&peer.session)).await?;
        peer.send_reply_optional(again).await?;
        return peer
            .send_for_survival([Outgoing::json(message::notification(
                "notifications/initialized",
                Value::Null,
            ))])
            .await;
    }
    let unopened = peer.connect(Actor::default()).await?;
    unopened.send(unopened.request("tools/list", json!({}))).within(BRIEFLY).await.ok();
    if peer.session.transport() == Transport::Http {
        let failed = unopened.send(incomplete(&unopened)).within(BRIEFLY).await.unwrap_or_default();
        peer.session.close_opened_by(&failed).await;
        let next = peer.connect(Actor::default()).await?;
        judge_next_session(&next, "an `initialize` with no params").await?;
        peer.close_unless_shared(&next).await;
    }
    peer.send_for_survival([]).await
}
