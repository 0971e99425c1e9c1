//! A target while it is in use: its process, its address and its scratch folder.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use http::HeaderMap;
use serde_json::{Map, Value};
use tempfile::TempDir;
use tokio::{
    process::ChildStdin,
    time::{Instant, sleep},
};
use url::Url;

use super::{Settings, Target};
use crate::{
    Error, platform,
    secrets::credentials::{self, suggests_secret},
    session::Actor,
    sync::{Locked, Owned},
    template,
    transport::{
        Link, Opening, Transport,
        http_client::{Client, open_socket},
        process::{Launch, Process},
    },
};

const POLL: Duration = Duration::from_millis(5);

/// An HTTP server that we started. Some exit when their stdin closes, so it stays open.
struct Started {
    process: Process,
    _stdin: ChildStdin,
    _stdout: Owned,
}

pub struct Server {
    pub target: Target,
    pub settings: Settings,
    pub client: Client,
    started: Mutex<Option<Arc<Started>>>,
    /// The transport and address that detection found.
    route: Mutex<Option<(Transport, Url)>>,
    scratch: TempDir,
}

impl Server {
    /// Starts an HTTP server that has a command. A stdio server starts with each link.
    pub async fn start(target: &Target, settings: &Settings) -> Result<Self, Error> {
        let scratch = tempfile::Builder::new().prefix("mcprove-").tempdir();
        let server = Self {
            target: target.clone(),
            settings: settings.clone(),
            client: Client::default(),
            started: Mutex::default(),
            route: Mutex::default(),
            scratch: scratch.map_err(|cause| Error::new(format!("cannot make a scratch folder: {cause}")))?,
        };
        server
            .headers(&Actor::default())
            .map(drop)
            .or_else(|e| target.ready_file.as_ref().map(drop).ok_or(e))?;
        // Known from the start, since the first message may be about any of them.
        settings.secrets.add_command(&target.command);
        if let Some(url) = &target.url {
            settings.secrets.add_url(&server.expand(url).unwrap_or_default());
        }
        for (name, value) in &target.env {
            settings.secrets.add_setting(name, value);
        }
        server.launch_http().await?;
        Ok(server)
    }

    pub fn transport(&self) -> Transport {
        let found = self.route.locked().as_ref().map(|(transport, _)| *transport);
        found.unwrap_or(if self.target.url.is_some() { Transport::Http } else { Transport::Stdio })
    }

    pub fn set_route(&self, transport: Transport, url: Url) {
        *self.route.locked() = Some((transport, url));
    }

    pub fn url(&self) -> Result<Url, Error> {
        if let Some((_, url)) = self.route.locked().clone() {
            return Ok(url);
        }
        web_address(&self.expand(self.target.url.as_deref().unwrap_or_default())?)
    }

    /// Whether mcprove can kill the server and start it again.
    pub fn is_ours(&self) -> bool {
        !self.target.command.is_empty()
    }

    /// `${env.NAME}`, `${scratch}`, or a member of the server's ready file.
    pub fn variable(&self, name: &str) -> Result<Value, String> {
        if let Some(variable) = name.strip_prefix("env.") {
            return template::environment(variable, &self.settings.secrets);
        }
        let value = match name {
            "scratch" => Some(self.scratch.path().display().to_string().into()),
            "mcprove" => std::env::current_exe().ok().map(|path| path.display().to_string().into()),
            _ => self.announced().and_then(|mut members| members.remove(name)),
        };
        let value = value.ok_or_else(|| format!("there is no variable `{name}`"))?;
        if suggests_secret(name) {
            self.settings.secrets.add_all([template::plain(&value)]);
        }
        Ok(value)
    }

    fn ready_path(&self) -> Option<std::path::PathBuf> {
        Some(self.scratch.path().join(self.target.ready_file.as_ref()?))
    }

    fn announced(&self) -> Option<Map<String, Value>> {
        serde_json::from_slice(&std::fs::read(self.ready_path()?).ok()?).ok()
    }

    pub fn expand(&self, text: &str) -> Result<String, Error> {
        template::expand_text(text, &|name| self.variable(name)).map_err(Error::new)
    }

    /// Leaves a `${name}` that is not ours alone, since a command may be a shell script.
    fn expand_word(&self, word: &str) -> Result<String, Error> {
        let lookup = |name: &str| match self.variable(name) {
            Err(_) if !name.starts_with("env.") => Ok(format!("${{{name}}}").into()),
            found => found,
        };
        template::expand_text(word, &lookup).map_err(Error::new)
    }

    pub fn launch(&self, extra_env: &BTreeMap<String, String>) -> Result<Launch, Error> {
        let Target { command, env, clear_env, cwd, .. } = &self.target;
        let words = command.iter().map(|word| self.expand_word(word)).collect::<Result<_, _>>()?;
        let mut launch = Launch {
            words,
            env: BTreeMap::new(),
            clear_env: *clear_env,
            cwd: cwd.clone(),
            inherits_stderr: false,
        };
        for (name, value) in env {
            launch.env.insert(name.clone(), self.expand_word(value)?);
        }
        // An actor's variables have been expanded already, and may hold a peer's text by now.
        launch.env.extend(extra_env.clone());
        for (name, value) in &launch.env {
            self.settings.secrets.add_setting(name, value);
        }
        self.settings.secrets.add_command(&launch.words);
        self.ready_path().map(std::fs::remove_file);
        Ok(launch)
    }

    pub fn headers(&self, actor: &Actor) -> Result<HeaderMap, Error> {
        let mut headers = HeaderMap::new();
        for (name, value) in &self.target.headers {
            let value = self.expand(value)?;
            self.settings.secrets.add_header(name, &value);
            insert_header(&mut headers, name, &value)?;
        }
        for (name, value) in &actor.headers {
            self.settings.secrets.add_all(credentials::in_variable(name, value));
            insert_header(&mut headers, name, value)?;
        }
        Ok(headers)
    }

