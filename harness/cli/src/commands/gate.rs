//! `mcprove init`, `gate` and `merge`.

use std::path::PathBuf;
use std::process::ExitCode;

use mcprove_core::report::{merge, terminal};
use mcprove_harness::drivers::gate;
use mcprove_harness::drivers::gate::config::{Config, ServerEntry};
use mcprove_harness::drivers::gate::init::{BASELINE, CONFIG, SNAPSHOT};

use crate::options::{OutputArgs, SettingsArgs, TargetArgs};
use crate::runtime;

#[derive(clap::Args)]
pub struct InitArgs {
    /// Make a broken SHOULD fail the gate too
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    settings: SettingsArgs,
}

pub fn init(args: &InitArgs) -> anyhow::Result<ExitCode> {
    let (entry, mut settings) = (args.settings.added_to(args.target.entry()?), runtime::settings());
    let spinner = runtime::show_progress(&mut settings);
    let work = async {
        let report = gate::init::init(&entry, args.target.name.as_deref(), args.strict, &settings).await;
        spinner.finish_and_clear();
        report
    };
    runtime::run_then(work, |report| {
        let known = terminal::baseline_entries(&report);
        runtime::print(&format!(
            "{known}wrote {CONFIG}, {SNAPSHOT} and {BASELINE}; commit them, and run `mcprove gate`\n"
        ));
        Ok(ExitCode::SUCCESS)
    })
}

#[derive(clap::Args)]
pub struct Args {
    /// The configuration
    #[arg(default_value = CONFIG)]
    file: PathBuf,
    /// Gate only this server; repeatable
    #[arg(long = "server", value_name = "NAME")]
    servers: Vec<String>,
    /// Accept each server's present surface as its snapshot
    #[arg(long)]
    update_snapshot: bool,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(Args { file, servers, update_snapshot, settings, mut output }: Args) -> anyhow::Result<ExitCode> {
    let config = Config::read(&file);
    let mut inputs = vec![file.clone()];
    if let Ok(config) = &config {
        output.strict |= config.strict;
        output.baseline = output.baseline.or(config.baseline());
        inputs.extend(config.inputs());
    }
    output.guard(Some(&settings), &inputs, || {
        anyhow::ensure!(file.exists(), "there is no {}; `mcprove init TARGET` writes one", file.display());
        let (config, overrides) = (config?, settings.added_to(ServerEntry::default()));
        output.deliver(settings.settings()?, async |settings| {
            if update_snapshot {
                gate::update_snapshots(&config, &servers, settings).await?;
            }
            gate::run_gate(&gate::read_parts(&config, &servers)?, settings, &overrides).await
        })
    })
}

#[derive(clap::Args)]
pub struct MergeArgs {
    /// The --json report of each shard
    #[arg(required = true, value_name = "REPORT")]
    reports: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn merge(args: &MergeArgs) -> anyhow::Result<ExitCode> {
    args.output.guard(None, &args.reports, || {
        args.output.deliver(runtime::settings(), async |_| merge::merge(&args.reports))
    })
}
