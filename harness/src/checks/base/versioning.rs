//! Discovery and versions in 2026-07-28.

use serde_json::json;

use super::lifecycle::UNKNOWN_VERSION;
use crate::{
    checks::{
        Check, Outcome, each, on_message,
        peer::{Peer, decisive, has_code},
    },
    monitor::{Judged, Seen},
    session::{Actor, Session},
    transport::{Outgoing, Reply},
    wire::{
        code, keys,
        message::{items, members},
    },
};

pub const CHECKS: &[Check] = &[
    on_message("discover.server-info", discover_server_info),
    on_message("version.extension.id-syntax", extension_ids),
    probe!("discover.implemented", discover),
    probe!("version.unsupported.error", unsupported_version, "survives.odd-opening"),
    probe!("version.modern-only.names-versions", names_versions, "survives.odd-opening"),
];

fn discover_server_info(seen: &Seen<'_>) -> Judged {
    let has_info = seen.result_of("server/discover")?["_meta"].get(keys::SERVER_INFO).is_some();
    judge!(has_info, format!("{} in _meta", keys::SERVER_INFO), "the result has none")
}

fn extension_ids(seen: &Seen<'_>) -> Judged {
    let capabilities =
        seen.introduction().map_or(&seen.message.meta()[keys::CLIENT_CAPABILITIES], |i| &i["capabilities"]);
    each(members(&capabilities["extensions"]), |(id, _)| {
        let (prefix, name) = keys::split(id);
        judge!(
            prefix.is_some_and(keys::is_valid_prefix) && keys::is_valid_name(name),
            "a prefixed id, such as com.example/name",
            "{id}"
        )
    })
}

async fn discover(peer: &Peer) -> Outcome {
    let reply = peer.ask("server/discover", json!({})).await?;
    let is_whole = reply.result().is_some_and(|result| {
        items(&result["supportedVersions"]).contains(&json!(peer.revision()))
            && result["capabilities"].is_object()
    });
    ensure!(is_whole, "capabilities, and supportedVersions with the version in use", "{reply}")
}

pub fn at_unknown_version(session: &Session, method: &str) -> Outgoing {
    session.request(method, json!({ "_meta": { keys::PROTOCOL_VERSION: UNKNOWN_VERSION } }))
}

/// On a connection's first request. `stateless.no-carried-context` tries a later one.
async fn unsupported_version(peer: &Peer) -> Outcome {
    let session = peer.connect(Actor::default()).await?;
    let params = json!({ "_meta": { keys::PROTOCOL_VERSION: UNKNOWN_VERSION } });
    let reply = session.first_request(peer.server(), "server/discover", params).await;
    session.close().await;
    names_what_is_supported(&decisive(reply?)?)
}

fn names_what_is_supported(reply: &Reply) -> Outcome {
    has_code(reply, code::UNSUPPORTED_VERSION)?;
    let data = &reply.json()["error"]["data"];
    let is_whole = data["requested"] == UNKNOWN_VERSION && !items(&data["supported"]).is_empty();
    ensure!(is_whole, "data.supported and data.requested", "the data {data}")
}

async fn names_versions(peer: &Peer) -> Outcome {
    let refusal = peer.refusal_of_handshake().await?;
    ensure!(
        refusal.text().contains(peer.revision().as_str()),
        "an error that names the supported versions",
        "{refusal}"
    )
}
