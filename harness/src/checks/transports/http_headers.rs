//! The version header, and the headers into which 2026-07-28 mirrors a request.

use serde_json::json;

use crate::{
    checks::{
        Check, Outcome,
        peer::{Peer, has_code, has_status},
        skip,
    },
    transport::{Outgoing, Reply},
    wire::{
        Revision, code,
        headers::{METHOD, NAME, PROTOCOL_VERSION, wrapped},
        keys,
    },
};

pub const CHECKS: &[Check] = &[
    probe!("http.version-header.default", version_default, "survives.bad-headers"),
    probe!("http.version-header.invalid-400", version_invalid, "survives.bad-headers"),
    probe!("http.version-header.mismatch", version_mismatch, "survives.bad-headers"),
    probe!("http.version-header.missing", version_missing, "survives.bad-headers"),
    probe!("http.header.missing-rejected", missing, "survives.bad-headers"),
    probe!("http.header.mismatch-rejected", mismatch, "survives.bad-headers"),
    probe!("http.header.invalid-chars-rejected", invalid_characters, "survives.bad-headers"),
    probe!("http.header.name-case", name_case),
    probe!("http.header.base64-decoded", base64_decoded, "survives.bad-headers"),
];

pub fn is_header_refusal(reply: &Reply) -> Outcome {
    let is_right = reply.has_status(400) && reply.error_code() == Some(code::HEADER_MISMATCH);
    ensure!(is_right, "status 400 with error -32020", "{reply}")
}

async fn version_default(peer: &Peer) -> Outcome {
    let reply = peer.exchange(peer.session.sentinel().without(PROTOCOL_VERSION)).await?;
    ensure!(!reply.is_http_error(), "the request to be served, as 2025-03-26 or as negotiated", "{reply}")
}

async fn version_invalid(peer: &Peer) -> Outcome {
    let is_modern = peer.revision().is_modern();
    let params =
        if is_modern { json!({ "_meta": { keys::PROTOCOL_VERSION: "1999-01-01" } }) } else { json!({}) };
    let request = peer.session.request(peer.session.sentinel_method(), params);
    let reply = peer.exchange(request.header(PROTOCOL_VERSION, "1999-01-01")).await?;
    has_status(&reply, 400)?;
    if is_modern { has_code(&reply, code::UNSUPPORTED_VERSION) } else { Ok(()) }
}

/// The header names the served version, so that no other refusal has a claim.
async fn version_mismatch(peer: &Peer) -> Outcome {
    let request =
        peer.session.request("server/discover", json!({ "_meta": { keys::PROTOCOL_VERSION: "2099-01-01" } }));
    is_header_refusal(&peer.exchange(request.header(PROTOCOL_VERSION, peer.revision().as_str())).await?)
}

async fn version_missing(peer: &Peer) -> Outcome {
    let reply = peer.exchange(peer.session.sentinel().without(PROTOCOL_VERSION)).await?;
    let serves_older = peer.profile().claimed.iter().any(|revision| *revision < Revision::V2025_06_18);
    match is_header_refusal(&reply) {
        Err(_) if serves_older || peer.refusal_of_handshake().await.is_err() => {
            skip("the server may serve clients that send no such header")
        }
        outcome => outcome,
    }
}

async fn missing(peer: &Peer) -> Outcome {
    is_header_refusal(&peer.exchange(peer.session.sentinel().without(METHOD)).await?)?;
    if peer.session.declares("tools") {
        is_header_refusal(&peer.exchange(peer.harmless_call().without(NAME)).await?)
    } else {
        Ok(())
    }
}

async fn mismatch(peer: &Peer) -> Outcome {
    let named =
        peer.session.declares("tools").then(|| peer.harmless_call().header(NAME, "mcprove_other_name"));
    let methods =
        ["tools/list", "Server/Discover"].map(|method| peer.session.sentinel().header(METHOD, method));
    for request in methods.into_iter().chain(named) {
        is_header_refusal(&peer.exchange(request).await?)?;
    }
    Ok(())
}

async fn invalid_characters(peer: &Peer) -> Outcome {
    let reply = peer.exchange(peer.session.sentinel().header(METHOD, &b"server/discover\xe9"[..])).await?;
    // The HTTP stack may refuse the byte before MCP sees it.
    if reply.response().is_none() { has_status(&reply, 400) } else { is_header_refusal(&reply) }
}

/// Every other request has its names in lower case.
async fn name_case(peer: &Peer) -> Outcome {
    let reply = peer.exchange(Outgoing { title_case: true, ..peer.session.sentinel() }).await?;
    ensure!(!reply.is_refusal(), "the same result with Mcp-Method as with mcp-method", "{reply}")
}

async fn base64_decoded(peer: &Peer) -> Outcome {
    peer.needs("tools")?;
    let reply =
        peer.exchange(peer.harmless_call().header(NAME, wrapped(crate::checks::peer::UNKNOWN_NAME))).await?;
    ensure!(reply.error_code() != Some(code::HEADER_MISMATCH), "a wrapped name to match the body", "{reply}")
}
