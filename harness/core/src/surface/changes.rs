//! Telling the changes that break a client from compatible ones, and from changed words.

use serde_json::{Value, json};

use super::inclusion::{Direction, Gap};
use super::words::{is_same_but_for_words, words_in};
use super::{Items, Surface, arguments, inclusion, witness};
use crate::catalogue::RuleId;
use crate::diff::diff;
use crate::monitor::declares;
use crate::violation::Violation;
use crate::wire::message::{items, members};

pub const RULES: [RuleId; 11] = [
    RuleId::SnapshotNotCompared,
    RuleId::SnapshotDefaultChanged,
    RuleId::SnapshotRemoved,
    RuleId::SnapshotResourceRemoved,
    RuleId::SnapshotRequiredArgument,
    RuleId::SnapshotArgumentRemoved,
    RuleId::SnapshotInputNarrowed,
    RuleId::SnapshotOutputLoosened,
    RuleId::SnapshotAnnotationWeakened,
    RuleId::SnapshotCompatibleChange,
    RuleId::SnapshotDescription,
];

type Change = (RuleId, Violation);

pub fn between(old: &Surface, new: &Surface) -> Vec<Change> {
    let mut changes = in_list("tool", RuleId::SnapshotRemoved, [&old.tools, &new.tools], in_tool);
    changes.extend(in_list("prompt", RuleId::SnapshotRemoved, [&old.prompts, &new.prompts], in_prompt));
    changes.extend(in_list(
        "resource template",
        RuleId::SnapshotRemoved,
        [&old.templates, &new.templates],
        |_, _| Vec::new(),
    ));
    changes.extend(in_list(
        "resource",
        RuleId::SnapshotResourceRemoved,
        [&old.resources, &new.resources],
        |_, _| Vec::new(),
    ));
    let lost = lost_capabilities(&old.capabilities, &new.capabilities);
    let lost = lost.first().map(|name| {
        (
            RuleId::SnapshotRemoved,
            Violation::new(format!("the capability `{name}`"), "it is gone").at_places(lost.clone()),
        )
    });
    let capabilities = lost.or_else(|| harmless(&old.capabilities, &new.capabilities));
    let instructions =
        other_words(&json!({ "description": old.instructions }), &json!({ "description": new.instructions }));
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
    removed: RuleId,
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
        if let Some(now) = new.get(name) {
            if own.is_empty() {
                own.extend(harmless(before, now));
            }
            // A model acts on the words, so a change to them must not hide behind another.
            own.extend(other_words(before, now));
        }
        changes.extend(own.into_iter().map(|(id, violation)| (id, violation.about(&subject(kind, name)))));
    }
    for name in new.keys().filter(|name| !old.contains_key(*name)) {
        let addition = Violation::new("what the snapshot has", format!("a new {kind}"));
        changes.push((RuleId::SnapshotCompatibleChange, addition.about(&subject(kind, name))));
    }
    changes
}

/// A prompt may have the name of a tool.
fn subject(kind: &str, name: &str) -> String {
    if kind == "prompt" { format!("prompt {name}") } else { name.to_owned() }
}

fn harmless(old: &Value, new: &Value) -> Option<Change> {
    let violation = || Violation {
        notes: diff(old, new),
        ..Violation::new("what the snapshot has", "a change that breaks no call")
    };
    (!is_same_but_for_words(old, new)).then(|| (RuleId::SnapshotCompatibleChange, violation()))
}

fn other_words(old: &Value, new: &Value) -> Option<Change> {
    let [mut before, mut now] = [old, new].map(|value| {
        let mut words = serde_json::Map::new();
        words_in(value, "", &mut words);
        words
    });
    // The words of an argument that came or went belong to that change.
    let has_owner = |value: &Value, pointer: &String| {
        value.pointer(pointer.rsplit_once('/').unwrap_or_default().0).is_some()
    };
    before.retain(|pointer, _| has_owner(new, pointer));
    now.retain(|pointer, _| has_owner(old, pointer));
    let violation = Violation::new("what the snapshot has", "other words");
    (before != now).then(|| {
        (RuleId::SnapshotDescription, Violation { notes: diff(&before.into(), &now.into()), ..violation })
    })
}

