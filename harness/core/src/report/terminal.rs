//! The report for people.

use std::fmt;

use anstyle::{AnsiColor, Style};

use super::coverage::{Coverage, MissReason, MissedTool};
use super::groups::{FindingGroup, findings, what_was_judged};
use super::model::{Report, Table};
use super::verdict::{Outcome, Verdict};
use crate::catalogue::{Level, Severity};
use crate::location::Location;
use crate::text::{count, some_of};

const UNDECIDED: Style = AnsiColor::Magenta.on_default().bold();

/// The stream that gets the text takes the colours out where they are not wanted.
fn paint(style: Style, text: &str) -> String {
    format!("{style}{text}{style:#}")
}

/// The plain terminal report.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", anstream::adapter::strip_str(&render(self, false)))
    }
}

/// `is_verbose` lists what passed and was skipped too, and shows whole frames.
pub fn render(report: &Report, is_verbose: bool) -> String {
    let findings = findings(report);
    let (failed, undecided): (Vec<_>, Vec<_>) =
        findings.iter().partition(|finding| finding.lead().outcome == Outcome::Fail);
    // The gravest comes last, where the eye is when the output stops.
    let mut blocks: Vec<String> = failed.iter().rev().map(|finding| failure(finding, is_verbose)).collect();
    let quiet = report.results.iter().filter(|verdict| is_verbose && verdict.outcome >= Outcome::Pass);
    blocks.insert(0, quiet.map(quiet_line).collect());
    blocks.push(undecided_lines(&undecided));
    blocks.extend(report.tables.iter().map(table));
    blocks.push(summary(report, &failed));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}

/// The findings that a baseline made from this report holds.
pub fn baseline_entries(report: &Report) -> String {
    let findings = findings(report);
    let policy = report.policy;
    let failed: Vec<_> = findings.iter().filter(|finding| policy.is_failure(finding.lead())).collect();
    let undecided: Vec<_> = findings.iter().filter(|finding| policy.is_undecided(finding.lead())).collect();
    let known = failed.len() + undecided.len();
    let coverage = report.coverage.iter().flat_map(|coverage| coverage_lines(coverage, false));
    let coverage: String = coverage.map(|line| line + "\n").collect();
    let blocks =
        failed.iter().map(|finding| failure(finding, false)).chain([undecided_lines(&undecided), coverage]);
    let text: String = blocks.filter(|block| !block.is_empty()).map(|block| block + "\n").collect();
    format!("{text}the baseline holds {} of today\n", count(known, "finding"))
}

fn failure(finding: &FindingGroup<'_>, is_verbose: bool) -> String {
    let lead = finding.lead();
    let colour = [AnsiColor::Red, AnsiColor::Yellow, AnsiColor::Cyan][lead.severity() as usize];
    let heading = paint(colour.on_default().bold(), &format!("{}[{}]", lead.severity().as_str(), lead.id));
    let mut lines = vec![format!("{heading}: {}", lead.headline())];
    lines.extend(lead.location.iter().map(Location::excerpt));
    let mut field = |name: &str, value: &str| {
        if !value.is_empty() {
            lines.push(format!("  {name:<9} {value}"));
        }
    };
    field("on:", &finding.whereabouts());
    field("about:", &finding.subjects());
    field("also:", &finding.other_rules());
    field("expected:", lead.expected.as_deref().unwrap_or_default());
    field("actual:", lead.actual.as_deref().unwrap_or_default());
    for note in &lead.notes {
        field("", note);
    }
    if lead.level != Level::Note || is_verbose {
        for frame in &lead.frames {
            field("", &paint(Style::new().dimmed(), &clipped(frame, is_verbose)));
        }
    }
    if let Some(advice) = lead.advice() {
        field("why:", advice.why);
        field("fix:", advice.fix);
    }
    field(
        "rule:",
        &lead.rule_text().map(|says| format!("({}) {says}", lead.level.as_str())).unwrap_or_default(),
    );
    field("", &lead.link().unwrap_or_default());
    field("replay:", &lead.replay_command().unwrap_or_default());
    lines.join("\n") + "\n"
}

fn clipped(frame: &str, is_verbose: bool) -> String {
    const WIDTH: usize = 180;
    match frame.char_indices().nth(WIDTH) {
        Some((end, _)) if !is_verbose => format!("{}…", &frame[..end]),
        _ => frame.to_owned(),
    }
}

