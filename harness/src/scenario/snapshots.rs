//! The saved outcomes of a scenario's `snapshot` steps, in `NAME.snap.json` beside it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::{LazyLock, Mutex},
};

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    expect,
    format::{Scenario, Snapshot},
    observed::Observed,
    take::{Take, doubt},
};
use crate::{
    Error, files,
    monitor::{Halt, Violation},
    report::text::diff,
    secrets::restore,
    sync::Locked,
    wire::Revision,
};

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved {
    snapshots: u64,
    outcomes: BTreeMap<String, Vec<Variant>>,
}

/// What some revisions answer.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Variant {
    revisions: BTreeSet<Revision>,
    value: Value,
}

pub struct Snapshots {
    path: PathBuf,
    saved: Mutex<Saved>,
    is_updating: bool,
}

impl Snapshots {
    /// `None` for a scenario with no such step.
    pub fn of(scenario: &Scenario, is_updating: bool) -> Result<Option<Self>, Error> {
        if scenario.all_steps().all(|step| step.snapshot.is_none()) {
            return Ok(None);
        }
        let path = scenario.spot.file().with_extension("snap.json");
        let saved = if path.exists() {
            files::read_json(&path, "snapshots")?
        } else {
            Saved { snapshots: 1, ..Saved::default() }
        };
        Ok(Some(Self { path, saved: saved.into(), is_updating }))
    }

    pub fn compare(&self, take: &Take<'_>, snapshot: &Snapshot, observed: &Observed) -> Result<(), Halt> {
        let (value, revision) = (steady(take, snapshot, observed)?, take.stage.revision);
        let mut saved = self.saved.locked();
        if self.is_updating {
            let value = take.stage.server.settings.secrets.redact_snapshot(&value);
            let variants = saved.outcomes.entry(snapshot.name.clone()).or_default();
            variants.iter_mut().for_each(|variant| _ = variant.revisions.remove(&revision));
            match variants.iter_mut().find(|variant| variant.value == value) {
                Some(same) => _ = same.revisions.insert(revision),
                None => variants.push(Variant { revisions: [revision].into(), value }),
            }
            variants.retain(|variant| !variant.revisions.is_empty());
            variants.sort_by(|a, b| a.revisions.cmp(&b.revisions));
            return files::write(&self.path, &files::pretty_json(&*saved)).map_err(doubt);
        }
        let known = saved
            .outcomes
            .get(&snapshot.name)
            .into_iter()
            .flatten()
            .find(|variant| variant.revisions.contains(&revision));
        let known = known.ok_or_else(|| {
            doubt(format!("there is no snapshot `{}` for {revision} yet; run with --update", snapshot.name))
        })?;
        let known = restore(&known.value, &value);
        if known == value {
            return Ok(());
        }
        let violation = Violation::new(
            format!("the snapshot `{}`", snapshot.name),
            "another outcome; --update accepts it",
        );
        Err(Halt::Fail(Violation { notes: diff(&known, &value), ..violation }))
    }
}

/// The outcome without what changes from run to run.
fn steady(take: &Take<'_>, snapshot: &Snapshot, observed: &Observed) -> Result<Value, Halt> {
    let mut whole = if snapshot.of.is_some() { observed.subject.clone() } else { observed.own() };
    if let Some(members) = whole.as_object_mut() {
        members.retain(|key, _| !["_meta", "resultType", "ttlMs", "cacheScope"].contains(&key.as_str()));
    }
    for path in &snapshot.redact {
        let places = expect::path(&take.text("", path)?).map_err(doubt)?.query_located(&whole);
        for pointer in places.locations().map(|place| place.to_json_pointer()).collect::<Vec<_>>() {
            whole.pointer_mut(&pointer).into_iter().for_each(|volatile| *volatile = "[redacted]".into());
        }
    }
    let part =
        expect::select(&take.text("", snapshot.of.as_deref().unwrap_or("$"))?, &whole).map_err(doubt)?;
    let part =
        part.ok_or_else(|| Halt::Fail(Violation::new("something to compare", "nothing at that path")))?;
    let saved = take.scenario.all_steps().flat_map(|step| step.save.keys()).map(String::as_str);
    let mut variables = Vec::new();
    for name in saved.chain(["run", "scratch"]) {
        if let Ok(Value::String(value)) = take.variable("", name)
            && value.len() >= 4
        {
            variables.push((value, format!("${{{name}}}")));
        }
    }
    variables.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
    let text = with_variables(&part, &variables).to_string();
    serde_json::from_str(&without_ids_and_times(&text)).map_err(doubt)
}

/// Puts each variable's name in place of its value.
fn with_variables(value: &Value, variables: &[(String, String)]) -> Value {
    let named =
        |text: &String| variables.iter().fold(text.clone(), |text, (value, name)| text.replace(value, name));
    match value {
        Value::String(text) => named(text).into(),
        Value::Array(items) => items.iter().map(|item| with_variables(item, variables)).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, member)| (named(key), with_variables(member, variables))).collect()
        }
        other => other.clone(),
    }
}

fn without_ids_and_times(text: &str) -> String {
    static VOLATILE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?i)\b(?:([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?)").ok()
    });
    let stand_in = |found: &regex::Captures<'_>| if found.get(1).is_some() { "[uuid]" } else { "[time]" };
    VOLATILE.as_ref().map_or(text.into(), |volatile| volatile.replace_all(text, stand_in)).into_owned()
}
