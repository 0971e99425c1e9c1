//! A first contract, guessed from the names and schemas of the tools, for a server whose writing tools may not be called.

use mcprove_core::arguments::names::is_marked_read_only;
use mcprove_core::schema::{Generator, Plain};
use mcprove_core::script::to_yaml;
use mcprove_core::secrets::Secrets;
use mcprove_core::text::{sanitize, some_of};
use mcprove_core::wire::List;
use mcprove_core::wire::message::{items, members};
use mcprove_core::{schema, template};
use serde_json::{Value, json};

const MARKER: &str = "mcprovedraftmarker";
const KEYS: [&str; 5] = ["idempoten", "actionid", "requestid", "clienttoken", "dedup"];

fn words(tool: &Value) -> Vec<String> {
    schema::words(List::Tools.name_of(tool))
}

fn required(tool: &Value) -> &[Value] {
    items(&tool["inputSchema"]["required"])
}

/// The tool with the earliest of `verbs` in its name. Then one that shares a word with `kin`, then the simplest.
fn pick<'a>(tools: impl Iterator<Item = &'a Value>, verbs: &[&str], kin: &Value) -> Option<&'a Value> {
    let stem = |word: &String| word.trim_end_matches('s').to_owned();
    let ranked = tools.filter_map(|tool| {
        let verb = verbs.iter().position(|verb| words(tool).iter().any(|word| word == verb))?;
        let shared =
            words(tool).iter().filter(|word| words(kin).iter().any(|own| stem(own) == stem(word))).count();
        Some(((std::cmp::Reverse(shared), verb, required(tool).len()), tool))
    });
    ranked.min_by_key(|(rank, _)| *rank).map(|(_, tool)| tool)
}

fn arguments(tool: &Value, marker: Option<&str>) -> Option<Value> {
    let made =
        Generator::new(&tool["inputSchema"]).ok()?.plain(Plain { marker, pause: Default::default() })?;
    serde_json::from_str(&template::literal(&made).to_string().replace(MARKER, "${marker}")).ok()
}

fn role(tool: &Value, arguments: Option<Value>) -> Value {
    match arguments.filter(|given| members(given).next().is_some()) {
        Some(arguments) => json!({ "call": template::literal(&tool["name"]), "with": arguments }),
        None => json!({ "call": template::literal(&tool["name"]) }),
    }
}

fn on_handle(tool: &Value) -> Value {
    role(
        tool,
        required(tool)
            .first()
            .and_then(Value::as_str)
            .map(|name| json!({ template::literal_text(name): "${handle}" })),
    )
}

pub fn of_tools(tools: &[Value], secrets: &Secrets) -> Option<String> {
    let holds_marker = |made: &Value| made.is_object() && made.to_string().contains("${marker}");
    let marked = |tool: &Value| arguments(tool, Some(MARKER)).filter(holds_marker);
    let writers = || tools.iter().filter(|tool| !is_marked_read_only(tool));
    let verbs = ["create", "add", "append", "insert", "save", "store", "write", "post", "put", "remember"];
    let write = pick(writers().filter(|tool| marked(tool).is_some()), &verbs, &Value::Null)?;
    let mut sent = marked(write)?;
    let is_key = |name: &&String| {
        let name = name.to_lowercase().replace(['_', '-'], "");
        name == "key" && members(&sent).count() > 1 || KEYS.iter().any(|part| name.contains(part))
    };
    let key = members(&write["inputSchema"]["properties"]).map(|(name, _)| name).find(is_key);
    if let Some(name) = key {
        sent[template::literal_text(name)] = "${key}".into();
    }

    let needing = |count: usize| tools.iter().filter(move |tool| required(tool).len() == count);
    let verbs = ["list", "read", "all", "get", "show", "search", "dump"];
    let observe = pick(needing(0), &verbs, write).or_else(|| pick(tools.iter(), &verbs, write));
    let observe = observe.map_or(json!({ "call": "name-a-tool" }), |tool| role(tool, arguments(tool, None)));
    let mut contract = json!({
        "contract": 1,
        "roles": { "write": role(write, Some(sent)), "observe": observe },
        "promises": { "no-lost-writes": {} },
    });
    if key.is_some() {
        contract["promises"]["idempotency"] = json!({ "scope": "actor" });
    }
    let decide = |verbs: &[&str]| pick(needing(1), verbs, &Value::Null);
    let propose = pick(writers(), &["propose", "ask", "request", "suggest"], write);
    if let Some((propose, approve)) = propose.zip(decide(&["approve", "confirm", "accept"])) {
        contract["roles"]["propose"] = role(propose, arguments(propose, Some(MARKER)));
        contract["roles"]["propose"]["handle"] = "$.structuredContent.id".into();
        contract["roles"]["approve"] = on_handle(approve);
        if let Some(reject) = decide(&["reject", "withdraw", "decline", "deny"]) {
            contract["roles"]["reject"] = on_handle(reject);
        }
        contract["promises"]["stale-proposals"] = json!({});
    }
    let names = sanitize(&some_of(tools.iter().map(|tool| List::Tools.name_of(tool))), secrets);
    Some(format!(
        "# A guess from the tools' names ({names}). Nothing was called; --allow-writes drafts from calls that work.\n\
         # Check each role before you run it: verify calls these tools for real, so use scratch data.\n{}\
         # For isolation, add two `actors` and `isolation: {{ private: [write] }}`.\n\
         # If data outlives the process, add `storage: {{ persistent: true }}`.\n",
        to_yaml(&secrets.redact_script(&contract))
    ))
}

#[cfg(test)]
mod tests {
    use mcprove_core::script::Contract;
    use mcprove_core::yaml;

    use super::*;

    #[test]
    fn the_draft_is_a_contract_that_names_the_likely_tools() {
        let text = json!({ "type": "string" });
        let tools = [
            json!({ "name": "listUsers", "inputSchema": { "type": "object" } }),
            json!({ "name": "listNotes", "inputSchema": { "type": "object" } }),
            json!({ "name": "addNote", "inputSchema": {
                "type": "object", "required": ["body"], "properties": { "body": text, "idempotencyKey": text } } }),
        ];
        let (value, span) =
            yaml::parse("draft.yaml", &of_tools(&tools, &Default::default()).unwrap()).unwrap();
        let contract = Contract::of(&value, &span).unwrap();
        assert_eq!(contract.roles.observe.call.as_deref(), Some("listNotes"));
        assert_eq!(
            value["roles"]["write"]["with"],
            json!({ "body": "${marker}", "idempotencyKey": "${key}" })
        );
        assert!(contract.promises.idempotency.is_some());
    }

    #[test]
    fn a_tool_whose_arguments_are_no_object_is_no_write() {
        let schema = json!({ "type": "string", "properties": { "requestId": { "type": "string" } } });
        let tool = json!({ "name": "addNote", "inputSchema": schema });
        assert_eq!(of_tools(&[tool], &Default::default()), None);
    }
}
