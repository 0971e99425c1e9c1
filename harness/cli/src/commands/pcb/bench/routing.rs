//! Strips each board, has each router route it, and grades the results.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;
use mcprove_pcb::board::{Board, Edit, Item, Severity, ViolationType, Zone};
use mcprove_pcb::kicad;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::super::files::has_extension;
use super::super::{print, write_file};
use super::attempt::Attempt;
use super::oracle::{BoardError, Judgement, Kicad};
use super::process;
use super::totals::{self, Totals};
use super::{BoardBenchArgs, Sample, copy_rules, measure_each, page, print_header, print_row};

pub(super) const OURS: &str = "mcprove";
/// The name of the release that `--against` runs.
const EARLIER: &str = "earlier";
/// KiCad lists no more open connections than this.
const MOST_OPEN: usize = 499;

/// The results of the boards depend on these.
#[derive(PartialEq, Serialize, Deserialize)]
struct Conditions {
    seconds: u32,
    keep_zones: bool,
    graded_by_kicad: bool,
}

#[derive(Deserialize)]
struct EarlierReport {
    conditions: Conditions,
    attempts: Vec<Attempt>,
}

enum Router<'a> {
    Mcprove(PathBuf),
    Shell(&'a str),
}

/// Says whether the run failed, and how many boards could not be measured.
pub(super) fn run(
    args: &BoardBenchArgs,
    samples: &[Sample],
    kicad: Option<&Kicad>,
) -> anyhow::Result<(bool, usize)> {
    let conditions =
        Conditions { seconds: args.time, keep_zones: args.keep_zones, graded_by_kicad: kicad.is_some() };
    let mut routers = vec![(OURS, Router::Mcprove(std::env::current_exe()?))];
    let mut stored = None;
    match &args.against {
        Some(path) if has_extension(path, "json") => stored = Some(read_earlier(path, &conditions, samples)?),
        Some(program) => {
            let version = process::measure(Command::new(program).args(["pcb", "route", "--help"]))?;
            anyhow::ensure!(version.status == Some(0), "{} is no mcprove that can route", program.display());
            routers.push((EARLIER, Router::Mcprove(program.clone())));
        }
        None => {}
    }
    for (name, line) in &args.peer {
        let is_taken =
            [EARLIER, "stripped"].contains(&name.as_str()) || routers.iter().any(|router| router.0 == name);
        anyhow::ensure!(!is_taken, "the name {name} is taken; give the peer another");
        routers.push((name, Router::Shell(line)));
    }
    print_header(&Attempt::COLUMNS);
    let mut attempts = Vec::new();
    let skipped = measure_each(args, samples, |sample, folder| {
        let trial = Trial::new(args, sample, folder, kicad)?;
        // A board with nothing to route would be a pass for any router.
        if trial.before.open > 0 {
            let made = routers.iter().map(|(name, router)| trial.attempt(name, router));
            for attempt in made.collect::<anyhow::Result<Vec<_>>>()? {
                print_row(&attempt.cells());
                attempts.push(attempt);
            }
        }
        Ok(())
    })?;
    let of = |name: &str| attempts.iter().filter(|attempt| attempt.router == name).collect::<Vec<_>>();
    let totals: Vec<Totals> = routers.iter().map(|(name, _)| Totals::new(name, &of(name))).collect();
    let mut failures = match &stored {
        Some(earlier) => totals::regressions(&of(OURS), &earlier.iter().collect::<Vec<_>>(), false),
        None => totals::regressions(&of(OURS), &of(EARLIER), true),
    };
    let overclaimed = of(OURS).into_iter().filter(|attempt| attempt.claims_too_much());
    failures.extend(
        overclaimed
            .map(|attempt| format!("{}: mcprove exited with 0, but the board is not clean", attempt.board)),
    );
    let grader = kicad.map_or("mcprove's own check".to_owned(), |kicad| format!("KiCad {}", kicad.version));
    print([String::new()]);
    print_header(&Totals::COLUMNS);
    for total in &totals {
        print_row(&total.cells());
    }
    print([String::new(), format!("graded by {grader}")]);
    print(failures.iter().map(|failure| format!("failure: {failure}")));
    if let Some(path) = &args.json {
        let report = json!({
            "format": 1, "graded_by": grader, "seed": args.seed, "conditions": conditions,
            "attempts": attempts, "totals": totals, "failures": failures, "skipped": skipped,
        });
        write_file(path, format!("{report:#}\n"))?;
    }
    if let Some(path) = &args.html {
        write_file(path, page::html(&grader, &attempts, &totals, &failures, &skipped))?;
    }
    Ok((!failures.is_empty(), skipped.len()))
}

fn read_earlier(path: &Path, conditions: &Conditions, samples: &[Sample]) -> anyhow::Result<Vec<Attempt>> {
    let name = path.display();
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {name}"))?;
    let mut report: EarlierReport = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .with_context(|| format!("{name} is no report of `mcprove pcb bench`"))?;
    anyhow::ensure!(
        report.conditions == *conditions,
        "{name} was made with another --time, --keep-zones or grader"
    );
    report.attempts.retain(|attempt| {
        attempt.router == OURS && samples.iter().any(|sample| sample.name == attempt.board)
    });
    anyhow::ensure!(samples.is_empty() || !report.attempts.is_empty(), "{name} has none of these boards");
    Ok(report.attempts)
}

