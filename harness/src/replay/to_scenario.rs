//! The client's side of a recording as a scenario, which shows the server's behaviour again.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::Recording;
use crate::{
    scenario::{step_for, to_yaml},
    template,
    wire::{
        Kind, Revision,
        message::{items, members, texts},
    },
};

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
            all.iter_mut().zip(0..).for_each(|(item, at)| for_each_id(item, &format!("{path}[{at}]"), visit))
        }
        Value::Object(all) => all
            .iter_mut()
            .for_each(|(key, member)| for_each_id(member, &format!("{path}[{}]", json!(key)), visit)),
        _ => {}
    }
}

impl Recording {
    /// An id that came from an earlier result becomes a saved value, so that the scenario suits a fresh server.
    pub fn to_scenario(&self, name: &str) -> String {
        // For each id, the step and path that gave it, unless the client knew it first.
        let mut sources: HashMap<String, Option<(usize, String)>> = HashMap::new();
        let (mut steps, mut revision) = (Vec::<Value>::new(), None);
        for turn in &self.turns {
            let result = turn.response().and_then(|response| response.result());
            let Some(request) = turn.request().filter(|sent| sent.kind != Kind::Response) else { continue };
            revision = result
                .and_then(|result| Revision::of(&result["protocolVersion"]).or(request.stated_revision()))
                .or(revision);
            if LEFT_OUT.contains(&turn.method()) {
                continue;
            } else if request.kind == Kind::Notification {
                steps.push(json!({ "notify": { "method": template::literal(&turn.method().into()), "params": template::literal(request.params()) } }));
                continue;
            }
            let mut step = step_for(request);
            step["outcome"] = match turn.response() {
                Some(_) if result.is_some_and(|result| result["isError"] != true) => "ok",
                Some(_) => "refused",
                None => "any",
            }
            .into();
            for_each_id(&mut step, "$", &mut |text, _| {
                if let Some((source, path)) = sources.entry(text.clone()).or_default().clone() {
                    let path = template::literal(&path.into());
                    let saved = members(&steps[source]["save"]).position(|(_, known)| *known == path);
                    let variable = format!(
                        "id{}_{}",
                        source + 1,
                        saved.unwrap_or(members(&steps[source]["save"]).count()) + 1
                    );
                    *text = format!("${{{variable}}}");
                    steps[source]["save"][variable] = path;
                }
            });
            let parsed = result
                .filter(|result| items(&result["content"]).len() == 1)
                .and_then(|result| serde_json::from_str::<Value>(texts(result).next()?).ok());
            let structured = result.map(|result| &result["structuredContent"]);
            let mut given = json!({ "structuredContent": structured, "json": parsed, "nextCursor": result.map(|result| &result["nextCursor"]) });
            for_each_id(&mut given, "$", &mut |text, path| {
                _ = sources.entry(text.clone()).or_insert(Some((steps.len(), path.into())))
            });
            steps.push(step);
        }

        let scenario =
            json!({ "scenario": 1, "name": name, "revisions": Vec::from_iter(revision), "steps": steps });
        to_yaml(&scenario)
    }
}
