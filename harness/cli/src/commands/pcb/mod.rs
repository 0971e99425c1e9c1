//! `mcprove pcb`: the reference server's board core, directly.

mod bench;
mod drc;
mod files;
mod render;
mod route;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use mcprove_pcb::board::Board;
use mcprove_pcb::disk::{Durability, replace};
use mcprove_pcb::drc::Checker;
use serde_json::json;

/// The extensions of the files beside a board that hold its rules.
const RULE_FILES: [&str; 2] = ["kicad_pro", "kicad_dru"];

#[derive(clap::Args)]
pub struct PcbArgs {
    #[command(subcommand)]
    command: PcbCommand,
}

#[derive(clap::Subcommand)]
enum PcbCommand {
    /// Check a board against its design rules
    Drc(drc::DrcArgs),
    /// Route the open connections of a board
    Route(route::RouteArgs),
    /// Draw a board as SVG, PNG or a page to review it in, with its violations marked
    Render(render::RenderArgs),
    /// Strip, route and grade a folder of boards, beside other routers or an earlier release
    Bench(bench::BoardBenchArgs),
}

pub fn run(args: PcbArgs) -> anyhow::Result<ExitCode> {
    match args.command {
        PcbCommand::Drc(args) => drc::run(&args),
        PcbCommand::Route(args) => route::run(&args),
        PcbCommand::Render(args) => render::run(&args),
        PcbCommand::Bench(args) => bench::run(&args),
    }
}

/// Checks the board as KiCad sees it once it is open, and says how many items changed their net.
fn check_as_opened(board: Board) -> anyhow::Result<(Checker, Option<String>)> {
    let (checker, has_adopted) = Checker::as_opened(board)?;
    let note = "tracks or vias that lead only to pads of another net were given that net, as KiCad does";
    Ok((checker, has_adopted.then(|| note.to_owned())))
}

/// Refuses an output that is the board or one of its rule files, under any name.
fn protect(board: &Path, output: &Path) -> anyhow::Result<()> {
    let Ok(output) = output.canonicalize() else { return Ok(()) };
    let mut inputs = vec![board.to_owned()];
    if files::has_extension(board, "dsn") {
        inputs.extend(["kicad_pcb", "kicad_dru"].map(|extension| board.with_extension(extension)));
    } else {
        inputs.extend(RULE_FILES.map(|extension| board.with_extension(extension)));
    }
    let is_input = inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == output));
    anyhow::ensure!(!is_input, "{} is an input, and is never changed; name another output", output.display());
    Ok(())
}

/// Like [`protect`], and also for the KiCad board that a design may be completed from.
fn protect_with_origin(board: &Path, output: &Path) -> anyhow::Result<()> {
    protect(board, output)?;
    protect(&board.with_extension("kicad_pcb"), output)
}

/// Replaces a file whole or not at all. A device or a pipe is written to as it is.
fn write_file(path: &Path, contents: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let is_special = path.metadata().is_ok_and(|metadata| !metadata.is_file());
    let written = if is_special {
        std::fs::write(path, contents)
    } else {
        replace(path, contents.as_ref(), Durability::Cached)
    };
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Replaces the reports of an earlier run, so that they cannot pass for those of one that failed.
fn withdraw_reports(json: Option<&Path>, html: Option<&Path>, error: &anyhow::Error) -> anyhow::Result<()> {
    if let Some(path) = json.filter(|path| path.is_file()) {
        write_file(path, format!("{:#}\n", json!({ "format": 1, "no_verdict": format!("{error:#}") })))?;
    }
    if let Some(path) = html.filter(|path| path.is_file()) {
        write_file(
            path,
            "<!doctype html>\n<title>No verdict</title>\n<p>No verdict: the last run failed.</p>\n",
        )?;
    }
    Ok(())
}

/// Prints lines that may hold a board's own text, with control characters made visible.
fn print(lines: impl IntoIterator<Item = String>) {
    let mut out = std::io::BufWriter::new(std::io::stdout().lock());
    for line in lines {
        // A closed pipe must not change the verdict.
        let _ = writeln!(out, "{}", visible(&line));
    }
}

fn visible(text: &str) -> String {
    let mut visible = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            visible.extend(character.escape_default());
        } else {
            visible.push(character);
        }
    }
    visible
}

fn status(failed: bool) -> ExitCode {
    ExitCode::from(u8::from(failed))
}
