//! `mcprove.toml`.

use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};

use mcprove_core::arguments::GivenArgument;
use mcprove_core::error::Error;
use mcprove_core::report::{FailOn, MinTools};
use mcprove_core::script::Texts;
use mcprove_core::seconds::duration;
use mcprove_core::secrets::credentials::in_variable;
use mcprove_core::typo::with_suggestion;
use mcprove_core::wire::Revision;
use mcprove_core::{files, template};
use mcprove_net::oauth::OAuthOptions;
use mcprove_net::platform;
use mcprove_net::settings::Settings;
use mcprove_net::target::Target;
use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The format version.
    #[serde(rename = "config")]
    _version: u64,
    baseline: Option<PathBuf>,
    #[serde(default)]
    pub strict: bool,
    #[serde(default)]
    pub fail_on: FailOn,
    pub servers: BTreeMap<String, ServerEntry>,
    /// Where its paths start from.
    #[serde(skip)]
    pub folder: PathBuf,
}

/// How to reach one server, how to treat it, and what to run on it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ServerEntry {
    pub command: Vec<String>,
    pub url: Option<String>,
    pub start: Option<String>,
    pub headers: Texts,
    /// `oauth = {}` logs in with the defaults.
    pub oauth: Option<OAuthOptions>,
    pub second_token: Option<String>,
    pub config: Option<PathBuf>,
    pub server: Option<String>,
    pub reference: bool,
    pub defects: Vec<String>,
    pub transport: Option<String>,
    pub env: Texts,
    pub clear_env: bool,
    pub cwd: Option<PathBuf>,
    pub scratch_from: Option<PathBuf>,
    /// Values for arguments, by `NAME` or `TOOL.NAME`.
    pub args: serde_json::Map<String, serde_json::Value>,
    pub min_tools: Option<MinTools>,

    pub revisions: Vec<Revision>,
    pub timeout: Option<f64>,
    pub start_timeout: Option<f64>,
    pub allow_tools: Vec<String>,
    pub allow_reads: bool,
    pub allow_writes: bool,

    /// The default is true.
    pub check: Option<bool>,
    pub snapshot: Option<PathBuf>,
    pub scenarios: Vec<PathBuf>,
    pub contracts: Vec<PathBuf>,
    /// A folder of saved findings, which need not exist yet.
    pub findings: Option<PathBuf>,
    pub fuzz: Option<Fuzz>,
    pub verify: Option<StateGate>,
    pub budgets: Vec<LatencyBudget>,
}

/// `mcprove verify` with no contract, and once more against the previous release if that is named.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StateGate {
    #[serde(default)]
    pub seed: u64,
    pub rounds: Option<NonZeroU64>,
    pub time: Option<f64>,
    pub against: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fuzz {
    #[serde(default)]
    pub seed: u64,
    pub cases: NonZeroU64,
    #[serde(default)]
    pub tools: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LatencyBudget {
    pub tool: Option<String>,
    pub with: Option<serde_json::Map<String, serde_json::Value>>,
    #[serde(default)]
    pub figures: Texts,
    pub scenario: Option<PathBuf>,
    /// The command line or URL of the previous release.
    pub against: String,
    pub max_ratio: f64,
    pub concurrency: Option<NonZeroUsize>,
    pub time: Option<f64>,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::parse(&files::read(path)?, path)
    }

    pub fn parse(text: &str, path: &Path) -> Result<Self, Error> {
        let located = |cause: toml::de::Error| {
            let before = text.bytes().take(cause.span().map_or(0, |span| span.start));
            let line = before.filter(|byte| *byte == b'\n').count() + 1;
            files::error_at(&path.display().to_string(), text, line, &with_suggestion(cause.message()))
        };
        let table: toml::Table = toml::from_str(text).map_err(located)?;
        let version = table
            .get("config")
            .ok_or_else(|| Error::file(path, &"a gate's configuration starts with `config = 1`"))?;
        files::require_version("config", &serde_json::json!(version))
            .map_err(|why| Error::file(path, &why))?;
        let config: Self = toml::from_str(text).map_err(located)?;
        if config.servers.is_empty() {
            return Err(Error::file(path, &"it names no server"));
        }
        Ok(Self { folder: path.parent().unwrap_or(Path::new("")).to_owned(), ..config })
    }

    /// The files that it names to be read, and the words of its commands, which may be files too.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let named = self.servers.values().flat_map(|server| {
            server
                .inputs()
                .into_iter()
                .chain(server.snapshot.clone())
                .chain(server.scenarios.clone())
                .chain(server.contracts.clone())
        });
        named.map(|path| self.folder.join(path)).chain(self.baseline()).collect()
    }

    /// The server of that name, or the only one.
    pub fn server(&self, name: Option<&str>) -> Result<(&String, &ServerEntry), Error> {
        let mut fitting = self.servers.iter().filter(|(own, _)| name.is_none_or(|name| name == *own));
        match (fitting.next(), fitting.next()) {
            (Some(only), None) => Ok(only),
            _ => Err(Error::Usage(format!(
                "choose a server with --server: {}",
                Vec::from_iter(self.servers.keys().cloned()).join(", ")
            ))),
        }
    }

    pub fn baseline(&self) -> Option<PathBuf> {
        self.baseline.as_ref().map(|path| self.folder.join(path))
    }
}

