//! HTTP/1.1 with control over every header and write, over TCP or TLS.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use http::{HeaderValue, Request, Response, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, Limited, StreamBody};
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use mcprove_core::sync::Locked;
use mcprove_core::transcript::Ending;
use mcprove_core::wire::MAX_MESSAGE;
use tokio::time::Instant;
use tokio_rustls::{TlsConnector, rustls};
use tokio_util::task::AbortOnDropHandle;
use url::{Position, Url};

use super::call::NoReply;
use super::outgoing::Chunking;
use crate::connector::{ByteStream, Connector, host_of};
use crate::task::spawn_owned;

pub type Body = UnsyncBoxBody<Bytes, Infallible>;

/// Servers close idle connections after a few seconds, and a request must not race with that.
const MAX_IDLE: Duration = Duration::from_secs(1);

pub fn body(bytes: Vec<u8>, chunking: &Chunking) -> Body {
    if chunking.cuts.is_empty() {
        return Full::new(bytes.into()).boxed_unsync();
    }
    StreamBody::new(chunking.paced(bytes.into()).map(|piece| Ok(hyper::body::Frame::data(piece))))
        .boxed_unsync()
}

/// Dropping it closes the socket.
pub struct Connection {
    sender: http1::SendRequest<Body>,
    origin: url::Origin,
    _driver: AbortOnDropHandle<()>,
}

/// Clones share idle connections.
#[derive(Clone)]
pub struct HttpClient {
    connector: Arc<dyn Connector>,
    /// `None` once a reused connection has broken. Only on a fresh one does a break show that the request arrived.
    idle: Arc<Mutex<Option<IdleConnections>>>,
}

type IdleConnections = Vec<(Instant, Connection)>;

impl HttpClient {
    pub fn new(connector: Arc<dyn Connector>) -> Self {
        Self { connector, idle: Arc::new(Some(Vec::new()).into()) }
    }

    /// Sends a request to `url`. The connection may go back through [`Self::reuse`] once the body is read.
    pub async fn send(
        &self,
        url: &Url,
        mut request: Request<Body>,
        title_case: bool,
    ) -> Result<(Response<Incoming>, Connection), Ending> {
        let invalid = |_| Ending::Undelivered(format!("{url} is no valid address"));
        *request.uri_mut() = url[Position::BeforePath..Position::AfterQuery].parse().map_err(invalid)?;
        if let Ok(host) = HeaderValue::from_str(&url[Position::BeforeHost..Position::AfterPort]) {
            request.headers_mut().entry(header::HOST).or_insert(host);
        }
        while !title_case && let Some(mut idle) = self.take_idle(url) {
            if idle.sender.ready().await.is_err() {
                continue;
            }
            match idle.sender.try_send_request(request).await {
                Ok(response) => return Ok((response, idle)),
                Err(mut failure) => match failure.take_message() {
                    Some(unsent) => request = unsent,
                    None => {
                        self.idle.locked().take();
                        return Err(Ending::Undelivered(format!(
                            "the connection broke: {}",
                            failure.error()
                        )));
                    }
                },
            }
        }
        let unreachable =
            |cause| Ending::Undelivered(format!("cannot connect to {}: {cause}", url.authority()));
        let mut fresh = self.connect(url, title_case).await.map_err(unreachable)?;
        let response =
            fresh.sender.send_request(request).await.map_err(|cause| Ending::Broken(cause.to_string()))?;
        Ok((response, fresh))
    }

    /// A whole request outside MCP, which no transcript records.
    pub async fn fetch(
        &self,
        url: &Url,
        request: Request<Vec<u8>>,
        patience: Duration,
    ) -> Result<Response<Bytes>, NoReply> {
        let fetched = async {
            let mut request = request.map(|bytes| body(bytes, &Chunking::default()));
            request
                .headers_mut()
                .entry(header::ACCEPT_ENCODING)
                .or_insert(HeaderValue::from_static("identity"));
            let (response, connection) = self.send(url, request, false).await?;
            let (head, content) = response.into_parts();
            let content = Limited::new(content, MAX_MESSAGE)
                .collect()
                .await
                .map_err(|cause| Ending::Broken(cause.to_string()))?;
            if head.status.is_success() {
                self.reuse(connection);
            }
            Ok(Response::from_parts(head, content.to_bytes()))
        };
        tokio::time::timeout(patience, fetched)
            .await
            .map_err(|_| NoReply::TimedOut(patience))?
            .map_err(NoReply::Ended)
    }

    pub fn reuse(&self, connection: Connection) {
        if let Some(idle) = &mut *self.idle.locked() {
            idle.push((Instant::now(), connection));
        }
    }

    pub fn forget_connections(&self) {
        *self.idle.locked() = Some(Vec::new());
    }

    fn take_idle(&self, url: &Url) -> Option<Connection> {
        let mut idle = self.idle.locked();
        let idle = idle.as_mut()?;
        let origin = url.origin();
        idle.retain(|(since, _)| since.elapsed() < MAX_IDLE);
        let at = idle.iter().rposition(|(_, connection)| connection.origin == origin)?;
        Some(idle.remove(at).1)
    }

    async fn connect(&self, url: &Url, title_case: bool) -> std::io::Result<Connection> {
        let mut socket = self.connector.connect(url).await?;
        if url.scheme() == "https" {
            let name = host_of(url).to_owned().try_into().map_err(std::io::Error::other)?;
            socket = Box::new(tls()?.connect(name, socket).await?);
        }
        handshake(socket, url, title_case).await
    }
}

async fn handshake(socket: Box<dyn ByteStream>, url: &Url, title_case: bool) -> std::io::Result<Connection> {
    let started = http1::Builder::new().title_case_headers(title_case).handshake(TokioIo::new(socket)).await;
    let (sender, driver) = started.map_err(std::io::Error::other)?;
    Ok(Connection { sender, origin: url.origin(), _driver: spawn_owned(async { drop(driver.await) }) })
}

/// Trusts the system's certificates, or those that `SSL_CERT_FILE` names.
fn tls() -> std::io::Result<TlsConnector> {
    static CONNECTOR: OnceLock<Result<TlsConnector, rustls::Error>> = OnceLock::new();
    let made = CONNECTOR.get_or_init(|| {
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, which no server demands, and builds far faster"
        )]
        let config =
            rustls::ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let config = config.with_safe_default_protocol_versions()?.with_root_certificates(roots);
        Ok(Arc::new(config.with_no_client_auth()).into())
    });
    made.clone().map_err(std::io::Error::other)
}
