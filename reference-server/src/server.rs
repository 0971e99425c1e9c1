//! Starting a server, and shutting it down in order.

use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::app::App;
use crate::config::{Config, Error, cannot};
use crate::defects::{self, Defect};
use crate::mcp::http::Sessions;
use crate::port_file::PortFile;
use crate::text::new_secret;
use crate::{access, files, mcp, operator, platform, sample, scratch};

/// How long shutdown waits for calls in flight, and then for their replies to leave.
const DRAIN: Duration = Duration::from_secs(10);
const AUDIT_INTERVAL: Duration = Duration::from_millis(200);

/// Runs a server until its stdin ends (on stdio) or the process is told to stop.
pub fn serve(config: Config) -> BoxFuture<'static, Result<(), Error>> {
    // Boxed, so that its code is compiled here and not again in each crate that awaits it.
    Box::pin(run(config))
}

async fn run(mut config: Config) -> Result<(), Error> {
    let stop = platform::stop_signal().map_err(Error::new)?;
    // A stdio client starts a process for each connection, all with the same command.
    let is_one_of_many = config.port.is_none() && config.scratch.is_some();
    let open_port_file = if is_one_of_many { PortFile::share } else { PortFile::claim };
    let port_file = config.port_file.as_deref().map(open_port_file).transpose()?;
    let _own_folder = match &mut config.scratch {
        Some(folder) if is_one_of_many => Some(scratch::claim_free_folder(folder)?),
        _ => None,
    };
    let mut facts = scratch::prepare(&mut config)?;
    let token = match &config.token_file {
        Some(path) if config.port.is_some() => {
            Some(files::read_secret(path).map_err(cannot("use the token in", path))?)
        }
        _ => None,
    };
    let home = config.data.as_deref().or(config.scratch.as_deref());
    // Never created unless a token is minted.
    let temporary = std::env::temp_dir().join(new_secret("mcprove-"));
    let grants = home.map_or(Ok(temporary.clone()), |home| std::path::absolute(home.join("actors")));
    let app = Arc::new(App::open(&config, token.as_deref(), grants.map_err(Error::new)?)?);
    sample::add_if_wanted(&app.service, &config)?;

    let sessions = Arc::<Sessions>::default();
    let mut servers = JoinSet::new();
    listen(&config, &app, &sessions, &operator_token(home)?, &mut servers, &mut facts)?;
    facts["token"] = token.into();
    facts["defects"] = defects::names(&config.defects, ",").into();
    if let Some(file) = &port_file {
        file.publish(facts)?;
    }
    tokio::spawn(background_tasks(app.clone(), config.library_delay));
    if app.defects.has(Defect::StdoutNoise) {
        println!("mcprove is ready");
    }
    if config.port.is_none() {
        servers.spawn(mcp::stdio::serve(app.clone()));
    }

    app.closing.run_until_cancelled(stop).await;
    let closed = shut_down(&app, &sessions, servers).await;
    let _ = std::fs::remove_dir_all(temporary);
    closed
}

async fn shut_down(app: &App, sessions: &Sessions, servers: JoinSet<()>) -> Result<(), Error> {
    app.closing.cancel();
    app.in_flight.close();
    let _ = tokio::time::timeout(DRAIN, app.in_flight.wait()).await;
    sessions.close_all();
    let _ = tokio::time::timeout(DRAIN, servers.join_all()).await;
    Ok(app.service.close()?)
}

/// Starts the HTTP listeners that the config asks for, and notes their URLs in `facts`.
fn listen(
    config: &Config,
    app: &Arc<App>,
    sessions: &Arc<Sessions>,
    operator_token: &str,
    servers: &mut JoinSet<()>,
    facts: &mut Value,
) -> Result<(), Error> {
    let mut start = |port: u16, router: Router| {
        let (server, base) = access::serve(port, router, app.defects, app.closing.clone())
            .map_err(|cause| Error::new(format!("cannot listen on port {port}: {cause}")))?;
        servers.spawn(server);
        Ok::<_, Error>(base)
    };
    let operator = || operator::router(app.clone(), operator_token);
    let mut operator_base = config.operator_port.map(|port| start(port, operator())).transpose()?;
    if let Some(port) = config.port {
        let endpoint = mcp::http::router(app.clone(), sessions.clone());
        let base = start(port, if operator_base.is_some() { endpoint } else { endpoint.merge(operator()) })?;
        if let Some(oauth) = &app.oauth {
            oauth.base.get_or_init(|| base.clone());
        }
        let url = format!("{base}/mcp");
        app.service.set_endpoint(&url)?;
        eprintln!("MCP endpoint: {url}");
        facts["url"] = url.into();
        operator_base.get_or_insert(base);
    }
    if let Some(base) = operator_base {
        // Only a person sees the token; a log gets the link without it.
        let fragment =
            if std::io::stderr().is_terminal() { format!("#{operator_token}") } else { String::new() };
        eprintln!("Operator's page: {base}/operator{fragment}");
        facts["operator"] = format!("{base}/operator").into();
        facts["operator_token"] = json!(operator_token);
    }
    Ok(())
}

/// A stored server keeps its operator's token, so that an open page survives a restart.
fn operator_token(home: Option<&Path>) -> Result<String, Error> {
    let fresh = new_secret("mcprove_operator_");
    let Some(path) = home.map(|home| home.join("operator.token")) else { return Ok(fresh) };
    // An empty one is what a power cut leaves of a file that was not synced.
    if !path.metadata().is_ok_and(|file| file.len() > 0) {
        files::write_private(&path, &fresh).map_err(cannot("write", &path))?;
    }
    files::read_secret(&path).map_err(cannot("use the token in", &path))
}

async fn background_tasks(app: Arc<App>, library_delay: Duration) {
    let load_library = async {
        if !library_delay.is_zero() {
            tokio::time::sleep(library_delay).await;
            let _ = app.blocking(|service| service.load_library()).await;
        }
    };
    let flush_audit = async {
        while app.closing.run_until_cancelled(tokio::time::sleep(AUDIT_INTERVAL)).await.is_some() {
            if let Err(refusal) = app.blocking(|service| service.flush_audit()).await {
                eprintln!("the audit trail is waiting to be stored: {refusal}");
            }
        }
    };
    tokio::join!(load_library, flush_audit);
}
