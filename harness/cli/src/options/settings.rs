//! How a target is treated.

use std::{num::NonZeroUsize, path::PathBuf, time::Duration};

use mcprove_harness::{Revision, shard::Shard, target::Settings, transcript::file::Writer};

#[derive(clap::Args)]
#[command(next_help_heading = "Running")]
pub struct SettingsArgs {
    /// Judge only this revision; repeatable [default: every revision that the target speaks]
    #[arg(long = "revision", value_name = "DATE")]
    revisions: Vec<Revision>,
    /// How long to wait for one reply [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// How long the server may take to start [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    start_timeout: Option<Duration>,
    /// Also call the tools that match; repeatable [default: only those marked read-only and closed-world]
    #[arg(long = "allow-tool", value_name = "GLOB")]
    allowed: Vec<String>,
    /// Also call the tools marked read-only that may reach the outside world
    #[arg(long)]
    allow_reads: bool,
    /// Call every tool; for scratch data only
    #[arg(long)]
    allow_writes: bool,
    /// Do only part I of N of the work; `mcprove merge` joins the reports
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// How many revisions, scenarios or cases run side by side
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Write every frame to this file, with secrets redacted
    #[arg(long, value_name = "FILE")]
    transcript: Option<PathBuf>,
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    let number: f64 = text.parse().map_err(|_| "write a number of seconds")?;
    mcprove_harness::target::duration(number)
}

impl SettingsArgs {
    pub fn settings(&self) -> anyhow::Result<Settings> {
        self.applied_to(Settings::default())
    }

    /// What was given on the command line wins over `settings`.
    pub fn applied_to(&self, mut settings: Settings) -> anyhow::Result<Settings> {
        if !self.revisions.is_empty() {
            settings.revisions.clone_from(&self.revisions);
        }
        settings.timeout = self.timeout.unwrap_or(settings.timeout);
        settings.start_timeout = self.start_timeout.unwrap_or(settings.start_timeout);
        settings.permissions.reads |= self.allow_reads;
        settings.permissions.writes |= self.allow_writes;
        self.allowed.iter().try_for_each(|glob| settings.permissions.allow(glob))?;
        settings.shard = self.shard.unwrap_or_default();
        settings.jobs = self.jobs.map(NonZeroUsize::get);
        settings.transcript = self
            .transcript
            .as_ref()
            .map(|path| Writer::create(path, settings.secrets.clone()))
            .transpose()?;
        Ok(settings)
    }
}
