//! The proxy's live page. Its files hold no traffic, and all else needs the token of its link.

mod rows;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::{StatusCode, header};
use mcprove_core::error::Error;
use mcprove_core::ledger::Ledger;
use mcprove_core::secrets::Secrets;
use mcprove_core::transcript::file::Writer;
use mcprove_core::wire::Transport;
use mcprove_net::oauth::jwt::random_text;
use mcprove_net::recorder::Recorder;
use mcprove_net::serving::{ClientRequest, Cut, Host, Listening, Responder, ServerResponse};
use mcprove_net::settings::Settings;
use serde_json::json;
use tokio::sync::watch;

use self::rows::Rows;
use crate::drivers::replay::Recording;

/// How long a request for rows waits for a change.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const CONTENT_POLICY: &str =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; frame-ancestors 'none'";

struct LivePage {
    token: String,
    rows: watch::Receiver<Rows>,
    recording: PathBuf,
    writer: Option<Writer>,
}

/// Shows what `recorder` gets from now on. Gives the page's link too.
pub async fn serve(
    port: u16,
    recording: &Path,
    recorder: &Recorder,
    ledger: &Ledger,
    settings: &Settings,
) -> Result<(Listening, String), Error> {
    let (changes, rows) = watch::channel(Rows::new(ledger, &settings.secrets));
    recorder.observe(move |entry| changes.send_modify(|rows| rows.take(entry)));
    let token = random_text();
    let page = LivePage {
        token: token.clone(),
        rows,
        recording: recording.to_owned(),
        writer: settings.transcript.clone(),
    };
    let listening = Host::new(Arc::new(page), Recorder::unjudged()).listen(port, Transport::Http).await?;
    // A browser sends the fragment to no one.
    let link = format!("{}/#{token}", listening.origin());
    Ok((listening, link))
}

impl Responder for LivePage {
    fn respond(self: Arc<Self>, asked: ClientRequest) -> BoxFuture<'static, Result<ServerResponse, Cut>> {
        async move {
            Ok(self
                .answer(&asked)
                .await
                .with_header(header::CONTENT_SECURITY_POLICY, CONTENT_POLICY)
                .with_header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
                .with_header(header::CACHE_CONTROL, "no-store"))
        }
        .boxed()
    }
}

impl LivePage {
    async fn answer(self: Arc<Self>, asked: &ClientRequest) -> ServerResponse {
        let file = |media_type, text: &'static str| ServerResponse::whole(StatusCode::OK, media_type, text);
        let number = |name: &str| asked.parameters().get(name).and_then(|text| text.parse::<u64>().ok());
        match (asked.method(), asked.path()) {
            _ if !asked.is_for_loopback() => ServerResponse::empty(StatusCode::FORBIDDEN),
            ("GET", "/") => file("text/html; charset=utf-8", include_str!("page.html")),
            ("GET", "/page.css") => file("text/css; charset=utf-8", include_str!("page.css")),
            ("GET", "/page.js") => file("text/javascript; charset=utf-8", include_str!("page.js")),
            _ if !asked.bearer_token().is_some_and(|given| is_same_secret(given, &self.token)) => {
                ServerResponse::empty(StatusCode::UNAUTHORIZED)
            }
            ("GET", "/rows") => self.rows_after(number("after")).await,
            ("POST", "/stretch") => {
                let (Some(from), Some(to)) = (number("from"), number("to")) else {
                    return ServerResponse::empty(StatusCode::BAD_REQUEST);
                };
                let saved = tokio::task::spawn_blocking(move || self.save(from, to)).await;
                match saved.unwrap_or(Err(Error::Interrupted)) {
                    Ok(said) => ServerResponse::json(StatusCode::OK, &json!({ "message": said })),
                    Err(cause) => ServerResponse::json(
                        StatusCode::CONFLICT,
                        &json!({ "message": format!("Not saved: {cause}") }),
                    ),
                }
            }
            _ => ServerResponse::empty(StatusCode::NOT_FOUND),
        }
    }

    /// The rows that have changed since a version, once there are any. With no version, all rows at once.
    async fn rows_after(&self, version: Option<u64>) -> ServerResponse {
        let mut rows = self.rows.clone();
        if let Some(version) = version {
            tokio::time::timeout(LONGEST_WAIT, rows.wait_for(|rows| rows.version > version)).await.ok();
        }
        let changes = rows.borrow().changes_since(version.unwrap_or(0));
        ServerResponse::json(StatusCode::OK, &changes)
    }

    /// Writes the stretch between two times, in microseconds, beside the recording, whose secrets are hidden already.
    fn save(&self, from: u64, to: u64) -> Result<String, Error> {
        if let Some(writer) = &self.writer {
            writer.flush().map_err(|cause| Error::file(&self.recording, &cause))?;
        }
        if mcprove_core::files::is_device(&self.recording) {
            return Err(Error::file(&self.recording, &"the recording cannot be read back"));
        }
        // The file has its times as fractions, which may come back a little off.
        let slack = Duration::from_nanos(500);
        let times = Duration::from_micros(from).saturating_sub(slack)..=Duration::from_micros(to) + slack;
        let stretch = Recording::read(&self.recording)?.stretch(&times);
        if stretch.turns.is_empty() {
            return Err(Error::Usage("the stretch holds no request".into()));
        }
        let (path, writer) =
            Writer::beside(&self.recording.with_extension("stretch.jsonl"), Secrets::default())?;
        stretch.write_to(&writer, &path)?;
        Ok(format!("Saved {} to {}", stretch.size(), std::path::absolute(&path).unwrap_or(path).display()))
    }
}

/// Takes the same time wherever the two differ.
fn is_same_secret(given: &str, own: &str) -> bool {
    given.len() == own.len()
        && given.bytes().zip(own.bytes()).fold(0, |difference, (one, other)| difference | (one ^ other)) == 0
}
