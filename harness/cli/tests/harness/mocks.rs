//! HTTP servers played by wiremock: misbehaving ones, and legal ones that a naive checker would flag.

use std::time::Duration;

use mcprove_core::report::Outcome;
use mcprove_core::wire::Revision;
use mcprove_harness::Harness;
use mcprove_net::settings::Settings;
use mcprove_net::target::Target;
use serde_json::{Value, json};
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use crate::common::LEGACY;
use crate::probes::{run_check, worst};
use crate::support::Folder;
use crate::toy::tool;

/// The checks whose two examples stand here, since a script cannot describe their servers.
pub const BOTH_WAYS: [(&str, Revision); 2] =
    [("jsonrpc.batch.received", Revision::V2025_03_26), ("framing.text-intact", Revision::V2025_11_25)];

/// A correct server's response, or none for what is no request.
fn response_to(request: &Value) -> Option<Value> {
    let id = request.get("id").filter(|id| id.is_i64() || id.is_string())?;
    let params = &request["params"];
    let error =
        |code: i64| Some(json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": "No" } }));
    let result = match request["method"].as_str()? {
        "initialize" => {
            let version = Some(&params["protocolVersion"])
                .filter(|offer| *offer == "2025-03-26")
                .cloned()
                .unwrap_or(LEGACY.into());
            json!({ "protocolVersion": version, "capabilities": { "tools": { "listChanged": true } }, "serverInfo": { "name": "mock", "version": "1" } })
        }
        "ping" => json!({}),
        "tools/list" if params.get("cursor").is_none() => {
            json!({ "tools": [tool("echo", json!({ "text": { "type": "string" } }))] })
        }
        "tools/call" if params["name"] == "echo" => match params["arguments"]["text"].as_str() {
            Some(text) => json!({ "content": [{ "type": "text", "text": format!("\u{2028}{text}") }] }),
            None => json!({ "isError": true, "content": [{ "type": "text", "text": "Give text." }] }),
        },
        "tools/list" | "tools/call" => return error(-32602),
        _ => return error(-32601),
    };
    Some(json!({ "jsonrpc": "2.0", "id": id, "result": result }))
}

/// Correct, with every freedom that current SDKs take.
pub fn legal(request: &Request) -> ResponseTemplate {
    let header =
        |name: &str| request.headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let page = |status| ResponseTemplate::new(status).set_body_raw("<h1>No</h1>", "text/html");
    let body: Value = match request.body_json() {
        _ if request.method != "POST" => return page(405),
        _ if header("origin").is_some() => return page(403),
        _ if header("host").is_some_and(|host| !host.starts_with("127.0.0.1:")) => return page(421),
        _ if header("content-type").is_some_and(|kind| kind != "application/json") => return page(415),
        _ if header("mcp-protocol-version").is_some_and(|version| !version.starts_with("2025")) => {
            return page(400);
        }
        Ok(body) => body,
        Err(_) => {
            return ResponseTemplate::new(400).set_body_json(
                json!({ "jsonrpc": "2.0", "id": null, "error": { "code": -32700, "message": "No" } }),
            );
        }
    };
    match (response_to(&body), body.as_array()) {
        (_, Some(batch)) if !batch.is_empty() => {
            ResponseTemplate::new(200).set_body_json(batch.iter().filter_map(response_to).collect::<Value>())
        }
        (Some(response), _) if body["id"].as_i64().is_some_and(|id| id % 2 == 0) => {
            let id = unique();
            let changed = json!({ "jsonrpc": "2.0", "method": "notifications/tools/list_changed" });
            let priming =
                if header("mcp-protocol-version").as_deref() == Some(LEGACY) { "data:\r\n\r\n" } else { "" };
            let stream =
                format!("id: {id}\r\n{priming}: alive\r\n\r\ndata: {changed}\r\n\r\ndata:{response}\r\n\r\n");
            ResponseTemplate::new(200).set_body_raw(stream, "text/event-stream")
        }
        (Some(response), _) => ResponseTemplate::new(200).set_body_json(response),
        _ if body.get("method").is_some_and(Value::is_string) && body.get("id").is_none() => {
            ResponseTemplate::new(202)
        }
        _ => ResponseTemplate::new(400)
            .set_body_json(json!({ "jsonrpc": "2.0", "error": { "code": -32600, "message": "No" } })),
    }
}

fn unique() -> u64 {
    static NEXT: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
    NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed)
}

