//! How a target is treated.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use mcprove_core::arguments::GivenArgument;
use mcprove_core::error::Error;
use mcprove_core::seconds::duration;
use mcprove_core::shard::Shard;
use mcprove_core::transcript::file::Writer;
use mcprove_core::wire::Revision;
use mcprove_harness::drivers::gate::config::ServerEntry;
use mcprove_harness::drivers::replay::Recording;
use mcprove_harness::load;
use mcprove_net::settings::Settings;

use super::TargetArgs;
use super::overwriting::OutputFile;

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
    /// Also call the tools that match; repeatable [default: only those with readOnlyHint: true and openWorldHint: false]
    #[arg(long = "allow-tool", value_name = "GLOB")]
    allowed: Vec<String>,
    /// Also call the tools marked read-only that may reach the outside world
    #[arg(long)]
    allow_reads: bool,
    /// Call every tool; for scratch data only
    #[arg(long)]
    allow_writes: bool,
    /// A value for an argument of every tool, or of one; repeatable
    #[arg(long = "arg", value_name = "[TOOL.]NAME=VALUE")]
    given_arguments: Vec<GivenArgument>,
    /// A scenario, a folder of them or a recording, whose calls are tried first; repeatable
    #[arg(long, value_name = "FILE")]
    seeds: Vec<PathBuf>,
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
        self.on_top_of(crate::runtime::settings())
    }

    /// The flags on top of what a gate's configuration says about the target.
    pub fn for_target(&self, target: &TargetArgs) -> anyhow::Result<Settings> {
        let entry = target.entry()?;
        let mut settings = entry.applied_to(crate::runtime::settings())?;
        if let Some(config) = target.gate_config()? {
            let paths: Vec<PathBuf> = entry.scenarios.iter().map(|path| config.folder.join(path)).collect();
            // A mistake in a scenario is for `run` and `gate` to report.
            for scenario in load::all(&paths).unwrap_or_default() {
                settings.arguments.add_seeds(&scenario);
            }
        }
        self.on_top_of(settings)
    }

    fn on_top_of(&self, base: Settings) -> anyhow::Result<Settings> {
        let mut settings = self.without_transcript(base)?;
        for path in &self.seeds {
            let is_recording =
                path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl"));
            let scenarios = if is_recording {
                vec![Recording::read(path)?.to_scenario("")]
            } else {
                load::all(std::slice::from_ref(path))?
            };
            for scenario in &scenarios {
                settings.arguments.add_seeds(scenario);
            }
        }
        let open = |path: &PathBuf| Writer::replacing(path, settings.secrets.clone());
        settings.transcript = self.transcript.as_ref().map(open).transpose()?;
        Ok(settings)
    }

    pub fn without_transcript(&self, base: Settings) -> anyhow::Result<Settings> {
        let mut settings = self.added_to(ServerEntry::default()).applied_to(base)?;
        settings.shard = self.shard.unwrap_or_default();
        settings.jobs = self.jobs.map(NonZeroUsize::get);

        Ok(settings)
    }

    pub fn output_file(&self) -> Option<OutputFile<'_>> {
        Some(OutputFile { flag: "--transcript", path: self.transcript.as_ref()?, format: Some("transcript") })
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
            args: self.given_arguments.iter().map(|given| (given.key.clone(), given.value.clone())).collect(),
            ..entry
        }
    }
}
