//! Credentials reach no output, and hiding them changes no verdict.

use std::collections::BTreeSet;
use std::path::Path;

use base64::Engine as _;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use mcprove_core::wire::Transport;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::common::LEGACY;
use crate::mocks::{is_echo_call, mock, result_for};
use crate::support::{Folder, Run, interrupt, words};
use crate::toy::{Act, Toy, fine, tool};

fn percent_encoded(text: &str) -> String {
    let encoded = |byte: u8| {
        if byte.is_ascii_alphanumeric() { char::from(byte).into() } else { format!("%{byte:02X}") }
    };
    text.bytes().map(encoded).collect()
}

fn encodings(secret: &str) -> Vec<String> {
    let escaped =
        |c: char| if c.is_ascii_alphanumeric() { c.into() } else { format!("\\u{:04x}", u32::from(c)) };
    vec![
        secret.to_owned(),
        json!({ "inner": json!(secret).to_string() }).to_string(),
        secret.chars().map(escaped).collect(),
        percent_encoded(secret),
        percent_encoded(&percent_encoded(secret)),
        BASE64_STANDARD.encode(secret),
        BASE64_STANDARD.encode(format!("user:{secret}")),
        BASE64_URL_SAFE_NO_PAD.encode(format!("a{secret}")),
    ]
}

/// Where users put a credential: a variable that mcprove inherits, and the arguments that follow `check`.
fn places(secret: &str, folder: &Folder, url: &str, toy: &Toy) -> Vec<(String, Vec<String>)> {
    let in_url = percent_encoded(secret);
    let connection = format!("postgres://u:{in_url}@db.invalid/x");
    let shell = format!("exec {}", toy.command_line());
    let stdio = |before: &[&str], after: &[&str]| {
        [before, &["--", "sh", "-c", &shell, "sh"], after].concat().into_iter().map(String::from).collect()
    };
    let config = json!({ "mcpServers": {
        "local": { "command": "sh", "args": ["-c", shell], "env": { "API_KEY": secret } },
        "remote": { "url": url, "headers": { "X-Api-Key": secret } },
    } });
    folder.write("../host.json", &config.to_string());
    let given = [
        stdio(&["--env", &format!("API_KEY={secret}")], &[]),
        stdio(&[], &["--api-key", secret]),
        stdio(&[], &[&format!("--token={secret}")]),
        stdio(&[], &[&connection]),
        words(["--url", &url.replace("//", &format!("//bob:{in_url}@"))]),
        words(["--url", &format!("{url}/?api_key={in_url}")]),
        words(["--url", url, "-H", &format!("Authorization: Bearer {secret}")]),
        words(["--url", url, "-H", &format!("Cookie: theme=dark; session={secret}")]),
        words(["--config", "../host.json", "--server", "local", "--name", "toy"]),
        words(["--config", "../host.json", "--server", "remote", "--name", "mock"]),
    ];
    let inherited = [format!("MY_TOKEN={secret}"), format!("DATABASE_URL={connection}")];
    let inherited = inherited.map(|variable| (variable, stdio(&[], &[])));
    given.map(|arguments| ("UNUSED=1".to_owned(), arguments)).into_iter().chain(inherited).collect()
}

fn texts_below(folder: &Path) -> Vec<String> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let texts = |path: std::path::PathBuf| match path.is_dir() {
        true => texts_below(&path),
        false => vec![std::fs::read_to_string(path).unwrap()],
    };
    paths.flat_map(texts).collect()
}

fn outcomes(run: &Run) -> BTreeSet<String> {
    let gist =
        |result: &Value| json!(["id", "level", "outcome", "subject"].map(|key| &result[key])).to_string();
    run.failures().map(gist).chain([run.status.to_string()]).collect()
}

/// The part of a planted secret that no encoding changes.
static CORE: std::sync::LazyLock<regex::Regex> =
    std::sync::LazyLock::new(|| regex::Regex::new("Q[a-z]{4}[0-9]{3}Z").unwrap());

