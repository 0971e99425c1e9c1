//! The fuzzer on a server with planted faults.

use mcprove_core::wire::Transport;
use mcprove_core::wire::message::items;
use serde_json::{Value, json};

use crate::support::{Folder, Run};
use crate::toy::{Act, Toy, fine, tool};

fn tools() -> Vec<Value> {
    let text = json!({ "type": "string" });
    let integer = json!({ "type": "integer" });
    let mut all = vec![
        tool("divide", json!({ "op": { "enum": ["add", "mul", "div"] }, "a": integer, "b": integer })),
        tool(
            "page",
            json!({ "size": { "type": "integer", "minimum": 1, "maximum": 500 }, "reverse": { "type": "boolean" } }),
        ),
        tool("title", json!({ "text": text, "pad": text })),
        tool("mean", json!({ "values": { "type": "array", "items": integer } })),
        tool("tags", json!({ "tags": { "type": "array", "items": text } })),
        tool("log", json!({ "line": text })),
        tool("spin", json!({ "n": integer })),
        tool("name", json!({ "first": text })),
        tool("lax", json!({ "count": { "type": "integer", "maximum": 10 } })),
        tool("sound", json!({ "text": text, "n": integer })),
        tool("peek", json!({})),
        tool("total", json!({})),
        tool("bump", json!({})),
        tool("open", json!({})),
        tool("close", json!({ "ticket": text })),
    ];
    all[3]["outputSchema"] = json!({ "type": "object", "properties": { "mean": { "type": "number" } } });
    all[7]["inputSchema"]["properties"]["last"] = text;
    all[8]["lenient"] = true.into();
    all[12]["annotations"] = json!({ "idempotentHint": true });
    all[14]["dies_of_arrays"] = true.into();
    all
}

fn behave(name: &str, given: &Value, state: &mut Value) -> Act {
    let text = |key: &str| given[key].as_str().unwrap_or_default();
    let total = state["total"].as_u64().unwrap_or(0);
    let structured = |value: Value| {
        Act::Result(json!({ "content": [{ "type": "text", "text": "ok" }], "structuredContent": value }))
    };
    match name {
        "divide" if given["op"] == "div" && given["b"] == 0 => Act::Crash,
        "page" if given["size"] == 500 && given["reverse"] == true => Act::Error(-32603),
        "title" if text("text").chars().any(|c| c > '\u{ffff}') => Act::Crash,
        "mean" => structured(json!({ "mean": items(&given["values"]).first() })),
        "tags" if items(&given["tags"]).windows(2).any(|two| two[0] == two[1]) => Act::Error(-32603),
        "log" if text("line").contains('\n') => Act::Noise,
        "spin" if given["n"] == -1 => Act::Freeze,
        "name" if given.get("last").is_none() && text("first").is_empty() => Act::Result(
            json!({ "isError": true, "content": [{ "type": "text", "text": "Cannot read properties of undefined" }] }),
        ),
        "sound" if given["n"].as_i64() < Some(0) => Act::Error(-32602),
        "peek" | "bump" => {
            state["total"] = (total + 1).into();
            fine()
        }
        "total" => Act::Text(total.to_string()),
        "open" => structured(json!({ "ticket": "t-4711" })),
        "close" if given["ticket"] == "t-4711" => Act::Error(-32603),
        _ => fine(),
    }
}

fn steps(folder: &Folder, run: &Run, id: &str, subject: &str) -> Value {
    let finding = run.failures().find(|result| result["id"] == id && result["subject"] == subject);
    let file =
        finding.unwrap_or_else(|| panic!("no {id} in {subject}:\n{}", run.text))["replay"].as_str().unwrap();
    crate::examples::yaml(&folder.read(file))["steps"].take()
}

#[tokio::test]
async fn each_planted_fault_is_found_shrunk_and_replayed() {
    let folder = Folder::new();
    let toy = Toy::start(Transport::Stdio, tools(), behave).await;
    let run = folder.judge("fuzz --seed 1 --cases 9000 --timeout 2 --allow-writes", &toy.target()).await;
    let minimal = [
        ("fuzz.crash", "divide", json!({ "op": "div", "a": 0, "b": 0 })),
        ("fuzz.internal-error", "page", json!({ "size": 500, "reverse": true })),
        ("tools.output.conforms", "mean", json!({ "values": [] })),
        ("fuzz.internal-error", "tags", json!({ "tags": ["", ""] })),
        ("stdio.stdout.clean", "log", json!({ "line": "\n" })),
        ("fuzz.hang", "spin", json!({ "n": -1 })),
        ("fuzz.exception", "name", json!({ "first": "" })),
        ("fuzz.crash", "title", json!({ "text": "😀", "pad": "" })),
    ];
    for (id, tool, arguments) in &minimal {
        let steps = steps(&folder, &run, id, tool);
        assert_eq!((items(&steps).len(), &steps[0]["call"]["with"]), (1, arguments), "{id} in {tool}");
    }
    let others = [
        ("tools.input.validated", "lax", 1),
        ("fuzz.input-coerced", "lax", 1),
        ("fuzz.read-only", "peek", 3),
        ("fuzz.idempotent", "bump", 4),
        ("fuzz.internal-error", "close", 2),
        ("fuzz.crash", "(frames)", 1),
    ];
    for (id, subject, length) in others {
        assert_eq!(items(&steps(&folder, &run, id, subject)).len(), length, "{id} in {subject}");
    }
    assert_eq!(run.expect(1, "seed 1").failures().count(), minimal.len() + others.len(), "{}", run.text);

    let again = folder.judge("run findings --timeout 2", &toy.target()).await;
    assert_eq!(again.failed("must should note"), run.failed("must should note"));
    let saved_first = folder.judge("fuzz --cases 1 --tool divide --only arguments", &toy.target()).await;
    assert_eq!(saved_first.failed("must"), ["fuzz.crash"].into());
}

