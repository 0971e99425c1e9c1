//! What proves to an HTTP server who is asking.

use std::fmt;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use futures_util::future::BoxFuture;
use http::{HeaderMap, StatusCode};
use url::Url;

/// How often one request is sent again with other credentials. They stop sooner, once they have nothing new to try.
pub const MAX_RENEWALS: u32 = 10;

pub trait Credentials: fmt::Debug + Send + Sync {
    /// The headers for the next request.
    fn headers(&self) -> HeaderMap;

    /// Whether the request is worth sending again.
    fn renew<'a>(&'a self, _refusal: &'a Refusal<'a>) -> BoxFuture<'a, bool> {
        Box::pin(async { false })
    }

    /// The server has served a request with these credentials.
    fn note_accepted(&self) {}
}

/// A 401 or a 403.
pub struct Refusal<'a> {
    pub url: Url,
    pub status: StatusCode,
    /// The response's headers.
    pub challenge: &'a HeaderMap,
    /// The credentials that the request had, which may have been renewed since.
    pub sent: &'a HeaderMap,
    /// How often this request has been sent again with other credentials.
    pub earlier_renewals: u32,
}

/// Headers that the user gave.
#[derive(Debug, Default)]
pub struct FixedCredentials(pub HeaderMap);

impl Credentials for FixedCredentials {
    fn headers(&self) -> HeaderMap {
        self.0.clone()
    }
}

/// The value of `Authorization` for the `user:password@` of a URL.
pub fn basic_authorization(url: &Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let bytes: Vec<u8> = percent_encoding::percent_decode_str(&pair).collect();
    Some(format!("Basic {}", BASE64_STANDARD.encode(bytes)))
}