fn lost_capabilities(old: &Value, new: &Value) -> Vec<String> {
    let mut lost = Vec::new();
    for (name, details) in members(old).filter(|(name, _)| *name != "experimental" && declares(old, &[name]))
    {
        if declares(new, &[name]) {
            lost.extend(
                lost_capabilities(details, &new[name]).into_iter().map(|inner| format!("{name}.{inner}")),
            );
        } else {
            lost.push(name.clone());
        }
    }
    lost
}

fn in_tool(old: &Value, new: &Value) -> Vec<Change> {
    let name = old["name"].as_str().unwrap_or_default();
    let mut changes = in_input(name, &old["inputSchema"], &new["inputSchema"]);
    changes.extend(in_arguments(&old["inputSchema"], &new["inputSchema"]));
    changes.extend(in_output(&old["outputSchema"], &new["outputSchema"]));
    changes.extend(in_annotations(&old["annotations"], &new["annotations"]));
    changes.extend(in_execution(&old["execution"]["taskSupport"], &new["execution"]["taskSupport"]));
    changes
}

fn places(gaps: &[Gap]) -> Vec<String> {
    gaps.iter().map(|gap| format!("{} {}", gap.place, gap.keyword)).collect()
}

/// "`maxLength` at /name".
fn describe(gap: &Gap) -> String {
    format!("`{}` at {}", gap.keyword, if gap.place.is_empty() { "/" } else { &gap.place })
}

fn not_compared(schema: &str, gap: &Gap) -> String {
    format!(
        "its {schema} schema could not be compared, for {}; if the change is safe, renew the snapshot",
        describe(gap)
    )
}

fn in_input(tool: &str, old: &Value, new: &Value) -> Vec<Change> {
    let is_new_argument = |gap: &Gap| gap.keyword == "required" && gap.place.rfind('/') == Some(0);
    let (required, others): (Vec<Gap>, Vec<Gap>) =
        inclusion::gaps(old, new, Direction::Input).into_iter().partition(is_new_argument);
    let mut changes = Vec::new();
    for gaps in [required, others] {
        let Some(gap) = gaps.iter().find(|gap| gap.is_certain).or(gaps.first()) else { continue };
        let witness = witness::find(old, new, Direction::Input, &gaps);
        let (id, actual) = if is_new_argument(gap) {
            (
                RuleId::SnapshotRequiredArgument,
                format!("the argument \"{}\" is now required", &gap.place[1..]),
            )
        } else if gap.is_certain || witness.is_some() {
            (RuleId::SnapshotInputNarrowed, format!("its input schema takes less, for {}", describe(gap)))
        } else {
            (RuleId::SnapshotNotCompared, not_compared("input", gap))
        };
        let example = witness.map(|arguments| format!("this call used to be valid: {tool} {arguments}"));
        let notes = example.into_iter().chain(diff(old, new)).collect();
        let violation =
            Violation::new("every call that was valid to stay so", actual).at_places(places(&gaps));
        changes.push((id, Violation { notes, ..violation }));
    }
    changes
}

