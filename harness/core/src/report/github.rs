//! Annotations and the job summary of GitHub Actions.

use super::groups::{FindingGroup, findings};
use super::model::Report;
use super::terminal;
use crate::catalogue::Severity;
use crate::text::markup;

fn escaped(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    escaped(text).replace(':', "%3A").replace(',', "%2C")
}

fn severity(report: &Report, finding: &FindingGroup<'_>) -> &'static str {
    let lead = finding.lead();
    match lead.severity() {
        _ if report.policy.is_failure(lead) || report.policy.is_undecided(lead) => "error",
        Severity::Note => "notice",
        _ => "warning",
    }
}

/// Workflow commands, one line each.
pub fn annotations(report: &Report) -> String {
    let annotation = |finding: &FindingGroup<'_>| {
        let lead = finding.lead();
        let place = lead
            .location
            .as_ref()
            .map(|at| format!("file={},line={},", property(&at.file), at.line))
            .unwrap_or_default();
        let text = format!("{} {}\n{}", finding.whereabouts(), finding.subjects(), lead.details().join("\n"));
        format!("::{} {place}title={}::{}\n", severity(report, finding), property(&lead.id), escaped(&text))
    };
    findings(report).iter().map(annotation).collect()
}

pub fn summary(report: &Report) -> String {
    let verdict = ["passed", "failed", "gave no verdict"][usize::from(report.exit_status())];
    let mut page = format!("## mcprove {verdict}\n\n{}.\n\n", terminal::totals(report));
    page.extend(
        report.coverage.iter().map(|coverage| format!("{}: {coverage}.\n\n", markup(&coverage.target))),
    );
    page.extend(report.no_verdict_reason().map(|reason| format!("{}\n\n", markup(&reason))));
    for (at, finding) in findings(report).iter().enumerate() {
        if at == 0 {
            page += "| Severity | Rule | Where | What |\n|---|---|---|---|\n";
        }
        let lead = finding.lead();
        let level = finding.label();
        let place = markup(&format!("{} {}", finding.whereabouts(), finding.subjects()));
        page += &format!(
            "| {level} | {} | {place} | <code>{}</code> |\n",
            markup(&lead.id),
            markup(&lead.message)
        );
    }
    page
}
