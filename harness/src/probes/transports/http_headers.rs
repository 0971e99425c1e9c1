//! The version header, and the headers into which 2026-07-28 mirrors a request.

use mcprove_core::catalogue::{Level, RuleId};
use mcprove_core::violation::{CheckResult, skip};
use mcprove_core::wire::headers::{METHOD, NAME, PROTOCOL_VERSION, wrapped};
use mcprove_core::wire::{Revision, code, keys};
use mcprove_net::transport::{Outgoing, Reply};
use serde_json::json;

use crate::probes::peer::{Peer, UNKNOWN_NAME, UNKNOWN_VERSION, at_unknown_version};
use crate::probes::probe::Probe;
use crate::probes::results::{at_most, has_code, has_status};

pub const PROBES: &[Probe] = &[
    probe!(RuleId::HttpVersionHeaderDefault, version_default, RuleId::SurvivesBadHeaders),
    probe!(RuleId::HttpVersionHeaderInvalid400, version_invalid, RuleId::SurvivesBadHeaders),
    probe!(RuleId::HttpVersionHeaderMismatch, version_mismatch, RuleId::SurvivesBadHeaders),
    probe!(RuleId::HttpVersionHeaderMissing, version_missing, RuleId::SurvivesBadHeaders),
    probe!(RuleId::HttpHeaderMissingRejected, missing, RuleId::SurvivesBadHeaders),
    probe!(RuleId::HttpHeaderMismatchRejected, mismatch, RuleId::SurvivesBadHeaders),
    probe!(RuleId::HttpHeaderInvalidCharsRejected, invalid_characters, RuleId::SurvivesBadHeaders),
    probe!(RuleId::HttpHeaderNameCase, name_case),
    probe!(RuleId::HttpHeaderBase64Decoded, base64_decoded, RuleId::SurvivesBadHeaders),
];

pub fn is_header_refusal(reply: &Reply) -> CheckResult {
    let is_right = reply.has_status(400) && reply.error_code() == Some(code::HEADER_MISMATCH);
    mild_for_an_intermediary(reply, ensure!(is_right, "status 400 with error -32020", "{reply}"))
}

/// An intermediary may refuse a header with a status alone.
fn mild_for_an_intermediary(reply: &Reply, result: CheckResult) -> CheckResult {
    if reply.has_status(400) && reply.error_code().is_none() {
        at_most(Level::Should, result)
    } else {
        result
    }
}

async fn version_default(peer: &Peer) -> CheckResult {
    let reply = peer.exchange(peer.session.sentinel().without(PROTOCOL_VERSION)).await?;
    ensure!(!reply.is_http_error(), "the request to be served, as 2025-03-26 or as negotiated", "{reply}")
}

async fn version_invalid(peer: &Peer) -> CheckResult {
    let is_modern = peer.revision().is_modern();
    let params = if is_modern { at_unknown_version() } else { json!({}) };
    let request = peer.session.request(peer.session.sentinel_method(), params);
    let reply = peer.exchange(request.header(PROTOCOL_VERSION, UNKNOWN_VERSION)).await?;
    has_status(&reply, 400)?;
    if is_modern {
        mild_for_an_intermediary(&reply, has_code(&reply, code::UNSUPPORTED_VERSION))
    } else {
        Ok(())
    }
}

/// The body's version is unsupported too, and the specification does not say which fault comes first.
async fn version_mismatch(peer: &Peer) -> CheckResult {
    let request =
        peer.session.request("server/discover", json!({ "_meta": { keys::PROTOCOL_VERSION: "2099-01-01" } }));
    let reply = peer.exchange(request.header(PROTOCOL_VERSION, peer.revision().as_str())).await?;
    if reply.error_code() == Some(code::UNSUPPORTED_VERSION) {
        has_status(&reply, 400)
    } else {
        is_header_refusal(&reply)
    }
}

async fn version_missing(peer: &Peer) -> CheckResult {
    let reply = peer.exchange(peer.session.sentinel().without(PROTOCOL_VERSION)).await?;
    let serves_older = peer.profile().claimed.iter().any(|revision| *revision < Revision::V2025_06_18);
    match is_header_refusal(&reply) {
        Err(_) if serves_older || peer.refusal_of_handshake().await.is_err() => {
            skip("the server may serve clients that send no such header")
        }
        outcome => outcome,
    }
}

async fn missing(peer: &Peer) -> CheckResult {
    is_header_refusal(&peer.exchange(peer.session.sentinel().without(METHOD)).await?)?;
    if peer.session.declares("tools") {
        is_header_refusal(&peer.exchange(peer.harmless_call().without(NAME)).await?)
    } else {
        Ok(())
    }
}

async fn mismatch(peer: &Peer) -> CheckResult {
    let named =
        peer.session.declares("tools").then(|| peer.harmless_call().header(NAME, "mcprove_other_name"));
    let methods =
        ["tools/list", "Server/Discover"].map(|method| peer.session.sentinel().header(METHOD, method));
    for request in methods.into_iter().chain(named) {
        is_header_refusal(&peer.exchange(request).await?)?;
    }
    Ok(())
}

async fn invalid_characters(peer: &Peer) -> CheckResult {
    let reply = peer.exchange(peer.session.sentinel().header(METHOD, &b"server/discover\xe9"[..])).await?;
    // The HTTP stack may refuse the byte before MCP sees it.
    if reply.response().is_none() { has_status(&reply, 400) } else { is_header_refusal(&reply) }
}

/// Every other request has its names in lower case.
async fn name_case(peer: &Peer) -> CheckResult {
    let reply = peer.exchange(Outgoing { title_case: true, ..peer.session.sentinel() }).await?;
    ensure!(!reply.is_refusal(), "the same result with Mcp-Method as with mcp-method", "{reply}")
}

async fn base64_decoded(peer: &Peer) -> CheckResult {
    peer.needs("tools")?;
    let reply = peer.exchange(peer.harmless_call().header(NAME, wrapped(UNKNOWN_NAME))).await?;
    ensure!(reply.error_code() != Some(code::HEADER_MISMATCH), "a wrapped name to match the body", "{reply}")
}
