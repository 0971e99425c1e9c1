//! `mcprove pcb render`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use mcprove_pcb::board::{Board, Layer, Layers};
use mcprove_pcb::drc::Report;
use mcprove_pcb::render::{self, MAX_PIXELS, View};

#[derive(clap::Args)]
pub struct RenderArgs {
    /// A .kicad_pcb file of KiCad 5 to 10, or a Specctra .dsn file
    board: PathBuf,
    /// What to write: a picture ending in .svg or .png, or a page to review it in, ending in .html
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Copper layers to show in a picture, such as F.Cu,In1.Cu [default: all]
    #[arg(long, value_delimiter = ',')]
    layers: Vec<Layer>,
    /// The length of a picture's longer side
    #[arg(long, default_value_t = 1600, value_parser = clap::value_parser!(u32).range(16..=i64::from(MAX_PIXELS)))]
    pixels: u32,
}

pub fn run(args: &RenderArgs) -> anyhow::Result<ExitCode> {
    let format = args.output.extension().unwrap_or_default().to_ascii_lowercase();
    let is_known = format == "svg" || format == "png" || format == "html";
    anyhow::ensure!(is_known, "{} must end in .svg, .png or .html", args.output.display());
    anyhow::ensure!(
        format != "html" || args.layers.is_empty(),
        "a page has switches for its layers; drop --layers"
    );
    super::protect_with_origin(&args.board, &args.output)?;
    let (checker, _) = super::check_as_opened(super::files::Input::load(&args.board)?.into_judged()?)?;
    let board = checker.board();
    let report = checker.report();
    if format == "html" {
        write_page(&args.output, &args.board, board, &report)?;
        return Ok(ExitCode::SUCCESS);
    }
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

/// Writes the page in which to review a board, with its file's name as the title.
pub(super) fn write_page(page: &Path, file: &Path, board: &Board, report: &Report) -> anyhow::Result<()> {
    let title = file.file_name().unwrap_or_default().to_string_lossy();
    super::write_file(page, render::html(&title, board, report)?)
}
