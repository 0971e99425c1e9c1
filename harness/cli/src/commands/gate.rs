//! `mcprove init`, `gate` and `merge`.

use std::path::PathBuf;
use std::process::ExitCode;

use mcprove_core::report::{FailOn, Policy, merge, terminal};
use mcprove_harness::drivers::gate;
use mcprove_harness::drivers::gate::config::{Config, ServerEntry};
use mcprove_harness::drivers::gate::init::{BASELINE, CONFIG, SNAPSHOT};

use crate::options::{OutputArgs, SettingsArgs, TargetArgs, fail_on, words_for_config};
use crate::runtime;

#[derive(clap::Args)]
pub struct InitArgs {
    /// Make every broken MUST and SHOULD fail the gate
    #[arg(long)]
    strict: bool,
    /// What fails the gate: what users can meet, or every broken MUST [default: error]
    #[arg(long, value_name = "error|must", value_parser = fail_on)]
    fail_on: Option<FailOn>,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    settings: SettingsArgs,
}

pub fn init(args: &InitArgs) -> anyhow::Result<ExitCode> {
    let entry = args.settings.added_to(args.target.entry()?);
    let mut settings = runtime::settings();
    let spinner = runtime::show_progress(&mut settings);
    let work = async {
        let report = gate::init::init(
            &entry,
            args.target.name.as_deref(),
            Policy { strict: args.strict, fail_on: args.fail_on.unwrap_or_default(), ..Policy::default() },
            &settings,
        )
        .await;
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
pub struct GateArgs {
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

pub fn run(
    GateArgs { file, servers, update_snapshot, settings, mut output }: GateArgs,
) -> anyhow::Result<ExitCode> {
    let config = Config::read(&file);
    let mut inputs = vec![file.clone()];
    output.gate_file = Some(file.clone());
    if let Ok(config) = &config {
        output.adopt_policy(config);
        let file = file.clone();
        let is_only = config.servers.len() == 1;
        output = output.replaying_on(move |server| words_for_config(&file, (!is_only).then_some(server)));
        output.baseline = output.baseline.or(config.baseline());
        inputs.extend(config.inputs());
    }
    output.guard(Some(&settings), &inputs, || {
        anyhow::ensure!(file.exists(), "there is no {}; `mcprove init TARGET` writes one", file.display());
        let config = config?;
        let overrides = settings.added_to(ServerEntry::default());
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
