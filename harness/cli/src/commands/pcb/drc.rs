//! `mcprove pcb drc`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use mcprove_pcb::drc::{Report, Severity, Status, Violation};
use mcprove_pcb::geometry::{Point, to_mm};
use serde_json::{Value, json};

#[derive(clap::Args)]
pub struct DrcArgs {
    /// A .kicad_pcb file of KiCad 5 to 10, with its .kicad_pro and .kicad_dru beside it; or a Specctra .dsn file
    board: PathBuf,
    /// Also write the result as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Also write a page in which to review the board and its violations
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Pour every zone afresh first, in memory
    #[arg(long)]
    refill: bool,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
}

pub fn run(args: &DrcArgs) -> anyhow::Result<ExitCode> {
    for path in args.json.iter().chain(&args.html) {
        super::protect_with_origin(&args.board, path)?;
    }
    if let (Some(json), Some(html)) = (&args.json, &args.html) {
        anyhow::ensure!(
            std::path::absolute(json)? != std::path::absolute(html)?,
            "--json and --html name one file"
        );
    }
    let start = Instant::now();
    let board = super::files::Input::load(&args.board).and_then(super::files::Input::into_judged);
    if let Err(error) = &board {
        super::withdraw_reports(args.json.as_deref(), args.html.as_deref(), error)?;
    }
    let board = board?;
    let loaded = Instant::now();
    let (mut checker, adopted) = super::check_as_opened(board)?;
    if args.refill {
        checker.refill_all()?;
    }
    let mut report = checker.report();
    let seconds = [loaded - start, loaded.elapsed()].map(|time| time.as_secs_f64());
    report.notes.extend(adopted);
    report.notes.extend(report.unapplied.iter().map(|rule| rule.message.clone()));
    if let Some(path) = &args.json {
        super::write_file(path, format!("{:#}\n", document(&report, seconds)))?;
    }
    if let Some(path) = &args.html {
        super::render::write_page(path, &args.board, checker.board(), &report)?;
    }
    let notes = report.notes.iter().map(|note| format!("note: {note}"));
    super::print(active(report.all()).flat_map(lines).chain(notes).chain([summary(&report)]));
    // Freeing a large board piece by piece takes a while, and the process is about to end.
    std::mem::forget(checker);
    let has_failed = report.errors().next().is_some() || (args.strict && report.counts().active > 0);
    // A type that is not checked cannot turn a failure into a pass, but a custom rule can.
    if !has_failed || report.unapplied.iter().any(|rule| rule.custom) {
        require_applied(&report, Severity::Warning)?;
    }
    Ok(super::status(has_failed))
}

/// Fails with the names of the rules that could not be applied, if breaking one would be this severe or worse.
pub(super) fn require_applied(report: &Report, severity: Severity) -> anyhow::Result<()> {
    let missed = report.unapplied.iter().filter(|rule| rule.severity <= severity);
    let causes: Vec<String> = missed.map(|rule| super::visible(&rule.message)).collect();
    anyhow::ensure!(causes.is_empty(), "the board cannot be judged: {}", causes.join("; "));
    Ok(())
}

fn active<'a>(all: impl IntoIterator<Item = &'a Violation>) -> impl Iterator<Item = &'a Violation> {
    all.into_iter().filter(|violation| violation.status == Status::Active)
}

fn lines(violation: &Violation) -> [String; 2] {
    let severity = if violation.severity == Severity::Error { "error" } else { "warning" };
    let Point { x, y } = violation.at;
    [
        format!("{severity}[{}]: {}", violation.kind, violation.message),
        format!("  at ({:.3}, {:.3}) mm, id {}", to_mm(x), to_mm(y), violation.id),
    ]
}

fn summary(report: &Report) -> String {
    let with = |severity| active(&report.violations).filter(|it| it.severity == severity).count();
    let errors = with(Severity::Error);
    let warnings = with(Severity::Warning);
    format!(
        "errors: {errors}, warnings: {warnings}, open connections: {}, hidden by the project: {}",
        active(&report.unconnected).count(),
        report.counts().hidden,
    )
}

pub(super) fn entry(violation: &Violation) -> Value {
    let items = violation.subjects.iter().take(2).map(|subject| {
        let Point { x, y } = subject.anchor;
        json!({ "kind": subject.kind, "x_mm": to_mm(x), "y_mm": to_mm(y), "net": subject.net, "label": subject.label })
    });
    json!({
        "id": violation.id,
        "type": violation.kind,
        "severity": violation.severity,
        "at": { "x_mm": to_mm(violation.at.x), "y_mm": to_mm(violation.at.y) },
        "items": items.collect::<Value>(),
        "message": violation.message,
        "actual_mm": violation.actual.map(to_mm),
        "required_mm": violation.required.map(to_mm),
    })
}

fn document(report: &Report, [load, drc]: [f64; 2]) -> Value {
    json!({
        "format": 1,
        "violations": active(&report.violations).map(entry).collect::<Value>(),
        "unconnected": active(&report.unconnected).count(),
        "open": active(&report.unconnected).map(entry).collect::<Value>(),
        "counts": report.counts(),
        "notes": report.notes,
        "unapplied": report.unapplied,
        "seconds_load": load,
        "seconds_drc": drc,
    })
}
