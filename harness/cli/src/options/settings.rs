//! How a target is treated.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use mcprove_core::error::Error;
use mcprove_core::seconds::duration;
use mcprove_core::shard::Shard;
use mcprove_core::transcript::file::Writer;
use mcprove_core::wire::Revision;
use mcprove_harness::drivers::gate::config::ServerEntry;
use mcprove_net::settings::Settings;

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
    pub shard: Option<Shard>,
    /// How many revisions, scenarios or cases run side by side
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Write every frame to this file, with secrets redacted
    #[arg(long, value_name = "FILE")]
    pub transcript: Option<PathBuf>,
}

pub fn seconds(text: &str) -> Result<Duration, Error> {
    let number: f64 = text.parse().map_err(|_| Error::Usage("write a number of seconds".into()))?;
    duration(number)
}

impl SettingsArgs {
    pub fn settings(&self) -> anyhow::Result<Settings> {
        let mut settings = self.without_transcript()?;
        let open = |path: &PathBuf| Writer::replacing(path, settings.secrets.clone());
        settings.transcript = self.transcript.as_ref().map(open).transpose()?;
        Ok(settings)
    }

    pub fn without_transcript(&self) -> anyhow::Result<Settings> {
        let mut settings = self.added_to(ServerEntry::default()).applied_to(crate::runtime::settings())?;
        settings.shard = self.shard.unwrap_or_default();
        settings.jobs = self.jobs.map(NonZeroUsize::get);

        Ok(settings)
    }

    pub fn output_file(&self) -> Option<super::overwriting::OutputFile<'_>> {
        Some(super::overwriting::OutputFile {
            flag: "--transcript",
            path: self.transcript.as_ref()?,
            format: Some("transcript"),
        })
    }

    /// A server's entry in a gate's configuration, with these flags.
    pub fn added_to(&self, entry: ServerEntry) -> ServerEntry {
        ServerEntry {
            revisions: self.revisions.clone(),
            timeout: self.timeout.map(|time| time.as_secs_f64()),
            start_timeout: self.start_timeout.map(|time| time.as_secs_f64()),
            allow_tools: self.allowed.clone(),
            allow_reads: self.allow_reads,
            allow_writes: self.allow_writes,
            ..entry
        }
    }
}
