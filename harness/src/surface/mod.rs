//! `mcprove snapshot`: what a server offers, in a stable file, and what a change to it breaks.

mod arguments;
mod changes;
mod inclusion;
#[cfg(test)]
mod tests;
mod witness;
mod words;

use std::{collections::BTreeMap, path::Path};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    Error, files,
    monitor::Tally,
    report::{Report, Scope},
    secrets::{Secrets, restore},
    session::{List, Opened},
    target::{Settings, Target},
    wire::{Revision, message::members},
};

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

    /// In the newest revision that the target speaks.
    pub async fn take(target: &Target, settings: &Settings) -> Result<Self, Error> {
        let opened = Opened::newest(target, settings).await?;
        let surface = Self::of(&opened).await;
        opened.close().await;
        surface
    }

    pub(crate) async fn of(Opened { session, server, .. }: &Opened) -> Result<Self, Error> {
        let clean = |value: &Value| canonical(value.clone());
        let mut lists: [Items; 4] = Default::default();
        for (list, items) in List::ALL.into_iter().zip(&mut lists) {
            let listing = session.list_if_declared(list).await;
            // Many servers with resources have no templates, and do not know the method.
            if let Some(shortfall) =
                listing.shortfall().filter(|_| list != List::Templates || !listing.is_not_offered())
            {
                return Err(server.cannot_run(&shortfall, Some(session.link())));
            }
            // The size and age of a resource belong to its data.
            let is_lasting =
                |key: &str| list != List::Resources || !["size", "annotations", "_meta"].contains(&key);
            let lasting = |item: &Value| {
                members(item)
                    .filter(|(key, _)| is_lasting(key))
                    .map(|(key, value)| (key, value.clone()))
                    .collect()
            };
            items.extend(
                listing
                    .items()
                    .map(|item| clean(&lasting(item)))
                    .map(|item| (list.name_of(&item).to_owned(), item)),
            );
        }
        let (instructions, capabilities) =
            (clean(&session.introduction()["instructions"]), clean(session.capabilities()));

        let [tools, prompts, resources, templates] = lists;
        Ok(Self {
            snapshot: 1,
            fingerprint: String::new(),
            revision: session.revision(),
            instructions,
            capabilities,
            tools,
            prompts,
            resources,
            templates,
        })
    }

    /// "3 tools, 1 prompt, 0 resources, fingerprint 1a2b3c4d5e6f".
    pub fn summary(&self, secrets: &Secrets) -> String {
        let count = crate::report::text::count;
        let (tools, prompts) = (count(self.tools.len(), "tool"), count(self.prompts.len(), "prompt"));
        let resources = count(self.resources.len() + self.templates.len(), "resource");
        format!("{tools}, {prompts}, {resources}, fingerprint {:.12}", self.hidden(secrets).fingerprint)
    }

    /// Compares the target with this snapshot, in the snapshot's revision unless the settings name another.
    pub async fn check(&self, target: &Target, settings: &Settings) -> Result<Report, Error> {
        let mut own = settings.clone();
        if own.revisions.is_empty() || own.revisions.contains(&self.revision) {
            own.revisions = vec![self.revision];
        }
        let (opened, is_revision_gone) = match Opened::newest(target, &own).await {
            Err(error) if error.unspoken_over.is_some() && own.revisions != settings.revisions => {
                (Opened::newest(target, settings).await?, true)
            }
            opened => (opened?, false),
        };
        let now = Self::of(&opened).await;
        opened.close().await;
        let (now, mut tally, mut report) = (now?, Tally::default(), Report::default());
        let key = |id| (now.revision, opened.server.transport(), id);
        changes::RULES.into_iter().for_each(|id| tally.add(key(id), Ok(())));
        let mut found = changes::between(&self.restored(&now), &now);
        if is_revision_gone {
            let revision = format!("revision {}", self.revision);
            found.push((
                changes::REMOVED,
                crate::monitor::Violation::new(&revision, "the server no longer speaks it").about(&revision),
            ));
        }
        for (id, violation) in found {
            tally.add(key(id), Err(crate::monitor::Halt::Fail(violation)));
        }
        report.add_tally(
            &Scope { target: &opened.profile.name, secrets: &settings.secrets },
            tally,
            |_, _| Vec::new(),
        );
        Ok(report.finished("snapshot", settings.shard))
    }
}
