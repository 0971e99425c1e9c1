//! What proves to an HTTP server who is asking.

use std::fmt;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use futures_util::future::BoxFuture;
use http::HeaderMap;
use url::Url;

pub trait Credentials: fmt::Debug + Send + Sync {
    /// The headers for the next request.
    fn headers(&self) -> HeaderMap;

    /// Is given the headers of a 401, and says whether the request is worth sending again.
    fn renew<'a>(&'a self, _challenge: &'a HeaderMap) -> BoxFuture<'a, bool> {
        Box::pin(async { false })
    }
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
