//! `mcprove snapshot`.

use std::{path::PathBuf, process::ExitCode};

use mcprove_harness::surface::Surface;

use crate::{options::Judging, runtime};

#[derive(clap::Args)]
pub struct Args {
    /// The snapshot to write, or to compare with
    pub file: PathBuf,
    /// Say what has changed since the snapshot, and what that breaks
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    pub judging: Judging,
}

pub fn run(Args { file, check, judging }: &Args) -> anyhow::Result<ExitCode> {
    let (target, settings) = (judging.target.one()?, judging.settings.settings()?);
    if *check {
        let saved = Surface::read(file)?;
        return judging.output.deliver(settings, async |settings| saved.check(&target, settings).await);
    } else if file.metadata().is_ok_and(|found| found.is_file() && found.len() > 0) {
        // Another kind of file is not ours to replace.
        Surface::read(file)?;
    }
    runtime::run_then(Surface::take(&target, &settings), |surface| {
        surface.write(file, &settings.secrets)?;
        runtime::print(&format!("wrote {}: {}\n", file.display(), surface.summary(&settings.secrets)));
        Ok(ExitCode::SUCCESS)
    })
}