/// One line for each cause, since a server that stops leaves many rules undecided for the same reason.
fn undecided_lines(findings: &[&FindingGroup<'_>]) -> String {
    let mut by_cause: Vec<(&str, Vec<String>)> = Vec::new();
    for finding in findings {
        let lead = finding.lead();
        let subjects = finding.subjects();
        let name = if subjects.is_empty() { lead.id.clone() } else { format!("{} ({subjects})", lead.id) };
        match by_cause.iter_mut().find(|(cause, _)| *cause == lead.message) {
            Some((_, names)) => names.push(name),
            None => by_cause.push((&lead.message, vec![name])),
        }
    }
    let label = paint(UNDECIDED, "inconclusive");
    by_cause
        .iter()
        .map(|(cause, names)| format!("{label}: {cause}\n  {}\n", some_of(names.iter().map(String::as_str))))
        .collect()
}

fn quiet_line(verdict: &Verdict) -> String {
    let (word, reason) = if verdict.outcome == Outcome::Pass {
        ("pass", String::new())
    } else {
        ("skip", format!(": {}", verdict.message))
    };
    format!("{word} {} {:5} {}{reason}\n", verdict.revision, verdict.transport, verdict.title())
}

pub fn table(table: &Table) -> String {
    let rows = || [&table.columns].into_iter().chain(&table.rows);
    let width = |column: usize| {
        rows().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..table.columns.len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells: Vec<String> =
            row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        cells.join("  ").trim_end().to_owned() + "\n"
    };
    rows().map(line).collect()
}

fn coverage_lines(coverage: &Coverage, names_target: bool) -> Vec<String> {
    let owner = if names_target { format!("{}: ", coverage.target) } else { String::new() };
    let mut lines = vec![format!("tools: {owner}{coverage}")];
    for missed in coverage.missed.iter().filter(|missed| {
        missed.why.was_called() || missed.why == MissReason::NotCalled && missed.help.is_some()
    }) {
        let words = missed.last_words.as_ref().map(|words| format!(", last with: {}", clipped(words, false)));
        lines.push(format!("  {}: {}{}", missed.tool, missed.why, words.unwrap_or_default()));
        lines.extend(missed.help.iter().map(|help| format!("    try {help}")));
    }
    let forbidden: Vec<&MissedTool> =
        coverage.missed.iter().filter(|missed| missed.why == MissReason::NotAllowed).collect();
    // Of the two flags, the one that sorts last allows more.
    if let Some(flag) = forbidden.iter().filter_map(|missed| missed.help.as_deref()).max() {
        let names = some_of(forbidden.iter().map(|missed| missed.tool.as_str()));
        lines.push(format!(
            "  left alone: {} not marked readOnlyHint: true and openWorldHint: false ({names}); add {flag}",
            count(forbidden.len(), "tool")
        ));
    }
    let uncalled =
        coverage.missed.iter().filter(|missed| missed.why == MissReason::NotCalled && missed.help.is_none());
    let uncalled = some_of(uncalled.map(|missed| missed.tool.as_str()));
    if !uncalled.is_empty() {
        lines.push(format!("  not called: {uncalled}"));
    }
    lines
}

fn summary(report: &Report, failed: &[&FindingGroup<'_>]) -> String {
    let mut lines = Vec::new();
    for coverage in &report.coverage {
        lines.extend(coverage_lines(coverage, report.coverage.len() > 1));
    }
    lines.extend(what_was_judged(report).iter().map(|judged| format!("judged: {judged}")));
    let seed = report.seed.map(|seed| format!(", seed {seed}")).unwrap_or_default();
    lines.extend(
        report.stats.map(|stats| format!("made: {} calls in {:.1} s{seed}", stats.calls, stats.seconds)),
    );
    let verdict = match report.exit_status() {
        0 => paint(AnsiColor::Green.on_default().bold(), "passed"),
        1 => paint(AnsiColor::Red.on_default().bold(), "failed"),
        _ => paint(UNDECIDED, "no verdict"),
    };
    lines.extend(report.no_verdict_reason());
    let of = |severity: Severity| {
        count(
            failed.iter().filter(|finding| finding.lead().severity() == severity).count(),
            severity.as_str(),
        )
    };
    let counts = [Severity::Error, Severity::Warning, Severity::Note].map(of).join(", ");
    lines.push(format!("{verdict}: {counts}; {}", totals(report)));
    lines.join("\n") + "\n"
}

pub fn totals(report: &Report) -> String {
    let with = |outcome| {
        report.results.iter().filter(|verdict| verdict.outcome == outcome && !verdict.baselined).count()
    };
    let known = report.results.iter().filter(|verdict| verdict.baselined).count();
    let parts = [
        (with(Outcome::Skip), "skipped"),
        (with(Outcome::Inconclusive), "inconclusive"),
        (known, "in the baseline"),
    ];
    let parts: String = parts
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, what)| format!(", {number} {what}"))
        .collect();
    format!("{} passed{parts}", count(with(Outcome::Pass), "result"))
}
