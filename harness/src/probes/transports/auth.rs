//! Authorization. The rules hold only where a server advertises OAuth; a static token gets one note.

use mcprove_core::catalogue::{Level, RuleId};
use mcprove_core::violation::{CheckResult, NotPassed, Violation, skip};
use mcprove_core::wire::message::items;
use mcprove_net::transport::{Outgoing, Reply};
use serde_json::Value;

use crate::probes::challenge::Challenge;
use crate::probes::peer::{Peer, has_status};
use crate::probes::probe::Probe;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::AuthFramework, framework, RuleId::SurvivesBadHeaders),
    probe!(RuleId::AuthMetadataServed, metadata_served),
    probe!(RuleId::AuthMetadataHeader, metadata_header),
    probe!(RuleId::AuthMetadataDiscoverable, metadata_discoverable),
    probe!(RuleId::AuthChallengeScope, challenge_scope),
    probe!(RuleId::AuthScopeNoOfflineAccess, no_offline_access),
    probe!(RuleId::AuthStatusCodes, missing_token),
    probe!(RuleId::AuthTokenValidated, token_validated),
    probe!(RuleId::AuthTokenInvalid401, invalid_token),
];

const NO_CREDENTIALS: &str = "the server serves requests without credentials";

/// The sentinel with none of the user's credentials. Headers that only route it stay.
fn without_credentials(peer: &Peer) -> Result<Outgoing, NotPassed> {
    let credentials =
        peer.session.link().http().map(|address| address.credentials.headers()).unwrap_or_default();
    if credentials.is_empty() {
        return skip(NO_CREDENTIALS);
    }
    Ok(credentials.keys().fold(peer.session.sentinel(), |request, name| request.without(name.as_str())))
}

async fn challenge(peer: &Peer) -> Result<Challenge, NotPassed> {
    let find = async {
        match peer.refusal_of(without_credentials(peer)?).await? {
            Some(reply) if reply.is_http_error() => Challenge::discover(&peer.session, reply).await,
            _ => skip(NO_CREDENTIALS),
        }
    };
    peer.context.challenge.get_or_init(|| find).await.clone()
}

async fn oauth(peer: &Peer) -> Result<Challenge, NotPassed> {
    let challenge = challenge(peer).await?;
    if challenge.advertises_oauth() { Ok(challenge) } else { skip("the server does not advertise OAuth") }
}

async fn framework(peer: &Peer) -> CheckResult {
    let violation =
        Violation::new("OAuth metadata, so that hosts can sign in by themselves", "a static credential");
    if challenge(peer).await?.advertises_oauth() {
        Ok(())
    } else {
        Err(NotPassed::Fail(violation.at_most(Level::Note)))
    }
}

async fn metadata_served(peer: &Peer) -> CheckResult {
    let challenge = oauth(peer).await?;
    let own = peer.supervisor().url()?.origin();
    let is_elsewhere = challenge.metadata_url().is_some_and(|pointed| pointed.origin() != own);
    match challenge.metadata {
        None if is_elsewhere => skip("the metadata is on another host, which mcprove does not contact"),
        None => ensure!(false, "protected resource metadata", "none is served"),
        Some(found) => ensure!(
            !items(&found["authorization_servers"]).is_empty(),
            "an entry in authorization_servers",
            "{found}"
        ),
    }
}

async fn metadata_header(peer: &Peer) -> CheckResult {
    let challenge = oauth(peer).await?;
    ensure!(
        challenge.parameter("resource_metadata").is_some(),
        "resource_metadata in the challenge",
        "{challenge}"
    )
}

async fn metadata_discoverable(peer: &Peer) -> CheckResult {
    let challenge = oauth(peer).await?;
    let is_found = challenge.parameter("resource_metadata").is_some() || challenge.metadata.is_some();
    ensure!(
        is_found,
        "resource_metadata in the challenge, or the well-known document",
        "neither; {challenge}"
    )
}

async fn challenge_scope(peer: &Peer) -> CheckResult {
    let challenge = oauth(peer).await?;
    ensure!(challenge.parameter("scope").is_some(), "a scope parameter", "{challenge}")
}

async fn no_offline_access(peer: &Peer) -> CheckResult {
    let challenge = oauth(peer).await?;
    let listed = challenge
        .metadata
        .iter()
        .flat_map(|found| items(&found["scopes_supported"]))
        .filter_map(Value::as_str);
    let demanded = challenge.parameter("scope").unwrap_or_default();
    let mut scopes = listed.chain(demanded.split(' '));
    ensure!(scopes.all(|scope| scope != "offline_access"), "only scopes of the resource", "offline_access")
}

async fn missing_token(peer: &Peer) -> CheckResult {
    has_status(&oauth(peer).await?.reply, 401)
}

async fn refusal_of_made_up_token(peer: &Peer) -> Result<Option<Reply>, NotPassed> {
    oauth(peer).await?;
    peer.refusal_of(without_credentials(peer)?.header("authorization", "Bearer mcprove-invalid")).await
}

async fn token_validated(peer: &Peer) -> CheckResult {
    let refusal = refusal_of_made_up_token(peer).await?;
    ensure!(refusal.is_some(), "a made-up token to be refused", "it was answered as the valid one is")
}

async fn invalid_token(peer: &Peer) -> CheckResult {
    match refusal_of_made_up_token(peer).await? {
        Some(refusal) => has_status(&refusal, 401),
        None => skip("the token was not refused"),
    }
}
