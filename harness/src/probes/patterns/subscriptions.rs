//! `subscriptions/listen` in 2026-07-28.

use std::time::Duration;

use mcprove_core::catalogue::RuleId;
use mcprove_core::rules::patterns::subscriptions::ACKNOWLEDGED;
use mcprove_core::transcript::Entry;
use mcprove_core::violation::{CheckResult, skip};
use mcprove_core::wire::List;
use mcprove_net::session::CallOutcome;
use mcprove_net::transport::Wait;
use serde_json::json;

use crate::probes::peer::Peer;
use crate::probes::probe::Probe;
use crate::probes::results::left_to_the_wire;

pub const PROBES: &[Probe] = &[probe!(RuleId::SubscriptionsAckFirst, listen)];

/// The subscription stays open, so that the wire rules see what later probes set off.
async fn listen(peer: &Peer) -> CheckResult {
    let uris: Vec<&str> = peer.listing(List::Resources).names().into_iter().take(1).collect();
    let filter = json!({ "toolsListChanged": true, "resourceSubscriptions": uris });
    let since = peer.recorder().position();
    let mut call = peer.session.send(
        peer.session
            .request("subscriptions/listen", json!({ "notifications": filter }))
            .waiting_for(Wait::Lengthy),
    );
    let exchange = call.place.exchange;
    let is_own = |entry: &Entry| {
        let message = entry.frame().and_then(|frame| frame.message());
        message.is_some_and(|message| message.is(ACKNOWLEDGED))
            || exchange.is_some() && entry.place.exchange == exchange
    };
    let first = peer.session.link().inbox.wait_for(since, Duration::MAX, is_own);
    tokio::select! {
        biased;
        Some(_) = first => left_to_the_wire(),
        outcome = peer.session.wait(&mut call) => match outcome {
            CallOutcome::Refused(_) => skip("the server has no subscriptions"),
            CallOutcome::TurnedAway(_) => outcome.decisive().map(drop),
            _ => ensure!(false, "an acknowledgment", "{outcome}"),
        },
    }
}
