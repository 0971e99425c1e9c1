//! `mcprove pcb render`.

use std::path::PathBuf;
use std::process::ExitCode;

use mcprove_pcb::board::{Layer, Layers};
use mcprove_pcb::kicad;
use mcprove_pcb::render::{self, MAX_PIXELS, View};

#[derive(clap::Args)]
pub struct Args {
    /// A .kicad_pcb file of KiCad 5 to 10
    board: PathBuf,
    /// The picture to write, ending in .svg or .png
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Copper layers to show, such as F.Cu,In1.Cu [default: all]
    #[arg(long, value_delimiter = ',')]
    layers: Vec<Layer>,
    /// The length of the longer side
    #[arg(long, default_value_t = 1600, value_parser = clap::value_parser!(u32).range(16..=i64::from(MAX_PIXELS)))]
    pixels: u32,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let format = args.output.extension().unwrap_or_default().to_ascii_lowercase();
    anyhow::ensure!(format == "svg" || format == "png", "{} must end in .svg or .png", args.output.display());
    super::protect(&args.board, &args.output)?;
    let (checker, _) = super::check_as_opened(kicad::load(&args.board)?)?;
    let (board, report) = (checker.board(), checker.report());
    if let Some(missing) = args.layers.iter().find(|&&layer| !board.layers().contains(layer)) {
        anyhow::bail!("the board has no layer {missing}");
    }
    let layers = if args.layers.is_empty() { Layers::ALL } else { args.layers.iter().copied().collect() };
    let view = View { layers, report: Some(&report), pixels: args.pixels, ..View::default() };
    let picture =
        if format == "png" { render::png(board, &view)? } else { render::svg(board, &view).into_bytes() };
    super::write_file(&args.output, picture)?;
    Ok(ExitCode::SUCCESS)
}
