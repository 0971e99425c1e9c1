//! What mcprove says about itself: `list`, `explain`, `schema` and `completions`.

use std::process::ExitCode;

use mcprove_core::files;
use mcprove_core::script::{Contract, Scenario, ServerScript};
use mcprove_harness::catalogue_page;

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
    ServerScript,
}

pub fn schema(args: &SchemaArgs) -> ExitCode {
    runtime::print(&match args.format {
        Format::Scenario => files::schema_of::<Scenario>(),
        Format::ServerScript => files::schema_of::<ServerScript>(),
        Format::Contract => files::schema_of::<Contract>(),
    });
    ExitCode::SUCCESS
}

pub fn completions(shell: clap_complete::Shell) -> ExitCode {
    let mut script = Vec::new();
    clap_complete::generate(
        shell,
        &mut <crate::Cli as clap::CommandFactory>::command(),
        "mcprove",
        &mut script,
    );
    runtime::print(&String::from_utf8_lossy(&script));
    ExitCode::SUCCESS
}

pub fn list(args: &ListArgs) -> ExitCode {
    runtime::print(&if args.markdown { catalogue_page::markdown() } else { catalogue_page::list() });
    ExitCode::SUCCESS
}

pub fn explain(args: &ExplainArgs) -> anyhow::Result<ExitCode> {
    runtime::print(&catalogue_page::explain(&args.id)?);
    Ok(ExitCode::SUCCESS)
}
