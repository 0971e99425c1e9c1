//! What each fixture asks of the client, round by round.

use serde_json::{Value, json};

use crate::mcp::prompt::user_says;
use crate::mcp::text_block;

/// A key, and the request that goes under it.
pub(super) type Question = (&'static str, Value);

pub(super) fn rounds(fixture: &str, arguments: &Value) -> Vec<Vec<Question>> {
    let given = |name: &str| arguments[name].as_str().unwrap_or_default();
    let name = || ("user_name", field("What is your name?", "name", "string"));
    let roots = || ("client_roots", json!({ "method": "roots/list", "params": {} }));
    let single = match fixture.trim_start_matches("test_").trim_start_matches("input_required_result_") {
        "sampling" if given("prompt").is_empty() => {
            ("capital_question", sample("What is the capital of France?"))
        }
        "sampling" => ("reply", sample(given("prompt"))),
        "missing_capability" => ("reply", sample("Say hello")),
        "elicitation" if !given("message").is_empty() => ("account", account(given("message"))),
        "elicitation_sep1034_defaults" => ("profile", form("Check these values", defaults(), &[])),
        "elicitation_sep1330_enums" => ("choices", form("Make your choices", choices(), &[])),
        "list_roots" => roots(),
        "request_state" | "tampered_state" => ("confirm", field("Please confirm", "ok", "boolean")),
        "prompt" => ("user_context", field("What context should the prompt use?", "context", "string")),
        "multiple_inputs" | "capabilities" => {
            return vec![vec![name(), ("greeting", sample("Generate a greeting")), roots()]];
        }
        "multi_round" => {
            return vec![
                vec![("step1", field("Step 1: What is your name?", "name", "string"))],
                vec![("step2", field("Step 2: What is your favorite color?", "color", "string"))],
            ];
        }
        _ => name(),
    };
    vec![vec![single]]
}

fn sample(prompt: &str) -> Value {
    let message = user_says(text_block(prompt));
    json!({ "method": "sampling/createMessage", "params": { "messages": [message], "maxTokens": 100 } })
}

fn form(message: &str, properties: Value, required: &[&str]) -> Value {
    let schema = json!({ "type": "object", "properties": properties, "required": required });
    json!({ "method": "elicitation/create", "params": { "message": message, "requestedSchema": schema } })
}

fn field(message: &str, name: &str, kind: &str) -> Value {
    form(message, json!({ name: { "type": kind } }), &[name])
}

fn account(message: &str) -> Value {
    let properties = json!({ "username": { "type": "string" }, "email": { "type": "string" } });
    form(message, properties, &["username", "email"])
}

fn defaults() -> Value {
    json!({
        "name": { "type": "string", "default": "John Doe" },
        "age": { "type": "integer", "default": 30 },
        "score": { "type": "number", "default": 95.5 },
        "status": { "type": "string", "enum": ["active", "inactive", "pending"], "default": "active" },
        "verified": { "type": "boolean", "default": true },
    })
}

fn choices() -> Value {
    let plain = json!({ "type": "string", "enum": ["option1", "option2", "option3"] });
    let titled = [1, 2, 3].map(|n| json!({ "const": format!("value{n}"), "title": format!("Choice {n}") }));
    json!({
        "untitledSingle": plain,
        "titledSingle": { "type": "string", "oneOf": titled },
        "legacyEnum": { "type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"] },
        "untitledMulti": { "type": "array", "items": plain },
        "titledMulti": { "type": "array", "items": { "anyOf": titled } },
    })
}
