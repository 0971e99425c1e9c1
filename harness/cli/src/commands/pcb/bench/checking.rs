//! Compares the verdicts and the speed of `pcb drc` with KiCad's.

use std::path::Path;
use std::process::Command;

use mcprove_pcb::board::Board;
use mcprove_pcb::generate::Fault;
use mcprove_pcb::kicad;
use serde::Serialize;
use serde_json::json;

use super::super::{print, write_file};
use super::oracle::{BoardError, Judgement, Kicad};
use super::process::{self, Cost};
use super::{BoardBenchArgs, Sample, copy_rules, measure_each, print_header, print_row};

#[derive(Serialize)]
struct Comparison {
    board: String,
    /// 0 for the board as it is.
    faulty_copy: u16,
    /// That of `pcb drc`.
    exit_status: Option<i32>,
    kicad_passes: bool,
    /// Ours and KiCad's, like `costs`.
    open: [usize; 2],
    costs: [Cost; 2],
    /// The errors that both report.
    agreed: usize,
    only_ours: Vec<BoardError>,
    only_kicad: Vec<BoardError>,
}

const COLUMNS: [&str; 9] = [
    "Board",
    "Faulty copy",
    "Verdict",
    "Errors of both",
    "Only ours",
    "Only KiCad",
    "CPU ms",
    "Times less CPU",
    "Times faster",
];

impl Comparison {
    fn is_same_verdict(&self) -> bool {
        self.exit_status == Some(i32::from(!self.kicad_passes))
    }

    /// KiCad's CPU time over ours, and the same by the clock.
    fn ratios(&self) -> [f64; 2] {
        let [ours, theirs] = self.costs;
        [theirs.cpu_seconds / ours.cpu_seconds, theirs.wall_seconds / ours.wall_seconds]
    }

    fn cells(&self) -> Vec<String> {
        let verdict = match (self.is_same_verdict(), self.kicad_passes) {
            (true, true) => "both pass",
            (true, false) => "both fail",
            (false, true) => "only KiCad passes",
            (false, false) => "only KiCad fails",
        };
        let mut cells = vec![self.board.clone(), self.faulty_copy.to_string(), verdict.to_owned()];
        cells.extend(
            [self.agreed, self.only_ours.len(), self.only_kicad.len()].map(|count| count.to_string()),
        );
        cells.push(format!("{:.1}", self.costs[0].cpu_seconds * 1e3));
        cells.extend(self.ratios().map(|ratio| format!("{ratio:.0}")));
        cells
    }
}

/// Says whether a verdict differs, and how many boards could not be measured.
pub(super) fn run(args: &BoardBenchArgs, samples: &[Sample], kicad: &Kicad) -> anyhow::Result<(bool, usize)> {
    print_header(&COLUMNS);
    let mut all = Vec::new();
    let skipped = measure_each(args, samples, |sample, folder| {
        let board = kicad::load(&sample.path)?;
        for copy in 0..=args.faults {
            let path = folder.join(format!("copy-{copy}.kicad_pcb"));
            let changed = if copy == 0 {
                board.clone()
            } else {
                with_faults(&board, args.seed.wrapping_add(copy.into()))?
            };
            write_file(&path, kicad::write(&changed).board)?;
            copy_rules(&sample.path, &path)?;
            let comparison = compare(&sample.name, copy, &path, kicad)?;
            print_row(&comparison.cells());
            all.push(comparison);
        }
        Ok(())
    })?;
    let same = all.iter().filter(|it| it.is_same_verdict()).count();
    let agreed: usize = all.iter().map(|it| it.agreed).sum();
    let reported = agreed + all.iter().map(|it| it.only_ours.len() + it.only_kicad.len()).sum::<usize>();
    let unchanged: Vec<[f64; 2]> =
        all.iter().filter(|it| it.faulty_copy == 0).map(Comparison::ratios).collect();
    let [cpu, wall] = [0, 1].map(|side| {
        (unchanged.iter().map(|it| it[side].ln()).sum::<f64>() / unchanged.len().max(1) as f64).exp()
    });
    print([
        String::new(),
        format!(
            "{same} of {} verdicts and {agreed} of {reported} errors agree with KiCad {}",
            all.len(),
            kicad.version
        ),
        format!(
            "geometric mean over {} boards: {cpu:.0} times less CPU, {wall:.0} times faster",
            unchanged.len()
        ),
    ]);
    if let Some(path) = &args.json {
        let report = json!({
            "format": 1, "kicad": kicad.version, "comparisons": all, "skipped": skipped,
            "same_verdicts": same, "agreed_errors": agreed, "reported_errors": reported,
            "cpu_ratio": cpu, "wall_ratio": wall,
        });
        write_file(path, format!("{report:#}\n"))?;
    }
    Ok((same < all.len(), skipped.len()))
}

/// The board with each fault made twice, and with its outline broken if the seed is even.
fn with_faults(board: &Board, seed: u64) -> anyhow::Result<Board> {
    let mut board = board.clone();
    let repeats = |fault| if fault == Fault::BrokenOutline { usize::from(seed.is_multiple_of(2)) } else { 2 };
    let faults = Fault::ALL.into_iter().flat_map(|fault| std::iter::repeat_n(fault, repeats(fault)));
    for (index, fault) in (0..).zip(faults) {
        if let Some(edit) = fault.edit(&board, seed << 16 | index) {
            board.apply(edit)?;
        }
    }
    Ok(board)
}

fn compare(name: &str, faulty_copy: u16, path: &Path, kicad: &Kicad) -> anyhow::Result<Comparison> {
    let (theirs, their_cost) = kicad.judge(path)?;
    let program = std::env::current_exe()?;
    let run = |_| process::measure(Command::new(&program).args(["pcb", "drc"]).arg(path));
    let mut runs: Vec<_> = (0..3).map(run).collect::<anyhow::Result<_>>()?;
    runs.sort_by(|a, b| a.cost.wall_seconds.total_cmp(&b.cost.wall_seconds));
    let median = &runs[1];
    let ours = Judgement::by_our_check(kicad::load(path)?)?;
    let has = |errors: &[BoardError], error: &BoardError| errors.iter().any(|known| known.is_same(error));
    let mut only_ours = Vec::new();
    for error in &ours.errors {
        if !has(&theirs.errors, error) && !has(&only_ours, error) && !theirs.may_be_cut_short(&error.kind) {
            only_ours.push(error.clone());
        }
    }
    // KiCad reports some pairs once for each layer.
    let mut distinct = Vec::new();
    for error in theirs.errors {
        if !has(&distinct, &error) {
            distinct.push(error);
        }
    }
    let (agreed, only_kicad): (Vec<_>, Vec<_>) =
        distinct.into_iter().partition(|error| has(&ours.errors, error));
    Ok(Comparison {
        board: name.to_owned(),
        faulty_copy,
        exit_status: median.status,
        kicad_passes: theirs.passes,
        open: [ours.open, theirs.open],
        costs: [median.cost, their_cost],
        agreed: agreed.len(),
        only_ours,
        only_kicad,
    })
}
