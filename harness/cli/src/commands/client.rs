//! `mcprove client`, and the hidden `relay` and `browse` that stand in for a stdio server and a browser.

use std::path::PathBuf;
use std::process::ExitCode;

use mcprove_core::script::ServerScript;
use mcprove_core::wire::Transport;
use mcprove_harness::drivers::client;
use mcprove_harness::drivers::client::program::CommandLine;
use mcprove_harness::drivers::client::{cases, judge_client};
use mcprove_net::serving::lines;

use super::listening::Listen;
use crate::options::{OutputArgs, SettingsArgs, quoted};

#[derive(clap::Args)]
pub struct ClientArgs {
    /// Run only the cases whose id starts with this; repeatable
    #[arg(long = "case", value_name = "ID")]
    cases: Vec<String>,
    /// Run a server script, such as a saved finding, instead of the built-in cases; repeatable
    #[arg(long = "script", value_name = "FILE")]
    scripts: Vec<PathBuf>,
    /// Serve one case on this port until Ctrl-C, for a host that cannot be scripted; `stdio` serves it on stdio
    #[arg(long, value_name = "PORT", num_args = 0..=1, default_missing_value = "0", conflicts_with = "command")]
    listen: Option<Listen>,
    /// On the port of --listen, speak the HTTP+SSE transport of 2024-11-05
    #[arg(long, requires = "listen")]
    sse: bool,
    /// The client's name in reports and baselines [default: the name that it gives]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    #[command(flatten)]
    pub settings: SettingsArgs,
    #[command(flatten)]
    pub output: OutputArgs,
    /// The client. The server's URL is appended, or replaces {url}; {sse} is its URL on HTTP+SSE, and {stdio} a server program
    #[arg(last = true, value_name = "COMMAND", help_heading = "Client", required_unless_present = "listen")]
    command: Vec<String>,
}

impl ClientArgs {
    pub fn inputs(&self) -> Vec<PathBuf> {
        self.scripts.iter().cloned().chain(self.command.iter().map(PathBuf::from)).collect()
    }
}

pub fn run(args: &ClientArgs) -> anyhow::Result<ExitCode> {
    let settings = args.settings.settings()?;
    let mut scripts =
        args.scripts.iter().map(|file| ServerScript::read(file)).collect::<Result<Vec<_>, _>>()?;
    if let Some(listen) = args.listen {
        for id in &args.cases {
            scripts.push(cases::named(id)?.script());
        }
        anyhow::ensure!(scripts.len() < 2, "--listen serves one case");
        let script = scripts.pop().unwrap_or_default();
        return match listen {
            Listen::Stdio if args.sse => anyhow::bail!("--sse needs a port"),
            Listen::Stdio => listen.serve(&client::host_for(&script, &settings), Transport::Stdio),
            Listen::Port(port) => {
                let serving = async {
                    let is_sse = args.sse || script.transports == [Transport::Sse];
                    let transport = if is_sse { Transport::Sse } else { Transport::Http };
                    let ports = client::serve_script(&script, port, transport, &settings).await?;
                    eprintln!("mcprove: listening at {}", ports.server.url());
                    std::future::pending().await
                };
                crate::runtime::run_then(serving, |()| Ok(ExitCode::SUCCESS))
            }
        };
    } else if scripts.is_empty() || !args.cases.is_empty() {
        scripts.extend(client::built_in(&args.cases)?);
    }
    let program = CommandLine(args.command.clone());
    let words = [&["--".to_owned()], &args.command[..]].concat();
    args.output.replaying_on(move |_| quoted(&words)).deliver(settings, async |settings| {
        judge_client(&program, &scripts, args.name.as_deref(), settings).await
    })
}

#[derive(clap::Args)]
pub struct RelayArgs {
    port: u16,
    /// A file to print on stderr
    stderr: Option<PathBuf>,
}

pub fn relay(args: &RelayArgs) -> anyhow::Result<ExitCode> {
    let stderr = args.stderr.as_ref().map(std::fs::read).transpose()?.unwrap_or_default();
    Ok(lines::relay(args.port, &stderr).map(|()| ExitCode::SUCCESS)?)
}

#[derive(clap::Args)]
pub struct BrowseArgs {
    port: u16,
    url: String,
}

pub fn browse(args: &BrowseArgs) -> anyhow::Result<ExitCode> {
    Ok(client::browser::tell_server(args.port, &args.url).map(|()| ExitCode::SUCCESS)?)
}
