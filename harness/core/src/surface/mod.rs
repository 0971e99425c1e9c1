//! What a server offers, in a stable file, and what a change to it breaks.

mod arguments;
mod changes;
mod inclusion;
#[cfg(test)]
mod tests;
mod witness;
mod words;

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::catalogue::RuleId;
use crate::error::Error;
use crate::files;
use crate::secrets::{Secrets, restore};
use crate::text::count;
use crate::violation::CheckResult;
use crate::wire::message::members;
use crate::wire::{List, Revision};

type Items = BTreeMap<String, Value>;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Surface {
    snapshot: u64,
    /// SHA-256 of all that follows the revision.
    fingerprint: String,
    revision: Revision,
    instructions: Value,
    capabilities: Value,
    tools: Items,
    prompts: Items,
    resources: Items,
    templates: Items,
}

/// With members in a fixed order, and `required` too, which is a set.
fn canonical(mut value: Value) -> Value {
    fn sort_required(value: &mut Value) {
        for (key, member) in value.as_object_mut().into_iter().flatten() {
            match member {
                Value::Array(names) if key == "required" => names.sort_by_key(Value::to_string),
                Value::Array(all) => all.iter_mut().for_each(sort_required),
                other => sort_required(other),
            }
        }
    }
    value.sort_all_objects();
    sort_required(&mut value);
    value
}

impl Surface {
    pub fn read(path: &Path) -> Result<Self, Error> {
        files::read_json(path, "snapshot")
    }

    pub fn write(&self, path: &Path, secrets: &Secrets) -> Result<(), Error> {
        files::write(path, &files::pretty_json(&self.hidden(secrets)))
    }

    /// As it is stored, with a fingerprint that says nothing about any secret.
    fn hidden(&self, secrets: &Secrets) -> Self {
        let mut hidden = self.clone();
        for value in [&mut hidden.instructions, &mut hidden.capabilities] {
            *value = secrets.redact_snapshot(value);
        }
        for items in hidden.lists_mut() {
            *items = items
                .iter()
                .map(|(name, item)| (secrets.redact_name(name), secrets.redact_snapshot(item)))
                .collect();
        }
        let lists = [&hidden.tools, &hidden.prompts, &hidden.resources, &hidden.templates];
        let digest = Sha256::digest(json!([hidden.instructions, hidden.capabilities, lists]).to_string());
        hidden.fingerprint = digest.iter().map(|byte| format!("{byte:02x}")).collect();
        hidden
    }

    /// With the text of `live` where that differs only in what was hidden, so that no secret changes a verdict.
    fn restored(&self, live: &Self) -> Self {
        let mut restored = self.clone();
        restored.instructions = restore(&self.instructions, &live.instructions);
        restored.capabilities = restore(&self.capabilities, &live.capabilities);
        for (items, live) in restored.lists_mut().into_iter().zip(live.clone().lists_mut()) {
            let both = restore(&json!(items), &json!(live));
            *items = members(&both).map(|(name, item)| (name.clone(), item.clone())).collect();
        }
        restored
    }

    fn lists_mut(&mut self) -> [&mut Items; 4] {
        [&mut self.tools, &mut self.prompts, &mut self.resources, &mut self.templates]
    }

    /// `listed` has the items of each list, and `introduction` is the result of the opening.
    pub fn new(revision: Revision, introduction: &Value, listed: [Vec<Value>; 4]) -> Self {
        let [tools, prompts, resources, templates] = List::ALL.map(|list| {
            let stable = |item: &Value| {
                let mut item = canonical(item.clone());
                // The size and age of a resource belong to its data.
                if let (List::Resources, Some(members)) = (list, item.as_object_mut()) {
                    members.retain(|key, _| !["size", "annotations", "_meta"].contains(&key.as_str()));
                }
                (list.name_of(&item).to_owned(), item)
            };
            listed[list as usize].iter().map(stable).collect()
        });
        Self {
            snapshot: 1,
            fingerprint: String::new(),
            revision,
            instructions: canonical(introduction["instructions"].clone()),
            capabilities: canonical(introduction["capabilities"].clone()),
            tools,
            prompts,
            resources,
            templates,
        }
    }

    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// "3 tools, 1 prompt, 0 resources, fingerprint 1a2b3c4d5e6f".
    pub fn summary(&self, secrets: &Secrets) -> String {
        let tools = count(self.tools.len(), "tool");
        let prompts = count(self.prompts.len(), "prompt");
        let resources = count(self.resources.len() + self.templates.len(), "resource");
        format!("{tools}, {prompts}, {resources}, fingerprint {:.12}", self.hidden(secrets).fingerprint)
    }

    /// What each rule about snapshots says to the change from this surface to `now`.
    pub fn compare(&self, now: &Self) -> Vec<(RuleId, CheckResult)> {
        let passes = changes::RULES.into_iter().map(|rule| (rule, Ok(())));
        let changes = changes::between(&self.restored(now), now).into_iter();
        passes.chain(changes.map(|(rule, violation)| (rule, Err(violation.into())))).collect()
    }
}
