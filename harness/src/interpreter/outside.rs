//! The steps that act outside MCP: plain HTTP, programs and files.

use mcprove_core::error::Error;
use mcprove_core::files;
use mcprove_core::script::{FileAccess, HttpRequest, ProgramRun};
use mcprove_core::secrets::credentials::{in_text, in_variable};
use mcprove_core::wire::headers;
use mcprove_core::wire::headers::header_values;
use mcprove_core::yaml::Span;
use mcprove_net::platform;
use mcprove_net::process::{Launch, Process, ProcessOutput};
use mcprove_net::variables::{insert_header, web_address};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use super::variables::{Expander, Variables};
use crate::observed::{Observed, StepResult};

fn as_json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}

/// `$` is `{status, headers, body}`, with the body parsed if it is JSON.
pub async fn http_request(
    variables: &Variables<'_>,
    expander: &Expander<'_>,
    given: &HttpRequest,
) -> Result<Observed, Error> {
    let settings = variables.engine.settings();
    let (method, url) = given.method_and_url()?;
    let url = expander.text(url)?;
    settings.secrets.add_all(in_text(&url));
    let body = match &given.json {
        Some(json) => expander.value(json)?.to_string(),
        None => expander.text(given.body.as_deref().unwrap_or_default())?,
    };
    let mut request = http::Request::new(body.into_bytes());
    *request.method_mut() = method;
    if given.json.is_some() {
        insert_header(request.headers_mut(), "content-type", headers::JSON)?;
    }
    let sender = given.actor.as_ref().and_then(|name| variables.scenario.actor(name));
    for (name, value) in sender.into_iter().flat_map(|sender| &sender.headers).chain(&given.headers) {
        let value = expander.text(value)?;
        settings.secrets.add_all(in_variable(name, &value));
        insert_header(request.headers_mut(), name, &value)?;
    }
    let response = match variables
        .engine
        .supervisor()
        .client
        .fetch(&web_address(&url)?, request, settings.timeout)
        .await
    {
        Ok(response) => response,
        Err(silence) => return Ok(Observed::silent(&silence)),
    };
    let text = String::from_utf8_lossy(response.body());
    let body = serde_json::from_str(&text).unwrap_or_else(|_| Value::from(&*text));
    let subject = json!({ "status": response.status().as_u16(), "body": body });
    let mut observed = Observed::of(subject, StepResult::of_status(response.status()));
    observed.subject["headers"] = header_values(response.headers());
    observed.is_internal_error = response.status() == 500;
    Ok(observed)
}

/// `$` is `{status, stdout, stderr, json}`.
pub async fn run_program(variables: &Variables<'_>, run: &ProgramRun) -> Result<Observed, Error> {
    let settings = variables.engine.settings();
    let expander = variables.of("");
    let launch =
        Launch { words: expander.words(&run.command)?, env: expander.texts(&run.env)?, ..Launch::default() };
    launch.register_secrets(&settings.secrets);
    let input = expander.text(&run.stdin)?;
    let (process, mut stdin, stdout) = Process::spawn(&launch)?;
    let output = ProcessOutput::default();
    // A program need not read its input.
    let feed = async move { stdin.write_all(input.as_bytes()).await.ok() };
    let ending = async { tokio::join!(process.exited(), output.clone().collect(stdout), feed) };
    let Ok((exit, ..)) = tokio::time::timeout(settings.start_timeout, ending).await else {
        return Ok(Observed::silent(&format!(
            "still running after {} s",
            settings.start_timeout.as_secs_f64()
        )));
    };
    let subject = json!({ "status": exit.code, "stdout": output.text(), "stderr": process.stderr.text() });
    let mut observed =
        Observed::of(subject, if exit.is_success() { StepResult::Done } else { StepResult::Refused });
    observed.subject["json"] = as_json(&output.text());
    Ok(observed)
}

/// `$` is `{exists, mode, text, json}`.
pub fn access_file(expander: &Expander<'_>, file: &FileAccess, span: &Span) -> Result<Observed, Error> {
    let path = span.beside(&expander.text(&file.path)?);
    if let Some(text) = &file.write {
        files::write(&path, &expander.text(text)?)?;
    }
    let Ok(found) = std::fs::metadata(&path) else {
        return Ok(Observed::of(json!({ "exists": false }), StepResult::Refused));
    };
    let text = if found.is_file() { files::read(&path)? } else { String::new() };
    let mut observed = Observed::of(
        json!({ "exists": true, "mode": platform::mode_of(&found), "text": text }),
        StepResult::Done,
    );
    observed.subject["json"] = as_json(&text);
    Ok(observed)
}
