//! What is legal, but breaks in a host that people use. The limits and their sources are in `data/hosts.tsv`.

use mcprove_core::catalogue::RuleId;
use mcprove_core::monitor::RuleResult;
use mcprove_core::rules::hosts::within;
use mcprove_core::violation::{CheckResult, NotPassed, skip};
use mcprove_core::wire::List;

use super::peer::Peer;
use super::probe::Probe;

pub const PROBES: &[Probe] =
    &[probe!(RuleId::HostNameWithServer, name_with_server), probe!(RuleId::HostToolsCount, tool_count)];

fn as_outcome(judged: RuleResult) -> CheckResult {
    judged.map_or_else(|| skip("there is nothing to measure"), |outcome| outcome.map_err(NotPassed::Fail))
}

async fn name_with_server(peer: &Peer) -> CheckResult {
    for name in peer.listing(List::Tools).names() {
        peer.record(name, as_outcome(within(peer.id, peer.profile().name.len() + name.len(), "characters")));
    }
    skip("the server lists no tools")
}

async fn tool_count(peer: &Peer) -> CheckResult {
    peer.needs("tools")?;
    as_outcome(within(peer.id, peer.listing(List::Tools).items().count(), "tools"))
}
