//! `mcprove bench`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use mcprove_harness::drivers::bench::{Bench, Work, run_bench};
use mcprove_harness::load;
use serde_json::{Map, Value};

use crate::options::{Judging, seconds};

#[derive(clap::Args)]
pub struct BenchArgs {
    /// The tool to call [default: the cheapest request, such as ping]
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// The tool's arguments
    #[arg(long, value_name = "JSON", requires = "tool", value_parser = |text: &str| serde_json::from_str::<Map<String, Value>>(text))]
    with: Option<Map<String, Value>>,
    /// A number in the tool's result to show beside the times; repeatable
    #[arg(long = "figure", value_name = "NAME=JSONPATH", requires = "tool")]
    figures: Vec<String>,
    /// A scenario to time whole; the numbers that it saves are shown beside the times
    #[arg(long, value_name = "FILE", conflicts_with = "tool")]
    pub scenario: Option<PathBuf>,
    /// How many calls are under way at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=4_096))]
    concurrency: u16,
    /// How long to measure each target [default: 3]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time: Option<Duration>,
    /// A second server to compare with, in alternating runs
    #[arg(long, value_name = "'COMMAND' | URL")]
    against: Option<String>,
    /// Fail if the target is surely more than this many times as slow as the second server
    #[arg(long, value_name = "RATIO", requires = "against")]
    max_ratio: Option<f64>,
    #[command(flatten)]
    pub judging: Judging,
}

pub fn run(args: &BenchArgs) -> anyhow::Result<ExitCode> {
    anyhow::ensure!(args.max_ratio.is_none_or(|ratio| ratio > 0.0), "--max-ratio is above 0");
    let figures = args
        .figures
        .iter()
        .map(|figure| figure.split_once('=').map(|(name, path)| (name.into(), path.into())));
    let figures = figures.collect::<Option<_>>().context("write a figure as --figure NAME=JSONPATH")?;
    let work = match (args.tool.clone(), &args.scenario) {
        (Some(name), _) => {
            Work::Tool { name, arguments: args.with.clone().unwrap_or_default().into(), figures }
        }
        (_, Some(file)) => Work::Scenario(load::read(file)?.into()),
        _ => Work::Ping,
    };
    let target = &args.judging.target;
    let entry = target.entry()?;
    let against = args.against.as_ref().map(|against| entry.rival(against, Path::new(""))).transpose()?;
    let time = args.time.unwrap_or(Bench::DEFAULT_TIME);
    let bench =
        Bench { work, concurrency: args.concurrency.into(), time, against, max_ratio: args.max_ratio };
    let target = target.one()?;
    args.judging
        .output()?
        .deliver(args.judging.settings()?, async |settings| run_bench(&bench, &target, settings).await)
}
