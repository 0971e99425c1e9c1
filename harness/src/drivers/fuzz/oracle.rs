//! Which replies are findings, and what a scenario asserts to show each again.

use std::sync::LazyLock;

use mcprove_core::catalogue::RuleId;
use mcprove_core::complaint::{INTERNAL_ERROR_WORDS, RUNTIME_WORDS, reports_failure};
use mcprove_core::pattern::constant;
use mcprove_core::script::{ExpectedOutcome, Step};
use mcprove_core::violation::{Cause, Violation};
use mcprove_core::wire::code;
use mcprove_core::wire::message::texts;
use mcprove_net::outage::{Outage, OutageKind};
use mcprove_net::transport::Reply;
use regex::Regex;
use serde_json::{Value, json};

use super::campaign::TAG;
use super::subject::Subject;
use crate::triage::minimise::Effort;
use crate::triage::{PlannedStep, UnconfirmedFinding};

/// A fault that has been seen once, before the steps that led to it are known.
pub struct Suspicion {
    pub rule: RuleId,
    pub subject: String,
    pub violation: Violation,
}

impl Suspicion {
    /// A fault that the fuzzer itself has seen, and no wire rule.
    pub fn new(rule: RuleId, subject: &str, mut violation: Violation) -> Self {
        violation.symptom.cause = cause_of(rule);
        Self { rule, subject: subject.to_owned(), violation }
    }

    /// `None` for a message past our limit, which is no fault.
    pub fn of_outage(outage: &Outage, subject: &str) -> Option<Self> {
        let rule = if outage.kind == OutageKind::Hung { RuleId::FuzzHang } else { RuleId::FuzzCrash };
        Some(Self::new(rule, subject, outage.crash_violation().ok()?))
    }

    pub fn with_suspects(self, suspects: Vec<Vec<PlannedStep<'_>>>) -> UnconfirmedFinding<'_> {
        let finding = UnconfirmedFinding::new(self.rule, Some(&self.subject), self.violation, Vec::new());
        // Its scenario demands a refusal, which a simpler input that rightly succeeds would not get either.
        let shrinks = self.rule != RuleId::ToolsErrorAsSuccess;
        UnconfirmedFinding {
            suspects,
            chance_tag: Some(TAG),
            effort: Effort { shrinks, ..finding.effort },
            ..finding
        }
    }
}

/// The fault in the reply to input that the server should be able to take. Only a tool's schema says
/// what is valid, so anything else may be refused with any code.
pub fn breakdown(reply: &Reply, subject: &Subject) -> Option<Suspicion> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| constant(RUNTIME_WORDS));
    static INTERNAL: LazyLock<Regex> = LazyLock::new(|| constant(INTERNAL_ERROR_WORDS));
    if !reply.is_refusal() {
        reply.result().filter(|result| reports_failure(result))?;
        let violation = Violation::new("isError on a result that tells of a failure", reply.to_string());
        return Some(Suspicion::new(RuleId::ToolsErrorAsSuccess, &subject.name, violation));
    }
    let refusal = reply.json();
    let mut words = texts(&refusal["result"]).chain(refusal["error"]["message"].as_str());
    if subject.is_tool() && (reply.is_internal_error() || words.clone().any(|text| INTERNAL.is_match(text))) {
        let violation = Violation::new("a result or an orderly refusal", reply.to_string());
        return Some(Suspicion::new(RuleId::FuzzInternalError, &subject.name, violation));
    }
    let text = words.find(|text| PATTERN.is_match(text))?;
    Some(Suspicion::new(
        RuleId::FuzzException,
        &subject.name,
        Violation::new("a refusal in the tool's own words", text),
    ))
}

/// Makes `step` fail where the rule is broken.
pub fn asserting(rule: RuleId, mut step: Step) -> Step {
    let mut forbid = |path: &str, value: Value| step.expect.insert(path.to_owned(), json!({ "not": value }));
    match rule {
        RuleId::FuzzInternalError => {
            forbid("$.error.code", code::INTERNAL_ERROR.into());
            forbid("$.http.status", 500.into());
            forbid("$.text", json!({ "matches": INTERNAL_ERROR_WORDS }));
            forbid("$.error.message", json!({ "matches": INTERNAL_ERROR_WORDS }));
        }

        RuleId::FuzzException => {
            forbid("$.text", json!({ "matches": RUNTIME_WORDS }));
            forbid("$.error.message", json!({ "matches": RUNTIME_WORDS }));
        }
        RuleId::ToolsInputValidated | RuleId::FuzzInputCoerced | RuleId::ToolsErrorAsSuccess => {
            step.outcome = Some(ExpectedOutcome::Refused)
        }
        _ => {}
    }
    step
}

/// How a step fails that shows the rule to be broken. `None` for a wire rule.
pub fn cause_of(rule: RuleId) -> Option<Cause> {
    match rule {
        RuleId::FuzzCrash => Some(Cause::Crash),
        RuleId::FuzzHang => Some(Cause::Hang),
        RuleId::FuzzInternalError | RuleId::FuzzException | RuleId::FuzzReadOnly | RuleId::FuzzIdempotent => {
            Some(Cause::Assertion)
        }
        RuleId::ToolsInputValidated | RuleId::FuzzInputCoerced | RuleId::ToolsErrorAsSuccess => {
            Some(Cause::NotRefused)
        }
        _ => None,
    }
}
