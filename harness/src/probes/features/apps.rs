//! MCP Apps: the HTML that a tool names as its view.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use mcprove_core::catalogue::RuleId;
use mcprove_core::monitor::declares;
use mcprove_core::pattern::constant;
use mcprove_core::rules::features::apps::{MEDIA_TYPE, app_of};
use mcprove_core::violation::{CheckResult, NotPassed, skip};
use mcprove_core::wire::message::items;
use mcprove_core::wire::{List, keys};
use mcprove_net::actor::Actor;
use mcprove_net::session::Listing;
use mcprove_net::transport::Reply;
use regex::Regex;
use serde_json::{Value, json};

use super::resources::SAMPLE;
use crate::probes::peer::Peer;
use crate::probes::probe::Probe;

pub const PROBES: &[Probe] =
    &[probe!(RuleId::AppsResourceServed, served), probe!(RuleId::AppsResourceOrigins, origins_declared)];

fn apps_in(tools: &Listing) -> BTreeSet<String> {
    let uris = tools.items().filter_map(|tool| app_of(tool)?.as_str());
    uris.filter(|uri| uri.starts_with("ui://")).map(str::to_owned).collect()
}

/// Each app's URI, with the reply to reading it. A server may show its apps only to a client that declares them.
async fn read_apps(peer: &Peer) -> Result<Vec<(String, Reply)>, NotPassed> {
    let mut session = peer.session.clone();
    let mut uris = apps_in(peer.listing(List::Tools));
    let is_declared = declares(session.capabilities(), &["extensions", keys::APPS_EXTENSION]);
    let has_own_session = uris.is_empty() && is_declared && !peer.revision().is_modern() && !peer.is_stdio();
    if has_own_session || is_declared && peer.revision().is_modern() {
        let extensions = json!({ keys::APPS_EXTENSION: { "mimeTypes": [MEDIA_TYPE] } });
        let actor = Actor {
            capabilities: [("extensions".to_owned(), extensions)].into_iter().collect(),
            ..Actor::default()
        };
        session = if has_own_session { peer.open(actor).await? } else { session.shared_with(actor) };
        uris = apps_in(&session.list(List::Tools).await);
    }
    let mut apps = Vec::new();
    for uri in uris.into_iter().take(SAMPLE) {
        let reply = session.ask("resources/read", json!({ "uri": uri })).await.decisive()?;
        apps.push((uri, reply));
    }
    if has_own_session {
        session.close().await;
    }
    Ok(apps)
}

fn contents_of(reply: &Reply) -> &Value {
    reply.result().map_or(&Value::Null, |result| &result["contents"][0])
}

fn html_of(contents: &Value) -> String {
    let decoded =
        || BASE64_STANDARD.decode(contents["blob"].as_str().unwrap_or_default()).unwrap_or_default();
    contents["text"].as_str().map_or_else(|| String::from_utf8_lossy(&decoded()).into_owned(), str::to_owned)
}

async fn served(peer: &Peer) -> CheckResult {
    for (uri, reply) in read_apps(peer).await? {
        let contents = contents_of(&reply);
        let media_type = contents["mimeType"].as_str().unwrap_or_default().replace(' ', "");
        let result = ensure!(html_of(contents).contains('<'), "the app's HTML", "{reply}").and(ensure!(
            media_type.eq_ignore_ascii_case(MEDIA_TYPE),
            MEDIA_TYPE,
            "the type {}",
            contents["mimeType"]
        ));
        peer.record(&uri, result);
    }
    skip("no tool has an app")
}

async fn origins_declared(peer: &Peer) -> CheckResult {
    static SCRIPT_BODY: LazyLock<Regex> =
        LazyLock::new(|| constant(r"(?is)(<script\b[^>]*>).*?</script>|<!--.*?-->"));
    static LOADED: LazyLock<Regex> = LazyLock::new(|| {
        constant(
            r#"(?i)<(?:(?:script|img)\b[^>]*\ssrc|link\b[^>]*stylesheet[^>]*\shref)\s*=\s*["']?https?://([^/"'\s>]+)"#,
        )
    });
    for (uri, reply) in read_apps(peer).await?.into_iter().filter(|(_, reply)| !reply.is_refusal()) {
        let contents = contents_of(&reply);
        let listed = peer.listing(List::Resources).items().find(|resource| resource["uri"] == uri);
        let policies = [contents]
            .into_iter()
            .chain(listed)
            .flat_map(|each| items(&each["_meta"]["ui"]["csp"]["resourceDomains"]));
        let declared: Vec<&str> = policies
            .filter_map(|origin| origin.as_str()?.trim_end_matches('/').rsplit("://").next())
            .collect();
        let is_declared = |host: &str| {
            declared.iter().any(|known| {
                known
                    .strip_prefix('*')
                    .map_or(known.split('/').next() == Some(host), |end| host.ends_with(end))
            })
        };
        let html = html_of(contents);
        let markup = SCRIPT_BODY.replace_all(&html, "$1");
        let blocked =
            LOADED.captures_iter(&markup).map(|found| found[1].to_owned()).find(|host| !is_declared(host));
        peer.record(
            &uri,
            ensure!(
                blocked.is_none(),
                "each origin in _meta.ui.csp.resourceDomains",
                "{} is not",
                blocked.unwrap_or_default()
            ),
        );
    }
    skip("no tool has an app")
}
