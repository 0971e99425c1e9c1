//! Completion of arguments.

use mcprove_core::catalogue::RuleId;
use mcprove_core::violation::{CheckResult, skip};
use mcprove_core::wire::message::items;
use mcprove_core::wire::{List, code};
use serde_json::{Value, json};

use crate::probes::peer::{Peer, UNKNOWN_NAME};
use crate::probes::probe::Probe;
use crate::probes::results::{has_code, left_to_the_wire};

pub const PROBES: &[Probe] = &[
    probe!(RuleId::CompletionCapability, complete),
    probe!(RuleId::CompletionErrorUnsupported, unsupported, RuleId::SurvivesUnknownMethod),
    probe!(RuleId::CompletionErrorBadParams, unknown_prompt, RuleId::SurvivesUnknownName),
];

fn params(prompt: &Value, argument: &Value) -> Value {
    json!({ "ref": { "type": "ref/prompt", "name": prompt }, "argument": { "name": argument, "value": "" } })
}

fn for_each_argument(peer: &Peer) -> impl Iterator<Item = Value> {
    let prompts = peer.listing(List::Prompts).items();
    prompts.flat_map(|prompt| {
        items(&prompt["arguments"]).iter().map(|argument| params(&prompt["name"], &argument["name"]))
    })
}

async fn complete(peer: &Peer) -> CheckResult {
    peer.needs("completions")?;
    for params in for_each_argument(peer).take(3).collect::<Vec<_>>() {
        peer.ask("completion/complete", params).await?;
    }
    left_to_the_wire()
}

async fn unsupported(peer: &Peer) -> CheckResult {
    if peer.session.declares("completions") {
        return skip("the server declares `completions`");
    }
    let params = for_each_argument(peer).next().unwrap_or_else(|| params(&UNKNOWN_NAME.into(), &"a".into()));
    has_code(&peer.ask("completion/complete", params).await?, code::METHOD_NOT_FOUND)
}

async fn unknown_prompt(peer: &Peer) -> CheckResult {
    peer.needs("completions")?;
    peer.expect_error("completion/complete", params(&UNKNOWN_NAME.into(), &"a".into()), code::INVALID_PARAMS)
        .await
}
