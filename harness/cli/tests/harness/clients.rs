//! `mcprove client`: every case against a faulty client, and against the harness's own correct one.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use http::Method;
use mcprove_core::error::Error;
use mcprove_core::report::Outcome;
use mcprove_core::script::{ServerScript, Then};
use mcprove_core::wire::{List, Revision, Transport};
use mcprove_harness::drivers::client;
use mcprove_harness::drivers::client::program::{ClientSetup, Program, Running};
use mcprove_harness::drivers::client::{cases, judge_client};
use mcprove_net::actor::Actor;
use mcprove_net::oauth::{Grant, OAuthOptions};
use mcprove_net::recorder::Recorder;
use mcprove_net::session::{BRIEFLY, Session};
use mcprove_net::settings::Settings;
use mcprove_net::supervisor::Supervisor;
use mcprove_net::target::Target;
use mcprove_net::transport::{Outgoing, Reply, Wait};
use serde_json::{Value, json};
use tokio::task::AbortHandle;

use crate::common::MCPROVE;
use crate::naive_client::Naive;
use crate::naive_login::{self, NaiveLogin};
use crate::probes::worst;
use crate::support::{Folder, words};

const QUIRKS: [(&str, &[&str]); 16] = [
    (
        "calls twice",
        &[
            "client.call.once",
            "client.write.not-repeated-after-refusal",
            "client.write.not-repeated-after-tool-error",
            "client.session.renewed",
        ],
    ),
    ("reads one block", &["client.content.error-blocks"]),
    ("insists on its GET", &["client.get.refused"]),
    ("declares tasks", &["tasks.extension.client-polls", "tasks.extension.client-stops"]),
    (
        "pages",
        &[
            "pagination.cursor.opaque",
            "pagination.cursor.empty",
            "pagination.page-size",
            "client.pagination.cycle",
        ],
    ),
    ("skips the opening", &["lifecycle.version.client-supported", "stdio.probe.discover-first"]),
    ("repeats itself", &["version.era.cached", "cache.ttl.no-polling"]),
    (
        "never gives up",
        &["client.write.not-repeated", "client.write.not-repeated-after-error", "timeout.set"],
    ),
    ("is impatient", &["client.reply.slow", "client.timeout.cancels"]),
    ("resumes", &["http.sse.retry-respected", "http.resume.last-event-id"]),
    ("insists on DELETE", &["client.session.delete-refused"]),
    ("waits for its GET", &["client.get.silent"]),
    ("waits briefly for its probe", &["client.probe.silence"]),
    ("knows one refusal of its probe", &["client.probe.any-error"]),
    ("hangs", &["client.cut.stream-empty"]),
    ("fears stderr", &["stdio.stderr.not-failure", "client.stdio.stderr-flood"]),
];

/// A client that runs as a task. `None` for the correct one.
struct InProcess {
    transport: Transport,
    revision: Revision,
    quirk: Option<&'static str>,
    patience: Duration,
    logs_in: bool,
}

struct Task(AbortHandle, Arc<Mutex<Option<(i32, String)>>>);

/// The login that the official suite's variables ask for. A key is written into `folder`.
fn login_for(env: &BTreeMap<String, String>, folder: &Path) -> OAuthOptions {
    let context: Value = env.get("MCP_CONFORMANCE_CONTEXT").map_or(Value::Null, |text| text.parse().unwrap());
    let text = |name: &str| context[name].as_str().map(str::to_owned);
    let key = text("private_key_pem").map(|pem| {
        std::fs::write(folder.join("key.pem"), pem).unwrap();
        folder.join("key.pem")
    });
    OAuthOptions {
        client: text("client_id"),
        secret: text("client_secret"),
        key,
        client_metadata: Some("https://mcprove.invalid/client.json".into()),
        grant: text("name")
            .filter(|name| name.contains("client-credentials"))
            .map(|_| Grant::ClientCredentials),
        ..OAuthOptions::default()
    }
}

/// The result of a task, once it has one.
async fn follow(session: &Session, mut result: Value) -> Result<Value, String> {
    while result["status"] == "working" {
        let outcome = session.ask("tasks/get", json!({ "taskId": result["taskId"] })).await;
        result = outcome.reply().and_then(Reply::result).ok_or(outcome.to_string())?.clone();
    }
    match result["status"].as_str() {
        None => Ok(result),
        Some("completed") => Ok(result["result"].take()),
        Some(_) => Err(result["error"].to_string()),
    }
}

