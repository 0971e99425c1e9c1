//! `mcprove gateway`.

use std::process::ExitCode;

use mcprove_core::wire::Revision;
use mcprove_harness::drivers::gateway::{GatewayPlan, judge_gateway};

use crate::options::{Judging, quoted};

#[derive(clap::Args)]
#[command(
    after_help = "The target is the gateway. In its command or --env, {url}, {sse} or {stdio} stands for the server behind \
it: a URL on Streamable HTTP, one on HTTP+SSE, or a program. {port} is a free port for the gateway, which is then \
reached at http://127.0.0.1:{port}/mcp unless --url says otherwise.

Examples:
  mcprove gateway -- mcp-remote {url}
  mcprove gateway -- mcp-proxy --port {port} -- {stdio}"
)]
pub struct GatewayArgs {
    /// Run only the cases whose id starts with this; repeatable
    #[arg(long = "case", value_name = "ID")]
    cases: Vec<String>,
    /// The only revision that the server behind speaks [default: whichever the gateway asks for]
    #[arg(long, value_name = "DATE")]
    server_revision: Option<Revision>,
    #[command(flatten)]
    pub judging: Judging,
}

pub fn run(args: &GatewayArgs) -> anyhow::Result<ExitCode> {
    let plan = GatewayPlan { cases: args.cases.clone(), server_revision: args.server_revision };
    let target = args.judging.target.one()?;
    let mut words = Vec::new();
    if let Some(revision) = args.server_revision {
        words.extend(["--server-revision".to_owned(), revision.to_string()]);
    }
    words.extend(args.judging.target.words());
    let output = args.judging.output()?.replaying_on(move |_| quoted(&words));
    output.deliver(args.judging.settings()?, async |settings| judge_gateway(&plan, &target, settings).await)
}
