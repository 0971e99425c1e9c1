//! `mcprove list` and `mcprove explain`.

use std::process::ExitCode;

use mcprove_harness::catalogue::page;

use crate::runtime;

#[derive(clap::Args)]
pub struct ListArgs {
    /// Print the manual's catalogue page, with the rules that are left out
    #[arg(long)]
    markdown: bool,
}

#[derive(clap::Args)]
pub struct ExplainArgs {
    /// A rule, such as http.origin.rejected
    id: String,
}

pub fn list(args: &ListArgs) -> ExitCode {
    runtime::print(&if args.markdown { page::markdown() } else { page::list() });
    ExitCode::SUCCESS
}

pub fn explain(args: &ExplainArgs) -> anyhow::Result<ExitCode> {
    runtime::print(&page::explain(&args.id)?);
    Ok(ExitCode::SUCCESS)
}
