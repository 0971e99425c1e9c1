//! One module for each subcommand.

mod bench;
mod bridge;
mod catalogue;
mod client;
mod command_page;
mod fuzz;
mod gate;
mod gateway;
mod issuer;
mod listening;
mod pcb;
mod proxy;
mod replay;
mod run;
mod serve;
mod snapshot;
mod tools;
mod verify;

use std::process::ExitCode;

use mcprove_harness::drivers::check::check;

use crate::options::Judging;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Judge a server's protocol conformance, with no set-up
    Check(Judging),
    /// List a server's tools
    Tools(tools::ToolsArgs),
    /// Call one tool, and print its result
    Call(tools::CallArgs),
    /// Run scenario scripts, saved findings among them
    Run(run::RunArgs),
    /// Find races and state faults, with no contract or by a contract's promises
    Verify(verify::VerifyArgs),
    /// Send generated calls and frames, and shrink what breaks
    Fuzz(fuzz::FuzzArgs),
    /// Save a server's surface, or say what has changed and what that breaks
    Snapshot(snapshot::SnapshotArgs),
    /// Measure latency and throughput, alone or against a second server
    Bench(bench::BenchArgs),
    /// Write mcprove.toml, a snapshot and a baseline for a server
    Init(gate::InitArgs),
    /// Run all that mcprove.toml names, with one verdict
    Gate(gate::GateArgs),
    /// Join the reports of shards
    Merge(gate::MergeArgs),
    /// Judge a client against a scripted server
    Client(client::ClientArgs),
    /// Judge a gateway or bridge, as the client in front of it and the server behind it
    Gateway(gateway::GatewayArgs),
    /// Stand between a host and its server, record both, and inject faults
    Proxy(proxy::ProxyArgs),
    /// Play a recording in place of its server, or shrink it
    Replay(replay::ReplayArgs),
    /// Run an authorization server for a server under test to trust
    Issuer(issuer::IssuerArgs),
    #[command(hide = true)]
    Browse(client::BrowseArgs),
    #[command(hide = true)]
    Relay(client::RelayArgs),
    /// Print the manual's page of commands and flags
    #[command(hide = true)]
    Manual,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the JSON Schema of a file format, for editors
    Schema(catalogue::SchemaArgs),
    /// List the rules that mcprove decides
    List(catalogue::ListArgs),
    /// Say what a rule demands, and where it comes from
    Explain(catalogue::ExplainArgs),
    /// Run the reference server, a PCB design server
    Serve(serve::ServeArgs),
    /// Connect a stdio host to a running reference server
    Bridge(bridge::BridgeArgs),
    /// Check, route or draw a KiCad board
    Pcb(pcb::PcbArgs),
}

impl Command {
    /// An error means that the command could not run, which is exit status 2.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Check(args) => {
                args.guard(&[], || args.judge(async |target, settings| check(target, settings).await))
            }
            Self::Tools(args) => tools::list(&args),
            Self::Call(args) => tools::call(&args),
            Self::Run(args) => args.judging.guard(&args.paths, || run::run(&args)),
            Self::Verify(args) => args.judging.guard(args.contract.as_slice(), || verify::run(&args)),
            Self::Fuzz(args) => args.judging.guard(&[], || fuzz::run(&args)),
            Self::Snapshot(args) => {
                args.judging.guard(std::slice::from_ref(&args.file), || snapshot::run(&args))
            }
            Self::Bench(args) => args.judging.guard(args.scenario.as_slice(), || bench::run(&args)),
            Self::Init(args) => gate::init(&args),
            Self::Gate(args) => gate::run(args),
            Self::Merge(args) => gate::merge(&args),
            Self::Client(args) => {
                args.output.guard(Some(&args.settings), &args.inputs(), || client::run(&args))
            }
            Self::Gateway(args) => args.judging.guard(&[], || gateway::run(&args)),
            Self::Proxy(args) => proxy::run(args),
            Self::Replay(args) => {
                args.output.guard(Some(&args.settings), &args.inputs(), || replay::run(&args))
            }
            Self::Issuer(args) => issuer::run(&args),
            Self::Browse(args) => client::browse(&args),
            Self::Relay(args) => client::relay(&args),
            Self::Manual => Ok(command_page::print()),
            Self::Completions { shell } => Ok(catalogue::completions(shell)),
            Self::Schema(args) => Ok(catalogue::schema(&args)),
            Self::List(args) => Ok(catalogue::list(&args)),
            Self::Explain(args) => catalogue::explain(&args),
            Self::Serve(args) => serve::run(args),
            Self::Bridge(args) => bridge::run(args),
            Self::Pcb(args) => pcb::run(args),
        }
    }
}
