//! The forms of TARGET. With none, it is the server of `mcprove.toml`.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use mcprove_core::text::escape_and_clip;
use mcprove_harness::drivers::gate::config::{Config, ServerEntry};
use mcprove_harness::drivers::gate::init::CONFIG;
use mcprove_net::host_config::is_host_toml;
use mcprove_net::target::Target;
use mcprove_reference::Defect;

use super::login::LoginArgs;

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
    /// A host's MCP configuration, such as .mcp.json, a registry's server.json, or a gate's [default: mcprove.toml, if no other target is named]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["reference", "command"])]
    config: Option<PathBuf>,
    /// Which server of --config
    #[arg(long, value_name = "NAME", conflicts_with_all = ["url", "reference", "command"])]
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
    /// Keep the server's process from inheriting the environment, but for PATH and what Windows needs
    #[arg(long)]
    clear_env: bool,
    /// The working directory of the server's process
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Fill ${scratch} with a copy of this folder, afresh for each reset
    #[arg(long, value_name = "DIR")]
    scratch_from: Option<PathBuf>,
    /// The target's name in reports and baselines [default: the name that the server gives]
    #[arg(long, value_name = "NAME")]
    pub name: Option<String>,
    /// A server on stdio
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
    #[command(flatten)]
    login: LoginArgs,
}

impl TargetArgs {
    fn gate_file(&self) -> Option<&Path> {
        match &self.config {
            Some(file) => {
                let is_toml =
                    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
                (is_toml && !is_host_toml(file)).then_some(file)
            }
            None if self.url.is_some() || self.reference || !self.command.is_empty() => None,
            None => Some(Path::new(CONFIG)),
        }
    }

    /// The gate's configuration, if that is what names the target.
    pub fn gate_config(&self) -> anyhow::Result<Option<Config>> {
        let Some(file) = self.gate_file() else { return Ok(None) };
        ensure!(
            self.config.is_some() || file.exists(),
            "name a target: -- COMMAND, --url URL, --config FILE or --reference"
        );
        Ok(Some(Config::read(file)?))
    }

    /// The target as a gate's configuration has it, or would have it.
    pub fn entry(&self) -> anyhow::Result<ServerEntry> {
        let flags = self.entry_of_flags()?;
        let Some(config) = self.gate_config()? else { return Ok(flags) };
        let mut entry = config.server(self.server.as_deref())?.1.clone();
        entry.headers.extend(flags.headers);
        entry.env.extend(flags.env);
        entry.clear_env |= flags.clear_env;
        entry.oauth = flags.oauth.or(entry.oauth);
        entry.second_token = flags.second_token.or(entry.second_token);
        // The paths of flags start from the current folder, and not from the configuration's.
        entry.cwd = flags.cwd.map(std::path::absolute).transpose()?.or(entry.cwd);
        entry.scratch_from = flags.scratch_from.map(std::path::absolute).transpose()?.or(entry.scratch_from);
        Ok(entry)
    }

    /// The arguments that name this target again.
    pub fn words(&self) -> Vec<String> {
        let path = |path: &PathBuf| path.display().to_string();
        let mut words = self.login.words();
        let mut add = |flag: &str, values: Vec<String>| {
            words.extend(values.into_iter().flat_map(|value| [flag.to_owned(), value]))
        };
        add("--url", Vec::from_iter(self.url.clone()));
        add("-H", self.headers.clone());
        add("--start", Vec::from_iter(self.start.clone()));
        add("--config", self.config.iter().map(path).collect());
        add("--server", Vec::from_iter(self.server.clone()));
        add("--defect", self.defects.iter().map(ToString::to_string).collect());
        add("--transport", Vec::from_iter(self.transport.clone()));
        add("--env", self.env.clone());
        add("--cwd", self.cwd.iter().map(path).collect());
        add("--scratch-from", self.scratch_from.iter().map(path).collect());
        for (flag, is_given) in [
            ("--reference", self.reference),
            ("--clear-env", self.clear_env),
            ("--", !self.command.is_empty()),
        ] {
            if is_given {
                words.push(flag.to_owned());
            }
        }
        words.extend(self.command.clone());
        words
    }

    fn entry_of_flags(&self) -> anyhow::Result<ServerEntry> {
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
            oauth: self
                .login
                .options()
                .or_else(|| self.defects.iter().any(|defect| defect.needs_issuer()).then(Default::default)),
            second_token: self.login.second_token.clone(),
            config: self.config.clone(),
            server: self.server.clone(),
            reference: self.reference,
            defects: self.defects.iter().map(ToString::to_string).collect(),
            transport: self.transport.clone(),
            env: env.collect::<Option<_>>().context("write a variable as --env NAME=value")?,
            clear_env: self.clear_env,
            cwd: self.cwd.clone(),
            scratch_from: self.scratch_from.clone(),
            ..ServerEntry::default()
        })
    }

    /// The paths that may be files of the target's.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let mut inputs = self.entry().map(|entry| entry.inputs()).unwrap_or_default();
        inputs.extend(self.gate_file().map(Path::to_owned));
        inputs
    }

    /// One target, or for the reference server one on each transport.
    pub fn targets(&self) -> anyhow::Result<Vec<Target>> {
        let mut folder = PathBuf::new();
        let mut name = self.name.clone();
        if let Some(config) = self.gate_config()? {
            name = name.or(Some(config.server(self.server.as_deref())?.0.clone()));
            folder = config.folder;
        }
        let targets = self.entry()?.targets(&folder)?;
        let Some(name) = name else { return Ok(targets) };
        Ok(targets.into_iter().map(|target| target.named(&name)).collect())
    }

    /// For the commands that need a single one; the reference server is then on stdio, unless told otherwise.
    pub fn one(&self) -> anyhow::Result<Target> {
        Ok(self.targets()?.swap_remove(0))
    }
}

/// Words for a shell, with variables in place of the secrets that are known by now.
pub fn quoted<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    let secrets = &crate::runtime::SECRETS;
    let hidden = words
        .into_iter()
        .map(|word| escape_and_clip(&secrets.redact(&secrets.redact_name(word)), usize::MAX));
    shell_words::join(hidden)
}

/// The arguments that name a server of a gate's configuration.
pub fn words_for_config(file: &Path, server: Option<&str>) -> String {
    let mut words = Vec::new();
    if file != Path::new(CONFIG) {
        words.extend(["--config".to_owned(), file.display().to_string()]);
    }
    words.extend(server.into_iter().flat_map(|name| ["--server".to_owned(), name.to_owned()]));
    quoted(&words)
}
