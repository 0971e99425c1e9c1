//! `mcprove verify`.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use mcprove_core::script::Contract;
use mcprove_core::{files, promises, shard};
use mcprove_harness::drivers::verify;
use mcprove_harness::drivers::verify::{Search, StateSearch, draft, verify_state};

use crate::options::{Judging, seconds};
use crate::runtime;
use crate::shipped::Shipped;

#[derive(clap::Args)]
pub struct VerifyArgs {
    /// Which tools play which role, and what the server promises [default: find that out, and try the state rules]
    pub contract: Option<PathBuf>,
    /// Compare with the previous release instead: its command line, or its URL
    #[arg(long, value_name = "'OLD'", conflicts_with_all = ["contract", "draft"])]
    against: Option<String>,
    /// Print a first contract, or write it to CONTRACT; with --allow-writes, of calls that have worked
    #[arg(long)]
    draft: bool,
    /// Repeat the workloads of an earlier run [default: a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Workloads for each rule that can race [default: 3 in each revision; with no contract, 2 in at most 60 s]
    #[arg(long, value_name = "N")]
    rounds: Option<NonZeroU64>,
    /// Go on with further workloads for this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time: Option<Duration>,
    #[command(flatten)]
    pub judging: Judging,
}

pub fn run(args: &VerifyArgs) -> anyhow::Result<ExitCode> {
    let seed = args.seed.unwrap_or_else(shard::new_seed);
    if args.draft {
        return write_draft(args);
    }
    let targets = args.judging.target.targets()?.len() as u32;
    let time = args.time.map(|time| time / targets);
    let Some(path) = &args.contract else {
        let search = StateSearch {
            seed,
            time,
            rounds: args.rounds.map(NonZeroU64::get),
            against: args.against.clone(),
        };
        return args.judging.judge(async |target, settings| verify_state(&search, target, settings).await);
    };
    let mut shipped = Shipped::default();
    let path = if args.judging.target.reference { shipped.resolve(path)? } else { path.clone() };
    let contract = Arc::new(Contract::read(&path)?);
    let search = Search { seed, rounds: args.rounds.map_or(promises::ROUNDS, NonZeroU64::get), time };
    args.judging.judge(async |target, settings| verify::verify(&contract, search, target, settings).await)
}

fn write_draft(VerifyArgs { contract, judging, .. }: &VerifyArgs) -> anyhow::Result<ExitCode> {
    if let Some(path) = contract.as_ref().filter(|path| path.exists()) {
        anyhow::bail!("{} exists already", path.display());
    }
    let target = judging.target.one()?;
    let settings = judging.settings()?;
    runtime::run_then(draft(&target, &settings), |text| {
        match contract {
            Some(path) => files::write(path, &text)?,
            None => runtime::print(&text),
        }
        Ok(ExitCode::SUCCESS)
    })
}