/// What no schema refuses, and still changes what an old call does.
fn in_arguments(old: &Value, new: &Value) -> Vec<Change> {
    let before = arguments::of(old);
    let now = arguments::of(new);
    let mut gone = Vec::new();
    let mut defaults = Vec::new();
    for (place, was) in &before {
        let list = |values: &[&Value]| match values {
            [] => "none".to_owned(),
            [only] => only.to_string(),
            several => json!(several).to_string(),
        };
        match now.get(place) {
            None if !place.ends_with('*')
                && now.contains_key(place.rsplit_once('/').unwrap_or_default().0) =>
            {
                gone.push(place.clone())
            }
            Some(is) if !was.is_empty() && was != is => defaults.push((
                place.clone(),
                format!("{} was {}, and is {}", place.trim_start_matches('/'), list(was), list(is)),
            )),
            _ => {}
        }
    }
    let mut changes = Vec::new();
    if !gone.is_empty() {
        let names: Vec<&str> = gone.iter().map(|place| place.trim_start_matches('/')).collect();
        let violation = Violation::new(
            "every argument that it had",
            format!("gone, and no longer acted on: {}", names.join(", ")),
        );
        changes.push((
            RuleId::SnapshotArgumentRemoved,
            Violation { notes: diff(old, new), ..violation.at_places(gone) },
        ));
    }
    if !defaults.is_empty() {
        let (places, texts): (Vec<String>, Vec<String>) = defaults.into_iter().unzip();
        let violation = Violation::new(
            "a call that leaves an argument out to do what it did",
            format!("the default of {}", texts.join("; of ")),
        );
        changes.push((RuleId::SnapshotDefaultChanged, violation.at_places(places)));
    }
    changes
}

fn in_output(old: &Value, new: &Value) -> Option<Change> {
    const EXPECTED: &str = "results that the old output schema describes";
    if !old.is_object() {
        return None;
    } else if !new.is_object() {
        return Some((
            RuleId::SnapshotOutputLoosened,
            Violation::new(EXPECTED, "it no longer has an output schema"),
        ));
    }
    let gaps = inclusion::gaps(new, old, Direction::Output);
    let gap = gaps.iter().find(|gap| gap.is_certain).or(gaps.first())?;
    let (id, actual) = match witness::find(new, old, Direction::Output, &gaps) {
        Some(result) => (RuleId::SnapshotOutputLoosened, format!("it may now return {result}")),
        None if gap.is_certain => {
            (RuleId::SnapshotOutputLoosened, format!("it no longer promises {}", describe(gap)))
        }
        None => (RuleId::SnapshotNotCompared, not_compared("output", gap)),
    };
    Some((
        id,
        Violation { notes: diff(old, new), ..Violation::new(EXPECTED, actual).at_places(places(&gaps)) },
    ))
}

/// Whether a tool can be called plainly, as a task, or both.
fn in_execution(old: &Value, new: &Value) -> Option<Change> {
    let takes_tasks = |support: &Value| support == "optional" || support == "required";
    let actual = if old != "required" && new == "required" {
        "it can now be called only as a task"
    } else if takes_tasks(old) && !takes_tasks(new) {
        "it can no longer be called as a task"
    } else {
        return None;
    };
    Some((
        RuleId::SnapshotInputNarrowed,
        Violation::new("every call that was valid to stay so", actual).at_places(["taskSupport".to_owned()]),
    ))
}

fn in_annotations(old: &Value, new: &Value) -> Option<Change> {
    // Each hint with the value that promises something; its default is the other one.
    let promises = [
        ("readOnlyHint", true),
        ("destructiveHint", false),
        ("idempotentHint", true),
        ("openWorldHint", false),
    ];
    let keeps = |hints: &Value, hint: &str, promise: bool| {
        hints[hint] == promise || hint != "openWorldHint" && hints["readOnlyHint"] == true
    };
    let broken: Vec<_> = promises
        .into_iter()
        .filter(|&(hint, promise)| keeps(old, hint, promise) && !keeps(new, hint, promise))
        .collect();
    let (hint, promise) = broken.first()?;
    let actual = new.get(hint).map_or("it is no longer given".into(), |now| format!("{hint}: {now}"));
    let violation = Violation::new(format!("{hint}: {promise}"), actual);
    Some((
        RuleId::SnapshotAnnotationWeakened,
        violation.at_places(broken.iter().map(|(hint, _)| hint.to_string())),
    ))
}