    /// A new connection: on stdio a new process, on HTTP+SSE a new stream.
    pub async fn link(&self, opening: &Opening<'_>, actor: &Actor) -> Result<Arc<Link>, Error> {
        let transport = self.transport();
        if !actor.command.is_empty() {
            self.settings.secrets.add_command(&actor.command);
            for (name, value) in &actor.env {
                self.settings.secrets.add_setting(name, value);
            }
            let launch = Launch { words: actor.command.clone(), env: actor.env.clone(), ..Launch::default() };
            return Link::over_stdio(opening, &launch);
        } else if transport == Transport::Stdio {
            return Link::over_stdio(opening, &self.launch(&actor.env)?);
        }
        let link =
            Link::over_http(opening, transport, self.client.clone(), self.url()?, self.headers(actor)?);
        if transport == Transport::Sse
            && let Err(cause) = link.open_sse(self.settings.timeout).await
        {
            link.sever();
            return Err(Error::new(cause));
        }
        Ok(link)
    }

    /// Starts an HTTP server of ours, unless it runs already.
    pub async fn launch_http(&self) -> Result<(), Error> {
        if self.target.url.is_none() || !self.is_ours() || self.started.locked().is_some() {
            return Ok(());
        }
        let launch = self.launch(&BTreeMap::new())?;
        if self.is_listening().await {
            return Err(Error::new(format!(
                "something already listens at {}, before the server is started",
                self.url()?
            )));
        }
        let (process, _stdin, stdout) = Process::spawn(&launch)?;
        let _stdout = Owned::spawn(process.stderr.clone().collect(stdout));
        let started = Arc::new(Started { process, _stdin, _stdout });
        *self.started.locked() = Some(started.clone());
        let deadline = Instant::now() + self.settings.start_timeout;
        while !self.is_listening().await {
            // A command that succeeds may have left the server running in the background.
            if let Some(status) = started.process.status().filter(|status| !status.success()) {
                return Err(self.cannot_run(
                    &format!("the server {} before it listened", platform::describe_exit(status)),
                    None,
                ));
            }
            if Instant::now() > deadline {
                let seconds = self.settings.start_timeout.as_secs_f64();
                return Err(self.cannot_run(
                    &format!("the server did not listen within {seconds} s (--start-timeout)"),
                    None,
                ));
            }
            sleep(POLL).await;
        }
        Ok(())
    }

    async fn is_listening(&self) -> bool {
        match self.url() {
            Ok(url) => open_socket(&url).await.is_ok(),
            Err(_) => false,
        }
    }

    /// Waits for the ready file of a stdio server, which may come just after its first response.
    pub async fn wait_until_announced(&self) {
        let deadline = Instant::now() + self.settings.timeout;
        while self.ready_path().as_deref().is_some_and(|path| !Path::exists(path))
            && Instant::now() < deadline
        {
            sleep(POLL).await;
        }
    }

    pub async fn restart(&self) -> Result<(), Error> {
        self.kill().await;
        self.launch_http().await
    }

    /// Starts an HTTP server of ours again if it has stopped.
    pub async fn revive(&self) -> Result<(), Error> {
        if self.is_listening().await { Ok(()) } else { self.restart().await }
    }

    /// Kills an HTTP server that we started, with no chance to tidy up.
    pub async fn kill(&self) {
        let Some(started) = self.started.locked().take() else { return };
        started.process.kill().await;
        self.client.forget_connections();
        let deadline = Instant::now() + self.settings.timeout;
        while self.is_listening().await && Instant::now() < deadline {
            sleep(POLL).await;
        }
        if self.target.ready_file.is_some() {
            self.route.locked().take();
        }
    }

    pub async fn stop(&self) {
        let started = self.started.locked().take();
        self.client.forget_connections();
        if let Some(started) = started {
            started.process.stop().await;
        }
    }

    /// The last lines that the server behind `link` wrote to stderr.
    pub fn stderr(&self, link: Option<&Link>) -> Vec<String> {
        let started = self.started.locked().clone();
        let process = link.and_then(Link::process).or(started.as_ref().map(|started| &started.process));
        process.map(|process| process.stderr.tail()).unwrap_or_default()
    }

    /// The cause, followed by what the server printed.
    pub fn cannot_run(&self, cause: &str, link: Option<&Link>) -> Error {
        let stray = link.map(|link| link.inbox.since(0)).unwrap_or_default();
        let stray =
            stray.iter().rev().take(3).rev().filter_map(|entry| Some(entry.frame()?.text().into_owned()));
        let shown = |line: &str| crate::report::text::shown(line, &self.settings.secrets);
        let mut message = shown(cause);
        for (heading, lines) in [("last output", stray.collect()), ("stderr", self.stderr(link))] {
            if !lines.is_empty() {
                message += &format!("\nthe server's {heading}:");
                message.extend(lines.iter().map(|line| format!("\n  {}", shown(line))));
            }
        }
        Error::new(message)
    }
}

pub fn insert_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), Error> {
    let key =
        http::HeaderName::try_from(name).map_err(|_| Error::new(format!("`{name}` is no header name")))?;
    let value = value
        .trim()
        .parse()
        .map_err(|_| Error::new(format!("the header `{name}` holds a control character")))?;
    headers.insert(key, value);
    Ok(())
}

pub fn web_address(text: &str) -> Result<Url, Error> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| Error::new(format!("`{text}` is no URL that starts with http:// or https://")))
}
