//! Schemas and replies that are too large or too deep cost bounded time and memory, and are never taken for empty.

use mcprove_core::wire::Transport;
use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::common::{LEGACY, MCPROVE};
use crate::mocks::{is_echo_call, mock};
use crate::support::Folder;
use crate::toy::{Toy, fine, tool};

#[tokio::test]
async fn a_schema_that_only_huge_values_satisfy_is_left_out_by_name() {
    let list = |items: Value| json!({ "type": "array", "minItems": 4_000, "items": items });
    let huge = tool("huge", json!({ "q": list(list(json!({ "type": "string", "minLength": 60_000 }))) }));
    let toy = Toy::start(Transport::Stdio, vec![huge, tool("plain", json!({}))], |_, _, _| fine()).await;
    for line in ["check", "fuzz --cases 20"] {
        Folder::new()
            .run(line, &toy.target())
            .await
            .expect(0, "no value of a reasonable size")
            .expect(0, "about:    huge");
        let calls = toy.take_calls();
        assert!(!calls.is_empty() && calls.iter().all(|call| call[0] == "plain"));
    }
}

#[tokio::test]
async fn a_list_that_cannot_be_read_is_not_an_empty_one() {
    let deep = (0..70).fold(json!({ "type": "string" }), |inner, _| json!({ "properties": { "a": inner } }));
    let tools = vec![tool("plain", json!({})), tool("deep", json!({ "a": deep }))];
    let folder = Folder::new();
    let toy = Toy::start(Transport::Stdio, tools, |_, _, _| fine()).await;
    for line in ["snapshot s.json", "init", "check", "fuzz --cases 5"] {
        folder.run(line, &toy.target()).await.expect(2, "could not be read");
    }
    assert!(!folder.path("s.json").exists());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_result_of_ten_megabytes_is_judged_in_250() {
    let server = mock(|request| {
        let id = &request.body_json::<Value>().ok().filter(|_| is_echo_call(request))?["id"];
        let rows = r#"{"k":1},"#.repeat(1_250_000);
        let result = format!(r#"{{"content":[],"structuredContent":{{"a":[{rows}0]}}}}"#);
        let body = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#);
        Some(ResponseTemplate::new(200).set_body_raw(body, "application/json"))
    })
    .await;
    let folder = Folder::new();
    folder.write("own.yaml", "scenario: 1\nsteps: [{ call: { tool: echo } }]");
    let line = format!(
        "ulimit -d 250000; '{MCPROVE}' run own.yaml --timeout 200 --revision {LEGACY} --url {}",
        server.uri()
    );
    let output = tokio::process::Command::new("sh")
        .args(["-c", &line])
        .current_dir(folder.path(""))
        .output()
        .await
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && printed.contains("warning[tools.output.text-copy]"), "{output:?}");
}