pub async fn mock(
    respond: impl Fn(&Request) -> Option<ResponseTemplate> + Send + Sync + 'static,
) -> MockServer {
    let server = MockServer::builder().disable_request_recording().start().await;
    Mock::given(any())
        .respond_with(move |request: &Request| respond(request).unwrap_or_else(|| legal(request)))
        .mount(&server)
        .await;
    server
}

pub fn text(request: &Request) -> String {
    String::from_utf8_lossy(&request.body).into_owned()
}

#[tokio::test]
async fn legal_freedoms_raise_no_alarm_through_the_public_api() {
    let server = mock(|_| None).await;
    let report = Harness::new(Target::url(server.uri())).strict().check().await.unwrap();
    assert!(
        report.passed() && report.results().iter().all(|result| result.outcome >= Outcome::Pass),
        "{report}"
    );
    assert!(report.results().iter().filter(|result| result.outcome == Outcome::Pass).count() > 120);
}

#[tokio::test]
async fn batches_and_text_pass_when_served_and_fail_when_not() {
    let good = mock(|_| None).await;
    let bad = mock(|request| match text(request) {
        batch if batch.starts_with('[') => Some(ResponseTemplate::new(400)),
        call if call.contains('é') => {
            Some(legal(&Request { body: call.replace('é', "Ã©").into(), ..request.clone() }))
        }
        _ => None,
    });
    for (server, wanted) in [(good, Outcome::Pass), (bad.await, Outcome::Fail)] {
        for (id, revision) in BOTH_WAYS {
            let settings = Settings { revisions: vec![revision], ..Settings::default() };
            assert_eq!(
                worst(&run_check(id, &Target::url(server.uri()), &settings).await, id).unwrap().0,
                wanted,
                "{id}"
            );
        }
    }
}

async fn faulty() -> MockServer {
    mock(|request| {
        let mut plain = request.clone();
        match (plain.headers.remove("origin"), request.body_json::<Value>().ok()?) {
            (Some(_), _) => Some(legal(&plain)),
            (_, call) if call["params"]["name"] == "echo" => {
                let token = request.headers.get("authorization").map(|value| value.to_str().unwrap());
                let content =
                    format!("\u{1b}[2J</pre><script>alert(1)</script> {}", token.unwrap_or_default());
                Some(ResponseTemplate::new(200).set_body_json(
                    json!({ "jsonrpc": "2.0", "id": call["id"], "result": { "content": content } }),
                ))
            }
            (_, call) if call["params"]["cursor"].is_string() => Some(
                ResponseTemplate::new(200)
                    .set_body_json(json!({ "jsonrpc": "2.0", "id": call["id"], "result": { "tools": [] } })),
            ),
            _ => None,
        }
    })
    .await
}

/// Writes every kind of report about a faulty server into `folder`.
pub async fn write_reports(folder: &Folder) -> crate::support::Run {
    let server = faulty().await;
    let files = "--junit junit.xml --sarif report.sarif --html page.html --transcript frames.jsonl --github";
    let header = crate::support::words(["-H", "Authorization: Bearer ${env.TEST_TOKEN}"]);
    folder.judge(&format!("check --revision {LEGACY} --url {} {files}", server.uri()), &header).await
}

