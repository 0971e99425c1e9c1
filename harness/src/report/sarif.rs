//! SARIF 2.1.0, for code-scanning dashboards.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Outcome, Report, Verdict};
use crate::shard::stable_hash;

pub fn render(report: &Report) -> Value {
    let failed: Vec<&Verdict> =
        report.results.iter().filter(|verdict| verdict.outcome == Outcome::Fail).collect();
    let rules: BTreeMap<&str, Value> =
        failed.iter().map(|verdict| (verdict.id.as_str(), rule(verdict))).collect();
    let driver = json!({ "name": "mcprove", "version": env!("CARGO_PKG_VERSION"), "rules": rules.values().collect::<Vec<_>>() });
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": driver },
            "invocations": [{ "executionSuccessful": report.exit_status() != 2 }],
            "results": failed.into_iter().map(result).collect::<Vec<_>>(),
        }],
    })
}

fn rule(verdict: &Verdict) -> Value {
    let mut rule = json!({ "id": verdict.id, "shortDescription": { "text": verdict.rule_text().unwrap_or(&verdict.id) } });
    if let Some(link) = verdict.link().filter(|link| link.starts_with("https://")) {
        rule["helpUri"] = link.into();
    }
    rule
}

/// GitHub shows only results that have a file, so one with none of its own points at the gate's configuration.
fn result(verdict: &Verdict) -> Value {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let own = verdict.location.as_ref().map(|at| (at.file.as_str(), at.line));
    let (file, line) = own.unwrap_or((verdict.replay.as_deref().unwrap_or("mcprove.toml"), 1));
    let identity =
        json!([verdict.id, verdict.revision, verdict.target, verdict.transport, verdict.subject]).to_string();
    let about = verdict.subject.as_ref().map(|subject| format!(", {subject}")).unwrap_or_default();
    let text = format!(
        "{} over {} at {}{about}: {}",
        verdict.target, verdict.transport, verdict.revision, verdict.message
    );
    let mut result = json!({
        "ruleId": verdict.id,
        "level": (["error", "warning", "note"][verdict.level as usize]),
        // Brackets would make links of a peer's text.
        "message": { "text": text.replace('[', "\\[").replace(']', "\\]") },
        "locations": [{ "physicalLocation": {
            "artifactLocation": { "uri": percent_encoding::utf8_percent_encode(file, RESERVED).to_string() },
            "region": { "startLine": line.max(1) },
        } }],
        "partialFingerprints": { "mcprove/v1": format!("{:016x}", stable_hash(&identity)) },
    });
    if verdict.baselined {
        result["suppressions"] = json!([{ "kind": "external", "justification": "in the baseline" }]);
    }
    result
}
