//! How far the check agrees with KiCad's.

use mcprove_board_bench::agreement::{Agreement, with_clearances_raised, with_faults};
use mcprove_board_bench::name;
use mcprove_pcb::kicad;

use crate::{Boards, header};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    boards: Boards,
    /// What to multiply the net classes' clearances by
    #[arg(long, value_delimiter = ',', default_value = "1,1.2,1.5,2")]
    factors: Vec<f64>,
    /// How many copies of each board get seeded faults
    #[arg(long, default_value_t = 2)]
    seeds: u64,
    /// List the pairs that only one side reports, on stderr
    #[arg(long)]
    differences: bool,
}

pub fn compare(args: &Args) -> anyhow::Result<()> {
    header("Board | Change | Both | Only ours | Only KiCad | Agreement | Open, ours | Open, KiCad");
    let mut total = Agreement::default();
    let outcome = args.boards.each(|path| {
        let board = kicad::load(path)?;
        let raised =
            args.factors.iter().map(|&it| (format!("clearance x{it}"), with_clearances_raised(&board, it)));
        let faulty = (1..=args.seeds).map(|seed| (format!("faults, seed {seed}"), with_faults(&board, seed)));
        for (change, board) in raised.chain(faulty) {
            let agreement = Agreement::of_board(&board?)?;
            row(&name(path), &change, &agreement);
            if args.differences {
                agreement.only_ours.iter().for_each(|it| eprintln!("only ours: {it:?}"));
                agreement.only_kicad.iter().for_each(|it| eprintln!("only KiCad: {it:?}"));
            }
            total.add(agreement);
        }
        Ok(())
    });
    row("All", "", &total);
    outcome
}

fn row(board: &str, change: &str, agreement: &Agreement) {
    let Agreement { both, only_ours, only_kicad, unconnected: [open, their_open] } = agreement;
    let [both, ours, theirs] = [both, only_ours, only_kicad].map(Vec::len);
    let percent = 100.0 * agreement.share();
    println!("| {board} | {change} | {both} | {ours} | {theirs} | {percent:.2}% | {open} | {their_open} |");
}
