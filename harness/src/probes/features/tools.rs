//! Tools: how they are described, and what calls return.

use std::collections::HashSet;

use mcprove_core::catalogue::RuleId;
use mcprove_core::violation::{CheckResult, Violation, inconclusive, skip};
use mcprove_core::wire::{List, code};
use serde_json::{Value, json};

use crate::probes::peer::{Peer, UNKNOWN_NAME};
use crate::probes::probe::Probe;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::ToolsNameUnique, names_unique),
    probe!(RuleId::ToolsCallInTime, call_each, Calling, RuleId::SurvivesToolCalls),
    probe!(RuleId::ToolsErrorInResult, errors_in_result, Calling, RuleId::SurvivesToolCalls),
    probe!(RuleId::ToolsErrorUnknownTool, unknown_tool, RuleId::SurvivesUnknownName),
    probe!(RuleId::ToolsInputValidated, input_validated, RuleId::SurvivesBadArguments),
];

async fn names_unique(peer: &Peer) -> CheckResult {
    let listing = peer.listing(List::Tools);
    if listing.shortfall().is_some() {
        // Pages that go round in a cycle repeat every name.
        return skip("the list of tools is not whole");
    }
    let mut seen = HashSet::new();
    for name in listing.names() {
        peer.record(name, ensure!(seen.insert(name), "each name once", "two tools have this name"));
    }
    skip("the server lists no tools")
}

async fn call_each(peer: &Peer) -> CheckResult {
    if peer.trials().await?.iter().any(|trial| trial.reply.is_some()) {
        Ok(())
    } else {
        skip("no tool answered")
    }
}

async fn errors_in_result(peer: &Peer) -> CheckResult {
    for trial in peer.trials().await? {
        // Other codes say that the request was at fault, not the tool.
        let failed = trial.reply.as_ref().filter(|reply| reply.is_refusal());
        if let Some(reply) = failed
            .filter(|reply| reply.result().is_some() || reply.error_code() == Some(code::INTERNAL_ERROR))
        {
            peer.record(trial.name(), ensure!(reply.result().is_some(), "a result with isError", "{reply}"));
        }
    }
    skip("no tool failed")
}

async fn unknown_tool(peer: &Peer) -> CheckResult {
    peer.needs("tools")?;
    let reply = peer.ask("tools/call", json!({ "name": UNKNOWN_NAME, "arguments": {} })).await?;
    ensure!(reply.result().is_none(), "a JSON-RPC error", "{reply}")
}

/// Only for tools that accept valid arguments, since a tool that refuses everything proves nothing.
async fn input_validated(peer: &Peer) -> CheckResult {
    for trial in peer.trials().await?.iter().filter(|trial| trial.succeeded()) {
        let Some(breach) = trial.generator.plain_breaches(&trial.arguments).next() else { continue };
        let Some(reply) = peer.call(trial, trial.call(&peer.session, breach.value.clone())).await? else {
            continue;
        };
        let result = if reply.is_refusal() {
            // A quota refuses valid arguments too.
            match peer.call(trial, trial.call(&peer.session, trial.arguments.clone())).await? {
                Some(control) if !control.is_refusal() => Ok(()),
                _ => Err(inconclusive(format!("`{}` no longer takes valid arguments either", trial.name()))),
            }
        } else if trial.usual_words.may_be_refusal(reply.result().unwrap_or(&Value::Null), &breach.value) {
            skip("the result is not marked as an error, but may say in its text what is wrong")
        } else {
            let expected = format!("a refusal of {}, which breaks `{}`", breach.value, breach.flaw.keyword);
            Err(Violation::new(expected, reply.to_string()).into())
        };
        peer.record(trial.name(), result);
    }
    skip("no tool that may be called has arguments to get wrong")
}
