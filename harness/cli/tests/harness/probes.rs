//! Every probe, against a small scripted server.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use mcprove_core::report::{Outcome, Report};
use mcprove_core::script::ServerScript;
use mcprove_core::wire::Transport;
use mcprove_harness::drivers::check::check;
use mcprove_harness::drivers::client;
use mcprove_harness::drivers::run::run_scenarios;
use mcprove_harness::load;
use mcprove_net::oauth::OAuthOptions;
use mcprove_net::platform;
use mcprove_net::settings::Settings;
use mcprove_net::target::Target;
use serde_json::{Value, json};

use crate::common::MCPROVE;
use crate::examples;
use crate::examples::{Example, yaml};

pub fn script(serves: impl IntoIterator<Item = Value>) -> ServerScript {
    let step = |line: Value| if line.get("oauth").is_some() { line } else { json!({ "serve": line }) };
    let steps: Value = serves.into_iter().map(step).collect();
    ServerScript::of(&json!({ "scenario": 1, "steps": steps }), &Default::default()).unwrap()
}

/// Runs one check as a saved finding would.
pub async fn run_check(id: &str, target: &Target, settings: &Settings) -> Report {
    let scenario =
        load::of(json!({ "scenario": 1, "name": id, "steps": [{ "check": id }] }), &Default::default())
            .unwrap();
    run_scenarios(&[scenario], &Default::default(), target, settings)
        .await
        .unwrap_or_else(|error| panic!("{id}: {error}"))
}

pub fn worst(report: &Report, id: &str) -> Option<(Outcome, String)> {
    report
        .results()
        .iter()
        .filter(|result| result.id == id)
        .map(|result| (result.outcome, result.message.clone()))
        .min()
}

async fn outcome(example: &Example) -> Option<(Outcome, String)> {
    let has = |flag: &str| example.flags.iter().any(|own| own == flag);
    let mut settings = Settings { revisions: vec![example.revision], ..Settings::default() };
    settings.permissions.writes = true;
    settings.state_folder = None;
    if example.wanted == Outcome::Fail && example.lines.iter().any(|line| line.contains("then: hang")) {
        settings.timeout = Duration::from_secs(3);
    }
    let script = script(example.lines.iter().map(|line| yaml(line)));
    if script.oauth().is_some() {
        let ports = client::serve_script(&script, 0, Transport::Http, &settings).await.unwrap();
        let mut target = Target::url(ports.server.url());
        target.oauth = Some(OAuthOptions { probe_issuer: true, ..OAuthOptions::default() });
        return worst(&run_check(&example.id, &target, &settings).await, &example.id);
    }
    let host = client::host_for(&script, &settings);
    let listening = host.listen(0, example.transport).await.unwrap();
    let target = match example.transport {
        Transport::Stdio if has("lingers") => {
            settings.timeout = Duration::from_secs(3);
            Target::stdio(platform::through_shell(&format!("'{MCPROVE}' relay {}; sleep 60", listening.port)))
        }
        Transport::Stdio if has("waits-for-child") || has("leaves-child") => {
            let ending = if has("leaves-child") { "true" } else { "kill $!" };
            let line = format!("sleep 60 >/dev/null 2>&1 & '{MCPROVE}' relay {}; {ending}", listening.port);
            Target::stdio(platform::through_shell(&line))
        }
        _ if has("two-users") => {
            let mut target = Target::url(listening.url()).header("authorization", "Bearer valid");
            target.second_token = Some("second".into());
            target
        }
        Transport::Stdio => Target::stdio([MCPROVE, "relay", &listening.port.to_string()]),
        _ if example.id.starts_with("auth.") => {
            Target::url(listening.url()).header("authorization", "Bearer valid")
        }
        _ => Target::url(listening.url()),
    };
    let report = match has("whole") {
        true => check(&target, &settings).await.unwrap(),
        false => run_check(&example.id, &target, &settings).await,
    };
    worst(&report, &example.id)
}

#[tokio::test]
async fn each_server_gets_its_outcome() {
    let examples = examples::read("servers", Transport::Http);
    let judged =
        stream::iter(&examples).map(async |example| (&example.id, example.wanted, outcome(example).await));
    let mut wrong: Vec<_> = judged.buffer_unordered(4).collect().await;
    wrong.retain(|(_, wanted, found)| found.as_ref().is_none_or(|(found, _)| found != wanted));
    assert!(wrong.is_empty(), "{}", wrong.iter().map(|case| format!("{case:?}\n")).collect::<String>());
}
