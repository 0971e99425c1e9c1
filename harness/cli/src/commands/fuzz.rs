//! `mcprove fuzz`.

use std::num::NonZeroU64;
use std::process::ExitCode;
use std::time::Duration;

use mcprove_core::shard;
use mcprove_harness::drivers::fuzz;
use mcprove_harness::drivers::fuzz::{Campaign, Mode};

use crate::options::{Judging, seconds};

#[derive(clap::Args)]
pub struct FuzzArgs {
    /// With --cases, repeats an earlier run [default: a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How long to send; shrinking comes on top [default: 10, unless --cases is given]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time: Option<Duration>,
    /// How many cases to send, shared among all that is fuzzed
    #[arg(long, value_name = "N")]
    cases: Option<NonZeroU64>,
    /// Fuzz only this tool, whatever its annotations; repeatable
    #[arg(long = "tool", value_name = "NAME")]
    tools: Vec<String>,
    /// Fuzz only in this way; repeatable
    #[arg(long, value_name = "MODE")]
    only: Vec<Only>,
    #[command(flatten)]
    pub judging: Judging,
}

#[derive(Clone, clap::ValueEnum)]
enum Only {
    Arguments,
    Frames,
    Sequences,
}

pub fn run(FuzzArgs { seed, time, cases, tools, only, judging }: &FuzzArgs) -> anyhow::Result<ExitCode> {
    let mode = |only: &Only| match only {
        Only::Arguments => Mode::Arguments,
        Only::Frames => Mode::Frames,
        Only::Sequences => Mode::Sequences,
    };
    let targets = judging.target.targets()?.len() as u32;
    let campaign = Campaign {
        seed: seed.unwrap_or_else(shard::new_seed),
        time: time.map(|time| time / targets),
        cases: cases.map(|cases| cases.get().div_ceil(targets.into())),
        tools: tools.clone(),
        modes: only.iter().map(mode).collect(),
        saved: Campaign::saved_in(judging.output.findings_folder()),
    };
    judging.judge(async |target, settings| fuzz::fuzz(&campaign, target, settings).await)
}