async fn correct(target: Target, revision: Revision, timeout: Duration) -> Result<String, String> {
    let settings = Settings { timeout, state_folder: None, ..Settings::default() };
    let server = Supervisor::start(&target, &settings).await.map_err(|error| error.to_string())?;
    let mut actor = Actor::default();
    if revision.is_modern() {
        actor.capabilities.insert("extensions".into(), json!({ "io.modelcontextprotocol/tasks": {} }));
    }
    let session = Session::open(&server, &Recorder::unjudged(), revision, actor)
        .await
        .map_err(|error| error.to_string())?;
    let listing = session.list(List::Tools).await;
    let params = json!({ "name": listing.names().first().ok_or("no tool")?, "arguments": {}, "_meta": { "progressToken": 1 } });
    let get = async {
        if session.transport() == Transport::Http && !revision.is_modern() {
            session.call(Outgoing::bodiless(Method::GET).waiting_for(Wait::Head(BRIEFLY))).await;
        }
    };
    let (first, ()) = tokio::join!(session.ask("tools/call", params.clone()), get);
    let outcome = session.supply_input("tools/call", &params, first, |_| ()).await;
    let result = outcome.reply().and_then(Reply::result).cloned();
    let followed = follow(&session, result.clone().unwrap_or_default()).await;
    session.close().await;
    result.ok_or(outcome.to_string())?;
    let result = followed?;
    if result.get("resultType").is_none_or(|kind| kind == "complete") {
        Ok(result.to_string())
    } else {
        Err("an unknown type".into())
    }
}

impl Program for InProcess {
    fn transport(&self) -> Transport {
        self.transport
    }

    fn start(&self, port: u16, setup: &ClientSetup) -> Result<Box<dyn Running>, Error> {
        let &Self { transport, revision, quirk, patience, .. } = self;
        let end = Arc::new(Mutex::new(None));
        let is_stdio = transport == Transport::Stdio;
        let is_modern = revision == Revision::V2026_07_28;
        let ended = end.clone();
        let is_frightened = quirk == Some("fears stderr") && setup.stderr.is_some();
        let logs_in = self.logs_in;
        let env = setup.env.clone();
        let task = tokio::task::spawn_local(async move {
            let folder = tempfile::tempdir().unwrap();
            let mut target = if is_stdio {
                Target::stdio([MCPROVE, "relay", &port.to_string()])
            } else {
                Target::url(format!("http://127.0.0.1:{port}/mcp"))
            };
            target.oauth = logs_in.then(|| login_for(&env, folder.path()));
            let outcome = match quirk {
                _ if is_frightened => (1, String::new()),
                Some(quirk) if logs_in => {
                    (0, NaiveLogin::new(port, is_modern, quirk, &env).run().await.unwrap_or_default())
                }
                Some(quirk) => (
                    0,
                    Naive { port, is_stdio, is_modern, quirk, pipe: None, session: String::new() }
                        .run()
                        .await
                        .unwrap_or_default(),
                ),
                None => correct(target, revision, patience)
                    .await
                    .map_or_else(|cause| (1, format!("error: {cause}")), |text| (0, text)),
            };
            *ended.lock().unwrap() = Some(outcome);
        });
        Ok(Box::new(Task(task.abort_handle(), end)))
    }
}

impl Running for Task {
    fn output(&self) -> String {
        self.1.lock().unwrap().clone().unwrap_or_default().1
    }

    fn status(&self) -> Option<i32> {
        self.1.lock().unwrap().as_ref().map(|(status, _)| *status)
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

#[tokio::test]
async fn every_case_fails_on_a_faulty_client() {
    let judged = stream::iter(cases::all()).map(async |case| {
        let rule = case.id.rule();
        let quirk =
            QUIRKS.iter().chain(&naive_login::QUIRKS).find(|(_, ids)| ids.contains(&case.id.as_str()));
        let quirk = quirk.map_or("", |(quirk, _)| quirk);
        let revision = *rule.revisions.last().unwrap();
        let over_http = rule.transports.contains(&Transport::Http) && !quirk.contains("refusal");
        let program = InProcess {
            transport: if over_http { Transport::Http } else { Transport::Stdio },
            revision,
            quirk: Some(quirk),
            patience: Duration::ZERO,
            logs_in: case.script().oauth().is_some(),
        };
        let settings =
            Settings { revisions: vec![revision], timeout: Duration::from_secs(4), ..Settings::default() };
        let report = judge_client(&program, &[case.script()], None, &settings).await;
        (
            &case.id,
            worst(&report.unwrap_or_else(|error| panic!("{}: {error}", case.id)), case.id.as_str()).unwrap(),
        )
    });
    let mut wrong: Vec<_> =
        tokio::task::LocalSet::new().run_until(judged.buffer_unordered(16).collect()).await;
    wrong.retain(|(_, (outcome, _))| *outcome != Outcome::Fail);
    assert_eq!(wrong, []);
}

#[tokio::test]
async fn of_the_cases_in_one_run_only_the_broken_one_fails() {
    let list = r#"{"jsonrpc":"2.0","id":0,"method":"tools/list"}"#;
    let call = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"first_tool"}}"#;
    let judge = async |requests: &str| {
        let client =
            words(["--", "sh", "-c", &format!("printf '%s\\n' {requests} | {{stdio}} | grep -v image/gif")]);
        Folder::new().judge("client --case client.content.image --case client.schema.bare", &client).await
    };
    let run = judge(&format!("'{list}' '{call}'")).await;
    assert!(run.failed("must").contains("client.content.image"), "{}", run.text);
    assert!(run.has_passed("client.schema.bare") && !run.text.contains("tools succeeded"), "{}", run.text);
    let without_list = judge(&format!("'{call}'")).await;
    assert!(!without_list.has_passed("client.schema.bare"), "{}", without_list.text);
}

