//! The four forms of TARGET.

use std::path::PathBuf;

use anyhow::bail;
use mcprove_harness::{Target, platform};
use mcprove_reference::Defect;

#[derive(clap::Args)]
#[command(next_help_heading = "Target")]
pub struct TargetArgs {
    /// A server on Streamable HTTP or HTTP+SSE
    #[arg(long, value_name = "URL", conflicts_with_all = ["config", "reference", "command"])]
    url: Option<String>,
    /// A header for every request, such as 'Authorization: Bearer ${env.TOKEN}'; repeatable
    #[arg(short = 'H', long = "header", value_name = "'NAME: VALUE'")]
    headers: Vec<String>,
    /// Start the server at --url with this command, wait for it, and stop it at the end
    #[arg(long, value_name = "'COMMAND'")]
    start: Option<String>,
    /// A host's MCP configuration: .mcp.json, Claude Desktop, Cursor or VS Code
    #[arg(long, value_name = "FILE", conflicts_with_all = ["reference", "command"])]
    config: Option<PathBuf>,
    /// Which server of --config
    #[arg(long, value_name = "NAME", requires = "config")]
    server: Option<String>,
    /// The built-in reference server, over stdio and HTTP
    #[arg(long, conflicts_with = "command")]
    pub reference: bool,
    /// Switch on a defect of the reference server; repeatable
    #[arg(long = "defect", value_name = "NAME", requires = "reference")]
    defects: Vec<Defect>,
    /// Use only this transport of the reference server
    #[arg(long, value_parser = ["stdio", "http"], requires = "reference")]
    transport: Option<String>,
    /// Set a variable for the server's process; repeatable
    #[arg(long, value_name = "K=V")]
    env: Vec<String>,
    /// Keep the server's process from inheriting the environment, but for PATH
    #[arg(long)]
    clear_env: bool,
    /// The working directory of the server's process
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// The target's name in reports and baselines [default: the name that the server gives]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// A server on stdio
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

/// The reference server on each transport that `only` lets through.
pub fn reference(defects: &[&str], only: Option<&str>) -> Vec<Target> {
    let words = |port_flag: &'static str| {
        let fixed = [
            "${mcprove}",
            "serve",
            "--scratch",
            "${scratch}",
            "--port-file",
            "${scratch}/port.json",
            port_flag,
            "0",
        ];
        fixed.into_iter().chain(defects.iter().flat_map(|defect| ["--defect", defect]))
    };
    let both = [
        ("stdio", Target::stdio(words("--operator-port"))),
        ("http", Target::url("${url}").started_by(words("--port"))),
    ];
    let wanted = both.into_iter().filter(|(transport, _)| only.is_none_or(|only| only == *transport));
    wanted.map(|(_, target)| target.ready_file("port.json")).collect()
}

impl TargetArgs {
    /// One target, or for the reference server one on each transport.
    pub fn targets(&self) -> anyhow::Result<Vec<Target>> {
        let defects: Vec<&str> = self.defects.iter().map(|defect| defect.name()).collect();
        let targets = match (&self.url, &self.config) {
            (Some(url), _) => vec![Target::url(url)],
            (_, Some(config)) => vec![Target::from_host_config(config, self.server.as_deref())?],
            _ if self.reference => reference(&defects, self.transport.as_deref()),
            _ if self.command.is_empty() => {
                bail!("name a target: -- COMMAND, --url URL, --config FILE or --reference")
            }
            _ => vec![Target::stdio(&self.command)],
        };
        targets.into_iter().map(|target| self.adjusted(target)).collect()
    }

    /// For the commands that need a single one; the reference server is then on stdio, unless told otherwise.
    pub fn one(&self) -> anyhow::Result<Target> {
        Ok(self.targets()?.swap_remove(0))
    }

    fn adjusted(&self, mut target: Target) -> anyhow::Result<Target> {
        if !target.is_http() && !self.reference && (self.start.is_some() || !self.headers.is_empty()) {
            bail!("-H and --start are for a server at a URL");
        }
        if let Some(line) = &self.start {
            target = target.started_by(platform::through_shell(line));
        }
        for header in &self.headers {
            // The text is not repeated, since it may be a secret.
            let Some((name, value)) = header.split_once(':') else {
                bail!("write a header as -H 'Name: value'")
            };
            target = target.header(name.trim(), value.trim());
        }
        for variable in &self.env {
            let Some((name, value)) = variable.split_once('=') else {
                bail!("write a variable as --env NAME=value")
            };
            target = target.env(name, value);
        }
        target = self.cwd.iter().fold(target, Target::cwd);
        target = self.name.iter().fold(target, Target::named);
        Ok(if self.clear_env { target.clear_env() } else { target })
    }
}
