//! The client of a parts supplier's HTTP API.

pub(crate) mod mock;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use reqwest::header::RETRY_AFTER;
use reqwest::{Client, Method, Response, StatusCode, Url};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::access::header_text;
use crate::config::Error;
use crate::defects::{Defect, Defects};
use crate::files;
use crate::outcome::{Code, Refusal, Result};

const KEY_VARIABLE: &str = "MCPROVE_SUPPLIER_KEY";
const RETRIES: u32 = 3;
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
const TIMEOUT: Duration = Duration::from_secs(15);
const CATALOGUE_LIFE: Duration = Duration::from_secs(300);
const REPLY_LIMIT: usize = 16 << 20;

pub(crate) struct Supplier {
    base: Url,
    key_file: Option<PathBuf>,
    defects: Defects,
    timeout: Duration,
    client: OnceLock<reqwest::Result<Client>>,
    catalogue: tokio::sync::Mutex<Option<(Instant, Value)>>,
}

/// A failed attempt, and whether another could do better.
struct FailedAttempt {
    refusal: Refusal,
    transient: bool,
    retry_after: Option<Duration>,
}

impl Supplier {
    pub fn new(url: &str, key_file: Option<PathBuf>, defects: Defects) -> Result<Self, Error> {
        let base = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base =
            base.ok_or_else(|| Error::new("the supplier's URL must start with http:// or https://"))?;
        Ok(Self {
            base,
            key_file,
            defects,
            timeout: TIMEOUT,
            client: OnceLock::new(),
            catalogue: None.into(),
        })
    }

    pub async fn catalogue(&self) -> Result<Value> {
        self.key()?;
        let mut cached = self.catalogue.lock().await;
        if let Some((_, catalogue)) = cached.as_ref().filter(|(at, _)| at.elapsed() < CATALOGUE_LIFE) {
            return Ok(catalogue.clone());
        }
        let catalogue = self.get(&["catalogue"]).await?;
        *cached = Some((Instant::now(), catalogue.clone()));
        Ok(catalogue)
    }

    pub async fn get(&self, path: &[&str]) -> Result<Value> {
        self.send(Method::GET, path, None, RETRIES).await
    }

    /// Never repeated: the first attempt may have been charged for.
    pub async fn order(&self, order: &Value) -> Result<Value> {
        let retries = self.defects.unless(Defect::OrderRetried, 0, RETRIES);
        self.send(Method::POST, &["orders"], Some(order), retries).await.map_err(|mut refusal| {
            if matches!(refusal.code, Code::Timeout | Code::Api) {
                refusal.message +=
                    " The order may still have been placed: list the orders before you try again.";
            }
            refusal
        })
    }

    /// Read for each call, so that a key can be added to a running server.
    fn key(&self) -> Result<String> {
        let missing =
            |cause: String| Code::AuthRequired.because(format!("The server has no supplier key: {cause}."));
        match (std::env::var(KEY_VARIABLE), &self.key_file) {
            (Ok(key), _) if !key.trim().is_empty() => Ok(key.trim().to_owned()),
            (_, Some(path)) => files::read_secret(path)
                .map_err(|cause| missing(format!("its key file is unusable ({cause})"))),
            (_, None) => {
                Err(missing(format!("the operator must set {KEY_VARIABLE} or give --supplier-key-file")))
            }
        }
    }

    async fn send(&self, method: Method, path: &[&str], body: Option<&Value>, retries: u32) -> Result<Value> {
        let key = self.key()?;
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        let client =
            self.client.get_or_init(|| Client::builder().redirect(reqwest::redirect::Policy::none()).build());
        let client = client.as_ref().map_err(|error| Code::Internal.because(error.to_string()))?;
        let mut failed = 0;
        loop {
            let request = client.request(method.clone(), url.clone()).bearer_auth(&key).timeout(self.timeout);
            let request = if let Some(body) = body { request.json(body) } else { request };
            let failure = match attempt(request).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            let wait = failure.retry_after.unwrap_or(FIRST_BACKOFF * 2_u32.pow(failed));
            if !failure.transient || failed == retries || wait > LONGEST_BACKOFF {
                return Err(failure.refusal);
            }
            tokio::time::sleep(wait).await;
            failed += 1;
        }
    }
}

async fn attempt(request: reqwest::RequestBuilder) -> Result<Value, FailedAttempt> {
    let mut response = request.send().await?;
    if !response.status().is_success() {
        return Err(refused(&response));
    }
    let mut body = Vec::new();
    while body.len() < REPLY_LIMIT
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    serde_json::from_slice(&body).ok().filter(Value::is_object).ok_or_else(|| FailedAttempt {
        refusal: Code::Api.because("The supplier's reply is not a JSON object of at most 16 MiB."),
        transient: false,
        retry_after: None,
    })
}

/// The supplier's own words are left out, since they may repeat the key.
fn refused(response: &Response) -> FailedAttempt {
    let status = response.status();
    let code = match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Code::Auth,
        StatusCode::PAYMENT_REQUIRED => Code::Payment,
        StatusCode::NOT_FOUND => Code::NotFound,
        StatusCode::TOO_MANY_REQUESTS => Code::RateLimit,
        StatusCode::REQUEST_TIMEOUT | StatusCode::GATEWAY_TIMEOUT => Code::Timeout,
        _ => Code::Api,
    };
    let retry_after = header_text(response.headers(), RETRY_AFTER.as_str()).and_then(delay);
    let details =
        json!({ "httpStatus": status.as_u16(), "retryAfterSeconds": retry_after.map(|wait| wait.as_secs()) });
    FailedAttempt {
        refusal: code.because(format!("The supplier answered {status}.")).with(details),
        transient: matches!(status.as_u16(), 429 | 502..=504),
        retry_after,
    }
}

/// `Retry-After` is seconds or a date.
fn delay(value: &str) -> Option<Duration> {
    let until = |date: SystemTime| date.duration_since(SystemTime::now()).unwrap_or_default();
    value.parse().map(Duration::from_secs).or_else(|_| httpdate::parse_http_date(value).map(until)).ok()
}

impl From<reqwest::Error> for FailedAttempt {
    fn from(error: reqwest::Error) -> Self {
        let refusal = if error.is_timeout() {
            Code::Timeout.because("The supplier did not answer in time.")
        } else {
            Code::Api.because(format!("The connection to the supplier failed: {}.", error.without_url()))
        };
        Self { refusal, transient: true, retry_after: None }
    }
}

#[cfg(test)]
mod tests;