fn in_prompt(old: &Value, new: &Value) -> Vec<Change> {
    let as_schema = |prompt: &Value| {
        let named = || {
            items(&prompt["arguments"])
                .iter()
                .filter_map(|argument| Some((argument["name"].as_str()?, argument["required"] == true)))
        };
        let properties: Value = named().map(|(name, _)| (name, json!({ "type": "string" }))).collect();
        let required: Vec<&str> =
            named().filter(|(_, is_required)| *is_required).map(|(name, _)| name).collect();
        json!({ "type": "object", "properties": properties, "required": required })
    };
    let before = as_schema(old);
    let now = as_schema(new);
    let mut changes = in_input(old["name"].as_str().unwrap_or_default(), &before, &now);
    changes.extend(in_arguments(&before, &now));
    changes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn surface() -> Value {
        let input =
            json!({ "type": "object", "properties": { "q": { "type": "string" }, "n": { "default": 100 } } });
        let output =
            json!({ "type": "object", "properties": { "n": { "type": "integer" } }, "required": ["n"] });
        json!({
            "snapshot": 1, "fingerprint": "", "revision": "2025-11-25", "instructions": "Ask.",
            "capabilities": { "tools": { "listChanged": true } },
            "tools": { "t": { "name": "t", "execution": {}, "inputSchema": input, "outputSchema": output, "annotations": { "readOnlyHint": true } } },
            "prompts": { "p": { "name": "p", "arguments": [{ "name": "a" }] } },
            "resources": { "x://1": { "uri": "x://1" } }, "templates": {},
        })
    }

    #[test]
    fn each_change_gets_its_rule_and_no_other() {
        let cases = json!([
            ["/tools", {}, RuleId::SnapshotRemoved],
            ["/capabilities/tools/listChanged", false, RuleId::SnapshotRemoved],
            ["/resources", {}, RuleId::SnapshotResourceRemoved],
            ["/tools/t/inputSchema", { "properties": { "q": { "type": "string" }, "n": { "default": 100 } }, "required": ["q"] }, RuleId::SnapshotRequiredArgument],
            ["/tools/t/inputSchema/properties/q", { "type": "string", "format": "uuid" }, RuleId::SnapshotInputNarrowed],
            ["/tools/t/inputSchema/properties/q", { "type": "string", "not": { "const": "a rare word" } }, RuleId::SnapshotNotCompared],
            ["/tools/t/inputSchema/properties/n/default", 10, RuleId::SnapshotDefaultChanged],
            ["/tools/t/execution", { "taskSupport": "required" }, RuleId::SnapshotInputNarrowed],
            ["/prompts/p/arguments", [], RuleId::SnapshotArgumentRemoved],
            ["/prompts/p/arguments/0", { "name": "a", "required": true }, RuleId::SnapshotRequiredArgument],
            ["/tools/t/inputSchema/properties", {}, RuleId::SnapshotArgumentRemoved],
            ["/tools/t/inputSchema/properties/q", { "enum": ["a"] }, RuleId::SnapshotInputNarrowed],
            ["/tools/t/outputSchema/required", [], RuleId::SnapshotOutputLoosened],
            ["/tools/t/outputSchema/properties/n/type", "string", RuleId::SnapshotOutputLoosened],
            ["/tools/t/annotations", {}, RuleId::SnapshotAnnotationWeakened],
            ["/tools/t/inputSchema/properties/q/type", ["string", "null"], RuleId::SnapshotCompatibleChange],
            ["/tools/t/outputSchema/properties/n", { "type": "integer", "minimum": 0 }, RuleId::SnapshotCompatibleChange],
            ["/tools/t/inputSchema/properties/q", { "type": "string", "description": "New." }, RuleId::SnapshotDescription],
            ["/instructions", "Tell.", RuleId::SnapshotDescription],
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

    #[test]
    fn other_words_show_under_a_name_with_a_slash() {
        let tool =
            |words: &str| json!({ "inputSchema": { "properties": { "in/out": { "description": words } } } });
        assert!(other_words(&tool("Ask."), &tool("Tell.")).is_some());
        assert!(other_words(&tool("Ask."), &tool("Ask.")).is_none());
    }
}
