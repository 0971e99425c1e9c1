//! How to reach a server, as the user described it.

mod host_config;
mod server;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

pub use server::{Server, insert_header, web_address};

use crate::{
    Error,
    transcript::{Secrets, file::Writer},
    wire::Revision,
};

/// A server to judge. Arguments, environment values, URLs and headers may hold `${env.NAME}`.
#[derive(Clone, Debug, Default)]
pub struct Target {
    pub(crate) name: Option<String>,
    /// The server on stdio, or else the command that starts the one at `url`.
    pub(crate) command: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) clear_env: bool,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) url: Option<String>,
    pub(crate) headers: Vec<(String, String)>,
    /// A JSON file that the server writes once it is ready. Its members become variables.
    pub(crate) ready_file: Option<String>,
}

impl Target {
    /// A server that mcprove starts and talks to over stdio.
    pub fn stdio(command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::default().started_by(command)
    }

    /// A server on Streamable HTTP or HTTP+SSE.
    pub fn url(url: impl Into<String>) -> Self {
        Self { url: Some(url.into()), ..Self::default() }
    }

    /// An entry of a host's MCP configuration. `server` may be left out if there is only one.
    pub fn from_host_config(path: &Path, server: Option<&str>) -> Result<Self, Error> {
        host_config::read(path, server)
    }

    /// The command that starts the server. mcprove waits for it, and stops it at the end.
    pub fn started_by(self, command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { command: command.into_iter().map(Into::into).collect(), ..self }
    }

    /// The name in reports and baselines, instead of the one that the server gives.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Sets a variable for the server's process.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Keeps the server's process from inheriting the environment.
    pub fn clear_env(self) -> Self {
        Self { clear_env: true, ..self }
    }

    /// The working directory of the server's process.
    pub fn cwd(self, folder: impl Into<PathBuf>) -> Self {
        Self { cwd: Some(folder.into()), ..self }
    }

    /// Sends a header with every HTTP request. Its value is treated as a secret.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    #[doc(hidden)]
    pub fn is_http(&self) -> bool {
        self.url.is_some()
    }

    /// The `mcprove serve` of the running program, on each transport that `only` lets through.
    pub(crate) fn reference(defects: &[String], only: Option<&str>) -> Vec<Self> {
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
            ("stdio", Self::stdio(words("--operator-port"))),
            ("http", Self::url("${url}").started_by(words("--port"))),
        ];
        let wanted = both.into_iter().filter(|(transport, _)| only.is_none_or(|only| only == *transport));
        wanted.map(|(_, target)| Self { ready_file: Some("port.json".into()), ..target }).collect()
    }
}

/// Which tools mcprove may call without being told to by name.
#[derive(Clone, Debug, Default)]
pub struct Permissions {
    pub tools: Vec<globset::GlobMatcher>,
    pub reads: bool,
    pub writes: bool,
}

impl Permissions {
    pub fn allows(&self, tool: &serde_json::Value) -> bool {
        let hints = &tool["annotations"];
        self.writes
            || hints["readOnlyHint"] == true && (self.reads || hints["openWorldHint"] == false)
            || tool["name"].as_str().is_some_and(|name| self.tools.iter().any(|glob| glob.is_match(name)))
    }

    pub fn allow(&mut self, glob: &str) -> Result<(), Error> {
        let glob = globset::Glob::new(glob).map_err(|cause| Error::new(cause.to_string()))?;
        self.tools.push(glob.compile_matcher());
        Ok(())
    }
}

/// A time that a user gave. The upper limit keeps deadlines from overflowing.
pub fn duration(seconds: f64) -> Result<Duration, String> {
    let is_sane = seconds > 0.0 && seconds <= 1e7;
    is_sane
        .then(|| Duration::from_secs_f64(seconds))
        .ok_or("a time must be above 0 and at most 10,000,000 seconds".into())
}

/// Receives a line about what is being done, for a progress display.
pub type Progress = std::sync::Arc<dyn Fn(&str) + Send + Sync>;

/// What every command shares.
#[derive(Clone)]
pub struct Settings {
    /// Empty for every revision that the target speaks.
    pub revisions: Vec<Revision>,
    pub timeout: Duration,
    pub start_timeout: Duration,
    pub permissions: Permissions,
    pub shard: crate::shard::Shard,
    /// How many revisions, scenarios or cases may run side by side. `None` leaves it to the command.
    pub jobs: Option<usize>,
    pub secrets: Secrets,
    pub transcript: Option<Writer>,
    pub progress: Progress,
}

/// The credentials among the variables of this process, which a server inherits.
pub fn inherited_secrets() -> Secrets {
    let secrets = Secrets::default();
    for (name, value) in std::env::vars_os() {
        secrets.add_inherited(&name.to_string_lossy(), &value.to_string_lossy());
    }
    secrets
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            revisions: Vec::new(),
            timeout: Duration::from_secs(10),
            start_timeout: Duration::from_secs(60),
            permissions: Permissions::default(),
            shard: crate::shard::Shard::default(),
            jobs: None,
            secrets: inherited_secrets(),
            transcript: None,
            progress: std::sync::Arc::new(|_| ()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn unasked_only_closed_world_reads_are_called() {
        let tools = [
            json!({ "name": "safe", "annotations": { "readOnlyHint": true, "openWorldHint": false } }),
            json!({ "name": "fetch", "annotations": { "readOnlyHint": true } }),
            json!({ "name": "erase", "annotations": { "openWorldHint": false } }),
        ];
        let allowed = |permissions: Permissions| tools.each_ref().map(|tool| permissions.allows(tool));
        let mut named = Permissions::default();
        named.allow("era*").unwrap();
        assert_eq!(allowed(Permissions::default()), [true, false, false]);
        assert_eq!(allowed(Permissions { reads: true, ..Default::default() }), [true, true, false]);
        assert_eq!(allowed(named), [true, false, true]);
    }
}
