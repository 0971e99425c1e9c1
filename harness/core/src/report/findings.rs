//! Saves each failure as a scenario that shows it again.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::model::Report;
use super::verdict::{Outcome, Verdict};
use crate::error::Error;
use crate::files;
use crate::ledger::Replay;
use crate::script::{Scenario, ServerScript, to_yaml};
use crate::secrets::{Secrets, credentials};
use crate::shard::stable_hash;
use crate::text::sanitize_lines;

/// The first line of a finding ends in a checksum of the rest, which tells whether it has been edited.
const HEADING: &str = "# Saved by mcprove, which never replaces a finding once it is edited. Checksum: ";

/// How much of a script goes into a report.
const MAX_SHOWN_CHARACTERS: usize = 8_000;

/// The same fault in several revisions or over several transports is one file.
pub fn save(report: &mut Report, folder: &Path, secrets: &Secrets) -> Result<(), Error> {
    let has_targets = report.results.windows(2).any(|pair| pair[0].target != pair[1].target);
    // For each file, its script and the results that it shows.
    let mut scripts: BTreeMap<PathBuf, (Replay, Vec<&mut Verdict>)> = BTreeMap::new();
    for verdict in &mut report.results {
        if verdict.outcome != Outcome::Fail || verdict.baselined {
            continue;
        }
        let Some(script) = verdict.script.take() else {
            // The user's own file, unless the result comes from another machine's report.
            if verdict.replay_script.is_none()
                && let Some(at) = &verdict.location
                && verdict.replay.as_ref() == Some(&at.file)
            {
                let text = files::read(Path::new(&at.file)).unwrap_or_default();
                secrets.add_all(credentials::in_text(&text));
                verdict.replay_script = Some(sanitize_lines(&text, secrets, MAX_SHOWN_CHARACTERS));
            }
            continue;
        };
        let folder =
            if has_targets { folder.join(files::safe_name(&verdict.target)) } else { folder.to_owned() };
        let stem = file_stem(verdict);
        let longer = folder.join(format!("{stem}.{}.{}.yaml", verdict.transport, verdict.revision));
        let mut paths = [folder.join(format!("{stem}.yaml"))].into_iter().chain(files::numbered(&longer));
        let is_free =
            |path: &PathBuf| scripts.get(path).is_none_or(|(known, _)| is_same_fault(known, &script));
        let Some(path) = paths.find(is_free) else { continue };
        scripts.entry(path).or_insert((script, Vec::new())).1.push(verdict);
    }
    for (path, (script, verdicts)) in scripts {
        let yaml = to_yaml(&secrets.redact_script(&with_heading_for(script, &verdicts)));
        let path = write(&path, &yaml)?;
        for verdict in verdicts {
            verdict.replay = Some(files::portable_path(&path));
            verdict.replay_script = Some(sanitize_lines(&yaml, secrets, MAX_SHOWN_CHARACTERS));
        }
    }
    Ok(())
}

/// Writes under the first of the numbered names that holds no work of the user's, and returns that.
fn write(path: &Path, yaml: &str) -> Result<PathBuf, Error> {
    let is_replaceable = |path: &PathBuf| match files::read(path) {
        Ok(old) => {
            let old = old.replace("\r\n", "\n");
            old == yaml || old.split_once('\n').is_some_and(|(_, rest)| old == with_checksum(rest))
        }
        Err(_) => path.symlink_metadata().is_err(),
    };
    let path = files::numbered(path).find(is_replaceable).unwrap_or_default();
    files::write_private(&path, &with_checksum(yaml))?;
    Ok(path)
}

fn with_checksum(yaml: &str) -> String {
    format!("{HEADING}{:08x}\n{yaml}", stable_hash(yaml) as u32)
}

fn file_stem(verdict: &Verdict) -> String {
    match verdict.subject.as_deref().map(|subject| (subject, files::safe_name(subject))) {
        None => verdict.id.clone(),
        Some((subject, safe)) if safe == subject => format!("{}.{safe}", verdict.id),
        Some((subject, safe)) => format!("{}.{safe}-{:04x}", verdict.id, stable_hash(subject) as u16),
    }
}

fn is_same_fault(known: &Replay, script: &Replay) -> bool {
    match (known, script) {
        (Replay::Scenario(known), Replay::Scenario(script)) => {
            known.steps == script.steps && known.contract == script.contract
        }
        (Replay::ServerScript(known), Replay::ServerScript(script)) => known.steps == script.steps,
        _ => false,
    }
}

/// The script as it is written: under the name of its results, and for their revisions and transports.
fn with_heading_for(script: Replay, verdicts: &[&mut Verdict]) -> Value {
    let name = verdicts.first().map(|verdict| verdict.title()).unwrap_or_default();
    let revisions = Vec::from_iter(verdicts.iter().map(|verdict| verdict.revision).collect::<BTreeSet<_>>());
    let transports =
        Vec::from_iter(verdicts.iter().map(|verdict| verdict.transport).collect::<BTreeSet<_>>());
    match script {
        Replay::Scenario(scenario) => json!(Scenario { name, revisions, transports, ..*scenario }),
        Replay::ServerScript(script) => json!(ServerScript { name, revisions, transports, ..*script }),
        Replay::File(_) => Value::Null,
    }
}
