//! `mcprove pcb route`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use mcprove_pcb::drc::{Checker, Report, Severity, Violation, ViolationType};
use mcprove_pcb::route::{Ending, Options, Progress, Routed, autoroute};
use serde_json::{Value, json};

#[derive(clap::Args)]
pub struct RouteArgs {
    /// A .kicad_pcb file of KiCad 5 to 10, or a Specctra .dsn file; it is never changed
    board: PathBuf,
    /// The routed board to write, with its rules beside it; or for a .dsn file, a .ses file
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Route only nets with such a name, in which * and ? are wildcards; can be repeated
    #[arg(long, value_name = "GLOB", allow_hyphen_values = true)]
    nets: Vec<String>,
    /// Stop after this long, with the best legal result so far
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    time: Duration,
    /// The same seed gives the same board, if the run ends within its time
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Also write the result as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Also write a page in which to review the board and its violations
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

fn seconds(text: &str) -> anyhow::Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

pub fn run(args: &RouteArgs) -> anyhow::Result<ExitCode> {
    check_outputs(args)?;
    let outcome = route(args);
    if let Err(error) = &outcome {
        super::withdraw_reports(args.json.as_deref(), args.html.as_deref(), error)?;
    }
    outcome
}

fn route(args: &RouteArgs) -> anyhow::Result<ExitCode> {
    let start = Instant::now();
    let input = super::files::Input::load(&args.board)?;
    input.check_output(&args.output)?;
    let (opened, _) = Checker::as_opened(input.board().clone())?;
    let given = opened.report();
    super::drc::require_applied(&given, Severity::Error)?;
    let bar = ProgressBar::new(0)
        .with_style(ProgressStyle::with_template("{msg:10} {wide_bar} {pos}/{len} {elapsed}")?);
    bar.enable_steady_tick(Duration::from_millis(250));
    let show = |progress: Progress| {
        bar.set_message(format!("{:?}", progress.phase));
        bar.set_length(progress.connections as u64);
        bar.set_position(progress.routed as u64);
    };
    let time = args.time.saturating_sub(2 * start.elapsed());
    let mut routed = autoroute(
        opened.board(),
        &Options {
            nets: &args.nets,
            time,
            seed: args.seed,
            cancel: Some(cancel_on_interrupt()?),
            progress: Some(&show),
        },
    )?;
    bar.finish_and_clear();
    anyhow::ensure!(args.nets.is_empty() || routed.nets > 0, "no net of the board matches {:?}", args.nets);
    let mut board = input.board().clone();
    board.apply(routed.edit.clone())?;
    input.save(&board, &args.output)?;
    // The verdict is on the written board, as KiCad will see it once it is open.
    let (written, _) = Checker::as_opened(board)?;
    let report = written.report();
    routed.errors = new_errors(&given, &report);
    if args.nets.is_empty() {
        routed.open.clone_from(&report.unconnected);
    }
    let notes = [&report.notes[..], &routed.notes].concat();
    let seconds = start.elapsed().as_secs_f64();
    if let Some(path) = &args.json {
        super::write_file(path, format!("{:#}\n", document(&routed, args.seed, &notes, seconds)))?;
    }
    if let Some(path) = &args.html {
        super::render::write_page(path, &args.output, written.board(), &report)?;
    }
    let open = routed.open.iter().map(|open| format!("open: {}", open.message));
    let errors = routed.errors.iter().map(|error| format!("error[{}]: {}", error.kind, error.message));
    let notes = notes.iter().map(|note| format!("note: {note}"));
    super::print(open.chain(errors).chain(notes).chain([summary(&routed, seconds)]));
    Ok(super::status(!routed.open.is_empty() || !routed.errors.is_empty()))
}

/// The errors that routing has brought, leaving aside open connections.
fn new_errors(before: &Report, after: &Report) -> Vec<Violation> {
    let known: BTreeSet<&str> = before.errors().map(|error| error.id.as_str()).collect();
    let is_new = |error: &&Violation| {
        error.kind != ViolationType::UnconnectedItems && !known.contains(error.id.as_str())
    };
    after.errors().filter(is_new).cloned().collect()
}

/// The first Ctrl-C ends the run with its best result so far, and the second ends the process.
fn cancel_on_interrupt() -> std::io::Result<&'static AtomicBool> {
    static CANCEL: AtomicBool = AtomicBool::new(false);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    std::thread::spawn(move || {
        while runtime.block_on(tokio::signal::ctrl_c()).is_ok() {
            if CANCEL.swap(true, Ordering::Relaxed) {
                std::process::exit(130);
            }
        }
    });
    Ok(&CANCEL)
}

/// Finds out before the routing, not after it, that a result could not be written.
fn check_outputs(args: &RouteArgs) -> anyhow::Result<()> {
    for path in [&args.output].into_iter().chain(&args.json).chain(&args.html) {
        super::protect(&args.board, path)?;
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        anyhow::ensure!(
            folder.is_none_or(|folder| folder.is_dir()),
            "cannot write {}: its folder does not exist",
            path.display()
        );
        anyhow::ensure!(!path.is_dir(), "cannot write {}: it is a folder", path.display());
    }
    let project = args.output.with_extension("kicad_pro");
    let mut written = BTreeSet::new();
    for path in [&args.output, &project].into_iter().chain(&args.json).chain(&args.html) {
        anyhow::ensure!(
            written.insert(std::path::absolute(path)?),
            "{} would be written twice",
            path.display()
        );
    }
    super::protect(&args.board, &project)
}

fn summary(routed: &Routed, seconds: f64) -> String {
    format!(
        "routed {} of {} connections with {} vias and {:.0} mm of track in {seconds:.1} s{}",
        routed.connections.saturating_sub(routed.open.len()),
        routed.connections,
        routed.vias,
        routed.length / 1e6,
        match routed.ending {
            Ending::Finished => "",
            Ending::OutOfTime => " (out of time)",
            Ending::Cancelled => " (interrupted)",
        },
    )
}

fn document(routed: &Routed, seed: u64, notes: &[String], seconds: f64) -> Value {
    json!({
        "format": 1,
        "connections": routed.connections,
        "unconnected": routed.open.len(),
        "open": routed.open.iter().map(super::drc::entry).collect::<Value>(),
        "errors": routed.errors.iter().map(super::drc::entry).collect::<Value>(),
        "vias": routed.vias,
        "length_mm": routed.length / 1e6,
        "ending": routed.ending,
        "seed": seed,
        "notes": notes,
        "seconds": seconds,
    })
}
