//! Results that many probes come to in the same way.

use mcprove_core::catalogue::Level;
use mcprove_core::violation::{CheckResult, NOTHING_SEEN, NotPassed, Violation, skip};
use mcprove_net::transport::Reply;

pub fn has_code(reply: &Reply, wanted: i64) -> CheckResult {
    if reply.error_code() == Some(wanted) {
        return Ok(());
    }
    let mut violation = Violation::new(format!("error {wanted}"), reply.to_string());
    violation.symptom.code = reply.error_code();
    violation.symptom.refused = reply.is_refusal();
    Err(violation.into())
}

pub fn has_status(reply: &Reply, wanted: u16) -> CheckResult {
    if reply.has_status(wanted) {
        return Ok(());
    }
    let mut violation = Violation::new(format!("status {wanted}"), reply.to_string());
    violation.symptom.status = reply.status().map(|status| status.as_u16());
    violation.symptom.refused = reply.is_refusal();
    Err(violation.into())
}

/// The same result, with a failure no graver than `level`.
pub fn at_most(level: Level, result: CheckResult) -> CheckResult {
    match result {
        Err(NotPassed::Fail(violation)) => Err(violation.at_most(level).into()),
        other => other,
    }
}

/// Only repeats and obvious patterns can be seen from outside.
pub fn are_unguessable(first: &str, second: &str) -> CheckResult {
    let differing = first.bytes().zip(second.bytes()).filter(|(a, b)| a != b).count()
        + first.len().abs_diff(second.len());
    ensure!(differing >= 8, "ids that cannot be guessed from each other", "{first}, then {second}")
}

/// For a probe that only makes traffic: the wire rule of the same id decides.
pub fn left_to_the_wire() -> CheckResult {
    skip(NOTHING_SEEN)
}
