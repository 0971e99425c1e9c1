//! Completion of arguments.

use serde_json::{Value, json};

use crate::{
    checks::{
        Check, Outcome, on_message,
        peer::{Peer, UNKNOWN_NAME, has_code, left_to_the_wire},
        skip,
    },
    monitor::{Judged, Seen},
    session::List,
    wire::{code, message::items},
};

pub const CHECKS: &[Check] = &[
    on_message("completion.capability", declared),
    on_message("completion.max-100", at_most_100),
    on_message("completion.max-100-legacy", at_most_100),
    probe!("completion.capability", complete),
    probe!("completion.error.unsupported", unsupported, "survives.unknown-method"),
    probe!("completion.error.bad-params", unknown_prompt, "survives.unknown-name"),
];

fn values<'a>(seen: &Seen<'a>) -> Option<&'a [Value]> {
    Some(items(&seen.result_of("completion/complete")?["completion"]["values"]))
}

fn declared(seen: &Seen<'_>) -> Judged {
    let (count, is_declared) = (values(seen)?.len(), seen.link.server_declares(&["completions"])?);
    (is_declared || count > 0).then_some(())?;
    judge!(is_declared, "the `completions` capability", "it completes without declaring it")
}

fn at_most_100(seen: &Seen<'_>) -> Judged {
    let count = values(seen)?.len();
    judge!(count <= 100, "at most 100 values", "{count}")
}

fn params(prompt: &Value, argument: &Value) -> Value {
    json!({ "ref": { "type": "ref/prompt", "name": prompt }, "argument": { "name": argument, "value": "" } })
}

fn for_each_argument(peer: &Peer) -> impl Iterator<Item = Value> {
    let prompts = peer.listing(List::Prompts).items();
    prompts.flat_map(|prompt| {
        items(&prompt["arguments"]).iter().map(|argument| params(&prompt["name"], &argument["name"]))
    })
}

async fn complete(peer: &Peer) -> Outcome {
    peer.needs("completions")?;
    for params in for_each_argument(peer).take(3).collect::<Vec<_>>() {
        peer.ask("completion/complete", params).await?;
    }
    left_to_the_wire()
}

async fn unsupported(peer: &Peer) -> Outcome {
    if peer.session.declares("completions") {
        return skip("the server declares `completions`");
    }
    let params = for_each_argument(peer).next().unwrap_or_else(|| params(&UNKNOWN_NAME.into(), &"a".into()));
    has_code(&peer.ask("completion/complete", params).await?, code::METHOD_NOT_FOUND)
}

async fn unknown_prompt(peer: &Peer) -> Outcome {
    peer.needs("completions")?;
    peer.expect_error("completion/complete", params(&UNKNOWN_NAME.into(), &"a".into()), code::INVALID_PARAMS)
        .await
}
