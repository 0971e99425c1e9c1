//! The steps that act outside MCP: plain HTTP, programs and files.

use serde_json::{Map, Value, json};
use tokio::io::AsyncWriteExt;

use super::{
    format::{File, Http, Run},
    observed::{Answered, Observed, answered_by, header_values},
    take::{Take, doubt},
};
use crate::{
    files,
    monitor::Halt,
    platform,
    secrets::credentials,
    target::{insert_header, web_address},
    template::plain,
    transport::process::{Launch, Output, Process},
    wire::headers,
    yaml::Spot,
};

fn as_json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}

impl Take<'_> {
    /// `$` is `{status, headers, body}`, with the body parsed if it is JSON.
    pub async fn http(&self, actor: &str, http: &Http, extra: &Map<String, Value>) -> Result<Observed, Halt> {
        let (server, actor) = (&self.stage.server, http.actor.as_deref().unwrap_or(actor));
        let text = |text: &str| self.expand_with(actor, &text.into(), extra).map(|value| plain(&value));
        let (method, url) = http.methods().next().ok_or_else(|| doubt("the request has no URL"))?;
        let url = text(url)?;
        server.settings.secrets.add_all(credentials::in_text(&url));
        let address = web_address(&url).map_err(doubt)?;
        let body = match &http.json {
            Some(json) => self.expand_with(actor, json, extra)?.to_string(),
            None => text(http.body.as_deref().unwrap_or_default())?,
        };
        let mut request = http::Request::new(body.into_bytes());
        *request.method_mut() = method;
        if http.json.is_some() {
            request
                .headers_mut()
                .insert(http::header::CONTENT_TYPE, http::HeaderValue::from_static(headers::JSON));
        }
        let sender = http.actor.as_ref().and_then(|name| self.scenario.actors.get(name));
        for (name, value) in sender.into_iter().flat_map(|sender| &sender.headers).chain(&http.headers) {
            let value = text(value)?;
            server.settings.secrets.add_all(credentials::in_variable(name, &value));
            insert_header(request.headers_mut(), name, &value).map_err(doubt)?;
        }
        Ok(match server.client.fetch(&address, request, server.settings.timeout).await {
            Ok(response) => {
                let (status, text) = (response.status().as_u16(), String::from_utf8_lossy(response.body()));
                let body = serde_json::from_str(&text).unwrap_or_else(|_| Value::from(&*text));
                let mut observed =
                    Observed::of(json!({ "status": status, "body": body }), answered_by(status));
                observed.subject["headers"] = header_values(response.headers());
                observed
            }
            Err(cause) => Observed::silent(&cause),
        })
    }

    /// `$` is `{status, stdout, stderr, json}`.
    pub(super) async fn run_program(&self, run: &Run) -> Result<Observed, Halt> {
        let words = run.command.iter().map(|word| self.text("", word)).collect::<Result<_, _>>()?;
        let launch = Launch { words, env: self.texts("", &run.env)?, ..Launch::default() };
        self.stage.server.settings.secrets.add_command(&launch.words);
        for (name, value) in &launch.env {
            self.stage.server.settings.secrets.add_setting(name, value);
        }
        let ((process, mut stdin, stdout), input) =
            (Process::spawn(&launch).map_err(doubt)?, self.text("", &run.stdin)?);
        let (output, patience) = (Output::default(), self.stage.server.settings.start_timeout);
        // A program need not read its input.
        let feed = async move { stdin.write_all(input.as_bytes()).await.ok() };
        let ended = tokio::time::timeout(patience, async {
            tokio::join!(process.exited(), output.clone().collect(stdout), feed)
        })
        .await;
        let Ok((status, ..)) = ended else {
            return Ok(Observed::silent(&format!("still running after {} s", patience.as_secs_f64())));
        };
        let subject =
            json!({ "status": status.code(), "stdout": output.text(), "stderr": process.stderr.text() });
        let mut observed =
            Observed::of(subject, if status.success() { Answered::Done } else { Answered::Refused });
        observed.subject["json"] = as_json(&output.text());
        Ok(observed)
    }

    /// `$` is `{exists, mode, text, json}`.
    pub(super) fn file(&self, file: &File, spot: &Spot) -> Result<Observed, Halt> {
        let path = spot.beside(&self.text("", &file.path)?);
        if let Some(text) = &file.write {
            files::write(&path, &self.text("", text)?).map_err(doubt)?;
        }
        let Ok(found) = std::fs::metadata(&path) else {
            return Ok(Observed::of(json!({ "exists": false }), Answered::Refused));
        };
        let text = if found.is_file() { files::read(&path).map_err(doubt)? } else { String::new() };
        let mut observed = Observed::of(
            json!({ "exists": true, "mode": platform::mode_of(&found), "text": text }),
            Answered::Done,
        );
        observed.subject["json"] = as_json(&text);
        Ok(observed)
    }
}
