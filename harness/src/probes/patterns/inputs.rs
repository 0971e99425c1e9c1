//! What a server asks of a client, in either era: elicitation and sampling.

use http::Method;
use mcprove_core::catalogue::RuleId;
use mcprove_core::rules::patterns::inputs::{ELICIT, SAMPLE};
use mcprove_core::violation::{CheckResult, NotPassed, skip};
use mcprove_core::wire::message::INPUT_KINDS;
use mcprove_core::wire::{Transport, code};
use mcprove_net::actor::Actor;
use mcprove_net::session::{BRIEFLY, Session};
use mcprove_net::transport::{Outgoing, Wait};
use serde_json::json;

use crate::probes::peer::Peer;
use crate::probes::probe::Probe;
use crate::probes::results::left_to_the_wire;
use crate::probes::trial::ToolTrial;

pub const PROBES: &[Probe] =
    &[probe!(RuleId::SamplingMessageShape, supply_input, Calling, RuleId::SurvivesToolCalls)];

/// The tools that refused or asked for input when the client declared nothing.
pub async fn tools_wanting_input(peer: &Peer) -> Result<Vec<&ToolTrial>, NotPassed> {
    let wants = |trial: &&ToolTrial| {
        trial.reply.as_ref().is_some_and(|reply| {
            let text = reply.text().to_lowercase();
            reply.error_code() == Some(code::MISSING_CAPABILITY)
                || reply.result().is_some_and(|result| result["resultType"] == "input_required")
                || reply.is_refusal()
                    && ["elicit", "sampling", "capabilit", "roots", "client"]
                        .iter()
                        .any(|word| text.contains(word))
        })
    };
    let wanting: Vec<_> = peer.trials().await?.iter().filter(wants).collect();
    if wanting.is_empty() { skip("no tool that may be called asks for input") } else { Ok(wanting) }
}

/// A client that declares every kind of input, and declines what it can, so that nothing is approved.
pub async fn capable_session(peer: &Peer) -> Result<Session, NotPassed> {
    tools_wanting_input(peer).await?;
    let capabilities = INPUT_KINDS.map(|(name, _)| (name.to_owned(), json!({})));
    let actor = Actor { capabilities: capabilities.into_iter().collect(), ..Actor::default() };
    let session =
        if peer.revision().is_modern() { peer.session.shared_with(actor) } else { peer.open(actor).await? };
    let sample =
        json!({ "role": "assistant", "model": "mcprove", "content": { "type": "text", "text": "mcprove" } });
    for (method, answer) in
        [(ELICIT, json!({ "action": "decline" })), (SAMPLE, sample), ("roots/list", json!({ "roots": [] }))]
    {
        session.link().set_answer(method, answer);
    }
    Ok(session)
}

async fn supply_input(peer: &Peer) -> CheckResult {
    let session = capable_session(peer).await?;
    if session.transport() == Transport::Http && !peer.revision().is_modern() {
        // A server may ask on this stream, which a wire rule then sees.
        session.call(Outgoing::bodiless(Method::GET).waiting_for(Wait::Head(BRIEFLY / 4))).await;
    }
    for trial in tools_wanting_input(peer).await? {
        let params = trial.params(trial.arguments.clone());
        let first = session.ask("tools/call", params.clone()).await;
        session.supply_input("tools/call", &params, first, |_| ()).await;
    }
    if !peer.revision().is_modern() {
        session.close().await;
    }
    left_to_the_wire()
}
