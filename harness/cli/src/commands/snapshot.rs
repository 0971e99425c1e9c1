//! `mcprove snapshot`.

use std::path::PathBuf;
use std::process::ExitCode;

use mcprove_core::surface::Surface;
use mcprove_harness::drivers::snapshot::{check_snapshot, take_snapshot};

use crate::options::Judging;
use crate::runtime;

#[derive(clap::Args)]
pub struct SnapshotArgs {
    /// The snapshot to write, or to compare with
    pub file: PathBuf,
    /// Say what has changed since the snapshot, and what that breaks
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    pub judging: Judging,
}

pub fn run(SnapshotArgs { file, check, judging }: &SnapshotArgs) -> anyhow::Result<ExitCode> {
    let target = judging.target.one()?;
    let settings = judging.settings()?;
    if *check {
        let saved = Surface::read(file)?;
        return judging
            .output()?
            .deliver(settings, async |settings| check_snapshot(&saved, &target, settings).await);
    } else if file.metadata().is_ok_and(|found| found.is_file() && found.len() > 0) {
        // Another kind of file is not ours to replace.
        Surface::read(file)?;
    }
    runtime::run_then(take_snapshot(&target, &settings), |(_, surface)| {
        surface.write(file, &settings.secrets)?;
        runtime::print(&format!("wrote {}: {}\n", file.display(), surface.summary(&settings.secrets)));
        Ok(ExitCode::SUCCESS)
    })
}
