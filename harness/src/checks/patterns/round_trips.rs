//! Multi round-trip requests: how a 2026-07-28 server asks for input.

use std::collections::HashMap;

use serde_json::{Value, json, value::RawValue};

use super::inputs::{self, capability_for};
use crate::{
    checks::{Check, Outcome, each, on_message, peer::Peer, skip},
    monitor::{Halt, Judged, Seen},
    report::Level,
    session::Session,
    transport::Reply,
    wire::{code, message::members},
};

pub const CHECKS: &[Check] = &[
    on_message("mrtr.methods", only_three_methods),
    on_message("mrtr.not-empty", not_empty),
    on_message("mrtr.keys-unique", keys_unique),
    on_message("mrtr.request-kinds", request_kinds),
    on_message("mrtr.declared-only", declared_only),
    probe!("mrtr.responses.extra-ignored", extra_ignored, Calling, "survives.tool-calls"),
    probe!("mrtr.responses.missing-reasked", missing_reasked, Calling, "survives.tool-calls"),
    probe!("mrtr.responses.validated", responses_validated, "survives.bad-params"),
    probe!("mrtr.state.integrity", state_integrity, "survives.bad-params"),
    probe!("elicitation.refusal-handled", refusal_handled, Calling, "survives.tool-calls"),
];

fn only_three_methods(seen: &Seen<'_>) -> Judged {
    let (result, method) = (seen.result()?, seen.request()?.method()?);
    let may_ask = ["tools/call", "prompts/get", "resources/read"].contains(&method);
    (!may_ask && !method.starts_with("tasks/")).then_some(())?;
    judge!(result["resultType"] != "input_required", "a complete result", "input_required for `{method}`")
}

fn not_empty(seen: &Seen<'_>) -> Judged {
    let result = seen.input_required()?;
    judge!(
        result.get("inputRequests").or(result.get("requestState")).is_some(),
        "inputRequests or requestState",
        "neither"
    )
}

/// Parsing keeps one of two equal keys, so the entries are counted in the text.
fn keys_unique(seen: &Seen<'_>) -> Judged {
    let distinct = seen.input_required()?["inputRequests"].as_object()?.len();
    let member = |json: &'_ str, key: &str| -> Option<String> {
        Some(serde_json::from_str::<HashMap<String, &RawValue>>(json).ok()?.get(key)?.get().to_owned())
    };
    let written = member(&member(&seen.frame.text(), "result")?, "inputRequests")?;
    let written = serde_json::from_str::<EntryCount>(&written).ok()?.0;
    judge!(written == distinct, "keys that differ", "{written} entries under {distinct} keys")
}

struct EntryCount(usize);

impl<'de> serde::Deserialize<'de> for EntryCount {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(0))
    }
}

impl<'de> serde::de::Visitor<'de> for EntryCount {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: serde::de::MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while map.next_entry::<serde::de::IgnoredAny, serde::de::IgnoredAny>()?.is_some() {
            self.0 += 1;
        }
        Ok(self)
    }
}

fn request_kinds(seen: &Seen<'_>) -> Judged {
    seen.input_required()?;
    each(seen.inputs(), |input| {
        judge!(capability_for(input).is_some(), "elicitation, sampling or roots", "{}", input["method"])
    })
}

fn declared_only(seen: &Seen<'_>) -> Judged {
    each(seen.inputs(), |input| {
        let needed = capability_for(input)?;
        judge!(
            seen.client_declares(&[needed])?,
            "only input that the client declared",
            "{}, without `{needed}`",
            input["method"]
        )
    })
}

/// A call that is waiting for input, with the params that would supply it.
struct Waiting {
    session: Session,
    asked: Value,
    retry: Value,
}

impl Waiting {
    async fn retry(&self) -> Result<Reply, Halt> {
        Ok(self.session.ask("tools/call", self.retry.clone()).await?)
    }
}

async fn waiting_call(peer: &Peer, wanted: impl Fn(&Value) -> bool) -> Result<Waiting, Halt> {
    let session = inputs::capable_session(peer).await?;
    for trial in inputs::tools_wanting_input(peer).await? {
        let params = trial.params(trial.arguments.clone());
        let asked = session.ask("tools/call", params.clone()).await?.result().cloned().unwrap_or_default();
        if let Some(retry) = session.retry_params(&params, &asked).filter(|_| wanted(&asked)) {
            return Ok(Waiting { session, asked, retry });
        }
    }
    skip("no tool that may be called asks for such input")
}

fn has_requests(asked: &Value) -> bool {
    members(&asked["inputRequests"]).next().is_some()
}

async fn extra_ignored(peer: &Peer) -> Outcome {
    let mut waiting = waiting_call(peer, has_requests).await?;
    waiting.retry["inputResponses"]["mcprove_unasked"] = json!({ "action": "decline" });
    let reply = waiting.retry().await?;
    ensure!(reply.result().is_some(), "an answer that was not asked for to be ignored", "{reply}")
}

async fn missing_reasked(peer: &Peer) -> Outcome {
    let mut waiting = waiting_call(peer, has_requests).await?;
    waiting.retry["inputResponses"] = json!({});
    let reply = waiting.retry().await?;
    ensure!(!reply.is_refusal(), "input_required again", "{reply}")
}

async fn responses_validated(peer: &Peer) -> Outcome {
    let mut waiting = waiting_call(peer, has_requests).await?;
    waiting.retry["inputResponses"] =
        members(&waiting.asked["inputRequests"]).map(|(key, _)| (key.clone(), json!(7))).collect();
    let reply = waiting.retry().await?;
    let asks_again = reply.result().is_some_and(|result| result["resultType"] == "input_required");
    ensure!(reply.is_refusal() || asks_again, "an error for a number in place of an answer", "{reply}")
}

/// The rule is waived for state that decides nothing, which cannot be seen from outside.
async fn state_integrity(peer: &Peer) -> Outcome {
    let mut waiting = waiting_call(peer, |asked| asked["requestState"].is_string()).await?;
    waiting.retry["requestState"] =
        format!("mcprove{}", crate::template::plain(&waiting.asked["requestState"])).into();
    let reply = waiting.retry().await?;
    let is_accepted =
        !reply.is_refusal() && reply.result().is_some_and(|result| result["resultType"] == "complete");
    let violation = crate::monitor::Violation::new(
        "altered state to be refused, if it affects access or logic",
        reply.to_string(),
    );
    if is_accepted { Err(Halt::Fail(violation.at_most(Level::Note))) } else { Ok(()) }
}

async fn refusal_handled(peer: &Peer) -> Outcome {
    let elicits = |asked: &Value| {
        members(&asked["inputRequests"]).any(|(_, input)| input["method"] == "elicitation/create")
    };
    let reply = waiting_call(peer, elicits).await?.retry().await?;
    ensure!(
        reply.error_code() != Some(code::INTERNAL_ERROR),
        "an orderly answer when the user declines",
        "{reply}"
    )
}
