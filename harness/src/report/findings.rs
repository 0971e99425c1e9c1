//! Saves each failure as a scenario that shows it again.

use std::{collections::BTreeMap, path::Path};

use serde_json::Value;

use super::{Outcome, Report, Verdict};
use crate::{Error, files, scenario, shard::stable_hash, transcript::Secrets, wire::message::items};

/// The same fault in several revisions or over several transports is one file.
pub fn save(report: &mut Report, folder: &Path, secrets: &Secrets) -> Result<(), Error> {
    let is_saved = |verdict: &&mut Verdict| verdict.outcome == Outcome::Fail && !verdict.baselined;
    let has_targets = report.results.windows(2).any(|pair| pair[0].target != pair[1].target);
    let mut scripts: BTreeMap<String, Value> = BTreeMap::new();
    for verdict in report.results.iter_mut().filter(is_saved) {
        let Some(script) = verdict.script.take() else { continue };
        let folder =
            if has_targets { folder.join(files::safe_name(&verdict.target)) } else { folder.to_owned() };
        let is_free = |path: &String| scripts.get(path).is_none_or(|known| is_same_fault(known, &script));
        let names = [
            file_stem(verdict),
            format!("{}.{}.{}", file_stem(verdict), verdict.transport, verdict.revision),
        ];
        let mut paths = names.map(|name| folder.join(name + ".yaml").display().to_string()).into_iter();
        let Some(path) = paths.find(is_free) else { continue };
        scripts.entry(path.clone()).and_modify(|known| widen(known, &script)).or_insert(script);
        verdict.replay = Some(path);
    }
    scripts.iter().try_for_each(|(path, script)| {
        files::write(Path::new(path), &scenario::to_yaml(&secrets.redact_value(script)))
    })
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
