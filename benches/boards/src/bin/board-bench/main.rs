//! Measures the board core beside KiCad and other routers, and prints Markdown tables.

mod agree;
mod drc;
mod process;
mod route;

use std::path::PathBuf;

use clap::Parser;
use mcprove_board_bench::boards_in;

/// Measures mcprove's DRC and router. All but `scale` need KiCad 6 and its Python module.
#[derive(Parser)]
#[command(name = "board-bench")]
enum Command {
    /// Time the design-rule check beside KiCad's
    Drc(drc::Args),
    /// Time the check of generated boards, each ten times the size of the last
    Scale,
    /// Compare violations with KiCad's, with clearances raised and with seeded faults
    Agree(agree::Args),
    /// Strip boards, route them, and have KiCad grade the result
    Route(route::Args),
    #[command(hide = true)]
    CheckOnce { board: PathBuf },
    #[command(hide = true)]
    RouteOnce { board: PathBuf, output: PathBuf, seconds: u64, seed: u64 },
}

#[derive(clap::Args)]
struct Boards {
    /// .kicad_pcb files, or folders to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Boards {
    /// Measures each board. One that fails is named and passed over, and then fails the command.
    fn each(&self, mut measure: impl FnMut(&std::path::Path) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let boards = self.paths.iter().map(|path| boards_in(path)).collect::<Result<Vec<_>, _>>()?.concat();
        anyhow::ensure!(!boards.is_empty(), "found no .kicad_pcb file");
        let mut failed = 0;
        for board in &boards {
            if let Err(error) = measure(board) {
                eprintln!("{}: {error:#}", board.display());
                failed += 1;
            }
        }
        anyhow::ensure!(failed == 0, "{failed} of {} boards could not be measured", boards.len());
        Ok(())
    }
}

fn header(columns: &str) {
    println!("| {columns} |\n|{}", "---|".repeat(columns.split('|').count()));
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Drc(args) => drc::compare(&args),
        Command::Scale => drc::scale(),
        Command::Agree(args) => agree::compare(&args),
        Command::Route(args) => route::compare(&args),
        Command::CheckOnce { board } => drc::once(&board),
        Command::RouteOnce { board, output, seconds, seed } => route::once(&board, &output, seconds, seed),
    }
}
