//! Tools: how they are described, and what calls return.

use std::collections::HashSet;

use mcprove_core::arguments::names::is_marked_read_only;
use mcprove_core::catalogue::RuleId;
use mcprove_core::complaint;
use mcprove_core::schema::Breach;
use mcprove_core::violation::{CheckResult, NotPassed, Violation, inconclusive, skip};
use mcprove_core::wire::message::texts;
use mcprove_core::wire::{List, Message, code};
use serde_json::{Value, json};

use crate::probes::peer::{Peer, UNKNOWN_NAME};
use crate::probes::probe::Probe;
use crate::probes::trial::ToolTrial;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::ToolsNameUnique, names_unique),
    probe!(RuleId::ToolsCallInTime, call_each, Calling, RuleId::SurvivesToolCalls),
    probe!(RuleId::ToolsListedCallable, listed_callable, Calling, RuleId::SurvivesToolCalls),
    probe!(RuleId::ToolsErrorInResult, errors_in_result, Calling, RuleId::SurvivesToolCalls),
    probe!(RuleId::ToolsErrorAsSuccess, failures_marked, Calling, RuleId::SurvivesToolCalls),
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

/// Records a result about the trial's reply, which is then the evidence of a failure.
fn record_with_reply(peer: &Peer, trial: &ToolTrial, mut result: CheckResult) {
    if let (Err(NotPassed::Fail(violation)), Some(reply)) = (&mut result, &trial.reply) {
        violation.evidence.extend(reply.body.clone());
    }
    peer.record(trial.name(), result);
}

async fn listed_callable(peer: &Peer) -> CheckResult {
    for trial in peer.trials().await? {
        let Some(reply) = &trial.reply else { continue };
        let error = reply.response().and_then(Message::error).and_then(|error| error["message"].as_str());
        let words = error.or_else(|| texts(reply.result()?).next()).unwrap_or_default();
        let is_unknown = !trial.succeeded() && complaint::calls_tool_unknown(words, trial.name());
        record_with_reply(peer, trial, ensure!(!is_unknown, "the tool that the list names", "{reply}"));
    }
    skip("no tool answered")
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

async fn failures_marked(peer: &Peer) -> CheckResult {
    for trial in peer.trials().await?.iter().filter(|trial| !trial.succeeded()) {
        if let Some(reply) = &trial.reply {
            let result =
                ensure!(reply.is_refusal(), "isError on a result that tells of a failure", "{reply}");
            record_with_reply(peer, trial, result);
        }
    }
    skip("no tool failed")
}

async fn unknown_tool(peer: &Peer) -> CheckResult {
    peer.needs("tools")?;
    let reply = peer.ask("tools/call", json!({ "name": UNKNOWN_NAME, "arguments": {} })).await?;
    if !reply.is_refusal() {
        peer.record_as(
            RuleId::ToolsErrorAsSuccess,
            ensure!(false, "an error for a tool that does not exist", "{reply}"),
        );
        return skip("see tools.error.as-success");
    }
    ensure!(reply.result().is_none(), "a JSON-RPC error", "{reply}")
}

/// Only for tools that accept valid arguments, since a tool that refuses everything proves nothing.
async fn input_validated(peer: &Peer) -> CheckResult {
    let trials = peer.trials().await?;
    if !trials.iter().any(ToolTrial::succeeded) {
        return skip("no tool took valid arguments, so a refusal of wrong ones would prove nothing");
    }
    for trial in trials.iter().filter(|trial| trial.succeeded()) {
        if trial.generator.plain_breaches(&trial.arguments).next().is_none() {
            continue;
        }
        let valid = peer.valid_arguments(trial).await;
        let is_safe = |breach: &Breach| peer.context.run.learned.guard.permits(&trial.tool, &breach.value);
        let Some(breach) = trial.generator.plain_breaches(&valid).find(is_safe) else { continue };
        let Some(reply) = peer.call(trial, trial.call(&peer.session, breach.value.clone())).await? else {
            continue;
        };
        let result = if reply.is_refusal() {
            // A quota refuses valid arguments too.
            match peer.call(trial, trial.call(&peer.session, valid.clone())).await? {
                Some(control) if !control.is_refusal() => Ok(()),
                _ if !is_marked_read_only(&trial.tool) => skip("the tool took its valid arguments only once"),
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
    skip("no tool that succeeded has arguments to get wrong")
}
