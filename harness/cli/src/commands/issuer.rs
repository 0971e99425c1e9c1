//! `mcprove issuer`.

use std::process::ExitCode;

use mcprove_net::issuer::RunningIssuer;

use crate::runtime;

#[derive(clap::Args)]
pub struct IssuerArgs {
    /// The port on loopback; 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = 9400)]
    port: u16,
}

pub fn run(args: &IssuerArgs) -> anyhow::Result<ExitCode> {
    let serving = async {
        let issuer = RunningIssuer::start(args.port).await?;
        issuer.prepare_key();
        eprintln!("mcprove: listening at {}", issuer.url());
        eprintln!(
            "mcprove: it gives anybody on this machine any token, so only a server under test may trust it"
        );
        std::future::pending().await
    };
    runtime::run_then(serving, |()| Ok(ExitCode::SUCCESS))
}