#[tokio::test]
async fn a_seed_repeats_a_run_and_shards_divide_it() {
    let sound = tools()
        .into_iter()
        .filter(|tool| ["sound", "log", "tags", "title", "bump"].iter().any(|name| tool["name"] == *name));
    let folder = Folder::new();
    let toy = Toy::start(Transport::Stdio, sound.collect(), |_, _, _| fine()).await;
    let calls = async |flags: &str| {
        folder
            .run(&format!("fuzz --only arguments --cases 1600 {flags}"), &toy.target())
            .await
            .expect(0, "left alone: 1 tool");
        let mut calls: Vec<String> = toy.take_calls().iter().map(Value::to_string).collect();
        calls.sort();
        // Each shard finds its first arguments itself.
        calls.dedup();
        calls
    };
    let whole = calls("--seed 7").await;
    let mut parts = [calls("--seed 7 --shard 1/2").await, calls("--seed 7 --shard 2/2").await].concat();
    parts.sort();
    parts.dedup();
    assert!(whole == parts && whole.len() > 1_000 && whole != calls("--seed 8").await);
    assert!(whole.iter().all(|call| !call.starts_with("[\"bump\"")));
}

#[tokio::test]
async fn a_repeated_finding_of_a_wire_rule_stops_at_the_run_that_shows_it() {
    let toy = Toy::start(Transport::Stdio, vec![tool("log", json!({}))], |_, _, state| {
        state["calls"] = (state["calls"].as_u64().unwrap_or(0) + 1).into();
        if state["calls"] == 3 { Act::Noise } else { fine() }
    })
    .await;
    let folder = Folder::new();
    folder.write(
        "noise.yaml",
        "scenario: 1\nrepeat: 9\nfinding: { id: stdio.stdout.clean }\nsteps: [{ call: { tool: log } }]",
    );
    folder
        .run("run noise.yaml --revision 2025-11-25", &toy.target())
        .await
        .expect(1, "it showed in run 3 of up to 9");
}

#[tokio::test]
async fn a_fault_that_shows_only_now_and_then_is_confirmed_shrunk_and_repeated() {
    let tools = vec![tool("count", json!({ "n": { "type": "integer" } })), tool("sound", json!({}))];
    for (mode, period) in [("arguments", 13), ("sequences", 13), ("arguments", 53)] {
        let toy = Toy::start(Transport::Stdio, tools.clone(), move |name, _, state| {
            let calls = state["calls"].as_u64().unwrap_or(0) + u64::from(name == "count");
            state["calls"] = calls.into();
            if name == "count" && calls % period == 0 { Act::Error(-32603) } else { fine() }
        })
        .await;
        let folder = Folder::new();
        let run = folder.judge(&format!("fuzz --seed 1 --cases 300 --only {mode}"), &toy.target()).await;
        assert_eq!(items(&steps(&folder, &run, "fuzz.internal-error", "count")).len(), 1, "{mode}");
        assert!(!run.text.contains("did not show again"), "{}", run.text);
        for again in ["run findings", "fuzz --cases 1 --only arguments"] {
            let run = folder.judge(again, &toy.target()).await;
            assert_eq!(run.failed("should"), ["fuzz.internal-error"].into(), "{mode}, {again}");
        }
    }
}

#[tokio::test]
async fn a_tool_that_refuses_everything_is_called_barely_exercised() {
    let toy =
        Toy::start(Transport::Stdio, vec![tool("get", json!({ "id": { "type": "string" } }))], |_, _, _| {
            Act::Error(-32602)
        })
        .await;
    Folder::new()
        .run("fuzz --cases 50 --tool get", &toy.target())
        .await
        .expect(2, "it was barely exercised")
        .expect(2, "0 of 1 tools succeeded");
    Folder::new().run("fuzz --tool got", &toy.target()).await.expect(2, "did you mean `get`?");
}

#[tokio::test]
async fn the_correct_reference_server_gives_no_finding() {
    let run = Folder::new()
        .judge("fuzz --reference --transport http --revision 2026-07-28 --seed 3 --cases 300 --strict", &[])
        .await;
    assert!(run.expect(0, "(sequences)").has_passed("fuzz.crash"));
}
