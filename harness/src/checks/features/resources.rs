//! Resources.

use serde_json::{Value, json};

use super::content::{is_base64, is_uri};
use crate::{
    checks::{
        Check, How, Outcome, each, on_message,
        peer::{Peer, UNKNOWN_NAME, has_code},
        skip,
    },
    monitor::{Halt, Judged, Seen},
    session::List,
    transport::Reply,
    wire::{code, message::items},
};

pub const CHECKS: &[Check] = &[
    Check { id: "resources.uri.rfc3986", how: How::Listed(List::Resources, custom_uri) },
    on_message("resources.blob.encoded", blob_encoded),
    probe!("resources.listed.readable", read_listed, Calling, "survives.valid-requests"),
    probe!("resources.not-found.legacy", not_found_legacy, "survives.unknown-name"),
    probe!("resources.not-found", not_found, "survives.unknown-name"),
    probe!("resources.not-found.no-empty", not_found_is_no_empty_result, "survives.unknown-name"),
    probe!("resources.uri.validated", uri_validated, "survives.bad-params"),
];

/// How many listed resources or prompts are fetched.
pub const SAMPLE: usize = 8;

fn custom_uri(resource: &Value) -> Judged {
    let is_standard = ["file:", "http:", "https:", "git:"]
        .iter()
        .any(|scheme| resource["uri"].as_str().is_some_and(|uri| uri.starts_with(scheme)));
    is_uri(&resource["uri"]).filter(|_| !is_standard)
}

fn blob_encoded(seen: &Seen<'_>) -> Judged {
    each(items(&seen.result_of("resources/read")?["contents"]), |contents| is_base64(&contents["blob"]))
}

/// Fetches something that may take long, which is no fault.
pub async fn fetch(peer: &Peer, method: &str, params: Value) -> Result<Reply, Halt> {
    let call = peer.session.send(peer.session.request(method, params));
    let reply = call.reply(peer.session.timeout).await;
    if reply.is_err() {
        peer.session.cancel(&call).await;
    }
    crate::checks::peer::decisive(reply?)
}

async fn read_listed(peer: &Peer) -> Outcome {
    // One of each type shows most, and a large one would only be slow.
    let mut listed: Vec<&Value> =
        peer.listing(List::Resources).items().filter(|one| one["size"].as_u64() < Some(4 << 20)).collect();
    listed.dedup_by_key(|resource| &resource["mimeType"]);
    for uri in listed.into_iter().take(SAMPLE).map(|resource| List::Resources.name_of(resource)) {
        let reply = fetch(peer, "resources/read", json!({ "uri": uri })).await?;
        let needs_client = reply.error_code() == Some(code::MISSING_CAPABILITY);
        peer.record(uri, ensure!(!reply.is_refusal() || needs_client, "its contents", "{reply}"));
    }
    skip("the server lists no resources")
}

/// A URI of the server's own scheme that nothing lists and no template matches.
async fn read_unknown(peer: &Peer) -> Result<Reply, Halt> {
    peer.needs("resources")?;
    let templates = peer.listing(List::Templates).names();
    let is_free = |uri: &String| {
        templates.iter().all(|template| !uri.starts_with(template.split('{').next().unwrap_or_default()))
    };
    let own = peer.listing(List::Resources).names().into_iter().filter_map(|uri| uri.split_once("://"));
    let own = own.map(|(scheme, _)| scheme).filter(|scheme| !["http", "https", "file"].contains(scheme));
    let Some(uri) = own
        .chain(["mcprove"])
        .map(|scheme| format!("{scheme}://{}", UNKNOWN_NAME.replace('_', "-")))
        .find(is_free)
    else {
        return skip("a template matches every URI");
    };
    let reply = peer.ask("resources/read", json!({ "uri": uri })).await?;
    match reply.result() {
        Some(result) if !items(&result["contents"]).is_empty() => skip("the server has contents for any URI"),
        _ if reply.error_code() == Some(code::METHOD_NOT_FOUND) => {
            skip("the server does not have `resources/read`")
        }
        _ => Ok(reply),
    }
}

async fn not_found_legacy(peer: &Peer) -> Outcome {
    has_code(&read_unknown(peer).await?, code::LEGACY_RESOURCE_NOT_FOUND)
}

async fn not_found(peer: &Peer) -> Outcome {
    let reply = read_unknown(peer).await?;
    if reply.result().is_some() {
        skip("see resources.not-found.no-empty")
    } else {
        has_code(&reply, code::INVALID_PARAMS)
    }
}

async fn not_found_is_no_empty_result(peer: &Peer) -> Outcome {
    let reply = read_unknown(peer).await?;
    ensure!(reply.result().is_none(), "an error", "{reply}")
}

async fn uri_validated(peer: &Peer) -> Outcome {
    peer.needs("resources")?;
    let Some(reply) =
        peer.provoke(peer.session.request("resources/read", json!({ "uri": "mcprove no uri" }))).await?
    else {
        return skip("the server did not answer");
    };
    let is_served = reply.result().is_some_and(|result| {
        items(&result["contents"]).iter().any(|found| !found["text"].as_str().is_some_and(says_not_found))
    });
    ensure!(!is_served, "a refusal of text that is no URI", "{reply}")
}

fn says_not_found(text: &str) -> bool {
    crate::checks::reads_as_refusal(text)
        || ["not found", "unknown"].iter().any(|word| text.to_lowercase().contains(word))
}
