//! What a request says about its sender, and from where the server can be reached.

use std::net::Ipv4Addr;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::uri::{Authority, Uri};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use futures_util::future::BoxFuture;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio::net::TcpSocket;
use tokio_util::sync::CancellationToken;

use crate::defects::{Defect, Defects};

pub(crate) const CLIENT_HEADER: &str = "mcprove-client";
pub(crate) const INSTANCE_HEADER: &str = "mcprove-instance";

/// A token, of which only the digest is kept.
pub(crate) struct Secret([u8; 32]);

impl Secret {
    pub fn new(token: &str) -> Self {
        Self(Sha256::digest(token).into())
    }

    pub fn admits(&self, token: Option<&str>) -> bool {
        token.is_some_and(|token| Self::new(token).0.ct_eq(&self.0).into())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Claim<'a> {
    pub token: Option<&'a str>,
    pub client: Option<&'a str>,
    pub instance: Option<&'a str>,
}

impl<'a> Claim<'a> {
    pub fn from_headers(headers: &'a HeaderMap) -> Self {
        let credentials = header_text(headers, "authorization").and_then(|value| value.split_once(' '));
        let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        Self {
            token: bearer.map(|(_, token)| token.trim()),
            client: header_text(headers, CLIENT_HEADER),
            instance: header_text(headers, INSTANCE_HEADER),
        }
    }

    pub fn from_meta(meta: &'a Map<String, Value>) -> Self {
        let text = |key| meta.get(key).map(|value: &Value| value.as_str().unwrap_or_default());
        Self {
            token: text("mcprove/token"),
            client: text("mcprove/client"),
            instance: text("mcprove/instance"),
        }
    }

    pub fn or(self, other: Self) -> Self {
        Self {
            token: self.token.or(other.token),
            client: self.client.or(other.client),
            instance: self.instance.or(other.instance),
        }
    }
}

/// A header that is not UTF-8 reads as empty, which no check accepts, rather than as absent.
pub(crate) fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| std::str::from_utf8(value.as_bytes()).unwrap_or_default())
}

/// Listens on loopback. Returns the server, which runs until `closing`, and the base URL that it really got.
pub(crate) fn serve(
    port: u16,
    router: Router,
    defects: Defects,
    closing: CancellationToken,
) -> std::io::Result<(BoxFuture<'static, ()>, String)> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(crate::platform::REUSES_ADDRESS)?;
    socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
    let listener = socket.listen(1_024)?;
    let base = format!("http://{}", listener.local_addr()?);
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let router = router.layer(from_fn_with_state(defects, only_local));
    let server = axum::serve(listener, router).with_graceful_shutdown(closing.cancelled_owned());
    Ok((Box::pin(async { drop(server.await) }), base))
}

/// Keeps web pages out: `Host` stops DNS rebinding, and `Origin` stops requests from other sites.
async fn only_local(State(defects): State<Defects>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let host = header_text(headers, "host").and_then(|host| host.parse::<Authority>().ok());
    let host_is_local = host.is_some_and(|host| is_loopback(&host));
    let origin_is_local = header_text(headers, "origin").is_none_or(is_loopback_origin);
    if !host_is_local {
        (StatusCode::FORBIDDEN, "this Host is not allowed").into_response()
    } else if !defects.unless(Defect::OriginUnchecked, origin_is_local, true) {
        (StatusCode::FORBIDDEN, "this Origin is not allowed").into_response()
    } else {
        next.run(request).await
    }
}

fn is_loopback(authority: &Authority) -> bool {
    let named =
        ["localhost", "127.0.0.1", "[::1]"].iter().any(|name| authority.host().eq_ignore_ascii_case(name));
    named && !authority.as_str().contains('@')
}

fn is_loopback_origin(origin: &str) -> bool {
    let is_web = |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https"));
    origin.parse().is_ok_and(|uri: Uri| is_web(&uri) && uri.authority().is_some_and(is_loopback))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_origins_are_local() {
        for origin in ["http://localhost:3000", "https://127.0.0.1", "http://[::1]:1", "http://LOCALHOST"] {
            assert!(is_loopback_origin(origin), "{origin}");
        }
        for origin in
            ["null", "", "http://localhost.example.invalid", "http://a.invalid@localhost", "localhost"]
        {
            assert!(!is_loopback_origin(origin), "{origin}");
        }
    }
}
