//! The arguments that the judging commands share.

mod login;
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
pub use output::{OutputArgs, fail_on};
pub use settings::{SettingsArgs, seconds};
pub use target::{TargetArgs, quoted, words_for_config};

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

    pub fn settings(&self) -> anyhow::Result<Settings> {
        self.settings.for_target(&self.target)
    }

    /// Where the report goes, and what fails it, with what a configuration says about that.
    pub fn output(&self) -> anyhow::Result<OutputArgs> {
        let words = self.target.words();
        let mut output = self.output.replaying_on(move |_| quoted(&words));
        if let Some(config) = self.target.gate_config()? {
            output.adopt_policy(&config);
        }
        Ok(output)
    }

    /// Runs `command` on each of the target's transports, and reports.
    pub fn judge(
        &self,
        command: impl AsyncFn(&Target, &Settings) -> Result<Report, Error>,
    ) -> anyhow::Result<ExitCode> {
        let targets = self.target.targets()?;
        self.output()?.deliver(self.settings()?, async |settings| {
            let mut whole = Report::default();
            for target in targets.iter().take_while(|_| !settings.interrupt.is_cancelled()) {
                whole.absorb(command(target, settings).await?);
            }
            Ok(whole)
        })
    }
}
