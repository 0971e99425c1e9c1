//! Tools: how they are described, and what calls return.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::content::decodes;
use crate::{
    checks::{
        Check, Outcome, each, on_message, on_tool,
        peer::{Peer, UNKNOWN_NAME},
        skip,
    },
    monitor::{Judged, Seen},
    session::List,
    wire::{code, message::texts},
};

pub const CHECKS: &[Check] = &[
    on_tool("tools.input-schema.object", input_is_object),
    on_tool("tools.name.length", name_length),
    on_tool("tools.name.charset", name_charset),
    on_message("tools.output.conforms", output_conforms),
    on_message("tools.output.text-copy", text_copy),
    on_message("tools.embedded.capability", embedded_capability),
    on_message("tools.content.decodes", |seen| each(seen.tool_content(), decodes)),
    probe!("tools.name.unique", names_unique),
    probe!("tools.call.in-time", call_each, Calling, "survives.tool-calls"),
    probe!("tools.error.in-result", errors_in_result, Calling, "survives.tool-calls"),
    probe!("tools.error.unknown-tool", unknown_tool, "survives.unknown-name"),
    probe!("tools.input.validated", input_validated, "survives.bad-arguments"),
];

fn input_is_object(tool: &Value) -> Judged {
    let schema = &tool["inputSchema"];
    judge!(schema["type"] == "object", r#"a schema with "type": "object""#, "{schema}")
}

fn name_length(tool: &Value) -> Judged {
    let length = tool["name"].as_str()?.chars().count();
    judge!((1..=128).contains(&length), "1 to 128 characters", "{length}")
}

fn name_charset(tool: &Value) -> Judged {
    let odd = tool["name"].as_str()?.chars().find(|c| !c.is_ascii_alphanumeric() && !"_-.".contains(*c));
    judge!(odd.is_none(), "letters, digits, `_`, `-` and `.`", "the character {:?}", odd?)
}

/// SDKs exempt `isError` results, and so does this.
fn output_conforms(seen: &Seen<'_>) -> Judged {
    let result = seen.result_of("tools/call").filter(|result| result["isError"] != true)?;
    let validator = seen.link.tools.get(seen.request()?.subject()?)?.output()?;
    const EXPECTED: &str = "structuredContent that satisfies the outputSchema";
    if result.get("structuredContent").is_none() {
        return judge!(false, EXPECTED, "no structuredContent");
    }
    let mut problems = Vec::new();
    let mut is_decided = true;
    seen.for_each_piece(&mut |message| match validator.problems(&message["result"]["structuredContent"]) {
        Some(found) if problems.is_empty() => {
            problems.extend(
                found.into_iter().filter(|problem| !(seen.message.is_abridged && problem.needs_whole)),
            );
        }
        Some(_) => {}
        None => is_decided = false,
    });
    let Some(first) = problems.first() else { return is_decided.then_some(Ok(())) };
    let violation = crate::monitor::Violation::new(EXPECTED, first.text.clone());
    Some(Err(violation.at_places(problems.into_iter().map(|problem| problem.place))))
}

/// The specification's own example gives a summary in prose, so any text will do.
fn text_copy(seen: &Seen<'_>) -> Judged {
    let result = seen.result_of("tools/call").filter(|result| !result["structuredContent"].is_null())?;
    judge!(texts(result).next().is_some(), "a text block beside structuredContent", "none")
}

fn embedded_capability(seen: &Seen<'_>) -> Judged {
    seen.tool_content().iter().find(|block| block["type"] == "resource")?;
    judge!(
        seen.link.server_declares(&["resources"])?,
        "the `resources` capability",
        "an embedded resource without it"
    )
}

async fn names_unique(peer: &Peer) -> Outcome {
    let (listing, mut seen) = (peer.listing(List::Tools), HashSet::new());
    // Pages that go round in a cycle repeat every name.
    for name in listing.names().into_iter().filter(|_| listing.shortfall().is_none()) {
        peer.record(name, ensure!(seen.insert(name), "each name once", "two tools have this name"));
    }
    skip("the server lists no tools")
}

async fn call_each(peer: &Peer) -> Outcome {
    if peer.trials().await?.iter().any(|trial| trial.reply.is_some()) {
        Ok(())
    } else {
        skip("no tool answered")
    }
}

async fn errors_in_result(peer: &Peer) -> Outcome {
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

async fn unknown_tool(peer: &Peer) -> Outcome {
    peer.needs("tools")?;
    let reply = peer.ask("tools/call", json!({ "name": UNKNOWN_NAME, "arguments": {} })).await?;
    ensure!(reply.result().is_none(), "a JSON-RPC error", "{reply}")
}

/// Only for tools that accept valid arguments, since a tool that refuses everything proves nothing.
async fn input_validated(peer: &Peer) -> Outcome {
    for trial in peer.trials().await?.iter().filter(|trial| trial.succeeded()) {
        let Some(breach) = trial.generator.plain_breaches(&trial.arguments).next() else { continue };
        let Some(reply) = peer.call(trial, trial.call(&peer.session, breach.value.clone())).await? else {
            continue;
        };
        let expected = format!("a refusal of {}, which breaks `{}`", breach.value, breach.flaw.keyword);
        // A tool that reports the fault in ordinary text has still validated its input.
        let complains = texts(reply.result().unwrap_or(&Value::Null)).any(crate::checks::reads_as_refusal);
        peer.record(trial.name(), ensure!(reply.is_refusal() || complains, expected, "{reply}"));
    }
    skip("no tool that may be called has arguments to get wrong")
}
