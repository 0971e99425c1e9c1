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
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // A mistake in the arguments is shown with the argument.
        Err(error) if error.use_stderr() => {
            runtime::say(error.render().to_string().trim_end());
            return ExitCode::from(2);
        }
        Err(help) => help.exit(),
    };
    cli.command.run().unwrap_or_else(|error| {
        runtime::say(&format!("error: {error:#}"));
        ExitCode::from(2)
    })
}
