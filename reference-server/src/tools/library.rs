//! Searching, patching and deleting components.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::arguments::{Reason, Search};
use super::tool::{Call, Tier, Tool, parse};
use crate::defects::Defect;
use crate::model::{Alternate, Component, Effect, Plan};
use crate::outcome::{Code, Outcome, Problems, Result};
use crate::text::{count, quoted};

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::reads("library_search_components", search)
            .about("Search the part library", "Finds the components that match every word of the query, with their pins. Without a query it lists them all."),
        Tool::reads("library_list_references", references).on_design()
            .about("List references", "With a componentId, lists the parts that use that component in any design. Without one, lists the components that a design uses."),
        Tool::plans("library_update_component", Tier::Changes, update).about(
            "Change a component",
            "Patches a component. Use fields, or fieldsStrict if your host must send every key. A null leaves a value alone, a list replaces the whole list, and clearFields removes a value. sourceRev must be the one you last read.",
        ),
        Tool::plans("library_delete_component", Tier::NeedsApproval, delete)
            .about("Delete a component", "Asks the operator to delete a component that no design uses."),
    ]
}

fn search(call: &Call<'_>, input: Search) -> Result<Outcome> {
    let query = input.query.unwrap_or_default().to_lowercase();
    let matches = |one: &Component| {
        let text = searchable(one);
        query.split_whitespace().all(|word| text.contains(word))
    };
    let found: Vec<_> = call.service.components(call.actor)?.into_values().filter(matches).collect();
    Ok(Outcome::new(format!("{}.", count(found.len(), "component")), json!({ "components": found })))
}

fn searchable(component: &Component) -> String {
    let Component { id, name, description, manufacturer, mpn, tags, package, .. } = component;
    let texts =
        [id, name].into_iter().chain([description, manufacturer, mpn].into_iter().flatten()).chain(tags);
    let package = json!(package);
    texts.map(String::as_str).chain(package.as_str()).collect::<Vec<_>>().join(" ").to_lowercase()
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct References {
    component_id: Option<String>,
}

fn references(call: &Call<'_>, input: References) -> Result<Outcome> {
    let uses = match input.component_id {
        Some(id) => call.service.uses_of(call.actor, &call.service.component(call.actor, &id)?)?,
        None => call.service.uses_in(&*call.design()?)?,
    };
    Ok(Outcome::new(format!("{}.", count(uses.len(), "reference")), json!({ "references": uses })))
}

// Only its schema is used: a patch stays JSON, so that it can be laid over the component.
#[derive(JsonSchema)]
#[expect(dead_code)]
struct Fields {
    #[schemars(length(min = 1, max = 200))]
    name: Option<String>,
    #[schemars(length(max = 2_000))]
    description: Option<String>,
    #[schemars(length(max = 200))]
    manufacturer: Option<String>,
    #[schemars(length(max = 200))]
    mpn: Option<String>,
    #[schemars(length(max = 2_000))]
    datasheet: Option<String>,
    #[schemars(length(max = 50), inner(length(max = 100)))]
    tags: Option<Vec<Option<String>>>,
    #[schemars(length(max = 50))]
    alternates: Option<Vec<Option<Alternate>>>,
}

fn with_every_key(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = generator.subschema_for::<Option<Fields>>();
    let keys = schema.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys);
    schema.insert("required".to_owned(), keys.cloned().collect());
    schema
}

#[derive(Clone, Copy, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Clearable {
    Description,
    Manufacturer,
    Mpn,
    Datasheet,
    Tags,
    Alternates,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Update {
    component_id: String,
    source_rev: u64,
    #[schemars(with = "Option<Fields>")]
    fields: Option<Map<String, Value>>,
    #[serde(default)]
    #[schemars(schema_with = "with_every_key")]
    fields_strict: Option<Map<String, Value>>,
    #[schemars(length(max = 6))]
    clear_fields: Option<Vec<Clearable>>,
}

