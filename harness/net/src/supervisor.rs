//! The one place that starts, restarts and stops a server.
//!
//! A stdio server starts with each connection. An HTTP server of ours is started again by the first connection after a
//! session has found it down, so no driver restarts anything.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcprove_core::error::Error;
use mcprove_core::sync::Locked;
use mcprove_core::text::sanitize;
use mcprove_core::wire::Transport;
use tokio::io::AsyncWrite;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use crate::actor::Actor;
use crate::connector::{Connector, Spawned, SystemConnector};
use crate::oauth::WebClient;
use crate::outage::OutageCell;
use crate::process::{Launch, Process};
use crate::scratch::Scratch;
use crate::settings::Settings;
use crate::target::Target;
use crate::task::spawn_owned;
use crate::transport::http_client::HttpClient;
use crate::transport::{HttpAddress, Link, Opening};
use crate::variables::ExpandedTarget;

const POLL: Duration = Duration::from_millis(5);

/// An HTTP server that we started. Some exit when their stdin closes, so it stays open.
struct StartedServer {
    process: Process,
    _stdin: Box<dyn AsyncWrite + Send + Sync + Unpin>,
    _stdout: AbortOnDropHandle<()>,
}

pub struct Supervisor {
    pub expanded: ExpandedTarget,
    pub settings: Settings,
    pub client: HttpClient,
    connector: Arc<dyn Connector>,
    started: Mutex<Option<Arc<StartedServer>>>,
    /// That of the present run of an HTTP server. It is held while the server starts.
    outage: tokio::sync::Mutex<OutageCell>,
    /// Stopped on purpose, and not to be started for a connection.
    is_stopped: AtomicBool,
    /// The transport and address that detection and redirects have led to.
    route: Mutex<Option<(Transport, Url)>>,
    /// The method of a request for which waiting out a rate limit did not help. Until one succeeds, nothing waits.
    pub(crate) lasting_limit: Mutex<Option<String>>,
}

impl Supervisor {
    /// Starts an HTTP server that has a command.
    pub async fn start(target: &Target, settings: &Settings) -> Result<Arc<Self>, Error> {
        Self::start_on(target, Scratch::new(target.scratch_from.as_deref())?.into(), settings).await
    }

    /// The same for another server on this one's `${scratch}`.
    pub async fn start_beside(&self, target: &Target) -> Result<Arc<Self>, Error> {
        Self::start_on(target, self.expanded.scratch.clone(), &self.settings).await
    }

    async fn start_on(
        target: &Target,
        scratch: Arc<Scratch>,
        settings: &Settings,
    ) -> Result<Arc<Self>, Error> {
        let connector = target.connector.clone().unwrap_or_else(|| Arc::new(SystemConnector));
        let client = HttpClient::new(connector.clone());
        let supervisor = Self {
            expanded: ExpandedTarget::new(target, scratch, &client, settings).await?,
            settings: settings.clone(),
            client,
            connector,
            started: Mutex::default(),
            outage: Default::default(),
            is_stopped: false.into(),
            route: Mutex::default(),
            lasting_limit: Mutex::default(),
        };
        supervisor.ensure_running().await?;
        Ok(supervisor.into())
    }

    pub fn target(&self) -> &Target {
        &self.expanded.target
    }

    pub fn transport(&self) -> Transport {
        let found = self.route.locked().as_ref().map(|(transport, _)| *transport);
        found.unwrap_or(if self.target().is_http() { Transport::Http } else { Transport::Stdio })
    }

    pub(crate) fn set_route(&self, transport: Transport, url: Url) {
        *self.route.locked() = Some((transport, url));
    }

    pub fn url(&self) -> Result<Url, Error> {
        let found = self.route.locked().clone();
        found.map_or_else(|| self.expanded.url(), |(_, url)| Ok(url))
    }

    /// For the documents and endpoints that the server names.
    pub async fn web_client(&self) -> Result<WebClient, Error> {
        let (routing, _) = self.expanded.given_headers()?;
        Ok(WebClient::new(self.url()?, self.client.clone(), routing, self.settings.timeout).await)
    }

    /// All that an HTTP server of ours has printed lately.
    pub fn output(&self) -> Option<String> {
        self.started.locked().as_ref().map(|started| started.process.stderr.text())
    }

    /// That of an HTTP server that we started.
    pub fn process_id(&self) -> Option<u32> {
        self.started.locked().as_ref()?.process.id
    }

    /// Whether mcprove can kill the server and start it again.
    pub fn is_ours(&self) -> bool {
        !self.target().command.is_empty()
    }

    /// A new connection: on stdio a new process, on HTTP+SSE a new stream that is yet to be opened.
    pub(crate) async fn connect(
        &self,
        opening: &Opening<'_>,
        actor: &Actor,
    ) -> Result<(Arc<Link>, OutageCell), Error> {
        if !actor.command.is_empty() {
            let launch = Launch { words: actor.command.clone(), env: actor.env.clone(), ..Launch::default() };
            launch.register_secrets(&self.settings.secrets);
            return Ok((Link::over_stdio(opening, self.connector.spawn(&launch)?), OutageCell::default()));
        } else if self.transport() == Transport::Stdio {
            let spawned = self.spawn(&actor.env)?;
            return Ok((Link::over_stdio(opening, spawned), OutageCell::default()));
        }
        let outage = self.ensure_running().await?;
        let (headers, credentials) = self.expanded.identity(actor)?;
        let address = HttpAddress::new(self.client.clone(), self.url()?, credentials);
        Ok((Link::over_http(opening, self.transport(), address, headers), outage))
    }

