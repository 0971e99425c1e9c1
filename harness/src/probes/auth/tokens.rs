//! Tokens that a server must refuse. Each differs in one thing from a token that it takes.

use mcprove_core::catalogue::RuleId;
use mcprove_core::violation::{CheckResult, NotPassed, inconclusive, skip};
use mcprove_net::oauth::jwt::{Jwt, now};
use mcprove_net::transport::Outgoing;
use serde_json::{Value, json};

use super::challenge::with_token;
use crate::probes::peer::Peer;
use crate::probes::probe::Probe;
use crate::probes::results::has_status;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::AuthTokenValidated, made_up),
    probe!(RuleId::AuthTokenInvalid401, refusals_are_401),
    probe!(RuleId::AuthTokenSignature, signature),
    probe!(RuleId::AuthTokenLifetime, lifetime),
    probe!(RuleId::AuthTokenIssuer, other_issuer),
    probe!(RuleId::AuthTokenAudience, audience),
    probe!(RuleId::AuthTokenNotInQuery, in_query),
];

pub const MADE_UP: &str = "mcprove-invalid";
const OTHER_RESOURCE: &str = "https://other.mcprove.invalid/mcp";
/// Far past any allowance for clocks that differ, in seconds.
const HOUR: u64 = 3_600;

/// `what` completes "a token that".
async fn is_refused(peer: &Peer, what: &str, token: &str) -> CheckResult {
    if peer.refusal_of_token(token).await?.is_some() {
        return Ok(());
    }
    Err(peer
        .violation("status 401", format!("a token that {what} was served"))
        .at_places([what.to_owned()])
        .into())
}

/// A server that takes anything has one fault, and not one for each kind of token.
async fn needs_validation(peer: &Peer) -> CheckResult {
    if peer.refusal_of_token(MADE_UP).await?.is_some() { Ok(()) } else { skip("see auth.token.validated") }
}

/// Signs a token for each change, once one with no change has been served.
async fn changed_claims_are_refused(peer: &Peer, changes: &[(&str, Value)]) -> CheckResult {
    let unchanged = peer.minted(json!({})).await?;
    needs_validation(peer).await?;
    if let Some(refusal) = peer.refusal_of_token(&unchanged).await? {
        return Err(inconclusive(format!("a second good token was answered with {refusal}")));
    }
    for (what, change) in changes {
        is_refused(peer, what, &peer.minted(change.clone()).await?).await?;
    }
    Ok(())
}

async fn made_up(peer: &Peer) -> CheckResult {
    is_refused(peer, "was made up", MADE_UP).await
}

fn expired() -> Value {
    json!({ "iat": now() - 2 * HOUR, "exp": now() - HOUR })
}

async fn refusals_are_401(peer: &Peer) -> CheckResult {
    let mut result = skip("the token was not refused");
    for token in [MADE_UP.to_owned()].into_iter().chain(peer.minted(expired()).await) {
        if let Some(refusal) = peer.refusal_of_token(&token).await? {
            result = Ok(has_status(&refusal, 401)?);
        }
    }
    result
}

async fn signature(peer: &Peer) -> CheckResult {
    let Some(good) = Jwt::parse(&peer.good_token().await?) else { return skip("the token is no JWT") };
    needs_validation(peer).await?;
    let changed = |change: &dyn Fn(&mut Jwt)| {
        let mut token = good.clone();
        change(&mut token);
        token.encode()
    };
    // To a verifier, any other bytes are the signature of another key.
    let sign_with_other_key = |token: &mut Jwt| token.signature.reverse();
    let forgeries = [
        ("has another signature", changed(&sign_with_other_key)),
        ("has an altered claim", changed(&|token| token.claims["jti"] = "mcprove-altered".into())),
        (
            "is signed with an unknown key",
            changed(&|token| {
                token.header["kid"] = "mcprove-unknown".into();
                sign_with_other_key(token);
            }),
        ),
        (
            "has `alg: none`",
            changed(&|token| {
                token.header["alg"] = "none".into();
                token.signature.clear();
            }),
        ),
    ];
    for (what, token) in forgeries {
        is_refused(peer, what, &token).await?;
    }
    Ok(())
}

async fn lifetime(peer: &Peer) -> CheckResult {
    let early = json!({ "nbf": now() + HOUR, "exp": now() + 2 * HOUR });
    changed_claims_are_refused(
        peer,
        &[("expired an hour ago", expired()), ("is valid only in an hour", early)],
    )
    .await
}

async fn other_issuer(peer: &Peer) -> CheckResult {
    let good = Jwt::parse(&peer.good_token().await?);
    let own = good.as_ref().and_then(|token| token.claims["iss"].as_str()).unwrap_or_default();
    let changes = [
        ("names another issuer", json!({ "iss": "https://issuer.mcprove.invalid" })),
        ("names an issuer that only begins like the right one", json!({ "iss": format!("{own}0") })),
    ];
    changed_claims_are_refused(peer, &changes).await
}

async fn audience(peer: &Peer) -> CheckResult {
    let good = Jwt::parse(&peer.good_token().await?);
    if !peer.authorizer().is_some_and(|authorizer| authorizer.can_mint()) {
        return audience_by_login(peer).await;
    }
    let own = good.iter().flat_map(Jwt::audiences).next().unwrap_or_default();
    let changes = [
        ("is for another service", json!({ "aud": OTHER_RESOURCE })),
        ("has no audience", json!({ "aud": null })),
        (
            "is for a service whose name only begins like this one's",
            json!({ "aud": format!("{}-other", own.trim_end_matches('/')) }),
        ),
    ];
    changed_claims_are_refused(peer, &changes).await
}

/// Logs in once more, for another resource. An issuer may ignore that, so only the token's own word convicts the server.
async fn audience_by_login(peer: &Peer) -> CheckResult {
    let no_token = || NotPassed::Skip("it takes a token for another resource; see ${issuer}".into());
    let credentials = peer.authorizer().ok_or_else(no_token)?.credentials(None);
    let server = peer.supervisor().url()?;
    let login = async { credentials.token_for(&server, OTHER_RESOURCE).await.ok().flatten() };
    let token = peer.context.memory.foreign_token.get_or_init(|| login).await.clone().ok_or_else(no_token)?;
    needs_validation(peer).await?;
    match is_refused(peer, "is for another service", &token).await {
        Err(NotPassed::Fail(_))
            if Jwt::parse(&token).is_none_or(|token| token.audiences() != [OTHER_RESOURCE]) =>
        {
            Err(no_token())
        }
        result => result,
    }
}

async fn in_query(peer: &Peer) -> CheckResult {
    // A URL is logged on its way, so only a token that is worth nothing goes into one that leaves this machine.
    let token = match peer.minted(json!({})).await {
        Err(NotPassed::Skip(_)) if mcprove_net::oauth::is_loopback(&peer.supervisor().url()?) => {
            peer.good_token().await?
        }
        minted => minted?,
    };
    let in_url = |request| Outgoing {
        query: Some(("access_token", token.clone())),
        ..with_token(&peer.session, request, None)
    };
    ensure!(
        peer.refusal_when(&in_url).await?.is_some(),
        "status 401",
        "a request with its token only in the URL was served"
    )
}
