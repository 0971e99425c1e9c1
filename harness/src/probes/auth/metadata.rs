//! The challenge and the resource metadata, by which a client finds out how to log in.

use mcprove_core::catalogue::{Level, RuleId};
use mcprove_core::violation::{CheckResult, Violation, skip};
use mcprove_core::wire::message::items;
use mcprove_net::oauth::discovery::{canonical, covers_path};
use mcprove_net::oauth::is_loopback;
use serde_json::Value;
use url::Url;

use crate::probes::peer::Peer;
use crate::probes::probe::Probe;
use crate::probes::results::has_status;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::AuthFramework, framework, RuleId::SurvivesBadHeaders),
    probe!(RuleId::AuthChallengePresent, challenge_present),
    probe!(RuleId::AuthMetadataServed, metadata_served),
    probe!(RuleId::AuthMetadataResource, metadata_resource),
    probe!(RuleId::AuthMetadataHeader, metadata_header),
    probe!(RuleId::AuthMetadataDiscoverable, metadata_discoverable),
    probe!(RuleId::AuthChallengeScope, challenge_scope),
    probe!(RuleId::AuthScopeNoOfflineAccess, no_offline_access),
    probe!(RuleId::AuthStatusCodes, missing_token),
];

async fn framework(peer: &Peer) -> CheckResult {
    if peer.challenge().await?.advertises_oauth() {
        return Ok(());
    }
    let violation =
        Violation::new("OAuth metadata, so that hosts can sign in by themselves", "a static credential");
    Err(violation.at_most(Level::Note).into())
}

async fn challenge_present(peer: &Peer) -> CheckResult {
    let challenge = peer.challenge().await?;
    if !challenge.reply.has_status(401) {
        return skip("the refusal is no 401");
    } else if challenge.reply.header("www-authenticate").is_some_and(|value| !value.trim().is_empty()) {
        return Ok(());
    }
    // A client that has its credentials, or finds the well-known metadata, gets in all the same.
    let is_only_warning = peer.is_logged_in() || challenge.advertises_oauth();
    let violation = Violation::new("WWW-Authenticate, which says how to log in", challenge.reply.to_string());
    Err(Violation { is_only_warning, evidence: Vec::from_iter(challenge.reply.head), ..violation }.into())
}

async fn metadata_served(peer: &Peer) -> CheckResult {
    let challenge = peer.oauth_challenge().await?;
    let own = peer.supervisor().url()?.origin();
    let named = challenge.parameters.resource_metadata.and_then(|text| Url::parse(&text).ok());
    match challenge.metadata {
        None if named.is_some_and(|named| named.origin() != own) => {
            skip("the metadata is on another host, which this rule does not contact")
        }
        None => ensure!(false, "protected resource metadata", "none is served"),
        Some(found) => {
            ensure!(
                !items(&found["authorization_servers"]).is_empty(),
                "an entry in authorization_servers",
                "{found}"
            )
        }
    }
}

/// A server that is tried on loopback may rightly name its public origin, so there only the path counts.
async fn metadata_resource(peer: &Peer) -> CheckResult {
    let Some(metadata) = peer.oauth_challenge().await?.metadata else { return skip("there is no metadata") };
    let own = peer.supervisor().url()?;
    let named = &metadata["resource"];
    let resource = named.as_str().and_then(|text| Url::parse(text).ok());
    match resource {
        Some(url)
            if url.origin() != own.origin()
                && is_loopback(&own)
                && !is_loopback(&url)
                && !covers_path(&url, &own) =>
        {
            skip("the metadata is for a public URL, which this address may stand behind")
        }
        _ => {
            let is_same_host = |url: &Url| url.origin() == own.origin() || is_loopback(&own);
            let covers = resource
                .is_some_and(|url| is_same_host(&url) && covers_path(&url, &own) && url.fragment().is_none());
            ensure!(covers, format!("the resource {}", canonical(&own)), "the resource {named}")
        }
    }
}

async fn metadata_header(peer: &Peer) -> CheckResult {
    let challenge = peer.oauth_challenge().await?;
    ensure!(
        challenge.parameters.resource_metadata.is_some(),
        "resource_metadata in the challenge",
        "{challenge}"
    )
}

async fn metadata_discoverable(peer: &Peer) -> CheckResult {
    let challenge = peer.oauth_challenge().await?;
    let is_found = challenge.parameters.resource_metadata.is_some() || challenge.metadata.is_some();
    ensure!(
        is_found,
        "resource_metadata in the challenge, or the well-known document",
        "neither; {challenge}"
    )
}

async fn challenge_scope(peer: &Peer) -> CheckResult {
    let challenge = peer.oauth_challenge().await?;
    ensure!(!challenge.parameters.scopes.is_empty(), "a scope parameter", "{challenge}")
}

async fn no_offline_access(peer: &Peer) -> CheckResult {
    let challenge = peer.oauth_challenge().await?;
    let listed = challenge
        .metadata
        .iter()
        .flat_map(|found| items(&found["scopes_supported"]))
        .filter_map(Value::as_str);
    let mut scopes = listed.chain(challenge.parameters.scopes.iter().map(String::as_str));
    ensure!(scopes.all(|scope| scope != "offline_access"), "only scopes of the resource", "offline_access")
}

async fn missing_token(peer: &Peer) -> CheckResult {
    has_status(&peer.oauth_challenge().await?.reply, 401)
}
