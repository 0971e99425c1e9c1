//! Routers side by side, graded by KiCad.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use mcprove_board_bench::{name, oracle};
use mcprove_pcb::kicad;
use mcprove_pcb::route::{Options, autoroute};

use crate::{Boards, header, process};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    boards: Boards,
    /// Another router: a shell command that routes the board "$IN" and writes "$OUT"; can be repeated
    #[arg(long, value_name = "NAME=COMMAND", value_parser = peer)]
    peer: Vec<(String, String)>,
    /// Our time budget for each board, which peers get as "$TIME"
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    time: u64,
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Empty the pours, but leave their zones on the board
    #[arg(long)]
    keep_zones: bool,
    /// Keep the stripped and the routed boards in this folder
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
}

fn peer(text: &str) -> Result<(String, String), &'static str> {
    let parts = text
        .split_once('=')
        .filter(|(name, _)| name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)));
    parts.map(|(name, command)| (name.to_owned(), command.to_owned())).ok_or("expected NAME=COMMAND")
}

pub fn once(input: &Path, output: &Path, seconds: u64, seed: u64) -> anyhow::Result<()> {
    let mut board = kicad::load(input)?;
    let options = Options { time: Duration::from_secs(seconds), seed, ..Options::default() };
    board.apply(autoroute(&board, &options)?.edit)?;
    Ok(kicad::save(&board, output)?)
}

pub fn compare(args: &Args) -> anyhow::Result<()> {
    header(
        "Board | Router | Connections | Open | Complete | Vias | mm | CPU s | Wall s | Peak MB | New KiCad errors",
    );
    args.boards.each(|path| {
        let scratch = tempfile::tempdir()?;
        let folder = args.keep.as_deref().unwrap_or(scratch.path());
        std::fs::create_dir_all(folder)?;
        let file = |tag: &str| folder.join(format!("{}-{tag}.kicad_pcb", name(path)));
        let input = file("stripped");
        oracle::unroute(path, &input, args.keep_zones)?;
        let before = oracle::drc(&input)?;
        let mut ours = process::myself("route-once")?;
        ours.args([&input, &file("mcprove")]).args([args.time, args.seed].map(|it| it.to_string()));
        let peers = args.peer.iter().map(|(router, line)| {
            let mut shell = Command::new("sh");
            shell
                .args(["-c", line])
                .env("IN", &input)
                .env("OUT", file(router))
                .env("TIME", args.time.to_string());
            (router.as_str(), shell)
        });
        for (router, mut command) in [("mcprove", ours)].into_iter().chain(peers) {
            let cells = grade(&mut command, &input, &file(router), &before)?;
            println!("| {} | {router} | {} | {cells} |", name(path), before.unconnected);
        }
        Ok(())
    })
}

fn grade(
    router: &mut Command,
    input: &Path,
    output: &Path,
    before: &oracle::Verdict,
) -> anyhow::Result<String> {
    // An earlier run's result must not pass for this one's.
    if output.exists() {
        std::fs::remove_file(output)?;
    }
    let usage = process::measure(router)?;
    let cost = format!("{:.2} | {:.2} | {:.0}", usage.cpu, usage.wall, usage.megabytes);
    if !output.exists() {
        return Ok(format!("no output ({}) | | | | {cost} |", usage.status));
    }
    // It is graded by the rules that it was given, whatever the router wrote beside it.
    for extension in ["kicad_pro", "kicad_dru"].into_iter().filter(|it| input.with_extension(it).exists()) {
        std::fs::copy(input.with_extension(extension), output.with_extension(extension))?;
    }
    let (after, board) = (oracle::drc(output)?, kicad::load(output)?);
    let percent = 100.0 - 100.0 * after.unconnected as f64 / before.unconnected.max(1) as f64;
    let length = board.tracks().fold(0.0, |sum, (_, track)| sum + track.length()) / 1e6;
    let (vias, errors) = (board.vias().count(), after.errors_since(before).len());
    Ok(format!("{} | {percent:.1}% | {vias} | {length:.0} | {cost} | {errors}", after.unconnected))
}
