//! What belongs to one user, tried with no token and with another user's: a session, a task, a request's state.

use http::Method;
use mcprove_core::catalogue::RuleId;
use mcprove_core::violation::{CheckResult, NotPassed, inconclusive, skip};
use mcprove_core::wire::Transport;
use mcprove_net::actor::Actor;
use mcprove_net::oauth::jwt::Jwt;
use mcprove_net::session::{BRIEFLY, Session};
use mcprove_net::transport::{Outgoing, Retry, Wait};
use serde_json::json;

use super::challenge::{fares_alike, holder_of, with_token};
use super::tokens::MADE_UP;
use crate::probes::patterns::round_trips::waiting_call;
use crate::probes::patterns::task_client::TaskClient;
use crate::probes::peer::{Peer, guarded_call};
use crate::probes::probe::Probe;
use crate::probes::refusals::GuardedRequest;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::AuthSessionTokenRequired, token_required),
    probe!(RuleId::AuthSessionOwner, session_owner),
    probe!(RuleId::AuthSessionRefreshed, refreshed),
    probe!(RuleId::TasksIsolation, task_owner, Calling, RuleId::SurvivesToolCalls),
    probe!(RuleId::TasksExtensionOwner, task_owner, Calling, RuleId::SurvivesToolCalls),
    probe!(RuleId::AuthStateOwner, state_owner, Calling, RuleId::SurvivesToolCalls),
];

/// The token of a second user, whom the server serves too.
async fn second_token(peer: &Peer) -> Result<String, NotPassed> {
    const NOBODY: &str = "it takes a second user; see ${issuer}, --oauth-user and --second-token";
    let named =
        peer.authorizer().and_then(|authorizer| Some((authorizer, authorizer.options().users.get(1)?)));
    let token = match (peer.supervisor().expanded.second_token()?, named) {
        (Some(given), _) => given,
        (_, Some((authorizer, user))) => {
            let session = peer.open(Actor { user: Some(user.clone()), ..Actor::default() }).await?;
            session.call(peer.harmless_call()).await;
            session.close().await;
            authorizer
                .credentials(Some(user))
                .access_token()
                .ok_or_else(|| inconclusive(format!("{user} did not log in")))?
        }
        _ => match peer.minted(json!({ "sub": "ben" })).await {
            Err(NotPassed::Skip(_)) => return skip(NOBODY),
            minted => minted?,
        },
    };
    let first = peer.good_token().await?;
    let subject = |token: &str| Jwt::parse(token).map_or(token.into(), |token| token.claims["sub"].clone());
    if subject(&token) == subject(&first) {
        return Err(inconclusive("the second token is the same user's"));
    }
    match peer.refusal_of_token(&token).await? {
        Some(refusal) => Err(inconclusive(format!("the second user is refused altogether, with {refusal}"))),
        None => Ok(token),
    }
}

/// A session of the first user's that a probe may lose.
async fn own_session(peer: &Peer) -> Result<Session, NotPassed> {
    peer.good_token().await?;
    let shared_id = peer.session.link().session_id();
    if shared_id.is_none() && peer.session.transport() != Transport::Sse {
        return skip("the server issues no session ids");
    }
    let session = peer.open(Actor::default()).await?;
    if shared_id.is_some() && session.link().session_id() == shared_id {
        skip("all clients share one session")
    } else {
        Ok(session)
    }
}

/// Fails if the session serves a request of any kind with this token. `what` completes "with".
async fn is_closed_to(peer: &Peer, session: &Session, token: Option<&str>, what: &str) -> CheckResult {
    let send =
        async |request| guarded_call(session, Outgoing { retry: Retry::InSameSession, ..request }).await;
    let served = |method: &Method| {
        let actual = format!("a {method} with the session's id and {what} was served");
        Err(peer.violation("a refusal", actual).at_places([method.to_string()]).into())
    };
    let guarded = peer.oauth_challenge().await?.guarded;
    let request = || match peer.some_list() {
        Ok(list) if guarded != GuardedRequest::ToolCall => session.request(list.method(), json!({})),
        _ => session.request(
            "tools/call",
            peer.harmless_call().message().map(|call| call.params().clone()).unwrap_or_default(),
        ),
    };
    let control = send(request()).await?;
    if control.is_http_error() {
        return Err(inconclusive(format!("the session's own user got {control}")));
    } else if fares_alike(&send(with_token(session, request(), token)).await?, &control) {
        return served(&Method::POST);
    } else if session.transport() == Transport::Sse || guarded != GuardedRequest::Opening {
        return Ok(());
    }
    let stream = Outgoing::bodiless(Method::GET).waiting_for(Wait::Head(BRIEFLY));
    if send(with_token(session, stream, token))
        .await
        .is_ok_and(|reply| reply.is_stream() && !reply.is_http_error())
    {
        return served(&Method::GET);
    }
    // Some servers answer every DELETE with 200, so it counts only if the session is gone.
    if !send(with_token(session, Outgoing::bodiless(Method::DELETE), token)).await?.is_http_error() {
        let failure = served(&Method::DELETE);
        if send(request()).await?.is_http_error() {
            return failure;
        }
    }
    Ok(())
}

