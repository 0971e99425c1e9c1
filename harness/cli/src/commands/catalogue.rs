//! `mcprove list`, `explain` and `schema`.

use std::process::ExitCode;

use mcprove_harness::{catalogue::page, contract::Contract, files, scenario::Scenario};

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

#[derive(clap::Args)]
pub struct SchemaArgs {
    format: Format,
}

#[derive(Clone, clap::ValueEnum)]
enum Format {
    Scenario,
    Contract,
}

pub fn schema(args: &SchemaArgs) -> ExitCode {
    runtime::print(&match args.format {
        Format::Scenario => files::schema_of::<Scenario>(),
        Format::Contract => files::schema_of::<Contract>(),
    });
    ExitCode::SUCCESS
}

pub fn list(args: &ListArgs) -> ExitCode {
    runtime::print(&if args.markdown { page::markdown() } else { page::list() });
    ExitCode::SUCCESS
}

pub fn explain(args: &ExplainArgs) -> anyhow::Result<ExitCode> {
    runtime::print(&page::explain(&args.id)?);
    Ok(ExitCode::SUCCESS)
}
