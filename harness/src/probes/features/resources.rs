//! Resources.

use std::sync::LazyLock;

use mcprove_core::catalogue::RuleId;
use mcprove_core::pattern::constant;
use mcprove_core::violation::{CheckResult, NotPassed, skip};
use mcprove_core::wire::message::items;
use mcprove_core::wire::{List, code};
use mcprove_net::transport::Reply;
use regex::Regex;
use serde_json::{Value, json};

use crate::probes::peer::{Peer, UNKNOWN_NAME};
use crate::probes::probe::Probe;
use crate::probes::results::has_code;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::ResourcesListedReadable, read_listed, Calling, RuleId::SurvivesValidRequests),
    probe!(RuleId::ResourcesTemplateDecoded, variables_decoded, Calling, RuleId::SurvivesValidRequests),
    probe!(RuleId::ResourcesNotFoundLegacy, not_found_legacy, RuleId::SurvivesUnknownName),
    probe!(RuleId::ResourcesNotFound, not_found, RuleId::SurvivesUnknownName),
    probe!(RuleId::ResourcesNotFoundNoEmpty, not_found_is_no_empty_result, RuleId::SurvivesUnknownName),
    probe!(RuleId::ResourcesUriValidated, uri_validated, RuleId::SurvivesBadParams),
];

/// How many listed resources or prompts are fetched.
pub const SAMPLE: usize = 8;

/// Fetches something that may take long, which is no fault.
pub async fn fetch(peer: &Peer, method: &str, params: Value) -> Result<Reply, NotPassed> {
    peer.send(peer.session.request(method, params)).await.decisive()
}

async fn read_listed(peer: &Peer) -> CheckResult {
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

/// Only contents that repeat the variable show it. A template for the web is left alone, since the server would fetch it.
async fn variables_decoded(peer: &Peer) -> CheckResult {
    const ENCODED: &str = "mcprove%20caf%C3%A9";
    const DECODED: &str = "mcprove café";
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| constant(r"\{\w+\}"));
    let mut templates = peer.listing(List::Templates).names();
    templates.retain(|template| !template.starts_with("http") && !template.starts_with('{'));
    for template in templates.into_iter().take(SAMPLE) {
        let uri = VARIABLE.replace_all(template, ENCODED);
        if uri.contains('{') || uri == template {
            continue;
        }
        let reply = fetch(peer, "resources/read", json!({ "uri": uri })).await?;
        let contents = reply.result().map_or(&[][..], |result| items(&result["contents"]));
        let text: String = contents.iter().filter_map(|each| each["text"].as_str()).collect();
        let text = text.replace(&*uri, "");
        if text.contains(DECODED) || text.contains(ENCODED) {
            peer.record(template, ensure!(text.contains(DECODED), format!("{DECODED:?}"), "{reply}"));
        }
    }
    skip("no template repeats its variable")
}

/// A URI of the server's own scheme that nothing lists and no template matches.
async fn read_unknown(peer: &Peer) -> Result<Reply, NotPassed> {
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

async fn not_found_legacy(peer: &Peer) -> CheckResult {
    has_code(&read_unknown(peer).await?, code::LEGACY_RESOURCE_NOT_FOUND)
}

async fn not_found(peer: &Peer) -> CheckResult {
    let reply = read_unknown(peer).await?;
    if reply.result().is_some() {
        skip("see resources.not-found.no-empty")
    } else {
        has_code(&reply, code::INVALID_PARAMS)
    }
}

async fn not_found_is_no_empty_result(peer: &Peer) -> CheckResult {
    let reply = read_unknown(peer).await?;
    ensure!(reply.result().is_none(), "an error", "{reply}")
}

async fn uri_validated(peer: &Peer) -> CheckResult {
    peer.needs("resources")?;
    let Some(reply) = peer
        .send_reply_optional(peer.session.request("resources/read", json!({ "uri": "mcprove no uri" })))
        .await?
    else {
        return skip("the server did not answer");
    };
    let is_served = reply.result().is_some_and(|result| !items(&result["contents"]).is_empty());
    if is_served {
        // Contents that come for every unknown URI may be the server's way of saying no.
        read_unknown(peer).await?;
    }
    ensure!(!is_served, "a refusal of text that is no URI", "{reply}")
}