fn update(call: &Call<'_>, input: Update) -> Result<Plan> {
    let old = call.service.component(call.actor, &input.component_id)?;
    if input.source_rev != old.source_rev {
        let message = format!(
            "The component is at sourceRev {}, not {}. Read it again.",
            old.source_rev, input.source_rev
        );
        return Err(Code::Conflict.because(message).with(json!({ "sourceRev": old.source_rev })));
    }
    let mut problems = Problems::default();
    problems.require(
        input.fields.is_none() || input.fields_strict.is_none(),
        "give fields or fieldsStrict, not both",
    );
    let mut patch = input.fields.or(input.fields_strict).unwrap_or_default();
    patch.retain(|key, value| {
        !value.is_null() || call.service.defects.unless(Defect::NullClearsField, false, key != "name")
    });
    let warnings = patch.iter_mut().filter_map(|(key, value)| drop_null_items(key, value)).collect();
    for key in
        input.clear_fields.iter().flatten().filter_map(|field| json!(field).as_str().map(str::to_owned))
    {
        let set = patch.insert(key.clone(), Value::Null).is_some_and(|value| !value.is_null());
        problems.require(!set, format!("{key} is both set and cleared"));
    }
    problems.require(!patch.is_empty(), "the patch changes nothing");
    problems.finish()?;
    let summary = format!(
        "Change {} of the component {}",
        patch.keys().cloned().collect::<Vec<_>>().join(", "),
        old.id
    );
    let component = patched(&old, patch)?;
    let data = json!({ "component": component });
    Ok(Plan { warnings, ..Plan::new(summary, Effect::PutComponent(Box::new(component))).with_data(data) })
}

/// Strict hosts pad lists with items that say nothing. Returns a warning if there were any.
fn drop_null_items(key: &str, value: &mut Value) -> Option<String> {
    let items = value.as_array_mut()?;
    let before = items.len();
    items.retain(|item| {
        !item.is_null() && !item.as_object().is_some_and(|keys| keys.values().all(Value::is_null))
    });
    (items.len() < before)
        .then(|| format!("Dropped {} from {key}.", count(before - items.len(), "all-null item")))
}

/// A null in the patch removes its key.
fn patched(old: &Component, patch: Map<String, Value>) -> Result<Component> {
    let mut fields: Map<String, Value> = parse(json!(old))?;
    fields.extend(patch);
    fields.retain(|_, value| !value.is_null());
    Ok(Component { source_rev: old.source_rev + 1, ..parse(fields.into())? })
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct RemoveComponent {
    component_id: String,
    /// Shown to the operator
    reason: Option<Reason>,
}

fn delete(call: &Call<'_>, input: RemoveComponent) -> Result<Plan> {
    let Component { id, name, source_rev, .. } = call.service.component(call.actor, &input.component_id)?;
    call.service.ensure_deletable(call.actor, &id)?;
    let summary = format!("Delete the component {id} ({}) from the library", quoted(&name));
    Ok(Plan::new(summary, Effect::DeleteComponent { id, source_rev }).because(input.reason))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Config, InProcess};

    #[test]
    fn a_search_sees_the_text_of_a_component_and_not_its_json() {
        let server = InProcess::open(&Config::default()).unwrap();
        let fields = json!({ "description": "Header for a null modem, 0.1\" pitch" });
        let patch = json!({ "componentId": "header-1x04", "sourceRev": 1, "fields": fields });
        assert_eq!(server.call("a", "1", "library_update_component", patch)["status"], "applied");
        for (query, expected) in [
            ("0.1\"", json!(["header-1x04"])),
            ("null", json!(["header-1x04"])),
            ("sod-123", json!(["diode-1n4148w"])),
            ("[", json!([])),
        ] {
            let found = server.call("a", "1", "library_search_components", json!({ "query": query }));
            let ids = found["data"]["components"].as_array().unwrap().iter().map(|one| one["id"].clone());
            assert_eq!(ids.collect::<Value>(), expected, "{query}");
        }
    }
}