/// A stripped board, ready for the routers.
struct Trial<'a> {
    args: &'a BoardBenchArgs,
    name: &'a str,
    kicad: Option<&'a Kicad>,
    input: PathBuf,
    pads: usize,
    before: Judgement,
}

fn stripped(mut board: Board, keep_zones: bool) -> anyhow::Result<Board> {
    let edits = board.items().filter_map(|(id, item)| match item {
        Item::Zone(zone) if keep_zones && !zone.teardrop => {
            Some(Edit::Put(id, Zone { fills: Vec::new(), ..(**zone).clone() }.into()))
        }
        Item::Zone(_) | Item::Track(_) | Item::Via(_) => Some(Edit::Remove(id)),
        _ => None,
    });
    board.apply(edits.collect())?;
    Ok(board)
}

fn pad_count(board: &Board) -> usize {
    board.footprints().flat_map(|(_, footprint)| &footprint.pads).filter(|pad| !pad.net.is_none()).count()
}

fn judge(board: &Board, path: &Path, kicad: Option<&Kicad>) -> anyhow::Result<Judgement> {
    let ours = Judgement::by_our_check(board.clone())?;
    let Some(kicad) = kicad else { return Ok(ours) };
    let (mut theirs, _) = kicad.judge(path)?;
    if theirs.open >= MOST_OPEN || board.rules().severity(ViolationType::UnconnectedItems) == Severity::Ignore
    {
        theirs.open = theirs.open.max(ours.open);
    }
    Ok(theirs)
}

impl<'a> Trial<'a> {
    fn new(
        args: &'a BoardBenchArgs,
        sample: &'a Sample,
        folder: &Path,
        kicad: Option<&'a Kicad>,
    ) -> anyhow::Result<Self> {
        let input = folder.join("stripped.kicad_pcb");
        let board = stripped(kicad::load(&sample.path)?, args.keep_zones)?;
        write_file(&input, kicad::write(&board).board)?;
        copy_rules(&sample.path, &input)?;
        let before = judge(&board, &input, kicad)?;
        Ok(Self { args, name: &sample.name, kicad, input, pads: pad_count(&board), before })
    }

    fn command(&self, router: &Router, output: &Path) -> Command {
        let time = self.args.time.to_string();
        match router {
            Router::Mcprove(program) => {
                let mut command = Command::new(program);
                command.args(["pcb", "route"]).arg(&self.input).arg("-o").arg(output);
                command.args(["--time", &time, "--seed", &self.args.seed.to_string()]);
                command
            }
            Router::Shell(line) => {
                let mut command = Command::new("sh");
                command.args(["-c", line]).env("IN", &self.input).env("OUT", output).env("TIME", time);
                command
            }
        }
    }

    fn attempt(&self, name: &str, router: &Router) -> anyhow::Result<Attempt> {
        let output = self.input.with_file_name(format!("{name}.kicad_pcb"));
        // An earlier run's result must not pass for this one's.
        if output.exists() {
            std::fs::remove_file(&output)?;
        }
        let finished = process::measure(&mut self.command(router, &output))?;
        let mut attempt = Attempt {
            board: self.name.to_owned(),
            router: name.to_owned(),
            connections: self.before.open,
            open: self.before.open,
            exit_status: finished.status,
            cost: finished.cost,
            ..Attempt::default()
        };
        if !output.exists() {
            attempt.failure = Some(format!("no output {}", finished.last_error).trim_end().to_owned());
        } else if let Err(error) = self.grade(&output, &mut attempt) {
            attempt.failure = Some(format!("{error:#}"));
        }
        Ok(attempt)
    }

    fn grade(&self, output: &Path, attempt: &mut Attempt) -> anyhow::Result<()> {
        // It is graded by the rules that it was given, whatever the router wrote beside it.
        copy_rules(&self.input, output)?;
        let board = kicad::load(output)?;
        anyhow::ensure!(pad_count(&board) == self.pads, "the router changed the pads");
        let after = judge(&board, output, self.kicad)?;
        attempt.open = after.open;
        attempt.new_errors = self.new_errors(&after, &board);
        attempt.clean = after.open == 0 && attempt.new_errors.is_empty();
        attempt.vias = board.vias().count();
        attempt.length_mm = board.tracks().fold(0.0, |sum, (_, track)| sum + track.length()) / 1e6;
        if self.args.html.is_some() {
            attempt.picture = page::picture(&board)?;
        }
        Ok(())
    }

    /// From run to run, KiCad names other edges and stops at other errors. So one that it did not
    /// list before is new only if it is at new copper, or its type has grown.
    fn new_errors(&self, after: &Judgement, board: &Board) -> Vec<String> {
        let pads = board
            .footprints()
            .flat_map(|(_, part)| part.pads.iter().map(|pad| part.placement.to_board(pad.at)));
        let pads: BTreeSet<_> = pads.collect();
        let copper = board.tracks().map(|(_, track)| track.start).chain(board.vias().map(|(_, via)| via.at));
        let copper: BTreeSet<_> = copper.filter(|point| !pads.contains(point)).collect();
        let is_new = |error: &&BoardError| {
            !self.before.errors.iter().any(|known| known.is_same(error))
                && (after.count(&error.kind) > self.before.count(&error.kind)
                    || error.points().any(|point| copper.contains(&point)))
        };
        after.errors.iter().filter(is_new).map(|error| format!("{}: {}", error.kind, error.message)).collect()
    }
}
