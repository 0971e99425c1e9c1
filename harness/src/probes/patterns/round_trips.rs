//! Multi round-trip requests: how a 2026-07-28 server asks for input.

use mcprove_core::catalogue::{Level, RuleId};
use mcprove_core::template;
use mcprove_core::violation::{CheckResult, NotPassed, Violation, skip};
use mcprove_core::wire::code;
use mcprove_core::wire::message::members;
use mcprove_net::session::Session;
use mcprove_net::transport::Reply;
use serde_json::{Value, json};

use super::inputs;
use crate::probes::peer::Peer;
use crate::probes::probe::Probe;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::MrtrResponsesExtraIgnored, extra_ignored, Calling, RuleId::SurvivesToolCalls),
    probe!(RuleId::MrtrResponsesMissingReasked, missing_reasked, Calling, RuleId::SurvivesToolCalls),
    probe!(RuleId::MrtrResponsesValidated, responses_validated, RuleId::SurvivesBadParams),
    probe!(RuleId::MrtrStateIntegrity, state_integrity, RuleId::SurvivesBadParams),
    probe!(RuleId::ElicitationRefusalHandled, refusal_handled, Calling, RuleId::SurvivesToolCalls),
];

/// A call that is waiting for input, with the params that would supply it.
pub struct WaitingCall {
    pub session: Session,
    asked: Value,
    pub retry: Value,
}

impl WaitingCall {
    pub async fn retry(&self) -> Result<Reply, NotPassed> {
        self.session.ask("tools/call", self.retry.clone()).await.decisive()
    }
}

pub async fn waiting_call(peer: &Peer, wanted: impl Fn(&Value) -> bool) -> Result<WaitingCall, NotPassed> {
    let session = inputs::capable_session(peer).await?;
    for trial in inputs::tools_wanting_input(peer).await? {
        let params = trial.params(trial.arguments.clone());
        let asked =
            session.ask("tools/call", params.clone()).await.decisive()?.result().cloned().unwrap_or_default();
        if wanted(&asked)
            && let Some(retry) = session.retry_params(&params, &asked)
        {
            return Ok(WaitingCall { session, asked, retry });
        }
    }
    skip("no tool that may be called asks for such input")
}

fn has_requests(asked: &Value) -> bool {
    members(&asked["inputRequests"]).next().is_some()
}

async fn extra_ignored(peer: &Peer) -> CheckResult {
    let mut waiting = waiting_call(peer, has_requests).await?;
    waiting.retry["inputResponses"]["mcprove_unasked"] = json!({ "action": "decline" });
    let reply = waiting.retry().await?;
    ensure!(reply.result().is_some(), "an answer that was not asked for to be ignored", "{reply}")
}

async fn missing_reasked(peer: &Peer) -> CheckResult {
    let mut waiting = waiting_call(peer, has_requests).await?;
    waiting.retry["inputResponses"] = json!({});
    let reply = waiting.retry().await?;
    ensure!(!reply.is_refusal(), "input_required again", "{reply}")
}

async fn responses_validated(peer: &Peer) -> CheckResult {
    let mut waiting = waiting_call(peer, has_requests).await?;
    waiting.retry["inputResponses"] =
        members(&waiting.asked["inputRequests"]).map(|(key, _)| (key.clone(), json!(7))).collect();
    let reply = waiting.retry().await?;
    let asks_again = reply.result().is_some_and(|result| result["resultType"] == "input_required");
    ensure!(reply.is_refusal() || asks_again, "an error for a number in place of an answer", "{reply}")
}

/// The rule is waived for state that decides nothing, which cannot be seen from outside.
async fn state_integrity(peer: &Peer) -> CheckResult {
    let mut waiting = waiting_call(peer, |asked| asked["requestState"].is_string()).await?;
    waiting.retry["requestState"] =
        format!("mcprove{}", template::plain(&waiting.asked["requestState"])).into();
    let reply = waiting.retry().await?;
    let is_accepted =
        !reply.is_refusal() && reply.result().is_some_and(|result| result["resultType"] == "complete");
    let violation =
        Violation::new("altered state to be refused, if it affects access or logic", reply.to_string());
    if is_accepted { Err(NotPassed::Fail(violation.at_most(Level::Note))) } else { Ok(()) }
}

async fn refusal_handled(peer: &Peer) -> CheckResult {
    let elicits = |asked: &Value| {
        members(&asked["inputRequests"]).any(|(_, input)| input["method"] == "elicitation/create")
    };
    let reply = waiting_call(peer, elicits).await?.retry().await?;
    ensure!(
        reply.error_code() != Some(code::INTERNAL_ERROR),
        "an orderly answer when the user declines",
        "{reply}"
    )
}