    /// Starts an HTTP server of ours that has not run yet, has failed, or has been found down.
    async fn ensure_running(&self) -> Result<OutageCell, Error> {
        let mut outage = self.outage.lock().await;
        // A command that succeeds may have left the server running in the background.
        let exit = self.started.locked().as_ref().and_then(|started| started.process.status());
        if outage.get().is_some() || exit.is_some_and(|exit| !exit.is_success()) {
            self.kill().await;
            *outage = OutageCell::default();
        }
        let is_due = self.target().is_http() && self.is_ours() && !self.is_stopped.load(Ordering::Relaxed);
        if is_due && self.started.locked().is_none() {
            self.launch_http().await?;
        }
        Ok(outage.clone())
    }

    async fn launch_http(&self) -> Result<(), Error> {
        self.forget_announcement();
        if self.is_listening().await {
            return Err(Error::Unavailable(format!(
                "something already listens at {}, before the server is started",
                self.url()?
            )));
        }
        let Spawned { process, stdin, stdout } = self.spawn(&BTreeMap::new())?;
        let _stdout = spawn_owned(process.stderr.clone().collect(stdout));
        let started = Arc::new(StartedServer { process, _stdin: stdin, _stdout });
        *self.started.locked() = Some(started.clone());
        let deadline = Instant::now() + self.settings.start_timeout;
        while !self.is_listening().await {
            if let Some(exit) = started.process.status().filter(|exit| !exit.is_success()) {
                return Err(self.cannot_run(&format!("the server {exit} before it listened"), None));
            } else if Instant::now() > deadline {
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

    fn forget_announcement(&self) {
        if let Some(of_last_start) = self.expanded.ready_path() {
            std::fs::remove_file(of_last_start).ok();
        }
    }

    fn spawn(&self, extra_env: &BTreeMap<String, String>) -> Result<Spawned, Error> {
        self.forget_announcement();
        self.connector.spawn(&self.expanded.launch(extra_env)?)
    }

    async fn is_listening(&self) -> bool {
        match self.url() {
            Ok(url) => self.connector.connect(&url).await.is_ok(),
            Err(_) => false,
        }
    }

    /// Waits for the ready file of a stdio server, which may come just after its first response.
    pub(crate) async fn wait_until_announced(&self) {
        let deadline = Instant::now() + self.settings.timeout;
        while self.expanded.ready_path().is_some_and(|path| !path.exists()) && Instant::now() < deadline {
            sleep(POLL).await;
        }
    }

    /// Kills an HTTP server that we started, with no chance to tidy up, until [`Self::resume`].
    pub async fn suspend(&self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        let mut outage = self.outage.lock().await;
        self.kill().await;
        *outage = OutageCell::default();
    }

    /// The same, after a chance to tidy up.
    pub async fn shut_down(&self) {
        let started = self.started.locked().clone();
        self.client.forget_connections();
        if let Some(started) = started {
            started.process.stop().await;
        }
        self.suspend().await;
    }

    pub async fn resume(&self) -> Result<(), Error> {
        self.is_stopped.store(false, Ordering::Relaxed);
        self.ensure_running().await.map(drop)
    }

    async fn kill(&self) {
        self.client.forget_connections();
        let Some(started) = self.started.locked().take() else { return };
        started.process.kill().await;
        let deadline = Instant::now() + self.settings.timeout;
        while self.is_listening().await && Instant::now() < deadline {
            sleep(POLL).await;
        }
        if self.target().ready_file.is_some() {
            self.route.locked().take();
        }
    }

    /// Ends an HTTP server that we started, in good order.
    pub async fn stop(&self) {
        let started = self.started.locked().take();
        self.client.forget_connections();
        if let Some(started) = started {
            started.process.stop().await;
        }
    }

    /// The last lines that the server behind `link` wrote to stderr.
    pub(crate) fn stderr(&self, link: Option<&Link>) -> Vec<String> {
        let started = self.started.locked().clone();
        let process = link.and_then(Link::process).or(started.as_ref().map(|started| &started.process));
        process.map(|process| process.stderr.tail()).unwrap_or_default()
    }

    /// The cause, followed by what the server printed.
    pub fn cannot_run(&self, cause: &str, link: Option<&Link>) -> Error {
        let stray = link.map(|link| link.inbox.since(0)).unwrap_or_default();
        let stray =
            stray.iter().rev().take(3).rev().filter_map(|entry| Some(entry.frame()?.text().into_owned()));
        let mut message = sanitize(cause, &self.settings.secrets);
        for (heading, lines) in [("last output", stray.collect()), ("stderr", self.stderr(link))] {
            if !lines.is_empty() {
                message += &format!("\nthe server's {heading}:");
                message.extend(
                    lines.iter().map(|line| format!("\n  {}", sanitize(line, &self.settings.secrets))),
                );
            }
        }
        Error::Unavailable(message)
    }
}
