//! The speed of the design-rule check.

use std::path::Path;
use std::time::Instant;

use cpu_time::ProcessTime;
use mcprove_board_bench::{item_count, name, nudges, oracle, routed_tile};
use mcprove_pcb::board::Board;
use mcprove_pcb::drc::Checker;
use mcprove_pcb::{generate, kicad};

use crate::{Boards, header, process};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    boards: Boards,
    /// Runs of each side, in turn; the median counts
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
}

/// Wall and CPU seconds.
fn timed<T>(work: impl FnOnce() -> T) -> ([f64; 2], T) {
    let (wall, cpu) = (Instant::now(), ProcessTime::now());
    let result = std::hint::black_box(work());
    ([wall.elapsed(), cpu.elapsed()].map(|time| time.as_secs_f64()), result)
}

fn full_check(board: Board) -> [f64; 2] {
    let check = || {
        let checker = Checker::new(board);
        (checker.report(), checker)
    };
    timed(check).0
}

fn medians<const N: usize>(runs: &mut [[f64; N]]) -> [f64; N] {
    std::array::from_fn(|column| {
        runs.sort_by(|a, b| a[column].total_cmp(&b[column]));
        runs[runs.len() / 2][column]
    })
}

pub fn once(board: &Path) -> anyhow::Result<()> {
    println!("{:?}", full_check(kicad::load(board)?));
    Ok(())
}

pub fn compare(args: &Args) -> anyhow::Result<()> {
    header(
        "Board | Items | KiCad ms | Ours ms | Times faster | KiCad CPU ms | Ours CPU ms | Times less CPU | Edits in a full run | Peak MB",
    );
    let mut ratios = Vec::new();
    let outcome = args.boards.each(|path| {
        let board = kicad::load(path)?;
        let run = |_| {
            let (theirs, ours) =
                (oracle::drc(path)?, process::measure(process::myself("check-once")?.arg(path))?);
            let [wall, cpu]: [f64; 2] = serde_json::from_slice(&ours.stdout)?;
            anyhow::Ok([
                theirs.wall_drc * 1e3,
                wall * 1e3,
                theirs.seconds_drc * 1e3,
                cpu * 1e3,
                ours.megabytes,
            ])
        };
        let [theirs, ours, their_cpu, cpu, megabytes] =
            medians(&mut (0..args.runs).map(run).collect::<Result<Vec<_>, _>>()?);
        let (faster, cheaper, edits) = (theirs / ours, their_cpu / cpu, cpu / 1e3 / edit_seconds(&board)?);
        print!("| {} | {} | {theirs:.0} | {ours:.1} | {faster:.0} ", name(path), item_count(&board));
        println!("| {their_cpu:.0} | {cpu:.1} | {cheaper:.0} | {edits:.0} | {megabytes:.0} |");
        ratios.push([faster, cheaper]);
        Ok(())
    });
    let mean =
        |column: usize| (ratios.iter().map(|it| it[column].ln()).sum::<f64>() / ratios.len() as f64).exp();
    println!("| Geometric mean | | | | {:.0} | | | {:.0} | | |", mean(0), mean(1));
    outcome
}

/// The mean CPU time from an edit to the new report.
fn edit_seconds(board: &Board) -> anyhow::Result<f64> {
    let (mut checker, edits) = (Checker::new(board.clone()), nudges(board, 500));
    let count = 2 * edits.len();
    let ([_, cpu], outcome) = timed(|| {
        edits.into_iter().try_for_each(|edit| {
            let undo = checker.apply(edit)?;
            std::hint::black_box(checker.report());
            checker.apply(undo).map(|_| drop(std::hint::black_box(checker.report())))
        })
    });
    outcome?;
    Ok(cpu / count as f64)
}

pub fn scale() -> anyhow::Result<()> {
    header("Items | ms | CPU ms | Times the last | Times the last CPU");
    let (tile, mut last) = (routed_tile()?, None);
    for (columns, rows) in [(2, 1), (5, 4), (20, 10)] {
        let panel = generate::panel(&tile, columns, rows)?;
        let [wall, cpu] = medians(&mut [(); 9].map(|()| full_check(panel.clone()))).map(|time| time * 1e3);
        let growth = last
            .replace([wall, cpu])
            .map_or("|".to_owned(), |[a, b]| format!("{:.1} | {:.1}", wall / a, cpu / b));
        println!("| {} | {wall:.1} | {cpu:.1} | {growth} |", item_count(&panel));
    }
    Ok(())
}
