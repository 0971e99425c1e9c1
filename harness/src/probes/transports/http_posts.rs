//! How a server answers a POST, on Streamable HTTP and on HTTP+SSE.

use mcprove_core::catalogue::RuleId;
use mcprove_core::violation::CheckResult;
use mcprove_core::wire::code;
use serde_json::json;

use crate::probes::peer::Peer;
use crate::probes::probe::Probe;
use crate::probes::results::{has_code, has_status};

pub const PROBES: &[Probe] = &[
    probe!(RuleId::HttpUrlDirect, is_direct),
    probe!(RuleId::HttpUnknownMethod404, unknown_method, RuleId::SurvivesUnknownMethod),
];

/// The opening has followed any redirect, and the supervisor has kept where it led.
async fn is_direct(peer: &Peer) -> CheckResult {
    let given = peer.supervisor().expanded.url()?;
    let reached = peer.supervisor().url()?;
    ensure!(given == reached, format!("an answer at {}", given.path()), "a redirect to {}", reached.path())
}

async fn unknown_method(peer: &Peer) -> CheckResult {
    let reply = peer.ask("mcprove/unknown", json!({})).await?;
    has_status(&reply, 404).and(has_code(&reply, code::METHOD_NOT_FOUND))
}
