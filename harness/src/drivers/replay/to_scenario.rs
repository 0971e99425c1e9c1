//! The client's side of a recording as a scenario, which shows the server's behaviour again.

use std::collections::HashMap;

use mcprove_core::script::{Action, ExpectedOutcome, RpcMessage, Scenario, Step, ToolCall};
use mcprove_core::template;
use mcprove_core::wire::message::{items, texts};
use mcprove_core::wire::{Kind, Revision};
use serde_json::{Value, json};

use super::recording::Recording;

/// What a scenario's session sends by itself, or what names a request that will have another id.
const LEFT_OUT: [&str; 5] = [
    "initialize",
    "notifications/initialized",
    "server/discover",
    "subscriptions/listen",
    "notifications/cancelled",
];

/// Calls `visit` with each string that looks like an id, and its JSONPath.
fn for_each_id(value: &mut Value, path: &str, visit: &mut impl FnMut(&mut String, &str)) {
    match value {
        Value::String(text)
            if text.len() > 2 && text.contains(|c: char| c.is_ascii_digit()) && !text.contains(' ') =>
        {
            visit(text, path)
        }
        Value::Array(all) => {
            for (at, item) in all.iter_mut().enumerate() {
                for_each_id(item, &format!("{path}[{at}]"), visit);
            }
        }
        Value::Object(all) => {
            for (key, member) in all {
                for_each_id(member, &format!("{path}[{}]", json!(key)), visit);
            }
        }
        _ => {}
    }
}

impl Recording {
    /// An id that came from an earlier result becomes a saved value, so that the scenario suits a fresh server.
    pub fn to_scenario(&self, name: &str) -> Scenario {
        // For each id, the step and path that gave it, unless the client knew it first.
        let mut sources: HashMap<String, Option<(usize, String)>> = HashMap::new();
        let mut steps: Vec<Step> = Vec::new();
        let mut revision = None;
        for turn in &self.turns {
            let result = turn.response().and_then(|response| response.result());
            let Some(request) =
                turn.request().filter(|sent| matches!(sent.kind, Kind::Request | Kind::Notification))
            else {
                continue;
            };
            revision = result
                .and_then(|result| Revision::of(&result["protocolVersion"]).or(request.stated_revision()))
                .or(revision);
            if LEFT_OUT.contains(&turn.method()) {
                continue;
            } else if request.kind == Kind::Notification {
                let method = template::literal_text(turn.method());
                steps.push(
                    Action::Notify(RpcMessage {
                        method,
                        params: template::literal(request.params()),
                        ..RpcMessage::default()
                    })
                    .into(),
                );
                continue;
            }
            let mut step = Step::repeating(request);
            step.outcome = Some(match turn.response() {
                Some(_) if result.is_some_and(|result| result["isError"] != true) => ExpectedOutcome::Ok,
                Some(_) => ExpectedOutcome::Refused,
                None => ExpectedOutcome::Any,
            });
            if let Some(code) = turn.response().and_then(|response| response.error_code()) {
                step.expect.insert("$.error.code".into(), code.into());
            }
            if let Action::Call(ToolCall { with: sent, .. })
            | Action::Request(RpcMessage { params: sent, .. }) = &mut step.action
            {
                for_each_id(sent, "$", &mut |text, _| {
                    if let Some((source, path)) = sources.entry(text.clone()).or_default() {
                        *text = format!("${{{}}}", saved_variable(&mut steps[*source], *source + 1, path));
                    }
                });
            }
            for_each_id(&mut id_sources(result.unwrap_or(&Value::Null)), "$", &mut |text, path| {
                sources.entry(text.clone()).or_insert(Some((steps.len(), path.into())));
            });
            steps.push(step);
        }
        Scenario {
            name: name.to_owned(),
            revisions: Vec::from_iter(revision),
            ..Scenario::of_steps(steps, None)
        }
    }
}

/// The name under which the step of that number saves what is at `path`.
fn saved_variable(step: &mut Step, number: usize, path: &str) -> String {
    let path = template::literal_text(path);
    let known =
        step.save.iter().find(|(_, known)| *known.path() == path).map(|(variable, _)| variable.clone());
    let variable = known.unwrap_or_else(|| format!("id{number}_{}", step.save.len() + 1));
    step.save.insert(variable.clone(), path.into());
    variable
}

/// The parts of a result that can hold an id, under the names that a step's `save` has for them.
fn id_sources(result: &Value) -> Value {
    let only_text = if items(&result["content"]).len() == 1 { texts(result).next() } else { None };
    let parsed = only_text.and_then(|text| serde_json::from_str::<Value>(text).ok());
    json!({ "structuredContent": result["structuredContent"], "json": parsed, "nextCursor": result["nextCursor"] })
}