impl ServerEntry {
    /// One target, or for the reference server one on each transport. Paths start from `folder`.
    pub fn targets(&self, folder: &Path) -> Result<Vec<Target>, Error> {
        let targets = match (self.command.as_slice(), &self.url, &self.config, self.reference) {
            ([_, ..], None, None, false) => vec![Target::stdio(&self.command)],
            ([], Some(url), None, false) => vec![Target::url(url)],
            ([], None, Some(config), false) => {
                vec![Target::from_host_config(&folder.join(config), self.server.as_deref())?]
            }
            ([], None, None, true) if self.oauth.is_some() => vec![Target::guarded_reference(&self.defects)],
            ([], None, None, true) => Target::reference(&self.defects, self.transport.as_deref()),
            _ => {
                return Err(Error::Usage(
                    "name one target: a command, a URL, a host's config or the reference server".into(),
                ));
            }
        };
        if targets.is_empty() {
            let named = self.transport.as_deref().unwrap_or_default();
            return Err(Error::Usage(format!(
                "the reference server's transports are stdio and http, not {named:?}"
            )));
        }
        targets.into_iter().map(|target| self.adjusted(target, folder)).collect()
    }

    /// The host's config, and the words of its command, which may be files.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let start = self.start.iter().flat_map(|line| platform::words_of(line).unwrap_or_default());
        let folder = self.cwd.clone().unwrap_or_default();
        self.command
            .iter()
            .cloned()
            .chain(start)
            .map(|word| folder.join(word))
            .chain(self.config.clone())
            .chain(self.oauth.iter().flat_map(|options| options.key.clone()))
            .collect()
    }

    /// Gives a target this server's headers, environment and working directory.
    fn adjusted(&self, mut target: Target, folder: &Path) -> Result<Target, Error> {
        if !target.is_http()
            && !self.reference
            && (self.start.is_some() || !self.headers.is_empty() || self.oauth.is_some())
        {
            return Err(Error::Usage("headers, OAuth and a start command are for a server at a URL".into()));
        } else if let Some(line) = &self.start {
            target = target.started_by(platform::through_shell(line));
        }
        for (name, value) in &self.headers {
            target = target.header(name, value);
        }
        if let Some(options) = &self.oauth {
            target.oauth = Some(OAuthOptions {
                key: options.key.as_ref().map(|key| folder.join(key)),
                ..options.clone()
            });
        }
        target.second_token.clone_from(&self.second_token);
        for (name, value) in &self.env {
            target = target.env(name, value);
        }
        if let Some(cwd) = &self.cwd {
            target = target.cwd(folder.join(cwd));
        } else if target.cwd.is_none() && !folder.as_os_str().is_empty() {
            target = target.cwd(folder.to_owned());
        }
        if let Some(source) = &self.scratch_from {
            target = target.scratch_from(folder.join(source));
        }
        Ok(if self.clear_env { target.clear_env() } else { target })
    }

    /// The target to compare with: a URL or a command line, with this server's headers or environment.
    pub fn rival(&self, against: &str, folder: &Path) -> Result<Target, Error> {
        let is_url = against.starts_with("http://") || against.starts_with("https://");
        let target =
            if is_url { Target::url(against) } else { Target::stdio(platform::through_shell(against)) };
        // Credentials go only where the user has sent them already.
        let origin = |url: &str| url::Url::parse(url).ok().map(|url| url.origin());
        let is_same_host = is_url && self.url.as_deref().and_then(origin) == origin(against);
        let headers = if is_same_host { self.headers.clone() } else { Texts::new() };
        let oauth = if is_same_host { self.oauth.clone() } else { None };
        Self { start: None, headers, oauth, second_token: None, ..self.clone() }.adjusted(target, folder)
    }

    /// `settings` with what this server's entry adds.
    pub fn applied_to(&self, mut settings: Settings) -> Result<Settings, Error> {
        let time = |seconds: Option<f64>| seconds.map(duration).transpose();
        if !self.revisions.is_empty() {
            settings.revisions.clone_from(&self.revisions);
        }
        settings.timeout = time(self.timeout)?.unwrap_or(settings.timeout);
        settings.start_timeout = time(self.start_timeout)?.unwrap_or(settings.start_timeout);
        for (key, value) in &self.args {
            settings
                .secrets
                .add_all(in_variable(key.rsplit('.').next().unwrap_or(key), &template::plain(value)));
            settings.arguments.pinned.push(GivenArgument { key: key.clone(), value: value.clone() });
        }
        settings.permissions.reads |= self.allow_reads;
        settings.permissions.writes |= self.allow_writes;
        for glob in &self.allow_tools {
            settings.permissions.allow(glob)?;
        }
        Ok(settings)
    }
}
