//! The `mcprove` command: arguments and printing only.

mod commands;
mod options;
mod runtime;
mod shipped;

use std::process::ExitCode;

use clap::Parser;

/// Tells whether an MCP server or client is safe to release, and how to see each fault again.
#[derive(Parser)]
#[command(name = "mcprove", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    Cli::parse().command.run().unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}
