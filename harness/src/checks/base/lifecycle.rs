//! The handshake of the legacy revisions, and keeping to what it agreed.

use serde_json::{Value, json};

use crate::{
    checks::{
        Check, Outcome, on_message,
        peer::{Peer, decisive},
        skip,
    },
    monitor::{Halt, Judged, Seen, Violation},
    report::Level,
    session::{Actor, offer},
    transport::Reply,
    wire::{Kind, Revision, Side, message::members, shape},
};

pub const CHECKS: &[Check] = &[
    on_message("lifecycle.initialize.result", initialize_result),
    on_message("lifecycle.server.early-requests", early_requests),
    on_message("lifecycle.version.echo", version_echo),
    on_message("lifecycle.negotiated.respected", negotiated),
    on_message("lifecycle.negotiated.respected-early", negotiated),
    on_message("ping.answered", ping_answered),
    probe!("lifecycle.version.counter-offer", counter_offer, "survives.odd-opening"),
    probe!("lifecycle.version.counter-latest", counter_latest, "survives.odd-opening"),
];

pub const UNKNOWN_VERSION: &str = "1999-01-01";

fn initialize_result(seen: &Seen<'_>) -> Judged {
    let result = seen.result_of("initialize")?;
    let missing =
        ["protocolVersion", "capabilities", "serverInfo"].into_iter().find(|key| result.get(key).is_none());
    judge!(missing.is_none(), "protocolVersion, capabilities and serverInfo", "no {}", missing?)
}

fn early_requests(seen: &Seen<'_>) -> Judged {
    if seen.result_of("initialize").is_some() {
        return Some(Ok(()));
    }
    let method = seen.of_kind(Kind::Request)?.method().filter(|method| *method != "ping")?;
    judge!(
        seen.link.is_initialized,
        "only pings before notifications/initialized",
        "a request for `{method}`"
    )
}

/// The failure, a counter-offer to a version that the server has claimed, is found when the session opens.
fn version_echo(seen: &Seen<'_>) -> Judged {
    (seen.result_of("initialize")?["protocolVersion"] == seen.request()?.params()["protocolVersion"])
        .then_some(Ok(()))
}

/// The side that has to have declared something for a method to be used, and what.
fn capability_behind(method: &str) -> Option<(Side, &'static [&'static str])> {
    Some(match method {
        "sampling/createMessage" => (Side::Client, &["sampling"]),
        "elicitation/create" => (Side::Client, &["elicitation"]),
        "roots/list" => (Side::Client, &["roots"]),
        "notifications/roots/list_changed" => (Side::Client, &["roots", "listChanged"]),
        "notifications/tools/list_changed" => (Side::Server, &["tools", "listChanged"]),
        "notifications/prompts/list_changed" => (Side::Server, &["prompts", "listChanged"]),
        "notifications/resources/list_changed" => (Side::Server, &["resources", "listChanged"]),
        "notifications/resources/updated" | "resources/subscribe" => {
            (Side::Server, &["resources", "subscribe"])
        }
        "tools/list" | "tools/call" => (Side::Server, &["tools"]),
        "prompts/list" | "prompts/get" => (Side::Server, &["prompts"]),
        "resources/list" | "resources/read" | "resources/templates/list" => (Side::Server, &["resources"]),
        "logging/setLevel" => (Side::Server, &["logging"]),
        _ => return None,
    })
}

fn negotiated(seen: &Seen<'_>) -> Judged {
    let (method, from) = (seen.message.method()?, seen.frame.from);
    let is_later = Revision::ALL
        .into_iter()
        .any(|later| later > seen.revision && shape::is_defined(later, method, from));
    if is_later && !shape::is_defined(seen.revision, method, from) && method != "server/discover" {
        return judge!(false, format!("only what {} has", seen.revision), "`{method}`, of a later revision");
    }
    let (owner, path) = capability_behind(method)?;
    let declared = seen.link.party(owner).capabilities.as_ref()?;
    let has = |path: &[&str]| crate::monitor::declares(declared, path);
    let actual = format!("`{method}`, though the {} did not declare {}", owner.name(), path.join("."));
    let violation = Violation::new("only declared capabilities", actual);
    // With the feature itself declared, the specification only describes the flag.
    Some(has(path).then_some(()).ok_or(if has(&path[..1]) {
        violation.at_most(Level::Should)
    } else {
        violation
    }))
}

fn ping_answered(seen: &Seen<'_>) -> Judged {
    seen.asked.filter(|asked| asked.is("ping") && asked.is_sound && seen.link.is_initialized)?;
    let is_odd = |request: &crate::wire::Message| {
        members(request.params()).next().is_some() || seen.frame.form == crate::wire::Form::Batch
    };
    seen.request()
        .filter(|request| !is_odd(request) && seen.exchange.is_none_or(|exchange| exchange.is_accepted()))?;
    let is_empty = seen
        .result()
        .is_some_and(|result| members(result).all(|(key, _)| key == "_meta" || key == "resultType"));
    judge!(is_empty, "an empty result", "{}", seen.message.json)
}

/// One offer serves both checks and all revisions, since on stdio it costs a process.
async fn answer_to_unknown_version(peer: &Peer) -> Result<Reply, Halt> {
    let ask = async {
        let session = peer.connect(Actor::default()).await?;
        let reply =
            session.first_request(peer.server(), "initialize", offer(UNKNOWN_VERSION, &session.actor)).await;
        session.close().await;
        decisive(reply?)
    };
    peer.survey.run.counter_offer.get_or_init(|| ask).await.clone()
}

async fn counter_offer(peer: &Peer) -> Outcome {
    let reply = answer_to_unknown_version(peer).await?;
    let named = reply.result().map(|result| &result["protocolVersion"]);
    // The same page shows an error for this case.
    let violation = Violation::new("a version that the server supports", reply.to_string());
    match named {
        None => Err(Halt::Fail(violation.at_most(Level::Should))),
        Some(named) if named == UNKNOWN_VERSION || !named.is_string() => Err(Halt::Fail(violation)),
        Some(_) => Ok(()),
    }
}

async fn counter_latest(peer: &Peer) -> Outcome {
    let reply = answer_to_unknown_version(peer).await?;
    let named = reply.result().map_or(&Value::Null, |result| &result["protocolVersion"]);
    let Some(offered) = Revision::of(named) else { return skip("the server made no counter-offer") };
    ensure!(
        offered >= peer.revision(),
        format!("{} or newer, which it speaks", json!(peer.revision())),
        "{named}"
    )
}
