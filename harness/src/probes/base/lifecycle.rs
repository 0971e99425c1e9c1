//! The handshake of the legacy revisions, and keeping to what it agreed.

use mcprove_core::catalogue::{Level, RuleId};
use mcprove_core::violation::{CheckResult, NotPassed, Violation, skip};
use mcprove_core::wire::Revision;
use mcprove_net::actor::Actor;
use mcprove_net::session::{BRIEFLY, offer};
use mcprove_net::transport::Reply;
use serde_json::{Value, json};

use crate::probes::peer::{Peer, UNKNOWN_VERSION, decisive};
use crate::probes::probe::Probe;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::LifecycleVersionCounterOffer, counter_offer, RuleId::SurvivesOddOpening),
    probe!(RuleId::LifecycleVersionCounterLatest, counter_latest, RuleId::SurvivesOddOpening),
];

/// A counter-offer to a second `initialize` on the open session, which saves a process. Anything else proves nothing.
async fn counter_offer_in_session(peer: &Peer) -> Option<Reply> {
    let session = &peer.session;
    let handshake = async |version| {
        session.send(session.request("initialize", offer(version, &session.actor))).within(BRIEFLY).await
    };
    let reply = handshake(UNKNOWN_VERSION).await.ok()?;
    let offered = Revision::of(&reply.result()?["protocolVersion"]);
    handshake(peer.revision().as_str()).await.ok();
    session.notify("notifications/initialized", Value::Null).await;
    offered.map(|_| reply)
}

/// One offer serves both checks and all revisions.
async fn answer_to_unknown_version(peer: &Peer) -> Result<Reply, NotPassed> {
    let ask = async {
        if peer.is_stdio()
            && let Some(reply) = counter_offer_in_session(peer).await
        {
            return Ok(reply);
        }
        let session = peer.connect(Actor::default()).await?;
        let reply = session.first_request("initialize", offer(UNKNOWN_VERSION, &session.actor)).await;
        session.close().await;
        decisive(reply?)
    };
    peer.context.memory.counter_offer.get_or_init(|| ask).await.clone()
}

async fn counter_offer(peer: &Peer) -> CheckResult {
    let reply = answer_to_unknown_version(peer).await?;
    let named = reply.result().map(|result| &result["protocolVersion"]);
    // The same page shows an error for this case.
    let violation = Violation::new("a version that the server supports", reply.to_string());
    match named {
        None => Err(NotPassed::Fail(violation.at_most(Level::Should))),
        Some(named) if named == UNKNOWN_VERSION || !named.is_string() => Err(NotPassed::Fail(violation)),
        Some(_) => Ok(()),
    }
}

async fn counter_latest(peer: &Peer) -> CheckResult {
    let reply = answer_to_unknown_version(peer).await?;
    let named = reply.result().map_or(&Value::Null, |result| &result["protocolVersion"]);
    let Some(offered) = Revision::of(named) else { return skip("the server made no counter-offer") };
    ensure!(
        offered >= peer.revision(),
        format!("{} or newer, which it speaks", json!(peer.revision())),
        "{named}"
    )
}
