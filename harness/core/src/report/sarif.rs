//! SARIF 2.1.0, for code-scanning dashboards.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::model::Report;
use super::verdict::{Outcome, Verdict};
use crate::shard::stable_hash;

/// A known failure is left out, since GitHub ignores `suppressions` and would show it as open.
/// GitHub shows only results in a file of the repository, so one with none of its own points at `gate_file`.
pub fn render(report: &Report, gate_file: &str) -> Value {
    let is_new_failure = |verdict: &&Verdict| verdict.outcome == Outcome::Fail && !verdict.baselined;
    let failed: Vec<&Verdict> = report.results.iter().filter(is_new_failure).collect();
    let rules: BTreeMap<&str, Value> =
        failed.iter().map(|verdict| (verdict.id.as_str(), rule(verdict))).collect();
    let rules: Vec<Value> = rules.into_values().collect();
    let mut run = json!({
        "tool": { "driver": { "name": "mcprove", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
        "invocations": [{ "executionSuccessful": report.exit_status() != 2 }],
        "results": failed.into_iter().map(|verdict| result(verdict, gate_file)).collect::<Vec<_>>(),
    });
    if !report.shard.is_whole() {
        // Without a category of its own, one shard's upload would replace another's.
        run["automationDetails"] = json!({ "id": format!("mcprove-shard-{}/", report.shard.index) });
    }
    json!({ "$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run] })
}

/// Brackets would make links of a peer's text, and single braces placeholders.
fn message(text: &str) -> Value {
    json!({ "text": text.replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}") })
}

fn rule(verdict: &Verdict) -> Value {
    let description = message(verdict.rule_text().unwrap_or(&verdict.id));
    let help = message(&format!("`mcprove explain {}` says where the rule comes from.", verdict.id));
    let mut rule = json!({ "id": verdict.id, "shortDescription": description, "fullDescription": description, "help": help });
    if let Some(link) = verdict.link().filter(|link| link.starts_with("https://")) {
        rule["helpUri"] = link.into();
    }
    rule
}

fn result(verdict: &Verdict, gate_file: &str) -> Value {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let (file, line) = verdict.location.as_ref().map_or((gate_file, 1), |at| (at.file.as_str(), at.line));
    let identity = json!([verdict.id, verdict.revision, verdict.target, verdict.transport, verdict.subject]);
    let fingerprint = format!("{:016x}", stable_hash(&identity.to_string()));
    let about = verdict.subject.as_ref().map(|subject| format!(", {subject}")).unwrap_or_default();
    let replay = verdict.replay_command().map(|command| format!(" Replay: {command}")).unwrap_or_default();
    let place = format!("{} over {} at {}{about}", verdict.target, verdict.transport, verdict.revision);
    json!({
        "ruleId": verdict.id,
        "level": verdict.severity(),
        "message": message(&format!("{place}: {}.{replay}", verdict.message)),
        "locations": [{ "physicalLocation": {
            "artifactLocation": { "uri": percent_encoding::utf8_percent_encode(file, RESERVED).to_string() },
            "region": { "startLine": line.max(1) },
        } }],
        // GitHub reads only the first.
        "partialFingerprints": { "primaryLocationLineHash": fingerprint, "mcprove/v1": fingerprint },
    })
}
