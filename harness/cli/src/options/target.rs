//! The four forms of TARGET.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use mcprove_harness::drivers::gate::config::ServerEntry;
use mcprove_net::target::Target;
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
    pub name: Option<String>,
    /// A server on stdio
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl TargetArgs {
    /// The target as a gate's configuration would have it.
    pub fn entry(&self) -> anyhow::Result<ServerEntry> {
        let is_named =
            self.url.is_some() || self.config.is_some() || self.reference || !self.command.is_empty();
        ensure!(is_named, "name a target: -- COMMAND, --url URL, --config FILE or --reference");
        // The messages do not repeat the text, since it may be a secret.
        let headers = self.headers.iter().map(|header| {
            header.split_once(':').map(|(name, value)| (name.trim().into(), value.trim().into()))
        });
        let env = self
            .env
            .iter()
            .map(|variable| variable.split_once('=').map(|(name, value)| (name.into(), value.into())));
        Ok(ServerEntry {
            command: self.command.clone(),
            url: self.url.clone(),
            start: self.start.clone(),
            headers: headers.collect::<Option<_>>().context("write a header as -H 'Name: value'")?,
            config: self.config.clone(),
            server: self.server.clone(),
            reference: self.reference,
            defects: self.defects.iter().map(ToString::to_string).collect(),
            transport: self.transport.clone(),
            env: env.collect::<Option<_>>().context("write a variable as --env NAME=value")?,
            clear_env: self.clear_env,
            cwd: self.cwd.clone(),
            ..ServerEntry::default()
        })
    }

    /// The paths that may be files of the target's.
    pub fn inputs(&self) -> Vec<PathBuf> {
        self.entry().map(|entry| entry.inputs()).unwrap_or_default()
    }

    /// One target, or for the reference server one on each transport.
    pub fn targets(&self) -> anyhow::Result<Vec<Target>> {
        let targets = self.entry()?.targets(Path::new(""))?.into_iter();
        Ok(targets.map(|target| self.name.iter().fold(target, Target::named)).collect())
    }

    /// For the commands that need a single one; the reference server is then on stdio, unless told otherwise.
    pub fn one(&self) -> anyhow::Result<Target> {
        Ok(self.targets()?.swap_remove(0))
    }
}
