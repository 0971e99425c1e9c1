//! One module for each subcommand.

mod bridge;
mod pcb;
mod serve;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the reference server, a PCB design server
    Serve(serve::Args),
    /// Connect a stdio host to a running reference server
    Bridge(bridge::Args),
    /// Check, route or draw a KiCad board
    Pcb(pcb::Args),
}

impl Command {
    /// An error means that the command could not run, which is exit status 2.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Serve(args) => serve::run(args),
            Self::Bridge(args) => bridge::run(args),
            Self::Pcb(args) => pcb::run(args),
        }
    }
}
