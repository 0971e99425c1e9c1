//! Prompts.

use serde_json::{Value, json};

use super::{
    content::{decodes, is_base64},
    resources::{SAMPLE, fetch},
};
use crate::{
    checks::{
        Check, Outcome, each, on_message,
        peer::{Peer, UNKNOWN_NAME},
        skip,
    },
    monitor::{Judged, Seen},
    session::List,
    wire::{code, message::items},
};

pub const CHECKS: &[Check] = &[
    on_message("prompts.image.encoded", |seen| each(seen.prompt_content("image"), decodes)),
    on_message("prompts.audio.encoded", |seen| each(seen.prompt_content("audio"), decodes)),
    on_message("prompts.embedded.complete", embedded_complete),
    probe!("prompts.listed.usable", get_listed, Calling, "survives.valid-requests"),
    probe!("prompts.error.unknown-name", unknown_name, "survives.unknown-name"),
    probe!("prompts.error.missing-argument", missing_argument, "survives.bad-params"),
];

/// The schema leaves the MIME type optional, and a URI may only repeat an argument of ours.
fn embedded_complete(seen: &Seen<'_>) -> Judged {
    each(seen.prompt_content("resource"), |block| {
        let resource = &block["resource"];
        let is_whole =
            resource["uri"].is_string() && (resource["text"].is_string() || resource["blob"].is_string());
        each(
            [judge!(is_whole, "a URI, and text or a blob", "{resource}"), is_base64(&resource["blob"])],
            |judged| judged,
        )
    })
}

fn required_arguments(prompt: &Value) -> impl Iterator<Item = &str> {
    let required = items(&prompt["arguments"]).iter().filter(|argument| argument["required"] == true);
    required.filter_map(|argument| argument["name"].as_str())
}

async fn get_listed(peer: &Peer) -> Outcome {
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

async fn unknown_name(peer: &Peer) -> Outcome {
    peer.needs("prompts")?;
    peer.expect_error("prompts/get", json!({ "name": UNKNOWN_NAME }), code::INVALID_PARAMS).await
}

async fn missing_argument(peer: &Peer) -> Outcome {
    let Some(prompt) =
        peer.listing(List::Prompts).items().find(|prompt| required_arguments(prompt).next().is_some())
    else {
        return skip("no prompt has a required argument");
    };
    peer.expect_error("prompts/get", json!({ "name": prompt["name"], "arguments": {} }), code::INVALID_PARAMS)
        .await
}
