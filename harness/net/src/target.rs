//! How to reach a server, as the user described it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use crate::connector::Connector;
use crate::credentials::Credentials;
use crate::oauth::OAuthOptions;
use crate::platform;

/// A server to judge. Arguments, environment values, URLs and headers may hold `${env.NAME}`.
#[derive(Clone, Debug, Default)]
pub struct Target {
    #[doc(hidden)]
    pub name: Option<String>,
    /// The server on stdio, or else the command that starts the one at `url`.
    #[doc(hidden)]
    pub command: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) unset_env: Vec<String>,
    pub(crate) clear_env: bool,
    #[doc(hidden)]
    pub cwd: Option<PathBuf>,
    pub(crate) scratch_from: Option<PathBuf>,
    pub(crate) url: Option<String>,
    pub(crate) headers: Vec<(String, String)>,
    /// How to log in. `${issuer}` in the command needs none.
    #[doc(hidden)]
    pub oauth: Option<OAuthOptions>,
    /// The bearer token of a second user.
    #[doc(hidden)]
    pub second_token: Option<String>,
    /// A JSON file that the server writes once it is ready. Its members become variables.
    #[doc(hidden)]
    pub ready_file: Option<String>,
    /// `None` for the system's processes and sockets.
    #[doc(hidden)]
    pub connector: Option<Arc<dyn Connector>>,
    /// `None` for those among the headers and in the URL.
    #[doc(hidden)]
    pub credentials: Option<Arc<dyn Credentials>>,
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

    /// Fills `${scratch}` with a copy of this folder, afresh for each reset.
    pub fn scratch_from(self, folder: impl Into<PathBuf>) -> Self {
        Self { scratch_from: Some(folder.into()), ..self }
    }

    /// The same server in another release: at a URL, or started by a command line in place of this one's.
    #[doc(hidden)]
    pub fn previous_release(&self, against: &str) -> Self {
        let origin = |url: &str| url::Url::parse(url).ok().map(|url| url.origin());
        if against.starts_with("http://") || against.starts_with("https://") {
            // Credentials go only where the user has sent them already.
            let is_same_host = self.url.as_deref().and_then(origin) == origin(against);
            return Self {
                headers: if is_same_host { self.headers.clone() } else { Vec::new() },
                ..Self::url(against)
            };
        }
        let has_fixed_address = !self.command.is_empty() && self.ready_file.is_none();
        let url = if has_fixed_address { self.url.clone() } else { None };
        Self { command: platform::through_shell(against), url, ready_file: None, ..self.clone() }
    }

    /// Whether the server is told about `${scratch}`, and so is taken to keep all its data there.
    #[doc(hidden)]
    pub fn runs_on_scratch(&self) -> bool {
        self.is_told("scratch")
    }

    /// Whether the server's command, variables or working folder hold this variable.
    #[doc(hidden)]
    pub fn is_told(&self, variable: &str) -> bool {
        let cwd = self.cwd.iter().map(|folder| folder.display().to_string());
        self.command
            .iter()
            .chain(self.env.values())
            .cloned()
            .chain(cwd)
            .any(|text| text.contains(&format!("${{{variable}}}")))
    }

    /// The same command, as one that starts a server at this URL.
    #[doc(hidden)]
    pub fn listening_at(self, url: String) -> Self {
        Self { url: Some(url), ..self }
    }

    /// The words of its command, the values of its variables and headers, and its URL.
    #[doc(hidden)]
    pub fn texts(&self) -> impl Iterator<Item = &String> {
        let headers = self.headers.iter().map(|(_, value)| value);
        self.command.iter().chain(self.env.values()).chain(headers).chain(&self.url)
    }

    /// The same with its [`Self::texts`] rewritten.
    #[doc(hidden)]
    pub fn rewritten(&self, mut rewrite: impl FnMut(&str) -> String) -> Self {
        let mut target = self.clone();
        let headers = target.headers.iter_mut().map(|(_, value)| value);
        for text in
            target.command.iter_mut().chain(target.env.values_mut()).chain(headers).chain(&mut target.url)
        {
            *text = rewrite(text);
        }
        target
    }

    /// Logs in when the server asks for it, as `--oauth` does.
    pub fn oauth(self) -> Self {
        Self { oauth: Some(OAuthOptions::default()), ..self }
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

    /// The reference server on HTTP, as a resource server of `${issuer}`.
    #[doc(hidden)]
    pub fn guarded_reference(defects: &[String]) -> Self {
        let mut target = Self::reference(defects, Some("http")).pop().unwrap_or_default();
        target.command.extend(["--issuer".into(), "${issuer}".into()]);
        target
    }

    /// The `mcprove serve` of the running program, on each transport that `only` lets through.
    #[doc(hidden)]
    pub fn reference(defects: &[String], only: Option<&str>) -> Vec<Self> {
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
