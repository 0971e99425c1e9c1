//! Saves each failure as a scenario that shows it again.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{Outcome, Report, Verdict};
use crate::{Error, files, scenario, secrets::Secrets, shard::stable_hash, wire::message::items};

/// The first line of a finding ends in a checksum of the rest, which tells whether it has been edited.
const HEADING: &str = "# Saved by mcprove, which never replaces a finding once it is edited. Checksum: ";

/// The same fault in several revisions or over several transports is one file.
pub fn save(report: &mut Report, folder: &Path, secrets: &Secrets) -> Result<(), Error> {
    let has_targets = report.results.windows(2).any(|pair| pair[0].target != pair[1].target);
    // For each file, its script and the results that it shows.
    let mut scripts: BTreeMap<PathBuf, (Value, Vec<&mut Verdict>)> = BTreeMap::new();
    for verdict in &mut report.results {
        if verdict.outcome != Outcome::Fail || verdict.baselined {
            continue;
        }
        let Some(script) = verdict.script.take() else { continue };
        let folder =
            if has_targets { folder.join(files::safe_name(&verdict.target)) } else { folder.to_owned() };
        let stem = file_stem(verdict);
        let names =
            [format!("{stem}.yaml"), format!("{stem}.{}.{}.yaml", verdict.transport, verdict.revision)];
        let is_free =
            |path: &PathBuf| scripts.get(path).is_none_or(|(known, _)| is_same_fault(known, &script));
        let Some(path) = names.into_iter().map(|name| folder.join(name)).find(is_free) else { continue };
        let (known, verdicts) = scripts.entry(path).or_insert((script.clone(), Vec::new()));
        widen(known, &script);
        verdicts.push(verdict);
    }
    for (path, (script, verdicts)) in scripts {
        let path = write(&path, &scenario::to_yaml(&secrets.redact_script(&script)))?;
        for verdict in verdicts {
            verdict.replay = Some(path.display().to_string());
        }
    }
    Ok(())
}

/// Writes under the first of the numbered names that holds no work of the user's, and returns that.
fn write(path: &Path, yaml: &str) -> Result<PathBuf, Error> {
    let is_replaceable = |path: &PathBuf| match files::read(path) {
        Ok(old) => {
            let old = old.replace("\r\n", "\n");
            old == yaml || old.split_once('\n').is_some_and(|(_, rest)| old == with_heading(rest))
        }
        Err(_) => path.symlink_metadata().is_err(),
    };
    let path = files::numbered(path).find(is_replaceable).unwrap_or_default();
    files::write_private(&path, &with_heading(yaml))?;
    Ok(path)
}

fn with_heading(yaml: &str) -> String {
    format!("{HEADING}{:08x}\n{yaml}", stable_hash(yaml) as u32)
}

fn file_stem(verdict: &Verdict) -> String {
    match verdict.subject.as_deref().map(|subject| (subject, files::safe_name(subject))) {
        None => verdict.id.clone(),
        Some((subject, safe)) if safe == subject => format!("{}.{safe}", verdict.id),
        Some((subject, safe)) => format!("{}.{safe}-{:04x}", verdict.id, stable_hash(subject) as u16),
    }
}

fn is_same_fault(known: &Value, script: &Value) -> bool {
    ["steps", "actors", "contract"].iter().all(|key| known[key] == script[key])
}

fn widen(known: &mut Value, script: &Value) {
    for key in ["revisions", "transports"] {
        let new = items(&script[key]).iter().filter(|value| !items(&known[key]).contains(value));
        known[key] = items(&known[key]).iter().chain(new).cloned().collect();
    }
}