async fn token_required(peer: &Peer) -> CheckResult {
    let session = own_session(peer).await?;
    let mut result = is_closed_to(peer, &session, None, "no token").await;
    if result.is_ok() && peer.refusal_of_token(MADE_UP).await?.is_some() {
        result = is_closed_to(peer, &session, Some(MADE_UP), "a made-up token").await;
    }
    session.close().await;
    result
}

async fn session_owner(peer: &Peer) -> CheckResult {
    let token = second_token(peer).await?;
    let session = own_session(peer).await?;
    let result = is_closed_to(peer, &session, Some(&token), "another user's token").await;
    session.close().await;
    result
}

async fn refreshed(peer: &Peer) -> CheckResult {
    let token = peer.minted(json!({})).await?;
    let session = own_session(peer).await?;
    let control = guarded_call(&session, session.sentinel()).await;
    let request =
        Outgoing { retry: Retry::InSameSession, ..with_token(&session, session.sentinel(), Some(&token)) };
    let reply = guarded_call(&session, request).await;
    // The evidence is taken before the session's end can crowd it out.
    let result = match (reply, control) {
        (Ok(reply), Ok(control)) if fares_alike(&reply, &control) => Ok(()),
        (Ok(reply), Ok(_)) => Err(peer.violation("the session to go on", reply.to_string()).into()),
        (Err(no_reply), _) | (_, Err(no_reply)) => Err(no_reply),
    };
    session.close().await;
    result
}

async fn task_owner(peer: &Peer) -> CheckResult {
    let owner = TaskClient::on(peer, &peer.session)?;
    let token = second_token(peer).await?;
    let id = owner.start().await?;
    let session = peer.open(holder_of(&token)).await?;
    let other = TaskClient::on(peer, &session)?;
    let mut result = Ok(());
    for method in ["tasks/get", "tasks/list", "tasks/cancel"] {
        let reply = guarded_call(&other.session, other.request(method, &id)).await?;
        let is_served = reply.result().is_some_and(|shown| match method {
            // An extension's server may acknowledge whatever it is asked to cancel.
            "tasks/cancel" => shown.get("status").is_some(),
            _ => shown.to_string().contains(&id),
        });
        if is_served && result.is_ok() {
            result =
                Err(peer.violation("a refusal", format!("`{method}` served another user's task")).into());
        }
    }
    session.close().await;
    owner.get(&id).await?;
    owner.ask("tasks/cancel", &id).await?;
    result
}

async fn state_owner(peer: &Peer) -> CheckResult {
    let token = second_token(peer).await?;
    let waiting = waiting_call(peer, |asked| asked["requestState"].is_string()).await?;
    let session = &waiting.session;
    let foreign = guarded_call(
        session,
        with_token(session, session.request("tools/call", waiting.retry.clone()), Some(&token)),
    )
    .await?;
    // State that holds nothing of the user's may be anybody's, which cannot be seen from outside.
    let violation = peer.violation(
        "a refusal, if the state affects access",
        format!("another user went on with it: {foreign}"),
    );
    if !foreign.is_refusal() && foreign.result().is_some_and(|result| result["resultType"] == "complete") {
        return Err(violation.at_most(mcprove_core::catalogue::Level::Should).into());
    }
    let own = waiting.retry().await?;
    if own.result().is_some() { Ok(()) } else { Err(inconclusive(format!("its own user got {own}"))) }
}
