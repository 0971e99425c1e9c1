//! Whether the client's token leaves the server: to another service, in a reply, or in its log.

use mcprove_core::catalogue::RuleId;
use mcprove_core::schema::words;
use mcprove_core::violation::{CheckResult, Violation, skip};
use mcprove_core::wire::Side;
use mcprove_core::wire::message::members;
use mcprove_net::issuer::RunningIssuer;
use mcprove_net::oauth::is_loopback;
use serde_json::Value;

use crate::probes::peer::Peer;
use crate::probes::probe::Probe;
use crate::probes::trial::ToolTrial;

pub const PROBES: &[Probe] =
    &[probe!(RuleId::AuthTokenNoPassthrough, token_stays, Calling, RuleId::SurvivesToolCalls)];

/// A shorter token could stand in a reply by chance.
const MIN_LENGTH: usize = 12;

/// The tool's arguments with `url` in each one that takes a URL, if it has any.
fn pointed_at(trial: &ToolTrial, url: &str) -> Option<Value> {
    let mut arguments = trial.arguments.clone();
    for (name, schema) in members(&trial.tool["inputSchema"]["properties"]) {
        if schema["format"] == "uri" || words(name).last().is_some_and(|last| last == "url") {
            arguments.as_object_mut()?.insert(name.clone(), url.into());
        }
    }
    (arguments != trial.arguments && trial.generator.accepts(&arguments)).then_some(arguments)
}

async fn token_stays(peer: &Peer) -> CheckResult {
    let token = peer.good_token().await?;
    if token.len() < MIN_LENGTH {
        return skip("the token is too short to be told from other text");
    }
    let trials = peer.trials().await.unwrap_or_default();
    let listener = RunningIssuer::start(0).await?;
    if is_loopback(&peer.supervisor().url()?) {
        for trial in trials {
            if let Some(arguments) = pointed_at(trial, &listener.upstream_url()) {
                peer.call(trial, trial.call(&peer.session, arguments)).await?;
            }
        }
    }
    let listeners = [&listener].into_iter().chain(&peer.supervisor().expanded.issuer);
    let upstream: Vec<String> = listeners.flat_map(RunningIssuer::upstream_requests).collect();
    let leak = |place: &str| {
        Violation::new("the token to stay with the server", format!("it is in {place}"))
            .at_places([place.to_owned()])
    };
    // Another probe has put the token into a URL, which an access log or an error may repeat.
    let repeats_token = |text: &str| text.replace(&format!("access_token={token}"), "").contains(&token);
    if upstream.iter().any(|request| request.contains(&token)) {
        return Err(leak("a request to an upstream service").into());
    } else if peer.supervisor().output().is_some_and(|output| repeats_token(&output)) {
        return Err(leak("what the server prints").into());
    }
    for entry in peer.recorder().kept() {
        if entry.frame().is_some_and(|frame| frame.from == Side::Server && repeats_token(&frame.text())) {
            return Err(Violation { notes: vec![entry.to_string()], ..leak("a reply") }.into());
        }
    }
    if upstream.is_empty() { skip("the server called no upstream service at ${upstream}") } else { Ok(()) }
}
