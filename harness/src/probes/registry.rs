//! All probes, and the rules that they and the wire rules decide.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use mcprove_core::catalogue::{Family, RuleId};
use mcprove_core::rules::wire_rules;

use super::probe::{Phase, Probe};
use super::{auth, base, features, hosts, patterns, robustness, transports};

/// A rule has both a probe and a wire rule where the probe only causes what the wire rule judges.
pub fn all_probes() -> &'static [Probe] {
    static ALL: LazyLock<Vec<Probe>> = LazyLock::new(|| {
        let parts = [
            base::PROBES,
            transports::PROBES,
            auth::WITHOUT_LOGIN,
            auth::WITH_LOGIN,
            patterns::PROBES,
            features::PROBES,
            &[robustness::PROBES, hosts::PROBES],
        ];
        parts.concat().concat()
    });
    &ALL
}

/// The rules that `check` can decide.
pub fn checked_rules() -> &'static BTreeSet<RuleId> {
    static RULES: LazyLock<BTreeSet<RuleId>> = LazyLock::new(|| {
        let probed = all_probes().iter().flat_map(|probe| [probe.id, probe.survival]);
        probed.chain(wire_rules().iter().map(|rule| rule.id)).collect()
    });
    &RULES
}

/// Whether each request of the rule's probe means the same when it is sent alone.
pub fn makes_plain_requests(rule: RuleId) -> bool {
    ![Family::Mrtr, Family::Auth, Family::Tasks].contains(&rule.family())
        && all_probes()
            .iter()
            .all(|probe| probe.id != rule || matches!(probe.phase, Phase::Together | Phase::Calling))
}
