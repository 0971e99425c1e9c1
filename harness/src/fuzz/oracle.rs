//! Which replies are findings, and what a scenario asserts to show each again.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::{
    monitor::{Cause, Violation},
    transport::{NoReply, Reply},
    wire::{code, message::texts},
};

pub const CRASH: &str = "fuzz.crash";
pub const HANG: &str = "fuzz.hang";
pub const INTERNAL_ERROR: &str = "fuzz.internal-error";
pub const EXCEPTION: &str = "fuzz.exception";
pub const ACCEPTED: &str = "tools.input.validated";
pub const COERCED: &str = "fuzz.input-coerced";
pub const READ_ONLY: &str = "fuzz.read-only";
pub const IDEMPOTENT: &str = "fuzz.idempotent";
pub const EXERCISED: &str = "fuzz.exercised";
pub const SLOW: &str = "tools.call.in-time";

/// The words of a runtime, not of an author. SDKs turn any exception into an ordinary-looking refusal.
const RUNTIME_WORDS: &str = "Traceback \\(most recent|Cannot read propert|is not a function|is not iterable|\
    Maximum call stack|Invalid (array|string) length|object has no attribute|object is not (subscriptable|callable)|\
    index out of (range|bounds)|division by zero|unsupported operand|maximum recursion depth|\
    NullPointerException|panicked at|nil pointer dereference";

pub fn casualty_id(silence: &NoReply) -> &'static str {
    if matches!(silence, NoReply::TimedOut(_)) { HANG } else { CRASH }
}

/// The finding in the reply to input that the server should be able to take. Only a tool's schema says
/// what is valid, so anything else may be refused with any code.
pub fn breakdown(reply: &Reply, is_valid: bool) -> Option<(&'static str, Violation)> {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(RUNTIME_WORDS).ok());
    if is_valid && (reply.error_code() == Some(code::INTERNAL_ERROR) || reply.has_status(500)) {
        return Some((INTERNAL_ERROR, Violation::new("a result or an orderly refusal", reply.to_string())));
    }
    let refusal = reply.response().filter(|_| reply.is_refusal())?;
    let mut words = texts(&refusal.json["result"]).chain(refusal.json["error"]["message"].as_str());
    let text = words.find(|text| PATTERN.as_ref().is_some_and(|pattern| pattern.is_match(text)))?;
    Some((EXCEPTION, Violation::new("a refusal in the tool's own words", text)))
}

/// Makes `step` fail where the finding shows.
pub fn asserting(id: &str, mut step: Value) -> Value {
    let absent = json!({ "not": { "matches": RUNTIME_WORDS } });
    match id {
        INTERNAL_ERROR => {
            step["expect"] =
                json!({ "$.error.code": { "not": code::INTERNAL_ERROR }, "$.http.status": { "not": 500 } });
        }
        EXCEPTION => step["expect"] = json!({ "$.text": absent, "$.error.message": absent }),
        ACCEPTED | COERCED => step["outcome"] = "refused".into(),
        _ => {}
    }
    step
}

/// Whether a step failed for the reason that `id` names, so that shrinking keeps the same fault.
pub fn is_symptom(id: &str, failure: &Violation) -> bool {
    match id {
        CRASH => failure.symptom.cause == Some(Cause::Crash),
        HANG => failure.symptom.cause == Some(Cause::Hang),
        INTERNAL_ERROR | EXCEPTION | READ_ONLY | IDEMPOTENT => {
            failure.symptom.cause == Some(Cause::Assertion)
        }
        ACCEPTED | COERCED => failure.symptom.cause == Some(Cause::NotRefused),
        _ => false,
    }
}
