//! `mcprove verify`.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use mcprove_core::script::Contract;
use mcprove_core::{files, promises, shard};
use mcprove_harness::drivers::verify;
use mcprove_harness::drivers::verify::{Search, draft};

use crate::options::{Judging, seconds};
use crate::runtime;
use crate::shipped::Shipped;

#[derive(clap::Args)]
pub struct Args {
    /// Which tools play which role, and what the server promises
    #[arg(required_unless_present = "draft")]
    pub contract: Option<PathBuf>,
    /// Guess a first contract from the tool list, and print it or write it to CONTRACT
    #[arg(long)]
    draft: bool,
    /// Repeat the workloads of an earlier run [default: a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Workloads for each rule that can race, in each revision [default: 3]
    #[arg(long, value_name = "N")]
    rounds: Option<NonZeroU64>,
    /// Go on with further workloads for this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time: Option<Duration>,
    #[command(flatten)]
    pub judging: Judging,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let Some(path) = args.contract.as_ref().filter(|_| !args.draft) else { return write_draft(args) };
    let mut shipped = Shipped::default();
    let path = if args.judging.target.reference { shipped.resolve(path)? } else { path.clone() };
    let contract = Arc::new(Contract::read(&path)?);
    let seed = args.seed.unwrap_or_else(shard::new_seed);
    let search =
        Search { seed, rounds: args.rounds.map_or(promises::ROUNDS, NonZeroU64::get), time: args.time };
    args.judging.judge(async |target, settings| verify::verify(&contract, search, target, settings).await)
}

fn write_draft(Args { contract, judging, .. }: &Args) -> anyhow::Result<ExitCode> {
    if let Some(path) = contract.as_ref().filter(|path| path.exists()) {
        anyhow::bail!("{} exists already", path.display());
    }
    let (target, settings) = (judging.target.one()?, judging.settings()?);
    runtime::run_then(draft::draft(&target, &settings), |text| {
        match contract {
            Some(path) => files::write(path, &text)?,
            None => runtime::print(&text),
        }
        Ok(ExitCode::SUCCESS)
    })
}
