//! A token with too little scope.

use mcprove_core::arguments::names::is_marked_read_only;
use mcprove_core::catalogue::{Level, RuleId};
use mcprove_core::violation::{CheckResult, NotPassed, Violation, skip};
use mcprove_core::wire::List;
use mcprove_core::wire::message::items;
use serde_json::{Value, json};

use super::challenge::holder_of;
use crate::probes::peer::{Peer, guarded_call};
use crate::probes::probe::Probe;
use crate::probes::refusals::ScopeRefusal;
use crate::probes::results::has_status;
use crate::probes::trial::ToolTrial;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::AuthScopeEnforced, enforced, Calling, RuleId::SurvivesToolCalls),
    probe!(RuleId::AuthScopeStatus, status, Calling, RuleId::SurvivesToolCalls),
    probe!(RuleId::AuthScopeInsufficient, insufficient, Calling, RuleId::SurvivesToolCalls),
    probe!(RuleId::AuthScopeAllAtOnce, all_at_once, Calling, RuleId::SurvivesToolCalls),
];

const NO_SCOPE: &str = "mcprove:none";

/// Tries the guarded request, and then a call of each of `tools`.
async fn first_refusal(
    peer: &Peer,
    scope: &str,
    tools: &[&ToolTrial],
) -> Result<Option<ScopeRefusal>, NotPassed> {
    let token = peer.minted(json!({ "scope": scope })).await?;
    if let Some(reply) = peer.refusal_of_token(&token).await? {
        return Ok(Some(ScopeRefusal { reply, tool: None }));
    }
    let session = peer.open(holder_of(&token)).await?;
    session.list_if_declared(List::Tools).await;
    let mut refusal = None;
    for trial in tools {
        let reply = guarded_call(&session, trial.call(&session, peer.valid_arguments(trial).await)).await?;
        // A write may be refused for its arguments, which an earlier call has used up.
        if reply.has_status(401)
            || reply.has_status(403)
            || reply.is_refusal() && is_marked_read_only(&trial.tool)
        {
            refusal = Some(ScopeRefusal { reply, tool: Some(trial.name().to_owned()) });
            break;
        }
    }
    session.close().await;
    Ok(refusal)
}

async fn working_tools(peer: &Peer) -> Vec<&ToolTrial> {
    peer.trials().await.unwrap_or_default().iter().filter(|trial| trial.succeeded()).collect()
}

async fn refusal_with_no_scope(peer: &Peer) -> Result<Option<ScopeRefusal>, NotPassed> {
    let find = async { first_refusal(peer, NO_SCOPE, &working_tools(peer).await).await };
    peer.context.scope_refusal.get_or_init(|| Box::pin(find)).await.clone()
}

async fn refusal(peer: &Peer) -> Result<ScopeRefusal, NotPassed> {
    refusal_with_no_scope(peer).await?.map_or_else(|| skip("nothing that was tried needs a scope"), Ok)
}

async fn enforced(peer: &Peer) -> CheckResult {
    if refusal_with_no_scope(peer).await?.is_some() {
        return Ok(());
    }
    let challenge = peer.oauth_challenge().await?;
    let listed = challenge.metadata.as_ref().map_or(&[][..], |metadata| items(&metadata["scopes_supported"]));
    let demanded = &challenge.parameters.scopes;
    if demanded.is_empty() && listed.is_empty() {
        return skip("the server names no scope");
    }
    let tried = working_tools(peer).await.len();
    let named = if demanded.is_empty() { Value::from(listed) } else { json!(demanded) };
    let violation = Violation::new(
        format!("status 403 without {named}"),
        format!("a token with no scope was served, by {tried} tools too"),
    );
    // A tool that was not called may be the one that needs a scope.
    let is_all_tried = tried == peer.listing(List::Tools).items().count();
    Err(match (demanded.is_empty(), is_all_tried) {
        (false, _) if is_all_tried || tried > 0 => violation,
        (true, false) => violation.at_most(Level::Note),
        _ => violation.at_most(Level::Should),
    }
    .into())
}

async fn status(peer: &Peer) -> CheckResult {
    let refusal = refusal(peer).await?;
    if !refusal.reply.is_http_error() {
        return skip("see auth.scope.insufficient");
    }
    has_status(&refusal.reply, 403)
}

async fn insufficient(peer: &Peer) -> CheckResult {
    const EXPECTED: &str = "status 403 with error=\"insufficient_scope\" and the scope that is needed";
    let refusal = refusal(peer).await?;
    if refusal.reply.is_http_error() && !refusal.reply.has_status(403) {
        return skip("see auth.scope.status");
    }
    let challenge = refusal.challenge();
    let found =
        refusal.reply.header("www-authenticate").map_or_else(|| refusal.reply.to_string(), str::to_owned);
    ensure!(challenge.asks_for_more_scope() && !challenge.scopes.is_empty(), EXPECTED, "{found}")
}

async fn all_at_once(peer: &Peer) -> CheckResult {
    let first = refusal(peer).await?;
    let scope = first.challenge().scopes.join(" ");
    if scope.is_empty() {
        return skip("the refusal names no scope");
    }
    let mut tools = working_tools(peer).await;
    tools.retain(|trial| Some(trial.name()) == first.tool.as_deref());
    match first_refusal(peer, &scope, &tools).await? {
        Some(second) => {
            ensure!(false, format!("`{scope}` to be enough, as the challenge says"), "{}", second.reply)
        }
        None => Ok(()),
    }
}
