//! The saved outcomes of a scenario's `snapshot` steps, in `NAME.snap.json` beside it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};

use mcprove_core::diff::diff;
use mcprove_core::error::Error;
use mcprove_core::files;
use mcprove_core::pattern::constant;
use mcprove_core::script::{Scenario, SnapshotSpec, expect};
use mcprove_core::secrets::restore;
use mcprove_core::sync::Locked;
use mcprove_core::violation::{CheckResult, NotPassed, Violation, inconclusive};
use mcprove_core::wire::Revision;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::variables::Variables;
use crate::observed::Observed;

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
        let path = scenario.span.file().with_extension("snap.json");
        let saved = if path.exists() {
            files::read_json(&path, "snapshots")?
        } else {
            Saved { snapshots: 1, ..Saved::default() }
        };
        Ok(Some(Self { path, saved: saved.into(), is_updating }))
    }

    pub(super) fn compare(
        &self,
        variables: &Variables<'_>,
        snapshot: &SnapshotSpec,
        observed: &Observed,
    ) -> CheckResult {
        let value = steady(variables, snapshot, observed)?;
        let revision = variables.engine.revision;
        let mut saved = self.saved.locked();
        if self.is_updating {
            let value = variables.engine.settings().secrets.redact_snapshot(&value);
            let variants = saved.outcomes.entry(snapshot.name.clone()).or_default();
            for variant in variants.iter_mut() {
                variant.revisions.remove(&revision);
            }
            match variants.iter_mut().find(|variant| variant.value == value) {
                Some(same) => _ = same.revisions.insert(revision),
                None => variants.push(Variant { revisions: [revision].into(), value }),
            }
            variants.retain(|variant| !variant.revisions.is_empty());
            variants.sort_by(|a, b| a.revisions.cmp(&b.revisions));
            return files::write(&self.path, &files::pretty_json(&*saved)).map_err(inconclusive);
        }
        let known = saved
            .outcomes
            .get(&snapshot.name)
            .into_iter()
            .flatten()
            .find(|variant| variant.revisions.contains(&revision));
        let known = known.ok_or_else(|| {
            inconclusive(format!(
                "there is no snapshot `{}` for {revision} yet; run with --update",
                snapshot.name
            ))
        })?;
        let known = restore(&known.value, &value);
        if known == value {
            return Ok(());
        }
        let violation = Violation::new(
            format!("the snapshot `{}`", snapshot.name),
            "another outcome; --update accepts it",
        );
        Err(NotPassed::Fail(Violation { notes: diff(&known, &value), ..violation }))
    }
}

/// The outcome without what changes from run to run.
fn steady(
    variables: &Variables<'_>,
    snapshot: &SnapshotSpec,
    observed: &Observed,
) -> Result<Value, NotPassed> {
    let mut whole = if snapshot.of.is_some() { observed.subject.clone() } else { observed.own() };
    if let Some(members) = whole.as_object_mut() {
        members.retain(|key, _| !["_meta", "resultType", "ttlMs", "cacheScope"].contains(&key.as_str()));
    }
    for path in &snapshot.redact {
        let places = expect::path(&variables.of("").text(path)?)?.query_located(&whole);
        for pointer in places.locations().map(|place| place.to_json_pointer()).collect::<Vec<_>>() {
            if let Some(volatile) = whole.pointer_mut(&pointer) {
                *volatile = "[redacted]".into();
            }
        }
    }
    let part = expect::select(&variables.of("").text(snapshot.of.as_deref().unwrap_or("$"))?, &whole)?;
    let part =
        part.ok_or_else(|| NotPassed::Fail(Violation::new("something to compare", "nothing at that path")))?;
    let saved = variables.scenario.all_steps().flat_map(|step| step.save.keys()).map(String::as_str);
    let mut names = Vec::new();
    for name in saved.chain(["run", "scratch"]) {
        if let Ok(Value::String(value)) = variables.of("").variable(name)
            && value.len() >= 4
        {
            names.push((value, format!("${{{name}}}")));
        }
    }
    names.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
    let text = with_variables(&part, &names).to_string();
    serde_json::from_str(&without_ids_and_times(&text)).map_err(inconclusive)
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
    static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
        constant(
            r"(?i)\b(?:([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?)",
        )
    });
    let stand_in = |found: &regex::Captures<'_>| if found.get(1).is_some() { "[uuid]" } else { "[time]" };
    VOLATILE.replace_all(text, stand_in).into_owned()
}
