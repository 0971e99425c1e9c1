//! `mcprove pcb bench`.

mod attempt;
mod checking;
mod oracle;
mod page;
mod process;
mod routing;
mod totals;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use mcprove_core::shard::Shard;

use super::files::has_extension;
use super::{RULE_FILES, protect};

#[derive(clap::Args)]
pub struct BoardBenchArgs {
    /// .kicad_pcb files, or folders to search for them; they are never changed
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The time for each board, which peers get as "$TIME"
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    time: u32,
    /// The router's seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Another router: a shell command that routes the board "$IN" and writes "$OUT"; can be repeated
    #[arg(long, value_name = "NAME=COMMAND", value_parser = peer)]
    peer: Vec<(String, String)>,
    /// Fail on a regression from an earlier release: its mcprove program, or its --json report
    #[arg(long, value_name = "PROGRAM | REPORT")]
    against: Option<PathBuf>,
    /// Take only part I of N of the boards
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Empty the pours, but leave their zones on the board
    #[arg(long)]
    keep_zones: bool,
    /// Keep the stripped and the routed boards in this folder
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
    /// The program of KiCad 9 that grades [default: kicad-cli if it is installed, else mcprove's own check]
    #[arg(long, value_name = "PROGRAM", env = "KICAD_CLI")]
    kicad_cli: Option<PathBuf>,
    /// Also write the result as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Also write a page with a picture of each routed board
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Do not route, but compare the verdicts and the speed of `pcb drc` with KiCad's
    #[arg(long, conflicts_with_all = ["time", "peer", "against", "keep_zones", "html"])]
    drc: bool,
    /// With --drc, also compare this many copies of each board that have seeded faults
    #[arg(long, value_name = "N", default_value_t = 0, requires = "drc")]
    faults: u16,
}

fn peer(text: &str) -> Result<(String, String), &'static str> {
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    match text.split_once('=') {
        Some((name, command)) if is_name(name) => Ok((name.to_owned(), command.to_owned())),
        _ => Err("write NAME=COMMAND, with a name of letters and digits"),
    }
}

/// A board to measure.
struct Sample {
    /// Its path below the folder that was given, which is the same on every machine.
    name: String,
    path: PathBuf,
}

/// A board that could not be measured.
#[derive(serde::Serialize)]
struct Skipped {
    board: String,
    cause: String,
}

pub fn run(args: &BoardBenchArgs) -> anyhow::Result<ExitCode> {
    let mut samples = Vec::new();
    for path in &args.paths {
        find(path, path, &mut samples)?;
    }
    // The boards that an earlier run kept are no samples.
    if let Some(kept) = args.keep.as_ref().and_then(|folder| folder.canonicalize().ok()) {
        samples.retain(|sample| !sample.path.canonicalize().is_ok_and(|path| path.starts_with(&kept)));
    }
    anyhow::ensure!(!samples.is_empty(), "found no .kicad_pcb file outside the folder of --keep");
    let mut names = BTreeSet::new();
    for sample in &mut samples {
        if !names.insert(sample.name.clone()) {
            sample.name = sample.path.with_extension("").display().to_string();
        }
        for output in args.json.iter().chain(&args.html) {
            protect(&sample.path, output)?;
        }
    }
    for output in args.json.iter().chain(&args.html) {
        let has_folder = std::path::absolute(output)?.parent().is_some_and(Path::is_dir);
        anyhow::ensure!(has_folder, "cannot write {}: its folder does not exist", output.display());
    }
    samples.retain(|sample| args.shard.unwrap_or_default().owns(&sample.name));
    let kicad = oracle::Kicad::find(args.kicad_cli.as_deref());
    if let Err(error) = &kicad {
        super::withdraw_reports(args.json.as_deref(), args.html.as_deref(), error)?;
    }
    let kicad = kicad?;
    let (has_failed, skipped) = if args.drc {
        checking::run(
            args,
            &samples,
            &kicad.context("--drc needs KiCad 9; name its kicad-cli with --kicad-cli")?,
        )?
    } else {
        routing::run(args, &samples, kicad.as_ref())?
    };
    anyhow::ensure!(
        skipped == 0 || has_failed,
        "{skipped} of {} boards could not be measured",
        samples.len()
    );
    Ok(super::status(has_failed))
}

/// Adds the boards at or below a path, in order. Links to folders are not followed.
fn find(path: &Path, top: &Path, samples: &mut Vec<Sample>) -> anyhow::Result<()> {
    if path.is_file() {
        if has_extension(path, "kicad_pcb") {
            let below =
                if path == top { path.file_name().map(Path::new) } else { path.strip_prefix(top).ok() };
            let name = below.unwrap_or(path).with_extension("").to_string_lossy().replace('\\', "/");
            samples.push(Sample { name, path: path.to_owned() });
        }
    } else if path == top || !path.is_symlink() {
        let entries = path.read_dir().with_context(|| format!("cannot read {}", path.display()))?;
        for entry in entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<BTreeSet<_>>>()? {
            find(&entry, top, samples)?;
        }
    }
    Ok(())
}

/// Measures each board in a folder of its own. One that fails is named and passed over.
fn measure_each(
    args: &BoardBenchArgs,
    samples: &[Sample],
    mut measure: impl FnMut(&Sample, &Path) -> anyhow::Result<()>,
) -> anyhow::Result<Vec<Skipped>> {
    let mut skipped = Vec::new();
    for sample in samples {
        let scratch = tempfile::tempdir()?;
        let plain_name = sample.name.replace(['/', '\\', ':', '.'], "_");
        let folder = args.keep.as_ref().map_or(scratch.path().to_owned(), |keep| keep.join(plain_name));
        std::fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        if let Err(error) = measure(sample, &std::path::absolute(folder)?) {
            eprintln!("{}", super::visible(&format!("skipped {}: {error:#}", sample.name)));
            skipped.push(Skipped { board: sample.name.clone(), cause: format!("{error:#}") });
        }
    }
    Ok(skipped)
}

/// Gives a board the rule files of another, and no others.
fn copy_rules(from: &Path, to: &Path) -> std::io::Result<()> {
    for extension in RULE_FILES {
        let [from, to] = [from, to].map(|board| board.with_extension(extension));
        if from.exists() {
            std::fs::write(to, std::fs::read(from)?)?;
        } else if to.exists() {
            std::fs::remove_file(to)?;
        }
    }
    Ok(())
}

/// Prints one row of a Markdown table.
fn print_row(cells: &[String]) {
    let cells: Vec<String> = cells.iter().map(|cell| cell.replace('|', "\\|")).collect();
    super::print([format!("| {} |", cells.join(" | "))]);
}

fn print_header(columns: &[&str]) {
    super::print([format!("| {} |", columns.join(" | ")), format!("|{}", "---|".repeat(columns.len()))]);
}