#[tokio::test]
async fn no_secret_reaches_any_output_from_any_place_in_any_encoding() {
    let mut runner = TestRunner::deterministic();
    let mut without_secret = [None, None];
    for place in 0..12 {
        // The middle is what every spelling but Base64 keeps as it is.
        let pattern =
            "[A-Za-z0-9]{0,3}[+/=&~*%\"\\\\]{0,3}Q[a-z]{4}[0-9]{3}Z[a-z]{3}[+/=&~*]{0,2}[a-z0-9]{1,9}";
        let secret: String = pattern.new_tree(&mut runner).unwrap().current();
        let middle = CORE.find(&secret).unwrap().as_str().to_owned();
        let mut echoed = encodings(&secret);
        echoed.rotate_left(place % 8);
        let result = json!({ "content": echoed.join(" ") });
        let of_mock = result.clone();
        let of_toy = result;
        let server =
            mock(move |request| is_echo_call(request).then(|| result_for(request, of_mock.clone()))).await;
        let toy = Toy::start(Transport::Stdio, vec![tool("echo", json!({}))], move |_, _, _| {
            Act::Result(of_toy.clone())
        })
        .await;
        let folder = Folder::new();
        let (variable, target) = places(&secret, &folder, &server.uri(), &toy).swap_remove(place);
        let line = format!(
            "check --revision {LEGACY} -v --html r.html --junit r.xml --sarif r.sarif --transcript r.jsonl"
        );
        let run = folder.with_variable(&variable).judge(&line, &target).await;
        run.expect(1, "error[jsonrpc.schema-valid]");
        let mut outputs = texts_below(&folder.path(""));
        outputs.extend([run.text.clone(), run.report.to_string()]);
        for output in outputs {
            for leak in encodings(&secret).iter().chain([&middle]) {
                assert!(!output.contains(leak), "{target:?} {variable} leaks {leak}: {output}");
            }
        }
        assert!(folder.read("r.jsonl").lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
        assert_eq!(folder.mode("r.jsonl"), "0600");
        let is_http = run.results().any(|result| result["transport"] == "http");
        if without_secret[usize::from(is_http)].is_none() {
            let plain = if is_http { words(["--url", &server.uri()]) } else { toy.target() };
            without_secret[usize::from(is_http)] = Some(outcomes(&Folder::new().judge(&line, &plain).await));
        }
        assert_eq!(Some(outcomes(&run)), without_secret[usize::from(is_http)]);
    }
}

#[tokio::test]
async fn our_own_errors_hold_no_secret() {
    let closed = format!("127.0.0.1:{}", crate::peers::free_port());
    let lines = [
        format!("check --url http://bob:Leak1234x@{closed}/mcp?api_key=Leak5678x"),
        format!("check --url {closed}/mcp?api_key=Leak5678x"),
        "check -- /no/such/${env.TEST_TOKEN}".to_owned(),
        "check --no-such-flag=1 --api-key Leak1234x".to_owned(),
    ];
    for line in lines {
        let run = Folder::new().run(&line, &[]).await;
        assert!(
            run.status == 2 && !run.text.contains("Leak") && !run.text.contains("hunter2"),
            "{}",
            run.text
        );
    }
}

#[tokio::test]
async fn the_proxy_records_no_credential_of_an_oauth_flow() {
    let server = mock(|request| {
        let tokens = json!({ "access_token": "Leak1access", "refresh_token": "Leak2refresh", "client_secret": "Leak3cs" });
        let reply = ResponseTemplate::new(200).set_body_json(tokens).insert_header("set-cookie", "sid=Leak4cookie; HttpOnly");
        (request.url.path() == "/token").then_some(reply)
    })
    .await;
    let folder = Folder::new();
    let (proxy, url) = folder.listener(&format!("proxy --record r.jsonl --url {}", server.uri())).await;
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let tokens =
        client.post(format!("{url}token")).body("code=Leak5code&client_secret=Leak6cs").send().await.unwrap();
    assert!(tokens.text().await.unwrap().contains("Leak1access"));
    let ping = client
        .post(format!("{url}?api_key=Leak7query"))
        .bearer_auth("Leak1access")
        .header("x-api-key", "Leak8key");
    ping.json(&json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" })).send().await.unwrap();
    let printed = interrupt(proxy).await.1;
    let recording = folder.read("r.jsonl");
    assert!(recording.contains("refresh_token") && !(printed + &recording).contains("Leak"), "{recording}");
}

#[tokio::test]
async fn an_ordinary_value_under_a_secret_name_spoils_nothing() {
    let tools = vec![
        tool("postgres_query", json!({ "n": { "type": "integer", "examples": [1000] } })),
        tool("run_test", json!({})),
    ];
    let toy = Toy::start(Transport::Stdio, tools, |_, _, _| fine()).await;
    let folder = Folder::new();
    folder.with_variable("MAX_TOKENS=1000").run("init", &toy.target()).await.expect(0, "commit them");
    folder.write("mcprove.toml", &folder.read("mcprove.toml").replace("cases = 1000", "cases = 20"));
    for variable in ["POSTGRES_PASSWORD=postgres", "API_KEY=1000", "SECRET=test"] {
        folder.with_variable(variable).run("gate --transcript r.jsonl", &[]).await.expect(0, "passed");
        folder.run("replay r.jsonl --scenario made.yaml", &[]).await.expect(0, "");
    }
    let folder = Folder::new();
    let server = mock(|_| None).await;
    folder
        .run(&format!("init --url {}", server.uri()), &words(["-H", "X-Tenant: test"]))
        .await
        .expect(0, "commit them");
    assert!(folder.read("mcprove.toml").contains(r#"X-Tenant = "test""#));
}

#[tokio::test]
async fn init_writes_no_secret() {
    let targets = [
        "--env API_KEY=abcdef -- true",
        "-- true --api-key madeup-KEY-123456",
        "-- true postgres://u:madeup-PW-1@db.invalid/x",
        "-- true hunter2hunter2",
        "--url http://127.0.0.1:9/mcp?api_key=madeup-KEY-123456",
        "--url http://bob:madeup-PW-1@127.0.0.1:9/mcp",
        "--url http://127.0.0.1:9/mcp -H Cookie:sid=madeup1234",
    ];
    for target in targets {
        let folder = Folder::new();
        folder.run(&format!("init {target}"), &[]).await.expect(2, "write its value as ${env.NAME}");
        assert!(!folder.path("mcprove.toml").exists());
    }
}
