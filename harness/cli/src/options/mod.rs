//! The arguments that the judging commands share.

mod output;
pub mod overwriting;
mod settings;
mod target;

use std::path::PathBuf;
use std::process::ExitCode;

use mcprove_core::error::Error;
use mcprove_core::report::Report;
use mcprove_net::settings::Settings;
use mcprove_net::target::Target;
pub use output::OutputArgs;
pub use settings::{SettingsArgs, seconds};
pub use target::TargetArgs;

use crate::runtime;

/// A target, how to treat it, and where the report goes.
#[derive(clap::Args)]
pub struct Judging {
    #[command(flatten)]
    pub target: TargetArgs,
    #[command(flatten)]
    pub settings: SettingsArgs,
    #[command(flatten)]
    pub output: OutputArgs,
}

impl Judging {
    /// As [`OutputArgs::guard`], with the target's files among the inputs.
    pub fn guard(
        &self,
        inputs: &[PathBuf],
        command: impl FnOnce() -> anyhow::Result<ExitCode>,
    ) -> anyhow::Result<ExitCode> {
        self.output.guard(Some(&self.settings), &[inputs, &self.target.inputs()].concat(), command)
    }

    /// Runs `command` on each of the target's transports, and reports.
    pub fn judge(
        &self,
        command: impl AsyncFn(&Target, &Settings) -> Result<Report, Error>,
    ) -> anyhow::Result<ExitCode> {
        let targets = self.target.targets()?;
        self.output.deliver(self.settings.settings()?, async |settings| {
            let mut whole = Report::default();
            for target in &targets {
                whole.absorb(command(target, settings).await?);
            }
            Ok(whole)
        })
    }
}

impl OutputArgs {
    /// Runs `work` under a progress display, then writes every report that was asked for.
    pub fn deliver(
        &self,
        mut settings: Settings,
        work: impl AsyncFnOnce(&Settings) -> Result<Report, Error>,
    ) -> anyhow::Result<ExitCode> {
        let baseline = self.prepare(&mut settings)?;
        let spinner = runtime::show_progress(&mut settings);
        let outcome = runtime::until_interrupted(work(&settings));
        spinner.finish_and_clear();
        match outcome? {
            Some(report) => self.write(report?.in_order(settings.shard), baseline, &settings),
            None => Ok(runtime::INTERRUPTED.into()),
        }
    }
}
