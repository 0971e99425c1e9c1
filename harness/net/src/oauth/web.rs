//! Requests to the addresses that a server names, which must not lead mcprove into the user's own network.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, header};
use mcprove_core::error::Error;
use mcprove_core::wire::headers;
use serde_json::Value;
use tokio::net::{TcpStream, lookup_host};
use url::{Host, Url};

use crate::connector::{ByteStream, Connector, Spawned, SystemConnector, host_of};
use crate::process::Launch;
use crate::transport::http_client::HttpClient;

const MAX_REDIRECTS: usize = 3;

/// How far inside the user's network an address lies. A server may lead to nothing further inside than itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Zone {
    Public,
    Private,
    /// Where cloud machines hand out their own credentials.
    LinkLocal,
}

impl Zone {
    fn of(address: IpAddr) -> Self {
        match address.to_canonical() {
            IpAddr::V4(v4) if v4.is_link_local() => Self::LinkLocal,
            IpAddr::V6(v6) if v6.is_unicast_link_local() => Self::LinkLocal,
            IpAddr::V4(v4)
                if v4.is_private() || matches!(v4.octets(), [0 | 127, ..] | [100, 64..=127, ..]) =>
            {
                Self::Private
            }
            IpAddr::V6(v6) if v6.is_loopback() || v6.is_unspecified() || v6.is_unique_local() => {
                Self::Private
            }
            _ => Self::Public,
        }
    }
}

async fn addresses_of(url: &Url) -> io::Result<Vec<SocketAddr>> {
    Ok(lookup_host((host_of(url), url.port_or_known_default().unwrap_or(80))).await?.collect())
}

/// Connects to the very address that it has checked, since a name can resolve differently a second time.
#[derive(Debug)]
struct ConfinedConnector(Zone);

impl Connector for ConfinedConnector {
    fn spawn(&self, launch: &Launch) -> Result<Spawned, Error> {
        SystemConnector.spawn(launch)
    }

    fn connect<'a>(&'a self, url: &'a Url) -> BoxFuture<'a, io::Result<Box<dyn ByteStream>>> {
        Box::pin(async move {
            let addresses = addresses_of(url).await?;
            if addresses.iter().any(|address| Zone::of(address.ip()) > self.0) {
                return Err(io::Error::other("it is a private address, to which this server may not lead"));
            } else if url.scheme() != "https"
                && addresses.iter().any(|address| Zone::of(address.ip()) == Zone::Public)
            {
                return Err(io::Error::other("OAuth takes https, but for a private address"));
            }
            let socket = TcpStream::connect(&addresses[..]).await?;
            socket.set_nodelay(true)?;
            Ok(Box::new(socket) as Box<dyn ByteStream>)
        })
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

#[derive(Clone)]
pub struct WebClient {
    /// The MCP server's.
    pub server: Url,
    /// For the server's own origin, with the user's headers that only route a request.
    own: HttpClient,
    routing: HeaderMap,
    confined: HttpClient,
    timeout: Duration,
}

impl WebClient {
    pub async fn new(server: Url, client: HttpClient, routing: HeaderMap, timeout: Duration) -> Self {
        let addresses = addresses_of(&server).await.unwrap_or_default();
        let zone = addresses.iter().map(|address| Zone::of(address.ip())).min().unwrap_or(Zone::Public);
        Self {
            server,
            own: client,
            routing,
            confined: HttpClient::new(Arc::new(ConfinedConnector(zone))),
            timeout,
        }
    }

    /// Follows no redirect, so that what the request carries goes to this origin alone.
    pub async fn send(&self, url: &Url, mut request: Request<Vec<u8>>) -> Result<Response<Bytes>, Error> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Error::Unavailable(format!("{url} is no URL that starts with http:// or https://")));
        }
        let mut client = &self.confined;
        if url.origin() == self.server.origin() {
            client = &self.own;
            request.headers_mut().extend(self.routing.clone());
        }
        request.headers_mut().entry(header::USER_AGENT).or_insert(HeaderValue::from_static("mcprove"));
        request.headers_mut().entry(header::ACCEPT).or_insert(HeaderValue::from_static(headers::JSON));
        let fetched = client.fetch(url, request, self.timeout).await;
        fetched.map_err(|cause| Error::Unavailable(format!("{}: {cause}", &url[..url::Position::AfterPath])))
    }

    /// A public JSON object. `None` if there is none at that address.
    pub async fn document(&self, url: &Url) -> Result<Option<Value>, Error> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(&url, Request::default()).await?;
            match location_of(&response, &url) {
                Some(moved) => url = moved,
                None if response.status() == StatusCode::TOO_MANY_REQUESTS => {
                    return Err(Error::Unavailable(format!("{url} was answered with status 429")));
                }
                None if response.status().is_success() => {
                    return Ok(serde_json::from_slice(response.body()).ok().filter(Value::is_object));
                }
                None => break,
            }
        }
        Ok(None)
    }

    /// The status, and the body as JSON or else as text.
    pub async fn post_json(&self, url: &Url, body: &Value) -> Result<(StatusCode, Value), Error> {
        let mut request = Request::new(body.to_string().into_bytes());
        *request.method_mut() = Method::POST;
        request.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(headers::JSON));
        let response = self.send(url, request).await?;
        let text = || String::from_utf8_lossy(response.body()).into();
        Ok((response.status(), serde_json::from_slice(response.body()).unwrap_or_else(|_| text())))
    }
}

pub(super) fn location_of(response: &Response<Bytes>, from: &Url) -> Option<Url> {
    if !response.status().is_redirection() {
        return None;
    }
    from.join(headers::text(response.headers(), "location")?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_inner_address_is_known() {
        let zones = [
            (Zone::Public, "192.0.2.1 100.128.0.1 2001:db8::1"),
            (
                Zone::Private,
                "127.0.0.2 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 100.64.0.1 ::1 :: fd00::1 ::ffff:10.0.0.1",
            ),
            (Zone::LinkLocal, "169.254.1.1 fe80::1 ::ffff:169.254.1.1"),
        ];
        for (zone, addresses) in zones {
            for address in addresses.split(' ') {
                assert_eq!(Zone::of(address.parse().unwrap()), zone, "{address}");
            }
        }
    }

    #[tokio::test]
    async fn only_a_private_server_leads_to_a_private_address() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        for host in ["127.0.0.1", "localhost", "0x7f.1"] {
            let url = format!("http://{host}:{}/", listener.local_addr().unwrap().port()).parse().unwrap();
            let refusal = ConfinedConnector(Zone::Public).connect(&url).await.err().unwrap();
            assert!(refusal.to_string().contains("private address"), "{refusal}");
            assert!(ConfinedConnector(Zone::Private).connect(&url).await.is_ok());
        }
    }
}