#[tokio::test]
async fn a_correct_client_fails_no_case() {
    let is_silent =
        |script: &ServerScript| script.serves().any(|serve| serve.mute && serve.then == Then::Hang);
    let (silences, others): (Vec<_>, Vec<_>) =
        client::built_in(&[]).unwrap().into_iter().partition(is_silent);
    let eras = [Revision::V2025_11_25, Revision::V2026_07_28].into_iter();
    let runs =
        eras.flat_map(|revision| [Transport::Http, Transport::Stdio].map(|transport| (revision, transport)));
    let runs = runs.flat_map(|run| [(run, &silences, 5, 5), (run, &others, 60, 40)]);
    let runs = runs.map(async |((revision, transport), scripts, patience, least)| {
        let settings =
            Settings { revisions: vec![revision], timeout: Duration::from_secs(90), ..Settings::default() };
        let program = InProcess {
            transport,
            revision,
            quirk: None,
            patience: Duration::from_secs(patience),
            logs_in: transport == Transport::Http,
        };
        let report = judge_client(&program, scripts, None, &settings).await.unwrap();
        let passed = report.results().iter().filter(|result| result.outcome == Outcome::Pass).count();
        assert!(
            report.results().iter().all(|result| result.outcome >= Outcome::Pass) && passed > least,
            "{report}"
        );
        let passes = report.results().iter().filter(|result| result.outcome == Outcome::Pass);
        passes.map(|result| result.id.clone()).collect::<Vec<_>>()
    });
    let passed = tokio::task::LocalSet::new().run_until(futures_util::future::join_all(runs)).await.concat();
    let ids = cases::all().iter().map(|case| case.id.as_str());
    let of_login_or_tasks = ids.filter(|id| id.starts_with("auth.") || id.starts_with("tasks."));
    // The harness's own client has no grant for an enterprise's identity provider, and is not run in 2025-06-18.
    let unpassed: Vec<_> = of_login_or_tasks.filter(|id| !passed.iter().any(|own| own == id)).collect();
    assert_eq!(unpassed, ["auth.client.enterprise", "auth.client.step-up.earlier"]);
}

#[tokio::test]
async fn a_command_is_judged_and_its_finding_replayed() {
    let folder = Folder::new();
    folder
        .run("client -- sh -c", &words(["echo 'Error: no luck'; exit 4"]))
        .await
        .expect(2, "it exited with status 4, and printed: Error: no luck");
    let call = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"first_tool"}}"#;
    let client = words(["--", "sh", "-c", &format!("echo '{call}' | {{stdio}}")]);
    let run = folder.judge("client --case pagination.followed --case client.text --strict", &client).await;
    assert!(
        run.expect(1, "mcprove client --script findings/pagination.followed.yaml")
            .has_passed("client.text.long")
    );
    folder
        .run("client --script findings/pagination.followed.yaml --strict", &client)
        .await
        .expect(1, "warning[pagination.followed]");
    folder
        .run("run findings/pagination.followed.yaml -- true", &[])
        .await
        .expect(2, "give it to `mcprove client --script`");
}

#[tokio::test]
async fn a_case_can_be_served_on_a_port() {
    let folder = Folder::new();
    let (_server, url) = folder.listener("client --listen --case client.reply.error").await;
    folder.write("call.yaml", "scenario: 1\nsteps: [{ call: { tool: first_tool } }]");
    folder.run(&format!("run call.yaml --url {url}"), &[]).await.expect(1, "Out of paper");
}

#[tokio::test]
async fn a_script_that_only_guards_its_server_is_not_taken_for_a_scenario() {
    let folder = Folder::new();
    folder.write("guarded.yaml", "scenario: 1\nsteps: [{ oauth: {} }]");
    folder.run("run guarded.yaml --reference", &[]).await.expect(2, "this scripts a server");
}
