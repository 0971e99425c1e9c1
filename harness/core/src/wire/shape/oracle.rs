//! The shapes against the specification's own JSON Schemas, on generated and then damaged messages.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{check_message, check_result};
use crate::schema::Generator;
use crate::testing;
use crate::wire::message::{Message, members};
use crate::wire::revision::Revision;

/// Where the shapes differ from `schema.json` on purpose, by a member on the path to the difference.
const EXCUSED: [(&str, &str); 5] = [
    ("content", "an elicitation's answer may hold fractions in the TypeScript source, which prevails"),
    ("experimental", "capability settings may hold any JSON in the TypeScript source"),
    ("extensions", "the same"),
    ("metadata", "the same"),
    ("resultType", "`result.type.present` and `result.type.known` judge it"),
];

fn shorten(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > 100 => text.clear(),
        Value::Array(all) => {
            all.truncate(2);
            all.iter_mut().for_each(shorten);
        }
        Value::Object(all) => all.values_mut().for_each(shorten),
        _ => {}
    }
}

/// Removes or replaces one member, and returns the path to it.
fn damage(value: &mut Value, random: &mut Rng) -> String {
    let keys: Vec<String> = members(value).map(|(key, _)| key.clone()).collect();
    match (value, random.choice(keys), random.u8(..6)) {
        (Value::Object(all), Some(key), 0) => {
            all.shift_remove(&key).map(|_| format!("/{key} removed")).unwrap()
        }
        (Value::Object(all), Some(key), 2..) => format!("/{key}{}", damage(&mut all[&key], random)),
        (Value::Array(all), _, 1..) if !all.is_empty() => damage(&mut all[0], random),
        (value, ..) => {
            *value = json!([7, "text", true, [7], {}])[random.usize(..5)].clone();
            format!(" = {value}")
        }
    }
}

#[test]
#[ignore = "outside: needs the specification's schemas"]
fn the_shapes_agree_with_the_official_schemas() {
    let mut differences = BTreeMap::new();
    let mut compared = 0;
    for revision in Revision::ALL {
        let path = testing::repository().join(format!("../shared/spec/schema/{revision}.json"));
        let root: Value = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
        let place = if root.get("$defs").is_some() { "$defs" } else { "definitions" };
        for (name, definition) in members(&root[place]) {
            let Some(method) = definition["properties"]["method"]["const"].as_str() else { continue };
            let request = Message::new(json!({ "method": method }));
            let result = name.replace("Request", "Result");
            let has_result = result != *name && root[place].get(&result).is_some();
            for (name, is_result) in [(name, false)].into_iter().chain(has_result.then_some((&result, true)))
            {
                let mut schema = root.clone();
                schema["$ref"] = format!("#/{place}/{name}").into();
                let generator = Generator::new(&schema).unwrap();
                let random = &mut Rng::with_seed(1);
                for round in 0..32 {
                    let Some(mut value) = generator.edgy(random) else { continue };
                    shorten(&mut value);
                    if is_result && revision.is_modern() {
                        value["resultType"] = "complete".into();
                    }
                    let part = if is_result { Some(&mut value) } else { value.get_mut("params") };
                    let change =
                        part.filter(|_| round % 4 > 0).map(|part| damage(part, random)).unwrap_or_default();
                    let ours = match is_result {
                        true => check_result(revision, &request, &value),
                        false => check_message(revision, &Message::new(value.clone())),
                    };
                    let Some(ours) = ours else { continue };
                    compared += 1;
                    let is_excused = EXCUSED.iter().any(|(key, _)| {
                        change.contains(&format!("/{key}")) && (*key != "content" || name == "ElicitResult")
                    });
                    if ours.is_ok() != generator.accepts(&value) && !is_excused {
                        let verdict = ours
                            .map_or_else(|problem| format!("refused: {problem:.80}"), |()| "accepted".into());
                        differences
                            .insert(format!("{name}{change:.80}"), format!("{revision} {verdict:.100}"));
                    }
                }
            }
        }
    }
    assert!(differences.is_empty() && compared > 4_000, "{compared} compared: {differences:#?}");
}
