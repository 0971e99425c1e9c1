//! Prompts.

use mcprove_core::catalogue::RuleId;
use mcprove_core::violation::{CheckResult, skip};
use mcprove_core::wire::message::items;
use mcprove_core::wire::{List, code};
use serde_json::{Value, json};

use super::resources::{SAMPLE, fetch};
use crate::probes::peer::{Peer, UNKNOWN_NAME};
use crate::probes::probe::Probe;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::PromptsListedUsable, get_listed, Calling, RuleId::SurvivesValidRequests),
    probe!(RuleId::PromptsErrorUnknownName, unknown_name, RuleId::SurvivesUnknownName),
    probe!(RuleId::PromptsErrorMissingArgument, missing_argument, RuleId::SurvivesBadParams),
];

fn required_arguments(prompt: &Value) -> impl Iterator<Item = &str> {
    let required = items(&prompt["arguments"]).iter().filter(|argument| argument["required"] == true);
    required.filter_map(|argument| argument["name"].as_str())
}

async fn get_listed(peer: &Peer) -> CheckResult {
    for prompt in peer.listing(List::Prompts).items().take(SAMPLE) {
        let name = List::Prompts.name_of(prompt);
        let arguments: Value = required_arguments(prompt).map(|argument| (argument, "1")).collect();
        let reply = fetch(peer, "prompts/get", json!({ "name": name, "arguments": arguments })).await?;
        // A prompt's arguments have no schema, so the made-up ones may be rightly refused.
        let is_excused = required_arguments(prompt).next().is_some()
            || reply.error_code() == Some(code::MISSING_CAPABILITY);
        if !(reply.is_refusal() && is_excused) {
            peer.record(name, ensure!(!reply.is_refusal(), "its messages", "{reply}"));
        }
    }
    skip("the server lists no prompt that could be fetched")
}

async fn unknown_name(peer: &Peer) -> CheckResult {
    peer.needs("prompts")?;
    peer.expect_error("prompts/get", json!({ "name": UNKNOWN_NAME }), code::INVALID_PARAMS).await
}

async fn missing_argument(peer: &Peer) -> CheckResult {
    let Some(prompt) =
        peer.listing(List::Prompts).items().find(|prompt| required_arguments(prompt).next().is_some())
    else {
        return skip("no prompt has a required argument");
    };
    peer.expect_error("prompts/get", json!({ "name": prompt["name"], "arguments": {} }), code::INVALID_PARAMS)
        .await
}
