//! `_meta`, and the statelessness that 2026-07-28 builds on it.

use futures_util::future::try_join_all;
use mcprove_core::catalogue::RuleId;
use mcprove_core::violation::{CheckResult, NotPassed, skip};
use mcprove_core::wire::{code, keys};
use mcprove_net::transport::{Outgoing, Reply};
use serde_json::json;

use crate::probes::peer::{Peer, at_unknown_version};
use crate::probes::probe::Probe;
use crate::probes::results::{has_code, has_status};

pub const PROBES: &[Probe] = &[
    probe!(RuleId::MetaRequestMissingRejected, missing_rejected, RuleId::SurvivesBadParams),
    probe!(RuleId::MetaRequestMissing400, missing_status, RuleId::SurvivesBadParams),
    probe!(RuleId::StatelessNoCarriedContext, no_carried_context, RuleId::SurvivesOddOpening),
    probe!(RuleId::StatelessInterleaving, interleaving),
];

/// The version stays, so that a dual-era server cannot take the request for a legacy one.
async fn without_capabilities(peer: &Peer) -> Result<Reply, NotPassed> {
    let method = peer.some_list().map_or("server/discover", |list| list.method());
    let mut request = peer.session.message(method, json!({}));
    request["params"]["_meta"] = json!({ keys::PROTOCOL_VERSION: peer.revision() });
    peer.exchange(Outgoing::json(request)).await
}

async fn missing_rejected(peer: &Peer) -> CheckResult {
    has_code(&without_capabilities(peer).await?, code::INVALID_PARAMS)
}

async fn missing_status(peer: &Peer) -> CheckResult {
    let reply = without_capabilities(peer).await?;
    if reply.is_refusal() { has_status(&reply, 400) } else { skip("the request was not rejected") }
}

/// A refused version must not stick to the connection, in either direction.
async fn no_carried_context(peer: &Peer) -> CheckResult {
    let method = peer.some_list()?.method();
    let refused = peer.ask(method, at_unknown_version()).await?;
    let served = peer.ask(method, json!({})).await?;
    ensure!(
        refused.is_refusal(),
        "the refusal of version 1999-01-01",
        "served with the version of earlier requests: {refused}"
    )?;
    ensure!(!served.is_refusal(), "a result, whatever the request before it named", "{served}")
}

async fn interleaving(peer: &Peer) -> CheckResult {
    let method = peer.some_list().map_or("server/discover", |list| list.method());
    let from = |name: &str| json!({ "_meta": { keys::CLIENT_INFO: { "name": name, "version": "1" } } });
    let replies =
        try_join_all(["mcprove-a", "mcprove-b", "mcprove-a"].map(|name| peer.ask(method, from(name))))
            .await?;
    for reply in replies {
        ensure!(!reply.is_refusal(), "a result for each of two clients", "{reply}")?;
    }
    Ok(())
}
