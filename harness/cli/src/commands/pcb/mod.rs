//! `mcprove pcb`: the reference server's board core, directly.

mod drc;
mod render;
mod route;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use mcprove_pcb::board::Board;
use mcprove_pcb::drc::Checker;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Check a board against its design rules
    Drc(drc::Args),
    /// Route the open connections of a board
    Route(route::Args),
    /// Draw a board as SVG, PNG or a page to review it in, with its violations marked
    Render(render::Args),
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.command {
        Command::Drc(args) => drc::run(&args),
        Command::Route(args) => route::run(&args),
        Command::Render(args) => render::run(&args),
    }
}

/// Checks the board as KiCad sees it once it is open, and says how many items changed their net.
fn check_as_opened(board: Board) -> anyhow::Result<(Checker, Option<String>)> {
    let mut checker = Checker::new(board);
    let adoption = checker.adoption();
    let note = "tracks or vias that lead only to pads of another net were given that net, as KiCad does";
    let note = (!adoption.is_empty()).then(|| note.to_owned());
    checker.apply(adoption)?;
    Ok((checker, note))
}

/// Refuses an output that is the board or one of its rule files, under any name.
fn protect(board: &Path, output: &Path) -> anyhow::Result<()> {
    let Ok(output) = output.canonicalize() else { return Ok(()) };
    let inputs = [board.to_owned(), board.with_extension("kicad_pro"), board.with_extension("kicad_dru")];
    let is_input = inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == output));
    anyhow::ensure!(!is_input, "{} is an input, and is never changed; name another output", output.display());
    Ok(())
}

fn write_file(path: &Path, contents: impl AsRef<[u8]>) -> anyhow::Result<()> {
    std::fs::write(path, contents).with_context(|| format!("cannot write {}", path.display()))
}

/// Prints lines that may hold a board's own text, with control characters made visible.
fn print(lines: impl IntoIterator<Item = String>) {
    let mut out = std::io::BufWriter::new(std::io::stdout().lock());
    for line in lines {
        let visible = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
        // A closed pipe must not change the verdict.
        let _ = writeln!(out, "{}", line.chars().map(visible).collect::<String>());
    }
}

fn status(failed: bool) -> ExitCode {
    ExitCode::from(u8::from(failed))
}