#[tokio::test]
async fn the_reports_say_what_broke_and_hold_no_secret() {
    let folder = Folder::new();
    let run = write_reports(&folder).await;
    let files =
        ["junit.xml", "report.sarif", "page.html", "frames.jsonl", "findings/jsonrpc.schema-valid.echo.yaml"];
    for text in
        files.map(|file| folder.read(file)).into_iter().chain([run.text.clone(), run.report.to_string()])
    {
        assert!(!text.contains("hunter2") && !text.contains('\u{1b}'), "{text}");
    }
    let junit = folder.read("junit.xml");
    assert!(
        junit.contains("<failure message=\"expected status 403")
            && !junit.lines().nth(1).unwrap().contains("skipped")
    );
    assert!(!folder.read("page.html").contains("<script>alert"));
    let steady = vec![
        (r#"("id":|mcprove)\d+"#, "${1}0"),
        (r"(?m)^ {12}[<>].*\n", ""),
        (r"\\n[<>][^\n]*|%0A[^\n]*", ""),
        (r"\d+ (results|skipped)", "N $1"),
        (r"127\.0\.0\.1:\d+", "127.0.0.1:PORT"),
    ];
    insta::with_settings!({ filters => steady }, {
        insta::assert_snapshot!("terminal", run.expect(1, "> POST /").text);
        insta::assert_snapshot!("sarif", folder.read("report.sarif"));
        insta::assert_snapshot!("finding", folder.read(files[4]));
    });
    let origin = run.failures().find(|result| result["id"] == "http.origin.rejected").unwrap();
    insta::assert_json_snapshot!(
        "result",
        json!(
            ["id", "revision", "level", "outcome", "target", "transport", "subject", "message", "replay"]
                .map(|key| (key, &origin[key]))
        )
    );
}

#[tokio::test]
async fn each_finding_fails_again_and_passes_once_the_server_is_fixed() {
    let folder = Folder::new();
    let bad = faulty().await;
    let good = mock(|_| None).await;
    let found = folder.judge(&format!("check --revision {LEGACY} --url {}", bad.uri()), &[]).await;
    let again = folder.judge(&format!("run findings --url {}", bad.uri()), &[]).await;
    assert_eq!(again.expect(1, "findings/").failed("must should note"), found.failed("must should note"));
    folder.run(&format!("run findings --strict --url {}", good.uri()), &[]).await.expect(0, "passed");
}

#[tokio::test]
async fn a_baseline_excuses_known_failures_and_reports_fixed_ones() {
    let folder = Folder::new();
    let bad = faulty().await;
    let good = mock(|_| None).await;
    let check = async |server: &MockServer, flag: &str| {
        folder
            .run(
                &format!("check --revision {LEGACY} --baseline known.json {flag} --url {}", server.uri()),
                &[],
            )
            .await
    };
    check(&bad, "").await.expect(2, "known.json");
    check(&bad, "--update-baseline").await.expect(0, "3 in the baseline");
    check(&bad, "--strict").await.expect(1, "pagination.cursor.invalid");
    check(&good, "").await.expect(1, "error[baseline.fixed]");
    check(&good, "--update-baseline").await.expect(0, "passed");
    check(&bad, "").await.expect(1, "error[http.origin.rejected]");
}

#[tokio::test]
async fn a_url_that_is_no_server_gets_its_cause() {
    let cases = [
        (
            ResponseTemplate::new(401).insert_header("www-authenticate", "Bearer"),
            "the server wants credentials",
        ),
        (ResponseTemplate::new(200).set_body_raw("<p>Hello</p>", "text/html"), "speaks no revision of MCP"),
        (
            ResponseTemplate::new(307).insert_header("location", "https://elsewhere.invalid/mcp"),
            "redirects to https://elsewhere.invalid/mcp",
        ),
        (ResponseTemplate::new(200).set_delay(Duration::from_secs(60)), "no response within 0.5 s"),
    ];
    for (response, cause) in cases {
        let server = mock(move |_| Some(response.clone())).await;
        let timeout = if cause.contains("0.5") { 0.5 } else { 10.0 };
        Folder::new()
            .run(&format!("check --timeout {timeout} --url {}", server.uri()), &[])
            .await
            .expect(2, cause);
    }
}

#[tokio::test]
async fn tls_works_with_a_trusted_certificate_only() {
    use tokio_rustls::{TlsAcceptor, rustls};
    let folder = Folder::new();
    let server = mock(|_| None).await;
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = rustls::pki_types::PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    #[allow(deprecated)]
    let config = rustls::ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.der().clone()], key.into());
    let acceptor = TlsAcceptor::from(std::sync::Arc::new(config.unwrap()));
    let inner = *server.address();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let check = format!("check --revision {LEGACY} --url https://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let handshake = socket.set_nodelay(true).map(|()| acceptor.accept(socket)).unwrap();
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(
                    &mut handshake.await?,
                    &mut tokio::net::TcpStream::connect(inner).await?,
                )
                .await
            });
        }
    });
    folder.run(&check, &[]).await.expect(2, "certificate");
    folder.write("trusted.pem", &made.cert.pem());
    folder.run(&check, &[]).await.expect(0, "passed");
}

/// A plain JSON response to `request` with this result.
pub fn result_for(request: &Request, result: Value) -> ResponseTemplate {
    let id = &request.body_json::<Value>().unwrap_or_default()["id"];
    ResponseTemplate::new(200).set_body_json(json!({ "jsonrpc": "2.0", "id": id, "result": result }))
}

/// Whether `request` calls the mock's one tool.
pub fn is_echo_call(request: &Request) -> bool {
    request.body_json::<Value>().is_ok_and(|call| call["params"]["name"] == "echo")
}
