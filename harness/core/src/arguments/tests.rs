//! The search against small tools, and the guard against guesses.

use serde_json::{Value, json};

use super::{GivenArguments, Guard, Knowledge, Search, Surroundings, fresh};
use crate::schema::{Generator, Plain};
use crate::script::to_yaml;

fn tool(name: &str, properties: Value) -> Value {
    let required: Vec<&String> = properties.as_object().unwrap().keys().collect();
    let is_read = name.starts_with("get");
    json!({ "name": name, "annotations": { "readOnlyHint": is_read }, "inputSchema": { "type": "object", "properties": properties, "required": required } })
}

fn guard() -> Guard {
    let surroundings = Surroundings {
        scratch: "/scratch".into(),
        folders: vec!["/data".into()],
        files: vec!["/data/real.txt".into()],
        ..Surroundings::default()
    };
    Guard::new(surroundings, GivenArguments::default())
}

/// The arguments that succeeded. `answer` gives the text of a result, or of a refusal.
fn learn(
    knowledge: &mut Knowledge,
    tool: &Value,
    answer: impl Fn(&Value) -> Result<String, &'static str>,
) -> Option<Value> {
    let plain = Generator::new(&tool["inputSchema"]).unwrap().plain(Plain::default()).unwrap();
    let mut search = Search::new(tool, plain, knowledge);
    for _ in 0..12 {
        let attempt = search.attempt(knowledge)?;
        match answer(&attempt.arguments) {
            Ok(text) => {
                let subject = json!({ "json": serde_json::from_str::<Value>(&text).ok(), "text": text });
                knowledge.note_success(tool, &attempt, &subject);
                return Some(attempt.arguments);
            }
            Err(words) if search.note_refusal(&attempt, words) => {}
            Err(_) => break,
        }
    }
    None
}

#[test]
fn descriptions_names_and_refusals_give_values() {
    let cases = [
        ("shape", "One of the shapes, e.g. 'round'.", "no", "round"),
        ("timezone", "", "no", "UTC"),
        ("shape", "", "shape must be one of: flat, oval", "flat"),
        ("sql", "", "no", "SELECT 1"),
        ("path", "", "no", "/data/real.txt"),
    ];
    for (name, description, refusal, wanted) in cases {
        let tool = tool("get", json!({ name: { "type": "string", "description": description } }));
        let answer = |sent: &Value| if sent[name] == wanted { Ok(String::new()) } else { Err(refusal) };
        assert!(learn(&mut Knowledge::new(guard()), &tool, answer).is_some(), "{wanted}");
    }
    let save = tool("save", json!({ "path": { "type": "string" } }));
    let answer = |sent: &Value| {
        if sent["path"].as_str().unwrap().ends_with(".ods") {
            Ok(String::new())
        } else {
            Err("must end in .ods")
        }
    };
    assert!(
        learn(&mut Knowledge::new(guard()), &save, answer).unwrap()["path"]
            .as_str()
            .unwrap()
            .starts_with("/data/mp")
    );
}

#[test]
fn an_id_from_json_or_prose_is_saved_for_the_call_that_needs_it() {
    for (reply, saved) in
        [(r#"{"owner_id": 3, "id": 41}"#, "$.json.id"), ("Created task #41.", "Created task")]
    {
        let knowledge = &mut Knowledge::new(guard());
        learn(
            knowledge,
            &tool("create_task", json!({ "title": { "type": "string" } })),
            |_| Ok(reply.into()),
        );
        let delete = tool("delete_task", json!({ "task_id": { "type": "integer" } }));
        assert_eq!(learn(knowledge, &delete, |_| Ok(String::new())), Some(json!({ "task_id": 41 })));
        let script = to_yaml(&json!({ "steps": knowledge.recipe_for("delete_task").unwrap().setup_steps() }));
        assert!(script.contains("mp${run}n1x") && script.contains(saved), "{script}");
    }
}

#[test]
fn a_writing_tool_gets_no_id_or_path_of_the_users() {
    let knowledge = &mut Knowledge::new(guard());
    learn(knowledge, &tool("get_all", json!({})), |_| {
        Ok(r#"[{"id": 1, "name": "real", "path": "/data/real.txt"}]"#.into())
    });
    let properties = json!({ "id": { "type": "integer" }, "name": { "type": "string", "default": "real" }, "path": { "type": "string" } });
    let delete = tool("delete", properties.clone());
    let is_harmless = |sent: &Value| {
        let path = sent["path"].as_str().unwrap();
        sent["id"] == 987_654_321
            && fresh::is_in(&sent["name"].to_string())
            && fresh::is_in(path)
            && !path.contains("/../")
    };
    learn(knowledge, &delete, |sent| if is_harmless(sent) { Err("not found") } else { panic!("{sent}") });
    for path in ["", "real.txt", "/data/real.txt", "/etc/x", "/scratch/../data/real.txt"] {
        let guessed = json!({ "id": 1, "name": "real", "path": path });
        assert!(
            !guard().permits(&delete, &guessed) && is_harmless(&guard().confined(&delete, &guessed).unwrap())
        );
    }
    let found = learn(knowledge, &tool("get", properties), |_| Ok(String::new()));
    assert_eq!(found, Some(json!({ "id": 1, "name": "real", "path": "/data/real.txt" })));
}

#[test]
fn an_idempotency_key_is_never_the_id_of_an_earlier_call() {
    let key = json!({ "type": "string", "description": "A retry with the same one has no effect" });
    let create = tool("create_action", json!({ "title": { "type": "string" }, "action_id": key }));
    let mut knowledge = Knowledge::new(guard());
    let mut new_key =
        || learn(&mut knowledge, &create, |_| Ok(r#"{"id": "a1"}"#.into())).unwrap()["action_id"].clone();
    let keys = [new_key(), new_key()];
    assert!(keys[0] != keys[1] && keys.iter().all(|key| fresh::is_in(key.as_str().unwrap())), "{keys:?}");
}

#[test]
fn a_removal_names_a_thing_as_the_call_that_made_it_did() {
    let text = json!({ "type": "string" });
    let create_book = tool("create_book", json!({ "book_name": text }));
    let on_label = |name| tool(name, json!({ "book_name": text, "label": text }));
    let mut knowledge = Knowledge::new(guard());
    let taken = |_: &Value| Ok(String::new());
    learn(&mut knowledge, &create_book, taken);
    let made = learn(&mut knowledge, &on_label("add_label"), taken);
    learn(&mut knowledge, &create_book, taken);
    assert_eq!(learn(&mut knowledge, &on_label("delete_label"), taken), made);
}

#[test]
fn a_position_needs_the_call_that_made_what_stands_there() {
    let name = json!({ "type": "string" });
    let mut knowledge = Knowledge::new(guard());
    for tool in [
        tool("create_book", json!({ "book_name": name })),
        tool("add_table", json!({ "book_name": name })),
        tool("add_heading", json!({ "book_name": name })),
        tool("get_table_width", json!({ "book_name": name, "table_index": { "type": "integer" } })),
    ] {
        learn(&mut knowledge, &tool, |_| Ok(String::new())).unwrap();
    }
    let recipe = knowledge.recipe_for("get_table_width").unwrap();
    assert_eq!(Vec::from_iter(recipe.setup.iter().map(|call| &call.tool)), ["create_book", "add_table"]);
    assert_eq!(recipe.call.with["table_index"], 0);
}
