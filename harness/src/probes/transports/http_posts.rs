//! How a server answers a POST, on Streamable HTTP and on HTTP+SSE.

use mcprove_core::catalogue::RuleId;
use mcprove_core::violation::CheckResult;
use mcprove_core::wire::code;
use serde_json::json;

use crate::probes::peer::{Peer, has_code, has_status};
use crate::probes::probe::Probe;

pub const PROBES: &[Probe] =
    &[probe!(RuleId::HttpUnknownMethod404, unknown_method, RuleId::SurvivesUnknownMethod)];

async fn unknown_method(peer: &Peer) -> CheckResult {
    let reply = peer.ask("mcprove/unknown", json!({})).await?;
    has_status(&reply, 404).and(has_code(&reply, code::METHOD_NOT_FOUND))
}
