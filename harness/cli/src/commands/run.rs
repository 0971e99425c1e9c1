//! `mcprove run`.

use std::path::PathBuf;
use std::process::ExitCode;

use mcprove_harness::drivers::run::{Selection, run_scenarios};
use mcprove_harness::load;

use crate::options::Judging;
use crate::shipped::Shipped;

#[derive(clap::Args)]
pub struct RunArgs {
    /// Scenario files, or folders of them
    #[arg(required = true, value_name = "FILE_OR_DIR")]
    pub paths: Vec<PathBuf>,
    /// Run only the scenarios with one of these tags; repeatable
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// Leave out the scenarios with this tag; repeatable
    #[arg(long = "skip-tag", value_name = "TAG")]
    skipped_tags: Vec<String>,
    /// Run only the scenarios whose name or path holds this text
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Save what `snapshot` steps see, instead of comparing it
    #[arg(long)]
    update: bool,
    #[command(flatten)]
    pub judging: Judging,
}

pub fn run(
    RunArgs { paths, tags, skipped_tags, filter, update, judging }: &RunArgs,
) -> anyhow::Result<ExitCode> {
    let mut paths = paths.clone();
    let mut shipped = Shipped::default();
    if judging.target.reference {
        paths = paths.iter().map(|path| shipped.resolve(path)).collect::<Result<_, _>>()?;
    }
    let scenarios = load::all(&paths)?;
    let selection = Selection {
        tags: tags.clone(),
        skipped_tags: skipped_tags.clone(),
        filter: filter.clone(),
        updates_snapshots: *update,
    };
    judging.judge(async |target, settings| run_scenarios(&scenarios, &selection, target, settings).await)
}
