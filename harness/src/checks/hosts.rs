//! What is legal, but breaks in a host that people use. The limits and their sources are in `data/hosts.tsv`.

use serde_json::Value;

use super::{Check, Outcome, each, on_message, on_tool, peer::Peer, skip};
use crate::{
    catalogue,
    monitor::{Judged, Seen},
    schema::{subschemas, types_of},
    session::List,
    wire::message::texts,
};

pub const CHECKS: &[Check] = &[
    on_tool("host.description.length", |tool| {
        within("host.description.length", tool["description"].as_str()?.len(), "bytes")
    }),
    on_tool("host.name.length", |tool| within("host.name.length", tool["name"].as_str()?.len(), "bytes")),
    on_tool("host.schema.root-combinator", root_combinator),
    on_tool("host.schema.array-items", array_items),
    on_tool("host.schema.ref", no_references),
    on_message("host.instructions.length", instructions_length),
    on_message("host.error.text", error_has_text),
    on_message("host.result.text", result_has_content),
    on_message("host.result.media", media_beside_structure),
    probe!("host.name.with-server", name_with_server),
    probe!("host.tools.count", tool_count),
    on_message("host.start.time", start_time),
];

fn within(id: &str, amount: usize, unit: &str) -> Judged {
    let limit = catalogue::rule(id)?.host_limit()?;
    judge!(amount <= limit, format!("at most {limit} {unit}"), "{amount}")
}

fn as_outcome(judged: Judged) -> Outcome {
    judged.map_or_else(
        || skip("there is nothing to measure"),
        |outcome| outcome.map_err(crate::monitor::Halt::Fail),
    )
}

fn root_combinator(tool: &Value) -> Judged {
    let found =
        ["oneOf", "anyOf", "allOf"].into_iter().find(|keyword| tool["inputSchema"].get(keyword).is_some());
    judge!(found.is_none(), "plain properties at the root of inputSchema", "{}", found?)
}

fn array_items(tool: &Value) -> Judged {
    each(subschemas(&tool["inputSchema"]), |schema| {
        types_of(schema).contains(&"array").then_some(())?;
        judge!(schema.get("items").is_some(), "`items` in every array schema", "{schema}")
    })
}

fn no_references(tool: &Value) -> Judged {
    let found = subschemas(&tool["inputSchema"]).into_iter().find_map(|schema| schema.get("$ref"));
    judge!(found.is_none(), "schemas written out in place", "the $ref {}", found?)
}

fn instructions_length(seen: &Seen<'_>) -> Judged {
    within("host.instructions.length", seen.introduction()?["instructions"].as_str()?.len(), "bytes")
}

fn error_has_text(seen: &Seen<'_>) -> Judged {
    let result = seen.result_of("tools/call").filter(|result| result["isError"] == true)?;
    judge!(texts(result).any(|text| !text.trim().is_empty()), "text that says what failed", "none")
}

fn has_structure(seen: &Seen<'_>) -> Option<()> {
    (!seen.result_of("tools/call")?["structuredContent"].is_null()).then_some(())
}

fn result_has_content(seen: &Seen<'_>) -> Judged {
    has_structure(seen)?;
    judge!(!seen.tool_content().is_empty(), "content beside structuredContent", "none")
}

fn media_beside_structure(seen: &Seen<'_>) -> Judged {
    has_structure(seen)?;
    let media = seen.tool_content().iter().find(|block| block["type"] != "text");
    judge!(media.is_none(), "only text beside structuredContent", "content of the type {}", media?["type"])
}

async fn name_with_server(peer: &Peer) -> Outcome {
    for name in peer.listing(List::Tools).names() {
        peer.record(name, as_outcome(within(peer.id, peer.profile().name.len() + name.len(), "characters")));
    }
    skip("the server lists no tools")
}

async fn tool_count(peer: &Peer) -> Outcome {
    peer.needs("tools")?;
    as_outcome(within(peer.id, peer.listing(List::Tools).items().count(), "tools"))
}

fn start_time(seen: &Seen<'_>) -> Judged {
    seen.introduction()?;
    within(
        "host.start.time",
        seen.entry.at.saturating_sub(seen.asked?.entry.at).as_secs() as usize,
        "seconds",
    )
}
