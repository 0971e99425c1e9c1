//! Telling the changes that break a client from compatible ones, and from changed words.

use serde_json::{Value, json};

use super::{Items, Surface, witness::only_in};
use crate::{
    monitor::{Violation, declares},
    report::text::diff,
    wire::message::{items, members},
};

const REMOVED: &str = "snapshot.removed";
const RESOURCE_REMOVED: &str = "snapshot.resource-removed";
const REQUIRED: &str = "snapshot.required-argument";
const ARGUMENT_REMOVED: &str = "snapshot.argument-removed";
const NARROWED: &str = "snapshot.input-narrowed";
const LOOSENED: &str = "snapshot.output-loosened";
const WEAKENED: &str = "snapshot.annotation-weakened";
const COMPATIBLE: &str = "snapshot.compatible-change";
const DESCRIPTION: &str = "snapshot.description";
pub const RULES: [&str; 9] = [
    REMOVED,
    RESOURCE_REMOVED,
    REQUIRED,
    ARGUMENT_REMOVED,
    NARROWED,
    LOOSENED,
    WEAKENED,
    COMPATIBLE,
    DESCRIPTION,
];

type Change = (&'static str, Violation);

pub fn between(old: &Surface, new: &Surface) -> Vec<Change> {
    let mut changes = in_list("tool", REMOVED, [&old.tools, &new.tools], in_tool);
    changes.extend(in_list("prompt", REMOVED, [&old.prompts, &new.prompts], in_prompt));
    changes
        .extend(in_list("resource template", REMOVED, [&old.templates, &new.templates], |_, _| Vec::new()));
    changes
        .extend(in_list("resource", RESOURCE_REMOVED, [&old.resources, &new.resources], |_, _| Vec::new()));
    let lost = lost_capability(&old.capabilities, &new.capabilities);
    let lost = lost.map(|name| (REMOVED, Violation::new(format!("the capability `{name}`"), "it is gone")));
    let capabilities = lost.or_else(|| harmless(&old.capabilities, &new.capabilities));
    let instructions =
        harmless(&json!({ "description": old.instructions }), &json!({ "description": new.instructions }));
    let named = [("capabilities", capabilities), ("instructions", instructions)];
    changes.extend(
        named
            .into_iter()
            .filter_map(|(name, change)| change.map(|(id, violation)| (id, violation.about(name)))),
    );
    changes
}

fn in_list(
    kind: &str,
    removed: &'static str,
    [old, new]: [&Items; 2],
    breaking: fn(&Value, &Value) -> Vec<Change>,
) -> Vec<Change> {
    let mut changes = Vec::new();
    for (name, before) in old {
        let mut own = match new.get(name) {
            None => vec![(removed, Violation::new(format!("the {kind}"), "it is gone"))],
            Some(now) if now == before => continue,
            Some(now) => breaking(before, now),
        };
        if own.is_empty() {
            own.extend(new.get(name).and_then(|now| harmless(before, now)));
        }
        let subject = if kind == "prompt" { format!("prompt {name}") } else { name.clone() };
        changes.extend(own.into_iter().map(|(id, violation)| (id, violation.about(&subject))));
    }
    let added = new.keys().filter(|name| !old.contains_key(*name));
    changes.extend(added.map(|name| {
        (COMPATIBLE, Violation::new("what the snapshot has", format!("a new {kind}")).about(name))
    }));
    changes
}

fn harmless(old: &Value, new: &Value) -> Option<Change> {
    let (id, what) = if without_words(old) == without_words(new) {
        (DESCRIPTION, "other words")
    } else {
        (COMPATIBLE, "a change that breaks no call")
    };
    (old != new)
        .then(|| (id, Violation { notes: diff(old, new), ..Violation::new("what the snapshot has", what) }))
}

fn without_words(value: &Value) -> Value {
    let is_words = |key: &str, member: &Value| ["description", "title"].contains(&key) && !member.is_object();
    match value {
        Value::Object(all) => all
            .iter()
            .filter(|(key, member)| !is_words(key, member))
            .map(|(key, member)| (key, without_words(member)))
            .collect(),
        Value::Array(all) => all.iter().map(without_words).collect(),
        other => other.clone(),
    }
}

fn lost_capability(old: &Value, new: &Value) -> Option<String> {
    let is_lost = |path: &[&str]| declares(old, path) && !declares(new, path);
    members(old).filter(|(name, _)| *name != "experimental").find_map(|(name, details)| {
        let detail = members(details).find(|(detail, _)| is_lost(&[name, detail]));
        if is_lost(&[name]) {
            Some(name.clone())
        } else {
            detail.map(|(detail, _)| format!("{name}.{detail}"))
        }
    })
}

fn in_tool(old: &Value, new: &Value) -> Vec<Change> {
    let name = old["name"].as_str().unwrap_or_default();
    let changed = |key: &str| without_words(&old[key]) != without_words(&new[key]);
    let input = changed("inputSchema").then(|| in_input(name, &old["inputSchema"], &new["inputSchema"]));
    let output = (changed("outputSchema") && old["outputSchema"].is_object())
        .then(|| in_output(&old["outputSchema"], &new["outputSchema"]));
    [input.flatten(), output.flatten(), in_annotations(&old["annotations"], &new["annotations"])]
        .into_iter()
        .flatten()
        .collect()
}

fn in_input(tool: &str, old: &Value, new: &Value) -> Option<Change> {
    let required = items(&new["required"]).iter().find(|name| !items(&old["required"]).contains(name));
    let gone = members(&old["properties"])
        .map(|(name, _)| name)
        .find(|name| new.get("properties").is_some_and(|all| all.get(name).is_none()));
    let witness = only_in(old, new, old);
    let (id, actual) = match (required, &witness, gone) {
        (Some(name), ..) => (REQUIRED, format!("the argument {name} is now required")),
        (_, Some(_), _) => (NARROWED, "its input schema takes less".to_owned()),
        (.., Some(name)) => {
            (ARGUMENT_REMOVED, format!("the argument \"{name}\" is gone, and will be ignored"))
        }
        _ => return None,
    };
    let example = witness.map(|arguments| format!("this call used to be valid: {tool} {arguments}"));
    let notes = example.into_iter().chain(diff(old, new)).collect();
    Some((id, Violation { notes, ..Violation::new("every call that was valid to stay so", actual) }))
}

fn in_output(old: &Value, new: &Value) -> Option<Change> {
    let actual = match new.is_object() {
        true => format!("it may now return {}", only_in(new, old, old)?),
        false => "it no longer has an output schema".to_owned(),
    };
    Some((
        LOOSENED,
        Violation {
            notes: diff(old, new),
            ..Violation::new("results that the old output schema describes", actual)
        },
    ))
}

/// Each hint with the value that promises something; its default is the other one.
fn in_annotations(old: &Value, new: &Value) -> Option<Change> {
    let promises = [
        ("readOnlyHint", true),
        ("destructiveHint", false),
        ("idempotentHint", true),
        ("openWorldHint", false),
    ];
    let keeps = |hints: &Value, hint: &str, promise: bool| {
        hints[hint] == promise || hint != "openWorldHint" && hints["readOnlyHint"] == true
    };
    let (hint, promise) = promises
        .into_iter()
        .find(|&(hint, promise)| keeps(old, hint, promise) && !keeps(new, hint, promise))?;
    Some((
        WEAKENED,
        Violation::new(
            format!("{hint}: {promise}"),
            new.get(hint).map_or("it is no longer given".into(), |now| format!("{hint}: {now}")),
        ),
    ))
}

fn in_prompt(old: &Value, new: &Value) -> Vec<Change> {
    let was_required = |name: &Value| {
        items(&old["arguments"]).iter().any(|known| known["name"] == *name && known["required"] == true)
    };
    let added = items(&new["arguments"])
        .iter()
        .find(|argument| argument["required"] == true && !was_required(&argument["name"]));
    let violation = |argument: &Value| {
        Violation::new(
            "every request that was valid to stay so",
            format!("the argument {} is now required", argument["name"]),
        )
    };
    added.map(|argument| (REQUIRED, violation(argument))).into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn surface() -> Value {
        let input = json!({ "type": "object", "properties": { "q": { "type": "string" } } });
        let output =
            json!({ "type": "object", "properties": { "n": { "type": "integer" } }, "required": ["n"] });
        json!({
            "snapshot": 1, "fingerprint": "", "revision": "2025-11-25", "instructions": "Ask.",
            "capabilities": { "tools": { "listChanged": true } },
            "tools": { "t": { "name": "t", "inputSchema": input, "outputSchema": output, "annotations": { "readOnlyHint": true } } },
            "prompts": { "p": { "name": "p", "arguments": [{ "name": "a" }] } },
            "resources": { "x://1": { "uri": "x://1" } }, "templates": {},
        })
    }

    #[test]
    fn each_change_gets_its_rule_and_no_other() {
        let cases = json!([
            ["/tools", {}, REMOVED],
            ["/capabilities/tools/listChanged", false, REMOVED],
            ["/resources", {}, RESOURCE_REMOVED],
            ["/tools/t/inputSchema", { "properties": { "q": { "type": "string" } }, "required": ["q"] }, REQUIRED],
            ["/prompts/p/arguments/0", { "name": "a", "required": true }, REQUIRED],
            ["/tools/t/inputSchema/properties", {}, ARGUMENT_REMOVED],
            ["/tools/t/inputSchema/properties/q", { "enum": ["a"] }, NARROWED],
            ["/tools/t/outputSchema/required", [], LOOSENED],
            ["/tools/t/outputSchema/properties/n/type", "string", LOOSENED],
            ["/tools/t/annotations", {}, WEAKENED],
            ["/tools/t/inputSchema/properties/q/type", ["string", "null"], COMPATIBLE],
            ["/tools/t/outputSchema/properties/n", { "type": "integer", "minimum": 0 }, COMPATIBLE],
            ["/tools/t/inputSchema/properties/q", { "type": "string", "description": "New." }, DESCRIPTION],
            ["/instructions", "Tell.", DESCRIPTION],
        ]);
        let read = |value: Value| serde_json::from_value::<Surface>(value).unwrap();
        assert!(between(&read(surface()), &read(surface())).is_empty());
        for case in items(&cases) {
            let mut changed = surface();
            *changed.pointer_mut(case[0].as_str().unwrap()).unwrap() = case[1].clone();
            let ids: Vec<_> =
                between(&read(surface()), &read(changed)).into_iter().map(|(id, _)| id).collect();
            assert_eq!(json!(ids), json!([case[2]]), "{case}");
        }
    }
}
