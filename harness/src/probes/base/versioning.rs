//! Discovery and versions in 2026-07-28.

use mcprove_core::catalogue::RuleId;
use mcprove_core::violation::{CheckResult, inconclusive};
use mcprove_core::wire::code;
use mcprove_core::wire::message::items;
use mcprove_net::transport::Reply;
use serde_json::json;

use crate::probes::peer::{Peer, UNKNOWN_VERSION, decisive};
use crate::probes::probe::Probe;
use crate::probes::results::has_code;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::DiscoverImplemented, discover),
    probe!(RuleId::VersionUnsupportedError, unsupported_version, RuleId::SurvivesOddOpening),
    probe!(RuleId::VersionModernOnlyNamesVersions, names_versions, RuleId::SurvivesOddOpening),
];

async fn discover(peer: &Peer) -> CheckResult {
    let reply = peer.ask("server/discover", json!({})).await?;
    let is_whole = reply.result().is_some_and(|result| {
        items(&result["supportedVersions"]).contains(&json!(peer.revision()))
            && result["capabilities"].is_object()
    });
    ensure!(is_whole, "capabilities, and supportedVersions with the version in use", "{reply}")
}

/// On a connection's first request. `stateless.no-carried-context` tries a later one.
async fn unsupported_version(peer: &Peer) -> CheckResult {
    let (_, refusal) = peer.second_connection().await?;
    names_what_is_supported(&decisive(refusal.ok_or_else(|| inconclusive("the request got no reply"))?)?)
}

fn names_what_is_supported(reply: &Reply) -> CheckResult {
    has_code(reply, code::UNSUPPORTED_VERSION)?;
    let data = &reply.json()["error"]["data"];
    let is_whole = data["requested"] == UNKNOWN_VERSION && !items(&data["supported"]).is_empty();
    ensure!(is_whole, "data.supported and data.requested", "the data {data}")
}

async fn names_versions(peer: &Peer) -> CheckResult {
    let refusal = peer.refusal_of_handshake().await?;
    ensure!(
        refusal.text().contains(peer.revision().as_str()),
        "an error that names the supported versions",
        "{refusal}"
    )
}
